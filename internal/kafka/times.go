package kafka

import "context"

// OffsetsSince returns for each partition an offset before which no message is
// at or after a time, or Unbounded if it has no such message.
//
// A broker looks only in the first segment whose greatest time is late enough.
// Where that time is of a batch that compaction has emptied, it answers that
// there is nothing, whatever later segments hold. So that answer is checked, and
// where it may be wrong the offset is 0: the reader must look for itself.
func (c *Client) OffsetsSince(ctx context.Context, leaders Leaders, tps []TP, at int64) (map[TP]int64, error) {
	offsets := make(map[TP]int64, len(tps))
	unfound, err := c.findSince(ctx, leaders, tps, at, offsets)
	if err != nil {
		return nil, err
	}
	// A broker that cannot tell, as before Kafka 3.0, gives no entries.
	greatest, _ := c.listOffsets(ctx, leaders, unfound, greatestTime, false)
	var untold, contradicted []TP
	for _, tp := range unfound {
		switch g, ok := greatest[tp]; {
		case !ok || g.offset < 0 || g.time < 0:
			untold = append(untold, tp)
		case g.time >= at:
			contradicted = append(contradicted, tp)
		default:
			offsets[tp] = Unbounded
		}
	}
	policies := c.Compacted(ctx, TopicsOf(untold))
	for _, tp := range untold {
		if compacted, read := policies[tp.Topic]; read && !compacted {
			offsets[tp] = Unbounded
		}
	}
	// A message may have come between the two answers, which spares the reader's search.
	_, err = c.findSince(ctx, leaders, contradicted, at, offsets)
	return offsets, err
}

// findSince adds the broker's answers to offsets, with 0 for the partitions in
// which it finds nothing. It returns those.
func (c *Client) findSince(ctx context.Context, leaders Leaders, tps []TP, at int64, offsets map[TP]int64) (unfound []TP, err error) {
	found, err := c.listOffsets(ctx, leaders, tps, at, false)
	for _, tp := range tps {
		offsets[tp] = max(found[tp].offset, 0)
		if found[tp].offset < 0 {
			unfound = append(unfound, tp)
		}
	}
	return unfound, err
}
