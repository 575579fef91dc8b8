package scalar

import (
	"bytes"
	"math"
	"strconv"
	"unsafe"
)

// number is a number in JSON's grammar, taken apart.
type number struct {
	mantissa uint64 // exact while digits is at most 19
	digits   int    // from the first that is not 0
	exponent int    // the value is mantissa * 10^exponent
	negative bool
	integer  bool // written with neither a point nor an exponent
}

const maxExponent = 1 << 20

func (n *number) scan(b []byte) bool {
	i := 0
	if len(b) > 0 && b[0] == '-' {
		n.negative, i = true, 1
	}
	start := i
	i = n.addDigits(b, i)
	if i == start || b[start] == '0' && i > start+1 {
		return false
	}
	n.integer = i == len(b)
	if n.integer {
		return true
	}
	if b[i] == '.' {
		start = i + 1
		i = n.addDigits(b, start)
		if i == start {
			return false
		}
		n.exponent = start - i
	}
	if i == len(b) {
		return true
	}
	if b[i]|0x20 != 'e' {
		return false
	}
	i++
	sign, e := 1, 0
	if i < len(b) && (b[i] == '-' || b[i] == '+') {
		if b[i] == '-' {
			sign = -1
		}
		i++
	}
	for start = i; i < len(b) && b[i]-'0' <= 9; i++ {
		e = min(e*10+int(b[i]-'0'), maxExponent)
	}
	n.exponent += sign * e
	return i > start && i == len(b)
}

func (n *number) addDigits(b []byte, i int) int {
	for n.digits == 0 && i < len(b) && b[i] == '0' {
		i++
	}
	m, first := n.mantissa, i
	for ; uint(i) < uint(len(b)) && b[i]-'0' <= 9; i++ {
		m = m*10 + uint64(b[i]-'0')
	}
	n.mantissa = m
	n.digits += i - first
	return i
}

func (n *number) int64() (int64, bool) {
	switch {
	case !n.integer || n.digits > 19:
		return 0, false
	case n.negative:
		return -int64(n.mantissa), n.mantissa <= 1<<63
	default:
		return int64(n.mantissa), n.mantissa < 1<<63
	}
}

var powers = [...]float64{
	1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11,
	1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
}

// float64 returns the nearest double, and whether it has the digits of text.
func (n *number) float64(text []byte) (f float64, exact bool) {
	if n.digits <= 15 && n.exponent <= 0 && -n.exponent < len(powers) {
		// Both operands are exact, so the quotient is correctly rounded.
		f = float64(n.mantissa) / powers[-n.exponent]
		if n.negative {
			f = -f
		}
		return f, true
	}
	f, _ = strconv.ParseFloat(unsafe.String(unsafe.SliceData(text), len(text)), 64)
	if math.IsInf(f, 0) || f == 0 {
		return f, n.digits == 0
	}
	var a, b [32]byte
	shortest := strconv.AppendFloat(a[:0], f, 'e', -1, 64)
	return f, bytes.Equal(significant(shortest[:0], shortest), significant(b[:0], text))
}

// significant appends the digits of a number, without the zeros at either end.
func significant(dst, text []byte) []byte {
	for _, c := range text {
		if c|0x20 == 'e' {
			break
		}
		if c-'1' <= 8 || c == '0' && len(dst) > 0 {
			dst = append(dst, c)
		}
	}
	return bytes.TrimRight(dst, "0")
}

// notFinite reads the words that programs write for a double that is no number.
func notFinite(text []byte) (float64, bool) {
	switch string(text) {
	case "NaN", "nan":
		return math.NaN(), true
	case "Infinity", "+Infinity", "inf", "+inf", "Inf", "+Inf", "INF":
		return math.Inf(1), true
	case "-Infinity", "-inf", "-Inf", "-INF":
		return math.Inf(-1), true
	}
	return 0, false
}

// notFiniteWord reports one of the strings that stand for such a double in JSON.
func notFiniteWord(text []byte) bool {
	return string(text) == "NaN" || string(text) == "Infinity" || string(text) == "-Infinity"
}
