//go:build cgo

package analytics

import (
	"fmt"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/exec/exectest"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func TestValuesPassUnchanged(t *testing.T) {
	t.Parallel()
	lines := []string{
		`0001-01-01 00:00:00.000000001 | 1969-12-31 23:59:59.999999999+00 | 23:59:59.123456789 | -0.5 | {"n": 1234567890123456.78} | -0`,
		`9999-12-31 23:59:59.999999999 | 2026-01-01 00:00:00.000000001+00 | 00:00:00 | 123456789012345678901234567890123456789012345.6700 | 1.0 | NaN`,
	}
	r := newRunner(t, exectest.Table(t, "t", "ts TIMESTAMP | tz TIMESTAMPTZ | tm TIME | d DECIMAL | j JSON | f DOUBLE", lines...))
	r.expect("SELECT a.* FROM t a JOIN t b USING (ts, tz, tm, d, j) ORDER BY tz", lines[0]+"\n"+lines[1])
	r.expect("SELECT count(*) FROM t WHERE tz > '2026-01-01'", "1")
	r.expect("SELECT sum(d), max(d) FROM t",
		"123456789012345678901234567890123456789012345.1700 | 123456789012345678901234567890123456789012345.6700")
	r.refuses("SELECT sum(d * d) FROM t", sqlerr.OutOfRange)
}

func TestDeclaredDecimals(t *testing.T) {
	t.Parallel()
	table := exectest.Table(t, "t", "short DECIMAL | long DECIMAL | tiny DECIMAL | bad DECIMAL",
		"-99.99 | -999999999999999999999999999999999999.99 | -0.05 | 1.5",
		"0.10 | 999999999999999999999999999999999999.98 | 0.00 | 1.55",
		"NULL | NULL | NULL | NULL")
	for i, size := range [][2]int{{4, 2}, {38, 2}, {2, 2}, {5, 1}} {
		table.Columns[i].Precision, table.Columns[i].Scale = size[0], size[1]
	}
	r := newRunner(t, table)
	r.expect("SELECT sum(short), sum(long), min(tiny)::text, sum(short * tiny), avg(short), min(long * short) FROM t",
		"-99.89 | -0.01 | -0.05 | 4.9995 | -49.9450000000000000 | 99999999999999999999999999999999999.9980")
	r.expect("SELECT short = 0.1, short > tiny, long > short, short / 3, coalesce(short, 0), short + 0.001 FROM t ORDER BY short",
		"false | false | false | -33.3300000000000000 | -99.99 | -99.989\n"+
			"true | true | true | 0.03333333333333333333 | 0.10 | 0.101\nNULL | NULL | NULL | NULL | 0 | NULL")
	if c := r.run("SELECT short FROM (SELECT * FROM t) x").Columns[0]; c.Precision != 4 || c.Scale != 2 {
		t.Errorf("a DECIMAL(4,2) came out as %+v", c)
	}
	if err := r.refuses("SELECT bad FROM t", sqlerr.OutOfRange); err.Column != "bad" {
		t.Errorf("the error names no column: %v", err)
	}
}

func TestParameters(t *testing.T) {
	t.Parallel()
	r := shop(t)
	const hostile = "'); DROP TABLE x; -- $c0 \\ é"
	r.expect("SELECT $1, id FROM orders WHERE id = $2 AND _timestamp > $3 LIMIT $4", hostile+" | 2",
		batch.OfText(hostile), batch.OfText("2"), batch.OfText("2026-03-01 10:00"), batch.OfInt(1))
	r.expect("SELECT id FROM orders WHERE id = ANY ($1) AND note = ANY ($2)", "2",
		batch.Value{Type: batch.JSON, Bytes: []byte("[2, 3]")}, batch.OfText("{a,b}"))
	r.expect("SELECT id % $1, count(*) FROM orders GROUP BY id % $1 HAVING $2 IS NULL", "0 | 2", batch.OfInt(1), batch.NullOf(batch.Unknown))

	for sql, want := range map[string]string{
		"SELECT $1 FROM orders WHERE id IN ($2) AND $3 < _timestamp LIMIT $4":                           "[TEXT BIGINT TIMESTAMPTZ BIGINT]",
		"SELECT total * $1, left(note, $2), $3::date, lag(id, 1, $4) OVER () FROM orders":               "[DOUBLE BIGINT DATE BIGINT]",
		"SELECT sin($1), id FROM orders WHERE $2 UNION SELECT $3, coalesce($4, 1)":                      "[DOUBLE BOOLEAN DOUBLE BIGINT]",
		"SELECT to_char(_timestamp, $1) FROM orders, generate_series($2, $3) WHERE note LIKE $4 || '%'": "[TEXT BIGINT BIGINT TEXT]",
	} {
		if got := fmt.Sprintf("%v", r.describe(sql, 4)); got != want {
			t.Errorf("%s: %s, want %s", sql, got, want)
		}
	}
}

func TestFunctionsOfDuckDB(t *testing.T) {
	t.Parallel()
	r := shop(t)
	r.expect("SELECT median(total), arg_max(note, id), approx_count_distinct(id), quantile_disc(id, 0.9), histogram(note) FROM orders",
		`3 | b | 2 | 2 | {"a":1,"b":1}`)
	r.expect(`SELECT levenshtein(note, 'abc'), strftime(_timestamp, '%H:%M'), time_bucket(INTERVAL '2 hours', _timestamp),
		date_diff('hour', '2026-03-01'::timestamptz, _timestamp), list_sort(ARRAY[3, id]), epoch_ms(id), median(id) OVER ()
		FROM orders ORDER BY id DESC LIMIT 1`, "2 | 11:30 | 2026-03-01 10:00:00+00 | 11 | {2,3} | 1970-01-01 00:00:00.002 | 1.5")
	r.expect("SELECT count(DISTINCT random()), count(DISTINCT gen_random_uuid()) FROM orders", "2 | 2")
	r.expect(`SELECT header('[{"key":"a","value":"1"},{"key":"a","value":"2"}]', note) FROM orders ORDER BY id`, "2\nNULL")
	r.refuses("SELECT levenshtein(id, _timestamp) FROM orders", sqlerr.TypeMismatch)

	const hour = "SELECT hour(_timestamp) FROM orders WHERE id = 1"
	r.query.Zone = time.FixedZone("<-0330>+03:30", -210*60)
	r.expect(hour, "5")
	r.query.Zone, _ = batch.LoadZone("Asia/Tokyo")
	r.expect(hour, "18")
}

func TestARangeFrameRoundsNoKey(t *testing.T) {
	t.Parallel()
	newRunner(t).refuses("SELECT count(*) OVER (ORDER BY g / 3.0 RANGE 1 PRECEDING) FROM generate_series(1, 3) g", sqlerr.OutOfRange)
}
