package exec

import (
	"bytes"
	"cmp"
	"math"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/decimal"
	"github.com/kafkasql/kafkasql/internal/function"
)

// kernel computes a whole vector, whose Nulls are set. It reports false when a row
// is out of the ordinary, and the node's scalar then does the batch row by row.
type kernel func(out *batch.Vector, args []operand) bool

func kernelFor(name string, result batch.Type, args []*node) kernel {
	if outcomes, ok := comparisons[name]; ok {
		return compareKernel(outcomes)
	}
	switch {
	case name == "not":
		return notKernel
	case name == "like" && allConstant(args[1:]) && len(args[1].value.Data) <= shortConstant:
		return likeKernel(function.Like(args[1].value.Data, args[2].value.Data))
	case name == "::" && result == batch.Double && args[0].typ == batch.Bigint:
		return toDoubleKernel
	case len(args) != 2 || args[0].typ != result || args[1].typ != result:
	case result == batch.Bigint:
		return intKernels[name]
	case result == batch.Double:
		return floatKernels[name]
	}
	return nil
}

var intKernels = map[string]kernel{
	"+": intKernel(decimal.Add64),
	"-": intKernel(decimal.Sub64),
	"*": intKernel(decimal.Mul64),
	"/": intKernel(func(x, y int64) (int64, bool) { return x / max(y, 1), y > 0 }),
	"%": intKernel(func(x, y int64) (int64, bool) { return x % max(y, 1), y > 0 }),
}

func intKernel(op func(x, y int64) (int64, bool)) kernel {
	return func(out *batch.Vector, args []operand) (ok bool) {
		x, y := args[0], args[1]
		out.Ints = resize(out.Ints, out.Len())
		for i, null := range out.Nulls {
			if out.Ints[i], ok = op(x.Ints[i&x.mask], y.Ints[i&y.mask]); !ok && !null {
				return false
			}
		}
		return true
	}
}

var floatKernels = map[string]kernel{
	"+": floatKernel(func(x, y float64) (float64, bool) { return x + y, true }),
	"-": floatKernel(func(x, y float64) (float64, bool) { return x - y, true }),
	"*": floatKernel(func(x, y float64) (float64, bool) { return x * y, x*y != 0 || x == 0 || y == 0 }),
	"/": floatKernel(func(x, y float64) (float64, bool) { return x / y, y != 0 && (x/y != 0 || x == 0) }),
}

func floatKernel(op func(x, y float64) (float64, bool)) kernel {
	return func(out *batch.Vector, args []operand) (ok bool) {
		x, y := args[0], args[1]
		out.Floats = resize(out.Floats, out.Len())
		for i, null := range out.Nulls {
			if out.Floats[i], ok = op(x.Floats[i&x.mask], y.Floats[i&y.mask]); !null && (!ok || math.IsInf(out.Floats[i], 0)) {
				return false
			}
		}
		return true
	}
}

func toDoubleKernel(out *batch.Vector, args []operand) bool {
	out.Floats = resize(out.Floats, out.Len())
	for i := range out.Floats {
		out.Floats[i] = float64(args[0].Ints[i&args[0].mask])
	}
	return true
}

func notKernel(out *batch.Vector, args []operand) bool {
	out.Ints = resize(out.Ints, out.Len())
	for i := range out.Ints {
		out.Ints[i] = 1 - args[0].Ints[i&args[0].mask]
	}
	return true
}

func likeKernel(matches func([]byte) bool) kernel {
	return func(out *batch.Vector, args []operand) bool {
		out.Ints = resize(out.Ints, out.Len())
		for i := 0; matches != nil && i < out.Len(); i++ {
			out.Ints[i] = asInt(!out.Nulls[i] && matches(args[0].Bytes(i&args[0].mask)))
		}
		return matches != nil
	}
}

func asInt(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

func isKernel(what string) kernel {
	null, want := what == "null", what == "true"
	return func(out *batch.Vector, args []operand) bool {
		x := args[0]
		out.Ints = resize(out.Ints, out.Len())
		for i := range out.Ints {
			out.Ints[i] = asInt(x.null(i) == null && (null || x.holds(i) == want))
		}
		return true
	}
}

func compareKernel(outcomes [3]int64) kernel {
	return func(out *batch.Vector, args []operand) bool {
		x, y := args[0], args[1]
		out.Ints = resize(out.Ints, out.Len())
		switch {
		case x.Type.Storage() == batch.InInt:
			for i := range out.Ints {
				a, b := x.Ints[i&x.mask], y.Ints[i&y.mask]
				out.Ints[i] = outcomes[asInt(a >= b)+asInt(a > b)]
			}
		case x.Type == batch.Double:
			for i := range out.Ints {
				a, b := x.Floats[i&x.mask], y.Floats[i&y.mask]
				if out.Ints[i] = outcomes[asInt(a >= b)+asInt(a > b)]; math.IsNaN(a + b) {
					out.Ints[i] = outcomes[1+batch.CompareFloats(a, b)]
				}
			}
		case x.Type == batch.Text:
			for i, null := range out.Nulls {
				if !null {
					out.Ints[i] = outcomes[1+bytes.Compare(x.Bytes(i&x.mask), y.Bytes(i&y.mask))]
				}
			}
		case x.Type == batch.Decimal:
			for i, null := range out.Nulls {
				if !null {
					out.Ints[i] = outcomes[1+batch.CompareDecimals(x.Bytes(i&x.mask), y.Bytes(i&y.mask))]
				}
			}
		case x.Type.Storage() == batch.InIntAndNanos:
			for i := range out.Ints {
				order := cmp.Or(cmp.Compare(x.Ints[i&x.mask], y.Ints[i&y.mask]), cmp.Compare(x.Nanos[i&x.mask], y.Nanos[i&y.mask]))
				out.Ints[i] = outcomes[1+order]
			}
		default:
			for i, null := range out.Nulls {
				if !null {
					out.Ints[i] = outcomes[1+batch.Compare(x.at(i), y.at(i))]
				}
			}
		}
		return true
	}
}
