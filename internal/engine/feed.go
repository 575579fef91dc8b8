package engine

import (
	"context"
	"io"
	"sync"

	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// largePiece is more than a piece of ordinary messages takes.
const largePiece = 32 << 20

// feed is a source that goroutines fill, a few pieces ahead of the caller.
type feed struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	pieces  chan *piece
	free    chan *piece
	cleanUp func()
	// memory, if set, stops the feed from working ahead while it is tight. moved
	// tells that the caller has taken a piece.
	memory *memory.Account
	moved  chan struct{}

	waiting, inUse *piece
	// rest has the next piece, ahead of those in pieces, unless it is nil.
	rest chan *piece
}

func newFeed(ctx context.Context, ahead int) *feed {
	f := &feed{pieces: make(chan *piece, ahead), free: make(chan *piece, ahead+2), moved: make(chan struct{}, 1)}
	f.ctx, f.cancel = context.WithCancel(ctx)
	return f
}

// fill runs produce in the background. Its return is the end of the rows.
func (f *feed) fill(produce func(ctx context.Context) error) {
	f.running.Go(func() {
		end := &piece{}
		func() {
			defer sqlerr.Recover(&end.err)
			end.err = produce(f.ctx)
		}()
		if end.err == nil {
			end.err = io.EOF
		}
		_ = f.send(end)
	})
}

// pace waits for the caller to catch up, if memory is tight.
func (f *feed) pace() {
	for len(f.pieces) > 0 && f.memory.Tight() && f.ctx.Err() == nil {
		select {
		case <-f.moved:
		case <-f.ctx.Done():
		}
	}
}

func (f *feed) send(p *piece) error { return f.sendTo(f.pieces, p) }

func (f *feed) sendTo(pieces chan *piece, p *piece) error {
	select {
	case pieces <- p:
		return nil
	case <-f.ctx.Done():
		return f.ctx.Err()
	}
}

// spare returns a piece whose memory can be used again.
func (f *feed) spare() *piece {
	select {
	case p := <-f.free:
		return p
	default:
		return &piece{}
	}
}

func (f *feed) recycle(p *piece) {
	p.empty()
	if p.in.Cols != nil && p.meter.Size() < largePiece && !f.memory.Tight() {
		select {
		case f.free <- p:
			return
		default:
		}
	}
	p.shrink()
}

func (f *feed) next(ctx context.Context) (*piece, error) {
	if f.inUse != nil {
		f.rest = f.inUse.rest
		f.recycle(f.inUse)
		f.inUse = nil
	}
	for f.waiting == nil || f.waiting.ready != nil {
		pieces, ready := f.pieces, chan struct{}(nil)
		if f.rest != nil {
			pieces = f.rest
		}
		if f.waiting != nil {
			pieces, ready = nil, f.waiting.ready
		}
		select {
		case f.waiting = <-pieces:
		case <-ready:
			f.waiting.ready = nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-f.ctx.Done():
			return nil, f.ctx.Err()
		}
	}
	select {
	case f.moved <- struct{}{}:
	default:
	}
	f.inUse, f.waiting = f.waiting, nil
	return f.inUse, nil
}

func (f *feed) close() {
	f.cancel()
	f.running.Wait()
	if f.cleanUp != nil {
		f.cleanUp()
	}
}
