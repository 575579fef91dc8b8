package kafka

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// GroupsTopic is where Kafka keeps groups. The leader of each partition is the coordinator of those in it.
const GroupsTopic = "__consumer_offsets"

// LacksGroupsTopic reports that GroupsTopic does not show. Kafka creates it at the first question
// about a group by name, so whoever only looks must use ListGroups until then.
func (c *Client) LacksGroupsTopic(ctx context.Context) (bool, error) {
	if c.Knows(GroupsTopic) {
		return false, nil
	}
	stores, denied, err := c.Partitions(ctx, []string{GroupsTopic})
	return len(stores) == 0 && len(denied) == 0, err
}

// ListGroups asks every broker for its groups. whole is false if some have no coordinator to list them.
//
// Groups that are passing from one broker to another are in the list of neither, and nothing says so.
// So a list counts only if the same coordinators answer before and after it. That check
// needs Describe on GroupsTopic, and is left out without it.
func (c *Client) ListGroups(ctx context.Context) (groups []kmsg.ListGroupsResponseGroup, whole bool, err error) {
	_, _, err = c.Partitions(ctx, []string{GroupsTopic}, func(ctx context.Context, stores []PartitionInfo) ([]PartitionInfo, error) {
		whole = !slices.ContainsFunc(stores, func(p PartitionInfo) bool { return p.Leader.Node < 0 })
		before, err := c.probeCoordinators(ctx, len(stores), whole)
		if err != nil {
			return nil, err
		}
		resp, err := kmsg.NewPtrListGroupsRequest().RequestWith(ctx, c.Raw)
		if err != nil {
			return nil, err
		}
		after, err := c.probeCoordinators(ctx, len(stores), whole)
		if err != nil {
			return nil, err
		}
		if !maps.Equal(before, after) {
			return nil, kerr.NotCoordinator
		}
		groups = resp.Groups
		return nil, kerr.ErrorForCode(resp.ErrorCode)
	})
	return groups, whole, err
}

// probeCoordinators describes a made-up group in each partition of GroupsTopic, which creates
// nothing, and returns the broker that answered for each. One that is not ready gives a retriable error.
func (c *Client) probeCoordinators(ctx context.Context, partitions int, allLed bool) (map[string]int32, error) {
	if partitions == 0 {
		return nil, nil
	}
	req := kmsg.NewPtrDescribeGroupsRequest()
	for i := range partitions {
		// Kafka places a group by Java's hash of its id, which goes up with the last character.
		req.Groups = append(req.Groups, "kafkasql-probe-"+string(rune('0'+i)))
	}
	worthWaiting := func(err error) bool {
		return err != nil && WorthRetrying(err) && (allLed || !RefusedWith(err, kerr.CoordinatorNotAvailable))
	}
	nodes := map[string]int32{}
	for _, shard := range c.Raw.RequestSharded(ctx, req) {
		if worthWaiting(shard.Err) {
			return nil, shard.Err
		}
		if shard.Err != nil {
			continue
		}
		for _, g := range shard.Resp.(*kmsg.DescribeGroupsResponse).Groups {
			if err := kerr.ErrorForCode(g.ErrorCode); worthWaiting(err) {
				return nil, err
			}
			nodes[g.Group] = shard.Meta.NodeID
		}
	}
	return nodes, nil
}
