package jsonfmt

import (
	"bytes"
	"context"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/charset"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/scalar"
)

type decoder struct {
	splitter
	chars    charset.Decoder
	rowField *field
	outline  outline
	// spots has, by dotted path, what the columns make of it.
	spots    map[string]*spot
	columns  []schema.Column // the wanted ones
	inferred bool
	declared bool
	exact    bool // even a declared DOUBLE does not round
	bare     bool // a row need not be an object
	wantJSON bool
	limit    int64
	spill    func() error
	unknown  format.Unknowns
	// room is how many more keys the decoder may remember.
	room int
	// forgotten stands for each key without a column that it has no room for.
	forgotten field
	scratch   []byte

	out     []batch.Vector
	filled  int    // the rows that out had before the current one
	decoded int    // the rows of this message
	serial  uint64 // of the current row
}

func (m *mapping) NewDecoder(w format.Want) format.Decoder { return m.newDecoder(w) }

func (m *mapping) newDecoder(w format.Want) *decoder {
	all := m.found.Columns
	d := &decoder{
		chars: charset.Decoder{Charset: m.set}, declared: m.found.Declared || m.found.Wrapped, exact: m.exact, inferred: m.seen != nil,
		limit: m.found.Options.MaxMessageBytes, spill: w.Spill, wantJSON: w.JSON, unknown: format.Unknowns{Tell: w.OnUnknown},
	}
	m.prepare(&d.splitter, d.row)
	for vector, index := range slices.Concat(w.Columns, w.Spelled) {
		c := all[index]
		c.Spelled = vector >= len(w.Columns)
		// An envelope's schema gives the types, whatever its values look like.
		c.Watched = c.Watched && (m.envelope == nil || m.envelope.root == nil)
		d.columns = append(d.columns, c)
	}
	d.spots = spotsOf(all, d.columns)
	d.room = maxUnknownKeys + 2*len(d.spots)
	d.rowField = d.fieldAt(nil, "")
	// With no column at all nothing is known yet, and no row is wrong.
	d.bare = len(d.spots[""].paths) > 0 || len(all) == 0
	return d
}

func (d *decoder) Decode(_ context.Context, message []byte, out []batch.Vector) (int, error) {
	b, err := d.chars.Text(message)
	if err != nil {
		return 0, err
	}
	d.out, d.filled, d.decoded = out, format.Len(out), 0
	rest := 0
	d.values = 0
	// Most messages are one plain object, which needs no splitting.
	if len(b) > 1 && b[0] == '{' && b[1] == '"' && len(d.path) == 0 && !mayBeEnvelope(b[1:]) {
		switch rest = d.row(b, 0, 0); rest {
		case len(b):
			return d.decoded, nil
		case failed:
			return 0, d.failure(b)
		}
		d.values = 1
	}
	if err := d.splitFrom(b, rest); err != nil {
		return 0, err
	}
	if d.values == 0 {
		return format.NullRow(out), nil
	}
	return d.decoded, nil
}

func (d *decoder) row(b []byte, i, depth int) int {
	d.serial++
	d.spaced = false
	var end int
	switch c := peek(b, i); {
	case c == '{' && d.rowField.children != nil:
		if end = d.rowObject(b, i, depth); d.rowField.own != nil {
			end = d.take(d.rowField, b, i, end)
		}
	case c == '{' || c == 'n' || d.bare:
		d.escaped = false
		end = d.take(d.rowField, b, i, d.value(b, i, depth))
	default:
		if end = d.value(b, i, depth); end != failed {
			return d.fail(i, sqlerr.BadMessage.New("the row %.40q is not a JSON object", b[i:min(end, i+160)]))
		}
	}
	if end == failed {
		return failed
	}
	if d.wantJSON {
		d.appendJSON(&d.out[len(d.columns)], b[i:end])
	}
	format.Pad(d.out, d.filled+1)
	d.decoded++
	if err := format.BoundRows(d.out, d.decoded, d.limit, d.spill); err != nil {
		return d.fail(i, err)
	}
	d.filled = format.Len(d.out) // fewer after a spill
	return end
}

// object passes an object whose fields are columns. The
// commonest cases are written out, and the scanner has the rest.
func (d *decoder) object(parent *field, b []byte, i, depth int) int {
	i, more := d.open(b, i, depth, '}')
	for link := &parent.first; more; {
		f := *link
		if i+16 <= len(b) && len(f.text) <= 16 && f.startsWith((*[16]byte)(b[i:])) ||
			f != unmatched && f.isAt(b, i) {
			i = d.space(b, i+len(f.text))
		} else if f, i = d.find(parent, link, b, i); i == failed {
			return failed
		}
		link = &f.after

		start := i
		if f.busy {
			d.meet(f)
		}
		switch c := peek(b, i); {
		case c == '"':
			if i = plainWords(b, i+1); peek(b, i) == '"' {
				i++
			} else {
				i = d.textFrom(b, i)
			}
		case c-'1' <= 8:
			if i = digits(b, i+1); peek(b, i) == '.' || peek(b, i)|0x20 == 'e' {
				i = d.fraction(b, i)
			}
		case c == 't' || c == 'f' || c == 'n':
			i = d.word(b, i)
		case c == '{' && f.children != nil:
			i = d.object(f, b, i, depth+1)
		default:
			i = d.value(b, i, depth+1)
		}
		if f.busy {
			i = d.take(f, b, start, i)
		}
		if peek(b, i) == ',' {
			i = d.space(b, i+1)
		} else {
			i, more = d.next(b, i, '}')
		}
	}
	return i
}

// meet comes before a value that has wanted columns at or below it.
func (d *decoder) meet(f *field) {
	if f.seen == d.serial {
		d.forget(f)
	}
	f.seen, d.escaped = d.serial, false
}

// forget lets the last of repeated keys count, as other JSON readers do.
func (d *decoder) forget(f *field) {
	for _, vector := range f.below {
		d.out[vector].Truncate(d.filled)
	}
}

// take stores such a value once it has been passed, and returns its end.
func (d *decoder) take(f *field, b []byte, i, end int) int {
	if end == failed {
		return failed
	}
	c := b[i]
	if f.objectFor != nil && c != '{' && c != 'n' {
		err := sqlerr.BadMessage.New("%.40q stands where an object was expected", b[i:min(end, i+160)])
		return d.fail(i, err.OnColumn(f.objectFor.Name))
	}
	for _, vector := range f.own {
		v, column := &d.out[vector], &d.columns[vector]
		var err error
		switch {
		case v.Len() > d.filled || c == 'n':
			err = d.storeRare(f, v, column, b[i:end])
		case c == '"' && !d.escaped && takesAnyString(column):
			v.AppendBytes(b[i+1 : end-1])
		default:
			err = d.store(v, column, b[i:end])
		}
		if err != nil {
			return d.fail(i, err)
		}
	}
	return end
}

func takesAnyString(c *schema.Column) bool {
	return c.Type == batch.Text && !c.Spelled && c.Seen.Has(batch.Text)
}

// storeRare is store for a null, and for a column that the row has filled under another
// spelling of its name. The column's own spelling then counts.
func (d *decoder) storeRare(f *field, v *batch.Vector, c *schema.Column, raw []byte) error {
	filled := v.Len() > d.filled
	switch {
	case raw[0] == 'n' && (filled || !c.Spelled):
		return nil
	case !filled:
	case c.Spelled && string(v.Value(d.filled).Bytes) == "null":
	case c.Watched:
		return sqlerr.BadMessage.New("the row has it both nested and with a dot in its key").OnColumn(c.Name)
	case !slices.Equal(f.steps, c.Path):
		return nil
	}
	v.Truncate(d.filled)
	return d.store(v, c, raw)
}

// kindsByStart has the kinds that a value may be, by its first byte.
var kindsByStart = func() (kinds [256]schema.Kinds) {
	for _, c := range "-0123456789NI" {
		kinds[c] = schema.Numbers | schema.NotFinite
	}
	kinds['t'], kinds['f'] = schema.KindOf(batch.Boolean), schema.KindOf(batch.Boolean)
	kinds['['], kinds['{'] = schema.KindOf(batch.JSON), schema.Object|schema.Map
	kinds['"'] = ^(kinds['0'] | kinds['t'] | schema.Nested | schema.Apart)
	return kinds
}()

// store adds a value that was just passed.
func (d *decoder) store(v *batch.Vector, c *schema.Column, raw []byte) error {
	switch first := raw[0]; {
	case c.Spelled:
		v.Data = squeeze(v.Data, raw)
		v.EndBytes()
		return nil
	case c.Watched && c.Seen&kindsByStart[first] == 0:
		return format.Misfit(c, bytes.Trim(raw, `"`))
	case c.Type == batch.JSON, c.Type == batch.Text && (first == '{' || first == '['):
		d.appendJSON(v, raw)
		return nil
	case first == '"':
		raw = raw[1 : len(raw)-1]
		if d.escaped {
			d.scratch = unescape(d.scratch[:0], raw)
			raw = d.scratch
		}
		if c.Watched && scalar.StringChanges(c, raw) {
			return format.Misfit(c, raw)
		}
		if c.Type == batch.Text {
			v.AppendBytes(raw)
			return nil
		}
	case c.Type == batch.Bytea, first == '{', first == '[':
		return format.Misfit(c, raw)
	}
	return scalar.Append(v, c, raw, d.declared && (c.Type != batch.Double || !d.exact))
}

func (d *decoder) appendJSON(v *batch.Vector, raw []byte) {
	if d.spaced {
		v.Data = compact(v.Data, raw)
		v.EndBytes()
	} else {
		v.AppendBytes(raw)
	}
}
