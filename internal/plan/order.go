package plan

import (
	"slices"
)

// In PostgreSQL, a query over one sorted subquery, or over one function, gets the rows in
// that order, and people count on it. DuckDB keeps no order that is not asked for. So where
// the result depends on the order, this pass spells it out, and passes the keys up as columns
// that no name can reach.

// orderedAggregates give another value for the same rows in another order.
var orderedAggregates = []string{"array_agg", "string_agg", "first", "last"}

type orderer struct {
	*binder
	seen map[*Select]bool
}

func (b *binder) spellOrders(root *Select) {
	if b.tables > 1 {
		orderer{b, map[*Select]bool{}}.visit(root, false)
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
	switch {
	case s.Grouped:
		o.orderAggregates(s)
	case s.OrderBy != nil || !passesOrder(s):
	case s.Limit != nil || s.Offset != nil:
		s.OrderBy = o.orderOf(s.From, true)
	case gathered || s.DistinctOn != nil || slices.ContainsFunc(s.Exprs(), holdsQuery):
		s.OrderBy = o.orderOf(s.From, false)
	}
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
		order := o.orderOf(s.From, false)
		if order == nil {
			return
		}
		sorted := *e
		sorted.More = e.More.clone()
		sorted.More.OrderBy = order
		s.Aggregates[i] = o.add(&sorted, int(e.Pos))
	}
}

// passesOrder reports that a query gives some of the rows of its FROM, in their order.
func passesOrder(s *Select) bool {
	reorders := func(e *Expr) bool {
		return e.Kind == Unnest || e.Kind == Windowed && len(e.More.Over.PartitionBy)+len(e.More.Over.OrderBy) > 0
	}
	return !s.Grouped && !s.Distinct && !slices.ContainsFunc(s.Exprs(), func(e *Expr) bool { return e.Find(reorders) != nil })
}

// orderOf returns the order of a table's rows, by its own columns, or nil if it has none.
// The rows of a function count only with ofFunctions, since numbering them has a cost.
func (o orderer) orderOf(t *Table, ofFunctions bool) []Order {
	s := t.inner()
	var keys []Order
	switch {
	case t != nil && t.Series != nil && ofFunctions:
		return o.seriesOrder(t)
	case s == nil:
	case s.OrderBy != nil:
		keys = s.OrderBy
	case passesOrder(s):
		keys = o.orderOf(s.From, ofFunctions)
	case ofFunctions && s.IsSpread() && slices.ContainsFunc(s.Exprs(), varies):
		arrays := mapped(s.Outputs, func(output Output) Output { return Output{Expr: output.Expr.Args[0]} })
		keys = []Order{{Expr: o.ordinal(arrays, int(arrays[0].Expr.Pos))}}
	}
	if keys == nil {
		return nil
	}
	return mapped(keys, func(key Order) Order {
		key.Expr = o.exposed(t, key.Expr)
		return key
	})
}

// varies reports an expression of an outer row. DuckDB keeps the order of any other's rows.
func varies(e *Expr) bool { return e.Has(ColumnRef, GroupKey, Aggregate) }

func (o orderer) seriesOrder(t *Table) []Order {
	step := t.Series[2]
	if step.Kind != Constant || !slices.ContainsFunc(t.Series, varies) {
		return nil
	}
	return []Order{{Expr: o.columnRef(t.Columns[0], int(step.Pos)), Desc: step.Value.Int < 0}}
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
