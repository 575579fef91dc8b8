package jsonfmt

import (
	"slices"

	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

// outline is what a decoder has learned of the text between the values of its
// rows, such as `},"items":[{"sku":`. Producers repeat that text, so one
// comparison checks it, where object would parse it (see BenchmarkEvents).
//
// It is sound because a slot fixes which arrays and objects are open: text that
// was valid after a value there is valid after any value there, and means the same.
// A row that leaves the outline is decoded again by object, which gives every error.
type outline struct {
	// start is before the row, and row is the row's own slot.
	start, row slot
	// size is about the bytes that it holds.
	size int
	// spaced says that a gap has white space.
	spaced bool
	// debt grows with each row that leaves the outline. Past maxDebt few rows try it.
	debt int
}

const (
	maxOutlineSize  = 256 << 10
	maxOutlineDepth = 16
	// maxGaps bounds the search after one value.
	maxGaps = 12
	// With these, the outline is given up when over a quarter of the rows leave it.
	missCost, hitCredit, maxDebt = 60, 20, 6000
)

// slot is a path in the rows. All the items of an array are at one slot.
type slot struct {
	// gaps are those seen after a value here. Longer ones come first, since
	// `,"a":` also matches where `,"a":{"b":` does.
	gaps *gap
	// opaque says that an object here has no columns in it, and counts as one value.
	opaque bool
	depth  int
	// field is nil within an array.
	field *field
	// busy is that of the field.
	busy    bool
	members map[string]*slot
	item    *slot
}

// gap is the text from the end of one value to the start of the next.
type gap struct {
	literal
	// tail is the text from byte 16 on.
	tail literal
	// to is the slot of the next value, or nil at the end of the row.
	to    *slot
	marks []mark
	other *gap
	// quiet says that neither the gap nor the value after it needs more than a check.
	quiet bool
}

// mark is where, in a gap, an array or object of a busy field starts or ends.
type mark struct {
	field *field
	at    int
	ends  bool
}

// rowObject is object for a whole row.
func (d *decoder) rowObject(b []byte, i, depth int) int {
	o := &d.outline
	if o.debt > maxDebt || depth+maxOutlineDepth > format.MaxDepth {
		o.debt--
		return d.object(d.rowField, b, i, depth)
	}
	d.spaced = o.spaced
	if end := d.followOutline(b, i, depth); end != failed {
		o.debt = max(o.debt-hitCredit, 0)
		return end
	}
	o.debt += missCost
	format.Truncate(d.out, d.filled)
	d.serial++
	end := d.object(d.rowField, b, i, depth)
	if end != failed && o.size < maxOutlineSize {
		o.spaced = o.spaced || d.spaced
		o.row.field = d.rowField
		t := tracer{outline: o, from: &o.start, gapStart: i}
		if t.container(&o.row, b, i) != failed {
			t.endGap(b, end, nil)
		}
	}
	return end
}

// followOutline fails, with no reason, if the row leaves the outline.
func (d *decoder) followOutline(b []byte, i, depth int) int {
	for at := &d.outline.start; i != failed; {
		var g *gap
		var end int
		g, i, end = passQuiet(at.gaps, b, i)
		for end == failed && g != nil && !g.isAt(b, i) {
			g = g.other
		}
		if g == nil || g.marks != nil && !d.passMarks(g, b, i) {
			return failed
		}
		start := i + len(g.text)
		if at = g.to; at == nil {
			return start
		}
		if at.busy {
			d.meet(at.field)
		}
		if i = end; i == failed {
			if c := peek(b, start); c == '[' || c == '{' && !at.opaque {
				return failed
			}
			i = d.value(b, start, depth+at.depth)
		}
		if at.busy {
			i = d.take(at.field, b, start, i)
		}
	}
	return failed
}

// passQuiet is the hot loop, which calls nothing so that it stays in registers. It
// passes quiet gaps and the plain strings and numbers after them. It stops either at
// a gap that is not quiet, and returns the end of its value too, or else with end
// failed and the first gap that may still match.
func passQuiet(g *gap, b []byte, i int) (_ *gap, at, end int) {
	b = slices.Clip(b)
	for g != nil && i >= 0 && i < len(b)-32 && len(g.text) <= 32 {
		w := (*[32]byte)(b[i : i+32])
		if !g.startsWith((*[16]byte)(w[:16])) || len(g.text) > 16 && !g.tail.startsWith((*[16]byte)(w[16:])) {
			g = g.other
			continue
		}
		end = i + len(g.text)
		if c := b[end]; c == '"' {
			if end = plainWords(b, end+1); peek(b, end) != '"' {
				break
			}
			end++
		} else if c-'1' <= 8 {
			end = digits(b, end+1)
			if peek(b, end) == '.' && peek(b, end+1)-'0' <= 9 {
				end = digits(b, end+2)
			}
			if c := peek(b, end); c == '.' || c|0x20 == 'e' {
				break
			}
		} else {
			break
		}
		if !g.quiet {
			return g, i, end
		}
		g, i = g.to.gaps, end
	}
	return g, i, failed
}

func (d *decoder) passMarks(g *gap, b []byte, i int) bool {
	for _, m := range g.marks {
		if !m.ends {
			d.meet(m.field)
			m.field.start = i + m.at
		} else if d.take(m.field, b, m.field.start, i+m.at) == failed {
			return false
		}
	}
	return true
}

// tracer adds to an outline the gaps of a row that object has passed. It fails
// where the outline can take no more.
type tracer struct {
	scanner
	*outline
	// The current gap follows a value at from, and has these marks so far.
	from     *slot
	gapStart int
	marks    []mark
}

func (t *tracer) trace(p *slot, b []byte, i int) int {
	if t.size >= maxOutlineSize {
		return failed
	}
	first := b[i]
	if first != '[' && (first != '{' || p.opaque) {
		t.endGap(b, i, p)
		t.from, t.gapStart = p, t.value(b, i, 0)
		return t.gapStart
	}
	if p.busy {
		t.marks = append(t.marks, mark{field: p.field, at: i - t.gapStart})
	}
	i = t.container(p, b, i)
	if p.busy && (first == '[' || p.field.own != nil) {
		t.marks = append(t.marks, mark{field: p.field, at: i - t.gapStart, ends: true})
	}
	return i
}

func (t *tracer) container(p *slot, b []byte, i int) int {
	if p.depth >= maxOutlineDepth {
		return failed
	}
	if b[i] == '[' {
		if p.item == nil {
			p.item = t.slotIn(p, nil)
		}
		return t.items(b, i, 0, func(i int) int { return t.trace(p.item, b, i) })
	}
	if p.members == nil {
		p.members = map[string]*slot{}
	}
	return t.members(b, i, 0, func(name []byte, i int) int {
		member := p.members[string(name)]
		if member == nil {
			var f *field
			if p.field != nil {
				if f = p.field.children[string(name)]; f == nil {
					return failed // the decoder had no room for the key
				}
			}
			member = t.slotIn(p, f)
			p.members[string(name)] = member
			t.size += len(name)
		}
		return t.trace(member, b, i)
	})
}

// nodeSize is about what a slot or a gap takes.
const nodeSize = 128

func (t *tracer) slotIn(parent *slot, f *field) *slot {
	t.size += nodeSize
	return &slot{depth: parent.depth + 1, field: f, busy: f != nil && f.busy, opaque: f != nil && f.children == nil}
}

// endGap keeps the current gap, if it is new and there is room.
func (t *tracer) endGap(b []byte, end int, to *slot) {
	text, marks := b[t.gapStart:end], t.marks
	t.marks = t.marks[:0]
	link, count := &t.from.gaps, 0
	for g := t.from.gaps; g != nil; g, count = g.other, count+1 {
		if g.text == string(text) {
			return
		}
		if len(g.text) >= len(text) {
			link = &g.other
		}
	}
	if count == maxGaps || t.size+len(text) > maxOutlineSize {
		return
	}
	t.size += nodeSize + len(text)
	g := &gap{literal: literalOf(string(text)), to: to, other: *link}
	g.tail, g.quiet = literalOf(g.text[min(16, len(text)):]), to != nil && !to.busy && len(marks) == 0
	if len(marks) > 0 {
		g.marks = slices.Clone(marks)
	}
	*link = g
}
