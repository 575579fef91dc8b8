package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
	"github.com/kafkasql/kafkasql/internal/kafka/sharegroup"
	"github.com/kafkasql/kafkasql/internal/scan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// The defaults of ListenOptions.
const (
	defaultBatchSize     = 500
	defaultBatchDuration = time.Second
	defaultBackoff       = 100 * time.Millisecond
	defaultMaxBackoff    = 30 * time.Second
)

// blankPoll is how often Listen looks for an empty table's first message.
const blankPoll = 250 * time.Millisecond

// ListenOptions shape Listen's batches and retries. Zero stands for a default.
type ListenOptions struct {
	BatchSize     int
	BatchDuration time.Duration
	// CommitOnRead commits a batch before the handler sees it, and never retries.
	CommitOnRead bool
	// MaxAttempts ends Listen when a batch has failed so often. 0 never does.
	MaxAttempts         int
	Backoff, MaxBackoff time.Duration
	// OnRetry replaces the notice that a failure gives.
	OnRetry func(err error, attempt int, wait time.Duration)
	// Prepare sees the batch before each call of the handler, and before CommitOnRead
	// commits it. Its error ends Listen, and names the message of badRow, unless that is -1.
	Prepare func(columns []batch.Column, rows *batch.Batch) (badRow int, err error)
}

// Handler takes one batch of Listen, which is its to keep and not to change.
type Handler func(ctx context.Context, columns []batch.Column, rows *batch.Batch) error

type listener struct {
	options ListenOptions
	session *Session
	parsed  *sqlparse.Statement
	args    []batch.Value
	handler Handler

	// wasBlank is set when every message is newer than the call of Listen.
	wasBlank bool
}

// Listen reads without end and hands the rows over in batches. It returns nil
// when ctx ends, after the batch in hand has been handled and committed.
func (s *Session) Listen(ctx context.Context, parsed *sqlparse.Statement, args []batch.Value, o ListenOptions, handler Handler) error {
	if _, ok := parsed.Body.(*sqlparse.Query); !ok {
		return sqlerr.Unsupported.New("Listen takes a SELECT from one table")
	}
	if s.tx != nil {
		return sqlerr.TxState.New("Listen cannot run in a transaction")
	}
	if min(o.BatchSize, o.MaxAttempts) < 0 || min(o.BatchDuration, o.Backoff, o.MaxBackoff) < 0 {
		return sqlerr.InvalidArgument.New("Listen's options cannot be negative")
	}
	o.BatchSize, o.BatchDuration = cmp.Or(o.BatchSize, defaultBatchSize), cmp.Or(o.BatchDuration, defaultBatchDuration)
	o.Backoff, o.MaxBackoff = cmp.Or(o.Backoff, defaultBackoff), cmp.Or(o.MaxBackoff, defaultMaxBackoff)
	l := &listener{options: o, session: s, parsed: parsed, args: args, handler: handler}
	defer s.Release()
	err := l.read(ctx)
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}

func (l *listener) adjust(cfg *config.Config) error {
	if cfg.ConsumerGroupID == "" {
		return sqlerr.InvalidArgument.New("Listen needs a group to keep its place").WithHint("set ConsumerGroupId, in the DSN or in WITH (...)")
	}
	cfg.ReadDuration, cfg.AutoCommit, cfg.ImplicitAcks = config.Forever, false, false
	switch {
	case cfg.Share && !cfg.IsSet("IdleTimeout"):
		return cfg.Set("IdleTimeout", "0", config.Statement)
	case cfg.Share:
	case l.wasBlank && (cfg.StartFrom.Kind == config.Latest || cfg.StartFrom.Kind == config.FromEnd):
		cfg.StartFrom = config.Point{Kind: config.Earliest}
	case l.wasBlank:
		cfg.ResetToLatest = false
	}
	return nil
}

// open runs the query, once its table has columns.
func (l *listener) open(ctx context.Context) (*Result, error) {
	st := l.session.begin(l.parsed.SQL, l.args)
	consumer := &consumer{listens: true, adjust: l.adjust}
	for {
		st.consumer = consumer
		r, err := st.run(ctx, l.parsed)
		if blank, ok := errors.AsType[*blankError](err); ok {
			l.wasBlank = true
			err = st.awaitMessage(ctx, blank.table)
			if err == nil {
				st = l.session.newStatement(st.record)
				st.env.Args = l.args
				continue
			}
		}
		if err == nil {
			err = r.Committable()
			if err == nil || st.cfg.Share && r.reads {
				return r, nil
			}
			err = joined(err, r.Close())
		}
		st.record.end("", err)
		return nil, err
	}
}

// awaitMessage is the pause before an empty table is looked at again.
func (st *statement) awaitMessage(ctx context.Context, t *table.Table) error {
	if st.cfg.Share {
		if err := st.waitInQueue(ctx, t); err != nil {
			return err
		}
	}
	return kafka.Sleep(ctx, blankPoll)
}

// read serves the query.
func (l *listener) read(ctx context.Context) (err error) {
	r, err := l.open(ctx)
	if err != nil {
		return err
	}
	defer func() { err = joined(err, r.Close()) }()
	collect := l.collect
	if q, ok := r.tracker.(*shareQueue); ok {
		q.batchRows = l.options.BatchSize
		collect = l.collectShare
	}
	for {
		// The start is committed first, or after a crash Latest would skip the batch.
		if err := l.commit(ctx, r); err != nil {
			return err
		}
		b, readErr := collect(ctx, r)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err := l.handle(ctx, r, b); err != nil {
			return err
		}
		if readErr != nil {
			return unlessEOF(readErr)
		}
	}
}

// leasedRows is a batch, with the message that each row came from.
type leasedRows struct {
	columns []batch.Column
	rows    *batch.Batch
	sources []rowSource
}

// rowSource is a message, and the ownership under which it was read. A share group
// has no leases.
type rowSource struct {
	kafka.TP
	offset int64
	lease  kafka.Lease
}

// add copies a row of a scan, and returns about what it takes.
func (g *leasedRows) add(from *scan.Batch, row int) (size int64) {
	g.sources = append(g.sources, rowSource{from.Start.TP, from.OffsetOf(row), from.Start.Lease})
	return copyRow(g.rows, from.Rows, row)
}

// collect takes rows until the batch is full, its time is up or the read ends.
// Without rows it returns from time to time, so that what WHERE drops is committed.
func (l *listener) collect(ctx context.Context, r *Result) (leasedRows, error) {
	g := leasedRows{columns: r.columns, rows: batch.New(r.columns)}
	wait, cancel := context.WithCancel(ctx)
	defer cancel()
	timer := time.AfterFunc(max(l.options.BatchDuration, defaultBatchDuration), cancel)
	defer timer.Stop()
	room := r.batchRoom()
	for g.rows.Len < l.options.BatchSize && room > 0 {
		_, row, err := r.Next(wait)
		if err != nil && r.err == nil {
			return g, nil // the call was only interrupted, or the next row has other columns
		}
		if err != nil {
			return g, err
		}
		if g.rows.Len == 0 {
			timer.Reset(l.options.BatchDuration)
		}
		room -= g.add(r.batch, row)
	}
	return g, nil
}

// batchRoom is the size at which a batch is full. It is well under the limit, since
// the handler gets a copy in Go's values, and garbage doubles the two.
func (r *Result) batchRoom() int64 { return max(r.st.memory.Limit()/8, 1<<20) }

// copyRow adds a row to a batch, and returns about what it takes.
func copyRow(to, from *batch.Batch, row int) (size int64) {
	const valueBytes = 16
	for i := range from.Cols {
		v := from.Cols[i].Value(row)
		to.Cols[i].Append(v)
		size += valueBytes + int64(len(v.Bytes))
	}
	to.Len++
	return size
}

// owned returns the batch without the rows of partitions that have been lost.
func (g leasedRows) owned(member *consumergroup.Member) leasedRows {
	var keep []int
	for i, source := range g.sources {
		if member.Owns(source.TP, source.lease) {
			keep = append(keep, i)
		}
	}
	if len(keep) == len(g.sources) {
		return g
	}
	rest := leasedRows{columns: g.columns, rows: batch.New(g.columns)}
	for _, i := range keep {
		copyRow(rest.rows, g.rows, i)
		rest.sources = append(rest.sources, g.sources[i])
	}
	return rest
}

// handle gives the batch to the handler until it succeeds, and commits it. A share
// group's messages stay locked from one attempt to the next. Released each time,
// they would be given up by the broker after a short outage.
func (l *listener) handle(ctx context.Context, r *Result, g leasedRows) error {
	// This commits the start of any partition gained while the batch was collected.
	if err := l.commit(ctx, r); err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		failure, err := l.attempt(ctx, r, &g)
		if err != nil || failure == nil {
			return err
		}
		if err := l.backOff(ctx, r, failure, attempt); err != nil || l.options.CommitOnRead {
			return err
		}
	}
}

// attempt returns the handler's error apart from its own. Rebalances wait for
// an attempt, and not for the pause between two.
func (l *listener) attempt(ctx context.Context, r *Result, g *leasedRows) (failure, err error) {
	if g.rows.Len > 0 && r.ledger != nil && r.ledger.Member != nil {
		release, err := r.ledger.Member.Hold(ctx)
		if err != nil {
			return nil, err
		}
		defer release()
		*g = g.owned(r.ledger.Member)
	}
	if err := l.prepare(*g); err != nil {
		return nil, err
	}
	if l.options.CommitOnRead {
		r.Deliver()
		if err := l.commit(ctx, r); err != nil {
			return nil, err
		}
	}
	if g.rows.Len > 0 {
		if failure := l.handler(context.WithoutCancel(ctx), g.columns, g.rows); failure != nil {
			return failure, nil
		}
	}
	r.Deliver()
	return nil, l.commit(ctx, r)
}

func (l *listener) prepare(g leasedRows) error {
	if l.options.Prepare == nil || g.rows.Len == 0 {
		return nil
	}
	badRow, err := l.options.Prepare(g.columns, g.rows)
	if err == nil || badRow < 0 {
		return err
	}
	source := g.sources[badRow]
	return sqlerr.From(err, sqlerr.Scan).In(source.Topic, source.Partition, source.offset)
}

// commit commits what has been handed over, or in a share group accepts it. It goes
// on after a lost partition or lock, whose rows are delivered again.
func (l *listener) commit(ctx context.Context, r *Result) (err error) {
	q, shared := r.tracker.(*shareQueue)
	if shared {
		_, err = q.settle(ctx, sharegroup.Accept, (*heldMessage).complete)
	} else {
		err = r.commitNew(context.WithoutCancel(ctx))
	}
	if errors.Is(err, sqlerr.PartitionLost) || shared && errors.Is(err, sqlerr.OutcomeUnknown) {
		r.st.notify("%s", sqlerr.From(err, sqlerr.PartitionLost).Message)
		return nil
	}
	return err
}

func (l *listener) backOff(ctx context.Context, r *Result, failure error, attempt int) error {
	if errors.Is(failure, sqlerr.Scan) {
		return failure // the same rows would fail in the same way
	}
	if l.options.MaxAttempts > 0 && attempt >= l.options.MaxAttempts {
		return fmt.Errorf("kafkasql: the batch failed %d times: %w", attempt, failure)
	}
	wait := l.options.Backoff
	for i := 1; i < attempt && wait < l.options.MaxBackoff; i++ {
		wait *= 2
	}
	wait = min(wait, l.options.MaxBackoff)
	switch {
	case l.options.OnRetry != nil:
		l.options.OnRetry(failure, attempt, wait)
	case l.options.CommitOnRead:
		r.st.notify("the handler failed, and its batch was committed on read: %v", failure)
	default:
		r.st.notify("the handler failed (attempt %d), and gets the batch again in %v: %v", attempt, wait, failure)
	}
	return kafka.Sleep(ctx, wait)
}
