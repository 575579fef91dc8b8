package exec

import (
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sync/errgroup"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// distinctValues passes each value on once for each group. Its state is the values
// that it passed.
type distinctValues struct {
	accumulator
	// seen has each value and then, under GROUP BY, its group.
	seen    keyTable
	groups  batch.Vector
	numbers []int32
	// ending says that only one more state will be merged, and nothing added.
	ending bool
}

func newDistinctValues(inner accumulator, t batch.Type, grouped bool, m *memory.Meter) *distinctValues {
	a := &distinctValues{accumulator: inner, seen: keyTable{meter: m, keys: []batch.Vector{{Type: t}}}}
	if grouped {
		a.groups.Type = batch.Bigint
		a.seen.keys = append(a.seen.keys, a.groups)
	}
	return a
}

func (a *distinctValues) add(x operand, rows, ids []int32) error {
	cols := []operand{x, {&a.groups, -1}}[:len(a.seen.keys)]
	if len(cols) > 1 {
		a.groups.Nulls, a.groups.Ints = resize(a.groups.Nulls, len(ids)), resize(a.groups.Ints, len(ids))
		for _, i := range rows {
			a.groups.Ints[i] = int64(ids[i])
		}
	}
	a.numbers = resize(a.numbers, len(ids))
	if err := a.seen.assign(cols, rows, a.numbers); err != nil {
		return err
	}
	slices.Sort(a.seen.fresh) // one whose hash was taken comes late
	return a.accumulator.add(x, a.seen.fresh, ids)
}

func (a *distinctValues) take() (state any, size int64) {
	a.accumulator.take()
	seen := a.seen.take()
	return seen, int64(unsafe.Sizeof(seen)) + batch.Capacity(seen)
}

func (a *distinctValues) lend() any {
	a.seen.buckets.free(a.seen.meter)
	return a.seen.keys
}

func (a *distinctValues) merge(state any, ids []int32) error {
	seen := state.([]batch.Vector)
	if a.ending && a.seen.count > 0 {
		return a.mergeLast(seen, ids)
	}
	groups := make([]int32, min(seen[0].Len(), len(firstRows)))
	return inBatches(seen, seen[0].Len(), func(cols []operand, from, to int) error {
		for i := 0; len(cols) > 1 && i < to-from; i++ {
			groups[i] = ids[cols[1].Ints[i]]
		}
		return a.add(cols[0], firstRows[:to-from], groups[:to-from])
	})
}

// mergeLast need not remember the values, and so can look them up on all cores.
func (a *distinctValues) mergeLast(seen []batch.Vector, ids []int32) error {
	var adding sync.Mutex
	var all errgroup.Group
	all.SetLimit(runtime.GOMAXPROCS(0))
	_ = inBatches(seen, seen[0].Len(), func(cols []operand, from, to int) error { // this gives no error
		cols = slices.Clone(cols)
		all.Go(func() (err error) {
			defer sqlerr.Recover(&err)
			groups := make([]int32, to-from)
			if len(cols) > 1 {
				ours := batch.Vector{Type: batch.Bigint, Nulls: cols[1].Nulls, Ints: make([]int64, len(groups))}
				for i := range groups {
					groups[i] = ids[cols[1].Ints[i]]
					ours.Ints[i] = int64(groups[i])
				}
				cols[1].Vector = &ours
			}
			rows := a.seen.lacks(cols, len(groups))
			adding.Lock()
			defer adding.Unlock()
			return a.accumulator.add(cols[0], rows, groups)
		})
		return nil
	})
	return all.Wait()
}

func (a *distinctValues) outside() int64 {
	return a.accumulator.outside() + a.seen.scratchBytes() + a.groups.Capacity() + memory.SizeOf(a.numbers)
}
