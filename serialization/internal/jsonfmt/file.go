package jsonfmt

import (
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

// place is where a file stands, relative to an outermost array.
type place uint8

const (
	outside place = iota
	atFirstItem
	atItem
	afterItem
)

// file reads a stream value by value, and an outermost array item by item.
type file struct {
	scanner
	stream  *format.Stream
	mapping *mapping
	seen    *inferrer
	place   place
}

// span is a whole value of a file.
type span struct {
	start, end int
	item       bool
}

// OpenFile reads JSON or JSON Lines from a stream.
func OpenFile(stream *format.Stream, opts format.Options) (format.ReadRows, error) {
	m := newMapping(format.Source{Options: opts})
	return (&file{stream: stream, mapping: m, seen: newInferrer(m)}).part, nil
}

func (f *file) part() (*format.Rows, error) {
	b := f.stream.Text
	spans, used, badLine := f.cut(b)
	for _, p := range spans {
		_ = f.feed(&f.seen.splitter, p) // the decoder meets the same error
	}
	columns, err := f.seen.columns(false)
	if err != nil {
		return nil, err
	}
	f.mapping.found.Columns = columns
	rows, want := format.NewRows(columns)
	want.JSON = true
	out := append(rows.Batch.Cols, batch.Vector{Type: batch.JSON})
	rows.Batch.Cols, rows.JSON = out[:len(columns):len(columns)], &out[len(columns)]
	d := f.mapping.newDecoder(want)
	d.out = out
	for _, p := range spans {
		if err := f.feed(&d.splitter, p); err != nil {
			format.Truncate(out, rows.Batch.Len)
			return rows, f.stream.Locate(p.start, err)
		}
		for ; rows.Batch.Len < d.filled; rows.Batch.Len++ {
			rows.Lines = append(rows.Lines, f.stream.Line(p.start))
		}
	}
	f.stream.Consume(used)
	return rows, badLine
}

func (f *file) feed(s *splitter, p span) error {
	// An item that is an array is one row.
	s.wholeArrays = p.item && len(s.path) == 0
	return s.split(f.stream.Text[p.start:p.end])
}

// cut finds the whole values in b, and how much of it they take.
func (f *file) cut(b []byte) (spans []span, used int, err error) {
	for i := f.between(b, 0); i < len(b); i = f.between(b, i) {
		switch c := b[i]; {
		case f.place == outside && c == '[':
			f.place, i = atFirstItem, i+1
		case (f.place == atFirstItem || f.place == afterItem) && c == ']':
			f.place, i = outside, i+1
		case f.place == afterItem && c == ',':
			f.place, i = atItem, i+1
		case f.place == afterItem:
			f.fail(i, nil)
			return spans, i, f.stream.Locate(i, f.failure(b))
		default:
			end := f.value(b, i, 0)
			if !f.stream.End && (end == len(b) || end == failed && f.at >= len(b)) {
				return spans, i, nil
			}
			if end == failed {
				return spans, i, f.badValue(b, i)
			}
			spans, i = append(spans, span{i, end, f.place != outside}), end
			if f.place != outside {
				f.place = afterItem
			}
		}
	}
	if f.stream.End && f.place != outside {
		f.fail(len(b), nil)
		err = f.stream.Locate(max(len(b)-1, 0), f.failure(b))
	}
	return spans, len(b), err
}

func (f *file) badValue(b []byte, start int) error {
	// A line that was cut short shows only when the next one starts.
	if f.at >= len(b) || f.at > start && b[f.at-1] == '\n' && b[f.at] == '{' {
		f.at = len(b)
		return f.stream.Locate(start, f.failure(b))
	}
	return f.stream.Locate(f.at, f.failure(b))
}
