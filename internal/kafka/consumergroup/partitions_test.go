package consumergroup_test

import (
	"testing"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestAnyMemberHasAddedPartitionsSharedOutAtOnce(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.New(t))
	topic, group := r.Kit.Topic(2), r.Kit.Name("g")
	leader := r.Join(group, topic)
	r.AwaitShares([]*consumergroup.Member{leader}, 2)
	follower := r.Join(group, topic)
	r.AwaitShares([]*consumergroup.Member{leader, follower}, 1, 1)

	for i, m := range []*consumergroup.Member{follower, leader} {
		partitions := 6 + 2*i
		_, err := r.Kit.Admin.UpdatePartitions(r.Ctx, partitions, topic)
		r.Check(err)
		var leaders kafka.Leaders
		testkit.Eventually(t, "the new partitions", func() bool {
			leaders, err = r.LeadersOf(r.Ctx, []string{topic}, false)
			return err == nil && len(leaders) == partitions
		})
		now, err := m.Subscribe(r.Ctx, []string{topic}, leaders)
		r.Check(err)
		if len(now.Leases) != partitions/2 {
			t.Errorf("one of two members has %d of %d partitions", len(now.Leases), partitions)
		}
		again, err := m.Subscribe(r.Ctx, []string{topic}, leaders)
		r.Check(err)
		if again.Generation != now.Generation {
			t.Error("the group was rebalanced with no new partition")
		}
	}
}

func TestSingletonStaysOutOfAGroupThatTheBrokerLeads(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.New(t))
	topic, group := r.Kit.Topic(2), r.Kit.Name("g")
	r.Kit.Send(topic, 0, "a")
	other := kafkatest.NewProtocolMember(t, r.Kit, group, topic)
	m := r.Join(group, topic, "Singleton=true")
	_, err := fetch.Read(r.Ctx, r.Client, r.SpecFor(m, topic))
	r.WantError(err, sqlerr.Unsupported, "group.protocol=consumer")

	other.Close()
	r.AwaitShares([]*consumergroup.Member{m}, 2)
	r.Open(r.SpecFor(m, topic)).Want("a")
}
