// Package pgoid maps our types to PostgreSQL's, so that the wire protocol and
// the catalog tables describe a column in the same way.
package pgoid

import "github.com/kafkasql/kafkasql/internal/batch"

// The OIDs of PostgreSQL's built-in types.
const (
	Bool        uint32 = 16
	Bytea       uint32 = 17
	Char        uint32 = 18
	Name        uint32 = 19
	Int8        uint32 = 20
	Int2        uint32 = 21
	Int4        uint32 = 23
	RegProc     uint32 = 24
	Text        uint32 = 25
	OID         uint32 = 26
	JSON        uint32 = 114
	XML         uint32 = 142
	Float4      uint32 = 700
	Float8      uint32 = 701
	Unknown     uint32 = 705
	BPChar      uint32 = 1042
	Varchar     uint32 = 1043
	Date        uint32 = 1082
	Time        uint32 = 1083
	Timestamp   uint32 = 1114
	TimestampTZ uint32 = 1184
	Interval    uint32 = 1186
	Numeric     uint32 = 1700
	UUID        uint32 = 2950
	JSONB       uint32 = 3802
)

// Type is what pg_type says of a built-in type.
type Type struct {
	OID, Array uint32
	// Name is pg_type's, such as int8, and SQLName is format_type's, such as bigint.
	Name, SQLName string
	// Size is in bytes, and -1 when it varies.
	Size     int16
	Category byte
	// Held is our type that holds its values.
	Held batch.Type
}

// Types lists the types that we know. The first to hold one of ours stands for it.
var Types = []Type{
	{Bool, 1000, "bool", "boolean", 1, 'B', batch.Boolean},
	{Int8, 1016, "int8", "bigint", 8, 'N', batch.Bigint},
	{Float8, 1022, "float8", "double precision", 8, 'N', batch.Double},
	{Numeric, 1231, "numeric", "numeric", -1, 'N', batch.Decimal},
	{Text, 1009, "text", "text", -1, 'S', batch.Text},
	{Bytea, 1001, "bytea", "bytea", -1, 'U', batch.Bytea},
	{Date, 1182, "date", "date", 4, 'D', batch.Date},
	{Time, 1183, "time", "time without time zone", 8, 'D', batch.Time},
	{Timestamp, 1115, "timestamp", "timestamp without time zone", 8, 'D', batch.Timestamp},
	{TimestampTZ, 1185, "timestamptz", "timestamp with time zone", 8, 'D', batch.TimestampTZ},
	{UUID, 2951, "uuid", "uuid", 16, 'U', batch.UUID},
	{JSON, 199, "json", "json", -1, 'U', batch.JSON},
	{Interval, 1187, "interval", "interval", 16, 'T', batch.Interval},
	{Char, 1002, "char", `"char"`, 1, 'Z', batch.Text},
	{Name, 1003, "name", "name", 64, 'S', batch.Text},
	{Int2, 1005, "int2", "smallint", 2, 'N', batch.Bigint},
	{Int4, 1007, "int4", "integer", 4, 'N', batch.Bigint},
	{OID, 1028, "oid", "oid", 4, 'N', batch.Bigint},
	{Float4, 1021, "float4", "real", 4, 'N', batch.Double},
	{BPChar, 1014, "bpchar", "character", -1, 'S', batch.Text},
	{Varchar, 1015, "varchar", "character varying", -1, 'S', batch.Text},
	{JSONB, 3807, "jsonb", "jsonb", -1, 'U', batch.JSON},
}

// Lookup returns the type with an OID.
func Lookup(oid uint32) (Type, bool) {
	for _, t := range Types {
		if t.OID == oid {
			return t, true
		}
	}
	return Type{}, false
}

// Held returns our type that holds the values of a PostgreSQL type. That is
// Text for an array, or for any other that we lack.
func Held(oid uint32) batch.Type {
	if t, ok := Lookup(oid); ok {
		return t.Held
	}
	return batch.Text
}

// Element returns the type of an array's elements.
func Element(array uint32) (Type, bool) {
	for _, t := range Types {
		if t.Array == array {
			return t, true
		}
	}
	return Type{}, false
}

// For returns the type that stands for one of ours. Unknown is text.
func For(held batch.Type) Type {
	for _, t := range Types {
		if t.Held == held {
			return t
		}
	}
	return For(batch.Text)
}

// Of returns the OID to report for a column of a result.
func Of(c batch.Column) uint32 {
	if c.OID != 0 {
		return c.OID
	}
	return For(c.Type).OID
}

// Modifier returns the type modifier of a DECIMAL, which is -1 without a precision.
func Modifier(precision, scale int) int32 {
	if precision == 0 {
		return -1
	}
	return int32(precision<<16|scale) + 4
}

// LengthModifier returns the type modifier of a varchar or a char, or -1 past the longest that PostgreSQL has.
func LengthModifier(length int) int32 {
	const longest = 10 << 20
	if length > longest {
		return -1
	}
	return int32(length) + 4
}

// ModifierOf returns the type modifier to report for a column of a result.
func ModifierOf(c batch.Column) int32 {
	if c.Size > 0 {
		return c.Size - 1
	}
	return Modifier(c.Precision, c.Scale)
}
