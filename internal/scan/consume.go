package scan

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Consumer adds rows to a partial aggregate or sort, and keeps no reference to
// them. It returns how many passed WHERE.
type Consumer func(*batch.Batch) (passed int, err error)

// consumption is what the workers of one Consume share.
type consumption struct {
	scan    *Scan
	onChunk func(start, end kafka.Commit) // may be nil
	// alone makes the workers take turns while memory is tight.
	alone sync.Mutex

	mu     sync.Mutex
	passed map[kafka.TP]int64
}

// Consume runs a worker for each consumer to the end of the scan, and closes it.
// onChunk hears, in order, of the positions around each chunk that is taken.
func (s *Scan) Consume(ctx context.Context, consumers []Consumer, onChunk func(start, end kafka.Commit)) error {
	c := &consumption{scan: s, onChunk: onChunk, passed: map[kafka.TP]int64{}}
	return c.run(ctx, consumers)
}

func (c *consumption) run(ctx context.Context, consumers []Consumer) error {
	defer c.scan.Close()
	group, ctx := errgroup.WithContext(ctx)
	// After one worker's failure, the others need wait for no memory.
	context.AfterFunc(ctx, func() {
		if !errors.Is(context.Cause(ctx), context.Canceled) {
			c.scan.options.Want.Memory.Interrupt()
		}
	})
	for _, consume := range consumers {
		group.Go(func() error { return c.work(ctx, consume) })
	}
	return group.Wait()
}

func (c *consumption) work(ctx context.Context, consume Consumer) (err error) {
	defer sqlerr.Recover(&err)
	w := NewWorker(c.scan.options.Table, c.scan.options.Want, Projection{})
	defer w.Close()
	var b Batch
	defer b.release()
	for {
		chunk, err := c.takeChunk(ctx)
		if chunk == nil {
			return err
		}
		w.Open(chunk)
		if err := c.consumeChunk(ctx, w, &b, consume); err != nil {
			return err
		}
	}
}

func (c *consumption) takeChunk(ctx context.Context) (*records.Chunk, error) {
	c.scan.turn.Lock()
	defer c.scan.turn.Unlock()
	chunk, err := c.scan.nextChunk(ctx)
	if chunk != nil && c.onChunk != nil {
		c.onChunk(chunk.Start(), advance(chunk.Start(), chunk.Next))
	}
	return chunk, err
}

func (c *consumption) consumeChunk(ctx context.Context, w *Worker, b *Batch, consume Consumer) error {
	if w.memory.Tight() {
		c.alone.Lock()
		defer c.alone.Unlock()
		defer b.release()
	}
	for w.More() {
		if err := ctx.Err(); err != nil {
			return err
		}
		w.Fill(ctx, b)
		if b.Err != nil {
			return b.Err
		}
		c.scan.options.Progress.Skipped.Add(int64(b.Skipped()))
		passed, err := consume(b.Rows)
		if err != nil {
			return err
		}
		c.mu.Lock()
		c.passed[b.Start.TP] += int64(passed)
		c.mu.Unlock()
	}
	return nil
}

// Tails is a scan for only the last rows of each partition.
type Tails struct {
	options Options
	window  []fetch.Range
	rows    int64
}

// OpenTails fixes the window from which each partition is to give so many rows.
func OpenTails(ctx context.Context, o Options, rows int64) (*Tails, error) {
	window, err := fetch.Plan(ctx, o.Client, o.Read)
	return &Tails{options: o, window: window, rows: rows}, err
}

// Again returns a scan of the same window with other options.
func (t *Tails) Again(o Options) *Tails { return &Tails{options: o, window: t.window, rows: t.rows} }

// Consume reads each partition backwards, in spans that widen, until enough of
// its rows have passed WHERE.
func (t *Tails) Consume(ctx context.Context, consumers []Consumer) error {
	const widening = 4
	passed, unread := map[kafka.TP]int64{}, slices.Clone(t.window)
	for width := min(t.rows, math.MaxInt32) + 1; ; width *= widening {
		o := t.options
		o.Read.Spans = map[kafka.TP]kafka.Span{}
		for i := range unread {
			if rest := &unread[i]; rest.From < rest.To && passed[rest.TP] < t.rows {
				from := max(rest.From, rest.To-width)
				o.Read.Spans[rest.TP] = kafka.Span{From: from, To: rest.To}
				rest.To = from
			}
		}
		if len(o.Read.Spans) == 0 || o.Want.Survey.Change() != nil {
			return nil
		}
		s, err := Open(ctx, o)
		if err != nil {
			return err
		}
		c := &consumption{scan: s, passed: passed}
		if err := c.run(ctx, consumers); err != nil {
			return err
		}
	}
}
