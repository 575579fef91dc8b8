package engine

import (
	"context"
	"errors"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/produce"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/schema"
)

// sending is a run of records that has gone to the producer. Only one is on its way
// at a time, so no row is sent after one that has failed.
type sending struct {
	writer  *table.Writer
	records []produce.Record
	memory  []byte // of their keys and values
	outcome chan error
}

func (in *insert) sendAll(ctx context.Context) error {
	return in.st.withProducer(ctx, func(p produce.Producer) error { return in.send(ctx, p) })
}

// send writes the records encoded so far.
func (in *insert) send(ctx context.Context, producer produce.Producer) error {
	if err := in.awaitSent(ctx); err != nil {
		return err
	}
	// A mistake in RETURNING must show before anything is written.
	if err := in.compileReturning(ctx); err != nil || len(in.records) == 0 {
		return err
	}
	run := in.takeRun()
	if err := in.settle(ctx, run, producer.Produce(ctx, run.records)); err != nil {
		return err
	}
	// Nothing was encoded meanwhile, so the next run can have the same memory.
	in.records = run.records[:0]
	in.writer.Swap(run.memory)
	return nil
}

// sendBehind is send without RETURNING, and lets the next run be encoded meanwhile.
// The caller must call awaitSent in the end.
func (in *insert) sendBehind(ctx context.Context, producer produce.Producer) error {
	if err := in.awaitSent(ctx); err != nil {
		return err
	}
	run := in.takeRun()
	run.outcome = make(chan error, 1)
	in.behind = &run
	go func() {
		var err error
		defer func() { run.outcome <- err }()
		defer sqlerr.Recover(&err)
		err = producer.Produce(ctx, run.records)
	}()
	return nil
}

// awaitSent waits for the run of the last sendBehind, if there is one.
func (in *insert) awaitSent(ctx context.Context) error {
	run := in.behind
	if run == nil {
		return nil
	}
	in.behind = nil
	if err := in.settle(ctx, *run, <-run.outcome); err != nil {
		return err
	}
	in.spare = *run
	return nil
}

func (in *insert) takeRun() sending {
	run := sending{writer: in.writer, records: in.records, memory: in.writer.Swap(in.spare.memory)}
	in.sent += int64(len(in.records))
	in.records, in.spare = in.spare.records[:0], sending{}
	return run
}

// settle takes the producer's answer for a run.
func (in *insert) settle(ctx context.Context, run sending, err error) error {
	records := run.records
	run.writer.Sent()
	if errors.Is(err, kafka.ErrStalePlan) && (in.written > 0 || in.parsed.Source != nil && in.st.live()) {
		// ErrStalePlan must not come out: running the statement again would
		// repeat rows, or miss those that it has read.
		return sqlerr.DataLoss.New("topic %q was deleted and created again during the INSERT; the new one got no row", in.table.Topics[0])
	}
	if outcome, ok := errors.AsType[*produce.WriteError](err); ok {
		in.sent -= int64(len(outcome.Failed))
	}
	if err != nil {
		return countFrom(err, in.written)
	}
	in.written += int64(len(records))
	in.lastOffset = records[len(records)-1].Offset
	if in.returning == nil {
		if in.parsed.Source == nil { // a result counts the rows that it gives
			in.st.record.rows.Add(int64(len(records)))
		}
		return nil
	}
	if in.lastOffset < 0 && (in.returns(schema.Offset) || in.returns(schema.Timestamp)) {
		in.st.notify("with Acks = 0 the broker tells nothing, so RETURNING has -1 for _offset and NULL for _timestamp")
	}
	err = in.gather(ctx, records)
	if err != nil && !in.st.atomic() {
		return sqlerr.From(err, sqlerr.Canceled).WithHint("RETURNING failed after %d rows were written; they stay written", in.written)
	}
	return err
}

// countFrom places the failure of a later run of rows within the whole statement.
func countFrom(err error, first int64) error {
	if _, ours := errors.AsType[*sqlerr.Error](err); !ours || first == 0 {
		return err
	}
	if outcome, ok := errors.AsType[*produce.WriteError](err); ok {
		for _, indexes := range [][]int{outcome.Written, outcome.Failed, outcome.Unknown} {
			for i := range indexes {
				indexes[i] += int(first)
			}
		}
	}
	return sqlerr.From(err, sqlerr.Write).Prefix("among the rows after the first %d, ", first)
}
