package kafkasql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestBatchScansAsRowsDo(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(`{"n":300}`)
	_, inGroup := r.group()
	values := []string{"n", "NULL", "'12'", "1.5::float8", "1.50", "true", "'ab'::bytea", "DATE '2026-01-02'", "'[1]'::json", "'" + uuid.NewString() + "'::uuid"}
	l := r.listen(r.open(inGroup), "SELECT "+strings.Join(values, ", ")+" FROM "+topic, byCount(1))
	b := l.next()
	l.answers <- nil
	l.stop()

	db := r.open()
	for i, value := range values {
		column := kafkasql.Batch{Columns: b.Columns[i : i+1], Rows: [][]any{b.Rows[0][i : i+1]}}
		rows := r.query(db, "SELECT "+value+" FROM "+topic, 0)
		if !rows.Next() {
			t.Fatal(rows.Err())
		}
		for _, zero := range []any{
			0, int8(0), uint64(0), 0.0, "", false, []byte{}, time.Time{}, time.Duration(0), new(int), new(string),
			sql.NullInt64{}, sql.NullString{}, sql.NullTime{}, sql.Null[float32]{}, uuid.UUID{}, kafkasql.JSON[[]int]{}, sql.RawBytes{},
		} {
			got, want := reflect.New(reflect.TypeOf(zero)).Interface(), reflect.New(reflect.TypeOf(zero)).Interface()
			err, wantErr := column.Scan(0, got), rows.Scan(want)
			if !reflect.DeepEqual(got, want) || (err == nil) != (wantErr == nil) || err != nil && !errors.Is(err, kafkasql.ErrScan) {
				t.Errorf("%s into a %T: got %v and %v, want %v and %v", value, zero, got, err, want, wantErr)
			}
		}
		r.ok(rows.Close())
	}
}

func TestBatchScanExplainsMistakes(t *testing.T) {
	r := &rig{t: t}
	b := kafkasql.Batch{Columns: []string{"n"}, Rows: [][]any{{"x"}, {}}}
	var n int
	r.is(b.Scan(0, &n), kafkasql.ErrScan, "row 0", `name "n"`)
	r.is(b.Scan(0, &n, &n), kafkasql.ErrScan, "expected 1 destination")
	r.is(b.Scan(1, &n), kafkasql.ErrScan, "0 values for 1 columns")
	r.is(b.Scan(2, &n), kafkasql.ErrScan, "has 2 rows")
	r.is(b.Scan(-1, &n), kafkasql.ErrScan, "has 2 rows")
}

func TestListenEndsWhenItsHandlerCannotScan(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(`{"n":0}`, `{"n":null}`, `{"n":2}`)
	group, inGroup := r.group()
	r.is(kafkasql.Listen(t.Context(), r.open(inGroup), "SELECT n FROM "+topic, byCount(1), func(_ context.Context, b *kafkasql.Batch) error {
		if err := b.Scan(0, new(int)); err != nil {
			return fmt.Errorf("read the order: %w", err)
		}
		return nil
	}), kafkasql.ErrScan, "read the order", "NULL")
	r.committed(group, topic, 1)
}

func BenchmarkListen(b *testing.B) {
	const messages = 100_000
	kit := testkit.New(b)
	topic := kit.Topic(1)
	values := make([]string, messages)
	for i := range values {
		values[i] = fmt.Sprintf(`{"id":%d,"total":%d.5,"status":"paid","at":"2026-01-02T03:04:05Z","customer":{"city":"Oslo"}}`, i, i%1000)
	}
	kit.Send(topic, 0, values...)
	query := "SELECT id, total, status, at, customer.city FROM " + topic
	type order struct {
		ID     int64
		Total  float64
		Status string
		At     time.Time
		City   string `db:"customer.city"`
	}

	// Each listen calls count with the size of every batch.
	run := func(name string, listen func(ctx context.Context, db *sql.DB, count func(int)) error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				db, err := sql.Open("kafka", kit.DSN("ConsumerGroupId="+kit.Name("group")))
				if err != nil {
					b.Fatal(err)
				}
				ctx, cancel := context.WithCancel(b.Context())
				seen := 0
				err = listen(ctx, db, func(n int) {
					if seen += n; seen == messages {
						cancel()
					}
				})
				cancel()
				if err := errors.Join(err, db.Close()); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*messages), "ns/row")
		})
	}
	run("Rows", func(ctx context.Context, db *sql.DB, count func(int)) error {
		return kafkasql.Listen(ctx, db, query, kafkasql.ListenOptions{}, func(_ context.Context, batch *kafkasql.Batch) error {
			count(len(batch.Rows))
			return nil
		})
	})
	run("Structs", func(ctx context.Context, db *sql.DB, count func(int)) error {
		return kafkasql.ListenAs(ctx, db, query, kafkasql.ListenOptions{}, func(_ context.Context, orders []order) error {
			count(len(orders))
			return nil
		})
	})
	run("Scan", func(ctx context.Context, db *sql.DB, count func(int)) error {
		return kafkasql.Listen(ctx, db, query, kafkasql.ListenOptions{}, func(_ context.Context, batch *kafkasql.Batch) error {
			var o order
			for row := range batch.Rows {
				if err := batch.Scan(row, &o.ID, &o.Total, &o.Status, &o.At, &o.City); err != nil {
					return err
				}
			}
			count(len(batch.Rows))
			return nil
		})
	})
}
