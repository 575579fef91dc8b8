package schema

import (
	"math/bits"

	"github.com/kafkasql/kafkasql/internal/batch"
)

// Kinds is a set of the kinds of value that a field has had. Each type is a kind, and
// JSON is that of an array.
type Kinds uint32

// The kinds that are no type.
const (
	// WideInteger is a BIGINT that a DOUBLE would change.
	WideInteger Kinds = 1 << (16 + iota)
	// NotFinite is NaN or an infinity, and NotFiniteWord one of those in a JSON string.
	NotFinite
	NotFiniteWord
	// Blank is text of only white space, in a format where that fits every type.
	Blank
	// Object has its fields as columns, and Map has too many for that.
	Object
	Map
	// Apart marks a field whose dotted name another has too, which then has its own column.
	Apart

	// Numbers are the kinds of finite number.
	Numbers = 1<<batch.Bigint | 1<<batch.Double | 1<<batch.Decimal | WideInteger
	// Nested are the kinds that a JSON column holds.
	Nested = 1<<batch.JSON | Object | Map
)

// KindOf returns the kind that a type is.
func KindOf(t batch.Type) Kinds { return 1 << t }

// Has reports that a type is among the kinds.
func (k Kinds) Has(t batch.Type) bool { return k&KindOf(t) != 0 }

// Only returns the type that is the only kind, or else Unknown.
func (k Kinds) Only() batch.Type {
	if bits.OnesCount32(uint32(k)) != 1 || k >= WideInteger {
		return batch.Unknown
	}
	return batch.Type(bits.TrailingZeros32(uint32(k)))
}
