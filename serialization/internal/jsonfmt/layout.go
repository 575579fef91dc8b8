// Package jsonfmt reads and writes JSON messages. Its decoder takes only the
// wanted fields, in one pass that checks the whole message and allocates nothing.
package jsonfmt

import (
	"context"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/charset"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

type layout struct {
	found format.Description
	set   charset.Charset
	path  []string
	// keepEnvelopes is set when the user's paths lead into the envelope itself.
	keepEnvelopes bool
	wholeArrays   bool
	exact         bool
	// envelope is the schema to write with, if the topic's messages have one.
	envelope *envelope
}

// Open returns the layout of JSON messages, with the declared columns or else
// those of the sample.
func Open(_ context.Context, src format.Source) (format.Layout, error) {
	l, err := newLayout(src)
	if err != nil {
		return nil, err
	}
	in, pathSeen := newInferrer(l), false
	for _, text := range l.set.Sample(src.Sample) {
		in.add(text)
		pathSeen = pathSeen || in.found
	}
	if format.Most(in.enveloped, len(src.Sample)) {
		l.envelope, l.found.Wrapped = in.envelopes.newest, true
	}
	if src.Columns != nil {
		return l, format.Settle(src.Columns, src.Key)
	}
	if len(l.path) > 0 && len(src.Sample) > 0 && !pathSeen {
		return nil, format.NoRows(src.RowPath)
	}
	l.found.Columns, err = in.columns(src.Key)
	return l, err
}

func newLayout(src format.Source) (*layout, error) {
	src.Format = "JSON"
	if src.Key {
		src.RowPath = ""
	}
	set, err := charset.Lookup(src.Charset)
	l := &layout{
		found: format.Description{Options: src.Options, Columns: src.Columns, Declared: src.Columns != nil},
		set:   set,
		exact: src.Exact,
		path:  format.Steps(src.RowPath),
	}
	l.keepEnvelopes = intoEnvelope(l.path) || slices.ContainsFunc(src.Columns, func(c schema.Column) bool {
		return len(c.Path) > 1 && intoEnvelope(c.Path)
	})
	l.wholeArrays = slices.ContainsFunc(src.Columns, func(c schema.Column) bool {
		return len(c.Path) == 0 && c.Type == batch.JSON
	})
	if l.wholeArrays {
		l.found.Split = "whole arrays"
	}
	return l, err
}

func intoEnvelope(path []string) bool {
	return len(path) > 0 && (path[0] == "payload" || path[0] == "schema")
}

func (l *layout) Describe() format.Description { return l.found }

func (l *layout) prepare(s *splitter, taker rowTaker) {
	s.taker, s.path, s.wholeArrays = taker, l.path, l.wholeArrays
	if !l.keepEnvelopes {
		s.envelopes = &envelopes{}
	}
}
