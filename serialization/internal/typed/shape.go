// Package typed is what the formats with a schema share: merging the record
// types of a topic into one table, and moving values between the two by path.
package typed

import (
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

// maxVisits stops a schema whose records nest into very many paths without
// ever making a new column.
const maxVisits = 100 * schema.MaxColumns

// Shape is one version of one record type. It is safe for concurrent use.
type Shape interface {
	// Name is the same for all versions of the type.
	Name() string
	// Outline tells of each record that is flattened, and of each field's column.
	Outline(to Outliner) error
	NewDecoder(p *Projection) format.Decoder
	// Encode appends the datum in this shape.
	Encode(dst []byte, d *Datum) ([]byte, error)
}

// Outliner hears of the parts of a shape. Its errors end the walk.
type Outliner interface {
	// Enter is called before the fields of a record, which has one of the names.
	Enter(path []string, names ...string) error
	Add(column schema.Column) error
}

// walk bounds the outline of one shape.
type walk struct{ visits int }

func (w *walk) enter(path []string) error {
	if len(path) >= format.MaxDepth {
		return format.TooDeep()
	}
	return w.visit()
}

func (w *walk) visit() error {
	w.visits++
	if w.visits > maxVisits {
		return format.TooWide()
	}
	return nil
}

// merger gathers the columns of shapes, merged by path.
type merger struct {
	walk
	list    []schema.Column
	origins []Shape
	byPath  map[string]int
	adding  Shape
}

// Merge returns the unnamed columns of shapes, of which newer ones come first.
func Merge(shapes ...Shape) ([]schema.Column, error) {
	c := &merger{byPath: map[string]int{}}
	for _, s := range shapes {
		c.adding, c.visits = s, 0
		if err := s.Outline(c); err != nil {
			return nil, err
		}
	}
	return c.list, nil
}

// Table returns the columns of a source: its schema file's, else the shapes'.
func Table(src format.Source, shapes ...Shape) (columns []schema.Column, err error) {
	columns = slices.Clone(src.Columns)
	if columns == nil && !src.MessageOnly {
		if columns, err = Merge(shapes...); err != nil {
			return nil, err
		}
	}
	return Finish(src, columns, shapes)
}

func (c *merger) Enter(path []string, _ ...string) error { return c.enter(path) }

// Add adds a column, or widens the one that has its path.
func (c *merger) Add(column schema.Column) error {
	if c.visit() != nil || len(c.list) > schema.MaxColumns {
		return format.TooWide()
	}
	key := strings.Join(append([]string{""}, column.Path...), "\x00")
	i, known := c.byPath[key]
	if !known {
		column.Path = append([]string(nil), column.Path...)
		c.byPath[key] = len(c.list)
		c.list, c.origins = append(c.list, column), append(c.origins, c.adding)
		return nil
	}
	have := &c.list[i]
	olderVersion := c.origins[i] != c.adding && c.origins[i].Name() == c.adding.Name()
	switch {
	case olderVersion && promotes(column.Type, have.Type):
	case have.Type == batch.JSON || column.Type == batch.JSON:
		// Any value of a record can be shown as JSON.
		have.Type, have.Precision, have.Scale, have.Doubt = batch.JSON, 0, 0, ""
	default:
		have.Widen(column)
		if have.Doubt != "" {
			have.Doubt = "has numbers and other values, as its schema allows"
		}
	}
	return nil
}

// promotes lists the changes of type that schema evolution allows, and for
// which the newer type stands although it is not the wider.
func promotes(older, newer batch.Type) bool {
	return older == batch.Bigint && newer == batch.Double || older == batch.Text && newer == batch.Bytea
}

// PickType returns the full name, among those of a schema, that a MessageType
// means: itself, or the only one that ends in it.
func PickType(names []string, name, source string) (string, error) {
	if slices.Contains(names, name) {
		return name, nil
	}
	matches := slices.DeleteFunc(slices.Clone(names), func(full string) bool { return !strings.HasSuffix(full, "."+name) })
	if len(matches) != 1 {
		return "", sqlerr.InvalidArgument.New("%s does not define exactly one type named %q", source, name).
			WithHint("set messageType to one of %.300s", strings.Join(names, ", "))
	}
	return matches[0], nil
}
