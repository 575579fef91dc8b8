package jsonschema

import (
	"bytes"
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	validator "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/jsonwalk"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/jsonfmt"
	"github.com/kafkasql/kafkasql/serialization/internal/typed"
)

// branch is one of the types that an object may have. A message does not say which
// it has, so that is known only by validating it.
type branch struct {
	name   string // "" if it has none
	schema *validator.Schema
}

// RecordName implements typed.Record.
func (b branch) RecordName() string { return b.name }

// HasField implements typed.Record. Fields are left to the validator.
func (branch) HasField(string) bool { return true }

func namesOf(branches []branch) (names []string) {
	for _, b := range branches {
		names = append(names, b.name)
	}
	return names
}

// branches lists an object's alternatives. Each is named by the innermost title or
// reference that leads to it.
func (s *Schema) branches(o *outline) (found []branch) {
	seen := map[*validator.Schema]bool{}
	var visit func(one *validator.Schema, name string)
	visit = func(one *validator.Schema, name string) {
		if one == nil || seen[one] {
			return
		}
		seen[one] = true
		target := one
		name = cmp.Or(one.Title, name)
		for hops := 0; target.Ref != nil && hops < format.MaxDepth; hops++ {
			target = target.Ref
			name = cmp.Or(target.Title, referredName(target.Location), name)
		}
		alternatives := slices.DeleteFunc(slices.Concat(target.OneOf, target.AnyOf), func(a *validator.Schema) bool {
			return !s.outlineOf(a).types["object"]
		})
		for _, a := range alternatives {
			visit(a, name)
		}
		if len(alternatives) == 0 {
			found = append(found, branch{name, one})
		}
	}
	for _, one := range o.roots {
		visit(one, "")
	}
	return found
}

// referredName returns Paid for both "#/definitions/Paid" and "Paid.json".
func referredName(location string) string {
	location = strings.TrimSuffix(strings.TrimPrefix(location, base), "#")
	name := location[strings.LastIndexByte(location, '/')+1:]
	return strings.TrimSuffix(strings.TrimSuffix(name, path.Ext(name)), ".schema")
}

// narrow returns the outline without the branches that have another name.
func (s *Schema) narrow(o *outline, name string) *outline {
	if name == "" {
		return o
	}
	branches := s.branches(o)
	called := typed.Called(branches, name)
	if len(called) == 0 || len(called) == len(branches) {
		return o
	}
	narrowed := s.outlineOf()
	for _, b := range branches {
		if !slices.Contains(called, b) {
			narrowed.seen = append(narrowed.seen, b.schema)
		}
	}
	for _, one := range o.roots {
		s.trace(narrowed, one)
	}
	return narrowed
}

// checkNames refuses a written value with an object that is not of the type named for it.
func (s *Schema) checkNames(o *outline, d *typed.Datum, written any) error {
	if name := d.RecordName(); name != "" {
		branches := s.branches(o)
		called := typed.Called(branches, name)
		if len(called) == 0 {
			return typed.NoSuchRecord(d, branches, name)
		}
		if len(branches) > 1 && !slices.ContainsFunc(called, func(b branch) bool { return b.schema.Validate(written) == nil }) {
			return d.Errorf(sqlerr.InvalidValue, "the value is not a %s: %.300s", name, causeOf(called[0].schema.Validate(written)))
		}
	}
	object, _ := written.(map[string]any)
	for i := range d.Members {
		if m := &d.Members[i]; !m.Value.Null && (m.Kind == typed.Object || m.RecordName() != "") {
			if err := s.checkNames(s.outlineOf(o.properties[m.Name]...), m, object[m.Name]); err != nil {
				return err
			}
		}
	}
	return nil
}

// naming is a wanted column of record names.
type naming struct {
	slot     int
	object   []string // its path
	branches []branch
	varies   bool // the branches have several names
}

// nameOf returns "" if the row lacks the object, or if its type cannot be told.
func (n *naming) nameOf(row []byte) (name string) {
	for _, field := range n.object {
		row = jsonwalk.Field(row, []byte(field))
	}
	if !bytes.HasPrefix(row, []byte("{")) || len(n.branches) == 0 {
		return ""
	}
	if !n.varies {
		return n.branches[0].name
	}
	value, err := validator.UnmarshalJSON(bytes.NewReader(row))
	if err != nil {
		return ""
	}
	fits := false
	for _, b := range n.branches {
		if b.schema.Validate(value) != nil {
			continue
		}
		if fits && b.name != name {
			return ""
		}
		name, fits = b.name, true
	}
	return name
}

// nameDecoder fills the columns of record names, which its inner decoder leaves NULL.
type nameDecoder struct {
	inner   format.Decoder
	namings []naming
	// splitter gives the rows of a message as they were written.
	splitter format.Decoder
	rows     [1]batch.Vector

	out []batch.Vector
	// The rows of out from unnamed on are those of the message from next on.
	unnamed, next int
}

// withNames returns a decoder that open makes, with record names if any is wanted.
func (s *Schema) withNames(p *typed.Projection, open func(format.Want) format.Decoder) format.Decoder {
	d := new(nameDecoder)
	for slot, i := range p.Want.Columns {
		if c := &p.Columns[i]; c.Records != nil {
			d.namings = append(d.namings, s.naming(slot, c.Path[:len(c.Path)-1]))
		}
	}
	w := p.Want
	if d.namings == nil {
		return open(w)
	}
	if spill := w.Spill; spill != nil {
		w.Spill = func() error {
			d.name()
			err := spill()
			d.unnamed = format.Len(d.out)
			return err
		}
	}
	src := p.Source
	src.Columns = typed.NamesApart(p.Columns)
	d.inner, d.splitter = open(w), jsonfmt.NewDecoder(src, format.Want{JSON: true})
	return d
}

func (s *Schema) naming(slot int, object []string) naming {
	o, _ := s.row()
	for _, field := range object {
		o = s.outlineOf(o.properties[field]...)
	}
	branches := s.branches(o)
	return naming{slot: slot, object: object, branches: branches, varies: len(slices.Compact(namesOf(branches))) > 1}
}

func (d *nameDecoder) Decode(ctx context.Context, message []byte, out []batch.Vector) (int, error) {
	d.rows[0].Reset(batch.JSON)
	if _, err := d.splitter.Decode(ctx, message, d.rows[:]); err != nil {
		return 0, err
	}
	d.out, d.unnamed, d.next = out, format.Len(out), 0
	rows, err := d.inner.Decode(ctx, message, out)
	if err == nil {
		d.name()
	}
	return rows, err
}

// name replaces the NULLs of the rows that have come since the last call.
func (d *nameDecoder) name() {
	end := d.next + format.Len(d.out) - d.unnamed
	for i := range d.namings {
		v := &d.out[d.namings[i].slot]
		v.Truncate(d.unnamed)
		for row := d.next; row < end; row++ {
			var name string
			if row < d.rows[0].Len() {
				name = d.namings[i].nameOf(d.rows[0].Value(row).Bytes)
			}
			if name == "" {
				v.AppendNull()
			} else {
				v.AppendString(name)
			}
		}
	}
	d.next = end
}
