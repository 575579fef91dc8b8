package function

import (
	"bytes"
	"cmp"
	"math"
	"math/rand/v2"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/decimal"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

var numberTable = []row{
	{"+(bigint, bigint) bigint", onInts(decimal.Add64)},
	{"-(bigint, bigint) bigint", onInts(decimal.Sub64)},
	{"*(bigint, bigint) bigint", onInts(decimal.Mul64)},
	{"/(bigint, bigint) bigint", dividing(onInts(func(x, y int64) (int64, bool) { return x / y, x != math.MinInt64 || y != -1 }))},
	{"% mod(bigint, bigint) bigint", dividing(onInts(func(x, y int64) (int64, bool) { return x % y, true }))},
	{"+(decimal, decimal) decimal", onDecimals(decimal.Number.Add)},
	{"-(decimal, decimal) decimal", onDecimals(func(x, y decimal.Number) decimal.Number { return x.Add(y.Neg()) })},
	{"*(decimal, decimal) decimal", onDecimals(decimal.Number.Mul)},
	{"/(decimal, decimal) decimal", dividing(onDecimals(decimal.Number.Div))},
	{"% mod(decimal, decimal) decimal", dividing(onDecimals(decimal.Number.Mod))},
	{"div(decimal, decimal) decimal", dividing(onDecimals(func(x, y decimal.Number) decimal.Number { return x.Quo(y, 0, decimal.Down) }))},
	{"+(double, double) double", func(_ *Call, a []value) (value, error) { return checked(a[0].Float+a[1].Float, a, true) }},
	{"-(double, double) double", func(_ *Call, a []value) (value, error) { return checked(a[0].Float-a[1].Float, a, true) }},
	{"*(double, double) double", func(_ *Call, a []value) (value, error) { return checked(a[0].Float*a[1].Float, a, false) }},
	{"/(double, double) double", dividing(func(_ *Call, a []value) (value, error) { return checked(a[0].Float/a[1].Float, a, false) })},
	{"% mod(double, double) double", dividing(func(_ *Call, a []value) (value, error) { return batch.OfFloat(math.Mod(a[0].Float, a[1].Float)), nil })},
	{"^ power pow(double, double) double", power},
	{"&(bigint, bigint) bigint", onInts(func(x, y int64) (int64, bool) { return x & y, true })},
	{"|(bigint, bigint) bigint", onInts(func(x, y int64) (int64, bool) { return x | y, true })},
	{"#(bigint, bigint) bigint", onInts(func(x, y int64) (int64, bool) { return x ^ y, true })},
	{"~(bigint) bigint", func(_ *Call, a []value) (value, error) { return batch.OfInt(^a[0].Int), nil }},
	{"+(bigint) bigint", same},
	{"+(decimal) decimal", same},
	{"+(double) double", same},
	{"-(bigint) bigint", negate},
	{"-(decimal) decimal", negate},
	{"-(double) double", negate},
	{"abs(bigint) bigint", abs},
	{"abs(decimal) decimal", abs},
	{"abs(double) double", onFloat(math.Abs)},
	{"sign(decimal) decimal", func(c *Call, a []value) (value, error) { return c.Decimal(decimal.New(int64(sign(a[0])), 0)) }},
	{"sign(double) double", func(_ *Call, a []value) (value, error) { return batch.OfFloat(float64(sign(a[0]))), nil }},
	{"ceil ceiling(decimal) decimal", roundDecimal(Roundings["ceil"])},
	{"ceil ceiling(double) double", onFloat(math.Ceil)},
	{"floor(decimal) decimal", roundDecimal(Roundings["floor"])},
	{"floor(double) double", onFloat(math.Floor)},
	{"round(double) double", onFloat(math.RoundToEven)},
	{"round(decimal, bigint?) decimal", roundDecimal(Roundings["round"])},
	{"round(bigint, bigint) decimal", roundDecimal(Roundings["round"])},
	{"round(double, bigint) double", roundFloat(math.Round)},
	{"trunc(double) double", onFloat(math.Trunc)},
	{"trunc(decimal, bigint?) decimal", roundDecimal(Roundings["trunc"])},
	{"trunc(bigint, bigint) decimal", roundDecimal(Roundings["trunc"])},
	{"trunc(double, bigint) double", roundFloat(math.Trunc)},
	{"scale(decimal) bigint", func(_ *Call, a []value) (value, error) { return count(len(fractionDigits(a[0].Bytes))) }},
	{"trim_scale(decimal) decimal", trimScale},
	{"width_bucket(double, double, double, bigint) bigint", floatBucket},
	{"width_bucket(decimal, decimal, decimal, bigint) bigint", exactBucket},
	{"width_bucket(bigint, bigint, bigint, bigint) bigint", exactBucket},
	{"sqrt(double) double", sqrt},
	{"cbrt(double) double", onFloat(math.Cbrt)},
	{"exp(double) double", func(_ *Call, a []value) (value, error) { return checked(math.Exp(a[0].Float), a, false) }},
	{"ln(double) double", logarithm(math.Log)},
	{"log log10(double) double", logarithm(log10)},
	{"pi() double", func(*Call, []value) (value, error) { return batch.OfFloat(math.Pi), nil }},
	{"random() double volatile", func(*Call, []value) (value, error) { return batch.OfFloat(rand.Float64()), nil }},
}

func same(_ *Call, a []value) (value, error) { return a[0], nil }

// Overflow is the error for a result that its type cannot hold.
func Overflow(t batch.Type) error {
	err := sqlerr.OutOfRange.New("the result is out of range for type %s", t)
	switch t {
	case batch.Bigint:
		return err.WithHint("cast to numeric first")
	case batch.Double, batch.Decimal:
		return err
	}
	return err.WithCode("22008")
}

// Decimal returns n as a value, or fails if it is too large.
func (c *Call) Decimal(n decimal.Number) (batch.Value, error) {
	if n.Scale() > batch.MaxDecimalScale {
		n = n.Round(batch.MaxDecimalScale, decimal.HalfAway)
	}
	v, _ := c.keep(batch.Decimal, n.Append(c.buf[:0]))
	if len(v.Bytes) > batch.MaxDecimalDigits && len(wholeDigits(v.Bytes)) > batch.MaxDecimalDigits {
		return value{}, Overflow(batch.Decimal)
	}
	return v, nil
}

// wholeDigits returns a DECIMAL's digits before the point, of which 0.5 has none.
func wholeDigits(text []byte) []byte {
	whole, _, _ := bytes.Cut(text, []byte("."))
	return bytes.TrimLeft(whole, "-0")
}

func fractionDigits(text []byte) []byte {
	_, fraction, _ := bytes.Cut(text, []byte("."))
	return fraction
}

func trimScale(_ *Call, a []value) (value, error) {
	return value{Type: batch.Decimal, Bytes: batch.TrimDecimal(a[0].Bytes)}, nil
}

func finite(x float64) bool { return !math.IsInf(x, 0) && !math.IsNaN(x) }

// exact reads a BIGINT or DECIMAL.
func exact(v value) decimal.Number {
	if v.Type == batch.Bigint {
		return decimal.New(v.Int, 0)
	}
	return decimal.Parse(v.Bytes)
}

// sign is 0 for NaN.
func sign(v value) int {
	switch {
	case v.Type != batch.Double:
		return exact(v).Sign()
	case math.IsNaN(v.Float):
		return 0
	}
	return cmp.Compare(v.Float, 0)
}

func onInts(op func(x, y int64) (int64, bool)) Scalar {
	return func(_ *Call, a []value) (value, error) {
		n, ok := op(a[0].Int, a[1].Int)
		if !ok {
			return value{}, Overflow(batch.Bigint)
		}
		return batch.OfInt(n), nil
	}
}

func onDecimals(op func(x, y decimal.Number) decimal.Number) Scalar {
	return func(c *Call, a []value) (value, error) { return c.Decimal(op(exact(a[0]), exact(a[1]))) }
}

func onFloat(op func(float64) float64) Scalar {
	return func(_ *Call, a []value) (value, error) { return batch.OfFloat(op(a[0].Float)), nil }
}

func dividing(divide Scalar) Scalar {
	return func(c *Call, a []value) (value, error) {
		if sign(a[1]) == 0 && !math.IsNaN(a[0].Float) && !math.IsNaN(a[1].Float) {
			return value{}, sqlerr.DivisionByZero.New("division by zero").WithHint("NULLIF(divisor, 0) gives NULL for such rows")
		}
		return divide(c, a)
	}
}

// checked refuses a result that overflowed to infinity or, unless it may be zero, underflowed.
func checked(result float64, args []value, mayBeZero bool) (value, error) {
	infinite := math.IsInf(result, 0)
	if infinite || result == 0 && !mayBeZero {
		for _, a := range args {
			if math.IsInf(a.Float, 0) || a.Float == 0 && !infinite {
				return batch.OfFloat(result), nil
			}
		}
		return value{}, Overflow(batch.Double)
	}
	return batch.OfFloat(result), nil
}

func negate(c *Call, a []value) (value, error) {
	switch {
	case a[0].Type == batch.Double:
		return batch.OfFloat(-a[0].Float), nil
	case a[0].Type == batch.Decimal:
		return c.Decimal(exact(a[0]).Neg())
	case a[0].Int == math.MinInt64:
		return value{}, Overflow(batch.Bigint)
	}
	return batch.OfInt(-a[0].Int), nil
}

func abs(c *Call, a []value) (value, error) {
	if sign(a[0]) < 0 {
		return negate(c, a)
	}
	return a[0], nil
}

// Roundings says how each of the functions that round treats a DECIMAL.
var Roundings = map[string]decimal.Rounding{
	"round": decimal.HalfAway, "trunc": decimal.Down, "floor": decimal.Floor, "ceil": decimal.Ceiling,
}

func roundDecimal(r decimal.Rounding) Scalar {
	const maxPlaces = 2000
	return func(c *Call, a []value) (value, error) {
		places := 0
		if len(a) > 1 {
			places = int(max(-maxPlaces, min(a[1].Int, maxPlaces)))
		}
		return c.Decimal(exact(a[0]).Round(places, r))
	}
}

// roundFloat is not in PostgreSQL, but most numbers in messages are DOUBLE.
func roundFloat(round func(float64) float64) Scalar {
	return func(_ *Call, a []value) (value, error) {
		x, places := a[0].Float, int(max(-308, min(a[1].Int, 308)))
		unit := math.Pow10(max(places, -places))
		if places < 0 {
			return checked(round(x/unit)*unit, a[:1], true)
		}
		if !math.IsInf(x*unit, 0) {
			x = round(x*unit) / unit
		}
		return batch.OfFloat(x), nil
	}
}

func power(_ *Call, a []value) (value, error) {
	x, y := a[0].Float, a[1].Float
	if x == 0 && y < 0 || x < 0 && y != math.Floor(y) && !math.IsNaN(y) {
		return value{}, sqlerr.InvalidArgument.New("%v to the power of %v is undefined", x, y).WithCode("2201F")
	}
	return checked(math.Pow(x, y), a, false)
}

func sqrt(_ *Call, a []value) (value, error) {
	if a[0].Float < 0 {
		return value{}, sqlerr.InvalidArgument.New("cannot take the square root of a negative number").WithCode("2201F")
	}
	return batch.OfFloat(math.Sqrt(a[0].Float)), nil
}

func logarithm(log func(float64) float64) Scalar {
	return func(_ *Call, a []value) (value, error) {
		if a[0].Float <= 0 {
			return value{}, sqlerr.InvalidArgument.New("cannot take the logarithm of %v", a[0].Float).WithCode("2201E")
		}
		return batch.OfFloat(log(a[0].Float)), nil
	}
}

func badBuckets() error {
	return sqlerr.InvalidArgument.New("width_bucket needs a number, two different bounds and a count above 0").WithCode("2201G")
}

func floatBucket(_ *Call, a []value) (value, error) {
	x, low, high, buckets := a[0].Float, a[1].Float, a[2].Float, a[3].Int
	if low > high {
		x, low, high = -x, -low, -high
	}
	switch {
	case buckets <= 0 || buckets > math.MaxInt32 || low == high || !finite(low) || !finite(high) || math.IsNaN(x):
		return value{}, badBuckets()
	case x < low:
		return batch.OfInt(0), nil
	case x >= high:
		return batch.OfInt(buckets + 1), nil
	}
	return batch.OfInt(min(int64(float64(buckets)*(x-low)/(high-low)), buckets-1) + 1), nil
}

func exactBucket(_ *Call, a []value) (value, error) {
	low, buckets := exact(a[1]), a[3].Int
	along, width := exact(a[0]).Add(low.Neg()), exact(a[2]).Add(low.Neg())
	if width.Sign() < 0 {
		along, width = along.Neg(), width.Neg()
	}
	switch {
	case buckets <= 0 || buckets > math.MaxInt32 || width.Sign() == 0:
		return value{}, badBuckets()
	case along.Sign() < 0:
		return batch.OfInt(0), nil
	case along.Add(width.Neg()).Sign() >= 0:
		return batch.OfInt(buckets + 1), nil
	}
	before, _ := along.Mul(decimal.New(buckets, 0)).Quo(width, 0, decimal.Down).Int()
	return batch.OfInt(before + 1), nil
}

// log10 is exact at powers of ten, where math.Log10(1000) is 2.9999999999999996.
func log10(x float64) float64 {
	log := math.Log10(x)
	if whole := math.Round(log); math.Abs(whole) < 400 && math.Pow10(int(whole)) == x {
		return whole
	}
	return log
}
