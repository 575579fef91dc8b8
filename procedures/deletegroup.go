package procedures

import (
	"context"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

var deleteGroup = &Procedure{
	Name:        "DeleteGroup",
	Description: "Deletes a group and its offsets. It is refused while the group has members.",
	Effect:      Administers,
	Params:      []Param{{Name: "GroupId", Type: batch.Text, Required: true, Description: "The group, which must be named in the call."}},
	Columns:     []batch.Column{{Name: "GroupId", Type: batch.Text}},
	run: func(ctx context.Context, e Engine, a arguments, out *batch.Batch) error {
		group := a.text("GroupId")
		if len(group) > kafka.MaxGroupID {
			return sqlerr.InvalidArgument.New("GroupId has %d bytes, and a group's id has at most %d", len(group), kafka.MaxGroupID)
		}
		out.AppendRow(batch.OfText(group))
		return e.DeleteGroup(ctx, group)
	},
}
