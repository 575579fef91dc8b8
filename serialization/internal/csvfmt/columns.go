package csvfmt

import (
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/shape"
)

// reading is how the cells of one field are read.
type reading struct {
	convention
	// contradicts has the signs of a value that is an error. The others that the
	// convention refuses are text.
	contradicts signs
	// settled has the signs that can teach the column nothing more.
	settled signs
	// plain says that no cell so far needed another spelling, so that a cell is worth
	// trying as it is.
	plain bool
	// tidied says that a file's TEXT column gives its numbers and dates in the plain
	// spelling, and earlier is the type that it had in an earlier part, if any.
	tidied  bool
	earlier batch.Type
}

// conventionOf returns the convention of a field.
func (m *mapping) conventionOf(f *values) convention {
	c := m.convention
	if c.order == 0 {
		c = c.withOrder(f.signs)
	}
	// Where columns disagree on the mark, each can still prove it for itself.
	if t := m.sampled[f.key]; c.mark == '.' && t.points > 0 || c.mark == ',' && t.commas > 0 {
		c = c.withMark(c.mark)
	}
	return c
}

// refusedIn returns the signs of the field's values that its convention cannot read.
func (m *mapping) refusedIn(f *values) signs {
	c := m.conventionOf(f)
	if f.signs&bothOrders == bothOrders {
		c.refused |= bothOrders
	}
	return f.signs & c.refused
}

// readingOf returns how a field is read into a type, or into any if it is Unknown.
func (m *mapping) readingOf(f *values, t batch.Type) reading {
	r := reading{convention: m.conventionOf(f)}
	r.plain = r.mark == '.' && r.refused&unclearPoint == 0 && f.signs&(respelledNumber|respelledDate) == 0
	switch {
	case t == batch.Unknown:
		r.contradicts = r.refused &^ (unclearMark | unclearOrder)
	case t.IsNumber():
		r.contradicts = r.refused & markSigns
	case t.HasDate():
		r.contradicts = r.refused & orderSigns
	default:
		r.settled = orderSigns
	}
	return r
}

// readingsOf returns the reading of each name of a header.
func (m *mapping) readingsOf(names []string) []reading {
	readings := make([]reading, len(names))
	unknown := m.readingOf(&values{}, batch.Unknown)
	if m.found.Declared {
		unknown.contradicts = 0
	}
	for i, k := range match(names, m.keys) {
		readings[i] = unknown
		if k >= 0 {
			readings[i] = m.readings[k]
		}
	}
	return readings
}

// inferColumns makes the columns of the fields. adjust may be nil.
func (m *mapping) inferColumns(fields []values, adjust shape.Adjust) error {
	var columns []schema.Column
	var kept []*values
	for i := range fields {
		if f := &fields[i]; f.named || !f.guess.Empty() {
			columns, kept = append(columns, m.columnOf(f)), append(kept, f)
		}
	}
	if err := format.AssignNames(columns, m.found.Options.Key); err != nil {
		return err
	}
	for i := range columns {
		m.advise(&columns[i], kept[i])
	}
	if adjust != nil {
		columns = adjust(columns)
	}
	m.setColumns(columns, fields)
	return nil
}

func (m *mapping) columnOf(f *values) schema.Column {
	guess := f.guess
	if m.refusedIn(f) != 0 {
		guess.Add(batch.Text)
	}
	return guess.Column([]string{f.key})
}

// setColumns takes columns that have their names, and what is known of the fields.
func (m *mapping) setColumns(columns []schema.Column, fields []values) {
	m.found.Columns, m.keys, m.readings = columns, keysOf(columns), make([]reading, len(columns))
	var orders signs
	for i, k := range match(m.keys, keysIn(fields)) {
		c, f := &columns[i], &values{}
		if k >= 0 {
			f = &fields[k]
		}
		c.Path = []string{m.keys[i]}
		if len(m.known) > 0 {
			m.known[strings.ToLower(m.keys[i])] = c.Type != batch.Text
		}
		t := c.Type
		if !m.declares(c) && f.guess.Empty() {
			t = batch.Unknown
		}
		m.readings[i] = m.readingOf(f, t)
		if t.HasDate() {
			orders |= m.readings[i].order
		}
	}
	m.typed = slices.ContainsFunc(columns, func(c schema.Column) bool { return c.Type != batch.Text })
	// A schema file has one order. If the columns differ, its sample decides for each again.
	if m.convention.order == 0 {
		m.found.Options.CsvDateOrder = map[signs]string{dayFirst: "DMY", monthFirst: "MDY"}[orders]
	}
}

func (m *mapping) declares(c *schema.Column) bool { return m.found.Declared || c.Declared }

func keysIn(fields []values) []string {
	keys := make([]string, len(fields))
	for i := range fields {
		keys[i] = fields[i].key
	}
	return keys
}
