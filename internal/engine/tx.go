package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
	"github.com/kafkasql/kafkasql/internal/kafka/produce"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// TxStatus is the state of a session's transaction.
type TxStatus uint8

// The states.
const (
	Idle TxStatus = iota
	InTx
	Failed
)

// transaction gathers INSERTs that take effect together, and with the offsets
// that the session's committer has staged.
type transaction struct {
	readOnly, failed bool
	readsShare       bool
	producer         *produce.Tx // nil until the first INSERT
	implicit         bool
	written          map[string]bool // the topics that it wrote while it was implicit
	// undo takes back each of its CREATEs and DROPs.
	undo []func(context.Context) error
	// The session's settings after a rollback, and after a commit.
	settingsBefore, settingsAfter []config.Setting
}

// TxStatus returns the state of the transaction.
func (s *Session) TxStatus() TxStatus {
	switch {
	case s.tx == nil:
		return Idle
	case s.tx.failed || s.committer.Doomed():
		return Failed
	default:
		return InTx
	}
}

// Fail dooms the transaction in progress, if there is one.
func (s *Session) Fail() {
	if s.tx != nil {
		s.tx.failed = true
	}
}

func (s *Session) failTxOn(err *error) {
	if *err != nil {
		s.Fail()
	}
}

// Begin starts a transaction. It contacts no broker.
func (s *Session) Begin(readOnly bool) error {
	if s.tx != nil {
		return sqlerr.TxState.New("a transaction is already in progress").WithCode("25001")
	}
	s.tx = &transaction{readOnly: readOnly, settingsBefore: s.settings, settingsAfter: s.settings}
	s.committer.Begin()
	s.ShareWindow(s.window != nil && s.window.repeatable)
	s.window.hold.TakeBeginnings() // the session may have committed those itself
	return nil
}

func (s *Session) beginWith(modes *sqlparse.Begin) error {
	err := s.Begin(modes.ReadOnly)
	if err == nil {
		s.ShareWindow(sqlparse.IsRepeatable(modes.Isolation))
	}
	return err
}

// planCommand takes savepoints, which libraries such as GORM set unasked, and refuses
// the rest. Kafka cannot undo a part of a transaction, so ROLLBACK TO dooms all of
// it. A caller that ignored the refusal would otherwise commit what it took back.
func (st *statement) planCommand(c *sqlparse.Command) (*prepared, error) {
	switch c.Kind {
	case sqlparse.Savepoint, sqlparse.Release:
		if st.session.tx == nil {
			return nil, errNoTx()
		}
		return st.planAction(string(c.Kind), func(context.Context) error { return nil }), nil
	case sqlparse.RollbackTo:
		st.session.Fail()
	}
	return nil, c.Unsupported()
}

func errNoTx() error { return sqlerr.TxState.New("no transaction is in progress").WithCode("25P01") }

// Commit makes the transaction's rows and offsets take effect together. After
// an error none has, unless the error is an OutcomeUnknown.
func (s *Session) Commit(ctx context.Context) error {
	tx := s.tx
	if tx == nil {
		return errNoTx()
	}
	if s.TxStatus() == Failed {
		return joined(sqlerr.TxAborted.New("the transaction was rolled back, because one of its statements failed"), s.Rollback(ctx))
	}
	err := s.committer.CommitStaged(ctx, func(staged []consumergroup.GroupCommit) error { return s.sendCommit(ctx, staged) })
	if errors.Is(err, sqlerr.OutcomeUnknown) {
		tx.undo = nil // its new tables may hold committed rows
	}
	if err != nil {
		return joined(err, s.Rollback(ctx))
	}
	s.tx, s.window = nil, nil
	s.committer.End()
	s.restore(tx.settingsAfter)
	if s.queue != nil {
		return s.queue.acceptImplicit(ctx)
	}
	return nil
}

func (s *Session) sendCommit(ctx context.Context, staged []consumergroup.GroupCommit) error {
	producer := s.tx.producer
	s.tx.producer = nil // even a failed commit ends it, and leaves nothing to abort
	if producer == nil {
		if len(staged) == 0 {
			return nil
		}
		// With no record written this is a plain commit, which still reports an unknown outcome.
		producer = s.db.producers.Begin(s.cfg.Writing, s.cfg.ClientID)
	}
	if s.window != nil {
		began := s.window.hold.TakeBeginnings()
		for i, gc := range staged {
			staged[i].Began = began[gc.Group]
		}
	}
	return producer.Commit(ctx, staged)
}

// Rollback drops the transaction's rows and offsets, and the position of what
// it has read.
func (s *Session) Rollback(ctx context.Context) error {
	tx := s.tx
	if tx == nil {
		return errNoTx()
	}
	// An open result would otherwise commit, later, the rows rolled back here.
	for _, r := range s.results {
		if r.ledger != nil {
			r.commitAt = time.Time{}
			r.refusal = sqlerr.DueToTx(sqlerr.CannotCommit.New("the result was read in a transaction that was rolled back"))
		}
	}
	s.tx, s.window = nil, nil
	s.forgetReads()
	s.committer.End()
	s.restore(tx.settingsBefore)
	if tx.producer != nil {
		tx.producer.Abort(ctx)
	}
	s.undoDefinitions(ctx, tx)
	if s.queue != nil {
		return s.queue.releaseAll()
	}
	return nil
}

// withProducer calls write with the producer that the statement's rows go to.
func (st *statement) withProducer(ctx context.Context, write func(produce.Producer) error) error {
	producers, tx := st.db.producers, st.session.tx
	switch {
	case tx != nil && tx.readsShare:
		return errShareInserts()
	case tx != nil:
		if tx.producer == nil {
			tx.producer = producers.Begin(st.cfg.Writing, st.cfg.ClientID)
		}
		if tx.implicit {
			return write(notingProducer{tx})
		}
		return write(tx.producer)
	case st.cfg.Transactional:
		own := producers.Begin(st.cfg.Writing, st.cfg.ClientID)
		if err := write(own); err != nil {
			own.Abort(ctx)
			return err
		}
		return own.Commit(ctx, nil)
	}
	return write(producers.Producer(st.cfg.Writing, st.cfg.ClientID))
}

// atomic reports that the statement's rows are written all or none.
func (st *statement) atomic() bool {
	return st.session.tx != nil || st.cfg.Transactional || st.creating != nil
}

// joined is errors.Join, except that a lone error stays the *Error that it is.
func joined(err, later error) error {
	if err == nil || later == nil {
		return cmp.Or(err, later)
	}
	return errors.Join(err, later)
}
