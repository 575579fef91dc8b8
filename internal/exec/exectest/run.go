package exectest

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/bridge/bridgetest"
	"github.com/kafkasql/kafkasql/internal/exec"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/pgcatalog"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// Query is what a statement depends on besides its text. Every field may be left out.
type Query struct {
	Tables     *bridgetest.Tables
	Args       []batch.Value
	Describing bool
	Now        time.Time
	Zone       *time.Location
	// MaxMemory bounds an account of the query's own, unless it is given Memory.
	MaxMemory int64
	Memory    *memory.Account
	Client    *bridge.Client
}

// Env returns the binder's view of q, without analytics.
func (q Query) Env() plan.Env {
	tables := cmp.Or(q.Tables, bridgetest.New())
	env := plan.Env{Args: q.Args, Describing: q.Describing, Now: q.Now, Zone: cmp.Or(q.Zone, time.UTC), Tables: tables}
	env.Memory = cmp.Or(q.Memory, memory.Alone(q.MaxMemory))
	if q.Client != nil {
		env.Catalog = pgcatalog.New(tables, q.Client)
	}
	return env
}

// Bind parses and binds a query.
func Bind(ctx context.Context, sql string, env plan.Env) (*plan.Query, error) {
	statement, err := sqlparse.Parse(sql)
	if err != nil {
		return nil, err
	}
	query, ok := statement.Body.(*sqlparse.Query)
	if !ok {
		return nil, sqlerr.Syntax.New("this is no query")
	}
	env.SyntaxBytes = statement.Size
	return plan.Bind(ctx, query, env)
}

// Compile readies a query for the pure-Go executor, or gives sqlerr.NeedsAnalytics.
func Compile(sql string, q Query) (*plan.Query, *exec.Plan, error) {
	env := q.Env()
	tree, err := Bind(context.Background(), sql, env)
	if err != nil {
		return nil, nil, err
	}
	if lacking := exec.Lacks(tree); lacking != "" {
		return nil, nil, sqlerr.NeedsAnalytics.New("%s needs analytics", lacking)
	}
	return tree, exec.New(tree, env), nil
}

// Batches cuts some columns of rows into batches of a size.
func Batches(rows *batch.Batch, columns []int, size int) (batches []*batch.Batch) {
	for from := 0; from < rows.Len; from += size {
		b := &batch.Batch{Len: min(size, rows.Len-from), Cols: make([]batch.Vector, len(columns))}
		for k, c := range columns {
			b.Cols[k].Type = rows.Cols[c].Type
			for i := range b.Len {
				b.Cols[k].Append(rows.Cols[c].Value(from + i))
			}
		}
		batches = append(batches, b)
	}
	return batches
}

// Run runs a query on the pure-Go executor, with small batches dealt out to several workers.
func Run(sql string, q Query) Result {
	tree, compiled, err := Compile(sql, q)
	if err != nil {
		return Result{Err: err}
	}
	rows, err := bridge.ReadAll(context.Background(), tree.Root.From)
	if err != nil {
		return Result{Err: err}
	}
	all := make([]int, len(rows.Cols))
	for i := range all {
		all[i] = i
	}
	batches := Batches(rows, all, rows.Len/7+2)
	r := Result{Columns: compiled.Columns}
	workers := []*exec.Worker{compiled.NewWorker(), compiled.NewWorker(), compiled.NewWorker()}
	if compiled.Blocking {
		r.Err = r.block(compiled, workers, batches, q.Zone)
		return r
	}
	for i := 0; i < len(batches) && r.Err == nil; i++ {
		var out *batch.Batch
		out, _, r.Err = workers[i%len(workers)].Apply(batches[i])
		r.Add(out, q.Zone)
	}
	r.Rows = r.Rows[min(int(compiled.Offset), len(r.Rows)):]
	if compiled.Limit >= 0 && len(r.Rows) >= int(compiled.Limit) {
		r.Rows, r.Err = r.Rows[:compiled.Limit], nil
	}
	return r
}

func (r *Result) block(compiled *exec.Plan, workers []*exec.Worker, batches []*batch.Batch, zone *time.Location) error {
	for i, b := range batches {
		if _, err := workers[i%len(workers)].Consume(b); err != nil {
			return err
		}
		// A worker that kept a reference would now give a wrong answer.
		for _, v := range b.Cols {
			clear(v.Data)
			clear(v.Ints)
		}
	}
	next, err := compiled.Finish(context.Background(), workers)
	for err == nil {
		var out *batch.Batch
		if out, err = next(); err == nil {
			r.Add(out, zone)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// Prepare binds a query and readies it on another executor.
func Prepare(ctx context.Context, executor bridge.Executor, sql string, q Query) (*plan.Query, bridge.Plan, error) {
	const defaultMemory = 1 << 30
	q.MaxMemory = cmp.Or(q.MaxMemory, defaultMemory)
	env := q.Env()
	env.Natives = executor.Natives(env.Memory)
	tree, err := Bind(ctx, sql, env)
	if err != nil {
		return nil, nil, err
	}
	prepared, err := executor.Prepare(ctx, &bridge.Query{Tree: tree, Env: env, MaxMemory: q.MaxMemory})
	return tree, prepared, err
}

// RunOn runs a query on another executor.
func RunOn(ctx context.Context, executor bridge.Executor, sql string, q Query) Result {
	tree, prepared, err := Prepare(ctx, executor, sql, q)
	if err != nil {
		return Result{Err: err}
	}
	defer prepared.Close()
	r := Result{Columns: tree.Columns}
	r.Err = prepared.Run(ctx, func(b *batch.Batch) error {
		r.Add(b, q.Zone)
		return nil
	})
	return r
}
