package batch

import (
	"math"
	"strings"
)

// infinite is the Int of the DATE, TIMESTAMP or TIMESTAMPTZ infinity, and its negative
// that of -infinity. It lies beyond all that a message can count, so comparing, sorting
// and grouping need no special case. Arithmetic must ask Infinite first.
const infinite = 1 << 62

// Infinity returns infinity for a sign of 1 and -infinity for -1, in a type that HasDate.
func Infinity(t Type, sign int) Value { return Value{Type: t, Int: int64(sign) * infinite} }

// Infinite returns 1 for the date or timestamp infinity, -1 for -infinity, and 0 for any other value.
func (v Value) Infinite() (sign int) {
	if v.Int != infinite && v.Int != -infinite || !v.Type.HasDate() {
		return 0
	}
	return int(v.Int / infinite)
}

// farthestSecond stands in for infinity where a time.Time is needed. It is in the year 5,881,580.
const farthestSecond = math.MaxInt32 * secondsPerDay

func (v Value) appendInfinity(dst []byte) []byte {
	if v.Int < 0 {
		dst = append(dst, '-')
	}
	return append(dst, "infinity"...)
}

// infinityNamed returns the sign of the infinity that text names, or 0.
func infinityNamed(text string) (sign int) {
	switch {
	case strings.EqualFold(strings.TrimPrefix(text, "+"), "infinity"):
		return 1
	case strings.EqualFold(text, "-infinity"):
		return -1
	}
	return 0
}
