package csvfmt

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/charset"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/shape"
)

var _ shape.Learner = (*mapping)(nil)

// signNames has a name for each sign, from the lowest. A CSV field has no fields of its
// own, so a shape keeps its signs in their place.
var signNames = []string{
	"decimal point", "decimal comma", "unclear point", "unclear comma", "day first", "month first", "unclear order",
	"respelled number", "respelled date", "short year", "amount",
}

func (m *mapping) Shape() *shape.Row { return m.seen }

// Study learns only the names from a message that contradicts the convention, since any
// of its values may be misread. Decoding it then gives the error.
func (m *mapping) Study(message []byte) *shape.Row {
	chars := charset.Decoder{Charset: m.set}
	text, err := chars.Text(message)
	if err != nil || !utf8.Valid(text) {
		return nil
	}
	in := newInferrer(m)
	in.strict = true
	in.begin(text)
	if in.observe() != nil {
		for i, f := range in.seen {
			in.seen[i] = values{key: f.key, named: f.named, apart: f.apart}
		}
	} else if in.err != nil {
		return nil
	}
	for i, k := range match(keysIn(in.seen), m.keys) {
		if k >= 0 {
			in.seen[i].key = m.keys[k]
		}
	}
	return m.shapeOf(in.seen)
}

func (m *mapping) WithShape(seen *shape.Row, adjust shape.Adjust) (shape.Learner, error) {
	if seen.TooWide {
		return nil, format.TooWide()
	}
	taught := *m
	taught.seen, taught.known = seen, maps.Clone(m.known)
	return &taught, taught.inferColumns(m.fieldsOf(seen), adjust)
}

func (m *mapping) shapeOf(fields []values) *shape.Row {
	row := &shape.Row{Shape: shape.Shape{Objects: 1}}
	// A number that the convention reads is no news.
	kept := ^markSigns | m.convention.refused
	for i := range fields {
		f := &fields[i]
		if !f.named && f.guess.Empty() {
			continue
		}
		at := row.Grow(&row.Shape, []byte(f.key))
		if at == nil {
			break
		}
		at.Guess, at.Apart = f.guess, f.apart
		if !f.guess.Empty() {
			at.Others = 1
		}
		for bit, name := range signNames {
			if f.signs&kept&(1<<bit) != 0 {
				row.Grow(at, []byte(name))
			}
		}
	}
	return row
}

// fieldsOf is the inverse of shapeOf. Late names that differ only in case are one field.
func (m *mapping) fieldsOf(seen *shape.Row) []values {
	var fields []values
	folded := make(map[string]int, len(seen.Keys))
	for _, key := range seen.Keys {
		at := seen.Field(key)
		k, met := folded[strings.ToLower(key)]
		if !met || at.Apart {
			k = len(fields)
			fields = append(fields, values{key: key, named: true, tally: m.sampled[key]})
		}
		if !met {
			folded[strings.ToLower(key)] = k
		}
		fields[k].guess.Merge(at.Guess)
		for _, name := range at.Keys {
			fields[k].signs |= 1 << slices.Index(signNames, name)
		}
	}
	return fields
}
