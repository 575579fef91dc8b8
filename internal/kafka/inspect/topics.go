package inspect

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka"
)

// Details are the facts about partitions that only their leaders have.
type Details struct{ Extents, Bytes bool }

// Partitions describes the partitions of the chosen topics, in order, without Kafka's own.
func (c Cluster) Partitions(ctx context.Context, topics Choice, wanted Details) ([]kafka.PartitionInfo, error) {
	topics = topics.seenBy(c.SeesTopic)
	steps := []kafka.Step{topics.keepPartitions}
	if wanted.Extents {
		steps = append(steps, c.Client.WithExtents)
	}
	var sizes map[kafka.TP]size
	if wanted.Bytes {
		steps = append(steps, func(ctx context.Context, infos []kafka.PartitionInfo) (_ []kafka.PartitionInfo, err error) {
			sizes, err = kafka.AskLed(ctx, infos, c.sizesOn)
			return infos, err
		})
	}
	infos, refused, err := c.Client.Partitions(ctx, topics.Names, steps...)
	if err != nil {
		return nil, err
	}
	if refused = slices.DeleteFunc(refused, func(topic string) bool { return !topics.keeps(topic) }); len(refused) > 0 {
		c.tell("nothing is shown of %s", "topic", gaps{denied("Describe on the topic"): refused})
	}
	noOffsets, noBytes := gaps{}, gaps{}
	for i, p := range infos {
		if wanted.Extents && p.End < 0 {
			noOffsets.add(noLeader, p.Topic)
		}
		if s, led := sizes[p.TP]; led && s.whyUnknown == "" {
			infos[i].Bytes = s.bytes
		} else if wanted.Bytes {
			noBytes.add(cmp.Or(s.whyUnknown, noLeader), p.Topic)
		}
	}
	c.tell("offsets are NULL in %s", "topic", noOffsets)
	c.tell("Bytes is NULL in %s", "topic", noBytes)
	return infos, nil
}

func (c Choice) keepPartitions(_ context.Context, infos []kafka.PartitionInfo) (kept []kafka.PartitionInfo, _ error) {
	for _, partitions := range ByTopic(infos) {
		if !partitions[0].Internal && c.keeps(partitions[0].Topic) {
			kept = append(kept, partitions...)
		}
	}
	return kept, nil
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

// size is that of a partition on its leader's disk.
type size struct {
	bytes      int64
	whyUnknown string
}

func (c Cluster) sizesOn(ctx context.Context, node int32, _ kafka.Leaders, tps []kafka.TP) (map[kafka.TP]size, error) {
	req := kmsg.NewPtrDescribeLogDirsRequest()
	for _, tp := range tps {
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != tp.Topic {
			req.Topics = append(req.Topics, kmsg.DescribeLogDirsRequestTopic{Topic: tp.Topic})
		}
		t := &req.Topics[len(req.Topics)-1]
		t.Partitions = append(t.Partitions, tp.Partition)
	}
	resp, err := req.RequestWith(ctx, c.Client.Raw.Broker(int(node)))
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	var dirs []kmsg.DescribeLogDirsResponseDir
	whyMissing := justChanged
	switch {
	case kafka.Unsupported(err):
		whyMissing = unsupported
	case kafka.Denied(err), err == nil && len(resp.Dirs) == 0 && resp.Version < 3: // before Kafka 3.2, a denial is an empty answer
		whyMissing = denied("Describe on the cluster")
	case err != nil:
		return nil, err
	default:
		dirs = resp.Dirs
	}
	sizes := make(map[kafka.TP]size, len(tps))
	for _, tp := range tps {
		sizes[tp] = size{whyUnknown: whyMissing}
	}
	for _, dir := range dirs {
		for _, t := range dir.Topics {
			for _, p := range t.Partitions {
				// A future copy is on its way to another disk. Only the partitions that were asked for count.
				if tp := (kafka.TP{Topic: t.Topic, Partition: p.Partition}); !p.IsFuture && sizes[tp].whyUnknown != "" {
					sizes[tp] = size{bytes: p.Size}
				}
			}
		}
	}
	return sizes, nil
}
