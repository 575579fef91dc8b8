package scan

import (
	"cmp"
	"context"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/cache"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
)

// Projection filters decoded rows and computes a result's columns, for one
// worker. The zero value leaves the rows as they are.
type Projection struct {
	// Step works on the rows of in from one on, up to next. picked has the row of in
	// for each row of out, or is nil if all passed. An error follows the rows of out.
	Step func(in *batch.Batch, from int) (out *batch.Batch, picked []int32, next int, err error)
	// Passes is negative for each computed column. The others share in's memory
	// when all rows passed.
	Passes []int
	// Close, if set, gives its memory back.
	Close func()
}

// Worker turns chunks into batches, on one goroutine at a time. Most chunks give
// one batch. Wide rows, bulk messages and long results give several.
type Worker struct {
	decoder    *table.Decoder
	projection Projection
	memory     *memory.Account

	// chunk is released after its last batch, unless keepsChunks is set.
	chunk       *records.Chunk
	keepsChunks bool

	// known gives the rows of a chunk that the cache stands in for, and piece is to
	// have those of one that is decoded.
	known cache.Rows
	piece *cache.Piece
	// refetch is set if the scan was planned for another task, whose tickets then do not count.
	refetch func(context.Context, *records.Chunk) error

	at     kafka.Commit // where the next batch starts
	failed bool
	// If from is above zero, pending has been projected only up to that row.
	pending table.Rows
	from    int
	// decodeErr follows the rows last decoded.
	decodeErr error
}

// NewWorker returns a worker for messages that are at hand. A Scan makes its own.
func NewWorker(t *table.Table, want table.Want, p Projection) *Worker {
	return &Worker{decoder: t.NewDecoder(want), projection: p, memory: want.Memory}
}

// Open turns to a chunk.
func (w *Worker) Open(chunk *records.Chunk) { w.openAt(chunk, chunk.Start()) }

// openAt takes the start of the chunk, or of one of its messages.
func (w *Worker) openAt(chunk *records.Chunk, at kafka.Commit) {
	w.chunk, w.at, w.from, w.failed = chunk, at, 0, false
	w.known, w.piece = cache.Rows{}, nil
	switch ticket := cache.TicketOf(chunk); {
	case ticket == nil || w.refetch != nil:
	case ticket.Known():
		w.known = ticket.Rows()
		return
	default:
		w.piece = ticket.Piece
	}
	w.decoder.Open(chunk, at.Offset)
}

// More reports that the open chunk has another batch.
func (w *Worker) More() bool { return !w.failed && (w.from > 0 || w.known.More() || w.decoder.More()) }

// Close gives the worker's memory back before its statement ends.
func (w *Worker) Close() {
	w.decoder.Close()
	if w.projection.Close != nil {
		w.projection.Close()
	}
}

// Fill makes b the open chunk's next batch, and reuses its memory.
func (w *Worker) Fill(ctx context.Context, b *Batch) {
	b.reset()
	b.Start = w.at
	if w.keepsChunks {
		b.chunk = w.chunk
	}
	b.Err = w.fill(ctx, b)
	w.at, w.failed = b.End, b.Err != nil
	if w.More() {
		return
	}
	w.piece.Done(!w.failed)
	if !w.keepsChunks {
		w.chunk.Release()
	}
	w.chunk = nil
}

func (w *Worker) fill(ctx context.Context, b *Batch) (err error) {
	defer sqlerr.Recover(&err)
	from := w.from
	if from == 0 {
		w.decodeErr = w.nextRows(ctx, &b.decoded)
	} else {
		b.decoded = w.pending
	}
	w.pending, w.from = table.Rows{}, 0
	next, err := w.project(b, from)
	if err != nil {
		return err
	}
	if next < b.decoded.Len {
		w.pending, w.from = b.decoded, next
		w.pending.Skipped = 0 // b has counted them
		b.borrowed, b.End = true, b.afterDecoded(next-1)
		return w.charge(b)
	}
	b.End = advance(b.Start, b.decoded.Next)
	if b.decoded.Unfinished {
		b.End = b.afterDecoded(next - 1)
	}
	return cmp.Or(w.decodeErr, w.charge(b))
}

func (w *Worker) nextRows(ctx context.Context, out *table.Rows) error {
	if w.known.More() {
		w.known.Next(w.decoder, w.chunk.TP, w.memory.BatchBytes(), out)
		return nil
	}
	if cache.TicketOf(w.chunk).Known() {
		if err := w.refetch(ctx, w.chunk); err != nil {
			w.decoder.Prepare(out)
			return err
		}
	}
	err := w.decoder.Next(ctx, out)
	w.piece.Add(out)
	return err
}

// project sets b's rows, and returns the first decoded row that it has not used.
func (w *Worker) project(b *Batch, from int) (next int, err error) {
	switch {
	case w.projection.Step == nil:
		b.Rows, next = &b.decoded.Batch, b.decoded.Len
	case b.decoded.Len > 0:
		b.Rows, b.picked, next, err = w.projection.Step(&b.decoded.Batch, from)
	}
	return next, err
}

func (w *Worker) charge(b *Batch) error {
	if b.meter.Size() == 0 {
		b.meter = w.memory.Working(holdingRows)
	}
	var size int64
	if !b.borrowed {
		size = b.decoded.Capacity()
	}
	for i, passed := range w.projection.Passes {
		sharesInput := passed >= 0 && b.picked == nil
		if b.Rows != nil && !sharesInput {
			size += b.Rows.Cols[i].Capacity()
		}
	}
	if w.keepsChunks && !w.More() {
		size += int64(w.chunk.Bytes)
	}
	return b.meter.Set(size)
}

// Collect returns all the rows of a chunk, and adds them to a meter.
func (w *Worker) Collect(ctx context.Context, chunk *records.Chunk, kept *memory.Meter) ([]*batch.Batch, error) {
	var all []*batch.Batch
	w.Open(chunk)
	for w.More() {
		var b Batch
		w.Fill(ctx, &b)
		b.meter.Note(0)
		if b.Err != nil {
			return nil, b.Err
		}
		if b.Rows == nil {
			continue
		}
		if err := kept.Add(batch.Capacity(b.Rows.Cols)); err != nil {
			return nil, err
		}
		all = append(all, b.Rows)
	}
	return all, nil
}
