package engine

import (
	"context"

	"github.com/kafkasql/kafkasql/internal/exec"
	"github.com/kafkasql/kafkasql/internal/scan"
)

// aggregate runs an aggregate or a sort, whose input consume supplies. Each
// worker keeps a partial result, and they are merged at the end.
func (rd *read) aggregate(ctx context.Context, consume func(context.Context, []scan.Consumer) error, cleanUp func()) *scan.Stream {
	account := rd.st.memory
	return scan.Produce(ctx, func(ctx context.Context, out *scan.Stream) error {
		workers := make([]*exec.Worker, scan.Workers(account))
		consumers := make([]scan.Consumer, len(workers))
		for i := range workers {
			workers[i] = rd.compiled.NewWorker()
			consumers[i] = workers[i].Consume
		}
		if err := consume(ctx, consumers); err != nil {
			return err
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

func (rd *read) startTails(r *Result) error {
	tails, err := scan.OpenTails(r.ctx, rd.scanOptions(), rd.rowsWanted())
	if err != nil {
		return err
	}
	r.source = rd.aggregate(r.ctx, tails.Consume, nil)
	return nil
}
