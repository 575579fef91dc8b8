package jsonfmt

import (
	"context"
	"encoding/binary"
	"math/bits"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/charset"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/scalar"
)

// field is what a decoder knows of one key of the rows.
//
// Producers write their keys in the same order every time, so each field notes
// which came after it, and the next key is mostly found by one comparison.
type field struct {
	// head and mask are the first 16 bytes of key, for comparing by words.
	head, mask [2]uint64
	// after is the field that last followed this one, and first the one that last
	// began this object. Neither is ever nil.
	after, first *field
	// busy says that the value needs more than a check.
	busy bool
	// seen is the last row that had the key.
	seen uint64
	key  string // with its quotes and colon

	path     string // dotted, with a dot at the end
	children map[string]*field
	// own lists the vectors filled from this value, and below those filled from
	// it or from within it.
	own, below []int
}

// unmatched stands for a key that cannot be predicted.
var unmatched = &field{head: [2]uint64{1}}

// maxUnknownKeys bounds how many keys without a column a decoder learns.
const maxUnknownKeys = 1000

func newField(name, path string) *field {
	f := &field{key: string(batch.AppendJSONString(nil, []byte(name))) + ":", path: path, after: unmatched, first: unmatched}
	for i := range min(len(f.key), 16) {
		f.head[i/8] |= uint64(f.key[i]) << (i % 8 * 8)
		f.mask[i/8] |= 0xFF << (i % 8 * 8)
	}
	return f
}

// startsWith reports whether the next 16 bytes start as the field's key does.
func (f *field) startsWith(w *[16]byte) bool {
	return (binary.LittleEndian.Uint64(w[:8])&f.mask[0]^f.head[0])|(binary.LittleEndian.Uint64(w[8:])&f.mask[1]^f.head[1]) == 0
}

type decoder struct {
	splitter
	chars       charset.Decoder
	rowField    *field
	columns     []schema.Column // the wanted ones
	declared    bool
	exact       bool // even a declared DOUBLE does not round
	bare        bool // a row need not be an object
	wantJSON    bool
	limit       int64
	spill       func() error
	unknown     format.Unknowns
	unknownKeys int
	// forgotten stands for each key without a column past maxUnknownKeys.
	forgotten field
	scratch   []byte

	out     []batch.Vector
	filled  int    // the rows that out had before the current one
	decoded int    // the rows of this message
	serial  uint64 // of the current row
}

func (m *mapping) NewDecoder(w format.Want) format.Decoder { return m.newDecoder(w) }

func (m *mapping) newDecoder(w format.Want) *decoder {
	d := &decoder{
		chars: charset.Decoder{Charset: m.set}, declared: m.found.Declared || m.found.Wrapped, exact: m.exact,
		limit: m.found.Options.MaxMessageBytes, spill: w.Spill, wantJSON: w.JSON, unknown: format.Unknowns{Tell: w.OnUnknown},
	}
	m.prepare(&d.splitter, d.row)
	tree := format.Nest(m.found.Columns)
	// With no column at all nothing is known yet, and no row is wrong.
	d.bare = tree.Column >= 0 || len(m.found.Columns) == 0
	d.rowField = d.plan(tree, "")
	if tree.Column < 0 && d.rowField.children == nil {
		d.rowField.children = map[string]*field{}
	}
	for vector, index := range w.Columns {
		c := m.found.Columns[index]
		d.columns = append(d.columns, c)
		f := d.rowField
		f.below = append(f.below, vector)
		for _, name := range c.Path {
			f = f.children[name]
			f.below, f.busy = append(f.below, vector), true
		}
		f.own = append(f.own, vector)
	}
	return d
}

func (d *decoder) plan(t *format.Tree, path string) *field {
	f := newField(t.Name, path)
	if len(t.Children) > 0 {
		f.children = make(map[string]*field, len(t.Children))
	}
	for _, child := range t.Children {
		f.children[child.Name] = d.plan(child, path+child.Name+".")
	}
	return f
}

func (d *decoder) Decode(_ context.Context, message []byte, out []batch.Vector) (int, error) {
	b, err := d.chars.Text(message)
	if err != nil {
		return 0, err
	}
	d.out, d.filled, d.decoded = out, format.Len(out), 0
	if err := d.split(b); err != nil {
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
	case c == '{' && d.rowField.own == nil && d.rowField.children != nil:
		end = d.object(d.rowField, b, i, depth)
	case c == '{' || c == 'n' || d.bare:
		end = d.take(d.rowField, b, i, depth)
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

// object passes an object whose fields are columns. This is the hot loop: the
// commonest cases are written out, and the scanner has the rest.
func (d *decoder) object(parent *field, b []byte, i, depth int) int {
	i, more := d.open(b, i, depth, '}')
	for link := &parent.first; more; {
		f := *link
		if i+16 <= len(b) && len(f.key) <= 16 && f.startsWith((*[16]byte)(b[i:])) ||
			f != unmatched && len(b)-i >= len(f.key) && string(b[i:i+len(f.key)]) == f.key {
			i = d.space(b, i+len(f.key))
		} else if f, i = d.find(parent, link, b, i); i == failed {
			return failed
		}
		link = &f.after

		switch c := peek(b, i); {
		case f.busy:
			i = d.take(f, b, i, depth+1)
		case c == '"':
			for i++; i+8 <= len(b); i += 8 {
				if m := special(binary.LittleEndian.Uint64(b[i : i+8])); m != 0 {
					i += bits.TrailingZeros64(m) >> 3
					break
				}
			}
			if peek(b, i) == '"' {
				i++
			} else {
				i = d.textFrom(b, i)
			}
		case c-'0' <= 9:
			i = d.number(b, i)
		case c == 't' || c == 'f' || c == 'n':
			i = d.word(b, i)
		case c == '{' && f.children != nil:
			i = d.object(f, b, i, depth+1)
		default:
			i = d.value(b, i, depth+1)
		}
		if peek(b, i) == ',' {
			i = d.space(b, i+1)
		} else {
			i, more = d.next(b, i, '}')
		}
	}
	return i
}

// find passes a key that was not the predicted one, and mends the prediction.
func (d *decoder) find(parent *field, link **field, b []byte, i int) (*field, int) {
	name, i := d.member(b, i)
	if i == failed {
		return nil, failed
	}
	f := parent.children[string(name)]
	if f == nil {
		d.scratch = append(append(d.scratch[:0], parent.path...), name...)
		d.unknown.Report(d.scratch)
		if d.unknownKeys >= maxUnknownKeys || len(name) > maxUnknownKeys {
			// Its link is cleared, since it may have come from another object.
			d.forgotten.after = unmatched
			return &d.forgotten, i
		}
		d.unknownKeys++
		f = newField(string(name), "")
		parent.children[string(name)] = f
	}
	*link = f
	return f, i
}

// take passes a value that has wanted columns at or below it.
func (d *decoder) take(f *field, b []byte, i, depth int) int {
	if f.seen == d.serial {
		// Of repeated keys the last counts, as in other JSON readers.
		for _, vector := range f.below {
			d.out[vector].Truncate(d.filled)
		}
	}
	f.seen = d.serial
	c := peek(b, i)
	d.escaped = false
	var end int
	switch {
	case c == '"':
		end = d.text(b, i)
	case c-'0' <= 9:
		end = d.number(b, i)
	case c == '{' && f.children != nil:
		end = d.object(f, b, i, depth)
	default:
		end = d.value(b, i, depth)
	}
	if end == failed || c == 'n' {
		return end
	}
	if c != '{' && f.own == nil && f.below != nil {
		err := sqlerr.BadMessage.New("%.40q stands where an object was expected", b[i:min(end, i+160)])
		return d.fail(i, err.OnColumn(d.columns[f.below[0]].Name))
	}
	for _, vector := range f.own {
		if err := d.store(&d.out[vector], &d.columns[vector], b[i:end]); err != nil {
			return d.fail(i, err)
		}
	}
	return end
}

// store adds a value that was just passed, and is not null.
func (d *decoder) store(v *batch.Vector, c *schema.Column, raw []byte) error {
	switch first := raw[0]; {
	case c.Type == batch.JSON, c.Type == batch.Text && (first == '{' || first == '['):
		d.appendJSON(v, raw)
		return nil
	case first == '"':
		raw = raw[1 : len(raw)-1]
		if d.escaped {
			d.scratch = unescape(d.scratch[:0], raw)
			raw = d.scratch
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
