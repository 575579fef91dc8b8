package kafka

import "github.com/twmb/franz-go/pkg/kmsg"

// visibleEnd is where the log ended for this read when the broker answered.
func (p *pump) visibleEnd(part *kmsg.FetchResponseTopicPartition) int64 {
	if p.stable() && part.LastStableOffset >= 0 {
		return part.LastStableOffset
	}
	return part.HighWatermark
}

// take queues a partition's answer, and reports whether the cursor moved.
func (p *pump) take(cur *cursor, part *kmsg.FetchResponseTopicPartition) bool {
	if end := p.visibleEnd(part); end > cur.known {
		cur.known, cur.knownEpoch = end, epochOf(cur.leader.epoch)
	}
	k := p.chunker(cur)
	if !p.stable() {
		part.AbortedTransactions = nil
	}
	if err := k.add(part.RecordBatches, part.AbortedTransactions); err != nil {
		p.fail(err)
	}
	p.largest = max(p.largest, k.largest)
	p.enqueue(cur, k.chunks)
	return len(k.chunks) > 0
}

func (p *pump) chunker(cur *cursor) *chunker {
	blank := cur.here()
	blank.first, blank.maxBytes = cur.first, p.Window.MaxMessageBytes
	return &chunker{to: cur.limit(p.live), blank: *blank}
}

func (p *pump) enqueue(cur *cursor, chunks []*Chunk) {
	for _, c := range chunks {
		stops := false
		if c.maxTime >= cur.stopTime {
			var err error
			if stops, err = c.cutAt(&p.buf, func(_ int, m *Message) bool { return m.Timestamp >= cur.stopTime }); err != nil {
				// Whoever decodes the chunk gets the messages before the fault, and then meets it.
				p.fail(err)
				stops = true
			}
		}
		p.queue, p.turns = append(p.queue, c), p.turns+1
		cur.pos, cur.epoch, cur.resume = c.Next, c.Epoch, Resume{}
		cur.turn, cur.quota = p.turns, cur.quota-int64(c.Bytes)
		if stops || cur.quota <= 0 {
			cur.stop = cur.pos
			return
		}
	}
}
