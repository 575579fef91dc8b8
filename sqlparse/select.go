package sqlparse

import "github.com/kafkasql/kafkasql/internal/sqlerr"

// selectClauses reads from after SELECT up to ORDER BY.
func (p *parser) selectClauses(q *Query) {
	s := &Select{}
	q.Select = s
	if p.accept("distinct", "on") {
		s.DistinctOn = parenthesized(p, p.expr)
	} else {
		s.Distinct = p.oneOf("distinct", "all") == "distinct"
	}
	q.Limit = p.top()
	if !p.sees("from") || s.Distinct {
		s.Items = commaList(p, p.item)
	}
	if p.accept("from") {
		s.From = p.fromList()
	}
	if p.accept("where") {
		s.Where = p.expr()
	}
	if p.accept("group") {
		p.expect("by")
		s.GroupByAll = p.accept("all") && (!p.startsValue(0) || p.seesQualify())
		if !s.GroupByAll {
			s.GroupBy = commaList(p, p.groupEntry)
		}
	}
	if p.accept("having") {
		s.Having = p.expr()
	}
	// Databases differ on whether QUALIFY comes before WINDOW.
	p.qualify(s)
	if p.accept("window") {
		s.Windows = commaList(p, p.namedWindow)
	}
	p.qualify(s)
}

// top reads TOP n or TOP (n), if that is next. A column may be named top too.
func (p *parser) top() Expr {
	if !p.sees("top") {
		return nil
	}
	if t := p.peek(1); t.Kind != NumberToken && t.Kind != ParamToken && t.key != "(" {
		return nil
	}
	p.skip()
	count := p.value()
	if p.sees("percent") || p.sees("with", "ties") {
		fail(sqlerr.Unsupported.New("TOP takes only a number of rows").At(p.token.Pos))
	}
	return count
}

func (p *parser) item() Item {
	if p.sees("*") {
		return Item{Expr: &Star{At: At{p.next().Pos}, Exclude: p.exclude()}}
	}
	item := Item{Expr: p.exprIn(beforeAlias)}
	if star, ok := item.Expr.(*Star); ok {
		star.Exclude = p.exclude()
	}
	switch {
	case p.accept("as"):
		if !p.token.isName() {
			fail(p.unexpected().WithHint("an alias is a bare name, or one in double quotes"))
		}
		item.Alias = p.label()
	case p.token.isBareName() && !p.seesQualify():
		item.Alias = p.label()
	}
	return item
}

var followsItems = wordSet(`, ) from where group having window qualify order limit offset fetch union intersect
	except into for with returning on`)

func endsItem(t Token) bool { return t.Kind == endToken || followsItems[t.key] }

func (p *parser) exclude() []Name {
	switch {
	case !p.accept("exclude"):
		return nil
	case p.sees("("):
		return parenthesized(p, p.joinedName)
	case reserved[p.token.key]:
		fail(p.unexpected().WithHint("write * EXCLUDE (column, ...)"))
	}
	return []Name{p.joinedName()}
}

func (p *parser) groupEntry() Expr {
	at, kind := At{p.token.Pos}, ""
	switch {
	case p.accept("(", ")"):
		return &Row{At: at}
	case p.sees("rollup", "("), p.sees("cube", "("), p.sees("grouping", "sets"):
		kind = p.phrase("rollup", "cube", "grouping sets")
	default:
		return p.expr()
	}
	return &Grouping{at, kind, parenthesized(p, p.groupEntry)}
}

func (p *parser) namedWindow() NamedWindow {
	name := p.name()
	p.expect("as")
	return NamedWindow{name, p.window()}
}

func (p *parser) qualify(s *Select) {
	if s.Qualify == nil && p.accept("qualify") {
		s.Qualify = p.expr()
	}
}

// seesQualify tells the clause from an alias of that name.
func (p *parser) seesQualify() bool { return p.sees("qualify") && p.startsValue(1) }

// startsValue reports whether the token n past the next one starts a value and not a clause.
func (p *parser) startsValue(n int) bool {
	t := p.peek(n)
	switch t.key {
	case "(", "-", "+", "~", "not", "case", "cast", "array":
		return true
	case "left", "right":
		return p.peek(n+1).key == "("
	}
	return t.isConstant() || t.isBareName()
}
