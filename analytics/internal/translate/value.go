package translate

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/analytics/internal/pgfunc"
	"github.com/kafkasql/kafkasql/analytics/internal/sqltype"
	"github.com/kafkasql/kafkasql/internal/batch"
)

// value is a translated expression. Its SQL can be an operand as it stands, and
// has the DuckDB type typ.Stored().
type value struct {
	sql string
	typ sqltype.Type

	constant *batch.Value
	// untyped marks a NULL, a string or a text parameter, which takes the type
	// that its context needs.
	untyped bool
	// param is one more than the index of a parameter whose type is to be found.
	param int
	// elements are those of an array written out.
	elements []value
	// made is set for a text that the pure-Go executor makes.
	made *operation

	name     string // of the result column
	weakName bool   // a cast around it would name the column instead
	declared bool   // the precision is the user's own, and worth reporting

	use     func()   // notes that a table's column is read
	origins []origin // the metadata columns that it is a copy of
	bounds  limits   // what holds of the messages where it is true
}

func typed(typ sqltype.Type, format string, args ...any) value {
	return value{sql: fmt.Sprintf(format, args...), typ: typ}
}

func boolean(format string, args ...any) value { return typed(sqltype.Boolean, format, args...) }

// stored casts SQL to the DuckDB type that keeps typ.
func stored(typ sqltype.Type, sql string) value {
	return typed(typ, "CAST(%s AS %s)", sql, typ.Stored())
}

func null(typ sqltype.Type) value {
	v := stored(typ, "NULL")
	v.constant = &batch.Value{Type: typ.Held(), Null: true}
	return v
}

func (v value) isNull() bool { return v.constant != nil && v.constant.Null }

func (t *translator) text(s string) value { return t.constant(batch.OfText(s)) }

func (t *translator) integer(n int) value { return t.constant(batch.OfInt(int64(n))) }

func (t *translator) untypedText(s string) value {
	v := t.text(s)
	v.untyped = true
	return v
}

// bind returns the parameter that stands for a string.
func (t *translator) bind(s string) string {
	i, known := t.constants[s]
	if !known {
		t.kept += int64(2 * len(s)) // DuckDB has a copy
		i = len(t.Constants)
		t.constants[s], t.Constants = i, append(t.Constants, s)
	}
	return "$c" + strconv.Itoa(i)
}

func (t *translator) constant(x batch.Value) value {
	typ := sqltype.Type{Base: x.Type}
	if x.Null {
		v := null(typ)
		v.untyped = x.Type == batch.Unknown
		return v
	}
	t.hold(constantCopies * len(x.Bytes))
	x.Bytes = bytes.Clone(x.Bytes)
	var sql string
	switch x.Type {
	case batch.Boolean, batch.Bigint, batch.Time:
		sql = strconv.FormatInt(x.Int, 10)
	case batch.Double:
		sql = "'" + strconv.FormatFloat(x.Float, 'g', -1, 64) + "'"
	case batch.Decimal:
		whole, fraction, _ := strings.Cut(strings.TrimPrefix(string(x.Bytes), "-"), ".")
		typ, sql = sqltype.Fixed(len(whole)+len(fraction), len(fraction)), "'"+string(x.Bytes)+"'"
	case batch.Date:
		sql = fmt.Sprintf("DATE '1970-01-01' + (%d)", x.Int)
	case batch.Timestamp, batch.TimestampTZ:
		sql = fmt.Sprintf("CAST(%d AS HUGEINT) * 1000000000 + %d", x.Int, x.Nanos)
	case batch.Interval:
		span, err := batch.ParseSpan(x.Bytes)
		if err != nil {
			fail(err)
		}
		sql = fmt.Sprintf("to_months(%d) + to_days(%d) + to_microseconds(%d)", span.Months, span.Days, span.Micros)
	case batch.Bytea:
		sql = fmt.Sprintf("from_hex('%x')", x.Bytes)
	default:
		sql = t.bind(string(x.Bytes))
	}
	v := stored(typ, sql)
	v.constant = &x
	return v
}

// key returns what DuckDB must compare, sort or group in v's place.
func (t *translator) key(v value) value {
	switch {
	case v.typ.Loose():
		return t.apply(pgfunc.DecimalKey, 0, v)
	case v.typ.Is(batch.Interval):
		// DuckDB misorders intervals whose parts differ in sign.
		months, days, micros := intervalParts(v)
		return typed(sqltype.Timestamp, "((CAST(%s AS HUGEINT) * 30 + %s) * 86400000000 + %s)", months.sql, days.sql, micros.sql)
	case v.typ.Array:
		return t.eachElement(v, t.key)
	}
	return v
}

func intervalParts(v value) (months, days, micros value) {
	return typed(sqltype.Bigint, "(year(%[1]s) * 12 + month(%[1]s))", v.sql), typed(sqltype.Bigint, "day(%s)", v.sql),
		typed(sqltype.Bigint, "((hour(%[1]s) * 60 + minute(%[1]s)) * 60000000 + microsecond(%[1]s))", v.sql)
}

// canonical returns v such that equal values are kept alike.
func (t *translator) canonical(v value) value {
	if v.typ.Loose() {
		return t.apply(pgfunc.TrimScale, 0, v)
	}
	return v
}

// native returns v as the type that DuckDB's own functions expect.
func (t *translator) native(v value) string {
	if v.typ.Array {
		return t.eachElement(v, func(e value) value {
			if sql := t.native(e); sql != e.sql {
				return value{sql: sql, typ: e.typ}
			}
			return e
		}).sql
	}
	// A bare constant can become whichever type the function takes.
	if v.isNull() && v.untyped {
		return "NULL"
	} else if v.untyped {
		return t.bind(string(v.constant.Bytes))
	}
	switch v.typ.Base {
	case batch.Bigint:
		if v.constant != nil && !v.isNull() {
			return fmt.Sprintf("(%d)", v.constant.Int)
		}
	case batch.Decimal:
		return t.coerce(v, sqltype.Double, 0).sql
	case batch.Time:
		return "CAST(make_timestamp(" + v.sql + " // 1000) AS TIME)"
	case batch.Timestamp:
		return "make_timestamp(CAST(" + v.sql + " // 1000 AS BIGINT))"
	case batch.TimestampTZ:
		t.UsesZone = true
		return "make_timestamptz(CAST(" + v.sql + " // 1000 AS BIGINT))"
	case batch.UUID:
		return "CAST(" + v.sql + " AS UUID)"
	}
	return v.sql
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
func (t *translator) fromNative(sql, name string) value {
	element, array := strings.CutSuffix(name, "[]")
	if strings.HasSuffix(element, "]") || strings.HasPrefix(name, "STRUCT") || strings.HasPrefix(name, "MAP") {
		return stored(sqltype.JSON, "to_json("+sql+")")
	}
	if array {
		return t.eachElement(value{sql: sql}, func(e value) value { return t.fromNative(e.sql, element) })
	}
	var precision, scale int
	if n, _ := fmt.Sscanf(name, "DECIMAL(%d,%d)", &precision, &scale); n == 2 {
		return stored(sqltype.Fixed(precision, scale), sql)
	}
	typ := sqltype.Type{Base: nativeTypes[name]}
	switch {
	case name == "TIMESTAMP_NS":
		return stored(typ, "epoch_ns("+sql+")")
	case typ.Base == batch.Time, typ.Base == batch.Timestamp, typ.Base == batch.TimestampTZ:
		t.UsesZone = t.UsesZone || typ.Base == batch.TimestampTZ
		return typed(typ, "(%s * 1000)", stored(typ, "epoch_us("+sql+")").sql)
	case typ.Base == batch.Unknown:
		typ = sqltype.Text
	}
	return stored(typ, sql)
}
