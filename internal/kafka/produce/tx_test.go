package produce_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/kafka/produce"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// txFixture is a worker's world: it reads in, writes out and commits for group.
type txFixture struct {
	*testing.T
	k              *testkit.Kit
	c              *kafkatest.Clients
	link           *kafkatest.FaultyLink
	in, out, group string
}

func newTxFixture(t *testing.T, k *testkit.Kit, settings ...string) *txFixture {
	f := &txFixture{T: t, k: k, link: new(kafkatest.FaultyLink), in: k.Topic(1), out: k.Topic(1), group: k.Name("g")}
	f.c = kafkatest.ClientFor(t, k.DSN(settings...), kafka.Extras{Dialer: f.link.Dial})
	return f
}

func (f *txFixture) begin(values ...string) *produce.Tx {
	f.Helper()
	tx := f.c.Begin(f.c.Config.Writing, "")
	kafkatest.WantNoError(f, tx.Produce(f.Context(), kafkatest.RecordsFor(f.out, values...)))
	return tx
}

func (f *txFixture) offset(n int64) []consumergroup.GroupCommit {
	return []consumergroup.GroupCommit{{Group: f.group, Commits: []kafka.Commit{{TP: kafka.TP{Topic: f.in, Partition: 0}, Offset: n, Metadata: "note"}}}}
}

// want checks the committed offset, where -1 is none, and the visible output.
func (f *txFixture) want(offset int64, values ...string) {
	f.Helper()
	wantValuesIn(f.T, f.k, f.out, values...)
	want := map[int32]int64{0: offset}
	if offset < 0 {
		clear(want)
	}
	if got := f.k.Committed(f.group, f.in); !maps.Equal(got, want) {
		f.Errorf("committed %v, want %v", got, want)
	}
}

func (f *txFixture) member(n int64) []consumergroup.GroupCommit {
	f.Helper()
	return []consumergroup.GroupCommit{kafkatest.JoinAt(f.T, f.c, f.group, f.in, n)}
}

func TestTransactionsInTurn(t *testing.T) {
	t.Parallel()
	kits := map[string]func(*testing.T) *testkit.Kit{
		"current protocol": func(t *testing.T) *testkit.Kit { return testkit.New(t) },
		"first protocol":   func(t *testing.T) *testkit.Kit { return testkit.Fake(t, kfake.MaxVersions(kversion.V3_7_0())) },
	}
	for name, kit := range kits {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newTxFixture(t, kit(t))
			kafkatest.WantNoError(t, f.begin("a", "b").Commit(t.Context(), f.offset(2)))
			f.begin("aborted").Abort(t.Context())
			kafkatest.WantNoError(t, f.begin("c").Commit(t.Context(), f.offset(3)))
			last := f.begin("d")
			kafkatest.WantNoError(t, last.Produce(t.Context(), kafkatest.RecordsFor(f.out, "e")))
			kafkatest.WantNoError(t, last.Commit(t.Context(), f.offset(5)))
			f.want(5, "a", "b", "c", "d", "e")

			kafkatest.WantKind(t, last.Commit(t.Context(), nil), sqlerr.TxState)
			last.Abort(t.Context())
			if offsets, err := consumergroup.Offsets(t.Context(), f.c.Client, []string{f.group}); err != nil || offsets[f.group].Value[0].Metadata != "note" {
				t.Errorf("got %v, %v", offsets, err)
			}
			if n := f.c.Senders(); n != 1 {
				t.Errorf("%d senders", n)
			}
		})
	}
}

func TestCommitWaitsForItsMarkers(t *testing.T) {
	t.Parallel()
	f := newTxFixture(t, testkit.Fake(t))
	for range 3 {
		f.k.Cluster.Fake().ControlKey(kmsg.DescribeTransactions.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
			resp := req.ResponseKind().(*kmsg.DescribeTransactionsResponse)
			resp.TransactionStates = []kmsg.DescribeTransactionsResponseTransactionState{{
				TransactionalID: req.(*kmsg.DescribeTransactionsRequest).TransactionalIDs[0], State: "PrepareCommit",
			}}
			return resp, nil, true
		})
	}
	f.link.Plan(kmsg.DescribeTransactions, kafkatest.Arrives)
	kafkatest.WantNoError(t, f.begin("a").Commit(t.Context(), nil))
	if n := f.link.Count(kmsg.DescribeTransactions); n != 4 {
		t.Errorf("the commit asked %d times", n)
	}
}

func TestTransactionWithoutRecordsNeedsNoProducer(t *testing.T) {
	t.Parallel()
	f := newTxFixture(t, testkit.New(t), "Acks=1")
	f.link.Plan(kmsg.InitProducerID, kafkatest.Arrives)
	kafkatest.WantNoError(t, f.begin().Commit(t.Context(), f.offset(4)))
	f.want(4)
	if n := f.link.Count(kmsg.InitProducerID); n != 0 {
		t.Errorf("%d requests for a producer id", n)
	}
	kafkatest.WantKind(t, f.begin().Produce(t.Context(), kafkatest.RecordsFor(f.out, "a")), sqlerr.InvalidArgument, "Acks=All")
}

func TestConcurrentTransactionsDoNotFence(t *testing.T) {
	t.Parallel()
	f := newTxFixture(t, testkit.New(t), "TransactionalId=shared")
	other := *f
	other.c = kafkatest.ClientFor(t, f.k.DSN("TransactionalId=shared"), kafka.Extras{})
	txs := []*produce.Tx{f.begin("a"), other.begin("b"), f.begin("c"), other.begin("d")}
	for _, tx := range slices.Backward(txs) {
		kafkatest.WantNoError(t, tx.Commit(t.Context(), nil))
	}
	f.want(-1, "a", "b", "c", "d")
}

func TestFailedWriteDoomsTheTransaction(t *testing.T) {
	t.Parallel()
	f := newTxFixture(t, testkit.New(t), "CompressionType=None")
	tx := f.begin("a")
	small := f.k.Topic(1, "max.message.bytes=1000")
	kafkatest.WantKind(t, tx.Produce(t.Context(), []produce.Record{{Topic: small, Value: make([]byte, 5000)}}), kerr.MessageTooLarge)
	kafkatest.WantKind(t, tx.Produce(t.Context(), kafkatest.RecordsFor(f.out, "b")), sqlerr.TxAborted)
	kafkatest.WantKind(t, tx.Commit(t.Context(), f.offset(1)), sqlerr.TxAborted, "MESSAGE_TOO_LARGE")
	kafkatest.WantNoError(t, f.begin("c").Commit(t.Context(), nil))
	f.want(-1, "c")
}

func TestCancelledCommitAndClosedClientRollBack(t *testing.T) {
	t.Parallel()
	f := newTxFixture(t, testkit.New(t))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	kafkatest.WantKind(t, f.begin("a").Commit(ctx, f.offset(1)), context.Canceled)
	open := f.begin("b")
	f.c.Close()
	if err := open.Commit(t.Context(), nil); err == nil || errors.Is(err, sqlerr.OutcomeUnknown) {
		t.Errorf("a commit after Close gave %v", err)
	}
	f.want(-1)
}

func TestLostRepliesWithinATransaction(t *testing.T) {
	t.Parallel()
	f := newTxFixture(t, testkit.New(t))
	var want []string
	for i, key := range []kmsg.Key{kmsg.InitProducerID, kmsg.Produce, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn} {
		f.link.Plan(key, kafkatest.ReplyLost, kafkatest.RequestLost, kafkatest.Arrives)
		want = append(want, key.Name())
		kafkatest.WantNoError(t, f.begin(key.Name()).Commit(t.Context(), f.offset(int64(i))))
		if f.link.Count(key) < 3 {
			t.Errorf("%s was sent %d times", key.Name(), f.link.Count(key))
		}
	}
	f.want(4, want...)
}

func TestUnconfirmedCommitIsNeverCalledARollback(t *testing.T) {
	t.Parallel()
	t.Run("no reply", func(t *testing.T) {
		t.Parallel()
		f := newTxFixture(t, testkit.Fake(t))
		tx := f.begin("a")
		f.link.Plan(kmsg.EndTxn, kafkatest.ReplyLost, kafkatest.RequestLost)
		result := make(chan error)
		go func() { result <- tx.Commit(t.Context(), f.offset(1)) }()
		testkit.Eventually(t, "the commit is being repeated", func() bool { return f.link.Count(kmsg.EndTxn) > 2 })
		tx.CloseSender() // stands in for Timeout running out
		kafkatest.WantKind(t, <-result, sqlerr.OutcomeUnknown)
		f.want(1, "a")
	})
	t.Run("repeat refused", func(t *testing.T) {
		t.Parallel()
		f := newTxFixture(t, testkit.Fake(t))
		f.link.Plan(kmsg.EndTxn, kafkatest.ReplyLost, kafkatest.Arrives)
		f.k.Cluster.Fake().Fault(kfake.Fault{
			Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.ProducerFenced,
			When: func(kmsg.Request) bool { return f.link.Count(kmsg.EndTxn) == 2 },
		})
		kafkatest.WantKind(t, f.begin("a").Commit(t.Context(), f.offset(1)), sqlerr.OutcomeUnknown)
		kafkatest.WantNoError(t, f.begin("b").Commit(t.Context(), nil))
		f.want(1, "a", "b")
	})
}

func TestTransactionAbortedByTheBroker(t *testing.T) {
	t.Parallel()
	f := newTxFixture(t, testkit.New(t))
	for _, offsets := range [][]consumergroup.GroupCommit{nil, f.offset(1)} {
		tx := f.begin("a")
		tx.Abandon(t.Context()) // as the broker does after TransactionTimeout
		kafkatest.WantKind(t, tx.Commit(t.Context(), offsets), sqlerr.TxAborted, "TransactionTimeout")
	}
	kafkatest.WantNoError(t, f.begin("b").Commit(t.Context(), nil))
	f.want(-1, "b")

	w := f.c.Config.Writing
	w.TransactionTimeout = 24 * time.Hour
	tx := f.c.Begin(w, "")
	kafkatest.WantKind(t, tx.Produce(t.Context(), kafkatest.RecordsFor(f.out, "c")), sqlerr.InvalidArgument, "transaction.max.timeout.ms")
}

func TestForbiddenTransactionalIDFailsAtOnce(t *testing.T) {
	t.Parallel()
	f := newTxFixture(t, testkit.Fake(t))
	f.k.Cluster.Fake().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.FindCoordinator}, Err: kerr.TransactionalIDAuthorizationFailed, Count: -1})
	kafkatest.WantKind(t, f.begin().Produce(t.Context(), kafkatest.RecordsFor(f.out, "a")), sqlerr.Permission, "TransactionalId")
}

func TestTransactionOfAGroupMember(t *testing.T) {
	t.Parallel()
	f := newTxFixture(t, testkit.New(t))
	offsets := f.member(1)
	kafkatest.WantNoError(t, f.begin("a").Commit(t.Context(), offsets))
	kafkatest.WantKind(t, f.begin("outsider").Commit(t.Context(), f.offset(0)), sqlerr.CannotCommit, "active members")

	offsets[0].Commits[0].Offset = 2
	tx := f.begin("lost")
	offsets[0].Member.Close()
	kafkatest.WantKind(t, tx.Commit(t.Context(), offsets), sqlerr.PartitionLost, f.in, "rolled back")
	kafkatest.WantKind(t, f.begin().Commit(t.Context(), offsets), sqlerr.PartitionLost)
	f.want(1, "a")
}

func TestIdleTransactionalSenderLearnsOfNewPartitions(t *testing.T) {
	t.Parallel()
	f := newTxFixture(t, testkit.Fake(t))
	for partitions := int32(1); partitions <= 2; partitions++ {
		tx := f.begin(fmt.Sprint(partitions))
		kafkatest.WantNoError(t, tx.Produce(t.Context(), []produce.Record{{Topic: f.in, Partition: partitions - 1}}))
		kafkatest.WantNoError(t, tx.Commit(t.Context(), nil))
		_, err := f.k.Admin.CreatePartitions(t.Context(), 1, f.in)
		kafkatest.WantNoError(t, err)
		f.c.ForgetShape(f.in)
	}
	f.want(-1, "1", "2")
}
