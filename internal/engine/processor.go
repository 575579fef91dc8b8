package engine

import (
	"cmp"
	"context"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/exec"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
)

var holdingRows = &memory.Use{For: "for the rows on their way", Hint: "raise MaxMemory, or select fewer or shorter columns"}

// processor makes the pieces of a streaming read, on one goroutine. Most chunks
// give one piece. Wide rows, bulk messages and long results give several.
type processor struct {
	memory  *memory.Account
	plan    *exec.Plan
	decoder *table.Decoder
	worker  *exec.Worker

	at kafka.Commit // where the next piece starts
	// rest is a decoded batch that has been computed only up to the row from, and
	// stopped is the error that follows it.
	rest    table.Rows
	from    int
	stopped error
	failed  bool
}

func (st *statement) newProcessor(plan *exec.Plan, decoder *table.Decoder) *processor {
	return &processor{memory: st.memory, plan: plan, decoder: decoder, worker: plan.NewWorker()}
}

// open turns to a chunk.
func (pr *processor) open(chunk *records.Chunk) {
	pr.at, pr.from, pr.failed = chunk.Start(), 0, false
	pr.decoder.Open(chunk)
}

// more reports that the open chunk has another piece.
func (pr *processor) more() bool { return !pr.failed && (pr.from > 0 || pr.decoder.More()) }

// fill makes p, which is new or has been reset, the open chunk's next piece.
func (pr *processor) fill(ctx context.Context, p *piece) {
	defer func() { pr.failed = p.err != nil }()
	defer sqlerr.Recover(&p.err)
	p.start = pr.at
	if pr.from == 0 {
		pr.stopped = pr.decoder.Next(ctx, &p.in)
	} else {
		p.in = pr.rest
	}
	next := 0
	if p.in.Len > 0 {
		p.out, p.picked, next, p.err = pr.worker.Step(&p.in.Batch, pr.from)
	}
	pr.rest, pr.from = table.Rows{}, 0
	switch {
	case p.err != nil:
		return
	case next < p.in.Len:
		pr.rest, pr.from, p.borrowed = p.in, next, true
		pr.rest.Skipped = 0
		p.reached = p.afterInput(next - 1)
	case p.in.Unfinished:
		p.reached, p.err = p.afterInput(next-1), pr.stopped
	default:
		p.reached, p.err = p.before(p.in.Next), pr.stopped
	}
	pr.at = p.reached
	p.err = cmp.Or(p.err, pr.charge(p))
}

// keepAll returns all the rows of a chunk, and adds them to a meter.
func (pr *processor) keepAll(ctx context.Context, chunk *records.Chunk, kept *memory.Meter) (batches []*batch.Batch, err error) {
	pr.open(chunk)
	for pr.more() && err == nil {
		var p piece
		pr.fill(ctx, &p)
		p.meter.Note(0)
		if err = p.err; err == nil && p.out != nil {
			batches, err = append(batches, p.out), kept.Add(batch.Capacity(p.out.Cols))
		}
	}
	return batches, err
}

// close gives the processor's memory back before the statement ends.
func (pr *processor) close() { pr.decoder.Close() }

func (pr *processor) charge(p *piece) error {
	if p.meter.Size() == 0 {
		p.meter = pr.memory.Working(holdingRows)
	}
	var size int64
	if !p.borrowed {
		size = p.in.Capacity()
	}
	for k := 0; p.out != nil && k < len(p.out.Cols); k++ {
		sharesInput := p.picked == nil && pr.plan.Passes[k] >= 0
		if !sharesInput {
			size += p.out.Cols[k].Capacity()
		}
	}
	return p.meter.Set(size)
}
