package kafka

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// acquired sorts the offsets that a fetch locked in one partition.
type acquired struct {
	messages []Message
	gaps     []MessageID // markers, and what compaction has removed
	unsent   []MessageID // past the batches that came: there may be messages
}

// splitAcquired picks the locked offsets out of whole batches, which also hold
// messages that belong to other members. With an error comes all that could be
// read. The rest stays locked, as a release would use up its deliveries sooner.
func splitAcquired(tp TP, p *kmsg.ShareFetchResponseTopicPartition, maxBytes int64) (got acquired, err error) {
	ranges := p.AcquiredRecords
	slices.SortFunc(ranges, func(a, b kmsg.ShareFetchResponseTopicPartitionAcquiredRecord) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	whole := &Chunk{TP: tp, From: ranges[0].FirstOffset, maxBytes: maxBytes}
	cutErr := whole.addShared(p.Records, ranges[len(ranges)-1].LastOffset+1)
	messages, unreadable, err := whole.readableMessages()
	if cutErr != nil {
		unreadable = append(unreadable, Span{whole.Next, unbounded})
	}
	for _, r := range ranges {
		for offset := r.FirstOffset; offset <= r.LastOffset; offset++ {
			for len(messages) > 0 && messages[0].Offset < offset {
				messages = messages[1:]
			}
			switch {
			case len(messages) > 0 && messages[0].Offset == offset:
				messages[0].DeliveryCount = int32(r.DeliveryCount)
				got.messages = append(got.messages, messages[0])
			case slices.ContainsFunc(unreadable, func(s Span) bool { return s.From <= offset && offset < s.To }):
			case offset < whole.Next:
				got.gaps = append(got.gaps, MessageID{tp, offset})
			default:
				got.unsent = append(got.unsent, MessageID{tp, offset})
			}
		}
	}
	return got, hintForShare(cmp.Or(err, cutErr))
}

// hintForShare replaces the hint to read around a message, which a share group cannot do.
func hintForShare(err error) error {
	const givesUp = "the group gives such a message up after a few deliveries"
	switch {
	case err == nil:
		return nil
	case errors.Is(err, sqlerr.Limit):
		return sqlerr.From(err, sqlerr.Limit).WithHint("raise MaxMessageBytes: %s", givesUp)
	}
	return sqlerr.From(err, sqlerr.Broker).WithHint(givesUp)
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
func (c *Chunk) readableMessages() (messages []Message, unreadable []Span, failed error) {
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
		to := int64(unbounded)
		if i+1 < len(c.batches) {
			to = c.batches[i+1].base()
		}
		unreadable, failed = append(unreadable, Span{from, to}), cmp.Or(failed, err)
	}
	return messages, unreadable, failed
}
