//go:build cgo

package duck

import (
	"bytes"
	"math/bits"
)

const nanosPerSecond = 1e9

// int128 is duckdb_hugeint: two's complement, low half first.
type int128 struct{ low, high uint64 }

func widen(n int64) int128 { return int128{uint64(n), uint64(n >> 63)} }

func (x int128) negative() bool { return int64(x.high) < 0 }

func (x int128) negate() int128 {
	low, borrow := bits.Sub64(0, x.low, 0)
	return int128{low, -x.high - borrow}
}

// multiplyAdd returns x*factor + term.
func (x int128) multiplyAdd(factor, term uint64) int128 {
	high, low := bits.Mul64(x.low, factor)
	low, carry := bits.Add64(low, term, 0)
	return int128{low, x.high*factor + high + carry}
}

// divide divides an x that is not negative.
func (x int128) divide(by uint64) (quotient int128, rest uint64) {
	low, rest := bits.Div64(x.high%by, x.low, by)
	return int128{low, x.high / by}, rest
}

func nanoseconds(seconds int64, nanos int32) int128 {
	return widen(seconds).multiplyAdd(nanosPerSecond, uint64(nanos))
}

// seconds is the inverse of nanoseconds.
func (x int128) seconds() (int64, int32) {
	if !x.negative() {
		whole, rest := x.divide(nanosPerSecond)
		return int64(whole.low), int32(rest)
	}
	whole, rest := x.negate().divide(nanosPerSecond)
	if rest == 0 {
		return -int64(whole.low), 0
	}
	return -int64(whole.low) - 1, int32(nanosPerSecond - rest)
}

// parseShort is parseUnscaled for up to ShortDigits, in one pass. It gives up on a number
// that is written with more digits than its type has.
func parseShort(text []byte, precision, scale int) (n int64, ok bool) {
	negative := text[0] == '-'
	if negative {
		text = text[1:]
	}
	whole, fraction := len(text), 0
	for i, c := range text {
		if c == '.' {
			whole, fraction = i, len(text)-i-1
		} else {
			n = n*10 + int64(c-'0')
		}
	}
	for range scale - fraction {
		n *= 10
	}
	if negative {
		n = -n
	}
	return n, whole <= precision-scale && fraction <= scale
}

// parseUnscaled reads plain digits as a count of units of the scale, if they fit exactly.
func parseUnscaled(text []byte, precision, scale int) (x int128, fits bool) {
	text, negative := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	whole, fraction = bytes.TrimLeft(whole, "0"), bytes.TrimRight(fraction, "0")
	if len(whole) > precision-scale || len(fraction) > scale {
		return x, false
	}
	for _, digits := range [...][]byte{whole, fraction} {
		for _, c := range digits {
			x = x.multiplyAdd(10, uint64(c-'0'))
		}
	}
	for range scale - len(fraction) {
		x = x.multiplyAdd(10, 0)
	}
	if negative {
		x = x.negate()
	}
	return x, true
}

// appendDecimal is the inverse of parseUnscaled.
func (x int128) appendDecimal(dst []byte, scale int) []byte {
	if x.negative() {
		dst, x = append(dst, '-'), x.negate()
	}
	var buffer [48]byte
	at := len(buffer)
	for n := 0; n <= scale || x != (int128{}); n++ {
		if n == scale && scale > 0 {
			at--
			buffer[at] = '.'
		}
		var digit uint64
		if x.high == 0 {
			x.low, digit = x.low/10, x.low%10
		} else {
			x, digit = x.divide(10)
		}
		at--
		buffer[at] = '0' + byte(digit)
	}
	return append(dst, buffer[at:]...)
}
