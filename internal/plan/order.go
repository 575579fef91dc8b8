package plan

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

// In PostgreSQL, a query over one sorted subquery, one function or VALUES gets the rows in
// that order, and people count on it. DuckDB keeps no order that is not asked for. So where
// the result depends on the order, this pass spells it out, and passes the keys up as columns
// that no name can reach.

// orderedAggregates give another value for the same rows in another order.
var orderedAggregates = []string{"array_agg", "string_agg", "first", "last"}

// orderedWindows do so too, and take no notice of frames and peers.
var orderedWindows = []string{"row_number", "ntile", "lag", "lead"}

// numbering says which rows are given numbers to sort by. That has a cost, and DuckDB keeps
// their order anyway unless the query is correlated.
type numbering uint8

const (
	noNumbers numbering = iota
	ofValues
	ofFunctionsToo
)

type orderer struct {
	*binder
	seen map[*Select]bool
	// correlated has the queries that read an outer row, or whose rows come from one that does.
	correlated map[*Select]bool
	// settled has the order of a query that cannot be found again once it is spelled out.
	settled map[*Select][]Order
}

func (b *binder) spellOrders(root *Select) {
	if b.tables > 1 {
		orderer{b, map[*Select]bool{}, map[*Select]bool{}, map[*Select][]Order{}}.visit(root, false)
	}
}

// visit takes the inner queries first. gathered is set for that of an ARRAY().
func (o orderer) visit(s *Select, gathered bool) {
	if o.seen[s] {
		return
	}
	o.seen[s] = true
	o.visitTable(s.From)
	o.visitExprs(s.Exprs()...)
	o.correlated[s] = o.correlated[s.From.inner()] || readsOuterRow(s)
	switch {
	case s.Grouped:
		o.orderAggregates(s)
		return
	case s.OrderBy != nil:
	case s.Limit != nil || s.Offset != nil:
		s.OrderBy = o.givenOrder(s, o.numberingFor(s, ofFunctionsToo))
	case gathered || s.DistinctOn != nil || slices.ContainsFunc(s.Exprs(), holdsQuery):
		s.OrderBy = o.givenOrder(s, o.numberingFor(s, ofValues))
	}
	o.orderWindows(s)
}

func (o orderer) numberingFor(s *Select, ifCorrelated numbering) numbering {
	if o.correlated[s] {
		return ifCorrelated
	}
	return noNumbers
}

// readsOuterRow looks at a query's own clauses, and at the arguments of its function or VALUES.
func readsOuterRow(s *Select) bool {
	exprs := slices.Concat(s.Exprs(), s.Aggregates)
	own := map[*Table]bool{}
	for _, t := range s.From.Leaves() {
		own[t], exprs = true, append(exprs, t.exprs()...)
	}
	isOuter := func(e *Expr) bool {
		return e.Kind == ColumnRef && !own[e.Column.Table] || !s.Grouped && (e.Kind == GroupKey || e.Kind == Aggregate)
	}
	return slices.ContainsFunc(exprs, func(e *Expr) bool { return e.Find(isOuter) != nil })
}

func (o orderer) visitTable(t *Table) {
	switch {
	case t == nil:
	case t.Join != nil:
		o.visitTable(t.Join.Left)
		o.visitTable(t.Join.Right)
		o.visitExprs(t.Join.On)
	case t.inner() != nil:
		o.visit(t.inner(), false)
	default:
		for _, side := range t.sides() {
			o.visit(side, false)
		}
		o.visitExprs(t.exprs()...)
	}
}

func (o orderer) visitExprs(exprs ...*Expr) {
	for _, e := range exprs {
		e.Find(func(e *Expr) bool {
			if e.Query() != nil {
				o.visit(e.Query(), e.Kind == ArrayOfRows)
			}
			return false
		})
	}
}

func (o orderer) orderAggregates(s *Select) {
	for i, e := range s.Aggregates {
		if e.More.OrderBy != nil || e.More.Distinct || !slices.Contains(orderedAggregates, e.More.Name) {
			continue
		}
		order := o.orderOf(s.From, o.numberingFor(s, ofValues))
		if order == nil {
			return
		}
		sorted := *e
		sorted.More = e.More.clone()
		sorted.More.OrderBy = order
		s.Aggregates[i] = o.add(&sorted, int(e.Pos))
	}
}

// orderWindows is for OVER (), which follows the order of the rows.
func (o orderer) orderWindows(s *Select) {
	follows := func(e *Expr) bool {
		return e.Kind == Windowed && e.More.Over.isPlain() && slices.Contains(orderedWindows, e.More.Name)
	}
	if !o.correlated[s] || !slices.ContainsFunc(s.Exprs(), func(e *Expr) bool { return e.Find(follows) != nil }) {
		return
	}
	order := o.orderOf(s.From, ofFunctionsToo)
	if order == nil {
		return
	}
	if passesOrder(s) {
		o.settled[s] = order
	}
	r := &rewriter{b: o.binder, replace: func(e *Expr) *Expr {
		if !follows(e) {
			return nil
		}
		sorted := *e
		sorted.More = e.More.clone()
		sorted.More.Over.OrderBy = order
		return o.add(&sorted, int(e.Pos))
	}}
	for _, place := range s.placesAfterGrouping() {
		*place = r.rewrite(*place)
	}
}

func (w *Window) isPlain() bool { return len(w.PartitionBy)+len(w.OrderBy) == 0 }

// passesOrder reports that a query gives some of the rows of its FROM, in their order.
func passesOrder(s *Select) bool {
	reorders := func(e *Expr) bool {
		return e.Kind == Unnest || e.Kind == Windowed && !e.More.Over.isPlain()
	}
	return !s.Grouped && !s.Distinct && !slices.ContainsFunc(s.Exprs(), func(e *Expr) bool { return e.Find(reorders) != nil })
}

// orderOf returns the order of a table's rows, by its own columns, or nil if it has none.
func (o orderer) orderOf(t *Table, n numbering) []Order {
	switch {
	case t == nil:
		return nil
	case t.Series != nil && n == ofFunctionsToo:
		return o.seriesOrder(t)
	case (t.Rows != nil || t.Values != nil) && n >= ofValues:
		return o.valuesOrder(t)
	case t.inner() == nil:
		return nil
	}
	keys := o.givenOrder(t.inner(), n)
	if keys == nil {
		return nil
	}
	return mapped(keys, func(key Order) Order {
		key.Expr = o.exposed(t, key.Expr)
		return key
	})
}

// givenOrder returns the order of a query's result, or nil if it has none.
func (o orderer) givenOrder(s *Select, n numbering) []Order {
	switch {
	case s.OrderBy != nil:
		return s.OrderBy
	case o.settled[s] != nil:
		return slices.Clone(o.settled[s])
	case passesOrder(s):
		return o.orderOf(s.From, n)
	case n == ofFunctionsToo:
		o.settled[s] = o.elementsOrder(s)
	}
	return slices.Clone(o.settled[s])
}

// elementsOrder is for a query without FROM that makes rows of some arrays.
func (o orderer) elementsOrder(s *Select) []Order {
	if s.From != nil || s.Blocks() {
		return nil
	}
	var arrays []Output
	plain := true
	for _, output := range s.Outputs {
		output.Expr.Find(func(e *Expr) bool {
			if e.Kind == Unnest {
				arrays = append(arrays, Output{Expr: e.Args[0]})
				plain = plain && !e.volatile && !e.Args[0].Has(Unnest, Windowed)
			}
			return false
		})
	}
	if arrays == nil || !plain {
		return nil
	}
	return []Order{{Expr: o.ordinal(arrays, int(arrays[0].Expr.Pos))}}
}

func (o orderer) seriesOrder(t *Table) []Order {
	step := t.Series[2]
	pos := int(step.Pos)
	x := o.columnRef(t.Columns[0], pos)
	if step.Kind == Constant {
		return []Order{{Expr: x, Desc: step.Value.Int < 0}}
	}
	if step.volatile || holdsQuery(step) {
		return nil
	}
	return []Order{{Expr: o.call("*", pos, x, o.convert(o.call("sign", pos, step), sqltype.Bigint))}}
}

// valuesOrder gives VALUES a column of the rows' numbers, unless it has that.
func (o orderer) valuesOrder(t *Table) []Order {
	if n := len(t.Columns); !t.Columns[n-1].hidden {
		t.Columns = append(t.Columns, &Column{Table: t, Name: unnamed, Type: sqltype.Bigint, Index: n, Slot: n, hidden: true})
		for i, row := range t.Values {
			t.Values[i] = append(slices.Clip(row), o.integer(int64(i), 0))
		}
		if t.Rows != nil {
			numbers := batch.Vector{Type: batch.Bigint}
			for i := range t.Rows.Len {
				numbers.AppendInt(int64(i))
			}
			t.Rows = &batch.Batch{Len: t.Rows.Len, Cols: append(slices.Clip(t.Rows.Cols), numbers)}
		}
	}
	return []Order{{Expr: o.columnRef(t.Columns[len(t.Columns)-1], 0)}}
}

// exposed returns a column of a subquery or CTE that has the value of one of its expressions.
func (o orderer) exposed(t *Table, e *Expr) *Expr {
	s := t.inner()
	i := slices.IndexFunc(s.Outputs, func(output Output) bool { return output.Expr.Equal(e) })
	if i < 0 {
		i, s.Outputs = len(s.Outputs), append(slices.Clip(s.Outputs), Output{unnamed, e})
	}
	// Another mention of a CTE may have added outputs too.
	for n := len(t.Columns); n <= i; n++ {
		t.Columns = append(t.Columns, &Column{Table: t, Name: unnamed, Type: s.Outputs[n].Expr.Type, Index: n, Slot: n, hidden: true})
	}
	return o.columnRef(t.Columns[i], int(e.Pos))
}

// IsSpread reports a query that only makes rows of some arrays, as a function in FROM does.
func (s *Select) IsSpread() bool {
	isOther := func(output Output) bool {
		return output.Expr.Kind != Unnest || output.Expr.Args[0].Has(Unnest, Windowed)
	}
	return s.From == nil && s.Where == nil && s.OnlyFilters() && len(s.Outputs) > 0 && !slices.ContainsFunc(s.Outputs, isOther)
}

// OnlyFilters reports that a query has no clause but its select list, FROM and WHERE.
func (s *Select) OnlyFilters() bool {
	return !s.Blocks() && s.With == nil && s.Qualify == nil && s.Limit == nil && s.Offset == nil
}
