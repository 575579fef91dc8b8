//go:build interop

package clients

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// rows gives a line for each row of the last statement.
func (p *peer) rows(sql string) (lines []string) {
	p.t.Helper()
	results, err := p.conn.Exec(p.t.Context(), sql).ReadAll()
	if err != nil {
		p.t.Fatalf("%s: %#v", sql, err)
	}
	for _, row := range results[len(results)-1].Rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = string(cell)
			if cell == nil {
				cells[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	return lines
}

// twinDatabase returns the URL of a database of PostgreSQL's that has only the shop's
// tables, with the columns that the gateway lists.
func (s *shop) twinDatabase() string {
	server, err := url.Parse(os.Getenv("KAFKASQL_TEST_POSTGRES"))
	if err != nil || server.Host == "" {
		s.t.Fatal("set KAFKASQL_TEST_POSTGRES to what scripts/postgres start prints")
	}
	admin, err := pgconn.Connect(s.t.Context(), server.String())
	if err != nil {
		s.t.Fatal(err)
	}
	(&peer{t: s.t, conn: admin}).rows("CREATE DATABASE " + s.group)
	s.t.Cleanup(func() {
		if err := admin.Exec(context.Background(), "DROP DATABASE "+s.group+" WITH (FORCE)").Close(); err != nil {
			s.t.Error(err)
		}
		admin.Close(context.Background())
	})
	server.Path = s.group
	connectPeer(s.t, server.String(), "").rows(fmt.Sprintf(`
		CREATE TABLE %[1]s (id bigint, "customer.id" bigint, total numeric, weight float8, paid bool, placed timestamptz,
			due date, note text, items json, %[3]s);
		INSERT INTO %[1]s SELECT id, 1 + id %% 2, 1234567890123456.7 + id * 0.01, id + 0.5, true, make_timestamptz(2026, 3, id, 10, 0, 0, 'UTC'),
			make_date(2026, 4, id), 'café ' || id, json_build_array(id), 0, id - 1 FROM generate_series(1, 5) id;
		CREATE TABLE %[2]s (id bigint, name text, %[3]s);
		INSERT INTO %[2]s VALUES (1, 'North Roasters', 0, 0), (2, 'South Beans', 0, 1)`,
		s.orders, s.customers, "_partition bigint NOT NULL, _offset bigint NOT NULL, _timestamp timestamptz, _key text"))
	return server.String()
}

// The relations that we leave out: PostgreSQL's inner workings, and what only a superuser may read.
var omitted = regexp.MustCompile(`^(_pg_|sql_|pg_stat(io|_xact|_progress|_sys|_wal|_slru)|pg_(authid|shadow|.*file.*|config|.*memory.*|shmem.*)$)`)

// standIns has the type that a column of the catalog has here, where we lack PostgreSQL's.
var standIns = map[string]string{
	"xid": "oid", "regtype": "oid", "int2vector": "_int2", "oidvector": "_oid",
	"pg_node_tree": "text", "pg_lsn": "text", "inet": "text", "pg_ndistinct": "text", "pg_dependencies": "text", "pg_mcv_list": "text",
	"anyarray": "_text", "_aclitem": "_text", "_regtype": "_text", "_pg_statistic": "_text",
}

func TestCatalogHasPostgreSQLsTables(t *testing.T) {
	s := newShop(t)
	ours, theirs := connectPeer(t, s.url(), ""), connectPeer(t, s.twinDatabase(), "")
	const columns = `SELECT table_name, udt_name, table_schema, table_type, ordinal_position, column_name, is_nullable
		FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
		WHERE table_schema IN ('pg_catalog', 'information_schema')`
	var want []string
	for _, line := range theirs.rows(columns) {
		cells := strings.Split(line, "|")
		if standIn, ok := standIns[cells[1]]; ok {
			cells[1] = standIn
		}
		if !omitted.MatchString(cells[0]) {
			want = append(want, strings.Join(cells, "|"))
		}
	}
	got := ours.rows(columns)
	expectAmong(t, "columns", got, want)
	expectAmong(t, "PostgreSQL's columns", want, got)
}

// expectAmong checks that there are rows, and that each is among the others.
func expectAmong(t *testing.T, what string, rows, others []string) {
	t.Helper()
	slices.Sort(others)
	missing := slices.DeleteFunc(slices.Clone(rows), func(row string) bool {
		_, found := slices.BinarySearch(others, row)
		return found
	})
	if len(rows) == 0 || len(missing) > 0 {
		t.Errorf("%s\nof %d rows, %d have no match:\n%s", what, len(rows), len(missing), strings.Join(missing[:min(len(missing), 5)], "\n"))
	}
}

// Both give the same rows for each of these.
var sameRows = []string{
	`SELECT * FROM pg_type t WHERE typnamespace = 11 AND typrelid = 0 AND typelem NOT IN (SELECT oid FROM pg_type WHERE typrelid <> 0)`,
	`SELECT * FROM pg_range`,
	`SELECT oid, nspname FROM pg_namespace WHERE nspname IN ('pg_catalog', 'public')`,
	`SELECT encoding, datistemplate, datallowconn, datconnlimit, dattablespace FROM pg_database WHERE datname = current_database()`,
	`SELECT character_set_name, character_repertoire, form_of_use FROM information_schema.character_sets`,
	`SELECT a.* FROM (SELECT attname, atttypid, attstattarget, attlen, attnum, attndims, attcacheoff, atttypmod, attbyval, attalign, attstorage,
		attcompression, attnotnull, atthasdef, attidentity, attgenerated, attisdropped, attislocal, attinhcount, attcollation, attacl
		FROM pg_attribute WHERE attrelid IN ('$orders'::regclass, 'pg_db_role_setting'::regclass, 'pg_am'::regclass) AND attnum > 0) a`,
	`SELECT column_name, column_default, data_type, character_maximum_length, character_octet_length, numeric_precision, numeric_precision_radix,
		numeric_scale, datetime_precision, interval_type, collation_schema, collation_name, udt_schema, udt_name, dtd_identifier, is_identity,
		is_generated FROM information_schema.columns WHERE table_name IN ('$orders', 'pg_db_role_setting', 'pg_description')`,
	`SELECT attname, information_schema._pg_truetypid(a.*, t.*), information_schema._pg_truetypmod(a, t),
		information_schema._pg_numeric_precision(information_schema._pg_truetypid(a.*, t.*),
			information_schema._pg_truetypmod(a.*, t.*))::information_schema.cardinal_number,
		pg_column_is_updatable(attrelid, attnum, false) IS NULL
		FROM pg_attribute a JOIN pg_type t ON t.oid = atttypid WHERE attrelid = '$orders'::regclass AND attnum > 0`,
	`SELECT typname, m, format_type(oid, m), format_type(typarray, m), information_schema._pg_char_max_length(oid, m),
		information_schema._pg_char_octet_length(oid, m), information_schema._pg_numeric_precision(oid, m),
		information_schema._pg_numeric_precision_radix(oid, m), information_schema._pg_numeric_scale(oid, m),
		information_schema._pg_datetime_precision(oid, m), information_schema._pg_interval_type(oid, m)
		FROM pg_type, (VALUES (NULL), (-1), (5), (786438)) v (m)
		WHERE typtype = 'b' AND typarray <> 0 AND (coalesce(m, -1) < 0 OR m = 5 AND typmodin::oid <> 0 AND typcategory NOT IN ('N', 'T')
			OR m > 5 AND typname = 'numeric')`,
}

// Each of our rows for these is one of PostgreSQL's, which has more.
var someRows = []string{
	`SELECT oid, proname, pronamespace, proowner, prolang, procost, prorows, provariadic, prosupport, prokind, prosecdef, proleakproof,
		proisstrict, proretset, provolatile, proparallel, pronargs, pronargdefaults, prorettype, array_to_string(proargtypes, ' '), proallargtypes,
		proargmodes, proargnames, proargdefaults, protrftypes, prosrc, probin, prosqlbody, proconfig, proacl,
		pg_get_function_arguments(oid), pg_get_function_result(oid) FROM pg_proc`,
	`SELECT * FROM pg_am`,
	`SELECT * FROM pg_language`,
	`SELECT * FROM pg_collation`,
	`SELECT * FROM pg_tablespace`,
	`SELECT word FROM pg_get_keywords()`,
	`SELECT name FROM pg_settings WHERE name NOT IN ('is_superuser', 'role', 'session_authorization')`,
	`SELECT relname, relkind, relam, relnatts, relpersistence, relreplident, relispopulated, CASE WHEN relkind = 'r' THEN oid END
		FROM pg_class WHERE relnamespace = 11`,
}

func TestCatalogHasPostgreSQLsRows(t *testing.T) {
	s := newShop(t)
	ours, theirs := connectPeer(t, s.url(), ""), connectPeer(t, s.twinDatabase(), "")
	for _, sql := range slices.Concat(sameRows, someRows) {
		both := slices.Contains(sameRows, sql)
		sql = strings.ReplaceAll(sql, "$orders", s.orders)
		got, want := ours.rows(sql), theirs.rows(sql)
		expectAmong(t, sql, got, want)
		if both {
			expectAmong(t, "in PostgreSQL, "+sql, want, got)
		}
	}
}

func TestPgcli(t *testing.T) {
	s := newShop(t)
	s.expect(s.run("", os.Getenv("KAFKASQL_TEST_PYTHON"), "pgcli_check.py", s.url(), s.twinDatabase()+"&channel_binding=disable"), "all passed")
}
