package exec

import (
	"bytes"
	"encoding/binary"
	"unsafe"
)

// A loop that asks of each row whether it is skipped spends its time on wrong
// guesses. So costly work runs over a list of rows, which is made without a branch.

// firstRows lists all the rows of a batch of the usual size.
var firstRows = sequence(4096)

func sequence(n int) []int32 {
	rows := make([]int32, n)
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}

// asBytes lets the bytes package, which takes many at a time, look at flags.
func asBytes(flags []bool) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(flags))), len(flags))
}

func anySet(flags []bool) bool { return bytes.IndexByte(asBytes(flags), 1) >= 0 }

func countUnset(flags []bool) int { return bytes.Count(asBytes(flags), []byte{0}) }

// rowList is memory for a list of rows. A list that it returns must not be changed,
// and holds until its next use.
type rowList []int32

// unskipped lists the rows that are not skipped.
func (l *rowList) unskipped(skip []bool) []int32 {
	if len(skip) <= len(firstRows) && !anySet(skip) {
		return firstRows[:len(skip)]
	}
	*l = resize(*l, len(skip))
	rows, n := *l, 0
	for i, skipped := range asBytes(skip) {
		rows[n] = int32(i)
		n += int(skipped ^ 1)
	}
	return rows[:n]
}

// notNull lists those of some ascending rows in which x is not NULL. They may be l's own.
func (l *rowList) notNull(x operand, rows []int32) []int32 {
	if len(rows) == 0 || !anySet(x.Nulls[int(rows[0])&x.mask:int(rows[len(rows)-1])&x.mask+1]) {
		return rows
	}
	*l = resize(*l, len(rows))
	kept, nulls, n := *l, asBytes(x.Nulls), 0
	for _, i := range rows {
		kept[n] = i
		n += int(nulls[int(i)&x.mask] ^ 1)
	}
	return kept[:n]
}

func asByte(b bool) byte {
	if b {
		return 1
	}
	return 0
}

// orFlags sets each flag of dst that is set in src, or with a flip of 1 that is not.
func orFlags(dst, src []byte, flip byte) {
	const ones = 0x0101010101010101
	src = src[:len(dst)]
	i := 0
	for ; i+8 <= len(dst); i += 8 {
		to := dst[i : i+8]
		binary.LittleEndian.PutUint64(to, binary.LittleEndian.Uint64(to)|(binary.LittleEndian.Uint64(src[i:i+8])^ones*uint64(flip))&ones)
	}
	for ; i < len(dst); i++ {
		dst[i] |= (src[i] ^ flip) & 1
	}
}

// orNulls sets the flags of the rows in which x is NULL.
func orNulls(flags []byte, x operand) {
	switch {
	case !anySet(x.Nulls):
	case x.mask == 0:
		for i := range flags {
			flags[i] = 1
		}
	default:
		orFlags(flags, asBytes(x.Nulls), 0)
	}
}

// skipNulls also skips the rows in which x is NULL.
func skipNulls(skip []bool, x operand) { orNulls(asBytes(skip), x) }
