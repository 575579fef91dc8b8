package table

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/digest"
	"github.com/kafkasql/kafkasql/schema"
)

// A gateway's client cannot receive nanoseconds, so they are cut as messages are decoded.
// Conditions, groups and the cache then all see the values that the client does.
//
// Two things need the whole value: a copy into another topic, and telling keys apart in
// a latest table. They read an exact copy of the column, always beside the column itself.

// exactPrefix starts the name of an exact copy. No statement can name it.
const exactPrefix = spelledPrefix + spelledPrefix

// cuts reports that a column's times lose their nanoseconds. _timestamp has none.
func (t *Table) cuts(column int) bool {
	c := &t.Columns[column]
	return c.Type.HasClock() && t.view.cfg.Microseconds && c.ExactOf == "" && c.Name != schema.Timestamp
}

// AddExactTimes adds the exact copies that a query may need. onLoss is nil unless its rows
// will be written. It hears of a column that has lost digits, and is not also read whole.
func (t *Table) AddExactTimes(onLoss func(column string)) {
	t.onLoss, t.Columns = onLoss, slices.Clip(t.Columns)
	for i, c := range t.Columns {
		if t.cuts(i) && (onLoss != nil || t.Kind == Latest && i >= t.fields) {
			t.Columns = append(t.Columns, schema.Column{Name: exactPrefix + c.Name, Type: c.Type, Hidden: true, ExactOf: c.Name})
		}
	}
}

// withExact adds to some columns their exact copies.
func (t *Table) withExact(columns []int) []int {
	for _, column := range columns {
		if exact := t.index(exactPrefix + t.Columns[column].Name); exact >= 0 {
			columns = append(columns, exact)
		}
	}
	return columns
}

// tellsLoss reports that onLoss must hear if a read cuts a digit from the column.
func (t *Table) tellsLoss(column int, want *Want) bool {
	return t.onLoss != nil && !slices.Contains(want.Columns, t.Spelling(column)) &&
		!slices.Contains(want.Columns, t.index(exactPrefix+t.Columns[column].Name))
}

// timeID is columnID with the cut. An exact copy has the values that the driver reads.
func (t *Table) timeID(idOf func(column int) ColumnID, column int, want *Want) ColumnID {
	if name := t.Columns[column].ExactOf; name != "" {
		return idOf(t.index(name))
	}
	id := idOf(column)
	if t.cuts(column) {
		id.ID = id.With(digest.IDOf("microseconds", t.tellsLoss(column, want)))
	}
	return id
}

// cutTimes fills the exact copies, and then cuts the columns themselves.
func (d *topicDecoder) cutTimes(out *Rows) {
	t, want := d.parent.table, &d.parent.want
	for _, target := range d.exact {
		whole := &out.Cols[slices.Index(want.Columns, t.index(t.Columns[want.Columns[target]].ExactOf))]
		for row := range whole.Len() {
			out.Cols[target].Append(whole.Value(row))
		}
	}
	for target, column := range want.Columns {
		if t.cuts(column) && out.Cols[target].CutToMicros() && t.tellsLoss(column, want) {
			t.onLoss(t.Columns[column].Name)
			d.unsettled = true // a read from the cache would tell nobody
		}
	}
}
