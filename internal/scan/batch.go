package scan

import (
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/table"
)

var holdingRows = &memory.Use{For: "for the rows on their way", Hint: "raise MaxMemory, or select fewer or shorter columns"}

// Batch is a run of a result's rows. One that a Worker has filled comes from a
// single chunk, and knows the position after each row.
type Batch struct {
	Rows *batch.Batch // may be nil
	// Err follows the rows, and is io.EOF at the end.
	Err error
	// Last is set when no row can follow these.
	Last bool
	// Start and End are the positions around the batch, with the rows that WHERE
	// dropped from it. They are zero for computed rows, such as an aggregate's.
	Start, End kafka.Commit

	decoded table.Rows
	picked  []int32 // the decoded row for each of Rows; nil when all passed
	// borrowed is set when the next batch is computed from the same decoded rows.
	borrowed bool
	meter    memory.Meter
	// following, if not nil, gives the next batch of the same chunk.
	following chan *Batch
	// In a Stream, task is how the batch was made, and chunk from what, if it may
	// have to be made again.
	task  *Task
	chunk *records.Chunk
}

// Len returns the number of rows.
func (b *Batch) Len() int {
	if b.Rows == nil {
		return 0
	}
	return b.Rows.Len
}

// Skipped returns how many bad messages were left out.
func (b *Batch) Skipped() int { return b.decoded.Skipped }

// After returns where a read resumes once so many rows have been taken.
func (b *Batch) After(rows int) kafka.Commit {
	if rows == 0 || b.Start.Topic == "" {
		return b.Start
	}
	return b.afterDecoded(b.decodedRow(rows - 1))
}

// OffsetOf returns the offset of a row's message, or -1 for a computed row.
func (b *Batch) OffsetOf(row int) int64 {
	if b.Start.Topic == "" {
		return -1
	}
	return b.decoded.Offsets[b.decodedRow(row)]
}

func (b *Batch) decodedRow(row int) int {
	if b.picked != nil {
		return int(b.picked[row])
	}
	return row
}

func (b *Batch) afterDecoded(row int) kafka.Commit {
	in := &b.decoded
	messageGoesOn := in.Unfinished
	if row+1 < in.Len {
		messageGoesOn = in.Offsets[row+1] == in.Offsets[row]
	}
	at := b.Start
	if messageGoesOn {
		at.Offset, at.Resume = in.Offsets[row], kafka.Resume{Row: int64(in.Indexes[row]) + 1, Fingerprint: in.Fingerprint}
	} else {
		at.Offset, at.Resume = in.Offsets[row]+1, kafka.Resume{}
	}
	return at
}

// advance moves a position to the start of a message, unless it is past that.
func advance(at kafka.Commit, offset int64) kafka.Commit {
	if offset > at.Offset {
		at.Offset, at.Resume = offset, kafka.Resume{}
	}
	return at
}

// WithoutValues returns a batch that can only tell positions.
func (b *Batch) WithoutValues() *Batch {
	bare := &Batch{Rows: &batch.Batch{Len: b.Len()}, Start: b.Start, End: b.End, decoded: b.decoded, picked: b.picked}
	bare.decoded.Cols = nil
	return bare
}

// Charge counts computed rows against an account, until a Stream's caller has passed them.
func (b *Batch) Charge(account *memory.Account) error {
	b.meter = account.Working(holdingRows)
	return b.meter.Set(batch.Capacity(b.Rows.Cols))
}

// reset keeps only the memory that can serve another batch.
func (b *Batch) reset() {
	if b.borrowed {
		b.decoded = table.Rows{}
	}
	*b = Batch{decoded: b.decoded, meter: b.meter}
}

// release lets go of all the batch's memory.
func (b *Batch) release() {
	b.meter.Note(0)
	*b = Batch{}
}
