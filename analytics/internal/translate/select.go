package translate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

// A query is written in up to three layers: one groups the rows, the next works out the
// select list, and the last sorts it. So no expression is written, or evaluated, twice.

// relation is a written query. Its SQL names its columns c0, c1 and so on.
type relation struct {
	sql   string
	types []sqltype.Type
}

// selecting returns the query that has the words head and tail around its columns.
func selecting(head string, columns []value, tail string) relation {
	return relation{sql: head + selectList(columns) + tail, types: mapped(columns, func(v value) sqltype.Type { return v.typ })}
}

func selectList(columns []value) string {
	if len(columns) == 0 {
		return "NULL"
	}
	parts := make([]string, len(columns))
	for i, c := range columns {
		parts[i] = c.sql + " AS c" + strconv.Itoa(i)
	}
	return strings.Join(parts, ", ")
}

// reshape passes each column through f, in a query around r if that changes any.
func (w *writer) reshape(r relation, f func(int, value) value) relation {
	tab := w.derived(r)
	columns, changed := tab.columns(), false
	for i, c := range columns {
		columns[i] = f(i, c)
		changed = changed || columns[i].sql != c.sql
	}
	reshaped := selecting("SELECT ", columns, " FROM "+tab.sql)
	if !changed {
		reshaped.sql = r.sql
	}
	return reshaped
}

func (w *writer) selection(s *plan.Select) relation {
	defer w.descend()()
	w.noteFirsts(s, s.Where)
	w.noteFirsts(s, s.Qualify)
	with := w.with(s.With)
	exprs := mapped(s.Outputs, func(o plan.Output) *plan.Expr { return o.Expr })
	// place adds what is only sorted by to the select list.
	place := func(e *plan.Expr) int {
		if i := slices.Index(exprs, e); i >= 0 {
			return i
		}
		exprs = append(exprs, e)
		return len(exprs) - 1
	}
	distinctOn := mapped(s.DistinctOn, place)
	sortBy := mapped(s.OrderBy, func(o plan.Order) int { return place(o.Expr) })
	r := w.firstElements(s, w.project(s, exprs), sortBy)
	if s.Distinct || len(distinctOn)+len(sortBy) > 0 {
		r = w.arrange(s, w.derived(r), distinctOn, sortBy)
	}
	r.sql = with + r.sql + w.limit(" LIMIT ", s.Limit) + w.limit(" OFFSET ", s.Offset)
	w.wrote(r.sql)
	return r
}

// project writes the query for some expressions over the rows or groups of s.
func (w *writer) project(s *plan.Select, exprs []*plan.Expr) relation {
	if isBareSetOp(s, exprs) {
		// A long chain of UNIONs must not become as many nested queries.
		return w.setOperation(s.From.SetOp)
	}
	tail := ""
	if s.From != nil {
		tail = " FROM " + w.from(s.From, termsOf(s.Where))
	}
	if where := w.untested(s.Where); where != nil {
		tail += " WHERE " + w.condition(where)
		w.sampling.noteFilter(s.Where, s.From)
	}
	if s.Grouped {
		tail = " FROM " + w.group(s, tail).sql
	}
	if s.Having != nil {
		tail += " WHERE " + w.condition(s.Having)
	}
	if s.Qualify != nil {
		// DuckDB wants a window function here, which the binder may have folded away.
		always := ""
		if !s.Qualify.Has(plan.Windowed) {
			always = " AND row_number() OVER () > 0"
		}
		tail += " QUALIFY " + w.expr(s.Qualify).sql + always
	}
	return selecting("SELECT ", w.exprs(exprs), tail)
}

// isBareSetOp reports that the expressions are just the columns of a set operation.
func isBareSetOp(s *plan.Select, exprs []*plan.Expr) bool {
	return s.From != nil && s.From.SetOp != nil && s.Where == nil && !s.Grouped && s.Qualify == nil &&
		slices.EqualFunc(exprs, s.From.Columns, func(e *plan.Expr, c *plan.Column) bool { return e.Column == c })
}

// group writes the table of the groups of s, whose FROM and WHERE are in tail.
// Its columns are the keys as DuckDB must compare them, the
// keys as they are shown, and the aggregates.
func (w *writer) group(s *plan.Select, tail string) table {
	shown := w.exprs(s.GroupBy)
	keys := mapped(shown, w.key)
	positions := make([]string, len(keys))
	for i, v := range shown {
		positions[i] = strconv.Itoa(i + 1)
		switch {
		case !needsKey(v.typ):
		case s.GroupingSets == nil:
			shown[i] = typed(v.typ, "any_value(%s)", v.sql)
		default:
			shown[i] = typed(v.typ, "(CASE WHEN grouping(%s) = 0 THEN any_value(%s) END)", keys[i].sql, v.sql)
		}
	}
	aggregates := mapped(s.Aggregates, func(e *plan.Expr) value {
		if e.More.Name != "grouping" {
			return w.aggregate(e)
		}
		args := mapped(e.Args, func(key *plan.Expr) value { return keys[key.Index] })
		return stored(sqltype.Bigint, "grouping("+joined(args, ", ")+")")
	})
	switch {
	case s.GroupingSets != nil:
		w.keep(groupingSetBytes * len(s.GroupingSets))
		sets := mapped(s.GroupingSets, func(set []int) string {
			return strings.Join(mapped(set, func(i int) string { return positions[i] }), ", ")
		})
		tail += " GROUP BY GROUPING SETS ((" + strings.Join(sets, "), (") + "))"
	case len(keys) > 0:
		tail += " GROUP BY " + strings.Join(positions, ", ")
	}
	if len(keys)+len(aggregates) == 0 {
		aggregates = append(aggregates, typed(sqltype.Bigint, "count(*)"))
	}
	// DuckDB drops the group of no rows from a correlated query, unless a column tests for NULL.
	// That is faster, and harmless only where the group is the value of a subquery.
	if s != w.scalarQuery || slices.ContainsFunc(s.Exprs(), func(e *plan.Expr) bool { return e.Has(plan.Windowed) }) {
		aggregates = append(aggregates, typed(sqltype.Boolean, "(NULL IS NULL)"))
	}
	tab := w.derived(selecting("SELECT ", slices.Concat(keys, shown, aggregates), tail))
	columns := tab.columns()[len(keys):]
	for i, key := range s.GroupBy {
		w.keys[key] = columns[i]
	}
	w.aggregates[s] = columns[len(keys):]
	return tab
}

// arrange writes the DISTINCT and ORDER BY of s, which are by some columns of a table.
func (w *writer) arrange(s *plan.Select, tab table, distinctOn, sortBy []int) relation {
	key := func(i int) value { return w.key(tab.column(i)) }
	head, tail := "SELECT ", " FROM "+tab.sql
	keys := mapped(sortBy, key)
	if s.Distinct {
		head += w.distinct(tab)
	} else if len(distinctOn) > 0 {
		on := joined(mapped(distinctOn, key), ", ")
		if qualify := distinctByFirst(s, on, keys); qualify != "" {
			tail += qualify
		} else {
			head += "DISTINCT ON (" + on + ") "
		}
	}
	order := make([]string, len(keys))
	for i, o := range s.OrderBy {
		order[i] = keys[i].sql + direction(o)
	}
	if len(order) > 0 {
		tail += " ORDER BY " + cmp.Or(w.limitOrder(s, keys), strings.Join(order, ", "))
	}
	return selecting(head, tab.columns()[:len(s.Outputs)], tail)
}

// distinct returns the words that select the distinct rows of a table.
func (w *writer) distinct(tab table) string {
	if !slices.ContainsFunc(tab.types, needsKey) {
		return "DISTINCT "
	}
	return "DISTINCT ON (" + joined(mapped(tab.columns(), w.key), ", ") + ") "
}

func (w *writer) limit(word string, e *plan.Expr) string {
	const most = 1 << 61 // that DuckDB takes
	switch {
	case e == nil:
		return ""
	case e.Kind == plan.Constant:
		return fmt.Sprint(word, min(e.Value.Int, most))
	}
	return word + w.expr(e).sql
}
