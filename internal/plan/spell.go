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
		e, source := b.spelling(output.Expr, "")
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
			if e, source := b.spelling(output.Expr, object); e != nil {
				q.Spelled = append(q.Spelled, Spelled{Output: len(root.Outputs), Column: *source, Object: true})
				root.Outputs, q.Columns = append(root.Outputs, Output{object, e}), append(q.Columns, batch.Column{Name: object, Type: batch.JSON})
			}
		}
	}
}

// spelling returns the spelling of the column that e is a copy of, or nil. With a name, it
// is that of another column of the same row.
func (b *binder) spelling(e *Expr, name string) (*Expr, *schema.Column) {
	if e.Kind != ColumnRef || e.isCast {
		return nil, nil
	}
	c, pos := e.Column, int(e.Pos)
	if scan := c.Table.Scan; scan != nil {
		speller, ok := scan.Source.(Speller)
		index := c.Index
		if name != "" {
			index = slices.IndexFunc(scan.Source.Columns(), func(other schema.Column) bool { return other.Whole && other.Name == name })
		}
		if !ok || index < 0 || speller.Spelling(index) < 0 {
			return nil, nil
		}
		c.used, index = true, speller.Spelling(index)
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
		if spellings[i], source = b.spelling(s.Outputs[c.Index].Expr, name); source == nil || spellings[i].Type != spellings[0].Type {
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
