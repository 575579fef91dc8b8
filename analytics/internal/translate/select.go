package translate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/analytics/internal/syntax"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// output is an entry of a select list once each * is spelled out.
type output struct {
	expr   *syntax.Expr
	column *column // in place of an expr that is *
	alias  string
}

func (t *translator) selection(q *syntax.Query, outer *scope) relation {
	sel := q.Select
	s := &scope{parent: outer, windows: sel.Windows}
	tail := t.from(sel.From, s)
	if s.clause = "WHERE"; sel.Where != nil {
		tail += " WHERE " + t.filter(sel.Where, s, s, source{tables: s.tables})
	}
	outputs := expand(sel.Items, s)
	if s.clause = "GROUP BY"; sel.GroupBy != nil {
		tail += " GROUP BY " + t.groupBy(sel.GroupBy, outputs, s)
	}
	s.clause, s.ungrouped = "", nil
	r := relation{columns: mapped(outputs, func(o output) value { return t.output(o, s) })}
	var kept []value
	if s.clause = having; sel.Having != nil {
		s.aggregated, kept = true, append(kept, t.condition(sel.Having, s, having))
	}
	s.clause = ""
	head, order := "SELECT "+t.distinct(sel, r, s), t.sortResult(q.OrderBy, r.columns, s, sel.Distinct)
	if s.aggregated && sel.GroupBy == nil {
		// The query has one row even if its aggregates were folded away, as in coalesce(1, sum(n)).
		kept = append(kept, boolean("count(*) >= 0"))
	}
	if kept != nil {
		tail += " HAVING " + joined(kept, " AND ")
	}
	if s.aggregated && len(s.ungrouped) > 0 {
		e := s.ungrouped[0]
		fail(sqlerr.Syntax.New("column %q must be in GROUP BY or inside an aggregate", dotted(e.Names).Text).
			WithCode("42803").At(e.Pos))
	}
	r.sql = head + selectList(r.columns) + tail + order
	if s.aggregated || s.windowed || sel.DistinctOn != nil {
		return r.opaque()
	}
	return r
}

func expand(items []syntax.Item, s *scope) (outputs []output) {
	for _, item := range items {
		if item.Expr.Kind != syntax.Star {
			outputs = append(outputs, output{expr: item.Expr, alias: syntax.Folded(item.Alias)})
			continue
		}
		for _, c := range s.star(item.Expr) {
			if c.table != nil && c.table.scan != nil {
				c.table.scan.Star = true
			}
			name := syntax.Name{Text: c.name, Quoted: true, Pos: item.Expr.Pos}
			outputs = append(outputs, output{column: c, expr: &syntax.Expr{Kind: syntax.Column, Pos: name.Pos, Names: []syntax.Name{name}}})
		}
	}
	return outputs
}

func (t *translator) output(o output, s *scope) value {
	if o.column != nil {
		s.ungrouped = append(s.ungrouped, o.expr)
		return s.grouped(o.column.value, len(s.ungrouped)-1)
	}
	v := t.expr(o.expr, s)
	v.name, v.weakName = cmp.Or(o.alias, v.name, unnamed), false
	return v
}

// position returns the index of the output that a number names, or -1.
func position(e *syntax.Expr, outputs int, clause string) int {
	if e.Kind != syntax.Number && e.Kind != syntax.String {
		return -1
	}
	n, err := strconv.Atoi(e.Text)
	if err != nil || e.Kind == syntax.String || n < 1 || n > outputs {
		fail(sqlerr.Syntax.New("%s %.40s is not a position in the select list", clause, e.Text).WithCode("42P10").At(e.Pos))
	}
	return n - 1
}

func indexes(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

func (t *translator) groupBy(entries []*syntax.Expr, outputs []output, s *scope) string {
	sets := slices.ContainsFunc(entries, func(e *syntax.Expr) bool { return e.Kind == syntax.Grouping })
	count := countSets(&syntax.Expr{Kind: syntax.Row, Args: entries})
	if count > maxGroupingSets {
		fail(sqlerr.Limit.New("GROUP BY has more than %d grouping sets", maxGroupingSets).WithCode("54001").At(entries[0].Pos).
			WithHint("put fewer columns in CUBE, or list the sets that you need"))
	}
	t.keep(groupingSetBytes * (count - 1))
	groups, exprs := map[string]value{}, map[*syntax.Expr]value{}
	var entry func(*syntax.Expr) string
	entry = func(e *syntax.Expr) string {
		if e.Kind == syntax.Grouping || e.Kind == syntax.Row {
			list := strings.Join(mapped(e.Args, entry), ", ")
			if !sets && e.Args != nil {
				return list
			}
			return e.Text + "(" + list + ")"
		}
		o := groupedOutput(e, outputs, s)
		v := t.output(o, s)
		useAll([]value{v})
		key, shown := t.key(v), v
		if key.sql != v.sql && sets {
			key = t.canonical(v)
			shown.sql = key.sql
		} else if key.sql != v.sql {
			shown.sql = "any_value(" + v.sql + ")"
		}
		groups[v.sql], exprs[o.expr] = shown, shown
		return key.sql
	}
	sql := strings.Join(mapped(entries, entry), ", ")
	s.aggregated, s.groups, s.groupedExprs = true, groups, exprs
	return sql
}

// maxGroupingSets is PostgreSQL's limit.
const maxGroupingSets = 4096

// countSets counts the grouping sets that an entry stands for, up to one too many.
func countSets(e *syntax.Expr) int {
	count := 1
	switch {
	case e.Kind == syntax.Row:
		for _, arg := range e.Args {
			count = min(count*countSets(arg), maxGroupingSets+1)
		}
	case e.Kind != syntax.Grouping:
	case e.Text == "ROLLUP":
		count = len(e.Args) + 1
	case e.Text == "CUBE":
		count = 1 << min(len(e.Args), 30)
	default:
		count = 0
		for _, arg := range e.Args {
			count += countSets(arg)
		}
	}
	return min(count, maxGroupingSets+1)
}

// groupedOutput returns what an entry of GROUP BY means: a position, a column,
// else an alias, else itself.
func groupedOutput(e *syntax.Expr, outputs []output, s *scope) output {
	if i := position(e, len(outputs), "GROUP BY"); i >= 0 {
		return outputs[i]
	}
	if e.Kind == syntax.Column && len(e.Names) == 1 && findColumn(s.columns, e.Names[0]) == nil {
		if found := matching(outputs, e.Names[0], func(o output) []string {
			if o.alias == "" && o.expr.Kind == syntax.Func {
				return []string{o.expr.Text}
			}
			return []string{o.alias}
		}); found != nil {
			return found[0]
		}
	}
	return output{expr: e}
}

// sortedOutput returns what an entry of ORDER BY or DISTINCT ON means: a
// position, the name of an output, else itself. index is -1 if no output is that.
func (t *translator) sortedOutput(e *syntax.Expr, outputs []value, s *scope) (v value, index int) {
	index = position(e, len(outputs), "ORDER BY")
	if e.Kind == syntax.Column && (len(e.Names) == 1 || s.clause != "") {
		for _, i := range matching(indexes(len(outputs)), dotted(e.Names), func(i int) []string { return []string{outputs[i].name} }) {
			if index >= 0 && outputs[i].sql != outputs[index].sql {
				fail(sqlerr.Syntax.New("ORDER BY %q is ambiguous", outputs[i].name).WithCode("42702").At(e.Pos))
			}
			index = i
		}
	}
	if index >= 0 {
		useAll(outputs[index : index+1])
		return outputs[index], index
	}
	v = t.expr(e, s)
	return v, slices.IndexFunc(outputs, func(o value) bool { return o.sql == v.sql })
}

// sortKey writes a key by its position where it can, so that it is evaluated once.
func (t *translator) sortKey(v value, index int) string {
	if key := t.key(v); key.sql != v.sql || index < 0 {
		return key.sql
	}
	return strconv.Itoa(index + 1)
}

func (t *translator) sortResult(order []syntax.Order, outputs []value, s *scope, distinct bool) string {
	if order == nil {
		return ""
	}
	return " ORDER BY " + strings.Join(mapped(order, func(o syntax.Order) string {
		v, index := t.sortedOutput(o.Expr, outputs, s)
		if distinct && index < 0 {
			fail(sqlerr.Syntax.New("with DISTINCT, ORDER BY can use only what is selected").WithCode("42P10").At(o.Expr.Pos))
		}
		return t.sortKey(v, index) + direction(o)
	}), ", ")
}

func (t *translator) distinct(sel *syntax.Select, r relation, s *scope) string {
	keys := mapped(sel.DistinctOn, func(e *syntax.Expr) string { return t.sortKey(t.sortedOutput(e, r.columns, s)) })
	if sel.Distinct {
		r.useAll()
		if !slices.ContainsFunc(r.columns, func(v value) bool { return t.key(v).sql != v.sql }) {
			return "DISTINCT "
		}
		keys = mapped(indexes(len(r.columns)), func(i int) string { return t.sortKey(r.columns[i], i) })
	}
	if len(keys) == 0 {
		return ""
	}
	return fmt.Sprintf("DISTINCT ON (%s) ", strings.Join(keys, ", "))
}
