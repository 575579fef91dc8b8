package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/offsets"
	"github.com/kafkasql/kafkasql/internal/scan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
)

// source yields a result's batches in order, as a scan.Stream does.
type source interface {
	Next(ctx context.Context) (*scan.Batch, error)
	Close()
}

// fixedSource is the source of rows that are at hand.
type fixedSource struct {
	batches []*batch.Batch
	err     error // follows them
}

func (f *fixedSource) Next(context.Context) (*scan.Batch, error) {
	b := &scan.Batch{}
	if len(f.batches) > 0 {
		b.Rows, f.batches = f.batches[0], f.batches[1:]
	}
	if len(f.batches) == 0 {
		b.Err, b.Last = cmp.Or(f.err, io.EOF), f.err == nil
	}
	return b, nil
}

func (f *fixedSource) Close() {}

// Result is the outcome of a statement.
type Result struct {
	st                   *statement
	command              string
	columns              []batch.Column
	affected, lastOffset int64

	ctx    context.Context
	cancel func()
	source source
	// ownsMemory is set for the result that its statement ends with.
	ownsMemory bool

	*reading
	tracker offsets.Tracker
	// extends is the window that a live read shares with the statements after it.
	extends *fetch.Hold
	// deferred results deliver rows only at Deliver.
	deferred bool
	// commitAt is when AutoCommit is next due, and zero without AutoCommit.
	commitAt time.Time

	following

	skip, left int64 // OFFSET, and LIMIT or -1
	err        error // why Next gives no more
	closed     bool

	// mu guards what a commit from another connection of the pool reads.
	mu      sync.Mutex
	batch   *scan.Batch
	taken   int  // rows of batch
	counted int  // how many of those are in the count of sys_queries
	inHand  bool // the caller may still be using the last row taken
	ended   bool // the last row has been taken
}

// fixedResult returns a result whose rows are at hand.
func (st *statement) fixedResult(command string, columns []batch.Column, batches []*batch.Batch) *Result {
	if len(batches) == 0 {
		st.record.end("done", nil)
	}
	return &Result{st: st, reading: &reading{}, command: command, columns: columns, ctx: context.Background(), source: &fixedSource{batches: batches}, left: -1, lastOffset: -1}
}

// openResult returns a result that lives until it is closed, ctx ends or the DB
// closes. The caller gives it a source, and then calls register.
func (st *statement) openResult(ctx context.Context, columns []batch.Column) *Result {
	r := &Result{st: st, reading: &reading{}, command: "SELECT", columns: columns, left: -1, lastOffset: -1}
	r.flexible = st.consumer != nil
	r.deferred = st.session.client != nil || st.consumer != nil
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(st.db.alive, cancel)
	r.ctx = ctx
	r.cancel = func() {
		stop()
		cancel()
	}
	return r
}

func (r *Result) register() *Result {
	s := r.st.session
	s.results = append(s.results, r)
	if r.reads {
		s.keepRead(r)
		if s.client == nil {
			s.db.open.add(r)
		}
	}
	return r
}

// Columns returns nil for a statement that gives no rows. Reading may change them: see Settle.
func (r *Result) Columns() []batch.Column { return r.columns }

// Command names the kind of statement: SELECT, INSERT, CALL, SET and so on.
func (r *Result) Command() string { return r.command }

// Affected returns the rows that an INSERT wrote.
func (r *Result) Affected() int64 { return r.affected }

// LastOffset returns the offset of the last row written, or -1.
func (r *Result) LastOffset() int64 { return r.lastOffset }

// Progress says how far the read has come. Any goroutine may call it.
func (r *Result) Progress() fetch.Stats { return r.st.record.progress.Stats() }

// Ready reports that Next would not wait.
func (r *Result) Ready() bool {
	return r.err != nil || r.ended || r.batch != nil && r.taken < r.batch.Len()
}

// Next returns the next row, which is good until the next call, or io.EOF.
// The end of ctx interrupts the call and leaves the result as it was.
func (r *Result) Next(ctx context.Context) (*batch.Batch, int, error) {
	if r.err != nil {
		return nil, 0, r.err
	}
	if err := r.ctx.Err(); err != nil {
		return nil, 0, r.finish(err)
	}
	if r.ended {
		return nil, 0, r.finish(io.EOF)
	}
	if r.reads {
		r.st.session.current = r
	}
	if r.batch == nil || r.taken == r.batch.Len() || !r.commitAt.IsZero() {
		if err := r.advance(ctx); err != nil {
			return nil, 0, err
		}
	}
	r.handed = true
	r.mu.Lock()
	row := r.taken
	r.taken++
	r.left--
	r.inHand = true
	r.ended = r.left == 0 || r.batch.Last && r.taken == r.batch.Len()
	r.mu.Unlock()
	return r.batch.Rows, row, nil
}

// Drain reads the rows to their end, so that a failure among them is reported, and
// closes the result.
func (r *Result) Drain(ctx context.Context) (rows int64, err error) {
	for ; ; rows++ {
		if _, _, err := r.Next(ctx); err != nil {
			return rows, cmp.Or(unlessEOF(err), r.Close())
		}
	}
}

// advance moves on to a batch that has a row left.
func (r *Result) advance(ctx context.Context) error {
	r.locked(func() { r.inHand = false })
	for {
		if err := r.commitIfDue(); err != nil {
			return r.finish(err)
		}
		if r.newColumns {
			r.newColumns = false
			return ErrNewColumns
		}
		if b := r.batch; b != nil && r.taken < b.Len() {
			return nil
		}
		if r.atEnd() {
			return r.finish(r.batch.Err)
		}
		if err := r.step(ctx); err != nil {
			return err
		}
	}
}

// atEnd reports that no batch follows the current one.
func (r *Result) atEnd() bool {
	return r.batch != nil && r.batch.Err != nil && !errors.Is(r.batch.Err, table.ErrChanged)
}

// step goes on from a batch that has no row left.
func (r *Result) step(ctx context.Context) error {
	if b := r.batch; b != nil {
		if b.Err == nil || b.End != b.Start {
			r.leaveBatch()
		}
		if change, ok := errors.AsType[*table.Change](b.Err); ok {
			change.Accept()
			r.follow(change, b.End)
			return nil
		}
	}
	b, err := r.await(ctx)
	switch {
	case err == nil:
		if !r.followFromStart(b) {
			r.enterBatch(b)
		}
	case r.ctx.Err() != nil:
		return r.finish(r.ctx.Err())
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return nil
}

// await wakes for AutoCommit too, so that a quiet topic's last rows are committed.
func (r *Result) await(ctx context.Context) (*scan.Batch, error) {
	if !r.commitAt.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, r.commitAt)
		defer cancel()
	}
	return r.source.Next(ctx)
}

func (r *Result) enterBatch(b *scan.Batch) {
	r.st.record.progress.Skipped.Add(int64(b.Skipped()))
	r.st.memory.Tidy()
	skip := min(r.skip, int64(b.Len()))
	r.skip -= skip
	r.locked(func() { r.batch, r.taken, r.counted = b, int(skip), int(skip) })
}

func (r *Result) leaveBatch() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count()
	if r.tracker != nil {
		r.tracker.Take(r.batch.Start, r.batch.End)
		if !r.deferred {
			r.tracker.Deliver()
		}
	}
	r.batch = nil
}

func (r *Result) count() {
	r.st.record.rows.Add(int64(r.taken - r.counted))
	r.counted = r.taken
}

func (r *Result) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

// Deliver makes the rows taken so far count as handed over.
func (r *Result) Deliver() { r.deliver(true) }

// deliver leaves out the row in hand unless all is set.
func (r *Result) deliver(all bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tracker == nil {
		return
	}
	if r.batch != nil {
		rows := r.taken
		if r.inHand && !all {
			rows--
		}
		r.tracker.Take(r.batch.Start, r.batch.After(rows))
	}
	r.tracker.Deliver()
	r.delivered.Store(r.ended && (all || !r.inHand))
	r.extendWindow()
}

// deliverAll is for a commit, before which a deferred result has had its Deliver.
func (r *Result) deliverAll() {
	if !r.deferred {
		r.deliver(true)
	}
}

// finish ends the read, and returns what Next gives from now on.
func (r *Result) finish(err error) error {
	if errors.Is(err, context.Canceled) && r.st.db.alive.Err() != nil {
		err = errClosed()
	}
	atEnd := err == io.EOF //nolint:errorlint // a wrapped EOF is a failure, not the end
	r.locked(func() { r.ended = atEnd })
	if settleErr := r.stop(atEnd); settleErr != nil && atEnd {
		err = settleErr
	}
	r.err = err
	if err != io.EOF { //nolint:errorlint // as above
		r.forget()
		r.st.record.end("", err)
		return err
	}
	why := cmp.Or(r.Progress().Ended, "done")
	if r.left == 0 {
		why = "LIMIT"
	}
	r.st.record.end(why, nil)
	return err
}

// stop frees the source, and settles what moving on has accepted.
func (r *Result) stop(atEnd bool) error {
	// The source's goroutines may be waiting for memory.
	r.st.memory.Interrupt()
	r.source.Close()
	if r.ownsMemory {
		r.st.memory.Close()
	}
	// The session keeps an ended result for its position, which needs no rows.
	r.source = &fixedSource{}
	r.locked(func() {
		r.count()
		if r.batch != nil {
			r.batch = r.batch.WithoutValues()
		}
	})
	if n := r.st.record.progress.Skipped.Load(); n > 0 {
		r.st.notify("%d bad messages were skipped; OnBadMessage = Null shows them, with the cause in _error", n)
	}
	if !r.deferred {
		r.deliver(atEnd)
	}
	if q, ok := r.tracker.(*shareQueue); ok {
		return q.resultStopped(r, atEnd)
	}
	if r.commitAt.IsZero() {
		return nil
	}
	return r.autoCommit()
}

func (r *Result) forget() {
	r.st.session.forgetRead(r)
	r.st.db.open.remove(r)
}

// Close frees the result. Before its end, that forgets its uncommitted position.
func (r *Result) Close() error {
	if r.closed {
		return nil
	}
	r.closed = true
	var err error
	switch {
	case r.err != nil:
	case r.ended && r.ctx.Err() == nil:
		err = unlessEOF(r.finish(io.EOF))
	default:
		why := "closed early"
		if r.ctx.Err() != nil {
			why = "cancelled"
		}
		r.locked(func() { r.ended = false })
		err = r.stop(false)
		r.err = sqlerr.NoResultSet.New("the result is closed")
		r.forget()
		r.st.record.end(why, err)
	}
	if r.cancel != nil {
		r.cancel()
		r.st.db.open.remove(r)
	}
	r.st.session.results = slices.DeleteFunc(r.st.session.results, func(other *Result) bool { return other == r })
	return err
}

// open reports a read of a topic that has rows still to give.
func (r *Result) open() bool { return r.reads && r.err == nil && !r.ended }

func unlessEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
