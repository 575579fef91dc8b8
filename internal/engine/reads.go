package engine

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/offsets"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// reading is what a commit needs of a result. The session keeps that of each topic's
// latest read, so it holds no rows and no plan.
type reading struct {
	// reads is set for a read of a topic. Then either refusal says why it cannot
	// be committed, or ledger is its tracker.
	reads   bool
	refusal error
	ledger  *offsets.Ledger
	// topics leaves out those that a join only looks things up in.
	topics []string
	// cfg is that of the statement.
	cfg *config.Config
	// blocking is set for an aggregate, a sort or analytics, which is committed only once ended.
	blocking bool
	// delivered is set once the last row has been handed over.
	delivered atomic.Bool
}

// complete reports that what the ledger holds has all been handed over.
func (r *reading) complete() bool { return !r.blocking || r.delivered.Load() }

func (r *reading) covers(topic string) bool {
	return slices.Contains(r.topics, topic) || r.ledger != nil && r.ledger.Covers(topic)
}

// beginRead forgets the reads that a new one replaces, whatever comes of it.
func (st *statement) beginRead(r *Result, topics []string) {
	s := st.session
	r.reads, r.topics, r.cfg = true, topics, new(st.cfg)
	s.current = nil
	if st.analyzing {
		return
	}
	for _, topic := range topics {
		delete(s.readings, topic)
	}
	st.window.noteRead(topics)
}

// keepRead makes a result the latest read, of all and of each of its topics.
func (s *Session) keepRead(r *Result) {
	s.current = r
	if r.st.analyzing {
		return
	}
	for _, topic := range r.topics {
		s.readings[topic] = r.reading
	}
}

func (s *Session) forgetRead(r *Result) {
	if s.current == r {
		s.current = nil
	}
	for _, topic := range r.topics {
		if s.readings[topic] == r.reading {
			delete(s.readings, topic)
		}
	}
}

func (s *Session) forgetReads() {
	s.current = nil
	clear(s.readings)
}

// CommitTopic commits what the latest read of a topic has handed over of it.
func (st *statement) CommitTopic(ctx context.Context, topic, metadata string) ([]kafka.Commit, error) {
	if st.cfg.Share {
		return nil, errShareCommit()
	}
	s := st.session
	latest, open, err := s.readOf(topic)
	if err != nil {
		return nil, err
	}
	if open != nil {
		open.deliverAll()
	}
	if err := st.checkCommit(latest); err != nil {
		return nil, err
	}
	// Another connection's result is open, so that connection still has its partitions.
	if open == nil || open.st.session == s {
		if err := s.committer.Regain(ctx, latest.cfg, latest.ledger, topic); err != nil {
			return nil, err
		}
	}
	done, err := s.committer.Commit(ctx, latest.ledger, topic, metadata)
	return done, s.afterCommit(err, topic)
}

// readOf returns the read that a commit of a topic means, and its result unless that is closed.
func (s *Session) readOf(topic string) (latest *reading, open *Result, err error) {
	latest = s.readings[topic]
	for _, r := range s.results {
		switch {
		case r.reading == latest:
			open = r
		case !r.open() || !r.covers(topic):
		case latest != nil:
			return nil, nil, errTwoResults()
		default:
			latest, open = r.reading, r
		}
	}
	if latest != nil {
		return latest, open, nil
	}
	if pooled := s.db.open.only(); s.client == nil && pooled != nil && pooled.covers(topic) {
		return pooled.reading, pooled, nil
	}
	none := errNoResult(s.client != nil, "commit")
	none.Message = fmt.Sprintf("this connection has no read of topic %q to commit", topic)
	return nil, nil, none
}

// refuseAfterSeek keeps an earlier read's commit from undoing a seek.
func (st *statement) refuseAfterSeek(topic string) {
	s := st.session
	refuse := func(r *reading) bool {
		moved := r != nil && r.ledger != nil && r.ledger.Group == st.groupID() && r.covers(topic)
		if moved {
			r.refusal = sqlerr.CannotCommit.New("SeekOffset has moved the group since the result was read, and a commit would undo that").
				WithHint("read again first")
		}
		return moved
	}
	refuse(s.readings[topic])
	for _, r := range append([]*Result{s.current}, s.results...) {
		if r != nil && refuse(r.reading) {
			r.commitAt = time.Time{}
		}
	}
	s.noteCommit(topic)
}
