package fetch

import (
	"context"
	"slices"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// locate returns the offset of a point within each extent.
func locate(ctx context.Context, c *kafka.Client, win Window, leaders kafka.Leaders, extents map[kafka.TP]kafka.Extent, p config.Point) (map[kafka.TP]int64, error) {
	if p.Kind == config.AtTime {
		return locateTime(ctx, c, win, leaders, extents, p.N)
	}
	offsets := make(map[kafka.TP]int64, len(extents))
	for tp, e := range extents {
		offset := e.Start
		switch p.Kind {
		case config.Latest:
			offset = e.End
		case config.AtOffset:
			offset = p.N
		case config.FromEnd:
			offset = e.End - p.N
		}
		offsets[tp] = min(max(offset, e.Start), e.End)
	}
	return offsets, nil
}

// locateTime finds each extent's first message at or after a time, or else its
// end. The broker's answer is only where to start looking: it may be an aborted
// message, or a transaction's marker, which has the time of the commit.
func locateTime(ctx context.Context, c *kafka.Client, win Window, leaders kafka.Leaders, extents map[kafka.TP]kafka.Extent, at int64) (map[kafka.TP]int64, error) {
	filled := slices.DeleteFunc(kafka.SortedTPs(extents), func(tp kafka.TP) bool { return extents[tp].Start == extents[tp].End })
	offsets, err := c.OffsetsSince(ctx, leaders, filled, max(at, 0))
	if err != nil {
		return nil, err
	}
	var cursors []*cursor
	for _, tp := range kafka.SortedTPs(extents) {
		e := extents[tp]
		offsets[tp] = min(max(offsets[tp], e.Start), e.End)
		cur := newCursor(tp, leaders[tp], kafka.Span{From: offsets[tp], To: e.End})
		cur.stopTime = at
		cursors = append(cursors, cur)
	}
	err = scan(ctx, c, win, cursors, 1, func(chunk *records.Chunk) error {
		offsets[chunk.TP] = chunk.Next
		return nil
	})
	return offsets, err
}

// Resolve returns the offset of a point in the given partitions, or in all of
// them for nil. An offset that the log does not reach is an error.
func Resolve(ctx context.Context, c *kafka.Client, topic string, partitions []int32, to config.Point) (map[kafka.TP]int64, error) {
	leaders, err := c.LeadersOf(ctx, []string{topic}, false)
	if err != nil {
		return nil, err
	}
	var tps []kafka.TP
	for _, p := range partitions {
		if _, ok := leaders[kafka.TP{Topic: topic, Partition: p}]; !ok {
			return nil, sqlerr.InvalidArgument.New("topic %q has no partition %d", topic, p).
				WithHint("its partitions are 0 to %d", len(leaders)-1)
		}
		tps = append(tps, kafka.TP{Topic: topic, Partition: p})
	}
	if tps == nil {
		tps = kafka.SortedTPs(leaders)
	}
	tps = slices.Compact(slices.SortedFunc(slices.Values(tps), kafka.CompareTPs))
	extents, err := c.Extents(ctx, leaders, tps, !c.Config.ReadUncommitted)
	if err != nil {
		return nil, err
	}
	offsets, err := locate(ctx, c, WindowOf(c.Config), leaders, extents, to)
	if err != nil || to.Kind != config.AtOffset {
		return offsets, err
	}
	for _, tp := range tps {
		if e := extents[tp]; to.N < e.Start || to.N > e.High {
			return nil, sqlerr.InvalidArgument.New("the offset is outside the log, which runs from %d to %d", e.Start, e.High).
				WithHint("give an offset in that range, Earliest or Latest").In(topic, tp.Partition, to.N)
		}
		offsets[tp] = to.N
	}
	return offsets, nil
}
