// Package sqltype is the type of an expression, and the rules by which one type becomes another.
package sqltype

import (
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/pgoid"
	"github.com/kafkasql/kafkasql/schema"
)

// Type is the type of an expression.
type Type struct {
	Base batch.Type
	// Array makes it an array of the rest.
	Array bool
	// Numbered makes it a record of a value, x, and its place in an array, n.
	Numbered bool
	// Precision and Scale are set for a DECIMAL whose values all have that scale and fit.
	Precision, Scale int16
	// OID is a more exact PostgreSQL type than Base, such as int4 or regclass.
	OID uint32
	// Size is as in batch.Column.
	Size int32
}

// The plain types. Any is that of a string or NULL whose place will decide, and of
// an argument that may have any type.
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

// Of returns the type of a table's column.
func Of(c schema.Column) Type {
	switch {
	case c.Type == batch.Unknown:
		return Text
	case c.Type == batch.Decimal && c.Precision > 0:
		return Type{Base: batch.Decimal, Precision: int16(c.Precision), Scale: int16(c.Scale)}
	}
	return Type{Base: c.Type}
}

// OfPostgres returns the type that stands for one of PostgreSQL's.
func OfPostgres(known pgoid.Type) Type {
	if known == pgoid.For(known.Held) {
		return Type{Base: known.Held}
	}
	return Type{Base: known.Held, OID: known.OID}
}

// PostgresOID returns the type by which a client of the gateway knows t's values. That of a reference is text.
func (t Type) PostgresOID() uint32 {
	known, ok := pgoid.Lookup(t.OID)
	switch {
	case t.IsReference():
		known = pgoid.For(batch.Text)
	case !ok:
		known = pgoid.For(t.Base)
	}
	if t.Array {
		return known.Array
	}
	return known.OID
}

// Is reports whether t is a single value of the base type.
func (t Type) Is(base batch.Type) bool { return t.Base == base && t.Scalar() }

// Scalar reports whether t is neither an array nor a record.
func (t Type) Scalar() bool { return !t.Array && !t.Numbered }

// IsExact reports whether t is a BIGINT or a DECIMAL.
func (t Type) IsExact() bool { return t.Is(batch.Bigint) || t.Is(batch.Decimal) }

// Plain returns t without what only describes it: its numbers and its OID.
func (t Type) Plain() Type { return Type{Base: t.Base, Array: t.Array, Numbered: t.Numbered} }

// Unsized returns t without the numbers in numeric(10,2) or varchar(5).
func (t Type) Unsized() Type {
	t.Precision, t.Scale, t.Size = 0, 0, 0
	return t
}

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

// Held returns the type that holds t's values in a batch. An array or a record is
// there a JSON array of nulls and strings, each the Value.AppendText of an element.
func (t Type) Held() batch.Type {
	if !t.Scalar() || t.Base == batch.Unknown {
		return batch.Text
	}
	return t.Base
}

func (t Type) String() string {
	switch {
	case t.Array:
		return t.Element().String() + "[]"
	case t.Numbered:
		return "RECORD"
	}
	return t.Base.String()
}

// Promotes reports whether a value has another type, or is converted to it without a cast.
func Promotes(from, to Type) bool {
	return from.Array == to.Array && from.Numbered == to.Numbered && (from.Base == to.Base || batch.Promotes(from.Base, to.Base))
}
