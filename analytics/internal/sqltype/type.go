// Package sqltype says how each of our types is kept inside DuckDB.
//
// DuckDB's own types would lose things: its timestamps stop at microseconds,
// its decimals have one scale for a whole column, and its JSON rounds numbers.
// So times are counts of nanoseconds, JSON is text, and a DECIMAL is DuckDB's
// only when all its values have the same scale and fit in 38 digits.
package sqltype

import (
	"fmt"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
)

// The most digits of DuckDB's decimals in 64 and in 128 bits.
const (
	ShortDigits = 18
	MaxDigits   = 38
)

// Type is the type of an expression.
type Type struct {
	Base batch.Type
	// Precision and Scale are set for a fixed DECIMAL. Any other is loose, and
	// kept as its text.
	Precision, Scale int
	// OID is a more exact PostgreSQL type than Base, such as int4 or regclass.
	OID uint32
	// Array makes it an array of the above.
	Array bool
	// Numbered makes it a record of the above, x, and its place in an array, n.
	Numbered bool
}

// The plain types.
var (
	Any         = Type{}
	Boolean     = Type{Base: batch.Boolean}
	Bigint      = Type{Base: batch.Bigint}
	Double      = Type{Base: batch.Double}
	Decimal     = Type{Base: batch.Decimal}
	Text        = Type{Base: batch.Text}
	Bytea       = Type{Base: batch.Bytea}
	Date        = Type{Base: batch.Date}
	Timestamp   = Type{Base: batch.Timestamp}
	TimestampTZ = Type{Base: batch.TimestampTZ}
	JSON        = Type{Base: batch.JSON}
	Interval    = Type{Base: batch.Interval}
	Texts       = Type{Base: batch.Text, Array: true}
)

// Fixed returns the DECIMAL of a precision and scale, which is loose if DuckDB
// has none so wide.
func Fixed(precision, scale int) Type {
	if precision <= 0 || scale < 0 || max(precision, scale+1) > MaxDigits {
		return Decimal
	}
	// Without room for it, DuckDB would print no zero before the point.
	return Type{Base: batch.Decimal, Precision: max(precision, scale+1), Scale: scale}
}

// Of returns the type of a table's column.
func Of(c schema.Column) Type {
	switch c.Type {
	case batch.Decimal:
		return Fixed(c.Precision, c.Scale)
	case batch.Unknown:
		return Text
	}
	return Type{Base: c.Type}
}

// Is reports whether t is a single value of the base type.
func (t Type) Is(base batch.Type) bool { return t.Base == base && t.Scalar() }

// Scalar reports whether t is neither an array nor a record.
func (t Type) Scalar() bool { return !t.Array && !t.Numbered }

// Loose reports whether t is a DECIMAL kept as text, which DuckDB cannot compare.
func (t Type) Loose() bool { return t.Is(batch.Decimal) && t.Precision == 0 }

// IsExact reports whether t is a BIGINT or a DECIMAL.
func (t Type) IsExact() bool { return t.Is(batch.Bigint) || t.Is(batch.Decimal) }

// Element returns the type of an array's elements.
func (t Type) Element() Type {
	t.Array = false
	return t
}

// ArrayOf returns the type of an array of t.
func (t Type) ArrayOf() Type {
	t.Array = true
	return t
}

// Held returns the type that holds t's values in a batch. An array is there
// PostgreSQL's text of it.
func (t Type) Held() batch.Type {
	if t.Array || t.Base == batch.Unknown {
		return batch.Text
	}
	return t.Base
}

// Width returns the precision of a fixed DECIMAL inside DuckDB.
func (t Type) Width() int {
	if t.Precision <= ShortDigits {
		return ShortDigits
	}
	return MaxDigits
}

// Stored returns the name of the DuckDB type that keeps t.
func (t Type) Stored() string {
	switch {
	case t.Array:
		return t.Element().Stored() + "[]"
	case t.Precision > 0:
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Width(), t.Scale)
	}
	switch t.Base {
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
// that give t.
func FunctionName(t batch.Type) string {
	return "kafkasql_" + strings.ToLower(Type{Base: t}.Stored())
}

// ScanName is the table function inside DuckDB through which it reads our tables.
const ScanName = "kafkasql_scan"

func (t Type) String() string {
	if t.Array {
		return t.Base.String() + "[]"
	}
	return t.Base.String()
}

// Function is a scalar function of ours as DuckDB calls it. Apply is safe for
// concurrent use. Before it returns it passes its result to use, a run of rows at a time.
type Function struct {
	Args  []batch.Type
	Apply func(args *batch.Batch, use func(*batch.Vector) error) error
}
