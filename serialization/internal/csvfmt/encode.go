package csvfmt

import (
	"bytes"
	"context"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/scalar"
)

type encoder struct {
	*mapping
	columns []schema.Column
	// from has the column of each field, or -1.
	from   []int
	header []byte
	// always is false where a row gets a header only if it could be taken for one.
	always  bool
	check   rows
	scratch []byte
}

func (m *mapping) NewEncoder(_ context.Context, columns []schema.Column) (format.Encoder, error) {
	e := &encoder{mapping: m, columns: columns, always: m.writeHeader, check: rows{table: &m.table}}
	fresh := len(m.found.Columns) == 0
	if !fresh {
		if err := format.RefuseNewColumns(m.found.Columns, columns, "it is CSV"); err != nil {
			return nil, err
		}
	}
	keys, names := keysOf(columns), slices.Clone(m.usual.names)
	if fresh && !e.always {
		names = plainOrder(&survey{}, columns).names
	}
	for i, k := range match(keys, names) {
		if k < 0 {
			names, e.always = append(names, keys[i]), e.always || !fresh
		}
	}
	e.from = match(names, keys)
	for i, name := range names {
		if i > 0 {
			e.header = append(e.header, m.delimiter...)
		}
		// In a new topic, quotes mark the header even above a row of only words.
		e.header = m.appendField(e.header, []byte(name), fresh)
	}
	e.header = append(e.header, '\n')
	return e, nil
}

func (e *encoder) Encode(dst []byte, row []batch.Value) ([]byte, error) {
	start := len(dst)
	if e.always {
		dst = append(dst, e.header...)
	}
	line := len(dst)
	for i, from := range e.from {
		if i > 0 {
			dst = append(dst, e.delimiter...)
		}
		if from < 0 {
			continue
		}
		v := &row[from]
		if err := scalar.Check(&e.columns[from], v); err != nil {
			return nil, err
		}
		if !v.Null {
			e.scratch = scalar.AppendText(e.scratch[:0], *v)
			if e.convention.mark == ',' && v.Type.IsNumber() {
				replaceByte(e.scratch, '.', ',')
			}
			dst = e.appendField(dst, e.scratch, false)
		}
	}
	if len(dst) == line {
		// The one field is NULL, which is what no bytes at all are read as.
		return dst[:start], nil
	}
	if !e.always && len(e.known) > 0 {
		e.check.begin(dst[start:])
		if e.check.header != nil {
			dst = slices.Insert(dst, start, e.header...)
		}
	}
	return e.set.Encode(dst, start)
}

func (d *dialect) needsQuotes(text []byte) bool {
	// At the start, white space could be taken for padding, and 0xEF for a byte order mark.
	if len(text) == 0 || text[0] <= ' ' || text[0] == 0xEF || text[len(text)-1] <= ' ' {
		return true
	}
	for _, c := range text {
		if c == d.delimiter[0] || c == d.quote[0] || c < ' ' {
			return true
		}
	}
	return false
}

func (d *dialect) appendField(dst, text []byte, force bool) []byte {
	if !force && !d.needsQuotes(text) {
		return append(dst, text...)
	}
	dst = append(dst, d.quote...)
	for {
		before, after, found := bytes.Cut(text, []byte(d.quote))
		dst = append(append(dst, before...), d.quote...)
		if !found {
			return dst
		}
		dst, text = append(dst, d.quote...), after
	}
}
