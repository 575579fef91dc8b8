package sharegroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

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

// Offsets returns each share group's start in the partitions that it knows, or -1 where
// none is stored. Kafka stores it lazily, so it may trail what is settled. Lag counts
// the unsettled offsets, and is -1 where the broker does not know it.
func Offsets(ctx context.Context, c *kafka.Client, groups []string) (map[string]kafka.GroupOffsets, error) {
	req := kmsg.NewPtrDescribeShareGroupOffsetsRequest()
	for _, group := range groups {
		req.Groups = append(req.Groups, kmsg.DescribeShareGroupOffsetsRequestGroup{GroupID: group})
	}
	return kafka.AskGroups(ctx, c, groups, req, func(resp *kmsg.DescribeShareGroupOffsetsResponse) (answers []kafka.GroupOffsets) {
		for _, told := range resp.Groups {
			offsets, err := readStarts(&told)
			answers = append(answers, kafka.GroupOffsets{Group: told.GroupID, Value: offsets, Refusal: err})
		}
		return answers
	})
}

func readStarts(told *kmsg.DescribeShareGroupOffsetsResponseGroup) (offsets []kafka.GroupOffset, err error) {
	for _, t := range told.Topics {
		for _, p := range t.Partitions {
			switch err := kerr.ErrorForCode(p.ErrorCode); {
			case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.TopicAuthorizationFailed):
			case err != nil:
				return nil, err
			default:
				offsets = append(offsets, kafka.GroupOffset{TP: kafka.TP{Topic: t.Topic, Partition: p.Partition}, Offset: p.StartOffset, Lag: p.Lag})
			}
		}
	}
	return offsets, kafka.BrokerError(told.ErrorCode, told.ErrorMessage)
}

// sharePartitions is Offsets for one group, where a refusal is an error.
func sharePartitions(ctx context.Context, c *kafka.Client, group string) ([]kafka.GroupOffset, error) {
	answers, err := Offsets(ctx, c, []string{group})
	return answers[group].Value, shareError(group, cmp.Or(err, c.Explain(answers[group].Refusal)))
}
