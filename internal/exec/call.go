package exec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

func (b *binder) function(e *sqlparse.Func) (*node, error) {
	name := functionName(e)
	if _, ok := aggregates[name]; ok && (len(e.Args) == 1 || e.Star && name == "count") {
		return b.aggregate(name, e)
	}
	switch {
	case e.Star || e.Distinct:
	case name == "coalesce" && len(e.Args) > 0, name == "nullif" && len(e.Args) == 2,
		(name == "greatest" || name == "least") && len(e.Args) > 0:
		return b.choice(name, e)
	case name == "date" && len(e.Args) == 1:
		return b.cast(&sqlparse.Cast{At: e.At, X: e.Args[0], Type: name})
	case function.Exists(name, len(e.Args)):
		return b.bindCall(name, e.Pos, e.Args...)
	}
	if known := Functions(); !slices.Contains(known, name) {
		return nil, needsAnalytics("function %s", name).Suggest(name, known)
	}
	return nil, needsAnalytics("function %s with these arguments", name)
}

// Functions lists the functions of this executor, sorted.
func Functions() []string {
	names := append(function.Names(), "coalesce", "nullif", "greatest", "least", "date")
	for name := range aggregates {
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.DeleteFunc(names, function.IsOperator)
}

func (b *binder) bindCall(name string, pos int, list ...sqlparse.Expr) (*node, error) {
	if !function.Exists(name, len(list)) {
		return nil, needsAnalytics("operator %s", name)
	}
	args, err := b.bindAll(list...)
	if err != nil {
		return nil, err
	}
	types := make([]batch.Type, len(args))
	for i, arg := range args {
		if !arg.untyped {
			types[i] = arg.typ
		}
	}
	o := function.Resolve(name, types)
	if o == nil {
		return nil, noSignature(name, args)
	}
	for i, arg := range args {
		want := o.Arg(i)
		if want == function.Any {
			want = arg.typ
		}
		if want == batch.Unknown {
			want = batch.Text
		}
		if args[i], err = b.convert(arg, want); err != nil {
			return nil, err
		}
	}
	return b.add(&node{
		kind: callNode, typ: o.Result, name: name, args: args, pos: pos,
		scalar: o.Run, seesNulls: o.SeesNulls, volatile: o.Volatile, kernel: kernelFor(name, o.Result, args),
	}), nil
}

func noSignature(name string, args []*node) error {
	types := make([]string, len(args))
	for i, arg := range args {
		types[i] = arg.typ.String()
	}
	what := fmt.Sprintf("function %s(%s)", name, strings.Join(types, ", "))
	if function.IsOperator(name) {
		what = "operator " + strings.ToUpper(name) + " for " + strings.Join(types[:min(2, len(types))], " and ")
	}
	err := sqlerr.TypeMismatch.New("there is no %s", what).WithCode("42883")
	switch args[0].typ {
	case batch.Bytea: // a cast would give its hex digits
		return err.WithHint("convert_from(x, 'UTF8') gives the text in a BYTEA")
	case batch.JSON:
		return err.WithHint("->> gives a JSON field as text, which can be cast")
	}
	return err.WithHint("add a cast, as in x::text or x::numeric")
}
