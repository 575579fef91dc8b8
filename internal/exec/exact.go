package exec

import (
	"math"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/decimal"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/plan"
)

// The kernels of this file compute with DECIMALs that are scaled.

var exactKernels = map[string]kernel{"+": addKernel(1), "-": addKernel(-1), "*": {multiplyKernel, true}}

func addKernel(sign int64) kernel {
	return kernel{loose: true, run: func(out *batch.Vector, args []operand, list *rowList) bool {
		x, y := args[0], args[1]
		for _, i := range list.unskipped(out.Nulls) {
			j, k := int(i)&x.mask, int(i)&y.mask
			scale := max(x.Nanos[j], y.Nanos[k])
			a, okA := decimal.ScaleUp(x.Ints[j], scale-x.Nanos[j])
			b, okB := decimal.ScaleUp(y.Ints[k], scale-y.Nanos[k])
			sum, ok := decimal.Add64(a, sign*b)
			if !okA || !okB || !ok {
				return false
			}
			out.Ints[i], out.Nanos[i] = sum, scale
		}
		return true
	}}
}

func multiplyKernel(out *batch.Vector, args []operand, list *rowList) bool {
	x, y := args[0], args[1]
	for _, i := range list.unskipped(out.Nulls) {
		j, k := int(i)&x.mask, int(i)&y.mask
		product, ok := decimal.Mul64(x.Ints[j], y.Ints[k])
		scale := x.Nanos[j] + y.Nanos[k]
		if !ok || scale > decimal.SmallDigits {
			return false
		}
		out.Ints[i], out.Nanos[i] = product, scale
	}
	return true
}

func intToExactKernel(out *batch.Vector, args []operand, _ *rowList) bool {
	copy(out.Ints, args[0].Ints)
	clear(out.Nanos)
	return args[0].mask != 0
}

// exactToDoubleKernel divides two numbers that a DOUBLE holds exactly, and so rounds only once.
func exactToDoubleKernel(out *batch.Vector, args []operand, list *rowList) bool {
	x := args[0]
	for _, i := range list.unskipped(out.Nulls) {
		digits := x.Ints[int(i)&x.mask]
		if !fitsDouble(digits) {
			return false
		}
		out.Floats[i] = float64(digits) / float64(decimal.Powers[x.Nanos[int(i)&x.mask]])
	}
	return true
}

func doubleToExactKernel(out *batch.Vector, args []operand, list *rowList) bool {
	x := args[0]
	for _, i := range list.unskipped(out.Nulls) {
		digits, scale, ok := decimal.FromDouble(x.Floats[int(i)&x.mask])
		if !ok {
			return false
		}
		out.Ints[i], out.Nanos[i] = digits, scale
	}
	return true
}

// doubleKernel rounds the cast of a DOUBLE. The cast keeps 15 digits, so it moves a
// number by less than 10^-14 of itself, which matters only next to a half.
func (r rounding) doubleKernel(out *batch.Vector, args []operand, list *rowList) bool {
	const limit, margin = 1e11, 0.499
	x, unit := args[0], float64(decimal.Powers[r.places])
	for _, i := range list.unskipped(out.Nulls) {
		v := x.Floats[int(i)&x.mask]
		shifted := v * unit
		whole := math.RoundToEven(shifted)
		out.Ints[i], out.Nanos[i] = int64(whole), r.places
		if math.Abs(shifted) < limit && math.Abs(shifted-whole) < margin {
			continue
		}
		digits, scale, ok := decimal.FromDouble(v)
		if !ok {
			return false
		}
		if out.Ints[i], ok = r.of(digits, scale); !ok {
			return false
		}
	}
	return true
}

func fitsDouble(n int64) bool { return uint64(n+1<<53) <= 1<<54 }

// rounding says how round, floor and the like, or a cast to numeric(p, s), round a DECIMAL.
type rounding struct {
	way    decimal.Rounding
	places int32
	// precision is that of the cast, and otherwise 0.
	precision int16
}

func roundingOf(n *plan.Expr) (r rounding, ok bool) {
	if !n.Type.Is(batch.Decimal) {
		return r, false
	}
	if t := n.Func.Result; strings.HasPrefix(n.Func.Name, "fit numeric") {
		return rounding{decimal.HalfAway, int32(t.Scale), t.Precision}, t.Scale < t.Precision && t.Scale <= decimal.SmallDigits
	}
	if r.way, ok = function.Roundings[n.Func.Name]; !ok || !n.Args[0].Type.Is(batch.Decimal) {
		return r, false
	}
	if len(n.Args) > 1 {
		places := n.Args[1].Value
		if places == nil || places.Null || places.Int < 0 || places.Int > decimal.SmallDigits {
			return r, false
		}
		r.places = int32(places.Int)
	}
	return r, true
}

// kernel adds the check of the precision to one of the ways to round below.
func (r rounding) kernel(round func(*batch.Vector, []operand, *rowList) bool) kernel {
	if r.precision == 0 {
		return kernel{round, true}
	}
	limit := decimal.Powers[min(r.precision, decimal.SmallDigits)]
	return kernel{loose: true, run: func(out *batch.Vector, args []operand, list *rowList) bool {
		ok := round(out, args, list)
		for _, i := range list.unskipped(out.Nulls) {
			ok = ok && -limit < out.Ints[i] && out.Ints[i] < limit
		}
		return ok
	}}
}

func (r rounding) of(digits int64, scale int32) (int64, bool) {
	if scale <= r.places {
		return decimal.ScaleUp(digits, r.places-scale)
	}
	return r.way.Divide(digits, decimal.Powers[scale-r.places]), true
}

func (r rounding) scaledKernel(out *batch.Vector, args []operand, list *rowList) bool {
	x := args[0]
	for _, i := range list.unskipped(out.Nulls) {
		digits, ok := r.of(x.Ints[int(i)&x.mask], x.Nanos[int(i)&x.mask])
		if !ok {
			return false
		}
		out.Ints[i], out.Nanos[i] = digits, r.places
	}
	return true
}

// quotientKernel rounds x / y at once, where the quotient itself would be too long.
//
// PostgreSQL rounds twice, first to 16 digits or more. That moves a / b by less than
// a / b / 10^16, and it lies either on a whole or half, or 1 / 2b away. So while a is
// under 10^15 the result is the same.
func (r rounding) quotientKernel(out *batch.Vector, args []operand, list *rowList) bool {
	const limit = 1e15
	x, y := args[0], args[1]
	for _, i := range list.unskipped(out.Nulls) {
		j, k := int(i)&x.mask, int(i)&y.mask
		zeros := r.places + y.Nanos[k]
		if zeros > decimal.SmallDigits {
			return false
		}
		a, okA := decimal.ScaleUp(x.Ints[j], zeros)
		b, okB := decimal.ScaleUp(y.Ints[k], x.Nanos[j])
		if !okA || !okB || a >= limit || a <= -limit || b <= 0 || b >= limit {
			return false
		}
		out.Ints[i], out.Nanos[i] = r.way.Divide(a, b), r.places
	}
	return true
}

// secondsBetweenKernel is extract(epoch FROM x - y), without the text of the interval.
func secondsBetweenKernel(out *batch.Vector, args []operand, list *rowList) bool {
	const microDigits = 6
	x, y := args[0], args[1]
	for _, i := range list.unskipped(out.Nulls) {
		j, k := int(i)&x.mask, int(i)&y.mask
		if !function.IsOrdinaryTime(x.Ints[j]) || !function.IsOrdinaryTime(y.Ints[k]) {
			return false
		}
		out.Ints[i], out.Nanos[i] = (x.Ints[j]-y.Ints[k])*1e6+int64(x.Nanos[j]/1000-y.Nanos[k]/1000), microDigits
	}
	return true
}
