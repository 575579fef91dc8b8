package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// SeekShare sets where an empty or new share group starts.
func (c *Client) SeekShare(ctx context.Context, group string, offsets map[TP]int64) error {
	if err := c.needShareGroups(ctx, group); err != nil {
		return err
	}
	where, err := c.layoutOf(ctx, topicsOf(sortedTPs(offsets)), false)
	if err != nil {
		return err
	}
	starts := map[TP]int64{}
	if len(offsets) < len(where) {
		// Left without a start, the other partitions would pass for added ones.
		// That gives more messages and never fewer, so it is no reason to fail.
		starts, _, _ = c.missingStarts(ctx, group, where)
	}
	maps.Copy(starts, offsets)
	if err := c.storeStarts(ctx, group, starts); err != nil {
		return err
	}
	c.rememberShareTopics(group, where)
	return nil
}

func (c *Client) storeStarts(ctx context.Context, group string, offsets map[TP]int64) error {
	byTopic := map[string][]kmsg.AlterShareGroupOffsetsRequestTopicPartition{}
	for tp, offset := range offsets {
		byTopic[tp.Topic] = append(byTopic[tp.Topic], kmsg.AlterShareGroupOffsetsRequestTopicPartition{Partition: tp.Partition, StartOffset: offset})
	}
	req := kmsg.NewPtrAlterShareGroupOffsetsRequest()
	req.GroupID = group
	for topic, partitions := range byTopic {
		req.Topics = append(req.Topics, kmsg.AlterShareGroupOffsetsRequestTopic{Topic: topic, Partitions: partitions})
	}
	return shareError(group, c.retry(ctx, func(ctx context.Context) error {
		resp, err := req.RequestWith(ctx, c.kc)
		if err != nil {
			return err
		}
		err = withDetail(resp.ErrorCode, resp.ErrorMessage)
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				if err == nil && p.ErrorCode != 0 {
					err = fmt.Errorf("%s: %w", nameAll([]TP{{t.Topic, p.Partition}}), withDetail(p.ErrorCode, p.ErrorMessage))
				}
			}
		}
		return err
	}))
}

// ShareOffsets returns a share group's stored start in each partition that it
// has begun on. Kafka stores it lazily, so it may trail what is settled; Lag
// counts the unsettled offsets, and is -1 where the broker does not know it.
func (c *Client) ShareOffsets(ctx context.Context, group string) ([]GroupOffset, error) {
	if err := c.needShareGroups(ctx, group); err != nil {
		return nil, err
	}
	offsets, err := c.sharePartitions(ctx, group)
	return slices.DeleteFunc(offsets, func(o GroupOffset) bool { return o.Offset < 0 }), err
}

// sharePartitions lists the partitions that a share group knows. The offset is
// -1 in those that have no stored start.
func (c *Client) sharePartitions(ctx context.Context, group string) ([]GroupOffset, error) {
	req := kmsg.NewPtrDescribeShareGroupOffsetsRequest()
	req.Groups = []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: group}}
	var offsets []GroupOffset
	err := c.retry(ctx, func(ctx context.Context) error {
		resp, err := req.RequestWith(ctx, c.kc)
		if err != nil || len(resp.Groups) == 0 || resp.Groups[0].ErrorCode == kerr.GroupIDNotFound.Code {
			return err
		}
		offsets = nil
		for _, t := range resp.Groups[0].Topics {
			for _, p := range t.Partitions {
				switch err := kerr.ErrorForCode(p.ErrorCode); {
				case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.TopicAuthorizationFailed):
				case err != nil:
					return err
				default:
					offsets = append(offsets, GroupOffset{TP: TP{t.Topic, p.Partition}, Offset: p.StartOffset, Lag: p.Lag})
				}
			}
		}
		return withDetail(resp.Groups[0].ErrorCode, resp.Groups[0].ErrorMessage)
	})
	if err != nil {
		return nil, shareError(group, err)
	}
	slices.SortFunc(offsets, func(a, b GroupOffset) int { return compareTPs(a.TP, b.TP) })
	return offsets, nil
}
