package sqlparse

import (
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func (p *parser) createView(replaces, temporary bool) Body {
	view := &CreateView{Replaces: replaces, Temporary: temporary, IfNotExists: !replaces && p.accept("if", "not", "exists"), Table: p.namedTable()}
	afterName := p.token.Start
	if p.sees("(") {
		view.Columns = parenthesized(p, p.label)
	}
	view.With = p.properties()
	p.expect("as")
	start := p.token.Start
	view.Query = p.query()
	view.QueryText = p.textSince(start)
	if p.sees("with", "(") {
		view.With = append(view.With, p.properties()...)
	}
	view.Text = p.textSince(afterName)
	if p.params.count > 0 {
		fail(sqlerr.Syntax.New("a view cannot have parameters").WithCode("42P02").At(view.Query.Pos).
			WithHint("write the values in, or select the column and filter on it when the view is read"))
	}
	return view
}

// textSince returns the SQL from a byte to the end of the last token read.
func (p *parser) textSince(start int) string {
	s, end := scanner{sql: p.sql[start:p.token.Start]}, 0
	for s.scan() {
		end = s.token.End
	}
	return s.sql[:end]
}
