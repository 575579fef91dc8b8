package cache_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open returns a database with the cache of a gateway if eager is set, and else the driver's.
func open(t *testing.T, kit *testkit.Kit, eager bool, properties ...string) *engine.DB {
	t.Helper()
	cfg, err := config.Parse(kit.DSN(properties...))
	must(t, err)
	if eager {
		cfg.ForManyQuestions()
	}
	db, err := engine.Open(cfg, kafka.Extras{})
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

// client is a connection that keeps its notices.
type client struct {
	*engine.Session
	t  *testing.T
	db *engine.DB

	mu      sync.Mutex
	notices []string
}

func connect(t *testing.T, db *engine.DB, access *engine.Access) *client {
	c := &client{t: t, db: db}
	c.Session = db.NewSession(engine.SessionOptions{Access: access, Notice: func(text string) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.notices = append(c.notices, text)
	}})
	t.Cleanup(c.Close)
	return c
}

// answer is all that a statement has given, and what it cost.
type answer struct {
	columns         string
	rows, notices   []string
	err             error
	fetched, cached int64
}

func (c *client) ask(query string, args ...batch.Value) (a answer) {
	ctx, cancel := context.WithTimeout(context.Background(), testkit.Patience)
	defer cancel()
	a.columns, a.rows, a.err = c.read(ctx, query, args)
	stats := c.Progress()
	a.fetched, a.cached = stats.Messages, stats.Known
	c.mu.Lock()
	defer c.mu.Unlock()
	a.notices, c.notices = c.notices, nil
	return a
}

func (c *client) read(ctx context.Context, query string, args []batch.Value) (columns string, rows []string, err error) {
	parsed, err := c.db.Parse(query)
	if err != nil {
		return "", nil, err
	}
	result, err := c.Run(ctx, parsed, args)
	if err != nil {
		return "", nil, err
	}
	defer result.Close()
	if _, err := result.Settle(ctx); err != nil {
		return "", nil, err
	}
	for {
		b, row, err := result.Next(ctx)
		if errors.Is(err, io.EOF) {
			return fmt.Sprint(result.Columns()), rows, nil
		}
		if err != nil {
			return "", rows, err
		}
		var cells []string
		for i := range b.Cols {
			v := b.Cols[i].Value(row)
			if v.Null {
				v = batch.OfText("NULL")
			}
			cells = append(cells, string(v.AppendText(nil)))
		}
		rows = append(rows, strings.Join(cells, "|"))
	}
}

// run is ask for a statement that must succeed.
func (c *client) run(query string, args ...batch.Value) answer {
	c.t.Helper()
	a := c.ask(query, args...)
	if a.err != nil {
		c.t.Fatalf("%s: %v", query, a.err)
	}
	return a
}

func (a answer) text() string { return strings.Join(a.rows, " ") }

// wantFetched checks a query against the same without the cache, and bounds what it fetches.
func (c *client) wantFetched(query string, least, most int64) {
	c.t.Helper()
	got, want := c.run(query), c.run(query+" WITH (Cache = false)")
	slices.Sort(got.rows)
	slices.Sort(want.rows)
	if !slices.Equal(got.rows, want.rows) || len(got.rows) == 0 {
		c.t.Errorf("%s\n got %.300s\nwant %.300s", query, got.text(), want.text())
	}
	if got.fetched < least || got.fetched > most || got.fetched+got.cached != want.fetched || want.cached != 0 {
		c.t.Errorf("%s\nfetched %d and was spared %d of %d; want to fetch %d to %d", query, got.fetched, got.cached, want.fetched, least, most)
	}
}

// agree checks a query against the same without the cache.
func (c *client) agree(query, properties string) answer {
	c.t.Helper()
	got, want := c.ask(query+" WITH ("+properties+")"), c.ask(query+" WITH (Cache = false, "+properties+")")
	if !got.same(want) {
		c.t.Errorf("%s\n got %.200s, %v\nwant %.200s, %v", query, got.text(), got.err, want.text(), want.err)
	}
	return got
}
