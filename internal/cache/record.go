package cache

import (
	"slices"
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
	// A key is likely to be looked up, but a long scan that may be the only one must stay small.
	const shortWindow = 2_000_000
	for i, column := range r.need.Want.Columns {
		isKey := r.need.Table.IsKey(column) && hasFilter(r.need.Table.Columns[column].Type)
		plans[i].filter = plans[i].filter || isKey && (readAgain || r.offsets <= shortWindow)
		plans[i].values = plans[i].values && readAgain && !r.full.Load()
	}
	return plans
}
