package parquetfile

import (
	"errors"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// partBytes is about the size of the rows that are encoded, or decoded, at a time.
const partBytes = 1 << 20

// Writer writes one result as a Parquet file.
//
// A file has one schema, and the last row may still change it: by a wider type, a new field,
// a longer fraction or a nanosecond. So rows go to a temporary file, in a new segment
// after each change. Close copies a lone segment out, and encodes several again as one.
type Writer struct {
	out io.Writer
	// held gathers rows while spare is being encoded.
	held, spare *batch.Batch
	heldBytes   int
	encoding    errgroup.Group

	// The rest belongs to the goroutine that encodes, until it has been waited for.
	layouts  []layout
	spool    *Spool
	segments []*io.SectionReader
	current  *encoder
	start    int64 // of the current segment
}

// NewWriter returns a Writer, which must be discarded in the end. The columns' names must differ.
func NewWriter(out io.Writer, columns []batch.Column) (*Writer, error) {
	if len(columns) == 0 {
		return nil, sqlerr.Unsupported.New("a Parquet file needs a column, and the result has none")
	}
	spool, err := NewSpool()
	if err != nil {
		return nil, err
	}
	w := &Writer{out: out, spool: spool}
	w.begin(columns)
	return w, nil
}

func (w *Writer) begin(columns []batch.Column) {
	w.held, w.spare, w.layouts = batch.New(columns), batch.New(columns), make([]layout, len(columns))
	for i, c := range columns {
		w.layouts[i].Column = c
	}
}

// Write adds a row, and keeps no reference to b.
func (w *Writer) Write(b *batch.Batch, row int) error {
	for i := range w.held.Cols {
		w.heldBytes += appendRow(&w.held.Cols[i], &b.Cols[i], row)
	}
	w.held.Len++
	if w.heldBytes < partBytes {
		return nil
	}
	return w.handOver()
}

// appendRow copies a row between vectors of one type, and returns about its size. Making a
// Value of each cell slows an export (see parquetRows in bench).
func appendRow(to, from *batch.Vector, row int) int {
	to.Nulls = append(to.Nulls, from.Nulls[row])
	switch from.Type.Storage() {
	case batch.InInt:
		to.Ints = append(to.Ints, from.Ints[row])
	case batch.InFloat:
		to.Floats = append(to.Floats, from.Floats[row])
	case batch.InIntAndNanos:
		to.Ints, to.Nanos = append(to.Ints, from.Ints[row]), append(to.Nanos, from.Nanos[row])
	case batch.InBytes:
		text := from.Bytes(row)
		to.Data = append(to.Data, text...)
		to.Ends = append(to.Ends, len(to.Data))
		return batch.CellBytes + len(text)
	}
	return batch.CellBytes
}

// handOver starts the encoding of the held rows, once that of those before has ended.
func (w *Writer) handOver() error {
	if err := w.encoding.Wait(); err != nil {
		return err
	}
	rows := w.held
	w.held, w.spare, w.heldBytes = w.spare, rows, 0
	w.held.Truncate(0)
	w.encoding.Go(func() error { return w.encode(rows) })
	return nil
}

func (w *Writer) encodeHeld() error {
	if err := w.handOver(); err != nil {
		return err
	}
	return w.encoding.Wait()
}

func (w *Writer) encode(rows *batch.Batch) (err error) {
	defer sqlerr.Recover(&err)
	if err := w.widen(rows); err != nil {
		return err
	}
	if columns := w.storage(); w.current == nil || !slices.Equal(columns, w.current.columns) {
		if err := w.endSegment(); err != nil {
			return err
		}
		w.current, w.start = newEncoder(w.spool, columns), w.spool.size
	}
	return w.current.write(rows)
}

func (w *Writer) widen(rows *batch.Batch) error {
	for i := range w.layouts {
		if err := w.layouts[i].widen(&rows.Cols[i]); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) storage() []storage {
	columns := make([]storage, len(w.layouts))
	for i := range w.layouts {
		columns[i] = w.layouts[i].storage()
	}
	return columns
}

func (w *Writer) endSegment() error {
	if w.current == nil {
		return nil
	}
	err := w.current.file.Close()
	w.segments, w.current = append(w.segments, w.spool.Since(w.start)), nil
	return err
}

// SetColumns gives the columns of the rows to come. The rows before get their types too,
// and NULL in a column that is new.
func (w *Writer) SetColumns(columns []batch.Column) error {
	if err := w.encodeHeld(); err != nil {
		return err
	}
	w.begin(columns)
	return w.endSegment()
}

// Close writes the file. Nothing is written before it.
func (w *Writer) Close() error {
	if err := w.encodeHeld(); err != nil {
		return err
	}
	if err := w.endSegment(); err != nil {
		return err
	}
	if len(w.segments) > 1 {
		if err := w.merge(); err != nil {
			return err
		}
	}
	_, err := io.CopyBuffer(w.out, w.segments[0], make([]byte, partBytes))
	return err
}

// merge makes one segment of all. It reads them twice, as a value that changes its type
// may widen the layout.
func (w *Writer) merge() error {
	if err := w.replay(w.widen); err != nil {
		return err
	}
	w.current, w.start = newEncoder(w.spool, w.storage()), w.spool.size
	if err := w.replay(w.current.write); err != nil {
		return err
	}
	w.segments = nil
	return w.endSegment()
}

// replay gives the rows of the segments, with the last columns.
func (w *Writer) replay(use func(*batch.Batch) error) error {
	for _, segment := range w.segments {
		r, err := openSection(segment, Options{})
		for err == nil {
			var rows *batch.Batch
			if rows, err = r.read(); err == nil {
				rows, err = w.refit(r.fields, rows)
			}
			if err == nil {
				err = use(rows)
			}
		}
		if !errors.Is(err, io.EOF) {
			return err
		}
	}
	return nil
}

func (w *Writer) refit(fields []*field, rows *batch.Batch) (*batch.Batch, error) {
	earlier := make(map[string]*batch.Vector, len(fields))
	for i, f := range fields {
		earlier[f.name] = &rows.Cols[i]
	}
	out := &batch.Batch{Len: rows.Len, Cols: make([]batch.Vector, len(w.layouts))}
	for i, l := range w.layouts {
		var err error
		if out.Cols[i], err = convert(earlier[l.Name], l.Type, rows.Len); err != nil {
			return nil, sqlerr.From(err, sqlerr.TypeMismatch).OnColumn(l.Name).WithHint(declareIt)
		}
		delete(earlier, l.Name)
	}
	for name, v := range earlier {
		if slices.Contains(v.Nulls, false) {
			return nil, sqlerr.TypeMismatch.New("the first rows have this column, and the last ones do not").OnColumn(name).WithHint(declareIt)
		}
	}
	return out, nil
}

const declareIt = "list the columns in the SELECT, or declare their types with Columns"

// convert takes nil for a column of NULLs.
func convert(from *batch.Vector, to batch.Type, rows int) (batch.Vector, error) {
	if from != nil && from.Type == to {
		return *from, nil
	}
	out := batch.Vector{Type: to}
	for row := range rows {
		if from == nil {
			out.AppendNull()
			continue
		}
		x, err := batch.Convert(from.Value(row), to)
		if err != nil {
			return out, err
		}
		out.Append(x)
	}
	return out, nil
}

// Discard frees the temporary file, after Close or in place of it.
func (w *Writer) Discard() {
	_ = w.encoding.Wait() // Close has told of a failure, or the result has failed anyway
	_ = w.spool.Close()
}
