package kafka

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// Brokers lists the brokers that are up, in order.
func (c *Client) Brokers(ctx context.Context) (brokers []kmsg.MetadataResponseBroker, err error) {
	err = c.Retry(ctx, func(ctx context.Context) error {
		resp, err := c.askMetadata(ctx, []string{})
		if err == nil {
			brokers = slices.Clone(resp.Brokers)
		}
		return err
	})
	slices.SortFunc(brokers, func(a, b kmsg.MetadataResponseBroker) int { return cmp.Compare(a.NodeID, b.NodeID) })
	return brokers, err
}

// PartitionInfo describes one partition.
type PartitionInfo struct {
	TP
	Leader           Leader
	Replicas, InSync []int32
	Internal         bool // its topic is one of Kafka's own
	// Start and End are -1 until WithExtents has listed them.
	Start, End int64
	// Bytes is the size on the leader's disk, or -1 where that is not known.
	Bytes int64
}

// A Step narrows partitions, or asks their leaders once for more about them.
type Step func(context.Context, []PartitionInfo) ([]PartitionInfo, error)

// Partitions describes the partitions of the topics in order, or of all topics for nil.
// Topics that do not exist are left out, and so are the named ones that are denied.
//
// If a step fails, all begins again with the metadata. So a partition whose broker has just
// died ends up with its new leader or with none, and is not waited for.
func (c *Client) Partitions(ctx context.Context, topics []string, steps ...Step) (infos []PartitionInfo, denied []string, err error) {
	if topics != nil {
		topics = slices.DeleteFunc(slices.Clone(topics), func(topic string) bool { return !LegalTopic(topic) })
		if len(topics) == 0 {
			return nil, nil, nil
		}
	}
	err = c.Retry(ctx, func(ctx context.Context) error {
		resp, err := c.askMetadata(ctx, topics)
		if err != nil {
			return err
		}
		infos, denied = nil, nil
		for _, t := range resp.Topics {
			switch err := kerr.ErrorForCode(t.ErrorCode); {
			case t.Topic == nil, RefusedWith(err, kerr.UnknownTopicOrPartition, kerr.InvalidTopicException):
			case RefusedWith(err, kerr.TopicAuthorizationFailed):
				denied = append(denied, *t.Topic)
			case err != nil:
				return err
			default:
				infos = appendPartitions(infos, &t)
			}
		}
		slices.SortFunc(infos, func(a, b PartitionInfo) int { return CompareTPs(a.TP, b.TP) })
		for _, step := range steps {
			if infos, err = step(ctx, infos); err != nil {
				return err
			}
		}
		return nil
	})
	return infos, denied, err
}

func appendPartitions(infos []PartitionInfo, t *kmsg.MetadataResponseTopic) []PartitionInfo {
	for _, p := range t.Partitions {
		infos = append(infos, PartitionInfo{
			TP: TP{*t.Topic, p.Partition}, Leader: Leader{p.Leader, p.LeaderEpoch, t.TopicID},
			Replicas: p.Replicas, InSync: p.ISR, Internal: t.IsInternal, Start: -1, End: -1, Bytes: -1,
		})
	}
	return infos
}

// AskLed asks each leader once about its partitions, and leaves out those without a leader.
func AskLed[V any](ctx context.Context, infos []PartitionInfo, ask leaderQuestion[V]) (map[TP]V, error) {
	leaders := Leaders{}
	for _, p := range infos {
		if p.Leader.Node >= 0 {
			leaders[p.TP] = p.Leader
		}
	}
	return askEachLeader(ctx, leaders, SortedTPs(leaders), ask)
}

// WithExtents is the Step that fills in Start and End of the partitions that have a leader.
func (c *Client) WithExtents(ctx context.Context, infos []PartitionInfo) ([]PartitionInfo, error) {
	var starts, ends map[TP]listed
	var asking errgroup.Group
	asking.Go(func() (err error) {
		starts, err = AskLed(ctx, infos, c.offsetsAt(logStart, false))
		return err
	})
	asking.Go(func() (err error) {
		ends, err = AskLed(ctx, infos, c.offsetsAt(logEnd, false))
		return err
	})
	if err := asking.Wait(); err != nil {
		return nil, err
	}
	for i, p := range infos {
		if start, led := starts[p.TP]; led {
			infos[i].Start, infos[i].End = start.offset, max(start.offset, ends[p.TP].offset)
		}
	}
	return infos, nil
}

// PartitionInfo is Partitions with their extents.
func (c *Client) PartitionInfo(ctx context.Context, topics []string) ([]PartitionInfo, error) {
	infos, _, err := c.Partitions(ctx, topics, c.WithExtents)
	return infos, err
}
