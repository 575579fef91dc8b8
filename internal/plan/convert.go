package plan

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/pgoid"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// typesOf has Any for what is untyped.
func typesOf(list []*Expr) []sqltype.Type {
	return mapped(list, func(e *Expr) sqltype.Type {
		if e.Untyped {
			return sqltype.Any
		}
		return e.Type
	})
}

// widest returns the type that all of a list promote to. If there is none, clash is the first that does not.
func widest(list []*Expr) (t sqltype.Type, clash *Expr) {
	for _, e := range list {
		switch {
		case e.Untyped:
		case t == sqltype.Any || !sqltype.Promotes(e.Type, t) && sqltype.Promotes(t, e.Type):
			t = e.Type
		case !sqltype.Promotes(e.Type, t):
			return t, e
		}
	}
	if t == sqltype.Any {
		return sqltype.Text, nil
	}
	t.OID = commonOID(list, t.Base)
	return t.Unsized(), nil
}

// commonOID returns the more exact type, such as int4, that all of a list fit, or 0.
func commonOID(list []*Expr, base batch.Type) (oid uint32) {
	isNarrowInt := func(oid uint32) bool { return oid == pgoid.Int2 || oid == pgoid.Int4 }
	first, hasSmall := true, false
	for _, e := range list {
		switch {
		case e.Untyped:
		case e.small:
			hasSmall = true
		case e.Type.Base != base:
			return 0
		case first:
			oid, first = e.Type.OID, false
		case isNarrowInt(oid) && isNarrowInt(e.Type.OID) && e.Type.OID != oid:
			oid = pgoid.Int4
		case e.Type.OID != oid:
			return 0
		}
	}
	if hasSmall && oid == pgoid.Int2 {
		return pgoid.Int4 // which such a number is to PostgreSQL
	}
	return oid
}

// common is widest where a clash is an error. what names the place.
func common(list []*Expr, what string, pos int) sqltype.Type {
	t, clash := widest(list)
	if clash != nil {
		fail(withDoubt(sqlerr.TypeMismatch.New("%s cannot match types %s and %s", what, t, clash.Type).At(pos).WithHint("cast one of them, as in x::text"), list))
	}
	return t
}

// unify converts a list in place to its common type.
func (b *binder) unify(list []*Expr, what string, pos int) sqltype.Type {
	t := common(list, what, pos)
	for i, e := range list {
		list[i] = b.convert(e, t)
	}
	return t
}

func checkPromotes(e *Expr, to sqltype.Type, what string) {
	if !e.Untyped && !sqltype.Promotes(e.Type, to) {
		fail(sqlerr.TypeMismatch.New("%s takes a %s, not %s", what, to, e.Type).At(int(e.Pos)))
	}
}

// need converts e, if PostgreSQL would do so unasked.
func (b *binder) need(e *Expr, to sqltype.Type, what string) *Expr {
	checkPromotes(e, to, what)
	return b.convert(e, to)
}

func needArray(e *Expr, what string) *Expr {
	if !e.Type.Array {
		fail(notAnArray(e, what))
	}
	return e
}

func notAnArray(e *Expr, what string) *sqlerr.Error {
	err := sqlerr.TypeMismatch.New("%s needs an array, not %s", what, e.Type).At(int(e.Pos))
	if e.Type.Is(batch.JSON) {
		return err.WithHint("for JSON use ->, json_array_elements or json_array_length")
	}
	return err
}

// typed makes TEXT of a string or NULL that nothing has given a type.
func (b *binder) typed(e *Expr) *Expr {
	if e.Untyped {
		return b.convert(e, sqltype.Text)
	}
	return e
}

// convert gives e the plain type of to. A string that does not fit fails at once.
func (b *binder) convert(e *Expr, to sqltype.Type) *Expr {
	pos := int(e.Pos)
	if e.Untyped && e.Kind != Constant {
		e = b.another(e, pos)
		e.Untyped = false
	}
	if !e.Untyped {
		for _, step := range b.steps(e.Type, to, pos) {
			e = b.callExactly(step, pos, e)
		}
		return e
	}
	b.inferParam(e, to)
	to = to.Unsized()
	if e.IsNull() {
		null := b.null(to, pos)
		null.onlyNull = e.onlyNull
		return null
	}
	v := b.applyAll(b.steps(sqltype.Text, to, pos), *e.Value, pos)
	b.release(e)
	return b.constant(v, to, pos)
}

func (b *binder) applyAll(steps []*function.Function, v batch.Value, pos int) batch.Value {
	for _, step := range steps {
		var err error
		v, err = b.apply(step, v)
		if err != nil {
			failAt(err, pos)
		}
	}
	return v
}

// steps returns the functions that make one type of another, in their order.
func (b *binder) steps(from, to sqltype.Type, pos int) []*function.Function {
	switch {
	case from.Plain() == to.Plain():
		return nil
	case from.Array && to.Array:
		return mapped(b.steps(from.Element(), to.Element(), pos), function.OnElements)
	case to.Array && to.Plain() != sqltype.Texts && (from.Is(batch.Text) || from.Is(batch.JSON)),
		from.Array && from.IsReference():
		return slices.Concat(b.steps(from, sqltype.Texts, pos), b.steps(sqltype.Texts, to, pos))
	case from.IsReference() && to.Is(batch.Text):
		return []*function.Function{checked(b.env.Catalog.Namer(b.ctx, from.OID))}
	case to.IsReference() && from.Is(batch.Text):
		return []*function.Function{checked(b.env.Catalog.Finder(b.ctx, to.OID))}
	}
	cast := function.Cast(from.Plain(), to.Plain())
	if cast == nil {
		fail(sqlerr.TypeMismatch.New("cannot cast type %s to %s", from, to).WithCode("42846").At(pos))
	}
	if b.env.cutsTimes() && from.Is(batch.Text) && to.Held().HasClock() {
		return []*function.Function{cast, function.CutToMicros(to.Plain())}
	}
	return []*function.Function{cast}
}

func checked[T any](value T, err error) T {
	if err != nil {
		fail(err)
	}
	return value
}

// target finds the type that a cast names, or that of its elements.
func (b *binder) target(to sqlparse.TypeName, pos int) function.Target {
	if kind := sqltype.ReferenceNamed(to.Name); kind != 0 && b.env.Catalog != nil {
		return function.Target{Name: to.Name, Type: sqltype.Type{Base: batch.Bigint, OID: kind}}
	}
	target, ok := function.TargetNamed(to.Name)
	if !ok {
		fail(sqlerr.Unsupported.New("there is no type %s to cast to", to.Name).WithCode("42704").At(pos))
	}
	return target
}

func (b *binder) castExpr(e *sqlparse.Cast, s *scope) *Expr {
	array, ok := e.X.(*sqlparse.Array)
	if !ok || array.Query != nil || !e.Type.Array || e.Try {
		return b.cast(b.expr(e.X, s), e.Type, e.Try, e.Pos)
	}
	// Each element is cast on its own, so they need no type in common.
	element := e.Type
	element.Array = false
	elements := b.list(array.Elements, s)
	for i, x := range elements {
		elements[i] = b.cast(x, element, false, e.Pos)
	}
	t := b.cast(b.given(batch.NullOf(batch.Unknown), e.Pos), e.Type, false, e.Pos).Type
	return b.arrayOf(elements, t.Element(), e.Pos)
}

// cast takes a node that stands nowhere else. With try, a value that does not fit is NULL.
func (b *binder) cast(e *Expr, to sqlparse.TypeName, try bool, pos int) *Expr {
	target := b.target(to, pos)
	t := target.Type
	t.Array = to.Array
	fit, err := target.Fit(to.Mods)
	if err != nil {
		failAt(err, pos)
	}
	switch {
	case e.Untyped && try:
		e = b.typed(e)
	case e.Untyped:
		e = b.convert(e, t)
	}
	steps := b.steps(e.Type, t, pos)
	if fit != nil && to.Array {
		steps = append(steps, function.OnElements(fit))
		t.OID, t.Size = fit.Result.OID, fit.Result.Size
	} else if fit != nil {
		steps, t = append(steps, fit), fit.Result
	}
	for _, step := range steps {
		if try {
			step = function.Try(step)
		}
		e = b.callExactly(step, pos, e)
	}
	e.Type, e.isCast, e.small = t, true, false
	return e
}
