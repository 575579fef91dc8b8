//go:build cgo

package analytics

import (
	"context"
	"errors"
	"time"

	"github.com/kafkasql/kafkasql/analytics/internal/duck"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// What a small query may use. With this memory DuckDB has one thread.
const (
	smallMemory = 32 << 20
	smallResult = 8 << 20
	// They all share smallBudget, and each starts with smallStart of it.
	smallBudget, smallStart = 160 << 20, 8 << 20
	// smallTime is long, as large statements may be taking most of each core.
	smallTime = 5 * time.Second
)

func (p *prepared) RunSmall(ctx context.Context) ([]*batch.Batch, error) {
	s, err := p.statement(ctx)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var batches []*batch.Batch
	var size int64
	err = p.executor.withSmall(ctx, func(db *duck.DB, account *memory.Account) error {
		s.Memory = account
		allowed := p.executor.smallTime
		clock := &clock{timer: time.AfterFunc(allowed, func() { stop(bridge.ErrNotSmall) }), deadline: time.Now().Add(allowed)}
		defer clock.timer.Stop()
		for i := range s.Tables {
			clock.spareFirstOpen(&s.Tables[i])
		}
		return p.runOn(ctx, db, s, func(b *batch.Batch) error {
			size += batch.Capacity(b.Cols)
			if size > smallResult {
				return bridge.ErrNotSmall
			}
			batches = append(batches, b)
			return nil
		})
	})
	err = explain(err, smallMemory, 0)
	timedOut := err != nil && errors.Is(context.Cause(ctx), bridge.ErrNotSmall)
	if timedOut || errors.Is(err, bridge.ErrNotSmall) || errors.Is(err, sqlerr.Limit) {
		return nil, bridge.ErrNotSmall
	}
	// A cursor may keep the rows for long. Only a large catalog has so many as to count.
	if tooMany := p.meter.Add(max(size-smallResult/8, 0)); tooMany != nil {
		return nil, tooMany
	}
	return batches, err
}

// withSmall lends f a small instance and its memory. It waits only for other small
// queries, of which none runs for long.
func (e *executor) withSmall(ctx context.Context, f func(*duck.DB, *memory.Account) error) error {
	const patience = time.Minute
	// With its allowance, an account of the least limit has room for the instance.
	account := e.small.Open(ctx, 1, patience)
	defer account.Close()
	if err := account.Admit(smallStart); err != nil {
		return err
	}
	return e.with(smallMemory, func(db *duck.DB) error { return f(db, account) })
}

// clock counts down the time that a query works. One thread at a time uses it.
type clock struct {
	timer    *time.Timer
	deadline time.Time
}

func (c *clock) resume(left time.Duration) {
	c.deadline = time.Now().Add(left)
	c.timer.Reset(left)
}

// spareFirstOpen stops the clock while a table waits for the cluster to describe itself.
func (c *clock) spareFirstOpen(table *duck.Table) {
	open, opened := table.Open, false
	table.Open = func(ctx context.Context, columns []int) (bridge.Scanner, error) {
		if !opened {
			opened = true
			c.timer.Stop()
			defer c.resume(time.Until(c.deadline))
		}
		return open(ctx, columns)
	}
}
