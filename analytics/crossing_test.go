//go:build cgo

package analytics

import (
	"regexp"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/exec/exectest"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func words(t *testing.T) *runner {
	table := exectest.Table(t, "t", "n BIGINT | a TEXT | b TEXT | ts TIMESTAMP | price DECIMAL | loose DECIMAL",
		"0 | x | 7 | 2026-12-31 | 1.50 | 1.50", "2 | 12 | y | 2026-01-01 | 2.25 | 1.5", "5 | 3 | z | NULL | NULL | 2.50")
	table.Columns[4].Precision = 9
	return newRunner(t, table)
}

// written returns the SQL that DuckDB gets.
func (r *runner) written(sql string) string {
	r.Helper()
	p, err := r.prepare(sql)
	if err != nil {
		r.Fatalf("%s: %v", sql, err)
	}
	defer p.Close()
	return p.Plan.(*prepared).program.SQL
}

var callIntoGo = regexp.MustCompile(`kafkasql_\w+\(\d+`)

func (r *runner) crossings(sql string) int {
	written := r.written(sql)
	return len(callIntoGo.FindAllString(written, -1)) - strings.Count(written, "kafkasql_scan(")
}

func TestAScalarSubtreeCrossesOnce(t *testing.T) {
	t.Parallel()
	r := words(t)
	for item, want := range map[string]int{
		"upper(trim(a)) || to_char(ts + interval '1 day', 'YYYY')":             1,
		"length(a) / 2 + length(b) / 3":                                        1,
		"CASE WHEN a LIKE 'x%' THEN upper(a) ELSE coalesce(lower(b), 'y') END": 1,
		"upper(a) = lower(b) OR loose * 2 > 3":                                 1,
		"array_length(array_append(string_to_array(a, ','), b), 1) + 1":        1,
		"random() BETWEEN 0.1 AND 0.2":                                         1,
		"upper(min(a)) || lower(max(b))":                                       1,
		"CASE WHEN n IN (1, 2) AND a IS NULL THEN price * (1 - price) END":     0,
		"n * 2 + coalesce(n, 0) - greatest(n, 3) < price::float8":              0,
		"length(a) / CASE WHEN n > 0 THEN levenshtein(a, lower(b)) END":        2,
		"n = 1« OR (a = 'v#' AND b::bigint = #)»":                              1,
		"CASE« WHEN n = # THEN upper(a)» END":                                  1,
		"CASE« WHEN n = # THEN upper(a)» ELSE (SELECT 'z') END":                2,
		"n IN (1«, #»)": 1,
	} {
		if got := r.crossings(lengthen("SELECT "+item+" FROM t", 300)); got != want {
			t.Errorf("%s crosses %d times, want %d", item, got, want)
		}
	}
}

func TestDuckDBSeesTheKeysOfAJoin(t *testing.T) {
	t.Parallel()
	r := words(t)
	for on, want := range map[string]int{
		"x.n = y.n":               0,
		"upper(x.a) = lower(y.b)": 2,
		"x.loose = y.loose":       2,
		"x.n = y.n AND x.a LIKE 'a%' AND y.a LIKE 'b%' AND x.b LIKE 'c%'": 2,
		"x.n = y.n« AND x.a NOT LIKE '#%' AND y.b NOT LIKE '#%'»":         2,
	} {
		if got := r.crossings(lengthen("SELECT 1 FROM t x JOIN t y ON "+on, 300)); got != want {
			t.Errorf("%s crosses %d times, want %d", on, got, want)
		}
	}
}

func TestTheSQLHoldsNoTextOfTheUsers(t *testing.T) {
	t.Parallel()
	written := words(t).written(`WITH secret AS (SELECT a AS secret FROM t)
		SELECT levenshtein(secret, 'secret'), 'secret', list_sort(ARRAY['secret']) FROM secret WHERE secret IN ('secret', 'secrets')`)
	if strings.Contains(written, "secret") {
		t.Error(written)
	}
}

func TestAGuardShieldsWhatFollowsIt(t *testing.T) {
	t.Parallel()
	r := words(t)
	r.expect("SELECT n <> 0 AND 10 / n > 2 FROM t ORDER BY n", "false\ntrue\nfalse")
	r.expect("SELECT n FROM t WHERE a ~ '^[0-9]+$' AND a::bigint > 5", "2")
	r.expect("SELECT CASE WHEN n > 9 THEN 1 / 0 ELSE n END FROM t", "0\n2\n5")
	r.expect("SELECT upper(a) || CASE WHEN n > 0 THEN lgamma(n) > 0 ELSE false END FROM t WHERE n < 5", "12false\nXfalse")
	r.refuses("SELECT CASE WHEN n > 2 THEN 1 / 0 ELSE n END FROM t", sqlerr.DivisionByZero)
}

func TestAVolatileValueIsMadeOnceForEachRow(t *testing.T) {
	t.Parallel()
	r := newRunner(t)
	const rows = " FROM generate_series(1, 3000) g"
	r.expect("SELECT count(DISTINCT gen_random_uuid()), count(DISTINCT random()::text || 'x')"+rows, "3000 | 3000")
	r.expect("SELECT count(*)"+rows+" WHERE CASE floor(random() * 2) WHEN 0 THEN true WHEN 1 THEN true END", "3000")
	r.expect("SELECT count(*), sum(n) FROM (SELECT floor(random() * 2) AS k, count(*) AS n"+rows+" GROUP BY 1) q", "2 | 3000")
	r.expect("SELECT bool_and(x >= before) FROM (SELECT x, lag(x) OVER () AS before FROM (SELECT random()::numeric AS x"+rows+" ORDER BY 1) s) q", "true")
}

func TestEqualDecimalsKeepTheirDigits(t *testing.T) {
	t.Parallel()
	r := words(t)
	r.expect("SELECT loose FROM t WHERE n <> 2 UNION SELECT 2.50", "1.50\n2.50")
	r.expect("SELECT loose FROM t EXCEPT SELECT 1.500", "2.50")
	r.expect("SELECT count(*) FROM (SELECT loose FROM t EXCEPT ALL SELECT 1.500) q", "2")
	r.expect("SELECT ARRAY[loose] FROM t INTERSECT SELECT ARRAY[2.5]", "{2.50}")
	r.expect("SELECT loose, grouping(loose) FROM t WHERE n = 5 GROUP BY ROLLUP (loose)", "2.50 | 0\nNULL | 1")
	r.expect("SELECT array_agg(DISTINCT loose * n ORDER BY loose * n DESC), sum(DISTINCT loose * n) FROM t", "{12.50,3.0,0.00} | 15.50")
}
