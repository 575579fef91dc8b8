//go:build cgo

package analytics

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/bridge/bridgetest"
	"github.com/kafkasql/kafkasql/internal/exec/exectest"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// runner runs statements over tables in memory, with query as the pattern of each.
type runner struct {
	testing.TB
	executor bridge.Executor
	tables   *bridgetest.Tables
	query    exectest.Query
}

func newRunner(t testing.TB, tables ...*bridgetest.Table) *runner {
	r := &runner{TB: t, executor: bridge.NewExecutor(), tables: bridgetest.New(tables...)}
	r.query = exectest.Query{Tables: r.tables, Now: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)}
	t.Cleanup(func() {
		r.executor.Close()
		if open := r.tables.OpenScans(); open != 0 {
			t.Errorf("%d scans are still open", open)
		}
	})
	return r
}

// statement is a prepared query, with its tree.
type statement struct {
	bridge.Plan
	tree *plan.Query
}

func (r *runner) prepare(sql string, args ...batch.Value) (statement, error) {
	q := r.query
	q.Args = args
	tree, p, err := exectest.Prepare(r.Context(), r.executor, sql, q)
	return statement{p, tree}, err
}

// describe returns the types that a statement's parameters call for.
func (r *runner) describe(sql string, count int) []sqltype.Type {
	r.Helper()
	describing := *r
	describing.query.Describing = true
	p, err := describing.prepare(sql, slices.Repeat([]batch.Value{batch.NullOf(batch.Unknown)}, count)...)
	if err != nil {
		r.Fatalf("%s: %v", sql, err)
	}
	p.Close()
	return p.tree.ParamTypes
}

// each passes the batches of a statement to f.
func (r *runner) each(ctx context.Context, p bridge.Plan, f func(*batch.Batch)) error {
	defer p.Close()
	return p.Run(ctx, func(b *batch.Batch) error {
		f(b)
		return nil
	})
}

func (r *runner) run(sql string, args ...batch.Value) exectest.Result {
	q := r.query
	q.Args = args
	return exectest.RunOn(r.Context(), r.executor, sql, q)
}

// expect checks a statement's rows, a line each, sorted unless it orders them.
func (r *runner) expect(sql, want string, args ...batch.Value) {
	r.Helper()
	result := r.run(sql, args...)
	if _, got, _ := strings.Cut(result.Text(sql), "\n"); got != want || result.Err != nil {
		r.Errorf("%s\ngot %v\n%s\nwant\n%s", sql, result.Err, got, want)
	}
}

func (r *runner) refuses(sql string, kind *sqlerr.Kind) sqlerr.Error {
	r.Helper()
	err := r.run(sql).Err
	if !errors.Is(err, kind) {
		r.Errorf("%.200s\ngot %v, want %v", sql, err, kind)
		return sqlerr.Error{}
	}
	return *sqlerr.From(err, kind)
}
