package translate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/analytics/internal/syntax"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// source is a translated part of FROM.
type source struct {
	sql     string
	tables  []*table
	columns []*column
}

// beside returns both sources side by side, without SQL.
func (a source) beside(b source) source {
	return source{tables: slices.Concat(a.tables, b.tables), columns: slices.Concat(a.columns, b.columns)}
}

// within returns the scope in which only the source and the queries around s are seen.
func (a source) within(s *scope, clause string) *scope {
	return &scope{parent: s.parent, tables: a.tables, columns: a.columns, clause: clause}
}

// from translates a FROM, and puts its tables in the scope.
func (t *translator) from(list []*syntax.From, s *scope) string {
	var all source
	var parts []string
	for _, f := range list {
		next := t.source(f, s, all)
		all, parts = all.beside(next), append(parts, next.sql)
	}
	s.tables, s.columns = all.tables, all.columns
	if parts == nil {
		return ""
	}
	return " FROM " + strings.Join(parts, ", ")
}

// source translates a part of the FROM of s. LATERAL may refer to what came before.
func (t *translator) source(f *syntax.From, s *scope, before source) source {
	defer t.descend(f.Pos)()
	if f.Join != nil {
		return t.join(f, s, before)
	}
	start := t.mark()
	var tab *table
	switch {
	case f.Table != nil:
		tab = t.namedTable(f, s)
	case f.Query != nil && f.Lateral:
		tab = t.derived(t.relation(f.Query, before.within(s, "FROM")), f.Pos)
	case f.Query != nil:
		tab = t.derived(t.relation(f.Query, s.parent), f.Pos)
	default:
		if tab = t.catalogFunction(f.Func); tab == nil {
			tab = t.derived(t.functionTable(f, before.within(s, "FROM")), f.Pos)
		}
		tab.names = []string{f.Func.Text}
	}
	t.noteTable(tab, s, start)
	rename(tab, f.Alias)
	if f.Func != nil && len(tab.columns) == 1 && tab.columns[0].name != tab.names[0] {
		// The alias of a function with one column also stands for that column.
		same := *tab.columns[0]
		same.name, same.hidden = tab.names[0], true
		tab.columns = append(tab.columns, &same)
	}
	return source{sql: tab.sql, tables: []*table{tab}, columns: tab.columns}
}

func rename(tab *table, alias syntax.Alias) {
	if alias.Name.Text != "" {
		tab.names = []string{syntax.Folded(alias.Name)}
	}
	shown := slices.DeleteFunc(slices.Clone(tab.columns), func(c *column) bool { return c.hidden })
	checkAlias(alias, len(shown))
	for i, name := range alias.Columns {
		shown[i].name = syntax.Folded(name)
	}
}

func checkAlias(alias syntax.Alias, columns int) {
	if len(alias.Columns) > columns {
		fail(sqlerr.Syntax.New("%q has %d columns, but %d are named", alias.Name.Text, columns, len(alias.Columns)).
			WithCode("42P10").At(alias.Name.Pos))
	}
}

// derived makes a table of a query.
func (t *translator) derived(r relation, pos int) *table {
	r = t.settled(r, pos)
	return t.tableOf("("+r.sql+")", r.columns)
}

// tableOf gives a name to SQL that has the columns c0, c1 and so on.
func (t *translator) tableOf(sql string, columns []value) *table {
	name := t.newName()
	tab := &table{}
	tab.sql, tab.number = sql+" AS "+name, t.names
	for i, c := range columns {
		tab.columns = append(tab.columns, &column{table: tab, value: value{
			sql: fmt.Sprintf("%s.c%d", name, i), typ: c.typ, name: c.name, declared: c.declared, use: c.use, origins: c.origins,
		}})
	}
	return tab
}

func (t *translator) join(f *syntax.From, s *scope, before source) source {
	j := f.Join
	if f.Alias.Name.Text != "" {
		fail(sqlerr.Unsupported.New("a join cannot have an alias").At(f.Alias.Name.Pos).WithHint("make it a subquery"))
	}
	left := t.source(j.Left, s, before)
	right := t.source(j.Right, s, before.beside(left))
	if j.Right.Join != nil {
		right.sql = "(" + right.sql + ")"
	}
	both := left.beside(right)
	for _, tab := range map[string]source{"FULL": both, "LEFT": right, "RIGHT": left}[j.Kind].tables {
		tab.nullable = true
	}
	on := "true"
	switch {
	case j.On != nil:
		// The condition removes rows only from a side that the join does not keep whole.
		filtered := map[string]source{"INNER": both, "LEFT": right, "RIGHT": left}[j.Kind]
		on = t.filter(j.On, both.within(s, "ON"), s, filtered)
	case j.Natural || j.Using != nil:
		on, both.columns = t.using(f, left, right)
	case j.Kind == "INNER":
		both.sql = left.sql + " CROSS JOIN " + right.sql
		return both
	}
	both.sql = fmt.Sprintf("%s %s JOIN %s ON %s", left.sql, j.Kind, right.sql, on)
	return both
}

// using returns the condition of USING or NATURAL, and the join's columns.
func (t *translator) using(f *syntax.From, left, right source) (on string, columns []*column) {
	names := f.Join.Using
	for _, c := range left.columns {
		name := syntax.Name{Text: c.name, Quoted: true, Pos: f.Pos}
		if f.Join.Natural && !c.hidden {
			if other := findColumn(right.columns, name); other != nil && !other.hidden {
				names = append(names, name)
			}
		}
	}
	conditions, rest := []value{boolean("true")}, left.beside(right).columns
	for _, name := range names {
		l, r := findColumn(left.columns, name), findColumn(right.columns, name)
		if l == nil || r == nil {
			fail(sqlerr.UnknownColumn.New("column %q of USING is not on both sides", name.Text).At(name.Pos))
		}
		pair := []value{l.value, r.value}
		useAll(pair)
		conditions = append(conditions, t.compare("=", l.value, r.value, name.Pos))
		pair = t.unify(pair, toShow, "USING", name.Pos)
		merged, v := l, pair[0]
		switch f.Join.Kind {
		case "RIGHT":
			merged, v = r, pair[1]
		case "FULL":
			v = typed(v.typ, "coalesce(%s)", joined(pair, ", "))
		}
		if v.name = l.name; v.sql != merged.sql {
			merged = &column{value: v}
		}
		columns = append(columns, merged)
		rest = slices.DeleteFunc(rest, func(c *column) bool { return c == l || c == r })
	}
	return joined(conditions, " AND "), append(columns, rest...)
}

// filter translates a condition of the query whose scope is block, and notes what
// it says of the rows of the tables that it filters.
func (t *translator) filter(e *syntax.Expr, s, block *scope, filtered source) string {
	return t.filterPart(part{expr: e}, s, block, filtered)
}

func (t *translator) filterPart(p part, s, block *scope, filtered source) string {
	e := p.expr
	if e.Kind == syntax.Logic && e.Text == "AND" && !p.condensed {
		defer t.descend(e.Pos)()
		return strings.Join(mapped(partsOf(e), func(p part) string { return t.filterPart(p, s, block, filtered) }), " AND ")
	}
	start := t.mark()
	v := t.part(p, s, s.clause)
	v.bounds.apply(filtered.tables)
	t.noteConjunct(e, v, block, filtered.tables, start)
	return v.sql
}
