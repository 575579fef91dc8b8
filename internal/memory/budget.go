// Package memory bounds what one statement holds, and what all the statements
// of a process hold together.
//
// Each part of a statement tells a Meter how much it holds. The meters add up to
// the statement's Account, which MaxMemory bounds, and the accounts to the Budget.
package memory

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const (
	// An account of up to smallAccount may use the last eighth of a budget, so
	// that a client can still look around, commit and close its cursors.
	smallAccount = 1 << 20
	// stall is how long waiting statements may get nowhere before one gives way.
	stall = 250 * time.Millisecond
)

// Budget is the memory that the statements of a process share. Nil is no limit.
//
// A statement that finds no room waits. Those that have not begun hold nothing,
// and go in order of arrival, after the running ones have had their chance.
// Running ones could wait for each other for ever, so when none of them gets on, the
// youngest is refused and its memory goes to the rest. The last one left waits only
// until its patience ends, since an idle cursor may never let go.
type Budget struct {
	limit int64

	mu     sync.Mutex
	used   int64
	opened int64 // accounts so far
	// Both have an entry for each goroutine that waits.
	starting, growing []*Account
	// changed is closed when a waiter should look again, and nil if none waits.
	changed chan struct{}
	// moved is when a waiter last got on or gave way.
	moved time.Time
	// borrower, if set, is told how much it may hold.
	borrower func(bytes int64)
}

// NewBudget returns a budget of so many bytes.
func NewBudget(limit int64) *Budget { return &Budget{limit: limit} }

// LendTo lets a cache have what the statements leave of half the budget, so that it is gone, and
// has been collected, before they need the rest. fit is called at each change, before
// a statement has its memory, and must not use the budget.
func (b *Budget) LendTo(fit func(bytes int64)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.borrower = fit
	b.tellBorrower()
}

func (b *Budget) tellBorrower() {
	if b.borrower != nil {
		b.borrower(b.limit/2 - b.used)
	}
}

// Used returns the bytes that statements hold or have been promised.
func (b *Budget) Used() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used
}

// ceiling is how full an account of this size may make the budget.
func (b *Budget) ceiling(size int64) int64 {
	if size <= smallAccount {
		return b.limit
	}
	return b.limit - b.limit/8
}

// fits reports whether there is room for a to have this size.
func (b *Budget) fits(a *Account, size int64) bool {
	return size <= a.charged || size-a.charged <= b.ceiling(size)-b.used
}

func (b *Budget) wake() {
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}

// await waits in a queue until ready holds. It is called with b.mu held.
func (b *Budget) await(a *Account, queue *[]*Account, ready func() bool) error {
	began := time.Now()
	if len(b.growing) == 0 {
		b.moved = began
	}
	*queue = append(*queue, a)
	defer func() {
		i := slices.Index(*queue, a)
		*queue = slices.Delete(*queue, i, i+1)
		b.wake()
	}()
	for !ready() {
		if err := a.ctx.Err(); err != nil {
			return sqlerr.From(err, sqlerr.Canceled)
		}
		left := a.patience - time.Since(began)
		if left <= 0 || a.impatient {
			return b.errFull(a)
		}
		if b.mustGiveWay(a) {
			a.impatient, a.gaveWay, b.moved = true, true, time.Now()
			return b.errFull(a)
		}
		b.sleep(a, min(left, stall))
	}
	b.moved = time.Now()
	return nil
}

func (b *Budget) mustGiveWay(a *Account) bool {
	if !slices.Contains(b.growing, a) || time.Since(b.moved) < stall {
		return false
	}
	older := func(other *Account) bool { return other.number < a.number }
	younger := func(other *Account) bool { return other.number > a.number }
	return slices.ContainsFunc(b.growing, older) && !slices.ContainsFunc(b.growing, younger)
}

func (b *Budget) sleep(a *Account, limit time.Duration) {
	if b.changed == nil {
		b.changed = make(chan struct{})
	}
	changed := b.changed
	b.mu.Unlock()
	defer b.mu.Lock()
	select {
	case <-changed:
	case <-a.ctx.Done():
	case <-time.After(limit):
	}
}

// ErrGaveWay is within the refusal of a statement whose memory went to older
// ones. It may well fit once they have ended.
var ErrGaveWay = errors.New("this one gave way")

func (b *Budget) errFull(a *Account) error {
	const full = "other statements hold the memory of this process (%d bytes)"
	err := sqlerr.Limit.New(full, b.limit)
	if a.gaveWay {
		err = sqlerr.Limit.New(full+", so %w", b.limit, ErrGaveWay)
	}
	return err.WithCode("53200").WithHint("try again later, close the cursors that are idle, or raise --max-memory")
}

func (b *Budget) errTooSmall() error {
	return sqlerr.Limit.New("the statement needs more memory than this process has for it (%d bytes in all)", b.limit).WithCode("53200").
		WithHint("read less at once, or raise --max-memory")
}
