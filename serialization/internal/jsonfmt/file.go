package jsonfmt

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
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

	familiar familiar
}

// span is a whole value of a file.
type span struct {
	start, end int
	item       bool
	// A familiar span is one row, and spaced says that compact would change it.
	familiar, spaced bool
}

// OpenFile reads JSON or JSON Lines from a stream.
func OpenFile(stream *format.Stream, opts format.Options) (format.ReadRows, error) {
	m := newMapping(format.Source{Options: opts})
	return (&file{stream: stream, mapping: m, seen: newInferrer(m)}).part, nil
}

func (f *file) part() (*format.Rows, error) {
	spans, used, badLine := f.cut(f.stream.Text)
	allFamiliar := true
	for _, p := range spans {
		if !p.familiar {
			_ = f.feed(&f.seen.splitter, p) // the decoder meets the same error
			allFamiliar, f.familiar.root = false, nil
		}
	}
	columns, repeating, err := f.seen.columns()
	if err != nil {
		return nil, err
	}
	f.mapping.found.Columns = slices.Concat(columns, repeating)
	rows, want := format.NewRows(columns)
	rows.Lines = make([]int, 0, len(spans))
	rows.JSON = &batch.Vector{Type: batch.JSON, Data: make([]byte, 0, used)}
	// Decoding can find no fault in familiar rows.
	if opts := &f.mapping.found.Options; opts.OnlyJSON && allFamiliar {
		want.Columns = nil
		if i, err := schema.Find(columns, opts.KeptColumn, false); err == nil && opts.KeptColumn != "" {
			want.Columns = []int{i}
		}
	}
	if allFamiliar && len(want.Columns) == 0 {
		f.copy(rows, spans)
	} else if err := f.decode(rows, want, spans); err != nil {
		return rows, err
	}
	f.stream.Consume(used)
	return rows, badLine
}

// copy fills in the JSON of familiar rows.
func (f *file) copy(rows *format.Rows, spans []span) {
	for _, p := range spans {
		if text := f.stream.Text[p.start:p.end]; p.spaced {
			rows.JSON.Data = compact(rows.JSON.Data, text)
			rows.JSON.EndBytes()
		} else {
			rows.JSON.AppendBytes(text)
		}
		rows.Lines = append(rows.Lines, f.stream.Line(p.start))
	}
	rows.Batch.Len = len(spans)
}

// decode fills in the JSON and the wanted columns, up to a bad row.
func (f *file) decode(rows *format.Rows, want format.Want, spans []span) error {
	want.JSON = true
	d := f.mapping.newDecoder(want)
	for _, i := range want.Columns {
		d.out = append(d.out, rows.Batch.Cols[i])
	}
	d.out = append(d.out, *rows.JSON)
	var err error
	for _, p := range spans {
		if err = f.feed(&d.splitter, p); err != nil {
			format.Truncate(d.out, rows.Batch.Len)
			err = f.stream.Locate(p.start, err)
			break
		}
		for ; rows.Batch.Len < d.filled; rows.Batch.Len++ {
			rows.Lines = append(rows.Lines, f.stream.Line(p.start))
		}
	}
	for vector, i := range want.Columns {
		rows.Batch.Cols[i] = d.out[vector]
	}
	*rows.JSON = d.out[len(want.Columns)]
	return err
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
			p := f.span(b, i)
			end := p.end
			if !f.stream.End && (end == len(b) || end == failed && f.at >= len(b)) {
				return spans, i, nil
			}
			if end == failed {
				return spans, i, f.badValue(b, i)
			}
			if p.familiar {
				f.familiar.count()
			}
			spans, i = append(spans, p), end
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

// span passes the value at b[i]. Its end may be failed.
func (f *file) span(b []byte, i int) span {
	p := span{start: i, end: failed, item: f.place != outside}
	if len(f.mapping.path) == 0 {
		p.end = f.familiar.row(&f.seen.seen.Shape, b, i)
	}
	p.familiar, p.spaced = p.end != failed, f.familiar.spaced
	if !p.familiar {
		p.end = f.value(b, i, 0)
	}
	return p
}

func (f *file) badValue(b []byte, start int) error {
	// A line that was cut short shows only when the next one starts.
	if f.at >= len(b) || f.at > start && b[f.at-1] == '\n' && b[f.at] == '{' {
		f.at = len(b)
		return f.stream.Locate(start, f.failure(b))
	}
	return f.stream.Locate(f.at, f.failure(b))
}
