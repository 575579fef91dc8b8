//go:build interop

package security_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func (b *broker) allowOnGroup(t *testing.T, group string, operation kadm.ACLOperation) {
	t.Helper()
	b.allow(t, "worker", kadm.NewACLs().Groups(group).ResourcePatternType(kadm.ACLPatternLiteral).Operations(operation))
}

// readable returns a new topic and a new group that the user worker may read.
func (b *broker) readable(t *testing.T, partitions int) (topic, group string) {
	t.Helper()
	topic, group = b.Topic(partitions), b.Name("group")
	b.allow(t, "worker", kadm.NewACLs().Topics(topic).Groups(group).ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpRead))
	return topic, group
}

// testShareRights gives a user one right after another on a share group's settings.
func testShareRights(t *testing.T, b *broker) {
	topic, group := b.readable(t, 1)
	b.Send(topic, 0, `{"n":1}`)
	tx, err := open(t, b.as("admin")).BeginTx(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	testkit.Rows(t, tx, "INSERT INTO "+topic+" (n) VALUES (2)")
	if err := tx.Rollback(); err != nil {
		t.Fatal(err)
	}
	b.Send(topic, 0, `{"n":3}`)

	db := open(t, b.as("worker")+"GroupType=Share;AcknowledgementMode=Implicit;IdleTimeout=90;ConsumerGroupId="+group)
	query := "SELECT n, _delivery_count FROM " + topic + " LIMIT 2"
	testkit.Rows(t, db, "CALL SeekOffset(?, 'Earliest')", topic)
	wantError(t, db, query, sqlerr.Permission, "share.isolation.level", "DescribeConfigs")
	wantRows(t, db, query+" WITH (IsolationLevel = ReadUncommitted)", "1|1", "2|1")

	testkit.Rows(t, db, "CALL SeekOffset(?, 'Earliest')", topic)
	b.allowOnGroup(t, group, kadm.OpDescribeConfigs)
	wantError(t, db, query, sqlerr.Permission, "share.isolation.level", "AlterConfigs")
	wantError(t, db, query+" WITH (IsolationLevel = ReadCommitted)", sqlerr.Permission, "share.isolation.level")

	b.allowOnGroup(t, group, kadm.OpAlterConfigs)
	wantRows(t, db, query, "1|1", "3|1")
}

// testHiddenTopicInGroup joins a group of the new protocol that the broker will
// not describe, as its other member also reads a topic that the user may not see.
func testHiddenTopicInGroup(t *testing.T, b *broker) {
	topic, group := b.readable(t, 1)
	b.Send(topic, 0, `{"n":1}`)
	b.NewClient(kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic, b.Topic(1)), kgo.ServerSideBalancer(), kgo.DisableAutoCommit())
	testkit.Eventually(t, "the other member has both topics", func() bool {
		described, err := b.Admin.DescribeConsumerGroups(t.Context(), group)
		found := described[group]
		return err == nil && len(found.AssignedPartitions()) == 2
	})
	// To be even, the broker moves the one partition that we can take.
	wantRows(t, open(t, b.as("worker")+"ConsumerGroupId="+group), "SELECT n FROM "+topic, "1")
}
