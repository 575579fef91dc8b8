package exec

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/plan"
)

// Lacks returns what keeps a query from running here, such as "a join", or "".
func Lacks(q *plan.Query) string {
	s := q.Root
	if lacking := lacksTable(s.From); lacking != "" {
		return lacking
	}
	for _, e := range s.Exprs() {
		if found := e.Find(func(e *plan.Expr) bool { return lacksExpr(e) != "" }); found != nil {
			return lacksExpr(found)
		}
	}
	isVariable := func(e *plan.Expr) bool { return e != nil && e.Kind != plan.Constant }
	switch {
	case s.GroupingSets != nil:
		return "a grouping set"
	case s.DistinctOn != nil:
		return "DISTINCT ON"
	case isVariable(s.Limit) || isVariable(s.Offset):
		return "a LIMIT or OFFSET that is no constant"
	case slices.ContainsFunc(s.GroupBy, isArray) || slices.ContainsFunc(s.OrderBy, func(o plan.Order) bool { return isArray(o.Expr) }):
		return "grouping or sorting by an array"
	}
	return ""
}

func isArray(e *plan.Expr) bool { return !e.Type.Scalar() }

func lacksTable(t *plan.Table) string {
	switch {
	case t == nil, t.Rows != nil:
		return ""
	case t.Join != nil:
		return "a join"
	case t.SetOp != nil:
		return "a set operation"
	case t.CTE != nil:
		return "this WITH query"
	case t.Values != nil:
		return "VALUES of more than constants"
	case t.Scan == nil:
		return "this subquery or function in FROM"
	case t.Scan.Source.Latest():
		return "a latest table"
	}
	if catalog, ok := t.Scan.Source.(plan.CatalogSource); ok && catalog.Samples() {
		return "this table of PostgreSQL's catalog"
	}
	return ""
}

func lacksExpr(e *plan.Expr) string {
	switch e.Kind {
	case plan.Aggregate:
		switch {
		case aggregates[e.More.Name] == nil || e.More.Native:
			return "function " + e.More.Name
		case e.More.OrderBy != nil:
			return "an aggregate with ORDER BY"
		case len(e.Args) > 1 || slices.ContainsFunc(e.Args, isArray):
			return "an aggregate of rows or arrays"
		}
	case plan.Windowed:
		return "a window function"
	case plan.Native:
		return "function " + e.More.Name
	case plan.Unnest:
		return "a function that returns rows"
	case plan.Subquery, plan.Exists, plan.ArrayOfRows, plan.Quantified:
		return "a subquery"
	}
	return ""
}
