package procedures

import (
	"context"
	"math"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

var seekOffset = &Procedure{
	Name:        "SeekOffset",
	Description: "Moves the place where the group, or share group, reads next.",
	Effect:      MovesOffsets,
	Params: []Param{
		{Name: topicParam, Type: batch.Text, Required: true, Description: "The topic."},
		{Name: "To", Type: batch.Text, Required: true, Description: "Earliest, Latest, an offset, -N or a timestamp."},
		{Name: "Partition", Type: batch.Bigint, highest: math.MaxInt32, Description: "One partition; all of them when left out."},
	},
	Columns: offsetColumns,
	run: func(ctx context.Context, e Engine, a arguments, out *batch.Batch) error {
		to, err := config.ParsePoint(a.text("To"))
		if err != nil {
			return err
		}
		if to.Kind == config.Unset {
			return sqlerr.InvalidArgument.New("To is %q, which moves nothing", a.text("To")).
				WithHint("give Earliest, Latest, an offset, -N or a timestamp")
		}
		var partitions []int32
		if a.has("Partition") {
			partitions = []int32{int32(a.number("Partition"))}
		}
		done, err := e.SeekGroup(ctx, a.topic(), partitions, to)
		appendOffsets(out, done)
		return err
	},
}
