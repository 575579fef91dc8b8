// Package storage says how each of our types is kept inside DuckDB.
//
// DuckDB's own types would lose things: its timestamps stop at microseconds,
// its decimals have one scale for a whole column, and its JSON rounds numbers.
// So times are counts of nanoseconds, and JSON and arrays are text. A DECIMAL is
// fixed, and DuckDB's own, only when all its values have the same scale and fit in
// 38 digits. Its type then has a Precision. Any other is loose, and kept as its text.
package storage

import (
	"fmt"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

// The most digits of DuckDB's decimals in 64 and in 128 bits.
const (
	ShortDigits = 18
	MaxDigits   = 38
)

// Fixed returns the DECIMAL of a precision and scale, which is loose if DuckDB
// has none so wide.
func Fixed(precision, scale int) sqltype.Type {
	if precision <= 0 || scale < 0 || max(precision, scale+1) > MaxDigits {
		return sqltype.Decimal
	}
	// Without room for it, DuckDB would print no zero before the point.
	return sqltype.Type{Base: batch.Decimal, Precision: int16(max(precision, scale+1)), Scale: int16(scale)}
}

// Of returns the type in which to keep the values of a declared type.
func Of(t sqltype.Type) sqltype.Type {
	if t.Is(batch.Decimal) {
		return Fixed(int(t.Precision), int(t.Scale))
	}
	return t.Plain()
}

// Loose reports whether t is a DECIMAL kept as text, which DuckDB cannot compare.
func Loose(t sqltype.Type) bool { return t.Is(batch.Decimal) && t.Precision == 0 }

// Width returns the precision of a fixed DECIMAL inside DuckDB.
func Width(t sqltype.Type) int {
	if t.Precision <= ShortDigits {
		return ShortDigits
	}
	return MaxDigits
}

// Name returns the name of the DuckDB type that keeps t.
func Name(t sqltype.Type) string {
	if t.Precision > 0 {
		return fmt.Sprintf("DECIMAL(%d,%d)", Width(t), t.Scale)
	}
	switch t.Held() {
	case batch.Boolean, batch.Bigint, batch.Double, batch.Date, batch.Interval:
		return t.Base.String()
	case batch.Time:
		return "BIGINT"
	case batch.Timestamp, batch.TimestampTZ:
		return "HUGEINT"
	case batch.Bytea:
		return "BLOB"
	default:
		return "VARCHAR"
	}
}

// FunctionName returns the function inside DuckDB through which it calls those of ours
// that give t. It calls a volatile one for each row, and never while it plans.
func FunctionName(t batch.Type, volatile bool) string {
	name := "kafkasql_" + strings.ToLower(Name(sqltype.Type{Base: t}))
	if volatile {
		return name + "_volatile"
	}
	return name
}

// ScanName is the table function inside DuckDB through which it reads our tables.
const ScanName = "kafkasql_scan"

// Function is a scalar function of ours as DuckDB calls it. Apply is safe for
// concurrent use. Before it returns it passes its result to use, a run of rows at a time.
type Function struct {
	Args  []batch.Type
	Apply func(args *batch.Batch, use func(*batch.Vector) error) error
	// Spread takes the place of Apply in a function of a Shape.
	Shape  Shape
	Spread func(args *batch.Batch, out Records) error
}
