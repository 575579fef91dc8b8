package translate

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kafkasql/kafkasql/analytics/internal/storage"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

// Natives answers one statement's questions about DuckDB's own functions.
type Natives struct {
	Memory *memory.Account
	// Texts runs a small query of one VARCHAR.
	Texts func(context.Context, *Program) ([]string, error)

	probed map[string]string // the type that each probe found, or ""
}

// ResultType is that of plan.Natives.
func (n *Natives) ResultType(ctx context.Context, call *plan.Expr) (_ sqltype.Type, ok bool, err error) {
	w := newWriter(ctx, plan.Env{Memory: n.Memory}, n)
	defer w.meter.Note(0)
	defer sqlerr.Recover(&err)
	name, _ := w.signature(call)
	return w.fromNative("", name).typ.Plain(), name != "", nil
}

// signature returns the name of the type of a call, or "" if DuckDB takes no such
// arguments, and that of the integers that it takes.
func (w *writer) signature(call *plan.Expr) (result, integer string) {
	// Our integers are all BIGINT, which DuckDB does not narrow unasked.
	for _, integer := range []string{"BIGINT", "INTEGER"} {
		if result := w.probe(call, integer); result != "" {
			return result, integer
		}
	}
	return "", ""
}

// probe asks DuckDB for the type of a call, in which columns stand for all
// arguments but the constants.
func (w *writer) probe(call *plan.Expr, integer string) string {
	p := newWriter(w.ctx, w.env, w.natives)
	defer p.meter.Note(0)
	var args, columns []value
	for _, arg := range call.Args {
		if arg.Kind == plan.Constant && !arg.IsNull() {
			args = append(args, p.expr(arg))
			continue
		}
		args = append(args, typed(arg.Type.Plain(), "probe.c%d", len(columns)))
		columns = append(columns, stored(arg.Type.Plain(), "NULL"))
	}
	over := ""
	if call.Kind == plan.Windowed {
		over = " OVER ()"
	}
	p.SQL = fmt.Sprintf(`SELECT typeof("%s"(%s)%s) FROM (SELECT %s) AS probe`,
		call.More.Name, joined(p.nativeArgs(call, args, integer), ", "), over, selectList(columns))
	question := fmt.Sprintf("%s %q", p.SQL, p.Constants)
	if typ, known := w.natives.probed[question]; known {
		return typ
	}
	types, err := w.natives.Texts(w.ctx, &p.Program)
	if w.ctx.Err() != nil {
		fail(w.ctx.Err())
	}
	if errors.Is(err, sqlerr.Limit) {
		fail(plan.TooComplex())
	}
	if w.natives.probed == nil {
		w.natives.probed = map[string]string{}
	}
	typ := ""
	if err == nil && len(types) == 1 {
		typ = types[0]
	}
	w.natives.probed[question] = typ
	return typ
}

// nativeCall calls a function of DuckDB, scalar or not.
func (w *writer) nativeCall(call *plan.Expr, args []value, clauses aggregation) value {
	result, integer := w.signature(call)
	if result == "" {
		fail(sqlerr.Internal.New("DuckDB has lost its function %s", call.More.Name))
	}
	args = w.nativeArgs(call, args, integer)
	v := w.fromNative(clauses.of(`"`+call.More.Name+`"`, args...), result)
	// PostgreSQL gives NULL where DuckDB gives NaN for values that do not vary.
	for _, spread := range spreads[call.More.Name] {
		v = typed(v.typ, "(CASE WHEN %s <> 0 THEN %s END)", clauses.of(spread, args...), v.sql)
	}
	return v
}

// spreads gives the sums of squares that a statistic divides by.
var spreads = map[string][]string{"corr": {"regr_sxx", "regr_syy"}, "regr_slope": {"regr_sxx"}}

// nativeArgs leaves constants bare, so that they can become whichever type the function takes.
func (w *writer) nativeArgs(call *plan.Expr, args []value, integer string) []value {
	natives := make([]value, len(args))
	for i, v := range args {
		switch arg := call.Args[i]; {
		case arg.Untyped:
			natives[i].sql = w.literal(*arg.Value)
		case !v.typ.Is(batch.Bigint):
			natives[i].sql = w.native(v)
		case arg.Kind == plan.Constant && !arg.IsNull():
			natives[i].sql = "(" + w.literal(*arg.Value) + ")"
		default:
			natives[i].sql = "CAST(" + v.sql + " AS " + integer + ")"
		}
	}
	return natives
}

// native returns v as the type that DuckDB's own functions expect.
func (w *writer) native(v value) string {
	if v.typ.Array {
		return w.nativeList(v)
	}
	if v.typ.Base.HasDate() || v.typ.Base == batch.Time {
		v = w.ordinaryTime(v)
	}
	switch v.typ.Base {
	case batch.Decimal:
		return v.as(sqltype.Double).sql
	case batch.Time:
		return "CAST(make_timestamp(" + v.sql + " // 1000) AS TIME)"
	case batch.Timestamp:
		return "make_timestamp(CAST(" + v.sql + " // 1000 AS BIGINT))"
	case batch.TimestampTZ:
		w.UsesZone = true
		return "make_timestamptz(CAST(" + v.sql + " // 1000 AS BIGINT))"
	case batch.UUID:
		return "CAST(" + v.sql + " AS UUID)"
	}
	return v.sql
}

// ordinaryTime makes a date or time fail if DuckDB would get it wrong: it averages an
// infinity as if it were a day like any other, and takes 30:00:00 for 06:00:00.
func (w *writer) ordinaryTime(v value) value {
	if v.constant != nil && v.constant.Infinite() == 0 && !v.constant.OffClock() {
		return v
	}
	checked := w.apply(ordinaryTimes[v.typ.Base], v)
	if strings.Contains(v.sql, "(") {
		return checked
	}
	// A column may be written thrice, which spares its ordinary values the call into Go.
	test := "isfinite(%s)"
	switch v.typ.Base {
	case batch.Time:
		test = "%s BETWEEN 0 AND 86399999999999"
	case batch.Timestamp, batch.TimestampTZ:
		test = "%s BETWEEN -9223372036854775807000 AND 9223372036854775807000"
	}
	return typed(v.typ, "(CASE WHEN %s THEN %s ELSE %s END)", fmt.Sprintf(test, v.sql), v.sql, checked.sql)
}

var ordinaryTimes = func() map[batch.Type]*function.Function {
	checks := map[batch.Type]*function.Function{}
	for _, t := range []batch.Type{batch.Date, batch.Time, batch.Timestamp, batch.TimestampTZ} {
		checks[t] = helper("ordinary time", sqltype.Type{Base: t}, failUnlessOrdinary, sqltype.Type{Base: t})
	}
	return checks
}()

func failUnlessOrdinary(_ *function.Call, a []batch.Value) (batch.Value, error) {
	v, hint := a[0], "leave it out with isfinite"
	if v.OffClock() {
		hint = "cast it to interval"
	} else if v.Infinite() == 0 {
		return v, nil
	}
	return v, sqlerr.OutOfRange.New("DuckDB's functions and RANGE frames cannot take the %s %s", v.Type, v.AppendText(nil)).
		WithCode("22008").WithHint("%s", hint)
}

var nativeTypes = map[string]batch.Type{
	"BOOLEAN": batch.Boolean, "FLOAT": batch.Double, "DOUBLE": batch.Double, "BLOB": batch.Bytea,
	"TINYINT": batch.Bigint, "SMALLINT": batch.Bigint, "INTEGER": batch.Bigint, "BIGINT": batch.Bigint,
	"UTINYINT": batch.Bigint, "USMALLINT": batch.Bigint, "UINTEGER": batch.Bigint,
	"UBIGINT": batch.Decimal, "HUGEINT": batch.Decimal, "UHUGEINT": batch.Decimal, "BIGNUM": batch.Decimal,
	"DATE": batch.Date, "TIME": batch.Time, "INTERVAL": batch.Interval, "UUID": batch.UUID, "JSON": batch.JSON,
	"TIMESTAMP": batch.Timestamp, "TIMESTAMP_S": batch.Timestamp, "TIMESTAMP_MS": batch.Timestamp,
	"TIMESTAMP_NS": batch.Timestamp, "TIMESTAMP WITH TIME ZONE": batch.TimestampTZ,
}

// fromNative is the inverse of native, for SQL of the DuckDB type so named.
func (w *writer) fromNative(sql, name string) value {
	element, array := strings.CutSuffix(name, "[]")
	if strings.HasSuffix(element, "]") || strings.HasPrefix(name, "STRUCT") || strings.HasPrefix(name, "MAP") {
		return stored(sqltype.JSON, "to_json("+sql+")")
	}
	if array {
		list := transform(sql, func(entry string) string { return w.fromNative(entry, element).sql })
		return w.arrayOf(list, w.fromNative("", element).typ)
	}
	var precision, scale int
	if n, _ := fmt.Sscanf(name, "DECIMAL(%d,%d)", &precision, &scale); n == 2 {
		return stored(storage.Fixed(precision, scale), sql)
	}
	typ := sqltype.Type{Base: nativeTypes[name]}
	switch {
	case name == "TIMESTAMP_NS":
		return stored(typ, "epoch_ns("+sql+")")
	case typ.Base == batch.Time, typ.Base == batch.Timestamp, typ.Base == batch.TimestampTZ:
		w.UsesZone = w.UsesZone || typ.Base == batch.TimestampTZ
		return typed(typ, "(%s * 1000)", stored(typ, "epoch_us("+sql+")").sql)
	case typ.Base == batch.Unknown:
		typ = sqltype.Text
	}
	return stored(typ, sql)
}
