package sqlparse

import (
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// startsQuery is false for a parenthesis, and for columns named table and values.
func (p *parser) startsQuery() bool {
	return p.sees("select") || p.sees("with") || p.sees("values", "(") || p.sees("table") && p.peek(1).isBareName()
}

func (p *parser) subquery() *Query { return enclose(p, p.nestedQuery) }

func (p *parser) nestedQuery() *Query {
	if p.plainPlace != "" {
		fail(sqlerr.Unsupported.New("a subquery cannot be used in %s", p.plainPlace).At(p.token.Pos))
	}
	p.subqueries++
	return p.query()
}

func (p *parser) query() *Query {
	at := At{p.token.Pos}
	if !p.accept("with") {
		return p.queryFrom(nil)
	}
	recursive := p.accept("recursive")
	with := commaList(p, p.commonTable)
	if p.sees("insert", "into") {
		fail(sqlerr.Unsupported.New("WITH cannot come before INSERT").At(at.Pos).WithHint("write INSERT INTO t WITH ... SELECT ..."))
	}
	enclosed := p.sees("(")
	q := p.queryFrom(nil)
	if enclosed {
		q = &Query{Inner: q}
	}
	q.At, q.With, q.Recursive = at, with, recursive
	return q
}

func (p *parser) commonTable() CTE {
	cte := CTE{Alias: Alias{Name: p.name()}}
	if p.sees("(") {
		cte.Alias.Columns = parenthesized(p, p.label)
	}
	p.expect("as")
	p.oneOf("materialized", "not materialized")
	cte.Query = p.subquery()
	return cte
}

// queryFrom reads a query past its WITH. If first is not nil, it has been read, in parentheses.
func (p *parser) queryFrom(first *Query) *Query {
	links := p.startChain()
	enclosed := first != nil || p.sees("(")
	if first == nil {
		first = p.simpleQuery()
	}
	q := p.intersections(first, &links)
	for p.sees("union") || p.sees("except") {
		q = p.setOperation(q, &links)
		q.SetOp.Right = p.intersections(q.SetOp.Right, &links)
	}
	p.endChain(links)
	switch p.token.key {
	case "order", "limit", "offset", "fetch":
		if enclosed && q == first {
			q = &Query{At: q.At, Inner: q}
		}
		q.OrderBy = p.orderBy()
		p.limits(q)
	}
	p.refuseOtherClause()
	return q
}

func (p *parser) intersections(q *Query, links *chain) *Query {
	for p.sees("intersect") {
		q = p.setOperation(q, links)
	}
	return q
}

func (p *parser) setOperation(left *Query, links *chain) *Query {
	p.link(links)
	t := p.next()
	op := &SetOp{Op: strings.ToUpper(t.key), Left: left, All: p.oneOf("all", "distinct") == "all"}
	op.Right = p.simpleQuery()
	return &Query{At: At{t.Pos}, SetOp: op}
}

// refuseOtherClause explains a clause that cannot follow a query.
func (p *parser) refuseOtherClause() {
	switch p.token.key {
	case "into":
		fail(p.unsupported("SELECT INTO").WithHint("use INSERT INTO t SELECT ..."))
	case "for":
		if p.sees("for", "update") || p.sees("for", "share") || p.sees("for", "no") || p.sees("for", "key") {
			fail(sqlerr.Unsupported.New("messages cannot be locked").At(p.token.Pos).
				WithHint("to share work between readers, set ConsumerGroupId"))
		}
	case "where", "group", "having", "order":
		fail(p.unexpected().WithHint("the clauses go in this order: FROM, WHERE, GROUP BY, HAVING, ORDER BY, LIMIT"))
	}
}

func (p *parser) simpleQuery() *Query {
	if p.sees("(") {
		return p.subquery()
	}
	q := &Query{At: At{p.token.Pos}}
	switch {
	case p.accept("select"):
		p.selectClauses(q)
	case p.accept("values"):
		q.Values = p.values(q.At)
	case p.accept("table"):
		q.Select = &Select{Items: []Item{{Expr: &Star{At: q.At}}}, From: []*From{p.fromItem()}}
	case p.sees("update"), p.sees("delete", "from"):
		fail(unknownStatement(p.token))
	default:
		p.expect("select")
	}
	return q
}

func (p *parser) values(at At) *Values {
	v := &Values{At: at}
	for more := true; more; more = p.accept(",") {
		p.expect("(")
		start, pos := v.Cells.Len(), p.token.Pos
		for more := true; more; more = p.accept(",") {
			if p.sees("default") {
				fail(p.unsupported("DEFAULT").WithHint("leave the column out, or write NULL"))
			}
			p.cell(&v.Cells)
		}
		p.expect(")")
		width := v.Cells.Len() - start
		if start > 0 && width != v.Width {
			fail(sqlerr.Syntax.New("this row has %d values, and the first has %d", width, v.Width).At(pos).
				WithHint("give every row of VALUES the same length"))
		}
		v.Width = width
	}
	return v
}

func (p *parser) orderBy() []Order {
	if !p.accept("order") {
		return nil
	}
	p.expect("by")
	return commaList(p, p.orderKey)
}

func (p *parser) orderKey() Order {
	key := Order{Expr: p.expr(), Desc: p.oneOf("asc", "desc") == "desc"}
	nulls := p.oneOf("nulls first", "nulls last")
	key.NullsFirst = nulls == "nulls first" || nulls == "" && key.Desc
	return key
}

// limits reads LIMIT, OFFSET and FETCH, which may come in any order.
func (p *parser) limits(q *Query) {
	for {
		keyword := p.token
		clause := p.oneOf("limit", "offset", "fetch first", "fetch next")
		switch {
		case clause == "":
			return
		case clause == "offset" && q.Offset != nil, clause != "offset" && q.Limit != nil:
			fail(syntaxError(keyword).WithHint("a SELECT takes one OFFSET, and one of LIMIT, FETCH and TOP"))
		case clause == "offset":
			q.Offset = p.expr()
			p.oneOf("row", "rows")
		case clause != "limit":
			q.Limit = p.fetchCount(At{keyword.Pos})
		case !p.accept("all"):
			q.Limit = p.expr()
			if count, ok := q.Limit.(*Literal); ok && count.Kind == NullLiteral {
				q.Limit = nil
			}
		}
		if p.sees(",") {
			fail(p.unexpected().WithHint("write LIMIT count OFFSET skipped"))
		}
	}
}

func (p *parser) fetchCount(at At) Expr {
	var count Expr = &Literal{at, NumberLiteral, "1"}
	if !p.sees("row") && !p.sees("rows") {
		count = p.expr()
	}
	p.oneOf("row", "rows")
	if p.sees("with", "ties") {
		fail(p.unsupported("WITH TIES"))
	}
	if !p.accept("only") {
		fail(p.unexpected().WithHint("write FETCH FIRST n ROWS ONLY"))
	}
	return count
}
