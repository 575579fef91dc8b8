package sharegroup

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// acquired sorts the offsets that a fetch locked in one partition.
type acquired struct {
	messages []records.Message
	gaps     []MessageID // markers, and what compaction has removed
	unsent   []MessageID // past the batches that came: there may be messages
}

// splitAcquired picks the locked offsets out of whole batches, which also hold
// messages that belong to other members. With an error comes all that could be
// read. The rest stays locked, as a release would use up its deliveries sooner.
func splitAcquired(tp kafka.TP, p *kmsg.ShareFetchResponseTopicPartition, maxBytes int64) (got acquired, err error) {
	ranges := p.AcquiredRecords
	slices.SortFunc(ranges, func(a, b kmsg.ShareFetchResponseTopicPartitionAcquiredRecord) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	read, err := records.ReadShared(tp, p.Records, kafka.Span{From: ranges[0].FirstOffset, To: ranges[len(ranges)-1].LastOffset + 1}, maxBytes)
	messages := read.Messages
	for _, r := range ranges {
		for offset := r.FirstOffset; offset <= r.LastOffset; offset++ {
			for len(messages) > 0 && messages[0].Offset < offset {
				messages = messages[1:]
			}
			switch {
			case len(messages) > 0 && messages[0].Offset == offset:
				messages[0].DeliveryCount = int32(r.DeliveryCount)
				got.messages = append(got.messages, messages[0])
			case slices.ContainsFunc(read.Unreadable, func(s kafka.Span) bool { return s.From <= offset && offset < s.To }):
			case offset < read.Next:
				got.gaps = append(got.gaps, MessageID{tp, offset})
			default:
				got.unsent = append(got.unsent, MessageID{tp, offset})
			}
		}
	}
	return got, hintForShare(err)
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
