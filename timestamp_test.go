package kafkasql_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

// answerProduce has the broker confirm every batch with the time that stamp gives,
// or hang up if that is 0. The embedded cluster knows no LogAppendTime.
func (r *rig) answerProduce(stamp func(partition int32, batch kmsg.RecordBatch) int64) {
	fake, offsets := r.Cluster.Fake(), map[int32]int64{}
	fake.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		reply := request.ResponseKind().(*kmsg.ProduceResponse)
		for _, topic := range request.(*kmsg.ProduceRequest).Topics {
			answers := kmsg.ProduceResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
			for _, p := range topic.Partitions {
				var batch kmsg.RecordBatch
				if err := batch.ReadFrom(p.Records); err != nil {
					return nil, err, true
				}
				answer := kmsg.NewProduceResponseTopicPartition()
				answer.Partition, answer.BaseOffset, answer.LogAppendTime = p.Partition, offsets[p.Partition], stamp(p.Partition, batch)
				if answer.LogAppendTime == 0 {
					return nil, errors.New("the reply is lost"), true
				}
				offsets[p.Partition] += int64(batch.NumRecords)
				answers.Partitions = append(answers.Partitions, answer)
			}
			reply.Topics = append(reply.Topics, answers)
		}
		return reply, nil, true
	})
}

func TestRETURNINGHasTheBrokersTime(t *testing.T) {
	t.Parallel()
	// Topics go by id in the newest Produce, and by name with and without tags before.
	for _, version := range []int16{7, 12, 13} {
		versions := kversion.Stable()
		versions.SetMaxKeyVersion(kmsg.Produce.Int16(), version)
		r := &rig{Kit: testkit.Fake(t, kfake.MaxVersions(versions)), t: t}
		topic, db := r.Topic(2), r.open()
		r.answerProduce(func(partition int32, _ kmsg.RecordBatch) int64 { return 1000 * int64(partition+1) })
		insert := "INSERT INTO raw." + topic + " (_partition, _timestamp, _value) VALUES (1, NULL, 'a'), (0, '2020-01-01', 'b'), (1, NULL, 'c') RETURNING _timestamp"
		const want = "1970-01-01T00:00:02Z 1970-01-01T00:00:01Z 1970-01-01T00:00:02Z"
		r.want(db, insert, want)
		r.want(r.open("Acks=1"), insert, want)
		r.want(r.begin(db), insert, want)
		r.want(db, "CALL ProduceMessage(Topic => ?, Partition => 0, MessageText => 'a')", topic+"|0|3|1970-01-01T00:00:01Z", topic)
	}
}

func TestTheAnswerToARepeatIsNotTheBrokersTime(t *testing.T) {
	r := newFakeRig(t)
	topic, tries := r.Topic(1), 0
	r.answerProduce(func(_ int32, batch kmsg.RecordBatch) int64 {
		tries++
		if tries == 1 {
			return 0
		}
		return batch.MaxTimestamp
	})
	r.want(r.open(), "INSERT INTO raw."+topic+" (_timestamp, _value) VALUES ('2020-01-01', 'a'), ('2021-01-01', 'b') RETURNING _timestamp",
		"2020-01-01T00:00:00Z 2021-01-01T00:00:00Z")
}

func TestAcksZeroTellsNoTime(t *testing.T) {
	r := newRig(t)
	topic := r.Topic(1)
	r.want(r.open("Acks=0"), "CALL ProduceMessage(Topic => ?, MessageText => 'a')", topic+"|0|NULL|NULL", topic)
}

func (r *rig) wantNoTimestamp(topic string) {
	r.t.Helper()
	db := r.open()
	r.want(db, "SELECT n, _timestamp FROM "+topic, "1|NULL")
	r.want(db, "SELECT count(*), count(_timestamp), max(_timestamp) FROM raw."+topic+" WHERE _timestamp IS NULL", "1|0|NULL")
	r.want(db, "SELECT n FROM "+topic+" WHERE _timestamp < '2020-01-01'", "")
}

func TestAMessageWithoutATimestamp(t *testing.T) {
	r := newRig(t)
	topic, copied, db := r.Topic(1), r.Topic(1), r.open()
	r.SendRecords(&kgo.Record{Topic: topic, Value: []byte(`{"n":1}`), Timestamp: time.UnixMilli(-1)})
	r.wantNoTimestamp(topic)
	r.want(db, fmt.Sprintf("INSERT INTO %s (n, _timestamp) SELECT n, _timestamp FROM %s RETURNING _timestamp > '2020-01-01'", copied, topic), "true")
}

func TestAMessageFromBeforeTimestamps(t *testing.T) {
	r := newFakeRig(t)
	topic := r.topicOf("replaced below")
	message := (&kmsg.MessageV0{Value: []byte(`{"n":1}`)}).AppendTo(nil)
	binary.BigEndian.PutUint32(message[8:], uint32(len(message)-12))
	binary.BigEndian.PutUint32(message[12:], crc32.ChecksumIEEE(message[16:]))
	r.OnFetch(func(request *kmsg.FetchRequest) kmsg.Response {
		asked := request.Topics[0]
		partition := kmsg.NewFetchResponseTopicPartition()
		partition.HighWatermark, partition.LastStableOffset, partition.RecordBatches = 1, 1, message
		reply := request.ResponseKind().(*kmsg.FetchResponse)
		reply.Topics = []kmsg.FetchResponseTopic{{Topic: asked.Topic, TopicID: asked.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{partition}}}
		return reply
	})
	r.wantNoTimestamp(topic)
}
