package protobuf

import (
	"bytes"
	"context"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/typed"
)

// step is what is wanted of one field: its value, its own fields, or both.
type step struct {
	field   *field
	targets typed.Targets
	json    bool
	steps   []step
	names   typed.Targets // for the name of the field's message type
}

func plan(f *field, at *typed.Place) step {
	s := step{field: f, json: f.column().Type == batch.JSON}
	if !f.repeated && f.message != nil {
		s.names = at.Names
	}
	if f.repeated || !f.message.flattens() {
		s.targets = at.ValueTargets(f.column().Type)
		return s
	}
	s.targets = at.RecordTargets()
	for _, inner := range f.message.fields {
		if child := at.Children[inner.name]; child != nil {
			s.steps = append(s.steps, plan(inner, child))
		}
	}
	return s
}

type decoder struct {
	reader
	root     step // of a made-up field that holds the message
	wholeRow bool
	rendered []byte
}

// NewDecoder implements typed.Shape. The decoder takes one bare message.
func (m *Message) NewDecoder(p *typed.Projection) format.Decoder {
	return &decoder{reader: reader{limit: p.Limit}, root: plan(&field{message: m, showsName: p.NamesRow}, p.Root), wholeRow: p.Want.JSON}
}

func (d *decoder) Decode(_ context.Context, message []byte, out []batch.Vector) (int, error) {
	rows := format.Len(out)
	d.err, d.used = nil, 0
	m, whole := d.root.field.message, cell{bytes: message, set: true}
	cells := d.take(m)
	d.scan(m, message, cells, 0)
	d.run(d.root.steps, cells, out)
	d.put(&d.root, &whole, out)
	if d.wholeRow && d.err == nil {
		last := &out[len(out)-1]
		last.Data = d.itemJSON(last.Data, d.root.field, &whole, len(last.Data)+d.limit)
		last.EndBytes()
	}
	format.Pad(out, rows+1)
	return 1, d.err
}

func (d *decoder) run(steps []step, cells []cell, out []batch.Vector) {
	for i := 0; i < len(steps) && d.err == nil; i++ {
		s := &steps[i]
		c := &cells[s.field.index]
		if s.field.optional && !c.set {
			continue
		}
		d.put(s, c, out)
		if s.steps != nil {
			inner := d.open(s.field.message, c.bytes)
			d.run(s.steps, inner, out)
			d.release(inner)
		}
	}
}

func (d *decoder) put(s *step, c *cell, out []batch.Vector) {
	if s.names != nil && d.err == nil {
		d.err = s.names.Put(out, batch.OfText(s.field.message.name))
	}
	if len(s.targets) == 0 || d.err != nil {
		return
	}
	var v batch.Value
	if s.json {
		d.rendered = d.fieldJSON(d.rendered[:0], s.field, c, d.limit)
		v = batch.Value{Type: batch.JSON, Bytes: d.rendered}
	} else {
		v = d.scalar(s.field, c)
	}
	if d.err != nil {
		d.err = s.targets.Blame(d.err)
	} else if !v.Null {
		d.err = s.targets.Put(out, v)
	}
}

// scalar returns one value of a type other than JSON. It is valid until the next.
func (r *reader) scalar(f *field, c *cell) batch.Value {
	if f.message != nil {
		cells := r.open(f.message, c.bytes)
		defer r.release(cells)
		if f.message.known == wrapper {
			return r.scalar(f.message.fields[0], &cells[0])
		}
		return r.wellKnown(f.message, cells)
	}
	v := batch.Value{Type: kinds[f.kind].sql}
	switch n := c.number; f.kind {
	case protoreflect.BoolKind:
		return batch.OfBool(n != 0)
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		v.Int = int64(int32(n))
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		v.Int = int64(uint32(n))
	case protoreflect.Sint32Kind:
		v.Int = protowire.DecodeZigZag(n & math.MaxUint32)
	case protoreflect.Sint64Kind:
		v.Int = protowire.DecodeZigZag(n)
	case protoreflect.Int64Kind, protoreflect.Sfixed64Kind:
		v.Int = int64(n)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		r.scratch = strconv.AppendUint(r.scratch[:0], n, 10)
		v.Bytes = r.scratch
	case protoreflect.FloatKind:
		v.Float = format.Float32(math.Float32frombits(uint32(n)))
	case protoreflect.DoubleKind:
		v.Float = math.Float64frombits(n)
	case protoreflect.EnumKind:
		v.Bytes = f.symbols[int32(n)]
		if v.Bytes == nil { // added after this schema
			r.scratch = strconv.AppendInt(r.scratch[:0], int64(int32(n)), 10)
			v.Bytes = r.scratch
		}
	default:
		v.Bytes = c.bytes
		if f.kind == protoreflect.StringKind && !f.strict && !utf8.Valid(v.Bytes) {
			r.fail("the string %s is not UTF-8", f.name)
		}
	}
	return v
}

// fieldJSON appends all that a message holds for a field. It stops when dst
// grows past end.
func (r *reader) fieldJSON(dst []byte, f *field, c *cell, end int) []byte {
	switch {
	case f.isMap():
		return r.mapJSON(dst, f, c, end)
	case f.repeated:
		dst = append(dst, '[')
		it := items{field: f, rest: c.bytes}
		for item, ok := it.next(); ok && r.err == nil; item, ok = it.next() {
			dst = append(r.itemJSON(dst, f, &item, end), ',')
		}
		return closeJSON(dst, ']')
	case f.optional && !c.set:
		return append(dst, "null"...)
	}
	return r.itemJSON(dst, f, c, end)
}

func closeJSON(dst []byte, bracket byte) []byte {
	return append(bytes.TrimSuffix(dst, []byte(",")), bracket)
}

// itemJSON appends one value of a field.
func (r *reader) itemJSON(dst []byte, f *field, c *cell, end int) []byte {
	m := f.message
	if len(dst) > end {
		r.stop(format.TooLarge(int64(r.limit)))
	}
	if r.err != nil {
		return dst
	}
	if m == nil || m.column().Type != batch.JSON {
		return r.scalar(f, c).AppendJSON(dst)
	}
	cells := r.open(m, c.bytes)
	defer r.release(cells)
	switch m.known {
	case wrapper:
		return r.fieldJSON(dst, m.fields[0], &cells[0], end)
	case anyValue:
		for i, choice := range m.fields {
			if cells[i].set && choice.kind != protoreflect.EnumKind {
				return r.itemJSON(dst, choice, &cells[i], end)
			}
		}
		return append(dst, "null"...)
	}
	dst = append(dst, '{')
	if f.showsName {
		dst = append(typed.AppendName(dst, m.name), ',')
	}
	for i, inner := range m.fields {
		dst = append(r.fieldJSON(append(dst, inner.key...), inner, &cells[i], end), ',')
	}
	return closeJSON(dst, '}')
}

// mapJSON sorts a map by the text of its keys, since it has no order of its own.
// Of equal keys the last stands.
func (r *reader) mapJSON(dst []byte, f *field, c *cell, end int) []byte {
	type pair struct {
		key   []byte
		value cell
	}
	var pairs []pair
	entry, it := f.message, items{field: f, rest: c.bytes}
	for item, ok := it.next(); ok && r.err == nil; item, ok = it.next() {
		cells := r.open(entry, item.bytes)
		key := r.scalar(entry.fields[0], &cells[0])
		if key.Type != batch.Text {
			key.Bytes = key.AppendText(nil)
		}
		// A pair takes far more memory than the two bytes that can make one.
		pairs = append(pairs, pair{key.Bytes, cells[1]})
		if len(pairs) > r.limit/32 {
			r.stop(format.TooLarge(int64(r.limit)))
		}
		r.release(cells)
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return bytes.Compare(a.key, b.key) })
	dst = append(dst, '{')
	for i := range pairs {
		if i+1 == len(pairs) || !bytes.Equal(pairs[i].key, pairs[i+1].key) {
			dst = format.AppendKey(dst, pairs[i].key)
			dst = append(r.itemJSON(dst, entry.fields[1], &pairs[i].value, end), ',')
		}
	}
	return closeJSON(dst, '}')
}
