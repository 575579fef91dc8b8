//go:build cgo

package analytics

import (
	"database/sql"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// topicAround returns a topic with one odd message, that has so many usual ones on each side.
func topicAround(kit *testkit.Kit, side int, usual, odd string) string {
	topic, others := kit.Topic(1), slices.Repeat([]string{usual}, side)
	kit.Send(topic, 0, slices.Concat(others, []string{odd}, others)...)
	return topic
}

func wantRows(t *testing.T, db *sql.DB, query, want string) {
	t.Helper()
	if got := strings.Join(testkit.Rows(t, db, query), " "); got != want {
		t.Errorf("%s\n got %s\nwant %s", query, got, want)
	}
}

func TestAJoinFollowsBothItsTables(t *testing.T) {
	t.Parallel()
	kit := testkit.New(t)
	orders := topicAround(kit, 10, `{"sku":1,"price":10,"off":null}`, `{"sku":2,"price":12.5,"off":3}`)
	stock := topicAround(kit, 10, `{"sku":0,"n":1}`, `{"sku":2,"n":0.5,"shelf":"a"}`)
	from := " FROM " + orders + " o JOIN " + stock + " s USING (sku)"
	for query, want := range map[string]string{
		"SELECT price * n - off, shelf" + from:                                                          "3.25|a",
		"SELECT price, coupon" + from + " WITH (Columns = 'price DECIMAL(5, 2), coupon TEXT')":          "",
		"SELECT o.price, o.coupon" + from + " WITH (Columns = 'price DECIMAL(5, 2), coupon TEXT')":      "12.50|NULL",
		"SELECT count(*) FROM " + orders + " WHERE price > (SELECT max(off) FROM " + orders + ")":       "21",
		"SELECT count(*), sum(e.total) FROM " + stock + " LEFT JOIN " + kit.Topic(1) + " e USING (sku)": "21|NULL",
	} {
		db := open(t, "kafka", kit.DSN("RowScanDepth=4"))
		if want != "" {
			wantRows(t, db, query, want)
		} else if _, err := testkit.TryRows(t.Context(), db, query); err == nil || !strings.Contains(err.Error(), "ambiguous") {
			t.Errorf("%s gives %v", query, err)
		}
	}
	nulls := topicAround(kit, 1, `{"n":1,"d":null}`, `{"n":2}`)
	wantRows(t, open(t, "kafka", kit.DSN()), "SELECT count(*) FROM "+nulls+" WHERE n > (SELECT min(d) FROM "+nulls+")", "0")
}

func TestALongResultCannotStartAgain(t *testing.T) {
	t.Parallel()
	kit := testkit.New(t)
	const side = 60_000
	topic := topicAround(kit, side, `{"price":10}`, `{"price":12.5}`)
	query := "SELECT price, repeat('x', 1000) || _offset FROM " + topic
	db := open(t, "kafka", kit.DSN("RowScanDepth=4", "Executor=Analytics"))
	rows, err := testkit.TryRows(t.Context(), db, query)
	// DuckDB may read that far ahead that nothing has been handed over.
	if err == nil && len(rows) != 2*side+1 || err != nil && !strings.Contains(err.Error(), "Columns = 'price DOUBLE'") {
		t.Errorf("got %v after %d rows", err, len(rows))
	}
	if rows := testkit.Rows(t, db, query); len(rows) != 2*side+1 {
		t.Errorf("a second run gives %d rows", len(rows))
	}
}

func TestACopyThroughAnalyticsKeepsTheSpelling(t *testing.T) {
	t.Parallel()
	kit := testkit.New(t)
	const first, second = `{"id":1,"v":1.10,"at":"2026-01-02T03:04:05+02:00"}`, `{"id":2,"v":"n/a","at":null}`
	topic, db := kit.Topic(1), open(t, "kafka", kit.DSN())
	kit.SendRecords(&kgo.Record{Topic: topic, Key: []byte("a"), Value: []byte(first)}, &kgo.Record{Topic: topic, Key: []byte("b"), Value: []byte(second)})
	for _, source := range []string{
		"SELECT id, v, at FROM latest.@ ORDER BY id",
		"SELECT a.id, a.v, b.at FROM @ a JOIN @ b USING (id) ORDER BY 1",
		"SELECT id, v, at FROM @ WHERE id = 1 UNION ALL SELECT id, v, at FROM @ WHERE id = 2 ORDER BY 1",
		"SELECT id, v, at FROM (SELECT *, row_number() OVER (PARTITION BY id) AS n FROM @) s WHERE n = 1 ORDER BY id",
	} {
		target := kit.Topic(1)
		testkit.Rows(t, db, "INSERT INTO "+target+" "+strings.ReplaceAll(source, "@", topic))
		wantRows(t, db, "SELECT convert_from(_value, 'UTF8') FROM raw."+target, first+" "+second)
	}
}

func TestACopyThroughAnalyticsHoldsValuesToTheirDeclaredType(t *testing.T) {
	t.Parallel()
	kit := testkit.New(t)
	const good, bad = `{"id":1,"v":7}`, `{"id":2,"v":"n/a"}`
	topic, db := kit.Topic(1), open(t, "kafka", kit.DSN("Cache=false"))
	kit.SendRecords(&kgo.Record{Topic: topic, Key: []byte("a"), Value: []byte(good)}, &kgo.Record{Topic: topic, Key: []byte("b"), Value: []byte(bad)})
	for _, source := range []string{
		"SELECT id, v FROM @",
		"SELECT id, v FROM latest.@",
		"SELECT a.id, b.v FROM @ a JOIN @ b USING (id)",
		"SELECT id, 7 AS v FROM @ WHERE v > 0 OR true",
		"SELECT id, CASE WHEN 1 = 0 THEN v ELSE 7 END AS v FROM @",
	} {
		for _, executor := range []string{"Auto", "Analytics"} {
			target := kit.Topic(1)
			insert := "INSERT INTO " + target + " " + strings.ReplaceAll(source, "@", topic) + " WITH (Columns = 'v INT', Executor = " + executor
			if _, err := testkit.TryRows(t.Context(), db, insert+")"); !errors.Is(err, sqlerr.BadMessage) {
				t.Errorf("%s) gives %v", insert, err)
			}
			testkit.Rows(t, db, insert+", OnBadMessage = Skip)")
			wantRows(t, db, "SELECT DISTINCT convert_from(_value, 'UTF8') FROM raw."+target, good)
		}
	}
}

func TestALongCopyNeedsNoTypeForWhatItPassesOn(t *testing.T) {
	t.Parallel()
	kit := testkit.New(t)
	// Little memory holds few rows back, so many are written before the odd message is read.
	const usual = 60_000
	topic, target := kit.Topic(1), kit.Topic(1)
	kit.Send(topic, 0, slices.Concat(slices.Repeat([]string{`{"price":10}`}, usual), []string{`{"price":"n/a"}`}, slices.Repeat([]string{`{"price":10}`}, 10))...)
	db := open(t, "kafka", kit.DSN("RowScanDepth=4", "MaxMemory=64MiB"))
	testkit.Rows(t, db, "INSERT INTO "+target+" SELECT price, repeat('x', 300) || _offset AS pad FROM "+topic+" WITH (Executor = Analytics)")
	wantRows(t, db, "SELECT price, count(*) FROM "+target+" GROUP BY 1 ORDER BY 1", "10|60010 n/a|1")
}
