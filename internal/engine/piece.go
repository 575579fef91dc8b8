package engine

import (
	"context"
	"io"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/memory"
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

	chunk  *records.Chunk // until it is decoded
	in     table.Rows
	picked []int32 // the row of in for each row of out; nil when all passed
	// borrowed is set when in is that of the next piece too.
	borrowed       bool
	start, reached kafka.Commit
	meter          memory.Meter

	// ready, if not nil, is closed once the piece is decoded.
	ready chan struct{}
	// rest, if not nil, gives the next piece of the same chunk.
	rest chan *piece
}

func (p *piece) rows() int {
	if p.out == nil {
		return 0
	}
	return p.out.Len
}

// reset makes p the piece of a chunk, keeping its memory.
func (p *piece) reset(c *records.Chunk) {
	p.empty()
	p.chunk, p.start = c, c.Start()
	p.reached = p.before(c.Next)
}

// withoutValues returns a piece that can only tell positions.
func (p *piece) withoutValues() *piece {
	bare := &piece{out: &batch.Batch{Len: p.rows()}, in: p.in, picked: p.picked, start: p.start, reached: p.reached}
	bare.in.Cols = nil
	return bare
}

// shrink lets go of the piece's input.
func (p *piece) shrink() {
	p.in = table.Rows{}
	p.meter.Note(0)
}

// empty keeps only the memory that can serve another piece.
func (p *piece) empty() {
	if p.borrowed {
		p.in = table.Rows{}
	}
	*p = piece{in: p.in, meter: p.meter}
}

// after returns where a read resumes once the first rows have been taken.
func (p *piece) after(rows int) kafka.Commit {
	switch {
	case rows == 0:
		return p.start
	case p.picked != nil:
		return p.afterInput(int(p.picked[rows-1]))
	}
	return p.afterInput(rows - 1)
}

// afterInput returns the place after row i of in.
func (p *piece) afterInput(i int) kafka.Commit {
	c, in := p.start, &p.in
	goesOn := in.Unfinished
	if i+1 < in.Len {
		goesOn = in.Offsets[i+1] == in.Offsets[i]
	}
	c.Offset, c.Resume = in.Offsets[i]+1, kafka.Resume{}
	if goesOn {
		c.Offset, c.Resume = in.Offsets[i], kafka.Resume{Row: int64(in.Indexes[i]) + 1, Fingerprint: in.Fingerprint}
	}
	return c
}

// before returns the place of a message, or the piece's start if that is no earlier.
func (p *piece) before(offset int64) kafka.Commit {
	c := p.start
	if offset > c.Offset {
		c.Offset, c.Resume = offset, kafka.Resume{}
	}
	return c
}

// end returns where a read resumes once all of the piece is behind.
func (p *piece) end() kafka.Commit { return p.reached }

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
