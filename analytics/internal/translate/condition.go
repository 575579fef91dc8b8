package translate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/plan"
)

// DuckDB cannot look into a call of ours, and would join two whole tables before a call
// that tests both. So it sees the comparisons that it can join by, and only terms about
// the same tables share a call.

// maxJoinTerms is the most keys of joins that DuckDB sees in one condition.
const maxJoinTerms = 256

// condition writes a WHERE or an ON.
func (w *writer) condition(e *plan.Expr) string {
	defer w.descend()()
	switch {
	case e.Kind == plan.And || e.Kind == plan.Or && len(tablesOf(e)) > 1:
		return w.logic(e, w.condition)
	case canJoin(e):
		return w.compare(e.Func.Name, w.exprs(e.Args))
	}
	return w.expr(e).sql
}

// logic writes an AND or an OR. The terms that share a call run in their order, so
// that one can guard the next. write writes each of the others.
func (w *writer) logic(e *plan.Expr, write func(*plan.Expr) string) string {
	long := e.Weight() > maxNodes || w.route(e).nodes > maxNodes
	var groups [][]*plan.Expr
	places, joins := map[string]int{}, 0
	for _, term := range e.Args {
		tables := tablesOf(term)
		alone := isCostly(term) || !long && (len(tables) > 1 || w.route(term).crossings == 0)
		if e.Kind == plan.And && term.IsCall("=") && canJoin(term) && joins < maxJoinTerms {
			alone = true
			joins++
		}
		if alone {
			groups = append(groups, []*plan.Expr{term})
			continue
		}
		about := fmt.Sprint(tables)
		at, known := places[about]
		if !known {
			at, places[about] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[at] = append(groups[at], term)
	}
	op := " AND "
	if e.Kind == plan.Or {
		op = " OR "
	}
	return "(" + strings.Join(mapped(groups, func(group []*plan.Expr) string {
		if len(group) == 1 {
			return write(group[0])
		}
		return w.cross(e.WithArgs(group...)).sql
	}), op) + ")"
}

// canJoin reports that e compares values from different tables.
func canJoin(e *plan.Expr) bool {
	if !isComparison(e) {
		return false
	}
	left, right := tablesOf(e.Args[0]), tablesOf(e.Args[1])
	return left != nil && right != nil && !slices.Equal(left, right)
}

// tablesOf returns the sorted numbers of the tables that e reads. Groups count as
// one more table, and so do subqueries.
func tablesOf(e *plan.Expr) []int {
	const groups, subqueries = -1, -2
	var numbers []int
	var walk func(*plan.Expr)
	walk = func(e *plan.Expr) {
		switch {
		case e.Kind == plan.ColumnRef:
			numbers = append(numbers, e.Column.Table.Number)
		case e.Kind == plan.GroupKey || e.Kind == plan.Aggregate:
			numbers = append(numbers, groups)
			return
		case e.Query() != nil:
			numbers = append(numbers, subqueries)
		}
		for _, arg := range e.Args {
			walk(arg)
		}
	}
	walk(e)
	slices.Sort(numbers)
	return slices.Compact(numbers)
}
