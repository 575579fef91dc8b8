package csvfmt

import (
	"bytes"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/charset"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

type file struct {
	stream  *format.Stream
	mapping *mapping
	seen    *inferrer
}

// OpenFile reads CSV from a stream.
func OpenFile(stream *format.Stream, opts format.Options) (format.ReadRows, error) {
	start := charset.Charset{}.Sample([][]byte{wholeLines(stream)})
	m, err := newMapping(format.Source{Options: opts}, start, true)
	if err != nil {
		return nil, err
	}
	f := &file{stream, m, newInferrer(m)}
	f.seen.begin(stream.Text)
	if !utf8.Valid(stream.Text[:f.seen.pos]) {
		return nil, stream.Locate(f.seen.pos, charset.NotUTF8())
	}
	stream.Consume(f.seen.pos)
	return f.part, nil
}

// wholeLines leaves out a last line that may go on, and the CR of a CRLF with it.
func wholeLines(s *format.Stream) []byte {
	if s.End {
		return s.Text
	}
	end := bytes.LastIndexByte(s.Text, '\n')
	if end < 0 {
		end = bytes.LastIndexByte(s.Text, '\r')
	}
	return s.Text[:end+1]
}

func (f *file) part() (*format.Rows, error) {
	text := wholeLines(f.stream)
	var badLine error
	if !utf8.Valid(text) {
		good := 0
		for r, size := utf8.DecodeRune(text); r != utf8.RuneError || size > 1; r, size = utf8.DecodeRune(text[good:]) {
			good += size
		}
		badLine = f.stream.Locate(good, charset.NotUTF8())
		text = text[:bytes.LastIndexAny(text[:good], "\r\n")+1]
	}
	f.seen.reset(text, f.seen.dialect)
	f.mapping.typed = true
	f.seen.observe()
	if err := f.mapping.setColumns(f.seen.columns()); err != nil {
		return nil, err
	}
	rows, want := format.NewRows(f.mapping.found.Columns)
	d := f.mapping.newDecoder(want)
	d.reset(text, f.seen.dialect)
	d.order, d.header = f.seen.order, f.seen.header
	d.started = func(at int) { rows.Lines = append(rows.Lines, f.stream.Line(at)) }
	n, err := d.decodeRows(rows.Batch.Cols)
	rows.Batch.Truncate(n)
	switch {
	case err == nil:
		f.stream.Consume(len(text))
	case d.unclosed && (!f.stream.End || badLine != nil):
		f.stream.Consume(d.start)
	default:
		badLine = f.stream.Locate(d.start, err)
	}
	return rows, badLine
}
