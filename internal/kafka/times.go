package kafka

import (
	"context"
	"slices"

	"github.com/kafkasql/kafkasql/internal/config"
)

// noneSince stands for a partition that has no message at or after a time.
const noneSince = unbounded

// offsetsSince returns for each partition an offset before which no message is
// at or after a time, or noneSince.
//
// A broker looks only in the first segment whose greatest time is late enough.
// Where that time is of a batch that compaction has emptied, it answers that
// there is nothing, whatever later segments hold. So that answer is checked, and
// where it may be wrong the offset is 0: the reader must look for itself.
func (c *Client) offsetsSince(ctx context.Context, where layout, tps []TP, at int64) (map[TP]int64, error) {
	offsets := make(map[TP]int64, len(tps))
	// Each of these leaves in tps those that are still in doubt.
	ask := func() error {
		found, err := c.listOffsets(ctx, where, tps, at, false)
		tps = slices.DeleteFunc(slices.Clone(tps), func(tp TP) bool {
			offsets[tp] = max(found[tp].offset, 0)
			return found[tp].offset >= 0
		})
		return err
	}
	believe := func(believed func(TP) bool) {
		tps = slices.DeleteFunc(tps, func(tp TP) bool {
			if believed(tp) {
				offsets[tp] = noneSince
			}
			return offsets[tp] == noneSince
		})
	}
	if err := ask(); err != nil {
		return nil, err
	}
	// A broker that cannot tell, as before Kafka 3.0, leaves them in doubt.
	latest, _ := c.listOffsets(ctx, where, tps, greatestTime, false)
	known := func(tp TP) bool { l, ok := latest[tp]; return ok && l.offset >= 0 && l.time >= 0 }
	believe(func(tp TP) bool { return known(tp) && latest[tp].time < at })
	// A message may have come between the two answers.
	if err := ask(); err != nil {
		return nil, err
	}
	policies := c.compaction(ctx, topicsOf(tps))
	believe(func(tp TP) bool {
		compacted, read := policies[tp.Topic]
		return !known(tp) && read && !compacted
	})
	return offsets, nil
}

// locateTime finds each extent's first message at or after a time, or else its
// end. The broker's answer is only where to start looking: it may be an aborted
// message, or a transaction's marker, which has the time of the commit.
func (c *Client) locateTime(ctx context.Context, cfg *config.Config, where layout, extents map[TP]extent, at int64) (map[TP]int64, error) {
	filled := slices.DeleteFunc(sortedTPs(extents), func(tp TP) bool { return extents[tp].start == extents[tp].end })
	offsets, err := c.offsetsSince(ctx, where, filled, max(at, 0))
	if err != nil {
		return nil, err
	}
	var cursors []*cursor
	for _, tp := range sortedTPs(extents) {
		e := extents[tp]
		offsets[tp] = min(max(offsets[tp], e.start), e.end)
		cur := newCursor(tp, where[tp], Span{offsets[tp], e.end})
		cur.stopTime = at
		cursors = append(cursors, cur)
	}
	err = c.scan(ctx, cfg, cursors, 1, func(chunk *Chunk) error {
		offsets[chunk.TP] = chunk.Next
		return nil
	})
	return offsets, err
}
