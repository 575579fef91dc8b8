package jsonfmt

import (
	"bytes"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/shape"
)

// Detect reports whether most texts are JSON objects or arrays. A broken one
// counts too, provided that some are whole. Bare numbers and strings are text.
func Detect(opts format.Options, texts [][]byte) bool {
	whole, broken, total := 0, 0, 0
	for _, text := range texts {
		var s scanner
		first := s.between(text, 0)
		if first == len(text) {
			continue
		}
		total++
		switch c := text[first]; {
		case c != '{' && c != '[':
		case opts.Key && bytes.IndexByte(text, '{') < 0:
			// The key [1,2] would be cut to its first row.
		case s.valid(text):
			whole++
		case s.err != nil && s.at >= format.MaxDepth:
			whole++ // valid but too deep, and reading it will say so
		case bytes.IndexByte([]byte(`"{`), peek(text, s.space(text, first+1))) >= 0:
			broken++
		}
	}
	return whole > 0 && format.AtLeastHalf(whole+broken, total)
}

func (s *scanner) valid(b []byte) bool {
	for i := s.between(b, 0); i < len(b); i = s.between(b, i) {
		if i = s.value(b, i, 0); i == failed {
			return false
		}
	}
	return true
}

// inferrer gathers the shape of rows.
type inferrer struct {
	splitter
	seen shape.Row
	// enveloped counts the messages with an envelope.
	enveloped int
}

func newInferrer(m *mapping) *inferrer {
	in := &inferrer{}
	m.prepare(&in.splitter, in.row)
	return in
}

// add notes the rows of a message. A malformed one leaves no trace.
func (in *inferrer) add(text []byte) {
	if !in.valid(text) {
		return
	}
	if in.envelopes != nil {
		in.envelopes.opened = nil
	}
	if in.split(text) == nil && in.envelopes != nil && in.envelopes.opened != nil {
		in.enveloped++
	}
}

func (in *inferrer) row(b []byte, i, depth int) int {
	if e := in.envelopes; e != nil && e.opened != nil && e.opened.root != nil && e.holds(b) {
		if t := e.opened.root.rowsAt(in.path); t != nil {
			in.declare(&in.seen.Shape, t)
			return in.value(b, i, depth)
		}
	}
	return in.observe(&in.seen.Shape, b, i, depth)
}

func (in *inferrer) observe(sh *shape.Shape, b []byte, i, depth int) int {
	c := peek(b, i)
	if c == '{' {
		sh.Objects++
		return in.members(b, i, depth, func(name []byte, i int) int {
			if field := in.seen.Grow(sh, name); field != nil {
				return in.observe(field, b, i, depth+1)
			}
			return in.value(b, i, depth+1)
		})
	}
	in.escaped = false
	end := in.value(b, i, depth)
	if end == failed || c == 'n' {
		return end
	}
	sh.Others++
	switch c {
	case '"':
		text := b[i+1 : end-1]
		if in.escaped {
			text = unescape(nil, text)
		}
		sh.Guess.String(text)
	case '[':
		sh.Guess.Add(batch.JSON)
	case 't', 'f':
		sh.Guess.Add(batch.Boolean)
	default:
		sh.Guess.Number(b[i:end])
	}
	return end
}

// declare notes a field whose type an envelope gives.
func (in *inferrer) declare(sh *shape.Shape, t *connectType) {
	switch typ := t.sqlType(); typ {
	case batch.Unknown:
		sh.Objects++
		for _, f := range t.Fields {
			if field := in.seen.Grow(sh, []byte(f.Field)); field != nil {
				in.declare(field, f)
			}
		}
	case batch.Decimal:
		sh.Others++
		sh.Guess.AddDecimal(t.scale)
	default:
		sh.Others++
		sh.Guess.Add(typ)
	}
}

// columns flattens the rows seen so far. When most are objects, the rest are bad
// messages and not a reason to give up the fields.
func (in *inferrer) columns(key bool) ([]schema.Column, error) {
	var columns []schema.Column
	switch root := &in.seen.Shape; {
	case root.Others > root.Objects:
		columns = append(columns, columnOf(root, nil))
	case root.TooWide:
		return nil, format.TooWide()
	default:
		columns = flatten(nil, root, nil)
	}
	return columns, format.AssignNames(columns, key)
}

func flatten(columns []schema.Column, sh *shape.Shape, path []string) []schema.Column {
	for _, name := range sh.Keys {
		field, path := sh.Field(name), append(path, name)
		if field.Others == 0 && len(field.Keys) > 0 {
			columns = flatten(columns, field, path)
		} else {
			columns = append(columns, columnOf(field, path))
		}
	}
	return columns
}

func columnOf(sh *shape.Shape, path []string) schema.Column {
	guess := sh.Guess
	if sh.Objects > 0 {
		guess.Add(batch.JSON)
	}
	column := guess.Column(path)
	column.Untyped = guess.Empty()
	return column
}
