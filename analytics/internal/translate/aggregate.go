package translate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/analytics/internal/pgfunc"
	"github.com/kafkasql/kafkasql/analytics/internal/sqltype"
	"github.com/kafkasql/kafkasql/analytics/internal/syntax"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// sumDigits is the room that a sum has beyond its terms: for 10^10 of the largest.
const sumDigits = 10

// arities gives the least and most arguments of the aggregate and window
// functions that this file types itself.
var arities = map[string][2]int{
	"count": {0, 1}, "sum": {1, 1}, "avg": {1, 1}, "min": {1, 1}, "max": {1, 1}, "grouping": {1, 31},
	"bool_and": {1, 1}, "bool_or": {1, 1}, "every": {1, 1}, "string_agg": {2, 2}, "array_agg": {1, 1}, "list": {1, 1},
	"json_agg": {1, 1}, "jsonb_agg": {1, 1}, "json_object_agg": {2, 2}, "jsonb_object_agg": {2, 2},
	"percentile_cont": {1, 1}, "percentile_disc": {1, 1}, "mode": {0, 1},
	"any_value": {1, 1}, "first": {1, 1}, "last": {1, 1},
	"arg_min": {2, 2}, "arg_max": {2, 2}, "min_by": {2, 2}, "max_by": {2, 2},
	"row_number": {0, 0}, "rank": {0, 0}, "dense_rank": {0, 0}, "percent_rank": {0, 0}, "cume_dist": {0, 0},
	"ntile": {1, 1}, "lag": {1, 3}, "lead": {1, 3}, "first_value": {1, 1}, "last_value": {1, 1}, "nth_value": {2, 2},
}

var windowOnly = strings.Fields("row_number rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value nth_value")

func isAggregate(name string) bool {
	_, ok := arities[name]
	return ok
}

// aggregation is one call of an aggregate or window function. Some become
// several of DuckDB's, each with the same clauses.
type aggregation struct {
	*translator
	name     string
	pos      int
	distinct string
	order    string // within the parentheses
	tail     string // FILTER and OVER
}

func (a aggregation) of(function string, args ...value) string {
	return fmt.Sprintf("%s(%s%s%s)%s", function, a.distinct, joined(args, ", "), a.order, a.tail)
}

func (t *translator) aggregate(e *syntax.Expr, s *scope) value {
	call := e.Call
	switch {
	case s.clause != "" && (call.Over != nil || s.clause != having && s.clause != windowCall):
		code := map[bool]string{false: "42803", true: "42P20"}[call.Over != nil]
		fail(sqlerr.Syntax.New("%s cannot stand in %s", e.Text, s.clause).WithCode(code).At(e.Pos))
	case call.Over == nil && slices.Contains(windowOnly, e.Text):
		fail(sqlerr.Syntax.New("%s needs an OVER clause", e.Text).WithCode("42809").At(e.Pos))
	case call.Star != (e.Text == "count" && e.Args == nil):
		fail(sqlerr.Syntax.New("count takes * or an argument, and no other function takes *").At(e.Pos))
	}
	defer func(clause string, in bool, mark int) {
		if s.clause, s.inAggregate = clause, in; call.Over == nil {
			s.ungrouped = s.ungrouped[:mark]
		}
	}(s.clause, s.inAggregate, len(s.ungrouped))
	if call.Over != nil {
		s.clause, s.windowed = windowCall, true
	} else {
		s.clause, s.aggregated, s.inAggregate = "an aggregate", true, e.Text != "grouping"
	}

	a := aggregation{translator: t, name: e.Text, pos: e.Pos}
	var args []value
	if call.Distinct && e.Text == "count" && len(e.Args) == 1 && e.Args[0].Kind == syntax.Row {
		args = []value{typed(sqltype.Text, "row(%s)", joined(mapped(t.fields(e.Args[0], s), t.key), ", "))}
	} else {
		args = t.exprs(e.Args, s)
	}
	if arity, ok := arities[e.Text]; ok && (len(args) < arity[0] || len(args) > arity[1]) {
		fail(wrongArguments(e.Text, args, e.Pos))
	}
	if call.Filter != nil {
		a.tail = " FILTER (WHERE " + t.condition(call.Filter, s, "FILTER").sql + ")"
	}
	if call.Over != nil {
		a.tail += " OVER (" + t.window(call.Over, s, e.Pos) + ")"
	}
	if call.WithinGroup {
		return a.withinGroup(args, call.OrderBy, s)
	}
	if call.Distinct && len(args) > 0 {
		if a.distinct = "DISTINCT "; e.Text == "count" {
			args[0] = t.key(args[0])
		}
		args[0] = t.canonical(args[0])
	}
	a.order = t.orderBy(call.OrderBy, s, t.key)
	if call.Distinct && a.order == "" && call.Over == nil && (e.Text == "array_agg" || e.Text == "string_agg") &&
		!isConstant(args[0]) && t.key(args[0]).sql == args[0].sql {
		// PostgreSQL sorts to find what is distinct, and reports count on that order.
		a.order = " ORDER BY " + args[0].sql + direction(syntax.Order{})
	}
	return a.byName(args)
}

func (a aggregation) byName(args []value) value {
	if !isAggregate(a.name) {
		if !a.nativeAggregates(a.name, args, a.pos) {
			fail(sqlerr.Syntax.New("%s is not an aggregate or window function", a.name).WithCode("42809").At(a.pos))
		}
		return a.definedOnly(a.nativeCall(args), args)
	}
	if len(args) > 0 && a.name != "ntile" && !strings.HasPrefix(a.name, "bool") {
		args[0] = a.coerce(args[0], sqltype.Any, a.pos)
	}
	need := func(i int, typ sqltype.Type) {
		if i < len(args) {
			args[i] = a.need(args[i], typ, a.name, a.pos)
		}
	}
	switch a.name {
	case "ntile":
		need(0, sqltype.Bigint)
		fallthrough
	case "count", "row_number", "rank", "dense_rank":
		return typed(sqltype.Bigint, "%s", a.of(a.name, args...))
	case "grouping":
		return stored(sqltype.Bigint, a.of(a.name, args...))
	case "percent_rank", "cume_dist":
		return typed(sqltype.Double, "%s", a.of(a.name))
	case "sum":
		return a.sum(args[0])
	case "avg":
		return a.average(args[0])
	case "min", "max":
		if key := a.key(args[0]); key.sql != args[0].sql {
			return typed(args[0].typ, "%s", a.of("arg_"+a.name, args[0], key))
		}
	case "bool_and", "bool_or", "every":
		need(0, sqltype.Boolean)
		return boolean("%s", a.of(strings.Replace(a.name, "every", "bool_and", 1), args...))
	case "string_agg":
		need(0, sqltype.Text)
		need(1, sqltype.Text)
		if args[1].isNull() {
			args[1] = a.text("")
		}
		if a.order == "" {
			// DuckDB's string_agg notes a larger buffer before it has one. If it gets none while
			// it joins the threads' texts, the next thread writes past the end of the old.
			return typed(sqltype.Text, "list_aggr(%s, 'string_agg', %s)", a.of("list", args[0]), args[1].sql)
		}
	case "array_agg", "list":
		refuseNested(args[0], a.pos)
		return typed(args[0].typ.ArrayOf(), "%s", a.of("list", args...))
	case "json_agg", "jsonb_agg":
		return a.apply(pgfunc.JoinJSON, a.pos, typed(sqltype.Texts, "%s", a.of("list", a.toJSON(args[0], a.pos))), a.text(", "))
	case "json_object_agg", "jsonb_object_agg":
		keys, values := a.of("list", a.toText(args[0], a.pos)), a.of("list", a.toJSON(args[1], a.pos))
		return a.apply(pgfunc.ZipJSON, a.pos, typed(sqltype.Texts, "%s", keys), typed(sqltype.Texts, "%s", values))
	case "arg_min", "arg_max", "min_by", "max_by":
		args[1] = a.key(args[1])
	case "lag", "lead", "nth_value":
		if need(1, sqltype.Bigint); len(args) == 3 {
			pair := a.unify([]value{args[0], args[2]}, toShow, a.name, a.pos)
			args[0], args[2] = pair[0], pair[1]
		}
	case "mode":
		if len(args) == 1 {
			args[0] = a.canonical(args[0])
			break
		}
		fallthrough
	case "percentile_cont", "percentile_disc":
		fail(sqlerr.Syntax.New("%s needs WITHIN GROUP (ORDER BY ...)", a.name).WithCode("42883").At(a.pos))
	}
	return typed(args[0].typ, "%s", a.of(`"`+a.name+`"`, args...))
}

// spreads gives the sums of squares that a statistic divides by.
var spreads = map[string][]string{"corr": {"regr_sxx", "regr_syy"}, "regr_slope": {"regr_sxx"}}

// definedOnly gives NULL, as PostgreSQL does, where DuckDB gives NaN for values that do not vary.
func (a aggregation) definedOnly(v value, args []value) value {
	for _, a.name = range spreads[a.name] {
		v = typed(v.typ, "(CASE WHEN %s <> 0 THEN %s END)", a.nativeCall(args).sql, v.sql)
	}
	return v
}

func (a aggregation) sum(x value) value {
	whole, scale, exact := x.digits()
	result := sqltype.Fixed(whole+sumDigits+scale, scale)
	switch {
	case x.typ.Is(batch.Double):
		return a.ofDoubles("sum", x)
	case x.typ.Is(batch.Interval) && a.distinct == "":
		months, days, micros := intervalParts(x)
		return typed(x.typ, "(to_months(CAST(%s AS INTEGER)) + to_days(CAST(%s AS INTEGER)) + to_microseconds(CAST(%s AS BIGINT)))",
			a.of("sum", months), a.of("sum", days), a.of("sum", micros))
	case !x.typ.IsExact():
		fail(wrongArguments(a.name, []value{x}, a.pos))
	case exact && !result.Loose():
		return stored(result, a.of("sum", x))
	}
	x = a.coerce(x, sqltype.Decimal, a.pos)
	if a.distinct != "" {
		return a.apply(pgfunc.SumList, a.pos, typed(sqltype.Texts, "%s", a.of("list", x)))
	}
	// DuckDB adds up runs of the digits as integers, which we put together again.
	parts := []value{typed(sqltype.Bigint, "%s", a.of("max", a.apply(pgfunc.Lookup("scale"), a.pos, x)))}
	for limb := range pgfunc.Limbs {
		parts = append(parts, stored(sqltype.Text, a.of("sum", a.apply(pgfunc.Limb, a.pos, x, a.integer(limb)))))
	}
	return a.apply(pgfunc.JoinLimbs, a.pos, parts...)
}

// ofDoubles fails where DuckDB would let finite terms add up to infinity.
func (a aggregation) ofDoubles(function string, x value) value {
	largest := a.of("max", typed(x.typ, "abs(%s)", x.sql))
	return a.apply(pgfunc.CheckSum, a.pos, typed(x.typ, "%s", a.of(function, x)), typed(x.typ, "%s", largest))
}

func (a aggregation) average(x value) value {
	if x.typ.Is(batch.Double) {
		return a.ofDoubles("avg", x)
	}
	// The sum of no rows is NULL, so this never divides by zero.
	return a.operator("/", []value{a.sum(x), typed(sqltype.Bigint, "%s", a.of("count", x))}, a.pos)
}

func (a aggregation) withinGroup(args []value, order []syntax.Order, s *scope) value {
	percentile := strings.HasPrefix(a.name, "percentile_")
	if len(order) != 1 || !percentile && (a.name != "mode" || len(args) > 0) {
		fail(sqlerr.Unsupported.New("WITHIN GROUP takes one key, after percentile_cont, percentile_disc or mode()").At(a.pos))
	}
	x := a.coerce(a.expr(order[0].Expr, s), sqltype.Any, a.pos)
	if a.name == "percentile_cont" && !x.typ.Is(batch.Interval) {
		x = a.need(x, sqltype.Double, a.name, a.pos)
	}
	if percentile {
		fraction := sqltype.Double
		fraction.Array = args[0].typ.Array
		args[0] = a.need(args[0], fraction, a.name, a.pos)
	}
	direction := " ASC"
	if order[0].Desc {
		direction = " DESC"
	}
	typ, key := x.typ, a.key(x)
	if a.name == "mode" {
		// Given its values in order, DuckDB too picks the first of the most frequent.
		a.order = " ORDER BY " + key.sql + direction
		return typed(typ, "%s", a.of("mode", a.canonical(x)))
	}
	refuseNested(x, a.pos)
	typ.Array = args[0].typ.Array
	sorted := func(by string) value {
		return typed(typ, "%s(%s) WITHIN GROUP (ORDER BY %s%s)%s", a.name, args[0].sql, by, direction, a.tail)
	}
	if !x.typ.Loose() {
		return sorted(x.sql)
	}
	// The number rides behind its key, after a space that sorts below any digit.
	v := sorted(key.sql + " || ' ' || " + x.sql)
	number := func(both value) value { return typed(x.typ, "split_part(%s, ' ', 2)", both.sql) }
	if typ.Array {
		return a.eachElement(v, number)
	}
	return number(v)
}
