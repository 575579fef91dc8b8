package exec

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
)

// gather copies some rows into a new vector.
func gather(x operand, rows []int32) batch.Vector {
	out := batch.Vector{Type: x.Type}
	if x.Type.Storage() == batch.InBytes {
		out.Data = make([]byte, 0, textSize(x, rows))
	}
	appendRows(&out, x, rows)
	return out
}

// textSize returns the bytes of text in some rows.
func textSize(x operand, rows []int32) (total int) {
	if x.Type == flagged || storageOf(x.Type) != batch.InBytes {
		return 0
	}
	for _, i := range rows {
		_, size := span(x.Ends, int(i)&x.mask)
		total += size
	}
	return total
}

func appendRows(out *batch.Vector, x operand, rows []int32) {
	if anySet(x.Nulls) {
		out.Nulls = appendPicked(out.Nulls, x.Nulls, x.mask, rows)
	} else {
		out.Nulls = append(out.Nulls, make([]bool, len(rows))...)
	}
	if x.Type == flagged {
		out.Data = appendPicked(out.Data, x.Data, x.mask, rows)
		return
	}
	switch storageOf(x.Type) {
	case batch.InInt:
		out.Ints = appendPicked(out.Ints, x.Ints, x.mask, rows)
	case batch.InFloat:
		out.Floats = appendPicked(out.Floats, x.Floats, x.mask, rows)
	case batch.InIntAndNanos:
		out.Ints, out.Nanos = appendPicked(out.Ints, x.Ints, x.mask, rows), appendPicked(out.Nanos, x.Nanos, x.mask, rows)
	case batch.InBytes:
		data, ends := out.Data, slices.Grow(out.Ends, len(rows))
		for _, i := range rows {
			data = append(data, x.Bytes(int(i)&x.mask)...)
			ends = append(ends, len(data))
		}
		out.Data, out.Ends = data, ends
	}
}

func appendPicked[T any](dst, from []T, mask int, rows []int32) []T {
	dst = slices.Grow(dst, len(rows))
	added := dst[len(dst):][:len(rows)]
	for j, i := range rows {
		added[j] = from[int(i)&mask]
	}
	return dst[:len(dst)+len(rows)]
}
