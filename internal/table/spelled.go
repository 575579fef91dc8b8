package table

import (
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
)

// spelledPrefix starts the name of the column that has a field as its messages spell it.
// No statement can name it.
const spelledPrefix = "\x00"

// AddSpellings adds hidden Spelled columns for a copy into another table: one for each
// field if both can have those, and one for the key's bytes if they mean the same there.
func (t *Table) AddSpellings(into *Table) {
	if into.Kind != Decoded || len(into.Topics) != 1 || t.Kind == Raw {
		return
	}
	target := into.layouts[into.Topics[0]]
	fields, key := target.value.TakesSpelled(), true
	for _, l := range t.layouts {
		fields, key = fields && l.value.Spells(), key && (l.noKeys || target.takesKeysOf(l))
	}
	t.Columns, t.spellings = slices.Clip(t.Columns), map[int]int{}
	for i, c := range t.Columns {
		spelled := schema.Column{Name: spelledPrefix + c.Name, Type: batch.JSON, Path: c.Path, Hidden: true, Spelled: true}
		if c.Name == t.keyName() && key {
			spelled.Type = batch.Bytea
		} else if i >= t.fields || !fields {
			continue
		}
		t.spellings[i], t.Columns = len(t.Columns), append(t.Columns, spelled)
	}
}

// takesKeysOf reports that the bytes of another topic's keys are fit to be this one's.
func (l *layout) takesKeysOf(other *layout) bool {
	a, b := l.key, other.key
	if a.Declared() || b.Declared() {
		return false
	}
	return l.noKeys || a.Fingerprint() == b.Fingerprint() && a.Unquotes() == b.Unquotes() && a.Windowed() == b.Windowed()
}

// Spelling returns the index of a column's Spelled one, or -1.
func (t *Table) Spelling(column int) int {
	if spelled, ok := t.spellings[column]; ok {
		return spelled
	}
	return -1
}

// TakesSpelling reports that a column, which may be new, can be written the spelling of
// another table's.
func (t *Table) TakesSpelling(name, source string) bool {
	i, err := schema.Find(t.Columns, name, false)
	switch {
	case source == t.keyName():
		return err == nil && t.Columns[i].Name == source
	case err == nil:
		return i < t.fields && (t.file == nil || !t.Columns[i].Declared)
	}
	isBare := func(c schema.Column) bool { return c.Path == nil }
	return !strings.HasPrefix(name, t.keyName()+".") && !slices.ContainsFunc(t.Fields(), isBare)
}

// Spell says that a place in the rows has the values of a Spelled column. A column that
// is new to the table, and has kept its name, nests as that one does.
func (w *Writer) Spell(place int, source schema.Column) {
	if place == w.wholeKey {
		w.spelledKey = true
		return
	}
	c := &w.value.columns[slices.Index(w.value.places, place)]
	if c.Type == batch.Unknown && spelledPrefix+c.Name == source.Name {
		c.Path = source.Path
	}
	c.Type, c.Untyped, c.Spelled, w.value.changed = batch.JSON, false, true, true
}
