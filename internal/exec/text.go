package exec

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
)

// kernelText is the most text that a kernel makes, as it cannot ask for room.
const kernelText = 512 << 10

var textKernels = map[string]kernel{
	"length": {run: lengthKernel}, "lower": caseKernel(function.AppendLower), "upper": caseKernel(function.AppendUpper),
}

// asciiText returns the text of the first n rows, if it is all ASCII and not too long.
func asciiText(x operand, n int) (text []byte, ok bool) {
	if x.mask == 0 || n == 0 || x.Ends[n-1] > kernelText {
		return nil, false
	}
	text = x.Data[:x.Ends[n-1]]
	return text, function.IsASCII(text)
}

func lengthKernel(out *batch.Vector, args []operand, _ *rowList) bool {
	if _, ok := asciiText(args[0], out.Len()); !ok {
		return false
	}
	start, sizes := 0, out.Ints
	for i, end := range args[0].Ends[:len(sizes)] {
		sizes[i], start = int64(end-start), end
	}
	return true
}

func caseKernel(change func(dst, text []byte) []byte) kernel {
	return kernel{run: func(out *batch.Vector, args []operand, _ *rowList) bool {
		text, ok := asciiText(args[0], out.Len())
		if ok {
			out.Data = change(slices.Grow(out.Data, len(text)), text)
			copy(out.Ends, args[0].Ends)
		}
		return ok
	}}
}

func joinKernel(out *batch.Vector, args []operand, _ *rowList) bool {
	x, y := args[0], args[1]
	size := x.size(out.Len()) + y.size(out.Len())
	if size > kernelText {
		return false
	}
	data := slices.Grow(out.Data, int(size))
	for i, null := range out.Nulls {
		if !null {
			data = append(append(data, x.Bytes(i&x.mask)...), y.Bytes(i&y.mask)...)
		}
		out.Ends[i] = len(data)
	}
	out.Data = data
	return true
}
