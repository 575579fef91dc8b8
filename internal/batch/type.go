// Package batch holds the typed column batches in which rows travel from the
// decoders to the executors and on to the caller.
package batch

import "strings"

// Type is a SQL type.
type Type uint8

// The SQL types. The comment of each names where a Value or Vector keeps it.
const (
	Unknown     Type = iota // an untyped NULL, or a parameter not yet typed
	Boolean                 // Int, 0 or 1
	Bigint                  // Int
	Double                  // Float
	Decimal                 // Bytes: plain digits such as -12.50, never an exponent
	Text                    // Bytes: valid UTF-8
	Bytea                   // Bytes
	Date                    // Int: days since 1970-01-01; see Infinity
	Time                    // Int: nanoseconds since midnight; see LongestTime
	Timestamp               // Int: Unix seconds, and Nanos from 0 to 999,999,999
	TimestampTZ             // as Timestamp
	UUID                    // Bytes: the 36 lower-case characters
	JSON                    // Bytes: valid JSON text
	Interval                // Bytes: PostgreSQL's text; only expressions have this type
)

var typeNames = [...]string{
	"UNKNOWN", "BOOLEAN", "BIGINT", "DOUBLE", "DECIMAL", "TEXT", "BYTEA",
	"DATE", "TIME", "TIMESTAMP", "TIMESTAMPTZ", "UUID", "JSON", "INTERVAL",
}

func (t Type) String() string { return typeNames[t] }

// TypeNamed is the inverse of String, in any case.
func TypeNamed(name string) (Type, bool) {
	for t := Boolean; t <= Interval; t++ {
		if strings.EqualFold(name, typeNames[t]) {
			return t, true
		}
	}
	return Unknown, false
}

// IsNumber reports whether the type is BIGINT, DOUBLE or DECIMAL.
func (t Type) IsNumber() bool { return t == Bigint || t == Double || t == Decimal }

// HasDate reports whether the type is DATE, TIMESTAMP or TIMESTAMPTZ.
func (t Type) HasDate() bool { return t == Date || t == Timestamp || t == TimestampTZ }

// Widen returns the type that holds values of both types without loss. It is the
// one rule for a column whose values, versions or topics differ in type.
func Widen(a, b Type) Type {
	switch {
	case a == b || b == Unknown:
		return a
	case a == Unknown:
		return b
	case a.IsNumber() && b.IsNumber():
		return Decimal
	case a.HasDate() && b.HasDate():
		return max(a, b)
	}
	return Text
}

// Storage says which field of a Value or Vector holds a type.
type Storage uint8

// The kinds of storage.
const (
	InBytes Storage = iota
	InInt
	InFloat
	InIntAndNanos
)

// Storage returns where values of the type are kept.
func (t Type) Storage() Storage {
	switch t {
	case Boolean, Bigint, Date, Time:
		return InInt
	case Double:
		return InFloat
	case Timestamp, TimestampTZ:
		return InIntAndNanos
	default:
		return InBytes
	}
}

// Column describes a column of a result.
type Column struct {
	Name string
	Type Type
	// Precision and Scale are those of a declared DECIMAL, and 0 otherwise.
	Precision, Scale int
	// OID is the PostgreSQL type to report in place of Type's own, such as
	// int4 or an array in a catalog query. It is 0 for most columns.
	OID uint32
	// Size is PostgreSQL's type modifier plus one, where a cast such as varchar(5) or
	// timestamp(3) has given one, and 0 otherwise.
	Size int32
	// Origin is set in the gateway, for a column that is a table's.
	Origin Origin
}

// Origin is a column's place in PostgreSQL's catalog: its table's OID and its number there.
type Origin struct {
	Table  uint32
	Number int16
}

// Like reports that two columns are the same but for their origins, which a new field can move.
func (c Column) Like(other Column) bool {
	c.Origin = other.Origin
	return c == other
}
