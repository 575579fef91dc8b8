package cache

import (
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/narrow"
)

// note is what a leg is for. A known leg with neither rows nor partials has no row that is needed.
type note struct {
	// unseen is set for a leg that is fetched whole, and so is worth recording.
	unseen bool

	extent
	skipped int
	// rows has the leg's rows from first up to end.
	rows       *found
	first, end int
	partials   []*partial
}

var unseen = &note{unseen: true}

func knownLeg(n *note) fetch.Leg {
	leg := fetch.Leg{Span: n.Span, Known: true, Messages: n.messages, Bytes: n.bytes, Note: n}
	for _, p := range n.partials {
		leg.Holds += p.state.Size()
	}
	if n.rows != nil {
		for _, c := range n.rows.columns {
			leg.Holds += c.values.size()
		}
	}
	return leg
}

// Legs takes, best first: partials, summaries, filters, columns, and else the broker.
func (r *Read) Legs(tp kafka.TP, span kafka.Span) []fetch.Leg {
	if r.off.Load() {
		return nil
	}
	return r.legs(r.tracks[tp], span)
}

func (r *Read) legs(t *track, span kafka.Span) []fetch.Leg {
	leg, f := r.firstLeg(t, span)
	if f == nil {
		return []fetch.Leg{leg}
	}
	// Each match may cost a batch, and an aggregate that fetches whole ranges has partials next time.
	most := f.rows / 32
	if r.need.Question != nil {
		most = f.rows / 512
	}
	most = max(most, min(f.rows/2, 4))
	hasRows := f.hasRows(t.identity)
	// An executor is quicker than a test, and a filter quicker than either.
	rows, sifted := r.sift(t, f, most, !hasRows)
	switch {
	case sifted && len(rows) == 0:
		return []fetch.Leg{knownLeg(&note{extent: f.part(leg.Span), skipped: f.skipped})}
	case hasRows:
		return []fetch.Leg{f.legOfRows(leg.Span)}
	case sifted && f.places != nil && f.skipped == 0:
		return f.legsAround(rows, leg.Span)
	}
	return []fetch.Leg{leg}
}

// firstLeg is as far as summaries and partials go. If the rest of what is known of its range may
// spare a leg its fetch, that comes with it.
func (r *Read) firstLeg(t *track, span kafka.Span) (fetch.Leg, *found) {
	r.cache.mu.Lock()
	defer r.cache.mu.Unlock()
	if span.From < t.fetchTo {
		return fetch.Leg{Span: kafka.Span{From: span.From, To: t.fetchTo}, Note: unseen}, nil
	}
	if n := r.partialsAt(t, span); n != nil {
		return knownLeg(n), nil
	}
	rg, next := t.log.at(span.From)
	if rg != nil {
		next = rg.To
	}
	leg := fetch.Leg{Span: kafka.Span{From: span.From, To: r.nextPartial(t, span, min(next, span.To))}, Note: unseen}
	if rg == nil {
		return leg, nil
	}
	f, part := r.find(rg, t.identity), rg.part(leg.Span)
	leg.Bytes = part.bytes
	switch {
	// It is not known where in a range the skipped messages are.
	case !f.sound, f.skipped > 0 && leg.Span != f.Span:
		return leg, nil
	case f.rows == 0 || f.judge(r.tests) == narrow.Never:
		return knownLeg(&note{extent: part, skipped: f.skipped}), nil
	}
	return leg, f
}

func (f *found) legOfRows(span kafka.Span) fetch.Leg {
	n := &note{extent: f.part(span), skipped: f.skipped, rows: f, end: f.rows}
	if span != f.Span {
		n.first, n.end = f.places.rowAt(f.rows, span.From), f.places.rowAt(f.rows, span.To)
	}
	if int64(f.rows) == f.messages {
		n.messages = int64(n.end - n.first)
	}
	return knownLeg(n)
}

// legsAround fetches the messages of some rows, and leaves out the others.
func (f *found) legsAround(rows []int, span kafka.Span) (legs []fetch.Leg) {
	// Each leg unpacks its batches again, so many matches in one batch must be one leg.
	near := int64(8)
	if int64(len(rows)) > 4*f.batches {
		near = max(near, (f.To-f.From)/max(f.batches, 1))
	}
	at := span.From
	leaveOut := func(to int64) {
		if at < to {
			legs = append(legs, knownLeg(&note{extent: f.part(kafka.Span{From: at, To: to})}))
		}
	}
	for _, row := range rows {
		offset := f.places.offsets.at(row)
		if offset < at || offset >= span.To {
			continue
		}
		if len(legs) == 0 || offset-at > near {
			leaveOut(offset)
			legs = append(legs, fetch.Leg{Span: kafka.Span{From: offset}})
		}
		last := &legs[len(legs)-1]
		last.To, at = offset+1, offset+1
		last.Bytes = f.part(last.Span).bytes + 1
	}
	leaveOut(span.To)
	return legs
}

// keepFirstChunkWhole has a stream fetch the start of its window, unless all that its first chunk
// would hold is sound. A message there that changes a column does so before any row is handed
// over, which it would not if cached rows went ahead of it. It needs the cache's mutex.
func (r *Read) keepFirstChunkWhole(t *track) {
	head, sound, parts := emptyAt(t.From), true, 0
	var within []*logRange
	for ; head.To < t.To && head.messages < records.ChunkMessages && head.bytes < records.ChunkBytes; parts++ {
		rg, next := t.log.at(head.To)
		if rg == nil {
			sound = false
			head.extend(extent{Span: kafka.Span{To: min(next, t.To)}, messages: min(next, t.To) - head.To})
			continue
		}
		sound = sound && r.find(rg, t.identity).sound
		if rg.From >= t.From && rg.To <= t.To && rg.messages < records.ChunkMessages {
			within = append(within, rg)
		}
		head.extend(rg.part(kafka.Span{From: head.To, To: min(rg.To, t.To)}))
	}
	if sound || parts < 2 {
		return
	}
	t.fetchTo = head.To
	// They make way for one range.
	for _, rg := range within {
		r.cache.room.remove(rg.item)
		t.log.forget(&r.cache.room, rg)
	}
}
