package memory

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const mib = 1 << 20

var testUse = &Use{For: "to test", Hint: "test less"}

func hold(t *testing.T, a *Account, size int64) *Meter {
	t.Helper()
	m := a.Keeping(testUse)
	if err := m.Set(size); err != nil {
		t.Fatal(err)
	}
	return &m
}

func wantRefusal(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, sqlerr.Limit) || sqlerr.From(err, sqlerr.Internal).Code != "53200" {
		t.Errorf("got %v, want a refusal", err)
	}
}

func awaitWaiters(b *Budget, n int) {
	for waiting := 0; waiting != n; time.Sleep(time.Millisecond) {
		b.mu.Lock()
		waiting = len(b.starting) + len(b.growing)
		b.mu.Unlock()
	}
}

func TestMetersShareTheLimit(t *testing.T) {
	a := (*Budget)(nil).Open(t.Context(), 10*mib, 0)
	first, second, working := hold(t, a, 6*mib), a.Keeping(testUse), a.Working(testUse)
	wantRefusal(t, second.Set(5*mib))
	if err := working.Set(Allowance + 4*mib); err != nil {
		t.Fatal(err)
	}
	wantRefusal(t, working.Add(1))
	first.Free(6 * mib)
	if err := second.Set(5 * mib); err != nil {
		t.Error(err)
	}
}

func TestGrowCountsTheCopy(t *testing.T) {
	a := (*Budget)(nil).Open(t.Context(), 2500, 0)
	m := a.Keeping(testUse)
	s, err := Grow(&m, []byte(nil), 1000)
	if err != nil || m.Size() != 1000 {
		t.Fatal(m.Size(), err)
	}
	_, err = Grow(&m, s, 2000)
	wantRefusal(t, err)
}

func TestAStatementWaitsForItsTurn(t *testing.T) {
	b := NewBudget(80 * mib)
	first, second := b.Open(t.Context(), 0, time.Hour), b.Open(t.Context(), 0, time.Hour)
	hold(t, first, 70*mib)
	admitted := make(chan error)
	go func() { admitted <- second.Admit(8 * mib) }()
	awaitWaiters(b, 1)
	small := b.Open(t.Context(), 0, 0)
	hold(t, small, mib)
	small.Close()
	first.Close()
	if err := <-admitted; err != nil || b.Used() != 8*mib {
		t.Error(b.Used(), err)
	}
}

func TestEveryWaitEnds(t *testing.T) {
	b := NewBudget(80 * mib)
	hold(t, b.Open(t.Context(), 0, 0), 70*mib)
	wantRefusal(t, b.Open(t.Context(), 0, time.Millisecond).Admit(8*mib))
	tooLarge := b.Open(t.Context(), 0, time.Hour).Keeping(testUse)
	wantRefusal(t, tooLarge.Set(100*mib))

	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- b.Open(ctx, 0, time.Hour).Admit(8 * mib) }()
	awaitWaiters(b, 1)
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Error(err)
	}

	a := b.Open(t.Context(), 0, time.Hour)
	m := a.Keeping(testUse)
	go func() { ended <- m.Set(8 * mib) }()
	awaitWaiters(b, 1)
	a.Interrupt()
	wantRefusal(t, <-ended)
}

func TestStatementsThatWaitForEachOtherDoNotDeadlock(t *testing.T) {
	b := NewBudget(80 * mib)
	var accounts []*Account
	var meters []*Meter
	for range 3 {
		a := b.Open(t.Context(), 0, time.Hour)
		accounts, meters = append(accounts, a), append(meters, hold(t, a, 20*mib))
	}
	var running sync.WaitGroup
	var finished atomic.Int32
	for i, a := range accounts {
		running.Go(func() {
			defer a.Close()
			if err := meters[i].Set(60 * mib); err != nil {
				wantRefusal(t, err)
				return
			}
			finished.Add(1)
		})
	}
	running.Wait()
	if finished.Load() == 0 || b.Used() != 0 {
		t.Errorf("%d finished, and %d bytes are still held", finished.Load(), b.Used())
	}
}
