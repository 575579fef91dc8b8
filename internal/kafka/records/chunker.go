package records

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Fetched is one partition's part of a fetch response, as far as it is not in chunks yet.
type Fetched struct {
	batches         []byte
	aborted         abortFilter
	maxMessageBytes int64
	// LargestBatch is the size of the largest so far.
	LargestBatch int
}

// NewFetched leaves out the messages of the aborted transactions.
func NewFetched(batches []byte, aborted []kmsg.FetchResponseTopicPartitionAbortedTransaction, maxMessageBytes int64) *Fetched {
	return &Fetched{batches: batches, aborted: newAbortFilter(aborted), maxMessageBytes: maxMessageBytes}
}

// End returns the offset after the whole batches, or 0 if there is none.
func (f *Fetched) End() (end int64) {
	for b, rest, _ := cutBatch(f.batches); b != nil && !b.legacy(); b, rest, _ = cutBatch(rest) {
		end = b.next()
	}
	return end
}

// Chunks divides whole batches into chunks that go on from start, an empty one. They have
// the messages of the wanted offsets, and end with those. A later call may go on from there,
// or from further on. With an error come the chunks before the fault.
func (f *Fetched) Chunks(start *Chunk, wanted kafka.Span) ([]*Chunk, error) {
	k := chunker{blank: *start, to: wanted.To}
	k.blank.first, k.blank.maxBytes = wanted.From, f.maxMessageBytes
	for k.blank.From < k.to {
		b, rest, err := cutBatch(f.batches)
		if err == nil && b == nil {
			break
		}
		if err == nil {
			f.LargestBatch = max(f.LargestBatch, len(b))
			err = k.addBatch(b, &f.aborted)
		}
		if err != nil {
			return k.chunks, k.blank.unreadable(k.blank.From, err)
		}
		// The last batch may have messages for the next call too.
		if k.blank.From < k.to {
			f.batches = rest
		}
	}
	return k.chunks, nil
}

// chunker turns one partition's part of a fetch response into chunks.
type chunker struct {
	blank    Chunk // the next chunk, before its first batch
	to       int64
	chunks   []*Chunk
	open     *Chunk
	expected int64 // the open chunk's likely and greatest size, decompressed
	bound    int64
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
		(k.expected+expected > ChunkBytes || k.bound+bound > chunkBound || c.count >= ChunkMessages)) {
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
	next = min(next, k.to)
	if next <= k.blank.From {
		return
	}
	if k.open == nil {
		k.open, k.expected, k.bound = new(k.blank), 0, 0
		k.chunks = append(k.chunks, k.open)
	}
	k.open.Next = next
	k.blank.From, k.blank.Resume = next, kafka.Resume{}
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

// Shared is what a share fetch has brought of one partition.
type Shared struct {
	Messages   []Message
	Unreadable []kafka.Span // the offsets of damaged or oversized batches
	Next       int64        // the offset after the batches that came
}

// ReadShared splits the batches of a share fetch. It goes on after one that it
// cannot read, and returns the first such error with all the rest.
func ReadShared(tp kafka.TP, batches []byte, wanted kafka.Span, maxMessageBytes int64) (Shared, error) {
	whole := &Chunk{TP: tp, From: wanted.From, maxBytes: maxMessageBytes}
	cutErr := whole.addShared(batches, wanted.To)
	messages, unreadable, err := whole.readableMessages()
	if cutErr != nil {
		unreadable = append(unreadable, kafka.Span{From: whole.Next, To: kafka.Unbounded})
	}
	return Shared{messages, unreadable, whole.Next}, cmp.Or(err, cutErr)
}

// addShared gives the chunk the batches of a share fetch, and ends it where they
// do, or at end if that is sooner.
func (c *Chunk) addShared(data []byte, end int64) error {
	for len(data) > 0 {
		b, rest, err := cutBatch(data)
		switch {
		case err != nil:
			return c.unreadable(max(c.From, c.Next), err)
		case b == nil:
			return nil
		case b.legacy():
			return sqlerr.Unsupported.New("a share group cannot read messages in the format from before Kafka 0.11").In(c.Topic, c.Partition, b.base())
		}
		data, c.Next = rest, min(b.next(), end)
		if !b.is(attrControl) && b.next() > c.From {
			c.batches = append(c.batches, b)
		}
	}
	return nil
}

// readableMessages is Messages, except that it goes on after a batch that cannot
// be read. It also returns the offsets of such batches, and the first one's error.
func (c *Chunk) readableMessages() (messages []Message, unreadable []kafka.Span, failed error) {
	if all, err := c.Messages(new(Buffer)); err == nil {
		return all, nil, nil
	}
	from := c.From
	for i, b := range c.batches {
		one := Chunk{TP: c.TP, From: from, Next: c.Next, maxBytes: c.maxBytes, batches: c.batches[i : i+1]}
		some, err := one.Messages(new(Buffer))
		messages = append(messages, some...)
		if err == nil {
			from = max(from, b.next())
			continue
		}
		// A damaged batch may also be wrong about where it ends.
		to := int64(kafka.Unbounded)
		if i+1 < len(c.batches) {
			to = c.batches[i+1].base()
		}
		unreadable, failed = append(unreadable, kafka.Span{From: from, To: to}), cmp.Or(failed, err)
	}
	return messages, unreadable, failed
}
