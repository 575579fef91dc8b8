package kafka

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestOffsetsInATransactionNeedKafka25(t *testing.T) {
	t.Parallel()
	f := newTxFixture(t, testkit.Fake(t, kfake.MaxVersions(kversion.V2_4_0())))
	wantKind(t, f.begin("outsider").Commit(t.Context(), f.offset(1)), sqlerr.Unsupported, "Kafka 2.5", "rolled back")
	offsets := f.member(1)
	wantKind(t, f.begin("member").Commit(t.Context(), offsets), sqlerr.Unsupported, "Kafka 2.5", "rolled back")
	f.want(-1)

	// Rows alone need no fencing, and offsets alone have that of a plain commit.
	wantNoError(t, f.begin("alone").Commit(t.Context(), nil))
	wantNoError(t, f.begin().Commit(t.Context(), offsets))
	f.want(1, "alone")

	f = newTxFixture(t, testkit.Fake(t, kfake.MaxVersions(kversion.V2_5_0())))
	wantNoError(t, f.begin("a").Commit(t.Context(), f.member(1)))
	f.want(1, "a")
}

// newProtocolMember starts a consumer whose partitions the broker assigns, and
// waits until it has them.
func newProtocolMember(t *testing.T, k *testkit.Kit, group, topic string) *kgo.Client {
	var assigned atomic.Bool
	member := k.NewClient(kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit(), kgo.ServerSideBalancer(),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			assigned.CompareAndSwap(false, len(partitions) > 0)
		}))
	testkit.Eventually(t, "the other member has partitions", assigned.Load)
	return member
}

func TestOutsiderCannotMoveAGroupOfTheNewProtocol(t *testing.T) {
	t.Parallel()
	f := newTxFixture(t, testkit.New(t))
	member := newProtocolMember(t, f.k, f.group, f.in)
	wantKind(t, f.begin("a").Commit(t.Context(), f.offset(1)), sqlerr.CannotCommit, "active members")
	f.want(-1)

	member.Close()
	wantNoError(t, f.begin("b").Commit(t.Context(), f.offset(1)))
	f.want(1, "b")
}
