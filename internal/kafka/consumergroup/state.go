package consumergroup

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka"
)

// The states of a group that every kind of group has.
const (
	groupEmpty  = "Empty"
	groupStable = "Stable"
	groupDead   = "Dead"
)

// describeClassic describes a group of the classic protocol. To this request,
// a group of any other kind is as dead as one that does not exist.
func describeClassic(ctx context.Context, kc *kgo.Client, group string) (*kmsg.DescribeGroupsResponseGroup, error) {
	req := kmsg.NewPtrDescribeGroupsRequest()
	req.Groups = []string{group}
	resp, err := req.RequestWith(ctx, kc)
	if err != nil {
		return nil, err
	}
	if len(resp.Groups) != 1 {
		return nil, kerr.CoordinatorNotAvailable
	}
	described := &resp.Groups[0]
	err = kerr.ErrorForCode(described.ErrorCode)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return &kmsg.DescribeGroupsResponseGroup{State: groupDead}, nil
	}
	return described, err
}

// brokerLedState returns the state of a group whose partitions the broker
// assigns, as it does once a member has group.protocol=consumer or streams.
// Any other group is dead. Unlike a description, it needs no rights on topics.
func brokerLedState(ctx context.Context, kc *kgo.Client, group string) (string, error) {
	coordinator, err := kafka.FindCoordinator(ctx, kc, group)
	if err != nil {
		return "", err
	}
	req := kmsg.NewPtrListGroupsRequest()
	req.TypesFilter = []string{"consumer", "streams"}
	resp, err := req.RequestWith(ctx, coordinator)
	if err != nil {
		return "", err
	}
	for _, listed := range resp.Groups {
		// A broker too old to filter gives no type.
		if listed.Group == group && listed.GroupType != "" {
			return listed.GroupState, nil
		}
	}
	return groupDead, kerr.ErrorForCode(resp.ErrorCode)
}

func inUse(state string) bool { return state != groupEmpty && state != groupDead }

// refuseLiveGroup keeps a non-member from moving offsets under a group's members, of
// whatever protocol. The broker checks that for a plain commit and not in a transaction.
func refuseLiveGroup(ctx context.Context, c *kafka.Client, group string) error {
	refusal := commitError(c, group, kerr.UnknownMemberID)
	return c.Retry(ctx, func(ctx context.Context) error {
		described, err := describeClassic(ctx, c.Raw, group)
		switch {
		case err != nil:
			return err
		case len(described.Members) > 0:
			return refusal
		case described.State == groupEmpty:
			return nil
		}
		state, err := brokerLedState(ctx, c.Raw, group)
		if err == nil && inUse(state) {
			return refusal
		}
		return err
	})
}

// hasWholeShare reports whether no more partitions are on their way to the
// Member. In a group that hands partitions over one by one, an assignment has
// only those that their last owners have already let go.
func (m *Member) hasWholeShare(ctx context.Context, t *term, now Assignment) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, m.patience())
	defer cancel()
	if t.brokerLed {
		return m.reachedTarget(ctx, now)
	}
	// A leader with old metadata leaves partitions without an owner for minutes.
	if time.Since(t.began) > m.session {
		return true, nil
	}
	return m.allHaveOwners(ctx, t)
}

// reachedTarget compares the Member's partitions with those that the broker
// means it to have.
func (m *Member) reachedTarget(ctx context.Context, now Assignment) (bool, error) {
	req := kmsg.NewPtrConsumerGroupDescribeRequest()
	req.Groups = []string{m.group}
	resp, err := req.RequestWith(ctx, m.kc)
	if err != nil || len(resp.Groups) != 1 {
		return false, err
	}
	group := &resp.Groups[0]
	switch err := kerr.ErrorForCode(group.ErrorCode); {
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		// Others read topics that this user may not see. So wait for all of them.
		state, err := brokerLedState(ctx, m.kc, m.group)
		return state == groupStable && m.beat(ctx, now) == nil, err
	case errors.Is(err, kerr.GroupIDNotFound):
		return false, kerr.RebalanceInProgress // it has become a classic group again
	case err != nil:
		return false, err
	}
	i := slices.IndexFunc(group.Members, func(member kmsg.ConsumerGroupDescribeResponseGroupMember) bool {
		return member.MemberID == now.memberID
	})
	// The broker may work out the targets some time after a change.
	if i < 0 || group.AssignmentEpoch < group.Epoch || now.Generation < group.AssignmentEpoch {
		return false, nil
	}
	for _, topic := range group.Members[i].TargetAssignment.TopicPartitions {
		for _, p := range topic.Partitions {
			if !now.owns(kafka.TP{Topic: topic.Topic, Partition: p}, 0) {
				return false, nil
			}
		}
	}
	return true, nil
}

// allHaveOwners tells the last round of a cooperative rebalance from the first,
// which gives the partitions that are to move to nobody.
func (m *Member) allHaveOwners(ctx context.Context, t *term) (bool, error) {
	group, err := describeClassic(ctx, m.kc, m.group)
	if err != nil || group.State != groupStable {
		return false, err
	}
	owned := map[string]int32{}
	for _, member := range group.Members {
		// A member that has nothing may have no assignment to parse.
		assigned, _ := kgo.ParseConsumerSyncAssignment(member.MemberAssignment)
		for topic, partitions := range assigned {
			owned[topic] += int32(len(partitions))
		}
	}
	if slices.ContainsFunc(t.topics, func(topic string) bool { return owned[topic] < t.counts[topic] }) {
		return false, nil
	}
	// The description may be of a round that the Member has not seen yet.
	err = m.beat(ctx, m.Assignment())
	return err == nil, err
}
