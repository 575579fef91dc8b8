package exec_test

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge/bridgetest"
	"github.com/kafkasql/kafkasql/internal/exec"
	"github.com/kafkasql/kafkasql/internal/exec/exectest"
	"github.com/kafkasql/kafkasql/internal/memory"
)

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// mixed has a unique id, and columns of few values with NULLs among them.
func mixed(t testing.TB, r *rand.Rand, rows int) *bridgetest.Table {
	table := exectest.Table(t, "mixed", "id BIGINT | n BIGINT | word TEXT | weight DOUBLE | price DECIMAL | at TIMESTAMPTZ")
	for _, id := range r.Perm(rows) {
		row := []batch.Value{
			batch.OfInt(int64(id)),
			batch.OfInt(oneOf(r, r.Int64N(9)-4, r.Int64N(9), math.MaxInt64, math.MinInt64)),
			batch.OfText(strings.Repeat(oneOf(r, "a", "é", "\x00", "Ab"), r.IntN(20))),
			batch.OfFloat(float64(r.IntN(40)-20) / 4),
			{Bytes: fmt.Appendf(nil, "%s%d.%02d", oneOf(r, "", "", "-", "-98765432109876543210"), 1+r.IntN(30), 25*r.IntN(4))},
			{Int: now.Unix() + 600*r.Int64N(50), Nanos: 1000 * r.Int32N(2)},
		}
		for k := 1; k < len(row); k++ {
			row[k].Null = r.IntN(10) == 0
		}
		table.Rows.AppendRow(row...)
	}
	return table
}

func finished(t testing.TB, plan *exec.Plan, workers ...*exec.Worker) []string {
	var r exectest.Result
	next, err := plan.Finish(t.Context(), workers)
	for err == nil {
		var out *batch.Batch
		if out, err = next(); err == nil {
			r.Add(out, nil)
		}
	}
	if !errors.Is(err, io.EOF) {
		t.Error(err)
	}
	return r.Lines()
}

func TestAnySplitIntoPartialsGivesTheSameAnswer(t *testing.T) {
	const aggregates = `count(*), count(word), sum(n), avg(price), sum(weight), min(word), max(at), min(price), bool_or(n > 3),
		sum(at - now()), count(DISTINCT word), sum(DISTINCT price), max(n) FILTER (WHERE weight > 0)`
	for seed := range uint64(12) {
		r := rand.New(rand.NewPCG(seed, 1))
		table := mixed(t, r, oneOf(r, 0, 1, 300, 900))
		for _, rest := range []string{
			aggregates + " FROM mixed",
			aggregates + " FROM mixed WHERE id < 3",
			"word, " + aggregates + " FROM mixed GROUP BY 1 ORDER BY 1",
			"price, at, n, weight, count(*), count(DISTINCT id) FROM mixed GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4",
			"n, max(word) FROM mixed GROUP BY 1 HAVING count(*) > 20 ORDER BY 1 LIMIT 3 OFFSET 1",
			"DISTINCT word, n FROM mixed ORDER BY 1, 2",
			"DISTINCT price FROM mixed ORDER BY 1 DESC LIMIT 4",
			"* FROM mixed ORDER BY weight DESC, id LIMIT 7 OFFSET 2",
			"id FROM mixed ORDER BY word NULLS FIRST, id LIMIT 200",
			"id FROM mixed ORDER BY id LIMIT 0",
		} {
			sql := "SELECT " + rest
			want := exectest.Run(sql, on(table))
			partials := splitIntoPartials(t, r, compileFor(t, sql, on(table)), table)
			var wg sync.WaitGroup
			for range 2 {
				plan := compileFor(t, sql, on(table))
				wg.Go(func() {
					workers := []*exec.Worker{plan.NewWorker(), plan.NewWorker()}
					for i, p := range partials {
						if err := workers[i%2].AddPartial(p); err != nil {
							t.Error(err)
						}
					}
					if got := finished(t, plan, workers...); want.Err != nil || !slices.Equal(got, want.Lines()) {
						t.Errorf("seed %d: %s:\ngot  %q\nwant %q, %v", seed, sql, got, want.Lines(), want.Err)
					}
				})
			}
			wg.Wait()
		}
	}
}

// splitIntoPartials has one worker make them all, of batches and of earlier partials.
func splitIntoPartials(t *testing.T, r *rand.Rand, plan *exec.Plan, table *bridgetest.Table) (partials []*exec.Partial) {
	w := plan.NewWorker()
	for _, b := range exectest.Batches(table.Rows, plan.Used, 20+r.IntN(100)) {
		_, err := w.Consume(b)
		for err == nil && len(partials) > 0 && r.IntN(4) == 0 {
			err, partials = w.AddPartial(partials[0]), partials[1:]
		}
		if err != nil {
			t.Fatal(err)
		}
		for r.IntN(2) == 0 {
			partials = append(partials, w.TakePartial())
			if w.Entries() != 0 {
				t.Fatalf("%d entries are left", w.Entries())
			}
		}
	}
	return append(partials, w.TakePartial())
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestPartialsKnowTheirSizeAndLeaveTheAccount(t *testing.T) {
	table := sales(t, 20_000)
	for rest, entries := range map[string]int{
		"id, max(city), sum(price * 1e30), count(DISTINCT city) FROM sales GROUP BY 1": 200,
		"count(*), sum(id) FROM sales":          1,
		"DISTINCT id, city FROM sales":          100,
		"* FROM sales ORDER BY weight LIMIT 10": 10,
	} {
		account := memory.Alone(0)
		plan := compileFor(t, "SELECT "+rest, exectest.Query{Tables: bridgetest.New(table), Memory: account})
		batches, w := exectest.Batches(table.Rows, plan.Used, 100), plan.NewWorker()
		partials := make([]*exec.Partial, len(batches))
		var counted int64
		for i, b := range batches {
			if _, err := w.Consume(b); err != nil || w.Entries() != entries {
				t.Fatalf("%s: %d entries, %v", rest, w.Entries(), err)
			}
			partials[i] = w.TakePartial()
			counted += partials[i].Size()
		}
		if account.Held() > 100<<10 {
			t.Errorf("%s leaves %d bytes in its account", rest, account.Held())
		}
		held := liveBytes()
		clear(partials)
		if held -= liveBytes(); held > counted*12/10 || held < counted*8/10 {
			t.Errorf("%s: the partials hold %d bytes, and say %d", rest, held, counted)
		}
		runtime.KeepAlive([]any{partials, batches, w, table})
	}
}

func TestALargePartialIsAddedWhole(t *testing.T) {
	table := sales(t, 10_000)
	const sql = "SELECT id || city, count(*), sum(DISTINCT id) FROM sales GROUP BY 1 HAVING count(*) = 2 AND sum(DISTINCT id) = max(id)"
	plan := compileFor(t, sql, on(table))
	w := plan.NewWorker()
	if _, err := w.Consume(exectest.Batches(table.Rows, plan.Used, table.Rows.Len)[0]); err != nil {
		t.Fatal(err)
	}
	p := w.TakePartial()
	if err := errors.Join(w.AddPartial(p), w.AddPartial(p)); err != nil {
		t.Fatal(err)
	}
	if got := finished(t, plan, w); len(got) != table.Rows.Len {
		t.Errorf("got %d groups", len(got))
	}
}

func TestManyWorkersGiveTheAnswerOfOne(t *testing.T) {
	table := events(t, 12_000)
	compiled := compileFor(t, "SELECT coupon, count(DISTINCT session), sum(DISTINCT price), count(DISTINCT at), sum(DISTINCT uid), count(*) "+
		"FROM events GROUP BY 1 ORDER BY 1", on(table))
	var want []string
	for _, count := range []int{1, 2, 5} {
		workers := make([]*exec.Worker, count)
		for i := range workers {
			workers[i] = compiled.NewWorker()
		}
		for i, b := range exectest.Batches(table.Rows, compiled.Used, 1000) {
			if _, err := workers[i%count].Consume(b); err != nil {
				t.Fatal(err)
			}
		}
		got := finished(t, compiled, workers...)
		if want != nil && !slices.Equal(got, want) {
			t.Errorf("%d workers give %q, want %q", count, got, want)
		}
		want = got
	}
}
