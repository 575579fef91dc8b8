package engine

import (
	"context"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Report is statements that share one window of each topic, and are committed together.
type Report struct {
	session  *Session
	window   sharedWindow
	readings []*reading
	// ends has where the SELECTs have ended, by group.
	ends map[string]map[kafka.TP]kafka.Commit
}

// BeginReport makes the statements from now on part of a report, until its Commit.
func (s *Session) BeginReport() *Report {
	s.report = &Report{session: s, ends: map[string]map[kafka.TP]kafka.Commit{}}
	return s.report
}

// Empty reports that there is nothing to commit.
func (p *Report) Empty() bool { return len(p.readings) == 0 }

// Add takes in a read that has been read to its end and can be committed. It fails if an
// earlier one has ended elsewhere.
func (p *Report) Add(r *Result) error {
	r.deliverAll()
	group := r.ledger.Group
	if p.ends[group] == nil {
		p.ends[group] = map[kafka.TP]kafka.Commit{}
	}
	for _, end := range r.ledger.Positions() {
		earlier, ok := p.ends[group][end.TP]
		if ok && (earlier.Offset != end.Offset || earlier.Resume.Row != end.Resume.Row) {
			return sqlerr.CannotCommit.New("two reads of %s end at different places, offsets %d and %d, so a commit would pass rows that one has not seen",
				kafka.NamePartitions(end.TP), earlier.Offset, end.Offset).
				WithHint("nothing was committed; give them one window, without LIMIT or MaxMessages, or give each a group of its own")
		}
		p.ends[group][end.TP] = end
	}
	p.readings = append(p.readings, r.reading)
	return nil
}

// checkReported refuses a copy that its report could not commit, since the next run would
// write its rows again.
func (st *statement) checkReported(r *Result) error {
	if st.session.report == nil || st.copying() == nil {
		return nil
	}
	return r.refusal
}

// AddCopy takes in the read of the INSERT ... SELECT that has just ended, and reports whether there
// was one. Its rows are written, so its place counts wherever the SELECTs have ended.
func (p *Report) AddCopy() bool {
	r := p.session.current
	if r == nil || r.st.record != p.session.latest.Load() || r.st.copying() == nil || r.ledger == nil {
		return false
	}
	p.readings = append(p.readings, r.reading)
	return true
}

// Commit ends the report, and commits all its reads or none.
func (p *Report) Commit(ctx context.Context) error {
	s := p.session
	s.report = nil
	if s.tx != nil || len(p.readings) <= 1 {
		return p.commitEach(ctx)
	}
	if err := s.Begin(false); err != nil {
		return err
	}
	if err := p.commitEach(ctx); err != nil {
		return joined(err, s.Rollback(ctx))
	}
	return s.Commit(ctx)
}

func (p *Report) commitEach(ctx context.Context) error {
	for _, r := range p.readings {
		if _, err := p.session.committer.Commit(ctx, r.ledger, "", ""); err != nil {
			return err
		}
		p.session.noteCommit(r.topics...)
	}
	return nil
}
