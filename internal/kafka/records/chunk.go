// Package records reads what a broker sends of a log: it divides batches into
// chunks, and checks, decompresses and splits a chunk into messages.
package records

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const (
	// ChunkBytes of messages and their columns stay in a core's cache.
	ChunkBytes = 256 << 10
	// ChunkMessages end a chunk too, with the batch that gets it there.
	ChunkMessages = 4096
	// usualRatio guesses what a compressed batch expands to, and chunkBound is
	// the most that several in one chunk may, however well they compress.
	usualRatio = 4
	chunkBound = 64 << 20
)

// Chunk is a run of one partition's log, still as the broker sent it.
type Chunk struct {
	kafka.TP
	Origin kafka.Origin
	// The chunk covers the offsets [From, Next). Next passes transaction
	// markers, aborted messages and compaction gaps.
	From, Next int64
	// Resume is set when From is a half-read bulk message.
	Resume kafka.Resume
	// Epoch is that of all its batches.
	Epoch   kafka.Epoch
	Rewinds int32
	Lease   kafka.Lease
	Bytes   int // as fetched

	// Note is what the read's guide has said of these offsets, or nil.
	Note any
	// Known counts the messages that were not fetched, on the guide's word.
	Known int64
	// Followed says that the read's next chunk is at hand, and goes on from this one.
	Followed bool

	// A chunk has either visible batches or ready messages.
	batches  []recordBatch
	messages []Message

	first    int64 // messages before this offset are not wanted
	maxBytes int64 // MaxMessageBytes
	maxTime  int64
	count    int64
	inexact  bool // count is only an upper bound
}

// Buffer is the memory that one goroutine reuses from chunk to chunk. The zero
// value is ready.
type Buffer struct {
	data     []byte
	messages []Message
	decompressor
}

// Capacity returns the bytes that the buffer keeps from the collector.
func (buf *Buffer) Capacity() int64 { return memory.SizeOf(buf.data) + memory.SizeOf(buf.messages) }

// NewChunk returns a chunk of messages that are in order of offset.
func NewChunk(tp kafka.TP, messages []Message) *Chunk {
	c := &Chunk{TP: tp, messages: messages, count: int64(len(messages))}
	if len(messages) > 0 {
		c.From, c.Next = messages[0].Offset, messages[len(messages)-1].Offset+1
	}
	for i := range messages {
		c.Bytes += messages[i].Size()
		c.maxTime = max(c.maxTime, messages[i].Timestamp)
	}
	return c
}

// Start returns the position before the chunk. With a later Offset within the
// chunk, it is a position too.
func (c *Chunk) Start() kafka.Commit {
	return kafka.Commit{TP: c.TP, Origin: c.Origin, Offset: c.From, Resume: c.Resume, Epoch: c.Epoch, Rewinds: c.Rewinds, Lease: c.Lease}
}

// Messages checks, decompresses and splits the chunk. The messages are valid
// until buf is used again. With an error come the messages before it.
func (c *Chunk) Messages(buf *Buffer) ([]Message, error) {
	messages, _, err := c.MessagesFrom(buf, 0, math.MaxInt)
	return messages, err
}

// MessagesFrom is Messages for the batches from number first on, until they have
// expanded to size bytes. next is the batch to go on with, or 0 if there is none.
func (c *Chunk) MessagesFrom(buf *Buffer, first, size int) (_ []Message, next int, _ error) {
	if c.batches == nil {
		return c.messages, 0, nil
	}
	// What is left over would keep an old response in memory.
	used := buf.messages
	defer func() { clear(used[min(len(buf.messages), len(used)):]) }()
	buf.data, buf.messages = buf.data[:0], buf.messages[:0]
	from := max(c.From, c.first)
	for n, b := range c.batches[first:] {
		if b.base() >= c.Next {
			break
		}
		if len(buf.data) >= size {
			return buf.messages, first + n, nil
		}
		before := len(buf.messages)
		if err := buf.add(b, from, c.Next, c.limit()); err != nil {
			return buf.messages[:before], 0, c.unreadableTo(max(b.base(), from), b.next(), err)
		}
		if int64(len(b)) <= c.maxBytes {
			continue
		}
		for i := before; i < len(buf.messages); i++ {
			if m := &buf.messages[i]; m.Size() > c.limit() {
				return buf.messages[:i], 0, c.unreadable(m.Offset, errTooLarge)
			}
		}
	}
	return buf.messages, 0, nil
}

// Count returns how many messages the chunk has. After compaction it may have
// fewer, unless KeepFirst has counted them.
func (c *Chunk) Count() int64 { return c.count }

// Batches returns how many of a producer's batches the chunk has messages of.
func (c *Chunk) Batches() int { return len(c.batches) }

// Legacy reports messages in a format from before Kafka 0.11.
func (c *Chunk) Legacy() bool { return c.messages != nil }

// Absorb gives a chunk that was not fetched the batches of the next part of it.
func (c *Chunk) Absorb(part *Chunk) error {
	if part.Legacy() {
		return sqlerr.Unsupported.New("messages in the format from before Kafka 0.11 follow newer ones").
			WithHint("add WITH (Cache = false)").In(c.Topic, c.Partition, part.From)
	}
	c.batches, c.maxBytes = append(c.batches, part.batches...), part.maxBytes
	c.Bytes, c.count, c.inexact = c.Bytes+part.Bytes, c.count+part.count, c.inexact || part.inexact
	return nil
}

// Release lets go of the chunk's bytes. Its place stays readable.
func (c *Chunk) Release() { c.batches, c.messages = nil, nil }

func (c *Chunk) limit() int { return int(min(c.maxBytes, math.MaxInt32/2)) }

func (buf *Buffer) add(b recordBatch, from, to int64, limit int) (err error) {
	if !b.intact() {
		return errChecksum
	}
	records := b.payload()
	if b.codec() != codecNone {
		data, err := buf.expand(buf.data, records, b.codec(), limit)
		if err != nil {
			return err
		}
		buf.data, records = data, data[len(buf.data):]
	}
	// An empty message takes seven bytes in a batch and many more once split.
	n, _ := b.countIn(from, to)
	if b.count() > int64(max(limit, chunkBound)/MessageOverhead) {
		return errTooLarge
	}
	buf.messages, err = b.split(slices.Grow(buf.messages, int(n)), records, from, to)
	return err
}

func (c *Chunk) unreadable(offset int64, err error) error {
	return c.unreadableTo(offset, offset+1, err)
}

// unreadableTo is the error for the offsets [offset, next).
// A StartFrom alone would skip the other partitions' rows too, and those that an
// aggregate has taken and never shown, so the hint names both sides.
func (c *Chunk) unreadableTo(offset, next int64, err error) error {
	around := fmt.Sprintf("read around it: in partition %d, _offset < %d, and then _offset >= %d", c.Partition, offset, max(next, offset+1))
	if errors.Is(err, errTooLarge) {
		return sqlerr.Limit.New("a message or its compressed batch is larger than MaxMessageBytes (%d)", c.maxBytes).
			WithHint("raise MaxMessageBytes, or %s", around).In(c.Topic, c.Partition, offset)
	}
	return sqlerr.Broker.New("the broker sent a damaged batch of messages: %w", err).WithCode("XX001").
		WithHint("check the broker's log files, or %s", around).In(c.Topic, c.Partition, offset)
}

// KeepFirst ends the chunk after n messages, and reports whether it had more.
// Whoever decodes the chunk later meets the same error, within those n.
func (c *Chunk) KeepFirst(buf *Buffer, n int64) (cut bool, err error) {
	if !c.inexact && c.count <= n {
		return false, nil
	}
	cut, err = c.cutAt(buf, func(i int, _ *Message) bool { return int64(i) == n })
	if err != nil {
		c.count, c.inexact = min(c.count, n), false
	}
	return cut, err
}

// KeepBefore ends the chunk before its first message at or after a time, and
// reports whether it had one.
func (c *Chunk) KeepBefore(buf *Buffer, millis int64) (cut bool, err error) {
	if c.maxTime < millis {
		return false, nil
	}
	return c.cutAt(buf, func(_ int, m *Message) bool { return m.Timestamp >= millis })
}

// cutAt ends the chunk before the first message that stop picks, and reports
// whether there was one. Afterwards the count is exact.
func (c *Chunk) cutAt(buf *Buffer, stop func(index int, m *Message) bool) (bool, error) {
	messages, err := c.Messages(buf)
	for i := range messages {
		if stop(i, &messages[i]) {
			c.Next, c.count, c.inexact = messages[i].Offset, int64(i), false
			c.messages = c.messages[:min(i, len(c.messages))]
			return true, nil
		}
	}
	if err == nil {
		c.count, c.inexact = int64(len(messages)), false
	}
	return false, err
}
