package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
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

func errNoResult(client bool, what string) *sqlerr.Error {
	err := sqlerr.NoResultSet.New("this connection has no result to %s", what)
	if client {
		return err.WithHint("read a topic first; a result that fails, or is closed before its end, is forgotten")
	}
	return err.WithHint("run the SELECT and the CALL on one connection, from db.Conn or db.Begin; " +
		"a result that fails, or is closed before its end, is forgotten")
}

func errTwoResults() error {
	return sqlerr.CannotCommit.New("this connection has two results, so it is unclear which to commit").
		WithHint("close the one that is still open, or read each on a connection of its own")
}

// Committable returns why CommitOffset would refuse the result, or nil.
func (r *Result) Committable() error {
	if !r.reads {
		return sqlerr.NoResultSet.New("the statement reads no topic, so it has nothing to commit")
	}
	if r.st.cfg.Share {
		return errShareCommit()
	}
	return cmp.Or(r.refusal, r.st.session.allow(Read, "CommitOffset"))
}

// Disown is for a result that is no longer read, and whose rows may not all have reached the user.
// A commit of it is refused with why, and a share group gets its unsettled messages back.
func (r *Result) Disown(why error) error {
	r.refusal = why
	if q, ok := r.tracker.(*shareQueue); ok && !q.implicit {
		return q.releaseAll()
	}
	return nil
}

// boundResult returns the result that CommitOffset means.
func (s *Session) boundResult() (*Result, error) {
	r := s.current
	for _, other := range s.results {
		if !other.open() || other == r {
			continue
		}
		if r != nil {
			return nil, errTwoResults()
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
	r.deliverAll()
	if err := st.checkCommit(r.reading); err != nil {
		return nil, err
	}
	done, err := st.session.committer.Commit(ctx, r.ledger, "", metadata)
	return done, st.session.afterCommit(err, r.topics...)
}

func (st *statement) checkCommit(r *reading) error {
	if r.refusal != nil {
		return r.refusal
	}
	// The group that the SELECT's own WITH chose overrides the connection's, but not
	// one that the CALL names.
	group := st.cfg.ConsumerGroupID
	overridden := group == st.session.cfg.ConsumerGroupID && r.ledger.Group != st.session.committer.OwnID()
	if group != "" && group != r.ledger.Group && !overridden {
		return sqlerr.CannotCommit.New("the result was not read in group %q", group).
			WithHint("set ConsumerGroupId for the SELECT, whose group the commit goes to")
	}
	if !r.complete() {
		return sqlerr.CannotCommit.New("an aggregate, a sort or a join can be committed only once it has ended").WithHint("read all its rows first")
	}
	return nil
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

// autoCommit outlives the result's context, since a cancel does not take back the
// rows that were handed over.
func (r *Result) autoCommit() error {
	const shortestInterval = time.Millisecond
	defer func() { r.commitAt = time.Now().Add(max(r.st.cfg.AutoCommitInterval, shortestInterval)) }()
	if !r.complete() || r.st.db.alive.Err() != nil {
		return nil
	}
	return r.commitNew(context.WithoutCancel(r.ctx))
}

// commitNew is a commit that the caller has not asked for by name. With
// OnDataLoss=Continue, a topic that is gone does not end the read.
func (r *Result) commitNew(ctx context.Context) error {
	s := r.st.session
	err := s.afterCommit(s.committer.CommitNew(ctx, r.ledger), r.topics...)
	gone := errors.Is(err, consumergroup.ErrRecreated) || errors.Is(err, sqlerr.UnknownTable)
	if gone && r.st.cfg.ContinueOnDataLoss {
		r.st.notify("%s", sqlerr.From(err, sqlerr.CannotCommit).Message)
		return nil
	}
	return err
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
	done, err := st.session.committer.CommitGiven(ctx, st.groupID(), st.cfg.Singleton, c.Topic, []kafka.Commit{c})
	return done, st.session.afterCommit(err, c.Topic)
}

func (st *statement) groupID() string {
	return cmp.Or(st.cfg.ConsumerGroupID, st.session.committer.OwnID())
}
