package procedures

import (
	"context"
	"math"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka/sharegroup"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

var ackTypes = map[string]sharegroup.AckType{"": sharegroup.Accept, "accept": sharegroup.Accept, "release": sharegroup.Release, "reject": sharegroup.Reject}

var acknowledge = &Procedure{
	Name:        "Acknowledge",
	Description: "Settles the messages that a share group has handed over.",
	Effect:      MovesOffsets,
	Params: []Param{
		{Name: "Type", Type: batch.Text, Description: "Accept (the default), Release or Reject."},
		{Name: "Partition", Type: batch.Bigint, highest: math.MaxInt32, Description: "With Offset, settles one message only."},
		{Name: "Offset", Type: batch.Bigint, highest: math.MaxInt64, Description: "That message's offset."},
	},
	Columns: []batch.Column{{Name: "Messages", Type: batch.Bigint}},
	run: func(ctx context.Context, e Engine, a arguments, out *batch.Batch) error {
		how, ok := ackTypes[strings.ToLower(a.text("Type"))]
		if !ok {
			return sqlerr.InvalidArgument.New("Type is %q", a.text("Type")).WithHint("it must be Accept, Release or Reject")
		}
		partition, offset := int32(a.number("Partition")), a.number("Offset")
		if (partition < 0) != (offset < 0) {
			return sqlerr.InvalidArgument.New("Acknowledge takes Partition and Offset together")
		}
		n, err := e.Acknowledge(ctx, how, partition, offset)
		out.AppendRow(batch.OfInt(int64(n)))
		return err
	},
}
