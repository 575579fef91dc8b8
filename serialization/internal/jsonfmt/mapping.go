// Package jsonfmt reads and writes JSON messages. Its decoder takes only the
// wanted fields, in one pass that checks the whole message and allocates nothing.
package jsonfmt

import (
	"context"
	"fmt"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/charset"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/shape"
)

type mapping struct {
	found format.Description
	set   charset.Charset
	path  []string
	// keepEnvelopes is set when the user's paths lead into the envelope itself.
	keepEnvelopes bool
	wholeArrays   bool
	exact         bool
	// envelope is the schema to write with, if the topic's messages have one.
	envelope *envelope
	// seen is what the columns were inferred from, or nil.
	seen *shape.Row
}

// Open returns the mapping of JSON messages, with the declared columns or else
// those of the sample.
func Open(_ context.Context, src format.Source) (format.Mapping, error) {
	m := newMapping(src)
	in, pathSeen := newInferrer(m), false
	for _, text := range m.set.Sample(src.Sample) {
		in.add(text)
		pathSeen = pathSeen || in.found
	}
	if format.AtLeastHalf(in.enveloped, len(src.Sample)) {
		m.envelope, m.found.Wrapped = in.envelopes.newest, true
	}
	if src.Columns != nil {
		m.found.Columns = format.WithWholes(src.Columns)
		return m, format.AssignNames(m.found.Columns, src.Key)
	}
	if len(m.path) > 0 && len(src.Sample) > 0 && !pathSeen {
		return nil, format.NoRows(src.RowPath)
	}
	columns, err := columnsOf(&in.seen, src.Key)
	m.found.Columns, m.seen = columns, new(in.seen)
	return m, err
}

func (m *mapping) Shape() *shape.Row { return m.seen }

func (m *mapping) Study(message []byte) *shape.Row {
	in := newInferrer(m)
	if !in.add(m.set.Sample([][]byte{message})[0]) {
		return nil
	}
	return &in.seen
}

func (m *mapping) WithShape(seen *shape.Row, adjust shape.Adjust) (shape.Learner, error) {
	columns, err := columnsOf(seen, m.found.Options.Key)
	if err != nil {
		return nil, err
	}
	taught := *m
	taught.seen, taught.found.Columns = seen, adjust(columns)
	return &taught, nil
}

// NewDecoder returns a decoder of src.Columns, which have their final names.
func NewDecoder(src format.Source, w format.Want) format.Decoder {
	return newMapping(src).newDecoder(w)
}

func newMapping(src format.Source) *mapping {
	src.Format = "JSON"
	if src.Key {
		src.RowPath = ""
	}
	m := &mapping{
		found: format.Description{Options: src.Options, Columns: src.Columns, Declared: src.Columns != nil, Spells: true, Independent: true},
		set:   src.Encoding,
		exact: src.Exact,
		path:  format.SplitRowPath(src.RowPath),
	}
	m.keepEnvelopes = intoEnvelope(m.path) || slices.ContainsFunc(src.Columns, func(c schema.Column) bool {
		return len(c.Path) > 1 && intoEnvelope(c.Path)
	})
	m.wholeArrays = slices.ContainsFunc(src.Columns, func(c schema.Column) bool {
		return len(c.Path) == 0 && c.Type == batch.JSON
	})
	if m.wholeArrays {
		m.found.Split = "whole arrays"
	}
	return m
}

func intoEnvelope(path []string) bool {
	return len(path) > 0 && (path[0] == "payload" || path[0] == "schema")
}

func (m *mapping) Describe() format.Description { return m.found }

func (m *mapping) Basis() string {
	typedEnvelope := m.envelope != nil && m.envelope.root != nil
	return fmt.Sprint(m.keepEnvelopes, m.exact, typedEnvelope, m.seen != nil, len(m.found.Columns) == 0)
}

func (m *mapping) prepare(s *splitter, takeRow func(b []byte, i, depth int) int) {
	s.takeRow, s.path, s.wholeArrays = takeRow, m.path, m.wholeArrays
	if !m.keepEnvelopes {
		s.envelopes = &envelopes{}
	}
}
