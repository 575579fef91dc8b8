//go:build cgo

package duck

import (
	"slices"
	"unsafe"

	api "github.com/duckdb/duckdb-go-bindings"

	"github.com/kafkasql/kafkasql/analytics/internal/storage"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

// batchBytes is about the most that is copied out of a chunk at a time. Within DuckDB,
// all of a chunk's rows may share one long string.
const batchBytes = 1 << 20

var copying = &memory.Use{For: "for the values of one row", Hint: "make them shorter, or raise MaxMemory"}

// chunkReader copies a chunk into batches of a bounded size.
type chunkReader struct {
	// meter pays for so many copies of a row that is larger than batchBytes.
	meter  memory.Meter
	copies int64
	// reused, if set, is filled each time. Otherwise each batch is a new one.
	reused *batch.Batch

	columns []column
}

// column is a vector of a chunk.
type column struct {
	typ    batch.Type
	id     api.Type
	memory unsafe.Pointer
	valid  []uint64 // nil if no row is NULL
	// Of a DECIMAL.
	stored api.Type
	scale  int
}

// each passes the rows of a chunk to use, with the columns from the first on.
func (r *chunkReader) each(chunk api.DataChunk, first int, types []batch.Type, use func(*batch.Batch) error) error {
	count := int(api.DataChunkGetSize(chunk))
	r.columns = r.columns[:0]
	for i, t := range types {
		c, err := columnOf(api.DataChunkGetVector(chunk, api.IdxT(first+i)), t, count)
		if err != nil {
			return err
		}
		r.columns = append(r.columns, c)
	}
	for row := 0; row < count; {
		b := r.reused
		if b == nil {
			b = &batch.Batch{}
		}
		if err := r.fill(b, row, count); err != nil {
			return err
		}
		row += b.Len
		if err := use(b); err != nil {
			return err
		}
	}
	return nil
}

// columnOf checks the type that DuckDB gives, since a wrong guess would read past
// the end of its memory.
func columnOf(v api.Vector, t batch.Type, rows int) (column, error) {
	logical := api.VectorGetColumnType(v)
	defer api.DestroyLogicalType(&logical)
	c := column{typ: t, id: api.GetTypeId(logical)}
	switch {
	case c.id == api.TypeSQLNull:
		return c, nil
	case c.id == api.TypeDecimal && t == batch.Decimal:
		c.stored, c.scale = api.DecimalInternalType(logical), int(api.DecimalScale(logical))
	case c.id != storedTypes[storage.Name(sqltype.Type{Base: t})]:
		return c, sqlerr.Internal.New("DuckDB gave its type %d for a %s", c.id, t)
	}
	c.memory = api.VectorGetData(v)
	if mask := api.VectorGetValidity(v); mask != nil {
		c.valid = unsafe.Slice((*uint64)(mask), (rows+63)/64)
	}
	return c, nil
}

func (c *column) isNull(row int) bool { return c.valid != nil && c.valid[row/64]&(1<<(row%64)) == 0 }

// rowsOf returns the rows [from, to) of a column's memory.
func rowsOf[T any](c *column, from, to int) []T { return unsafe.Slice((*T)(c.memory), to)[from:] }

// textBytes adds up the strings of the rows [from, to).
func (c *column) textBytes(from, to int) (size int) {
	if c.id != api.TypeVarchar && c.id != api.TypeBlob {
		return 0
	}
	for i, entry := range rowsOf[stringEntry](c, from, to) {
		if !c.isNull(from + i) {
			size += int(entry.length)
		}
	}
	return size
}

// fill gives b the first of the rows [from, to).
func (r *chunkReader) fill(b *batch.Batch, from, to int) error {
	b.Len = to - from
	size := r.measure(from, b.Len)
	for size > batchBytes && b.Len > 1 {
		b.Len = max(1, min(b.Len/2, b.Len*batchBytes/size))
		size = r.measure(from, b.Len)
	}
	if need := r.copies * int64(size); size > batchBytes && need > r.meter.Size() {
		if err := r.meter.Set(need); err != nil {
			return err
		}
	}
	b.Cols = slices.Grow(b.Cols[:0], len(r.columns))[:len(r.columns)]
	for i := range r.columns {
		r.columns[i].read(&b.Cols[i], from, from+b.Len)
	}
	return nil
}

// measure returns the size of a batch of some rows.
func (r *chunkReader) measure(from, rows int) int {
	size := rows * len(r.columns) * batch.CellBytes
	for i := range r.columns {
		size += r.columns[i].textBytes(from, from+rows)
	}
	return size
}

// read fills dst with the rows [from, to).
func (c *column) read(dst *batch.Vector, from, to int) {
	dst.Reset(c.typ)
	if c.id == api.TypeSQLNull {
		for range to - from {
			dst.AppendNull()
		}
		return
	}
	dst.Nulls = append(dst.Nulls, make([]bool, to-from)...)
	if c.valid != nil {
		for i := range dst.Nulls {
			dst.Nulls[i] = c.isNull(from + i)
		}
	}
	switch c.id {
	case api.TypeBoolean:
		readInts(dst, rowsOf[uint8](c, from, to))
	case api.TypeBigInt:
		readInts(dst, rowsOf[int64](c, from, to))
	case api.TypeDate:
		readInts(dst, rowsOf[int32](c, from, to))
		for i, days := range dst.Ints {
			if days == infiniteDate || days == -infiniteDate {
				dst.Ints[i] = batch.Infinity(batch.Date, int(days/infiniteDate)).Int
			}
		}
	case api.TypeDouble:
		dst.Floats = append(dst.Floats, rowsOf[float64](c, from, to)...)
	case api.TypeDecimal:
		readBytes(dst, func(data []byte, i int) []byte { return c.unscaled(from+i).appendDecimal(data, c.scale) })
	case api.TypeHugeInt:
		for i, x := range rowsOf[int128](c, from, to) {
			if dst.Nulls[i] {
				x = int128{}
			}
			seconds, nanos := x.seconds()
			dst.Ints, dst.Nanos = append(dst.Ints, seconds), append(dst.Nanos, nanos)
		}
	case api.TypeInterval:
		spans := rowsOf[batch.Span](c, from, to)
		readBytes(dst, func(data []byte, i int) []byte { return spans[i].AppendText(data) })
	default:
		entries := rowsOf[stringEntry](c, from, to)
		dst.Data = slices.Grow(dst.Data, c.textBytes(from, to))
		readBytes(dst, func(data []byte, i int) []byte { return append(data, entries[i].bytes()...) })
	}
}

func (e *stringEntry) bytes() []byte {
	if e.length <= maxInline {
		return e.inline[:e.length]
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&e.inline[4])), e.length)
}

func readInts[T uint8 | int32 | int64](dst *batch.Vector, src []T) {
	dst.Ints = append(dst.Ints, make([]int64, len(src))...)
	for i, x := range src {
		if !dst.Nulls[i] {
			dst.Ints[i] = int64(x)
		}
	}
}

func readBytes(dst *batch.Vector, appendRow func(data []byte, i int) []byte) {
	dst.Ends = slices.Grow(dst.Ends, len(dst.Nulls))
	for i, null := range dst.Nulls {
		if !null {
			dst.Data = appendRow(dst.Data, i)
		}
		dst.Ends = append(dst.Ends, len(dst.Data))
	}
}

// unscaled returns the digits of a DECIMAL.
func (c *column) unscaled(row int) int128 {
	switch c.stored {
	case api.TypeSmallInt:
		return widen(int64(rowsOf[int16](c, row, row+1)[0]))
	case api.TypeInteger:
		return widen(int64(rowsOf[int32](c, row, row+1)[0]))
	case api.TypeBigInt:
		return widen(rowsOf[int64](c, row, row+1)[0])
	default:
		return rowsOf[int128](c, row, row+1)[0]
	}
}
