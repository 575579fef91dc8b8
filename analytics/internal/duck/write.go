//go:build cgo

package duck

/*
#include <stdbool.h>
#include <stdint.h>

bool kafkasql_assign_string(void *vector, uint64_t row, const char *text, uint64_t length);
bool kafkasql_allow_nulls(void *vector);
*/
import "C"

import (
	"bytes"
	"encoding/binary"
	"math"
	"unsafe"

	api "github.com/duckdb/duckdb-go-bindings"

	"github.com/kafkasql/kafkasql/analytics/internal/storage"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

// maxInline is the longest string that lies within its vector.
const maxInline = 12

// infiniteDate is DuckDB's date infinity, and its negative -infinity.
const infiniteDate = math.MaxInt32

// stringEntry is duckdb_string_t. Past maxInline, the last 8 bytes are a pointer.
type stringEntry struct {
	length uint32
	inline [maxInline]byte
}

// stringWords is a stringEntry as it is written: the length with the first 4 bytes, and the rest.
type stringWords struct{ head, rest uint64 }

var storedTypes = map[string]api.Type{
	"BOOLEAN": api.TypeBoolean, "BIGINT": api.TypeBigInt, "DOUBLE": api.TypeDouble, "DATE": api.TypeDate,
	"INTERVAL": api.TypeInterval, "HUGEINT": api.TypeHugeInt, "BLOB": api.TypeBlob, "VARCHAR": api.TypeVarchar,
}

func logicalType(t sqltype.Type) api.LogicalType {
	if t.Precision > 0 {
		return api.CreateDecimalType(uint8(storage.Width(t)), uint8(t.Scale))
	}
	return api.CreateLogicalType(storedTypes[storage.Name(t)])
}

// errNoRoom is worded as DuckDB's own error for a vector that passes its memory_limit.
var errNoRoom = &Error{Text: "Out of Memory Error: no room for the values of a vector"}

// place is a vector from one of its rows on.
type place struct {
	vector api.Vector
	row    int
}

// values returns the memory of n rows.
func values[T any](p place, n int) []T {
	return unsafe.Slice((*T)(api.VectorGetData(p.vector)), p.row+n)[p.row:]
}

func anyTrue(flags []bool) bool {
	return bytes.IndexByte(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(flags))), len(flags)), 1) >= 0
}

// write puts the rows [from, to) of src at dst.
func write(dst place, t sqltype.Type, src *batch.Vector, from, to int) error {
	n, nulls := to-from, src.Nulls[from:to]
	if anyTrue(nulls) {
		if !C.kafkasql_allow_nulls(dst.vector.Ptr) {
			return errNoRoom
		}
		valid := unsafe.Slice((*uint64)(api.VectorGetValidity(dst.vector)), (dst.row+n+63)/64)
		for i, null := range nulls {
			if null {
				row := dst.row + i
				valid[row/64] &^= 1 << (row % 64)
			}
		}
	}
	if t.Precision > 0 {
		return writeDecimals(dst, t, src, from, to)
	}
	switch t.Held() {
	case batch.Boolean:
		for i, out := 0, values[bool](dst, n); i < n; i++ {
			out[i] = src.Ints[from+i] != 0
		}
	case batch.Bigint, batch.Time:
		copy(values[int64](dst, n), src.Ints[from:to])
	case batch.Double:
		copy(values[float64](dst, n), src.Floats[from:to])
	case batch.Date:
		out := values[int32](dst, n)
		for i, days := range src.Ints[from:to] {
			if !nulls[i] && (days <= -infiniteDate || days >= infiniteDate) {
				sign := src.Value(from + i).Infinite()
				if sign == 0 {
					return sqlerr.OutOfRange.New("a date is out of range")
				}
				days = int64(sign) * infiniteDate
			}
			out[i] = int32(days)
		}
	case batch.Timestamp, batch.TimestampTZ:
		for i, out := 0, values[int128](dst, n); i < n; i++ {
			out[i] = nanoseconds(src.Ints[from+i], src.Nanos[from+i])
		}
	case batch.Interval:
		for i, out := 0, values[batch.Span](dst, n); i < n; i++ {
			if nulls[i] {
				out[i] = batch.Span{}
				continue
			}
			span, err := batch.ParseSpan(src.Bytes(from + i))
			if err != nil {
				return err
			}
			out[i] = span
		}
	default:
		return writeStrings(dst, src, from, to)
	}
	return nil
}

// writeStrings gives the vector one copy of all the text, into which its long strings point.
func writeStrings(dst place, src *batch.Vector, from, to int) error {
	out, ends, first := values[stringWords](dst, to-from), src.Ends[from:to], 0
	if from > 0 {
		first = src.Ends[from-1]
	}
	var copied uint64
	start := first
	for i, end := range ends {
		length := end - start
		if length > maxInline && copied == 0 {
			first = start
			text := src.Data[first:ends[len(ends)-1]]
			if !C.kafkasql_assign_string(dst.vector.Ptr, C.uint64_t(dst.row+i), (*C.char)(unsafe.Pointer(&text[0])), C.uint64_t(len(text))) {
				return errNoRoom
			}
			copied = out[i].rest
		}
		// Whole words are read, so the last few strings need padding.
		text := src.Data[start:]
		if len(text) < maxInline {
			var padded [maxInline]byte
			copy(padded[:], text)
			text = padded[:]
		}
		head := uint64(binary.LittleEndian.Uint32(text)) & lowBytes(length)
		rest := copied + uint64(start-first)
		if length <= maxInline {
			rest = binary.LittleEndian.Uint64(text[4:]) & lowBytes(max(length-4, 0))
		}
		out[i] = stringWords{head: uint64(length) | head<<32, rest: rest}
		start = end
	}
	return nil
}

// lowBytes returns the mask of a word's first n bytes.
func lowBytes(n int) uint64 { return 1<<(8*uint(n)) - 1 }

func writeDecimals(dst place, t sqltype.Type, src *batch.Vector, from, to int) error {
	memory, end := api.VectorGetData(dst.vector), dst.row+to-from
	precision, scale, short := int(t.Precision), int(t.Scale), storage.Width(t) == storage.ShortDigits
	for i := range to - from {
		var unscaled int128
		if !src.Nulls[from+i] {
			text := src.Bytes(from + i)
			n, fits := parseShort(text, min(precision, storage.ShortDigits), scale)
			unscaled = widen(n)
			if !fits {
				unscaled, fits = parseUnscaled(text, precision, scale)
			}
			if !fits {
				return sqlerr.OutOfRange.New("%.60s does not fit DECIMAL(%d,%d)", text, t.Precision, t.Scale).
					WithHint("declare the column wider in a schema file")
			}
		}
		if short {
			unsafe.Slice((*int64)(memory), end)[dst.row+i] = int64(unscaled.low)
		} else {
			unsafe.Slice((*int128)(memory), end)[dst.row+i] = unscaled
		}
	}
	return nil
}
