package engine

import (
	"context"
	"errors"
	"math"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/exec"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
)

// crew is the workers of an aggregate or sort. Each keeps its own partial
// result, and they are merged at the end.
type crew struct {
	read     *read
	decoders []*table.Decoder
	workers  []*exec.Worker

	// alone makes the workers take turns while memory is tight.
	alone sync.Mutex

	mu     sync.Mutex
	passed map[kafka.TP]int64 // rows that survived WHERE
}

func (rd *read) newCrew() *crew {
	c := &crew{read: rd, passed: map[kafka.TP]int64{}}
	for range rd.st.workerCount() {
		c.decoders, c.workers = append(c.decoders, rd.newDecoder()), append(c.workers, rd.compiled.NewWorker())
	}
	return c
}

// consume reads to the end, and notes how far that was in l, if not nil.
func (c *crew) consume(ctx context.Context, reader *fetch.Reader, l *ledger) error {
	var turn sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	// After one worker's failure, the others need wait for no memory.
	context.AfterFunc(ctx, func() {
		if !errors.Is(context.Cause(ctx), context.Canceled) {
			c.read.st.memory.Interrupt()
		}
	})
	for i := range c.workers {
		group.Go(func() (err error) {
			defer sqlerr.Recover(&err)
			p := piece{meter: c.read.st.memory.Working(holdingRows)}
			defer p.meter.Note(0)
			for {
				turn.Lock()
				chunk, err := reader.Next(ctx)
				if err == nil {
					if p.reset(chunk); l != nil {
						l.passed(&p)
					}
				}
				turn.Unlock()
				if err != nil {
					return unlessEOF(err)
				}
				if err := c.absorb(ctx, i, &p); err != nil {
					return err
				}
			}
		})
	}
	return group.Wait()
}

func (c *crew) absorb(ctx context.Context, i int, p *piece) error {
	if c.read.st.memory.Tight() {
		c.alone.Lock()
		defer c.alone.Unlock()
		defer p.shrink()
	}
	decoder := c.decoders[i]
	decoder.Open(p.chunk)
	for decoder.More() {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := decoder.Next(ctx, &p.in); err != nil {
			return err
		}
		if err := p.meter.Set(p.in.Capacity()); err != nil {
			return err
		}
		c.read.st.record.skipped.Add(int64(p.in.Skipped))
		passed, err := c.workers[i].Consume(&p.in.Batch)
		if err != nil {
			return err
		}
		c.mu.Lock()
		c.passed[p.start.TP] += int64(passed)
		c.mu.Unlock()
	}
	return nil
}

// finish frees what reading took, and sends the result.
func (c *crew) finish(ctx context.Context, f *feed) error {
	for _, decoder := range c.decoders {
		decoder.Close()
	}
	c.decoders = nil
	return finish(ctx, c.read.compiled, c.workers, func(p *piece) error {
		p.meter = c.read.st.memory.Working(holdingRows)
		if err := p.meter.Set(batch.Capacity(p.out.Cols)); err != nil {
			return err
		}
		return f.send(p)
	})
}

func (rd *read) aggregate(ctx context.Context, reader *fetch.Reader, l *ledger) *feed {
	f := newFeed(ctx, 1)
	f.fill(func(ctx context.Context) error {
		c := rd.newCrew()
		if err := c.consume(ctx, reader, l); err != nil {
			return err
		}
		rd.st.record.closeReader(reader)
		return c.finish(ctx, f)
	})
	return f
}

// readsTails reports that the statement wants the highest offsets of a window
// that is fixed from the start.
func (rd *read) readsTails() bool {
	return rd.compiled.Tail && rd.st.cfg.ReadDuration == 0 && rd.st.cfg.MaxMessages == 0 && rd.st.cfg.MaxReadTime == 0
}

// startTails reads each partition backwards, in spans that widen, until it has
// given as many rows as the statement could want from it.
func (rd *read) startTails(r *Result) error {
	const widening = 4
	spec := rd.spec()
	unread, err := fetch.Plan(r.ctx, rd.st.db.client, spec)
	if err != nil {
		return err
	}
	want := rd.compiled.Limit + min(rd.compiled.Offset, math.MaxInt64-rd.compiled.Limit)
	f := newFeed(r.ctx, 1)
	f.fill(func(ctx context.Context) error {
		c := rd.newCrew()
		for width := min(want, math.MaxInt32) + 1; ; width *= widening {
			spec.Spans = map[kafka.TP]kafka.Span{}
			for i := range unread {
				if rest := &unread[i]; rest.From < rest.To && c.passed[rest.TP] < want {
					from := max(rest.From, rest.To-width)
					spec.Spans[rest.TP], rest.To = kafka.Span{From: from, To: rest.To}, from
				}
			}
			if len(spec.Spans) == 0 {
				return c.finish(ctx, f)
			}
			reader, err := rd.st.openReader(ctx, spec)
			if err != nil {
				return err
			}
			err = c.consume(ctx, reader, nil)
			if rd.st.record.closeReader(reader); err != nil {
				return err
			}
		}
	})
	r.source = f
	return nil
}
