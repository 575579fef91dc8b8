package sqlparse

import (
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// ParseTableName reads the dotted or hyphenated name at the start of text, and
// returns what follows it.
func ParseTableName(text string) (t *Table, rest string, err error) {
	p := newParser(text)
	err = p.attempt(func() { t = &Table{Parts: p.tableName()} })
	return t, text[p.token.Start:], err
}

// tableName puts together again what the lexer made of a topic's name:
// logs-2026.01.app is a word, a minus, a number, a dot and a word.
func (p *parser) tableName() []Name {
	first := p.token
	if rest := p.sql[first.End:]; reserved[first.key] && !strings.HasPrefix(rest, "-") && !strings.HasPrefix(rest, ".") {
		fail(p.unexpected().WithHint("a table's name goes here; put it in double quotes if it is a keyword"))
	}
	var parts []Name
	var part Name
	var text strings.Builder
	for end := first.Start; ; end = p.next().End {
		t := p.token
		if text.Len() == 0 && t.Kind == QuotedToken {
			part = t.name()
			text.WriteString(t.Text)
			continue
		}
		unquoted := t.Kind == WordToken || t.Kind == NumberToken || t.key == "-"
		if t.key != "." && (!unquoted || part.Quoted || text.Len() > 0 && t.Start != end) {
			break
		}
		pos := t.Pos
		for _, r := range t.Text {
			switch {
			case r != '.':
				if text.Len() == 0 {
					part.Pos = pos
				}
				text.WriteRune(r)
			case text.Len() == 0:
				fail(sqlerr.Syntax.New("a part of the table's name is empty").At(pos).
					WithHint("put the name in double quotes"))
			default:
				parts = push(parts, Name{text.String(), part.Quoted, part.Pos})
				p.gauge.bytes += termBytes
				part = Name{}
				text.Reset()
			}
			pos++
		}
	}
	if text.Len() == 0 {
		fail(p.unexpected().WithHint("a table's name goes here, bare or in double quotes"))
	}
	return append(parts, Name{text.String(), part.Quoted, part.Pos})
}

func (p *parser) fromList() []*From {
	links := p.startChain()
	list := []*From{p.joins()}
	for p.accept(",") {
		p.link(&links)
		list = push(list, p.joins())
	}
	p.endChain(links)
	return list
}

func (p *parser) joins() *From {
	links := p.startChain()
	from := p.fromItem()
	for {
		at, natural := At{p.token.Pos}, p.accept("natural")
		kind := p.oneOf("inner", "cross", "left", "right", "full")
		if kind == "" && !natural && !p.sees("join") {
			p.endChain(links)
			return from
		}
		p.link(&links)
		join := &Join{Kind: "INNER", Left: from, Natural: natural}
		if kind == "left" || kind == "right" || kind == "full" {
			join.Kind = strings.ToUpper(kind)
			p.accept("outer")
		}
		p.expect("join")
		if kind == "cross" || natural {
			join.Right = p.fromItem()
		} else {
			p.joinWithCondition(join)
		}
		from = &From{At: at, Join: join}
	}
}

func (p *parser) joinWithCondition(join *Join) {
	p.descend() // a JOIN b JOIN c ON x ON y
	join.Right = p.joins()
	p.ascend()
	if p.accept("using") {
		join.Using = parenthesized(p, p.joinedName)
		return
	}
	p.expect("on")
	join.On = p.expr()
}

func (p *parser) fromItem() *From {
	lateral := p.seesLateral() && p.accept("lateral")
	from := &From{At: At{p.token.Pos}, Lateral: lateral}
	if p.accept("(") {
		from = p.enclosedFrom(from)
	} else {
		p.tableOrFunction(from)
	}
	if p.accept("as") || p.token.isBareName() && !p.seesQualify() && !p.seesSample() {
		from.Alias = p.alias(from.Func != nil)
	}
	if p.accept("tablesample") {
		from.Sample = &Sample{Method: p.name(), Percent: enclose(p, p.expr)}
		if p.accept("repeatable") {
			from.Sample.Seed = enclose(p, p.expr)
		}
	}
	return from
}

// seesLateral is false for a topic of that name.
func (p *parser) seesLateral() bool {
	return p.sees("lateral", "(") || p.sees("lateral") && p.peek(1).isBareName() && (p.peek(2).key == "(" || p.peek(2).key == ".")
}

// seesSample is false for an alias of that name.
func (p *parser) seesSample() bool { return p.sees("tablesample") && p.peek(1).isBareName() }

// enclosedFrom reads the query or the joins that follow an opening parenthesis.
func (p *parser) enclosedFrom(from *From) *From {
	if p.startsQuery() {
		from.Query = p.nestedQuery()
	} else if inner := p.joins(); inner.Query != nil && inner.Alias.Name.Text == "" && inner.Sample == nil {
		from.Query = p.queryFrom(inner.Query)
	} else {
		from = inner
	}
	p.expect(")")
	return from
}

func (p *parser) tableOrFunction(from *From) {
	parts := p.tableName()
	name := parts[len(parts)-1]
	word := lower(name.Text)
	switch {
	case !p.sees("("), word == "topics":
		from.Table = p.tableFrom(parts)
		return
	case spelledWithWords[word]:
		var ok bool
		from.Func, ok = p.call(name).(*Func)
		if !ok {
			fail(sqlerr.Unsupported.New("a cast cannot be used as a table").At(name.Pos).WithHint("write FROM (SELECT ...) t"))
		}
	default:
		args := p.enclosedArguments(p.functionArgument)
		if slices.ContainsFunc(args, func(a Argument) bool { return a.Name.Text != "" }) { // as only a procedure's are
			from.Table = &Table{Parts: parts, IsCall: true, Args: args}
			return
		}
		from.Func = &Func{At: from.At, Name: word, Args: make([]Expr, len(args))}
		for i, arg := range args {
			from.Func.Args[i] = arg.Value
		}
	}
	from.Ordinality = p.accept("with", "ordinality")
}

// tableFrom reads the arguments that may follow a table's name.
func (p *parser) tableFrom(parts []Name) *Table {
	table := &Table{Parts: parts, IsCall: p.sees("(")}
	if table.IsCall {
		p.plainPlace = "a table's arguments"
		table.Args = p.enclosedArguments(p.tableArgument)
		p.plainPlace = ""
	}
	return table
}

// tableArgument takes the value of a property as WITH does.
func (p *parser) tableArgument() Argument {
	if p.token.isName() && p.peek(1).isAssignment() && !p.sees("pattern") {
		return p.property()
	}
	return p.argument()
}

// alias reads a table's alias. That of a function may give its columns types, and then needs no name.
func (p *parser) alias(ofFunction bool) Alias {
	var alias Alias
	if !ofFunction || !p.sees("(") {
		alias.Name = p.name()
	}
	if !p.sees("(") {
		return alias
	}
	typed := ofFunction && (alias.Name.Text == "" || p.peek(2).isName())
	alias.Columns = parenthesized(p, func() Name {
		name := p.label()
		if typed {
			alias.Types = push(alias.Types, p.typeName())
		}
		return name
	})
	return alias
}
