//go:build cgo

package analytics

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/kafkasql/kafkasql/analytics/internal/duck"
	"github.com/kafkasql/kafkasql/analytics/internal/translate"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/plan"
)

func init() {
	bridge.NewExecutor = func() bridge.Executor {
		return &executor{small: memory.NewBudget(smallBudget), smallTime: smallTime}
	}
}

// maxIdle instances wait for the next statement, to save it the time of opening one.
const maxIdle = 4

var planning = &memory.Use{For: "for its plan"}

type executor struct {
	// small is shared by the small queries, which are outside the budget of the process.
	small     *memory.Budget
	smallTime time.Duration

	mu     sync.Mutex
	idle   []*duck.DB
	closed bool
}

func (e *executor) Natives(account *memory.Account) plan.Natives {
	return &translate.Natives{Memory: account, Texts: e.texts}
}

func (e *executor) texts(ctx context.Context, p *translate.Program) (texts []string, err error) {
	err = e.withSmall(ctx, func(db *duck.DB, account *memory.Account) error {
		texts, err = db.Texts(ctx, duck.Statement{SQL: p.SQL, Constants: p.Constants, Functions: p.Functions, Memory: account})
		return err
	})
	return texts, explain(err, smallMemory, 0)
}

func (e *executor) Prepare(ctx context.Context, q *bridge.Query) (bridge.Plan, error) {
	program, err := translate.Translate(ctx, q.Tree, q.Env, q.Env.Natives.(*translate.Natives))
	if err != nil {
		return nil, err
	}
	p := &prepared{executor: e, query: q, program: program, meter: q.Env.Memory.Working(planning)}
	p.meter.Note(program.Size)
	return p, nil
}

// with lends f an instance that no other statement is using. After a panic it is not used again.
func (e *executor) with(limit int64, f func(*duck.DB) error) error {
	db, err := e.take(limit)
	if err != nil {
		return err
	}
	err = f(db)
	e.put(db)
	return err
}

func (e *executor) take(limit int64) (*duck.DB, error) {
	e.mu.Lock()
	for i, db := range slices.Backward(e.idle) {
		if db.MaxMemory == limit {
			e.idle = slices.Delete(e.idle, i, i+1)
			e.mu.Unlock()
			return db, nil
		}
	}
	e.mu.Unlock()
	return duck.Open(limit)
}

func (e *executor) put(db *duck.DB) {
	e.mu.Lock()
	spare := db
	if !e.closed && db.Reusable() {
		e.idle, spare = append(e.idle, db), nil
	}
	if len(e.idle) > maxIdle {
		spare, e.idle = e.idle[0], e.idle[1:]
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
	for _, db := range idle {
		db.Close()
	}
	return nil
}
