package produce_test

import (
	"context"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/kafka/produce"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestOffsetsInATransactionNeedKafka25(t *testing.T) {
	t.Parallel()
	f := newTxFixture(t, testkit.Fake(t, kfake.MaxVersions(kversion.V2_4_0())))
	kafkatest.WantKind(t, f.begin("outsider").Commit(t.Context(), f.offset(1)), sqlerr.Unsupported, "Kafka 2.5", "rolled back")
	offsets := f.member(1)
	kafkatest.WantKind(t, f.begin("member").Commit(t.Context(), offsets), sqlerr.Unsupported, "Kafka 2.5", "rolled back")
	f.want(-1)

	// Rows alone need no fencing, and offsets alone have that of a plain commit.
	kafkatest.WantNoError(t, f.begin("alone").Commit(t.Context(), nil))
	kafkatest.WantNoError(t, f.begin().Commit(t.Context(), offsets))
	f.want(1, "alone")

	f = newTxFixture(t, testkit.Fake(t, kfake.MaxVersions(kversion.V2_5_0())))
	kafkatest.WantNoError(t, f.begin("a").Commit(t.Context(), f.member(1)))
	f.want(1, "a")
}

func TestOutsiderCannotMoveAGroupOfTheNewProtocol(t *testing.T) {
	t.Parallel()
	f := newTxFixture(t, testkit.New(t))
	member := kafkatest.NewProtocolMember(t, f.k, f.group, f.in)
	kafkatest.WantKind(t, f.begin("a").Commit(t.Context(), f.offset(1)), sqlerr.CannotCommit, "active members")
	f.want(-1)

	member.Close()
	kafkatest.WantNoError(t, f.begin("b").Commit(t.Context(), f.offset(1)))
	f.want(1, "b")
}

func TestOutsiderIsToldWhyAGroupCouldNotBeChecked(t *testing.T) {
	t.Parallel()
	f := newTxFixture(t, testkit.Fake(t))
	kafkatest.NewProtocolMember(t, f.k, f.group, f.in)
	f.link.Plan(kmsg.ListGroups, kafkatest.RequestLost)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	tx, result := f.begin("a"), make(chan error, 1)
	go func() { result <- tx.Commit(ctx, f.offset(1)) }()
	testkit.Eventually(t, "the commit asks about the group", func() bool { return f.link.Count(kmsg.ListGroups) > 0 })
	cancel()
	kafkatest.WantKind(t, <-result, context.Canceled)
	f.want(-1)
}

func TestReadWaitsForPendingCommit(t *testing.T) {
	t.Parallel()
	r := kafkatest.NewRig(t, testkit.New(t))
	topic, output, group := r.Kit.Topic(1), r.Kit.Topic(1), r.Kit.Name("g")
	r.Kit.Send(topic, 0, "a", "b")
	m := r.Join(group, topic)
	commits := r.Open(r.SpecFor(m, topic, "EndAt=1")).Want("a").Commits()
	tx := r.Begin(r.Config.Writing, r.Config.ClientID)
	r.Check(tx.Produce(r.Ctx, []produce.Record{{Topic: output, Value: []byte("A")}}))
	r.Check(tx.AddOffsets(r.Ctx, consumergroup.GroupCommit{Group: group, Member: m, Commits: commits}))
	m.Close()

	// The next owner must not start until the first one's transaction has ended.
	spec := r.SpecFor(r.Join(group, topic), topic)
	spec.Notice = func(string) { r.Check(tx.Commit(r.Ctx, nil)) }
	r.Open(spec).Want("b")
}
