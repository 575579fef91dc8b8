//go:build cgo

package analytics

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/kafkasql/kafkasql/analytics/internal/duck"
	"github.com/kafkasql/kafkasql/analytics/internal/translate"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/memory"
)

func init() {
	bridge.NewExecutor = func() bridge.Executor {
		return &executor{small: memory.NewBudget(smallBudget), smallTime: smallTime}
	}
}

const (
	// maxIdle instances wait for the next statement, to save it the time of opening one.
	maxIdle       = 4
	defaultMemory = 1 << 30
)

var planning = &memory.Use{For: "for its plan"}

type executor struct {
	// small is shared by the small queries, which are outside the budget of the process.
	small     *memory.Budget
	smallTime time.Duration

	mu     sync.Mutex
	idle   []instance
	closed bool
}

type instance struct {
	*duck.DB
	limit int64
}

func (e *executor) Prepare(ctx context.Context, given *bridge.Query) (bridge.Plan, error) {
	q := new(*given)
	q.Env.Zone, q.MaxMemory = cmp.Or(q.Env.Zone, time.UTC), max(cmp.Or(q.MaxMemory, defaultMemory), duck.MinMemory)
	// The binder's has the answers already.
	n, ok := q.Env.Natives.(*natives)
	if !ok {
		n = e.newNatives(q.Env.Memory)
	}
	program, err := translate.Translate(ctx, q.Tree, q.Env, &n.Natives)
	if err != nil {
		return nil, err
	}
	p := &prepared{executor: e, query: q, program: program, meter: q.Env.Memory.Working(planning)}
	p.meter.Note(program.Size)
	return p, nil
}

// with lends f an instance that no other statement is using.
func (e *executor) with(limit int64, f func(*duck.DB) error) error {
	in := e.take(limit)
	if in.DB == nil {
		db, err := duck.Open(limit)
		if err != nil {
			return err
		}
		in.DB = db
	}
	defer e.put(in)
	return f(in.DB)
}

func (e *executor) take(limit int64) instance {
	e.mu.Lock()
	defer e.mu.Unlock()
	for i, in := range slices.Backward(e.idle) {
		if in.limit == limit {
			e.idle = slices.Delete(e.idle, i, i+1)
			return in
		}
	}
	return instance{limit: limit}
}

func (e *executor) put(in instance) {
	e.mu.Lock()
	spare := in.DB
	if !e.closed && in.Reusable() {
		e.idle, spare = append(e.idle, in), nil
	}
	if len(e.idle) > maxIdle {
		spare, e.idle = e.idle[0].DB, e.idle[1:]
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
