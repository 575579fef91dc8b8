package translate

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"strconv"
	"sync"

	"github.com/kafkasql/kafkasql/analytics/internal/sqltype"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/exec"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// formula is an expression for the pure-Go executor while it is put together.
// Its constants become parameters, and the values that DuckDB supplies, columns.
type formula struct {
	at        sqlparse.At
	input     exec.Input
	variables []value
	columns   map[string]sqlparse.Expr // by the SQL of a variable
	args      []batch.Value
	params    map[int]int // from the index in args to value.param
	// identity tells the formula from every other, since DuckDB must see equal calls as equal.
	identity hash.Hash
	calls    int
	// textBytes is the length of its constants.
	textBytes int
}

// operation is how the pure-Go executor makes a value. A formula can then do that
// itself, a few rows at a time, where DuckDB would hold the texts of 2,048 rows.
type operation struct {
	sql   string // of the value, which may have been wrapped since
	what  string
	args  []value
	build func([]sqlparse.Expr) sqlparse.Expr
	calls int
}

// maxNestedCalls keeps a long chain from being compiled again at each link.
const maxNestedCalls = 16

func newFormula(pos int) *formula {
	return &formula{at: sqlparse.At{Pos: pos}, columns: map[string]sqlparse.Expr{}, params: map[int]int{}, identity: sha256.New()}
}

// note adds to the formula's identity.
func (f *formula) note(parts ...any) { fmt.Fprintln(f.identity, parts...) }

func (f *formula) noteConstant(x batch.Value) {
	text := x.AppendText(nil)
	f.note(x.Type, x.Null, len(text))
	f.identity.Write(text)
	f.textBytes += len(text)
}

func (f *formula) operation(op *operation) sqlparse.Expr {
	f.calls++
	f.note(op.what, len(op.args))
	return op.build(mapped(op.args, f.operand))
}

// operand takes a single value.
func (f *formula) operand(v value) sqlparse.Expr {
	f.note(v.typ.Held(), v.untyped)
	switch {
	case v.constant != nil:
		return f.constant(v)
	case v.made != nil && v.made.sql == v.sql && v.made.calls < maxNestedCalls:
		return f.operation(v.made)
	}
	key := v.typ.Held().String() + v.sql
	if f.columns[key] == nil || isVolatile(v) {
		name := sqlparse.Name{Text: "c" + strconv.Itoa(len(f.variables))}
		f.input.Columns = append(f.input.Columns, schema.Column{Name: name.Text, Type: v.typ.Held()})
		f.variables, f.columns[key] = append(f.variables, v), &sqlparse.Column{At: f.at, Parts: []sqlparse.Name{name}}
	}
	f.note(f.columns[key].(*sqlparse.Column).Parts[0].Text)
	return f.columns[key]
}

func (f *formula) constant(v value) sqlparse.Expr {
	f.noteConstant(*v.constant)
	var operand sqlparse.Expr = &sqlparse.Param{At: f.at, Index: len(f.args)}
	arg := *v.constant
	if v.untyped && arg.Null {
		arg.Type = batch.Unknown
	} else if !v.untyped && arg.Type == batch.Text {
		operand = &sqlparse.Cast{At: f.at, X: operand, Type: "text"}
	}
	if v.param > 0 {
		f.params[len(f.args)] = v.param
	}
	f.args = append(f.args, arg)
	return operand
}

// evaluate has the pure-Go executor type and evaluate e, which is made of f's operands.
func (t *translator) evaluate(f *formula, e sqlparse.Expr) (value, error) {
	env := exec.Env{
		Args: f.args, Describing: len(f.params) > 0,
		Now: t.query.Now, Zone: t.query.Zone, Memory: t.query.Memory, MaxMemory: t.query.MaxMemory,
	}
	selection := &sqlparse.Select{Items: []sqlparse.Item{{Expr: e}}}
	plan, err := exec.Compile(selection, f.input, env)
	if err == nil && env.Describing {
		for i, param := range f.params {
			if t.ParamTypes[param-1] == batch.Unknown {
				t.ParamTypes[param-1] = plan.ParamTypes[i]
			}
		}
		env.Describing = false
		plan, err = exec.Compile(selection, f.input, env)
	}
	if err != nil {
		return value{}, err
	}
	used := mapped(plan.Used, func(i int) value { return f.variables[i] })
	result := sqltype.Type{Base: sqltype.Type{Base: plan.Columns[0].Type}.Held()}
	runner := &planRunner{plan: plan}
	return t.invoke(f, result, used, runner.run), nil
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
