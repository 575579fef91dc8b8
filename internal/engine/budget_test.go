package engine_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

const budgetRows, budgetBytes = 4000, 64 << 20

// budgeted is a topic, and sessions on it that share a budget.
type budgeted struct {
	t      *testing.T
	db     *engine.DB
	budget *memory.Budget
	topic  string
}

func newBudgeted(t *testing.T) *budgeted {
	t.Parallel()
	kit := testkit.New(t)
	b := &budgeted{t: t, budget: memory.NewBudget(budgetBytes), topic: kit.Topic(1)}
	messages := make([]string, budgetRows)
	for n := range messages {
		messages[n] = fmt.Sprintf(`{"u":"%010d"}`, n)
	}
	kit.Send(b.topic, 0, messages...)
	cfg, err := config.Parse(kit.DSN())
	if err == nil {
		b.db, err = engine.Open(cfg, kafka.Extras{})
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := b.db.Close(); err != nil || b.budget.Used() != 0 {
			t.Errorf("%d bytes are still held: %v", b.budget.Used(), err)
		}
	})
	return b
}

func (b *budgeted) session() *engine.Session {
	s := b.db.NewSession(engine.SessionOptions{Budget: b.budget})
	b.t.Cleanup(s.Close)
	return s
}

// take runs a statement and takes up to so many rows. It leaves the result open.
func (b *budgeted) take(ctx context.Context, s *engine.Session, sql string, most int) (rows int, err error) {
	parsed, err := b.db.Parse(sql)
	if err != nil {
		return 0, err
	}
	r, err := s.Run(ctx, parsed, nil)
	for err == nil && rows < most {
		if _, _, err = r.Next(ctx); err == nil {
			rows++
		}
	}
	if errors.Is(err, io.EOF) {
		return rows, nil
	}
	return rows, err
}

func TestLargeStatementsShareABudget(t *testing.T) {
	b := newBudgeted(t)
	var running sync.WaitGroup
	var finished atomic.Int32
	for range 6 {
		s := b.session()
		running.Go(func() {
			// Each takes over a third of the budget.
			rows, err := b.take(t.Context(), s, "SELECT repeat(u, 300), count(*) FROM "+b.topic+" GROUP BY 1", budgetRows+1)
			switch {
			case err == nil && rows == budgetRows:
				finished.Add(1)
			case !errors.Is(err, sqlerr.Limit):
				t.Errorf("%d rows, and then %v", rows, err)
			}
		})
	}
	running.Wait()
	if finished.Load() == 0 || b.budget.Used() != 0 {
		t.Errorf("%d statements finished, and %d bytes are still held", finished.Load(), b.budget.Used())
	}
}

func TestAReadWaitsForTheMemoryOfIdleResults(t *testing.T) {
	b := newBudgeted(t)
	idle, other := b.session(), b.session()
	if _, err := b.take(t.Context(), idle, "SELECT repeat(u, 100) FROM "+b.topic+" ORDER BY u", 1); err != nil {
		t.Fatal(err)
	}
	held := b.budget.Used()
	if held < 1000*budgetRows {
		t.Errorf("the budget has only %d bytes of the sort", held)
	}
	rest := b.budget.Open(t.Context(), 0, 0)
	defer rest.Close()
	meter := rest.Keeping(&memory.Use{})
	meter.Note(budgetBytes*7/8 - held)

	if _, err := b.take(t.Context(), other, "SELECT 1", 1); err != nil {
		t.Errorf("a small statement: %v", err)
	}
	read := "SELECT u FROM " + b.topic
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := b.take(ctx, other, read, 1); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a read with no room: %v", err)
	}
	idle.Release()
	if rows, err := b.take(t.Context(), other, read, budgetRows+1); err != nil || rows != budgetRows {
		t.Errorf("%d rows, and then %v", rows, err)
	}
}
