package syntax

import (
	"strings"

	"github.com/kafkasql/kafkasql/sqlparse"
)

// PostgreSQL's levels of precedence, loosest first.
const (
	levelOr = iota + 1
	levelAnd
	levelNot
	levelIs
	levelCompare
	levelIn
	levelOther
	levelAdd
	levelMultiply
	levelPower
	levelZone
	levelSign
)

var levels = map[string]int{
	"or": levelOr, "and": levelAnd, "is": levelIs, "isnull": levelIs, "notnull": levelIs,
	"=": levelCompare, "<>": levelCompare, "!=": levelCompare, "<": levelCompare, "<=": levelCompare,
	">": levelCompare, ">=": levelCompare,
	"in": levelIn, "between": levelIn, "like": levelIn, "ilike": levelIn, "similar": levelIn,
	"+": levelAdd, "-": levelAdd, "*": levelMultiply, "/": levelMultiply, "%": levelMultiply, "^": levelPower,
	"collate": levelZone,
}

func node(kind Kind, pos int, text string, args ...*Expr) *Expr {
	return &Expr{Kind: kind, Pos: pos, Text: text, Args: args}
}

func negated(not bool, e *Expr) *Expr {
	if not {
		return node(Not, e.Pos, "", e)
	}
	return e
}

func (p *parser) expr() *Expr { return p.exprAbove(0) }

// level returns the precedence of the infix operator that comes next, or 0.
func (p *parser) level() int {
	switch w := p.word(0); {
	case levels[w] != 0:
		return levels[w]
	case w == "not" && levels[p.word(1)] == levelIn:
		return levelIn
	case w == "at" && p.word(1) == "time":
		return levelZone
	case w == "operator" && p.word(1) == "(",
		p.isKind(0, sqlparse.SymbolToken) && w != "=>" && strings.ContainsAny(w[:1], "+-*/<>=~!@#%^&|?"):
		return levelOther
	}
	return 0
}

// exprAbove reads an expression whose operators bind tighter than floor.
func (p *parser) exprAbove(floor int) *Expr {
	defer p.descend()()
	e := p.prefixed()
	for level := p.level(); level > floor; level = p.level() {
		e = p.infix(e, level)
	}
	return e
}

func (p *parser) prefixed() *Expr {
	pos := p.pos()
	switch w := p.word(0); w {
	case "not":
		p.next()
		return node(Not, pos, "", p.exprAbove(levelNot))
	case "-", "+":
		p.next()
		x := p.exprAbove(levelSign)
		if w == "-" && x.Kind == Number {
			if positive, negative := strings.CutPrefix(x.Text, "-"); negative {
				return node(Number, pos, positive)
			}
			return node(Number, pos, "-"+x.Text)
		}
		return node(Operator, pos, w, x)
	case "~":
		p.next()
		return node(Operator, pos, w, p.exprAbove(levelOther))
	}
	return p.postfixed()
}

func (p *parser) infix(left *Expr, level int) *Expr {
	pos := p.pos()
	switch level {
	case levelOr, levelAnd:
		word := strings.ToUpper(p.next().Text)
		e := node(Logic, pos, word, left, p.exprAbove(level))
		for p.level() == level {
			p.next()
			e.Args = append(e.Args, p.exprAbove(level))
		}
		return e
	case levelIs:
		return p.is(left)
	case levelIn:
		not := p.accept("not")
		return p.membership(left, not)
	case levelZone:
		if p.accept("collate") {
			p.collation()
			return left
		}
		p.expect("at", "time", "zone")
		return node(Func, pos, "timezone", p.exprAbove(level), left)
	}
	op := p.next().Text
	if strings.EqualFold(op, "operator") {
		p.expect("(")
		p.accept("pg_catalog", ".")
		if !p.isKind(0, sqlparse.SymbolToken) {
			p.unexpected()
		}
		op = p.next().Text
		p.expect(")")
	}
	if op == "!=" {
		op = "<>"
	}
	return p.operand(left, op, pos, level)
}

// operand reads the right side of an operator, which may be ANY or ALL.
func (p *parser) operand(left *Expr, op string, pos, level int) *Expr {
	quantifier := p.oneOf("any", "some", "all")
	if quantifier == "" {
		return node(Operator, pos, op, left, p.exprAbove(level))
	}
	e := node(Quantified, pos, op, left)
	e.All = quantifier == "ALL"
	if p.atSubquery() {
		e.Query = p.subquery()
		return e
	}
	p.expect("(")
	e.Args = append(e.Args, p.expr())
	p.expect(")")
	return e
}

// collation accepts the names of the one order that text has: that of its bytes.
func (p *parser) collation() {
	p.accept("pg_catalog", ".")
	switch name := p.label(); strings.ToLower(name.Text) {
	case "default", "c", "posix", "ucs_basic":
	default:
		p.at--
		p.refuse("a collation other than C")
	}
}

func (p *parser) is(left *Expr) *Expr {
	pos := p.pos()
	if short := p.oneOf("isnull", "notnull"); short != "" {
		return negated(short == "NOTNULL", node(Is, pos, "NULL", left))
	}
	p.next()
	not := p.accept("not")
	if p.accept("distinct", "from") {
		return negated(not, node(Distinct, pos, "", left, p.exprAbove(levelIs)))
	}
	what := p.oneOf("null", "true", "false", "unknown")
	if what == "" {
		p.unexpected()
	}
	return negated(not, node(Is, pos, what, left))
}

func (p *parser) membership(left *Expr, not bool) *Expr {
	pos := p.pos()
	switch form := p.oneOf("in", "between", "like", "ilike", "similar to"); form {
	case "IN":
		if p.atSubquery() {
			return negated(not, &Expr{Kind: Quantified, Pos: pos, Text: "=", Args: []*Expr{left}, Query: p.subquery()})
		}
		return negated(not, node(In, pos, "", append([]*Expr{left}, parenthesized(p, p.expr)...)...))
	case "BETWEEN":
		symmetric := p.oneOf("symmetric", "asymmetric") == "SYMMETRIC"
		low := p.exprAbove(levelIn)
		p.expect("and")
		high := p.exprAbove(levelIn)
		within := func(low, high *Expr) *Expr {
			return node(Logic, pos, "AND", node(Operator, pos, ">=", left, low), node(Operator, pos, "<=", left, high))
		}
		if symmetric {
			return negated(not, node(Logic, pos, "OR", within(low, high), within(high, low)))
		}
		return negated(not, within(low, high))
	case "SIMILAR TO":
		pattern := node(Func, pos, "similar_to_escape", p.exprAbove(levelIn))
		if p.accept("escape") {
			pattern.Args = append(pattern.Args, p.exprAbove(levelIn))
		}
		return negated(not, node(Operator, pos, "~", left, pattern))
	case "LIKE", "ILIKE":
		op := "~~"
		if form == "ILIKE" {
			op += "*"
		}
		if not {
			op = "!" + op
		}
		e := p.operand(left, op, pos, levelIn)
		if e.Kind == Operator && p.accept("escape") {
			e.Args = append(e.Args, p.exprAbove(levelIn))
		}
		return e
	}
	p.unexpected()
	return nil
}

func (p *parser) postfixed() *Expr {
	e := p.primary()
	for {
		pos := p.pos()
		switch {
		case p.accept("::"):
			e = &Expr{Kind: Cast, Pos: pos, Args: []*Expr{e}, Type: p.typeName()}
		case p.accept("["):
			e = node(Subscript, pos, "", e, node(Number, pos, "1"))
			if p.word(0) != ":" {
				e.Args[1] = p.expr()
			}
			if p.accept(":") {
				if e.Args = append(e.Args, node(Number, pos, "2147483647")); p.word(0) != "]" {
					e.Args[2] = p.expr()
				}
			}
			p.expect("]")
		case p.accept("."):
			e = node(Field, pos, Folded(p.label()), e)
		default:
			return e
		}
	}
}
