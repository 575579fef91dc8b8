package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
	"github.com/kafkasql/kafkasql/internal/kafka/produce"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// TxStatus is the state of a session's transaction.
type TxStatus uint8

// The states.
const (
	Idle TxStatus = iota
	InTx
	Failed
)

// transaction gathers INSERTs and offsets that take effect together.
type transaction struct {
	readOnly, failed bool
	readsShare       bool
	producer         *produce.Tx // nil until the first INSERT
	staged           map[string]*stagedGroup
	moves            []move // what is staged in the session's own group
	// written has the topics that it wrote while it was implicit.
	implicit bool
	written  map[string]bool
	// The session's settings after a rollback, and after a commit.
	settingsBefore, settingsAfter []config.Setting
}

type stagedGroup struct {
	member *consumergroup.Member
	marks  map[kafka.TP]mark
}

// TxStatus returns the state of the transaction.
func (s *Session) TxStatus() TxStatus {
	switch {
	case s.tx == nil:
		return Idle
	case s.tx.failed:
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
	s.tx = &transaction{readOnly: readOnly, staged: map[string]*stagedGroup{}, settingsBefore: s.settings, settingsAfter: s.settings}
	return nil
}

func errNoTx() error { return sqlerr.TxState.New("no transaction is in progress").WithCode("25P01") }

// Commit makes the transaction's rows and offsets take effect together. After
// an error none has, unless the error is an OutcomeUnknown.
func (s *Session) Commit(ctx context.Context) error {
	tx := s.tx
	if tx == nil {
		return errNoTx()
	}
	s.chooseCommitters()
	offsets, err := tx.offsets()
	if tx.failed {
		err = sqlerr.TxAborted.New("the transaction was rolled back, because one of its statements failed")
	}
	if err == nil && len(tx.moves) > 0 {
		err = s.group.settle(ctx, s.db.client)
	}
	if err != nil {
		return joined(err, s.Rollback(ctx))
	}
	err = s.commitTx(ctx, tx, offsets)
	s.group.conclude(tx.moves, err)
	if err != nil {
		tx.producer = nil // a failed commit has ended it
		return joined(err, s.Rollback(ctx))
	}
	s.tx = nil
	s.restore(tx.settingsAfter)
	if s.queue != nil {
		return s.queue.acceptImplicit(ctx)
	}
	return nil
}

func (s *Session) commitTx(ctx context.Context, tx *transaction, offsets []consumergroup.GroupCommit) error {
	producer := tx.producer
	if producer == nil {
		if len(offsets) == 0 {
			return nil
		}
		// Without a record it is no Kafka transaction, and still tells when the outcome is unknown.
		var err error
		if producer, err = s.db.producers.Begin(s.cfg.Writing, s.cfg.ClientID); err != nil {
			return err
		}
	}
	return producer.Commit(ctx, offsets)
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
	s.tx, s.current = nil, nil
	s.restore(tx.settingsBefore)
	var err error
	if tx.producer != nil {
		err = tx.producer.Abort(context.WithoutCancel(ctx))
	}
	if s.queue != nil {
		err = joined(err, s.queue.releaseAll())
	}
	return err
}

func (tx *transaction) uses(member *consumergroup.Member) bool {
	return tx != nil && slices.ContainsFunc(slices.Collect(maps.Values(tx.staged)), func(g *stagedGroup) bool { return g.member == member })
}

func (tx *transaction) stage(group string, member *consumergroup.Member, marks []mark) error {
	g := tx.staged[group]
	if g == nil {
		g = &stagedGroup{member: member, marks: map[kafka.TP]mark{}}
		tx.staged[group] = g
	}
	g.offerTo(member)
	if g.member != member {
		return sqlerr.DueToTx(sqlerr.TxState.New("a transaction cannot commit offsets of group %q both as a member and from outside", group).
			WithHint("commit them in separate transactions"))
	}
	for _, m := range marks {
		old := g.marks[m.TP]
		m.Lease = cmp.Or(m.Lease, old.Lease) // an offset given by name has none
		// Between two leases, another member may have handled the same rows.
		if old.moved && old.Lease != 0 && old.Lease != m.Lease {
			tx.failed = true
			return lostError(group, []mark{old}, true)
		}
		m.moved = m.moved || old.moved
		g.marks[m.TP] = m
	}
	return nil
}

// offerTo lets a member commit what was staged from outside the group, if it
// holds all of those partitions.
func (g *stagedGroup) offerTo(member *consumergroup.Member) {
	if g.member != nil || member == nil {
		return
	}
	for tp := range g.marks {
		if !member.Owns(tp, 0) {
			return
		}
	}
	g.member = member
}

// chooseCommitters deals with the groups that the session has joined since it
// staged their offsets from outside. Its own member would get those refused.
func (s *Session) chooseCommitters() {
	for group, g := range s.tx.staged {
		g.offerTo(s.members[memberKey{group, false}])
		g.offerTo(s.members[memberKey{group, true}])
		if g.member == nil {
			s.leaveIfIdle(group)
		}
	}
}

// stagedCommits returns a copy of the transaction's offsets, by group.
func (tx *transaction) stagedCommits() map[string]map[kafka.TP]kafka.Commit {
	if tx == nil || len(tx.staged) == 0 {
		return nil
	}
	commits := map[string]map[kafka.TP]kafka.Commit{}
	for group, g := range tx.staged {
		commits[group] = map[kafka.TP]kafka.Commit{}
		for tp, m := range g.marks {
			commits[group][tp] = m.Commit
		}
	}
	return commits
}

func (tx *transaction) offsets() ([]consumergroup.GroupCommit, error) {
	var offsets []consumergroup.GroupCommit
	for group, g := range tx.staged {
		owned, lost := splitOwned(g.member, slices.Collect(maps.Values(g.marks)))
		if err := lostError(group, lost, true); err != nil {
			return nil, sqlerr.From(err, sqlerr.PartitionLost).WithHint("the transaction was rolled back: read again")
		}
		if len(owned) > 0 {
			offsets = append(offsets, consumergroup.GroupCommit{Group: group, Member: g.member, Commits: commitsOf(owned)})
		}
	}
	return offsets, nil
}

// withProducer calls write with the producer that the statement's rows go to.
func (st *statement) withProducer(ctx context.Context, write func(produce.Producer) error) error {
	producers, tx := st.db.producers, st.session.tx
	switch {
	case tx != nil && tx.readsShare:
		return errShareInserts()
	case tx != nil:
		if tx.producer == nil {
			var err error
			if tx.producer, err = producers.Begin(st.cfg.Writing, st.cfg.ClientID); err != nil {
				return err
			}
		}
		if tx.implicit {
			return write(notingProducer{tx})
		}
		return write(tx.producer)
	case st.cfg.Transactional:
		own, err := producers.Begin(st.cfg.Writing, st.cfg.ClientID)
		if err != nil {
			return err
		}
		if err := write(own); err != nil {
			return joined(err, own.Abort(context.WithoutCancel(ctx)))
		}
		return own.Commit(ctx, nil)
	}
	producer, err := producers.Producer(st.cfg.Writing, st.cfg.ClientID)
	if err != nil {
		return err
	}
	return write(producer)
}

// atomic reports that the statement's rows are written all or none.
func (st *statement) atomic() bool { return st.session.tx != nil || st.cfg.Transactional }

// joined is errors.Join, except that a lone error stays the *Error that it is.
func joined(err, later error) error {
	if err == nil || later == nil {
		return cmp.Or(err, later)
	}
	return errors.Join(err, later)
}
