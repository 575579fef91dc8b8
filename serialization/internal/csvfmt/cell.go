package csvfmt

import (
	"bytes"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/scalar"
)

// appendCell adds a cell that is not NULL as a value of its column.
func (d *decoder) appendCell(v *batch.Vector, w *wanted, cell []byte) error {
	c := &w.column
	if c.Type == batch.Text {
		return d.appendText(v, w, cell)
	}
	text, err := d.read(w, cell)
	if err != nil {
		return err
	}
	if err := scalar.AppendCell(v, c, text, w.declared); err == nil || bytes.Equal(text, cell) {
		return err
	}
	return format.Misfit(c, cell)
}

func endsInThreeDecimals(cell []byte) bool {
	end := len(cell)
	for end > 0 && cell[end-1] <= ' ' {
		end--
	}
	return end > 4 && cell[end-4] == '.'
}

// read returns a cell in the plain spelling, for a column that is not TEXT.
func (d *decoder) read(w *wanted, cell []byte) ([]byte, error) {
	c := &w.column
	if !c.Type.IsNumber() && !c.Type.HasDate() && c.Type != batch.Time {
		return cell, nil
	}
	number := cell
	if w.declared && c.Type.IsNumber() {
		number = withoutPadding(cell)
	}
	text, found := d.clean(w.convention, number)
	if c.Type.IsNumber() && w.mark == ',' && found&respelledNumber == 0 && bytes.IndexByte(text, '.') >= 0 && w.declared {
		found |= decimalPoint // SQL would read even .5
	}
	if found&w.refused != 0 && (found&markSigns != 0) == c.Type.IsNumber() {
		return nil, d.mapping.contradiction(c.Path[0], cell, found)
	}
	d.leaned = d.leaned || found&unclearMark != 0
	return text, nil
}

// withoutPadding drops the plus sign and leading zeros that a declared number may have.
func withoutPadding(cell []byte) []byte {
	cell = scalar.Trim(cell)
	if len(cell) > 1 && cell[0] == '+' && isDigit(cell[1]) {
		cell = cell[1:]
	}
	for len(cell) > 1 && cell[0] == '0' && isDigit(cell[1]) {
		cell = cell[1:]
	}
	return cell
}

// mayBeNumber is quick to turn down words, times and UUIDs.
func mayBeNumber(text []byte) bool {
	if len(text) == 0 || !startsAsNumber(text) {
		return false
	}
	return !slices.ContainsFunc(text, func(c byte) bool { return c == ':' || c == '/' || isLetter(c) && c|0x20 != 'e' })
}

// appendText adds a cell to a TEXT column that it might change or contradict.
func (d *decoder) appendText(v *batch.Vector, w *wanted, cell []byte) error {
	c := &w.column
	// Only a number can change a column that has words.
	if text := scalar.Trim(cell); w.takesWords && !mayBeNumber(text) {
		v.AppendBytes(cell)
		return nil
	}
	text, found := d.clean(w.convention, cell)
	if found&w.contradicts != 0 {
		return d.mapping.contradiction(c.Path[0], cell, found)
	}
	if scalar.AppendCell(v, c, text, w.declared) != nil {
		return format.Misfit(c, cell)
	}
	if !bytes.Equal(text, cell) && !w.tidies(found) {
		v.Truncate(v.Len() - 1)
		v.AppendBytes(cell)
	}
	return nil
}

// tidies reports that a TEXT column gives a cell with these signs in the plain spelling.
func (r *reading) tidies(found signs) bool {
	return r.tidied && found&(respelledNumber|respelledDate) != 0 && found&r.refused == 0
}

// appendSpelled adds a field of the current row as JSON.
func (d *decoder) appendSpelled(v *batch.Vector, w *wanted) error {
	if uint(w.field) >= uint(len(d.fields)) {
		v.AppendNull()
		return nil
	}
	if d.null(w.field) {
		v.AppendBytes([]byte("null"))
		return nil
	}
	c, cell := &w.column, d.cell(w.field)
	switch {
	case c.Type != batch.Text:
		var err error
		if cell, err = d.read(w, cell); err != nil {
			return err
		}
	case w.tidied:
		if text, found := d.clean(w.convention, cell); w.tidies(found) {
			cell = text
		}
		if w.earlier != batch.Unknown {
			c = columnFor(cell, w.earlier)
		}
	}
	scalar.AppendSpelled(v, c, cell)
	return nil
}

// columnFor lets a cell keep the kind that it would have had before its column turned TEXT.
func columnFor(cell []byte, earlier batch.Type) *schema.Column {
	var g scalar.Guess
	g.Cell(cell)
	if t := g.Type(); t == earlier || t.IsNumber() && earlier.IsNumber() {
		return &schema.Column{Type: t}
	}
	return &schema.Column{Type: batch.Text}
}
