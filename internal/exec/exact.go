package exec

import (
	"math"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/decimal"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqltype"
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

// doubleToExactKernel takes DOUBLEs that were written with a few decimals. The cast keeps
// 15 digits, and no two numbers of so few are the same DOUBLE.
func doubleToExactKernel(out *batch.Vector, args []operand, list *rowList) bool {
	const places, unit, limit = 6, 1e6, 1e15
	x := args[0]
	for _, i := range list.unskipped(out.Nulls) {
		v := x.Floats[int(i)&x.mask]
		whole := math.RoundToEven(v * unit)
		if whole/unit != v || math.Abs(whole) >= limit {
			return false
		}
		digits, scale := int64(whole), int32(places)
		for scale > 0 && digits%10 == 0 {
			digits, scale = digits/10, scale-1
		}
		out.Ints[i], out.Nanos[i] = digits, scale
	}
	return true
}

// fitKernel is the cast of a DECIMAL to numeric(p, s).
func fitKernel(t sqltype.Type) kernel {
	if t.Precision <= t.Scale || t.Scale > decimal.SmallDigits {
		return kernel{}
	}
	r, limit := rounding{decimal.HalfAway, int32(t.Scale)}, decimal.Powers[min(t.Precision, decimal.SmallDigits)]
	return kernel{loose: true, run: func(out *batch.Vector, args []operand, list *rowList) bool {
		ok := r.kernel(out, args, list)
		for _, i := range list.unskipped(out.Nulls) {
			ok = ok && -limit < out.Ints[i] && out.Ints[i] < limit
		}
		return ok
	}}
}

func fitsDouble(n int64) bool { return uint64(n+1<<53) <= 1<<54 }

// rounding says how a call of round, floor and the like rounds a DECIMAL.
type rounding struct {
	way    decimal.Rounding
	places int32
}

func roundingOf(n *plan.Expr) (r rounding, ok bool) {
	if !n.Type.Is(batch.Decimal) {
		return r, false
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

func (r rounding) kernel(out *batch.Vector, args []operand, list *rowList) bool {
	x := args[0]
	for _, i := range list.unskipped(out.Nulls) {
		scale := x.Nanos[int(i)&x.mask]
		both := max(scale, r.places)
		digits, ok := decimal.ScaleUp(x.Ints[int(i)&x.mask], both-scale)
		if !ok {
			return false
		}
		out.Ints[i], out.Nanos[i] = r.way.Divide(digits, decimal.Powers[both-r.places]), r.places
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
