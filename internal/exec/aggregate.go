package exec

import (
	"encoding/binary"
	"math"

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
	// add takes row i of x into group ids[i], unless that is negative or the row is NULL.
	add(x operand, ids []int32) error
	// merge takes group g of another of its kind into group ids[g].
	merge(other accumulator, ids []int32) error
	result(c *function.Call, group int) (batch.Value, error)
	// outside returns the bytes that the entries point to.
	outside() int64
}

var everyRow = plan.NewConstant(batch.OfBool(true), sqltype.Boolean)

// argumentOf gives count(*) one that is never NULL.
func argumentOf(aggregate *plan.Expr) *plan.Expr {
	if len(aggregate.Args) == 0 {
		return everyRow
	}
	return aggregate.Args[0]
}

func newAccumulator(aggregate *plan.Expr, m *memory.Meter) accumulator {
	t := argumentOf(aggregate).Type.Held()
	state := aggregates[aggregate.More.Name](t)
	if aggregate.More.Distinct {
		return &distinctValues{accumulator: state, seen: newKeySet(m), typ: t}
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

type counter struct{ states[int64] }

func (a *counter) add(x operand, ids []int32) error {
	for i, id := range ids {
		if id >= 0 && !x.null(i) {
			a.of[id]++
		}
	}
	return nil
}

func (a *counter) merge(other accumulator, ids []int32) error {
	for g, n := range other.(*counter).of {
		a.of[ids[g]] += n
	}
	return nil
}

func (a *counter) result(_ *function.Call, group int) (batch.Value, error) {
	return batch.OfInt(a.of[group]), nil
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

func (a *exactSum) add(x operand, ids []int32) error {
	for i, id := range ids {
		if id < 0 || x.null(i) {
			continue
		}
		t := &a.of[id]
		t.count++
		if x.Type == batch.Bigint {
			t.sum.Add(decimal.New(x.Ints[i&x.mask], 0))
			continue
		}
		before := t.sum.Size()
		t.sum.AddText(x.Bytes(i & x.mask))
		a.bytes += t.sum.Size() - before
	}
	return nil
}

func (a *exactSum) merge(other accumulator, ids []int32) error {
	for g, t := range other.(*exactSum).of {
		into := &a.of[ids[g]]
		before := into.sum.Size()
		into.sum.Add(t.sum.Total())
		into.count += t.count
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

type floatSum struct {
	states[total[float64]]
	average bool
}

// take reports false if the sum overflows.
func (a *floatSum) take(id int32, x float64, count int64) bool {
	t := &a.of[id]
	before := t.sum
	t.sum, t.count = before+x, t.count+count
	return !(math.Abs(t.sum) > math.MaxFloat64 && max(math.Abs(before), math.Abs(x)) <= math.MaxFloat64)
}

func (a *floatSum) add(x operand, ids []int32) error {
	for i, id := range ids {
		if id >= 0 && !x.null(i) && !a.take(id, x.Floats[i&x.mask], 1) {
			return function.Overflow(batch.Double)
		}
	}
	return nil
}

func (a *floatSum) merge(other accumulator, ids []int32) error {
	for g, t := range other.(*floatSum).of {
		if !a.take(ids[g], t.sum, t.count) {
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

func (a *intervalSum) take(id int32, text []byte, count int64) (err error) {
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

func (a *intervalSum) add(x operand, ids []int32) (err error) {
	for i, id := range ids {
		if err == nil && id >= 0 && !x.null(i) {
			err = a.take(id, x.Bytes(i&x.mask), 1)
		}
	}
	return err
}

func (a *intervalSum) merge(other accumulator, ids []int32) (err error) {
	for g, t := range other.(*intervalSum).of {
		if err == nil && t.count > 0 {
			err = a.take(ids[g], t.sum, t.count)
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

// keeper keeps each group's least or greatest value. One of Unknown type is none yet.
type keeper struct {
	states[batch.Value]
	sign int
}

func keeping(sign int) func(batch.Type) accumulator {
	return func(batch.Type) accumulator { return &keeper{sign: sign} }
}

func (a *keeper) take(id int32, v batch.Value) {
	if best := &a.of[id]; best.Type == batch.Unknown || batch.Compare(v, *best) != -a.sign {
		v.Bytes = append(best.Bytes[:0], v.Bytes...)
		a.bytes += cap(v.Bytes) - cap(best.Bytes)
		*best = v
	}
}

func (a *keeper) add(x operand, ids []int32) error {
	for i, id := range ids {
		if id >= 0 && !x.null(i) {
			a.take(id, x.at(i))
		}
	}
	return nil
}

func (a *keeper) merge(other accumulator, ids []int32) error {
	for g, v := range other.(*keeper).of {
		if v.Type != batch.Unknown {
			a.take(ids[g], v)
		}
	}
	return nil
}

func (a *keeper) result(_ *function.Call, group int) (batch.Value, error) {
	v := a.of[group]
	v.Null = v.Type == batch.Unknown
	return v, nil
}

// distinctValues passes each value on once for each group, and keeps those that it
// passed for a merge.
type distinctValues struct {
	accumulator
	// seen has each value under the group, in four bytes, and the value's key.
	seen     keySet
	typ      batch.Type
	key, row []byte
	fresh    []int32
}

func (a *distinctValues) add(x operand, ids []int32) error {
	a.fresh = resize(a.fresh, len(ids))
	for i, id := range ids {
		a.fresh[i] = -1
		if id < 0 || x.null(i) {
			continue
		}
		a.key = x.AppendKey(binary.LittleEndian.AppendUint32(a.key[:0], uint32(id)), i&x.mask)
		found, hash := a.seen.find(a.key)
		if found >= 0 {
			continue
		}
		a.fresh[i], a.row = id, x.Pack(a.row[:0], i&x.mask)
		if _, err := a.seen.insert(hash, a.key, a.row); err != nil {
			return err
		}
	}
	return a.accumulator.add(x, a.fresh)
}

func (a *distinctValues) merge(other accumulator, ids []int32) error {
	seen := &other.(*distinctValues).seen
	seen.seal()
	defer seen.free()
	values := batch.Vector{Type: a.typ}
	var groups []int32
	for i := range seen.len() {
		key, row := seen.take(i)
		values.Unpack(row)
		groups = append(groups, ids[binary.LittleEndian.Uint32(key)])
		if i < seen.len()-1 && values.Size() < usualBlock {
			continue
		}
		if err := a.add(operand{&values, -1}, groups); err != nil {
			return err
		}
		values.Reset(a.typ)
		groups = groups[:0]
	}
	return nil
}

func (a *distinctValues) outside() int64 {
	return a.accumulator.outside() + int64(cap(a.key)+cap(a.row)) + memory.SizeOf(a.fresh)
}
