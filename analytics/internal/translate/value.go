package translate

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/analytics/internal/storage"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

const (
	bigintDigits = 19
	doubleDigits = 15 // that always survive a double
)

// value is a written expression. Its SQL can be an operand as it stands, and has
// the DuckDB type storage.Name(typ).
type value struct {
	sql      string
	typ      sqltype.Type
	constant *batch.Value
}

func typed(typ sqltype.Type, format string, args ...any) value {
	return value{sql: fmt.Sprintf(format, args...), typ: typ}
}

// stored casts SQL to the DuckDB type that keeps typ.
func stored(typ sqltype.Type, sql string) value {
	return value{sql: "CAST(" + sql + " AS " + storage.Name(typ) + ")", typ: typ}
}

func (v value) isNull() bool { return v.constant != nil && v.constant.Null }

// bind returns the parameter that stands for a string.
func (w *writer) bind(text []byte) string {
	i, known := w.constants[string(text)]
	if !known {
		w.keep(2 * len(text)) // DuckDB has a copy
		i = len(w.Constants)
		w.Constants = append(w.Constants, string(text))
		w.constants[w.Constants[i]] = i
	}
	return "$c" + strconv.Itoa(i)
}

// unwritten returns a constant without its SQL.
func unwritten(x *batch.Value, typ sqltype.Type) value {
	if !typ.Is(batch.Decimal) || x.Null {
		return value{typ: typ.Plain(), constant: x}
	}
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(string(x.Bytes), "-"), ".")
	return value{typ: storage.Fixed(len(whole)+len(fraction), len(fraction)), constant: x}
}

func (w *writer) constant(x batch.Value, typ sqltype.Type) value {
	v := unwritten(&x, typ)
	v.sql = stored(v.typ, w.literal(x)).sql
	return v
}

func (w *writer) literal(x batch.Value) string {
	if x.Null {
		return "NULL"
	}
	switch x.Type {
	case batch.Boolean, batch.Bigint, batch.Time:
		return strconv.FormatInt(x.Int, 10)
	case batch.Double:
		return "'" + strconv.FormatFloat(x.Float, 'g', -1, 64) + "'"
	case batch.Date:
		if x.Infinite() != 0 {
			return fmt.Sprintf("DATE '%s'", x.AppendText(nil))
		}
		return fmt.Sprintf("DATE '1970-01-01' + (%d)", x.Int)
	case batch.Timestamp, batch.TimestampTZ:
		return fmt.Sprintf("CAST(%d AS HUGEINT) * 1000000000 + %d", x.Int, x.Nanos)
	case batch.Interval:
		span, err := batch.ParseSpan(x.Bytes)
		if err != nil {
			fail(err)
		}
		return fmt.Sprintf("to_months(%d) + to_days(%d) + to_microseconds(%d)", span.Months, span.Days, span.Micros)
	case batch.Bytea:
		return "from_hex(" + w.bind(fmt.Appendf(nil, "%x", x.Bytes)) + ")"
	case batch.Decimal:
		if len(x.Bytes) <= storage.MaxDigits+len("-.") {
			return "'" + string(x.Bytes) + "'"
		}
	}
	return w.bind(x.Bytes)
}

// digits returns the most digits that an exact number has before its point and
// after it. ok is false for a loose DECIMAL.
func digits(t sqltype.Type) (whole, scale int, ok bool) {
	if t.Is(batch.Bigint) {
		return bigintDigits, 0, true
	}
	return int(t.Precision - t.Scale), int(t.Scale), t.Precision > 0
}

// purpose says whether values that meet will be shown, which keeps each
// DECIMAL's own scale, or only compared.
type purpose bool

const (
	toShow    purpose = true
	toCompare purpose = false
)

// common returns the type that keeps all of some values of one plain type.
func common(values []value, why purpose) sqltype.Type {
	if !values[0].typ.Is(batch.Decimal) {
		return values[0].typ
	}
	whole, scale := 0, -1
	for _, v := range values {
		if v.isNull() {
			continue
		}
		w, s, ok := digits(v.typ)
		if !ok || why == toShow && scale >= 0 && s != scale {
			return sqltype.Decimal
		}
		whole, scale = max(whole, w), max(scale, s)
	}
	return storage.Fixed(whole+scale, scale)
}

// unify gives values their common type.
func unify(values []value, why purpose) []value {
	typ := common(values, why)
	return mapped(values, func(v value) value { return v.as(typ) })
}

// as converts a value to a type that loses nothing of it, or an exact number to DOUBLE.
func (v value) as(to sqltype.Type) value {
	if to.Is(batch.Double) && v.typ.Precision > doubleDigits {
		// DuckDB's own cast of a long DECIMAL may miss the nearest double.
		v = v.as(sqltype.Decimal)
	}
	if storage.Name(v.typ) != storage.Name(to) {
		v.sql = stored(to, v.sql).sql
	}
	v.typ = to
	return v
}

// needsKey reports that DuckDB cannot compare the values of a type as they are kept.
func needsKey(t sqltype.Type) bool {
	return storage.Loose(t) || t.Is(batch.Interval) || t.Array && !t.Numbered
}

// key returns what DuckDB must compare, sort or group in v's place.
func (w *writer) key(v value) value {
	switch {
	case !needsKey(v.typ):
		return v
	case v.typ.Array:
		return w.apply(resolve("array key", v.typ), v)
	case v.typ.Is(batch.Interval):
		// DuckDB misorders intervals whose parts differ in sign.
		months, days, micros := intervalParts(v)
		return typed(sqltype.Timestamp, "((CAST(%s AS HUGEINT) * 30 + %s) * 86400000000 + %s)", months.sql, days.sql, micros.sql)
	}
	return w.apply(decimalKey, v)
}

func intervalParts(v value) (months, days, micros value) {
	return typed(sqltype.Bigint, "(year(%[1]s) * 12 + month(%[1]s))", v.sql), typed(sqltype.Bigint, "day(%s)", v.sql),
		typed(sqltype.Bigint, "((hour(%[1]s) * 60 + minute(%[1]s)) * 60000000 + microsecond(%[1]s))", v.sql)
}

// canonical returns v such that equal values are kept alike, for where no key can stand in.
func (w *writer) canonical(v value) value {
	switch {
	case storage.Loose(v.typ):
		return w.apply(resolve("trim_scale", sqltype.Decimal), v)
	case v.typ == sqltype.Decimal.ArrayOf():
		return w.apply(function.OnElements(resolve("trim_scale", sqltype.Decimal)), v)
	}
	return v
}

// resolve finds a function that is known to exist.
func resolve(name string, args ...sqltype.Type) *function.Function {
	return function.Resolve(name, mapped(args, sqltype.Type.Plain))
}
