//go:build interop

package security_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// testDeniedFactsAreNull looks at groups and topics as a user who may read only some of them.
func testDeniedFactsAreNull(t *testing.T, b *broker) {
	db := open(t, b.as("worker"))
	topic, group := b.readable(t, 1)
	_, newProtocol := b.readable(t, 1)
	hidden, hiddenGroup := b.Topic(1), b.Name("group")
	b.Send(topic, 0, `{"n":1}`)
	wantRows(t, db, "SELECT Partitions, Bytes, CleanupPolicy FROM sys_topics WHERE Topic IN ('"+topic+"', '"+hidden+"')", "1|NULL|NULL")
	wantRows(t, db, "SELECT Name, Value FROM sys_topic_configs WHERE Topic = '"+topic+"'", "NULL|NULL")
	wantRows(t, db, "SELECT EndOffset, InSyncReplicas, Bytes FROM sys_partitions WHERE Topic = '"+topic+"'", "1|1|NULL")

	b.NewClient(kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic, hidden), kgo.DisableAutoCommit())
	b.NewClient(kgo.ConsumerGroup(newProtocol), kgo.ConsumeTopics(topic, hidden), kgo.DisableAutoCommit(), kgo.ServerSideBalancer())
	b.NewClient(kgo.ConsumerGroup(hiddenGroup), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit())
	admin, all := open(t, b.as("admin")), "('"+group+"', '"+newProtocol+"', '"+hiddenGroup+"')"
	testkit.Eventually(t, "the groups are stable", func() bool {
		return len(testkit.Rows(t, admin, "SELECT 1 FROM sys_groups WHERE State = 'Stable' AND Lag = 1 AND GroupId IN "+all)) == 3
	})
	for _, condition := range []string{"GroupId IN ", "GroupId || '' IN "} {
		wantRows(t, db, "SELECT Type, Members, Lag FROM sys_groups WHERE "+condition+all+" ORDER BY 1", "Classic|1|NULL", "Consumer|NULL|NULL")
	}
	wantRows(t, db, "SELECT MemberId FROM sys_members WHERE GroupId = '"+newProtocol+"'", "NULL")
	wantRows(t, db, "SELECT Topic, Lag FROM sys_offsets WHERE GroupId = '"+group+"'", topic+"|1")

	wantError(t, db, "CALL DeleteGroup('"+group+"')", sqlerr.Permission, "Delete on the group")
	b.allowOnGroup(t, group, kadm.OpDelete)
	wantError(t, db, "CALL DeleteGroup('"+group+"')", sqlerr.Broker, "has members")
}
