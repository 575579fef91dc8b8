package sharegroup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka"
)

// Seek sets where an empty or new share group starts.
func (g *Groups) Seek(ctx context.Context, group string, offsets map[kafka.TP]int64) error {
	if err := needShareGroups(ctx, g.c, group); err != nil {
		return err
	}
	leaders, err := g.c.LeadersOf(ctx, kafka.TopicsOf(kafka.SortedTPs(offsets)), false)
	if err != nil {
		return err
	}
	starts := map[kafka.TP]int64{}
	if len(offsets) < len(leaders) {
		// Left without a start, the other partitions would pass for added ones.
		// That gives more messages and never fewer, so it is no reason to fail.
		starts, _, _ = g.missingStarts(ctx, group, leaders)
	}
	maps.Copy(starts, offsets)
	if err := storeStarts(ctx, g.c, group, starts); err != nil {
		return err
	}
	g.rememberShareTopics(group, leaders)
	return nil
}

func storeStarts(ctx context.Context, c *kafka.Client, group string, offsets map[kafka.TP]int64) error {
	byTopic := map[string][]kmsg.AlterShareGroupOffsetsRequestTopicPartition{}
	for tp, offset := range offsets {
		byTopic[tp.Topic] = append(byTopic[tp.Topic], kmsg.AlterShareGroupOffsetsRequestTopicPartition{Partition: tp.Partition, StartOffset: offset})
	}
	req := kmsg.NewPtrAlterShareGroupOffsetsRequest()
	req.GroupID = group
	for topic, partitions := range byTopic {
		req.Topics = append(req.Topics, kmsg.AlterShareGroupOffsetsRequestTopic{Topic: topic, Partitions: partitions})
	}
	return shareError(group, c.Retry(ctx, func(ctx context.Context) error {
		resp, err := req.RequestWith(ctx, c.Raw)
		if err != nil {
			return err
		}
		err = kafka.BrokerError(resp.ErrorCode, resp.ErrorMessage)
		for _, t := range resp.Topics {
			for _, p := range t.Partitions {
				if err == nil && p.ErrorCode != 0 {
					err = fmt.Errorf("%s: %w", kafka.NamePartitions(kafka.TP{Topic: t.Topic, Partition: p.Partition}), kafka.BrokerError(p.ErrorCode, p.ErrorMessage))
				}
			}
		}
		return err
	}))
}

// Offsets returns a share group's stored start in each partition that it
// has begun on. Kafka stores it lazily, so it may trail what is settled; Lag
// counts the unsettled offsets, and is -1 where the broker does not know it.
func Offsets(ctx context.Context, c *kafka.Client, group string) ([]kafka.GroupOffset, error) {
	if err := needShareGroups(ctx, c, group); err != nil {
		return nil, err
	}
	offsets, err := sharePartitions(ctx, c, group)
	return slices.DeleteFunc(offsets, func(o kafka.GroupOffset) bool { return o.Offset < 0 }), err
}

// sharePartitions lists the partitions that a share group knows. The offset is
// -1 in those that have no stored start.
func sharePartitions(ctx context.Context, c *kafka.Client, group string) ([]kafka.GroupOffset, error) {
	req := kmsg.NewPtrDescribeShareGroupOffsetsRequest()
	req.Groups = []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: group}}
	var offsets []kafka.GroupOffset
	err := c.Retry(ctx, func(ctx context.Context) error {
		resp, err := req.RequestWith(ctx, c.Raw)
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
					offsets = append(offsets, kafka.GroupOffset{TP: kafka.TP{Topic: t.Topic, Partition: p.Partition}, Offset: p.StartOffset, Lag: p.Lag})
				}
			}
		}
		return kafka.BrokerError(resp.Groups[0].ErrorCode, resp.Groups[0].ErrorMessage)
	})
	if err != nil {
		return nil, shareError(group, err)
	}
	slices.SortFunc(offsets, func(a, b kafka.GroupOffset) int { return kafka.CompareTPs(a.TP, b.TP) })
	return offsets, nil
}
