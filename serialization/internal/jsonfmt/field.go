package jsonfmt

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
)

// spot is what the columns make of a dotted path. {"a.b":1} and {"a":{"b":1}} lead to
// the same spot.
type spot struct {
	// paths are those of its columns. If there are several, each takes only its own spelling.
	paths [][]string
	// plain says that a column here holds values other than objects.
	plain bool
	// hasFields says that the keys of an object here are columns, or would be.
	hasFields bool
	// own lists the vectors filled from here, and below those filled from here or from within.
	own, below []int
}

// spotsOf returns the spots by their paths, in which a dot follows each name.
func spotsOf(all, wanted []schema.Column) map[string]*spot {
	spots := map[string]*spot{"": {}}
	for i := range all {
		c := &all[i]
		passed := passSpots(spots, c.Path)
		for _, p := range passed[:len(passed)-1] {
			p.hasFields = true
		}
		p := passed[len(passed)-1]
		p.plain, p.hasFields = p.plain || !c.Whole, p.hasFields || c.Seen&schema.Object != 0 && c.Path != nil
		if !slices.ContainsFunc(p.paths, func(path []string) bool { return slices.Equal(path, c.Path) }) {
			p.paths = append(p.paths, c.Path)
		}
	}
	spots[""].hasFields = spots[""].hasFields || !spots[""].plain
	for vector := range wanted {
		passed := passSpots(spots, wanted[vector].Path)
		for _, p := range passed {
			p.below = append(p.below, vector)
		}
		last := passed[len(passed)-1]
		last.own = append(last.own, vector)
	}
	return spots
}

// passSpots returns the spots from the row to the end of a path, and adds those that are new.
func passSpots(spots map[string]*spot, path []string) []*spot {
	dotted, passed := dottedPath(path), []*spot{spots[""]}
	for i := range len(dotted) {
		if dotted[i] != '.' {
			continue
		}
		if spots[dotted[:i+1]] == nil {
			spots[dotted[:i+1]] = &spot{}
		}
		passed = append(passed, spots[dotted[:i+1]])
	}
	return passed
}

func dottedPath(path []string) string {
	var dotted []byte
	for _, name := range path {
		dotted = append(append(dotted, name...), '.')
	}
	return string(dotted)
}

// field is what a decoder knows of one key of the rows.
//
// Producers write their keys in the same order every time, so each field notes
// which came after it, and the next key is mostly found by one comparison.
type field struct {
	// literal is the key, with its quotes and colon.
	literal
	// after is the field that last followed this one, and first the one that last
	// began this object. Neither is ever nil.
	after, first *field
	// busy says that the value needs more than a check.
	busy bool
	// seen is the last row that had the key.
	seen uint64
	// start is where its value began, in a row that follows the outline.
	start int

	steps    []string
	path     string // of its spot
	children map[string]*field
	// own lists the vectors filled from this value, and below those filled from
	// it or from within it.
	own, below []int
	// objectFor is a wanted column for which the value must be an object, or nil.
	objectFor *schema.Column
}

// unmatched stands for a key that cannot be predicted.
var unmatched = &field{literal: literal{head: [2]uint64{1}}}

// maxUnknownKeys bounds how many keys without a column a decoder learns.
const maxUnknownKeys = 1000

func newField(name string) *field {
	return &field{literal: literalOf(string(batch.AppendJSONString(nil, []byte(name))) + ":"), after: unmatched, first: unmatched}
}

// literal is text that is expected.
type literal struct {
	// head and mask are its first 16 bytes, for comparing by words.
	head, mask [2]uint64
	text       string
}

func literalOf(text string) literal {
	l := literal{text: text}
	for i := range min(len(text), 16) {
		l.head[i/8] |= uint64(text[i]) << (i % 8 * 8)
		l.mask[i/8] |= 0xFF << (i % 8 * 8)
	}
	return l
}

// startsWith reports whether the next 16 bytes start as the text does.
func (l *literal) startsWith(w *[16]byte) bool {
	return (binary.LittleEndian.Uint64(w[:8])&l.mask[0]^l.head[0])|(binary.LittleEndian.Uint64(w[8:])&l.mask[1]^l.head[1]) == 0
}

func (l *literal) isAt(b []byte, i int) bool {
	return len(b)-i >= len(l.text) && string(b[i:i+len(l.text)]) == l.text
}

// fieldAt makes the field of a key that leads to a spot. Without a parent it is the row.
func (d *decoder) fieldAt(parent *field, name string) *field {
	f := newField(name)
	if parent != nil {
		f.steps, f.path = append(slices.Clip(parent.steps), name), parent.path+name+"."
	}
	p := d.spots[f.path]
	if p.hasFields {
		f.children = map[string]*field{}
	}
	for _, vector := range p.below {
		c := &d.columns[vector]
		within := len(c.Path) >= len(f.steps) && slices.Equal(c.Path[:len(f.steps)], f.steps)
		own := slices.Contains(p.own, vector)
		if !within && len(d.spots[dottedPath(c.Path)].paths) > 1 {
			continue
		}
		f.below, f.busy = append(f.below, vector), true
		if own {
			f.own = append(f.own, vector)
		}
		if within && !p.plain && f.objectFor == nil {
			f.objectFor = c
		}
	}
	return f
}

// find passes a key that was not the predicted one, and mends the prediction.
func (d *decoder) find(parent *field, link **field, b []byte, i int) (*field, int) {
	name, i := d.member(b, i)
	if i == failed {
		return nil, failed
	}
	if f := parent.children[string(name)]; f != nil {
		*link = f
		return f, i
	}
	d.scratch = append(append(append(d.scratch[:0], parent.path...), name...), '.')
	p := d.spots[string(d.scratch)]
	if p == nil || p.paths == nil && d.inferred {
		d.unknown.Report(d.scratch[:len(d.scratch)-1])
	}
	var f *field
	switch {
	case p != nil:
		f = d.fieldAt(parent, string(name))
	case d.room > 0 && len(name) <= maxUnknownKeys:
		f = newField(string(name))
	default:
		// Its link is cleared, since it may have come from another object.
		d.forgotten.after = unmatched
		return &d.forgotten, i
	}
	// A column's own spelling is always kept, and others while there is room.
	if d.room > 0 || p != nil && !slices.ContainsFunc(f.steps, hasDot) {
		d.room--
		parent.children[string(name)], *link = f, f
	}
	return f, i
}

func hasDot(name string) bool { return strings.Contains(name, ".") }
