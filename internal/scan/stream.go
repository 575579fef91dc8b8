package scan

import (
	"cmp"
	"context"
	"io"
	"sync"
	"sync/atomic"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
)

// largeBatch is more than a batch of ordinary messages takes.
const largeBatch = 32 << 20

// Stream is batches in order, which goroutines make a little ahead of the caller.
//
// Each chunk has a slot, a channel for its first batch. Slots are queued in the
// order of the read and filled in any order, so workers decode side by side and a
// partition's rows still come in order.
//
// When a message changes a column, the caller gives the stream another task. What the
// workers have made ahead by the old one is then made again in the caller's goroutine,
// so that the rows are the same as if one worker had read them all.
type Stream struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	cleanUp func()

	slots chan chan *Batch
	spare chan *Batch
	// While memory is tight the stream does not work ahead, and waits on moved for
	// the caller to take a batch. A nil account is never tight.
	memory *memory.Account
	moved  chan struct{}

	// scan and first are nil for computed rows.
	scan  *Scan
	first *Task
	task  atomic.Pointer[Task]

	// Only the caller uses these.
	redo    *Worker     // makes the rest of a chunk again, or is nil
	awaited chan *Batch // gives the next batch; nil when that is the next slot's
	inUse   *Batch
	// withinChunk says that the next batch is not its chunk's first.
	withinChunk bool
}

func newStream(ctx context.Context, ahead int, cleanUp func()) *Stream {
	s := &Stream{cleanUp: cleanUp, slots: make(chan chan *Batch, ahead), spare: make(chan *Batch, ahead+2), moved: make(chan struct{}, 1)}
	s.ctx, s.cancel = context.WithCancel(ctx)
	return s
}

// Task says how a stream makes rows of messages.
type Task struct {
	Table *table.Table
	Want  table.Want
	// Project returns a projection for one worker.
	Project func() Projection
}

// NewWorker returns a worker for messages that are at hand.
func (t *Task) NewWorker() *Worker { return NewWorker(t.Table, t.Want, t.Project()) }

func (s *Stream) workerFor(t *Task) *Worker {
	w := t.NewWorker()
	w.keepsChunks = t.Want.Follows
	if t != s.first {
		w.refetch = s.scan.refetch
	}
	return w
}

// Stream runs so many workers. Closing the stream closes the scan.
func (s *Scan) Stream(ctx context.Context, workers int, first *Task) *Stream {
	out := newStream(ctx, 2*workers, s.Close)
	out.memory, out.scan, out.first = s.options.Want.Memory, s, first
	out.task.Store(first)
	for range workers {
		out.running.Go(func() {
			task, w := first, out.workerFor(first)
			for {
				slot := make(chan *Batch, 1)
				chunk, err := s.chunkFor(out, slot)
				if chunk == nil {
					w.Close()
					slot <- &Batch{Err: cmp.Or(err, io.EOF)}
					return
				}
				if latest := out.task.Load(); latest != task {
					w.Close()
					task, w = latest, out.workerFor(latest)
				}
				w.Open(chunk)
				out.fillSlot(slot, w, task)
			}
		})
	}
	return out
}

// Continue goes on by another task after a batch that has ended with a table.Change. at is
// that batch's End, or its Start if that is the start of a message.
func (s *Stream) Continue(task *Task, at kafka.Commit) {
	s.scan.cached.Stop()
	s.task.Store(task)
	s.scan.replanned.Store(true)
	s.startRedo(s.inUse, at)
}

// Survey learns from the rest of the chunk in which a batch has ended with a table.Change,
// so that the chunk need not be begun again for each.
func (s *Stream) Survey() {
	b, task := s.inUse, s.task.Load()
	if b.chunk == nil {
		return
	}
	want := task.Want
	want.Survey, want.Searches = &table.Survey{}, true
	decoder := task.Table.NewDecoder(want)
	defer decoder.Close()
	var rows table.Rows
	for decoder.Open(b.chunk, b.End.Offset); decoder.More(); {
		_ = decoder.Next(s.ctx, &rows) // an error ends the chunk, and the read meets it again
	}
}

func (s *Stream) startRedo(b *Batch, at kafka.Commit) {
	s.endRedo()
	s.redo = s.workerFor(s.task.Load())
	s.redo.openAt(b.chunk, at)
	b.chunk = nil
}

func (s *Stream) endRedo() {
	if s.redo != nil {
		s.redo.Close()
		s.redo = nil
	}
}

// chunkFor queues a slot, and returns the chunk that belongs in it.
func (s *Scan) chunkFor(out *Stream, slot chan *Batch) (*records.Chunk, error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	for len(out.slots) > 0 && out.memory.Tight() && out.ctx.Err() == nil {
		select {
		case <-out.moved:
		case <-out.ctx.Done():
		}
	}
	if err := send(out.ctx, out.slots, slot); err != nil {
		return nil, err
	}
	return s.nextChunk(out.ctx)
}

// fillSlot sends the batches of the worker's chunk. Those after the first go
// unbuffered, so that a large chunk is decoded no faster than it is read.
func (s *Stream) fillSlot(slot chan *Batch, w *Worker, task *Task) {
	for to := slot; to != nil; {
		b := s.newBatch()
		w.Fill(s.ctx, b)
		var following chan *Batch
		if w.More() {
			following = make(chan *Batch)
		}
		b.following, b.task = following, task
		if send(s.ctx, to, b) != nil {
			return
		}
		to = following
	}
}

// Produce returns a stream of computed rows, which produce sends from the
// background. Its return is their end. Close calls cleanUp, if it is not nil.
func Produce(ctx context.Context, produce func(context.Context, *Stream) error, cleanUp func()) *Stream {
	s := newStream(ctx, 1, cleanUp)
	run := func() (err error) {
		defer sqlerr.Recover(&err)
		return produce(s.ctx, s)
	}
	s.running.Go(func() {
		_ = s.Send(&Batch{Err: cmp.Or(run(), io.EOF)}) // it fails only once the caller has gone
	})
	return s
}

// Send adds a batch to a stream of computed rows.
func (s *Stream) Send(b *Batch) error {
	slot := make(chan *Batch, 1)
	slot <- b
	return send(s.ctx, s.slots, slot)
}

func send[T any](ctx context.Context, to chan<- T, value T) error {
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Stream) newBatch() *Batch {
	select {
	case b := <-s.spare:
		return b
	default:
		return &Batch{}
	}
}

func (s *Stream) recycle(b *Batch) {
	if b.chunk != nil && b.following == nil && (s.redo == nil || !s.redo.More()) {
		b.chunk.Release()
	}
	b.reset()
	if b.decoded.Cols != nil && b.meter.Size() < largeBatch && !s.memory.Tight() {
		select {
		case s.spare <- b:
			return
		default:
		}
	}
	b.release()
}

// Next returns the next batch, and takes back the one before. It fails only when
// a context has ended, and the end of ctx leaves the stream usable. Any other
// end comes as a batch's Err.
func (s *Stream) Next(ctx context.Context) (*Batch, error) {
	for {
		if s.inUse != nil {
			s.recycle(s.inUse)
			s.inUse = nil
		}
		if s.redo != nil && s.redo.More() && !s.withinChunk {
			s.inUse = s.newBatch()
			s.redo.Fill(s.ctx, s.inUse)
			return s.inUse, nil
		}
		first := !s.withinChunk
		if err := s.await(ctx); err != nil {
			return nil, err
		}
		b := s.inUse
		if b.task == nil || b.task == s.task.Load() {
			s.endRedo()
			return b, nil
		}
		// The batch is outdated, and so are the others of its chunk.
		if first {
			s.startRedo(b, b.Start)
		}
	}
}

// await takes the next batch that the workers have made.
func (s *Stream) await(ctx context.Context) error {
	for s.inUse == nil {
		slots := s.slots
		if s.awaited != nil {
			slots = nil
		}
		select {
		case s.awaited = <-slots:
		case s.inUse = <-s.awaited:
		case <-ctx.Done():
			return ctx.Err()
		case <-s.ctx.Done():
			return s.ctx.Err()
		}
	}
	s.awaited, s.withinChunk = s.inUse.following, s.inUse.following != nil
	select {
	case s.moved <- struct{}{}:
	default:
	}
	return nil
}

// Close ends the stream's goroutines, and waits for them.
func (s *Stream) Close() {
	s.cancel()
	s.running.Wait()
	s.endRedo()
	if s.cleanUp != nil {
		s.cleanUp()
	}
}
