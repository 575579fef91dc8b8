package parquetfile

import (
	"io"
	"runtime"

	"github.com/parquet-go/parquet-go"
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
		schemaOf(columns), &parquet.WriterConfig{CreatedBy: application}, parquet.Compression(&parquet.Snappy),
		parquet.DataPageVersion(1), parquet.DataPageStatistics(false), parquet.DictionaryMaxBytes(dictionaryBytes),
		parquet.DefaultEncodingFor(parquet.ByteArray, &parquet.Plain), parquet.PageBufferSize(64 << 10),
	}
	for _, c := range columns {
		// Whole messages would swell the footer as bounds, and an INTERVAL has no order.
		if c.typ == batch.Bytea || c.typ == batch.JSON || c.typ == batch.Interval {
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
		for i := range run {
			if v.Nulls[start+i] {
				run[i] = parquet.NullValue().Level(0, 0, column)
				continue
			}
			value, err := s.value(v, start+i, &room[i])
			if err != nil {
				return err
			}
			run[i] = value.Level(0, defined, column)
		}
		if _, err := out.WriteRowValues(run); err != nil {
			return err
		}
	}
	return nil
}
