//go:build cgo

package analytics

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// within returns a runner for one statement, which is charged to a budget.
func (r *runner) within(budget *memory.Budget) *runner {
	charged := *r
	charged.query.Memory = budget.Open(r.Context(), 1<<30, 2*testkit.Patience)
	return &charged
}

func TestLargeStatementsShareABudget(t *testing.T) {
	t.Parallel()
	const limit, groups = 160 << 20, 1_500_000
	shared, budget := newRunner(t), memory.NewBudget(limit)
	sql := fmt.Sprintf("SELECT count(*) FROM (SELECT g, count(*) FROM generate_series(1, %d) g GROUP BY g) q", groups)
	var statements sync.WaitGroup
	answers := make(chan string, 4)
	for range cap(answers) {
		statements.Go(func() {
			r := shared.within(budget)
			defer r.query.Memory.Close()
			if result := r.run(sql); result.Err == nil {
				answers <- result.Rows[0][0]
			} else if !errors.Is(result.Err, sqlerr.Limit) {
				t.Error(result.Err)
			}
		})
	}
	statements.Wait()
	close(answers)
	if len(answers) == 0 || budget.Used() != 0 {
		t.Errorf("%d statements ended well, and %d bytes are still charged", len(answers), budget.Used())
	}
	for answer := range answers {
		if answer != fmt.Sprint(groups) {
			t.Errorf("%s groups", answer)
		}
	}
}

func TestAStatementWaitsForTheBudget(t *testing.T) {
	t.Parallel()
	budget := memory.NewBudget(256 << 20)
	other := budget.Open(t.Context(), 0, 0)
	if err := other.Admit(256 << 20); err != nil {
		t.Fatal(err)
	}
	r := newRunner(t)
	r.query.Memory = budget.Open(t.Context(), 1<<30, 0)
	r.refuses("SELECT 1", sqlerr.Limit)
	go other.Close()
	r.within(budget).expect("SELECT 1", "1")
}

func TestAnIdleCursorIsChargedWhatItHolds(t *testing.T) {
	t.Parallel()
	budget := memory.NewBudget(4 << 30)
	r := newRunner(t).within(budget)
	r.query.MaxMemory = 256 << 20
	p, err := r.prepare("SELECT g FROM generate_series(1, 3000000) g ORDER BY -g")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var used int64
	_ = r.each(ctx, p, func(*batch.Batch) { // it ends by the cancel
		used = max(used, budget.Used())
		cancel()
	})
	// Only on Linux can DuckDB's memory be counted. Elsewhere its whole limit is charged.
	if used < 20<<20 || runtime.GOOS == "linux" && used >= r.query.MaxMemory {
		t.Errorf("a sort of 24 MB is charged %d bytes", used)
	}
	if budget.Used() != 0 {
		t.Errorf("%d bytes are charged after its end", budget.Used())
	}
}
