package engine

import (
	"context"

	"github.com/kafkasql/kafkasql/internal/exec"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/offsets"
	"github.com/kafkasql/kafkasql/internal/scan"
)

// fewRows is a LIMIT under which decoding ahead would be wasted.
const fewRows = 1000

// start makes a pass over the window the source of a result.
func (rd *read) start(r *Result) error {
	if !r.blocking {
		r.skip, r.left = rd.compiled.Offset, rd.compiled.Limit
	}
	switch {
	case rd.st.cfg.Share:
		return rd.startShare(r)
	case rd.readsTails():
		return rd.startTails(r)
	}
	o := rd.scanOptions()
	if rd.joins() {
		var err error
		keep := rd.st.window.awaitsCommit(rd.table.Topics)
		if o.Read.Member, err = rd.st.session.committer.Join(r.ctx, &rd.st.cfg, rd.table.Topics, keep); err != nil {
			return err
		}
	}
	s, err := scan.Open(r.ctx, o)
	if err != nil {
		return err
	}
	if rd.spans != nil {
		// The ledger has the positions of the first pass, which were the same.
		r.source = rd.aggregate(r.ctx, func(ctx context.Context, consumers []scan.Consumer) error { return s.Consume(ctx, consumers, nil) }, s.Close)
		return nil
	}
	ledger := offsets.NewLedger(rd.st.groupID(), o.Read.Member, rd.key, s.Starts())
	r.locked(func() { r.ledger, r.tracker = ledger, ledger })
	rd.starts = map[kafka.TP]kafka.Commit{}
	if r.blocking {
		rd.startAggregate(r, s)
	} else {
		rd.startStream(r, s)
	}
	return nil
}

// startAggregate notes the very offsets that the pass takes, since a limit on its
// messages or its time would end another elsewhere.
func (rd *read) startAggregate(r *Result, s *scan.Scan) {
	ledger, spans := r.ledger, map[kafka.TP]kafka.Span{}
	rd.spans = spans
	onChunk := func(start, end kafka.Commit) {
		ledger.Take(start, end)
		if _, begun := spans[start.TP]; !begun {
			rd.starts[start.TP] = start
		}
		spans[start.TP] = kafka.Span{From: rd.starts[start.TP].Offset, To: end.Offset}
	}
	consume := func(ctx context.Context, consumers []scan.Consumer) error { return s.Consume(ctx, consumers, onChunk) }
	r.source = rd.aggregate(r.ctx, consume, s.Close)
}

func (rd *read) startStream(r *Result, s *scan.Scan) {
	for _, start := range s.Starts() {
		rd.starts[start.TP] = start
	}
	if !rd.st.live() {
		rd.ends = s.Ends()
	}
	workers := scan.Workers(rd.st.memory)
	if c := rd.compiled; c.Limit >= 0 && c.Limit <= fewRows && !c.HasWhere {
		workers = 1
	}
	r.source = s.Stream(r.ctx, workers, rd.task())
}

// again makes another pass over the window of an earlier plan of the query.
func (rd *read) again(r *Result, earlier backEnd) error {
	before, ok := earlier.(*read)
	if !ok {
		return errOtherBackEnd
	}
	rd.takeWindowOf(before)
	return rd.start(r)
}

func (rd *read) takeWindowOf(before *read) {
	rd.starts, rd.ends, rd.spans, rd.tails = before.starts, before.ends, before.spans, before.tails
}

// projectionOf returns a streaming plan's work, for one worker.
func projectionOf(compiled *exec.Plan) scan.Projection {
	worker := compiled.NewWorker()
	return scan.Projection{Step: worker.Step, Passes: compiled.Passes, Close: worker.Close}
}

// aggregate runs an aggregate or a sort, whose input consume supplies. Each
// worker keeps a partial result, and they are merged at the end.
func (rd *read) aggregate(ctx context.Context, consume func(context.Context, []scan.Consumer) error, cleanUp func()) *scan.Stream {
	account := rd.st.memory
	return scan.Produce(ctx, func(ctx context.Context, out *scan.Stream) error {
		workers := make([]*exec.Worker, scan.Workers(account))
		consumers := make([]scan.Consumer, len(workers))
		for i := range workers {
			workers[i] = rd.compiled.NewWorker()
			part := &aggregator{plan: rd.compiled, whole: workers[i], into: workers[i]}
			defer part.close()
			consumers[i] = part
		}
		if err := consume(ctx, consumers); err != nil {
			return err
		}
		if change := rd.bound.tables.survey.Change(); change != nil {
			for _, w := range workers {
				w.Close()
			}
			return change
		}
		return finish(ctx, rd.compiled, workers, func(b *scan.Batch) error {
			if err := b.Charge(account); err != nil {
				return err
			}
			return out.Send(b)
		})
	}, cleanUp)
}

// readsTails reports that the statement wants the highest offsets of a window
// that is fixed from the start.
func (rd *read) readsTails() bool {
	cfg := &rd.st.cfg
	return rd.compiled.Tail && cfg.ReadDuration == 0 && cfg.MaxMessages == 0 && cfg.MaxReadTime == 0
}

func (rd *read) startTails(r *Result) (err error) {
	if rd.tails != nil {
		rd.tails = rd.tails.Again(rd.scanOptions())
	} else if rd.tails, err = scan.OpenTails(r.ctx, rd.scanOptions(), rd.rowsWanted()); err != nil {
		return err
	}
	r.source = rd.aggregate(r.ctx, rd.tails.Consume, nil)
	return nil
}
