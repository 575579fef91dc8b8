package translate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

// DuckDB runs a lateral join by joining on the values that the right side takes from the left.
// It would keep a copy of an array with each of its elements, which takes memory by the square
// of the array's length. So a join with the rows of an array is written as no join: the select
// list of a query over the left side unnests them.
//
// That takes a stack of queries, each of which adds columns to the one below. Their tables
// are flat: a column has a name that is its own in the whole statement, and no qualifier.

// spread is one such stack.
type spread struct {
	*writer
	sql string // an entry of FROM
	// For a left join: row numbers the rows on the left, first marks one row for each of
	// them, and matched is true where a row is an element that has passed the conditions.
	row, first, matched string
}

// spreadTables returns the tables of a right side that only filters and projects the rows of
// arrays, the innermost first. It returns nil for any other.
func spreadTables(t *plan.Table) []*plan.Table {
	if t == nil || t.Query == nil {
		return nil
	}
	s := t.Query
	if s.IsSpread() {
		return []*plan.Table{t}
	}
	inner := spreadTables(s.From)
	if inner == nil || !s.OnlyFilters() || slices.ContainsFunc(s.Exprs(), func(e *plan.Expr) bool { return e.Has(plan.Unnest, plan.Windowed) }) {
		return nil
	}
	return append(inner, t)
}

// outerColumns returns the columns of other tables that a table reads.
func outerColumns(t *plan.Table) []*plan.Column {
	var r reach
	r.table(t)
	return r.columns
}

// spreads reports a join that is written as a spread.
func (w *writer) spreads(j *plan.Join) bool {
	tables := spreadTables(j.Right)
	// The search for the topics to sample needs each table as it stands alone.
	if tables == nil || j.Kind != "INNER" && j.Kind != "LEFT" || w.samples {
		return false
	}
	left := j.Left.Leaves()
	return slices.ContainsFunc(outerColumns(tables[0]), func(c *plan.Column) bool { return slices.Contains(left, c.Table) })
}

// spreadJoin takes the terms of a WHERE that may be tested on the join's own rows.
func (w *writer) spreadJoin(j *plan.Join, where []*plan.Expr) string {
	tables := spreadTables(j.Right)
	if j.Kind == "INNER" {
		where = slices.Concat(termsOf(j.On), where)
	}
	s := w.flatten(j.Left, where)
	on := w.untested(j.On)
	if on != nil && on.Kind == plan.Constant && !on.IsNull() && on.Value.Int != 0 {
		on = nil
	}
	filters := on != nil || slices.ContainsFunc(tables, func(t *plan.Table) bool { return t.Query.Where != nil })
	if j.Kind == "LEFT" && filters {
		s.row = s.addColumn("row_number() OVER ()")
	}
	s.unnest(tables[0], j.Kind == "LEFT")
	for _, t := range tables[1:] {
		s.filter(t.Query.Where)
		s.addTable(t, mapped(t.Query.Outputs, func(o plan.Output) value { return s.ifMatched(w.expr(o.Expr)) }), nil)
	}
	s.filter(on)
	if s.row != "" {
		// An element that does not match stands for the row of NULLs, if there must be one.
		right := w.tables[j.Right]
		s.addTable(j.Right, mapped(right.columns(), s.ifMatched), right.elements)
		s.add(nil, fmt.Sprintf(" QUALIFY %s OR %s AND NOT bool_or(%[1]s) OVER (PARTITION BY %[3]s)", s.matched, s.first, s.row))
	}
	return s.sql
}

// flatten starts a stack with the columns of the left side.
func (w *writer) flatten(left *plan.Table, where []*plan.Expr) *spread {
	from := w.from(left, where)
	from += w.testFirst(left, where)
	columns := []string{"NULL AS " + w.newName()}
	for _, t := range left.Leaves() {
		tab := w.tables[t]
		flat := tab
		flat.flat = true
		for i := range tab.types {
			columns = append(columns, tab.column(i).sql+" AS "+flat.column(i).sql)
		}
		w.tables[t] = flat
		w.steps += len(tab.types)
	}
	return &spread{writer: w, sql: "(SELECT " + strings.Join(columns, ", ") + " FROM " + from + ") AS " + w.newName()}
}

// testFirst writes a WHERE of the terms about the left side alone, which DuckDB would not move
// down the stack. One may join its tables, or keep a value that is no array from being unnested.
func (w *writer) testFirst(left *plan.Table, where []*plan.Expr) string {
	numbers := mapped(left.Leaves(), func(t *plan.Table) int { return t.Number })
	var terms []*plan.Expr
	for _, term := range where {
		isOther := func(number int) bool { return !slices.Contains(numbers, number) }
		if !w.tested[term] && !term.Volatile() && !slices.ContainsFunc(tablesOf(term), isOther) {
			terms, w.tested[term] = append(terms, term), true
		}
	}
	if terms == nil {
		return ""
	}
	return " WHERE " + w.condition(plan.AllOf(terms))
}

// add puts a query on the stack.
func (s *spread) add(columns []string, tail string) {
	s.step()
	s.sql = "(SELECT " + strings.Join(slices.Insert(columns, 0, "*"), ", ") + " FROM " + s.sql + tail + ") AS " + s.newName()
}

func (s *spread) addColumn(sql string) (name string) {
	name = s.newName() + "_c"
	s.add([]string{sql + " AS " + name}, "")
	return name
}

// addTable makes some values the columns of a table. more are added by the same query.
func (s *spread) addTable(t *plan.Table, values []value, records []*elements, more ...string) {
	tab := table{name: s.newName(), flat: true, types: mapped(values, func(v value) sqltype.Type { return v.typ }), elements: records}
	for i, v := range values {
		more = append(more, v.sql+" AS "+tab.column(i).sql)
	}
	s.add(more, "")
	s.tables[t] = tab
}

// unnest adds the rows of a table that IsSpread. With outer, an empty array gives a row of NULLs.
func (s *spread) unnest(t *plan.Table, outer bool) {
	outputs := t.Query.Outputs
	values, records := make([]value, len(outputs)), make([]*elements, len(outputs))
	var lists, nonEmpty []string
	prefix := s.newName() + "_c"
	for i, o := range outputs {
		var list string
		name := prefix + strconv.Itoa(i)
		if unnestsJSON(o.Expr) {
			list, records[i] = s.jsonRecords(o.Expr)
			values[i] = value{sql: "unnest(" + name + ")", typ: o.Expr.Type}
		} else {
			array := s.expr(o.Expr.Args[0])
			list, values[i] = textsOf(array), s.elementOf("unnest("+name+")", array.typ.Element())
		}
		lists, nonEmpty = append(lists, list+" AS "+name), append(nonEmpty, "len("+name+") > 0")
	}
	s.add(lists, "")
	if !outer {
		s.addTable(t, values, records)
		return
	}
	s.matched, s.first = s.addColumn("coalesce("+strings.Join(nonEmpty, " OR ")+", false)"), s.newName()+"_c"
	// Lists that are unnested together are filled up with NULLs to the longest.
	s.addTable(t, values, records, "unnest([true]) AS "+s.first)
}

// filter applies a condition, which may be nil.
func (s *spread) filter(condition *plan.Expr) {
	switch {
	case condition == nil:
	case s.matched == "":
		s.add(nil, " WHERE "+s.condition(condition))
	default:
		s.matched = s.addColumn("coalesce(" + s.ifMatched(s.expr(condition)).sql + ", false)")
	}
}

// ifMatched gives NULL, and works nothing out, for the rows that a left join only keeps.
func (s *spread) ifMatched(v value) value {
	if s.matched == "" {
		return v
	}
	return typed(v.typ, "(CASE WHEN %s THEN %s END)", s.matched, v.sql)
}

// termsOf returns what a condition joins with AND. It may be nil.
func termsOf(condition *plan.Expr) []*plan.Expr {
	switch {
	case condition == nil:
		return nil
	case condition.Kind == plan.And:
		return condition.Args
	}
	return []*plan.Expr{condition}
}

// untested returns what testFirst has left of a condition, or nil.
func (w *writer) untested(where *plan.Expr) *plan.Expr {
	terms := termsOf(where)
	left := slices.DeleteFunc(slices.Clone(terms), func(term *plan.Expr) bool { return w.tested[term] })
	if len(left) == len(terms) {
		return where
	}
	// The query may be written again.
	for _, term := range terms {
		delete(w.tested, term)
	}
	return plan.AllOf(left)
}
