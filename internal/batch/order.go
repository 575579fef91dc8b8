package batch

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
)

// Compare orders two values of one type, neither NULL, and gives -1, 0 or 1.
func Compare(x, y Value) int {
	switch {
	case x.Type == Double:
		return CompareFloats(x.Float, y.Float)
	case x.Type == Decimal:
		return CompareDecimals(x.Bytes, y.Bytes)
	case x.Type == Interval:
		return bytes.Compare(appendIntervalKey(nil, x.Bytes), appendIntervalKey(nil, y.Bytes))
	case x.Type.Storage() == InBytes:
		return bytes.Compare(x.Bytes, y.Bytes)
	case x.Int == y.Int:
		return cmp.Compare(x.Nanos, y.Nanos)
	}
	return cmp.Compare(x.Int, y.Int)
}

// CompareFloats puts NaN last, as PostgreSQL does. cmp.Compare puts it first.
func CompareFloats(x, y float64) int { return cmp.Compare(-y, -x) }

// splitDecimal returns the digits that matter, and a rank that orders numbers of
// different signs or with more and fewer digits before the point.
func splitDecimal(text []byte) (rank int, digits []byte) {
	negative := text[0] == '-'
	if negative {
		text = text[1:]
	}
	for len(text) > 0 && text[0] == '0' {
		text = text[1:]
	}
	whole := 0
	for whole < len(text) && text[whole] != '.' {
		whole++
	}
	for len(text) > whole && text[len(text)-1] <= '0' { // a zero, or the point
		text = text[:len(text)-1]
	}
	switch {
	case len(text) == 0:
		return 0, nil
	case negative:
		return -whole - 1, text
	}
	return whole + 1, text
}

// CompareDecimals is Compare for the digits of two DECIMALs.
func CompareDecimals(x, y []byte) int {
	rankX, x := splitDecimal(x)
	rankY, y := splitDecimal(y)
	switch {
	case rankX != rankY:
		return cmp.Compare(rankX, rankY)
	case rankX < 0:
		return bytes.Compare(y, x)
	}
	return bytes.Compare(x, y)
}

// The first byte of a value's key.
const (
	nullFirstTag = iota
	valueTag
	nullLastTag
)

// AppendKey appends bytes that are ordered as Compare orders row i, with NULL
// last. No key is the start of another, so keys can be joined.
func (v *Vector) AppendKey(dst []byte, i int) []byte {
	if v.Nulls[i] {
		return append(dst, nullLastTag)
	}
	dst = append(dst, valueTag)
	switch v.Type {
	case Boolean, Bigint, Date, Time:
		return appendIntKey(dst, v.Ints[i])
	case Timestamp, TimestampTZ:
		return binary.BigEndian.AppendUint32(appendIntKey(dst, v.Ints[i]), uint32(v.Nanos[i]))
	case Double:
		bits := int64(math.Float64bits(math.Abs(v.Floats[i])))
		if math.IsNaN(v.Floats[i]) {
			bits = math.MaxInt64
		} else if v.Floats[i] < 0 {
			bits = -bits
		}
		return appendIntKey(dst, bits)
	case Decimal:
		rank, digits := splitDecimal(v.Bytes(i))
		dst = append(append(binary.BigEndian.AppendUint32(dst, uint32(rank)^1<<31), digits...), 0)
		if rank < 0 {
			invert(dst[len(dst)-len(digits)-1:])
		}
		return dst
	case Interval:
		return appendIntervalKey(dst, v.Bytes(i))
	}
	text := v.Bytes(i)
	for zero := bytes.IndexByte(text, 0); zero >= 0; zero = bytes.IndexByte(text, 0) {
		dst, text = append(append(dst, text[:zero]...), 0, 1), text[zero+1:]
	}
	return append(append(dst, text...), 0, 0)
}

func appendIntKey(dst []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(n)^1<<63)
}

// appendIntervalKey takes a month as 30 days and a day as 24 hours.
func appendIntervalKey(dst, text []byte) []byte {
	span, _ := ParseSpan(text) // a batch holds only valid text
	days, micros := int64(span.Months)*daysPerMonth+int64(span.Days)+span.Micros/microsPerDay, span.Micros%microsPerDay
	if micros < 0 {
		days, micros = days-1, micros+microsPerDay
	}
	return appendIntKey(appendIntKey(dst, days), micros)
}

const daysPerMonth = 30

func invert(key []byte) {
	for i := range key {
		key[i] = ^key[i]
	}
}

// AppendSortKey is AppendKey for either direction, and for NULL at either end.
func (v *Vector) AppendSortKey(dst []byte, i int, desc, nullsFirst bool) []byte {
	start := len(dst)
	dst = v.AppendKey(dst, i)
	switch {
	case dst[start] == nullLastTag && nullsFirst:
		dst[start] = nullFirstTag
	case desc:
		invert(dst[start+1:])
	}
	return dst
}
