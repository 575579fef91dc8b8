package sqlparse

import (
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// value reads what the grammar sees as a placeholder: all of an operand but its operators.
func (p *parser) value() Expr {
	at, key := At{p.token.Pos}, p.token.key
	switch {
	case p.token.isConstant():
		return p.constant()
	case key == "(":
		return p.inParentheses()
	case key == "case":
		return p.choice()
	case key == "[":
		fail(p.unexpected().WithHint("an array is written ARRAY[1, 2], and has one dimension"))
	case !p.token.isName(), p.sees("group", "by"), p.sees("order", "by"):
		fail(p.unexpected())
	case key == "from" && p.gauge.previous == ",":
		fail(p.unexpected().WithHint("remove the comma before FROM; a column with that name needs double quotes"))
	case reserved[key] && key != "by" && key != "between": // which PostgreSQL lets a column be called
		fail(p.unexpected().WithHint("a value goes here; a column with that name needs double quotes"))
	}
	first := p.next()
	switch {
	case key == "array" && p.sees("("):
		return &Array{At: at, Query: p.subquery()}
	case key == "array" && p.sees("["):
		return p.array(at)
	case key == "exists" && p.sees("("):
		return &Subquery{At: at, Query: p.subquery(), Exists: true}
	case p.continuesTypedLiteral(key):
		return p.typedLiteral(first.name())
	case p.sees("("):
		return p.call(first.name())
	case bareFunctions[key]:
		return &Func{At: at, Name: key}
	}
	return p.reference(first.name())
}

// constant reads a literal or a parameter.
func (p *parser) constant() Expr {
	e := p.constantAt(p.paramIndex())
	kind, text, pos, end := p.token.Kind, p.token.Text, p.token.Pos, p.token.End
	p.skip()
	if kind == NumberToken && p.token.Kind == WordToken && p.token.Start == end { // 1_000, 0x10
		fail(sqlerr.Syntax.New("syntax error: %q is neither a number nor a name", clip(text+p.token.Text)).
			At(pos).WithHint("put a name that starts with a digit in double quotes"))
	}
	return e
}

// constantAt makes the node of the current token.
func (s *scanner) constantAt(paramIndex int) Expr {
	t := &s.token
	switch at := (At{t.Pos}); {
	case t.Kind == ParamToken:
		return &Param{at, paramIndex}
	case t.Kind == StringToken:
		return &Literal{at, StringLiteral, t.Text}
	case t.Kind == NumberToken:
		return &Literal{at, NumberLiteral, t.Text}
	case t.key == "null":
		return &Literal{at, NullLiteral, ""}
	default:
		return &Literal{at, BoolLiteral, t.key}
	}
}

// reference reads the rest of a column, of t.*, or of a call of a function in a schema.
func (p *parser) reference(first Name) Expr {
	at, parts := At{first.Pos}, []Name{first}
	for p.accept(".") {
		if p.accept("*") {
			return &Star{At: at, Table: parts}
		}
		parts = push(parts, p.label())
	}
	if len(parts) == 2 && isSystemSchema(first.Text) && p.continuesTypedLiteral("") {
		return p.typedLiteral(parts[1])
	}
	if p.sees("(") {
		name := parts[len(parts)-1]
		name.Pos = at.Pos
		return p.call(name)
	}
	if len(parts) > 2 && isSystemSchema(first.Text) {
		parts = parts[1:]
	}
	return &Column{at, parts}
}

func isSystemSchema(name string) bool {
	return strings.EqualFold(name, "pg_catalog") || strings.EqualFold(name, "information_schema")
}

func (p *parser) skipSchema() {
	if p.token.isName() && isSystemSchema(p.token.Text) && p.peek(1).key == "." {
		p.skip()
		p.skip()
	}
}

func (p *parser) inParentheses() Expr {
	at := At{p.next().Pos}
	e, query := p.exprOrQuery()
	switch {
	case query != nil:
		e = &Subquery{At: at, Query: query}
	case p.accept(","):
		e = &Row{at, slices.Insert(commaList(p, p.expr), 0, e)}
	}
	p.expect(")")
	return e
}

// exprOrQuery reads what follows an opening parenthesis. Only what comes after the
// inner query tells "((SELECT 1) UNION ...)" from "((SELECT 1) + 1)".
func (p *parser) exprOrQuery() (Expr, *Query) {
	if p.startsQuery() {
		return nil, p.nestedQuery()
	}
	e := p.expr()
	if inner, ok := e.(*Subquery); ok && !inner.Exists && !p.sees(",") {
		return nil, p.queryFrom(inner.Query)
	}
	return e, nil
}

func (p *parser) array(at At) Expr {
	e := &Array{At: at}
	p.skip()
	for more := !p.sees("]"); more; more = p.accept(",") {
		p.cell(&e.Elements)
	}
	p.expect("]")
	return e
}

func (p *parser) choice() Expr {
	p.descend()
	e := &Case{At: At{p.next().Pos}}
	if !p.sees("when") {
		e.Operand = p.expr()
	}
	p.expect("when")
	for more := true; more; more = p.accept("when") {
		e.When = push(e.When, p.expr())
		p.expect("then")
		e.Then = push(e.Then, p.expr())
	}
	if p.accept("else") {
		e.Else = p.expr()
	}
	p.expect("end")
	p.ascend()
	return e
}
