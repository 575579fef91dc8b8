package procedures

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

var offsetColumns = []batch.Column{
	{Name: "Topic", Type: batch.Text}, {Name: "Partition", Type: batch.Bigint}, {Name: "Offset", Type: batch.Bigint},
}

var commitOffset = &Procedure{
	Name:        "CommitOffset",
	Description: "Commits the current result up to the last row handed over; or the latest read of a topic; or the offset given.",
	Effect:      MovesOffsets,
	Params: []Param{
		{Name: topicParam, Type: batch.Text, Description: "The topic whose latest read to commit, or that of Partition and Offset."},
		{Name: "Partition", Type: batch.Bigint, highest: math.MaxInt32, Description: "The partition to commit."},
		{Name: "Offset", Type: batch.Bigint, highest: math.MaxInt64, Description: "The next offset to read."},
		{Name: "Metadata", Type: batch.Text, Description: "Text to keep with the commit; sys_offsets shows it."},
	},
	Columns: offsetColumns,
	run: func(ctx context.Context, e Engine, a arguments, out *batch.Batch) (err error) {
		partition, offset := int32(a.number("Partition")), a.number("Offset")
		var done []kafka.Commit
		switch {
		case !a.has(topicParam) && partition < 0 && offset < 0:
			done, err = e.CommitResult(ctx, a.text("Metadata"))
		case a.topic() != "" && partition < 0 && offset < 0:
			done, err = e.CommitTopic(ctx, a.topic(), a.text("Metadata"))
		case a.topic() == "" || partition < 0 || offset < 0:
			return sqlerr.InvalidArgument.New("CommitOffset takes Topic, Partition and Offset together").
				WithHint("give all three, Topic alone for its latest read, or none for the current result")
		default:
			tp := kafka.TP{Topic: a.topic(), Partition: partition}
			done, err = e.CommitAt(ctx, kafka.Commit{TP: tp, Offset: offset, Metadata: a.text("Metadata")})
		}
		appendOffsets(out, done)
		return err
	},
}

func appendOffsets(out *batch.Batch, commits []kafka.Commit) {
	slices.SortFunc(commits, func(a, b kafka.Commit) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	for _, c := range commits {
		out.AppendRow(batch.OfText(c.Topic), batch.OfInt(int64(c.Partition)), batch.OfInt(c.Offset))
	}
}
