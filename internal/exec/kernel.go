package exec

import (
	"bytes"
	"cmp"
	"math"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/decimal"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/plan"
)

// kernel computes a whole vector, whose Nulls are set. It reports false when a row
// is out of the ordinary, and the node's scalar then does the batch row by row.
type kernel func(out *batch.Vector, args []operand) bool

// kernelFor returns nil if a call has none. It runs for each batch, so it must be quick.
func kernelFor(n *plan.Expr) kernel {
	if n.Kind == plan.In {
		return searchKernel(n.More.Constants)
	}
	args, result := n.Args, n.Type
	switch name := n.Func.Name; {
	case result.Is(batch.Boolean) && conditionKernels[name] != nil:
		return conditionKernels[name]
	case name == "like" && isShortText(args[1]) && isShortText(args[2]):
		return likeKernel(function.Like(args[1].Value.Bytes, args[2].Value.Bytes))
	case name == "::" && result.Is(batch.Double) && args[0].Type.Is(batch.Bigint):
		return toDoubleKernel
	case len(args) != 2 || !args[0].Type.Is(result.Base) || !args[1].Type.Is(result.Base):
	case result.Is(batch.Bigint):
		return intKernels[name]
	case result.Is(batch.Double):
		return floatKernels[name]
	}
	return nil
}

// isShortText reports a constant that is cheap to parse for each batch.
func isShortText(e *plan.Expr) bool {
	const short = 1 << 10
	return e.Kind == plan.Constant && len(e.Value.Bytes) <= short
}

var conditionKernels = func() map[string]kernel {
	kernels := map[string]kernel{"not": notKernel, "is null": isKernel("null"), "is true": isKernel("true"), "is false": isKernel("false")}
	for op, outcomes := range function.Outcomes {
		kernels[op] = compareKernel(outcomes)
	}
	return kernels
}()

func searchKernel(constants *batch.Vector) kernel {
	return func(out *batch.Vector, args []operand) bool {
		out.Ints = resize(out.Ints, out.Len())
		for i, null := range out.Nulls {
			out.Ints[i] = asInt(!null && constants.Contains(args[0].at(i)))
		}
		return true
	}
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
			out.Ints[i], ok = op(x.Ints[i&x.mask], y.Ints[i&y.mask])
			if !ok && !null {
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
			out.Floats[i], ok = op(x.Floats[i&x.mask], y.Floats[i&y.mask])
			if !null && (!ok || math.IsInf(out.Floats[i], 0)) {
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
				out.Ints[i] = outcomes[asInt(a >= b)+asInt(a > b)]
				if math.IsNaN(a + b) {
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
