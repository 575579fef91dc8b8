//go:build cgo

package analytics

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/config"
	core "github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/exec/exectest"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestOnlyLargeQueriesAndThoseOfTopicsNeedATurn(t *testing.T) {
	t.Parallel()
	kit := testkit.New(t)
	topic := kit.Topic(1)
	kit.Send(topic, 0, `{"n":1}`)
	db := openEngine(t, kit.DSN())
	var turns atomic.Int32
	session := db.NewSession(core.SessionOptions{
		Client: &bridge.Client{Database: "kafka"},
		Admit: func(context.Context) (func(), error) {
			turns.Add(1)
			return func() {}, nil
		},
	})
	defer session.Close()
	for _, c := range []struct {
		sql   string
		rows  int
		turns int32
	}{
		{"SELECT relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relname = '" + topic + "'", 1, 0},
		{"SELECT 1 FROM information_schema.columns WHERE column_name = 'n' AND table_name = '" + topic + "'", 1, 0},
		{"SELECT g FROM sys_schemas, generate_series(1, 2000) g", 8000, 0},
		{"SELECT n FROM " + topic + " WITH (Executor = Analytics)", 1, 1},
		{"SELECT lpad(g::text, 1000) FROM generate_series(1, 20000) g", 20000, 1},
		{"SELECT cardinality(array_agg(g)) FROM generate_series(1, 5000000) g", 1, 1},
	} {
		turns.Store(0)
		if rows := countRows(t, db, session, c.sql); rows != c.rows || turns.Load() != c.turns {
			t.Errorf("%s: %d rows and %d turns, want %d and %d", c.sql, rows, turns.Load(), c.rows, c.turns)
		}
	}
}

func TestWhatClientsAskOfTheCatalogIsSmall(t *testing.T) {
	t.Parallel()
	r := newGatewayRunner(t)
	r.executor.(*executor).smallTime = time.Minute
	// This leaves large vectors in a pool, which the next statement must not have to pay for.
	r.expect("SELECT max(length(repeat(g::text, 150))) FROM generate_series(1001, 3000) g", "600")
	// Other statements have the whole budget of the process.
	budget := memory.NewBudget(1 << 30)
	if err := budget.Open(t.Context(), 0, 0).Admit(1 << 30); err != nil {
		t.Fatal(err)
	}
	for name := range strings.FieldsSeq("psql odbc jdbc sqlalchemy reported") {
		for _, c := range exectest.Cases(t, "catalog/"+name+".test") {
			r.query.Memory = budget.Open(t.Context(), 1<<30, 0)
			p, err := r.prepare(c.SQL)
			if err == nil {
				_, err = p.RunSmall(t.Context())
				p.Close()
			}
			if err != nil {
				t.Errorf("%s: %v", c.SQL, err)
			}
			r.query.Memory.Close()
		}
	}
}

func TestEndlessWorkIsNotSmall(t *testing.T) {
	t.Parallel()
	r := newGatewayRunner(t)
	r.executor.(*executor).smallTime = 50 * time.Millisecond
	for _, sql := range []string{
		"SELECT max(g) FROM " + endless + " g",
		"WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r, pg_namespace WHERE nspname = 'public') SELECT count(*) FROM r",
	} {
		p, err := r.prepare(sql)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := p.RunSmall(t.Context()); !errors.Is(err, bridge.ErrNotSmall) {
			t.Errorf("%s: %v", sql, err)
		}
		p.Close()
	}
}

// It is not parallel, as it changes how executors are made.
func TestASmallQueryThatIsStoppedStartsAfresh(t *testing.T) {
	usual := bridge.NewExecutor
	defer func() { bridge.NewExecutor = usual }()
	bridge.NewExecutor = func() bridge.Executor { return &executor{small: memory.NewBudget(smallBudget), smallTime: 0} }
	kit := testkit.New(t)
	topic := kit.Topic(2)
	db := openEngine(t, kit.DSN())
	session := db.NewSession(core.SessionOptions{Admit: func(context.Context) (func(), error) { return func() {}, nil }})
	defer session.Close()
	for range 20 {
		if rows := countRows(t, db, session, "SELECT 1 FROM sys_partitions WHERE topic = '"+topic+"' WITH (Executor = Analytics)"); rows != 2 {
			t.Fatalf("%d rows", rows)
		}
	}
}

func openEngine(t *testing.T, dsn string) *core.DB {
	cfg, err := config.Parse(dsn)
	if err != nil {
		t.Fatal(err)
	}
	db, err := core.Open(cfg, kafka.Extras{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

func countRows(t *testing.T, db *core.DB, session *core.Session, sql string) (rows int) {
	t.Helper()
	parsed, err := db.Parse(sql)
	if err != nil {
		t.Fatal(err)
	}
	result, err := session.Run(t.Context(), parsed, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer result.Close()
	for ; ; rows++ {
		if _, _, err := result.Next(t.Context()); errors.Is(err, io.EOF) {
			return rows
		} else if err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
	}
}
