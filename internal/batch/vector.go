package batch

import (
	"slices"
	"unsafe"
)

// CellBytes is about what a row takes in a vector, besides its text.
const CellBytes = 9

// Vector is one column of a batch. Nulls and the slices of the type's Storage
// all have one entry a row, NULL rows included. Rows are added at the end, and
// taken away only by Reset and Truncate: no text is changed in place.
type Vector struct {
	Type   Type
	Nulls  []bool
	Ints   []int64
	Nanos  []int32
	Floats []float64
	Ends   []int // row i is Data[Ends[i-1]:Ends[i]]
	Data   []byte

	spelling spelling
}

// Len returns the number of rows.
func (v *Vector) Len() int { return len(v.Nulls) }

// Reset empties the vector and gives it a type, keeping its memory.
func (v *Vector) Reset(t Type) {
	v.Type, v.spelling.dictionary = t, nil
	v.Nulls, v.Ints, v.Nanos = v.Nulls[:0], v.Ints[:0], v.Nanos[:0]
	v.Floats, v.Ends, v.Data = v.Floats[:0], v.Ends[:0], v.Data[:0]
}

// Grow makes room for n more rows, but not for their text.
func (v *Vector) Grow(n int) {
	v.Nulls = slices.Grow(v.Nulls, n)
	switch v.Type.Storage() {
	case InInt:
		v.Ints = slices.Grow(v.Ints, n)
	case InFloat:
		v.Floats = slices.Grow(v.Floats, n)
	case InIntAndNanos:
		v.Ints, v.Nanos = slices.Grow(v.Ints, n), slices.Grow(v.Nanos, n)
	case InBytes:
		v.Ends = slices.Grow(v.Ends, n)
	}
}

// Truncate keeps the first n rows, and drops bytes that EndBytes has not closed.
func (v *Vector) Truncate(n int) {
	v.Nulls, v.spelling.dictionary = v.Nulls[:n], nil
	switch v.Type.Storage() {
	case InInt:
		v.Ints = v.Ints[:n]
	case InFloat:
		v.Floats = v.Floats[:n]
	case InIntAndNanos:
		v.Ints, v.Nanos = v.Ints[:n], v.Nanos[:n]
	case InBytes:
		v.Data, v.Ends = v.Data[:v.start(n)], v.Ends[:n]
	}
}

func (v *Vector) start(i int) int {
	if i == 0 {
		return 0
	}
	return v.Ends[i-1]
}

// Bytes returns row i of a vector stored in bytes, without a copy.
func (v *Vector) Bytes(i int) []byte { return v.Data[v.start(i):v.Ends[i]:v.Ends[i]] }

// AppendNull adds a NULL.
func (v *Vector) AppendNull() { v.Append(Value{Null: true}) }

// AppendInt adds a BOOLEAN, BIGINT, DATE or TIME.
func (v *Vector) AppendInt(n int64) {
	v.Nulls, v.Ints = append(v.Nulls, false), append(v.Ints, n)
}

// AppendFloat adds a DOUBLE.
func (v *Vector) AppendFloat(f float64) {
	v.Nulls, v.Floats = append(v.Nulls, false), append(v.Floats, f)
}

// AppendTime adds a TIMESTAMP or TIMESTAMPTZ.
func (v *Vector) AppendTime(seconds int64, nanos int32) {
	v.AppendInt(seconds)
	v.Nanos = append(v.Nanos, nanos)
}

// AppendBytes adds a copy of b.
func (v *Vector) AppendBytes(b []byte) {
	v.Data = append(v.Data, b...)
	v.EndBytes()
}

// AppendString adds a copy of s.
func (v *Vector) AppendString(s string) {
	v.Data = append(v.Data, s...)
	v.EndBytes()
}

// EndBytes makes a row of what the caller has appended to Data.
func (v *Vector) EndBytes() {
	v.Nulls, v.Ends = append(v.Nulls, false), append(v.Ends, len(v.Data))
}

// Append adds x, which is NULL or of the vector's type.
func (v *Vector) Append(x Value) {
	v.Nulls = append(v.Nulls, x.Null)
	switch v.Type.Storage() {
	case InInt:
		v.Ints = append(v.Ints, x.Int)
	case InFloat:
		v.Floats = append(v.Floats, x.Float)
	case InIntAndNanos:
		v.Ints, v.Nanos = append(v.Ints, x.Int), append(v.Nanos, x.Nanos)
	case InBytes:
		v.Data = append(v.Data, x.Bytes...)
		v.Ends = append(v.Ends, len(v.Data))
	}
}

// Value returns row i. Its Bytes point into the vector.
func (v *Vector) Value(i int) Value {
	x := Value{Type: v.Type, Null: v.Nulls[i]}
	switch v.Type.Storage() {
	case InInt:
		x.Int = v.Ints[i]
	case InFloat:
		x.Float = v.Floats[i]
	case InIntAndNanos:
		x.Int, x.Nanos = v.Ints[i], v.Nanos[i]
	case InBytes:
		x.Bytes = v.Bytes(i)
	}
	return x
}

// Size returns the bytes in use.
func (v *Vector) Size() int {
	return len(v.Nulls) + 4*len(v.Nanos) + 8*(len(v.Ints)+len(v.Floats)+len(v.Ends)) + len(v.Data)
}

// Capacity returns the bytes that the vector keeps from the collector.
func (v *Vector) Capacity() int64 {
	return int64(cap(v.Nulls)) + 4*int64(cap(v.Nanos)+cap(v.spelling.codes)) +
		8*int64(cap(v.Ints)+cap(v.Floats)+cap(v.Ends)) + int64(cap(v.Data))
}

// Clone returns a copy that shares no memory with the vector.
func (v *Vector) Clone() Vector {
	return Vector{
		Type: v.Type, Nulls: slices.Clone(v.Nulls), Ints: slices.Clone(v.Ints), Nanos: slices.Clone(v.Nanos),
		Floats: slices.Clone(v.Floats), Ends: slices.Clone(v.Ends), Data: slices.Clone(v.Data),
	}
}

// Slice returns the rows [from, to). It shares the vector's memory.
func (v *Vector) Slice(from, to int) Vector {
	s := Vector{Type: v.Type, Nulls: v.Nulls[from:to:to]}
	switch v.Type.Storage() {
	case InInt:
		s.Ints = v.Ints[from:to:to]
	case InFloat:
		s.Floats = v.Floats[from:to:to]
	case InIntAndNanos:
		s.Ints, s.Nanos = v.Ints[from:to:to], v.Nanos[from:to:to]
	case InBytes:
		start, end := v.start(from), v.start(to)
		s.Data, s.Ends = v.Data[start:end:end], make([]int, to-from)
		for i := range s.Ends {
			s.Ends[i] = v.Ends[from+i] - start
		}
	}
	return s
}

// Size returns the bytes in use in all the vectors.
func Size(vectors []Vector) (size int) {
	for i := range vectors {
		size += vectors[i].Size()
	}
	return size
}

// Capacity returns the bytes that all the vectors keep from the collector.
func Capacity(vectors []Vector) int64 {
	size := int64(len(vectors)) * int64(unsafe.Sizeof(Vector{}))
	for i := range vectors {
		size += vectors[i].Capacity()
	}
	return size
}

// Shrink empties the vectors and lets go of their memory.
func Shrink(vectors []Vector) {
	for i := range vectors {
		vectors[i] = Vector{Type: vectors[i].Type}
	}
}

// Batch is a run of rows, by column. It may have rows and no columns.
type Batch struct {
	Len  int
	Cols []Vector
}

// New returns an empty batch with the given columns.
func New(cols []Column) *Batch {
	b := &Batch{Cols: make([]Vector, len(cols))}
	for i, c := range cols {
		b.Cols[i].Type = c.Type
	}
	return b
}

// AppendBatch adds the rows of a batch with the same columns.
func (b *Batch) AppendBatch(more *Batch) {
	for k := range b.Cols {
		for i := range more.Len {
			b.Cols[k].Append(more.Cols[k].Value(i))
		}
	}
	b.Len += more.Len
}

// AppendRow adds one value to each column.
func (b *Batch) AppendRow(row ...Value) {
	for i := range b.Cols {
		b.Cols[i].Append(row[i])
	}
	b.Len++
}

// Truncate keeps the first n rows.
func (b *Batch) Truncate(n int) {
	for i := range b.Cols {
		b.Cols[i].Truncate(n)
	}
	b.Len = n
}
