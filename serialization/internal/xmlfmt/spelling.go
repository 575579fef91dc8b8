package xmlfmt

import (
	"bytes"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/schema"
)

// binding ties a prefix, or "" for the default, to a namespace.
type binding struct{ prefix, uri string }

// scope is the bindings in force, the innermost last.
type scope []binding

func (s scope) lookup(prefix string) (uri string, ok bool) {
	for _, b := range slices.Backward(s) {
		if b.prefix == prefix {
			return b.uri, true
		}
	}
	return "", prefix == ""
}

func (b binding) appendTo(dst []byte) []byte {
	dst = append(dst, " xmlns"...)
	if b.prefix != "" {
		dst = append(append(dst, ':'), b.prefix...)
	}
	return append(appendEscaped(append(dst, `="`...), []byte(b.uri)), '"')
}

// place is a step of a path, below the element of that name.
type place struct{ parent, key string }

// spelling is what it takes to write names as the topic's other messages do.
type spelling struct {
	root string
	// bound has the namespace of each name, where it first came.
	bound map[place]binding
	// outer has the declarations for the root: its default, and each prefix as first
	// seen, since values such as xsi:type may use one that no name does.
	outer scope
}

const (
	maxPlaces = 10 * schema.MaxColumns
	// maxBindings bounds the work of looking up a prefix.
	maxBindings = 256
)

// note records the namespaces of an element and of all within it.
func (s *spelling) note(d *document, n int, parent string, in scope) {
	for i := n + 1; i < int(d.nodes[n].next) && d.nodes[i].kind != element && len(in) < maxBindings; i++ {
		if d.nodes[i].kind != namespace {
			continue
		}
		uri, _ := d.text(i)
		b := binding{strings.TrimPrefix(string(d.qualified(i))[len("xmlns"):], ":"), string(uri)}
		in = append(in, b)
		known := slices.ContainsFunc(s.outer, func(o binding) bool { return o.prefix == b.prefix })
		if !known && (b.prefix != "" || parent == "") && len(s.outer) < maxBindings {
			s.outer = append(s.outer, b)
		}
	}
	s.noteName(d, n, parent, in)
	name := string(d.nameOf(n))
	for child := range d.fields(n) {
		if d.nodes[child].kind == element {
			s.note(d, child, name, in)
		} else {
			s.noteName(d, child, name, in)
		}
	}
}

func (s *spelling) noteName(d *document, n int, parent string, in scope) {
	at := place{parent, d.key(n)}
	if _, known := s.bound[at]; known || len(s.bound) >= maxPlaces {
		return
	}
	prefix := bytes.TrimSuffix(d.b[d.nodes[n].prefix:d.nodes[n].name.start], []byte(":"))
	b := binding{prefix: string(prefix)}
	b.uri, _ = in.lookup(b.prefix)
	s.bound[at] = b
}

// spell names a tag. A name that the sample lacks takes the default namespace of
// where it stands.
func (s *spelling) spell(t *tag, parent, key string) *tag {
	t.local, t.attribute = strings.CutPrefix(key, attributeMark)
	t.name = t.local
	b, known := s.bound[place{parent, key}]
	if b.prefix != "" {
		t.name = b.prefix + ":" + t.local
	}
	// No default holds for an attribute, and a prefix such as xml is never declared.
	if known && (b.prefix == "" && !t.attribute || b.prefix != "" && b.uri != "") {
		t.needs = &b
	}
	return t
}
