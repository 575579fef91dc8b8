//go:build cgo

package analytics

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/kafkasql/kafkasql/analytics/internal/duck"
	"github.com/kafkasql/kafkasql/analytics/internal/syntax"
	"github.com/kafkasql/kafkasql/analytics/internal/translate"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func init() { bridge.NewExecutor = func() bridge.Executor { return &executor{smallTime: smallTime} } }

const (
	// maxIdle instances wait for the next statement, to save it the time of opening one.
	maxIdle = 4
	// minMemory is the least that DuckDB can work in.
	minMemory     = 16 << 20
	defaultMemory = 1 << 30
)

type executor struct {
	smallTime time.Duration

	mu     sync.Mutex
	idle   []instance
	closed bool
}

type instance struct {
	*duck.DB
	memory int64
}

func (e *executor) Prepare(ctx context.Context, given *bridge.Query) (bridge.Plan, error) {
	q := new(*given)
	q.Zone, q.MaxMemory = cmp.Or(q.Zone, time.UTC), max(cmp.Or(q.MaxMemory, defaultMemory), minMemory)
	parsed, err := syntax.Parse(q.Tokens)
	if err != nil {
		return nil, err
	}
	p := &plan{executor: e, query: q}
	p.program, err = translate.Translate(ctx, parsed, q, engine{p})
	if errors.Is(err, sqlerr.UnknownColumn) && q.Tables.Resample(ctx) {
		p.program, err = translate.Translate(ctx, parsed, q, engine{p})
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// with lends f an instance that no other statement is using.
func (e *executor) with(memory int64, f func(*duck.DB) error) error {
	in := e.take(memory)
	if in.DB == nil {
		var err error
		if in.DB, err = duck.Open(memory); err != nil {
			return err
		}
	}
	defer e.put(in)
	return f(in.DB)
}

func (e *executor) take(memory int64) instance {
	e.mu.Lock()
	defer e.mu.Unlock()
	for i, in := range slices.Backward(e.idle) {
		if in.memory == memory {
			e.idle = slices.Delete(e.idle, i, i+1)
			return in
		}
	}
	return instance{memory: memory}
}

func (e *executor) put(in instance) {
	e.mu.Lock()
	spare := in.DB
	if !e.closed && in.Reusable() {
		if e.idle, spare = append(e.idle, in), nil; len(e.idle) > maxIdle {
			spare, e.idle = e.idle[0].DB, e.idle[1:]
		}
	}
	e.mu.Unlock()
	if spare != nil {
		spare.Close()
	}
}

// Close frees the idle instances. A running statement frees its own when it ends.
func (e *executor) Close() error {
	e.mu.Lock()
	idle := e.idle
	e.idle, e.closed = nil, true
	e.mu.Unlock()
	for _, in := range idle {
		in.Close()
	}
	return nil
}
