// Package decimal is exact arithmetic on DECIMAL values, with PostgreSQL's result
// scales. Numbers of up to 18 digits need no allocation.
package decimal

import (
	"bytes"
	"cmp"
	"math"
	"math/big"
	"math/bits"
	"slices"
	"strconv"
)

// SmallDigits is the most digits that always fit an int64.
const SmallDigits = 18

// Powers has the powers of ten that fit an int64.
var Powers = func() (p [SmallDigits + 1]int64) {
	p[0] = 1
	for i := 1; i < len(p); i++ {
		p[i] = p[i-1] * 10
	}
	return p
}()

// limits has, for each of the Powers, a size under which a product with it fits.
var limits = func() (l [len(Powers)]uint64) {
	for i, power := range Powers {
		l[i] = uint64(math.MaxInt64 / power)
	}
	return l
}()

// ScaleUp adds up to SmallDigits zeros to n, and reports whether that is sure to fit.
func ScaleUp(n int64, zeros int32) (int64, bool) {
	return n * Powers[zeros], uint64(n^n>>63) < limits[zeros]
}

// Number is an integer divided by ten to the power of scale. The zero value is 0.
type Number struct {
	small int64
	large *big.Int // replaces small when set, and is never changed
	scale int
}

// New returns unscaled divided by ten to the power of scale, which is not negative.
func New(unscaled int64, scale int) Number { return Number{small: unscaled, scale: scale} }

// FromBig is New for an integer of any size, which the caller must not change afterwards.
func FromBig(n *big.Int, scale int) Number {
	if n.IsInt64() {
		return New(n.Int64(), scale)
	}
	return Number{large: n, scale: scale}
}

// Parse reads the plain digits in which a batch keeps a DECIMAL.
func Parse(text []byte) (n Number) {
	digits := text
	if len(text) > 0 && text[0] == '-' {
		digits = text[1:]
	}
	n.small, n.scale = parseDigits(digits)
	if len(digits)-min(n.scale, 1) > SmallDigits {
		return parseLong(digits, len(digits) < len(text), n.scale)
	}
	if len(digits) < len(text) {
		n.small = -n.small
	}
	return n
}

// parseDigits reads a number without a sign. n means nothing if that is too long.
func parseDigits(digits []byte) (n int64, scale int) {
	for i, c := range digits {
		if c == '.' {
			scale = len(digits) - i - 1
		} else {
			n = n*10 + int64(c-'0')
		}
	}
	return n, scale
}

// Append appends the plain digits.
func (n Number) Append(dst []byte) []byte {
	var room [wideDigits + 1]byte
	var digits []byte
	if n.large == nil {
		digits = strconv.AppendInt(room[:0], n.small, 10)
	} else {
		digits = appendLarge(room[:0], n.large)
	}
	if digits[0] == '-' {
		dst = append(dst, '-')
		digits = digits[1:]
	}
	whole := len(digits) - n.scale
	if whole > 0 {
		dst = append(dst, digits[:whole]...)
		digits = digits[whole:]
	} else {
		dst = append(dst, '0')
	}
	if n.scale > 0 {
		dst = append(dst, '.')
	}
	for ; whole < 0; whole++ {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

// Scale returns the number of digits after the point.
func (n Number) Scale() int { return n.scale }

// Sign returns -1, 0 or 1.
func (n Number) Sign() int {
	if n.large != nil {
		return n.large.Sign()
	}
	return cmp.Compare(n.small, 0)
}

// Int rounds half away from zero, and reports whether the result fits.
func (n Number) Int() (int64, bool) {
	n = n.Round(0, HalfAway)
	return n.small, n.large == nil
}

// Mul64 multiplies, and reports whether the product fits.
func Mul64(a, b int64) (int64, bool) {
	high, low := bits.Mul64(uint64(a), uint64(b))
	return int64(low), int64(high)-(a>>63&b)-(b>>63&a) == int64(low)>>63
}

// Add64 adds, and reports whether the sum fits.
func Add64(a, b int64) (int64, bool) { return a + b, (a+b > a) == (b > 0) }

// Sub64 subtracts, and reports whether the difference fits.
func Sub64(a, b int64) (int64, bool) { return a - b, (a-b < a) == (b > 0) }

// smallAt returns the unscaled value at a scale no less than n's, if it fits.
func (n Number) smallAt(scale int) (int64, bool) {
	if n.large != nil || scale-n.scale > SmallDigits {
		return 0, false
	}
	return Mul64(n.small, Powers[scale-n.scale])
}

// bigAt is smallAt for any size. The caller may change the result.
func (n Number) bigAt(scale int) *big.Int {
	out := big.NewInt(n.small)
	if n.large != nil {
		out.Set(n.large)
	}
	if scale > n.scale {
		out.Mul(out, bigPower(scale-n.scale))
	}
	return out
}

func bigPower(exponent int) *big.Int {
	if exponent <= SmallDigits {
		return big.NewInt(Powers[exponent])
	}
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}

func (n Number) addSmall(m Number) (Number, bool) {
	scale := max(n.scale, m.scale)
	a, okA := n.smallAt(scale)
	b, okB := m.smallAt(scale)
	sum, ok := Add64(a, b)
	return New(sum, scale), ok && okA && okB
}

// Add returns n + m, at the larger scale.
func (n Number) Add(m Number) Number {
	sum, ok := n.addSmall(m)
	if ok {
		return sum
	}
	a := n.bigAt(sum.scale)
	return FromBig(a.Add(a, m.bigAt(sum.scale)), sum.scale)
}

// Neg returns -n.
func (n Number) Neg() Number { return n.Mul(New(-1, 0)) }

// Mul returns n * m, at the sum of the scales.
func (n Number) Mul(m Number) Number {
	if product, ok := Mul64(n.small, m.small); ok && n.large == nil && m.large == nil {
		return New(product, n.scale+m.scale)
	}
	a := n.bigAt(n.scale)
	return FromBig(a.Mul(a, m.bigAt(m.scale)), n.scale+m.scale)
}

// Mod returns the remainder with n's sign, at the larger scale. m is not zero.
func (n Number) Mod(m Number) Number { return n.Add(n.Quo(m, 0, Down).Mul(m).Neg()) }

// Div returns n / m with at least 16 significant digits, at the scale that
// PostgreSQL picks. m is not zero.
func (n Number) Div(m Number) Number {
	const significant, maxScale = 16, 1000
	weight, first := n.leadingGroup()
	weightM, firstM := m.leadingGroup()
	weight -= weightM
	if first <= firstM {
		weight--
	}
	return n.Quo(m, min(max(significant-4*weight, n.scale, m.scale), maxScale), HalfAway)
}

// leadingGroup returns the place and value of the first digit in base 10,000.
func (n Number) leadingGroup() (weight, first int) {
	if n.Sign() == 0 {
		return 0, 0
	}
	if size := max(n.small, -n.small); n.large == nil && size > 0 && size < 1e15 {
		count, _ := slices.BinarySearch(Powers[:], size+1)
		exponent := count - n.scale - 1
		return exponent >> 2, int(size * Powers[exponent&3] / Powers[count-1])
	}
	var room [24]byte
	digits := bytes.TrimPrefix(Number{small: n.small, large: n.large}.Append(room[:0]), []byte("-"))
	exponent := len(digits) - n.scale - 1
	for i := range exponent&3 + 1 {
		first *= 10
		if i < len(digits) {
			first += int(digits[i] - '0')
		}
	}
	return exponent >> 2, first
}

// Rounding says where a number goes that lies between two results.
type Rounding uint8

// The ways to round.
const (
	HalfAway Rounding = iota
	Down              // towards zero
	Floor
	Ceiling
)

// step returns what to add to a quotient that was cut towards zero.
func (r Rounding) step(remainderSign int, halfOrMore bool) int64 {
	if r == HalfAway && halfOrMore || r == Floor && remainderSign < 0 || r == Ceiling && remainderSign > 0 {
		return int64(remainderSign)
	}
	return 0
}

// Divide returns a / b, for a positive b.
func (r Rounding) Divide(a, b int64) int64 {
	quotient, rest := a/b, a%b
	// A shift by 63 gives -1 for what is negative, with no branch on the numbers.
	switch r {
	case HalfAway:
		half := (b - 1) / 2
		return quotient - (half-rest)>>63 + (half+rest)>>63
	case Floor:
		return quotient + rest>>63
	case Ceiling:
		return quotient - (-rest)>>63
	}
	return quotient
}

// Quo returns n / m at a scale that is not negative. m is not zero.
func (n Number) Quo(m Number, scale int, r Rounding) Number {
	if m.Sign() < 0 {
		n, m = n.Neg(), m.Neg()
	}
	common := max(m.scale, n.scale-scale)
	a, okA := n.smallAt(common + scale)
	if b, okB := m.smallAt(common); okA && okB {
		return New(r.Divide(a, b), scale)
	} else if okB && n.large == nil {
		if quotient, ok := divideWide(n.small, common+scale-n.scale, b, r); ok {
			quotient.scale = scale
			return quotient
		}
	}
	quotient, divisor := n.bigAt(common+scale), m.bigAt(common)
	_, rest := quotient.QuoRem(quotient, divisor, new(big.Int))
	step := r.step(rest.Sign(), rest.Lsh(rest, 1).CmpAbs(divisor) >= 0)
	return FromBig(quotient.Add(quotient, big.NewInt(step)), scale)
}

// Round returns n at a scale. A negative one rounds to tens, hundreds and so on.
func (n Number) Round(scale int, r Rounding) Number {
	if scale >= 0 {
		return n.Quo(New(1, 0), scale, r)
	}
	unit := FromBig(bigPower(-scale), 0)
	return n.Quo(unit, 0, r).Mul(unit)
}
