//go:build cgo

package analytics

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/exec/exectest"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// lengthen repeats what stands between « and », with # counting from 1000.
func lengthen(sql string, times int) string {
	before, rest, found := strings.Cut(sql, "«")
	if !found {
		return sql
	}
	part, after, _ := strings.Cut(rest, "»")
	var parts strings.Builder
	for i := range times {
		parts.WriteString(strings.ReplaceAll(part, "#", fmt.Sprint(1000+i)))
	}
	return before + parts.String() + lengthen(after, times)
}

// A long list takes another way than a short one. Its padding changes no answer.
func TestLongListsMeanWhatShortOnesDo(t *testing.T) {
	t.Parallel()
	r := newRunner(t, topic(t, "t", "n BIGINT | s TEXT | d DECIMAL | x DOUBLE | day DATE | span INTERVAL",
		`1 | a | 1.50 | -0 | 2026-01-01 | 1 day | 0 | 0 | 2026-01-01 | k | t | \x`,
		`2 | "" | 2 | NaN | 2026-01-02 | 24:00:00 | 1 | 1 | 2026-01-02 | k | t | \x`,
		`-3 | é | -3.0 | 2.5 | 2026-01-03 | 1 mon | 2 | 2 | 2026-01-03 | k | t | \x`,
		`NULL | NULL | NULL | NULL | NULL | NULL | 2 | 3 | 2026-01-04 | k | t | \x`))
	conditions := []string{
		"n IN (1, -3«, #»)", "n NOT IN (1«, #»)", "n IN (1, NULL«, #»)", "n NOT IN (NULL«, #»)", "n IN ('2'«, '#'»)",
		"n IN (1.0, _offset + 1«, #»)", "n IN (2.0«, #.5»)", "s IN ('', 'é'«, 'v#'»)", "upper(s) IN ('A'«, 'v#'»)", "d IN (1.5, -3«, #»)",
		"x IN (0, 'NaN'«, #»)", "day IN ('2026-01-02'«, '#-01-01'»)", "span IN ('1 day'«, '# days'»)", "2 IN (n«, #»)",
		"_timestamp IN ('2026-01-02'«, '#-01-01'»)", "_offset IN (1, 2«, #»)", "_partition IN (2, n«, #»)", "_partition IN ('1'«, #»)",
		"day IN ('2026-01-02 10:00', timestamp '2026-01-01'«, '#-01-01'»)", "n IN ('1.0', 2.5«, #»)", "'01' IN ('1', 2«, '#'»)",
		"n = ANY ('{1,NULL«,#»}')", "n <> ALL ('{1«,#»}')", "s = ANY (ARRAY['a'«, 'v#'»])", "d = ANY ('{1.5«,#»}')",
		"n > ALL (ARRAY[1«, -#»])", "ARRAY[n] IN (ARRAY[1]«, ARRAY[#]»)",
		"n = 1« OR n = #»", "n <> 1« AND n <> #»", "NOT (s = 'a' OR d IS NULL« OR (n = # AND s > 'v#')»)", "s LIKE 'a%'« OR s ILIKE '%#'»",
		"_offset = 1« OR _offset = #» OR _partition = 2", "_offset > 0« AND _offset <> #» AND n = _offset + 1",
		"(n, s) IN ((1, 'a'), (2, NULL)«, (#, 'v#')»)", "(_partition, _offset) IN ((2, 3)«, (#, #)»)",
		"(n, s) > (1, 'a')« OR n = #»", "n IN (SELECT 2)« OR n IN (#, NULL)»", "ARRAY[s] = '{a}'« OR n + # = 0»",
	}
	statements := []string{
		"SELECT n FROM t WHERE n <> 2 AND 10 / (n - 2) < 0« AND n <> #»",
		"SELECT n FROM t WHERE n = 2 OR 10 / (n - 2) < -5« OR n = #»",
		"SELECT n FROM t WHERE false« OR (s ~ '^[0-9]+$' AND s::bigint = #)» OR n = 1",
		"SELECT CASE« WHEN n = # THEN #» WHEN n = 2 THEN 7 WHEN n > 0 THEN (SELECT 8)« WHEN s = '#' THEN #» ELSE n END FROM t",
		"SELECT n = 1 FROM t GROUP BY n = 1 HAVING n = 1« OR count(*) = #»",
		"SELECT n IN (1«, #»), count(*) FROM t GROUP BY n IN (1«, #»)",
		"SELECT n FROM t GROUP BY n HAVING count(*) = 2« OR n = #» OR n = 2",
		"SELECT a.n, b.n FROM t a LEFT JOIN t b ON a.n = b.n« AND b.n <> #» AND a.n + b.n IN (2«, #»)",
		"SELECT * FROM (VALUES (1, 'a', 1.5, date '2026-01-01'), (NULL, NULL, 2.25, NULL)«, (#, 'v', 1, NULL)») v(a) WHERE a < 9 OR a IS NULL",
		`SELECT * FROM unnest(ARRAY['a"\', NULL, 'null'«, 'v#'»]) WITH ORDINALITY v WHERE ordinality < 4`,
		"SELECT v FROM unnest(ARRAY[1.50, -9223372036854775808«, #.25»]) v WHERE v < 9",
	}
	for _, c := range conditions {
		statements = append(statements, "SELECT _offset, "+c+" FROM t", "SELECT _offset FROM t WHERE "+c)
	}
	for _, sql := range statements {
		short, long := r.run(lengthen(sql, 2)), r.run(lengthen(sql, 300))
		if short.Err != nil || long.Text("") != short.Text("") {
			t.Errorf("%s\nlong: %v\n%s\nshort: %v\n%s", sql, long.Err, long.Text(""), short.Err, short.Text(""))
		}
	}
	r.refuses(lengthen("SELECT 1 FROM t WHERE n IN ('x'«, #»)", 300), sqlerr.InvalidValue)
	r.refuses(lengthen("SELECT 1 FROM t WHERE n« OR n = #»", 300), sqlerr.TypeMismatch)
}

func TestLongListsStillNarrowAndDescribe(t *testing.T) {
	t.Parallel()
	r := shop(t)
	for _, where := range []string{"_offset IN ($1«, #»)", "_offset = $1« OR _offset = #»"} {
		sql := lengthen("SELECT 1 FROM orders WHERE "+where, 300)
		p, err := r.prepare(sql, batch.OfInt(9))
		if err != nil {
			t.Fatal(err)
		}
		if got := describeScans(p.scans()); got != "_offset offsets=9-1299" {
			t.Errorf("%s reads %s", where, got)
		}
		p.Close()
		if got := r.describe(sql, 1)[0]; !got.Is(batch.Bigint) {
			t.Errorf("%s takes a %s", where, got)
		}
	}
}

// Were the conditions tested after the join, it would have 40,000 million rows.
func TestLongConditionsFilterBeforeAJoin(t *testing.T) {
	t.Parallel()
	r := newRunner(t)
	const from = "SELECT count(*) FROM generate_series(1, 200000) a, generate_series(1, 200000) b WHERE "
	for where, want := range map[string]string{
		"a IN (1«, #») AND b IN (1«, #»)":                     "40401",
		"a < 4 AND b < 4 AND a < b« AND a <> # AND (b <> #)»": "3",
	} {
		p, err := r.prepare(lengthen(from+where, 200))
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
		var got string
		err = r.each(ctx, p, func(b *batch.Batch) { got = fmt.Sprint(b.Cols[0].Ints[0]) })
		cancel()
		if got != want || err != nil {
			t.Errorf("%s: %s, %v", where, got, err)
		}
	}
}

func TestLongValuesPassInParts(t *testing.T) {
	t.Parallel()
	table := exectest.Table(t, "t", "n BIGINT | u TEXT")
	for n := range int64(2000) {
		table.Rows.AppendRow(batch.OfInt(n), batch.Value{Type: batch.Text, Bytes: fmt.Appendf(nil, "%04d", n), Null: n%7 == 3})
	}
	r := newRunner(t, table)
	r.expect(`SELECT count(*), count(s), count(*) FILTER (WHERE right(s, 4) = u AND format('%s%s', s, n) = s || n)
		FROM (SELECT n, u, repeat(u, 600) AS s FROM t) q`, "2000 | 1714 | 1714")
	for n, row := range r.run("SELECT n, repeat(u, 600) FROM t").Rows {
		want := strings.Repeat(fmt.Sprintf("%04d", n), 600)
		if n%7 == 3 {
			want = exectest.Null
		}
		if row[0] != fmt.Sprint(n) || row[1] != want {
			t.Fatalf("row %d is %.20s", n, row)
		}
	}
	r.expect("SELECT length(upper(u)), upper(u) FROM t WHERE n = 1 GROUP BY ROLLUP (length(upper(u)), upper(u))", "4 | 0001\n4 | NULL\nNULL | NULL")
}

// DuckDB throws from within our callback here, which would end the process if it reached Go.
func TestAVectorWithNoRoomIsAnError(t *testing.T) {
	t.Parallel()
	r := newRunner(t)
	r.query.MaxMemory = 16 << 20
	r.refuses("SELECT lpad(g::text, 20000) FROM generate_series(1, 3000) g", sqlerr.Limit)
	r.expect("SELECT 1", "1")
}
