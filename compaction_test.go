package kafkasql_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// compactedTopic has the rows 1 to 5, each at that hour of a day.
func (r *rig) compactedTopic() string {
	topic := r.Topic(1, "cleanup.policy=compact")
	for n := 1; n <= 5; n++ {
		r.SendRecords(&kgo.Record{
			Topic: topic, Key: fmt.Append(nil, n), Value: []byte(numbered(n, n+1)[0]),
			Timestamp: time.Date(2026, 1, 1, n, 0, 0, 0, time.UTC),
		})
	}
	return topic
}

func TestEmptyFetchesAreNotTakenForAnEmptiedTail(t *testing.T) {
	for name, empty := range map[string]func(asked int, req *kmsg.FetchRequest) bool{
		"the first three":        func(asked int, _ *kmsg.FetchRequest) bool { return asked <= 3 },
		"those that do not wait": func(_ int, req *kmsg.FetchRequest) bool { return req.MaxWaitMillis == 0 },
	} {
		t.Run(name, func(t *testing.T) {
			r := newFakeRig(t)
			topic, asked := r.compactedTopic(), 0
			db := r.open()
			r.exec(db, "DESCRIBE "+topic)
			r.OnFetch(func(fetch *kmsg.FetchRequest) kmsg.Response {
				asked++
				if !empty(asked, fetch) {
					return nil
				}
				resp, part := fetch.ResponseKind().(*kmsg.FetchResponse), kmsg.NewFetchResponseTopicPartition()
				part.HighWatermark, part.LastStableOffset = 5, 5
				resp.Topics = []kmsg.FetchResponseTopic{{Topic: topic, TopicID: fetch.Topics[0].TopicID, Partitions: []kmsg.FetchResponseTopicPartition{part}}}
				return resp
			})
			r.want(db, "SELECT n FROM "+topic, "1 2 3 4 5")
		})
	}
}

func TestATimeThatTheBrokerDoesNotFindIsChecked(t *testing.T) {
	const greatestTime = -3
	for _, tellsGreatest := range []string{"rightly", "none", "not at all"} {
		t.Run(tellsGreatest, func(t *testing.T) {
			r := newFakeRig(t)
			topic, fake := r.compactedTopic(), r.Cluster.Fake()
			fake.ControlKey(kmsg.ListOffsets.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
				fake.KeepControl()
				at, part := req.(*kmsg.ListOffsetsRequest).Topics[0].Partitions[0].Timestamp, kmsg.NewListOffsetsResponseTopicPartition()
				switch {
				case at == greatestTime && tellsGreatest == "not at all":
					part.ErrorCode = kerr.UnsupportedVersion.Code
				case at < 0 && (at != greatestTime || tellsGreatest == "rightly"):
					return nil, nil, false
				}
				resp := req.ResponseKind().(*kmsg.ListOffsetsResponse)
				resp.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: topic, Partitions: []kmsg.ListOffsetsResponseTopicPartition{part}}}
				return resp, nil, true
			})
			db, query := r.open(), "SELECT n FROM "+topic
			r.want(db, query+" WHERE _timestamp >= '2026-01-01 02:30Z'", "3 4 5")
			r.want(db, query+" WITH (StartFrom = '2026-01-01 02:30Z')", "3 4 5")
			r.want(db, query+" WITH (EndAt = '2026-01-01 02:30Z')", "1 2")
			r.want(db, fmt.Sprintf("CALL SeekOffset('%s', '2026-01-01 02:30Z')", topic), topic+"|0|2")
		})
	}
}

func TestATimeAfterEveryMessageFetchesNothing(t *testing.T) {
	r := newFakeRig(t)
	topic := r.compactedTopic()
	r.OnFetch(func(*kmsg.FetchRequest) kmsg.Response {
		t.Error("a fetch was sent")
		return nil
	})
	r.want(r.open(), "SELECT count(*) FROM raw."+topic+" WHERE _timestamp >= '2026-01-02'", "0")
}
