package kafkasql_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// cutLog elects a leader that says it has its predecessors' log only up to an
// offset. The mock keeps the messages from there on, so they stand for new ones.
func (r *rig) cutLog(topic string, at int64) {
	fake := r.Cluster.Fake()
	fake.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		resp := req.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		resp.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{
			Topic: topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: at}},
		}}
		return resp, nil, true
	})
	r.elect(topic)
}

func (r *rig) elect(topic string) {
	fake := r.Cluster.Fake()
	r.ok(fake.MoveTopicPartition(topic, 0, fake.LeaderFor(topic, 0)))
}

func TestALogThatIsCutDuringAReadIsDataLoss(t *testing.T) {
	r := newFakeRig(t)
	topic := r.topicOf(numbered(0, 4)...)
	rows := r.query(r.open(), "SELECT n FROM "+topic+" WITH (ReadDuration = forever)", 4)
	r.elect(topic)
	r.Send(topic, 0, numbered(4, 5)...)
	r.take(rows, 1)
	r.cutLog(topic, 2)
	r.Send(topic, 0, numbered(5, 8)...)
	if rows.Next() {
		t.Error("a row came from beyond the cut")
	}
	r.is(rows.Err(), kafkasql.ErrDataLoss, "cut back to offset 2", "OnDataLoss")
}

func TestAReadThatContinuesGoesBackToTheCut(t *testing.T) {
	r := newFakeRig(t)
	topic := r.topicOf(numbered(0, 4)...)
	group, inGroup := r.group()
	c := r.conn(r.open(inGroup, "OnDataLoss=Continue"))
	rows := r.query(c, "SELECT n FROM "+topic+" WITH (ReadDuration = forever)", 4)
	r.exec(c, commit)
	r.cutLog(topic, 1)
	if got := r.take(rows, 1); got != "1" {
		t.Errorf("the read went on at %s", got)
	}
	r.wantNotice("cut back to offset 1")
	r.exec(c, commit)
	r.committed(group, topic, 2)
}

func TestALogThatIsCutAheadOfAReadIsDataLoss(t *testing.T) {
	r := newFakeRig(t)
	topic := r.topicOf(numbered(0, 4)...)
	fake := r.Cluster.Fake()
	r.OnFetch(func(*kmsg.FetchRequest) kmsg.Response {
		fake.DropControl()
		fake.SleepControl(func() { r.cutLog(topic, 2) })
		return nil
	})
	r.fails(r.open(), "SELECT count(*) FROM raw."+topic, kafkasql.ErrDataLoss, "cut back to offset 2")
}

func TestALogThatIsCutAsReadDurationEndsIsDataLoss(t *testing.T) {
	r := newFakeRig(t)
	topic, fake := r.topicOf(numbered(0, 4)...), r.Cluster.Fake()
	// The fetch that would be told of the new leader gets no answer.
	r.OnFetch(func(fetch *kmsg.FetchRequest) kmsg.Response {
		if fetch.MaxWaitMillis > 0 {
			fake.SleepControl(func() { <-t.Context().Done() })
		}
		return nil
	})
	// The read must have its rows and the cut must come within ReadDuration, so a slow run tries again.
	for seconds := 1; ; seconds *= 2 {
		began := time.Now()
		rows := r.query(r.open(), fmt.Sprintf("SELECT _offset FROM raw.%s WITH (ReadDuration = %d)", topic, seconds), 4)
		r.cutLog(topic, 2)
		if time.Since(began) < time.Duration(seconds)*time.Second {
			if rows.Next() {
				t.Error("a row came from beyond the cut")
			}
			r.is(rows.Err(), kafkasql.ErrDataLoss, "cut back to offset 2")
			return
		}
	}
}

func TestACommitKnowsItsLeaderEpoch(t *testing.T) {
	for _, inTx := range []bool{false, true} {
		r := &rig{Kit: testkit.Fake(t), t: t}
		topic, copies := r.Topic(1), r.Topic(1)
		r.elect(topic)
		r.Send(topic, 0, numbered(0, 4)...)
		written := r.Cluster.Fake().PartitionInfo(topic, 0).Epoch
		r.elect(topic)
		r.Send(topic, 0, numbered(4, 6)...)
		group, inGroup := r.group()
		db, query := r.open(inGroup), "SELECT n FROM "+topic+" LIMIT 3"
		if inTx {
			tx := r.begin(db)
			r.exec(tx, "INSERT INTO "+copies+" "+query)
			r.exec(tx, commit)
			r.ok(tx.Commit())
		} else {
			r.exec(db, query+" WITH (AutoCommit = true)")
		}
		offsets, err := r.Admin.FetchOffsets(context.Background(), group)
		r.ok(err)
		if got := offsets[topic][0].LeaderEpoch; got != written {
			t.Errorf("the commit has epoch %d, want %d", got, written)
		}
		r.want(db, query, "3 4 5")
		r.cutLog(topic, 1)
		r.fails(db, query, kafkasql.ErrDataLoss, "cut back to offset 1")
		r.want(db, query+" WITH (OnDataLoss = Continue)", "1 2 3")
	}
}
