package decimal

import (
	"bytes"
	"encoding/binary"
	"math/big"
	"math/bits"
	"strconv"
)

// Nearly every quotient has a few digits more than an int64. These functions spare
// such numbers the general algorithms of math/big.

// wideDigits is the most digits that two int64s of SmallDigits hold.
const wideDigits = 2 * SmallDigits

// fromWide returns the integer of 128 bits with a sign.
func fromWide(high, low uint64, negative bool, scale int) Number {
	if high == 0 && int64(low) >= 0 {
		if negative {
			low = -low
		}
		return New(int64(low), scale)
	}
	var digits [16]byte
	binary.BigEndian.PutUint64(digits[:], high)
	binary.BigEndian.PutUint64(digits[8:], low)
	large := new(big.Int).SetBytes(digits[:])
	if negative {
		large.Neg(large)
	}
	return FromBig(large, scale)
}

// parseLong reads more than SmallDigits, which have no sign.
func parseLong(text []byte, negative bool, scale int) Number {
	var room [wideDigits]byte
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	digits := append(append(room[:0], whole...), fraction...)
	if len(digits) > wideDigits {
		large, _ := new(big.Int).SetString(string(digits), 10)
		if negative {
			large.Neg(large)
		}
		return FromBig(large, scale)
	}
	first, _ := parseDigits(digits[:len(digits)-SmallDigits])
	last, _ := parseDigits(digits[len(digits)-SmallDigits:])
	high, low := bits.Mul64(uint64(first), 1e18)
	low, carry := bits.Add64(low, uint64(last), 0)
	return fromWide(high+carry, low, negative, scale)
}

// appendLarge appends an integer that no int64 holds.
func appendLarge(dst []byte, n *big.Int) []byte {
	const wideBits = 119 // 2^119 has wideDigits
	if n.BitLen() > wideBits {
		return append(dst, n.Append(nil, 10)...)
	}
	if n.Sign() < 0 {
		dst = append(dst, '-')
	}
	var digits [16]byte
	n.FillBytes(digits[:])
	first, last := bits.Div64(binary.BigEndian.Uint64(digits[:]), binary.BigEndian.Uint64(digits[8:]), 1e18)
	// The leading 1 keeps the zeros after it, and is then written over.
	dst = strconv.AppendUint(dst, first, 10)
	end, kept := len(dst)-1, dst[len(dst)-1]
	dst = strconv.AppendUint(dst[:end], 1e18+last, 10)
	dst[end] = kept
	return dst
}

// divideWide returns a, with zeros added, divided by a positive b, if 128 bits hold that.
func divideWide(a int64, zeros int, b int64, r Rounding) (_ Number, ok bool) {
	first := max(zeros-SmallDigits, 0)
	if first > SmallDigits {
		return Number{}, false
	}
	if a, ok = Mul64(a, Powers[first]); !ok {
		return Number{}, false
	}
	sign := int(a>>63 | 1)
	high, low := bits.Mul64(uint64(a*int64(sign)), uint64(Powers[zeros-first]))
	low, rest := bits.Div64(high%uint64(b), low, uint64(b))
	away := r.step(sign*int(min(rest, 1)), 2*rest >= uint64(b)) * int64(sign)
	low, carry := bits.Add64(low, uint64(away), 0)
	return fromWide(high/uint64(b)+carry, low, a < 0, 0), true
}
