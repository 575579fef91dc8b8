package sqlparse

import (
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// spelledWithWords are the calls that may have keywords between their arguments.
var spelledWithWords = wordSet("cast try_cast extract position substring overlay trim")

// call reads what follows the name of a function.
func (p *parser) call(name Name) Expr {
	f := &Func{At: At{name.Pos}, Name: lower(name.Text)}
	p.expect("(")
	var clauses CallClauses
	switch {
	case f.Name == "cast", f.Name == "try_cast":
		return p.cast(f)
	case p.sees(")"):
	case spelledWithWords[f.Name]:
		p.wordedArguments(f)
	case f.Name != "row" && p.accept("*"):
		clauses.Star = true
	case f.Name == "row":
		f.Args = commaList(p, p.expr)
	default:
		clauses.Distinct = p.oneOf("distinct", "all") == "distinct"
		f.Args = commaList(p, p.expr)
		clauses.OrderBy = p.orderBy()
	}
	p.expect(")")
	if f.Name == "row" {
		return &Row{f.At, f.Args}
	}
	p.callClauses(&clauses)
	if clauses.Star || clauses.Distinct || clauses.OrderBy != nil || clauses.Filter != nil || clauses.Over != nil {
		f.Clauses = new(clauses)
	}
	return f
}

func (p *parser) cast(f *Func) Expr {
	e := &Cast{At: f.At, Try: f.Name == "try_cast", X: p.expr()}
	if !p.accept("as") {
		fail(p.unexpected().WithHint("write %s(value AS type)", strings.ToUpper(f.Name)))
	}
	e.Type = p.typeName()
	p.expect(")")
	return e
}

func (p *parser) wordedArguments(f *Func) {
	switch f.Name {
	case "extract":
		if t := p.token; (t.isName() || t.Kind == StringToken) && p.peek(1).key == "from" {
			p.skip()
			p.skip()
			f.Args = []Expr{&Literal{At{t.Pos}, StringLiteral, lower(t.Text)}, p.expr()}
			return
		}
		f.Args = commaList(p, p.expr)
	case "position":
		f.Args = []Expr{p.exprIn(beforeKeyword)}
		if !p.accept(",") {
			p.expect("in")
		}
		f.Args = append(f.Args, p.expr())
	case "trim":
		p.trim(f)
	default:
		f.Args = commaList(p, p.expr)
		if f.Name == "overlay" && p.accept("placing") {
			f.Args = append(f.Args, p.expr())
		}
		f.Args = append(f.Args, p.fromAndFor()...)
	}
}

// fromAndFor reads the FROM and FOR of substring and overlay, in either order.
func (p *parser) fromAndFor() []Expr {
	at := At{p.token.Pos}
	switch p.oneOf("from", "for") {
	case "from":
		from := p.expr()
		if p.accept("for") {
			return []Expr{from, p.expr()}
		}
		return []Expr{from}
	case "for":
		length := p.expr()
		if p.accept("from") {
			return []Expr{p.expr(), length}
		}
		return []Expr{&Literal{at, NumberLiteral, "1"}, length}
	}
	return nil
}

func (p *parser) trim(f *Func) {
	f.Name = "btrim"
	if after := p.peek(1).key; after != ")" && after != "," {
		switch p.oneOf("leading", "trailing", "both") {
		case "leading":
			f.Name = "ltrim"
		case "trailing":
			f.Name = "rtrim"
		}
	}
	if !p.sees("from") {
		f.Args = commaList(p, p.expr)
	}
	if p.accept("from") {
		f.Args = slices.Concat(commaList(p, p.expr), f.Args)
	}
	if len(f.Args) > 2 {
		fail(sqlerr.Syntax.New("trim has too many arguments").At(f.Pos).WithHint("write trim(characters FROM text)"))
	}
}

func (p *parser) callClauses(c *CallClauses) {
	if c.OrderBy == nil && p.accept("within", "group") {
		p.expect("(", "order", "by")
		c.WithinGroup, c.OrderBy = true, commaList(p, p.orderKey)
		p.expect(")")
	}
	if p.accept("filter", "(") {
		p.expect("where")
		c.Filter = p.expr()
		p.expect(")")
	}
	switch {
	case !p.accept("over"):
	case p.sees("("):
		c.Over = p.window()
	default:
		c.Over = &Window{Base: p.name()}
	}
}

var startsWindowClause = wordSet("partition rows range groups")

func (p *parser) window() *Window {
	w := &Window{}
	p.expect("(")
	if p.token.isBareName() && !startsWindowClause[p.token.key] {
		w.Base = p.name()
	}
	if p.accept("partition", "by") {
		w.PartitionBy = commaList(p, p.expr)
	}
	w.OrderBy = p.orderBy()
	w.Unit = strings.ToUpper(p.oneOf("rows", "range", "groups"))
	if w.Unit != "" {
		between := p.accept("between")
		w.Start, w.End = p.bound(), Bound{Words: "CURRENT ROW"}
		if between {
			p.expect("and")
			w.End = p.bound()
		}
		if p.accept("exclude") {
			w.Exclude = p.phrase("current row", "group", "ties", "no others")
		}
	}
	p.expect(")")
	return w
}

func (p *parser) bound() Bound {
	if words := p.oneOf("unbounded preceding", "unbounded following", "current row"); words != "" {
		return Bound{Words: strings.ToUpper(words)}
	}
	return Bound{Offset: p.expr(), Words: p.phrase("preceding", "following")}
}

// phrase reads one of the phrases, and returns it in upper case.
func (p *parser) phrase(phrases ...string) string {
	found := p.oneOf(phrases...)
	if found == "" {
		fail(p.unexpected().WithHint("expected one of %s", strings.ToUpper(strings.Join(phrases, ", "))))
	}
	return strings.ToUpper(found)
}
