//go:build cgo

package analytics

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/bridge/bridgetest"
	"github.com/kafkasql/kafkasql/internal/exec/exectest"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const metaHeader = "_partition BIGINT | _offset BIGINT | _timestamp TIMESTAMPTZ | _key TEXT | _topic TEXT | _value BYTEA"

// topic makes a table whose _topic and _value are hidden, as is a _row. That is 0, and -1
// for a tombstone, as in the scan of a latest table.
func topic(t *testing.T, name, fields string, lines ...string) *bridgetest.Table {
	for i := range lines {
		if strings.HasSuffix(lines[i], "NULL") {
			lines[i] += " | -1"
		} else {
			lines[i] += " | 0"
		}
	}
	table := exectest.Table(t, name, fields+" | "+metaHeader+" | _row BIGINT", lines...)
	for i := len(table.Columns) - 3; i < len(table.Columns); i++ {
		table.Columns[i].Hidden = true
	}
	return table
}

func shop(t *testing.T) *runner {
	return newRunner(t,
		topic(t, "orders", "id BIGINT | customer.city TEXT | Total DOUBLE | total DOUBLE | Note TEXT",
			`1 | Oslo | 1 | 2 | a | 0 | 0 | 2026-03-01 09:00 | k | orders | \x01`,
			`2 | Rome | 3 | 4 | b | 1 | 7 | 2026-03-01 11:30 | l | orders | \x02`),
		topic(t, "shop.user-events", "city TEXT", `Oslo | 0 | 0 | 2026-03-01 | k | shop.user-events | \x03`))
}

func TestNames(t *testing.T) {
	t.Parallel()
	r := shop(t)
	r.expect(`SELECT customer.city, o.customer.city, o."customer.city", NOTE, "Total", o.total FROM orders o WHERE id = 1`,
		"Oslo | Oslo | Oslo | a | 1 | 2")
	r.expect(`SELECT customer.city FROM orders JOIN (SELECT 'alias' AS city) customer ON id = 1`, "alias")
	r.expect(`SELECT id FROM orders JOIN shop.user-events ON customer.city = "shop.user-events".city`, "1")
	r.expect(`SELECT o._topic, e.city FROM topics('orders') o, [shop.user-events] e WHERE o.id = 1`, "orders | Oslo")
	r.expect(`SELECT * FROM (SELECT TOP 1 id FROM orders ORDER BY id DESC) x`, "2")

	want := "id BIGINT | customer.city TEXT | Total DOUBLE | total DOUBLE | Note TEXT | " + strings.Split(metaHeader, " | _topic")[0]
	if got := r.run("SELECT * FROM (SELECT * FROM orders) x").Header(); got != want {
		t.Errorf("* is %s", got)
	}
	for _, c := range []struct {
		sql      string
		kind     *sqlerr.Kind
		position int
		hint     string
	}{
		{"SELECT o.Nite FROM orders o, orders p", sqlerr.UnknownColumn, 8, `"Note"`},
		{"SELECT Offset FROM orders", sqlerr.UnknownColumn, 8, `"_offset"`},
		{"SELECT customer FROM orders", sqlerr.UnknownColumn, 8, `"customer.city"`},
		{`SELECT "note" FROM orders`, sqlerr.UnknownColumn, 8, `"Note"`},
		{"SELECT TOTAL FROM orders", sqlerr.Syntax, 8, "exact case"},
		{"SELECT 'é' FROM orders JOIN ordres ON true", sqlerr.UnknownTable, 29, `"orders"`},
		{"SELECT 1 + medain(id) FROM orders", sqlerr.UnknownProcedure, 12, `"median"`},
		{"SELECT 1 FROM orders a JOIN orders b WHERE true", sqlerr.Syntax, 38, "ON"},
	} {
		if err := r.refuses(c.sql, c.kind); err.Position != c.position || !strings.Contains(err.Hint, c.hint) {
			t.Errorf("%s: %v", c.sql, err)
		}
	}
}

func TestLatest(t *testing.T) {
	t.Parallel()
	r := newRunner(t, topic(t, "t", "v TEXT",
		`old | 0 | 9 | 2026-01-01 | moved | t | \x`,
		`new | 1 | 0 | 2026-01-02 | moved | t | \x`,
		`first | 0 | 1 | 2026-01-01 | tied | t | \x`,
		`second | 0 | 2 | 2026-01-01 | tied | t | \x`,
		`gone | 0 | 3 | 2026-01-01 | deleted | t | \x`,
		`NULL | 0 | 4 | 2026-01-02 | deleted | t | NULL`,
		`keyless | 0 | 5 | 2026-01-01 | NULL | t | \x`,
		`row0 | 0 | 6 | 2026-01-01 | bulk | t | \x`,
		`row1 | 0 | 7 | 2026-01-02 | bulk | t | \x`,
		`row2 | 0 | 7 | 2026-01-02 | bulk | t | \x`))
	r.expect("SELECT _key, v FROM latest.t", "bulk | row1\nbulk | row2\nmoved | new\ntied | second")
	r.expect("SELECT count(*) FROM latest.t WHERE v = 'old' OR _offset = 9", "0")
	r.expect("SELECT t.v FROM latest.t WHERE _partition = 0 AND _key IN ('moved', 'tied')", "second")
	r.expect("SELECT count(*) FROM t JOIN latest.t l USING (_key, _offset)", "6")
}

// scans returns the reads that the binder has planned.
func (s statement) scans() (scans []bridgetest.Scan) {
	for _, scan := range s.tree.Scans {
		scans = append(scans, bridgetest.Scan{Source: scan.Source.(bridge.Source), Columns: scan.Used, Bounds: scan.Bounds})
	}
	return scans
}

func describeScans(scans []bridgetest.Scan) string {
	var lines []string
	for _, s := range scans {
		var words []string
		for _, c := range s.Columns {
			words = append(words, s.Source.Columns()[c].Name)
		}
		slices.Sort(words)
		if b := s.Bounds; b.MinOffset > 0 || b.MaxOffset < math.MaxInt64 {
			words = append(words, strings.TrimSuffix(fmt.Sprintf("offsets=%d-%d", b.MinOffset, b.MaxOffset), fmt.Sprint(math.MaxInt64)))
		}
		if s.Bounds.Partitions != nil {
			words = append(words, fmt.Sprint("partitions=", s.Bounds.Partitions))
		}
		if s.Bounds.Topics != nil {
			words = append(words, fmt.Sprint("topics=", s.Bounds.Topics))
		}
		if s.Bounds.MinTime > math.MinInt64 {
			words = append(words, fmt.Sprint("from=", s.Bounds.MinTime))
		}
		lines = append(lines, strings.Join(words, " "))
	}
	slices.Sort(lines)
	return strings.Join(lines, "; ")
}

func TestScansReadOnlyWhatIsNeeded(t *testing.T) {
	t.Parallel()
	r := shop(t)
	for sql, want := range map[string]string{
		"SELECT count(*) FROM orders":                                                                     "",
		"SELECT id FROM (SELECT * FROM orders) x WHERE _offset BETWEEN 5 AND $1":                          "_offset id offsets=5-9",
		"SELECT 1 FROM orders WHERE _partition IN (1, 3) AND _topic = 'orders'":                           "_partition _topic partitions=[1 3] topics=[orders]",
		"WITH x AS (SELECT * FROM orders) SELECT id FROM x WHERE _timestamp > now() - INTERVAL '1 hour'":  "_timestamp id from=1772362800000",
		"SELECT 1 FROM orders WHERE _timestamp < '2026-03-01 10:00'":                                      "_timestamp",
		"SELECT 1 FROM orders WHERE _offset > 3 OR id = 1":                                                "_offset id",
		"SELECT 1 FROM (SELECT _offset AS o FROM orders LIMIT 5) x WHERE o > 3":                           "_offset",
		"SELECT 1 FROM orders a LEFT JOIN orders b ON a._offset > 3 AND b._offset < 9":                    "_offset; _offset offsets=0-8",
		"SELECT 1 FROM (SELECT _offset FROM orders UNION ALL SELECT id FROM orders) x WHERE 7 <= _offset": "_offset offsets=7-; id",
	} {
		p, err := r.prepare(sql, batch.OfInt(9))
		if err != nil {
			t.Fatal(err)
		}
		planned := describeScans(p.scans())
		if err := r.each(t.Context(), p, func(*batch.Batch) {}); err != nil {
			t.Fatal(err)
		}
		if scans, _ := r.tables.Take(); describeScans(scans) != want || planned != want {
			t.Errorf("%s\nplanned %s\nread    %s\nwant    %s", sql, planned, describeScans(scans), want)
		}
	}
}

// Conditions on x + 0 narrow nothing, so they give the right answer to compare with.
func TestNarrowingNeverChangesAnAnswer(t *testing.T) {
	t.Parallel()
	var lines []string
	for i := range 12 {
		lines = append(lines, fmt.Sprintf(`%d | %d | %d | 2026-01-01 | k%d | t | \x`, i%5, i%3, i/3, i%4))
	}
	r, random := newRunner(t, topic(t, "t", "n BIGINT", lines...)), rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var condition func(tables ...string) string
	condition = func(tables ...string) string {
		column := pick(tables...) + pick("._offset~", "._partition~")
		if random.IntN(3) == 0 {
			return pick("", "", "NOT ") + "(" + condition(tables...) + pick(" AND ", " OR ") + condition(tables...) + ")"
		}
		return column + pick(" = 1", " > 1", " >= 2", " < 2", " <= 0", " <> 1", " IN (0, 2)", " IS NULL", " = ANY ('{1,3}')")
	}
	join := func() string { return pick(" JOIN ", " LEFT JOIN ", " RIGHT JOIN ", " FULL JOIN ") }
	table := func() string {
		return pick("t", "t", "w", "w", "latest.t", "(SELECT DISTINCT n, _offset, _partition FROM t)",
			"(SELECT n, _partition AS _offset, _offset AS _partition FROM w)", "(SELECT * FROM t ORDER BY _offset, _partition LIMIT 7)",
			"(SELECT count(*) OVER () % 5 AS n, _offset, _partition FROM t)", "(SELECT count(*) AS n, _offset, 1 AS _partition FROM t GROUP BY 2)",
			"(SELECT n, _offset, _partition FROM t "+pick("UNION ALL", "EXCEPT", "INTERSECT ALL")+" SELECT n, _partition, _offset FROM w)")
	}
	for range 60 {
		sql := fmt.Sprintf(`WITH w AS (SELECT * FROM t WHERE t.n = 1 OR %s)
			SELECT a.n, a._offset, b._partition, EXISTS (SELECT FROM w c WHERE %s) FROM %s a %s %s b ON a.n = b.n AND %s WHERE %s`,
			condition("t"), condition("a", "c"), table(), join(), table(), condition("a", "b"), condition("a", "b"))
		narrowed, whole := r.run(strings.ReplaceAll(sql, "~", "")), r.run(strings.ReplaceAll(sql, "~", " + 0"))
		if narrowed.Err != nil || narrowed.Text("") != whole.Text("") {
			t.Fatalf("%s\nnarrowed %v\n%s\nwhole\n%s", sql, narrowed.Err, narrowed.Text(""), whole.Text(""))
		}
	}
}
