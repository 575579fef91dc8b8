//go:build interop

package clients

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// url is where the shop's gateway is.
func (s *shop) url() string {
	return fmt.Sprintf("postgres://%s@127.0.0.1:%s/kafka?sslmode=require", url.UserPassword(user, password), s.port)
}

// twin gives PostgreSQL a table with the name and the rows of the shop's orders, and returns its URL.
func (s *shop) twin() string {
	return inPostgres(s.t, s.orders, `AS SELECT id::bigint, 1234567890123456.7 + id * 0.01 AS total, id + 0.5::float AS weight, true AS paid,
		make_timestamptz(2026, 3, id, 10, 0, 0, 'UTC') AS placed, make_date(2026, 4, id) AS due, 'café ' || id AS note,
		json_build_array(id) AS items FROM generate_series(1, 5) id`)
}

// inPostgres makes a table for the length of a test, and returns the server's URL.
func inPostgres(t *testing.T, table, definition string) string {
	server := os.Getenv("KAFKASQL_TEST_POSTGRES")
	if server == "" {
		t.Fatal("set KAFKASQL_TEST_POSTGRES to what scripts/postgres start prints")
	}
	conn, err := pgconn.Connect(t.Context(), server)
	if err == nil {
		err = conn.Exec(t.Context(), "CREATE TABLE "+table+" "+definition).Close()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := conn.Exec(context.Background(), "DROP TABLE "+table).Close(); err != nil {
			t.Error(err)
		}
		conn.Close(context.Background())
	})
	return server
}
