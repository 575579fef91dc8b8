package decimal

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestFromDoubleAgreesWithStrconv(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 100_000 {
		power := math.Pow10(r.IntN(21) - 5)
		onHalf := (float64(1e14+r.Int64N(9e14)) + 0.5) / math.Pow10(r.IntN(19))
		near := math.Float64frombits(math.Float64bits(power) + r.Uint64N(100) - 50)
		for _, v := range []float64{r.NormFloat64() * power, onHalf, near, float64(r.IntN(1e6)) / 100, math.Ldexp(1, r.IntN(70)-15)} {
			digits, scale, ok := FromDouble(v)
			if size := math.Abs(v); ok != (v == 0 || size >= 1e-4 && size < 1e15) {
				t.Fatalf("%v: ok is %t", v, ok)
			}
			cut, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 15, 64), 64)
			if got := New(digits, int(scale)).Append(nil); ok && string(got) != strconv.FormatFloat(cut, 'f', -1, 64) {
				t.Fatalf("%v gives %s", v, got)
			}
		}
	}
}
