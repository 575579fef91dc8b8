package kafkasql_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// promptShareHeartbeats has the embedded cluster tell members of new partitions without delay.
var promptShareHeartbeats = kfake.BrokerConfigs(map[string]string{"group.share.heartbeat.interval.ms": "100"})

func newShareRig(t *testing.T) *rig {
	r := newRig(t)
	if r.Cluster != nil {
		r.Kit = testkit.Fake(t, promptShareHeartbeats)
	}
	return r
}

// addPartitionWith adds a partition to a topic, and writes a message to it.
func (r *rig) addPartitionWith(topic string, partition int32, message string) {
	r.t.Helper()
	_, err := r.Admin.UpdatePartitions(r.t.Context(), int(partition)+1, topic)
	r.ok(err)
	testkit.Eventually(r.t, "the new partition", func() bool {
		ends, err := r.Admin.ListEndOffsets(r.t.Context(), topic)
		return err == nil && ends.Error() == nil && len(ends[topic]) > int(partition)
	})
	r.Client = r.NewClient() // the old one would not know the partition
	r.Send(topic, partition, message)
}

// replaceTopic deletes a topic and creates it again with these messages.
func (r *rig) replaceTopic(topic string, messages ...string) {
	r.t.Helper()
	_, err := r.Admin.DeleteTopic(r.t.Context(), topic)
	r.ok(err)
	r.NamedTopic(topic, 1)
	r.Client = r.NewClient() // the old one would write to the old topic
	r.Send(topic, 0, messages...)
}

func TestShareGroupReadsAnAddedPartitionFromItsBeginning(t *testing.T) {
	r := newShareRig(t)
	topic := r.topicOf(`{"n":1}`)
	one := "SELECT n FROM " + topic + " LIMIT 1"
	group, db := r.queueOn(topic)
	r.want(db, one, "1")

	// While the group is empty, and for a program that has not seen the topic before.
	r.addPartitionWith(topic, 1, `{"n":2}`)
	c := r.conn(r.open("ConsumerGroupId="+group, "GroupType=Share", "AcknowledgementMode=Implicit", "IdleTimeout=90"))
	r.want(c, one, "2")
	r.wantSetting(group, "share.auto.offset.reset", "")

	// While it has a member.
	r.addPartitionWith(topic, 2, `{"n":3}`)
	r.want(c, one, "3")
}

func TestShareGroupDoesNotSkipWhatItCannotStart(t *testing.T) {
	t.Parallel()
	r := &rig{Kit: testkit.Fake(t, promptShareHeartbeats), t: t}
	topic := r.topicOf(`{"n":1}`)
	one := "SELECT n FROM " + topic + " LIMIT 1"
	_, db := r.queueOn(topic)
	c := r.conn(db)
	r.want(c, one, "1")
	r.denyGroupSettings(kmsg.IncrementalAlterConfigs)
	r.addPartitionWith(topic, 1, `{"n":2}`)
	r.fails(c, one, kafkasql.ErrDataLoss, "partition 1", "share.auto.offset.reset")
	r.want(c, one, "2")
}

func TestSeekingOnePartitionLeavesANewShareGroupAtTheEndOfTheOthers(t *testing.T) {
	r := newRig(t)
	topic := r.Topic(2)
	r.Send(topic, 0, `{"n":1}`)
	r.Send(topic, 1, `{"n":2}`)
	_, inGroup := r.group()
	db := r.open(inGroup, "GroupType=Share", "AcknowledgementMode=Implicit", "IdleTimeout=90")
	r.exec(db, `CALL SeekOffset(?, 'Earliest', "Partition" => 0)`, topic)
	r.Send(topic, 1, `{"n":3}`)
	got := testkit.Rows(t, db, "SELECT n FROM "+topic+" LIMIT 2")
	if slices.Sort(got); strings.Join(got, " ") != "1 3" {
		t.Errorf("got %v", got)
	}
}

func TestShareGroupReadsARecreatedTopicFromItsBeginning(t *testing.T) {
	r := newShareRig(t)
	topic := r.topicOf(`{"n":1}`)
	one := "SELECT n, _delivery_count FROM " + topic + " LIMIT 1"
	group, db := r.queueOn(topic)
	r.want(db, one, "1|1")

	// Between two pooled reads.
	r.replaceTopic(topic, `{"n":2}`)
	c := r.conn(db)
	r.want(c, one+" WITH (AcknowledgementMode = Explicit)", "2|1")

	// With offset 0 of the old topic in hand.
	r.replaceTopic(topic, `{"n":3}`, `{"n":4}`)
	r.fails(c, "CALL Acknowledge()", kafkasql.ErrPartitionLost)
	rows, err := testkit.TryRows(t.Context(), c, one)
	if errors.Is(err, kafkasql.ErrDataLoss) {
		rows = testkit.Rows(t, c, one)
	}
	if !slices.Equal(rows, []string{"3|1"}) {
		t.Errorf("got %v, %v", rows, err)
	}
	r.ok(c.Close())

	// Under Listen, which ends. The program that starts again knows nothing of it.
	ctx, stop := context.WithTimeout(t.Context(), testkit.Patience)
	defer stop()
	err = kafkasql.Listen(ctx, db, "SELECT n FROM "+topic, kafkasql.ListenOptions{}, func(context.Context, *kafkasql.Batch) error {
		r.replaceTopic(topic, `{"n":5}`)
		return nil
	})
	r.is(err, kafkasql.ErrDataLoss, "created again")
	r.want(r.open("ConsumerGroupId="+group, "GroupType=Share", "IdleTimeout=90"), one, "5|1")
}
