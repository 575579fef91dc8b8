//go:build interop

package clients

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// Each runs on the foreign tables and on local ones. pushed is part of what the gateway must be sent.
var foreignQueries = []struct{ sql, pushed string }{
	{`SELECT id, "customer.id", total, weight, paid, placed, due, note, items, _partition, _offset FROM $orders ORDER BY id`, "ORDER BY id"},
	{`SELECT id FROM $orders WHERE total > 1234567890123456.71 AND note LIKE 'caf%' AND due < '2026-04-05' ORDER BY 1`, "(note ~~ 'caf%')"},
	{`SELECT id FROM $orders WHERE id = ANY (ARRAY[1, 2, 4]) AND placed > '2026-03-01 12:00+00' AND paid ORDER BY 1 DESC LIMIT 1`, "= ANY"},
	{`SELECT count(*), sum(total), avg(weight), min(placed), count(DISTINCT due) FILTER (WHERE id > 2) FROM $orders`, "sum(total)"},
	{`SELECT "customer.id", sum(id) FROM $orders GROUP BY 1 HAVING count(*) > 2`, "GROUP BY"},
	{`SELECT count(*), max(name) FROM $orders o JOIN $customers c ON c.id = o."customer.id" WHERE weight > 2`, "INNER JOIN"},
	{`SELECT o.id, name FROM $orders o LEFT JOIN $customers c ON c.id = o.id ORDER BY 1`, "LEFT JOIN"},
	{`SELECT g, (SELECT max(id) FROM $orders WHERE "customer.id" = g) FROM generate_series(1, 3) g`, "$1::integer"},
}

func TestPostgresFDW(t *testing.T) {
	s := newShop(t)
	pg := connectPeer(t, s.twinDatabase(), "")
	// There is no client certificate, which libpq would look for in a home that the server may not read.
	pg.rows(fmt.Sprintf(`CREATE EXTENSION postgres_fdw;
		CREATE SERVER gateway FOREIGN DATA WRAPPER postgres_fdw OPTIONS
			(host '127.0.0.1', port '%s', dbname 'kafka', sslmode 'require', sslcert 'none',
			use_remote_estimate 'true', fdw_tuple_cost '1', fetch_size '2');
		CREATE USER MAPPING FOR current_user SERVER gateway OPTIONS (user '%s', password '%s');
		CREATE SCHEMA kafka;
		IMPORT FOREIGN SCHEMA public FROM SERVER gateway INTO kafka`, s.port, user, password))
	in := func(schema, sql string) []string {
		return pg.rows(strings.NewReplacer("$orders", schema+"."+s.orders, "$customers", schema+"."+s.customers).Replace(sql))
	}
	compare := func(sql string) {
		if got, want := in("kafka", sql), in("public", sql); !slices.Equal(got, want) || len(want) == 0 {
			t.Errorf("%s\ngot  %q\nwant %q", sql, got, want)
		}
	}
	compare(`SELECT attname, format_type(atttypid, atttypmod), attnotnull FROM pg_attribute
		WHERE attrelid = '$orders'::regclass AND attnum > 0 ORDER BY attnum`)
	for _, q := range foreignQueries {
		compare(q.sql)
		s.expect(strings.Join(in("kafka", "EXPLAIN VERBOSE "+q.sql), "\n"), "Remote SQL: ", q.pushed)
	}
	s.expect(in("kafka", "EXPLAIN SELECT id FROM $orders")[0], " rows=5 ")
	s.expect(in("kafka", "EXPLAIN SELECT id FROM $orders WHERE _offset >= 3")[0], " rows=2 ")
	s.expect(in("kafka", "ANALYZE $orders; SELECT reltuples FROM pg_class WHERE oid = '$orders'::regclass")[0], "5")

	in("kafka", "BEGIN; INSERT INTO $customers (id) VALUES (0); ROLLBACK")
	in("kafka", "INSERT INTO $customers (id, name) SELECT g, nullif('Shop ' || g, 'Shop 4') FROM generate_series(3, 5) g")
	in("public", "INSERT INTO $customers SELECT g, nullif('Shop ' || g, 'Shop 4'), 0, 0 FROM generate_series(3, 5) g")
	s.AwaitMarkers(s.customers)
	compare("SELECT id, name, _key FROM $customers ORDER BY id")
}
