package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/pgoid"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// specialForms are the functions that give back one of their arguments, or look at its type.
var specialForms = []string{"coalesce", "date", "greatest", "least", "nullif", "pg_typeof"}

// Functions lists the functions that are ours, sorted.
func Functions() []string {
	names := slices.Concat(function.Names(), specialForms, recordFunctions, []string{"unnest"})
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), function.IsOperator)
}

// function finds a call among the aggregates, the special forms, the catalog's
// functions, the registry's and DuckDB's, in that order.
func (b *binder) function(e *sqlparse.Func, s *scope) *Expr {
	name, pos := e.Name, e.Pos
	if strings.Contains(name, " ") {
		fail(unknownFunction(name, pos, nil))
	}
	switch {
	case e.Clauses != nil || function.IsAggregate(name):
		return b.aggregate(e, s)
	case isSet(name):
		return b.setInList(e, s)
	case b.env.Catalog != nil && trueTypeColumns[name] != "":
		return b.trueType(e, s)
	case isRecordFunction(name):
		fail(sqlerr.Syntax.New("%s can only stand in FROM", name).At(pos).WithHint("write %s(...) AS x(a int, b text)", name))
	}
	var own *function.Function
	if b.env.Catalog != nil {
		own = checked(b.env.Catalog.Function(b.ctx, name, len(e.Args)))
	}
	ours := own != nil || slices.Contains(specialForms, name) || function.Exists(name)
	if !ours && b.native(name, nil, pos).Aggregates {
		return b.aggregate(e, s)
	}
	args := b.exprs(e.Args, s)
	if own != nil {
		if own.Sets {
			b.setter = e
		}
		return b.callResolved(own, pos, args...)
	}
	if bound := b.specialForm(name, args, pos); bound != nil {
		return bound
	}
	if f := function.Resolve(name, typesOf(args)); f != nil {
		return b.callResolved(f, pos, args...)
	}
	if function.Takes(name, len(args)) && !slices.ContainsFunc(args, func(arg *Expr) bool { return arg.Type.Array }) {
		fail(noSignature(name, args, pos))
	}
	// DuckDB has more forms of some of ours, such as log(base, x).
	call := &Expr{Kind: Native, Args: args, More: &More{Name: name}, volatile: b.native(name, args, pos).Volatile}
	return b.nativeCall(call, pos)
}

// specialForm returns nil for any other call.
func (b *binder) specialForm(name string, args []*Expr, pos int) *Expr {
	switch {
	case len(args) == 0:
	case name == "coalesce":
		return b.add(&Expr{Kind: Coalesce, Type: b.unify(args, "COALESCE", pos), Args: args}, pos)
	case name == "greatest" || name == "least":
		refuseDoubted(name, pos, args...)
		return b.callExactly(function.Extreme(name, b.unify(args, strings.ToUpper(name), pos)), pos, args...)
	case name == "nullif" && len(args) == 2:
		return b.nullIf(args[0], args[1], pos)
	case name == "date" && len(args) == 1:
		return b.cast(args[0], sqlparse.TypeName{Name: name}, false, pos)
	case name == "pg_typeof" && len(args) == 1:
		t := args[0].Type
		known, _ := pgoid.Lookup(pgoid.Of(batch.Column{Type: t.Base, OID: t.OID}))
		if t.Array {
			known.SQLName += "[]"
		}
		return b.text(known.SQLName, pos)
	}
	return nil
}

// nullIf gives its first argument at the type at which the two are compared. PostgreSQL
// compares dates and times without a cast, so one of those keeps its own.
func (b *binder) nullIf(x, other *Expr, pos int) *Expr {
	t := comparedAs("=", pos, x, other)
	if t.Scalar() && (x.Untyped || !t.Base.HasDate() || t.Base == x.Type.Base) {
		return b.callExactly(function.NullIf(t), pos, b.convert(x, t), b.convert(other, t))
	}
	if !t.Scalar() {
		x = b.convert(x, t)
	}
	return b.once(x, func(x *Expr) *Expr {
		return b.add(&Expr{Kind: Case, Type: x.Type, Args: []*Expr{b.compare("=", x, other, pos), b.null(x.Type, pos), x}}, pos)
	})
}

// call binds an operator, or a function of the registry.
func (b *binder) call(name string, pos int, args ...*Expr) *Expr {
	f := function.Resolve(name, typesOf(args))
	if f == nil {
		fail(noSignature(name, args, pos))
	}
	return b.callResolved(f, pos, args...)
}

// callResolved converts the arguments to the types that f takes.
func (b *binder) callResolved(f *function.Function, pos int, args ...*Expr) *Expr {
	converted := make([]*Expr, len(args))
	for i, arg := range args {
		want := f.Arg(i)
		switch {
		case arg.Type.Array && arg.Type.IsReference() && (f.Name == "array_to_string" || f.Name == "to_json"):
			return b.call(f.Name, pos, slices.Concat(args[:i], []*Expr{b.convert(arg, sqltype.Texts)}, args[i+1:])...)
		case want != sqltype.Any:
		case arg.Type.Array && f.Result == sqltype.JSON:
			want = sqltype.JSON
		case arg.Untyped || !arg.Type.Scalar() || arg.Type.IsReference():
			want = sqltype.Text
		default:
			want = arg.Type
		}
		converted[i] = b.convert(arg, want)
	}
	return b.callExactly(f, pos, converted...)
}

func (b *binder) callExactly(f *function.Function, pos int, args ...*Expr) *Expr {
	return b.add(&Expr{Kind: Call, Type: f.Result, Func: f, Args: args}, pos)
}

func noSignature(name string, args []*Expr, pos int) *sqlerr.Error {
	const mostShown = 20
	types := mapped(args[:min(len(args), mostShown)], func(arg *Expr) string { return arg.Type.String() })
	what := "function " + name + "(" + strings.Join(types, ", ") + ")"
	if function.IsOperator(name) || name == notDistinct {
		what = "operator " + strings.ToUpper(name) + " for " + strings.Join(types[:min(2, len(types))], " and ")
	}
	err := sqlerr.TypeMismatch.New("there is no %s", what).WithCode("42883").At(pos)
	switch {
	case len(args) == 0:
		return err
	case firstDoubted(args) != nil:
		return withDoubt(err, args)
	case name == "like" && args[0].Type.Is(batch.Bytea):
		return err.WithHint("write the pattern as a literal, or as convert_to(pattern, 'UTF8')")
	case args[0].Type.Is(batch.Bytea): // a cast would give its hex digits
		return err.WithHint("encode(x, 'escape') gives any BYTEA as text, with bytes past ASCII in octal; convert_from(x, 'UTF8') gives one that holds text")
	case args[0].Type.Is(batch.JSON):
		return err.WithHint("->> gives a JSON field as text, which can be cast")
	case args[0].Type.Is(batch.Text) && slices.Contains([]string{"->", "->>", "#>", "#>>"}, name):
		return err.WithHint("if the text is JSON, cast it first: x::json %s ...", name)
	}
	return err.WithHint("add a cast, as in x::text or x::numeric")
}

func unknownFunction(name string, pos int, natives []string) error {
	return sqlerr.UnknownProcedure.New("function %s does not exist", name).At(pos).Suggest(name, append(Functions(), natives...))
}

// native finds one of DuckDB's functions. args are for the error, if the name is also ours.
func (b *binder) native(name string, args []*Expr, pos int) NativeFunction {
	ours := slices.Contains(specialForms, name) || function.Exists(name)
	if b.env.Natives == nil {
		if ours {
			fail(sqlerr.NeedsAnalytics.New("function %s with these arguments is not in the pure-Go executor", name).At(pos))
		}
		fail(sqlerr.NeedsAnalytics.New("function %s is not in the pure-Go executor", name).At(pos).Suggest(name, Functions()))
	}
	all := checked(b.env.Natives.Functions(b.ctx))
	found, ok := all[name]
	if !ok && ours {
		fail(noSignature(name, args, pos))
	}
	if !ok {
		fail(unknownFunction(name, pos, slices.Sorted(maps.Keys(all))))
	}
	return found
}

// nativeCall asks DuckDB for the type of a call.
func (b *binder) nativeCall(call *Expr, pos int) *Expr {
	args := slices.Clone(call.Args)
	for i, arg := range args {
		if arg.Untyped && arg.Kind != Constant {
			call.Args[i] = b.typed(arg)
		}
	}
	for i, arg := range args {
		if arg.Untyped && (arg.Index > 0 || arg.Kind != Constant) {
			call.Args[i] = b.guessParameter(call, i, pos)
		}
	}
	t, ok := b.nativeType(call, pos)
	if !ok {
		fail(noSignature(call.More.Name, call.Args, pos).WithHint("cast the arguments to the types that it takes"))
	}
	call.Type = t
	return b.add(call, pos)
}

func (b *binder) nativeType(call *Expr, pos int) (sqltype.Type, bool) {
	if slices.ContainsFunc(call.Args, func(arg *Expr) bool { return arg.Type.Numbered }) {
		return sqltype.Any, false
	}
	t, ok, err := b.env.Natives.ResultType(b.ctx, call.WithArgs(call.Args...))
	if err != nil {
		failAt(err, pos)
	}
	return t, ok
}

// guessParameter gives a parameter, or a column that has only been null, the first type that the function takes there.
func (b *binder) guessParameter(call *Expr, i, pos int) *Expr {
	trial := call.WithArgs(slices.Clone(call.Args)...)
	for _, t := range []sqltype.Type{sqltype.Text, sqltype.Double, sqltype.Bigint, sqltype.TimestampTZ, sqltype.Interval} {
		trial.Args[i] = b.null(t, pos)
		if _, ok := b.nativeType(trial, pos); ok {
			return b.convert(call.Args[i], t)
		}
	}
	return call.Args[i]
}
