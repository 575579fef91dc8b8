//go:build cgo

package analytics

import (
	"context"
	"errors"
	"time"

	"github.com/kafkasql/kafkasql/analytics/internal/duck"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// What a small query may use. With this memory DuckDB has one thread.
const (
	smallMemory = 32 << 20
	smallResult = 8 << 20
	smallSQL    = 256 << 10
	// smallTime is long, as large statements may be taking most of each core.
	smallTime = 5 * time.Second
)

func (p *plan) RunSmall(ctx context.Context) ([]*batch.Batch, error) {
	if len(p.program.SQL) > smallSQL {
		return nil, bridge.ErrNotSmall
	}
	s, err := p.statement(ctx)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var batches []*batch.Batch
	err = p.explain(p.executor.with(min(p.query.MaxMemory, smallMemory), func(db *duck.DB) error {
		clock := startClock(p.executor.smallTime, func() { stop(bridge.ErrNotSmall) })
		defer clock.pause()
		for i := range s.Tables {
			clock.spareFirstOpen(&s.Tables[i])
		}
		if err := p.ready(ctx, db, s); err != nil {
			return err
		}
		size := 0
		return db.Run(ctx, s, func(b *batch.Batch) error {
			for i := range b.Cols {
				size += b.Cols[i].Size()
			}
			if size > smallResult {
				return bridge.ErrNotSmall
			}
			batches = append(batches, b)
			return nil
		})
	}))
	timedOut := err != nil && errors.Is(context.Cause(ctx), bridge.ErrNotSmall)
	if timedOut || errors.Is(err, bridge.ErrNotSmall) || errors.Is(err, sqlerr.Limit) {
		return nil, bridge.ErrNotSmall
	}
	return batches, err
}

// clock counts down the time that a query works. One thread at a time uses it.
type clock struct {
	timer    *time.Timer
	deadline time.Time
}

func startClock(allowed time.Duration, expire func()) *clock {
	return &clock{timer: time.AfterFunc(allowed, expire), deadline: time.Now().Add(allowed)}
}

func (c *clock) pause() (left time.Duration) {
	c.timer.Stop()
	return time.Until(c.deadline)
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
			left := c.pause()
			defer c.resume(left)
		}
		return open(ctx, columns)
	}
}
