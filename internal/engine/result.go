package engine

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
)

// source yields a result's pieces in order.
type source interface {
	// next returns an error only when a context has ended. Any other end comes
	// as a piece's err. The piece before is no longer in use.
	next(ctx context.Context) (*piece, error)
	close()
}

// tracker follows how far the caller has come through the messages. Rows are
// first taken, and count for a commit only once they are delivered.
type tracker interface {
	// took notes that the first rows of p have been taken.
	took(p *piece, rows int)
	// passed notes that all of p is behind, with what WHERE dropped from it.
	passed(p *piece)
	deliver()
}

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

	// reads is set for a read of a topic. Then either refusal says why it cannot
	// be committed, or ledger is its tracker.
	reads   bool
	refusal error
	ledger  *ledger
	tracker tracker
	// whole is set for an aggregate or sort, which is committed only once ended.
	whole bool
	// deferred results deliver rows only at Deliver.
	deferred bool
	// commitAt is when AutoCommit is next due, and zero without AutoCommit.
	commitAt time.Time

	skip, left int64 // OFFSET, and LIMIT or -1
	err        error // why Next gives no more
	closed     bool

	// mu guards what a commit from another connection of the pool reads.
	mu        sync.Mutex
	piece     *piece
	taken     int  // rows of piece
	counted   int  // those of them that the record has
	inHand    bool // the next row has not been asked for
	ended     bool // the last row has been taken
	delivered bool // and delivered
}

// fixedResult returns a result whose rows are at hand.
func (st *statement) fixedResult(command string, columns []batch.Column, batches []*batch.Batch) *Result {
	if len(batches) == 0 {
		st.record.end("done", nil)
	}
	return &Result{st: st, command: command, columns: columns, ctx: context.Background(), source: &fixed{batches: batches}, left: -1, lastOffset: -1}
}

// openResult returns a result that lives until it is closed, ctx ends or the DB
// closes. The caller gives it a source, and then calls register.
func (st *statement) openResult(ctx context.Context, columns []batch.Column) *Result {
	r := &Result{st: st, command: "SELECT", columns: columns, left: -1, lastOffset: -1}
	r.deferred = st.session.client != nil || st.consumer != nil
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(st.db.alive, cancel)
	r.ctx, r.cancel = ctx, func() { stop(); cancel() }
	return r
}

func (r *Result) register() *Result {
	s := r.st.session
	s.results = append(s.results, r)
	if r.reads {
		s.current = r
		if s.client == nil {
			s.db.open.add(r)
		}
	}
	return r
}

// Columns returns nil for a statement that gives no rows.
func (r *Result) Columns() []batch.Column { return r.columns }

// Command names the kind of statement: SELECT, INSERT, CALL, SET and so on.
func (r *Result) Command() string { return r.command }

// Affected returns the rows that an INSERT wrote.
func (r *Result) Affected() int64 { return r.affected }

// LastOffset returns the offset of the last row written, or -1.
func (r *Result) LastOffset() int64 { return r.lastOffset }

// Progress says how far the read has come. Any goroutine may call it.
func (r *Result) Progress() fetch.Stats { return r.st.record.progress() }

// Ready reports that Next would not wait.
func (r *Result) Ready() bool {
	return r.err != nil || r.ended || r.piece != nil && r.taken < r.piece.rows()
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
	if r.piece == nil || r.taken == r.piece.rows() || !r.commitAt.IsZero() {
		if err := r.advance(ctx); err != nil {
			return nil, 0, err
		}
	}
	r.mu.Lock()
	row := r.taken
	r.taken++
	r.left--
	r.inHand, r.ended = true, r.left == 0 || r.piece.last && r.taken == r.piece.rows()
	r.mu.Unlock()
	return r.piece.out, row, nil
}

// advance moves on to a piece that has a row left.
func (r *Result) advance(ctx context.Context) error {
	r.locked(func() { r.inHand = false })
	for {
		if err := r.commitIfDue(); err != nil {
			return r.finish(err)
		}
		if p := r.piece; p != nil {
			if r.taken < p.rows() {
				return nil
			}
			if p.err != nil {
				return r.finish(p.err)
			}
			r.leavePiece()
		}
		p, err := r.await(ctx)
		switch {
		case err == nil:
			r.enterPiece(p)
		case r.ctx.Err() != nil:
			return r.finish(r.ctx.Err())
		case ctx.Err() != nil:
			return ctx.Err()
		}
	}
}

// await wakes for AutoCommit too, so that a quiet topic's last rows are committed.
func (r *Result) await(ctx context.Context) (*piece, error) {
	if !r.commitAt.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, r.commitAt)
		defer cancel()
	}
	return r.source.next(ctx)
}

func (r *Result) enterPiece(p *piece) {
	r.st.record.skipped.Add(int64(p.in.Skipped))
	r.st.memory.Tidy()
	skip := min(r.skip, int64(p.rows()))
	r.skip -= skip
	r.locked(func() { r.piece, r.taken, r.counted = p, int(skip), int(skip) })
}

func (r *Result) leavePiece() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count()
	if r.tracker != nil {
		r.tracker.passed(r.piece)
		if !r.deferred {
			r.tracker.deliver()
		}
	}
	r.piece = nil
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
	if r.piece != nil {
		rows := r.taken
		if r.inHand && !all {
			rows--
		}
		r.tracker.took(r.piece, rows)
	}
	r.tracker.deliver()
	r.delivered = r.ended && (all || !r.inHand)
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
	why := r.Progress().Ended
	if r.left == 0 {
		why = "LIMIT"
	} else if why == "" {
		why = "done"
	}
	r.st.record.end(why, nil)
	return err
}

// stop frees the source, and settles what moving on has accepted.
func (r *Result) stop(atEnd bool) error {
	// The source's goroutines may be waiting for memory.
	r.st.memory.Interrupt()
	r.source.close()
	if r.ownsMemory {
		r.st.memory.Close()
	}
	// The session keeps an ended result for its position, which needs no rows.
	r.source = &fixed{}
	r.locked(func() {
		r.count()
		if r.piece != nil {
			r.piece = r.piece.withoutValues()
		}
	})
	if n := r.st.record.skipped.Load(); n > 0 {
		r.st.notify("%d bad messages were skipped; OnBadMessage = Null shows them, with the cause in _error", n)
	}
	if !r.deferred {
		r.deliver(atEnd)
	}
	if q, ok := r.tracker.(*queue); ok {
		return q.resultStopped(r, atEnd)
	}
	if r.commitAt.IsZero() {
		return nil
	}
	return r.autoCommit()
}

func (r *Result) forget() {
	if r.st.session.current == r {
		r.st.session.current = nil
	}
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
		if err = r.finish(io.EOF); errors.Is(err, io.EOF) {
			err = nil
		}
	default:
		why := "closed early"
		if r.ctx.Err() != nil {
			why = "cancelled"
		}
		r.locked(func() { r.ended = false })
		err, r.err = r.stop(false), errResultClosed()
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
