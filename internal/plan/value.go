package plan

import (
	"math"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/digest"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
	"github.com/kafkasql/kafkasql/sqlparse"
)

func (b *binder) exprs(list []sqlparse.Expr, s *scope) []*Expr {
	return mapped(list, func(e sqlparse.Expr) *Expr { return b.expr(e, s) })
}

func (b *binder) list(list sqlparse.List, s *scope) (exprs []*Expr) {
	for _, e := range list.All() {
		exprs = append(exprs, b.expr(e, s))
	}
	return exprs
}

func (b *binder) expr(e sqlparse.Expr, s *scope) *Expr {
	switch e := e.(type) {
	case *sqlparse.Literal:
		literal := b.given(checked(LiteralValue(e)), e.Pos)
		literal.small = literal.Type.Is(batch.Bigint) && literal.Value.Int >= 0 && literal.Value.Int <= math.MaxInt16
		return literal
	case *sqlparse.Param:
		return b.parameter(e)
	case *sqlparse.Column:
		return b.column(e, s)
	case *sqlparse.Unary:
		if e.Op == "not" {
			return b.not(true, b.condition(e.X, s, "NOT"))
		}
		return b.call(e.Op, e.Pos, b.expr(e.X, s))
	case *sqlparse.Binary:
		return b.binary(e, s)
	case *sqlparse.Logic:
		return b.terms(e, s)
	case *sqlparse.Is:
		return b.not(e.Not, b.is(e, s))
	case *sqlparse.In:
		return b.not(e.Not, b.in(e, s))
	case *sqlparse.Quantified:
		return b.quantified(e, s)
	case *sqlparse.Between:
		return b.not(e.Not, b.between(e, s))
	case *sqlparse.Like:
		return b.like(e, s)
	case *sqlparse.Case:
		return b.caseExpr(e, s)
	case *sqlparse.Cast:
		return b.castExpr(e, s)
	case *sqlparse.Func:
		return b.function(e, s)
	case *sqlparse.Subquery:
		return b.subqueryExpr(e, s)
	case *sqlparse.Array:
		return b.array(e, s)
	case *sqlparse.Subscript:
		return b.subscript(e, s)
	case *sqlparse.Field:
		return b.field(e, s)
	case *sqlparse.Star:
		fail(sqlerr.Syntax.New("* can only stand alone in a select list").At(e.Pos))
	case *sqlparse.Grouping:
		fail(sqlerr.Syntax.New("%s can only stand in GROUP BY", e.Kind).At(e.Pos))
	}
	fail(sqlerr.Unsupported.New("a row can only be compared with another").At(e.Position()))
	return nil
}

// LiteralValue returns what a literal says. A NULL is of the type Unknown.
func LiteralValue(e *sqlparse.Literal) (batch.Value, error) {
	switch e.Kind {
	case sqlparse.NullLiteral:
		return batch.NullOf(batch.Unknown), nil
	case sqlparse.BoolLiteral:
		return batch.OfBool(e.Text == "true"), nil
	case sqlparse.StringLiteral:
		return batch.OfText(e.Text), nil
	}
	if !strings.ContainsAny(e.Text, ".eE") {
		if n, err := strconv.ParseInt(e.Text, 10, 64); err == nil {
			return batch.OfInt(n), nil
		}
	}
	v, err := batch.Parse(batch.Decimal, []byte(e.Text))
	if err != nil {
		return v, sqlerr.From(err, sqlerr.OutOfRange).At(e.Pos)
	}
	return v, nil
}

// once gives use a stand-in for x that may be repeated. A volatile x is computed once.
func (b *binder) once(x *Expr, use func(x *Expr) *Expr) *Expr {
	if !x.volatile {
		return use(x)
	}
	b.lets++
	index, pos := int32(b.lets), int(x.Pos)
	body := use(b.add(&Expr{Kind: LetValue, Type: x.Type, Index: index}, pos))
	return b.add(&Expr{Kind: Let, Type: body.Type, Index: index, Args: []*Expr{x, body}}, pos)
}

func (b *binder) caseExpr(e *sqlparse.Case, s *scope) *Expr {
	if e.Operand == nil {
		return b.choice(e, s, func(when sqlparse.Expr) *Expr { return b.condition(when, s, "WHEN") })
	}
	return b.once(b.expr(e.Operand, s), func(operand *Expr) *Expr {
		return b.choice(e, s, func(when sqlparse.Expr) *Expr { return b.compare("=", operand, b.expr(when, s), when.Position()) })
	})
}

func (b *binder) choice(e *sqlparse.Case, s *scope, test func(when sqlparse.Expr) *Expr) *Expr {
	tests, results := make([]*Expr, len(e.When)), make([]*Expr, len(e.When)+1)
	for i, when := range e.When {
		tests[i], results[i] = test(when), b.expr(e.Then[i], s)
	}
	results[len(tests)] = b.given(batch.NullOf(batch.Unknown), e.Pos)
	if e.Else != nil {
		results[len(tests)] = b.expr(e.Else, s)
	}
	bound := &Expr{Kind: Case, Type: b.unify(results, "CASE", e.Pos), Args: make([]*Expr, 0, len(tests)+len(results))}
	for i := range tests {
		bound.Args = append(bound.Args, tests[i], results[i])
	}
	bound.Args = append(bound.Args, results[len(tests)])
	return b.add(bound, e.Pos)
}

// subquery binds a query within an expression, of so many columns unless that is 0.
func (b *binder) subquery(q *sqlparse.Query, s *scope, columns int) *Select {
	s.outerRefs = nil
	volatiles := b.volatiles
	bound := b.settled(b.query(q, s))
	bound.volatile = b.volatiles > volatiles
	words := b.words // the tree must not keep the binder alive
	bound.words = func() digest.Sum { return words.OfQuery(q) }
	if columns > 0 && len(bound.Outputs) != columns {
		fail(sqlerr.Syntax.New("the subquery has %d columns, and must have %d", len(bound.Outputs), columns).At(q.Pos))
	}
	return bound
}

// holding makes the node that holds the subquery last bound in s.
func (b *binder) holding(e *Expr, s *scope, pos int) *Expr {
	if s.refsOf == nil {
		s.refsOf = map[*Select][]*Expr{}
	}
	s.refsOf[e.Query()], e.volatile = s.outerRefs, e.Query().volatile
	return b.add(e, pos)
}

func (b *binder) subqueryExpr(e *sqlparse.Subquery, s *scope) *Expr {
	if s.subqueryNames == nil {
		s.subqueryNames = map[*sqlparse.Subquery]string{}
	}
	if e.Exists {
		s.subqueryNames[e] = "exists"
		return b.holding(&Expr{Kind: Exists, Type: sqltype.Boolean, More: &More{Query: b.subquery(e.Query, s, 0)}}, s, e.Pos)
	}
	query := b.subquery(e.Query, s, 1)
	s.subqueryNames[e] = query.Outputs[0].Name
	value := query.Outputs[0].Expr
	onlyNull := value.takesAnyType()
	return b.holding(&Expr{Kind: Subquery, Type: value.Type, Untyped: onlyNull, onlyNull: onlyNull, More: &More{Query: query}}, s, e.Pos)
}

func (b *binder) array(e *sqlparse.Array, s *scope) *Expr {
	if e.Query != nil {
		return b.arrayOfRows(b.subquery(e.Query, s, 1), s, e.Pos)
	}
	elements := b.list(e.Elements, s)
	return b.arrayOf(elements, b.unify(elements, "ARRAY", e.Pos), e.Pos)
}

// arrayOf takes elements that have the type.
func (b *binder) arrayOf(elements []*Expr, t sqltype.Type, pos int) *Expr {
	if len(elements) == 0 {
		return b.constant(function.ArrayOf(nil), t.ArrayOf(), pos)
	}
	refuseNested(elements[0])
	array := b.callExactly(function.Resolve("array of", []sqltype.Type{t}), pos, elements...)
	array.Type = t.ArrayOf()
	return array
}

func (b *binder) arrayOfRows(query *Select, s *scope, pos int) *Expr {
	t := refuseNested(query.Outputs[0].Expr).Type.Unsized()
	return b.holding(&Expr{Kind: ArrayOfRows, Type: t.ArrayOf(), More: &More{Query: query}}, s, pos)
}

func refuseNested(element *Expr) *Expr {
	if !element.Type.Scalar() {
		fail(sqlerr.Unsupported.New("an array can have only one dimension").At(int(element.Pos)))
	}
	return element
}

func (b *binder) subscript(e *sqlparse.Subscript, s *scope) *Expr {
	x := b.expr(e.X, s)
	// On JSON, a [0] is a mistaken subscript and no alias.
	_, literal := e.Index.(*sqlparse.Literal)
	indexed := x.Type.Array || literal && x.Type.Is(batch.JSON)
	if e.Alias.Text != "" && (!indexed || s.isNewName(e.Index)) {
		s.bracketAlias = e.Alias
		return x
	}
	needArray(x, "a subscript")
	index := func(index sqlparse.Expr, otherwise int64) *Expr {
		if index == nil {
			return b.integer(otherwise, e.Pos)
		}
		return b.need(b.expr(index, s), sqltype.Bigint, "a subscript")
	}
	if e.Slice {
		return b.call("array slice", e.Pos, x, index(e.Index, 1), index(e.End, math.MaxInt32))
	}
	return b.call("array element", e.Pos, x, index(e.Index, 0))
}

// isNewName reports that e is a name, and no column's.
func (s *scope) isNewName(e sqlparse.Expr) bool {
	column, ok := e.(*sqlparse.Column)
	if !ok {
		return false
	}
	f, _ := s.findColumn(column.Parts)
	return f == nil
}

func (b *binder) field(e *sqlparse.Field, s *scope) *Expr {
	record, name := b.expr(e.X, s), e.Name.Folded()
	if !record.Type.Numbered || name != "x" && name != "n" {
		fail(sqlerr.TypeMismatch.New("%s has no field %q", record.Type, name).At(e.Pos).WithHint("for JSON use -> or ->>"))
	}
	return b.call("record "+name, e.Pos, record)
}
