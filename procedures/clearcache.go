package procedures

import (
	"context"

	"github.com/kafkasql/kafkasql/internal/batch"
)

var clearCache = &Procedure{
	Name:        "ClearCache",
	Description: "Drops what this process keeps of a topic, and returns the memory freed. No answer changes.",
	Effect:      Local,
	Params:      []Param{{Name: topicParam, Type: batch.Text, Description: "The topic. Without one, every topic that the user can see."}},
	Columns:     []batch.Column{{Name: "Bytes", Type: batch.Bigint}},
	run: func(ctx context.Context, e Engine, a arguments, out *batch.Batch) error {
		freed, err := e.ClearCache(ctx, a.text(topicParam))
		out.AppendRow(batch.OfInt(freed))
		return err
	},
}
