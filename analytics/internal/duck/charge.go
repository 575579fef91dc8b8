//go:build cgo

package duck

import (
	"sync"
	"time"

	"github.com/kafkasql/kafkasql/internal/memory"
)

// DuckDB's memory_limit covers only what it could spill and the vectors between its
// operators. The values within an expression, a result on its way out and the plan
// are beyond it, and each can be of any size. So the statement's account pays for
// the pages of the instance's arena as they are taken, and for the plan by an estimate.

const (
	// grantBytes is how much more than it needs the arena is granted at a time.
	grantBytes = 2 << 20
	// Taking pages again would double the time of a short statement, so an arena keeps
	// up to spareBytes for spareTime after one.
	spareBytes, spareTime = 32 << 20, time.Second
	// A plan takes up to planBytes for each byte of its SQL. freePlanBytes of that
	// are part of what any instance costs.
	planBytes, freePlanBytes = 100, 2 << 20
)

var (
	running  = &memory.Use{For: "for what it cannot spill to disk", Hint: "raise MaxMemory, or read fewer rows or shorter values"}
	planning = &memory.Use{For: "to plan it", Hint: "make the statement shorter, or raise MaxMemory"}
)

// charge keeps a meter at the size of an arena, while a statement runs.
type charge struct {
	arena   *arena
	account *memory.Account
	refuse  func(error)

	mu    sync.Mutex
	meter memory.Meter
}

// grow is called by a thread that is about to take more than was granted, and
// reports whether it may. That can take a wait for other statements.
func (c *charge) grow() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.account.Tight() && c.update() == nil {
		return true
	}
	// Some of the pages may be free. This thread is within the allocator, so another asks.
	var other sync.WaitGroup
	other.Go(c.arena.purge)
	other.Wait()
	if err := c.update(); err != nil {
		c.refuse(err)
		return false
	}
	return true
}

func (c *charge) update() error {
	if err := c.meter.Set(c.arena.size() + grantBytes); err != nil {
		return err
	}
	c.arena.grant(c.meter.Size())
	return nil
}

// shrink gives the account what the arena has given back.
func (c *charge) shrink() {
	if c.arena == nil || !c.mu.TryLock() {
		return
	}
	defer c.mu.Unlock()
	if size := c.arena.size() + grantBytes; size+grantBytes < c.meter.Size() {
		c.arena.grant(size)
		c.meter.Note(size)
	}
}

// end gives everything back to the account.
func (c *charge) end() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.meter.Note(0)
	c.meter = memory.Meter{}
}

// charged runs f, the work of r, at the cost of its account.
func (d *DB) charged(r *run, f func() error) error {
	plan := r.Memory.Working(planning)
	if err := plan.Set(max(planBytes*int64(len(r.SQL))-freePlanBytes, 0)); err != nil {
		return err
	}
	defer plan.Note(0)
	defer r.charge.end()
	if d.arena == nil {
		// With no way to count, the statement pays for all that DuckDB may take.
		if err := r.charge.meter.Set(d.spillsAt); err != nil {
			return err
		}
		return f()
	}
	defer d.purgeSoon()
	d.arena.askFirst(d.handle)
	defer d.arena.askFirst(0)
	return f()
}

func (d *DB) purgeSoon() {
	switch {
	case d.arena.size() > spareBytes:
		d.arena.purge()
	case d.purging == nil:
		d.purging = time.AfterFunc(spareTime, d.arena.purge)
	default:
		d.purging.Reset(spareTime)
	}
}
