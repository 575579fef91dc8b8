package sys

import (
	"context"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
)

var partitions = &Table{
	Name: "sys_partitions", Description: "Each partition's first offset, end offset and leader.",
	Columns: []schema.Column{text("Topic"), number("Partition"), number("StartOffset"), number("EndOffset"), number("Leader")},
	fill: func(ctx context.Context, e Engine, only Filter, out *batch.Batch) error {
		topics, err := e.Topics(ctx)
		topics = slices.DeleteFunc(slices.Clone(topics), func(t string) bool { return !only.keeps("Topic", t) })
		if err != nil || len(topics) == 0 {
			return err
		}
		infos, err := e.PartitionInfo(ctx, topics)
		for _, p := range infos {
			out.AppendRow(str(p.Topic), num(p.Partition), num(p.Start), num(p.End), num(p.Leader))
		}
		return err
	},
}

var offsets = &Table{
	Name: "sys_offsets", Description: "Each group's committed offsets, and how far they are from the end.",
	Columns: []schema.Column{text("GroupId"), text("Topic"), number("Partition"), number("Offset"), number("Lag"), text("Metadata")},
	fill: func(ctx context.Context, e Engine, only Filter, out *batch.Batch) (err error) {
		// A group that is named needs no right to list groups.
		groups := []string{only["GroupId"]}
		if groups[0] == "" {
			groups, err = e.Groups(ctx)
			if err != nil {
				return err
			}
		}
		for _, group := range groups {
			committed, err := e.GroupOffsets(ctx, group)
			if err != nil {
				return err
			}
			for _, o := range committed {
				out.AppendRow(str(group), str(o.Topic), num(o.Partition), num(o.Offset), num(o.Lag), str(o.Metadata))
			}
		}
		return nil
	},
}
