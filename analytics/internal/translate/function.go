package translate

import (
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/analytics/internal/catalog"
	"github.com/kafkasql/kafkasql/analytics/internal/pgfunc"
	"github.com/kafkasql/kafkasql/analytics/internal/sqltype"
	"github.com/kafkasql/kafkasql/analytics/internal/syntax"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/pgoid"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// volatile functions give each row another value, so none is worked out early.
var volatile = map[string]bool{"random": true, "gen_random_uuid": true}

// isVolatile reports that v calls one of those, or of DuckDB's like them.
func isVolatile(v value) bool {
	return strings.Contains(v.sql, "random") || strings.Contains(v.sql, "uuidv")
}

// function finds a function among the special forms, the catalog's, this
// package's, the pure-Go executor's and DuckDB's, in that order.
func (t *translator) function(e *syntax.Expr, s *scope) value {
	name, pos := e.Text, e.Pos
	if c := e.Call; c.Over != nil || c.Star || c.Distinct || c.Filter != nil || c.OrderBy != nil || isAggregate(name) {
		return t.aggregate(e, s)
	}
	mark := len(s.ungrouped)
	args, decided := make([]value, len(e.Args)), false
	for i, arg := range e.Args {
		args[i] = t.unless(decided, func() value { return t.expr(arg, s) })
		decided = decided || name == "coalesce" && isConstant(args[i]) && !args[i].isNull()
	}
	if v, ok := t.specialForm(name, args, pos); ok {
		return v
	} else if v, ok := t.arrayFunction(name, args, pos); ok {
		return v
	} else if arrays := t.sets(name, args, pos); arrays != nil {
		return t.setInList(e, arrays, s)
	} else if f := t.ownFunction(name); f != nil && f.Takes(len(args)) {
		return t.call(f, name, pos, t.prepared(f, args, pos))
	}
	if !volatile[name] {
		v, err := t.execFunction(name, args, pos)
		if err == nil {
			return v
		} else if !isLacking(err) {
			failAt(err, pos)
		}
	}
	if t.nativeAggregates(name, args, pos) {
		// The arguments were translated too early to know.
		s.ungrouped = s.ungrouped[:mark]
		return t.aggregate(e, s)
	}
	return aggregation{translator: t, name: name, pos: pos}.nativeCall(args)
}

func (t *translator) execFunction(name string, args []value, pos int) (value, error) {
	return t.delegate(pos, name+"()", args, func(x []sqlparse.Expr) sqlparse.Expr {
		return &sqlparse.Func{At: sqlparse.At{Pos: pos}, Name: name, Args: x}
	})
}

func (t *translator) ownFunction(name string) *pgfunc.Func {
	if t.catalog != nil {
		f, err := t.catalog.Function(t.ctx, name)
		if err != nil {
			fail(err)
		} else if f != nil {
			return f
		}
	}
	return pgfunc.Lookup(name)
}

// prepared gives a function that builds JSON its arrays as JSON, and one that
// takes any type the names of objects in place of their OIDs.
func (t *translator) prepared(f *pgfunc.Func, args []value, pos int) []value {
	return mapped(args, func(v value) value {
		switch {
		case !f.Variadic || f.Args[len(f.Args)-1] != sqltype.Any:
		case v.typ.Array && f.Result == sqltype.JSON:
			return t.toJSON(v, pos)
		case catalog.IsReference(v.typ.OID):
			return t.toText(v, pos)
		}
		return v
	})
}

// specialForm translates the functions that give back one of their arguments,
// whatever its type, or look at that type.
func (t *translator) specialForm(name string, args []value, pos int) (v value, ok bool) {
	switch {
	case len(args) == 0:
		return v, false
	case name == "coalesce":
		args = t.unify(args, toShow, "COALESCE", pos)
		if i := slices.IndexFunc(args, func(v value) bool { return !v.isNull() }); i >= 0 && isConstant(args[i]) {
			return args[i], true
		}
		return typed(args[0].typ, "coalesce(%s)", joined(args, ", ")), true
	case name == "nullif" && len(args) == 2:
		equal := t.compare("=", args[0], args[1], pos)
		// As in PostgreSQL, the result has the type at which they were compared.
		if typ := t.common(args, toShow, "NULLIF", pos); args[0].untyped || typ.Base != args[0].typ.Base && !typ.Base.HasDate() {
			args[0] = t.coerce(args[0], typ, pos)
		}
		return typed(args[0].typ, "(CASE WHEN %s THEN NULL ELSE %s END)", equal.sql, args[0].sql), true
	case name == "greatest" || name == "least":
		args = t.unify(args, toShow, strings.ToUpper(name), pos)
		if args[0].typ.Loose() || args[0].typ.Is(batch.Interval) || allConstant(args) {
			v, err := t.execFunction(name, args, pos)
			return v, err == nil
		}
		return typed(args[0].typ, "%s(%s)", name, joined(args, ", ")), true
	case (name == "to_json" || name == "to_jsonb" || name == "array_to_json") && len(args) == 1:
		return t.toJSON(args[0], pos), true
	case name == "width_bucket" && !slices.ContainsFunc(args, func(v value) bool { return !v.typ.IsExact() }):
		return t.call(pgfunc.ExactBucket, name, pos, args), true
	case name == "pg_typeof" && len(args) == 1:
		typ, _ := pgoid.Lookup(pgoid.Of(batch.Column{Type: args[0].typ.Base, OID: args[0].typ.OID}))
		if args[0].typ.Array {
			typ.SQLName += "[]"
		}
		return t.text(typ.SQLName), true
	}
	return v, false
}
