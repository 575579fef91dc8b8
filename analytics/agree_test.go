//go:build cgo

package analytics

import (
	"flag"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql/internal/exec/exectest"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// These tests give both executors the same text.

var agreements = flag.Int("agreements", 300, "how many random statements both executors must answer alike")

type twoExecutors struct{ *runner }

func newTwoExecutors(t *testing.T) twoExecutors {
	table := exectest.Table(t, "t", "n BIGINT | s TEXT | b BOOLEAN | at TIMESTAMPTZ | day BIGINT | date TEXT | top BIGINT",
		"3 | abc | true | 2026-01-02 03:04:05.678901 | 1 | x | 9", "-2 | 7 | false | 2025-12-31 23:59:59.999999 | 2 | y | 8",
		"NULL | NULL | NULL | NULL | 3 | z | 7")
	p := twoExecutors{newRunner(t, table)}
	p.query.Zone, p.query.Now = time.UTC, time.Date(2026, 3, 1, 12, 0, 0, 987654000, time.UTC)
	return p
}

// agree checks that analytics gives the names, types and values that pure Go does,
// and reports whether pure Go gave any.
func (p twoExecutors) agree(sql string) bool {
	p.Helper()
	want := exectest.Run(sql, p.query)
	if want.Err != nil {
		return false
	}
	if got := p.run(sql); got.Text(sql) != want.Text(sql) {
		p.Errorf("%s\nanalytics: %v\n%s\npure Go:\n%s", sql, got.Err, got.Text(sql), want.Text(sql))
	}
	return true
}

func TestBothExecutorsReadLiteralsAlike(t *testing.T) {
	t.Parallel()
	p := newTwoExecutors(t)
	var items []string
	for unit := range strings.FieldsSeq("year month week day hour minute second millisecond microsecond") {
		items = append(items, "interval '7' "+unit, "at - INTERVAL '-7' "+strings.ToUpper(unit)+"S", "interval 7 "+unit+"s ago")
	}
	for _, item := range append(items,
		`interval '7' "days"`, "interval '7' AS days", "interval '7' dayss",
		"'7'::interval days", "date '2026-01-31' days",
		"timestamp(0) '2026-01-31 01:02:03.6'", "timestamp(1) with time zone '2026-01-31 01:02:03.66+01'",
		"time(2) without time zone '01:02:03.666'", "timestamp without time zone '2026-01-31 01:02:03+05'",
		"numeric(5,2) '1.235'", "varchar(2) 'abc'", "character varying(2) 'abc'", "character varying 'abc'", "char varying 'abc'",
		"double precision '1.5'", "float(10) '0.1'", "0.1::float(25)", "at::timestamp(2)", "at::time(0)", "n::numeric(4,1)",
		"s::character varying(2)", "n::double precision precision", "n::text varying", "at AT TIME ZONE 'Asia/Tokyo' zone",
		"- -9223372036854775808", "- - 2 ^ 2", "-(2) ^ 2", "- 2::float8", "1.e1", ".5", "1e3 e", "date date", "day day",
		"trim(both from s)", "trim(leading 'a' from s)", "trim(s, 'a')", "trim(from s, 'a')",
		"substring(s for 2)", "position('b' in s)",
		"extract('YEAR' from at)", "extract(days from interval '7' days)", "count(all n)", "top", "top - 1",
		"current_timestamp", "localtime", "current_date today", "pg_catalog.upper(s)", `"upper"(s)`, "n::pg_catalog.int4", `n::"int4"`,
		"n::dec", "n::decimal(3)", "n::real", "at::timestamp with time zone", "at::timestamptz(0)", "date(at)", "int '7'", "bool 't'",
		"json '[1]'", "bytea 'ab'", "text 'a' b", "N", "t.N AS Upper", "TOP 2 n", "TOP (1) (n)", "DISTINCT TOP 5 b", "ALL n",
	) {
		if sql := "SELECT " + item + " FROM t"; !p.agree(sql) {
			t.Errorf("pure Go refuses %s", sql)
		}
	}
}

func TestNoPartOfALiteralIsTakenForAnAlias(t *testing.T) {
	t.Parallel()
	p := newTwoExecutors(t)
	for _, item := range []string{"'7'::interval day", "s::interval(0) hour", "interval '1.5' days", "interval '1' second(0)", "interval '1' day to hour"} {
		p.refuses("SELECT "+item+" FROM t", sqlerr.Unsupported)
	}
	for _, item := range []string{"n*1_000", "n,0x10", "n+1e", "n-7days"} {
		p.refuses("SELECT "+item+" FROM t", sqlerr.Syntax)
	}
}

// No parentheses say what binds to what here, and any word may end an item.
func TestBothExecutorsReadRandomTextAlike(t *testing.T) {
	t.Parallel()
	p, random := newTwoExecutors(t), rand.New(rand.NewPCG(1, 2))
	pick := func(choices string) string {
		all := strings.Split(choices, ";")
		return all[random.IntN(len(all))]
	}
	operand := func() string {
		return pick(";;;;;;-;+;NOT ;- - ") +
			pick("n;n;s;b;b;at;2;1.5;'7';'t';true;NULL;(n);(2);interval '7';interval 2;date '2026-01-31';day;CASE WHEN b THEN 1 END") +
			pick(";;;;;;;;;;::text;::int;::boolean;::interval;::timestamp(0); days; week; IS NULL; IS NOT TRUE; ISNULL;"+
				" IN (3, NULL); NOT IN (true); AT TIME ZONE 'Asia/Tokyo'; ESCAPE 'a'")
	}
	for answered := 0; answered < *agreements; {
		text := operand()
		for range random.IntN(4) {
			text += " " + pick("+;-;*;/;%;^;||;=;<>;<;>=;AND;OR;LIKE;NOT ILIKE;~;IS DISTINCT FROM;IS NOT DISTINCT FROM;"+
				"BETWEEN 1 AND;NOT BETWEEN false AND") + " " + operand()
		}
		sql := pick("SELECT # FROM t;SELECT # FROM t;SELECT # hours FROM t;SELECT day FROM t WHERE #;SELECT day FROM t ORDER BY # DESC, day")
		if p.agree(strings.Replace(sql, "#", text, 1)) {
			answered++
		}
	}
}
