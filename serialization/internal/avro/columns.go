package avro

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/typed"
)

// Name implements typed.Shape.
func (s *Schema) Name() string { return shortName(s.root.name) }

// Outline implements typed.Shape.
func (s *Schema) Outline(to typed.Outliner) error { return addColumns(to, s.root, nil, nil) }

// addColumns flattens a type. open holds the records that it is within.
func addColumns(to typed.Outliner, n *node, path []string, open []*node) error {
	choices := n.values()
	records := 0
	for _, c := range choices {
		if c.flattens() && !slices.ContainsFunc(open, func(o *node) bool { return o.name == c.name }) {
			records++
		}
	}
	switch {
	case len(choices) == 0:
		return to.Add(schema.Column{Path: path, Type: batch.Text})
	case records == len(choices) || records > 0 && len(path) == 0:
	case slices.ContainsFunc(choices, (*node).composite):
		return to.Add(schema.Column{Path: path, Type: batch.JSON})
	}
	for _, c := range choices {
		if c.isRecord() {
			if err := to.Enter(path, c.name); err != nil {
				return err
			}
		}
		if !c.flattens() {
			if err := to.Add(schema.Column{Path: path, Type: c.sql, Precision: c.precision, Scale: c.scale}); err != nil {
				return err
			}
			continue
		}
		for _, f := range c.fields {
			if err := addColumns(to, f.typ, append(path, f.name), append(open, c)); err != nil {
				return err
			}
		}
	}
	return nil
}

// values lists the types, other than null, that a value of n can have.
func (n *node) values() []*node {
	choices := []*node{n}
	if n.kind == kindUnion {
		choices = slices.Clone(n.choices)
	}
	return slices.DeleteFunc(choices, func(c *node) bool { return c.kind == kindNull })
}

// composite reports whether a value has parts, which a logical type hides.
func (n *node) composite() bool { return n.kind >= kindRecord && n.form == plain }

func (n *node) flattens() bool { return n.isRecord() && len(n.fields) > 0 }

func (n *node) isRecord() bool { return n.kind == kindRecord && n.form == plain }

// RecordName implements typed.Record.
func (n *node) RecordName() string { return n.name }

// HasField implements typed.Record.
func (n *node) HasField(name string) bool {
	_, ok := n.byName[name]
	return ok
}

// needsNames reports that several branches of a union are objects in JSON, and that
// no field is in the way of the member that tells them apart.
func (n *node) needsNames() bool {
	objects := 0
	for _, c := range n.choices {
		if c.isRecord() && c.HasField(schema.RecordName) {
			return false
		}
		if c.isRecord() || c.kind == kindMap {
			objects++
		}
	}
	return objects > 1
}
