package syntax

import (
	"strings"

	"github.com/kafkasql/kafkasql/sqlparse"
)

// bareFunctions are called without parentheses.
var bareFunctions = wordSet("current_date current_time current_timestamp localtime localtimestamp " +
	"current_user session_user current_role current_catalog current_schema")

func (p *parser) primary() *Expr {
	if p.at == len(p.tokens) {
		p.unexpected()
	}
	t, word := p.tokens[p.at], p.word(0)
	switch {
	case t.Kind == sqlparse.NumberToken:
		return p.number()
	case t.Kind == sqlparse.StringToken:
		return node(String, t.Pos, p.next().Text)
	case t.Kind == sqlparse.ParamToken:
		return &Expr{Kind: Param, Pos: t.Pos, Index: p.next().Param}
	case p.atSubquery():
		return &Expr{Kind: Subquery, Pos: t.Pos, Query: p.subquery()}
	case word == "(":
		entries := parenthesized(p, p.expr)
		if len(entries) == 1 {
			return entries[0]
		}
		return node(Row, t.Pos, "", entries...)
	case p.accept("null"):
		return node(Null, t.Pos, "")
	case p.accept("true"), p.accept("false"):
		return node(Bool, t.Pos, word)
	case p.accept("case"):
		return p.caseExpr(t.Pos)
	case p.accept("array"):
		if p.word(0) == "(" {
			return &Expr{Kind: Array, Pos: t.Pos, Query: p.subquery()}
		}
		e := node(Array, t.Pos, "")
		if p.expect("["); p.word(0) != "]" {
			e.Args = list(p, p.expr)
		}
		p.expect("]")
		return e
	case bareFunctions[word] && p.word(1) != "(":
		p.next()
		return node(Func, t.Pos, word)
	}
	if e := p.typedLiteral(); e != nil {
		return e
	}
	p.accept("pg_catalog", ".")
	if p.word(1) == "(" && (p.atName() || reservedFunctions[p.word(0)]) {
		return p.call()
	}
	return p.reference()
}

// The reserved words that may stand where a value does.
var (
	reservedFunctions = wordSet("cast left right")
	alsoColumns       = wordSet("offset order table")
)

// reference reads a column, t.*, or a call of a function in a schema.
func (p *parser) reference() *Expr {
	if !p.atName() && !alsoColumns[p.word(0)] && p.word(1) != "." {
		p.unexpected()
	}
	e := &Expr{Kind: Column, Pos: p.pos(), Names: []Name{p.label()}}
	for p.accept(".") {
		if p.accept("*") {
			e.Kind = Star
			break
		}
		if p.word(1) == "(" {
			return p.call()
		}
		e.Names = append(e.Names, p.label())
	}
	return e
}

func (p *parser) caseExpr(pos int) *Expr {
	var operand *Expr
	if p.word(0) != "when" {
		operand = p.expr()
	}
	e := node(Case, pos, "")
	p.expect("when")
	for more := true; more; more = p.accept("when") {
		when := p.expr()
		if operand != nil {
			when = node(Operator, when.Pos, "=", operand, when)
		}
		p.expect("then")
		e.Args = append(e.Args, when, p.expr())
	}
	otherwise := node(Null, pos, "")
	if p.accept("else") {
		otherwise = p.expr()
	}
	p.expect("end")
	e.Args = append(e.Args, otherwise)
	return e
}

func (p *parser) call() *Expr {
	name := p.label()
	e := node(Func, name.Pos, strings.ToLower(name.Text))
	if e.Text == "exists" {
		return &Expr{Kind: Exists, Pos: e.Pos, Query: p.subquery()}
	}
	p.expect("(")
	if !p.specialArguments(e) {
		p.arguments(e)
	}
	p.expect(")")
	if p.accept("within", "group", "(") {
		e.Call.WithinGroup, e.Call.OrderBy = true, p.orderBy()
		p.expect(")")
	}
	if p.accept("filter", "(", "where") {
		e.Call.Filter = p.expr()
		p.expect(")")
	}
	if p.accept("over") {
		if p.word(0) == "(" {
			e.Call.Over = p.window()
		} else {
			e.Call.Over = &Window{Base: p.name()}
		}
	}
	return e
}

func (p *parser) arguments(e *Expr) {
	if e.Call.Star = p.accept("*"); e.Call.Star || p.word(0) == ")" {
		return
	}
	e.Call.Distinct = p.oneOf("distinct", "all") == "DISTINCT"
	e.Args = list(p, p.expr)
	e.Call.OrderBy = p.orderBy()
}

// specialArguments reads the arguments of the calls that SQL spells with words.
func (p *parser) specialArguments(e *Expr) bool {
	switch e.Text {
	case "row":
		e.Kind, e.Args = Row, list(p, p.expr)
	case "cast":
		e.Kind, e.Args = Cast, []*Expr{p.expr()}
		p.expect("as")
		e.Type = p.typeName()
	case "extract":
		if p.word(1) != "from" {
			return false
		}
		field := node(String, p.pos(), strings.ToLower(p.next().Text))
		p.next()
		e.Args = []*Expr{field, p.expr()}
	case "position":
		e.Args = []*Expr{p.exprAbove(levelIn)}
		if p.oneOf("in", ",") == "" {
			p.unexpected()
		}
		e.Args = append(e.Args, p.expr())
	case "substring", "overlay":
		e.Args = list(p, p.expr)
		if p.accept("placing") {
			e.Args = append(e.Args, p.expr())
		}
		if p.accept("from") {
			e.Args = append(e.Args, p.expr())
		} else if p.word(0) == "for" {
			e.Args = append(e.Args, node(Number, p.pos(), "1"))
		}
		if p.accept("for") {
			e.Args = append(e.Args, p.expr())
		}
	case "trim":
		p.trim(e)
	default:
		return false
	}
	return true
}

func (p *parser) trim(e *Expr) {
	switch p.oneOf("leading", "trailing", "both") {
	case "LEADING":
		e.Text = "ltrim"
	case "TRAILING":
		e.Text = "rtrim"
	default:
		e.Text = "btrim"
	}
	if p.word(0) != "from" {
		e.Args = list(p, p.expr)
	}
	if p.accept("from") {
		e.Args = append(list(p, p.expr), e.Args...)
	}
}
