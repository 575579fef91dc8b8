package translate

import (
	"slices"

	"github.com/kafkasql/kafkasql/analytics/internal/storage"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/plan"
)

// DuckDB finds the rows of row_number() = 1 without a sort, if they are ordered by one key
// with NULLS LAST. But in PostgreSQL a DESC has its NULLs first.

// nullsLast writes the same order as a key with NULLS LAST, or returns "".
func nullsLast(key value, o plan.Order) string {
	const beyond = "100000000000000000000000000000000000000" // any integer or time
	switch name := storage.Name(key.typ); {
	case !o.NullsFirst:
		return key.sql + direction(o)
	case !o.Desc:
	case name == "BIGINT" || name == "HUGEINT":
		return "coalesce(" + key.sql + ", " + beyond + ") DESC NULLS LAST"
	case name == "DOUBLE":
		return "create_sort_key(" + key.sql + ", 'DESC NULLS FIRST') ASC NULLS LAST"
	}
	return ""
}

// noteFirsts notes the windows of which a condition of s keeps only the first rows.
// For any other, nullsLast would only lengthen the keys of the sort.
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
	if i < 0 || i < len(keys)-1 || nullsLast(keys[i], s.OrderBy[i]) == "" {
		return ""
	}
	return " QUALIFY row_number() OVER (PARTITION BY " + on + " ORDER BY " + nullsLast(keys[i], s.OrderBy[i]) + ") = 1"
}
