package sqlparse

import (
	"reflect"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func (p *parser) procedureCall() Body {
	if !p.token.isName() {
		fail(p.unexpected().WithHint("sys_procedures lists the procedures"))
	}
	if strings.EqualFold(p.token.Text, "public") && p.peek(1).key == "." {
		p.skip()
		p.skip()
	}
	call := &Call{Name: p.joinedName()}
	p.plainPlace = "a procedure's arguments"
	if p.sees("(") {
		call.Args = p.enclosedArguments(p.procedureArgument)
	} else if !p.atEnd() {
		call.Args = commaList(p, p.procedureArgument)
	}
	return call
}

// AsCall returns nil unless q is SELECT * FROM f(...) and no more, and then that as a CALL.
func (q *Query) AsCall() *Call {
	s := q.Select
	if s == nil || len(s.Items) != 1 || len(s.From) != 1 {
		return nil
	}
	star, _ := s.Items[0].Expr.(*Star)
	from := s.From[0]
	if star == nil || star.Table != nil || star.Exclude != nil || from.Alias.Columns != nil || from.Ordinality || from.Sample != nil {
		return nil
	}
	call := &Call{}
	switch {
	case from.Func != nil:
		call.Name = Name{Text: from.Func.Name, Pos: from.Pos}
		for _, value := range from.Func.Args {
			call.Args = append(call.Args, namedByEquals(Argument{Value: value}))
		}
	case from.Table != nil && from.Table.IsCall:
		call.Name = from.Table.Parts[len(from.Table.Parts)-1]
		for _, arg := range from.Table.Args {
			call.Args = append(call.Args, namedByEquals(arg))
		}
	default:
		return nil
	}
	if !reflect.DeepEqual(q, &Query{At: q.At, Select: &Select{Items: s.Items, From: s.From}}) { // it has another clause
		return nil
	}
	return call
}

// namedByEquals reads the comparison "Name = value" as a procedure does.
func namedByEquals(arg Argument) Argument {
	if e, ok := arg.Value.(*Binary); ok && e.Op == "=" && arg.Name.Text == "" {
		if column, ok := e.L.(*Column); ok && len(column.Parts) == 1 {
			return Argument{column.Parts[0], e.R}
		}
	}
	return arg
}

func (p *parser) enclosedArguments(argument func() Argument) []Argument {
	if p.accept("(", ")") {
		return nil
	}
	return parenthesized(p, argument)
}

// argumentName reads "name =>", "name :=" or "name =", if that is next.
func (p *parser) argumentName() Name {
	if !p.token.isName() || !p.peek(1).isAssignment() {
		return Name{}
	}
	name := p.label()
	p.skip()
	return name
}

func (p *parser) argument() Argument { return Argument{p.argumentName(), p.expr()} }

// procedureArgument also takes @Name = value, in which @Name is no parameter.
func (p *parser) procedureArgument() Argument {
	if t := &p.token; t.Kind == ParamToken && t.Text[0] == '@' && p.peek(1).isAssignment() {
		t.Kind, t.Text = WordToken, t.Text[1:]
	}
	return p.argument()
}

// functionArgument leaves "a = b" a comparison.
func (p *parser) functionArgument() Argument {
	if p.token.isName() && p.peek(1).key == "=" {
		return Argument{Value: p.expr()}
	}
	return p.procedureArgument()
}

// properties reads WITH (Name = value, ...), if WITH is next.
func (p *parser) properties() []Argument {
	if !p.accept("with") {
		return nil
	}
	p.plainPlace = "WITH (...)"
	properties := p.enclosedArguments(p.property)
	p.plainPlace = ""
	return properties
}

// trailingProperties reads the properties that end a statement, if it has any.
func (p *parser) trailingProperties() []Argument {
	if !p.sees("with", "(") {
		return nil
	}
	properties := p.properties()
	if p.token.Kind != endToken && !p.sees("for", "read", "only") {
		fail(p.unexpected().WithHint("WITH (Name = value, ...) goes at the end of the statement"))
	}
	return properties
}

func (p *parser) property() Argument {
	name, at := p.argumentName(), At{p.token.Pos}
	var value Expr
	if n := p.bareTextLength(); n > 0 {
		var text strings.Builder
		for range n {
			text.WriteString(p.next().Text)
		}
		value = &Literal{at, StringLiteral, text.String()}
	} else {
		value = p.expr()
	}
	if name.Text == "" {
		fail(sqlerr.Syntax.New("a property needs a name and a value").At(at.Pos).
			WithHint("write WITH (Name = value), and quote a list: Partitions = '0,2'"))
	}
	return Argument{name, value}
}

var bareTextSymbols = wordSet("- + . : /")

// bareTextLength counts the tokens of a value that is unbroken text, such as Earliest,
// 500ms, my-group or 0-3. It returns 0 for any other value.
func (p *parser) bareTextLength() int {
	if p.seesLoneConstant() {
		return 0
	}
	ahead := p.scanner
	for n, end := 0, p.token.Start; ; n++ {
		t := ahead.token
		if t.key == "," || t.key == ")" {
			return n
		}
		plain := t.Kind == WordToken && !bareFunctions[t.key] || t.Kind == NumberToken || bareTextSymbols[t.key]
		if t.Kind == QuotedToken && n == 0 {
			end = -1 // it must stand alone
		} else if plain && t.Start == end {
			end = t.End
		} else {
			return 0
		}
		ahead.scan()
	}
}
