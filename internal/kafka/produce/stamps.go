package produce

import (
	"context"
	"encoding/binary"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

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

// produceTap is a sender's connection. It pairs Produce requests with their
// replies and tells the board. It changes no byte, and leaves complaints about
// what it cannot read to franz-go.
type produceTap struct {
	net.Conn
	board *stampBoard

	unread []byte // the start of a reply; only Read uses it

	mu    sync.Mutex
	asked []sentRequest
}

type sentRequest struct {
	correlation int32
	version     int16
	batches     []sentBatch
}

type sentBatch struct {
	batchID
	count, maxTime int64
	again          bool
}

// frameLength is the size of the length in front of a request or reply.
const frameLength = 4

// Write relies on franz-go writing each request whole.
func (t *produceTap) Write(frame []byte) (int, error) {
	t.noteRequest(frame)
	return t.Conn.Write(frame)
}

func (t *produceTap) noteRequest(frame []byte) {
	r := kbin.Reader{Src: frame}
	r.Span(frameLength)
	if kmsg.Key(r.Int16()) != kmsg.Produce {
		return
	}
	request := kmsg.ProduceRequest{Version: r.Int16()}
	sent := sentRequest{correlation: r.Int32(), version: request.Version}
	r.UnsafeNullableString() // the client id
	if request.IsFlexible() {
		kmsg.SkipTags(&r)
	}
	if !r.Ok() || request.ReadFrom(r.Src) != nil {
		return
	}
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			var b kmsg.RecordBatch
			if b.ReadFrom(p.Records) != nil || b.Magic < 2 {
				continue
			}
			id := batchID{topicRef{topic.Topic, topic.TopicID}, p.Partition, b.FirstSequence}
			again := b.ProducerID >= 0 && t.board.sent(id)
			sent.batches = append(sent.batches, sentBatch{id, int64(b.NumRecords), b.MaxTimestamp, again})
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.asked = append(t.asked, sent)
}

func (t *produceTap) Read(p []byte) (int, error) {
	n, err := t.Conn.Read(p)
	t.unread = append(t.unread, p[:n]...)
	for len(t.unread) >= frameLength {
		end := frameLength + int64(binary.BigEndian.Uint32(t.unread))
		if int64(len(t.unread)) < end {
			break
		}
		t.noteReply(t.unread[frameLength:end])
		t.unread = slices.Delete(t.unread, 0, int(end))
	}
	return n, err
}

func (t *produceTap) noteReply(frame []byte) {
	r := kbin.Reader{Src: frame}
	sent, found := t.answered(r.Int32())
	if !found {
		return
	}
	reply := kmsg.ProduceResponse{Version: sent.version}
	if reply.IsFlexible() {
		kmsg.SkipTags(&r)
	}
	if !r.Ok() || reply.ReadFrom(r.Src) != nil {
		return
	}
	for _, topic := range reply.Topics {
		for _, p := range topic.Partitions {
			i := slices.IndexFunc(sent.batches, func(b sentBatch) bool {
				return b.partition == p.Partition && b.topic == topicRef{topic.Topic, topic.TopicID}
			})
			if i >= 0 && p.ErrorCode == 0 {
				t.board.written(sent.batches[i], p.BaseOffset, p.LogAppendTime)
			}
		}
	}
}

// answered takes the request that a reply is for. Replies come in order.
func (t *produceTap) answered(correlation int32) (sentRequest, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.asked) == 0 || t.asked[0].correlation != correlation {
		return sentRequest{}, false
	}
	sent := t.asked[0]
	t.asked = slices.Delete(t.asked, 0, 1)
	return sent, true
}
