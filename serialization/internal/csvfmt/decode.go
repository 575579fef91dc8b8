package csvfmt

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/charset"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/scalar"
)

type decoder struct {
	rows
	cleaner
	mapping *mapping
	chars   charset.Decoder
	// wanted has the typed columns, and then those that are wanted as spelled.
	wanted  []wanted
	spelled int // the first of the latter
	unknown format.Unknowns
	spill   func() error
	// started, if set, is told where each row starts.
	started func(at int)
	// leaned says that the message has a number whose value depends on the decimal mark.
	leaned bool

	// The fields of the order matched: those that have no column, and how each is read.
	matched       *order
	unknownFields []int
	readings      []reading
}

// wanted is a column to fill.
type wanted struct {
	// field is its place in the order matched, or -1.
	field int
	// verbatim is set for TEXT that no cell can change, and takesWords for TEXT that no word can.
	verbatim, takesWords bool
	// fractional is set for a column that can take 1.250.
	fractional bool
	declared   bool
	reading
	column schema.Column
}

func (m *mapping) NewDecoder(w format.Want) format.Decoder {
	return format.WithJSON(m.found.Columns, w, func(w format.Want) format.Decoder { return m.newDecoder(w) })
}

func (m *mapping) newDecoder(w format.Want) *decoder {
	d := &decoder{
		rows: rows{table: &m.table}, mapping: m, spelled: len(w.Columns),
		chars: charset.Decoder{Charset: m.set}, unknown: format.Unknowns{Tell: w.OnUnknown}, spill: w.Spill,
	}
	for _, i := range slices.Concat(w.Columns, w.Spelled) {
		d.wanted = append(d.wanted, m.wanted(i))
	}
	return d
}

func (m *mapping) wanted(i int) wanted {
	c := &m.found.Columns[i]
	w := wanted{column: *c, reading: m.readings[i], declared: m.declares(c)}
	w.fractional = c.Type.IsNumber() && (c.Type != batch.Bigint || !c.Watched)
	if c.Type == batch.Text && !w.tidied {
		w.takesWords = c.Seen.Has(batch.Text)
		w.verbatim = !c.Watched && w.contradicts == 0 || w.takesWords && c.Seen&schema.Numbers != 0
	}
	w.plain = w.plain && c.Type != batch.Text
	return w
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
	d.leaned = false
	blank := d.header == nil || d.more()
	n, err := d.decodeRows(out)
	// A column that is not wanted may show that this message has another decimal mark.
	// Nothing is learned from such a message, so that is also the cause of any misfit.
	if d.leaned && !d.mapping.markGiven && d.mayContradict() || d.err == nil && errors.Is(err, sqlerr.BadMessage) {
		err = cmp.Or(d.checkAll(), err)
	}
	if n == 0 && err == nil && blank {
		// A row of NULLs looks like a blank line, and on its own it is a row.
		return format.NullRow(out), nil
	}
	return n, err
}

// mayContradict is false for most messages that have only decimal points, and is quick.
func (d *decoder) mayContradict() bool {
	if d.mapping.convention.mark == ',' {
		return true
	}
	if d.delimiter != "," {
		return bytes.IndexByte(d.text, ',') >= 0
	}
	_, quoted, _ := bytes.Cut(d.text, []byte(d.quote))
	for part := range bytes.SplitSeq(quoted, []byte(d.quote)) {
		if part = bytes.TrimLeft(part, " "); len(part) > 0 && startsAsNumber(part) && bytes.IndexByte(part, ',') >= 0 {
			return true
		}
	}
	return false
}

// checkAll goes through the message again, and returns its first fault in any column.
func (d *decoder) checkAll() error {
	for d.begin(d.text); d.nextRow(); {
		if err := d.mapping.checkRow(&d.rows, d.readings, &d.cleaner); err != nil {
			return err
		}
	}
	return d.err
}

// decodeRows decodes up to the end or an error, and counts the whole rows.
func (d *decoder) decodeRows(out []batch.Vector) (int, error) {
	if d.order != d.matched {
		d.plan()
	}
	n := 0
	for ; d.nextRow(); n++ {
		for i := range d.wanted[:d.spelled] {
			w := &d.wanted[i]
			if uint(w.field) >= uint(len(d.fields)) || d.null(w.field) {
				out[i].AppendNull()
				continue
			}
			switch cell := d.cell(w.field); {
			case w.verbatim || w.takesWords && len(cell) > 0 && isLetter(cell[0]):
				out[i].AppendBytes(cell)
			case w.plain && scalar.AppendCell(&out[i], &w.column, cell, w.declared) == nil:
				if w.fractional && endsInThreeDecimals(cell) {
					d.leaned = true
				}
			default:
				if err := d.appendCell(&out[i], w, cell); err != nil {
					return n, err
				}
			}
		}
		for i := d.spelled; i < len(d.wanted); i++ {
			if err := d.appendSpelled(&out[i], &d.wanted[i]); err != nil {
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
	m := d.mapping
	d.matched, d.unknownFields, d.readings = d.order, nil, m.readingsOf(d.order.names)
	fieldOf := map[string]int{}
	for i, k := range match(d.order.names, m.keys) {
		if k >= 0 {
			fieldOf[m.keys[k]] = i + 1
			continue
		}
		d.unknownFields = append(d.unknownFields, i)
		// In a sample, a name in a header would be a column even without a value.
		if !m.found.Declared && i < d.order.minFields {
			d.unknown.Report([]byte(d.order.names[i]))
		}
	}
	for i := range d.wanted {
		d.wanted[i].field = fieldOf[d.wanted[i].column.Path[0]] - 1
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
