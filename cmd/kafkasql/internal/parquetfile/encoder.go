package parquetfile

import (
	"io"
	"runtime"
	"sync/atomic"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"golang.org/x/sync/errgroup"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const (
	application = "kafkasql"
	// A row group is held in memory, compressed. These bound it, by the size of its vectors.
	groupBytes = 64 << 20
	groupRows  = 1 << 20
	// dictionaryBytes is the size at which a column of text gives up its dictionary.
	dictionaryBytes = 256 << 10
	// valuesAtOnce is how many values pass to or from the library in one call.
	valuesAtOnce = 256
)

// quickSnappy compresses in half the time of the library's choice, for a slightly larger file.
type quickSnappy struct{ compress.Codec }

func (quickSnappy) Encode(dst, src []byte) ([]byte, error) { return s2.EncodeSnappy(dst, src), nil }

// encoder writes one Parquet file, whose schema is fixed.
type encoder struct {
	columns []storage
	file    *parquet.GenericWriter[any]
	// These count the row group in hand.
	bytes, rows int
}

func newEncoder(out io.Writer, columns []storage) *encoder {
	// Plain values and Snappy in pages of version 1 are what every reader takes.
	options := []parquet.WriterOption{
		schemaOf(columns), &parquet.WriterConfig{CreatedBy: application}, parquet.Compression(quickSnappy{&parquet.Snappy}),
		parquet.DataPageVersion(1), parquet.DataPageStatistics(false), parquet.DictionaryMaxBytes(dictionaryBytes),
		parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.Plain), parquet.PageBufferSize(64 << 10),
	}
	for _, c := range columns {
		// Long values would swell the footer as bounds, an INTERVAL has no order, and a filter
		// that went by the bounds of doubles would miss NaN, which is above them all.
		if c.typ == batch.Double || c.typ.Storage() == batch.InBytes && c.typ != batch.Decimal {
			options = append(options, parquet.SkipPageBounds(c.name))
		}
	}
	return &encoder{columns: columns, file: parquet.NewGenericWriter[any](out, options...)}
}

func (e *encoder) write(b *batch.Batch) error {
	var workers errgroup.Group
	var taken atomic.Int64
	outs := e.file.ColumnWriters()
	for range min(runtime.GOMAXPROCS(0), len(outs)) {
		workers.Go(func() (err error) {
			defer sqlerr.Recover(&err)
			space := new(scratch)
			for i := int(taken.Add(1)) - 1; i < len(outs) && err == nil; i = int(taken.Add(1)) - 1 {
				err = e.writeColumn(outs[i], i, &b.Cols[i], space)
			}
			return err
		})
	}
	if err := workers.Wait(); err != nil {
		return err
	}
	e.bytes, e.rows = e.bytes+batch.Size(b.Cols), e.rows+b.Len
	if e.bytes < groupBytes && e.rows < groupRows {
		return nil
	}
	e.bytes, e.rows = 0, 0
	return e.file.Flush()
}

// scratch is one worker's memory.
type scratch struct {
	values [valuesAtOnce]parquet.Value
	room   [valuesAtOnce][16]byte
}

func (e *encoder) writeColumn(out *parquet.ColumnWriter, column int, v *batch.Vector, space *scratch) error {
	const defined = 1
	for start := 0; start < v.Len(); start += valuesAtOnce {
		run := space.values[:min(valuesAtOnce, v.Len()-start)]
		if err := e.columns[column].store(run, v, start, space.room[:]); err != nil {
			return err
		}
		for i := range run {
			if !v.Nulls[start+i] {
				run[i].SetDefinitionLevel(defined)
			}
			run[i].SetColumnIndex(column)
		}
		if _, err := out.WriteRowValues(run); err != nil {
			return err
		}
	}
	return nil
}
