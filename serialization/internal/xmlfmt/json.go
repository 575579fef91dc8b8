package xmlfmt

import (
	"encoding/json"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/scalar"
	"github.com/kafkasql/kafkasql/serialization/internal/shape"
)

// appendAll appends nodes of the same name as JSON: an array if they may be several.
func (d *document) appendAll(dst []byte, nodes []int, sh *shape.Shape, array bool) []byte {
	if !array && len(nodes) == 1 {
		return d.appendJSON(dst, nodes[0], sh)
	}
	dst = append(dst, '[')
	for _, n := range nodes {
		dst = append(d.appendJSON(dst, n, sh), ',')
	}
	return append(dst[:len(dst)-1], ']')
}

// appendJSON appends a node. The shape, which may be nil, keeps an element that is
// repeated elsewhere an array here too, and says which text is numbers.
func (d *document) appendJSON(dst []byte, n int, sh *shape.Shape) []byte {
	if !d.hasFields(n) {
		return d.appendText(dst, n, sh)
	}
	var keys []string
	groups := map[string][]int{}
	for child := range d.fields(n) {
		key := d.key(child)
		groups[key] = append(groups[key], child)
		if len(groups[key]) == 1 {
			keys = append(keys, key)
		}
	}
	dst = append(dst, '{')
	for _, key := range keys {
		// An attribute keeps its mark only to tell it from an element of its name.
		name := strings.TrimPrefix(key, attributeMark)
		if groups[name] != nil || sh.Field(name) != nil {
			name = key
		}
		f := sh.Field(key)
		dst = format.AppendKey(dst, []byte(name))
		dst = append(d.appendAll(dst, groups[key], f, f != nil && f.Repeated), ',')
	}
	if _, ok := d.text(n); ok {
		return append(d.appendText(append(dst, `"`+textKey+`":`...), n, sh), '}')
	}
	return append(dst[:len(dst)-1], '}')
}

func (d *document) appendText(dst []byte, n int, sh *shape.Shape) []byte {
	text, ok := d.text(n)
	if !ok {
		return append(dst, "null"...)
	}
	if sh != nil && unquoted(&sh.Guess) {
		var own scalar.Guess
		own.Cell(text)
		if unquoted(&own) && json.Valid(text) {
			return append(dst, scalar.Trim(text)...)
		}
	}
	return batch.AppendJSONString(dst, text)
}

// unquoted reports that the values of a guess are no strings in JSON.
func unquoted(g *scalar.Guess) bool {
	t := g.Type()
	return t.IsNumber() || t == batch.Boolean
}

// reshapes reports that learning from a node would change the JSON that its shape gives,
// in this message or in others. The shape may be nil.
func (d *document) reshapes(n int, sh *shape.Shape) bool {
	if sh == nil {
		sh = &shape.Shape{}
	}
	if text, ok := d.text(n); ok {
		guess := sh.Guess
		guess.Cell(text)
		if unquoted(&guess) != unquoted(&sh.Guess) || guess.Empty() != sh.Guess.Empty() {
			return true
		}
	}
	if sh.TooWide {
		return false
	}
	met := map[string]bool{}
	for child := range d.fields(n) {
		key := d.key(child)
		f := sh.Field(key)
		if met[key] && (f == nil || !f.Repeated) || d.reshapes(child, f) {
			return true
		}
		met[key] = true
	}
	return false
}
