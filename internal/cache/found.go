package cache

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/table"
)

// found is what a range had for a read at one moment. Nothing that it points to changes.
type found struct {
	extent
	outline
	// sound says that decoding the range is known to give these rows, and to do nothing else.
	sound   bool
	places  *places
	columns []foundColumn // as wanted
}

type foundColumn struct {
	summary *summary
	values  *packed
	filter  *filter
	// entry is where they are kept. It needs the cache's mutex.
	entry *column
}

// isSound reports that a reading, which may be nil, has had all that could fail or teach.
func isSound(rd *reading, id *table.Identity) bool {
	return rd != nil && (id.Complete == 0 || rd.columns[id.Complete] != nil) &&
		!slices.ContainsFunc(id.Columns, func(c table.ColumnID) bool { return !c.Sure && rd.columns[c.ID] == nil })
}

// find counts as a use of what it finds. It needs the cache's mutex.
func (r *Read) find(rg *logRange, id *table.Identity) *found {
	rd := rg.readings[0]
	if irregular := rg.readings[id.Irregular]; irregular != nil || rd != nil && rd.tombstones && id.MarksTombstones {
		rd = irregular
	}
	f := &found{extent: rg.extent, sound: isSound(rd, id), columns: make([]foundColumn, len(id.Columns))}
	if rd == nil {
		return f
	}
	f.outline, f.places = rd.outline, rd.places.value
	var valueBytes, filterBytes int64
	for i, c := range id.Columns {
		if entry := rd.columns[c.ID]; entry != nil {
			f.columns[i] = foundColumn{entry.summary, entry.values.value, entry.filter.value, entry}
			valueBytes, filterBytes = valueBytes+entry.values.size(), filterBytes+entry.filter.size()
		}
	}
	room := &r.cache.room
	room.touch(rg.item, 0)
	room.touch(rd.places.item, r.overWindow(rd.places.size(), rg.extent))
	for _, c := range f.columns {
		if c.entry != nil {
			room.touch(c.entry.values.item, r.overWindow(valueBytes, rg.extent))
			room.touch(c.entry.filter.item, r.overWindow(filterBytes, rg.extent))
		}
	}
	return f
}

// overWindow scales the bytes that are kept of an extent up to the whole window. A short
// extent counts as longer, since most of its bytes do not grow with it.
func (r *Read) overWindow(bytes int64, e extent) float64 {
	offsets := float64(e.To - e.From)
	if e.bytes < rangeBytes/8 {
		offsets = max(offsets, rangeMessages/2)
	}
	return float64(bytes) * max(1, r.offsets/offsets)
}

// hasRows reports that the rows can be made without a fetch.
func (f *found) hasRows(id *table.Identity) bool {
	for i, c := range id.Columns {
		if c.ID != 0 && f.columns[i].values == nil {
			return false
		}
	}
	return f.places != nil
}

// judge tells which rows pass all the tests, by the summaries.
func (f *found) judge(tests []test) narrow.Verdict {
	verdict := narrow.Always
	for _, t := range tests {
		verdict = min(verdict, f.columns[t.slot].summary.judge(t))
	}
	return verdict
}

// sift returns, in order, rows among which are all that pass the tests. It reports false if
// it cannot get them down to most. thorough lets it look at each value, for want of a filter.
func (r *Read) sift(t *track, f *found, most int, thorough bool) (rows []int, ok bool) {
	for _, test := range r.tests {
		if test.hashes == nil {
			continue
		}
		if filter := r.filterOf(t, f, test.slot, thorough); filter != nil {
			if rows, ok := filter.find(test.hashes, most); ok {
				return rows, true
			}
		}
	}
	var holds []func(row int) bool
	for _, test := range r.tests {
		c := f.columns[test.slot]
		if thorough && c.values != nil && c.summary.judge(test) == narrow.Maybe {
			holds = append(holds, c.values.matcher(test, f.rows))
		}
	}
	for row := 0; holds != nil && row < f.rows && len(rows) <= most; row++ {
		if !slices.ContainsFunc(holds, func(holds func(int) bool) bool { return !holds(row) }) {
			rows = append(rows, row)
		}
	}
	return rows, holds != nil && len(rows) <= most
}

// filterOf returns a column's filter, or nil. It makes one of the values if that is worth it.
func (r *Read) filterOf(t *track, f *found, slot int, worthMaking bool) *filter {
	c := f.columns[slot]
	if c.filter != nil || c.values == nil || !worthMaking {
		return c.filter
	}
	var all batch.Vector
	c.values.unpack(&all, 0, f.rows)
	made := newFilter(appendHashes(nil, &all))
	r.cache.mu.Lock()
	defer r.cache.mu.Unlock()
	if c.entry.values.value != nil {
		c.entry.filter.fill(r.spaceFor(t, filters, made.size(), f.extent), made, made.size())
	}
	return made
}

// matcher returns what reports false for a row that fails a test.
func (p *packed) matcher(t test, rows int) func(row int) bool {
	var all batch.Vector
	p.unpack(&all, 0, rows)
	matches := t.Matcher()
	holds := func(row int) bool { return matches(all.Value(row)) }
	if p.dictionary != nil {
		codes, verdicts := expand([]int32(nil), &p.numbers, 0, rows), slices.Repeat([]narrow.Verdict{narrow.Maybe}, p.dictionary.len())
		holds = func(row int) bool {
			verdict := &verdicts[codes[row]]
			if *verdict == narrow.Maybe {
				*verdict = narrow.Never
				if matches(all.Value(row)) {
					*verdict = narrow.Always
				}
			}
			return *verdict == narrow.Always
		}
	}
	return func(row int) bool {
		if all.Nulls[row] {
			return t.takesNulls
		}
		return holds(row)
	}
}
