//go:build interop

package clients

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// casts are tried in each of the shapes, in the place of the %s.
var casts = []string{
	"id::int", "id::smallint", "id::bigint", "id::int::bigint", "id::oid", "(weight * 1000000)::real", "(weight / 3)::float(10)", "weight::float",
	"note::varchar", "note::varchar(3)", "note::char(4)", "note::name", "note::varchar(3)::text",
	"total::numeric", "total::numeric(20,1)", "total::numeric(18)",
	"placed::timestamp", "placed::timestamp(0)", "placed::timestamptz(3)", "placed::time(2)", "placed::date", "placed::time::interval",
	"md5(note)::uuid", "items::jsonb", "paid::int",
	"ARRAY[id, NULL]::int[]", "ARRAY[id]::smallint[]", "ARRAY[weight]::real[]", "ARRAY[note]::varchar(3)[]", "ARRAY[total]::numeric(20,1)[]",
	"ARRAY[placed]::timestamp[]", "ARRAY[placed]", "ARRAY[md5(note)]::uuid[]", "ARRAY[items::jsonb]", "ARRAY[id::int, 1]", "'{}'::date[]",
	"string_to_array(note, ' ')::varchar(2)[]", "NULL::int", "'7'::smallint",
	"coalesce(id::int, 0)", "coalesce(0, id::smallint)", "CASE WHEN paid THEN id::smallint ELSE id::int END", "greatest(1, id::int)",
}

var shapes = []string{
	"SELECT %s FROM $orders WHERE id = 2",
	"SELECT x FROM (SELECT %s AS x, id FROM $orders) s WHERE id = 2",
	"WITH s AS (SELECT %s AS x FROM $orders ORDER BY id LIMIT 1) SELECT a.x FROM s a, s b",
	"SELECT %s AS x FROM $orders WHERE id = 2 GROUP BY 1",
	"SELECT (SELECT %s FROM $orders WHERE id = 2) AS x",
}

var typedQueries = []string{
	"SELECT count(*)::int, sum(id)::smallint, avg(weight)::real, max(note)::varchar(3), max(id::int), array_agg(id::int ORDER BY id) FROM $orders",
	"SELECT id::int, count(*)::int FROM $orders GROUP BY id ORDER BY id",
	"SELECT id, id::int, note::varchar FROM $orders GROUP BY id, note ORDER BY 1",
	"SELECT DISTINCT id::smallint, items::json::text::jsonb FROM $orders ORDER BY 1",
	"SELECT id::int FROM $orders UNION SELECT id::int FROM $orders ORDER BY 1",
	"SELECT id::int FROM $orders UNION ALL SELECT id FROM $orders ORDER BY 1",
	"SELECT (row_number() OVER (ORDER BY id))::int, lag(id::int) OVER (ORDER BY id) FROM $orders ORDER BY 1",
	"SELECT * FROM (VALUES (1::int, '[1]'::json), (2, NULL)) v",
	"SELECT x FROM unnest('{1,2}'::int[]) x",
}

// withArguments are described first, and then run with the arguments after the bars.
var withArguments = []string{
	"SELECT id FROM $orders WHERE id = ANY($1) ORDER BY 1|{2,4,NULL}",
	"SELECT id FROM $orders WHERE id <> ALL($1::bigint[]) AND note LIKE ANY($2) ORDER BY 1|{2,4}|{caf%}",
	"SELECT id FROM $orders WHERE id = ANY($1::int[]) OR placed = ANY($2) OR total > ANY($3) ORDER BY 1|{}|{2026-03-02T12:00:00+02}|{1234567890123456.74}",
	"SELECT * FROM unnest($1::text[], $2::numeric[]) u(a, b)|{\"a,b\",NULL,\"\"}|{1.50,2}",
	"SELECT $1::int, $2::smallint, $3::real, $4::varchar(2), $5::jsonb, $6::uuid[]|1|2|0.1|abc|[1]|{123e4567-e89b-12d3-a456-426614174000}",
	"SELECT $1::jsonb[], $2::bytea[], $3::interval[], $4::boolean[]|{9007199254740993}|{\"\\\\x00\"}|{\"1 day\"}|{t,NULL}",
	"SELECT coalesce($1, id::int) FROM $orders WHERE ARRAY[id] <@ $2|7|{1}",
}

// answer gives a statement's description, and its rows in a format. Binary arguments are made by oracle.
func answer(t *testing.T, conn, oracle *pgconn.PgConn, sql string, args []string, format int16) string {
	described, err := conn.Prepare(t.Context(), "", sql, nil)
	if err != nil {
		return err.Error()
	}
	values := make([][]byte, len(args))
	for i, arg := range args {
		echo := oracle.ExecParams(t.Context(), "SELECT $1", [][]byte{[]byte(arg)}, described.ParamOIDs[i:i+1], nil, []int16{format}).Read()
		if echo.Err != nil {
			return echo.Err.Error()
		}
		values[i] = echo.Rows[0][0]
	}
	result := conn.ExecParams(t.Context(), sql, values, described.ParamOIDs, []int16{format}, []int16{format}).Read()
	lines := []string{fmt.Sprint("parameters ", described.ParamOIDs, ", error ", result.Err)}
	for i, f := range described.Fields {
		lines = append(lines, fmt.Sprint("type ", f.DataTypeOID, ", size ", f.DataTypeSize, ", modifier ", f.TypeModifier))
		for _, row := range result.Rows {
			lines[i+1] += fmt.Sprintf(" %q", row[i])
		}
		if result.Err == nil && len(result.Rows) > 0 && result.FieldDescriptions[i].DataTypeOID != f.DataTypeOID {
			lines[i+1] += ", which ran as another type"
		}
	}
	return strings.Join(lines, "\n")
}

func TestTypesAreDescribedAsByPostgreSQL(t *testing.T) {
	s := newShop(t)
	theirs := connectPeer(t, s.twin(), s.orders).conn
	ours := connectPeer(t, s.url(), s.orders).conn
	queries := append(append([]string{}, typedQueries...), withArguments...)
	for _, shape := range shapes {
		for _, cast := range casts {
			queries = append(queries, fmt.Sprintf(shape, cast))
		}
	}
	for _, query := range queries {
		parts := strings.Split(strings.ReplaceAll(query, "$orders", s.orders), "|")
		for format := range int16(2) {
			got, want := answer(t, ours, theirs, parts[0], parts[1:], format), answer(t, theirs, theirs, parts[0], parts[1:], format)
			if got != want {
				t.Errorf("%s, in format %d:\n%s\nwant\n%s", query, format, got, want)
				break
			}
		}
	}
}
