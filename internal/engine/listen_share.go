package engine

import (
	"context"
	"errors"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/sharegroup"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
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

func (l *listener) readShare(ctx context.Context, r *Result, q *shareQueue) error {
	q.batchRows = l.options.BatchSize
	for {
		rows, readErr := l.collectShare(ctx, r)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if rows.Len > 0 {
			if err := l.handleShare(ctx, r, q, rows); err != nil {
				return err
			}
		}
		if readErr != nil {
			return unlessEOF(readErr)
		}
	}
}

// collectShare takes whole messages, unless one is too large for a batch's memory.
// It waits for the first row only, since nothing more is fetched while a message
// is unsettled.
func (l *listener) collectShare(ctx context.Context, r *Result) (*batch.Batch, error) {
	noWait, cancel := context.WithCancel(ctx)
	cancel()
	rows := batch.New(r.columns)
	room := r.batchRoom()
	wantsMore := func() bool { return room > 0 && (rows.Len < l.options.BatchSize || r.withinMessage()) }
	for wait := ctx; wantsMore() || r.Ready(); wait = noWait {
		b, row, err := r.Next(wait)
		if err != nil {
			return rows, r.err // nil when the call was only interrupted
		}
		room -= copyRow(rows, b, row)
	}
	return rows, nil
}

// withinMessage reports that the current batch's last message goes on in the next.
func (r *Result) withinMessage() bool { return r.batch != nil && r.batch.End.Resume.Row > 0 }

// handleShare keeps the messages locked from one attempt to the next. Released
// each time, they would be given up by the broker after a short outage.
func (l *listener) handleShare(ctx context.Context, r *Result, q *shareQueue, rows *batch.Batch) error {
	if l.options.CommitOnRead {
		if err := acceptBatch(ctx, r, q); err != nil {
			return err
		}
	}
	for attempt := 1; ; attempt++ {
		failure := l.handler(context.WithoutCancel(ctx), r.columns, rows)
		if failure == nil {
			return acceptBatch(ctx, r, q)
		}
		if err := l.backOff(ctx, r, failure, attempt); err != nil || l.options.CommitOnRead {
			return err
		}
	}
}

// acceptBatch goes on after a lost lock, whose message is delivered again.
func acceptBatch(ctx context.Context, r *Result, q *shareQueue) error {
	r.Deliver()
	_, err := q.settle(ctx, sharegroup.Accept, (*heldMessage).complete)
	if errors.Is(err, sqlerr.PartitionLost) || errors.Is(err, sqlerr.OutcomeUnknown) {
		r.st.notify("%s", sqlerr.From(err, sqlerr.Broker).Message)
		return nil
	}
	return err
}
