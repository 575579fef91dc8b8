package typed

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/scalar"
)

// defaultLimit stands in for a MaxMessageBytes of 0. A few bytes can claim any
// size, so there is always a limit.
const defaultLimit = 1 << 30

// Projection says which vector takes the value at each path. It belongs to one
// decoder.
type Projection struct {
	Source  format.Source
	Columns []schema.Column
	Want    format.Want
	// Root is the place of the whole row.
	Root *Place
	// Limit is the most bytes that a message may expand to.
	Limit int
	// NamesRow says that a row's JSON has the name of its record, as that of a key
	// must where keys have several types.
	NamesRow bool

	fields *format.Tree
}

// Place is a path at or beneath which a value is wanted.
type Place struct {
	Targets Targets
	// Names take the name of the record type that is here.
	Names    Targets
	Children map[string]*Place
	// shared is set where another record type has fields beneath this column.
	shared bool
}

// Target is a vector to fill.
type Target struct {
	Slot   int
	Column *schema.Column
	// bounded is set for a DECIMAL(p,s) of a schema file, which a value may not fit.
	bounded bool
	// within leads on from a JSON value to the part that the column holds.
	within []string
}

// Targets are the vectors for one path: one, unless a schema file repeats it.
type Targets []Target

// Project arranges what is wanted of a source's columns.
func Project(src format.Source, columns []schema.Column, w format.Want) *Projection {
	if src.Columns != nil {
		w.OnUnknown = nil // a schema file leaves fields out on purpose
	}
	p := &Projection{Source: src, Columns: columns, Want: w, Root: new(Place)}
	p.Limit = int(min(cmp.Or(src.MaxMessageBytes, defaultLimit), defaultLimit))
	if w.OnUnknown != nil {
		unknown := format.Unknowns{Tell: w.OnUnknown}
		p.Want.OnUnknown = func(name string) { unknown.Report([]byte(name)) }
	}
	p.fields = format.Nest(fieldsOnly(columns))
	p.NamesRow = src.Key && slices.ContainsFunc(columns, func(c schema.Column) bool { return len(c.Records) > 1 && len(c.Path) == 1 && !c.Whole })
	for slot, i := range w.Columns {
		c := &columns[i]
		target := Target{Slot: slot, Column: c, bounded: src.Columns != nil && c.Precision > 0}
		if c.Records != nil {
			at := p.place(c.Path[:len(c.Path)-1])
			at.Names = append(at.Names, target)
		} else {
			at := p.place(c.Path)
			at.Targets = append(at.Targets, target)
		}
	}
	return p
}

// place returns the place at a path, which it makes if need be.
func (p *Projection) place(path []string) *Place {
	at, tree := p.Root, p.fields
	for _, name := range path {
		if at.Children == nil {
			at.Children = map[string]*Place{}
		}
		if at.Children[name] == nil {
			at.Children[name] = new(Place)
		}
		at = at.Children[name]
		if tree != nil {
			tree = tree.Child(name)
		}
	}
	at.shared = tree != nil && len(tree.Children) > 0
	return at
}

// Decoder returns a shape's decoder, after telling of its fields that have no column.
func (p *Projection) Decoder(s Shape) format.Decoder {
	if p.Want.OnUnknown != nil {
		fields, err := Merge(s)
		if err != nil {
			p.Want.OnUnknown(s.Name())
		}
		for _, f := range fields {
			if !covers(p.fields, f.Path) {
				p.Want.OnUnknown(format.NameOf(f.Path))
			}
		}
	}
	return s.NewDecoder(p)
}

// covers reports whether a column holds the value at a path.
func covers(tree *format.Tree, path []string) bool {
	for _, name := range path {
		if tree.Column >= 0 && len(tree.Children) == 0 {
			return true
		}
		tree = tree.Child(name)
		if tree == nil {
			return false
		}
	}
	return tree.Column >= 0
}

// RecordTargets are the Targets that take a record whole. A column that is
// there for another record type's plain value stays NULL.
func (p *Place) RecordTargets() Targets {
	return slices.DeleteFunc(slices.Clone(p.Targets), func(t Target) bool {
		return p.shared && t.Column.Type != batch.JSON
	})
}

// ValueTargets are the Targets for a value of a type that is not flattened. For
// JSON they include those beneath the place, such as a column for one key of a map.
func (p *Place) ValueTargets(t batch.Type) Targets {
	targets := slices.Clone(p.Targets)
	if t != batch.JSON {
		return targets
	}
	for _, name := range slices.Sorted(maps.Keys(p.Children)) {
		for _, inner := range p.Children[name].ValueTargets(t) {
			inner.within = append([]string{name}, inner.within...)
			targets = append(targets, inner)
		}
	}
	return targets
}

// part returns what the target holds of a JSON value.
func (t *Target) part(whole batch.Value) (batch.Value, error) {
	d := &Datum{Value: whole}
	for _, name := range t.within {
		opened, err := d.Open()
		if err != nil {
			return whole, err
		}
		d = opened.Member(name, 0)
		if d == nil || d.Value.Null {
			return batch.NullOf(t.Column.Type), nil
		}
	}
	if v, err := d.As(t.Column.Type); err == nil {
		return v, nil
	}
	return d.Value, nil // as JSON, which a TEXT takes and any other type refuses
}

// Put appends a value to the targets, in the type of each.
func (targets Targets) Put(out []batch.Vector, v batch.Value) error {
	for i := range targets {
		t, v := &targets[i], v
		if t.within != nil {
			var err error
			if v, err = t.part(v); err != nil {
				return format.Misfit(t.Column, v.Bytes)
			}
		}
		switch vector, to := &out[t.Slot], t.Column.Type; {
		case to == v.Type && !t.bounded || to == batch.Bytea && v.Type == batch.Text:
			vector.Append(v)
		case to == batch.JSON:
			vector.Data = v.AppendJSON(vector.Data)
			vector.EndBytes()
		default:
			converted, err := batch.Convert(v, to)
			if err != nil || t.bounded && scalar.Check(t.Column, &converted) != nil {
				return format.Misfit(t.Column, v.AppendText(nil))
			}
			if t.bounded && !converted.Null {
				scalar.AppendBounded(vector, t.Column, converted.Bytes)
			} else {
				vector.Append(converted)
			}
		}
	}
	return nil
}

// Blame names the targets' column in an error about their value, unless it has one.
func (targets Targets) Blame(err error) error {
	e := sqlerr.From(err, sqlerr.BadMessage)
	return e.OnColumn(cmp.Or(e.Column, targets[0].Column.Name))
}
