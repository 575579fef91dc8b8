package translate

import (
	"github.com/kafkasql/kafkasql/analytics/internal/storage"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

// sumDigits is the room that a sum has beyond its terms: for 10^10 of the largest.
const sumDigits = 10

// aggregation is one call of an aggregate or window function. Some become
// several of DuckDB's, each with the same clauses.
type aggregation struct {
	*writer
	filter   *plan.Expr
	distinct string
	order    string // within the parentheses
	tail     string // FILTER and OVER
}

func (a aggregation) of(name string, args ...value) string {
	return name + "(" + a.distinct + joined(args, ", ") + a.order + ")" + a.tail
}

// operand writes what is aggregated or sorted by. DuckDB would work it out even for the
// rows that FILTER drops, for which it may fail.
func (a aggregation) operand(e *plan.Expr) value {
	v := a.expr(e)
	if a.filter == nil || a.filter.Volatile() || len(e.Args) == 0 {
		return v
	}
	return typed(v.typ, "(CASE WHEN %s THEN %s END)", a.expr(a.filter).sql, v.sql)
}

func (w *writer) aggregate(e *plan.Expr) value {
	call, a := e.More, aggregation{writer: w, filter: e.More.Filter}
	args := mapped(e.Args, a.operand)
	if call.Filter != nil {
		a.tail = " FILTER (WHERE " + w.expr(call.Filter).sql + ")"
	}
	if call.Over != nil {
		a.tail += " OVER (" + w.window(call) + ")"
	}
	if call.WithinGroup {
		return a.withinGroup(e, args)
	}
	a.order = orderBy(call.OrderBy, func(e *plan.Expr) value { return w.key(a.operand(e)) })
	if call.Distinct && call.Name != "min" && call.Name != "max" {
		a.distinct = "DISTINCT "
	}
	switch {
	case call.Native:
		if call.Distinct && len(args) > 0 {
			args[0] = w.canonical(args[0])
		}
		return w.nativeCall(e, args, a)
	case call.Name == "array_agg":
		return a.array(args[0], call)
	case call.Name == "string_agg":
		return a.joinTexts(args[0], args[1], call)
	}
	return a.byName(call.Name, e.Type.Plain(), args)
}

func (a aggregation) byName(name string, result sqltype.Type, args []value) value {
	switch name {
	case "count":
		return a.count(args...)
	case "sum":
		return a.sum(args[0])
	case "avg":
		return a.average(args[0])
	case "min", "max":
		if needsKey(args[0].typ) {
			name, args = "arg_"+name, append(args, a.key(args[0]))
		}
	case "arg_min", "arg_max":
		args[1] = a.key(args[1])
	case "lag", "lead":
		if len(args) == 3 {
			pair := unify([]value{args[0], args[2]}, toShow)
			args[0], args[2] = pair[0], pair[1]
		}
	case "mode":
		args[0] = a.canonical(args[0])
	}
	if result.Is(batch.Decimal) {
		result = args[0].typ
	}
	return value{sql: a.of(`"`+name+`"`, args...), typ: result}
}

func (a aggregation) count(args ...value) value {
	if a.distinct != "" {
		args = mapped(args, a.key)
	}
	if len(args) > 1 {
		args = []value{{sql: "row(" + joined(args, ", ") + ")"}}
	}
	return value{sql: a.of("count", args...), typ: sqltype.Bigint}
}

// distinctOrder returns the order of what is DISTINCT. PostgreSQL sorts to find that,
// and reports count on the order.
func distinctOrder(call *plan.More) plan.Order {
	if len(call.OrderBy) > 0 {
		return call.OrderBy[0]
	}
	return plan.Order{}
}

// sortingDistinct makes a DISTINCT sort its values. DuckDB must be able to compare them.
func (a aggregation) sortingDistinct(x value, call *plan.More) aggregation {
	if a.distinct != "" && a.order == "" && call.Over == nil && x.constant == nil {
		a.order = " ORDER BY " + x.sql + direction(plan.Order{})
	}
	return a
}

func (a aggregation) array(x value, call *plan.More) value {
	if a.distinct == "" || !needsKey(x.typ) {
		return a.arrayOf(a.sortingDistinct(x, call).of("list", x), x.typ)
	}
	a.order = ""
	array := a.arrayOf(a.of("list", x), x.typ)
	return a.apply(sortedDistinct(array.typ, distinctOrder(call)), array)
}

func (a aggregation) joinTexts(x, separator value, call *plan.More) value {
	if separator.isNull() {
		separator.sql = "''"
	}
	a = a.sortingDistinct(x, call)
	if a.order != "" {
		return value{sql: a.of("string_agg", x, separator), typ: sqltype.Text}
	}
	// DuckDB's string_agg notes a larger buffer before it has one. If it gets none while
	// it joins the threads' texts, the next thread writes past the end of the old.
	return typed(sqltype.Text, "list_aggr(%s, 'string_agg', %s)", a.of("list", x), separator.sql)
}

func (a aggregation) sum(x value) value {
	whole, scale, fixed := digits(x.typ)
	result := storage.Fixed(whole+sumDigits+scale, scale)
	switch {
	case x.typ.Is(batch.Double):
		return a.ofDoubles("sum", x)
	case x.typ.Is(batch.Interval) && a.distinct != "":
		fail(sqlerr.Unsupported.New("analytics cannot add up DISTINCT intervals").WithHint("select them DISTINCT in a subquery"))
	case x.typ.Is(batch.Interval):
		months, days, micros := intervalParts(x)
		return typed(x.typ, "(to_months(CAST(%s AS INTEGER)) + to_days(CAST(%s AS INTEGER)) + to_microseconds(CAST(%s AS BIGINT)))",
			a.of("sum", months), a.of("sum", days), a.of("sum", micros))
	case fixed && !storage.Loose(result):
		return stored(result, a.of("sum", x))
	}
	x = x.as(sqltype.Decimal)
	if a.distinct != "" {
		return a.apply(sumOfArray, a.array(x, &plan.More{}))
	}
	// DuckDB adds up runs of the digits as integers, which we put together again.
	record := a.spread(limbsOf, storage.Limbs, spreadLimbs, x)
	field := func(i int) value { return typed(sqltype.Bigint, "(%s).%s", record, storage.FieldName(i)) }
	parts := []value{{sql: a.of("max", field(0)), typ: sqltype.Bigint}}
	for i := range limbCount {
		parts = append(parts, stored(sqltype.Text, a.of("sum", field(1+i))))
	}
	return a.apply(joinLimbs, parts...)
}

// ofDoubles fails where DuckDB would let finite terms add up to infinity.
func (a aggregation) ofDoubles(name string, x value) value {
	largest := a.of("max", typed(x.typ, "abs(%s)", x.sql))
	return a.apply(checkSum, value{sql: a.of(name, x), typ: x.typ}, value{sql: largest, typ: x.typ})
}

func (a aggregation) average(x value) value {
	if x.typ.Is(batch.Double) {
		return a.ofDoubles("avg", x)
	}
	// The sum of no rows is NULL, so this never divides by zero.
	sum := a.sum(x)
	divide := resolve("/", sum.typ, sqltype.Bigint)
	return a.apply(divide, sum, a.count(x).as(divide.Arg(1)))
}

func (a aggregation) withinGroup(e *plan.Expr, args []value) value {
	x, order := args[len(args)-1], direction(e.More.OrderBy[0])
	if e.More.Name == "mode" {
		// Given its values in order, DuckDB too picks the first of the most frequent.
		a.order = " ORDER BY " + a.key(x).sql + order
		return value{sql: a.of("mode", a.canonical(x)), typ: x.typ}
	}
	if !x.typ.Scalar() {
		fail(sqlerr.Unsupported.New("%s cannot sort arrays", e.More.Name))
	}
	by, pick := x.sql, func(entry string) string { return entry }
	if storage.Loose(x.typ) {
		// The number rides behind its key, after a space that sorts below any digit.
		by = a.key(x).sql + " || ' ' || " + x.sql
		pick = func(entry string) string { return "split_part(" + entry + ", ' ', 2)" }
	}
	sql := e.More.Name + "(" + a.native(args[0]) + ") WITHIN GROUP (ORDER BY " + by + order + ")" + a.tail
	if args[0].typ.Array {
		return a.arrayOf(transform(sql, pick), x.typ)
	}
	return value{sql: pick(sql), typ: x.typ}
}
