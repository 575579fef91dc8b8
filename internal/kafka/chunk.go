package kafka

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const (
	// chunkBytes of messages and their columns stay in a core's cache.
	chunkBytes    = 256 << 10
	chunkMessages = 4096
	// usualRatio guesses what a compressed batch expands to, and chunkBound is
	// the most that several in one chunk may, however well they compress.
	usualRatio = 4
	chunkBound = 64 << 20
)

// Chunk is a run of one partition's log, still as the broker sent it.
type Chunk struct {
	TP
	Origin Origin
	// The chunk covers the offsets [From, Next). Next passes transaction
	// markers, aborted messages and compaction gaps.
	From, Next int64
	// Resume is set when From is a half-read bulk message.
	Resume Resume
	// Epoch is that of all its batches.
	Epoch   Epoch
	Rewinds int32
	Lease   Lease
	Bytes   int // as fetched

	// A chunk has either visible batches or ready messages.
	batches  []recordBatch
	messages []Message

	first    int64 // messages before this offset are not wanted
	maxBytes int64 // MaxMessageBytes
	maxTime  int64
	count    int64
	inexact  bool // count is only an upper bound
	trimmed  bool // MaxMessages took messages off its end
	weight   int  // the bytes that it keeps from the collector while queued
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
func NewChunk(tp TP, messages []Message) *Chunk {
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
func (c *Chunk) Start() Commit {
	return Commit{TP: c.TP, Origin: c.Origin, Offset: c.From, Resume: c.Resume, Epoch: c.Epoch, Rewinds: c.Rewinds, Lease: c.Lease}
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
	if b.count() > int64(max(limit, chunkBound)/messageOverhead) {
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

// chunker turns one partition's part of a fetch response into chunks.
type chunker struct {
	blank    Chunk // the next chunk, before its first batch
	to       int64
	chunks   []*Chunk
	open     *Chunk
	expected int64 // the open chunk's likely and greatest size, decompressed
	bound    int64
	largest  int // batch
}

// add covers the whole batches in data that lie before k.to. With an error it
// has covered those before the fault.
func (k *chunker) add(data []byte, aborted []abortedTx) error {
	filter := newAbortFilter(aborted)
	for k.blank.From < k.to {
		b, rest, err := cutBatch(data)
		if err == nil && b == nil {
			break
		}
		if err == nil {
			data, k.largest = rest, max(k.largest, len(b))
			err = k.addBatch(b, &filter)
		}
		if err != nil {
			return k.blank.unreadable(k.blank.From, err)
		}
	}
	return nil
}

func (k *chunker) addBatch(b recordBatch, filter *abortFilter) error {
	if epoch := b.epoch(); epoch != k.blank.Epoch {
		k.open, k.blank.Epoch = nil, epoch
	}
	if b.legacy() {
		return k.addLegacy(b)
	}
	hidden := filter.hides(b)
	from := max(k.blank.From, k.blank.first)
	if hidden || b.next() <= from || b.base() >= k.to {
		// No worker will check this one, and its header moves the position.
		if !b.intact() {
			return errChecksum
		}
		k.cover(b.next())
		return nil
	}
	expected, bound := int64(len(b)), expandedBound(b)
	if b.codec() != codecNone {
		expected *= usualRatio
	}
	if c := k.open; c != nil && (c.messages != nil || c.batches != nil &&
		(k.expected+expected > chunkBytes || k.bound+bound > chunkBound || c.count >= chunkMessages)) {
		k.open = nil
	}
	k.cover(b.next())
	c := k.open
	n, exact := b.countIn(from, k.to)
	c.batches = append(c.batches, b)
	c.Bytes, c.count, c.inexact, c.maxTime = c.Bytes+len(b), c.count+n, c.inexact || !exact, max(c.maxTime, b.maxTime())
	k.expected, k.bound = k.expected+expected, k.bound+bound
	return nil
}

// cover extends the open chunk, or a new one, up to next.
func (k *chunker) cover(next int64) {
	if next = min(next, k.to); next <= k.blank.From {
		return
	}
	if k.open == nil {
		k.open, k.expected, k.bound = new(k.blank), 0, 0
		k.chunks = append(k.chunks, k.open)
	}
	k.open.Next = next
	k.blank.From, k.blank.Resume = next, Resume{}
}

// addLegacy leaves the old formats, which a long-kept log may still hold, to franz-go.
func (k *chunker) addLegacy(b recordBatch) error {
	if len(k.chunks) > 0 && k.bound > chunkBound {
		k.to = k.blank.From // the rest comes with the next fetch
		return nil
	}
	inner := &legacyDecompressor{limit: k.blank.limit()}
	part, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: k.blank.From},
		&kmsg.FetchResponseTopicPartition{RecordBatches: b}, inner, nil)
	if err := errors.Join(inner.err, part.Err); err != nil || next <= k.blank.From {
		return err
	}
	if k.open != nil && k.open.batches != nil {
		k.open = nil
	}
	k.cover(next)
	c := k.open
	c.messages = slices.Grow(c.messages, len(part.Records))
	for _, r := range part.Records {
		if m := NewMessage(r); m.Offset >= c.first && m.Offset < k.to {
			c.messages = append(c.messages, m)
			c.count, c.maxTime, k.bound = c.count+1, max(c.maxTime, m.Timestamp), k.bound+int64(m.Size())
		}
	}
	c.Bytes += len(b)
	return nil
}

// legacyDecompressor holds franz-go to MaxMessageBytes.
type legacyDecompressor struct {
	limit int
	err   error
}

func (d *legacyDecompressor) Decompress(src []byte, codec kgo.CompressionCodecType) (out []byte, _ error) {
	if codec == kgo.CodecNone {
		return src, nil
	}
	out, d.err = new(decompressor).expand(nil, src, byte(codec), d.limit)
	return out, d.err
}
