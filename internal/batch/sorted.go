package batch

import (
	"bytes"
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
		return v.ContainsInt(x.Int)
	}
	_, found = sort.Find(v.Len(), func(i int) int { return Compare(x, v.Value(i)) })
	return found
}

// ContainsInt is Contains for a type that is stored InInt. It has no branch on n.
func (v *Vector) ContainsInt(n int64) bool {
	ints, at := v.Ints, 0
	for size := len(ints); size > 1; size -= size / 2 {
		var passed int
		if ints[at+size/2] <= n {
			passed = 1
		}
		at += size / 2 & -passed
	}
	return len(ints) > 0 && ints[at] == n
}

// ContainsBytes is Contains for a type that is ordered as its bytes are.
func (v *Vector) ContainsBytes(text []byte) (found bool) {
	_, found = sort.Find(v.Len(), func(i int) int { return bytes.Compare(text, v.Bytes(i)) })
	return found
}
