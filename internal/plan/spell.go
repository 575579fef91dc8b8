package plan

import (
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
)

// Speller is a Source that can give its fields as their messages spell them.
type Speller interface {
	// Spelling returns the index of the Spelled column for a column, or -1.
	Spelling(column int) int
}

// Spelled is an output that has the values of a Spelled column.
type Spelled struct {
	Output int
	Column schema.Column
	// Object marks one that was added for the object around others.
	Object bool
}

// spell replaces the outputs that pass unchanged from a message by their spellings. Their
// own columns are still read, so that a declared type binds and a bad message stays one.
func (b *binder) spell(q *Query) {
	root := q.Root
	if b.env.Spells == nil || root.Distinct {
		return
	}
	named := map[string]bool{}
	for _, output := range root.Outputs {
		named[output.Name] = true
	}
	for i, output := range root.Outputs {
		origin := output.Expr.Column.Origin()
		if origin == nil || !b.env.Spells(i, output.Name, origin.Name) {
			continue
		}
		e, source := b.standIn(output.Expr, spellingOf)
		if e == nil {
			continue
		}
		root.Outputs[i].Expr, q.Columns[i] = e, batch.Column{Name: output.Name, Type: source.Type}
		q.Spelled = append(q.Spelled, Spelled{Output: i, Column: *source})
		for n := 1; n < len(source.Path) && b.env.SpellsObjects && output.Name == strings.Join(source.Path, "."); n++ {
			object := strings.Join(source.Path[:n], ".")
			if named[object] || !b.env.Spells(len(root.Outputs), object, object) {
				continue
			}
			named[object] = true
			if e, source := b.standIn(output.Expr, objectSpelling(object)); e != nil {
				q.Spelled = append(q.Spelled, Spelled{Output: len(root.Outputs), Column: *source, Object: true})
				root.Outputs, q.Columns = append(root.Outputs, Output{object, e}), append(q.Columns, batch.Column{Name: object, Type: batch.JSON})
			}
		}
	}
}

// keepDigits gives their nanoseconds back to the times that a copy passes on unchanged.
func (b *binder) keepDigits(q *Query) {
	if b.env.Spells == nil || q.Root.Distinct {
		return
	}
	for i, output := range q.Root.Outputs {
		if !output.Expr.Type.Held().HasClock() {
			continue
		}
		if e, _ := b.standIn(output.Expr, exactOf); e != nil {
			q.Root.Outputs[i].Expr = e
		}
	}
}

// columnFinder returns the index of the hidden column that can stand in for one, or -1.
type columnFinder func(source Source, column int) int

func exactOf(source Source, column int) int {
	columns := source.Columns()
	return slices.IndexFunc(columns, func(c schema.Column) bool { return c.ExactOf != "" && c.ExactOf == columns[column].Name })
}

func spellingOf(source Source, column int) int {
	if speller, ok := source.(Speller); ok && column >= 0 {
		return speller.Spelling(column)
	}
	return -1
}

// objectSpelling finds that of an object in the same row.
func objectSpelling(name string) columnFinder {
	return func(source Source, _ int) int {
		return spellingOf(source, slices.IndexFunc(source.Columns(), func(c schema.Column) bool { return c.Whole && c.Name == name }))
	}
}

// standIn returns the stand-in of the column that e is a copy of, or nil.
func (b *binder) standIn(e *Expr, find columnFinder) (*Expr, *schema.Column) {
	if e.Kind != ColumnRef || e.isCast {
		return nil, nil
	}
	c, pos := e.Column, int(e.Pos)
	if scan := c.Table.Scan; scan != nil {
		index := find(scan.Source, c.Index)
		if index < 0 {
			return nil, nil
		}
		c.used = true
		return b.columnRef(c.Table.Columns[index], pos), &scan.Source.Columns()[index]
	}
	queries := []*Select{c.Table.inner()}
	if op := c.Table.SetOp; op != nil && op.Op == "UNION" && op.All {
		queries = []*Select{op.Left, op.Right}
	}
	var source *schema.Column
	spellings := make([]*Expr, len(queries))
	for i, s := range queries {
		if s == nil || s.Distinct {
			return nil, nil
		}
		if spellings[i], source = b.standIn(s.Outputs[c.Index].Expr, find); source == nil || spellings[i].Type != spellings[0].Type {
			return nil, nil
		}
	}
	for i, s := range queries {
		s.Outputs = append(s.Outputs, Output{source.Name, spellings[i]})
	}
	// Another mention of a CTE may have added outputs too.
	for t := c.Table; len(t.Columns) < len(queries[0].Outputs); {
		t.Columns = append(t.Columns, &Column{Table: t, Name: source.Name, Type: spellings[0].Type, Index: len(t.Columns), Slot: len(t.Columns)})
	}
	return b.columnRef(c.Table.Columns[len(c.Table.Columns)-1], pos), source
}
