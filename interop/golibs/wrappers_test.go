package golibs_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/XSAM/otelsql"
	sqldblogger "github.com/simukti/sqldb-logger"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

type noLog struct{}

func (noLog) Log(context.Context, sqldblogger.Level, string, map[string]any) {}

// forEachWrapper runs a test on each wrapped database, in the shop's group.
func forEachWrapper(t *testing.T, test func(s shop, db *sql.DB)) {
	for name, open := range map[string]func(s shop) (*sql.DB, error){
		"otelsql": func(s shop) (*sql.DB, error) { return otelsql.Open("kafka", s.groupDSN()) },
		"otelsql on a connector": func(s shop) (*sql.DB, error) {
			cfg, err := kafkasql.ParseDSN(s.groupDSN())
			s.ok(err)
			connector, err := kafkasql.NewConnector(cfg)
			return otelsql.OpenDB(connector), err
		},
		"sqldb-logger": func(s shop) (*sql.DB, error) {
			plain := s.keep(sql.Open("kafka", s.DSN()))
			return sqldblogger.OpenDriver(s.groupDSN(), plain.Driver(), noLog{}), nil
		},
		"sqldb-logger on otelsql": func(s shop) (*sql.DB, error) {
			traced := s.keep(otelsql.Open("kafka", s.DSN()))
			return sqldblogger.OpenDriver(s.groupDSN(), traced.Driver(), noLog{}), nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
			test(s, s.keep(open(s)))
		})
	}
}

func TestListenOnAWrappedDB(t *testing.T) {
	forEachWrapper(t, func(s shop, db *sql.DB) {
		ctx, cancel := context.WithTimeout(s.t.Context(), testkit.Patience)
		defer cancel()
		options := kafkasql.ListenOptions{Args: []any{"paid"}, BatchSize: 2, BatchDuration: time.Hour, MaxAttempts: 1}
		s.ok(kafkasql.ListenAs(ctx, db, "SELECT id FROM orders WHERE status = ?", options, func(ctx context.Context, ids []int) error {
			defer cancel()
			_, err := db.ExecContext(ctx, "INSERT INTO invoices (orders) VALUES (?)", ids)
			return err
		}))
		s.committed(3)
		s.invoices(`{"orders":[2,3]}`)
		s.want(len(s.Fake().GroupInfo("billing").Members), "0")
		s.want(db.Stats().InUse, "0")
	})
}

func TestCommitOffsetOnAWrappedConnAndTx(t *testing.T) {
	forEachWrapper(t, func(s shop, db *sql.DB) {
		conn, err := db.Conn(s.t.Context())
		s.ok(err)
		defer conn.Close()
		s.want(testkit.Rows(s.t, conn, "SELECT id FROM orders LIMIT 1"), "[1]")
		testkit.Rows(s.t, conn, "CALL CommitOffset()")
		s.committed(1)

		tx, err := conn.BeginTx(s.t.Context(), nil)
		s.ok(err)
		testkit.Rows(s.t, tx, "INSERT INTO invoices SELECT id FROM orders LIMIT 1")
		testkit.Rows(s.t, tx, "CALL CommitOffset()")
		s.committed(1)
		s.ok(tx.Commit())
		s.committed(2)
		s.invoices(`{"id":2}`)
	})
}

func TestAWrappedStatementKeepsTheTypesOfItsArguments(t *testing.T) {
	forEachWrapper(t, func(s shop, db *sql.DB) {
		insert, err := db.Prepare("INSERT INTO invoices (tags, extra) VALUES (?, ?)")
		s.ok(err)
		defer insert.Close()
		_, err = insert.Exec(kafkasql.JSON[[]string]{V: []string{"gift"}, Valid: true}, json.RawMessage(`{"a":1}`))
		s.ok(err)
		s.invoices(`{"tags":["gift"],"extra":{"a":1}}`)
	})
}

func TestAWrappedConnectionLeavesItsGroupInThePool(t *testing.T) {
	forEachWrapper(t, func(s shop, db *sql.DB) {
		// sqldb-logger does not pass on IsValid, so it needs what the manual advises.
		if strings.Contains(s.t.Name(), "sqldb-logger") {
			db.SetMaxIdleConns(0)
		}
		s.want(testkit.Rows(s.t, db, "SELECT id FROM orders"), "[1 2 3]")
		s.want(len(s.Fake().GroupInfo("billing").Members), "0")
	})
}

func TestOtelsqlRecordsSpans(t *testing.T) {
	s := newShop(t)
	recorder := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
	// The commenter adds the trace's id to the end of each statement.
	db := s.keep(otelsql.Open("kafka", s.DSN(), otelsql.WithTracerProvider(provider),
		otelsql.WithSQLCommenter(true), otelsql.WithTextMapPropagator(propagation.TraceContext{})))
	const good, bad = "SELECT id FROM orders WITH (StartFrom = -1);", "SELECT totl FROM orders"
	s.want(testkit.Rows(t, db, good), "[3]")
	_, err := db.Exec(bad)
	s.fails(err, kafkasql.ErrUnknownColumn)

	for query, status := range map[string]codes.Code{good: codes.Unset, bad: codes.Error} {
		found := slices.ContainsFunc(recorder.Ended(), func(span sdktrace.ReadOnlySpan) bool {
			return span.Status().Code == status && slices.Contains(span.Attributes(), attribute.String("db.query.text", query))
		})
		if !found {
			t.Errorf("no span has %q and the status %v", query, status)
		}
	}
}

// Without a named group, a commit holds for later runs of the same SELECT.
func TestTraceCommentsDoNotMakeASelectAnother(t *testing.T) {
	s := newShop(t)
	db := s.keep(otelsql.Open("kafka", s.DSN()+";AutoCommit=true", otelsql.WithTracerProvider(sdktrace.NewTracerProvider()),
		otelsql.WithSQLCommenter(true), otelsql.WithTextMapPropagator(propagation.TraceContext{})))
	s.want(testkit.Rows(t, db, "SELECT id FROM orders LIMIT 2"), "[1 2]")
	s.want(testkit.Rows(t, db, "SELECT id FROM orders LIMIT 2"), "[3]")
}
