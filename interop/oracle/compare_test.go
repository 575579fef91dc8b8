//go:build interop && cgo

package oracle

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/exec/exectest"
)

// rounded names a column that may differ by the rounding of doubles.
const rounded = "rounded"

// byValue rewrites the cells that have several forms, such as 1.0 and 1.00. Which of
// them stands for a group, or is its max, is any engine's choice.
func byValue(r exectest.Result) {
	for _, row := range r.Rows {
		for k, cell := range row {
			switch t := r.Columns[k].Type; {
			case cell == exectest.Null:
			case t == batch.Decimal:
				row[k] = string(batch.TrimDecimal([]byte(cell)))
			case t == batch.Double && cell == "-0":
				row[k] = "0"
			case t == batch.Interval:
				if s, err := batch.ParseSpan([]byte(cell)); err == nil {
					row[k] = fmt.Sprint((int64(s.Months)*30+int64(s.Days))*86400e6 + s.Micros)
				}
			}
		}
	}
}

// sameDouble compares by value: above 2^53 PostgreSQL may print a digit more than we do.
func sameDouble(c batch.Column, a, b string) bool {
	x, errX := strconv.ParseFloat(a, 64)
	y, errY := strconv.ParseFloat(b, 64)
	return c.Type == batch.Double && errX == nil && errY == nil &&
		(math.Float64bits(x) == math.Float64bits(y) || c.Name == rounded && math.Abs(x-y) <= 1e-12*math.Abs(y))
}

// difference describes how an answer differs from PostgreSQL's, or is "". sql is in the plain spelling.
func difference(sql string, got, want exectest.Result) string {
	switch {
	case got.Code() != want.Code():
		return fmt.Sprintf("got error %s %v, want %s %v", got.Code(), got.Err, want.Code(), want.Err)
	case got.Err != nil:
		return ""
	case got.Header() != want.Header():
		return fmt.Sprintf("got columns %s, want %s", got.Header(), want.Header())
	case len(got.Rows) != len(want.Rows):
		return fmt.Sprintf("got %d rows, want %d", len(got.Rows), len(want.Rows))
	}
	merges := slices.ContainsFunc([]string{"DISTINCT ", "GROUP BY", "min(", "max(", "UNION", "INTERSECT", "EXCEPT"}, func(word string) bool {
		return strings.Contains(strings.ReplaceAll(sql, "DISTINCT FROM", ""), word)
	})
	// The same answer of PostgreSQL's is compared with each executor's.
	want.Rows = slices.Clone(want.Rows)
	for i, row := range want.Rows {
		want.Rows[i] = slices.Clone(row)
	}
	for _, r := range []exectest.Result{got, want} {
		if merges {
			byValue(r)
		}
		if !exectest.Ordered(sql) {
			slices.SortFunc(r.Rows, slices.Compare)
		}
	}
	for i, row := range got.Rows {
		for k, cell := range row {
			if cell != want.Rows[i][k] && !sameDouble(got.Columns[k], cell, want.Rows[i][k]) {
				return fmt.Sprintf("column %d differs:\ngot  %s\nwant %s", k+1, got.Lines()[i], want.Lines()[i])
			}
		}
	}
	return ""
}
