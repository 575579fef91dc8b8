package exec

import (
	"context"
	"io"

	"github.com/kafkasql/kafkasql/internal/batch"
)

// rowsPerBatch is the most rows in the batches that Finish makes.
const rowsPerBatch = 2048

// Finish merges the workers of a blocking plan, which cannot be used again. next
// gives the result, and io.EOF at its end.
func (p *Plan) Finish(ctx context.Context, workers []*Worker) (next func() (*batch.Batch, error), err error) {
	if len(workers) == 0 {
		workers = []*Worker{p.NewWorker()}
	}
	w := workers[0]
	defer func() {
		if err == nil {
			return
		}
		for _, w := range workers {
			w.release()
		}
	}()
	for i, other := range workers[1:] {
		if i == len(workers)-2 && p.query.Grouped {
			w.groups.expectLast()
		}
		if err := w.merge(ctx, other); err != nil {
			return nil, err
		}
	}
	if p.query.Grouped {
		if err := w.collectGroups(ctx); err != nil {
			return nil, err
		}
	}
	return w.result(ctx)
}

func (w *Worker) release() {
	if w.frame != nil {
		w.Close()
	}
	*w = Worker{plan: w.plan}
}

func (w *Worker) merge(ctx context.Context, other *Worker) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	defer other.release()
	if w.groups == nil {
		rows := &other.rows.set
		rows.seal()
		return w.rows.merge(rows.len(), rows.take)
	}
	return w.groups.merge(other.groups.lend())
}

// collectGroups applies HAVING and the select list to the groups, and frees them.
func (w *Worker) collectGroups(ctx context.Context) error {
	if err := w.groups.seal(); err != nil {
		return err
	}
	for from := 0; from < w.groups.table.count && ctx.Err() == nil; {
		results, err := w.groups.results(from)
		if err != nil {
			return err
		}
		if _, err := w.addRows(results, w.plan.query.Having, w.rows.add); err != nil {
			return err
		}
		from += results.Len
	}
	w.groups.meter.Note(0)
	// The last step's vectors point into the keys, and would keep them all from the collector.
	w.groups, w.frame.cols = nil, nil
	clear(w.rows.sortBy)
	clear(w.rows.outputs)
	return ctx.Err()
}

// result hands out the collected rows. The last batch frees them.
func (w *Worker) result(ctx context.Context) (next func() (*batch.Batch, error), err error) {
	p, rows := w.plan, &w.rows.set
	rows.seal()
	var order []sortEntry
	if len(p.query.OrderBy) > 0 {
		if order, err = w.rows.sorted(); err != nil {
			return nil, err
		}
	}
	at, end := int(min(p.Offset, int64(rows.len()))), rows.len()
	if p.Limit >= 0 {
		end = at + int(min(p.Limit, int64(end-at)))
	}
	batchBytes := p.env.Memory.BatchBytes()
	return func() (*batch.Batch, error) {
		out := &batch.Batch{Cols: vectorsFor(p.outputs)}
		for k := range out.Cols {
			out.Cols[k].Grow(min(end-at, rowsPerBatch, batchBytes/batch.CellBytes/len(out.Cols)))
		}
		for size := 0; at < end && out.Len < rowsPerBatch && size < batchBytes; at++ {
			var row []byte
			if order == nil {
				_, row = rows.take(at)
			} else {
				_, row = rows.get(int(order[at].row))
			}
			size += unpackRow(out.Cols, row)
			out.Len++
		}
		if at == end {
			rows, order = nil, nil
			w.release()
		}
		if out.Len == 0 {
			return nil, io.EOF
		}
		return out, nil
	}, ctx.Err()
}
