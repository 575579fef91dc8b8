package syntax

import (
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

func (p *parser) subquery() *Query {
	p.expect("(")
	q := p.query()
	p.expect(")")
	return q
}

func (p *parser) query() *Query {
	defer p.descend()()
	var with []CTE
	recursive := false
	if p.accept("with") {
		recursive = p.accept("recursive")
		with = list(p, p.cte)
	}
	q := p.setOperations(p.intersection, "union", "except")
	q.With, q.Recursive = with, recursive
	q.OrderBy = p.orderBy()
	p.limits(q)
	if p.word(0) == "for" {
		p.refuse("locking rows with FOR")
	}
	return q
}

func (p *parser) cte() CTE {
	cte := CTE{Alias: Alias{Name: p.name()}}
	if p.word(0) == "(" {
		cte.Alias.Columns = parenthesized(p, p.label)
	}
	p.expect("as")
	p.oneOf("materialized", "not materialized")
	cte.Query = p.subquery()
	return cte
}

func (p *parser) intersection() *Query { return p.setOperations(p.simpleQuery, "intersect") }

func (p *parser) setOperations(operand func() *Query, operators ...string) *Query {
	q := operand()
	for {
		pos := p.pos()
		op := p.oneOf(operators...)
		if op == "" {
			return q
		}
		q = &Query{Pos: pos, SetOp: op, Left: q, All: p.oneOf("all", "distinct") == "ALL"}
		q.Right = operand()
	}
}

func (p *parser) simpleQuery() *Query {
	q := &Query{Pos: p.pos()}
	switch {
	case p.word(0) == "(":
		q.Inner = p.subquery()
	case p.accept("values"):
		q.Values = list(p, func() []*Expr { return parenthesized(p, p.expr) })
	case p.accept("table"):
		q.Select = &Select{Items: []Item{{Expr: &Expr{Kind: Star, Pos: q.Pos}}}, From: []*From{p.fromItem()}}
	default:
		p.expect("select")
		p.selectBody(q)
	}
	return q
}

func (p *parser) selectBody(q *Query) {
	s := &Select{}
	q.Select = s
	if p.accept("distinct", "on") {
		s.DistinctOn = parenthesized(p, p.expr)
	} else {
		s.Distinct = p.oneOf("distinct", "all") == "DISTINCT"
	}
	if p.word(0) == "top" && (p.isKind(1, sqlparse.NumberToken) || p.isKind(1, sqlparse.ParamToken) || p.word(1) == "(") {
		p.next()
		q.Limit = p.primary()
	}
	// EXISTS (SELECT FROM t) has no list.
	if p.word(0) != "from" {
		s.Items = list(p, p.item)
	}
	if p.word(0) == "into" {
		p.refuse("SELECT INTO")
	}
	if p.accept("from") {
		s.From = list(p, p.joins)
	}
	if p.accept("where") {
		s.Where = p.expr()
	}
	if p.accept("group", "by") {
		s.GroupBy = list(p, p.groupEntry)
	}
	if p.accept("having") {
		s.Having = p.expr()
	}
	if p.accept("window") {
		s.Windows = map[string]*Window{}
		for more := true; more; more = p.accept(",") {
			name := Folded(p.name())
			p.expect("as")
			s.Windows[name] = p.window()
		}
	}
}

func (p *parser) item() Item {
	if pos := p.pos(); p.accept("*") {
		return Item{Expr: &Expr{Kind: Star, Pos: pos}}
	}
	item := Item{Expr: p.expr()}
	if p.accept("as") || p.atName() {
		item.Alias = p.label()
	}
	return item
}

func (p *parser) groupEntry() *Expr {
	defer p.descend()()
	pos := p.pos()
	if p.accept("(", ")") {
		return &Expr{Kind: Row, Pos: pos}
	}
	if p.word(1) == "(" || p.word(1) == "sets" {
		if form := p.oneOf("rollup", "cube", "grouping sets"); form != "" {
			return &Expr{Kind: Grouping, Pos: pos, Text: form, Args: parenthesized(p, p.groupEntry)}
		}
	}
	return p.expr()
}

func (p *parser) orderBy() []Order {
	if !p.accept("order", "by") {
		return nil
	}
	return list(p, func() Order {
		o := Order{Expr: p.expr()}
		o.Desc = p.oneOf("asc", "desc") == "DESC"
		nulls := p.oneOf("nulls first", "nulls last")
		o.NullsFirst = nulls == "NULLS FIRST" || nulls == "" && o.Desc
		return o
	})
}

func (p *parser) limits(q *Query) {
	for {
		switch {
		case q.Limit == nil && p.accept("limit"):
			if q.Limit = (&Expr{Kind: Null}); !p.accept("all") {
				q.Limit = p.expr()
			}
		case q.Offset == nil && p.accept("offset"):
			q.Offset = p.expr()
			p.oneOf("row", "rows")
		case q.Limit == nil && p.oneOf("fetch first", "fetch next") != "":
			if q.Limit = (&Expr{Kind: Number, Text: "1"}); p.oneOf("row", "rows") == "" {
				q.Limit = p.primary()
				p.oneOf("row", "rows")
			}
			if p.word(0) == "with" {
				p.refuse("WITH TIES")
			}
			p.expect("only")
		default:
			return
		}
	}
}

func (p *parser) joins() *From {
	defer p.descend()()
	from := p.fromItem()
	for {
		pos := p.pos()
		j := &Join{Kind: "INNER", Left: from, Natural: p.accept("natural")}
		kind := p.oneOf("inner", "cross", "left", "right", "full")
		switch kind {
		case "LEFT", "RIGHT", "FULL":
			j.Kind = kind
			p.accept("outer")
		case "":
			if !j.Natural && p.word(0) != "join" {
				return from
			}
		}
		p.expect("join")
		if kind == "CROSS" || j.Natural {
			j.Right = p.fromItem()
		} else if j.Right = p.joins(); p.accept("using") {
			j.Using = parenthesized(p, p.dottedName)
		} else {
			p.expect("on")
			j.On = p.expr()
		}
		from = &From{Pos: pos, Join: j}
	}
}

func (p *parser) dottedName() Name {
	name := p.name()
	for p.accept(".") {
		name.Text += "." + p.label().Text
	}
	return name
}

func (p *parser) fromItem() *From {
	from := &From{Lateral: p.accept("lateral"), Pos: p.pos()}
	switch {
	case p.atSubquery():
		from.Query = p.subquery()
	case p.accept("("):
		from = p.joins()
		p.expect(")")
	case p.word(0) != "topics" && p.word(1) == "(", p.word(1) == "." && p.word(2) != "topics" && p.word(3) == "(":
		from.Func = p.primary()
		from.Ordinality = p.accept("with", "ordinality")
	default:
		if p.at == len(p.tokens) || reserved[p.word(0)] && p.word(1) != "." && p.word(1) != "-" {
			p.unexpected()
		}
		table, used, err := sqlparse.ParseTable(p.tokens[p.at:])
		if err != nil {
			Fail(sqlerr.From(err, sqlerr.Syntax))
		}
		from.Table = table
		p.at += used
	}
	if p.accept("as") || p.atName() {
		from.Alias = Alias{Name: p.name()}
		if p.word(0) == "(" {
			from.Alias.Columns = parenthesized(p, p.label)
		}
	}
	return from
}

func (p *parser) window() *Window {
	w := &Window{}
	p.expect("(")
	if p.atName() && !beginsWindow[p.word(0)] {
		w.Base = p.name()
	}
	if p.accept("partition", "by") {
		w.PartitionBy = list(p, p.expr)
	}
	w.OrderBy = p.orderBy()
	if w.Unit = p.oneOf("rows", "range", "groups"); w.Unit != "" {
		between := p.accept("between")
		w.Start, w.End = p.bound(), Bound{Words: "CURRENT ROW"}
		if between {
			p.expect("and")
			w.End = p.bound()
		}
		w.Exclude = p.oneOf("exclude current row", "exclude group", "exclude ties", "exclude no others")
	}
	p.expect(")")
	return w
}

var beginsWindow = wordSet("partition rows range groups")

func (p *parser) bound() Bound {
	b := Bound{Words: p.oneOf("unbounded preceding", "unbounded following", "current row")}
	if b.Words == "" {
		b.Offset = p.expr()
		if b.Words = p.oneOf("preceding", "following"); b.Words == "" {
			p.unexpected()
		}
	}
	return b
}
