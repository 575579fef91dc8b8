package protobuf

import (
	"maps"
	"slices"
)

// ReadAs returns the type with which to read what m wrote, given the newest
// versions of a topic's types, best first. A field is its number, so a renamed
// one takes its newer name.
func (m *Message) ReadAs(newest []*Message) *Message {
	i := slices.IndexFunc(newest, func(n *Message) bool { return n.Name() == m.Name() })
	if i < 0 {
		return m
	}
	return resolver{}.resolve(m, newest[i])
}

// maxPairs is far beyond any real schema, and stops two that are made of long cycles.
const maxPairs = 10_000

// resolver remembers each pair of a writer's and a reader's message, since
// messages may hold themselves.
type resolver map[[2]*Message]*Message

// resolve leaves w and r as they are.
func (done resolver) resolve(w, r *Message) *Message {
	if known := done[[2]*Message{w, r}]; known != nil {
		return known
	}
	if w == r || !w.flattens() || !r.flattens() || len(done) >= maxPairs {
		return w
	}
	out := *w
	out.name = r.name
	done[[2]*Message{w, r}] = &out
	out.fields, out.dense, out.sparse = slices.Clone(w.fields), slices.Clone(w.dense), maps.Clone(w.sparse)
	for i, older := range w.fields {
		number := older.desc.Number()
		newer := r.numbered(number)
		if newer == nil || newer.wire != older.wire || newer.repeated != older.repeated || kinds[newer.kind].sql != kinds[older.kind].sql {
			continue
		}
		f := *older
		if w.desc.Fields().ByName(newer.desc.Name()) == nil {
			f.name, f.key = newer.name, newer.key
		}
		f.message = done.resolve(older.message, newer.message)
		out.fields[i] = &f
		if int(number) < len(out.dense) {
			out.dense[number] = &f
		} else {
			out.sparse[number] = &f
		}
	}
	return &out
}
