package sqlparse

import "iter"

// List is a list of expressions that a program may make millions long. Past the first
// thousands in a statement, its constants are not kept, but read again from the text.
type List struct {
	entries []Expr // a *constants stands for many
	length  int
}

// Len returns the number of entries.
func (l List) Len() int { return l.length }

// All yields the entries in order. It may make them anew each time, so keep none
// that you can do without.
func (l List) All() iter.Seq2[int, Expr] {
	return func(yield func(int, Expr) bool) {
		i := 0
		for _, e := range l.entries {
			stretch, ok := e.(*constants)
			if !ok {
				if !yield(i, e) {
					return
				}
				i++
				continue
			}
			s := scanner{sql: stretch.text, characters: stretch.Pos - 1, questionMarks: stretch.questionMarks}
			for range stretch.count {
				if !yield(i, stretch.next(&s)) {
					return
				}
				i++
			}
		}
	}
}

// constants is a stretch of the text that has only constants, commas and the parentheses of rows.
type constants struct {
	At
	text          string // from the first of them on
	count         int
	questionMarks int // before text
	params        *params
}

func (c *constants) next(s *scanner) Expr {
	for s.scan() && !s.token.isConstant() {
		if s.token.key == "-" {
			at := At{s.token.Pos}
			s.scan()
			return &Literal{at, NumberLiteral, "-" + s.token.Text}
		}
	}
	return s.constantAt(c.params.indexAt(s))
}

// cell reads an entry of a list.
func (p *parser) cell(l *List) {
	l.length++
	if p.gauge.constants < maxKeptConstants || !p.seesLoneConstant() {
		l.entries = push(l.entries, p.expr())
		return
	}
	var stretch *constants
	if n := len(l.entries); n > 0 {
		stretch, _ = l.entries[n-1].(*constants)
	}
	if stretch == nil {
		stretch = &constants{At: At{p.token.Pos}, text: p.sql[p.token.Start:], questionMarks: p.questionMarks, params: p.params}
		if p.token.Text == "?" && p.token.Kind == ParamToken {
			stretch.questionMarks--
		}
		l.entries = push(l.entries, Expr(stretch))
	}
	stretch.count++
	p.accept("-")
	p.paramIndex()
	p.skip()
}

// seesLoneConstant reports whether the next entry of a list is a constant and no more.
func (p *parser) seesLoneConstant() bool {
	n := 1
	if p.sees("-") && p.peek(1).Kind == NumberToken {
		n = 2
	} else if !p.token.isConstant() {
		return false
	}
	after := p.peek(n)
	return after.key == "," || after.nesting() < 0
}
