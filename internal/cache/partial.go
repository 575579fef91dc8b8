package cache

import (
	"cmp"
	"slices"
	"sort"
	"unsafe"

	"github.com/kafkasql/kafkasql/internal/digest"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/narrow"
)

// fanIn partials of one level in a row make one of the next, so that a refresh merges few
// however long its window is. They stay too, for a window that begins among them.
const fanIn = 8

// State is what an aggregate or a sort has made of some rows. It never changes.
type State interface{ Size() int64 }

// partial is the State of the rows in an extent. It never changes.
type partial struct {
	extent
	state          State
	skipped, level int
	// times sums up the column of each sliding test. residual stands for the tests that
	// left out some of those times, and so must be the same again.
	times    []summary
	residual digest.ID
	item     *item
}

// answers has the partials of one question, by their start and then the longest first.
type answers struct {
	partials []*partial
	groups   groupCount
	item     *item
}

type slidingTest struct {
	narrow.Sliding
	slot int
}

func (r *Read) residual(times []summary) (id digest.ID) {
	for i, test := range r.sliding {
		if s := &times[i]; s.some && test.Judge(s.least, s.greatest) != narrow.Always {
			id = id.With(test.ID)
		}
	}
	return id
}

// from returns the partials that start at an offset or after it. A nil a has none.
func (a *answers) from(offset int64) []*partial {
	if a == nil {
		return nil
	}
	return a.partials[sort.Search(len(a.partials), func(i int) bool { return a.partials[i].From >= offset }):]
}

// firstUsable returns the first partial within a span that starts before an offset, or nil.
func (r *Read) firstUsable(t *track, span kafka.Span, before int64) *partial {
	for _, p := range t.log.questions[t.question].from(span.From) {
		if p.From >= before {
			break
		}
		if p.To <= span.To && r.residual(p.times) == p.residual {
			return p
		}
	}
	return nil
}

// nextPartial returns where the next one that the read can use starts, or to if that is sooner.
func (r *Read) nextPartial(t *track, span kafka.Span, to int64) int64 {
	if p := r.firstUsable(t, span, to); p != nil {
		return p.From
	}
	return to
}

// partialsAt returns nil unless a span starts with a partial. It needs the cache's mutex.
func (r *Read) partialsAt(t *track, span kafka.Span) *note {
	n := &note{extent: emptyAt(span.From)}
	for len(n.partials) < fanIn {
		p := r.firstUsable(t, kafka.Span{From: n.To, To: span.To}, n.To+1)
		if p == nil || n.partials != nil && (p.level != n.partials[0].level || p.residual != n.partials[0].residual) {
			break
		}
		n.partials, n.skipped = append(n.partials, p), n.skipped+p.skipped
		n.extend(p.extent)
		r.cache.room.touch(p.item, r.overWindow(p.state.Size(), p.extent))
	}
	if n.partials == nil {
		return nil
	}
	r.cache.room.touch(t.log.questions[t.question].item, 0)
	return n
}

// answersTo adds the question if need be, and returns nil if there is no room for it.
func (l *log) answersTo(room *room, question digest.ID) *answers {
	if a := l.questions[question]; a != nil {
		return a
	}
	a := &answers{}
	a.item = room.add(l.owner, partials, partials, 0, func() {
		for _, p := range a.partials {
			room.remove(p.item)
		}
		a.partials = nil
		delete(l.questions, question)
	})
	if a.item == nil {
		return nil
	}
	l.questions[question] = a
	return a
}

func (a *answers) place(p *partial) (int, bool) {
	return slices.BinarySearchFunc(a.partials, p, func(a, b *partial) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(b.To, a.To))
	})
}

// add takes the place of a partial of the same offsets. It reports false if there is no room.
func (a *answers) add(room *room, p *partial, queue kind) bool {
	forget := func() {
		if i, found := a.place(p); found {
			room.remove(a.partials[i].item)
			a.partials = slices.Delete(a.partials, i, i+1)
		}
	}
	forget()
	room.touch(a.item, 0)
	size := p.state.Size() + int64(unsafe.Sizeof(*p)) + memory.SizeOf(p.times)
	p.item = room.add(a.item.owner, partials, queue, size, forget)
	if p.item == nil || a.item.place == nil {
		room.remove(p.item)
		return false
	}
	i, _ := a.place(p)
	a.partials = slices.Insert(a.partials, i, p)
	return true
}
