package exec

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/decimal"
	"github.com/kafkasql/kafkasql/internal/plan"
)

// contenders lists those of some rows that may be among the first want by a sort
// key. It does not look at earlier batches, so it also works on times that only rise.
func (f *frame) contenders(key plan.Order, x operand, rows []int32, want int) ([]int32, error) {
	if len(rows) < minClassified || want > len(rows)/4 || x.mask == 0 || x.Type == batch.Interval {
		return rows, nil
	}
	if x.Type == batch.Decimal {
		var err error
		if x, err = f.loosen(x, f.skip); err != nil || isLongDecimal(x) {
			return rows, err
		}
	}
	s := f.push(batch.Bigint)
	s.out.Ints, s.rows = resize(s.out.Ints, len(rows)+want), s.rows[:0]
	ranks, heap := s.out.Ints[:len(rows)], s.out.Ints[len(rows):]
	if !rank(ranks, x, rows) {
		return rows, f.measure(s)
	}
	if key.Desc {
		for j := range ranks {
			ranks[j] = ^ranks[j]
		}
	}
	if anySet(x.Nulls) {
		rankNulls(ranks, x, rows, key.NullsFirst)
	}
	last := lastOfLeast(ranks, heap)
	for j, r := range ranks {
		if r <= last {
			s.rows = append(s.rows, rows[j])
		}
	}
	return s.rows, f.measure(s)
}

// rank gives each row a number that is no less for a greater value. It reports false if it cannot.
func rank(ranks []int64, x operand, rows []int32) bool {
	switch {
	case x.Type == scaled:
		for j, i := range rows {
			if x.Nulls[i] {
				continue
			}
			if !fitsDouble(x.Ints[i]) {
				return false
			}
			ranks[j] = rankFloat(float64(x.Ints[i]) / float64(decimal.Powers[x.Nanos[i]]))
		}
	case x.Type.Storage() == batch.InInt:
		appendPicked(ranks[:0], x.Ints, -1, rows)
	case x.Type == batch.Double:
		for j, i := range rows {
			ranks[j] = rankFloat(x.Floats[i])
		}
	case x.Type.Storage() == batch.InIntAndNanos:
		const farthest = 1 << 40
		for j, i := range rows {
			ranks[j] = x.Ints[i]<<20 | int64(x.Nanos[i]>>10)
			if uint64(x.Ints[i]+farthest) > 2*farthest && !x.Nulls[i] {
				return false
			}
		}
	default:
		var spare [shortText]byte
		for j, i := range rows {
			start, size := span(x.Ends, int(i))
			head := binary.LittleEndian.Uint64(window(x.Data, start, &spare)[:]) & shortMasks[min(size, 8)][0]
			ranks[j] = int64(bits.ReverseBytes64(head) >> 1)
		}
	}
	return true
}

func rankFloat(v float64) int64 {
	if math.IsNaN(v) {
		return math.MaxInt64
	}
	n := int64(math.Float64bits(v))
	sign := n >> 63
	return n&math.MaxInt64 ^ sign - sign
}

func rankNulls(ranks []int64, x operand, rows []int32, first bool) {
	null := int64(math.MaxInt64)
	if first {
		null = math.MinInt64
	}
	for j, i := range rows {
		r := ranks[j]
		if x.Nulls[i] {
			r = null
		}
		ranks[j] = r
	}
}

// lastOfLeast returns the greatest of the len(heap) least ranks.
func lastOfLeast(ranks, heap []int64) int64 {
	for i := range heap {
		heap[i] = math.MaxInt64
	}
	// Starting at the better end, few ranks enter the heap.
	j, step := 0, 1
	if ranks[len(ranks)-1] < ranks[0] {
		j, step = len(ranks)-1, -1
	}
	for ; uint(j) < uint(len(ranks)); j += step {
		if ranks[j] < heap[0] {
			replaceGreatest(heap, ranks[j])
		}
	}
	return heap[0]
}

func replaceGreatest(heap []int64, r int64) {
	at := 0
	for child := 1; child < len(heap); child = 2*at + 1 {
		if child+1 < len(heap) && heap[child+1] > heap[child] {
			child++
		}
		if heap[child] <= r {
			break
		}
		heap[at], at = heap[child], child
	}
	heap[at] = r
}
