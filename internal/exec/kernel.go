package exec

import (
	"math"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/decimal"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/plan"
)

// kernel computes a whole vector in its loose form. Its length and Nulls are set.
type kernel struct {
	// run reports false when a row is out of the ordinary, and the node's scalar then
	// does the batch row by row.
	run func(out *batch.Vector, args []operand, list *rowList) bool
	// loose says that it takes its arguments in their loose form.
	loose bool
}

// kernelFor returns no run if a call has none. It runs for each batch, so it must be quick.
func kernelFor(n *plan.Expr) kernel {
	if n.Kind == plan.In {
		return searchKernel(n.More.Constants)
	}
	if r, ok := roundingOf(n); ok {
		return r.kernel(r.scaledKernel)
	}
	args, result := n.Args, n.Type
	switch name := n.Func.Name; {
	case result.Is(batch.Boolean) && conditionKernels[name].run != nil:
		return conditionKernels[name]
	case (name == "like" || name == "ilike") && isShortText(args[1]) && isShortText(args[2]):
		return likeKernel(function.Like(*args[1].Value, *args[2].Value, name == "ilike"))
	case name == "::":
		return castKernels[[2]batch.Type{args[0].Type.Held(), result.Held()}]
	case len(args) == 1 && args[0].Type.Is(batch.Text):
		return textKernels[name]
	case len(args) != 2 || !args[0].Type.Is(result.Base) || !args[1].Type.Is(result.Base):
	case result.Is(batch.Text) && name == "||":
		return kernel{run: joinKernel}
	case result.Is(batch.Bigint):
		return intKernels[name]
	case result.Is(batch.Double):
		return floatKernels[name]
	case result.Is(batch.Decimal):
		return exactKernels[name]
	}
	return kernel{}
}

// fusedKernelFor returns one that does a call and the call in its argument, and what it takes.
func fusedKernelFor(n *plan.Expr) (_ kernel, args []*plan.Expr) {
	// If it fails, the arguments are evaluated again.
	if n.Kind != plan.Call || n.Volatile() {
		return kernel{}, nil
	}
	if r, ok := roundingOf(n); ok {
		switch inner := n.Args[0]; {
		case inner.IsCall("/"):
			return r.kernel(r.quotientKernel), inner.Args
		case inner.IsCall("::") && inner.Args[0].Type.Is(batch.Double) && r.way == decimal.HalfAway:
			return r.kernel(r.doubleKernel), inner.Args
		}
	}
	if n.IsCall("extract") && n.Args[0].Kind == plan.Constant && string(n.Args[0].Value.Bytes) == "epoch" && n.Args[1].IsCall("-") {
		args = n.Args[1].Args
		if len(args) == 2 && args[1].Type.Held().Storage() == batch.InIntAndNanos {
			return kernel{run: secondsBetweenKernel}, args
		}
	}
	return kernel{}, nil
}

var castKernels = map[[2]batch.Type]kernel{
	{batch.Bigint, batch.Double}:  {run: toDoubleKernel},
	{batch.Bigint, batch.Decimal}: {run: intToExactKernel},
	{batch.Double, batch.Decimal}: {run: doubleToExactKernel},
	{batch.Decimal, batch.Double}: {exactToDoubleKernel, true},
}

// isShortText reports a constant that is cheap to parse for each batch.
func isShortText(e *plan.Expr) bool {
	const short = 1 << 10
	return e.Kind == plan.Constant && len(e.Value.Bytes) <= short
}

var intKernels = map[string]kernel{
	"+": intKernel(decimal.Add64),
	"-": intKernel(decimal.Sub64),
	"*": intKernel(decimal.Mul64),
	"/": intKernel(func(x, y int64) (int64, bool) { return x / max(y, 1), y > 0 }),
	"%": intKernel(func(x, y int64) (int64, bool) { return x % max(y, 1), y > 0 }),
}

func intKernel(op func(x, y int64) (int64, bool)) kernel {
	return kernel{run: func(out *batch.Vector, args []operand, _ *rowList) (ok bool) {
		x, y := args[0], args[1]
		for i, null := range out.Nulls {
			out.Ints[i], ok = op(x.Ints[i&x.mask], y.Ints[i&y.mask])
			if !ok && !null {
				return false
			}
		}
		return true
	}}
}

var floatKernels = map[string]kernel{
	"+": floatKernel(func(x, y float64) (float64, bool) { return x + y, true }),
	"-": floatKernel(func(x, y float64) (float64, bool) { return x - y, true }),
	"*": floatKernel(func(x, y float64) (float64, bool) { return x * y, x*y != 0 || x == 0 || y == 0 }),
	"/": floatKernel(func(x, y float64) (float64, bool) { return x / y, y != 0 && (x/y != 0 || x == 0) }),
}

func floatKernel(op func(x, y float64) (float64, bool)) kernel {
	return kernel{run: func(out *batch.Vector, args []operand, _ *rowList) (ok bool) {
		x, y := args[0], args[1]
		for i, null := range out.Nulls {
			out.Floats[i], ok = op(x.Floats[i&x.mask], y.Floats[i&y.mask])
			if !null && (!ok || math.IsInf(out.Floats[i], 0)) {
				return false
			}
		}
		return true
	}}
}

func toDoubleKernel(out *batch.Vector, args []operand, _ *rowList) bool {
	for i := range out.Floats {
		out.Floats[i] = float64(args[0].Ints[i&args[0].mask])
	}
	return true
}
