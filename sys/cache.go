package sys

import (
	"context"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
)

var cacheUsage = &Table{
	Name: "sys_cache", Description: "What this process keeps of each partition. Bytes is the sum of the three kinds after it.",
	Columns: []schema.Column{
		text("Topic"), number("Partition"), number("Ranges"), number("Messages"),
		number("Bytes"), number("SummaryBytes"), number("ColumnBytes"), number("PartialBytes"),
		{Name: "Expires", Type: batch.TimestampTZ},
	},
	fill: func(_ context.Context, e Engine, _ needs, out *batch.Batch) error {
		for _, u := range e.CacheUsage() {
			out.AppendRow(str(u.Topic), num(u.Partition), num(u.Ranges), num(u.Messages),
				num(u.SummaryBytes+u.ColumnBytes+u.PartialBytes), num(u.SummaryBytes), num(u.ColumnBytes), num(u.PartialBytes),
				moment(u.Expires))
		}
		return nil
	},
}
