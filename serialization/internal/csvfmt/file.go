package csvfmt

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/charset"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

type file struct {
	stream   *format.Stream
	mapping  *mapping
	inferrer *inferrer
}

// OpenFile reads CSV from a stream.
func OpenFile(stream *format.Stream, opts format.Options) (format.ReadRows, error) {
	start := charset.Charset{}.Sample([][]byte{wholeLines(stream)})
	m, err := newMapping(format.Source{Options: opts}, start, true)
	if err != nil {
		return nil, err
	}
	m.survey(start)
	f := &file{stream: stream, mapping: m, inferrer: newInferrer(m)}
	f.inferrer.begin(stream.Text)
	if !utf8.Valid(stream.Text[:f.inferrer.pos]) {
		return nil, stream.Locate(f.inferrer.pos, charset.NotUTF8())
	}
	stream.Consume(f.inferrer.pos)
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
	in := f.inferrer
	in.reset(text, in.dialect)
	f.mapping.typed = true
	if err := in.observe(); err != nil {
		text, badLine = text[:in.start], f.stream.Locate(in.start, err)
	}
	if err := f.setColumns(); err != nil {
		return nil, err
	}
	rows, want := format.NewRows(f.mapping.found.Columns)
	want.Spelled = want.Columns
	out := rows.Batch.Cols
	for range want.Spelled {
		out = append(out, batch.Vector{Type: batch.JSON})
	}
	rows.Batch.Cols, rows.Spelled = slices.Clip(out[:len(want.Columns)]), out[len(want.Columns):]
	d := f.mapping.newDecoder(want)
	d.reset(text, in.dialect)
	d.order, d.header = in.order, in.header
	d.started = func(at int) { rows.Lines = append(rows.Lines, f.stream.Line(at)) }
	n, err := d.decodeRows(out)
	format.Truncate(out, n)
	rows.Batch.Len = n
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

// setColumns follows the rows read so far. The first part is the sample, which no
// later one may contradict.
func (f *file) setColumns() error {
	m, in := f.mapping, f.inferrer
	keys, columns, readings := m.keys, m.found.Columns, m.readings
	if err := m.inferColumns(in.seen, nil); err != nil {
		return err
	}
	header := keysIn(in.seen)
	fields := match(m.keys, header)
	for i, k := range match(m.keys, keys) {
		r, field := &m.readings[i], &in.seen[fields[i]]
		switch c := &m.found.Columns[i]; {
		case m.keepsText(c.Name, header) || m.keepsText(field.key, header):
			*c, *r = schema.Column{Name: c.Name, Path: c.Path, Type: batch.Text}, m.readingOf(field, batch.Text)
		case c.Type != batch.Text || field.guess.Empty():
		case k < 0 || columns[k].Seen&^schema.Blank == 0:
			r.tidied = field.onlyMissing() && m.refusedIn(field) == 0
		default:
			// What was written in one way must not go on in another.
			*r = readings[k]
			if columns[k].Type != batch.Text {
				r.tidied, r.earlier = true, columns[k].Type
			}
		}
	}
	in.strict, in.matched = true, nil
	return nil
}

func (m *mapping) keepsText(name string, header []string) bool {
	return m.found.Options.KeepsText != nil && m.found.Options.KeepsText(name, header)
}
