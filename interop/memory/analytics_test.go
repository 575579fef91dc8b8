//go:build interop && linux

package memory_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

func analytic(query string) string { return query + " WITH (Executor = Analytics)" }

func usersTopic(kit *testkit.Kit) string {
	return fill(kit, 4000, func(i int) string { return fmt.Sprintf(`{"n":%d,"u":"%036d"}`, i, i) })
}

func TestLongStatementsInAnalytics(t *testing.T) {
	kit := testkit.Real(t)
	from := " FROM " + usersTopic(kit)
	count := func(where string) string { return analytic("SELECT count(*)" + from + " WHERE " + where) }
	run(t, kit, []check{
		{name: "ORs", sql: count(terms("n = %d", " OR ", 20_000)), rows: 1, first: "4000"},
		{name: "IN", sql: count("n IN (" + terms("%d", ",", 100_000) + ")"), rows: 1, first: "4000"},
		{name: "IN of texts", sql: count("u IN (" + terms("'%036d'", ",", 100_000) + ")"), rows: 1, first: "4000"},
		{name: "IN of rows", sql: count("(n, u) IN (" + terms("(%[1]d, '%036[1]d')", ",", 5000) + ")"), rows: 1, first: "4000"},
		{name: "ANY", sql: count("n = ANY ('{" + terms("%d", ",", 100_000) + "}')"), rows: 1, first: "4000"},
		{name: "VALUES", sql: count("n IN (VALUES " + terms("(%d)", ",", 20_000) + ")"), rows: 1, first: "4000"},
		{name: "CASE", sql: count("CASE " + terms("WHEN n = %d THEN true", " ", 20_000) + " END"), rows: 1, first: "4000"},
		{name: "a longer CASE", sql: count("CASE " + terms("WHEN n = %d THEN true", " ", 200_000) + " END"), refused: true},
	})
}

func TestLongValuesInAnalytics(t *testing.T) {
	kit := testkit.Real(t)
	topic := usersTopic(kit)
	from := " FROM " + topic
	beside := func(item, gathered string) string {
		return "SELECT " + item + from + ", (SELECT " + gathered + " AS whole" + from + ") b"
	}
	run(t, kit, []check{
		{name: "repeat", sql: analytic("SELECT max(length(repeat(u, 30000) || u))" + from + " WHERE n < 1000"), rows: 1, first: "1080036"},
		{name: "one text on every row", sql: beside("max(length(whole || u))", "string_agg(u, '')"), rows: 1, first: "144036"},
		{name: "long results", sql: analytic("SELECT repeat(u, 30000)" + from), refused: true},
		{name: "one result on every row", sql: beside("whole", "string_agg(u, '')"), refused: true},
		{name: "one array on every row", sql: beside("max(cardinality(whole || whole || u))", "array_agg(u)"), rows: 1, first: "8001"},
		{name: "DuckDB's functions", sql: "SELECT max(strlen(" + strings.Repeat("hex(", 16) + "u" + strings.Repeat(")", 18) + from, refused: true},
		{name: "string_agg", sql: "SELECT length(string_agg(a.u, ''))" + from + " a, " + topic + " b", refused: true},
		{name: "splitting", sql: analytic("SELECT cardinality(string_to_array(repeat(u, 800000), NULL))" + from + " WHERE n = 1"), refused: true},
		{name: "format", sql: analytic("SELECT format(repeat('%1$9999s', 100000), u)" + from), refused: true},
		{name: "spilling", sql: "SELECT count(*) FROM (SELECT DISTINCT a.n, b.u" + from + " a, " + topic + " b WHERE b.n < 500) q", rows: 1, first: "2000000"},
	})
}

func TestManyScansInAnalytics(t *testing.T) {
	const rows = 40_000
	kit := testkit.Real(t)
	topic := fill(kit, rows, func(i int) string { return fmt.Sprintf(`{"n":%d,"u":"%01000d"}`, i, i) })
	join := "SELECT count(*) FROM " + topic + " a" + terms(" JOIN "+topic+" b%[1]d ON b%[1]d.n = a.n", "", 6)
	run(t, kit, []check{
		{name: "joins", sql: join, rows: 1, first: "40000"},
		{name: "unions", sql: terms("SELECT max(length(u)) + %d FROM "+topic, " UNION ALL ", 12), rows: 12},
		{name: "a sort", sql: "SELECT u || u, rank() OVER (ORDER BY n DESC) FROM " + topic, rows: rows},
	})
}

func TestWideTablesInAnalytics(t *testing.T) {
	const rows = 4000
	kit := testkit.Real(t)
	star := "SELECT * FROM " + fill(kit, rows, wideRow) + " WITH (Executor = Analytics, RowScanDepth = 4000)"
	run(t, kit, []check{{name: "star", sql: star, limitMiB: 128, rows: rows}})
}
