//go:build cgo

package analytics

import (
	"database/sql"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	_ "github.com/duckdb/duckdb-go/v2"
	"github.com/twmb/franz-go/pkg/kgo"

	_ "github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/testkit"
	"github.com/kafkasql/kafkasql/schema"
)

func open(t *testing.T, driver, dsn string) *sql.DB {
	db, err := sql.Open(driver, dsn)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

// copyToTopic writes a table of DuckDB's as JSON messages, and declares its columns.
func copyToTopic(t *testing.T, native *sql.DB, kit *testkit.Kit, location, table string) {
	const partitions = 3
	file := &schema.File{Version: 1, Table: table, Topic: kit.Topic(partitions), Value: schema.Part{Format: "JSON"}}
	for _, line := range testkit.Rows(t, native, "SELECT column_name, column_type FROM (DESCRIBE "+table+")") {
		name, typeName, _ := strings.Cut(line, "|")
		c := schema.Column{Name: name, Path: []string{name}}
		c.Type, _ = batch.TypeNamed(strings.NewReplacer("INTEGER", "BIGINT", "VARCHAR", "TEXT").Replace(typeName))
		if n, _ := fmt.Sscanf(typeName, "DECIMAL(%d,%d)", &c.Precision, &c.Scale); n == 2 {
			c.Type = batch.Decimal
		}
		file.Value.Columns = append(file.Value.Columns, c)
	}
	if _, err := schema.Save(location, "", file); err != nil {
		t.Fatal(err)
	}
	var records []*kgo.Record
	for i, message := range testkit.Rows(t, native, "SELECT to_json(t)::VARCHAR FROM "+table+" t") {
		records = append(records, &kgo.Record{Topic: file.Topic, Partition: int32(i % partitions), Value: []byte(message)})
	}
	kit.SendRecords(records...)
}

// sameRow allows for the quotients that DuckDB, unlike us, works out in doubles.
func sameRow(got, want string) bool {
	return slices.EqualFunc(strings.Split(got, "|"), strings.Split(want, "|"), func(a, b string) bool {
		x, errX := strconv.ParseFloat(a, 64)
		y, errY := strconv.ParseFloat(b, 64)
		return a == b || errX == nil && errY == nil && math.Abs(x-y) <= 1e-13*math.Abs(y)
	})
}

func TestTPCH(t *testing.T) {
	t.Parallel()
	native, kit, location := open(t, "duckdb", ""), testkit.New(t), t.TempDir()
	if _, err := native.Exec("CALL dbgen(sf = 0.01)"); err != nil {
		t.Fatal(err)
	}
	for _, table := range testkit.Rows(t, native, "SHOW TABLES") {
		copyToTopic(t, native, kit, location, table)
	}
	db := open(t, "kafka", kit.DSN("Location="+location))
	queries := testkit.Rows(t, native, "SELECT query FROM tpch_queries() ORDER BY query_nr")
	if len(queries) != 22 {
		t.Fatalf("%d queries", len(queries))
	}
	midnight := regexp.MustCompile(`[T ]00:00:00[^|]*`)
	for i, query := range queries {
		want := testkit.Rows(t, native, "SELECT COLUMNS(*)::VARCHAR FROM ("+strings.TrimRight(query, ";\n")+")")
		got := testkit.Rows(t, db, query)
		for n := range got {
			got[n] = midnight.ReplaceAllString(got[n], "")
		}
		if len(want) == 0 || !slices.EqualFunc(got, want, sameRow) {
			t.Errorf("query %d:\ngot  %q\nwant %q", i+1, got, want)
		}
	}
}

func TestThroughTheDriver(t *testing.T) {
	t.Parallel()
	kit := testkit.New(t)
	people, copies := kit.Topic(2), kit.Topic(1)
	record := func(key string, value []byte) *kgo.Record {
		return &kgo.Record{Topic: people, Key: []byte(key), Value: value}
	}
	kit.SendRecords(record("a", []byte(`{"n":1}`)), record("b", []byte(`{"n":2}`)), record("a", []byte(`{"n":3}`)), record("b", nil))
	db := open(t, "kafka", kit.DSN("Executor=Analytics"))
	names := strings.NewReplacer("PEOPLE", people, "COPIES", copies)
	if _, err := db.Exec(names.Replace("INSERT INTO COPIES SELECT n, rank() OVER (ORDER BY n DESC) AS place FROM PEOPLE WHERE n > ?"), 1); err != nil {
		t.Fatal(err)
	}
	for query, want := range map[string]string{
		"SELECT _key, n FROM latest.PEOPLE":                                                        "[a|3]",
		"SELECT p._offset, place FROM PEOPLE p JOIN COPIES USING (n) ORDER BY place":               "[2|1 1|2]",
		"SELECT sum(length(r._value)) FROM raw.PEOPLE r JOIN PEOPLE p USING (_offset) WHERE n < 3": "[14]",
		"SELECT count(DISTINCT _topic) FROM (SELECT _topic FROM topics('PEOPLE', 'COPIES')) x":     "[2]",
		"SELECT count(*) FROM sys_partitions WHERE Topic IN (SELECT _topic FROM PEOPLE)":           "[2]",
	} {
		if got := fmt.Sprint(testkit.Rows(t, db, names.Replace(query))); got != want {
			t.Errorf("%s: %s, want %s", query, got, want)
		}
	}
}
