package syntax

import (
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// A word that this file leaves unread becomes an alias, and the value changes with
// no error. So it must read all that sqlparse reads as part of a literal or a type.

var (
	// intervalFields are PostgreSQL's, which may also follow the type's name.
	intervalFields = wordSet("year month day hour minute second")
	// intervalUnits may follow an interval's count, also in the plural.
	intervalUnits = wordSet("year month week day hour minute second millisecond microsecond")
)

// number refuses 1_000 and 0x10, which the lexer gives as a number and a word.
func (p *parser) number() *Expr {
	t := p.next()
	if p.isKind(0, sqlparse.WordToken) && p.tokens[p.at].Start == t.End {
		Fail(sqlerr.Syntax.New("syntax error: %.60q is neither a number nor a name", t.Text+p.tokens[p.at].Text).
			At(t.Pos).WithHint("put a name that starts with a digit in double quotes"))
	}
	return node(Number, t.Pos, t.Text)
}

// typedLiteral reads DATE '2026-01-01', INTERVAL '7' DAYS and their kin, or nothing.
func (p *parser) typedLiteral() *Expr {
	if !p.atTypedLiteral() {
		return nil
	}
	e := &Expr{Kind: Cast, Pos: p.pos(), Type: p.typeName()}
	if !p.isKind(0, sqlparse.StringToken) && !p.isKind(0, sqlparse.NumberToken) {
		p.unexpected()
	}
	t := p.next()
	literal := node(String, t.Pos, t.Text)
	if unit := p.intervalUnit(0); e.Type.Name == "interval" && unit != "" {
		// With anything but a whole number, the unit also cuts off finer fields.
		if _, err := strconv.Atoi(literal.Text); err != nil || p.word(1) == "to" || p.word(1) == "(" {
			p.refuseIntervalField()
		}
		p.next()
		literal.Text += " " + unit
	}
	e.Args = []*Expr{literal}
	return e
}

// atTypedLiteral looks past what may be the name of a type.
func (p *parser) atTypedLiteral() bool {
	name, n := p.word(0), 1
	if !p.isKind(0, sqlparse.WordToken) || reserved[name] {
		return false
	}
	if p.word(n) == "precision" || p.word(n) == "varying" {
		n++
	}
	if end, closed := p.closes[p.at+n]; closed {
		n = end + 1 - p.at
	}
	if (p.word(n) == "with" || p.word(n) == "without") && p.word(n+1) == "time" && p.word(n+2) == "zone" {
		n += 3
	}
	counted := name == "interval" && p.isKind(n, sqlparse.NumberToken) && p.intervalUnit(n+1) != ""
	return counted || p.isKind(n, sqlparse.StringToken)
}

// intervalUnit returns the unit that lies ahead by n tokens, in the singular, or "".
func (p *parser) intervalUnit(n int) string {
	if unit := strings.TrimSuffix(p.word(n), "s"); intervalUnits[unit] {
		return unit
	}
	return ""
}

func (p *parser) refuseIntervalField() {
	Fail(sqlerr.Unsupported.New("this form of INTERVAL is not supported").At(p.pos()).
		WithHint("put the units in the string, as in INTERVAL '1 day 12 hours', or multiply: n * INTERVAL '1 day'"))
}

func (p *parser) typeName() TypeName {
	if p.word(1) == "." && (p.word(0) == "pg_catalog" || p.word(0) == "information_schema") {
		p.at += 2
	}
	name := p.label()
	t := TypeName{Name: strings.ToLower(name.Text)}
	if name.Quoted && t.Name == "char" {
		t.Name = `"char"`
	}
	if t.Name == "double" && p.accept("precision") {
		t.Name += " precision"
	} else if strings.HasPrefix(t.Name, "char") && p.accept("varying") {
		t.Name = "varchar"
	}
	if p.word(0) == "(" {
		t.Mods = parenthesized(p, p.modifier)
	}
	if t.Name == "interval" && intervalFields[p.word(0)] {
		p.refuseIntervalField()
	}
	if zone := p.oneOf("with time zone", "without time zone"); zone != "" {
		t.Name += " " + strings.ToLower(zone)
	}
	for p.accept("[", "]") {
		t.Array = true
	}
	return t
}

func (p *parser) modifier() int {
	if !p.isKind(0, sqlparse.NumberToken) {
		p.unexpected()
	}
	n, err := strconv.Atoi(p.tokens[p.at].Text)
	if err != nil {
		p.unexpected()
	}
	p.next()
	return n
}
