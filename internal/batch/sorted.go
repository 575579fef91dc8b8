package batch

import (
	"slices"
	"sort"
)

// Distinct returns the values in ascending order, each once. v has no NULL, and may be reordered.
func (v *Vector) Distinct() Vector {
	if v.Type.Storage() == InInt {
		slices.Sort(v.Ints)
		ints := slices.Clone(slices.Compact(v.Ints))
		return Vector{Type: v.Type, Ints: ints, Nulls: make([]bool, len(ints))}
	}
	order := make([]int32, v.Len())
	for i := range order {
		order[i] = int32(i)
	}
	compare := func(i, j int32) int { return Compare(v.Value(int(i)), v.Value(int(j))) }
	slices.SortFunc(order, compare)
	order = slices.CompactFunc(order, func(i, j int32) bool { return compare(i, j) == 0 })
	sorted := Vector{Type: v.Type}
	sorted.Grow(len(order))
	for _, i := range order {
		sorted.Append(v.Value(int(i)))
	}
	return sorted
}

// Contains reports whether a vector that Distinct made has a value, which is not NULL.
func (v *Vector) Contains(x Value) (found bool) {
	if v.Type.Storage() == InInt {
		_, found = slices.BinarySearch(v.Ints, x.Int)
		return found
	}
	_, found = sort.Find(v.Len(), func(i int) int { return Compare(x, v.Value(i)) })
	return found
}
