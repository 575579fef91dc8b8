package memory

import "math"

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
