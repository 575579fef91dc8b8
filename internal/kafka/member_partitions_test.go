package kafka

import (
	"testing"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestAnyMemberHasAddedPartitionsSharedOutAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, testkit.New(t))
	topic, group := r.kit.Topic(2), r.kit.Name("g")
	leader := r.join(group, topic)
	r.awaitShares([]*Member{leader}, 2)
	follower := r.join(group, topic)
	r.awaitShares([]*Member{leader, follower}, 1, 1)

	for i, m := range []*Member{follower, leader} {
		partitions := 6 + 2*i
		_, err := r.kit.Admin.UpdatePartitions(r.ctx, partitions, topic)
		r.check(err)
		var where layout
		testkit.Eventually(t, "the new partitions", func() bool {
			where, err = r.layoutOf(r.ctx, []string{topic}, false)
			return err == nil && len(where) == partitions
		})
		now, err := m.subscribeAll(r.ctx, []string{topic}, where)
		r.check(err)
		if len(now.leases) != partitions/2 {
			t.Errorf("one of two members has %d of %d partitions", len(now.leases), partitions)
		}
		again, err := m.subscribeAll(r.ctx, []string{topic}, where)
		r.check(err)
		if again.generation != now.generation {
			t.Error("the group was rebalanced with no new partition")
		}
	}
}

func TestSingletonStaysOutOfAGroupThatTheBrokerLeads(t *testing.T) {
	t.Parallel()
	r := newRig(t, testkit.New(t))
	topic, group := r.kit.Topic(2), r.kit.Name("g")
	r.kit.Send(topic, 0, "a")
	other := newProtocolMember(t, r.kit, group, topic)
	m := r.join(group, topic, "Singleton=true")
	_, err := r.Read(r.ctx, r.specFor(m, topic))
	r.wantError(err, sqlerr.Unsupported, "group.protocol=consumer")

	other.Close()
	r.awaitShares([]*Member{m}, 2)
	r.open(r.specFor(m, topic)).want("a")
}
