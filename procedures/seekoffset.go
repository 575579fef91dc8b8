package procedures

import (
	"context"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

type seeker interface {
	// SeekGroup moves the group on the partitions, or on all of them for nil.
	SeekGroup(ctx context.Context, topic string, partitions []int32, to config.Point) ([]kafka.Commit, error)
}

var seekOffset = &Procedure{
	Name:        "SeekOffset",
	Description: "Moves the place where the group, or share group, reads next.",
	Effect:      MovesOffsets,
	Params: []Param{
		{Name: topicParam, Type: batch.Text, Required: true, Description: "The topic."},
		{Name: "To", Type: batch.Text, Required: true, Description: "Earliest, Latest, an offset, -N or a timestamp."},
		{Name: "Partition", Type: batch.Bigint, Description: "One partition; all of them when left out."},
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
		partition, _, err := a.partitionAndOffset()
		if err != nil {
			return err
		}
		var partitions []int32
		if partition >= 0 {
			partitions = []int32{partition}
		}
		done, err := e.SeekGroup(ctx, a.topic(), partitions, to)
		appendOffsets(out, done)
		return err
	},
}
