package decimal

import (
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
)

// randomText favours the sizes around which an int64 overflows.
func randomText(r *rand.Rand) string {
	edges := []string{"0", "1", "5", "9223372036854775807", "9223372036854775808", "999999999999999999", "4611686018427387904"}
	digits := edges[r.IntN(len(edges))]
	if r.IntN(3) > 0 {
		digits = new(big.Int).Lsh(big.NewInt(r.Int64()>>r.IntN(63)), uint(r.IntN(2)*r.IntN(40))).String()
	}
	sign := ""
	if r.IntN(2) == 1 && digits != "0" {
		sign = "-"
	}
	if scale := r.IntN(3) * r.IntN(12); scale > 0 {
		digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
		digits = digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
	}
	return sign + digits
}

func TestArithmeticAgreesWithBigRat(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var sum Sum
	total := new(big.Rat)
	for range 8000 {
		a, b := randomText(r), randomText(r)
		x, y := Parse([]byte(a)), Parse([]byte(b))
		ratX, _ := new(big.Rat).SetString(a)
		ratY, _ := new(big.Rat).SetString(b)
		check := func(op string, got Number, exact *big.Rat, scale int) {
			want := exact.FloatString(scale) // rounds half away from zero
			if strings.Trim(want, "-0.") == "" {
				want = strings.TrimPrefix(want, "-")
			}
			if text := string(got.Append(nil)); text != want {
				t.Fatalf("%s %s %s: got %s, want %s", a, op, b, text, want)
			}
		}
		if x.large != nil || !sum.TryAdd(x.small, x.scale) {
			sum.Add(x)
		}
		check("total", sum.Total(), total.Add(total, ratX), sum.Total().Scale())
		check("+", x.Add(y), new(big.Rat).Add(ratX, ratY), max(x.Scale(), y.Scale()))
		check("*", x.Mul(y), new(big.Rat).Mul(ratX, ratY), x.Scale()+y.Scale())
		check("round", x.Round(y.Scale(), HalfAway), ratX, y.Scale())
		check("floor", x.Round(0, Floor), new(big.Rat).SetInt(new(big.Int).Div(ratX.Num(), ratX.Denom())), 0)
		check("ceil", x.Round(0, Ceiling).Neg(), new(big.Rat).SetInt(new(big.Int).Div(new(big.Int).Neg(ratX.Num()), ratX.Denom())), 0)
		if y.Sign() != 0 {
			quotient := new(big.Rat).Quo(ratX, ratY)
			check("/", x.Div(y), quotient, x.Div(y).Scale())
			whole := new(big.Rat).SetInt(new(big.Int).Quo(quotient.Num(), quotient.Denom()))
			check("%", x.Mod(y), whole.Sub(ratX, whole.Mul(whole, ratY)), max(x.Scale(), y.Scale()))
		}
	}
}

func TestSumCarriesPastAnInt64(t *testing.T) {
	var sum Sum
	for range 100_000 {
		if n := int64(99999999999999); !sum.TryAdd(n, 2) {
			sum.Add(New(n, 2))
		}
	}
	if got := string(sum.Total().Append(nil)); got != "99999999999999000.00" {
		t.Errorf("got %s", got)
	}
}

func TestParseRowsAgreesWithParse(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 3))
	for range 8000 {
		before, text := randomText(r), randomText(r)
		digits, scales := make([]int64, 2), make([]int32, 2)
		ok := ParseRows([]byte(before+text), []int{len(before), len(before + text)}, []int32{1}, digits, scales)
		short := len(strings.NewReplacer("-", "", ".", "").Replace(text)) <= SmallDigits && (text[0] != '-' || Parse([]byte(text)).Sign() != 0)
		if ok != short || ok && New(digits[1], int(scales[1])) != Parse([]byte(text)) {
			t.Fatalf("%s after %s: got %d at scale %d, %v", text, before, digits[1], scales[1], ok)
		}
	}
}

func TestLeadingGroupIsTheSameForBothSizes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 4))
	for range 8000 {
		n := Parse([]byte(randomText(r)))
		weight, first := n.leadingGroup()
		if w, f := (Number{large: n.bigAt(n.scale + 40), scale: n.scale + 40}).leadingGroup(); w != weight || f != first {
			t.Fatalf("%s: got %d and %d, want %d and %d", n.Append(nil), weight, first, w, f)
		}
	}
}
