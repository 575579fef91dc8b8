package scan

import (
	"cmp"
	"context"
	"io"
	"sync"

	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// largeBatch is more than a batch of ordinary messages takes.
const largeBatch = 32 << 20

// Stream is batches in order, which goroutines make a little ahead of the caller.
//
// Each chunk has a slot, a channel for its first batch. Slots are queued in the
// order of the read and filled in any order, so workers decode side by side and a
// partition's rows still come in order.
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

	// Only the caller uses these.
	awaited chan *Batch // gives the next batch; nil when that is the next slot's
	inUse   *Batch
}

func newStream(ctx context.Context, ahead int, cleanUp func()) *Stream {
	s := &Stream{cleanUp: cleanUp, slots: make(chan chan *Batch, ahead), spare: make(chan *Batch, ahead+2), moved: make(chan struct{}, 1)}
	s.ctx, s.cancel = context.WithCancel(ctx)
	return s
}

// Stream runs so many workers, each with a projection of its own.
// Closing the stream closes the scan.
func (s *Scan) Stream(ctx context.Context, workers int, newProjection func() Projection) *Stream {
	out := newStream(ctx, 2*workers, s.Close)
	out.memory = s.options.Want.Memory
	for range workers {
		out.running.Go(func() {
			w := NewWorker(s.options.Table, s.options.Want, newProjection())
			for {
				slot := make(chan *Batch, 1)
				chunk, err := s.chunkFor(out, slot)
				if chunk == nil {
					slot <- &Batch{Err: cmp.Or(err, io.EOF)}
					return
				}
				w.Open(chunk)
				out.fillSlot(slot, w)
			}
		})
	}
	return out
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
func (s *Stream) fillSlot(slot chan *Batch, w *Worker) {
	for to := slot; to != nil; {
		b := s.newBatch()
		w.Fill(s.ctx, b)
		var following chan *Batch
		if w.More() {
			following = make(chan *Batch)
		}
		b.following = following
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
	if s.inUse != nil {
		s.recycle(s.inUse)
		s.inUse = nil
	}
	for s.inUse == nil {
		slots := s.slots
		if s.awaited != nil {
			slots = nil
		}
		select {
		case s.awaited = <-slots:
		case s.inUse = <-s.awaited:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-s.ctx.Done():
			return nil, s.ctx.Err()
		}
	}
	s.awaited = s.inUse.following
	select {
	case s.moved <- struct{}{}:
	default:
	}
	return s.inUse, nil
}

// Close ends the stream's goroutines, and waits for them.
func (s *Stream) Close() {
	s.cancel()
	s.running.Wait()
	if s.cleanUp != nil {
		s.cleanUp()
	}
}
