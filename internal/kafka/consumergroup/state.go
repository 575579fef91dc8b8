package consumergroup

import (
	"context"
	"errors"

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
