//go:build interop && cgo

package oracle

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/kafkasql/kafkasql/analytics"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/bridge/bridgetest"
	"github.com/kafkasql/kafkasql/internal/exec/exectest"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

var (
	seed       = flag.Uint64("seed", 1, "the seed of the generated tables and statements")
	statements = flag.Int("statements", 2000, "how many statements to generate")
)

const (
	// A round has a table of its own, and can be run alone: -run Generated/^7$.
	roundStatements = 500
	reportsPerRound = 10
	// dataErrors is the class of SQLSTATE that a value can cause.
	dataErrors = "22"
)

// The rounds take these time zones in turn.
var zones = []string{"UTC", "Europe/Paris", "UTC", "America/St_Johns"}

// tally counts over all rounds.
type tally struct{ pureGo, rows, refused, different atomic.Int64 }

func TestGenerated(t *testing.T) {
	var total tally
	t.Cleanup(func() {
		t.Logf("%d statements, %d of them also in pure Go: %d rows, %d errors, %d differences",
			*statements, total.pureGo.Load(), total.rows.Load(), total.refused.Load(), total.different.Load())
	})
	for from := 0; from < *statements; from += roundStatements {
		number := from / roundStatements
		t.Run(fmt.Sprint(number), func(t *testing.T) {
			t.Parallel()
			newRound(t, number).run(min(roundStatements, *statements-from), &total)
		})
	}
}

// round compares both executors with PostgreSQL, on one generated table.
type round struct {
	t        *testing.T
	g        *generator
	table    *bridgetest.Table
	zone     *time.Location
	pg       *postgres
	executor bridge.Executor
}

func newRound(t *testing.T, number int) *round {
	r := &round{t: t, g: &generator{Rand: rand.New(rand.NewPCG(*seed, uint64(number)))}, executor: bridge.NewExecutor()}
	t.Cleanup(func() { r.executor.Close() })
	zone, err := batch.LoadZone(zones[number%len(zones)])
	if err != nil {
		t.Fatal(err)
	}
	r.zone, r.table = zone, r.g.table(t)
	r.pg = newPostgres(t, r.table)
	r.g.keywords = r.pg.keywords()
	return r
}

func (r *round) run(count int, total *tally) {
	var rows, refused, different int
	for range count {
		s, parts := r.g.statement()
		spelled := r.g.respell(s.text)
		want, diff := r.compare(s, spelled)
		rows += len(want.Rows)
		if want.Err != nil {
			refused++
		}
		if !s.beyondGo {
			total.pureGo.Add(1)
		}
		if diff == "" {
			continue
		}
		different++
		if different <= reportsPerRound {
			r.t.Error(r.smallest(append(parts, s), diff))
		}
	}
	total.rows.Add(int64(rows))
	total.refused.Add(int64(refused))
	total.different.Add(int64(different))
	if count == roundStatements && (refused > count/20 || rows < count) {
		r.t.Error("too few of the statements give rows to compare")
	}
}

// compare runs one spelling of a statement everywhere. It returns PostgreSQL's answer, and a
// report if ours differs.
func (r *round) compare(s statement, spelled string) (want exectest.Result, report string) {
	ours, theirs := sides(spelled)
	want = r.pg.run(exectest.Case{SQL: theirs, Zone: r.zone})
	if want.Err != nil && !strings.HasPrefix(want.Code(), dataErrors) {
		return want, fmt.Sprintf("%s\nthe generator is at fault: %v", theirs, want.Err)
	}
	query := exectest.Query{Tables: bridgetest.New(r.table), Now: time.Now(), Zone: r.zone}
	// Executor=Auto leaves to analytics what pure Go lacks.
	if got := exectest.Run(ours, query); !s.beyondGo || !errors.Is(got.Err, sqlerr.NeedsAnalytics) {
		if diff := difference(s.text, got, want); diff != "" {
			report += "\npure Go: " + diff
		}
	}
	if diff := difference(s.text, exectest.RunOn(r.t.Context(), r.executor, ours, query), want); diff != "" {
		report += "\nanalytics: " + diff
	}
	if report != "" {
		report = ours + report
	}
	return want, report
}

// smallest reports on the shortest of the statements that goes wrong, in the plain spelling if
// that is enough. If none does, it returns the report that it was given.
func (r *round) smallest(candidates []statement, report string) string {
	slices.SortStableFunc(candidates, func(a, b statement) int { return len(a.text) - len(b.text) })
	// A generator of its own keeps the round's later statements the same.
	g := &generator{Rand: rand.New(rand.NewPCG(0, 0)), keywords: r.g.keywords}
	for attempt := range 6 {
		for _, s := range candidates {
			spelled := s.text
			if attempt > 0 {
				spelled = g.respell(s.text)
			}
			if _, diff := r.compare(s, spelled); diff != "" {
				return diff
			}
		}
	}
	return report
}
