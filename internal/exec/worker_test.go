package exec_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge/bridgetest"
	"github.com/kafkasql/kafkasql/internal/exec"
	"github.com/kafkasql/kafkasql/internal/exec/exectest"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// sales has the ids from 0 to rows-1, shuffled.
func sales(t testing.TB, rows int) *bridgetest.Table {
	table := exectest.Table(t, "sales", "id BIGINT | city TEXT | weight DOUBLE | price DECIMAL | at TIMESTAMPTZ")
	for _, id := range rand.New(rand.NewPCG(1, 2)).Perm(rows) {
		table.Rows.AppendRow(batch.OfInt(int64(id)), batch.OfText(fmt.Sprint("city ", id%20)), batch.OfFloat(float64(id%100)/4),
			batch.Value{Bytes: fmt.Appendf(nil, "%d.%02d", id%500, id%100)}, batch.Value{Int: now.Unix() + int64(id)})
	}
	return table
}

func TestApplyGivesTheRowsBeforeTheFirstError(t *testing.T) {
	// WHERE fails at 20, and the select list before that, first in its second item.
	plan := compile(t, "SELECT id, 1 / (id - 12), 1 / (id - 8) FROM orders WHERE id % 2 = 0 AND 1 / (id - 20) < 5")
	out, rows, err := plan.NewWorker().Apply(exectest.Batches(topic(t).Rows, plan.Used, 100)[0])
	if !errors.Is(err, sqlerr.DivisionByZero) || out.Len != 4 ||
		!slices.Equal(rows, []int32{0, 2, 4, 6}) || !slices.Equal(out.Cols[0].Ints, []int64{0, 2, 4, 6}) {
		t.Errorf("got %+v, rows %v, %v", out, rows, err)
	}
}

func TestApplySharesWithItsInputButNotWithTheWorker(t *testing.T) {
	plan := compile(t, "SELECT id, id * 2, 'id ' || id FROM orders")
	w, batches := plan.NewWorker(), exectest.Batches(topic(t).Rows, plan.Used, 2)
	first, rows, _ := w.Apply(batches[0])
	if _, _, err := w.Apply(batches[1]); err != nil {
		t.Fatal(err)
	}
	var r exectest.Result
	if r.Add(first, nil); rows != nil || !slices.Equal(r.Lines(), []string{"0 | 0 | id 0", "1 | 2 | id 1"}) {
		t.Errorf("got %q, rows %v", r.Lines(), rows)
	}
	if &first.Cols[0].Ints[0] != &batches[0].Cols[0].Ints[0] {
		t.Error("a plain column was copied")
	}
}

func TestMemoryIsBoundedByTheResult(t *testing.T) {
	q := within(200<<10, sales(t, 30000))
	for rest, want := range map[string]string{
		"id FROM sales ORDER BY id DESC LIMIT 2 OFFSET 100":                 "29899,29898",
		"id FROM sales ORDER BY city DESC, price, id LIMIT 2":               "9,509",
		"DISTINCT id / 2 FROM sales ORDER BY 1 LIMIT 3 OFFSET 1":            "1,2,3",
		"count(*) FROM sales GROUP BY city ORDER BY city LIMIT 1":           "1500",
		"count(DISTINCT city), sum(id), sum(price), max(weight) FROM sales": "20 | 449985000 | 7499850.00 | 24.75",
	} {
		if r := exectest.Run("SELECT "+rest, q); r.Err != nil || strings.Join(r.Lines(), ",") != want {
			t.Errorf("%s: got %q, %v, want %s", rest, r.Lines(), r.Err, want)
		}
	}
	for _, rest := range []string{"id FROM sales ORDER BY id", "DISTINCT id FROM sales", "id FROM sales GROUP BY id", "count(DISTINCT id) FROM sales"} {
		err := exectest.Run("SELECT "+rest, q).Err
		if !errors.Is(err, sqlerr.Limit) || !strings.Contains(err.Error(), "MaxMemory") || !strings.Contains(err.Error(), "Executor = Analytics") {
			t.Errorf("%s: got %v", rest, err)
		}
	}
}

func TestResultsLargerThanABatch(t *testing.T) {
	r := exectest.Run("SELECT id / 2, count(*), sum(DISTINCT id) FROM sales GROUP BY 1 ORDER BY max(at)", on(sales(t, 10000)))
	if r.Err != nil || len(r.Rows) != 5000 {
		t.Fatalf("got %d rows, %v", len(r.Rows), r.Err)
	}
	for i, line := range r.Lines() {
		if want := fmt.Sprintf("%d | 2 | %d", i, 4*i+1); line != want {
			t.Fatalf("got %s, want %s", line, want)
		}
	}
}

func TestAPlanRunsAgainOnConcurrentWorkers(t *testing.T) {
	table := sales(t, 4000)
	_, plan, err := exectest.Compile("SELECT count(DISTINCT id) FROM sales WHERE upper(city) LIKE '% 1_'", within(400<<10, table))
	if err != nil {
		t.Fatal(err)
	}
	for range 10 {
		var workers []*exec.Worker
		var wg sync.WaitGroup
		for _, b := range exectest.Batches(table.Rows, plan.Used, 1000) {
			w := plan.NewWorker()
			workers = append(workers, w)
			wg.Go(func() {
				if passed, err := w.Consume(b); err != nil || passed == 0 || passed == b.Len {
					t.Errorf("%d rows passed, %v", passed, err)
				}
			})
		}
		wg.Wait()
		next, err := plan.Finish(t.Context(), workers)
		if err != nil {
			t.Fatal(err)
		}
		if out, _ := next(); out.Cols[0].Ints[0] != 2000 {
			t.Fatalf("counted %v", out.Cols[0].Ints)
		}
	}
}

func TestFinishWithoutWorkers(t *testing.T) {
	plan := compile(t, "SELECT count(*), max(city) FROM orders")
	next, err := plan.Finish(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	if out, _ := next(); out.Len != 1 || out.Cols[0].Ints[0] != 0 || !out.Cols[1].Nulls[0] {
		t.Errorf("got %+v", out)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := plan.Finish(ctx, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
}
