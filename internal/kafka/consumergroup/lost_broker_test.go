package consumergroup_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestCoordinatorThatDiesBehindAProxy(t *testing.T) {
	t.Parallel()
	k := testkit.Fake(t, kfake.NumBrokers(3))
	fake := k.Cluster.Fake()
	topic, other, group := k.Topic(1), k.Topic(1), k.Name("g")
	link := testkit.NewLink(t, 0)
	c := kafkatest.ClientFor(t, "BootstrapServers="+strings.Join(link.Front(k.Brokers...), ","), kafka.Extras{})
	commit := kafkatest.JoinAt(t, c, group, topic, 1)
	_, err := consumergroup.Commit(t.Context(), c.Client, commit)
	kafkatest.WantNoError(t, err)

	kafkatest.WantNoError(t, fake.RemoveNode(fake.CoordinatorFor(group)))
	link.Cut() // the embedded broker would keep its connections
	link.Restore()
	commit.Member.SetTopics([]string{topic, other})
	_, err = commit.Member.Subscribe(t.Context(), nil, nil)
	kafkatest.WantNoError(t, err)
	commit.Commits[0].Offset = 2
	_, err = consumergroup.Commit(t.Context(), c.Client, commit)
	kafkatest.WantNoError(t, err)
	stored, err := consumergroup.Offsets(t.Context(), c.Client, []string{group})
	kafkatest.WantNoError(t, err)
	if offsets := stored[group].Value; len(offsets) != 1 || offsets[0].Offset != 2 {
		t.Errorf("the group is at %v", offsets)
	}
}
