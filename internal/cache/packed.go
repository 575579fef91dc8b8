package cache

import (
	"math"
	"slices"
	"sort"
	"unsafe"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/memory"
)

// ints holds number i as base + step*i + unit*d, with each d in as few bytes as will do.
type ints struct {
	base, step, unit int64
	// At most one of these is set.
	in8  []uint8
	in16 []uint16
	in32 []uint32
	in64 []uint64
}

type integer interface{ ~int | ~int32 | ~int64 }

// packInts takes a step of 1 for numbers that mostly count up.
func packInts[T integer](values []T, step, unit int64) ints {
	least, greatest := int64(math.MaxInt64), int64(math.MinInt64)
	for i, v := range values {
		n := int64(v) - step*int64(i)
		least, greatest = min(least, n), max(greatest, n)
	}
	p := ints{base: least, step: step, unit: unit}
	switch spread := uint64(greatest-least) / uint64(unit); {
	case len(values) == 0 || spread == 0:
	case spread <= math.MaxUint8:
		p.in8 = narrowed[uint8](&p, values)
	case spread <= math.MaxUint16:
		p.in16 = narrowed[uint16](&p, values)
	case spread <= math.MaxUint32:
		p.in32 = narrowed[uint32](&p, values)
	default:
		p.in64 = narrowed[uint64](&p, values)
	}
	return p
}

type unsigned interface {
	uint8 | uint16 | uint32 | uint64
}

func narrowed[D unsigned, T integer](p *ints, values []T) []D {
	out := make([]D, len(values))
	for i, v := range values {
		d := int64(v) - p.step*int64(i) - p.base
		if p.unit != 1 {
			d /= p.unit
		}
		out[i] = D(d)
	}
	return out
}

func (p *ints) size() int64 {
	return memory.SizeOf(p.in8) + memory.SizeOf(p.in16) + memory.SizeOf(p.in32) + memory.SizeOf(p.in64)
}

// expand returns the numbers [from, to), in the memory of out.
func expand[T integer](out []T, p *ints, from, to int) []T {
	out = resized(out, to-from)
	first := p.base + p.step*int64(from)
	switch {
	case p.in8 != nil:
		widen(out, p.in8[from:to], first, p.step, p.unit)
	case p.in16 != nil:
		widen(out, p.in16[from:to], first, p.step, p.unit)
	case p.in32 != nil:
		widen(out, p.in32[from:to], first, p.step, p.unit)
	case p.in64 != nil:
		widen(out, p.in64[from:to], first, p.step, p.unit)
	case first == 0 && p.step == 0:
		clear(out)
	default:
		for i := range out {
			out[i] = T(first + p.step*int64(i))
		}
	}
	return out
}

func widen[T integer, D unsigned](out []T, in []D, base, step, unit int64) {
	out = out[:len(in)]
	// Most columns are this plain, and four at a time take half as long.
	for ; step == 0 && unit == 1 && len(in) >= 4 && len(out) >= 4; in, out = in[4:], out[4:] {
		out[0], out[1] = T(base+int64(in[0])), T(base+int64(in[1]))
		out[2], out[3] = T(base+int64(in[2])), T(base+int64(in[3]))
	}
	for i, d := range in {
		out[i] = T(base + unit*int64(d))
		base += step
	}
}

func (p *ints) at(i int) int64 {
	var one [1]int64
	return expand(one[:0], p, i, i+1)[0]
}

func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

type dictionary struct{ *batch.Dictionary }

func (d *dictionary) len() int { return d.Len() }

func (d *dictionary) size() int64 {
	if d == nil {
		return 0
	}
	return int64(unsafe.Sizeof(*d.Dictionary)) + d.Capacity()
}

// packed is a column of a range. It never changes.
type packed struct {
	typ   batch.Type
	nulls []uint8 // a bit for each row, or nil if there is no NULL
	// numbers has the integers or the seconds. For texts it has each row's place in the
	// dictionary, or without one the row's end in data.
	numbers, nanos ints
	floats         []float64
	data           []byte
	dictionary     *dictionary
	// rowBytes is what a row takes in a batch, at most.
	rowBytes int
}

// pack may change the NULL rows of v.
func pack(v *batch.Vector) *packed {
	p := &packed{typ: v.Type, rowBytes: batch.CellBytes}
	present := max(slices.Index(v.Nulls, false), 0)
	for i, null := range v.Nulls {
		if !null {
			continue
		}
		if p.nulls == nil {
			p.nulls = make([]uint8, (v.Len()+7)/8)
		}
		p.nulls[i/8] |= 1 << (i % 8)
		if len(v.Ints) > 0 {
			v.Ints[i] = v.Ints[present] // a zero could widen all the others
		}
	}
	switch v.Type.Storage() {
	case batch.InInt:
		p.numbers = packInts(v.Ints, 0, 1)
	case batch.InIntAndNanos:
		p.numbers, p.nanos = packInts(v.Ints, 0, 1), packInts(v.Nanos, 0, unitOf(v.Nanos))
	case batch.InFloat:
		p.floats = slices.Clone(v.Floats)
	case batch.InBytes:
		p.packTexts(v)
	}
	return p
}

// unitOf tells milliseconds from finer times.
func unitOf(nanos []int32) int64 {
	const millisecond = 1_000_000
	for _, n := range nanos {
		if n%millisecond != 0 {
			return 1
		}
	}
	return millisecond
}

func (p *packed) packTexts(v *batch.Vector) {
	d, codes := batch.NewDictionary(v)
	if d == nil {
		p.data, p.numbers = slices.Clone(v.Data), packInts(v.Ends, 0, 1)
	} else {
		p.dictionary, p.numbers = &dictionary{d}, packInts(codes, 0, 1)
	}
	p.rowBytes += len(v.Data) / max(v.Len(), 1)
}

func (p *packed) size() int64 {
	if p == nil {
		return 0
	}
	return int64(unsafe.Sizeof(*p)) + memory.SizeOf(p.nulls) + p.numbers.size() + p.nanos.size() +
		memory.SizeOf(p.floats) + memory.SizeOf(p.data) + p.dictionary.size()
}

// unpack makes out the rows [from, to). It shares no memory with p, as its user may write to it.
func (p *packed) unpack(out *batch.Vector, from, to int) {
	out.Reset(p.typ)
	out.Nulls = p.unpackNulls(out.Nulls, from, to)
	switch storage := p.typ.Storage(); {
	case from == to:
	case storage == batch.InInt:
		out.Ints = expand(out.Ints, &p.numbers, from, to)
	case storage == batch.InIntAndNanos:
		out.Ints, out.Nanos = expand(out.Ints, &p.numbers, from, to), expand(out.Nanos, &p.nanos, from, to)
	case storage == batch.InFloat:
		out.Floats = append(out.Floats, p.floats[from:to]...)
	case p.dictionary != nil:
		out.Spell(p.dictionary.Dictionary, func(codes []int32) { expand(codes, &p.numbers, from, to) })
	default:
		rebased, start := p.numbers, int64(0)
		if from > 0 {
			start = p.numbers.at(from - 1)
		}
		rebased.base -= start
		out.Ends = expand(out.Ends, &rebased, from, to)
		out.Data = append(out.Data, p.data[start:p.numbers.at(to-1)]...)
	}
}

// bitsOf has the bits of each byte, the lowest first.
var bitsOf = func() (bits [256][8]bool) {
	for n := range bits {
		for i := range 8 {
			bits[n][i] = n>>i&1 != 0
		}
	}
	return bits
}()

func (p *packed) unpackNulls(out []bool, from, to int) []bool {
	if p.nulls == nil {
		return append(out[:0], make([]bool, to-from)...)
	}
	eights := p.nulls[from/8 : (to+7)/8]
	out = resized(out, 8*len(eights))
	for i, eight := range eights {
		*(*[8]bool)(out[8*i:]) = bitsOf[eight]
	}
	return append(out[:0], out[from%8:][:to-from]...)
}

// places tells where the rows of a range are. It never changes.
type places struct{ offsets, indexes ints }

func (p *places) size() int64 { return int64(unsafe.Sizeof(*p)) + p.offsets.size() + p.indexes.size() }

// rowAt returns the first of so many rows whose message is at or after an offset.
func (p *places) rowAt(rows int, offset int64) int {
	return sort.Search(rows, func(i int) bool { return p.offsets.at(i) >= offset })
}
