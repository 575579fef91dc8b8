package csvfmt

import (
	"context"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/charset"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/scalar"
)

type decoder struct {
	rows
	mapping *mapping
	chars   charset.Decoder
	columns []schema.Column // the wanted ones
	keys    []string
	unknown format.Unknowns
	spill   func() error
	// started, if set, is told where each row starts.
	started func(at int)

	// from has the field of each wanted column in the order matched, or -1, and
	// unknownFields the fields that have no column.
	matched             *order
	from, unknownFields []int
}

func (m *mapping) NewDecoder(w format.Want) format.Decoder {
	return format.WithJSON(m.found.Columns, w, func(w format.Want) format.Decoder { return m.newDecoder(w) })
}

func (m *mapping) newDecoder(w format.Want) *decoder {
	d := &decoder{
		rows: rows{table: &m.table}, mapping: m,
		chars: charset.Decoder{Charset: m.set}, unknown: format.Unknowns{Tell: w.OnUnknown}, spill: w.Spill,
	}
	for _, i := range w.Columns {
		d.columns, d.keys = append(d.columns, m.found.Columns[i]), append(d.keys, m.keys[i])
	}
	return d
}

func (d *decoder) Decode(_ context.Context, message []byte, out []batch.Vector) (int, error) {
	text, err := d.chars.Text(message)
	if err != nil {
		return 0, err
	}
	if !utf8.Valid(text) {
		return 0, charset.NotUTF8()
	}
	d.begin(text)
	blank := d.header == nil || d.more()
	n, err := d.decodeRows(out)
	if n == 0 && err == nil && blank {
		// A row of NULLs looks like a blank line, and on its own it is a row.
		return format.NullRow(out), nil
	}
	return n, err
}

// decodeRows decodes up to the end or an error, and counts the whole rows.
func (d *decoder) decodeRows(out []batch.Vector) (int, error) {
	if d.order != d.matched {
		d.plan()
	}
	n, declared := 0, d.mapping.found.Declared
	for ; d.nextRow(); n++ {
		for i, from := range d.from {
			if uint(from) >= uint(len(d.fields)) || d.null(from) {
				out[i].AppendNull()
			} else if c := &d.columns[i]; c.Type == batch.Text {
				out[i].AppendBytes(d.cell(from))
			} else if err := scalar.AppendCell(&out[i], c, d.cell(from), declared); err != nil {
				return n, err
			}
		}
		if d.unknown.Tell != nil && (d.unknownFields != nil || len(d.fields) > len(d.order.names)) {
			d.report()
		}
		if err := format.BoundRows(out, n, d.mapping.found.Options.MaxMessageBytes, d.spill); err != nil {
			return n, err
		}
		if d.started != nil {
			d.started(d.start)
		}
	}
	return n, d.err
}

func (d *decoder) plan() {
	d.matched, d.from, d.unknownFields = d.order, d.from[:0], nil
	fieldOf := map[string]int{}
	for i, k := range match(d.order.names, d.mapping.keys) {
		if k < 0 {
			d.unknownFields = append(d.unknownFields, i)
		} else {
			fieldOf[d.mapping.keys[k]] = i + 1
		}
	}
	for _, key := range d.keys {
		d.from = append(d.from, fieldOf[key]-1)
	}
}

func (d *decoder) report() {
	for _, i := range d.unknownFields {
		if i < len(d.fields) && !d.null(i) {
			d.unknown.Report([]byte(d.order.names[i]))
		}
	}
	for i := len(d.order.names); i < d.used(); i++ {
		d.unknown.Report([]byte(positionName(i)))
	}
}
