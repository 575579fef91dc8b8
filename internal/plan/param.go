package plan

import (
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/pgoid"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// ParamValue returns the argument of a parameter.
func ParamValue(e *sqlparse.Param, args []batch.Value) (batch.Value, error) {
	if e.Index >= len(args) {
		return batch.Value{}, sqlerr.InvalidArgument.New("parameter %d has no value", e.Index+1).WithCode("42P02").At(e.Pos)
	}
	return args[e.Index], nil
}

// argType returns the type of an argument, as exactly as its client has said.
func (env *Env) argType(i int) sqltype.Type {
	held := env.Args[i].Type
	if i >= len(env.ArgOIDs) {
		return sqltype.Type{Base: held}
	}
	if element, isArray := pgoid.Element(env.ArgOIDs[i]); isArray && held == batch.Text {
		return sqltype.OfPostgres(element).ArrayOf()
	}
	if known, ok := pgoid.Lookup(env.ArgOIDs[i]); ok && held == known.Held {
		return sqltype.OfPostgres(known)
	}
	return sqltype.Type{Base: held}
}

// parameter returns a constant. Its Index is the number of a parameter whose type is still to be found.
func (b *binder) parameter(e *sqlparse.Param) *Expr {
	v := checked(ParamValue(e, b.env.Args))
	if !b.env.Describing {
		return b.argument(v, b.env.argType(e.Index), e.Pos)
	}
	b.metTwice = b.metTwice || b.waiting[e.Index]
	t := b.params[e.Index]
	if t != sqltype.Any {
		return b.argument(batch.NullOf(t.Held()), t, e.Pos)
	}
	constant := b.given(batch.NullOf(batch.Unknown), e.Pos)
	b.waiting[e.Index], constant.Index = true, int32(e.Index+1)
	return constant
}

// argument takes an array as PostgreSQL's text. Any other text stays untyped.
func (b *binder) argument(v batch.Value, t sqltype.Type, pos int) *Expr {
	if b.env.cutsTimes() {
		v = v.CutToMicros()
	}
	e := b.given(v, pos)
	if t.Array {
		return b.convert(e, t)
	}
	if !e.Untyped {
		e.Type = t
	}
	return e
}

// awaitsType reports a parameter that is being described, and that no place has given a type.
func (e *Expr) awaitsType() bool { return e.Kind == Constant && e.Untyped && e.Index > 0 }

// inferParam notes the type that a parameter's place calls for.
func (b *binder) inferParam(e *Expr, t sqltype.Type) {
	if !e.awaitsType() || b.params[e.Index-1] != sqltype.Any {
		return
	}
	if t.IsReference() || t.Numbered {
		t = sqltype.Type{Base: batch.Text, Array: t.Array}
	}
	b.params[e.Index-1] = t.Unsized()
}
