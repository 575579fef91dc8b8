package table

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/memory"
)

// Rows is a batch of a chunk's rows. Its memory serves the next batch too.
type Rows struct {
	batch.Batch
	// Offsets and Indexes give each row's message, and its place in the message.
	Offsets []int64
	Indexes []int32
	// Unfinished says that the last row's message goes on in the next batch.
	Unfinished bool
	// Next is the offset after the last message that has no rows still to come.
	Next int64
	// Fingerprint stands for the way that messages were split into rows.
	Fingerprint string
	// Skipped counts the bad messages left out.
	Skipped int

	// The rest is set only if the read is Identified. Identity is how the rows were made, and
	// is nil if decoding their messages again may give others, or do more.
	Identity              *Identity
	Irregular, Tombstones bool
	Times                 Times
	// NoMessage says that there was nothing to decode, and so no Identity.
	NoMessage bool
}

// Times sums up the timestamps of some rows, in Unix milliseconds.
type Times struct {
	Earliest, Latest int64
	Some, Lacking    bool // some rows have a time, and some have none
}

func (t *Times) add(millis int64) {
	switch {
	case millis == noTime:
		t.Lacking = true
	case t.Some:
		t.Earliest, t.Latest = min(t.Earliest, millis), max(t.Latest, millis)
	default:
		t.Earliest, t.Latest, t.Some = millis, millis, true
	}
}

// Capacity returns the bytes that r keeps from the collector.
func (r *Rows) Capacity() int64 {
	return batch.Capacity(r.Cols) + memory.SizeOf(r.Offsets) + memory.SizeOf(r.Indexes)
}

// Want says what to decode.
type Want struct {
	Columns []int
	// Follows says that the statement can go on with other types. A message that changes a
	// wanted column then ends the read with a *Change, or is noted in Survey if that is set.
	// Without Follows such a message is bad.
	Follows bool
	Survey  *Survey
	// TakesNewFields makes a new field a change too, and AssumesBlank any first message.
	TakesNewFields, AssumesBlank bool
	// Searches passes over bad messages, in a Survey that only looks for columns.
	Searches bool
	// OnNewField, if set, hears of a field that the table lacks and does not take. An error
	// from it ends the read before that message. It may be called more than once.
	OnNewField func(topic, field string) error
	// RowForEmpty gives a message that has no row, such as [] or one that is skipped
	// as bad, one row of NULL fields. Its _row is -1, and so is that of a tombstone.
	RowForEmpty bool
	// Identified asks for what a cache must know of the Rows.
	Identified bool
	// Memory is charged for what the decoder holds, which leaves out the Rows.
	Memory *memory.Account
}

// Decoder turns chunks into batches of a bounded size, however many columns there
// are and however many rows a message has. It serves one goroutine.
type Decoder struct {
	table      *Table
	want       Want
	batchBytes int
	meter      memory.Meter
	buffer     records.Buffer
	topics     map[string]*topicDecoder
	// sought has the fields that a topic has been sampled again for.
	sought map[topicField]bool
	// latest made the last batch. The other topics hold too little memory to count.
	latest *topicDecoder
	bulk   bulk

	// The open chunk, its messages that are still to decode, and what follows them.
	chunk      *records.Chunk
	unsplit    bool // it has batches left, from nextBatch on
	nextBatch  int
	messages   []records.Message
	unreadable error
	// from is the offset of the first message to decode.
	from int64
}

type topicField struct{ topic, field string }

var decoding = &memory.Use{For: "to decode its messages", Hint: "raise MaxMemory, or select fewer columns"}

// NewDecoder returns a decoder of the wanted columns.
func (t *Table) NewDecoder(want Want) *Decoder {
	return &Decoder{
		table: t, want: want, meter: want.Memory.Working(decoding),
		topics: map[string]*topicDecoder{}, sought: map[topicField]bool{},
	}
}

// Open turns to a chunk's messages from an offset on.
func (d *Decoder) Open(chunk *records.Chunk, from int64) {
	d.from = from
	d.chunk, d.unsplit, d.nextBatch, d.messages, d.unreadable = chunk, true, 0, nil, nil
	d.bulk.reset()
}

// More reports that the open chunk has another batch, which may be empty.
func (d *Decoder) More() bool { return d.chunk != nil }

// Close gives the decoder's memory back.
func (d *Decoder) Close() { d.meter.Note(0) }

// Next fills out with the open chunk's next batch. An error ends the chunk, and
// out then holds the rows before the message at fault.
func (d *Decoder) Next(ctx context.Context, out *Rows) error {
	d.Prepare(out)
	err := d.decodeBatch(ctx, out)
	midway := d.bulk.message != nil || len(d.messages) > 0
	if d.latest != nil && d.oversized(d.latest.capacity()) {
		d.latest.shrink()
	}
	if !midway && d.oversized(d.buffer.Capacity()/2) {
		d.buffer, d.messages = records.Buffer{}, nil
	}
	if err == nil {
		err = d.charge()
	}
	if err == nil && (midway || d.unsplit) {
		return nil
	}
	out.Next, err = d.chunk.Next, cmp.Or(err, d.unreadable)
	if change, ok := errors.AsType[*Change](err); ok {
		out.Next = change.Offset
	}
	d.chunk, d.messages = nil, nil
	d.bulk.reset()
	return err
}

// CountRows returns how many rows a chunk has before any fault.
func (d *Decoder) CountRows(ctx context.Context, chunk *records.Chunk) (rows int) {
	var out Rows
	d.Open(chunk, chunk.From)
	for d.More() {
		_ = d.Next(ctx, &out) // an error ends the chunk
		rows += out.Len
	}
	return rows
}

// oversized reports memory that is not worth keeping for the next batch. One large
// message leaves such, and so does a wide table, where each vector keeps the most
// room that it ever needed.
func (d *Decoder) oversized(capacity int64) bool { return capacity > 4*int64(d.batchBytes) }

// Prepare empties out, and gives it the wanted columns.
func (d *Decoder) Prepare(out *Rows) {
	d.batchBytes = d.want.Memory.BatchBytes()
	if d.oversized(out.Capacity()) {
		*out = Rows{}
	}
	out.Cols = slices.Grow(out.Cols[:0], len(d.want.Columns))[:len(d.want.Columns)]
	for i, column := range d.want.Columns {
		out.Cols[i].Reset(d.table.Columns[column].Type)
	}
	*out = Rows{Batch: batch.Batch{Cols: out.Cols}, Offsets: out.Offsets[:0], Indexes: out.Indexes[:0], Next: d.from}
}

func (d *Decoder) decodeBatch(ctx context.Context, out *Rows) error {
	if d.bulk.message != nil {
		d.latest.continueBulk(ctx, out)
		return d.finishBatch(out, nil)
	}
	if len(d.messages) == 0 {
		if err := d.split(); err != nil || len(d.messages) == 0 {
			out.NoMessage = true
			return err
		}
	}
	for stale := false; ; stale = true {
		td, err := d.forChunk(ctx, stale)
		if err != nil {
			return err
		}
		if d.latest != nil && d.latest != td && len(d.topics) > fewTopics {
			d.latest.shrink()
		}
		d.latest = td
		out.Offsets, out.Indexes, out.Skipped = out.Offsets[:0], out.Indexes[:0], 0
		used, stopped := td.decodeMessages(ctx, d.messages, out)
		if errors.Is(stopped, errTaught) {
			stopped = nil
		}
		if !errors.Is(stopped, errStale) {
			d.messages = d.messages[used:]
			return d.finishBatch(out, stopped)
		}
	}
}

// fewTopics may each keep their vectors while another topic is decoded.
const fewTopics = 2

// split takes the next of the chunk's messages out of their batches.
func (d *Decoder) split() error {
	var refused error
	d.buffer.Ask = func(bytes int64) error {
		refused = d.meter.Set(d.heldBesidesBuffer() + bytes)
		return refused
	}
	d.messages, d.nextBatch, d.unreadable = d.chunk.MessagesFrom(&d.buffer, d.nextBatch, d.batchBytes)
	d.unsplit = d.nextBatch > 0
	for len(d.messages) > 0 && d.messages[0].Offset < d.from {
		d.messages = d.messages[1:]
	}
	if refused != nil {
		d.unreadable = refused
	}
	return d.charge()
}

func (d *Decoder) finishBatch(out *Rows, stopped error) error {
	td := d.latest
	var err error
	if d.want.Survey.Change() == nil && !d.want.Searches {
		err = td.assemble(d.chunk.TP, out)
		td.identify(out)
	} else {
		d.bulk.reset()
	}
	// They point into the buffer, and would keep an old one in memory.
	clear(td.kept)
	td.current = nil
	if err != nil {
		return err
	}
	out.Fingerprint, out.Unfinished = td.fingerprint(), d.bulk.message != nil
	return stopped
}

func (d *Decoder) charge() error { return d.meter.Set(d.heldBesidesBuffer() + d.buffer.Capacity()) }

func (d *Decoder) heldBesidesBuffer() int64 {
	size := memory.SizeOf(d.bulk.cells)
	if d.latest != nil {
		size += d.latest.capacity()
	}
	return size
}
