package engine

import (
	"context"
	"errors"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/table"
)

// waitInQueue fetches from a table that has no columns yet. A new share group
// starts where the topic ends at its first fetch, so to wait outside the group
// would miss the very messages waited for.
func (st *statement) waitInQueue(ctx context.Context, t *table.Table) error {
	if t.Matches != nil {
		return refuseInShare("a pattern")
	}
	q, err := st.joinQueue(ctx, t.Topics)
	if errors.Is(err, kafka.ErrStalePlan) {
		return nil // the next look plans again
	}
	if err != nil || len(q.held) > 0 {
		return err
	}
	wait, cancel := context.WithTimeout(ctx, blankPoll)
	defer cancel()
	err = q.poll(wait, 1)
	if wait.Err() != nil {
		return ctx.Err() // nil if only the wait is over
	}
	return err
}

// collectShare takes whole messages, unless one is too large for a batch's memory.
// It waits for the first row only, since nothing more is fetched while a message
// is unsettled.
func (l *listener) collectShare(ctx context.Context, r *Result) (leasedRows, error) {
	noWait, cancel := context.WithCancel(ctx)
	cancel()
	g := leasedRows{columns: r.columns, rows: batch.New(r.columns)}
	room := r.batchRoom()
	wantsMore := func() bool { return room > 0 && (g.rows.Len < l.options.BatchSize || r.withinMessage()) }
	for wait := ctx; wantsMore() || r.Ready(); wait = noWait {
		_, row, err := r.Next(wait)
		if err != nil {
			return g, r.err // nil when the call was only interrupted
		}
		room -= g.add(r.batch, row)
	}
	return g, nil
}

// withinMessage reports that the current batch's last message goes on in the next.
func (r *Result) withinMessage() bool { return r.batch != nil && r.batch.End.Resume.Row > 0 }
