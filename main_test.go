package kafkasql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// rig is a cluster and the databases that one test opens on it.
type rig struct {
	*testkit.Kit
	t *testing.T

	mu      sync.Mutex
	notices strings.Builder
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return &rig{Kit: testkit.New(t), t: t}
}

// newFakeRig is for tests that need to inject faults or see every request.
func newFakeRig(t *testing.T) *rig {
	t.Parallel()
	return &rig{Kit: testkit.Fake(t), t: t}
}

func (r *rig) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.notices.Write(p)
}

func (r *rig) wantNotice(part string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !strings.Contains(r.notices.String(), part) {
		r.t.Errorf("no notice has %q:\n%s", part, &r.notices)
	}
}

func (r *rig) wantNoNotice() {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.notices.Len() > 0 {
		r.t.Errorf("there are notices:\n%s", &r.notices)
	}
}

func (r *rig) open(properties ...string) *sql.DB {
	r.t.Helper()
	cfg, err := kafkasql.ParseDSN(r.DSN(properties...))
	r.ok(err)
	cfg.Logger = slog.New(slog.NewTextHandler(r, &slog.HandlerOptions{Level: slog.LevelWarn}))
	connector, err := kafkasql.NewConnector(cfg)
	r.ok(err)
	db := sql.OpenDB(connector)
	r.t.Cleanup(func() { r.ok(db.Close()) })
	return db
}

// group returns a fresh group and the property that names it.
func (r *rig) group() (name, property string) {
	name = r.Name("group")
	return name, "ConsumerGroupId=" + name
}

func (r *rig) conn(db *sql.DB) *sql.Conn {
	r.t.Helper()
	c, err := db.Conn(context.Background())
	r.ok(err)
	r.t.Cleanup(func() { _ = c.Close() })
	return c
}

func (r *rig) begin(on interface {
	BeginTx(context.Context, *sql.TxOptions) (*sql.Tx, error)
}) *sql.Tx {
	r.t.Helper()
	tx, err := on.BeginTx(context.Background(), nil)
	r.ok(err)
	r.t.Cleanup(func() { _ = tx.Rollback() })
	return tx
}

// topicOf returns a topic of one partition with these messages.
func (r *rig) topicOf(values ...string) string {
	r.t.Helper()
	topic := r.Topic(1)
	r.Send(topic, 0, values...)
	return topic
}

// numbered returns the messages {"n":from} to {"n":to-1}.
func numbered(from, to int) []string {
	var messages []string
	for n := from; n < to; n++ {
		messages = append(messages, fmt.Sprintf(`{"n":%d}`, n))
	}
	return messages
}

func (r *rig) ok(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) exec(q testkit.Querier, query string, args ...any) {
	r.t.Helper()
	testkit.Rows(r.t, q, query, args...)
}

// want checks a query's rows, which are given with spaces between them.
func (r *rig) want(q testkit.Querier, query, want string, args ...any) {
	r.t.Helper()
	if got := strings.Join(testkit.Rows(r.t, q, query, args...), " "); got != want {
		r.t.Errorf("%s\n got %s\nwant %s", query, got, want)
	}
}

// fails checks that a query fails with that cause and mentions all the parts.
func (r *rig) fails(q testkit.Querier, query string, cause error, parts ...string) kafkasql.Error {
	r.t.Helper()
	_, err := testkit.TryRows(context.Background(), q, query)
	return r.is(err, cause, parts...)
}

func (r *rig) is(err, cause error, parts ...string) kafkasql.Error {
	r.t.Helper()
	e, ours := errors.AsType[*kafkasql.Error](err)
	if !ours || cause != nil && !errors.Is(err, cause) {
		r.t.Fatalf("got the error %v, want %v", err, cause)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			r.t.Errorf("the error lacks %q: %v", part, err)
		}
	}
	return *e
}

// query returns open rows, of which the first n have been read.
func (r *rig) query(q testkit.Querier, query string, n int) *sql.Rows {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), testkit.Patience)
	r.t.Cleanup(cancel)
	rows, err := q.QueryContext(ctx, query)
	r.ok(err)
	r.t.Cleanup(func() { _ = rows.Close() })
	r.take(rows, n)
	return rows
}

// take reads n rows of one column.
func (r *rig) take(rows *sql.Rows, n int) string {
	r.t.Helper()
	values := make([]string, n)
	for i := range values {
		if !rows.Next() {
			r.t.Fatalf("the result ended after %d of %d rows: %v", i, n, rows.Err())
		}
		r.ok(rows.Scan(&values[i]))
	}
	return strings.Join(values, " ")
}

// committed checks a group's offsets, in order of partition.
func (r *rig) committed(group, topic string, want ...int64) {
	r.t.Helper()
	offsets := r.Committed(group, topic)
	var got []int64
	for _, p := range slices.Sorted(maps.Keys(offsets)) {
		got = append(got, offsets[p])
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("the group is at %v, want %v", offsets, want)
	}
}

func (r *rig) columns(q testkit.Querier, query, want string) {
	r.t.Helper()
	rows := r.query(q, query, 0)
	defer rows.Close()
	types, err := rows.ColumnTypes()
	r.ok(err)
	var got []string
	for _, c := range types {
		got = append(got, c.Name()+":"+c.DatabaseTypeName())
	}
	if got := strings.Join(got, " "); got != want {
		r.t.Errorf("%s\n has %s\nwant %s", query, got, want)
	}
}
