package memory

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Allowance is the working memory that a statement has on top of its limit, so
// that no MaxMemory is too small for a plain read.
const Allowance = 40 << 20

// Account is the memory of one statement. Any goroutine may use it, and a nil
// one counts nothing.
type Account struct {
	budget   *Budget
	ctx      context.Context
	limit    int64
	patience time.Duration
	number   int64 // a younger account has a higher one
	tidying  sync.Mutex

	// The budget's mutex guards the rest.
	kept, working int64
	peak          int64 // the most that Tidy has seen held since it last collected
	promised      int64 // by Admit
	charged       int64 // to the budget: what is held or promised, whichever is more
	impatient     bool  // it waits no more
	gaveWay       bool  // to older accounts
	closed        bool
}

// Open returns the account of a statement that may hold limit bytes, or any
// number for 0. Each wait for the budget lasts until ctx ends, or patience does.
func (b *Budget) Open(ctx context.Context, limit int64, patience time.Duration) *Account {
	const unlimited = math.MaxInt64 / 4
	if b == nil {
		b = NewBudget(unlimited)
	}
	if limit <= 0 || limit > unlimited {
		limit = unlimited
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.opened++
	return &Account{budget: b, ctx: ctx, limit: limit, patience: patience, number: b.opened}
}

// Alone returns an account that shares no budget.
func Alone(limit int64) *Account { return (*Budget)(nil).Open(context.Background(), limit, 0) }

// Limit returns the most that the statement could hold, were it alone.
func (a *Account) Limit() int64 {
	if a == nil {
		return math.MaxInt64 / 4
	}
	return min(a.limit, a.budget.ceiling(math.MaxInt64))
}

// Admit waits for the statement's turn, and sets bytes aside for it. Its meters
// then use those before they ask for more. Call it before any large work begins.
func (a *Account) Admit(bytes int64) error {
	if a == nil {
		return nil
	}
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	return a.admit(bytes)
}

func (a *Account) admit(bytes int64) error {
	b := a.budget
	bytes = min(bytes, b.ceiling(bytes))
	if bytes > a.charged && (len(b.starting)+len(b.growing) > 0 || !b.fits(a, bytes)) {
		began := time.Now()
		hasTurn := func() bool {
			// Running statements that want more go first, but not for ever: one that needs
			// much may wait long, and would hold up every small new one.
			yields := len(b.growing) > 0 && time.Since(began) < 4*stall
			return b.starting[0] == a && !yields && b.fits(a, bytes)
		}
		if err := b.await(a, &b.starting, hasTurn); err != nil {
			return err
		}
	}
	a.promised = max(a.promised, bytes)
	a.settle()
	return nil
}

// Tight reports that memory is scarce, in the process or under the statement's
// own limit, so that it should not work ahead.
func (a *Account) Tight() bool {
	if a == nil {
		return false
	}
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.used > b.limit/2 || a.working > (a.limit-a.kept+Allowance)/2
}

// Held returns what the statement's meters add up to.
func (a *Account) Held() int64 {
	if a == nil {
		return 0
	}
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	return a.kept + a.working
}

// Interrupt ends the statement's waits, now and later, with a refusal.
func (a *Account) Interrupt() {
	if a == nil {
		return
	}
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.impatient = true
	a.budget.wake()
}

// Close gives all of the statement's memory back, whatever its meters say.
func (a *Account) Close() {
	if a == nil {
		return
	}
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.closed, a.impatient = true, true
	a.settle()
}

// settle brings the budget up to date with the account.
func (a *Account) settle() {
	b, size := a.budget, max(a.kept+a.working, a.promised)
	if a.closed {
		size = 0
	}
	if size < a.charged {
		b.wake()
	}
	b.used += size - a.charged
	a.charged = size
	b.tellBorrower()
}

// counted returns the bytes that count against MaxMemory.
func counted(kept, working int64) int64 { return kept + max(0, working-Allowance) }

// change adds to what the statement holds. Unless forced, growth must fit.
func (a *Account) change(m *Meter, more int64, force bool) error {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	kept, working := more, int64(0)
	if m.working {
		kept, working = 0, more
	}
	fits := func() bool { return a.closed || b.fits(a, a.kept+a.working+more) }
	size := a.kept + a.working + more
	switch {
	case more <= 0 || force:
	case counted(a.kept+kept, a.working+working) > max(a.limit, counted(a.kept, a.working)):
		return sqlerr.Limit.New("the statement needs more than MaxMemory (%d bytes) %s", a.limit, m.use.For).
			WithCode("53200").WithHint("%s", m.use.Hint)
	case size > b.ceiling(size):
		return b.errTooSmall()
	case !fits():
		if err := b.await(a, &b.growing, fits); err != nil {
			return err
		}
	}
	a.kept, a.working = a.kept+kept, a.working+working
	a.settle()
	return nil
}

// BatchBytes returns a size for the statement's next batch. It may have some dozens
// on their way at once.
func (a *Account) BatchBytes() int {
	const smallest, largest = 512 << 10, 4 << 20
	if a.Tight() {
		return smallest
	}
	return int(min(max(a.Limit()/64, smallest), largest))
}

// SetAside is Admit for an engine that must know at its start when to spill. It
// waits for least, and returns up to most if that leaves as much again to others.
func (a *Account) SetAside(least, most int64) (int64, error) {
	if a == nil {
		return most, nil
	}
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	held := a.kept + a.working
	if err := a.admit(held + least); err != nil {
		return 0, err
	}
	free := b.ceiling(math.MaxInt64) - b.used + least
	bytes := max(least, min(most, free/2))
	a.promised = max(a.promised, min(held+bytes, b.ceiling(math.MaxInt64)))
	a.settle()
	return bytes, nil
}

// Unreserve gives up what was set aside and is not in use.
func (a *Account) Unreserve() {
	if a == nil {
		return
	}
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	a.promised = 0
	a.settle()
}
