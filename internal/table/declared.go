package table

import (
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization"
)

// declaring returns a layout whose inferred columns are watched, but for the declared
// ones of each side.
func (l *layout) declaring(declared [2][]schema.Column) (*layout, error) {
	for s, columns := range declared {
		codec := l.codec(side(s))
		if err := checkDeclarable(codec, columns); err != nil {
			return nil, err
		}
		for _, c := range codec.Columns() {
			sameName := func(other schema.Column) bool { return strings.EqualFold(other.Name, c.Name) }
			switch i := slices.IndexFunc(columns, sameName); {
			case c.Declared && i < 0:
				columns = append(slices.Clip(columns), c)
			case c.Declared:
				columns = slices.Clone(columns)
				columns[i].Path = c.Path
			}
		}
		codec, err := codec.Watching(columns)
		if err != nil {
			return nil, err
		}
		l = l.with(side(s), codec)
	}
	return l, nil
}

// checkDeclarable refuses another type for a column that is not inferred.
func checkDeclarable(codec *serialization.Codec, declared []schema.Column) error {
	for _, d := range declared {
		i, err := schema.Find(codec.Columns(), d.Name, false)
		if err == nil && !codec.Learns() && codec.Columns()[i].Type != d.Type {
			return sqlerr.InvalidArgument.New("column %q is %s by its schema or format, so it cannot be declared %s", d.Name, codec.Columns()[i].Type, d.Type).
				WithHint("cast it in the statement")
		}
	}
	return nil
}

// withColumnsProperty applies the statement's Columns.
func (v *View) withColumnsProperty(l *layout) (*layout, error) {
	columns, err := schema.ParseColumns(v.cfg.Columns)
	if err != nil || columns == nil {
		return l, err
	}
	var declared [2][]schema.Column
	for _, c := range columns {
		if field, inKey := strings.CutPrefix(c.Name, v.cfg.MessageKeyColumn+"."); inKey {
			c.Name, c.Path = field, strings.Split(field, ".")
			declared[keySide] = append(declared[keySide], c)
		} else {
			declared[valueSide] = append(declared[valueSide], c)
		}
	}
	return l.declaring(declared)
}

// unseen reports a column that a table has only because it is declared.
func unseen(c schema.Column) bool { return c.Declared && c.Seen == 0 }

// SeenNames lists, in lower case, the fields that the table has in its own right.
func (t *Table) SeenNames() (names []string) {
	for _, c := range t.Fields() {
		if !unseen(c) {
			names = append(names, strings.ToLower(c.Name))
		}
	}
	return names
}

// Disown takes away the columns that Columns has added and that belong to another table
// of the statement.
func (t *Table) Disown(others map[string]bool) {
	if others == nil {
		return
	}
	fields := slices.DeleteFunc(slices.Clone(t.Fields()), func(c schema.Column) bool {
		return t.file == nil && unseen(c) && others[strings.ToLower(c.Name)]
	})
	t.Columns, t.fields = append(fields, t.Columns[t.fields:]...), len(fields)
}

// Guessed returns those of some columns that another process may guess otherwise: the
// ones that reading has changed since the sample, or else all that are inferred.
func (t *Table) Guessed(columns []int) []schema.Column {
	sampled := *t
	sampled.layouts = make(map[string]*layout, len(t.layouts))
	for topic, l := range t.layouts {
		sampled.layouts[topic] = l.sampled
	}
	_ = sampled.mergeColumns() // the columns are set even if they are too many
	var inferred, learned []schema.Column
	for _, index := range columns {
		c := t.Columns[index]
		if !c.Watched || c.Spelled {
			continue
		}
		inferred = append(inferred, c)
		if i := sampled.index(c.Name); i < 0 || !sameType(&c, &sampled.Columns[i]) {
			learned = append(learned, c)
		}
	}
	if learned == nil {
		return inferred
	}
	return learned
}
