package xmlfmt

import (
	"context"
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
	hasColumn, isJSON    bool
	// wanted is a wanted column at or below the field, or nil.
	wanted *schema.Column
	// hits are its nodes in the row whose number is seen.
	hits []int
	seen uint64
}

type decoder struct {
	document
	mapping  *mapping
	chars    charset.Decoder
	rowField *field
	columns  []schema.Column // the wanted ones
	sources  []*field        // of each
	wantJSON bool
	unknown  format.Unknowns
	spill    func() error
	serial   uint64
}

func (m *mapping) NewDecoder(w format.Want) format.Decoder {
	d := &decoder{mapping: m, chars: charset.Decoder{Charset: m.set}, wantJSON: w.JSON, unknown: format.Unknowns{Tell: w.OnUnknown}, spill: w.Spill}
	d.rowField = d.plan(format.Nest(m.found.Columns), m.row, "")
	for _, i := range w.Columns {
		c, f := &m.found.Columns[i], d.rowField
		for _, step := range c.Path {
			if name, ok := strings.CutPrefix(step, attributeMark); ok {
				f = f.attributes[name]
			} else {
				f = f.elements[step]
			}
			f.wanted = c
		}
		d.columns, d.sources = append(d.columns, *c), append(d.sources, f)
	}
	return d
}

func (d *decoder) plan(t *format.Tree, sh *shape.Shape, name string) *field {
	f := &field{name: name, shape: sh, hasColumn: t.Column >= 0, elements: map[string]*field{}, attributes: map[string]*field{}}
	f.isJSON = f.hasColumn && d.mapping.found.Columns[t.Column].Type == batch.JSON
	for _, child := range t.Children {
		key, marked := strings.CutPrefix(child.Name, attributeMark)
		c := d.plan(child, sh.Field(child.Name), strings.TrimPrefix(name+"."+key, "."))
		if !marked {
			f.elements[key] = c
		}
		// A schema file need not say which of its fields are attributes.
		if marked || d.mapping.found.Declared && t.Child(attributeMark+key) == nil && sh.Field(key) == nil {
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
	if holder := d.rowField.elements[parentStep]; holder != nil && parent != top {
		for i := parent + 1; d.nodes[i].kind != element; i++ {
			if d.nodes[i].kind != attribute {
				continue
			}
			if f := holder.attributes[string(d.nameOf(i))]; f != nil {
				f.hits, f.seen = append(f.hits[:0], i), d.serial
			}
		}
	}
	for i, f := range d.sources {
		v := &out[i]
		if f.seen != d.serial {
			v.AppendNull()
		} else if f.isJSON {
			// It is an array, unless the sample shows a single element with fields.
			single := f == d.rowField || f.shape != nil && !f.shape.Repeated && (len(f.shape.Keys) > 0 || f.shape.TooWide)
			v.Data = d.appendAll(v.Data, f.hits, f.shape, !single)
			v.EndBytes()
		} else if text, ok := d.text(f.hits[0]); !ok {
			v.AppendNull()
		} else if err := scalar.AppendCell(v, &d.columns[i], text, d.mapping.found.Declared); err != nil {
			return err
		}
	}
	if d.wantJSON {
		v := &out[len(d.sources)]
		v.Data = d.appendJSON(v.Data, row, d.mapping.row)
		v.EndBytes()
	}
	return nil
}

func (d *decoder) visit(f *field, n int) error {
	if f.seen != d.serial {
		f.hits, f.seen = f.hits[:0], d.serial
	} else if f.wanted != nil && !f.isJSON {
		return sqlerr.BadMessage.New("<%s> is repeated, and only a JSON column can hold that", d.nameOf(n)).OnColumn(f.wanted.Name)
	}
	f.hits = append(f.hits, n)
	reporting := d.unknown.Tell != nil && !f.isJSON
	if !reporting && len(f.elements)+len(f.attributes) == 0 {
		return nil
	}
	if reporting && !f.hasColumn {
		if text, _ := d.text(n); len(scalar.Trim(text)) > 0 {
			d.unknown.Report([]byte(format.NameOf(strings.Fields(f.name))))
		}
	}
	for child := range d.fields(n) {
		known := f.elements
		if d.nodes[child].kind == attribute {
			known = f.attributes
		}
		switch c := known[string(d.nameOf(child))]; {
		case c == nil && reporting:
			d.scratch = append(d.scratch[:0], f.name...)
			if f.name != "" {
				d.scratch = append(d.scratch, '.')
			}
			d.scratch = append(d.scratch, d.nameOf(child)...)
			d.unknown.Report(d.scratch)
		case c != nil && (c.wanted != nil || reporting):
			if err := d.visit(c, child); err != nil {
				return err
			}
		}
	}
	return nil
}
