package translate

import (
	"strings"

	"github.com/kafkasql/kafkasql/analytics/internal/storage"
	"github.com/kafkasql/kafkasql/internal/plan"
)

func direction(o plan.Order) string {
	words := " ASC"
	if o.Desc {
		words = " DESC"
	}
	if o.NullsFirst {
		return words + " NULLS FIRST"
	}
	return words + " NULLS LAST"
}

// orderBy writes an ORDER BY of expressions, each as key makes it.
func orderBy(order []plan.Order, key func(*plan.Expr) value) string {
	if len(order) == 0 {
		return ""
	}
	return " ORDER BY " + strings.Join(mapped(order, func(o plan.Order) string { return key(o.Expr).sql + direction(o) }), ", ")
}

func (w *writer) window(call *plan.More) string {
	over, sql := call.Over, ""
	if len(over.PartitionBy) > 0 {
		sql = "PARTITION BY " + joined(mapped(w.exprs(over.PartitionBy), w.key), ", ")
	}
	if order := w.numberingOrder(call); order != "" {
		return sql + " ORDER BY " + order // no frame changes a row's number
	}
	key := w.key
	if over.Unit == "RANGE" && (over.Start.Offset != nil || over.End.Offset != nil) {
		key = w.measurable
	}
	sql += orderBy(over.OrderBy, func(e *plan.Expr) value { return key(w.expr(e)) })
	if over.Unit == "" {
		return sql
	}
	bound := func(b plan.Bound) string {
		if b.Offset == nil {
			return b.Words
		}
		return w.measurable(w.expr(b.Offset)).sql + " " + b.Words
	}
	sql += " " + over.Unit + " BETWEEN " + bound(over.Start) + " AND " + bound(over.End)
	if over.Exclude != "" {
		sql += " EXCLUDE " + over.Exclude
	}
	return sql
}

// measurable returns v such that DuckDB can subtract it exactly. As a DOUBLE, a DECIMAL
// would drop rows at the edge of a frame.
func (w *writer) measurable(v value) value {
	switch {
	case storage.Loose(v.typ):
		return w.apply(fitRange, v).as(rangeType)
	case v.typ.IsExact():
		return v
	}
	return value{sql: w.native(v)}
}
