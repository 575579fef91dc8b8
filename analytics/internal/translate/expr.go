package translate

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/analytics/internal/sqltype"
	"github.com/kafkasql/kafkasql/analytics/internal/syntax"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const unnamed = "?column?"

func (t *translator) exprs(list []*syntax.Expr, s *scope) []value {
	return mapped(list, func(e *syntax.Expr) value { return t.expr(e, s) })
}

func (t *translator) condition(e *syntax.Expr, s *scope, what string) value {
	return t.need(t.expr(e, s), sqltype.Boolean, what, e.Pos)
}

func (t *translator) expr(e *syntax.Expr, s *scope) value {
	defer t.descend(e.Pos)()
	if v, ok := s.groupedExprs[e]; ok && !s.inAggregate {
		return v
	}
	mark := len(s.ungrouped)
	v := t.exprByKind(e, s)
	t.wrote(v, e.Pos)
	// An operand that comes back unchanged must not pass on what was true of it alone.
	if e.Kind != syntax.Column {
		v.origins, v.use = nil, nil
		v.declared = v.declared && e.Kind == syntax.Cast
	}
	// A key of GROUP BY is known by its SQL, so none may vanish into a larger formula.
	if s.clause == "GROUP BY" || s.groups != nil && !s.inAggregate {
		v.made = nil
	}
	switch e.Kind {
	case syntax.Column, syntax.Cast, syntax.Case, syntax.Subscript, syntax.Subquery:
		v.bounds = nil
	case syntax.Func, syntax.Field:
		v.name, v.weakName, v.bounds = e.Text, false, nil
	case syntax.Exists:
		v.name = "exists"
	case syntax.Array:
		v.name, v.weakName = "array", false
	default:
		v.name = ""
	}
	return s.grouped(v, mark)
}

func (t *translator) exprByKind(e *syntax.Expr, s *scope) value {
	switch e.Kind {
	case syntax.Null:
		return t.constant(batch.NullOf(batch.Unknown))
	case syntax.Bool:
		return t.constant(batch.OfBool(e.Text == "true"))
	case syntax.Number:
		return t.number(e)
	case syntax.String:
		return t.untypedText(e.Text)
	case syntax.Param:
		return t.parameter(e)
	case syntax.Column:
		return t.column(e, s)
	case syntax.Operator:
		if comparisons[e.Text] != "" {
			return t.compareRows(e.Text, t.fields(e.Args[0], s), t.fields(e.Args[1], s), e.Pos)
		}
		return t.operator(e.Text, t.exprs(e.Args, s), e.Pos)
	case syntax.Logic:
		return logic(e.Text, mapped(partsOf(e), func(p part) value { return t.part(p, s, e.Text) }))
	case syntax.Not:
		return boolean("(NOT %s)", t.condition(e.Args[0], s, "NOT").sql)
	case syntax.Is:
		return t.is(e, s)
	case syntax.Distinct:
		return t.compareRows(distinctFrom, t.fields(e.Args[0], s), t.fields(e.Args[1], s), e.Pos)
	case syntax.In:
		return t.in(e, s)
	case syntax.Quantified:
		return t.quantified(e, s)
	case syntax.Case:
		return t.caseExpr(e, s)
	case syntax.Cast:
		return t.castExpr(e, s)
	case syntax.Func:
		return t.function(e, s)
	case syntax.Subquery:
		r := t.subquery(e, s, 1)
		v := typed(r.columns[0].typ, "(%s)", r.sql)
		v.name = r.columns[0].name
		return v
	case syntax.Exists:
		return boolean("(EXISTS (%s))", t.relation(e.Query, s).sql)
	case syntax.Array:
		return t.arrayExpr(e, s)
	case syntax.Subscript:
		return t.subscript(e, s)
	case syntax.Field:
		return t.field(e, s)
	case syntax.Star:
		fail(sqlerr.Syntax.New("* can only stand alone in a select list").At(e.Pos))
	}
	fail(sqlerr.Unsupported.New("a row can only be compared with another").At(e.Pos))
	return value{}
}

func (t *translator) number(e *syntax.Expr) value {
	if n, err := strconv.ParseInt(e.Text, 10, 64); err == nil {
		return t.constant(batch.OfInt(n))
	}
	digits, ok := batch.AppendPlainDecimal(nil, []byte(e.Text))
	if !ok {
		fail(sqlerr.OutOfRange.New("the number %.40s is out of range", e.Text).At(e.Pos))
	}
	return t.constant(batch.Value{Type: batch.Decimal, Bytes: digits})
}

func (t *translator) parameter(e *syntax.Expr) value {
	if e.Index >= len(t.query.Args) {
		fail(sqlerr.InvalidArgument.New("parameter %d has no value", e.Index+1).At(e.Pos))
	}
	arg := t.query.Args[e.Index]
	v := t.constant(arg)
	v.untyped = arg.Type == batch.Text || arg.Type == batch.Unknown
	if arg.Type == batch.Unknown {
		v.param = e.Index + 1
	}
	return v
}

// subquery translates a query that stands for one row of so many columns.
func (t *translator) subquery(e *syntax.Expr, s *scope, columns int) relation {
	r := t.relation(e.Query, s)
	if len(r.columns) != columns {
		fail(sqlerr.Syntax.New("the subquery has %d columns, and must have %d", len(r.columns), columns).At(e.Pos))
	}
	r.useAll()
	return t.settled(r, e.Pos)
}

func logic(op string, operands []value) value {
	v := boolean("(%s)", joined(operands, " "+op+" "))
	v.bounds = operands[0].bounds
	for _, operand := range operands[1:] {
		v.bounds = combine(op, v.bounds, operand.bounds)
	}
	return v
}

func (t *translator) is(e *syntax.Expr, s *scope) value {
	if e.Text == "NULL" {
		return boolean("(%s IS NULL)", t.expr(e.Args[0], s).sql)
	}
	return boolean("(%s IS %s)", t.condition(e.Args[0], s, "IS "+e.Text).sql, strings.Replace(e.Text, "UNKNOWN", "NULL", 1))
}

func (t *translator) caseExpr(e *syntax.Expr, s *scope) value {
	var conditions, results []value
	decided := false
	for pair := range slices.Chunk(e.Args, 2) {
		unreachable := decided
		if len(pair) == 2 {
			c := t.unless(unreachable, func() value { return t.condition(pair[0], s, "WHEN") })
			conditions = append(conditions, c)
			unreachable = unreachable || c.constant != nil && c.constant.Int == 0
			decided = decided || c.constant != nil && c.constant.Int != 0
		}
		results = append(results, t.unless(unreachable, func() value { return t.expr(pair[len(pair)-1], s) }))
	}
	otherwise := results[len(conditions)]
	results = t.unify(results, toShow, "CASE", e.Pos)
	var sql strings.Builder
	for i, c := range conditions {
		sql.WriteString(" WHEN " + c.sql + " THEN " + results[i].sql)
	}
	v := typed(results[0].typ, "(CASE%s ELSE %s END)", sql.String(), results[len(conditions)].sql)
	if v.name = otherwise.name; v.name == "" || otherwise.weakName {
		v.name, v.weakName = "case", true
	}
	return v
}

// unless translates a part that is perhaps never evaluated, in which case its
// constants must not fail.
func (t *translator) unless(unreachable bool, part func() value) value {
	defer func(before bool) { t.unreachable = before }(t.unreachable)
	t.unreachable = t.unreachable || unreachable
	return part()
}

func (t *translator) castExpr(e *syntax.Expr, s *scope) value {
	operand := t.expr(e.Args[0], s)
	v := t.cast(operand, e.Type, e.Pos)
	if v.name, v.weakName = operand.name, false; v.name == "" || operand.weakName {
		v.name, v.weakName = cmp.Or(typeNamed(e.Type.Name).Name, e.Type.Name), true
	}
	return v
}
