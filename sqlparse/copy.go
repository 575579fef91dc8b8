package sqlparse

import (
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Copy is the rest of a Command of the kind CopyTo or CopyFrom. A table that is
// copied out is given as the Command's Query.
type Copy struct {
	// Table and Columns are those of CopyFrom. Columns is nil without a list.
	Table   Table
	Columns []Name
	// Options are in the form that they have in parentheses, also where the old syntax was used.
	Options []CopyOption
	// QuerySQL is the text in the parentheses of COPY (...) TO.
	QuerySQL string

	properties []Argument
}

// CopyOption has a Value, a list of Columns, a star, or none of them.
type CopyOption struct {
	Name     string // in lower case
	Pos      int
	Value    string
	HasValue bool
	Columns  []Name
	Star     bool
}

func (p *parser) copy(c *Command) {
	c.Copy = &Copy{}
	if p.sees("binary") && !p.sees("binary", "from") && !p.sees("binary", "to") && !p.sees("binary", "(") {
		c.Copy.Options = []CopyOption{{Name: "format", Pos: p.next().Pos, Value: "binary", HasValue: true}}
	}
	if p.sees("(") {
		p.copiedQuery(c)
	} else {
		p.copiedTable(c)
	}
	if p.token.Kind == StringToken || p.sees("program") {
		fail(sqlerr.Unsupported.New("COPY cannot use a file or a program of the server").At(p.token.Pos).
			WithHint(`use STDIN or STDOUT, as psql's \copy does for a file of your own`))
	}
	if p.oneOf("stdin", "stdout") == "" {
		fail(p.unexpected().WithHint("expected STDIN or STDOUT"))
	}
	p.copyOptions(c.Copy)
	if p.sees("where") {
		fail(p.unsupported("COPY with WHERE").WithHint("send only the rows that you want, or write COPY (SELECT ... WHERE ...) TO STDOUT"))
	}
}

func (p *parser) copiedQuery(c *Command) {
	p.expect("(")
	if !p.seesQueryStatement() {
		fail(p.unexpected().WithHint("COPY takes a table, or a SELECT in parentheses"))
	}
	start := p.token.Start
	c.Kind, c.Query = CopyTo, p.query()
	// Tools put the user's whole statement in the parentheses, and its WITH comes along.
	if p.sees("with", "(") {
		c.Copy.properties = p.properties()
	}
	c.Copy.QuerySQL = strings.TrimSpace(p.sql[start:p.token.Start])
	p.expect(")", "to")
}

func (p *parser) copiedTable(c *Command) {
	at := At{p.token.Pos}
	table := &Table{Parts: p.tableName()}
	var columns []Name
	if p.sees("(") {
		columns = parenthesized(p, p.joinedName)
	}
	if p.accept("from") {
		c.Kind, c.Copy.Table, c.Copy.Columns = CopyFrom, *table, columns
		return
	}
	if !p.accept("to") {
		fail(p.unexpected().WithHint("expected FROM STDIN or TO STDOUT"))
	}
	selected := &Select{From: []*From{{At: at, Table: table}}}
	for _, name := range columns {
		selected.Items = push(selected.Items, Item{Expr: &Column{At: At{name.Pos}, Parts: []Name{name}}})
	}
	if columns == nil {
		selected.Items = []Item{{Expr: &Star{At: at}}}
	}
	c.Kind, c.Query = CopyTo, &Query{At: at, Select: selected}
}

func (p *parser) copyOptions(c *Copy) {
	if pos := p.token.Pos; p.oneOf("using delimiters", "delimiters") != "" {
		c.Options = push(c.Options, CopyOption{Name: "delimiter", Pos: pos, Value: p.copyString(), HasValue: true})
	}
	p.accept("with")
	if !p.accept("(") {
		for !p.atEnd() && !p.sees("where") {
			c.Options = push(c.Options, p.oldCopyOption())
		}
		return
	}
	p.plainPlace = "WITH (...)"
	for more := true; more; more = p.accept(",") {
		if p.peek(1).isAssignment() {
			c.properties = push(c.properties, p.property())
		} else {
			c.Options = push(c.Options, p.copyOption())
		}
	}
	p.expect(")")
}

func (p *parser) copyOption() CopyOption {
	name := p.label()
	option := CopyOption{Name: name.Folded(), Pos: name.Pos}
	switch {
	case p.sees(",") || p.sees(")"):
	case p.accept("*"):
		option.Star = true
	case p.sees("("):
		option.Columns = parenthesized(p, p.copyColumn)
	case p.token.isName():
		option.Value, option.HasValue = p.label().Folded(), true
	case p.token.Kind == NumberToken:
		option.Value, option.HasValue = p.next().Text, true
	default:
		option.Value, option.HasValue = p.copyString(), true
	}
	return option
}

func (p *parser) oldCopyOption() CopyOption {
	option := CopyOption{Pos: p.token.Pos}
	switch word := p.oneOf("binary", "csv", "header", "freeze", "delimiter", "null", "quote", "escape", "encoding",
		"force quote", "force not null", "force null"); word {
	case "":
		fail(p.unexpected().WithHint("write options as in WITH (FORMAT csv, HEADER)"))
	case "binary", "csv":
		option.Name, option.Value, option.HasValue = "format", word, true
	case "header", "freeze":
		option.Name = word
	case "force quote", "force not null", "force null":
		option.Name = strings.ReplaceAll(word, " ", "_")
		option.Star = p.accept("*")
		if !option.Star {
			option.Columns = commaList(p, p.copyColumn)
		}
	default:
		p.accept("as")
		option.Name, option.Value, option.HasValue = word, p.copyString(), true
	}
	return option
}

func (p *parser) copyColumn() Name {
	if p.token.Kind != StringToken {
		return p.joinedName()
	}
	t := p.next()
	return Name{Text: t.Text, Quoted: true, Pos: t.Pos}
}

func (p *parser) copyString() string {
	if p.token.Kind != StringToken {
		fail(p.unexpected().WithHint("a string goes here"))
	}
	return p.next().Text
}
