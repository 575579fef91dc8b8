//go:build interop

// Package streams_test looks at a group of Kafka Streams' own protocol, which only a real broker has.
package streams_test

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	_ "github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestAStreamsGroupHasMembersAndLag(t *testing.T) {
	kit := testkit.Real(t)
	topic, group := kit.Topic(2), kit.Name("app")
	kit.Send(topic, 1, "a", "b", "c")
	db, err := sql.Open("kafka", kit.DSN())
	kafkatest.WantNoError(t, err)
	defer db.Close()

	client := kit.NewClient(kgo.ClientID("app"))
	beat := kmsg.NewPtrStreamsGroupHeartbeatRequest()
	beat.Group, beat.MemberID, beat.ProcessID, beat.RebalanceTimeoutMillis = group, "member", new("process"), 60_000
	beat.ActiveTasks, beat.StandbyTasks, beat.WarmupTasks = []kmsg.TaskIDs{}, []kmsg.TaskIDs{}, []kmsg.TaskIDs{}
	beat.Topology = &kmsg.StreamsGroupHeartbeatRequestTopology{
		Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{{SubtopologyID: "0", SourceTopics: []string{topic}}},
	}
	testkit.Eventually(t, "the member has tasks", func() bool {
		coordinator, err := kafka.FindCoordinator(t.Context(), client, group)
		if err != nil {
			return false
		}
		resp, err := beat.RequestWith(t.Context(), coordinator)
		kafkatest.WantNoError(t, err)
		if err := kafka.BrokerError(resp.ErrorCode, resp.ErrorMessage); err != nil {
			if !kerr.IsRetriable(err) {
				t.Fatal(err)
			}
			return false
		}
		beat.MemberEpoch, beat.Topology = resp.MemberEpoch, nil
		return len(resp.ActiveTasks) > 0
	})

	for query, want := range map[string]string{
		"SELECT Type, Members, Lag FROM sys_groups WHERE GroupId = ?":                    "Streams|1|3",
		"SELECT Type, Members, Lag FROM sys_groups WHERE GroupId LIKE ?":                 "Streams|1|3",
		"SELECT MemberId, ClientId, Topic, Partition FROM sys_members WHERE GroupId = ?": fmt.Sprintf("member|app|%s|0 member|app|%[1]s|1", topic),
	} {
		if got := strings.Join(testkit.Rows(t, db, query, group), " "); got != want {
			t.Errorf("%s\n got %s\nwant %s", query, got, want)
		}
	}
}
