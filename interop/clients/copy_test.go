//go:build interop

package clients

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/kafkasql/kafkasql/gateway"
)

const (
	everyType = `(id bigint, paid boolean, ratio double precision, total numeric, price numeric(10,2), note text, data bytea,
		day date, clock time, wall timestamp, at timestamptz, token uuid, doc json)`
	everyColumn = "id, paid, ratio, total, price, note, data, day, clock, wall, at, token, doc"
)

// Rows from id 100 on have values that few clients can hold.
const awkwardRows = `
	(1, true, 0.1, 1234567890123456789.0123, 1.50, 'café 😀', '\x00ff5c', '2026-03-01', '10:00:00.5', '2026-03-01 10:00:00.123456',
		'2026-07-01 10:00:00+02', '123e4567-e89b-12d3-a456-426614174000', '{"a":[1,"x\ty\\"]}'),
	(2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(-3, false, -1e300, -0.000100, -0.01, '', '', '0001-01-01', '00:00:00', '1969-12-31 23:59:59.999999', '1999-12-31 23:59:59.5Z', NULL, '"a,b"'),
	(4, true, 5e-324, 0.00, 7, E'tab\t, "quotes" ''and'' | \\ \r\n \b\f\013 ends ', 'a,b', '9999-12-31', '23:59:59.999999', NULL, NULL, NULL, '[]'),
	(5, NULL, 1e15, 100000000, NULL, '\N', NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(6, NULL, NULL, NULL, NULL, '\.', NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(7, NULL, NULL, NULL, NULL, ' NULL', NULL, NULL, NULL, NULL, NULL, NULL, NULL),
	(100, NULL, 'NaN', 1e-30, NULL, NULL, NULL, 'infinity', NULL, '-infinity', 'infinity', NULL, NULL),
	(101, NULL, '-Infinity', 1e40, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)`

// bothSides is the gateway and PostgreSQL, which are given the same statements.
type bothSides struct {
	*shop
	urls  [2]string
	conns [2]*pgx.Conn
	// rows is a table of awkwardRows.
	rows string
}

func newBothSides(t *testing.T) *bothSides {
	b := &bothSides{shop: newShopWith(t, gateway.Admin, "Location="+t.TempDir())}
	b.urls[0] = b.url()
	b.urls[1] = os.Getenv("KAFKASQL_TEST_POSTGRES")
	if b.urls[1] == "" {
		t.Fatal("set KAFKASQL_TEST_POSTGRES to what scripts/postgres start prints")
	}
	for i, address := range b.urls {
		conn, err := pgx.Connect(t.Context(), address)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close(context.Background()) })
		b.conns[i] = conn
	}
	b.exec("SET TimeZone = 'Europe/Paris'")
	b.rows = b.create("rows", everyType)
	b.exec("INSERT INTO " + b.rows + " VALUES " + awkwardRows)
	return b
}

func (b *bothSides) exec(sql string) {
	b.t.Helper()
	for _, conn := range b.conns {
		if _, err := conn.Exec(b.t.Context(), sql); err != nil {
			b.t.Fatalf("%s: %v", sql, err)
		}
	}
}

// table returns a name that the user may have, and drops its table in the end.
func (b *bothSides) table(prefix string) string {
	name := prefix + "_" + b.orders
	b.t.Cleanup(func() {
		_, _ = b.Admin.DeleteTopic(context.Background(), name)
		_, _ = b.conns[1].Exec(context.Background(), "DROP TABLE IF EXISTS "+name)
	})
	return name
}

func (b *bothSides) create(prefix, columns string) string {
	b.t.Helper()
	name := b.table(prefix)
	b.exec("CREATE TABLE " + name + " " + columns)
	return name
}

// agree returns what both sides answer, which for an error is its SQLSTATE.
func (b *bothSides) agree(what string, ask func(*pgx.Conn) (string, error)) string {
	b.t.Helper()
	var answers [2]string
	var errs [2]error
	for i, conn := range b.conns {
		answers[i], errs[i] = ask(conn)
		if e, ok := errors.AsType[*pgconn.PgError](errs[i]); ok {
			answers[i] = "ERROR " + e.Code
		} else if errs[i] != nil {
			b.t.Fatalf("%s: %v", what, errs[i])
		}
	}
	if answers[0] != answers[1] {
		b.t.Errorf("%s\n got %q (%v)\nwant %q (%v)", what, answers[0], errs[0], answers[1], errs[1])
	}
	return answers[1]
}

func (b *bothSides) copyTo(sql string) string {
	b.t.Helper()
	return b.agree(sql, func(conn *pgx.Conn) (string, error) {
		var out strings.Builder
		_, err := conn.PgConn().CopyTo(b.t.Context(), &out, sql)
		return out.String(), err
	})
}

func (b *bothSides) copyFrom(sql, data string) string {
	b.t.Helper()
	return b.agree(fmt.Sprintf("%s of %q", sql, data), func(conn *pgx.Conn) (string, error) {
		tag, err := conn.PgConn().CopyFrom(b.t.Context(), strings.NewReader(data), sql)
		return tag.String(), err
	})
}

// expectCopies checks that on both sides, a table has awkwardRows so many times.
func (b *bothSides) expectCopies(table string, times int) {
	b.t.Helper()
	const all = "COPY (SELECT " + everyColumn + " FROM %s ORDER BY id) TO STDOUT"
	want := ""
	for line := range strings.Lines(b.copyTo(fmt.Sprintf(all, b.rows))) {
		want += strings.Repeat(line, times)
	}
	if got := b.copyTo(fmt.Sprintf(all, table)); got != want || len(got) < 500 {
		b.t.Errorf("%s has\n%s\nwant\n%s", table, got, want)
	}
}

func TestCopyMatchesPostgreSQL(t *testing.T) {
	b := newBothSides(t)
	source, target := "COPY "+b.rows+" ("+everyColumn+") TO STDOUT ", b.create("target", everyType)
	bothWays := []string{
		"", "WITH BINARY", "CSV", "(FORMAT csv, HEADER)", "(HEADER on, DELIMITER '|', NULL 'none')", "DELIMITER AS '-'", "DELIMITERS ' '",
		`WITH CSV HEADER QUOTE AS '''' ESCAPE AS '\' NULL AS '\N'`, "(FORMAT 'csv', DELIMITER '1', QUOTE '0', NULL 'x', ENCODING 'utf-8')",
	}
	for _, options := range bothWays {
		b.expect(b.copyFrom("COPY "+target+" FROM STDIN "+options, b.copyTo(source+options)), "COPY 9")
	}
	b.expectCopies(target, len(bothWays))

	for _, options := range []string{
		"CSV FORCE QUOTE *", "CSV HEADER FORCE QUOTE id, note", "(FORMAT csv, NULL '1', FORCE_QUOTE (paid))", "(FORMAT csv, NULL 't')", "(HEADER false)",
		// These are refused.
		"(FORMAT xml)", "(QUOTE '|')", "BINARY DELIMITER ','", "BINARY HEADER", "CSV CSV", "(HEADER MATCH)", "DELIMITER ',,'", "DELIMITER 'a'",
		"CSV DELIMITER '\"'", "CSV FORCE NOT NULL id", "CSV FORCE QUOTE other", "(ENCODING 'x')", "(ENCODING 'latin1')", "(SPEED 1)",
	} {
		b.copyTo(source + options)
	}
	for _, query := range []string{
		"(SELECT note FROM $t) TO STDOUT CSV", "(SELECT id FROM $t WHERE false) TO STDOUT BINARY", "(SELECT id FROM $t WHERE false) TO STDOUT CSV HEADER",
		`(SELECT 'é€' AS "a,""b", ARRAY[1, NULL] AS "c	d") TO STDOUT (FORMAT csv, HEADER, ENCODING 'WIN1252')`,
		`(SELECT interval '1 day 2 seconds' AS "c	d", ARRAY['a b', NULL] AS list) TO STDOUT (HEADER)`,
		"(SELECT interval '1 month 1 day 2 seconds', ARRAY['a b', NULL], count(*) FROM $t) TO STDOUT BINARY",
	} {
		if got := b.copyTo("COPY " + strings.ReplaceAll(query, "$t", b.rows)); strings.HasPrefix(got, "ERROR") {
			t.Errorf("%s: %s", query, got)
		}
	}
}

func TestCopyReadsOddInputAsPostgreSQLDoes(t *testing.T) {
	b := newBothSides(t)
	pairs := b.create("pairs", "(a text, b text)")
	for _, c := range [][2]string{
		{"", "\\101\\x41\\xg\\q\\8\t\\b\\f\\n\\r\\t\\v\\\t\\\n\n\\\\N\t\\N"},
		{"", "1\t2\r\n\\.\r\n"}, {"", "1\t2\r3\t4\r"}, {"", "1\t2\n3\t4\r\n"}, {"", "1\t2\n\n"}, {"", "1\t2\t3\n"}, {"", "1\t\\351\n"}, {"", "1\t\\.2\n"},
		{"CSV", ",\"\"\n \"a\"\"\r\n,\" ,x\"y,\"z\n\"\\.\",\\N\n\\.\n"}, {"CSV", "1,\"2\n"}, {"CSV", "1,2\r3\n"}, {"CSV", "\xe9,1\n"}, {"CSV", "\x00,1\n"},
		{`CSV QUOTE '''' ESCAPE '\'`, `'a\'\\\b''c',\'d'` + "\n"}, {"CSV FORCE NOT NULL a FORCE NULL b", ",\"\"\n"},
		{"(FORMAT csv, NULL 'x', FORCE_NULL (a, b), FORCE_NOT_NULL (a, b))", "x,\"x\"\n"},
		{"CSV HEADER", "\"any\nthing\"\n1,2"}, {"CSV HEADER", ""}, {"(FORMAT csv, HEADER MATCH)", "a,\"b\"\n1,2\n"}, {"(HEADER MATCH)", "b\ta\n"},
		{"(HEADER MATCH)", ""}, {"CSV ENCODING 'LATIN1'", "\xff\xfe,\x80\n"}, {"(ENCODING 'windows-1252')", "\x80\t\\303\\251\n"}, {"BINARY", "1\t2\n"},
	} {
		b.copyFrom("COPY "+pairs+" FROM STDIN "+c[0], c[1])
	}
	b.expect(b.copyTo("COPY "+pairs+" (a, b) TO STDOUT"), "AAxgq8", "€\té\n")
}

func TestPsqlCopy(t *testing.T) {
	b := newBothSides(t)
	target, folder := b.create("target", everyType), t.TempDir()
	formats := []string{"", "csv header", "(format binary)"}
	var files [2]string
	for side, address := range b.urls {
		script := "SET TimeZone = 'UTC';\n"
		for i, options := range formats {
			path := filepath.Join(folder, fmt.Sprint(i))
			script += fmt.Sprintf("\\copy %s (%s) to '%s' %s\n\\copy %s from '%[3]s' %[4]s\n", b.rows, everyColumn, path, options, target)
		}
		out := b.run(script, "env", "-u", "PGCHANNELBINDING", "psql", "-X", "-v", "ON_ERROR_STOP=1", address)
		b.expect(out, strings.Repeat("COPY 9\n", 2*len(formats)))
		for i := range formats {
			data, err := os.ReadFile(filepath.Join(folder, fmt.Sprint(i)))
			if err != nil {
				t.Fatal(err)
			}
			files[side] += string(data)
		}
	}
	if files[0] != files[1] {
		t.Errorf("the files have\n%q\nwant\n%q", files[0], files[1])
	}
	b.expectCopies(target, len(formats))
	b.expect(b.run("COPY $customers FROM STDIN CSV;\n3,East\n\\.\nCOPY $customers FROM STDIN CSV;\n4,West\nfive,x\n\\.\nSELECT max(id) FROM $customers;\n", "psql", "-XAt"),
		"COPY 1\n", `column "id"`, "(line 2)", "\n3\n")
}

func TestPgxCopyFrom(t *testing.T) {
	b := newBothSides(t)
	target := b.create("target", everyType)
	b.expect(b.agree("CopyFrom", func(conn *pgx.Conn) (string, error) {
		rows, _ := conn.Query(t.Context(), "SELECT "+strings.Replace(everyColumn, "doc", "doc::text", 1)+" FROM "+b.rows+" WHERE id < 100")
		values, err := pgx.CollectRows(rows, pgx.CollectableRow.Values)
		if err != nil {
			return "", err
		}
		n, err := conn.CopyFrom(t.Context(), pgx.Identifier{target}, strings.Split(everyColumn, ", "), pgx.CopyFromRows(values))
		return fmt.Sprint(n, " rows"), err
	}), "7 rows")
	b.expect(b.copyTo("COPY "+target+" ("+everyColumn+") TO STDOUT"), "café")
}

func TestADBCAndPolars(t *testing.T) {
	b := newBothSides(t)
	b.table("ingested_rows")
	b.expect(b.run("", "env", "-u", "PGCHANNELBINDING", "GATEWAY_URL="+b.urls[0], "POSTGRES_URL="+b.urls[1], "TABLE="+b.rows, "COLUMNS="+everyColumn,
		os.Getenv("KAFKASQL_TEST_PYTHON"), "dataframes_check.py"), "all passed")
}
