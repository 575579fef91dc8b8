package sys

import (
	"context"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/inspect"
	"github.com/kafkasql/kafkasql/schema"
)

var groups = &Table{
	Name: "sys_groups", Description: "Each group's type, state, number of members and whole lag.",
	Columns: []schema.Column{text("GroupId"), text("Type"), text("State"), number("Members"), number("Lag")},
	fill: func(ctx context.Context, e Engine, need needs, out *batch.Batch) error {
		find := e.Cluster().Groups
		if need.any("Members", "Lag") {
			find = e.Cluster().GroupsWithMembers
		}
		found, err := find(ctx, need.choice("GroupId"))
		var lags map[string]int64
		if err == nil && need.any("Lag") {
			lags, err = e.Cluster().Lags(ctx, found)
		}
		for _, g := range found {
			count := len(g.Members)
			if !g.KnowsMembers() {
				count = -1
			}
			out.AppendRow(exact(g.ID), str(g.Type), str(g.State), num(count), num(lags[g.ID]))
		}
		return err
	},
}

var members = &Table{
	Name: "sys_members", Description: "The members of groups: a row for each assigned partition, or one for a member with none.",
	Columns: []schema.Column{
		text("GroupId"), text("MemberId"), text("ClientId"), text("Host"), text("Topic"), number("Partition"), text("InstanceId"),
	},
	fill: func(ctx context.Context, e Engine, need needs, out *batch.Batch) error {
		found, err := e.Cluster().GroupsWithMembers(ctx, need.choice("GroupId"))
		for _, g := range found {
			if !g.KnowsMembers() {
				g.Members = []inspect.Member{{}}
			}
			for _, m := range g.Members {
				if len(m.Assigned) == 0 {
					m.Assigned = []kafka.TP{{Partition: -1}}
				}
				for _, tp := range m.Assigned {
					out.AppendRow(exact(g.ID), str(m.ID), str(m.ClientID), str(m.Host), str(tp.Topic), num(tp.Partition), str(m.InstanceID))
				}
			}
		}
		return err
	},
}

var offsets = &Table{
	Name: "sys_offsets", Description: "Each group's offset and lag in every partition of its topics. Offset is NULL where it has no commit.",
	Columns: []schema.Column{text("GroupId"), text("Topic"), number("Partition"), number("Offset"), number("Lag"), text("Metadata")},
	fill: func(ctx context.Context, e Engine, need needs, out *batch.Batch) error {
		found, err := e.Cluster().Offsets(ctx, need.choice("GroupId"), need.choice("Topic"))
		for _, progress := range found {
			group := exact(progress.GroupID)
			for _, o := range progress.Offsets {
				out.AppendRow(group, str(o.Topic), num(o.Partition), num(o.Offset), num(o.Lag), str(o.Metadata))
			}
		}
		return err
	},
}
