// Package shape gathers what a sample of nested rows has at each path.
package shape

import (
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/scalar"
)

// Shape is what was seen at one path.
type Shape struct {
	// Guess is the type of the values that have no fields.
	Guess scalar.Guess
	// Objects and Others count the values with and without fields.
	Objects, Others int
	// Repeated says that it came twice within one parent. Parent is the visit to the
	// parent in which it last came.
	Repeated bool
	Parent   int
	// Apart says that one row had both it and another path of the same dotted name.
	Apart bool
	// Keys names the fields in the order first seen. It is empty once TooWide is set.
	Keys    []string
	TooWide bool

	fields map[string]*Shape
}

// Field returns the shape of a field, or nil. A nil Shape has none.
func (s *Shape) Field(key string) *Shape {
	if s == nil {
		return nil
	}
	return s.fields[key]
}

func (s *Shape) descendants() int {
	n := len(s.fields)
	for _, f := range s.fields {
		n += f.descendants()
	}
	return n
}

// Row is the shape of whole rows.
type Row struct {
	Shape
	size int
}

// maxSize bounds the memory that rows of ever new keys can take.
const maxSize = 100 * schema.MaxColumns

// Grow returns a field of parent, which it adds if need be. It returns nil when
// parent has too many.
func (r *Row) Grow(parent *Shape, key []byte) *Shape {
	if f := parent.fields[string(key)]; f != nil || parent.TooWide {
		return f
	}
	full := len(parent.Keys) >= format.MaxKeys || r.size >= maxSize
	if parent == &r.Shape {
		full = len(parent.Keys) >= schema.MaxColumns
	}
	if full {
		r.giveUpFields(parent)
		return nil
	}
	if parent.fields == nil {
		parent.fields = map[string]*Shape{}
	}
	f, name := &Shape{}, string(key)
	parent.fields[name], parent.Keys = f, append(parent.Keys, name)
	r.size++
	return f
}

func (r *Row) giveUpFields(parent *Shape) {
	r.size -= parent.descendants()
	parent.TooWide, parent.fields, parent.Keys = true, nil, nil
}
