package plan

import (
	"fmt"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/sqltype"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// constants gathers values of mixed types until their common type is known. A program
// may write millions, so they wait in vectors and not as nodes.
type constants struct {
	// examples has the first value of each type, and vectors all of that type.
	examples []*Expr
	vectors  []batch.Vector
	// order has the vector of each value, and strings the position of each untyped one.
	order   []uint8
	strings []int32
}

// collect adds a constant, whose node is no longer needed.
func (b *binder) collect(c *constants, e *Expr) {
	k := slices.IndexFunc(c.examples, func(example *Expr) bool {
		return example.Type.Plain() == e.Type.Plain() && example.Type.OID == e.Type.OID &&
			example.Untyped == e.Untyped && example.small == e.small
	})
	if k < 0 {
		k = len(c.examples)
		c.examples, c.vectors = append(c.examples, e), append(c.vectors, batch.Vector{Type: e.Value.Type})
	}
	c.vectors[k].Append(*e.Value)
	c.order = append(c.order, uint8(k))
	if e.Untyped {
		c.strings = append(c.strings, e.Pos)
	}
	b.cost.text += 2 * int64(len(e.Value.Bytes))
	b.hold(3*(batch.CellBytes+1), int(e.Pos)) // with the garbage that its growth leaves
}

// gathered returns the values as one type, in their order.
func (b *binder) gathered(c *constants, to sqltype.Type) batch.Vector {
	if len(c.vectors) == 1 && c.examples[0].Type.Plain() == to.Plain() {
		return c.vectors[0]
	}
	all := batch.Vector{Type: to.Held()}
	all.Grow(len(c.order))
	steps := mapped(c.examples, func(e *Expr) []*function.Function { return b.steps(e.Type, to, int(e.Pos)) })
	next := make([]int, len(c.vectors))
	for _, k := range c.order {
		v, pos := c.vectors[k].Value(next[k]), c.examples[k].Pos
		if c.examples[k].Untyped {
			pos = c.strings[next[k]]
		}
		next[k]++
		all.Append(b.applyAll(steps[k], v, int(pos)))
		b.hold(0, int(pos))
	}
	return all
}

func (b *binder) values(v *sqlparse.Values, outer *scope) *Table {
	checkWidth(v.Width, v.Pos)
	s := &scope{parent: outer, clause: "VALUES"}
	columns := make([]constants, v.Width)
	// rows has the cells that are kept as nodes, and is made when the first is met.
	var rows [][]*Expr
	for i, cell := range v.Cells.All() {
		before := b.cost.held
		e := b.expr(cell, s)
		if b.isData(e) {
			b.cost.held = before
			b.collect(&columns[i%v.Width], e)
			continue
		}
		if rows == nil {
			b.hold(int64(v.Len())*nameBytes, v.Pos)
			rows = slices.Collect(slices.Chunk(make([]*Expr, v.Cells.Len()), v.Width))
		}
		rows[i/v.Width][i%v.Width] = e
	}
	table := b.newTable(&Table{Values: rows}, v.Width, v.Pos)
	data := &batch.Batch{Len: v.Len()}
	for k, c := range table.Columns {
		c.Name, c.Type = fmt.Sprint("column", k+1), common(slices.Concat(columns[k].examples, cellsOf(rows, k)), "VALUES", v.Pos)
		data.Cols = append(data.Cols, b.gathered(&columns[k], c.Type))
		b.fillColumn(rows, c, &data.Cols[k], v.Pos)
	}
	if rows == nil {
		table.Rows = data
	}
	return table
}

// isData reports that a value can be collected. A parameter that is being described
// must stay a node, to learn its type.
func (b *binder) isData(e *Expr) bool {
	return e.Kind == Constant && e.Type.Scalar() && e.Index == 0
}

func cellsOf(rows [][]*Expr, k int) []*Expr {
	return slices.DeleteFunc(mapped(rows, func(row []*Expr) *Expr { return row[k] }), func(e *Expr) bool { return e == nil })
}

// fillColumn converts the cells that are nodes, and makes nodes of the rest.
func (b *binder) fillColumn(rows [][]*Expr, c *Column, data *batch.Vector, pos int) {
	next := 0
	for _, row := range rows {
		if row[c.Index] == nil {
			row[c.Index] = b.constant(data.Value(next), c.Type, pos)
			next++
		}
		row[c.Index] = b.convert(row[c.Index], c.Type)
	}
}
