package cache

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/digest"
	"github.com/kafkasql/kafkasql/internal/table"
)

// recording is a range whose chunks are being handed out.
type recording struct {
	extent
	// end is that of the range which the cache has there. A new one may end sooner.
	end   int64
	isNew bool
	own   *draft // may be nil
	// forOthers has a draft for each of others, which have no Piece.
	forOthers []*draft
	others    []Other
}

// record gives a fetched chunk its place in a range. A new range ends with the fetch at the
// latest, so that few are open at once however many partitions there are.
func (r *Read) record(k *Ticket, followed bool) {
	t := k.track
	if t.recording != nil && t.recording.To != k.From {
		t.abandon()
	}
	if t.recording == nil {
		t.recording = r.startRecording(t, k.From)
	}
	rec := t.recording
	rec.extend(k.extent)
	if k.legacy || rec.To > rec.end {
		t.abandon()
		return
	}
	last := rec.To == rec.end || rec.isNew && (!followed || rec.messages >= rangeMessages || rec.bytes >= rangeBytes)
	k.EndsRange = last
	k.Piece, k.Others = rec.own.newPiece(rec.extent, last), slices.Clone(rec.others)
	for i, d := range rec.forOthers {
		k.Others[i].Piece = d.newPiece(rec.extent, last)
	}
	if last {
		t.recording = nil
	}
}

func (t *track) abandon() {
	t.recording.own.abandon()
	for _, d := range t.recording.forOthers {
		d.abandon()
	}
	t.recording = nil
}

func (r *Read) startRecording(t *track, from int64) *recording {
	r.cache.mu.Lock()
	defer r.cache.mu.Unlock()
	rg, next := t.log.at(from)
	rec := &recording{extent: emptyAt(from), isNew: rg == nil, end: next}
	readAgain := r.cache.Eager || rg != nil && rg.firstRead != r.need.Spec.Since
	plans := r.columnPlans(readAgain)
	if rg != nil {
		rec.end = rg.To
		if rg.From != from || rg.To > t.To {
			return rec
		}
		for i, c := range r.find(rg, t.identity).columns {
			plans[i] = columnPlan{values: plans[i].values && c.values == nil, filter: plans[i].filter && c.filter == nil}
		}
	}
	rec.own = &draft{read: r, track: t, plans: plans, readAgain: readAgain}
	rec.others = r.othersWant()
	for _, other := range rec.others {
		all := slices.Repeat([]columnPlan{{values: true}}, len(other.Columns))
		rec.forOthers = append(rec.forOthers, &draft{read: r, track: t, plans: all, forOthers: true, readAgain: true})
	}
	return rec
}

// columnPlan says what to keep of a column, besides its summary.
type columnPlan struct{ values, filter bool }

// columnPlans keeps of a look-up with * only the columns that it looks in, as the rest is
// most of each message, and is wanted for a few rows.
func (r *Read) columnPlans(readAgain bool) []columnPlan {
	looksUp := r.need.Question == nil && slices.ContainsFunc(r.tests, func(t test) bool { return t.hashes != nil }) && r.need.Want.OnNewField != nil
	plans := slices.Repeat([]columnPlan{{values: !looksUp}}, len(r.need.Want.Columns))
	for _, t := range r.tests {
		plans[t.slot] = columnPlan{values: true, filter: plans[t.slot].filter || t.hashes != nil}
	}
	for i := range plans {
		plans[i].values = plans[i].values && readAgain && !r.full.Load()
	}
	return plans
}

// keep adds what a whole range has shown to its log.
func (r *Read) keep(t *track, e extent, s *sealed) {
	// A consumer that polls would leave ever more short ranges, which it never reads again.
	const manyRanges = 64
	c := r.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	room, owner := &c.room, t.log.owner
	if r.need.Question == nil && len(t.log.ranges) >= manyRanges && e.messages < rangeMessages/8 && e.bytes < rangeBytes/8 {
		if known, _ := t.log.at(e.From); known == nil {
			return
		}
	}
	rg := t.log.rangeFor(room, e, r.need.Spec.Since)
	if rg == nil {
		return
	}
	rd := rg.add(room, s)
	if rd == nil {
		return
	}
	// Whatever is added may evict the range itself, and what comes after must then not be kept.
	var valueBytes, filterBytes int64
	for _, column := range s.columns {
		valueBytes, filterBytes = valueBytes+column.values.size(), filterBytes+column.filter.size()
	}
	if s.places != nil && rg.kept() {
		rd.places.fill(room, owner, filters, room.queueFor(filters, r.overWindow(s.places.size(), e)), s.places, s.places.size())
	}
	for _, column := range s.columns {
		entry := rd.columns[column.id]
		if column.filter != nil && rg.kept() {
			entry.filter.fill(room, owner, filters, room.queueFor(filters, r.overWindow(filterBytes, e)), column.filter, column.filter.size())
		}
		if column.values == nil || !rg.kept() {
			continue
		}
		if !entry.values.fill(room, owner, columns, room.queueFor(columns, r.overWindow(valueBytes, e)), column.values, column.values.size()) {
			r.full.Store(true)
		}
	}
	if !rg.kept() {
		t.log.forget(room, rg)
	}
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
