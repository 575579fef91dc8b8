package plan

import (
	"bytes"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

func allConstant(list []*Expr) bool {
	return !slices.ContainsFunc(list, func(e *Expr) bool { return e.Kind != Constant })
}

// IsTrue reports that e is the constant true.
func (e *Expr) IsTrue() bool { return e.Kind == Constant && isTrue(*e.Value) }

// fold returns the constant that e comes to, or nil. One that fails is mostly left
// to fail when it is reached, as it may stand in a branch that is never taken.
func (b *binder) fold(e *Expr) (*Expr, error) {
	if e.volatile || e.Kind < Call || e.Kind > In || !allConstant(e.Args) {
		return nil, nil
	}
	v, err := b.compute(e)
	if err != nil {
		return nil, err
	}
	for _, arg := range e.Args {
		b.release(arg)
	}
	return b.constant(v, e.Type, int(e.Pos)), nil
}

func (b *binder) compute(e *Expr) (batch.Value, error) {
	args := mapped(e.Args, func(arg *Expr) batch.Value { return *arg.Value })
	if e.Kind == Call {
		return b.apply(e.Func, args...)
	}
	return combine(e, args), nil
}

func isNull(v batch.Value) bool { return v.Null }
func isTrue(v batch.Value) bool { return !v.Null && v.Int != 0 }

// combine gives the value of an And, Or, Case, Coalesce or In, from those of its arguments.
func combine(e *Expr, args []batch.Value) batch.Value {
	switch e.Kind {
	case In:
		found := batch.OfBool(!args[0].Null && e.More.Constants.Contains(args[0]))
		found.Null = args[0].Null
		return found
	case Case:
		for len(args) > 1 && !isTrue(args[0]) {
			args = args[2:]
		}
		return args[min(1, len(args)-1)]
	case Coalesce:
		for len(args) > 1 && args[0].Null {
			args = args[1:]
		}
		return args[0]
	}
	deciding := e.Kind == Or
	if slices.ContainsFunc(args, func(term batch.Value) bool { return !term.Null && isTrue(term) == deciding }) {
		return batch.OfBool(deciding)
	}
	if slices.ContainsFunc(args, isNull) {
		return batch.NullOf(batch.Boolean)
	}
	return batch.OfBool(!deciding)
}

// apply runs a function on values. The result is the caller's own.
func (b *binder) apply(f *function.Function, args ...batch.Value) (batch.Value, error) {
	if !f.SeesNulls && slices.ContainsFunc(args, isNull) {
		return batch.NullOf(f.Result.Held()), nil
	}
	defer b.calls.Forget()
	v, err := f.Run(&b.calls, args)
	if err == nil {
		err = b.askToFold(int64(len(v.Bytes)))
	}
	if err != nil {
		return batch.Value{}, err
	}
	v.Type, v.Bytes = f.Result.Held(), bytes.Clone(v.Bytes)
	return v, nil
}

func (b *binder) constant(v batch.Value, t sqltype.Type, pos int) *Expr {
	if v.Null {
		v = batch.Value{Null: true}
	}
	v.Type = t.Held()
	return b.add(&Expr{Kind: Constant, Type: t, Value: &v}, pos)
}

func (b *binder) null(t sqltype.Type, pos int) *Expr {
	return b.constant(batch.Value{Null: true}, t, pos)
}

func (b *binder) integer(n int64, pos int) *Expr {
	return b.constant(batch.OfInt(n), sqltype.Bigint, pos)
}

func (b *binder) text(s string, pos int) *Expr {
	return b.constant(batch.OfText(s), sqltype.Text, pos)
}

// given makes the constant of a literal or a parameter.
func (b *binder) given(v batch.Value, pos int) *Expr {
	e := b.constant(v, sqltype.Type{Base: sqltype.Type{Base: v.Type}.Held()}, pos)
	e.Untyped = v.Type == batch.Text || v.Type == batch.Unknown
	return e
}
