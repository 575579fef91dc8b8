package engine

import (
	"context"
	"io"
	"sync"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/exec"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
)

// piece is a run of a result's rows. In a streaming read it comes from one
// chunk, and knows where in the partition each row stands.
type piece struct {
	out *batch.Batch
	// err follows the rows, and is io.EOF at the end.
	err error
	// last is set when no row can follow those of this piece.
	last bool

	chunk  *kafka.Chunk // until it is decoded
	in     table.Rows
	picked []int32 // the row of in for each row of out; nil when all passed
	start  kafka.Commit
	next   int64
	// ready, if not nil, is closed once the piece is decoded.
	ready chan struct{}
}

func (p *piece) rows() int {
	if p.out == nil {
		return 0
	}
	return p.out.Len
}

// reset makes p the piece of a chunk, keeping its memory.
func (p *piece) reset(c *kafka.Chunk) {
	*p = piece{chunk: c, in: p.in, next: c.Next, start: c.Start()}
}

// compute decodes the chunk and applies the statement to it.
func (p *piece) compute(ctx context.Context, decoder *table.Decoder, worker *exec.Worker) {
	defer sqlerr.Recover(&p.err)
	p.err = decoder.Decode(ctx, p.chunk, &p.in)
	p.chunk = nil
	if p.in.Len == 0 {
		return
	}
	var err error
	if p.out, p.picked, err = worker.Apply(&p.in.Batch); err != nil {
		p.err = err
	}
}

// after returns where a read resumes once the first rows have been taken.
func (p *piece) after(rows int) kafka.Commit {
	c := p.start
	if rows == 0 {
		return c
	}
	i := rows - 1
	if p.picked != nil {
		i = int(p.picked[i])
	}
	c.Offset, c.Resume = p.in.Offsets[i]+1, kafka.Resume{}
	if i+1 < p.in.Len && p.in.Offsets[i+1] == p.in.Offsets[i] {
		c.Offset, c.Resume = p.in.Offsets[i], kafka.Resume{Row: int64(p.in.Indexes[i]) + 1, Fingerprint: p.in.Fingerprint}
	}
	return c
}

// end returns where a read resumes once all of the piece is behind.
func (p *piece) end() kafka.Commit {
	c := p.start
	if p.next > c.Offset {
		c.Offset, c.Resume = p.next, kafka.Resume{}
	}
	return c
}

// fixed is the source of rows that are at hand.
type fixed struct {
	batches []*batch.Batch
	err     error // follows them
}

func (f *fixed) next(context.Context) (*piece, error) {
	p := &piece{}
	if len(f.batches) > 0 {
		p.out, f.batches = f.batches[0], f.batches[1:]
	}
	if len(f.batches) == 0 {
		if p.err, p.last = f.err, f.err == nil; p.last {
			p.err = io.EOF
		}
	}
	return p, nil
}

func (f *fixed) close() {}

// feed is a source that goroutines fill, a few pieces ahead of the caller.
type feed struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	pieces  chan *piece
	free    chan *piece
	cleanUp func()

	waiting, inUse *piece
}

func newFeed(ctx context.Context, ahead int) *feed {
	f := &feed{pieces: make(chan *piece, ahead), free: make(chan *piece, ahead+2)}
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

func (f *feed) send(p *piece) error {
	select {
	case f.pieces <- p:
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

func (f *feed) next(ctx context.Context) (*piece, error) {
	if f.inUse != nil {
		select {
		case f.free <- f.inUse:
		default:
		}
		f.inUse = nil
	}
	for f.waiting == nil || f.waiting.ready != nil {
		pieces, ready := f.pieces, chan struct{}(nil)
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
