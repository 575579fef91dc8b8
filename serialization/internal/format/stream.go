package format

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
)

// Rows is a part of a file.
type Rows struct {
	// Columns may gain entries, or wider types, from one part to the next.
	Columns []schema.Column
	Batch   *batch.Batch
	// JSON has each row of a JSON file as it stands there, less its white space.
	// It is nil for other formats.
	JSON *batch.Vector
	// Spelled has each column of a CSV file as Want.Spelled gives it. It is nil for
	// other formats.
	Spelled []batch.Vector
	// Lines has the number of the line on which each row starts.
	Lines []int
}

// NewRows returns no rows yet, and the Want that fills them.
func NewRows(columns []schema.Column) (*Rows, Want) {
	rows := &Rows{Columns: columns, Batch: &batch.Batch{Cols: make([]batch.Vector, len(columns))}}
	var w Want
	for i, c := range columns {
		rows.Batch.Cols[i].Type = c.Type
		w.Columns = append(w.Columns, i)
	}
	return rows, w
}

// ReadRows takes the whole rows from the start of a Stream's text. With an error it
// still returns the rows before it.
type ReadRows func() (*Rows, error)

// Stream is a window onto a text file that knows its line numbers.
type Stream struct {
	// Text is read and not yet consumed, and End says that no more follows.
	Text []byte
	End  bool

	source io.Reader
	limit  int64
	// invalid is the error for bytes that are not text, which follow Text.
	invalid error
	// lines counts the line ends before Text[counted].
	lines, counted int
	lineEnd        [1]byte
}

const window = 1 << 20

// NewStream returns a stream of UTF-8, in which a row may have limit bytes.
func NewStream(source io.Reader, limit int64) *Stream { return &Stream{source: source, limit: limit} }

// Fill reads on. It at least doubles the text, so a long row is not scanned often.
func (s *Stream) Fill() error {
	held := len(s.Text)
	if s.invalid != nil {
		return s.Locate(held, s.invalid)
	}
	if s.limit > 0 && int64(held) > s.limit {
		return s.Locate(0, sqlerr.Limit.New("the row is longer than %d bytes", s.limit).
			WithHint("look for a quote or bracket that is not closed, or raise MaxMessageBytes"))
	}
	size := held + max(held, window)
	for !s.End && s.invalid == nil && len(s.Text) < size {
		s.Text = slices.Grow(s.Text, bytes.MinRead)
		n, err := s.source.Read(s.Text[len(s.Text):min(size, cap(s.Text))])
		s.Text = s.Text[:len(s.Text)+n]
		switch {
		case errors.Is(err, io.EOF):
			s.End = true
		case errors.Is(err, sqlerr.BadMessage):
			s.invalid = err // the rows before it come first
		case err != nil:
			return sqlerr.File.New("cannot read the file: %w", err)
		}
	}
	s.lineEnd[0] = '\n'
	if bytes.IndexByte(s.Text, '\n') < 0 {
		s.lineEnd[0] = '\r'
	}
	return nil
}

// Consume drops the first n bytes.
func (s *Stream) Consume(n int) {
	s.Line(n)
	s.Text, s.counted = s.Text[:copy(s.Text, s.Text[n:])], 0
}

// Line returns the number of the line with Text[at], counting on from the last call.
func (s *Stream) Line(at int) int {
	if at >= s.counted {
		s.lines += bytes.Count(s.Text[s.counted:at], s.lineEnd[:])
	} else {
		s.lines -= bytes.Count(s.Text[at:s.counted], s.lineEnd[:])
	}
	s.counted = at
	return s.lines + 1
}

// Locate adds to an error the number of the line with Text[at].
func (s *Stream) Locate(at int, err error) error {
	return sqlerr.From(err, sqlerr.BadMessage).Prefix("line %d: ", s.Line(at))
}
