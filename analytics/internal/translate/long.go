package translate

import (
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/analytics/internal/catalog"
	"github.com/kafkasql/kafkasql/analytics/internal/sqltype"
	"github.com/kafkasql/kafkasql/analytics/internal/syntax"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// DuckDB gives each constant and each operator vectors of its own, some 30 kB a term,
// and may plan for minutes. So the long conditions that programs write reach it as
// one call of ours.

// longList is the most entries or terms that DuckDB gets as they are.
const longList = 256

// isLong reports whether an AND, an OR or an IN of rows has too many terms.
func isLong(e *syntax.Expr) bool { return countTerms(e, longList+1) > longList }

// countTerms stops counting at most. A long IN of single values is one term.
func countTerms(e *syntax.Expr, most int) int {
	switch {
	case e.Kind == syntax.In && e.Args[0].Kind == syntax.Row:
		return len(e.Args) * len(e.Args[0].Args)
	case e.Kind == syntax.In && len(e.Args)-1 <= longList:
		return len(e.Args) - 1
	case e.Kind != syntax.Logic && e.Kind != syntax.Not:
		return 1
	}
	terms := 0
	for i := 0; i < len(e.Args) && terms < most; i++ {
		terms += countTerms(e.Args[i], most-terms)
	}
	return terms
}

func isLiteral(e *syntax.Expr) bool {
	switch e.Kind {
	case syntax.Cast:
		return isLiteral(e.Args[0])
	case syntax.Null, syntax.Bool, syntax.Number, syntax.String, syntax.Param:
		return true
	}
	return false
}

// term is a part of a long condition.
type term struct {
	expr   sqlparse.Expr
	bounds limits
}

// condenser makes one formula of a long condition.
type condenser struct {
	*translator
	formula *formula
	scope   *scope
}

func (t *translator) longCondition(e *syntax.Expr, s *scope) value {
	c := condenser{t, newFormula(e.Pos), s}
	whole := c.term(e, "a condition")
	v, err := t.evaluate(c.formula, whole.expr)
	if err != nil {
		failAt(err, e.Pos)
	}
	v.bounds = whole.bounds
	return v
}

// term translates a condition that stands in what.
func (c condenser) term(e *syntax.Expr, what string) term {
	defer c.descend(e.Pos)()
	c.formula.note(e.Kind, e.Text, len(e.Args))
	at := sqlparse.At{Pos: e.Pos}
	switch {
	case e.Kind == syntax.Logic:
		return joinTerms(e.Text, at, mapped(e.Args, func(arg *syntax.Expr) term { return c.term(arg, e.Text) }))
	case e.Kind == syntax.Not:
		return term{expr: &sqlparse.Unary{At: at, Op: "not", X: c.term(e.Args[0], "NOT").expr}}
	case e.Kind == syntax.In && (e.Args[0].Kind == syntax.Row || len(e.Args)-1 <= longList):
		operand := c.values(e.Args[0])
		return joinTerms("OR", at, mapped(e.Args[1:], func(entry *syntax.Expr) term {
			return c.comparison("=", operand, c.values(entry), at)
		}))
	case e.Kind == syntax.Operator && comparisons[e.Text] != "":
		return c.comparison(e.Text, c.values(e.Args[0]), c.values(e.Args[1]), at)
	case e.Kind == syntax.Operator && isLike(e.Text):
		args := c.exprs(e.Args, c.scope)
		if slices.ContainsFunc(args, isSpecial) {
			return c.given(c.operator(e.Text, args, e.Pos))
		}
		return term{expr: operatorOf(e.Text, at, mapped(args, c.formula.operand))}
	}
	return c.given(c.condition(e, c.scope, what))
}

func (c condenser) values(e *syntax.Expr) []value {
	if e.Kind == syntax.Row {
		return mapped(e.Args, func(field *syntax.Expr) value { return c.entry(field, c.scope) })
	}
	return []value{c.entry(e, c.scope)}
}

// given makes a term of a condition that DuckDB works out.
func (c condenser) given(v value) term { return term{c.formula.operand(v), v.bounds} }

// isSpecial reports that the pure-Go executor does not know v's type.
func isSpecial(v value) bool { return !v.typ.Scalar() || catalog.IsReference(v.typ.OID) }

func (c condenser) comparison(op string, a, b []value, at sqlparse.At) term {
	c.formula.note(op, len(a))
	if len(a) != len(b) || len(a) > 1 && op != "=" || slices.ContainsFunc(a, isSpecial) || slices.ContainsFunc(b, isSpecial) {
		return c.given(c.compareRows(op, mapped(a, c.written), mapped(b, c.written), at.Pos))
	}
	terms := make([]term, len(a))
	for i := range terms {
		terms[i].expr = &sqlparse.Binary{At: at, Op: op, L: c.formula.operand(a[i]), R: c.formula.operand(b[i])}
		if a[i].origins != nil || b[i].origins != nil {
			terms[i].bounds = c.compare(op, c.written(a[i]), c.written(b[i]), at.Pos).bounds
		}
	}
	return joinTerms("AND", at, terms)
}

// joinTerms makes a balanced tree, so that nothing recurses along the list.
func joinTerms(op string, at sqlparse.At, terms []term) term {
	if len(terms) == 1 {
		return terms[0]
	}
	left, right := joinTerms(op, at, terms[:len(terms)/2]), joinTerms(op, at, terms[len(terms)/2:])
	return term{&sqlparse.Binary{At: at, Op: strings.ToLower(op), L: left.expr, R: right.expr}, combine(op, left.bounds, right.bounds)}
}

// entry translates a member of a long list. A string has no SQL until it is written.
func (t *translator) entry(e *syntax.Expr, s *scope) value {
	if e.Kind == syntax.String {
		return unwritten(batch.OfText(e.Text))
	}
	before := t.held
	v := t.expr(e, s)
	if isLiteral(e) && isConstant(v) {
		t.held = before + int64(len(v.constant.Bytes))
	}
	return v
}

// unwritten makes an untyped constant that is not bound as one of DuckDB's parameters.
func unwritten(x batch.Value) value {
	return value{typ: sqltype.Text, constant: &x, untyped: true}
}

func (t *translator) written(v value) value {
	if v.sql != "" {
		return v
	}
	v = t.constant(*v.constant)
	v.untyped = true
	return v
}
