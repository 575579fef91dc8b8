package xmlfmt

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/charset"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/shape"
)

var _ shape.Learner = (*mapping)(nil)

func (m *mapping) Shape() *shape.Row {
	if m.found.Declared {
		return nil
	}
	return m.seen
}

func (m *mapping) Study(message []byte) *shape.Row {
	chars := charset.Decoder{Charset: m.set}
	text, err := chars.XML(message)
	in := inferrer{mapping: m, seen: &shape.Row{}}
	if err != nil || in.add(text) != nil {
		return nil
	}
	return in.seen
}

func (m *mapping) WithShape(seen *shape.Row, adjust shape.Adjust) (shape.Learner, error) {
	taught := *m
	taught.seen = seen
	columns, err := taught.columns()
	if err != nil {
		return nil, err
	}
	inferred := len(columns)
	columns = adjust(columns)
	for i := inferred; i < len(columns); i++ {
		// A declared orders.batch is an attribute of the holder, as an inferred one is.
		if path := columns[i].Path; len(m.path) > 0 && len(path) == 2 && path[0] == m.holderName() && seen.Field(path[0]) == nil {
			columns[i].Path = []string{parentStep, attributeMark + path[1]}
		}
	}
	taught.found.Columns = columns
	return &taught, nil
}

// holderName returns the name of the element that holds the rows.
func (m *mapping) holderName() string {
	if len(m.path) > 1 {
		return m.path[len(m.path)-2]
	}
	return cmp.Or(m.root, defaultRoot)
}

// columns flattens the shape of the rows.
func (m *mapping) columns() ([]schema.Column, error) {
	row := &m.seen.Shape
	if row.TooWide {
		return nil, format.TooWide()
	}
	var columns []schema.Column
	if !row.Guess.Empty() {
		columns = append(columns, row.Guess.Column(nil))
	}
	columns = flatten(columns, row, nil)
	wholes := format.WithWholes(columns)[len(columns):]
	if holder := row.Field(parentStep); holder != nil {
		columns = flatten(columns, holder, []string{parentStep})
	}
	columns = append(columns, wholes...)
	for i, c := range columns {
		name := strings.ReplaceAll(format.NameOf(c.Path), attributeMark, "")
		if len(c.Path) > 0 && c.Path[0] == parentStep {
			name = m.holderName() + name[len(parentStep):]
		}
		columns[i].Name = name
		if at := m.seen.At(c.Path); at != nil {
			columns[i].Count = at.Objects + at.Others
		}
	}
	return columns, format.AssignNames(columns, m.found.Options.Key)
}

func flatten(columns []schema.Column, sh *shape.Shape, path []string) []schema.Column {
	for _, key := range sh.Keys {
		f, path := sh.Field(key), append(path, key)
		switch {
		case key == parentStep:
		case f.Repeated || f.TooWide:
			columns = append(columns, schema.Column{Type: batch.JSON, Path: slices.Clone(path), Seen: schema.KindOf(batch.JSON)})
		case len(f.Keys) > 0 && f.Guess.Empty():
			columns = flatten(columns, f, path)
		default:
			columns = flatten(append(columns, f.Guess.Column(path)), f, path)
		}
	}
	return columns
}
