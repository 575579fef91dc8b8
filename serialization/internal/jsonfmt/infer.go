package jsonfmt

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/scalar"
	"github.com/kafkasql/kafkasql/serialization/internal/shape"
)

// Detect reports whether most texts are JSON objects or arrays. A broken one
// counts too, provided that some are whole or nearly so. Bare numbers and strings are text.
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
		case !opts.Key && nearlyJSON.Match(text[first:]):
			whole++
		case bytes.IndexByte([]byte(`"{`), peek(text, s.space(text, first+1))) >= 0:
			broken++
		}
	}
	return whole > 0 && format.AtLeastHalf(whole+broken, total)
}

// nearlyJSON matches what starts and ends as JSON with fields does, such as one with a trailing comma.
var nearlyJSON = regexp.MustCompile(`(?s)^(\[\s*)?\{\s*"[^"]*"\s*:.*[}\]][\s,;]*$`)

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
	// metDot is set when a key of the current row has a dot.
	metDot bool
}

func newInferrer(m *mapping) *inferrer {
	in := &inferrer{}
	m.prepare(&in.splitter, in.row)
	return in
}

// add notes the rows of a message. A malformed one leaves no trace, and gives false.
func (in *inferrer) add(text []byte) bool {
	if !in.valid(text) {
		return false
	}
	if in.envelopes != nil {
		in.envelopes.opened = nil
	}
	if in.split(text) == nil && in.envelopes != nil && in.envelopes.opened != nil {
		in.enveloped++
	}
	return true
}

func (in *inferrer) row(b []byte, i, depth int) int {
	if e := in.envelopes; e != nil && e.opened != nil && e.opened.root != nil && e.holds(b) {
		if t := e.opened.root.rowsAt(in.path); t != nil {
			in.declare(&in.seen.Shape, t)
			return in.value(b, i, depth)
		}
	}
	in.metDot = false
	end := in.observe(&in.seen.Shape, b, i, depth)
	if in.metDot && end != failed {
		in.markApart(&in.seen.Shape, "", map[string]*shape.Shape{}, b, i)
	}
	return end
}

// markApart finds the fields of one row that have the same dotted path, and so cannot
// share a column. met has those before the object at b[i].
func (in *inferrer) markApart(sh *shape.Shape, path string, met map[string]*shape.Shape, b []byte, i int) int {
	if peek(b, i) != '{' {
		return in.value(b, i, 0)
	}
	return in.members(b, i, 0, func(name []byte, i int) int {
		field, path := sh.Field(string(name)), path+string(name)+"."
		if field == nil || peek(b, i) == 'n' {
			return in.value(b, i, 0)
		}
		if other := met[path]; other != nil && other != field {
			other.Apart, field.Apart = true, true
		}
		met[path] = field
		return in.markApart(field, path, met, b, i)
	})
}

func (in *inferrer) observe(sh *shape.Shape, b []byte, i, depth int) int {
	c := peek(b, i)
	if c == '{' {
		sh.Objects++
		sh.Guess.Note(schema.Object, []byte("{...}"))
		return in.members(b, i, depth, func(name []byte, i int) int {
			in.metDot = in.metDot || bytes.IndexByte(name, '.') >= 0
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
	noteOther(&sh.Guess, b[i:end], in.escaped)
	return end
}

// noteOther notes a checked value that is neither an object nor null.
func noteOther(guess *scalar.Guess, value []byte, escaped bool) {
	switch value[0] {
	case '"':
		text := value[1 : len(value)-1]
		if escaped {
			text = unescape(nil, text)
		}
		guess.String(text)
	case '[':
		guess.Note(schema.KindOf(batch.JSON), value)
	case 't', 'f':
		guess.Note(schema.KindOf(batch.Boolean), value)
	default:
		guess.Number(value)
	}
}

// declare notes a field whose type an envelope gives.
func (in *inferrer) declare(sh *shape.Shape, t *connectType) {
	switch typ := t.sqlType(); typ {
	case batch.Unknown:
		sh.Objects++
		sh.Guess.Note(schema.Object, []byte("{...}"))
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

// columns returns those of a file, and then those that only repeat them: the objects
// around them, and the fields of one that is a column itself. A decoder must know
// these too, to tell "a.b" from a nested b.
func (in *inferrer) columns() (own, repeating []schema.Column, err error) {
	all, err := columnsOf(&in.seen, false)
	plain := map[string][]schema.Column{}
	for _, c := range schema.WithoutWholes(all) {
		plain[dottedPath(c.Path)] = append(plain[dottedPath(c.Path)], c)
	}
	needed := map[string]bool{}
	var visit func(sh *shape.Shape, path []string)
	visit = func(sh *shape.Shape, path []string) {
		for _, c := range plain[dottedPath(path)] {
			if c.Seen&schema.Apart == 0 || slices.Equal(c.Path, path) {
				needed[c.Name] = true
				return
			}
		}
		for _, name := range sh.Keys {
			visit(sh.Field(name), append(slices.Clip(path), name))
		}
	}
	visit(&in.seen.Shape, nil)
	for _, c := range all {
		if needed[c.Name] {
			own = append(own, c)
		} else {
			repeating = append(repeating, c)
		}
	}
	return own, repeating, err
}
