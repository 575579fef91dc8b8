package cache

import (
	"github.com/kafkasql/kafkasql/internal/digest"
	"github.com/kafkasql/kafkasql/internal/table"
)

// keep adds what a whole range has shown to its log.
func (r *Read) keep(t *track, e extent, s *sealed) {
	// A consumer that polls would leave ever more short ranges, which it never reads again.
	const manyRanges = 64
	r.cache.mu.Lock()
	defer r.cache.mu.Unlock()
	if r.need.Question == nil && len(t.log.ranges) >= manyRanges && e.messages < rangeMessages/8 && e.bytes < rangeBytes/8 {
		if known, _ := t.log.at(e.From); known == nil {
			return
		}
	}
	rg := t.log.rangeFor(&r.cache.room, e, r.need.Spec.Since)
	if rg == nil {
		return
	}
	rd := rg.add(&r.cache.room, s)
	if rd == nil {
		return
	}
	r.fill(t, rd, e, s)
	// Making room for its own parts may have evicted the range.
	if !rg.kept() {
		t.log.forget(&r.cache.room, rg)
	}
}

// fill keeps the parts of a reading that are evicted one by one.
func (r *Read) fill(t *track, rd *reading, e extent, s *sealed) {
	var valueBytes, filterBytes int64
	for _, c := range s.columns {
		valueBytes, filterBytes = valueBytes+c.values.size(), filterBytes+c.filter.size()
	}
	if s.places != nil {
		rd.places.fill(r.spaceFor(t, filters, s.places.size(), e), s.places, s.places.size())
	}
	for _, c := range s.columns {
		entry := rd.columns[c.id]
		if c.filter != nil {
			entry.filter.fill(r.spaceFor(t, filters, filterBytes, e), c.filter, c.filter.size())
		}
		if c.values != nil && !entry.values.fill(r.spaceFor(t, columns, valueBytes, e), c.values, c.values.size()) {
			r.full.Store(true)
		}
	}
}

// spaceFor takes the bytes of a kind that the read keeps of an extent.
func (r *Read) spaceFor(t *track, k kind, bytes int64, e extent) space {
	room := &r.cache.room
	return space{room, t.log.owner, k, room.queueFor(k, r.overWindow(bytes, e))}
}

// add notes the columns that have been decoded, with their summaries. It returns nil if the
// rows are not those of an earlier read, which an Identity that leaves something out would cause.
func (rg *logRange) add(room *room, s *sealed) *reading {
	const entryBytes = 96
	var more int64
	rd := rg.readings[s.variant]
	if rd == nil {
		rd = &reading{outline: s.outline, columns: map[digest.ID]*column{}}
		rg.readings[s.variant], more = rd, itemBytes
	}
	if rd.outline != s.outline {
		return nil
	}
	note := func(id digest.ID, summary *summary) {
		if id != 0 && rd.columns[id] == nil {
			rd.columns[id], more = &column{summary: summary}, more+entryBytes+summary.size()
		}
	}
	for _, c := range s.columns {
		note(c.id, c.summary)
	}
	note(table.TimestampID, s.times)
	note(s.complete, nil)
	room.grow(rg.item, more)
	return rd
}
