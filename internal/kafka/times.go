package kafka

import (
	"context"
	"slices"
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
	unfound, err := c.findSince(ctx, where, tps, at, offsets)
	if err != nil {
		return nil, err
	}
	// A broker that cannot tell, as before Kafka 3.0, gives no entries.
	greatest, _ := c.listOffsets(ctx, where, unfound, greatestTime, false)
	var untold, contradicted []TP
	for _, tp := range unfound {
		switch g, ok := greatest[tp]; {
		case !ok || g.offset < 0 || g.time < 0:
			untold = append(untold, tp)
		case g.time >= at:
			contradicted = append(contradicted, tp)
		default:
			offsets[tp] = noneSince
		}
	}
	policies := c.compaction(ctx, topicsOf(untold))
	for _, tp := range untold {
		if compacted, read := policies[tp.Topic]; read && !compacted {
			offsets[tp] = noneSince
		}
	}
	// A message may have come between the two answers, which spares the reader's search.
	_, err = c.findSince(ctx, where, contradicted, at, offsets)
	return offsets, err
}

// findSince adds the broker's answers to offsets, with 0 for the partitions in
// which it finds nothing. It returns those.
func (c *Client) findSince(ctx context.Context, where layout, tps []TP, at int64, offsets map[TP]int64) (unfound []TP, err error) {
	found, err := c.listOffsets(ctx, where, tps, at, false)
	for _, tp := range tps {
		offsets[tp] = max(found[tp].offset, 0)
		if found[tp].offset < 0 {
			unfound = append(unfound, tp)
		}
	}
	return unfound, err
}

// locateTime finds each extent's first message at or after a time, or else its
// end. The broker's answer is only where to start looking: it may be an aborted
// message, or a transaction's marker, which has the time of the commit.
func (c *Client) locateTime(ctx context.Context, win Window, where layout, extents map[TP]extent, at int64) (map[TP]int64, error) {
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
	err = c.scan(ctx, win, cursors, 1, func(chunk *Chunk) error {
		offsets[chunk.TP] = chunk.Next
		return nil
	})
	return offsets, err
}
