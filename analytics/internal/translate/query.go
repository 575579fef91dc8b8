package translate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/analytics/internal/sqltype"
	"github.com/kafkasql/kafkasql/analytics/internal/syntax"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// relation is a translated query. Its SQL names its columns c0, c1 and so on.
type relation struct {
	sql     string
	columns []value
}

func (r relation) useAll() { useAll(r.columns) }

func useAll(values []value) {
	for _, v := range values {
		if v.use != nil {
			v.use()
		}
	}
}

// opaque stops conditions on the relation from narrowing the scans within.
func (r relation) opaque() relation {
	r.columns = mapped(r.columns, func(v value) value {
		v.origins = nil
		return v
	})
	return r
}

func selectList(columns []value) string {
	if len(columns) == 0 {
		return "NULL"
	}
	parts := make([]string, len(columns))
	for i, c := range columns {
		parts[i] = fmt.Sprintf("%s AS c%d", c.sql, i)
	}
	return strings.Join(parts, ", ")
}

// reshape passes each column through f, in a query around r if that changes any.
func (t *translator) reshape(r relation, f func(int, value) value) relation {
	tab := t.tableOf("("+r.sql+")", r.columns)
	columns, changed := make([]value, len(r.columns)), false
	for i, c := range r.columns {
		before := tab.columns[i].value
		if c.untyped {
			before = c
		}
		columns[i] = f(i, before)
		columns[i].name = c.name
		changed = changed || columns[i].sql != before.sql
	}
	if changed {
		r.sql = "SELECT " + selectList(columns) + " FROM " + tab.sql
	}
	return relation{sql: r.sql, columns: columns}
}

// settled makes TEXT of the columns that are still untyped.
func (t *translator) settled(r relation, pos int) relation {
	r.columns = mapped(r.columns, func(v value) value {
		if v.untyped {
			name := v.name
			v = t.coerce(v, sqltype.Text, pos)
			v.name = name
		}
		return v
	})
	return r
}

func (t *translator) relation(q *syntax.Query, outer *scope) relation {
	defer t.descend(q.Pos)()
	with := ""
	if q.With != nil {
		outer = &scope{parent: outer}
		with = t.with(q, outer)
	}
	var r relation
	switch {
	case q.Select != nil:
		r = t.selection(q, outer)
	case q.Values != nil:
		r = t.values(q, outer)
	case q.Inner != nil:
		r = t.relation(q.Inner, outer)
	default:
		r = t.setOperation(q, t.relation(q.Left, outer), t.relation(q.Right, outer))
	}
	limits := t.limit("LIMIT", q.Limit, outer) + t.limit("OFFSET", q.Offset, outer)
	if q.Select == nil && (q.OrderBy != nil || limits != "" || with != "") {
		tab := t.derived(r, q.Pos)
		r.columns = mapped(tab.columns, func(c *column) value { return c.value })
		s := &scope{parent: outer, tables: []*table{tab}, columns: tab.columns, clause: "this ORDER BY"}
		r.sql = "SELECT " + selectList(r.columns) + " FROM " + tab.sql + t.sortResult(q.OrderBy, r.columns, s, false)
	}
	if limits != "" {
		r = r.opaque()
	}
	r.sql = with + r.sql + limits
	t.bytes += len(r.sql)
	t.hold(len(r.sql))
	return r
}

func (t *translator) limit(word string, e *syntax.Expr, outer *scope) string {
	if e == nil {
		return ""
	}
	if e.Kind == syntax.Column && outer == nil {
		fail(sqlerr.Syntax.New("%s cannot depend on a column", word).WithCode("42P10").At(e.Pos))
	}
	v := t.expr(e, &scope{parent: outer, clause: word})
	if v.typ.Is(batch.Decimal) || v.typ.Is(batch.Double) {
		v = t.cast(v, syntax.TypeName{Name: "bigint"}, e.Pos)
	}
	switch v = t.need(v, sqltype.Bigint, word, e.Pos); {
	case v.isNull():
		return ""
	case v.constant == nil:
		return " " + word + " " + v.sql
	case v.constant.Int < 0:
		fail(sqlerr.InvalidArgument.New("%s must not be negative", word).At(e.Pos).
			WithCode(map[string]string{"LIMIT": "2201W", "OFFSET": "2201X"}[word]))
	}
	const most = 1 << 61 // that DuckDB takes
	return fmt.Sprintf(" %s %d", word, min(v.constant.Int, most))
}

func (t *translator) values(q *syntax.Query, outer *scope) relation {
	s := &scope{parent: outer, clause: "VALUES"}
	rows := mapped(q.Values, func(row []*syntax.Expr) []value {
		if len(row) != len(q.Values[0]) {
			fail(sqlerr.Syntax.New("the rows of VALUES must all be as long").At(row[0].Pos))
		}
		return t.exprs(row, s)
	})
	var r relation
	var names []string
	for i := range rows[0] {
		cells := t.unify(mapped(rows, func(row []value) value { return row[i] }), toShow, "VALUES", q.Pos)
		for n, cell := range cells {
			rows[n][i] = cell
		}
		r.columns = append(r.columns, value{typ: cells[0].typ, name: fmt.Sprint("column", i+1)})
		names = append(names, fmt.Sprint("c", i))
	}
	if r.sql = t.constantRows(rows); r.sql != "" {
		return r
	}
	r.sql = fmt.Sprintf("SELECT * FROM (VALUES (%s)) AS %s(%s)",
		strings.Join(mapped(rows, func(row []value) string { return joined(row, ", ") }), "), ("),
		t.newName(), strings.Join(names, ", "))
	return r
}

func checkSides(q *syntax.Query, left, right relation) {
	if len(left.columns) != len(right.columns) {
		fail(sqlerr.Syntax.New("the sides of %s have %d and %d columns", q.SetOp, len(left.columns), len(right.columns)).At(q.Pos))
	}
	left.useAll()
	right.useAll()
}

func (t *translator) setOperation(q *syntax.Query, left, right relation) relation {
	checkSides(q, left, right)
	types := make([]sqltype.Type, len(left.columns))
	for i := range types {
		types[i] = t.common([]value{left.columns[i], right.columns[i]}, toShow, q.SetOp, q.Pos)
	}
	return t.combine(q, left, right, types)
}

// combine joins both sides of a set operation, with their columns of the types.
func (t *translator) combine(q *syntax.Query, left, right relation, types []sqltype.Type) relation {
	appends := q.All && q.SetOp == "UNION"
	convert := func(i int, v value) value {
		if v = t.coerce(v, types[i], q.Pos); appends {
			return v
		}
		return t.canonical(v)
	}
	left, right = t.reshape(left, convert), t.reshape(right, convert)
	op := q.SetOp
	if q.All {
		op += " ALL"
	}
	r := relation{sql: fmt.Sprintf("(%s) %s (%s)", left.sql, op, right.sql)}
	for i, c := range left.columns {
		r.columns = append(r.columns, value{typ: types[i], name: c.name, origins: slices.Concat(c.origins, right.columns[i].origins)})
	}
	return r
}

// cte is an entry of WITH.
type cte struct {
	name    string
	sqlName string
	columns []value
	read    bool
}

func (s *scope) findCTE(name syntax.Name) *cte {
	for ; s != nil; s = s.parent {
		if found := matching(s.ctes, name, func(c *cte) []string { return []string{c.name} }); found != nil {
			return found[0]
		}
	}
	return nil
}

func (t *translator) readCTE(c *cte) *table {
	c.read = true
	t.costly++
	tab := t.tableOf(c.sqlName, fork(c.columns))
	tab.names = []string{c.name}
	return tab
}

// with translates the entries of WITH into s.
func (t *translator) with(q *syntax.Query, s *scope) string {
	entries := mapped(q.With, func(entry syntax.CTE) string {
		c, body := &cte{name: syntax.Folded(entry.Alias.Name), sqlName: t.newName()}, entry.Query
		if slices.ContainsFunc(s.ctes, func(other *cte) bool { return other.name == c.name }) {
			fail(sqlerr.Syntax.New("WITH names %q twice", c.name).WithCode("42712").At(entry.Alias.Name.Pos))
		}
		describe := func(r relation) {
			checkAlias(entry.Alias, len(r.columns))
			c.columns = t.settled(r, body.Pos).columns
			for i, name := range entry.Alias.Columns {
				c.columns[i].name = syntax.Folded(name)
			}
		}
		var r relation
		if q.Recursive && body.SetOp == "UNION" && body.With == nil && body.OrderBy == nil && body.Limit == nil && body.Offset == nil {
			r = t.recursion(c, body, s, describe)
		} else {
			r = t.relation(body, s)
		}
		describe(r)
		s.ctes = append(s.ctes, c)
		return c.sqlName + " AS (" + r.sql + ")"
	})
	if q.Recursive {
		return "WITH RECURSIVE " + strings.Join(entries, ", ") + " "
	}
	return "WITH " + strings.Join(entries, ", ") + " "
}

// recursion translates a UNION whose right side may read the CTE itself, which
// then has the types of the left side.
func (t *translator) recursion(c *cte, q *syntax.Query, s *scope, describe func(relation)) relation {
	left := t.relation(q.Left, s)
	describe(left.opaque())
	for i := range c.columns {
		// Each round may add digits.
		c.columns[i].typ.Precision, c.columns[i].typ.Scale = 0, 0
	}
	right := t.relation(q.Right, &scope{parent: s, ctes: []*cte{c}})
	if !c.read {
		return t.setOperation(q, left, right)
	}
	checkSides(q, left, right)
	for i, v := range right.columns {
		t.need(v, c.columns[i].typ, fmt.Sprintf("column %d of the recursive part of %q", i+1, c.name), q.Pos)
	}
	return t.combine(q, left, right, mapped(c.columns, func(v value) sqltype.Type { return v.typ })).opaque()
}
