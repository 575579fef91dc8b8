package sqlparse

import (
	"strconv"
	"strings"
)

// continuesTypedLiteral looks past what may be the rest of a type's name for a string.
func (p *parser) continuesTypedLiteral(firstWord string) bool {
	switch p.token.key {
	case "", "precision", "varying", "(", "with", "without":
	default:
		return false
	}
	if firstWord == "interval" && p.token.Kind == NumberToken {
		return intervalUnit(p.peek(1)) != ""
	}
	ahead := p.scanner
	pass := func(keys ...string) bool {
		found := ahead.sees(keys...)
		for i := 0; found && i < len(keys); i++ {
			ahead.scan()
		}
		return found
	}
	pass("precision")
	pass("varying")
	if pass("(") {
		for ahead.token.Kind == NumberToken || ahead.sees(",") {
			ahead.scan()
		}
		if !pass(")") {
			return false
		}
	}
	pass("with", "time", "zone")
	pass("without", "time", "zone")
	return ahead.token.Kind == StringToken
}

// typedLiteral reads the rest of DATE '2026-01-01', INTERVAL '7' DAYS and their kin.
func (p *parser) typedLiteral(first Name) Expr {
	e := &Cast{At: At{first.Pos}, Type: p.typeFrom(first)}
	if p.token.Kind != StringToken && p.token.Kind != NumberToken {
		fail(p.unexpected())
	}
	t := p.next()
	if unit := intervalUnit(p.token); e.Type.Name == "interval" && unit != "" {
		// With anything but a whole number, the unit also cuts off finer fields.
		_, err := strconv.Atoi(t.Text)
		if after := p.peek(1).key; err != nil || after == "to" || after == "(" {
			p.refuseIntervalField()
		}
		p.skip()
		t.Text += " " + unit
	}
	e.X = &Literal{At{t.Pos}, StringLiteral, t.Text}
	return e
}

// intervalUnit returns the unit in the singular, or "".
func intervalUnit(t Token) string {
	if unit := strings.TrimSuffix(t.key, "s"); intervalUnits[unit] {
		return unit
	}
	return ""
}

func (p *parser) refuseIntervalField() {
	fail(p.unsupported("this form of INTERVAL").
		WithHint("put the units in the string, as in INTERVAL '1 day 12 hours', or multiply: n * INTERVAL '1 day'"))
}

func (p *parser) typeName() TypeName {
	p.skipSchema()
	if !p.token.isName() || reserved[p.token.key] {
		fail(p.unexpected().WithHint("the name of a type goes here"))
	}
	t := p.typeFrom(p.label())
	switch p.token.key {
	case "year", "month", "day", "hour", "minute", "second":
		if t.Name == "interval" {
			p.refuseIntervalField()
		}
	}
	// As in PostgreSQL, the size and the number of dimensions mean nothing.
	t.Array = p.accept("array")
	for p.sees("[") || p.seesBracketedName() && digits(p.token.Text) == len(p.token.Text) {
		t.Array = true
		if p.next().key == "[" {
			if p.token.Kind == NumberToken {
				p.skip()
			}
			p.expect("]")
		}
	}
	return t
}

// typeFrom reads the further words and the numbers of a type.
func (p *parser) typeFrom(first Name) TypeName {
	t := TypeName{Name: lower(first.Text)}
	switch {
	case t.Name == "char" && first.Quoted:
		t.Name = `"char"`
	case t.Name == "double" && p.accept("precision"):
		t.Name = "double precision"
	case (t.Name == "char" || t.Name == "character") && p.accept("varying"):
		t.Name = "varchar"
	case t.Name == "bit" && p.accept("varying"):
		t.Name = "bit varying"
	}
	if p.sees("(") {
		t.Mods = parenthesized(p, p.modifier)
	}
	if zone := p.oneOf("with time zone", "without time zone"); zone != "" {
		t.Name += " " + zone
	}
	return t
}

func (p *parser) modifier() int {
	n, err := strconv.ParseInt(p.token.Text, 10, 32)
	if p.token.Kind != NumberToken || err != nil {
		fail(p.unexpected())
	}
	p.skip()
	return int(n)
}
