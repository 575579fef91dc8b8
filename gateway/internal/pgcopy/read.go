package pgcopy

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/gateway/internal/pgvalue"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/charset"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// firstBuffer is what a Reader holds until a row is longer.
const firstBuffer = 64 << 10

// Source is what a Reader reads, and within which bounds.
type Source struct {
	Data io.Reader
	// RowBytes is the most that one row may have.
	RowBytes int
	// Reserve is asked before the Reader holds so many bytes for a long row.
	Reserve func(bytes int64) error
}

// Reader reads rows as values for INSERT's encoders.
type Reader struct {
	options *Options
	source  Source
	rows    *bufio.Scanner
	lines   lineSplitter
	tuples  tupleSplitter
	decoder pgvalue.Decoder
	text    charset.Decoder

	columns                 []batch.Column
	forceNotNull, forceNull []bool

	// place is the line that the last row starts on, or in the binary format its number.
	place int
	// fields are the last row's, nil for NULL. One too many is enough to know of.
	fields    [][]byte
	maxFields int
	// peeked is what Open got when it looked at the first row, while that is yet to be given.
	peeked  bool
	peekErr error
	values  []batch.Value
}

// NewReader takes the lists of columns that rows may have, the usual one first. It reads nothing yet.
func NewReader(o *Options, source Source, shapes [][]batch.Column) (*Reader, error) {
	r := &Reader{options: o, source: source, lines: newLineSplitter(o), text: charset.Decoder{Charset: o.charset}}
	for _, columns := range shapes {
		r.maxFields = max(r.maxFields, len(columns)+1)
	}
	r.tuples.maxFields = r.maxFields
	// A mistake in the statement should show before the client sends its rows.
	return r, r.setColumns(shapes[len(shapes)-1])
}

func (r *Reader) setColumns(columns []batch.Column) (err error) {
	r.columns, r.values = columns, make([]batch.Value, len(columns))
	for _, column := range columns {
		if r.options.Binary && column.Type == batch.Unknown {
			return sqlerr.UnknownColumn.New("column %q does not exist, and binary values do not say their type", column.Name).
				WithHint("make the table with CREATE TABLE, or use FORMAT csv")
		}
	}
	if r.forceNotNull, err = marked(r.options.forceNotNull, columns); err != nil {
		return err
	}
	r.forceNull, err = marked(r.options.forceNull, columns)
	return err
}

// Open reads the header, and picks a shape by the width of the first row.
func (r *Reader) Open(shapes [][]batch.Column) (shape int, err error) {
	r.startScanning()
	var names []string
	if r.options.header {
		if names, err = r.readHeader(); err != nil {
			return 0, err
		}
	}
	width := len(names)
	if !r.options.matchHeader {
		r.peeked, r.peekErr = true, r.readFields()
		width = len(r.fields)
	}
	shape = max(0, slices.IndexFunc(shapes, func(columns []batch.Column) bool { return len(columns) == width }))
	if err := r.setColumns(shapes[shape]); err != nil {
		return 0, err
	}
	if r.options.matchHeader && !slices.Equal(names, r.columnNames()) {
		return 0, r.Locate(malformed("the header has the names %.200q, and the columns are %.200q",
			strings.Join(names, ", "), strings.Join(r.columnNames(), ", ")).WithHint("list the columns in the file's order: COPY t (a, b) FROM STDIN"))
	}
	return shape, nil
}

func (r *Reader) startScanning() {
	split := r.lines.split
	if r.options.Binary {
		split = r.tuples.split
	}
	r.rows = bufio.NewScanner(r.source.Data)
	r.rows.Buffer(make([]byte, min(firstBuffer, r.source.RowBytes)), r.source.RowBytes)
	reserved := firstBuffer
	r.rows.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, row, err := split(data, atEOF)
		// The scanner doubles a buffer that is full.
		if advance == 0 && err == nil && len(data) >= reserved {
			reserved *= 2
			err = r.source.Reserve(int64(reserved))
		}
		return advance, row, err
	})
}

func (r *Reader) columnNames() (names []string) {
	for _, column := range r.columns {
		names = append(names, column.Name)
	}
	return names
}

func (r *Reader) readHeader() (names []string, err error) {
	line, err := r.readRow()
	if err == io.EOF { //nolint:errorlint // only our own
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	line, err = r.toUTF8(bytes.TrimPrefix(line, []byte(byteOrderMark)))
	if err != nil || !r.options.matchHeader {
		return nil, r.Locate(err)
	}
	if err := r.splitLine(line); err != nil {
		return nil, r.Locate(err)
	}
	for _, field := range r.fields {
		names = append(names, string(field))
	}
	return names, nil
}

// readRow returns a row's bytes, or io.EOF once the client has said that none follow.
func (r *Reader) readRow() ([]byte, error) {
	r.place = 1 + r.lines.passed + r.tuples.passed
	more := r.rows.Scan()
	// After a failed read the scanner still gives what it has, which may be half a row.
	err := r.rows.Err()
	switch {
	case errors.Is(err, bufio.ErrTooLong):
		err = sqlerr.Limit.New("a row is over the limit of %d bytes", r.source.RowBytes).
			WithHint("look for a quote that is never closed, or raise --max-message-bytes")
	case err == nil && !more:
		return nil, io.EOF
	}
	return r.rows.Bytes(), r.Locate(err)
}

func (r *Reader) readFields() error {
	r.fields = r.fields[:0]
	row, err := r.readRow()
	if err != nil {
		return err
	}
	if r.options.Binary {
		r.fields = appendTupleFields(r.fields, row)
		return nil
	}
	if r.place == 1 && bytes.HasPrefix(row, []byte(byteOrderMark)) {
		return r.Locate(malformed("the data starts with a byte order mark, which would become a part of the first value").
			WithHint("give HEADER if the first line has names, or save the file without the mark"))
	}
	if row, err = r.toUTF8(row); err != nil {
		return r.Locate(err)
	}
	return r.Locate(r.splitLine(row))
}

// Next returns a row that is good until the next call, or io.EOF.
func (r *Reader) Next() (_ []batch.Value, err error) {
	if r.peeked {
		r.peeked, err = false, r.peekErr
	} else {
		err = r.readFields()
	}
	if err != nil {
		return nil, err
	}
	if len(r.fields) != len(r.columns) {
		return nil, r.Locate(r.wrongWidth())
	}
	for i, field := range r.fields {
		column := &r.columns[i]
		if r.options.Binary {
			r.values[i], err = r.decoder.DecodeField(column.Type, field)
		} else {
			r.values[i], err = textValue(column.Type, r.applyForce(i, field))
		}
		if err != nil {
			return nil, r.Locate(sqlerr.From(err, sqlerr.InvalidValue).OnColumn(column.Name))
		}
	}
	return r.values, nil
}

func (r *Reader) wrongWidth() error {
	if !r.options.Binary && len(bytes.TrimSpace(r.rows.Bytes())) == 0 && len(r.fields) == 1 {
		return malformed("the line is empty").WithHint("remove it: every line is a row")
	}
	err := malformed("extra data after the last of the %d columns", len(r.columns))
	if len(r.fields) < len(r.columns) {
		err = malformed("missing data").OnColumn(r.columns[len(r.fields)].Name)
	}
	return err.WithHint("rows must have the columns %.200s: check the format and the delimiter, or list the columns after the table",
		strings.Join(r.columnNames(), ", "))
}

// applyForce overrules what quotes say about NULL.
func (r *Reader) applyForce(i int, field []byte) []byte {
	switch {
	case field == nil && r.forceNotNull[i]:
		return append([]byte{}, r.options.null...)
	case r.forceNull[i] && string(field) == r.options.null:
		return nil
	}
	return field
}

// textValue leaves most text for the encoders to read, as they do a string in an INSERT.
func textValue(t batch.Type, field []byte) (batch.Value, error) {
	switch {
	case field == nil:
		return batch.NullOf(t), nil
	case t == batch.Bytea:
		return batch.Parse(t, field)
	}
	return batch.Value{Type: batch.Text, Bytes: field}, nil
}

// Locate adds to an error, which may be nil, where the last row stands.
func (r *Reader) Locate(err error) error {
	if err == nil {
		return nil
	}
	e, unit := sqlerr.From(err, sqlerr.Internal), "line"
	if r.options.Binary {
		unit = "row"
	}
	i := slices.IndexFunc(r.columns, func(c batch.Column) bool { return c.Name == e.Column })
	if r.options.csv && i >= 0 && i < len(r.fields) && r.fields[i] != nil && len(r.fields[i]) == 0 {
		e.Hint = "in quotes, nothing is an empty string: FORCE_NULL makes it NULL"
	}
	e.Message += fmt.Sprintf(" (%s %d)", unit, r.place)
	return e
}

func malformed(format string, args ...any) *sqlerr.Error {
	return sqlerr.InvalidValue.New(format, args...).WithCode("22P04")
}
