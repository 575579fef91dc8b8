package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/scan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// queryTables opens the tables of one query for the binder.
type queryTables struct {
	st *statement
	// snapshots has one for each scope once analytics has fixed the window, and may have one
	// for a source.
	snapshots map[string]*scan.Snapshot
	// opened has one source for a table, however often the query names it.
	opened map[string]plan.Source
	// topics are the tables of topics among them.
	topics []*table.Table
	// survey is for the scans of an aggregate, a sort or analytics.
	survey table.Survey
	// shapes and seen are those of the binding.
	shapes map[string]*table.Table
	seen   map[string]bool
	// blank is a table that has no message to take its columns from.
	blank *table.Table
	// assumes says that the tree has NULL for columns of that table.
	assumes bool
}

// blankError stops the planning of a consumer that can wait for a table's first message.
type blankError struct{ table *table.Table }

func (*blankError) Error() string { return "the table has no message yet" }

// Open resolves a table of the query.
func (q *queryTables) Open(ctx context.Context, ref *sqlparse.Table) (plan.Source, error) {
	return q.OpenWith(ctx, ref, nil)
}

// OpenWith resolves a table that stands in views, and takes their properties.
func (q *queryTables) OpenWith(ctx context.Context, ref *sqlparse.Table, properties []sqlparse.Argument) (plan.Source, error) {
	st := q.st
	if system := systemTable(ref); system != nil {
		return q.keep(system.Name, &systemSource{st: st, table: system}), nil
	}
	in, err := st.scopeOf(ref, properties)
	if err != nil {
		return nil, err
	}
	t, err := st.topicTableIn(ctx, in.view, ref)
	if err != nil {
		return nil, err
	}
	if err := st.checkRead(t); err != nil {
		return nil, err
	}
	if t.Blank() {
		if st.listening() {
			return nil, &blankError{t}
		}
		q.blank = t
	}
	if st.showsJSON(t) {
		t.Show(schema.JSON)
	}
	key := fmt.Sprint(t.Kind, t.Name, t.Topics, in.key)
	if source := q.opened[key]; source != nil {
		return source, nil
	}
	if in.cfg.Columns == st.cfg.Columns {
		t.Disown(q.seen)
	}
	if err := q.keepShape(t); err != nil {
		return nil, err
	}
	if copying := st.copying(); copying != nil {
		t.AddSpellings(copying.table)
		t.AddExactTimes(st.tellLostDigits)
	} else {
		t.AddExactTimes(nil)
	}
	q.topics = append(q.topics, t)
	return q.keep(key, &topicSource{st: st, tables: q, table: t, scope: in, key: key}), nil
}

func (q *queryTables) keepShape(t *table.Table) error {
	if q.shapes == nil {
		return nil
	}
	if earlier := q.shapes[t.Key()]; earlier != nil {
		return t.KeepShape(earlier)
	}
	return nil
}

// learn reports that some table has columns which follow the data.
func (q *queryTables) learn() bool { return slices.ContainsFunc(q.topics, (*table.Table).Learns) }

func (q *queryTables) keep(key string, source plan.Source) plan.Source {
	if q.opened == nil {
		q.opened = map[string]plan.Source{}
	}
	if q.opened[key] == nil {
		q.opened[key] = source
	}
	return q.opened[key]
}

// showsJSON reports that * includes _json, for want of any other column.
func (st *statement) showsJSON(t *table.Table) bool {
	return t.Blank() && isLive(t.Config()) && st.consumer == nil
}

// notify tells of what a tree's tables and columns have that is worth knowing.
func (q *queryTables) notify(tree *plan.Query) {
	q.assumes = tree.Assumed != nil
	if q.assumes {
		q.st.notify("%q has no message to take its columns from, so any column is NULL", q.blank.Name)
	}
	for _, use := range tree.Scans {
		t := topicTableOf(use.Table)
		if t == nil {
			continue
		}
		if use.Star && q.st.showsJSON(t) {
			q.st.notify("%q has no message to take its columns from, so this result has each row whole in _json", t.Name)
		}
		for _, column := range use.Used {
			if notice := t.Columns[column].Notice; notice != "" {
				q.st.notify("%s", notice)
			}
		}
	}
}

// want says what to decode of a table. star is set when the statement asked for every column.
func (q *queryTables) want(t *table.Table, columns []int, star bool) table.Want {
	st := q.st
	w := table.Want{Columns: columns, Memory: st.memory, Follows: t.Kind != table.Raw, AssumesBlank: q.assumes && t.Blank()}
	w.Identified = whyUncached(t.Config()) == ""
	if !star || st.showsJSON(t) {
		return w
	}
	w.TakesNewFields = q.shapes == nil
	w.OnNewField = func(topic, field string) error {
		st.tellOfNewField(topic, field)
		return nil
	}
	if st.copying() != nil {
		w.OnNewField = refuseNewField
	}
	return w
}

// explain adds to an error of the binder what only the engine knows.
func (q *queryTables) explain(err error) error {
	switch {
	case errors.Is(err, sqlerr.UnknownColumn) && q.blank != nil:
		return sqlerr.From(err, sqlerr.UnknownColumn).
			WithHint("%q has no message to take its columns from: select _json, or declare them with Columns", q.blank.Name)
	case errors.Is(err, sqlerr.NeedsAnalytics) && q.st.db.analytics == nil:
		return withImportHint(sqlerr.From(err, sqlerr.NeedsAnalytics))
	}
	return err
}

// topicTableOf returns nil unless a part of FROM is a scan of topics.
func topicTableOf(from *plan.Table) *table.Table {
	if from == nil || from.Scan == nil {
		return nil
	}
	if source, ok := from.Scan.Source.(*topicSource); ok {
		return source.table
	}
	return nil
}

// topicSource is a table of topics, which analytics reads through Scan.
type topicSource struct {
	st     *statement
	tables *queryTables
	table  *table.Table
	scope  scope
	key    string // in tables.opened
}

func (s *topicSource) Name() string             { return s.table.Name }
func (s *topicSource) Columns() []schema.Column { return s.table.Columns }
func (s *topicSource) Latest() bool             { return s.table.Kind == table.Latest }
func (s *topicSource) KeyColumns() []int        { return s.table.KeyColumns() }
func (s *topicSource) Spelling(column int) int  { return s.table.Spelling(column) }
func (s *topicSource) Checked(used []int) []int { return s.table.Checked(used) }

func (s *topicSource) spec(bounds narrow.Bounds) fetch.ReadSpec {
	snapshot := cmp.Or(s.tables.snapshots[s.key], s.tables.snapshots[s.scope.key], &scan.Snapshot{})
	return snapshot.Confine(s.st.readSpec(s.table, bounds), s.table.Kind)
}

func (s *topicSource) Size(ctx context.Context, bounds narrow.Bounds) (int64, error) {
	return fetch.Size(ctx, s.st.db.client, s.spec(bounds))
}

func (s *topicSource) scanOptions(columns []int, bounds narrow.Bounds, star bool) scan.Options {
	want := s.tables.want(s.table, columns, star)
	want.Survey = &s.tables.survey
	return s.st.scanOptions(s.table, s.spec(bounds), want)
}

func (s *topicSource) Scan(ctx context.Context, columns []int, bounds narrow.Bounds, star bool) (bridge.Scanner, error) {
	opened, err := scan.Open(ctx, s.scanOptions(columns, bounds, star))
	if err != nil {
		return nil, err
	}
	return opened.Scanner(), nil
}
