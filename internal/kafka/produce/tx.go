package produce

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Tx is a Kafka transaction, for one goroutine at a time. It must end with
// Commit or Abort.
//
// Nothing of it takes effect before the broker gets our request to commit. So
// every failure up to that request is a certain rollback, and only one of that
// request itself can leave the outcome unknown.
type Tx struct {
	c       *kafka.Client
	pool    *Pool
	key     senderKey
	timeout time.Duration

	sender *sender // nil until the first record
	// Under the second protocol the epoch rises with every transaction.
	producerID int64
	epoch      int16

	held   *spool // nil unless records wait to be sent
	failed error
	ended  bool
}

// Begin starts a transaction. The broker first hears of it with a record.
func (p *Pool) Begin(w config.Writing, clientID string) *Tx {
	key := senderKey{w.Acks, w.CompressionType, clientID, cmp.Or(w.TransactionalID, "kafkasql"), w.TransactionTimeout}
	return &Tx{c: p.c, pool: p, key: key, timeout: w.DeliveryTimeout}
}

func errTxEnded() error { return sqlerr.TxState.New("the transaction has already ended") }

func (t *Tx) errFailed() error {
	return sqlerr.TxAborted.New("the transaction cannot commit, as a write in it failed: %s", sqlerr.From(t.failed, sqlerr.Canceled).Detail()).
		WithHint("roll back and run it again")
}

// Produce writes records that become visible at Commit. After an error the
// transaction can only be aborted.
func (t *Tx) Produce(ctx context.Context, records []Record) error {
	if len(records) == 0 {
		return t.checkOpen()
	}
	if err := t.Writable(); err != nil {
		return err
	}
	t.failed = t.sendHeld(ctx)
	if t.failed == nil {
		t.failed = t.produce(ctx, records)
	}
	return t.failed
}

func (t *Tx) checkOpen() error {
	switch {
	case t.ended:
		return errTxEnded()
	case t.failed != nil:
		return t.errFailed()
	}
	return nil
}

// Writable returns the error that any write would get.
func (t *Tx) Writable() error {
	if err := t.checkOpen(); err != nil {
		return err
	}
	if t.key.acks != -1 {
		t.failed = sqlerr.DueToTx(sqlerr.InvalidArgument.New("a transaction that writes needs Acks=All").WithHint("remove Acks"))
	}
	return t.failed
}

func (t *Tx) produce(ctx context.Context, records []Record) error {
	d, err := newDelivery(ctx, t.c, records, t.timeout)
	if err != nil {
		return err
	}
	if t.sender == nil {
		if err := d.withinDeadline(ctx, func(ctx context.Context) error { return t.open(ctx, d.shapes) }); err != nil {
			return err
		}
	}
	// The sender is this transaction's alone, so its shapes need no lock.
	if !t.sender.matches(d.shapes) {
		return sqlerr.TxAborted.New("a topic was recreated or given more partitions during the transaction").WithHint("roll back and run it again")
	}
	t.sender.note(d.shapes)
	if outcome := d.send(ctx, t.sender); outcome != nil {
		return t.explain(outcome.explainCause(t.c))
	}
	return nil
}

// open takes an idle transactional producer, or makes one, and begins.
func (t *Tx) open(ctx context.Context, shapes []namedShape) error {
	for {
		s, err := t.pool.takeSender(t.key, shapes)
		if err != nil {
			return err
		}
		// A sender cannot be replaced in mid-transaction, so look at all its topics now.
		if len(s.shapes) > len(shapes) && !t.knowsCurrentShapes(ctx, s) {
			t.pool.release(s, true)
			continue
		}
		// BeginTransaction would wait for the id too, and takes no context.
		err = t.c.Retry(ctx, func(ctx context.Context) (err error) {
			if t.producerID, t.epoch, err = s.kc.ProducerID(ctx); err != nil {
				return err
			}
			return s.kc.BeginTransaction()
		})
		if err != nil {
			t.pool.release(s, true)
			return t.explain(err)
		}
		t.sender = s
		return nil
	}
}

func (t *Tx) knowsCurrentShapes(ctx context.Context, s *sender) bool {
	for topic := range s.shapes {
		shape, err := t.c.ShapeOf(ctx, topic)
		if err != nil || !s.matches([]namedShape{{topic: topic, Shape: shape}}) {
			return false
		}
	}
	return true
}

// abortedByBroker reports whether err says that the transaction cannot commit.
func abortedByBroker(err error) bool {
	return kafka.RefusedWith(err, kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidProducerIDMapping, kerr.InvalidTxnState, kerr.TransactionAbortable)
}

func (t *Tx) explain(err error) error {
	refusal, _ := errors.AsType[*kerr.Error](err)
	switch {
	case refusal == kerr.InvalidTransactionTimeout:
		return sqlerr.InvalidArgument.New("TransactionTimeout (%v) is more than the broker allows", t.key.txTimeout).
			WithHint("lower it to the broker's transaction.max.timeout.ms")
	case abortedByBroker(err):
		return sqlerr.TxAborted.New("the broker aborted the transaction (%s), as it does after TransactionTimeout (%v)", refusal.Message, t.key.txTimeout).
			WithHint("run it again, with fewer rows or a longer TransactionTimeout")
	}
	return t.c.Explain(err)
}

// Commit makes the records visible and moves the offsets, all or nothing. After
// any error but sqlerr.OutcomeUnknown the transaction is rolled back.
func (t *Tx) Commit(ctx context.Context, offsets []consumergroup.GroupCommit) error {
	if t.ended {
		return errTxEnded()
	}
	err := t.prepare(ctx, offsets)
	if err != nil {
		t.Abort(ctx)
		return err
	}
	t.ended = true
	// From here a cancellation could only cost us the knowledge of the outcome.
	ctx = context.WithoutCancel(ctx)
	if t.sender == nil {
		return t.commitOffsetsAlone(ctx, offsets)
	}
	sentBefore := t.sender.endRequests.Load()
	err = t.end(ctx, kgo.TryCommit)
	if err == nil {
		t.awaitMarkers(ctx)
		t.pool.release(t.sender, false)
		return nil
	}
	defer t.pool.release(t.sender, true)
	// A refusal of a repeated request may be due to the first having worked.
	if sent := t.sender.endRequests.Load() - sentBefore; errors.Is(err, kerr.OperationNotAttempted) || abortedByBroker(err) && sent <= 1 {
		abandon(ctx, t.c, t.sender)
		return t.explain(err)
	}
	if kafka.ContextEnded(err) {
		return unknownOutcome(sqlerr.Timeout.New("no answer for %v", t.c.Config.Timeout))
	}
	return unknownOutcome(t.c.Explain(err))
}

// awaitMarkers lets the caller's next read see past the transaction: the broker
// confirms its end before it has told the partitions. The outcome stands whatever
// happens here, so a broker that cannot say, as before Kafka 3.0, ends the wait.
func (t *Tx) awaitMarkers(ctx context.Context) {
	const longestPause = 50 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, t.c.Config.Timeout)
	defer cancel()
	req := kmsg.NewPtrDescribeTransactionsRequest()
	req.TransactionalIDs = []string{t.sender.txID}
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		resp, err := req.RequestWith(ctx, t.sender.kc)
		if err != nil || len(resp.TransactionStates) != 1 || !strings.HasPrefix(resp.TransactionStates[0].State, "Prepare") {
			return
		}
		time.Sleep(pause)
	}
}

func unknownOutcome(cause error) error {
	return sqlerr.OutcomeUnknown.New("the broker did not confirm the commit, so the transaction took effect either whole or not at all: %s", sqlerr.From(cause, sqlerr.Broker).Detail()).
		WithHint("do not repeat it blindly: resume from the group's committed offsets, or look for its rows")
}

func (t *Tx) end(ctx context.Context, how kgo.TransactionEndTry) error {
	ctx, cancel := context.WithTimeout(ctx, t.c.Config.Timeout)
	defer cancel()
	return t.sender.kc.EndTransaction(ctx, how)
}

// prepare does all of a commit that can still be undone.
func (t *Tx) prepare(ctx context.Context, offsets []consumergroup.GroupCommit) error {
	if t.failed != nil {
		return t.errFailed()
	}
	if t.pool.isClosed() {
		return t.c.Explain(kgo.ErrClientClosed)
	}
	t.failed = t.sendHeld(ctx)
	if t.failed != nil {
		return t.failed
	}
	if t.sender != nil {
		// franz-go recovers from some errors by a new epoch, which aborts the
		// records so far. A commit would then publish only the later ones.
		id, epoch, err := t.sender.kc.ProducerID(ctx)
		if err == nil && (id != t.producerID || epoch != t.epoch) {
			err = kerr.InvalidProducerEpoch
		}
		if err != nil {
			t.failed = t.explain(err)
			return t.failed
		}
	}
	// All waiting comes before any staging, or two transactions could wait for each other.
	for _, gc := range offsets {
		if err := gc.AwaitUnmoved(ctx, t.c); err != nil {
			return err
		}
	}
	for _, gc := range offsets {
		if err := t.addOffsets(ctx, gc); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// addOffsets stages a group's offsets. Without records there is no transaction at
// the broker to stage them in, so they are only checked.
func (t *Tx) addOffsets(ctx context.Context, gc consumergroup.GroupCommit) error {
	if len(gc.Commits) == 0 {
		return nil
	}
	if err := consumergroup.CheckTopics(ctx, t.c, gc.Commits); err != nil {
		return err
	}
	if t.sender == nil {
		return gc.CheckOwned()
	}
	tx := consumergroup.Transaction{Producer: t.sender.kc, ID: t.sender.txID, ProducerID: t.producerID, Epoch: t.epoch}
	t.failed = t.explain(consumergroup.Stage(ctx, t.c, tx, gc))
	return t.failed
}

// commitOffsetsAlone commits a transaction without records.
func (t *Tx) commitOffsetsAlone(ctx context.Context, offsets []consumergroup.GroupCommit) error {
	moved := false
	for _, gc := range offsets {
		if len(gc.Commits) == 0 {
			continue
		}
		done, err := consumergroup.Commit(ctx, t.c, gc)
		moved = moved || len(done) > 0
		switch {
		case err == nil:
		case moved:
			return sqlerr.OutcomeUnknown.New("only some of the transaction's offsets were committed: %w", err).WithHint("sys_offsets shows which")
		case errors.Is(err, sqlerr.Timeout), errors.Is(err, sqlerr.Connection):
			return unknownOutcome(err)
		default:
			return err
		}
	}
	return nil
}

// Abort rolls the transaction back, also when ctx has ended. If the broker
// cannot be told, it does the same by itself after TransactionTimeout.
func (t *Tx) Abort(ctx context.Context) {
	if t.ended {
		return
	}
	t.ended = true
	t.dropHeld()
	if t.sender == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), maxAbortWait)
	defer cancel()
	clean := t.failed == nil && t.end(ctx, kgo.TryAbort) == nil
	if clean {
		t.awaitMarkers(ctx)
	}
	t.pool.release(t.sender, !clean)
	if !clean {
		abandon(ctx, t.c, t.sender)
	}
}

// maxAbortWait is how long a rollback waits to spare readers the TransactionTimeout.
const maxAbortWait = 15 * time.Second

// abandon aborts whatever a sender has open, without its help: starting a new
// epoch of its id does that, and also shuts out its requests still under way.
func abandon(ctx context.Context, c *kafka.Client, s *sender) {
	ctx, cancel := context.WithTimeout(ctx, maxAbortWait)
	defer cancel()
	req := kmsg.NewPtrInitProducerIDRequest()
	req.TransactionalID, req.TransactionTimeoutMillis = &s.txID, int32(s.key.txTimeout.Milliseconds())
	_ = c.Retry(ctx, func(ctx context.Context) error {
		resp, err := req.RequestWith(ctx, c.Raw)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(resp.ErrorCode)
	})
}
