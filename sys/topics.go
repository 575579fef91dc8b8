package sys

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/inspect"
	"github.com/kafkasql/kafkasql/schema"
)

var topics = &Table{
	Name: "sys_topics", Description: "Each topic's size and retention. Bytes counts one replica. A retention is NULL where it deletes nothing.",
	Columns: []schema.Column{
		text("Topic"), number("Partitions"), number("ReplicationFactor"), number("Bytes"), text("CleanupPolicy"),
		{Name: "Retention", Type: batch.Interval}, number("RetentionBytes"),
	},
	fill: func(ctx context.Context, e Engine, need needs, out *batch.Batch) error {
		infos, err := e.Cluster().Partitions(ctx, need.choice("Topic"), inspect.Details{Bytes: need.any("Bytes")})
		var settings map[string]kafka.Settings
		if err == nil && need.any("CleanupPolicy", "Retention", "RetentionBytes") {
			settings, err = e.Cluster().Settings(ctx, infos, kafka.CleanupSetting, kafka.RetentionSetting, kafka.RetentionBytesSetting)
		}
		if err != nil {
			return err
		}
		for _, partitions := range inspect.ByTopic(infos) {
			topic := partitions[0].Topic
			// A partition that is being moved has its old replicas and its new ones.
			fewest := slices.MinFunc(partitions, func(a, b kafka.PartitionInfo) int { return len(a.Replicas) - len(b.Replicas) })
			s := settings[topic]
			out.AppendRow(str(topic), num(len(partitions)), num(len(fewest.Replicas)), num(sizeOf(partitions)),
				str(s.Value(kafka.CleanupSetting)), retention(s.Limit(kafka.RetentionSetting)), num(s.Limit(kafka.RetentionBytesSetting)))
		}
		return nil
	},
}

// sizeOf returns -1 unless the size of each partition is known.
func sizeOf(partitions []kafka.PartitionInfo) (total int64) {
	for _, p := range partitions {
		if p.Bytes < 0 {
			return -1
		}
		total += p.Bytes
	}
	return total
}

// retention is NULL for -1, and for the huge numbers that also stand for "for ever".
func retention(millis int64) batch.Value {
	const (
		day     = int64(24 * time.Hour / time.Millisecond)
		forever = 1_000_000 * 365 * day
	)
	if millis < 0 || millis > forever {
		return batch.NullOf(batch.Interval)
	}
	return batch.Span{Days: int32(millis / day), Micros: millis % day * 1000}.Value()
}

var topicConfigs = &Table{
	Name: "sys_topic_configs", Description: "Every setting of each topic. IsDefault is false where the topic has its own value. Secrets are masked.",
	Columns: []schema.Column{text("Topic"), text("Name"), text("Value"), boolean("IsDefault")},
	fill: func(ctx context.Context, e Engine, need needs, out *batch.Batch) error {
		infos, err := e.Cluster().Partitions(ctx, need.choice("Topic"), inspect.Details{})
		if err != nil {
			return err
		}
		settings, err := e.Cluster().Settings(ctx, infos, need.choice("Name").Names...)
		for _, partitions := range inspect.ByTopic(infos) {
			topic := partitions[0].Topic
			s, exists := settings[topic]
			if !exists || s.Refusal != nil {
				out.AppendRow(str(topic), str(""), str(""), batch.NullOf(batch.Boolean))
			}
			slices.SortFunc(s.List, func(a, b kmsg.DescribeConfigsResponseResourceConfig) int { return cmp.Compare(a.Name, b.Name) })
			for _, setting := range s.List {
				out.AppendRow(str(topic), str(setting.Name), settingValue(&setting), batch.OfBool(setting.Source != kmsg.ConfigSourceDynamicTopicConfig))
			}
		}
		return err
	},
}

func settingValue(setting *kmsg.DescribeConfigsResponseResourceConfig) batch.Value {
	switch {
	case setting.IsSensitive, setting.ConfigType == kmsg.ConfigTypePassword:
		return str(config.Mask)
	case setting.Value == nil:
		return batch.NullOf(batch.Text)
	}
	return exact(*setting.Value)
}

var partitions = &Table{
	Name: "sys_partitions", Description: "Each partition's first offset, end offset, leader, replicas and size on the leader.",
	Columns: []schema.Column{
		text("Topic"), number("Partition"), number("StartOffset"), number("EndOffset"), number("Leader"),
		number("Replicas"), number("InSyncReplicas"), number("Bytes"), {Name: "ReplicaIds", Type: batch.JSON}, {Name: "InSyncIds", Type: batch.JSON},
	},
	fill: func(ctx context.Context, e Engine, need needs, out *batch.Batch) error {
		details := inspect.Details{Extents: need.any("StartOffset", "EndOffset"), Bytes: need.any("Bytes")}
		infos, err := e.Cluster().Partitions(ctx, need.choice("Topic"), details)
		for _, p := range infos {
			out.AppendRow(str(p.Topic), num(p.Partition), num(p.Start), num(p.End), num(p.Leader.Node),
				num(len(p.Replicas)), num(len(p.InSync)), num(p.Bytes), brokerIDs(p.Replicas), brokerIDs(p.InSync))
		}
		return err
	},
}

func brokerIDs(ids []int32) batch.Value {
	// Numbers always marshal.
	list, _ := json.Marshal(append([]int32{}, ids...))
	return batch.Value{Type: batch.JSON, Bytes: list}
}
