package produce

import (
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/link"
)

// A topic with message.timestamp.type=LogAppendTime replaces the time of every
// message, and the broker tells its own in the Produce reply. franz-go drops that
// field, so a sender reads its connections too: see produceTap. Reading the
// messages back would cost a round trip and need the right to read.

// stamp is the broker's time for the messages of one batch.
type stamp struct {
	topic       topicRef
	partition   int32
	first, next int64 // offsets
	millis      int64
}

// topicRef is a topic by its name or by its id, as the version of a request has it.
type topicRef struct {
	name string
	id   [16]byte
}

// batchID is the same each time that a batch is sent. Without idempotence the
// sequence says nothing, but then no batch is sent twice.
type batchID struct {
	topic     topicRef
	partition int32
	sequence  int32
}

// stampBoard passes the stamps from a sender's connections to the deliveries
// that are waiting. A stamp is posted before franz-go sees its reply.
type stampBoard struct {
	byID atomic.Bool // the last written batch named its topic by id

	mu          sync.Mutex
	waiting     map[*delivery][]stamp
	unconfirmed map[batchID]bool
}

func newStampBoard() *stampBoard {
	return &stampBoard{waiting: map[*delivery][]stamp{}, unconfirmed: map[batchID]bool{}}
}

// tap returns a dialer whose connections report to the board.
func (b *stampBoard) tap(dial link.DialFunc) link.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &produceTap{Conn: conn, board: b}, nil
	}
}

// sent notes a batch on its way, and reports whether it has been sent before.
func (b *stampBoard) sent(id batchID) (again bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	again = b.unconfirmed[id]
	b.unconfirmed[id] = true
	return again
}

// written takes the broker's answer for a batch. Its time is -1 if the topic
// keeps the producer's.
func (b *stampBoard) written(batch sentBatch, offset, millis int64) {
	b.byID.Store(batch.topic.name == "")
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.unconfirmed, batch.batchID)
	// On any topic, Kafka answers a repeat with the greatest time in the batch.
	if millis < 0 || batch.again && millis == batch.maxTime {
		return
	}
	for d, stamps := range b.waiting {
		b.waiting[d] = append(stamps, stamp{batch.topic, batch.partition, offset, offset + batch.count, millis})
	}
}

func (b *stampBoard) watch(d *delivery) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting[d] = nil
}

// take ends a watch, and returns the stamps since it began.
func (b *stampBoard) take(d *delivery) []stamp {
	b.mu.Lock()
	defer b.mu.Unlock()
	stamps := b.waiting[d]
	delete(b.waiting, d)
	return stamps
}

// restamp gives each written record the broker's time, if it has one.
func (d *delivery) restamp(stamps []stamp) {
	if len(stamps) == 0 {
		return
	}
	byPartition := map[kafka.TP][]stamp{}
	for _, s := range stamps {
		i := slices.IndexFunc(d.shapes, func(t namedShape) bool {
			return s.topic == topicRef{name: t.topic} || s.topic == topicRef{id: t.ID}
		})
		if i >= 0 {
			tp := kafka.TP{Topic: d.shapes[i].topic, Partition: s.partition}
			byPartition[tp] = append(byPartition[tp], s)
		}
	}
	for i := range d.from {
		r := &d.from[i]
		if d.receipts[i].result.Load() != &noError {
			continue
		}
		for _, s := range byPartition[kafka.TP{Topic: r.Topic, Partition: r.Partition}] {
			if s.first <= r.Offset && r.Offset < s.next {
				r.Timestamp = time.UnixMilli(s.millis)
			}
		}
	}
}
