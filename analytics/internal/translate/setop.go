package translate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

func (w *writer) setOperation(op *plan.SetOp) relation {
	left, right := w.selection(op.Left), w.selection(op.Right)
	types := make([]sqltype.Type, len(left.types))
	for i := range types {
		sides := []value{
			{typ: left.types[i], constant: op.Left.Outputs[i].Expr.Value},
			{typ: right.types[i], constant: op.Right.Outputs[i].Expr.Value},
		}
		types[i] = common(sides, toShow)
	}
	convert := func(i int, v value) value { return v.as(types[i]) }
	left, right = w.reshape(left, convert), w.reshape(right, convert)
	switch {
	case op.Op == "UNION" && op.All || !slices.ContainsFunc(types, needsKey):
		return combine(left, op.Op, op.All, right)
	case op.Op == "UNION":
		both := w.derived(combine(left, op.Op, true, right))
		return selecting("SELECT "+w.distinct(both), both.columns(), " FROM "+both.sql)
	}
	return w.matchByKeys(op, w.numbered(left), w.numbered(right))
}

func combine(left relation, op string, all bool, right relation) relation {
	if all {
		op += " ALL"
	}
	return relation{sql: "(" + left.sql + ") " + op + " (" + right.sql + ")", types: left.types}
}

// numbered gives the rows of r one more column, which counts those that are equal.
func (w *writer) numbered(r relation) table {
	tab := w.derived(r)
	number := typed(sqltype.Bigint, "row_number() OVER (PARTITION BY %s)", joined(mapped(tab.columns(), w.key), ", "))
	return w.derived(selecting("SELECT ", append(tab.columns(), number), " FROM "+tab.sql))
}

// matchByKeys writes an INTERSECT or EXCEPT of numbered rows that DuckDB cannot compare.
func (w *writer) matchByKeys(op *plan.SetOp, left, right table) relation {
	kind, last := "SEMI", len(left.types)-1
	if op.Op == "EXCEPT" {
		kind = "ANTI"
	}
	var on []string
	for i, c := range left.columns() {
		on = append(on, w.compare("is not distinct from", []value{c, right.column(i)}))
	}
	tail := fmt.Sprintf(" FROM %s %s JOIN %s ON %s", left.sql, kind, right.sql, strings.Join(on, " AND "))
	if !op.All {
		tail += " WHERE " + left.column(last).sql + " = 1"
	}
	return selecting("SELECT ", left.columns()[:last], tail)
}

func (w *writer) with(ctes []*plan.CTE) string {
	if len(ctes) == 0 {
		return ""
	}
	words := "WITH "
	entries := mapped(ctes, func(c *plan.CTE) string {
		name, r := w.newName(), w.selection(c.Query)
		if c.Step == nil {
			w.ctes[c] = relation{sql: name, types: r.types}
			return name + " AS (" + r.sql + ")"
		}
		words = "WITH RECURSIVE "
		// Each round may add digits, so DECIMALs are loose.
		w.ctes[c] = relation{sql: name, types: mapped(r.types, sqltype.Type.Plain)}
		loosen := func(_ int, v value) value {
			if c.All {
				return v.as(v.typ.Plain())
			}
			return w.canonical(v.as(v.typ.Plain()))
		}
		return name + " AS (" + combine(w.reshape(r, loosen), "UNION", c.All, w.reshape(w.selection(c.Step), loosen)).sql + ")"
	})
	return words + strings.Join(entries, ", ") + " "
}
