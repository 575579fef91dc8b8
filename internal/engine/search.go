package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/exec"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/scan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/schema"
)

// How long a statement's window is searched for a name that no column has, and for a
// type that would make the statement valid, which is seldom there.
const (
	nameSearchTime = 3 * time.Second
	typeSearchTime = time.Second
)

// search is a look through the windows of a query that cannot be bound as it is.
type search struct {
	*binding
	windows []window
	// thorough goes on after a find. That spares an aggregate a third pass.
	thorough bool

	survey   table.Survey
	progress scan.Progress
	complete bool
}

// withUnknownNames looks for the fields that a query names and the samples lack.
func (b *binding) withUnknownNames(ctx context.Context, failed *boundQuery, failure error) (*boundQuery, error) {
	if !failed.tables.learn() {
		return failed, failure
	}
	// With NULL for those names, the tree tells the windows.
	lenient, err := b.attempt(ctx, (*table.Table).Learns)
	if errors.Is(err, sqlerr.UnknownTable) || err == nil && lenient.tree.Assumed == nil {
		return failed, failure
	}
	if errors.Is(err, sqlerr.UnknownColumn) {
		return lenient, err
	}
	lenient.free()
	if err == nil && slices.ContainsFunc(lenient.tree.Assumed, lenient.tables.hides) {
		return failed, sqlerr.From(failure, sqlerr.UnknownColumn).WithHint("* leaves out hidden columns: name it in the subquery")
	}
	s := &search{binding: b, windows: b.windows(lenient), thorough: err == nil && readsAll(lenient.tree)}
	bound, err := s.run(ctx, nameSearchTime)
	isEmpty := func(t *table.Table) bool { return t.Blank() && !isLive(t.Config()) }
	if isUnknownName(err) && slices.ContainsFunc(bound.tables.topics, isEmpty) {
		bound, err = b.attempt(ctx, isEmpty)
	}
	if isUnknownName(err) && s.windows != nil {
		err = s.notFound(err)
	}
	return bound, err
}

// hides reports that a query's only table has the name as a hidden column.
func (q *queryTables) hides(name string) bool {
	if len(q.topics) != 1 {
		return false
	}
	columns := q.topics[0].Columns
	i, err := schema.Find(columns, name, false)
	return err == nil && columns[i].Hidden
}

func isUnknownName(err error) bool {
	return errors.Is(err, sqlerr.UnknownColumn) || errors.Is(err, sqlerr.UnknownTable)
}

func readsAll(tree *plan.Query) bool {
	root := tree.Root
	return root.Grouped || root.Distinct || root.OrderBy != nil && root.Limit == nil || exec.Lacks(tree) != ""
}

// mayFitOtherTypes reports an error that may be due to the type of an inferred column.
func (b *binding) mayFitOtherTypes(err error) bool {
	mayChange := func(referred *plan.Column) bool {
		c := referred.Origin()
		return c != nil && c.Watched && c.Doubt == "" && !c.Seen.Has(batch.Text)
	}
	return (errors.Is(err, sqlerr.TypeMismatch) || errors.Is(err, sqlerr.InvalidValue) || errors.Is(err, sqlerr.OutOfRange)) &&
		slices.ContainsFunc(b.referred[:], mayChange)
}

// withOtherTypes looks for the messages that would make a query valid, as an "n/a" among
// the prices does for price = 'n/a'.
func (b *binding) withOtherTypes(ctx context.Context, failed *boundQuery, failure error) (*boundQuery, error) {
	s := &search{binding: b, windows: b.windows(failed)}
	if bound, err := s.run(ctx, typeSearchTime); err == nil {
		return bound, nil
	}
	return failed, failure
}

// run returns the outcome of binding with all that it has found.
func (s *search) run(ctx context.Context, limit time.Duration) (*boundQuery, error) {
	_, err := s.recallFalls(ctx, s.windows)
	bound, failure := s.attempt(ctx, nil)
	if err != nil || failure == nil {
		return bound, err
	}
	reading, stop := context.WithTimeout(ctx, limit)
	defer stop()
	s.survey.Learned = make(chan struct{}, 1)
	ended := make(chan error, 1)
	go func() { ended <- s.read(reading) }()
	for {
		select {
		case <-s.survey.Learned:
			if s.thorough {
				continue
			}
			if trial, err := s.attempt(ctx, nil); err == nil {
				trial.free()
				stop()
			}
		case err := <-ended:
			s.st.record.progress.Add(s.progress.Stats())
			s.complete = err == nil
			bound, failure = s.attempt(ctx, nil)
			if failure != nil && err != nil && reading.Err() == nil {
				failure = err
			}
			return bound, cmp.Or(ctx.Err(), failure)
		}
	}
}

// read decodes every field of the windows, for what that teaches.
func (s *search) read(ctx context.Context) (err error) {
	defer sqlerr.Recover(&err)
	// Its failure must leave the statement's own account usable.
	account := s.st.session.budget.Open(ctx, s.st.cfg.MaxMemory, s.st.cfg.Timeout)
	defer account.Close()
	consumers := slices.Repeat([]scan.Consumer{discarder{}}, scan.Workers(account))
	for _, w := range s.windows {
		want := table.Want{
			Follows: true, Survey: &s.survey, Searches: true, TakesNewFields: true, Memory: account,
			OnNewField: func(string, string) error { return nil },
		}
		for i, c := range w.table.Columns {
			if c.Watched {
				want.Columns = append(want.Columns, i)
			}
		}
		w.spec.Memory = account
		o := s.st.scanOptions(w.table, w.spec, want)
		o.Progress = &s.progress
		opened, err := scan.Open(ctx, o)
		if err != nil {
			return err
		}
		if err := opened.Consume(ctx, consumers, nil); err != nil {
			return err
		}
	}
	return nil
}

type discarder struct{}

func (discarder) Consume(*batch.Batch) (int, error) { return 0, nil }

// notFound adds to the error for an unknown name how much was searched.
func (s *search) notFound(err error) error {
	if bad := s.survey.BadMessage(); bad != nil && !slices.ContainsFunc(s.windows, func(w window) bool { return len(w.table.Fields()) > 0 }) {
		return bad
	}
	stats := s.progress.Stats()
	searched := fmt.Sprintf("it is not in the sample, nor in the window's %d messages", stats.Messages)
	if !s.complete {
		searched = fmt.Sprintf("it is not in the sample, nor in the %d messages of the window's %d that could be searched in %v", stats.Messages, stats.Total, nameSearchTime)
	}
	e := sqlerr.From(err, sqlerr.UnknownColumn)
	hint := searched + "; to declare it, add WITH (Columns = 'name TYPE')"
	switch {
	case strings.HasSuffix(e.Hint, "?"):
		hint = e.Hint + " Otherwise " + hint
	case e.Hint != "":
		hint = e.Hint + "; " + hint
	}
	return e.WithHint("%s", hint)
}
