package inspect

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/kafkasql/kafkasql/internal/kafka"
)

// Partitions describes the partitions of the chosen topics, in order, without Kafka's own.
func (c Cluster) Partitions(ctx context.Context, topics Choice) ([]kafka.PartitionInfo, error) {
	topics = topics.seenBy(c.SeesTopic)
	infos, refused, err := c.Client.Partitions(ctx, topics.Names)
	if refused = slices.DeleteFunc(refused, func(topic string) bool { return !topics.keeps(topic) }); len(refused) > 0 {
		c.tell("nothing is shown of %s", "topic", gaps{denied("Describe on the topic"): refused})
	}
	var kept []kafka.PartitionInfo
	for _, partitions := range ByTopic(infos) {
		if !partitions[0].Internal && topics.keeps(partitions[0].Topic) {
			kept = append(kept, partitions...)
		}
	}
	return kept, err
}

// ByTopic divides partitions that are in order.
func ByTopic(infos []kafka.PartitionInfo) (topics [][]kafka.PartitionInfo) {
	first := 0
	for i := range infos {
		if i+1 == len(infos) || infos[i+1].Topic != infos[i].Topic {
			topics = append(topics, infos[first:i+1])
			first = i + 1
		}
	}
	return topics
}

// WithExtents adds the first and the end offset of each partition.
func (c Cluster) WithExtents(ctx context.Context, infos []kafka.PartitionInfo) ([]kafka.PartitionInfo, error) {
	infos, err := c.Client.WithExtents(ctx, infos)
	unknown := gaps{}
	for _, p := range infos {
		if p.End < 0 {
			unknown.add(noLeader, p.Topic)
		}
	}
	c.tell("offsets are NULL in %s", "topic", unknown)
	return infos, err
}

// Settings returns the named settings of the partitions' topics, or all their
// settings. A topic that has been deleted meanwhile has no entry.
func (c Cluster) Settings(ctx context.Context, infos []kafka.PartitionInfo, names ...string) (settings map[string]kafka.Settings, err error) {
	var topics []string
	for _, partitions := range ByTopic(infos) {
		topics = append(topics, partitions[0].Topic)
	}
	err = c.Client.Retry(ctx, func(ctx context.Context) (err error) {
		settings, err = c.Client.AskSettings(ctx, topics, names...)
		maps.DeleteFunc(settings, func(_ string, s kafka.Settings) bool {
			return kafka.RefusedWith(s.Refusal, kerr.UnknownTopicOrPartition)
		})
		for _, s := range settings {
			if s.Refusal != nil && !kafka.Denied(s.Refusal) {
				return s.Refusal
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	unknown := gaps{}
	for _, topic := range topics {
		if s, exists := settings[topic]; !exists {
			unknown.add(justChanged, topic)
		} else if s.Refusal != nil {
			unknown.add(denied("DescribeConfigs on the topic"), topic)
		}
	}
	c.tell("the settings of %s are NULL", "topic", unknown)
	return settings, nil
}

const justChanged = "it has just been created, moved or deleted"

// Sizes returns the bytes of each partition on its leader's disk. An unknown one has no entry.
func (c Cluster) Sizes(ctx context.Context, infos []kafka.PartitionInfo) (map[kafka.TP]int64, error) {
	byLeader := map[int32][]kafka.TP{}
	for _, p := range infos {
		byLeader[p.Leader.Node] = append(byLeader[p.Leader.Node], p.TP)
	}
	var mu sync.Mutex
	sizes, unknown := make(map[kafka.TP]int64, len(infos)), gaps{}
	asking, ctx := errgroup.WithContext(ctx)
	for node, led := range byLeader {
		asking.Go(func() error {
			stored, whyMissing, err := c.sizesOn(ctx, node, led)
			mu.Lock()
			defer mu.Unlock()
			for _, tp := range led {
				if size, known := stored[tp]; known {
					sizes[tp] = size
				} else {
					unknown.add(whyMissing, tp.Topic)
				}
			}
			return err
		})
	}
	if err := asking.Wait(); err != nil {
		return nil, err
	}
	c.tell("Bytes is NULL in %s", "topic", unknown)
	return sizes, nil
}

func (c Cluster) sizesOn(ctx context.Context, node int32, tps []kafka.TP) (sizes map[kafka.TP]int64, whyMissing string, err error) {
	if node < 0 {
		return nil, noLeader, nil
	}
	req := kmsg.NewPtrDescribeLogDirsRequest()
	for _, tp := range tps {
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != tp.Topic {
			req.Topics = append(req.Topics, kmsg.DescribeLogDirsRequestTopic{Topic: tp.Topic})
		}
		t := &req.Topics[len(req.Topics)-1]
		t.Partitions = append(t.Partitions, tp.Partition)
	}
	var resp *kmsg.DescribeLogDirsResponse
	var refusal error
	err = c.Client.Retry(ctx, func(ctx context.Context) (err error) {
		if resp, err = req.RequestWith(ctx, c.Client.Raw.Broker(int(node))); err == nil {
			err = kerr.ErrorForCode(resp.ErrorCode)
		}
		if kafka.Denied(err) || kafka.Unsupported(err) {
			refusal = err
			return nil
		}
		return err
	})
	switch {
	case err != nil:
		return nil, "", err
	case kafka.Unsupported(refusal):
		return nil, unsupported, nil
	case refusal != nil, len(resp.Dirs) == 0 && resp.Version < 3: // before Kafka 3.2, a denial is an empty answer
		return nil, denied("Describe on the cluster"), nil
	}
	sizes = make(map[kafka.TP]int64, len(tps))
	for _, dir := range resp.Dirs {
		for _, t := range dir.Topics {
			for _, p := range t.Partitions {
				if !p.IsFuture { // the copy that is on its way to another disk
					sizes[kafka.TP{Topic: t.Topic, Partition: p.Partition}] = p.Size
				}
			}
		}
	}
	return sizes, justChanged, nil
}
