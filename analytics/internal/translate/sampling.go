package translate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/pgcatalog"
	"github.com/kafkasql/kafkasql/internal/plan"
)

// A catalog table that lists columns must sample each topic that it describes.
// To spare the others, a first query finds the topics that can matter: it joins
// a row for each topic to the cheap tables that the statement equates it with,
// under those of the statement's conditions that mention nothing else.

// sampling is what the writer gathers for those queries.
type sampling struct {
	describing []*Input // the tables that sample
	filters    []filter
	nullable   []*plan.Table // the sides that an outer join may fill with NULLs
}

// filter is a condition that holds wherever a row of one of some joined tables takes part.
type filter struct {
	condition *plan.Expr
	holdsFor  *plan.Table
}

// samples takes nil too.
func samples(scan *plan.Scan) bool {
	if scan == nil {
		return false
	}
	source, ok := scan.Source.(*pgcatalog.Table)
	return ok && source.Samples()
}

func (s *sampling) noteScan(in *Input) {
	if samples(in.Scan) {
		s.describing = append(s.describing, in)
	}
}

func (s *sampling) noteFilter(condition *plan.Expr, holdsFor *plan.Table) {
	switch {
	case condition == nil:
	case condition.Kind == plan.And:
		// DuckDB gets each term on its own, and leaving one out only samples more.
		for _, term := range condition.Args[:min(len(condition.Args), maxJoinTerms)] {
			s.noteFilter(term, holdsFor)
		}
	default:
		if implied := impliedInOutline(condition); implied != nil {
			s.filters = append(s.filters, filter{implied, holdsFor})
		}
	}
}

// impliedInOutline returns a condition that holds wherever e does and needs no sample, or
// nil. Clients ask for a result's columns by (attrelid = 1 AND attnum = 2) OR (...).
func impliedInOutline(e *plan.Expr) *plan.Expr {
	if e.Kind != plan.And && e.Kind != plan.Or {
		if e.Find(func(e *plan.Expr) bool { return e.Kind == plan.ColumnRef && needsSample(e.Column) }) != nil {
			return nil
		}
		return e
	}
	terms := slices.DeleteFunc(mapped(e.Args, impliedInOutline), func(term *plan.Expr) bool { return term == nil })
	switch {
	case e.Kind == plan.And:
		return plan.AllOf(terms)
	case len(terms) < len(e.Args):
		return nil
	}
	return e.WithArgs(terms...)
}

func needsSample(c *plan.Column) bool {
	return samples(c.Table.Scan) && !c.Table.Scan.Source.(*pgcatalog.Table).InOutline(c.Index)
}

// noteJoin notes that ON removes rows only from a side that the join does not keep whole.
func (s *sampling) noteJoin(t *plan.Table) {
	switch j := t.Join; j.Kind {
	case "INNER":
		s.noteFilter(j.On, t)
	case "LEFT":
		s.noteFilter(j.On, j.Right)
		s.nullable = append(s.nullable, j.Right)
	case "RIGHT":
		s.noteFilter(j.On, j.Left)
		s.nullable = append(s.nullable, j.Left)
	default:
		s.nullable = append(s.nullable, t)
	}
}

func (w *writer) planSampling() {
	for _, in := range w.sampling.describing {
		start := in.Scan.Table
		tables, conditions := w.sampling.connected(start)
		if conditions == nil {
			continue
		}
		subject := w.tables[start].column(in.Scan.Source.(*pgcatalog.Table).SubjectColumn())
		in.Subjects = fmt.Sprintf("SELECT DISTINCT %s FROM %s WHERE %s", subject.sql,
			strings.Join(mapped(tables, w.unsampled), ", "), strings.Join(mapped(conditions, w.condition), " AND "))
	}
}

// unsampled writes a table, or its outline if it samples.
func (w *writer) unsampled(t *plan.Table) string {
	i := slices.IndexFunc(w.sampling.describing, func(in *Input) bool { return in.Scan == t.Scan })
	if i < 0 {
		return w.tables[t].sql
	}
	in := w.sampling.describing[i]
	scan := &plan.Scan{Source: in.Scan.Source.(*pgcatalog.Table).Outline(), Bounds: narrow.All()}
	return w.input(&Input{Scan: scan, Names: in.Names, Types: in.Types}) + " AS " + w.tables[t].name
}

// connected returns start and the cheap tables and outlines equated with it, directly or not,
// with the conditions on them.
func (s *sampling) connected(start *plan.Table) (tables []*plan.Table, conditions []*plan.Expr) {
	tables = []*plan.Table{start}
	inside := func(t *plan.Table) bool { return slices.Contains(tables, t) }
	for grown := true; grown; {
		grown = false
		for _, f := range s.filters {
			if slices.Contains(conditions, f.condition) || !slices.ContainsFunc(f.holdsFor.Leaves(), inside) {
				continue
			}
			columns, ok := s.usable(f.condition, start)
			outside := slices.DeleteFunc(columns, func(c *plan.Column) bool { return inside(c.Table) })
			if !ok || len(outside) > 1 || len(outside) == 1 && !equatesColumns(f.condition) {
				continue
			}
			if len(outside) == 1 {
				tables = append(tables, outside[0].Table)
			}
			conditions, grown = append(conditions, f.condition), true
		}
	}
	return tables, conditions
}

// usable returns the columns of a condition, if it can be tested before start is sampled.
// It must reject the NULLs that an outer join would give for a topic left out.
func (s *sampling) usable(condition *plan.Expr, start *plan.Table) (columns []*plan.Column, ok bool) {
	var r reach
	r.expr(condition)
	nullWithStart := func(t *plan.Table) bool {
		return slices.ContainsFunc(s.nullable, func(side *plan.Table) bool {
			return slices.Contains(side.Leaves(), start) && slices.Contains(side.Leaves(), t)
		})
	}
	unusable := func(c *plan.Column) bool {
		isCostly := needsSample(c) || !samples(c.Table.Scan) && !isCheap(c.Table)
		return isCostly || nullWithStart(c.Table) && !rejectsNull(condition, c.Table)
	}
	return r.columns, !r.costly && !slices.ContainsFunc(r.columns, unusable)
}

// isCheap reports that a table stands on its own, and reads only cheap tables of the catalog.
func isCheap(t *plan.Table) bool {
	var r reach
	r.table(t)
	return !r.costly && len(r.columns) == 0
}

// reach is what a part of a query depends on.
type reach struct {
	own     []*plan.Table
	columns []*plan.Column // of other tables
	// costly is set by a topic, a CTE, a table that samples, and what would not be the same twice.
	costly bool
}

func (r *reach) expr(e *plan.Expr) {
	if e == nil {
		return
	}
	before := len(r.columns)
	switch {
	case e.Kind == plan.ColumnRef && !slices.Contains(r.own, e.Column.Table):
		r.columns = append(r.columns, e.Column)
	case e.Kind == plan.GroupKey:
		r.expr(e.More.Key)
	case e.Query() != nil:
		r.query(e.Query())
	}
	r.exprs(e.Operands())
	ofOuterGroups := (e.Kind == plan.GroupKey || e.Kind == plan.Aggregate) && len(r.columns) > before
	r.costly = r.costly || e.Volatile() || ofOuterGroups
}

func (r *reach) exprs(list []*plan.Expr) {
	for _, e := range list {
		r.expr(e)
	}
}

func (r *reach) query(s *plan.Select) {
	if s.From != nil {
		r.table(s.From)
	}
	r.exprs(s.Exprs())
}

func (r *reach) table(t *plan.Table) {
	r.own = append(r.own, t)
	switch {
	case t.Scan != nil:
		source, inCatalog := t.Scan.Source.(*pgcatalog.Table)
		r.costly = r.costly || !inCatalog || source.Samples()
	case t.CTE != nil:
		r.costly = true
	case t.Query != nil:
		r.query(t.Query)
	case t.SetOp != nil:
		r.query(t.SetOp.Left)
		r.query(t.SetOp.Right)
	case t.Join != nil:
		r.table(t.Join.Left)
		r.table(t.Join.Right)
		r.expr(t.Join.On)
	}
	r.exprs(slices.Concat(t.Series, slices.Concat(t.Values...)))
}

// columnOf returns the column that e is, or is converted from, or nil.
func columnOf(e *plan.Expr) *plan.Column {
	for e.Kind == plan.Call && len(e.Args) == 1 && !e.Func.SeesNulls {
		e = e.Args[0]
	}
	return e.Column
}

func equatesColumns(e *plan.Expr) bool {
	return e.IsCall("=") && columnOf(e.Args[0]) != nil && columnOf(e.Args[1]) != nil
}

// rejectsNull reports that a condition is plainly never true where the table's columns are NULL.
func rejectsNull(e *plan.Expr, t *plan.Table) bool {
	if e.Kind == plan.Or {
		return !slices.ContainsFunc(e.Args, func(term *plan.Expr) bool { return !rejectsNull(term, t) })
	}
	isOwn := func(arg *plan.Expr) bool { return columnOf(arg) != nil && columnOf(arg).Table == t }
	return (e.Kind == plan.In || e.Kind == plan.Call && !e.Func.SeesNulls) && slices.ContainsFunc(e.Args, isOwn)
}
