package cache

import (
	"sync/atomic"

	"github.com/kafkasql/kafkasql/internal/table"
)

// groupCount is how many groups, or rows to sort, a question makes of a partition's rows.
type groupCount uint8

const (
	neverAsked groupCount = iota
	fewGroups             // in one range
	manyGroups            // so that only a longRun is worth a partial
	tooManyGroups
)

// longRun is the most messages in a partial that is made of rows.
const longRun = 32 * rangeMessages

// partialPolicy decides whether making partials is worth a read's while.
type partialPolicy struct {
	givenUp atomic.Bool
	// firstBytes counts the partials of a question that is new, and may never come again.
	firstBytes atomic.Int64
}

// MakesPartial reports that the chunk's rows are best aggregated with a Tally.
func (k *Ticket) MakesPartial() bool {
	return k.hasRows() && k.track.question != 0 && k.track.groups != tooManyGroups && !k.read.givenUp.Load() && !k.read.off.Load()
}

// Tally is what a partial must know of the rows that it is made of. A nil one takes nothing in.
type Tally struct {
	read    *Read
	track   *track
	partial partial
	rows    int
	fetched bool
	spoiled bool
}

// NewTally starts with a ticket's chunk. It returns nil if no partial is to be made of that.
func (k *Ticket) NewTally() *Tally {
	if k == nil || len(k.note.partials) < fanIn && !k.MakesPartial() {
		return nil
	}
	t := &Tally{read: k.read, track: k.track, fetched: k.note.unseen}
	t.partial = partial{extent: emptyAt(k.From), times: make([]summary, len(k.read.sliding))}
	for _, p := range k.note.partials {
		t.partial.level, t.partial.skipped = p.level+1, k.note.skipped
		for i := range p.times {
			t.partial.times[i].merge(&p.times[i])
		}
	}
	return t
}

// Takes reports that a chunk can be the tally's next.
func (t *Tally) Takes(k *Ticket) bool {
	return t.partial.level == 0 && k.hasRows() && k.track == t.track && k.From == t.partial.To
}

// Cover adds the offsets of the next chunk.
func (t *Tally) Cover(k *Ticket) {
	if t != nil {
		t.partial.extend(k.extent)
		t.spoiled = t.spoiled || k.legacy
	}
}

// Add takes each batch of the chunks.
func (t *Tally) Add(rows *table.Rows) {
	if t == nil || rows.NoMessage {
		return
	}
	t.rows, t.partial.skipped = t.rows+rows.Len, t.partial.skipped+rows.Skipped
	if rows.Identity == nil || rows.Identity.Batch != t.track.identity.Batch {
		t.spoiled = true
		return
	}
	for i, test := range t.read.sliding {
		t.partial.times[i].add(&rows.Cols[test.slot])
	}
}

// GiveUp ends the making of partials for the read.
func (t *Tally) GiveUp() {
	t.spoiled = true
	t.read.givenUp.Store(true)
}

// Enough reports that more rows would gain little, given so many groups or rows to sort.
func (t *Tally) Enough(entries int) bool { return t.rows >= rangeMessages/2 && entries <= t.rows/16 }

// Keep offers the cache the state of the tally's rows.
func (t *Tally) Keep(state State, entries int) {
	r, p := t.read, new(t.partial)
	if t.spoiled || p.From == p.To || !r.mayKeep(t.track) {
		return
	}
	p.state, p.residual = state, r.residual(p.times)
	worth, groups := t.judge(entries, state.Size())
	r.cache.mu.Lock()
	defer r.cache.mu.Unlock()
	room := &r.cache.room
	a := t.track.log.answersTo(room, t.track.question)
	if a == nil {
		return
	}
	a.groups = max(a.groups, groups)
	if worth && !a.add(room, p, r.spaceFor(t.track, partials, state.Size(), p.extent).queue) {
		r.givenUp.Store(true)
	}
}

// judge tells whether a partial is worth keeping, and what it shows of its question.
func (t *Tally) judge(entries int, bytes int64) (worth bool, groups groupCount) {
	const few, mostFirstBytes = 256, 8 << 20
	r, before := t.read, t.track.groups
	switch {
	case t.partial.level > 0:
		return true, before
	case before >= manyGroups:
		// Merging a group costs about as much as aggregating two rows from columns, and far
		// less than fetching one.
		worth = entries <= max(few, t.rows/3) || t.fetched && r.full.Load()
		long := t.rows >= longRun/2 || 2*(t.partial.To-t.partial.From) > t.track.To-t.track.From
		if !worth && long && !t.fetched {
			return false, tooManyGroups
		}
		return worth, before
	}
	worth, groups = entries <= max(few, t.rows/4), fewGroups
	if !worth && t.rows >= rangeMessages/4 {
		groups = manyGroups
	}
	// Beside rows that cost so little, partials that are never used again would show.
	costly := !t.fetched && entries > max(few, t.rows/32) || r.firstBytes.Add(bytes) > mostFirstBytes
	if groups == manyGroups || before == neverAsked && costly {
		r.givenUp.Store(true)
	}
	return worth, groups
}
