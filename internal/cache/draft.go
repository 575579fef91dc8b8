package cache

import (
	"cmp"
	"slices"
	"sync"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/digest"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/table"
)

// draft gathers what the workers make of the chunks of one range. The last of them seals it.
type draft struct {
	read      *Read
	track     *track
	plans     []columnPlan
	forOthers bool
	// readAgain says that the range counts as read a second time, and so is worth its columns.
	readAgain bool

	mu              sync.Mutex
	extent          extent
	pieces          []*Piece
	pending         int
	closed, spoiled bool
}

// Piece is one chunk's part of a range. It serves one goroutine, and a nil one does nothing.
type Piece struct {
	draft     *draft
	identity  *table.Identity
	irregular bool
	spoiled   bool
	outline
	times     summary
	summaries []summary
	// copied is nil once it has been given up for its size.
	copied *copied
	bytes  int64
}

// copied is what is kept of some rows until they are packed.
type copied struct {
	offsets []int64
	indexes []int32
	values  []batch.Vector
	hashes  [][]uint32
}

var copies = sync.Pool{New: func() any { return new(copied) }}

func newCopied(columns int) *copied {
	c := copies.Get().(*copied)
	*c = copied{c.offsets[:0], c.indexes[:0], resized(c.values, columns), resized(c.hashes, columns)}
	for i := range columns {
		c.values[i].Reset(batch.Unknown)
		c.hashes[i] = c.hashes[i][:0]
	}
	return c
}

// recycle leaves a large one to the collector.
func (c *copied) recycle() {
	const mostReused = 2 << 20
	if c != nil && batch.Capacity(c.values)+memory.SizeOf(c.offsets) < mostReused {
		copies.Put(c)
	}
}

// holdDrafted counts bytes that wait to be packed, and reports false if all reads together have
// too many. A range then gets only its summaries.
func (r *Read) holdDrafted(more int64) bool {
	const least, most = 4 << 20, 64 << 20
	c := r.cache
	r.drafted.Add(more)
	all := c.drafted.Add(more)
	if r.closed.Load() {
		c.drafted.Add(-r.drafted.Swap(0))
	}
	limit := c.room.limit.Load()
	return limit > 0 && all <= min(max(limit/4, least), most)
}

func appendVector(to, more *batch.Vector) {
	for _, end := range more.Ends {
		to.Ends = append(to.Ends, len(to.Data)+end)
	}
	to.Type, to.Nulls, to.Data = more.Type, append(to.Nulls, more.Nulls...), append(to.Data, more.Data...)
	to.Ints, to.Nanos, to.Floats = append(to.Ints, more.Ints...), append(to.Nanos, more.Nanos...), append(to.Floats, more.Floats...)
}

// newPiece takes the extent of the range so far. A nil draft gives nil.
func (d *draft) newPiece(e extent, last bool) *Piece {
	if d == nil {
		return nil
	}
	p := &Piece{draft: d, summaries: make([]summary, len(d.plans)), copied: newCopied(len(d.plans))}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.extent, d.closed, d.pieces, d.pending = e, last, append(d.pieces, p), d.pending+1
	return p
}

// Add takes each batch of the chunk.
func (p *Piece) Add(rows *table.Rows) {
	switch {
	case p == nil || p.spoiled || rows.NoMessage:
		return
	case rows.Identity == nil || p.identity != nil && p.identity.Batch != rows.Identity.Batch:
		p.spoiled = true
		return
	}
	p.identity, p.irregular = rows.Identity, p.irregular || rows.Irregular
	p.add(outline{rows.Len, rows.Skipped, rows.Tombstones, rows.Fingerprint})
	p.times.addTimes(rows.Times)
	for i, c := range p.identity.Columns {
		if v := &rows.Cols[i]; c.ID != 0 && c.ID != table.TimestampID && hasSummary(v.Type) {
			p.summaries[i].add(v)
		}
	}
	if p.copied != nil {
		p.copy(rows)
	}
}

func (p *Piece) copy(rows *table.Rows) {
	const placeBytes, hashBytes = 12, 4
	c, bytes := p.copied, placeBytes*rows.Len
	c.offsets, c.indexes = append(c.offsets, rows.Offsets...), append(c.indexes, rows.Indexes...)
	for i, plan := range p.draft.plans {
		v := &rows.Cols[i]
		c.values[i].Type = v.Type
		if plan.values && p.identity.Columns[i].ID != 0 {
			appendVector(&c.values[i], v)
			bytes += v.Size()
		}
		if plan.filter {
			c.hashes[i] = appendHashes(c.hashes[i], v)
			bytes += hashBytes * rows.Len
		}
	}
	p.bytes += int64(bytes)
	if !p.draft.read.holdDrafted(int64(bytes)) {
		p.dropCopy()
	}
}

func (p *Piece) dropCopy() {
	p.copied.recycle()
	p.draft.read.holdDrafted(-p.bytes)
	p.copied, p.bytes = nil, 0
}

// Done follows the chunk's last batch, or an error.
func (p *Piece) Done(ok bool) {
	if p == nil {
		return
	}
	d := p.draft
	d.mu.Lock()
	d.pending, d.spoiled = d.pending-1, d.spoiled || p.spoiled || !ok
	complete := d.closed && d.pending == 0
	d.mu.Unlock()
	if complete {
		d.finish()
	}
}

func (d *draft) abandon() {
	if d == nil {
		return
	}
	d.mu.Lock()
	d.closed, d.spoiled = true, true
	complete := d.pending == 0
	d.mu.Unlock()
	if complete {
		d.finish()
	}
}

func (d *draft) finish() {
	if d.read.mayKeep(d.track) {
		if s := d.seal(); s != nil {
			d.read.keep(d.track, d.extent, s)
		}
	}
	for _, p := range d.pieces {
		p.dropCopy()
	}
}

// sealed is a reading of a range, ready to be kept.
type sealed struct {
	variant, complete digest.ID
	outline
	times   *summary
	places  *places // may be nil
	columns []sealedColumn
}

type sealedColumn struct {
	id digest.ID
	// Any of these may be nil.
	summary *summary
	values  *packed
	filter  *filter
}

// seal returns nil if the pieces do not make a reading.
func (d *draft) seal() *sealed {
	id := d.identity()
	if id == nil {
		return nil
	}
	s := &sealed{complete: id.Complete, times: new(summary)}
	for _, p := range d.pieces {
		s.add(p.outline)
		s.times.merge(&p.times)
		if p.irregular {
			s.variant = id.Irregular
		}
	}
	if d.forOthers && s.variant != 0 {
		return nil // none of them wants just these columns
	}
	all := d.joined()
	for i, c := range id.Columns {
		column := sealedColumn{id: c.ID, summary: d.summaryOf(i)}
		switch c.ID {
		case 0:
			continue
		case table.TimestampID:
			column.summary = s.times
		}
		if all != nil && d.plans[i].values {
			column.values = pack(&all.values[i])
		}
		if all != nil && d.plans[i].filter {
			column.filter = newFilter(all.hashes[i])
		}
		s.columns = append(s.columns, column)
	}
	if all != nil {
		s.places = d.placesOf(all)
		all.recycle()
	}
	return s
}

// identity returns nil unless all the rows were made in one way, and can be made so again.
func (d *draft) identity() (id *table.Identity) {
	for _, p := range d.pieces {
		if d.spoiled || id != nil && p.identity != nil && p.identity.Batch != id.Batch {
			return nil
		}
		id = cmp.Or(id, p.identity)
	}
	if id == nil && !d.spoiled && !d.forOthers {
		return d.track.identity // the range has only markers and aborted messages
	}
	return id
}

// summaryOf returns nil for a column of a type that has none.
func (d *draft) summaryOf(slot int) *summary {
	var s summary
	for _, p := range d.pieces {
		s.merge(&p.summaries[slot])
	}
	if !s.some && !s.nulls {
		return nil
	}
	return &s
}

// joined returns nil if a piece has given up its copy.
func (d *draft) joined() *copied {
	if slices.ContainsFunc(d.pieces, func(p *Piece) bool { return p.copied == nil }) {
		return nil
	}
	all := newCopied(len(d.plans))
	for _, p := range d.pieces {
		all.offsets, all.indexes = append(all.offsets, p.copied.offsets...), append(all.indexes, p.copied.indexes...)
		for i := 0; i < len(d.plans) && p.rows > 0; i++ {
			appendVector(&all.values[i], &p.copied.values[i])
			all.hashes[i] = append(all.hashes[i], p.copied.hashes[i]...)
		}
	}
	return all
}

// placesOf returns nil if they would take room, and there is nothing to use them with.
func (d *draft) placesOf(all *copied) *places {
	var step int64
	if !slices.ContainsFunc(all.indexes, func(index int32) bool { return index > 0 }) {
		step = 1
	}
	p := &places{packInts(all.offsets, step, 1), packInts(all.indexes, 0, 1)}
	if p.offsets.size()+p.indexes.size() > 0 && !d.readAgain && !slices.ContainsFunc(d.plans, func(c columnPlan) bool { return c.filter }) {
		return nil
	}
	return p
}
