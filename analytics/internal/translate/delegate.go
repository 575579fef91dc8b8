package translate

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/kafkasql/kafkasql/analytics/internal/pgfunc"
	"github.com/kafkasql/kafkasql/analytics/internal/sqltype"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// isLacking reports that the pure-Go executor does not have an operation.
func isLacking(err error) bool { return errors.Is(err, sqlerr.NeedsAnalytics) }

// delegate has the pure-Go executor type and evaluate one operation, which build
// makes of its operands. what tells it from every other operation.
func (t *translator) delegate(pos int, what string, args []value, build func([]sqlparse.Expr) sqlparse.Expr) (value, error) {
	if slices.ContainsFunc(args, func(v value) bool { return !v.typ.Scalar() }) {
		return value{}, sqlerr.NeedsAnalytics.New("an array")
	}
	f, op := newFormula(pos), &operation{what: what, args: args, build: build}
	v, err := t.evaluate(f, f.operation(op))
	// Only these can be long. DuckDB extracts a field once, however often it is used.
	if (v.typ.Is(batch.Text) || v.typ.Is(batch.Bytea)) && !isConstant(v) && what != "->>" {
		op.sql, op.calls, v.made = v.sql, f.calls, op
	}
	return v, err
}

// invoke has DuckDB call the function of ours that f identifies, or calls it now if
// it has no argument.
func (t *translator) invoke(f *formula, result sqltype.Type, args []value, run func(*batch.Batch, func(*batch.Vector) error) error) value {
	if len(args) == 0 {
		var folded value
		if err := run(&batch.Batch{Len: 1}, func(out *batch.Vector) error {
			folded = t.constant(out.Value(0))
			return nil
		}); err != nil && !t.unreachable {
			failAt(err, f.at.Pos)
		}
		if folded.constant == nil || folded.isNull() {
			return null(result)
		}
		folded.typ.OID = result.OID
		return folded
	}
	what := string(f.identity.Sum(nil))
	index, known := t.functions[what]
	if !known {
		t.keep(functionBytes + constantBytes*len(f.args) + f.textBytes)
		index = len(t.Functions)
		t.functions[what] = index
		types := mapped(args, func(v value) batch.Type { return v.typ.Held() })
		t.Functions = append(t.Functions, sqltype.Function{Args: types, Apply: run})
	}
	return typed(result, "%s(%d, %s)", sqltype.FunctionName(result.Base), index, joined(args, ", "))
}

// call checks the arguments of one of this package's functions, and applies it.
func (t *translator) call(f *pgfunc.Func, name string, pos int, args []value) value {
	if !f.Takes(len(args)) {
		fail(wrongArguments(name, args, pos))
	}
	args = slices.Clone(args)
	for i, v := range args {
		want := f.Args[min(i, len(f.Args)-1)]
		if want == sqltype.Any && v.typ.Array {
			v = t.toText(v, pos)
		}
		args[i] = t.need(v, want, name, pos)
	}
	return t.apply(f, pos, args...)
}

func wrongArguments(name string, args []value, pos int) *sqlerr.Error {
	types := mapped(args, func(v value) string { return v.typ.String() })
	return sqlerr.UnknownProcedure.New("function %s(%s) does not exist", name, strings.Join(types, ", ")).At(pos)
}

var results = sync.Pool{New: func() any { return &batch.Vector{} }}

// apply calls one of this package's functions a row at a time. Arrays of text
// travel as JSON.
func (t *translator) apply(f *pgfunc.Func, pos int, args ...value) value {
	var variables []value
	var places []int
	row, call := make([]batch.Value, len(args)), newFormula(pos)
	call.note(fmt.Sprintf("%p", f))
	for i, v := range args {
		call.note(v.typ.Held(), isConstant(v))
		if v.constant != nil {
			row[i] = *v.constant
			call.noteConstant(row[i])
			continue
		}
		if v.typ.Array {
			v = stored(sqltype.Text, "to_json("+v.sql+")")
		}
		variables, places = append(variables, v), append(places, i)
	}
	result := f.Result
	if result.Array {
		result = sqltype.Text
	}
	runner := &funcRunner{query: t.query, f: f, result: result.Base, row: row, places: places}
	runner.nullConstant = slices.ContainsFunc(args, value.isNull)
	runner.takesList = slices.ContainsFunc(args, func(v value) bool { return v.typ.Array || v.typ.Base == batch.JSON })
	v := t.invoke(call, result, variables, runner.run)
	if f.Result.Array {
		return typed(f.Result, `from_json(%s, '["VARCHAR"]')`, v.sql)
	}
	return v
}

// funcRunner calls one of this package's functions for each row.
type funcRunner struct {
	query  *bridge.Query
	f      *pgfunc.Func
	result batch.Type
	// row has the constant arguments, and places says where the others go.
	row                     []batch.Value
	places                  []int
	nullConstant, takesList bool
}

func (r *funcRunner) run(in *batch.Batch, use func(*batch.Vector) error) error {
	const partBytes = 1 << 20
	env, row := pgfunc.NewEnv(r.query.Zone, r.query.MaxMemory, r.query.Memory), slices.Clone(r.row)
	defer env.Close()
	out := results.Get().(*batch.Vector)
	out.Reset(r.result)
	for i := range in.Len {
		anyNull := r.nullConstant
		for c, place := range r.places {
			row[place] = in.Cols[c].Value(i)
			anyNull = anyNull || row[place].Null
		}
		if anyNull && !r.f.TakesNull {
			out.AppendNull()
			continue
		}
		if err := env.StartRow(row, r.takesList); err != nil {
			return err
		}
		x, err := r.f.Call(env, row)
		if err != nil {
			return err
		}
		out.Append(x)
		if len(out.Data) > partBytes && i < in.Len-1 {
			if err := use(out); err != nil {
				return err
			}
			out.Reset(r.result)
		}
	}
	if cap(out.Data) <= 2*partBytes {
		defer results.Put(out)
	}
	return use(out)
}
