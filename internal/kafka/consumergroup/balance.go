package consumergroup

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// balancers lists the ways to share partitions, best first. A group uses one
// that all its members have, and these include every common client's default.
// Sticky is first as it needs one round, so a newcomer's first assignment is
// its whole one, and a partition that stays keeps its lease.
func balancers(singleton bool) []kgo.GroupBalancer {
	if singleton {
		return []kgo.GroupBalancer{singletonBalancer{kgo.CooperativeStickyBalancer()}}
	}
	return []kgo.GroupBalancer{claimingBalancer{kgo.StickyBalancer()}, kgo.RangeBalancer(), kgo.RoundRobinBalancer(), kgo.CooperativeStickyBalancer()}
}

// claimingBalancer names the partitions that the member owns. A broker that
// assigns them itself looks for that in the first protocol, and without it would
// give them away before the member knows.
type claimingBalancer struct{ kgo.GroupBalancer }

func (claimingBalancer) JoinGroupMetadata(topics []string, owned map[string][]int32, generation int32) []byte {
	return kgo.CooperativeStickyBalancer().JoinGroupMetadata(topics, owned, generation)
}

// balance is the leader's work. It also returns the partition counts it went by.
func (m *Member) balance(ctx context.Context, b kgo.GroupBalancer, members []kmsg.JoinGroupResponseMember) ([]kmsg.SyncGroupRequestGroupAssignment, map[string]int32, error) {
	slices.SortFunc(members, func(a, b kmsg.JoinGroupResponseMember) int { return cmp.Compare(a.MemberID, b.MemberID) })
	balancer, topics, err := b.MemberBalancer(members)
	if err != nil {
		return nil, nil, err
	}
	counts, err := m.countPartitions(ctx, slices.Collect(maps.Keys(topics)))
	if err != nil {
		return nil, nil, err
	}
	existing := maps.Clone(counts)
	maps.DeleteFunc(existing, func(_ string, n int32) bool { return n == 0 })
	plan, err := balancer.(kgo.GroupMemberBalancerOrError).BalanceOrError(existing)
	if err != nil {
		return nil, nil, err
	}
	return plan.IntoSyncAssignment(), counts, nil
}

// countPartitions has 0 for a topic that is missing or may not be seen.
func (m *Member) countPartitions(ctx context.Context, topics []string) (map[string]int32, error) {
	leaders, _, err := m.c.LookUpLeaders(ctx, topics)
	counts := make(map[string]int32, len(topics))
	for _, topic := range topics {
		counts[topic] = 0
	}
	for tp := range leaders {
		counts[tp.Topic]++
	}
	return counts, err
}

// singletonBalancer gives one member everything, and keeps it there for as long
// as that member lives. It embeds a balancer whose members tell what they own.
type singletonBalancer struct{ kgo.GroupBalancer }

func (singletonBalancer) ProtocolName() string { return "kafkasql-singleton-1" }
func (singletonBalancer) IsCooperative() bool  { return false }

func (s singletonBalancer) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	b, err := kgo.NewConsumerBalancer(s, members)
	if err != nil {
		return nil, nil, err
	}
	return b, b.MemberTopics(), nil
}

func (singletonBalancer) Balance(b *kgo.ConsumerBalancer, topics map[string]int32) kgo.IntoSyncAssignment {
	type candidate struct {
		member *kmsg.JoinGroupResponseMember
		*kmsg.ConsumerMemberMetadata
	}
	var queue []candidate
	b.EachMember(func(member *kmsg.JoinGroupResponseMember, meta *kmsg.ConsumerMemberMetadata) {
		queue = append(queue, candidate{member, meta})
	})
	slices.SortStableFunc(queue, func(a, b candidate) int { return cmp.Compare(len(b.OwnedPartitions), len(a.OwnedPartitions)) })
	plan := b.NewPlan()
	for topic, count := range topics {
		if i := slices.IndexFunc(queue, func(c candidate) bool { return slices.Contains(c.Topics, topic) }); i >= 0 {
			for p := range count {
				plan.AddPartition(queue[i].member, topic, p)
			}
		}
	}
	return markedPlan{plan}
}

// markedPlan puts user data in each assignment. A broker will not take over a
// group that has any, so it turns away a newcomer with group.protocol=consumer.
type markedPlan struct{ *kgo.BalancePlan }

func (p markedPlan) IntoSyncAssignment() []kmsg.SyncGroupRequestGroupAssignment {
	assignments := p.BalancePlan.IntoSyncAssignment()
	for i := range assignments {
		var assignment kmsg.ConsumerMemberAssignment
		_ = assignment.ReadFrom(assignments[i].MemberAssignment) // the plan has just written it
		assignment.UserData = []byte(singletonBalancer{}.ProtocolName())
		assignments[i].MemberAssignment = assignment.AppendTo(nil)
	}
	return assignments
}
