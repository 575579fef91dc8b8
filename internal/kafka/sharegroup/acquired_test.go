package sharegroup

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka"
)

func TestSplitAcquiredNeverCallsAnUnsentOffsetAGap(t *testing.T) {
	tp := kafka.TP{Topic: "t", Partition: 0}
	got, err := splitAcquired(tp, &kmsg.ShareFetchResponseTopicPartition{
		AcquiredRecords: []kmsg.ShareFetchResponseTopicPartitionAcquiredRecord{{FirstOffset: 4, LastOffset: 5}},
	}, 1<<20)
	if err != nil || got.gaps != nil || !slices.Equal(got.unsent, []MessageID{{tp, 4}, {tp, 5}}) {
		t.Errorf("got %+v, %v", got, err)
	}
}
