package avro

import (
	"slices"

	"github.com/kafkasql/kafkasql/schema"
)

// ReadAs returns the schema with which to read what s wrote, given the newest
// versions of a topic's types, best first. Each record takes the newer names of
// renamed fields, and gains the newer fields that have defaults. A field that was
// dropped since is kept.
func (s *Schema) ReadAs(newest []*Schema) *Schema {
	var readers []*node
	for _, n := range newest {
		readers = append(readers, n.root.values()...)
	}
	resolved := *s
	resolved.root = resolver{}.resolve(s.root, &node{kind: kindUnion, choices: readers}, true)
	return &resolved
}

// maxPairs is far beyond any real schema. Two that are made of long cycles could
// pair every record of one with every record of the other.
const maxPairs = 10_000

// resolver remembers each pair of a writer's and a reader's record, since
// records may hold themselves.
type resolver map[pair]*node

type pair struct {
	writer, reader *node
	showsName      bool
}

// resolve leaves w and r as they are. At the top, a record of another name is
// another type; further in, its place is enough.
func (done resolver) resolve(w, r *node, top bool) *node {
	if w == r || !w.composite() {
		return w.countedAs(r)
	}
	out := *w
	if w.kind == kindUnion {
		out.choices = nil
		for _, c := range w.choices {
			out.choices = append(out.choices, done.resolve(c, r, top || len(w.values()) > 1))
		}
		return &out
	}
	showsName := r.showsName && w.isRecord() && !w.HasField(schema.RecordName)
	r = counterpart(w, r.values(), top)
	if r == nil || r == w {
		return w
	}
	if w.kind != kindRecord {
		out.items = done.resolve(w.items, r.items, false)
		return &out
	}
	if known := done[pair{w, r, showsName}]; known != nil {
		return known
	}
	if len(done) >= maxPairs {
		return w
	}
	done[pair{w, r, showsName}] = &out
	out.name, out.showsName, out.fields = r.name, showsName, slices.Clone(w.fields)
	matched := make([]bool, len(w.fields))
	for _, newer := range r.fields {
		if i := writtenAs(w, r, newer); i >= 0 && !matched[i] {
			matched[i] = true
			out.fields[i] = field{name: newer.name, key: newer.key, typ: done.resolve(w.fields[i].typ, newer.typ, false)}
		} else if fill, ok := encodeDefault(newer); ok {
			newer.absent, newer.fill = true, fill
			out.fields = append(out.fields, newer)
		}
	}
	return &out
}

// countedAs returns n, or for a plain integer that has since been marked as a date
// or time, a copy with that meaning.
func (n *node) countedAs(newer *node) *node {
	if n.form != plain || n.kind != kindInt && n.kind != kindLong {
		return n
	}
	choices := newer.values()
	if len(choices) != 1 || choices[0].form != count {
		return n
	}
	out := *n
	out.meaning = choices[0].meaning
	return &out
}

func counterpart(w *node, choices []*node, byNameOnly bool) *node {
	name := shortName(w.name)
	for _, r := range choices {
		if r.kind == w.kind && r.composite() &&
			(shortName(r.name) == name || slices.Contains(r.aliases, name) || !byNameOnly && len(choices) == 1) {
			return r
		}
	}
	return nil
}

// writtenAs returns the index among w's fields of the field f of r, or -1.
func writtenAs(w, r *node, f field) int {
	if i, ok := w.byName[f.name]; ok {
		return i
	}
	for _, alias := range f.aliases {
		_, inUse := r.byName[alias]
		if i, ok := w.byName[alias]; ok && !inUse {
			return i
		}
	}
	return -1
}

func encodeDefault(f field) ([]byte, bool) {
	native, ok := f.nativeDefault(new(defaultBudget))
	if !ok {
		return nil, false
	}
	codec, err := newCodec(f.typ)
	if err != nil {
		return nil, false
	}
	fill, err := codec.BinaryFromNative(nil, native)
	return fill, err == nil
}
