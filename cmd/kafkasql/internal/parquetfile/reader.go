package parquetfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization"
)

// HeadBytes is how much of a file Detect needs.
const HeadBytes = 5

const plainMagic, encryptedMagic = "PAR1", "PARE"

// Detect reports whether a file starts as Parquet does, and not as a CSV header such as PAR1,PAR2.
func Detect(head []byte) bool {
	hasMagic := bytes.HasPrefix(head, []byte(plainMagic)) || bytes.HasPrefix(head, []byte(encryptedMagic))
	return hasMagic && len(head) >= HeadBytes && (head[4] < '\t' || head[4] > '\r' && head[4] < ' ')
}

// Options say how a file is read.
type Options struct {
	// Flatten, if set, says which structs become a column for each field, and not one of JSON.
	Flatten func(name string) bool
	// MaxRowBytes bounds a nested value. 0 is no bound.
	MaxRowBytes int64
}

// Reader reads a Parquet file, with a page of each column in memory.
type Reader struct {
	options Options
	file    *parquet.File
	wide    *parquet.File // see openAsInt64
	spool   *Spool        // of a pipe, or nil
	fields  []*field
	columns []schema.Column
	cursors []*cursor

	group      int   // the next to be read
	left, done int64 // rows of the current group, and of the file
	err        error
}

// Open reads a file in place. It first copies any other input to a temporary file, since
// the schema comes last. The Reader must be closed.
func Open(input io.Reader, options Options) (*Reader, error) {
	if section := SectionOf(input); section != nil {
		return openSection(section, options)
	}
	spool, err := NewSpool()
	if err != nil {
		return nil, err
	}
	var r *Reader
	if _, err = io.Copy(spool, input); err == nil {
		r, err = openSection(spool.Since(0), options)
	}
	if err != nil {
		return nil, errors.Join(err, spool.Close())
	}
	r.spool = spool
	return r, nil
}

// SectionOf returns the rest of a regular file, to be read without moving its offset.
// It returns nil for any other input.
func SectionOf(input io.Reader) *io.SectionReader {
	switch input := input.(type) {
	case *io.SectionReader:
		return input
	case *os.File:
		info, statErr := input.Stat()
		start, seekErr := input.Seek(0, io.SeekCurrent)
		if statErr == nil && seekErr == nil && info.Mode().IsRegular() {
			return io.NewSectionReader(input, start, info.Size()-start)
		}
	}
	return nil
}

func openSection(section *io.SectionReader, options Options) (_ *Reader, err error) {
	defer survive(&err)
	if err := checkMagic(section); err != nil {
		return nil, err
	}
	file, err := openFile(section, section.Size())
	if err != nil {
		return nil, damaged(err)
	}
	r := &Reader{options: options, file: file}
	if err := r.checkGroups(); err != nil {
		return nil, err
	}
	if r.wide, err = openAsInt64(section, *file.Metadata()); err != nil {
		return nil, damaged(err)
	}
	return r, r.describe()
}

func openFile(data io.ReaderAt, size int64) (*parquet.File, error) {
	return parquet.OpenFile(data, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
}

func isByDuckDB(metadata *format.FileMetaData) bool {
	return strings.HasPrefix(metadata.CreatedBy, "DuckDB")
}

func checkMagic(section *io.SectionReader) error {
	var first, last [len(plainMagic)]byte
	_, _ = section.ReadAt(first[:], 0) // what cannot be read is no magic
	_, _ = section.ReadAt(last[:], section.Size()-int64(len(last)))
	switch {
	case string(first[:]) == encryptedMagic:
		return sqlerr.Unsupported.New("the Parquet file is encrypted").WithHint("decrypt it first")
	case string(first[:]) != plainMagic:
		return sqlerr.BadMessage.New("the file does not start as Parquet does").WithHint("unpack it if it is compressed, or leave --format out")
	case string(last[:]) != plainMagic:
		return damaged(errors.New("it has no footer, so it was cut short or is still being written"))
	}
	return nil
}

func (r *Reader) checkGroups() error {
	groups := r.file.Metadata().RowGroups
	var rows int64
	for _, group := range groups {
		rows += group.NumRows
		for i, chunk := range group.Columns {
			// The library would read it with the first group's codec.
			if codec, first := chunk.MetaData.Codec, groups[0].Columns[i].MetaData.Codec; codec != first && group.NumRows > 0 {
				return sqlerr.Unsupported.New("one column of the Parquet file has the codecs %s and %s", first, codec).WithHint("write it again with one codec")
			}
		}
	}
	// Some writers leave the file's own count at 0.
	if total := r.file.NumRows(); total != rows && total != 0 {
		return damaged(fmt.Errorf("it counts %d rows, and its row groups %d", total, rows))
	}
	return nil
}

func (r *Reader) describe() error {
	metadata := r.file.Metadata()
	b := &builder{
		elements:      metadata.Schema[1:],
		infiniteNanos: strings.HasPrefix(metadata.CreatedBy, application) || isByDuckDB(metadata),
	}
	for _, column := range r.file.Root().Columns() {
		f, err := b.field(column)
		if err != nil {
			return err
		}
		r.addColumns(f, nil)
	}
	r.cursors = b.cursors
	if len(r.columns) == 0 && r.file.NumRows() > 0 {
		return sqlerr.Unsupported.New("the Parquet file has no columns").WithHint("write it again with some")
	}
	return nil
}

func (r *Reader) addColumns(f *field, within []string) {
	path := append(slices.Clip(within), f.name)
	name := strings.Join(path, ".")
	if f.kind == structure && r.options.Flatten != nil && r.options.Flatten(name) {
		for _, member := range f.members {
			r.addColumns(member, path)
		}
		return
	}
	r.fields, r.columns = append(r.fields, f), append(r.columns, schema.Column{Name: name, Type: f.typ, Path: path})
}

// Columns returns the columns, which have the file's own names. The caller may rename them.
func (r *Reader) Columns() []schema.Column { return r.columns }

// Next returns the next rows, whose Lines count rows, and io.EOF after the last. The rows
// before a bad one are returned first, and then an error with its number.
func (r *Reader) Next() (*serialization.Rows, error) {
	b, err := r.read()
	if err != nil {
		return nil, err
	}
	rows := &serialization.Rows{Columns: r.columns, Batch: b, Lines: make([]int, b.Len)}
	for i := range rows.Lines {
		rows.Lines[i] = int(r.done) - b.Len + i + 1
	}
	return rows, nil
}

// Progress returns the share of the file's bytes that its rows so far stand for.
func (r *Reader) Progress() int64 {
	return int64(float64(r.file.Size()) * float64(r.done) / float64(max(r.file.NumRows(), r.done, 1)))
}

func (r *Reader) read() (*batch.Batch, error) {
	b := &batch.Batch{Cols: make([]batch.Vector, len(r.fields))}
	for i, f := range r.fields {
		b.Cols[i].Type = f.typ
	}
	if r.err == nil {
		r.err = r.fill(b)
		if e, ok := errors.AsType[*sqlerr.Error](r.err); ok {
			r.err = e.Prefix("row %d: ", r.done+1)
			b.Truncate(b.Len)
		}
	}
	if b.Len == 0 {
		return nil, r.err
	}
	return b, nil
}

func (r *Reader) fill(b *batch.Batch) (err error) {
	defer survive(&err)
	for size := 0; size < partBytes; {
		for r.left == 0 {
			if !r.nextGroup() {
				return io.EOF
			}
		}
		for i, f := range r.fields {
			v := &b.Cols[i]
			before := len(v.Data)
			if err := f.appendTo(v, r.options.MaxRowBytes); err != nil {
				return sqlerr.From(err, sqlerr.BadMessage).OnColumn(r.columns[i].Name)
			}
			size += batch.CellBytes + len(v.Data) - before
		}
		b.Len, r.left, r.done = b.Len+1, r.left-1, r.done+1
	}
	return nil
}

func (r *Reader) nextGroup() bool {
	for _, c := range r.cursors {
		if c.more() {
			fail(errors.New("a column has more values than its row group has rows"))
		}
	}
	if r.group == len(r.file.RowGroups()) {
		return false
	}
	group := r.file.RowGroups()[r.group]
	r.left = group.NumRows()
	for i, chunk := range group.ColumnChunks() {
		if r.wide != nil && hasWideDeltas(&r.file.Metadata().RowGroups[r.group].Columns[i]) {
			chunk = r.wide.RowGroups()[r.group].ColumnChunks()[i]
		}
		if r.left > 0 {
			r.cursors[i].open(chunk)
		}
	}
	r.group++
	return true
}

// Close frees the pages, and the copy of a pipe.
func (r *Reader) Close() error {
	for _, c := range r.cursors {
		c.close()
	}
	if r.spool == nil {
		return nil
	}
	return r.spool.Close()
}

func damaged(cause error) error {
	if _, ok := errors.AsType[*fs.PathError](cause); ok {
		return sqlerr.File.New("cannot read the file: %w", cause)
	}
	// The cause may be io.EOF, which must not pass for the end of the rows.
	return sqlerr.BadMessage.New("the Parquet file is damaged: %s", cause.Error()).WithHint("copy or write it again")
}

// fail gives up on a damaged file, from within a value.
func fail(cause error) { panic(sqlerr.Failure{Err: damaged(cause)}) }

// survive is deferred to catch fail, and the library's own panics at lengths that lie.
func survive(err *error) {
	switch p := recover().(type) {
	case nil:
	case sqlerr.Failure:
		*err = p.Err
	default:
		*err = damaged(fmt.Errorf("%v", p))
	}
}
