//go:build cgo

package analytics

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/exec/exectest"
)

// Rows that tie are alike, so a second key changes no answer, and takes the general way.
func TestTheFirstRowOfEachPartition(t *testing.T) {
	t.Parallel()
	values := []string{
		"NULL | NULL | NULL | NULL", "9223372036854775807 | infinity | NaN | b", "-9223372036854775808 | -infinity | -Infinity | a",
		"0 | 2026-01-01 | Infinity | c", "1 | 2026-01-01 00:00:00.000000001 | -1.5 | d",
	}
	random := rand.New(rand.NewPCG(1, 2))
	lines := make([]string, 100)
	for i := range lines {
		lines[i] = fmt.Sprint(random.IntN(40), " | ", values[random.IntN(len(values))])
	}
	r := newRunner(t, exectest.Table(t, "t", "k BIGINT | n BIGINT | at TIMESTAMPTZ | f DOUBLE | s TEXT", lines...))
	for _, order := range []string{"n DESC", "at DESC", "f DESC", "s DESC", "n", "at NULLS FIRST", "f DESC NULLS LAST"} {
		for _, sql := range []string{
			"SELECT DISTINCT ON (nullif(k, 3)) nullif(k, 3), n, at, f FROM t ORDER BY 1, #",
			"WITH w AS (SELECT k, s, row_number() OVER (PARTITION BY k ORDER BY #) AS r FROM t) SELECT * FROM w WHERE r = 1 AND k > 0",
			"SELECT k, s FROM t QUALIFY row_number() OVER (PARTITION BY k ORDER BY #) <= 1",
			"SELECT g, (SELECT DISTINCT ON (k) s FROM t WHERE k = g ORDER BY k, #) FROM generate_series(0, 45) g",
		} {
			got, want := r.run(strings.ReplaceAll(sql, "#", order)), r.run(strings.ReplaceAll(sql, "#", order+", s"))
			if got.Err != nil || got.Text("") != want.Text("") {
				t.Errorf("%s, by %s\ngot %v\n%s\nwant\n%s", sql, order, got.Err, got.Text(""), want.Text(""))
			}
		}
	}
}
