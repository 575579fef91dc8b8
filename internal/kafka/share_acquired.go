package kafka

import (
	"cmp"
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
// messages that belong to other members.
func splitAcquired(tp TP, p *kmsg.ShareFetchResponseTopicPartition, maxBytes int64) (got acquired, err error) {
	ranges := p.AcquiredRecords
	slices.SortFunc(ranges, func(a, b kmsg.ShareFetchResponseTopicPartitionAcquiredRecord) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	whole := Chunk{TP: tp, From: ranges[0].FirstOffset, maxBytes: maxBytes}
	for data := p.Records; len(data) > 0; {
		var b recordBatch
		if b, data, err = cutBatch(data); err != nil {
			return got, whole.unreadable(whole.From, err)
		} else if b == nil {
			break
		} else if b.legacy() {
			return got, sqlerr.Unsupported.New("a share group cannot read messages in the format from before Kafka 0.11").In(tp.Topic, tp.Partition, b.base())
		}
		whole.Next = min(b.next(), ranges[len(ranges)-1].LastOffset+1)
		if !b.is(attrControl) && b.next() > whole.From {
			whole.batches = append(whole.batches, b)
		}
	}
	messages, err := whole.Messages(new(Buffer))
	if err != nil {
		return got, err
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
			case offset < whole.Next:
				got.gaps = append(got.gaps, MessageID{tp, offset})
			default:
				got.unsent = append(got.unsent, MessageID{tp, offset})
			}
		}
	}
	return got, nil
}
