// Package translate writes a bound query as SQL for DuckDB.
//
// It leaves DuckDB the joining, grouping and sorting. Scalar work goes back to the
// pure-Go executor, so both give the same answers. The SQL holds no text of the
// user's but the names of allowed functions: tables are t1, t2, columns are c0, c1,
// and strings are parameters. It can name no file, setting or other table.
package translate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/analytics/internal/storage"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

const (
	maxHeight = 400
	maxBytes  = 256 << 20 // of all the SQL written, a nested part once for each level
	// Some forms repeat an operand, so nesting them multiplies the SQL. DuckDB cannot be
	// interrupted while it plans, so the SQL may not outgrow the tree.
	freeBytes, bytesPerStep = 512 << 10, 500
)

// What the parts of a statement hold, at most.
const (
	stepBytes     = 128
	functionBytes = 2 << 10
	formulaBytes  = 256 // for each node
	// groupingSetBytes is in DuckDB's plan, and does not show in the length of the SQL.
	groupingSetBytes = 16 << 10
	// uncountedBytes spares a catalog query the wait for the budget of the process.
	uncountedBytes = 4 << 20
)

// Program is a query for DuckDB.
type Program struct {
	SQL       string
	Constants []string
	Inputs    []*Input
	Functions []storage.Function
	// UsesZone is set when DuckDB itself works on a TIMESTAMPTZ.
	UsesZone bool
	// Size is the memory that the caller must charge for it.
	Size int64
}

// Input is a table that DuckDB reads from us. It has a Scan or Rows.
type Input struct {
	Scan   *plan.Scan
	Rows   *batch.Batch
	Names  []string
	Types  []sqltype.Type
	Latest *Latest // nil for any other table
	// Subjects, unless "", is a query for the tables that a table of the catalog must describe.
	Subjects string
}

type writer struct {
	Program
	ctx     context.Context
	env     plan.Env
	natives *Natives
	root    *plan.Select

	constants map[string]int // indexes in Constants
	formulas  plan.Set       // one for each of Functions: DuckDB must see equal calls as equal
	slots     map[slot]*plan.Expr
	routes    map[*plan.Expr]route
	// keys has what stands for each key of GROUP BY, and leaves has the expressions that Go cannot run.
	keys, leaves map[*plan.Expr]value
	aggregates   map[*plan.Select][]value // the columns that hold them
	scalarQuery  *plan.Select             // the last that was begun as the value of a subquery
	tables       map[*plan.Table]table
	ctes         map[*plan.CTE]relation
	elements     map[int]*elements        // by their index in Functions
	records      map[*plan.Expr]*elements // the outputs that are written as records
	firsts       map[*plan.Window]bool    // those of which only the first rows are kept
	names        int                      // tables named so far
	tested       map[*plan.Expr]bool      // the terms of a WHERE that its FROM has tested
	sampling     sampling
	samples      bool // the query has a table of the catalog that samples topics

	height, steps, bytes int
	held, kept           int64
	meter                memory.Meter
}

func newWriter(ctx context.Context, env plan.Env, natives *Natives) *writer {
	return &writer{
		ctx: ctx, env: env, natives: natives, meter: env.Memory.Working(plan.Planning),
		constants: map[string]int{}, slots: map[slot]*plan.Expr{}, routes: map[*plan.Expr]route{},
		keys: map[*plan.Expr]value{}, leaves: map[*plan.Expr]value{}, tested: map[*plan.Expr]bool{},
		elements: map[int]*elements{}, records: map[*plan.Expr]*elements{}, firsts: map[*plan.Window]bool{},
		tables: map[*plan.Table]table{}, ctes: map[*plan.CTE]relation{}, aggregates: map[*plan.Select][]value{},
	}
}

// Translate writes a query that was bound in env.
func Translate(ctx context.Context, q *plan.Query, env plan.Env, natives *Natives) (_ *Program, err error) {
	w := newWriter(ctx, env, natives)
	defer w.meter.Note(0)
	defer sqlerr.Recover(&err)
	w.root, w.samples = q.Root, slices.ContainsFunc(q.Scans, samples)
	w.SQL = w.selection(q.Root).sql
	w.planSampling()
	w.settleElements()
	// A copy lets go of the writer.
	program := w.Program
	// What is garbage now stays resident for a while.
	garbage := w.held - w.kept
	program.Size = max(w.kept+garbage/2-uncountedBytes, 0)
	return &program, nil
}

// fail gives up, as far as the nearest sqlerr.Recover.
func fail(err error) { panic(sqlerr.Failure{Err: err}) }

// hold counts memory that is needed until the query is written.
func (w *writer) hold(bytes int) {
	const step = 256 << 10
	w.held += int64(bytes)
	if size := w.held - uncountedBytes; size > w.meter.Size() {
		if err := w.meter.Set(size + step); err != nil {
			fail(err)
		}
	}
}

// keep is hold for memory that the Program needs too.
func (w *writer) keep(bytes int) {
	w.kept += int64(bytes)
	w.hold(bytes)
}

// step counts a part of the tree.
func (w *writer) step() {
	w.steps++
	w.hold(stepBytes)
	if w.steps%1024 == 0 && w.ctx.Err() != nil {
		fail(w.ctx.Err())
	}
}

// descend counts a level of the SQL, until the returned function is called.
func (w *writer) descend() func() {
	w.step()
	w.height++
	if w.height > maxHeight {
		fail(plan.TooComplex())
	}
	return func() { w.height-- }
}

// wrote counts the SQL of an expression or a query.
func (w *writer) wrote(sql string) {
	w.bytes += len(sql)
	w.hold(len(sql))
	if w.bytes > maxBytes || len(sql) > freeBytes+bytesPerStep*w.steps {
		fail(plan.TooComplex())
	}
}

// newName returns a name for a table.
func (w *writer) newName() string {
	w.names++
	return fmt.Sprint("t", w.names)
}

func mapped[T, U any](list []T, f func(T) U) []U {
	out := make([]U, len(list))
	for i, x := range list {
		out[i] = f(x)
	}
	return out
}

func joined(values []value, separator string) string {
	return strings.Join(mapped(values, func(v value) string { return v.sql }), separator)
}
