package kafka

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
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
}

// Partitions describes the partitions of the topics in order, or of all topics for nil.
// Topics that do not exist are left out, and so are the named ones that are denied.
func (c *Client) Partitions(ctx context.Context, topics []string) (infos []PartitionInfo, denied []string, err error) {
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
		return nil
	})
	slices.SortFunc(infos, func(a, b PartitionInfo) int { return CompareTPs(a.TP, b.TP) })
	return infos, denied, err
}

func appendPartitions(infos []PartitionInfo, t *kmsg.MetadataResponseTopic) []PartitionInfo {
	for _, p := range t.Partitions {
		infos = append(infos, PartitionInfo{
			TP: TP{*t.Topic, p.Partition}, Leader: Leader{p.Leader, p.LeaderEpoch, t.TopicID},
			Replicas: p.Replicas, InSync: p.ISR, Internal: t.IsInternal, Start: -1, End: -1,
		})
	}
	return infos
}

// WithExtents fills in Start and End of the partitions that have a leader. It
// drops those whose topic has been deleted meanwhile.
func (c *Client) WithExtents(ctx context.Context, infos []PartitionInfo) ([]PartitionInfo, error) {
	leaders := Leaders{}
	for _, p := range infos {
		if p.Leader.Node >= 0 {
			leaders[p.TP] = p.Leader
		}
	}
	tps := SortedTPs(leaders)
	extents, err := c.Extents(ctx, leaders, tps, false)
	if errors.Is(err, sqlerr.UnknownTable) {
		if _, gone, _ := c.LookUpLeaders(ctx, TopicsOf(tps)); len(gone) > 0 {
			return c.WithExtents(ctx, slices.DeleteFunc(infos, func(p PartitionInfo) bool { return gone[p.Topic] != nil }))
		}
	}
	if err != nil {
		return nil, err
	}
	for i, p := range infos {
		if e, listed := extents[p.TP]; listed {
			infos[i].Start, infos[i].End = e.Start, e.End
		}
	}
	return infos, nil
}

// PartitionInfo is Partitions with their extents.
func (c *Client) PartitionInfo(ctx context.Context, topics []string) ([]PartitionInfo, error) {
	infos, _, err := c.Partitions(ctx, topics)
	if err != nil {
		return nil, err
	}
	return c.WithExtents(ctx, infos)
}
