package function

import (
	"encoding/binary"
	"math/bits"
	"unicode"

	"github.com/kafkasql/kafkasql/internal/batch"
)

// Most text is ASCII, which these functions take eight bytes at a time.

const (
	eachByte = 0x0101010101010101
	highBits = 0x80 * eachByte
)

// IsASCII reports whether each byte is a character.
func IsASCII(s []byte) bool {
	var seen uint64
	for ; len(s) >= 16 && seen&highBits == 0; s = s[16:] {
		seen |= binary.LittleEndian.Uint64(s) | binary.LittleEndian.Uint64(s[8:])
	}
	for _, c := range s[:min(len(s), 16)] {
		seen |= uint64(c)
	}
	return seen&highBits == 0
}

// countChars takes valid UTF-8, and leaves out the bytes that continue a character.
func countChars(s []byte) int {
	n := len(s)
	for ; len(s) >= 8; s = s[8:] {
		word := binary.LittleEndian.Uint64(s)
		n -= bits.OnesCount64(word &^ (word << 1) & highBits)
	}
	for _, c := range s {
		n -= int(c &^ (c << 1) >> 7)
	}
	return n
}

// letterCase changes the 26 letters from first on, and other characters by to.
type letterCase struct {
	first uint64
	to    func(rune) rune
}

var lowerCase, upperCase = letterCase{'A', unicode.ToLower}, letterCase{'a', unicode.ToUpper}

// AppendLower appends lower(s).
func AppendLower(dst, s []byte) []byte { return lowerCase.append(dst, s) }

// AppendUpper appends upper(s).
func AppendUpper(dst, s []byte) []byte { return upperCase.append(dst, s) }

func (l letterCase) run(c *Call, a []value) (value, error) {
	return c.keep(batch.Text, l.append(c.buf[:0], a[0].Bytes))
}

func (l letterCase) append(dst, s []byte) []byte {
	for len(s) >= 8 && binary.LittleEndian.Uint64(s)&highBits == 0 {
		dst, s = binary.LittleEndian.AppendUint64(dst, l.change(binary.LittleEndian.Uint64(s))), s[8:]
	}
	for len(s) > 0 && s[0] <= unicode.MaxASCII {
		dst, s = append(dst, byte(l.change(uint64(s[0])))), s[1:]
	}
	return appendMapped(dst, s, l.to)
}

// change takes ASCII. Each sum sets the high bit of the bytes that reach a bound.
func (l letterCase) change(word uint64) uint64 {
	letters := (word + (0x80-l.first)*eachByte) &^ (word + (0x80-26-l.first)*eachByte) & highBits
	return word ^ letters>>2
}
