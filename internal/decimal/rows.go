package decimal

import (
	"encoding/binary"
	"math/bits"
)

// ParseRows reads some rows of a vector's text into digits and scales. It reports
// false if one has more than SmallDigits, or is a zero with a sign.
func ParseRows(data []byte, ends []int, rows []int32, digits []int64, scales []int32) bool {
	for _, i := range rows {
		start, end := 0, ends[i]
		if i > 0 {
			start = ends[i-1]
		}
		var negative int
		if data[start] == '-' {
			negative = 1
		}
		var n int64
		var scale int
		switch size := end - start - negative; {
		case size <= 8 && end >= 8:
			// Prices differ in length, and a loop over their digits would end where it
			// was not expected. In the word, the last digit is the highest byte.
			const ones = 0x0101010101010101
			word := (binary.LittleEndian.Uint64(data[end-8:end]) ^ '0'*ones) & (^uint64(0) << (uint(64-8*size) & 63))
			point := word >> 4 & ones // only '.' ^ '0' has that bit
			var before uint64
			if point != 0 {
				before = point<<8 - 1
			}
			word = word&^before | word<<8&before
			scale = (63 - bits.TrailingZeros64(point|1<<63)) >> 3
			word = word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
			word = word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
			n = int64(word * (10000<<32 + 1) >> 32)
		default:
			n, scale = parseDigits(data[start+negative : end])
			if size-min(scale, 1) > SmallDigits {
				return false
			}
		}
		if n < int64(negative) {
			return false
		}
		digits[i], scales[i] = n^-int64(negative)+int64(negative), int32(scale)
	}
	return true
}
