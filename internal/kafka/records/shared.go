package records

import (
	"cmp"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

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
