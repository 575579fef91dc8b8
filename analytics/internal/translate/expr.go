package translate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/analytics/internal/storage"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

func (w *writer) exprs(list []*plan.Expr) []value { return mapped(list, w.expr) }

func (w *writer) expr(e *plan.Expr) value {
	defer w.descend()()
	switch {
	case e.Kind == plan.Constant:
		return w.constant(*e.Value, e.Type)
	case w.isLeaf(e):
		return w.leaf(e)
	}
	r := w.route(e)
	var v value
	if r.inGo {
		v = w.cross(e).as(r.typ)
	} else {
		v = value{sql: w.operation(r.top, r.typ), typ: r.typ}
	}
	w.wrote(v.sql)
	return v
}

// operation writes the top of a scalar subtree in DuckDB's own SQL.
func (w *writer) operation(e *plan.Expr, typ sqltype.Type) string {
	if e.Kind == plan.And || e.Kind == plan.Or {
		return w.logic(e, func(term *plan.Expr) string { return w.expr(term).sql })
	}
	args := w.exprs(e.Args)
	switch {
	case e.Kind == plan.Case:
		var sql strings.Builder
		for pair := range slices.Chunk(args[:len(args)-1], 2) {
			sql.WriteString(" WHEN " + pair[0].sql + " THEN " + pair[1].as(typ).sql)
		}
		return "(CASE" + sql.String() + " ELSE " + args[len(args)-1].as(typ).sql + " END)"
	case e.Kind == plan.Coalesce:
		return "coalesce(" + joined(unify(args, toShow), ", ") + ")"
	case e.Kind == plan.In:
		args = append(args, mapped(constantsOf(e), func(x batch.Value) value { return w.constant(x, e.Args[0].Type) })...)
		args = unify(args, toCompare)
		return "(" + args[0].sql + " IN (" + joined(args[1:], ", ") + "))"
	case isComparison(e):
		return w.compare(e.Func.Name, args)
	}
	switch name := e.Func.Name; name {
	case "::":
		return args[0].as(typ).sql
	case "nullif":
		return fmt.Sprintf("(CASE WHEN %s THEN NULL ELSE %s END)", w.compare("=", args), args[0].sql)
	case "greatest", "least":
		return name + "(" + joined(unify(args, toShow), ", ") + ")"
	case "+", "-", "*":
		return arithmetic(name, args, typ)
	default:
		return fmt.Sprintf(tests[name], args[0].sql)
	}
}

func (w *writer) compare(op string, pair []value) string {
	return "(" + joined(mapped(unify(pair, toCompare), w.key), " "+op+" ") + ")"
}

// arithmetic writes a sum, difference or product of exact numbers.
func arithmetic(op string, pair []value, result sqltype.Type) string {
	if result.Is(batch.Bigint) {
		return "(" + joined(pair, " "+op+" ") + ")"
	}
	widened := mapped(pair, func(v value) value {
		if op == "*" {
			return v.as(storage.Fixed(int(result.Precision), int(v.typ.Scale)))
		}
		return v.as(result)
	})
	return stored(result, joined(widened, " "+op+" ")).sql
}

// isLeaf reports that Go cannot run the top of e, or that DuckDB has its value at hand.
func (w *writer) isLeaf(e *plan.Expr) bool {
	_, atHand := w.member(e)
	return atHand || !isScalar(e)
}

// leaf writes an expression that isLeaf.
func (w *writer) leaf(e *plan.Expr) value {
	switch e.Kind {
	case plan.ColumnRef:
		tab := w.tables[e.Column.Table]
		if tab.latest != nil {
			tab.latest.Mentioned[e.Column.Index] = true
		}
		v := tab.column(e.Column.Index)
		if tab.elements != nil && tab.elements[e.Column.Index] != nil {
			return tab.elements[e.Column.Index].field(v.sql, part{typ: v.typ.Base})
		}
		return v
	case plan.Call:
		v, _ := w.member(e)
		return v
	case plan.GroupKey:
		return w.keys[e.More.Key]
	case plan.Aggregate:
		return w.aggregates[e.More.Owner][e.Index]
	}
	v, known := w.leaves[e]
	if !known {
		v = w.newLeaf(e)
		w.wrote(v.sql)
		w.leaves[e] = v
	}
	return v
}

func (w *writer) newLeaf(e *plan.Expr) value {
	defer w.descend()()
	switch e.Kind {
	case plan.Windowed:
		return w.aggregate(e)
	case plan.Native:
		return w.nativeCall(e, w.exprs(e.Args), aggregation{writer: w})
	case plan.Unnest:
		if unnestsJSON(e) {
			return w.element(e)
		}
		array := w.expr(e.Args[0])
		return w.elementOf("unnest("+textsOf(array)+")", array.typ.Element())
	}
	if e.Kind == plan.Subquery {
		w.scalarQuery = e.More.Query
	}
	r := w.selection(e.More.Query)
	switch e.Kind {
	case plan.Subquery:
		return typed(r.types[0], "(%s)", r.sql)
	case plan.Exists:
		return typed(sqltype.Boolean, "(EXISTS (%s))", r.sql)
	case plan.ArrayOfRows:
		return w.arrayOf("ARRAY("+r.sql+")", r.types[0])
	}
	return w.quantified(e, r)
}

func (w *writer) quantified(e *plan.Expr, r relation) value {
	row := w.exprs(e.Args)
	r = w.reshape(r, func(i int, column value) value {
		pair := unify([]value{row[i], column}, toCompare)
		row[i] = w.key(pair[0])
		return w.key(pair[1])
	})
	quantifier := "ANY"
	if e.More.All {
		quantifier = "ALL"
	}
	return typed(sqltype.Boolean, "((%s) %s %s (%s))", joined(row, ", "), e.More.Name, quantifier, r.sql)
}
