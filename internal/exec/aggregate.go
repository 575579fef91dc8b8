package exec

import (
	"math"
	"slices"
	"unsafe"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/decimal"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

// aggregates gives a new accumulator for an argument's type.
var aggregates = map[string]func(arg batch.Type) accumulator{
	"count":    func(batch.Type) accumulator { return &counter{} },
	"sum":      func(t batch.Type) accumulator { return newSum(t, false) },
	"avg":      func(t batch.Type) accumulator { return newSum(t, true) },
	"min":      keeping(-1),
	"max":      keeping(1),
	"bool_and": keeping(-1),
	"bool_or":  keeping(1),
}

// accumulator holds one aggregate's state for every group.
type accumulator interface {
	grow(m *memory.Meter, groups int) error
	// add takes each of some rows i of x, which are not NULL, into group ids[i].
	// A DECIMAL may be scaled, except for DISTINCT.
	add(x operand, rows, ids []int32) error
	// take empties the accumulator, and returns what it had, and the size of that.
	take() (state any, size int64)
	// lend is take without a copy, for the last use of the accumulator.
	lend() (state any)
	// merge takes group g of a state of its kind, which it leaves as it is, into group ids[g].
	merge(state any, ids []int32) error
	result(c *function.Call, group int) (batch.Value, error)
	// outside returns the bytes that the entries point to.
	outside() int64
}

// shortResults is an accumulator that can mostly give the results of many groups at once.
type shortResults interface {
	// appendResults reports false, with out half done, unless each is short and cannot fail.
	appendResults(out *batch.Vector, from, to int) bool
}

var everyRow = plan.NewConstant(batch.OfBool(true), sqltype.Boolean)

// argumentOf gives count(*) one that is never NULL.
func argumentOf(aggregate *plan.Expr) *plan.Expr {
	if len(aggregate.Args) == 0 {
		return everyRow
	}
	return aggregate.Args[0]
}

func newAccumulator(aggregate *plan.Expr, grouped bool, m *memory.Meter) accumulator {
	t := argumentOf(aggregate).Type.Held()
	state := aggregates[aggregate.More.Name](t)
	if aggregate.More.Distinct {
		return newDistinctValues(state, t, grouped, m)
	}
	return state
}

// states has an entry for each group.
type states[T any] struct {
	of    []T
	bytes int // outside of the entries
}

func (s *states[T]) grow(m *memory.Meter, groups int) (err error) {
	if s.of, err = memory.Grow(m, s.of, groups); err == nil {
		s.of = s.of[:groups]
	}
	return err
}

func (s *states[T]) outside() int64 { return int64(s.bytes) }

func (s *states[T]) take() (state any, size int64) {
	taken := slices.Clone(s.of)
	size = int64(unsafe.Sizeof(taken)) + memory.SizeOf(taken) + s.outside()
	clear(s.of)
	s.of, s.bytes = s.of[:0], 0
	return taken, size
}

func (s *states[T]) lend() any { return s.of }

type counter struct{ states[int64] }

func (a *counter) add(_ operand, rows, ids []int32) error {
	counts := a.of
	if len(counts) == 1 {
		counts[0] += int64(len(rows))
		return nil
	}
	for _, i := range rows {
		counts[ids[i]]++
	}
	return nil
}

func (a *counter) merge(state any, ids []int32) error {
	for g, n := range state.([]int64) {
		a.of[ids[g]] += n
	}
	return nil
}

func (a *counter) result(_ *function.Call, group int) (batch.Value, error) {
	return batch.OfInt(a.of[group]), nil
}

func (a *counter) appendResults(out *batch.Vector, from, to int) bool {
	out.Nulls, out.Ints = append(out.Nulls, make([]bool, to-from)...), append(out.Ints, a.of[from:to]...)
	return true
}

func newSum(t batch.Type, average bool) accumulator {
	switch t {
	case batch.Double:
		return &floatSum{average: average}
	case batch.Interval:
		return &intervalSum{average: average}
	}
	return &exactSum{average: average}
}

type total[T any] struct {
	sum   T
	count int64
}

type exactSum struct {
	states[total[decimal.Sum]]
	average bool
}

func (a *exactSum) add(x operand, rows, ids []int32) error {
	for len(rows) > 0 {
		switch x.Type {
		case batch.Bigint:
			rows = addInts(a.of, x, rows, ids)
		case scaled:
			rows = addScaled(a.of, x, rows, ids)
		}
		if len(rows) > 0 {
			t := &a.of[ids[rows[0]]]
			before := t.sum.Size()
			t.sum.Add(x.number(int(rows[0])))
			t.count++
			a.bytes += t.sum.Size() - before
			rows = rows[1:]
		}
	}
	return nil
}

// addInts and addScaled return the rows from the first on that needs more than an
// addition. A call in their loops would double their time.
func addInts(totals []total[decimal.Sum], x operand, rows, ids []int32) (rest []int32) {
	ints := x.Ints
	for j, i := range rows {
		t := &totals[ids[i]]
		if !t.sum.TryAddInt(ints[int(i)&x.mask]) {
			return rows[j:]
		}
		t.count++
	}
	return nil
}

func addScaled(totals []total[decimal.Sum], x operand, rows, ids []int32) (rest []int32) {
	digits, scales := x.Ints, x.Nanos[:len(x.Ints)]
	for j, i := range rows {
		t := &totals[ids[i]]
		if !t.sum.TryAdd(digits[int(i)&x.mask], int(scales[int(i)&x.mask])) {
			return rows[j:]
		}
		t.count++
	}
	return nil
}

func (a *exactSum) merge(state any, ids []int32) error {
	totals := state.([]total[decimal.Sum])
	// With no branch in it, this loop waits for many of the entries at once.
	for g := range totals {
		a.of[ids[g]].count += totals[g].count
	}
	for g := range totals {
		t, into := &totals[g], &a.of[ids[g]]
		if digits, scale, ok := t.sum.Small(); ok && into.sum.TryAdd(digits, scale) {
			continue
		}
		before := into.sum.Size()
		into.sum.Add(t.sum.Total())
		a.bytes += into.sum.Size() - before
	}
	return nil
}

func (a *exactSum) result(c *function.Call, group int) (batch.Value, error) {
	switch t := &a.of[group]; {
	case t.count == 0:
		return batch.NullOf(batch.Decimal), nil
	case a.average:
		return c.Decimal(t.sum.Total().Div(decimal.New(t.count, 0)))
	default:
		return c.Decimal(t.sum.Total())
	}
}

func (a *exactSum) appendResults(out *batch.Vector, from, to int) bool {
	for g := from; g < to; g++ {
		digits, scale, ok := a.of[g].sum.Small()
		switch {
		case !ok || a.average:
			return false
		case a.of[g].count == 0:
			out.AppendNull()
		default:
			out.Data = decimal.New(digits, scale).Append(out.Data)
			out.EndBytes()
		}
	}
	return true
}

type floatSum struct {
	states[total[float64]]
	average bool
}

// include reports false if the sum overflows.
func (a *floatSum) include(id int32, x float64, count int64) bool {
	t := &a.of[id]
	before := t.sum
	t.sum, t.count = before+x, t.count+count
	return !(math.Abs(t.sum) > math.MaxFloat64 && max(math.Abs(before), math.Abs(x)) <= math.MaxFloat64)
}

func (a *floatSum) add(x operand, rows, ids []int32) error {
	if len(a.of) == 1 {
		sum, floats := a.of[0].sum, x.Floats
		for _, i := range rows {
			sum += floats[int(i)&x.mask]
		}
		if math.Abs(sum) <= math.MaxFloat64 {
			a.of[0] = total[float64]{sum, a.of[0].count + int64(len(rows))}
			return nil
		}
	}
	for _, i := range addFinite(a.of, x, rows, ids) {
		if !a.include(ids[i], x.Floats[int(i)&x.mask], 1) {
			return function.Overflow(batch.Double)
		}
	}
	return nil
}

// addFinite returns the rows from the first on whose sum is not finite.
func addFinite(totals []total[float64], x operand, rows, ids []int32) (rest []int32) {
	floats := x.Floats
	for j, i := range rows {
		t := &totals[ids[i]]
		sum := t.sum + floats[int(i)&x.mask]
		if math.IsNaN(sum * 0) {
			return rows[j:]
		}
		t.sum, t.count = sum, t.count+1
	}
	return nil
}

func (a *floatSum) merge(state any, ids []int32) error {
	for g, t := range state.([]total[float64]) {
		if !a.include(ids[g], t.sum, t.count) {
			return function.Overflow(batch.Double)
		}
	}
	return nil
}

func (a *floatSum) result(_ *function.Call, group int) (batch.Value, error) {
	t := a.of[group]
	if a.average {
		t.sum /= float64(t.count)
	}
	return batch.Value{Type: batch.Double, Null: t.count == 0, Float: t.sum}, nil
}

// intervalSum leaves the arithmetic to the operators.
type intervalSum struct {
	states[total[[]byte]]
	average bool
	call    function.Call
	args    [2]batch.Value
}

var (
	addIntervals   = function.Resolve("+", []sqltype.Type{sqltype.Interval, sqltype.Interval}).Run
	divideInterval = function.Resolve("/", []sqltype.Type{sqltype.Interval, sqltype.Double}).Run
)

func (a *intervalSum) include(id int32, text []byte, count int64) (err error) {
	t, sum := &a.of[id], batch.Value{Type: batch.Interval, Bytes: text}
	if t.count > 0 {
		a.args = [2]batch.Value{sum, {Type: batch.Interval, Bytes: t.sum}}
		sum, err = addIntervals(&a.call, a.args[:])
	}
	before := cap(t.sum)
	t.sum, t.count = append(t.sum[:0], sum.Bytes...), t.count+count
	a.bytes += cap(t.sum) - before
	return err
}

func (a *intervalSum) add(x operand, rows, ids []int32) (err error) {
	for _, i := range rows {
		if err == nil {
			err = a.include(ids[i], x.Bytes(int(i)&x.mask), 1)
		}
	}
	return err
}

func (a *intervalSum) merge(state any, ids []int32) (err error) {
	for g, t := range state.([]total[[]byte]) {
		if err == nil && t.count > 0 {
			err = a.include(ids[g], t.sum, t.count)
		}
	}
	return err
}

func (a *intervalSum) result(c *function.Call, group int) (batch.Value, error) {
	t := a.of[group]
	sum := batch.Value{Type: batch.Interval, Null: t.count == 0, Bytes: t.sum}
	if sum.Null || !a.average {
		return sum, nil
	}
	return divideInterval(c, []batch.Value{sum, batch.OfFloat(float64(t.count))})
}
