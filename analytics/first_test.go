//go:build cgo

package analytics

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/batch"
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
	for _, order := range []string{"n DESC", "at DESC", "f DESC", "s DESC", "n", "n DESC NULLS LAST", "at", "at NULLS FIRST", "f", "f DESC NULLS LAST", "s"} {
		for _, sql := range []string{
			"SELECT DISTINCT ON (nullif(k, 3)) nullif(k, 3), n, at, f FROM t ORDER BY 1, #",
			"WITH w AS (SELECT k, s, row_number() OVER (PARTITION BY k ORDER BY #) AS r FROM t) SELECT * FROM w WHERE r = 1 AND k > 0",
			"SELECT k, s FROM t QUALIFY row_number() OVER (PARTITION BY k ORDER BY #) <= 1",
			"SELECT g, (SELECT DISTINCT ON (k) s FROM t WHERE k = g ORDER BY k, #) FROM generate_series(0, 45) g",
			"SELECT g, (SELECT s FROM t WHERE k = g ORDER BY # LIMIT 1) FROM generate_series(0, 45) g",
			"SELECT * FROM (SELECT DISTINCT n, at, f, s FROM t ORDER BY # LIMIT 2) q",
		} {
			got, want := r.run(strings.ReplaceAll(sql, "#", order)), r.run(strings.ReplaceAll(sql, "#", order+", s"))
			if got.Err != nil || got.Text("") != want.Text("") {
				t.Errorf("%s, by %s\ngot %v\n%s\nwant\n%s", sql, order, got.Err, got.Text(""), want.Text(""))
			}
		}
	}
}

// Each partition has one value among NULLs, spread so that several threads meet it.
func TestANullIsNotFirstWhereThreadsMerge(t *testing.T) {
	t.Parallel()
	const partitions, rows = 5000, 100_000
	table := exectest.Table(t, "t", "k BIGINT | n BIGINT | s TEXT")
	for i := range int64(rows) {
		k, n, s := i%partitions, batch.Value{Type: batch.Bigint, Null: true}, batch.Value{Type: batch.Text, Null: true}
		if i/partitions == k%(rows/partitions) {
			n, s = batch.OfInt(7), batch.OfText("x")
		}
		table.Rows.AppendRow(batch.OfInt(k), n, s)
	}
	r := newRunner(t, table)
	for _, firsts := range []string{
		"SELECT DISTINCT ON (k) k, t.n / 3.0 AS n FROM t ORDER BY k, 2",
		"SELECT n FROM t QUALIFY row_number() OVER (PARTITION BY k ORDER BY s) = 1",
		"SELECT n FROM t QUALIFY row_number() OVER (PARTITION BY k ORDER BY s ROWS 1 PRECEDING) < 2",
		"SELECT (SELECT n FROM t WHERE k = g ORDER BY s LIMIT 1) AS n FROM generate_series(0, 5000) g",
	} {
		r.expect("SELECT count(n) FROM ("+firsts+") f", fmt.Sprint(partitions))
	}
}
