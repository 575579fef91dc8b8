package xmlfmt

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/charset"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/scalar"
	"github.com/kafkasql/kafkasql/serialization/internal/shape"
)

// field is what a decoder knows of one element or attribute of the rows.
type field struct {
	name  string // dotted
	shape *shape.Shape
	// elements and attributes are by name.
	elements, attributes map[string]*field
	// holdsText says that a column has the field's text, and holdsAll that it has everything within.
	holdsText, holdsAll bool
	// wanted says that a column at or below the field is, and once is such a column
	// that cannot have the field twice in a row.
	wanted bool
	once   *schema.Column
	// hits are its nodes in the row whose number is seen.
	hits []int
	seen uint64
	// recent has the child that was last met at each of the first places.
	recent []metChild
}

type metChild struct {
	kind  kind
	name  []byte
	field *field
}

// child returns the field of a child, or nil. Messages mostly have theirs in the same
// order, which spares the look-up.
func (f *field) child(place int, k kind, name []byte) *field {
	const mostPlaces, longestName = 256, 64
	if place < len(f.recent) && f.recent[place].kind == k && bytes.Equal(f.recent[place].name, name) {
		return f.recent[place].field
	}
	known := f.elements
	if k == attribute {
		known = f.attributes
	}
	found := known[string(name)]
	if place == len(f.recent) && place < mostPlaces {
		f.recent = append(f.recent, metChild{})
	}
	if place < len(f.recent) && len(name) <= longestName {
		f.recent[place] = metChild{k, append(f.recent[place].name[:0], name...), found}
	}
	return found
}

// output is what fills one vector.
type output struct {
	column  *schema.Column
	source  *field
	spelled bool
}

type decoder struct {
	document
	mapping  *mapping
	chars    charset.Decoder
	rowField *field
	outputs  []output
	wantJSON bool
	unknown  format.Unknowns
	spill    func() error
	serial   uint64
	// trial takes the value of a spelled cell, to see that it fits.
	trial batch.Vector
}

func (m *mapping) NewDecoder(w format.Want) format.Decoder {
	d := &decoder{mapping: m, chars: charset.Decoder{Charset: m.set}, wantJSON: w.JSON, unknown: format.Unknowns{Tell: w.OnUnknown}, spill: w.Spill}
	d.rowField = d.plan(format.Nest(m.found.Columns), &m.seen.Shape, "")
	for at, i := range slices.Concat(w.Columns, w.Spelled) {
		c, f := &m.found.Columns[i], d.rowField
		for _, step := range c.Path {
			if name, ok := strings.CutPrefix(step, attributeMark); ok {
				f = f.attributes[name]
			} else {
				f = f.elements[step]
			}
			f.wanted = true
			if !f.holdsAll {
				f.once = c
			}
		}
		d.outputs = append(d.outputs, output{column: c, source: f, spelled: at >= len(w.Columns)})
	}
	return d
}

func (d *decoder) plan(t *format.Tree, sh *shape.Shape, name string) *field {
	f := &field{name: name, shape: sh, elements: map[string]*field{}, attributes: map[string]*field{}}
	// The fields of a Whole column are columns themselves, and its text is in none of them.
	if t.Column >= 0 && !d.mapping.found.Columns[t.Column].Whole {
		f.holdsText, f.holdsAll = true, d.mapping.found.Columns[t.Column].Type == batch.JSON
	}
	for _, child := range t.Children {
		key, marked := strings.CutPrefix(child.Name, attributeMark)
		c := d.plan(child, sh.Field(child.Name), strings.TrimPrefix(name+"."+key, "."))
		if !marked {
			f.elements[key] = c
		}
		// Whoever declares a column need not say that it is an attribute.
		declared := d.mapping.found.Declared || child.Column >= 0 && d.mapping.found.Columns[child.Column].Declared
		if marked || declared && t.Child(attributeMark+key) == nil && sh.Field(key) == nil {
			f.attributes[key] = c
		}
	}
	return f
}

func (d *decoder) Decode(_ context.Context, message []byte, out []batch.Vector) (int, error) {
	text, err := d.chars.XML(message)
	if err != nil {
		return 0, err
	}
	if err := d.parse(text); err != nil {
		return 0, err
	}
	if len(d.nodes) == 0 {
		if len(scalar.Trim(text)) > 0 {
			return 0, sqlerr.BadMessage.New("the XML has no element")
		}
		return format.NullRow(out), nil
	}
	rows := 0
	err = d.mapping.eachRow(&d.document, func(n int) { d.unknown.Report(d.nameOf(n)) }, func(row, parent int) error {
		rows++
		if err := format.BoundRows(out, rows, d.mapping.found.Options.MaxMessageBytes, d.spill); err != nil {
			return err
		}
		return d.row(row, parent, out)
	})
	return rows, err
}

func (d *decoder) row(row, parent int, out []batch.Vector) error {
	d.serial++
	if err := d.visit(d.rowField, row); err != nil {
		return err
	}
	d.visitHolder(parent)
	for i := range d.outputs {
		if err := d.fill(&out[i], &d.outputs[i]); err != nil {
			return err
		}
	}
	if d.wantJSON {
		v := &out[len(d.outputs)]
		v.Data = d.appendJSON(v.Data, row, &d.mapping.seen.Shape)
		v.EndBytes()
	}
	return nil
}

// visitHolder finds the attributes of the element that holds the row.
func (d *decoder) visitHolder(n int) {
	holder := d.rowField.elements[parentStep]
	if holder == nil && d.unknown.Tell == nil {
		return
	}
	for i := range d.attributes(n) {
		var f *field
		if holder != nil {
			f = holder.attributes[string(d.nameOf(i))]
		}
		if f == nil {
			d.reportUnknown(d.mapping.holderName(), i)
		} else {
			f.hits, f.seen = append(f.hits[:0], i), d.serial
		}
	}
}

func (d *decoder) fill(v *batch.Vector, o *output) error {
	c, f := o.column, o.source
	if f.seen != d.serial {
		v.AppendNull()
		return nil
	}
	if c.Type == batch.JSON {
		return d.fillJSON(v, c, f)
	}
	n := f.hits[0]
	// Without text so far, an element is a column only while it has no fields.
	if c.Watched && c.Seen&^schema.Blank == 0 && d.hasFields(n) {
		return d.changed(c, n)
	}
	text, ok := d.text(n)
	switch {
	case !ok && o.spelled && d.nodes[n].null:
		v.AppendString("null")
	case !ok:
		v.AppendNull()
	case o.spelled:
		d.trial.Reset(c.Type)
		scalar.AppendSpelled(v, c, text)
		return scalar.AppendCell(&d.trial, c, text, d.mapping.found.Declared)
	default:
		return scalar.AppendCell(v, c, text, d.mapping.found.Declared)
	}
	return nil
}

func (d *decoder) fillJSON(v *batch.Vector, c *schema.Column, f *field) error {
	// It is an array, unless the sample shows a single element with fields.
	single := f == d.rowField || f.shape != nil && !f.shape.Repeated && (len(f.shape.Keys) > 0 || f.shape.TooWide)
	for i, n := range f.hits {
		if c.Watched && (single && i > 0 || d.reshapes(n, f.shape)) {
			return d.changed(c, n)
		}
	}
	if n := f.hits[0]; c.Whole && d.nodes[n].null && !d.hasFields(n) {
		v.AppendNull()
		return nil
	}
	v.Data = d.appendAll(v.Data, f.hits, f.shape, !single)
	v.EndBytes()
	return nil
}

// changed is the error for an element that would change a watched column.
func (d *decoder) changed(c *schema.Column, n int) error {
	return sqlerr.BadMessage.New("<%s> has another form than in the sample", d.nameOf(n)).OnColumn(c.Name)
}

func (d *decoder) reportUnknown(parent string, n int) {
	d.scratch = append(d.scratch[:0], parent...)
	if parent != "" {
		d.scratch = append(d.scratch, '.')
	}
	d.scratch = append(d.scratch, d.nameOf(n)...)
	d.unknown.Report(d.scratch)
}

func (d *decoder) visit(f *field, n int) error {
	if f.seen != d.serial {
		f.hits, f.seen = f.hits[:0], d.serial
	} else if f.once != nil {
		return sqlerr.BadMessage.New("<%s> is repeated, and only a JSON column can hold that", d.nameOf(n)).OnColumn(f.once.Name)
	}
	f.hits = append(f.hits, n)
	reporting := d.unknown.Tell != nil && !f.holdsAll
	if !reporting && len(f.elements)+len(f.attributes) == 0 {
		return nil
	}
	if reporting && !f.holdsText {
		if text, _ := d.text(n); len(scalar.Trim(text)) > 0 {
			d.unknown.Report([]byte(format.NameOf(strings.Fields(f.name))))
		}
	}
	place := -1
	for child := range d.fields(n) {
		place++
		switch c := f.child(place, d.nodes[child].kind, d.nameOf(child)); {
		case c == nil && reporting:
			d.reportUnknown(f.name, child)
		case c != nil && (c.wanted || reporting):
			if err := d.visit(c, child); err != nil {
				return err
			}
		}
	}
	return nil
}
