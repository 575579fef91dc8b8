package exec

import (
	"bytes"
	"math"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/decimal"
	"github.com/kafkasql/kafkasql/internal/function"
)

// The kernels of this file give a flagged result.

var conditionKernels = func() map[string]kernel {
	kernels := map[string]kernel{
		"not": {notKernel, true}, "is null": {run: isNullKernel}, "is true": isKernel(1), "is false": isKernel(0),
	}
	for op, results := range function.Outcomes {
		kernels[op] = kernel{outcomes{byte(results[0]), byte(results[1]), byte(results[2])}.compare, true}
	}
	return kernels
}()

func notKernel(out *batch.Vector, args []operand, _ *rowList) bool {
	orFlags(out.Data, args[0].Data, 1)
	return true
}

func isNullKernel(out *batch.Vector, args []operand, _ *rowList) bool {
	orNulls(out.Data, args[0])
	return true
}

func isKernel(want byte) kernel {
	return kernel{loose: true, run: func(out *batch.Vector, args []operand, _ *rowList) bool {
		flags, nulls := args[0].Data, asBytes(args[0].Nulls)
		for i := range out.Data {
			out.Data[i] = (flags[i] ^ want ^ 1) &^ nulls[i]
		}
		return true
	}}
}

func searchKernel(constants *batch.Vector) kernel {
	return kernel{run: func(out *batch.Vector, args []operand, list *rowList) bool {
		x := args[0]
		if x.Type.Storage() == batch.InInt && searchRange(out.Data, x, constants.Ints) {
			return true
		}
		for _, row := range list.unskipped(out.Nulls) {
			switch i := int(row) & x.mask; {
			case x.Type.Storage() == batch.InInt:
				out.Data[row] = asByte(constants.ContainsInt(x.Ints[i]))
			case comparesAsBytes(x.Type):
				out.Data[row] = asByte(constants.ContainsBytes(x.Bytes(i)))
			default:
				out.Data[row] = asByte(constants.Contains(x.Value(i)))
			}
		}
		return true
	}}
}

// searchRange reports false unless the sorted constants lie close together, as codes do.
func searchRange(flags []byte, x operand, constants []int64) bool {
	const width = 1023
	least := constants[0]
	if uint64(constants[len(constants)-1]-least) >= width {
		return false
	}
	var among [width + 1]byte
	for _, n := range constants {
		among[n-least] = 1
	}
	ints := x.Ints
	for i := range flags {
		// What lies outside goes to the last entry, without a branch.
		at := uint64(ints[i&x.mask] - least)
		flags[i] = among[(at|-uint64(asByte(at > width)))&width]
	}
	return true
}

func likeKernel(matches func([]byte) bool) kernel {
	if matches == nil {
		return kernel{}
	}
	return kernel{run: func(out *batch.Vector, args []operand, list *rowList) bool {
		x := args[0]
		for _, i := range list.unskipped(out.Nulls) {
			out.Data[i] = asByte(matches(x.Bytes(int(i) & x.mask)))
		}
		return true
	}}
}

// outcomes has a comparison's result for less, equal and greater. The fourth spares a check of bounds.
type outcomes [4]byte

// order returns the index in outcomes.
func order[T int64 | float64](a, b T) byte { return (asByte(a >= b) + asByte(a > b)) & 3 }

func (o outcomes) compare(out *batch.Vector, args []operand, list *rowList) bool {
	x, y, flags := args[0], args[1], out.Data
	switch {
	case x.Type == flagged:
		for i := range flags {
			flags[i] = o[order(int64(x.Data[i]), int64(y.Data[i]))]
		}
	case x.Type == scaled:
		return o.compareScaled(flags, x, y, list.unskipped(out.Nulls))
	case x.Type.Storage() == batch.InInt:
		o.compareInts(flags, x, y)
	case x.Type == batch.Double:
		o.compareFloats(flags, x, y)
	case x.Type.Storage() == batch.InIntAndNanos:
		o.compareTimes(flags, x, y)
	case !comparesAsBytes(x.Type):
		return false
	case o[0] == o[2] && y.mask == 0 && len(y.Bytes(0)) <= shortText:
		equalsShort(flags, x, y.Bytes(0), o[0], list.unskipped(out.Nulls))
	default:
		for _, i := range list.unskipped(out.Nulls) {
			flags[i] = o[1+bytes.Compare(x.Bytes(int(i)&x.mask), y.Bytes(int(i)&y.mask))]
		}
	}
	return true
}

func (o *outcomes) compareInts(flags []byte, x, y operand) {
	xs, ys := x.Ints, y.Ints
	for i := range flags {
		flags[i] = o[order(xs[i&x.mask], ys[i&y.mask])]
	}
}

func (o *outcomes) compareFloats(flags []byte, x, y operand) {
	xs, ys := x.Floats, y.Floats
	for i := range flags {
		a, b := xs[i&x.mask], ys[i&y.mask]
		flags[i] = o[order(a, b)]
		if math.IsNaN(a + b) {
			flags[i] = o[order(int64(asByte(math.IsNaN(a) || a > b)), int64(asByte(math.IsNaN(b) || b > a)))]
		}
	}
}

func (o *outcomes) compareTimes(flags []byte, x, y operand) {
	xs, ys := x.Ints, y.Ints
	for i := range flags {
		a, b := xs[i&x.mask], ys[i&y.mask]
		if a == b {
			a, b = int64(x.Nanos[i&x.mask]), int64(y.Nanos[i&y.mask])
		}
		flags[i] = o[order(a, b)]
	}
}

func (o *outcomes) compareScaled(flags []byte, x, y operand, rows []int32) bool {
	for _, i := range rows {
		j, k := int(i)&x.mask, int(i)&y.mask
		scale := max(x.Nanos[j], y.Nanos[k])
		a, okA := decimal.ScaleUp(x.Ints[j], scale-x.Nanos[j])
		b, okB := decimal.ScaleUp(y.Ints[k], scale-y.Nanos[k])
		if !okA || !okB {
			return false
		}
		flags[i] = o[order(a, b)]
	}
	return true
}

func equalsShort(flags []byte, x operand, text []byte, flip byte, rows []int32) {
	var spare [shortText]byte
	head, tail := words(window(text, 0, &spare), len(text))
	data, ends, mask := x.Data, x.Ends, shortMasks[len(text)]
	for _, i := range rows {
		start, size := span(ends, int(i)&x.mask)
		rowHead, rowTail := words(window(data, start, &spare), shortText)
		flags[i] = asByte((rowHead^head)&mask[0]|(rowTail^tail)&mask[1]|uint64(size^len(text)) == 0) ^ flip
	}
}
