package plan

import "slices"

// flatten makes one query of the root and the subqueries or CTEs under it, if those
// only filter and project one table. It reports whether it did.
func (b *binder) flatten(root *Select) bool {
	layers, ok := plainLayers(root)
	// Grouping sets must tell apart two columns that would become one expression.
	if !ok || root.GroupingSets != nil || slices.ContainsFunc(root.Exprs(), holdsQuery) || tooHeavy(root, layers) {
		return false
	}
	r := &rewriter{b: b}
	r.replace = func(e *Expr) *Expr {
		if e.Kind != ColumnRef || e.Column.Table.Scan != nil {
			return nil
		}
		inner := r.rewrite(e.Column.Table.inner().Outputs[e.Column.Index].Expr)
		if inner.Type != e.Type {
			inner = b.another(inner, int(inner.Pos))
			inner.Type = e.Type
		}
		return inner
	}
	// The inner conditions go first, since the outer ones may count on them as guards.
	var conditions []*Expr
	for _, layer := range slices.Backward(slices.Insert(layers, 0, root)) {
		if layer.Where != nil {
			conditions = append(conditions, r.rewrite(layer.Where))
		}
	}
	table := innermost(root)
	for _, place := range slices.Concat(root.placesBeforeGrouping(), listPlaces(root.Aggregates), root.placesAfterGrouping()) {
		*place = r.rewrite(*place)
	}
	if conditions != nil {
		root.Where = b.logic(And, spliced(And, conditions), int(conditions[0].Pos))
	}
	root.From, root.With, b.scans = table, nil, []*Scan{table.Scan}
	return true
}

// inner returns the query of a subquery or of a CTE that is not recursive, or nil.
func (t *Table) inner() *Select {
	switch {
	case t == nil:
		return nil
	case t.CTE != nil && t.CTE.Step == nil:
		return t.CTE.Query
	}
	return t.Query
}

func innermost(s *Select) *Table {
	for s.From.inner() != nil {
		s = s.From.inner()
	}
	return s.From
}

// plainLayers returns the queries between the root and its table, outermost first.
func plainLayers(root *Select) (layers []*Select, ok bool) {
	for s := root.From.inner(); s != nil; s = s.From.inner() {
		reorders := s.Distinct || s.DistinctOn != nil || s.OrderBy != nil || s.Limit != nil || s.Offset != nil
		if reorders || s.Grouped || slices.ContainsFunc(s.Exprs(), func(e *Expr) bool { return e.volatile || holdsQuery(e) || e.Has(Windowed, Unnest) }) {
			return nil, false
		}
		layers = append(layers, s)
	}
	table := innermost(root)
	return layers, layers != nil && table != nil && table.Scan != nil
}

func holdsQuery(e *Expr) bool { return e.Has(Subquery, Exists, ArrayOfRows, Quantified) }

// tooHeavy reports that flattening would repeat much work, as when each layer uses a
// column twice, or would nest the layers' expressions too deeply.
func tooHeavy(root *Select, layers []*Select) bool {
	const slack, growth, maxHeight = 1 << 12, 8, 10_000
	weights := map[*Expr]int{}
	var flatWeight func(e *Expr) int
	flatWeight = func(e *Expr) int {
		if e.Kind == ColumnRef && e.Column.Table.Scan == nil {
			return weights[e.Column.Table.inner().Outputs[e.Column.Index].Expr]
		}
		weight := 1
		for _, operand := range e.Operands() {
			weight = min(weight+flatWeight(operand), maxWeight)
		}
		return weight
	}
	nested, flat, height := 0, 0, 0
	for _, layer := range slices.Backward(slices.Concat([]*Select{root}, layers)) {
		tallest := 0
		for _, e := range layer.Exprs() {
			weights[e] = flatWeight(e)
			nested, tallest = nested+e.Weight(), max(tallest, e.Height())
			if layer == root || e == layer.Where {
				flat += weights[e]
			}
		}
		height += tallest
	}
	return flat >= min(slack+growth*nested, maxWeight) || height > maxHeight
}
