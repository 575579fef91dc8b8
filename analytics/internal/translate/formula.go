package translate

import (
	"fmt"
	"strconv"
	"sync"

	"github.com/kafkasql/kafkasql/analytics/internal/storage"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/exec"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

// formula is a scalar subtree on its way to Go. DuckDB supplies the values of its leaves.
type formula struct {
	*writer
	leaves plan.Set
	args   []value
	lets   int // how many are open
	bytes  int
}

// slot is a place among the arguments of a call into Go.
type slot struct {
	index int
	typ   sqltype.Type
}

// cross writes a scalar subtree as one call into Go.
func (w *writer) cross(e *plan.Expr) value {
	f := formula{writer: w}
	return f.call(f.withSlots(e))
}

// apply calls a function in Go.
func (w *writer) apply(fn *function.Function, args ...value) value {
	f := formula{writer: w, args: args}
	slots := make([]*plan.Expr, len(args))
	for i := range slots {
		slots[i] = f.slot(i)
	}
	return f.call(plan.NewCall(fn, slots...))
}

// spread calls a function in Go that gives a record. name only tells it from others.
func (w *writer) spread(name *function.Function, shape storage.Shape, run func(*batch.Batch, storage.Records) error, x value) string {
	index := w.formulas.Add(plan.NewCall(name))
	if index == len(w.Functions) {
		w.Functions = append(w.Functions, storage.Function{Args: []batch.Type{x.typ.Held()}, Shape: shape, Spread: run})
	}
	return fmt.Sprintf("%s(%d, %s)", shape.FunctionName(), index, x.sql)
}

// withSlots returns e with a slot in place of each operand that DuckDB works out.
func (f *formula) withSlots(e *plan.Expr) *plan.Expr {
	f.step()
	f.bytes += formulaBytes
	switch e.Kind {
	case plan.Constant:
		f.bytes += len(e.Value.Bytes)
		return e
	case plan.LetValue:
		if f.lets == 0 {
			fail(sqlerr.Unsupported.New("a volatile value cannot be compared in this way").WithHint("select it in a subquery first"))
		}
		return e
	case plan.Let:
		f.lets++
		defer func() { f.lets-- }()
	}
	return e.WithArgs(mapped(e.Args, f.operand)...)
}

func (f *formula) operand(e *plan.Expr) *plan.Expr {
	if !f.isLeaf(e) && (f.lets > 0 || !guards(e) && !f.isFixedArithmetic(e)) {
		return f.withSlots(e)
	}
	i := f.leaves.Add(e)
	if i == len(f.args) {
		f.args = append(f.args, f.expr(e))
	}
	return f.slot(i)
}

// isFixedArithmetic reports that e is work on fixed DECIMALs, which in DuckDB is much
// faster and cannot fail.
func (f *formula) isFixedArithmetic(e *plan.Expr) bool {
	isOther := func(e *plan.Expr) bool { return e.Kind != plan.Constant && isScalar(e) && !e.Type.Is(batch.Decimal) }
	if e.Kind != plan.Call || len(e.Args) != 2 || e.Weight() > maxNodes || e.Find(isOther) != nil {
		return false
	}
	return f.route(e).crossings == 0
}

// slot gives all formulas the same reference to a slot, so that equal ones are Equal.
func (f *formula) slot(i int) *plan.Expr {
	s := slot{i, f.args[i].typ.Plain()}
	if f.slots[s] == nil {
		f.slots[s] = plan.NewColumnRef(&plan.Column{Type: s.typ, Slot: i})
	}
	return f.slots[s]
}

// call has DuckDB call e, whose slots are the formula's arguments.
func (f *formula) call(e *plan.Expr) value {
	index := f.formulas.Add(e)
	if index == len(f.Functions) {
		f.keep(functionBytes + f.bytes)
		types := mapped(f.args, func(v value) batch.Type { return v.typ.Held() })
		runner := &planRunner{plan: exec.NewFormula(e, f.env)}
		f.Functions = append(f.Functions, storage.Function{Args: types, Apply: runner.run})
	}
	// The binder has worked out every constant, but for one that fails if it is reached.
	name := storage.FunctionName(e.Type.Held(), e.Volatile() || len(f.args) == 0)
	args := append([]value{{sql: strconv.Itoa(index)}}, f.args...)
	return typed(e.Type.Plain(), "%s(%s)", name, joined(args, ", "))
}

// planRunner runs a plan on whichever threads DuckDB calls it from.
type planRunner struct {
	plan *exec.Plan

	mu   sync.Mutex
	idle []*exec.Worker
}

func (r *planRunner) run(in *batch.Batch, use func(*batch.Vector) error) error {
	worker := r.take()
	defer r.put(worker)
	for row := 0; row < in.Len; {
		out, _, next, err := worker.Step(in, row)
		if err != nil {
			return err
		}
		if err := use(&out.Cols[0]); err != nil {
			return err
		}
		row = next
	}
	return nil
}

func (r *planRunner) take() *exec.Worker {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.idle) == 0 {
		return r.plan.NewWorker()
	}
	worker := r.idle[len(r.idle)-1]
	r.idle = r.idle[:len(r.idle)-1]
	return worker
}

func (r *planRunner) put(worker *exec.Worker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.idle = append(r.idle, worker)
}
