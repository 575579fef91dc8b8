package procedures

import (
	"context"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka/sharegroup"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

type acknowledger interface {
	// Acknowledge settles one message, or all those handed over for an offset of -1.
	Acknowledge(ctx context.Context, how sharegroup.AckType, partition int32, offset int64) (int, error)
}

var ackTypes = map[string]sharegroup.AckType{"": sharegroup.Accept, "accept": sharegroup.Accept, "release": sharegroup.Release, "reject": sharegroup.Reject}

var acknowledge = &Procedure{
	Name:        "Acknowledge",
	Description: "Settles the messages that a share group has handed over.",
	Effect:      MovesOffsets,
	Params: []Param{
		{Name: "Type", Type: batch.Text, Description: "Accept (the default), Release or Reject."},
		{Name: "Partition", Type: batch.Bigint, Description: "With Offset, settles one message only."},
		{Name: "Offset", Type: batch.Bigint, Description: "That message's offset."},
	},
	Columns: []batch.Column{{Name: "Messages", Type: batch.Bigint}},
	run: func(ctx context.Context, e Engine, a arguments, out *batch.Batch) error {
		how, ok := ackTypes[strings.ToLower(a.text("Type"))]
		if !ok {
			return sqlerr.InvalidArgument.New("Type is %q", a.text("Type")).WithHint("it must be Accept, Release or Reject")
		}
		partition, offset, err := a.partitionAndOffset()
		if err != nil {
			return err
		}
		if (partition < 0) != (offset < 0) {
			return sqlerr.InvalidArgument.New("Acknowledge takes Partition and Offset together")
		}
		n, err := e.Acknowledge(ctx, how, partition, offset)
		out.AppendRow(batch.OfInt(int64(n)))
		return err
	},
}
