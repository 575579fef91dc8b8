package engine

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
)

// sharedWindow has several statements see the same messages, so that a commit after
// them passes none that only the last has seen. A nil one shares nothing.
type sharedWindow struct {
	hold fetch.Hold
	// uncommitted has the topics that were read since their last commit.
	uncommitted map[string]bool
	// repeatable keeps the window through commits too.
	repeatable bool
}

// ShareWindow has the reads of a named group share a window from one commit to the next, as
// they do in any transaction. With repeatable, all reads share one. Either holds until
// EndWindow, or the end of a transaction.
func (s *Session) ShareWindow(repeatable bool) {
	if s.window == nil {
		s.window = &sharedWindow{}
	}
	s.window.repeatable = repeatable
}

// EndWindow lets each statement fix its own window again.
func (s *Session) EndWindow() { s.window = nil }

// enterSharedWindow has the statement share the window that its session and its properties call for.
func (st *statement) enterSharedWindow() {
	st.window = st.sharedWindow()
	if st.window != nil {
		st.view.HoldMatches(st.window.hold.Matches)
	}
}

func (st *statement) sharedWindow() *sharedWindow {
	s := st.session
	switch {
	case st.cfg.Share:
		return nil
	case s.window != nil && (s.window.repeatable || st.cfg.ConsumerGroupID != ""):
		return s.window
	case s.report != nil:
		return &s.report.window
	}
	return nil
}

func (w *sharedWindow) held() *fetch.Hold {
	if w == nil {
		return nil
	}
	return &w.hold
}

func (w *sharedWindow) noteRead(topics []string) {
	if w == nil {
		return
	}
	if w.uncommitted == nil {
		w.uncommitted = map[string]bool{}
	}
	for _, topic := range topics {
		w.uncommitted[topic] = true
	}
}

// refreshLookUps ends the window of the tables that a join looks things up in, if the topics
// that it commits have none yet. Otherwise it would drop the rows whose partners came in between.
func (w *sharedWindow) refreshLookUps(committed, lookUps []string) {
	if w == nil || w.repeatable || !slices.ContainsFunc(committed, func(topic string) bool { return !w.uncommitted[topic] }) {
		return
	}
	w.hold.Release(func(topic string) bool { return w.uncommitted[topic] || !slices.Contains(lookUps, topic) })
}

// awaitsCommit reports that a topic besides these has been read and not committed.
func (w *sharedWindow) awaitsCommit(besides []string) bool {
	if w == nil {
		return false
	}
	for topic := range w.uncommitted {
		if !slices.Contains(besides, topic) {
			return true
		}
	}
	return false
}

// afterCommit passes on the outcome of a commit. One that has failed ends no window.
func (s *Session) afterCommit(err error, topics ...string) error {
	if err == nil {
		s.noteCommit(topics...)
	}
	return err
}

// noteCommit ends the window of some topics. It also ends that of the tables which joins look
// things up in, or the next messages would be joined with old ones.
func (s *Session) noteCommit(topics ...string) {
	w := s.window
	if w == nil || w.repeatable {
		return
	}
	for _, topic := range topics {
		delete(w.uncommitted, topic)
	}
	w.hold.Release(func(topic string) bool { return w.uncommitted[topic] })
}

// extendWindow lets the statements after a live read see what it has handed over.
func (r *Result) extendWindow() {
	if r.extends != nil && r.ledger != nil {
		r.extends.Extend(r.ledger.Positions(), !r.cfg.ReadUncommitted)
	}
}
