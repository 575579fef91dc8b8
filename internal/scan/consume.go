package scan

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/cache"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
)

// Consumer is one worker's part of an aggregate or a sort.
type Consumer interface {
	// Consume keeps no reference to the rows. It returns how many passed WHERE.
	Consume(*batch.Batch) (passed int, err error)
}

// Aggregator is a Consumer that gives and takes partial results, as a scan with a Question needs.
type Aggregator interface {
	Consumer
	Merge(cache.State) error
	// SetAside keeps what is consumed and merged apart, until TakeBack.
	SetAside()
	// Entries counts the groups or rows that are set aside.
	Entries() int
	// TakeBack merges what was set aside, and returns it.
	TakeBack() (cache.State, error)
}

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
	for _, to := range consumers {
		group.Go(func() error { return c.work(ctx, to) })
	}
	return group.Wait()
}

// feeder is one goroutine of a consumption.
type feeder struct {
	*consumption
	worker *Worker
	batch  Batch
	others forOthers
	to     Consumer
	// tally is set while the consumer makes a partial.
	tally *cache.Tally
}

func (c *consumption) work(ctx context.Context, to Consumer) (err error) {
	defer sqlerr.Recover(&err)
	f := &feeder{consumption: c, worker: NewWorker(c.scan.options.Table, c.scan.options.Want, Projection{}), to: to}
	f.others.decoders = map[*table.Table]*otherDecoder{}
	defer f.worker.Close()
	defer f.batch.release()
	defer f.others.close()
	var run []*records.Chunk
	for {
		run, err = c.takeRun(ctx, run[:0])
		if len(run) == 0 {
			return err
		}
		// A fault among the chunks lies before one of the fetch.
		if err := cmp.Or(f.consumeRun(ctx, run), err); err != nil {
			return err
		}
	}
}

// takeRun takes a chunk, and those after it that belong in one partial.
func (c *consumption) takeRun(ctx context.Context, run []*records.Chunk) ([]*records.Chunk, error) {
	c.scan.turn.Lock()
	defer c.scan.turn.Unlock()
	for {
		chunk, err := c.scan.nextChunk(ctx)
		if chunk == nil {
			return run, err
		}
		if c.onChunk != nil {
			c.onChunk(chunk.Start(), advance(chunk.Start(), chunk.Next))
		}
		run = append(run, chunk)
		if ticket := cache.TicketOf(chunk); !ticket.MakesPartial() || !ticket.GoesOn {
			return run, nil
		}
	}
}

func (f *feeder) consumeRun(ctx context.Context, run []*records.Chunk) error {
	if f.worker.memory.Tight() {
		f.alone.Lock()
		defer f.alone.Unlock()
		defer f.batch.release()
	}
	for i, chunk := range run {
		ticket := cache.TicketOf(chunk)
		if f.tally == nil {
			f.startTally(ticket)
		}
		if err := f.consumeChunk(ctx, chunk); err != nil {
			return err
		}
		if f.tally == nil {
			continue
		}
		goesOn := i+1 < len(run) && f.tally.Takes(cache.TicketOf(run[i+1]))
		if !goesOn || ticket.EndsRange && f.tally.Enough(f.to.(Aggregator).Entries()) {
			if err := f.endTally(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *feeder) startTally(ticket *cache.Ticket) {
	if !f.hasRoomAside() {
		return
	}
	f.tally = ticket.NewTally()
	if f.tally != nil {
		f.to.(Aggregator).SetAside()
	}
}

// hasRoomAside keeps a partial, whose groups are there three times for a moment, from
// failing a statement that would fit without.
func (f *feeder) hasRoomAside() bool {
	const leastLimit = 128 << 20
	account := f.worker.memory
	return account.Limit() >= leastLimit && account.Held() < account.Limit()/4 && !account.Tight()
}

func (f *feeder) endTally() error {
	to := f.to.(Aggregator)
	entries := to.Entries()
	state, err := to.TakeBack()
	if err == nil {
		f.tally.Keep(state, entries)
	}
	f.tally = nil
	return err
}

func (f *feeder) consumeChunk(ctx context.Context, chunk *records.Chunk) error {
	ticket, progress := cache.TicketOf(chunk), f.scan.options.Progress
	f.tally.Cover(ticket)
	if states, skipped := ticket.Partials(); states != nil {
		progress.Skipped.Add(int64(skipped))
		for _, state := range states {
			if err := f.to.(Aggregator).Merge(state); err != nil {
				return err
			}
		}
		return nil
	}
	if ticket == nil || ticket.Others == nil {
		return f.consumeRows(ctx, chunk)
	}
	began := time.Now()
	f.others.decode(ctx, &f.scan.options, chunk)
	decoded := time.Now()
	err := f.consumeRows(ctx, chunk)
	ticket.Spent(decoded.Sub(began), time.Since(decoded))
	return err
}

func (f *feeder) consumeRows(ctx context.Context, chunk *records.Chunk) error {
	b, progress := &f.batch, f.scan.options.Progress
	for f.worker.Open(chunk); f.worker.More(); {
		if err := ctx.Err(); err != nil {
			return err
		}
		f.worker.Fill(ctx, b)
		if b.Err != nil {
			return b.Err
		}
		progress.Skipped.Add(int64(b.Skipped()))
		f.tally.Add(&b.decoded)
		passed, err := f.to.Consume(b.Rows)
		if err != nil {
			return err
		}
		if f.tally != nil && !f.hasRoomAside() {
			f.tally.GiveUp()
			if err := f.endTally(); err != nil {
				return err
			}
		}
		f.mu.Lock()
		f.passed[b.Start.TP] += int64(passed)
		f.mu.Unlock()
	}
	return nil
}
