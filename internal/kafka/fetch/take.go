package fetch

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
)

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
		cur.known, cur.knownEpoch = end, kafka.EpochOf(cur.leader.Epoch)
	}
	fetched := records.Fetched{Batches: part.RecordBatches, Wanted: kafka.Span{From: cur.first, To: cur.limit(p.live)}, MaxMessageBytes: p.Window.MaxMessageBytes}
	if p.stable() {
		fetched.Aborted = part.AbortedTransactions
	}
	chunks, largest, err := fetched.Chunks(cur.here())
	p.fail(err)
	p.largest = max(p.largest, largest)
	p.enqueue(cur, chunks...)
	return len(chunks) > 0
}

func (p *pump) enqueue(cur *cursor, chunks ...*records.Chunk) {
	for _, c := range chunks {
		// After an error, whoever decodes the chunk gets the messages before the fault, and then meets it.
		cut, err := c.KeepBefore(&p.buf, cur.stopTime)
		p.fail(err)
		p.queue, p.turns = append(p.queue, queuedChunk{Chunk: c}), p.turns+1
		cur.pos, cur.epoch, cur.resume = c.Next, c.Epoch, kafka.Resume{}
		cur.turn, cur.quota = p.turns, cur.quota-int64(c.Bytes)
		if cut || err != nil || cur.quota <= 0 {
			cur.stop = cur.pos
			return
		}
	}
}
