package typed

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

// Finish gives a table's columns their names, and adds the hidden ones: for each
// flattened object its JSON, and the name of its record type.
func Finish(src format.Source, columns []schema.Column, shapes []Shape) ([]schema.Column, error) {
	columns = schema.WithoutWholes(columns)
	var hidden []schema.Column
	// The paths of a schema start at the message, and those under a RowPath do not.
	if src.RowPath == "" || src.Key {
		for _, place := range findRecords(columns, shapes) {
			c := schema.Column{Type: batch.Text, Path: place.path, Hidden: true, Whole: true, Records: place.names}
			declared := place.object.Child(schema.RecordName)
			switch {
			case declared == nil && src.Key && len(place.names) > 1:
				// Keys of two types are two keys, so the name counts as one of the key's fields.
				c.Whole = false
				columns = append(columns, c)
			case declared != nil && declared.Column >= 0 && src.Columns != nil && !place.hasField:
				columns[declared.Column].Records = place.names
			default:
				hidden = append(hidden, c)
			}
		}
	}
	columns = append(format.WithWholes(columns), hidden...)
	return columns, format.AssignNames(columns, src.Key)
}

// recordPlace is an object with columns, and the record types that shapes have there.
type recordPlace struct {
	object *format.Tree
	path   []string // of the column for the name
	names  []string
	// hasField says that one of the types has a real field named like that column.
	hasField bool
}

// recordFinder is the Outliner that finds the record types behind a table's columns.
type recordFinder struct {
	walk
	tree     *format.Tree
	places   []*recordPlace
	byObject map[*format.Tree]*recordPlace
}

func findRecords(columns []schema.Column, shapes []Shape) []*recordPlace {
	f := &recordFinder{tree: format.Nest(columns), byObject: map[*format.Tree]*recordPlace{}}
	for _, s := range shapes {
		f.visits = 0
		// Only a schema file gets here with a shape that is too large. The records
		// met until the error get their columns.
		_ = s.Outline(f)
	}
	return slices.DeleteFunc(f.places, func(p *recordPlace) bool { return p.names == nil })
}

// place returns nil for an object that has no columns.
func (f *recordFinder) place(path []string) *recordPlace {
	object := f.tree
	for i := 0; i < len(path) && object != nil; i++ {
		object = object.Child(path[i])
	}
	if object == nil || len(object.Children) == 0 {
		return nil
	}
	if f.byObject[object] == nil {
		f.byObject[object] = &recordPlace{object: object, path: append(slices.Clone(path), schema.RecordName)}
		f.places = append(f.places, f.byObject[object])
	}
	return f.byObject[object]
}

func (f *recordFinder) Enter(path []string, names ...string) error {
	f.noteField(path)
	if p := f.place(path); p != nil {
		for _, name := range names {
			if name != "" && !slices.Contains(p.names, name) {
				p.names = append(p.names, name)
			}
		}
	}
	return f.enter(path)
}

func (f *recordFinder) Add(column schema.Column) error {
	f.noteField(column.Path)
	return f.visit()
}

func (f *recordFinder) noteField(path []string) {
	if last := len(path) - 1; last >= 0 && path[last] == schema.RecordName {
		if p := f.place(path[:last]); p != nil {
			p.hasField = true
		}
	}
}

// fieldsOnly leaves out the columns that are no field of a message.
func fieldsOnly(columns []schema.Column) []schema.Column {
	return slices.DeleteFunc(slices.Clone(columns), func(c schema.Column) bool { return c.Whole || c.Records != nil })
}
