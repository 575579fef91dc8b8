//go:build interop && linux

// Package memory_test runs statements in a child process under a cap, and checks
// that its resident memory stays within MaxMemory and a margin.
package memory_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

const (
	usualLimitMiB, marginMiB = 64, 150
	partitions               = 4
	wideColumns              = 1900
)

// check is a statement and what must come of it: so many rows, or a refusal.
type check struct {
	name, sql string
	limitMiB  int
	rows      int
	first     string // the first value, unless ""
	refused   bool
	listens   bool
}

func run(t *testing.T, kit *testkit.Kit, checks []check) {
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) {
			limit := cmp.Or(c.limitMiB, usualLimitMiB)
			what := trial{DSN: kit.DSN(fmt.Sprintf("MaxMemory=%dMiB", limit)), SQL: c.sql}
			if c.listens {
				what.DSN, what.ListenFor = what.DSN+";ConsumerGroupId="+kit.Name("group"), c.rows
			}
			o := inChild(t, what)
			t.Logf("%d MiB resident at the peak", o.PeakMiB)
			switch {
			case c.refused && (!o.IsLimit || !strings.Contains(o.Err, "MaxMemory")):
				t.Errorf("got %d rows and the error %q, want a refusal", o.Rows, o.Err)
			case !c.refused && (o.Err != "" || o.Rows != c.rows || c.first != "" && o.First != c.first):
				t.Errorf("got %d rows from %q on and the error %q, want %d from %q on", o.Rows, o.First, o.Err, c.rows, c.first)
			}
			if o.PeakMiB > limit+marginMiB {
				t.Errorf("%d MiB were resident, with MaxMemory=%dMiB", o.PeakMiB, limit)
			}
		})
	}
}

// fill returns a topic of n messages, dealt out to its partitions.
func fill(kit *testkit.Kit, n int, message func(i int) string) string {
	topic := kit.Topic(partitions)
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Partition: int32(i % partitions), Value: []byte(message(i))}
	}
	for some := range slices.Chunk(records, 50_000) {
		kit.SendRecords(some...)
	}
	return topic
}

func terms(format, separator string, n int) string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(list, separator)
}

// wideRow has 4 of the fields, in some 220 bytes.
func wideRow(i int) string {
	f := i * 4 % wideColumns
	return fmt.Sprintf(`{"f%d":%d,"f%d":"%0160d","f%d":%d.5,"f%d":true}`, f, i, f+1, i, f+2, i, f+3)
}

func TestWideTables(t *testing.T) {
	const rows, shortRows, bulkRows = 60_000, 8_000, 8_000
	kit := testkit.Real(t)
	single, short := fill(kit, rows, wideRow), fill(kit, shortRows, wideRow)
	bulk := fill(kit, partitions, func(int) string {
		list := make([]string, bulkRows)
		for i := range list {
			list[i] = fmt.Sprintf(`{"f%d":%d}`, i%wideColumns, i)
		}
		return "[" + strings.Join(list, ",") + "]"
	})
	const deep = " WITH (RowScanDepth = 4000)"
	run(t, kit, []check{
		{name: "star", sql: "SELECT * FROM " + single + deep, rows: rows},
		{name: "bulk", sql: "SELECT * FROM " + bulk, rows: partitions * bulkRows},
		{name: "sort", sql: "SELECT * FROM " + short + " ORDER BY _offset LIMIT 10" + deep, rows: 10},
		{name: "copy", sql: "INSERT INTO " + kit.Topic(1) + " SELECT * FROM " + short + deep},
		{name: "listen", sql: "SELECT * FROM " + short + deep, rows: shortRows, listens: true},
	})
}

func TestLargeExpressions(t *testing.T) {
	const rows = 8000
	kit := testkit.Real(t)
	topic := fill(kit, rows, func(i int) string { return fmt.Sprintf(`{"n":%d,"u":"%036d"}`, i, i) })
	from, few := " FROM "+topic, " FROM "+topic+" WHERE n < 1000"
	run(t, kit, []check{
		{name: "ORs", sql: "SELECT count(*)" + from + " WHERE " + terms("n = %d * 2", " OR ", 20_000), rows: 1, first: "4000"},
		{name: "IN", sql: "SELECT count(*)" + from + " WHERE n IN (" + terms("%d", ",", 100_000) + ")", rows: 1, first: "8000"},
		{name: "repeat", sql: "SELECT max(length(repeat(u, 30000) || u))" + few, rows: 1, first: "1080036"},
		{name: "long results", sql: "SELECT repeat(u, 30000)" + few, rows: 1000},
		{name: "many results", sql: "SELECT " + terms("u || %d", ",", 1900) + few, rows: 1000},
		{name: "one long value", sql: "SELECT length(repeat(u, 20000000))" + from, refused: true},
		{name: "long values at once", sql: "SELECT max(length(repeat(u, 1000000) || repeat(u, 1000001)))" + from, refused: true},
		{name: "format", sql: "SELECT format(repeat('%1$9999s', 100000), u)" + from, refused: true},
		{name: "long keys", sql: "SELECT count(DISTINCT repeat(u, 30000))" + from, refused: true},
		{name: "many aggregates", sql: "SELECT " + terms("max(u || %d)", ",", 1900) + from + " GROUP BY n", refused: true},
		{name: "tiny tokens", sql: "SELECT 1 IN (" + strings.Repeat("1,", 8_000_000) + "1)", refused: true},
	})
}

func TestGroupsAndSorts(t *testing.T) {
	const rows, limit = 400_000, 256
	kit := testkit.Real(t)
	from := " FROM " + fill(kit, rows, func(i int) string { return fmt.Sprintf(`{"n":%d,"u":"%036d"}`, i, i) })
	run(t, kit, []check{
		{name: "a sort that just fits", sql: "SELECT repeat(u, 14)" + from + " ORDER BY n", limitMiB: limit, rows: rows},
		{name: "a sort that does not", sql: "SELECT repeat(u, 30)" + from + " ORDER BY n", limitMiB: limit, refused: true},
		{name: "groups that just fit", sql: "SELECT repeat(u, 6), count(*), sum(n)" + from + " GROUP BY 1", limitMiB: limit, rows: rows},
		{name: "groups that do not", sql: "SELECT repeat(u, 30), count(*)" + from + " GROUP BY 1", limitMiB: limit, refused: true},
		{name: "distinct", sql: "SELECT DISTINCT repeat(u, 30)" + from, refused: true},
	})
}
