package kafka

import (
	"context"
	"math"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// MaxGroupID is the length of the longest id. A broker hangs up on a longer one.
const MaxGroupID = math.MaxInt16

// FindCoordinator returns a group's coordinator, for requests that franz-go would send elsewhere.
func FindCoordinator(ctx context.Context, kc *kgo.Client, group string) (*kgo.Broker, error) {
	req := kmsg.NewPtrFindCoordinatorRequest()
	req.CoordinatorKey = group
	resp, err := req.RequestWith(ctx, kc)
	if err == nil {
		err = BrokerError(resp.ErrorCode, resp.ErrorMessage)
	}
	if err != nil {
		return nil, err
	}
	return kc.Broker(int(resp.NodeID)), nil
}

// Unsupported reports that the broker does not take such a request: it is too old, has
// the feature turned off, or is a hosted one. franz-go does not export its two errors.
func Unsupported(err error) bool {
	return RefusedWith(err, kerr.UnsupportedVersion) ||
		err != nil && (strings.Contains(err.Error(), "broker is too old") || strings.Contains(err.Error(), "request key is unknown"))
}

// Denied reports that an ACL stands in the way.
func Denied(err error) bool {
	return RefusedWith(err, kerr.GroupAuthorizationFailed, kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed)
}

// GroupAnswer is what a coordinator says of one group.
type GroupAnswer[V any] struct {
	Group string
	Value V
	// Refusal is one that is Denied or Unsupported, once AskGroups has returned it.
	Refusal error
}

// AskGroups sends each coordinator its part of one request about the groups, and has read
// take the responses apart. A group that does not exist has no answer.
func AskGroups[R kmsg.Response, V any](ctx context.Context, c *Client, groups []string, req kmsg.Request, read func(R) []GroupAnswer[V]) (map[string]GroupAnswer[V], error) {
	answers := make(map[string]GroupAnswer[V], len(groups))
	if len(groups) == 0 {
		return answers, nil
	}
	err := c.Retry(ctx, func(ctx context.Context) error {
		clear(answers)
		// A group whose coordinator could not be asked is in no response.
		var unasked error = kerr.CoordinatorNotAvailable
		for _, shard := range c.toCoordinators(ctx, req) {
			switch {
			case shard.Err == nil:
				for _, answer := range read(shard.Resp.(R)) {
					answers[answer.Group] = answer
				}
			case Denied(shard.Err), Unsupported(shard.Err):
				unasked = shard.Err
			default:
				return shard.Err
			}
		}
		for _, group := range groups {
			if _, answered := answers[group]; !answered {
				answers[group] = GroupAnswer[V]{Group: group, Refusal: unasked}
			}
			switch err := answers[group].Refusal; {
			case RefusedWith(err, kerr.GroupIDNotFound, kerr.InvalidGroupID):
				delete(answers, group)
			case err != nil && !Denied(err) && !Unsupported(err):
				return err
			}
		}
		return nil
	})
	return answers, err
}

// toCoordinators also divides the one request about groups that franz-go does not.
func (c *Client) toCoordinators(ctx context.Context, req kmsg.Request) (shards []kgo.ResponseShard) {
	streams, ok := req.(*kmsg.StreamsGroupDescribeRequest)
	if !ok {
		return c.Raw.RequestSharded(ctx, req)
	}
	byNode := map[int32][]string{}
	for group, found := range kadm.NewClient(c.Raw).FindGroupCoordinators(ctx, streams.Groups...) {
		if found.Err != nil {
			shards = append(shards, kgo.ResponseShard{Err: found.Err})
		} else {
			byNode[found.NodeID] = append(byNode[found.NodeID], group)
		}
	}
	for node, groups := range byNode {
		part := *streams
		part.Groups = groups
		resp, err := c.Raw.Broker(int(node)).Request(ctx, &part)
		shards = append(shards, kgo.ResponseShard{Resp: resp, Err: err})
	}
	return shards
}
