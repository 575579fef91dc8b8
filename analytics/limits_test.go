//go:build cgo

package analytics

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kafkasql/kafkasql/analytics/internal/duck"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge/bridgetest"
	"github.com/kafkasql/kafkasql/internal/exec/exectest"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const endless = "generate_series(1, 9000000000000000000)"

func TestSQLReachesNothingButItsTables(t *testing.T) {
	t.Parallel()
	r, file := shop(t), filepath.Join(t.TempDir(), "secret.csv")
	if err := os.WriteFile(file, []byte("a\n1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for kind, statements := range map[*sqlerr.Kind][]string{
		sqlerr.UnknownProcedure: {
			"SELECT * FROM read_csv('" + file + "')", "SELECT * FROM glob('" + file + "')", "SELECT * FROM query('SELECT 1')",
			"SELECT * FROM dbgen(0)", "SELECT * FROM duckdb_settings()", "SELECT * FROM kafkasql_scan(0)",
			"SELECT kafkasql_bigint(0)", "SELECT current_setting('temp_directory')", "SELECT main.getvariable('x')",
			"SELECT group_concat('a')", "SELECT listagg('a')",
			"SELECT json_serialize_plan('SELECT 1')", "SELECT pg_sleep(1)", "SELECT write_log('x')", "SELECT setseed(0)",
			"SELECT get_block_size('memory')", `SELECT "abs""(1), ""version"()`,
		},
		sqlerr.UnknownTable: {`SELECT * FROM "` + file + `"`, "SELECT * FROM duckdb_tables", "SELECT * FROM information_schema.tables"},
		sqlerr.Syntax: {
			"SELECT * FROM '" + file + "'", "SELECT 1; SELECT 2", "SET threads = 1", "INSTALL httpfs",
		},
		sqlerr.Unsupported: {"COPY orders TO '" + file + "'", "CREATE MACRO abs(x) AS 0", "WITH x AS (DELETE FROM orders) SELECT 1"},
	} {
		for _, sql := range statements {
			r.refuses(sql, kind)
		}
	}
}

// The instance is locked too, in case a translation ever let something through.
func TestTheInstanceIsLocked(t *testing.T) {
	t.Parallel()
	db, err := duck.Open(duck.MinMemory)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for sql, want := range map[string]string{
		"SELECT file FROM glob('" + t.TempDir() + "/*')": "disabled",
		"SET memory_limit = '1GB'":                       "nothing but SELECT",
		"CREATE TABLE t (n INT)":                         "nothing but SELECT",
		"SELECT 'a'; SELECT 'b'":                         "multiple statements",
	} {
		if _, err := db.Texts(t.Context(), duck.Statement{SQL: sql}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", sql, err)
		}
	}
	const settings = `SELECT value FROM duckdb_settings() WHERE name IN
		('autoinstall_known_extensions', 'autoload_known_extensions', 'enable_external_access', 'lock_configuration') ORDER BY name`
	if got, err := db.Texts(t.Context(), duck.Statement{SQL: settings}); fmt.Sprint(got) != "[false false false true]" {
		t.Errorf("the settings are %v, %v", got, err)
	}
}

func TestConcurrentStatementsSeeOnlyTheirOwnTables(t *testing.T) {
	t.Parallel()
	shared := newRunner(t)
	var users sync.WaitGroup
	for user := range 6 {
		r := *shared
		r.query.Tables = bridgetest.New(exectest.Table(t, "t", "owner TEXT", fmt.Sprint("user", user)))
		users.Go(func() {
			for range 5 {
				r.expect("SELECT upper(a.owner) FROM t a JOIN t b USING (owner)", fmt.Sprint("USER", user))
			}
		})
	}
	users.Wait()
}

func TestASourcesErrorComesBackAsItIs(t *testing.T) {
	t.Parallel()
	bad := sqlerr.BadMessage.New("truncated").In("t", 1, 2)
	table := exectest.Table(t, "t", "n BIGINT", "1")
	table.End = func(context.Context) error { return bad }
	r := newRunner(t, table)
	if got, _ := errors.AsType[*sqlerr.Error](r.run("SELECT count(*) FROM t a JOIN t b USING (n)").Err); got != bad {
		t.Errorf("got %v", got)
	}
	table.End = func(context.Context) error { panic("in a decoder") }
	r.refuses("SELECT count(*) FROM t", sqlerr.Internal)
	r.refuses("SELECT 1 / (5000000 - g) FROM generate_series(4990000, 5010000) g", sqlerr.DivisionByZero)
	r.expect("SELECT 1", "1")
}

func TestCancelling(t *testing.T) {
	t.Parallel()
	for name, sql := range map[string]string{
		"while a source waits": "SELECT count(*) FROM t",
		"while DuckDB works":   "SELECT max(g) FROM " + endless + " g WHERE g > (SELECT max(n) FROM t)",
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			table := exectest.Table(t, "t", "n BIGINT", "1")
			table.End = func(ctx context.Context) error {
				go cancel()
				if strings.Contains(sql, endless) {
					return io.EOF
				}
				<-ctx.Done()
				return ctx.Err()
			}
			r := newRunner(t, table)
			p, err := r.prepare(sql)
			if err == nil {
				err = r.each(ctx, p, func(*batch.Batch) {})
			}
			if !errors.Is(err, context.Canceled) || r.tables.OpenScans() != 0 {
				t.Errorf("got %v, with %d scans open", err, r.tables.OpenScans())
			}
			r.expect("SELECT 1", "1")
		})
	}
}

func TestAResultStreams(t *testing.T) {
	t.Parallel()
	r := newRunner(t)
	p, err := r.prepare("SELECT g, g::text FROM " + endless + " g")
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	enough, batches := errors.New("enough"), 0
	err = p.Run(t.Context(), func(b *batch.Batch) error {
		batches++
		if batches >= 3 && b.Len > 0 {
			return enough
		}
		return nil
	})
	if !errors.Is(err, enough) {
		t.Fatalf("%d batches, %v", batches, err)
	}
}

func TestRowsKeepTheirOrder(t *testing.T) {
	t.Parallel()
	const rows = 300_000
	table := exectest.Table(t, "t", "n BIGINT")
	for n := range int64(rows) {
		table.Rows.AppendRow(batch.OfInt(n))
	}
	r := newRunner(t, table)
	for _, sql := range []string{
		"SELECT n, to_char(now() + n * INTERVAL '1 day', 'YY') FROM t",
		fmt.Sprintf("SELECT %d - n, ARRAY[n] FROM (SELECT n FROM t ORDER BY n DESC) q", rows-1),
	} {
		p, err := r.prepare(sql)
		if err != nil {
			t.Fatal(err)
		}
		var got []int64
		err = r.each(t.Context(), p, func(b *batch.Batch) { got = append(got, b.Cols[0].Ints...) })
		if err != nil || !slices.Equal(got, table.Rows.Cols[0].Ints) {
			t.Errorf("%s: %v, or the rows are out of order", sql, err)
		}
	}
}

func TestSpilling(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	r := newRunner(t)
	r.query.MaxMemory = 48 << 20
	const rows = 400_000 // of over 250 bytes
	p, err := r.prepare(fmt.Sprintf("SELECT g, lpad(g::text, 250, '0') FROM generate_series(1, %d) g ORDER BY -g", rows))
	if err != nil {
		t.Fatal(err)
	}
	var spilled []string
	next := int64(rows)
	if err := r.each(t.Context(), p, func(b *batch.Batch) {
		if next == rows {
			spilled, _ = filepath.Glob(filepath.Join(folder, "*", "*"))
		}
		for _, g := range b.Cols[0].Ints {
			if g == next {
				next--
			}
		}
	}); err != nil || next != 0 || spilled == nil {
		t.Errorf("%v, with %d rows missing or out of order, and the files %v", err, next, spilled)
	}

	tooMuch := r.refuses("SELECT cardinality(array_agg(g)) FROM "+endless+" g", sqlerr.Limit)
	if !strings.Contains(tooMuch.Message, "MaxMemory") {
		t.Errorf("the error does not name the property: %v", tooMuch)
	}
	r.refuses("SELECT generate_series(1, g * 1000) FROM generate_series(1, 1000) g", sqlerr.Limit)
	r.refuses("SELECT * FROM generate_series(now(), '9999-01-01', '1 second')", sqlerr.Limit)
	if left, _ := os.ReadDir(folder); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestItWorksWithNowhereToSpill(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	newRunner(t).expect("SELECT 1 UNION SELECT 1", "1")
}

func TestHugeStatementsAreRefused(t *testing.T) {
	t.Parallel()
	r := shop(t)
	nest := func(n int, before, after string) string {
		return "SELECT " + strings.Repeat(before, n) + "id" + strings.Repeat(after, n) + " FROM orders"
	}
	for _, sql := range []string{
		nest(5000, "(", ")"), nest(5000, "(SELECT ", ")"), nest(5000, "- ", ""),
		nest(40, "(SELECT ", " BETWEEN 1 AND 2)::bigint"),
		"SELECT 1" + strings.Repeat(" UNION SELECT 1", 5000),
		"SELECT 1 FROM orders GROUP BY ROLLUP (id), CUBE (id" + strings.Repeat(", id", 11) + ")",
	} {
		r.refuses(sql, sqlerr.Limit)
	}
	r.expect(nest(5000, "", " + 1"), "5001\n5002")
	r.expect(nest(60, "nullif(", ", 1)"), "2\nNULL")
	r.expect("SELECT 1"+strings.Repeat(" UNION SELECT 1", 300), "1")
	r.expect(nest(150, "(1 + ", ")"), "151\n152")
	r.expect("SELECT id FROM orders WHERE id IN (2"+strings.Repeat(", 7", 2000)+")"+strings.Repeat(" OR id = 9", 500), "2")
}

func FuzzStatement(f *testing.F) {
	for _, file := range exectest.AnalyticsFiles(f) {
		for _, c := range exectest.Cases(f, file) {
			f.Add(c.SQL)
		}
	}
	shared := newGatewayRunner(f, exectest.CaseTable(f))
	f.Fuzz(func(t *testing.T, sql string) {
		r := *shared
		r.TB = t
		p, err := r.prepare(sql)
		if errors.Is(err, sqlerr.Internal) {
			t.Fatal(err)
		} else if err == nil {
			p.Close()
		}
	})
}
