package cache

import (
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/table"
)

// A range ends at about so many messages, or bytes as fetched. Smaller ones would leave out
// more exactly, but have longer dictionaries and more partials to merge.
const (
	rangeMessages = 8192
	rangeBytes    = 2 << 20
)

// Ticket tells a worker what to do about a chunk, besides decoding it or in place of that.
type Ticket struct {
	extent
	read   *Read
	track  *track
	note   *note
	legacy bool

	// GoesOn says that the next chunk is at hand, and may belong in the same partial.
	GoesOn, EndsRange bool
	// Piece, if set, is to be given the chunk's rows.
	Piece *Piece
	// Others is what other reads wait for of the chunk.
	Others []Other
}

// Other is a Piece that is to be given some columns of a table.
type Other struct {
	Table   *table.Table
	Columns []int
	Piece   *Piece
}

// Bytes is about what fetching the chunk takes. A nil ticket does not know.
func (k *Ticket) Bytes() int64 {
	if k == nil {
		return 0
	}
	return k.bytes
}

// TicketOf returns nil for a chunk that is only to be decoded.
func TicketOf(chunk *records.Chunk) *Ticket {
	k, _ := chunk.Note.(*Ticket)
	return k
}

// Take gives a chunk its ticket. It is called for each, in the order of the read.
func (r *Read) Take(chunk *records.Chunk) {
	n, _ := chunk.Note.(*note)
	if n == nil {
		return
	}
	t := r.tracks[chunk.TP]
	k := &Ticket{extent: n.extent, read: r, track: t, note: n, legacy: chunk.Legacy(), EndsRange: true}
	chunk.Note = k
	if n.unseen {
		k.extent = extent{kafka.Span{From: chunk.From, To: chunk.Next}, chunk.Count(), int64(chunk.Bytes), int64(chunk.Batches())}
		r.noteProgress()
	}
	if n.unseen && r.keeps && !r.off.Load() {
		r.record(k, chunk.Followed)
	}
	t.run += k.messages
	k.GoesOn = chunk.Followed && k.hasRows() && (!k.EndsRange || t.groups == manyGroups && t.run < longRun)
	if !k.GoesOn {
		t.run = 0
	}
}

// hasRows reports that a worker gets every row of the chunk.
func (k *Ticket) hasRows() bool { return k != nil && (k.note.unseen || k.note.rows != nil) }

// Known reports that the chunk was not fetched.
func (k *Ticket) Known() bool { return k != nil && !k.note.unseen }

// Partials returns the states that stand for the chunk, if any do, and the bad messages that they skipped.
func (k *Ticket) Partials() (states []State, skipped int) {
	if k == nil {
		return nil, 0
	}
	for _, p := range k.note.partials {
		states = append(states, p.state)
	}
	return states, k.note.skipped
}

// Rows gives the rows of a known chunk in batches. It serves one goroutine.
type Rows struct {
	ticket *Ticket // nil after the last batch
	next   int
}

// Rows starts at the first.
func (k *Ticket) Rows() Rows { return Rows{k, k.note.first} }

// More reports that there is another batch, which may be empty.
func (c *Rows) More() bool { return c.ticket != nil }

// Next fills out as the decoder would.
func (c *Rows) Next(decoder *table.Decoder, tp kafka.TP, batchBytes int, out *table.Rows) {
	// So many rows of a few columns, and what is computed of them, stay in a core's cache.
	const mostRows = 2048
	k, n, from := c.ticket, c.ticket.note, c.next
	decoder.Prepare(out)
	out.Identity, out.Next = k.track.identity, k.To
	if from == n.first {
		out.Skipped = n.skipped
	}
	if from == n.end {
		c.ticket = nil
		return
	}
	f, rowBytes := n.rows, 1
	for _, column := range f.columns {
		if column.values != nil {
			rowBytes += column.values.rowBytes
		}
	}
	batches := (n.end-from-1)/max(1, min(mostRows, batchBytes/rowBytes)) + 1
	c.next += (n.end - from) / batches
	out.Len, out.Fingerprint = c.next-from, f.fingerprint
	out.Offsets, out.Indexes = expand(out.Offsets, &f.places.offsets, from, c.next), expand(out.Indexes, &f.places.indexes, from, c.next)
	for i, column := range f.columns {
		if column.values == nil {
			decoder.FillPlace(tp, out, i)
		} else {
			column.values.unpack(&out.Cols[i], from, c.next)
		}
	}
	if c.next == n.end {
		c.ticket = nil
		return
	}
	out.Next = f.places.offsets.at(c.next)
	out.Unfinished = out.Next == out.Offsets[out.Len-1]
}
