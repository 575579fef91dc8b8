package procedures

import (
	"context"

	"github.com/kafkasql/kafkasql/internal/batch"
)

var deleteTopic = &Procedure{
	Name:        "DeleteTopic",
	Description: "Deletes a topic and all its messages.",
	Effect:      Administers,
	Params:      []Param{{Name: topicParam, Type: batch.Text, Required: true, Description: "The topic, which must be named in the call."}},
	Columns:     topicColumns,
	run: func(ctx context.Context, e Engine, a arguments, out *batch.Batch) error {
		out.AppendRow(batch.OfText(a.topic()))
		return e.DeleteTopic(ctx, a.topic())
	},
}
