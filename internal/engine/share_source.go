package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/kafka/sharegroup"
	"github.com/kafkasql/kafkasql/internal/scan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
)

// shareSource never puts two messages in a batch. It works in the caller's goroutine, so
// that nothing is acquired ahead of need.
type shareSource struct {
	st     *statement
	table  *table.Table
	queue  *shareQueue
	result *Result
	worker *scan.Worker
	batch  scan.Batch

	idle                time.Duration
	deadline, idleUntil time.Time
	messages            int64
}

func (s *shareSource) Close() {}

// Continue has the message that changed a column decoded again, by another task.
func (s *shareSource) Continue(task *scan.Task, _ kafka.Commit) {
	s.worker.Close()
	s.worker, s.table = task.NewWorker(), task.Table
}

func (s *shareSource) Next(ctx context.Context) (*scan.Batch, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.result.ctx, cancel)()
	err := s.fillBatch(ctx)
	if err == nil {
		return &s.batch, nil
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return &scan.Batch{Err: err}, nil
}

func (s *shareSource) fillBatch(ctx context.Context) error {
	if s.worker.More() {
		s.worker.Fill(s.result.ctx, &s.batch)
		return nil
	}
	if limit := s.st.cfg.MaxMessages; limit > 0 && s.messages == limit {
		return s.end("MaxMessages")
	}
	if s.queue.waiting() == nil {
		if err := s.acquire(ctx); err != nil {
			return err
		}
	}
	h := s.queue.waiting()
	chunk := records.NewChunk(h.id.TP, []records.Message{h.message})
	chunk.Origin, chunk.Resume = s.queue.share.Origin(h.id.Topic), h.taken.Resume
	s.worker.Open(chunk)
	// With the result's context: an interrupted call must not fail the message.
	s.worker.Fill(s.result.ctx, &s.batch)
	if errors.Is(s.batch.Err, table.ErrChanged) {
		return nil
	}
	s.messages++
	s.st.record.progress.Add(fetch.Stats{Messages: 1, Bytes: int64(len(h.message.Key) + len(h.message.Value))})
	if s.batch.Len() > 0 || s.batch.Err != nil {
		return nil
	}
	// The message has no row, so the caller will never acknowledge it.
	how := sharegroup.Accept
	if s.batch.Skipped() > 0 {
		how = sharegroup.Reject
	}
	_, err := s.queue.settle(s.result.ctx, how, func(other *heldMessage) bool { return other == h })
	return err
}

func (s *shareSource) end(why string) error {
	s.st.record.progress.Add(fetch.Stats{Ended: why})
	return io.EOF
}

// acquire waits for messages, once all the earlier ones are settled.
func (s *shareSource) acquire(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := s.queue.acceptImplicit(s.result.ctx); err != nil {
		return err
	}
	if len(s.queue.held) > 0 {
		if s.result.left < 0 {
			s.st.notify("the result ends with these messages, since no more are fetched until they are settled; CALL Acknowledge() and read again")
		}
		return s.end("unsettled messages")
	}
	wanted := s.wanted(ctx)
	if s.idleUntil.IsZero() && s.idle > 0 {
		s.idleUntil = time.Now().Add(s.idle)
	}
	pollCtx := ctx
	if until := earlier(s.deadline, s.idleUntil); !until.IsZero() {
		var cancel context.CancelFunc
		pollCtx, cancel = context.WithDeadline(ctx, until)
		defer cancel()
	}
	for len(s.queue.held) == 0 {
		err := pollCtx.Err()
		if err == nil {
			err = s.queue.poll(pollCtx, wanted)
		}
		if errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, sqlerr.Connection) && ctx.Err() == nil {
			hasTime := s.deadline.IsZero() || time.Now().Before(s.deadline)
			if hasTime && s.queue.share.Receiving() {
				s.idleUntil = time.Time{} // the queue is not idle; the link is slow
				return s.acquire(ctx)
			}
			return s.timeUp()
		}
		if err != nil {
			return err
		}
	}
	s.idleUntil = time.Time{}
	return nil
}

// wanted returns the most messages worth acquiring, or 0 for any number.
func (s *shareSource) wanted(ctx context.Context) int {
	const ceiling = 1 << 20
	n := smaller(max(s.result.left, 0), int64(s.queue.batchRows))
	if n > 1 {
		n = max(1, int64(min(float64(n)/s.rowsPerMessage(ctx), ceiling)))
	}
	return int(min(smaller(n, max(s.st.cfg.MaxMessages-s.messages, 0)), ceiling))
}

// smaller treats 0 as no limit.
func smaller(a, b int64) int64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// rowsPerMessage guesses from a few messages, read outside the group. Without it
// LIMIT 10 would acquire ten bulk messages, and the nine that it does not reach
// would lose a delivery attempt each time, until the broker gave them up.
func (s *shareSource) rowsPerMessage(ctx context.Context) float64 {
	const depth = 8
	q := s.queue
	if q.rowsEach > 0 {
		return q.rowsEach
	}
	decoder := s.table.NewDecoder(table.Want{})
	var rows, messages int
	for _, topic := range q.topics {
		sample, _ := fetch.Sample(ctx, s.st.db.client, topic, depth) // the poll reports a failing cluster
		for i := range sample {
			if n := decoder.CountRows(ctx, records.NewChunk(kafka.TP{Topic: topic}, sample[i:i+1])); n > 0 {
				rows += n
				messages++
			}
		}
	}
	if messages > 0 {
		q.rowsEach = float64(rows) / float64(messages)
	}
	return max(q.rowsEach, 1)
}

func (s *shareSource) timeUp() error {
	if s.messages == 0 && !s.queue.served {
		s.st.notify("share group %q gave no message; a new one starts at the end of the topic, and CALL SeekOffset(topic, 'Earliest') moves it back",
			s.queue.group)
	}
	if !s.deadline.IsZero() && !time.Now().Before(s.deadline) {
		return s.end("ReadDuration")
	}
	return s.end("IdleTimeout")
}
