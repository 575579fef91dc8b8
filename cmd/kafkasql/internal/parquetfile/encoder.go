package parquetfile

import (
	"io"
	"runtime"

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
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i, out := range e.file.ColumnWriters() {
		workers.Go(func() error { return e.writeColumn(out, i, &b.Cols[i]) })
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

func (e *encoder) writeColumn(out *parquet.ColumnWriter, column int, v *batch.Vector) (err error) {
	defer sqlerr.Recover(&err)
	const defined = 1
	s := &e.columns[column]
	values, room := make([]parquet.Value, min(valuesAtOnce, v.Len())), make([][16]byte, min(valuesAtOnce, v.Len()))
	for start := 0; start < v.Len(); start += valuesAtOnce {
		run := values[:min(valuesAtOnce, v.Len()-start)]
		if err := s.store(run, v, start, room); err != nil {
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
