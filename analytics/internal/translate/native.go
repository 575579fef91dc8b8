package translate

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/analytics/internal/pgfunc"
	"github.com/kafkasql/kafkasql/analytics/internal/sqltype"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// nativeAggregates reports whether a function of DuckDB aggregates. It fails
// unless a query may call it.
func (t *translator) nativeAggregates(name string, args []value, pos int) bool {
	allowed, err := t.engine.Functions(t.ctx)
	if err != nil {
		fail(err)
	}
	aggregates, ok := allowed[name]
	if t.ownFunction(name) != nil {
		fail(wrongArguments(name, args, pos))
	} else if !ok {
		known := append(slices.Sorted(maps.Keys(allowed)), pgfunc.Names()...)
		fail(sqlerr.UnknownProcedure.New("function %s does not exist", name).At(pos).Suggest(name, known))
	}
	return aggregates
}

// nativeCall calls a function of DuckDB, scalar or not, and asks it for the
// result's type.
func (a aggregation) nativeCall(args []value) value {
	args = slices.Clone(args)
	for i, v := range args {
		if v.typ.Numbered {
			fail(wrongArguments(a.name, args, a.pos))
		} else if v.param > 0 {
			args[i] = a.guessParameter(args, i)
		}
	}
	// Our integers are all BIGINT, which DuckDB does not narrow unasked.
	for _, integer := range []string{"BIGINT", "INTEGER"} {
		if typ, ok := a.probe(args, integer); ok {
			return a.fromNative(a.of(`"`+a.name+`"`, a.natives(args, integer)...), typ)
		}
	}
	fail(wrongArguments(a.name, args, a.pos).WithHint("cast the arguments to the types that it takes"))
	return value{}
}

// guessParameter gives a parameter the first type that the function takes there.
func (a aggregation) guessParameter(args []value, i int) value {
	trial := slices.Clone(args)
	for _, typ := range []sqltype.Type{sqltype.Text, sqltype.Double, sqltype.Bigint, sqltype.TimestampTZ, sqltype.Interval} {
		trial[i] = null(typ)
		if _, ok := a.probe(trial, "INTEGER"); ok {
			return a.coerce(args[i], typ, a.pos)
		}
	}
	return args[i]
}

func (t *translator) natives(args []value, integer string) []value {
	return mapped(args, func(v value) value {
		if v.typ.Is(batch.Bigint) && (v.constant == nil || v.isNull()) {
			return value{sql: "CAST(" + v.sql + " AS " + integer + ")"}
		}
		return value{sql: t.native(v)}
	})
}

// probe asks DuckDB for the type of a call, in which columns stand for all
// arguments but the constants.
func (a aggregation) probe(args []value, integer string) (typ string, ok bool) {
	columns, standIns := []value{a.integer(1)}, slices.Clone(args)
	for i, v := range args {
		if v.constant == nil && (v.elements == nil || !allConstant(v.elements)) || v.isNull() && !v.untyped {
			standIns[i], columns = typed(v.typ, "probe.c%d", len(columns)), append(columns, null(v.typ))
		}
	}
	over := ""
	if strings.Contains(a.tail, " OVER (") {
		over = " OVER ()"
	}
	sql := fmt.Sprintf(`SELECT typeof("%s"(%s)%s) FROM (SELECT %s) AS probe`,
		a.name, joined(a.natives(standIns, integer), ", "), over, selectList(columns))
	if typ, known := a.probed[sql]; known {
		return typ, typ != ""
	}
	typ, err := a.engine.Text(a.ctx, sql, a.Constants)
	if a.ctx.Err() != nil {
		fail(a.ctx.Err())
	}
	if errors.Is(err, sqlerr.Limit) {
		fail(tooComplex(a.pos))
	}
	a.hold(len(sql))
	a.probed[sql] = typ
	return typ, err == nil
}
