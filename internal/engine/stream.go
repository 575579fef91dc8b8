package engine

import (
	"context"
	"errors"
	"io"
	"runtime"

	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
)

// maxWorkers keeps a statement's memory small on a machine with many cores.
const maxWorkers = 8

// fewRows is a LIMIT so small that decoding ahead would be wasted.
const fewRows = 1000

// workerCount gives each worker room for its batches.
func (st *statement) workerCount() int {
	const workerBytes = 16 << 20
	if st.memory.Tight() {
		return 1
	}
	return int(min(int64(runtime.GOMAXPROCS(0)), maxWorkers, max(2, st.memory.Limit()/workerBytes)))
}

// stream decodes chunks in parallel. Pieces enter the feed in the order of the
// read, before they are decoded, so the order within a partition is kept.
func (rd *read) stream(ctx context.Context, reader *fetch.Reader) *feed {
	workers := rd.st.workerCount()
	if c := rd.compiled; c.Limit >= 0 && !c.HasWhere && c.Limit <= fewRows {
		workers = 1
	}
	f := newFeed(ctx, 2*workers-1)
	f.memory = rd.st.memory
	work := make(chan *piece, workers)
	for range workers {
		f.running.Go(func() {
			pr := rd.st.newProcessor(rd.compiled, rd.newDecoder())
			for p := range work {
				f.process(pr, p)
			}
		})
	}
	f.fill(func(ctx context.Context) error {
		defer close(work)
		for {
			f.pace()
			chunk, err := reader.Next(ctx)
			if err != nil {
				return unlessEOF(err)
			}
			p := f.spare()
			p.reset(chunk)
			p.ready = make(chan struct{})
			if err := f.sendTo(work, p); err != nil {
				return err
			}
			if err := f.send(p); err != nil {
				return err
			}
		}
	})
	return f
}

// process fills the first piece of a chunk, which is in the feed already. It then
// makes the rest, each once the caller has come to the one before.
func (f *feed) process(pr *processor, first *piece) {
	ready := first.ready
	if first.err = f.ctx.Err(); first.err != nil {
		close(ready)
		return
	}
	pr.open(first.chunk)
	pr.fill(f.ctx, first)
	var rest chan *piece
	if pr.more() {
		rest = make(chan *piece)
	}
	first.rest = rest
	close(ready)
	for pr.more() {
		p := f.spare()
		pr.fill(f.ctx, p)
		if pr.more() {
			p.rest = rest
		}
		if f.sendTo(rest, p) != nil {
			return
		}
	}
}

func unlessEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
