package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// openResults is a pool's open reads, for a CommitOffset that comes on another
// of its connections.
type openResults struct {
	mu      sync.Mutex
	results []*Result
	// overlapped is set for good once two were open at once: from then on a call
	// could meet another goroutine's result.
	overlapped bool
}

func (o *openResults) add(r *Result) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.results = append(o.results, r)
	o.overlapped = o.overlapped || len(o.results) > 1
}

func (o *openResults) remove(r *Result) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.results = slices.DeleteFunc(o.results, func(other *Result) bool { return other == r })
}

func (o *openResults) only() *Result {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.overlapped || len(o.results) != 1 {
		return nil
	}
	return o.results[0]
}

func errResultClosed() error { return sqlerr.NoResultSet.New("the result is closed") }

func errNoResult(client bool, what string) error {
	err := sqlerr.NoResultSet.New("this connection has no result to %s", what)
	if client {
		return err.WithHint("read a topic first; a result that fails, or is closed before its end, is forgotten")
	}
	return err.WithHint("run the SELECT and the CALL on one connection, from db.Conn or db.Begin; " +
		"a result that fails, or is closed before its end, is forgotten")
}

// Committable returns why CommitOffset would refuse the result, or nil.
func (r *Result) Committable() error {
	if !r.reads {
		return sqlerr.NoResultSet.New("the statement reads no topic, so it has nothing to commit")
	}
	return cmp.Or(r.refusal, r.st.session.allow(Read, "CommitOffset"))
}

// boundResult returns the result that CommitOffset means.
func (s *Session) boundResult() (*Result, error) {
	r := s.current
	for _, other := range s.results {
		if !other.open() || other == r {
			continue
		}
		if r != nil {
			return nil, sqlerr.CannotCommit.New("this connection has two results, so it is unclear which to commit").
				WithHint("close the one that is still open, or read each on a connection of its own")
		}
		r = other
	}
	if r == nil && s.client == nil {
		r = s.db.open.only()
	}
	if r == nil {
		return nil, errNoResult(s.client != nil, "commit")
	}
	return r, nil
}

// CommitResult commits the current result up to the last row handed over.
func (st *statement) CommitResult(ctx context.Context, metadata string) ([]kafka.Commit, error) {
	if st.cfg.Share {
		return nil, errShareCommit()
	}
	r, err := st.session.boundResult()
	if err != nil {
		return nil, err
	}
	if r.refusal != nil {
		return nil, r.refusal
	}
	// A group that the SELECT's own WITH chose goes before the connection's.
	if group := st.cfg.ConsumerGroupID; group != "" && group != r.ledger.group &&
		(group != st.session.cfg.ConsumerGroupID || r.ledger.group == st.session.group.id) {
		return nil, sqlerr.CannotCommit.New("the result was not read in group %q", group).
			WithHint("set ConsumerGroupId for the SELECT, whose group the commit goes to")
	}
	if !r.deferred {
		r.deliver(true)
	}
	if !r.complete() {
		return nil, sqlerr.CannotCommit.New("an aggregate or a sort can be committed only once it has ended").WithHint("read all its rows first")
	}
	return st.session.commitLedger(ctx, r.ledger, metadata, false)
}

// complete reports that what the ledger holds has all been handed over.
func (r *Result) complete() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.whole || r.delivered
}

func (r *Result) commitIfDue() error {
	if r.commitAt.IsZero() || time.Now().Before(r.commitAt) {
		return nil
	}
	if !r.deferred {
		r.deliver(false)
	}
	return r.autoCommit()
}

// autoCommit outlives the result's context: rows that count still count after a cancel.
func (r *Result) autoCommit() error {
	const shortestInterval = time.Millisecond
	defer func() { r.commitAt = time.Now().Add(max(r.st.cfg.AutoCommitInterval, shortestInterval)) }()
	if !r.complete() || r.st.db.alive.Err() != nil {
		return nil
	}
	return r.commitNews(context.WithoutCancel(r.ctx))
}

// commitNews is a commit that the caller has not asked for by name. With
// OnDataLoss=Continue, a topic that is gone does not end the read.
func (r *Result) commitNews(ctx context.Context) error {
	_, err := r.st.session.commitLedger(ctx, r.ledger, "", true)
	gone := errors.Is(err, consumergroup.ErrRecreated) || errors.Is(err, sqlerr.UnknownTable)
	if gone && r.st.cfg.ContinueOnDataLoss {
		r.st.notify("%s", sqlerr.From(err, sqlerr.CannotCommit).Message)
		return nil
	}
	return err
}

// commitLedger commits what has been handed over, or stages it in a transaction.
func (s *Session) commitLedger(ctx context.Context, l *ledger, metadata string, onlyNews bool) ([]kafka.Commit, error) {
	l.committing.Lock()
	defer l.committing.Unlock()
	marks := l.marks(onlyNews)
	for i := range marks {
		marks[i].Metadata = metadata
	}
	owned, lost := splitOwned(l.member, marks)
	done, err := s.commitMarks(ctx, l.group, l.member, l.query, owned)
	if errors.Is(err, sqlerr.PartitionLost) && s.tx == nil {
		// Some were lost while the commit was on its way.
		lost, err = append(lost, without(owned, done)...), nil
	}
	if err != nil {
		l.settle(done, nil)
		return done, err
	}
	l.settle(done, lost)
	if err := lostError(l.group, lost, s.tx != nil); err != nil {
		s.Fail()
		return done, err
	}
	return done, nil
}

func without(marks []mark, done []kafka.Commit) []mark {
	return slices.DeleteFunc(marks, func(m mark) bool {
		return slices.ContainsFunc(done, func(c kafka.Commit) bool { return c.TP == m.TP })
	})
}

// lostError is nil unless one of the lost partitions had rows to commit.
func lostError(group string, lost []mark, inTx bool) error {
	var names []string
	for _, m := range lost {
		if m.moved {
			names = append(names, fmt.Sprintf("%s[%d]", m.Topic, m.Partition))
		}
	}
	if names == nil {
		return nil
	}
	slices.Sort(names)
	err := sqlerr.PartitionLost.New("a rebalance of group %q took %s, which was not committed", group, strings.Join(names, ", "))
	if inTx {
		return err.WithHint("the transaction cannot commit: roll it back and read again")
	}
	return err.WithHint("its new owner reads those rows again; the other partitions were committed")
}

// commitMarks takes the query whose rows the marks follow, or zero for offsets given by hand.
func (s *Session) commitMarks(ctx context.Context, group string, member *consumergroup.Member, query queryKey, marks []mark) ([]kafka.Commit, error) {
	if len(marks) == 0 {
		return nil, nil
	}
	if member == nil {
		s.leaveIfIdle(group)
	}
	own, commits := group == s.group.id, commitsOf(marks)
	if own {
		if err := s.group.settle(ctx, s.db.client); err != nil {
			return nil, err
		}
	}
	if s.tx != nil {
		if own {
			marks = s.group.numbered(marks)
			s.tx.moves = append(s.tx.moves, move{query, s.held, commitsOf(marks)})
		}
		return commits, s.tx.stage(group, member, marks)
	}
	done, err := consumergroup.Commit(ctx, s.db.client, consumergroup.GroupCommit{Group: group, Member: member, Commits: commits})
	if own && len(done) > 0 {
		s.group.apply(move{query, s.held, done})
	}
	return done, err
}

// leaveIfIdle leaves a group that no read is using, since Kafka takes a commit
// from outside only while the group is empty.
func (s *Session) leaveIfIdle(group string) {
	for key, member := range s.members {
		if key.group == group && !s.busy(member) {
			member.Close()
			delete(s.members, key)
		}
	}
}

// busy reports that an open read or the transaction depends on the membership.
func (s *Session) busy(member *consumergroup.Member) bool {
	return s.tx.uses(member) ||
		slices.ContainsFunc(s.results, func(r *Result) bool { return r.open() && r.ledger != nil && r.ledger.member == member })
}

// CommitAt commits an offset that the caller names.
func (st *statement) CommitAt(ctx context.Context, c kafka.Commit) ([]kafka.Commit, error) {
	if st.cfg.Share {
		return nil, errShareCommit()
	}
	if err := st.view.CheckTopic(ctx, c.Topic); err != nil {
		return nil, err
	}
	// An offset past the end would skip messages yet to be written.
	ends, err := fetch.Resolve(ctx, st.db.client, c.Topic, []int32{c.Partition}, config.Point{Kind: config.Latest})
	if err != nil {
		return nil, err
	}
	if end := ends[c.TP]; c.Offset > end {
		return nil, sqlerr.InvalidArgument.New("the offset is past the partition's end, %d", end).In(c.Topic, c.Partition, c.Offset)
	}
	return st.commitGiven(ctx, c.Topic, []kafka.Commit{c})
}

// commitGiven commits as a member if the session holds all the partitions, and
// from outside the group if not. The commits are all in the topic.
func (st *statement) commitGiven(ctx context.Context, topic string, commits []kafka.Commit) ([]kafka.Commit, error) {
	group := st.groupID()
	origin, err := consumergroup.OriginIn(ctx, st.db.client, group, topic)
	if err != nil {
		return nil, err
	}
	member := st.session.members[memberKey{group, st.cfg.Singleton}]
	marks := make([]mark, len(commits))
	for i, c := range commits {
		c.Origin = origin
		marks[i] = mark{c, true}
		if member != nil && !member.Owns(c.TP, 0) {
			member = nil
		}
	}
	return st.session.commitMarks(ctx, group, member, queryKey{}, marks)
}

func (st *statement) groupID() string { return cmp.Or(st.cfg.ConsumerGroupID, st.session.group.id) }
