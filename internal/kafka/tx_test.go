package kafka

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

	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// txFixture is a worker's world: it reads in, writes out and commits for group.
type txFixture struct {
	*testing.T
	k              *testkit.Kit
	c              *Client
	link           *faultyLink
	in, out, group string
}

func newTxFixture(t *testing.T, k *testkit.Kit, settings ...string) *txFixture {
	f := &txFixture{T: t, k: k, link: new(faultyLink), in: k.Topic(1), out: k.Topic(1), group: k.Name("g")}
	f.c = clientFor(t, k.DSN(settings...), Extras{Dialer: f.link.dial})
	return f
}

func (f *txFixture) begin(values ...string) *Tx {
	f.Helper()
	tx, err := f.c.Begin(f.c.cfg.Writing, "")
	wantNoError(f, err)
	wantNoError(f, tx.Produce(f.Context(), recordsFor(f.out, values...)))
	return tx
}

func (f *txFixture) offset(n int64) []GroupCommit {
	return []GroupCommit{{Group: f.group, Commits: []Commit{{TP: TP{f.in, 0}, Offset: n, Metadata: "note"}}}}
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

// member joins the group and returns a commit of offset n under its lease.
func (f *txFixture) member(n int64) []GroupCommit {
	f.Helper()
	m, err := f.c.Join(f.Context(), JoinSpec{Group: f.group, Topics: []string{f.in}, Config: f.c.cfg})
	wantNoError(f, err)
	f.Cleanup(m.Close)
	r, err := f.c.Read(f.Context(), ReadSpec{Topics: []string{f.in}, Window: WindowOf(f.c.cfg), Group: f.group, Member: m, Bounds: narrow.All()})
	wantNoError(f, err)
	defer r.Close()
	commits := slices.Clone(r.Starts())
	commits[0].Offset = n
	return []GroupCommit{{f.group, m, commits}}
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
			wantNoError(t, f.begin("a", "b").Commit(t.Context(), f.offset(2)))
			wantNoError(t, f.begin("aborted").Abort(t.Context()))
			wantNoError(t, f.begin("c").Commit(t.Context(), f.offset(3)))
			last := f.begin("d")
			wantNoError(t, last.Produce(t.Context(), recordsFor(f.out, "e")))
			wantNoError(t, last.Commit(t.Context(), f.offset(5)))
			f.want(5, "a", "b", "c", "d", "e")

			wantKind(t, last.Commit(t.Context(), nil), sqlerr.TxState)
			wantNoError(t, last.Abort(t.Context()))
			if offsets, err := f.c.GroupOffsets(t.Context(), f.group, nil); err != nil || offsets[0].Metadata != "note" {
				t.Errorf("got %v, %v", offsets, err)
			}
			if n := len(f.c.producers.senders); n != 1 {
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
	f.link.plan(kmsg.DescribeTransactions, arrives)
	wantNoError(t, f.begin("a").Commit(t.Context(), nil))
	if n := f.link.count(kmsg.DescribeTransactions); n != 4 {
		t.Errorf("the commit asked %d times", n)
	}
}

func TestTransactionWithoutRecordsNeedsNoProducer(t *testing.T) {
	t.Parallel()
	f := newTxFixture(t, testkit.New(t), "Acks=1")
	f.link.plan(kmsg.InitProducerID, arrives)
	wantNoError(t, f.begin().Commit(t.Context(), f.offset(4)))
	f.want(4)
	if n := f.link.count(kmsg.InitProducerID); n != 0 {
		t.Errorf("%d requests for a producer id", n)
	}
	wantKind(t, f.begin().Produce(t.Context(), recordsFor(f.out, "a")), sqlerr.InvalidArgument, "Acks=All")
}

func TestConcurrentTransactionsDoNotFence(t *testing.T) {
	t.Parallel()
	f := newTxFixture(t, testkit.New(t), "TransactionalId=shared")
	other := *f
	other.c = clientFor(t, f.k.DSN("TransactionalId=shared"), Extras{})
	txs := []*Tx{f.begin("a"), other.begin("b"), f.begin("c"), other.begin("d")}
	for _, tx := range slices.Backward(txs) {
		wantNoError(t, tx.Commit(t.Context(), nil))
	}
	f.want(-1, "a", "b", "c", "d")
}

func TestFailedWriteDoomsTheTransaction(t *testing.T) {
	t.Parallel()
	f := newTxFixture(t, testkit.New(t), "CompressionType=None")
	tx := f.begin("a")
	small := f.k.Topic(1, "max.message.bytes=1000")
	wantKind(t, tx.Produce(t.Context(), []Record{{Topic: small, Value: make([]byte, 5000)}}), kerr.MessageTooLarge)
	wantKind(t, tx.Produce(t.Context(), recordsFor(f.out, "b")), sqlerr.TxAborted)
	wantKind(t, tx.Commit(t.Context(), f.offset(1)), sqlerr.TxAborted, "MESSAGE_TOO_LARGE")
	wantNoError(t, f.begin("c").Commit(t.Context(), nil))
	f.want(-1, "c")
}

func TestCancelledCommitAndClosedClientRollBack(t *testing.T) {
	t.Parallel()
	f := newTxFixture(t, testkit.New(t))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantKind(t, f.begin("a").Commit(ctx, f.offset(1)), context.Canceled)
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
		f.link.plan(key, replyLost, requestLost, arrives)
		want = append(want, key.Name())
		wantNoError(t, f.begin(key.Name()).Commit(t.Context(), f.offset(int64(i))))
		if f.link.count(key) < 3 {
			t.Errorf("%s was sent %d times", key.Name(), f.link.count(key))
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
		f.link.plan(kmsg.EndTxn, replyLost, requestLost)
		result := make(chan error)
		go func() { result <- tx.Commit(t.Context(), f.offset(1)) }()
		testkit.Eventually(t, "the commit is being repeated", func() bool { return f.link.count(kmsg.EndTxn) > 2 })
		tx.sender.kc.Close() // stands in for Timeout running out
		wantKind(t, <-result, sqlerr.OutcomeUnknown)
		f.want(1, "a")
	})
	t.Run("repeat refused", func(t *testing.T) {
		t.Parallel()
		f := newTxFixture(t, testkit.Fake(t))
		f.link.plan(kmsg.EndTxn, replyLost, arrives)
		f.k.Cluster.Fake().Fault(kfake.Fault{
			Keys: []kmsg.Key{kmsg.EndTxn}, Err: kerr.ProducerFenced,
			When: func(kmsg.Request) bool { return f.link.count(kmsg.EndTxn) == 2 },
		})
		wantKind(t, f.begin("a").Commit(t.Context(), f.offset(1)), sqlerr.OutcomeUnknown)
		wantNoError(t, f.begin("b").Commit(t.Context(), nil))
		f.want(1, "a", "b")
	})
}

func TestTransactionAbortedByTheBroker(t *testing.T) {
	t.Parallel()
	f := newTxFixture(t, testkit.New(t))
	for _, offsets := range [][]GroupCommit{nil, f.offset(1)} {
		tx := f.begin("a")
		f.c.abandon(t.Context(), tx.sender) // as the broker does after TransactionTimeout
		wantKind(t, tx.Commit(t.Context(), offsets), sqlerr.TxAborted, "TransactionTimeout")
	}
	wantNoError(t, f.begin("b").Commit(t.Context(), nil))
	f.want(-1, "b")

	w := f.c.cfg.Writing
	w.TransactionTimeout = 24 * time.Hour
	tx, _ := f.c.Begin(w, "")
	wantKind(t, tx.Produce(t.Context(), recordsFor(f.out, "c")), sqlerr.InvalidArgument, "transaction.max.timeout.ms")
}

func TestForbiddenTransactionalIDFailsAtOnce(t *testing.T) {
	t.Parallel()
	f := newTxFixture(t, testkit.Fake(t))
	f.k.Cluster.Fake().Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.FindCoordinator}, Err: kerr.TransactionalIDAuthorizationFailed, Count: -1})
	wantKind(t, f.begin().Produce(t.Context(), recordsFor(f.out, "a")), sqlerr.Permission, "TransactionalId")
}

func TestTransactionOfAGroupMember(t *testing.T) {
	t.Parallel()
	f := newTxFixture(t, testkit.New(t))
	offsets := f.member(1)
	wantNoError(t, f.begin("a").Commit(t.Context(), offsets))
	wantKind(t, f.begin("outsider").Commit(t.Context(), f.offset(0)), sqlerr.CannotCommit, "active members")

	offsets[0].Commits[0].Offset = 2
	tx := f.begin("lost")
	offsets[0].Member.Close()
	wantKind(t, tx.Commit(t.Context(), offsets), sqlerr.PartitionLost, f.in, "rolled back")
	wantKind(t, f.begin().Commit(t.Context(), offsets), sqlerr.PartitionLost)
	f.want(1, "a")
}

func TestIdleTransactionalSenderLearnsOfNewPartitions(t *testing.T) {
	t.Parallel()
	f := newTxFixture(t, testkit.Fake(t))
	for partitions := int32(1); partitions <= 2; partitions++ {
		tx := f.begin(fmt.Sprint(partitions))
		wantNoError(t, tx.Produce(t.Context(), []Record{{Topic: f.in, Partition: partitions - 1}}))
		wantNoError(t, tx.Commit(t.Context(), nil))
		_, err := f.k.Admin.CreatePartitions(t.Context(), 1, f.in)
		wantNoError(t, err)
		f.c.topics.forget(f.in)
	}
	f.want(-1, "1", "2")
}
