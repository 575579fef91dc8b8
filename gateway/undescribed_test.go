//go:build cgo

package gateway

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
)

func TestPgxPreparesArraysAndTopics(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	numbers, words, conn := f.numbers(3), f.Topic(1), f.connect()
	f.Send(words, 0, `{"word":"a","n":"x"}`)
	for _, c := range []struct {
		sql, want string
		args      []any
	}{
		{"SELECT n FROM " + numbers + " WHERE n = ANY($1)", "[[0] [2]]", []any{[]int{0, 2}}},
		{"SELECT n FROM " + numbers + " WHERE n = ANY($1)", "[[1]]", []any{"{1}"}},
		{"SELECT unnest($1::text[])", "[[a,b] [NULL]]", []any{[]string{"a,b", "NULL"}}},
		{"WITH RECURSIVE r(n) AS (SELECT $1::smallint UNION ALL SELECT n * 1000 FROM r WHERE n < 2000) SELECT max(n) FROM r", "[[1000000]]", []any{1}},
		{"SELECT n, n FROM topics($1) LIMIT 1", "[[0 0]]", []any{numbers}},
		{"SELECT n, n FROM topics($1) LIMIT 1", "[[x x]]", []any{words}},
		{"SELECT * EXCLUDE (_timestamp) FROM topics(pattern => $1)", "[[a x 0 0 <nil>]]", []any{words}},
		{"SELECT sum(n)::int, count(*) FROM topics($1) WHERE n > $2::int", "[[3 2]]", []any{numbers, 0}},
		{"SELECT count(*) FROM topics($1::text[])", "[[4]]", []any{[]string{numbers, words}}},
		{"SELECT length(_value) FROM raw.topics($1) LIMIT $2", "[[7]]", []any{numbers, 1}},
	} {
		rows, _ := conn.Query(f.context(), c.sql, c.args...)
		got, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) ([]any, error) { return row.Values() })
		if err != nil || fmt.Sprint(got) != c.want {
			t.Errorf("%s: got %v, %v, want %s", c.sql, got, err, c.want)
		}
	}
}

func TestRowsNeverComeUndescribed(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	c := f.client()
	bind := &pgproto3.Bind{PreparedStatement: "s", Parameters: [][]byte{[]byte(f.numbers(1))}}
	c.exchange("ParseComplete, [25], NoData, <I>",
		&pgproto3.Parse{Name: "s", Query: "SELECT n FROM topics($1)"}, &pgproto3.Describe{ObjectType: 'S', Name: "s"})
	c.exchange("BindComplete, ERROR 0A000, <I>", bind, &pgproto3.Execute{})
	c.exchange("BindComplete, (n), 0, SELECT 1, <I>", bind, &pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Flush{}, &pgproto3.Execute{})
}
