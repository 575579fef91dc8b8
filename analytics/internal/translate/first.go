package translate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/analytics/internal/storage"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/plan"
)

// DuckDB finds the rows of row_number() = 1 without a sort, if they are ordered by one key
// with NULLS LAST. That key must never be NULL: when DuckDB merges what its threads
// have found, a NULL can beat a value.

// neverNull writes the same order as a key with NULLS LAST that is never NULL.
// It returns "" for NULLS FIRST where the sort is as fast.
func neverNull(key value, o plan.Order) string {
	switch name := storage.Name(key.typ); {
	case o.NullsFirst && !o.Desc:
		return ""
	case name == "BIGINT" || name == "HUGEINT":
		beyond := "100000000000000000000000000000000000000" // any integer or time
		if o.Desc != o.NullsFirst {
			beyond = "-" + beyond
		}
		return "coalesce(" + key.sql + ", " + beyond + ")" + direction(plan.Order{Desc: o.Desc})
	case o.NullsFirst && name != "DOUBLE":
		return ""
	}
	return singleKey([]value{key}, []plan.Order{o})
}

// numberingOrder writes the order of a row_number whose first rows DuckDB may find
// without a sort, or returns "". With NULLS LAST it sees the chance by itself.
func (w *writer) numberingOrder(call *plan.More) string {
	order := call.Over.OrderBy
	if call.Name != "row_number" || len(order) != 1 || order[0].NullsFirst && !w.firsts[call.Over] {
		return ""
	}
	return neverNull(w.key(w.expr(order[0].Expr)), order[0])
}

// limitOrder writes the order of a subquery with a LIMIT, or returns "". DuckDB makes
// a row_number of one that is correlated. keys are those of its ORDER BY.
func (w *writer) limitOrder(s *plan.Select, keys []value) string {
	if limitsElements(s) {
		return singleKey(keys, s.OrderBy)
	}
	if s == w.root || s.Limit == nil || len(keys) != 1 || s.OrderBy[0].NullsFirst {
		return ""
	}
	return neverNull(keys[0], s.OrderBy[0])
}

// noteFirsts notes the windows of which a condition of s keeps only the first rows.
// For any other, neverNull would only lengthen the keys of the sort.
func (w *writer) noteFirsts(s *plan.Select, condition *plan.Expr) {
	switch {
	case condition == nil:
	case condition.Kind == plan.And:
		for _, term := range condition.Args {
			w.noteFirsts(s, term)
		}
	case (condition.IsCall("=") || condition.IsCall("<=")) && isOne(condition.Args[1]):
		number := condition.Args[0]
		if number.Kind == plan.ColumnRef {
			t := number.Column.Table
			if s = t.Query; t.CTE != nil {
				s = t.CTE.Query
			}
			if s == nil {
				return
			}
			number = s.Outputs[number.Column.Index].Expr
		}
		if isLoneNumbering(s, number) && isNarrow(s.From) {
			w.firsts[number.More.Over] = true
		}
	}
}

// isNarrow reports a scan of few columns. DuckDB copies each row that beats the one
// before, which for wide rows and many partitions takes longer than the sort.
func isNarrow(t *plan.Table) bool { return t != nil && t.Scan != nil && len(t.Scan.Used) <= 4 }

func isOne(e *plan.Expr) bool {
	return e.Kind == plan.Constant && e.Type.Is(batch.Bigint) && e.Value.Int == 1
}

// isLoneNumbering reports that e is a row_number by one key, whose sort nothing else in s needs.
func isLoneNumbering(s *plan.Select, e *plan.Expr) bool {
	if e.Kind != plan.Windowed || e.More.Name != "row_number" || len(e.More.Over.OrderBy) != 1 || e.More.Over.Unit != "" {
		return false
	}
	isOther := func(x *plan.Expr) bool { return x.Kind == plan.Windowed && x != e }
	return !slices.ContainsFunc(s.Exprs(), func(x *plan.Expr) bool { return x.Find(isOther) != nil })
}

// distinctByFirst writes the DISTINCT ON of s as a QUALIFY, which is faster and can
// spill, if one key picks the rows. Otherwise it returns "". keys are those of its ORDER BY.
func distinctByFirst(s *plan.Select, on string, keys []value) string {
	picks := func(o plan.Order) bool { return !slices.ContainsFunc(s.DistinctOn, o.Expr.Equal) }
	i := slices.IndexFunc(s.OrderBy, picks)
	if i < 0 || i < len(keys)-1 || neverNull(keys[i], s.OrderBy[i]) == "" {
		return ""
	}
	return " QUALIFY row_number() OVER (PARTITION BY " + on + " ORDER BY " + neverNull(keys[i], s.OrderBy[i]) + ") = 1"
}

// limitsElements reports a LIMIT on the rows of an outer row's array. DuckDB keeps only the
// first rows, and so few copies of the array, if one key sorts them and there is no OFFSET.
func limitsElements(s *plan.Select) bool {
	tables := spreadTables(s.From)
	return s.Limit != nil && s.OrderBy != nil && tables != nil && outerColumns(tables[0]) != nil
}

// singleKey writes an ORDER BY as one key that is never NULL.
func singleKey(keys []value, order []plan.Order) string {
	parts := make([]string, len(keys))
	for i, key := range keys {
		parts[i] = key.sql + ", '" + strings.TrimSpace(direction(order[i])) + "'"
	}
	return "create_sort_key(" + strings.Join(parts, ", ") + ") ASC NULLS LAST"
}

// firstElements cuts the rows of a query with an OFFSET down to those that can be in its result.
func (w *writer) firstElements(s *plan.Select, r relation, sortBy []int) relation {
	const most = 1 << 20
	isSmall := func(e *plan.Expr) bool { return e != nil && e.Kind == plan.Constant && e.Value.Int < most }
	if !isSmall(s.Limit) || !isSmall(s.Offset) || s.Distinct || s.DistinctOn != nil || !limitsElements(s) {
		return r
	}
	tab := w.derived(r)
	order := singleKey(mapped(sortBy, func(i int) value { return w.key(tab.column(i)) }), s.OrderBy)
	return selecting("SELECT ", tab.columns(), fmt.Sprintf(" FROM %s ORDER BY %s LIMIT %d", tab.sql, order, s.Limit.Value.Int+s.Offset.Value.Int))
}
