package offsets

import (
	"context"
	"crypto/sha256"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// maxQueries bounds the SELECTs whose positions are kept. One that is dropped
// reads its rows again, and loses none.
const maxQueries = 10_000

// QueryKey is the same for all runs of a SELECT that choose the same rows.
type QueryKey [sha256.Size]byte

// OwnGroup stands in when there is no ConsumerGroupId. It is never joined, and
// no broker hears of it before its first commit.
//
// A pool's statements have nothing to do with each other, so the commit of a
// result moves only its own SELECT, and its connection while that is held. An
// offset given by name moves every statement. Of those that apply, the latest
// counts. The broker has only the latest of all, so the positions are kept here.
type OwnGroup struct {
	id     string
	serial atomic.Int64

	// settling lets one goroutine at a time ask the broker about unsure moves.
	settling sync.Mutex

	mu            sync.Mutex // also guards each Committer's held positions
	moves         int64
	given, latest positions
	queries       map[QueryKey]*queryPositions
	unsure        [][]move // of each transaction whose outcome is unknown
}

// positions are commits, each with its place in the order of all moves.
type positions map[kafka.TP]position

type position struct {
	kafka.Commit
	order int64
}

type queryPositions struct {
	positions
	order int64 // of its latest move
}

// move is one commit in the group.
type move struct {
	query   QueryKey  // zero for offsets given by name
	held    positions // of the connection that committed
	commits []kafka.Commit
}

// NewOwnGroup returns a group with a new id.
func NewOwnGroup() *OwnGroup {
	return &OwnGroup{id: "kafkasql-" + uuid.NewString(), given: positions{}, latest: positions{}, queries: map[QueryKey]*queryPositions{}}
}

// apply notes a move that the broker has taken.
func (g *OwnGroup) apply(m move) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.moves++
	moved := []positions{g.latest, g.given}
	if m.query != (QueryKey{}) {
		moved = []positions{g.latest, m.held, g.touch(m.query)}
	}
	for _, p := range moved {
		for _, c := range m.commits {
			p[c.TP] = position{c, g.moves}
		}
	}
}

// touch returns a query's positions, and makes room for them. g.mu is held.
func (g *OwnGroup) touch(key QueryKey) positions {
	if g.queries[key] == nil {
		if len(g.queries) >= maxQueries {
			g.dropOlderHalf()
		}
		g.queries[key] = &queryPositions{positions: positions{}}
	}
	g.queries[key].order = g.moves
	return g.queries[key].positions
}

func (g *OwnGroup) dropOlderHalf() {
	orders := make([]int64, 0, len(g.queries))
	for _, q := range g.queries {
		orders = append(orders, q.order)
	}
	slices.Sort(orders)
	maps.DeleteFunc(g.queries, func(_ QueryKey, q *queryPositions) bool { return q.order < orders[len(orders)/2] })
}

// numbered returns a transaction's marks with a serial, by which settle can
// tell them from another statement's commit of the same offsets.
func (g *OwnGroup) numbered(marks []mark) []mark {
	marks, serial := slices.Clone(marks), g.serial.Add(1)
	for i := range marks {
		marks[i].Serial = serial
	}
	return marks
}

// conclude takes a transaction's moves, and the error of its commit.
func (g *OwnGroup) conclude(moves []move, err error) {
	switch {
	case err == nil:
		for _, m := range moves {
			g.apply(m)
		}
	case errors.Is(err, sqlerr.OutcomeUnknown) && len(moves) > 0:
		g.mu.Lock()
		defer g.mu.Unlock()
		g.unsure = append(g.unsure, moves)
	}
}

// settle asks the broker what became of the unsure moves. It must come before
// any read, and before a commit writes over the answer.
func (g *OwnGroup) settle(ctx context.Context, client *kafka.Client) error {
	g.settling.Lock()
	defer g.settling.Unlock()
	g.mu.Lock()
	unsure := g.unsure
	g.mu.Unlock()
	for _, moves := range unsure {
		if err := g.settleFirst(ctx, client, moves); err != nil {
			return err
		}
	}
	return nil
}

// settleFirst settles the moves that head g.unsure.
func (g *OwnGroup) settleFirst(ctx context.Context, client *kafka.Client, moves []move) error {
	sent := map[kafka.TP]kafka.Commit{}
	for _, m := range moves {
		for _, c := range m.commits {
			sent[c.TP] = c
		}
	}
	stored, err := consumergroup.Stored(ctx, client, g.id, sent)
	if err != nil {
		return err
	}
	if stored {
		g.conclude(moves, nil)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.unsure = g.unsure[1:]
	return nil
}

// snapshot copies the positions, for starts alone.
func (g *OwnGroup) snapshot() *OwnGroup {
	g.mu.Lock()
	defer g.mu.Unlock()
	copied := &OwnGroup{given: maps.Clone(g.given), latest: maps.Clone(g.latest), queries: map[QueryKey]*queryPositions{}}
	for key, q := range g.queries {
		copied.queries[key] = &queryPositions{positions: maps.Clone(q.positions)}
	}
	return copied
}

// starts returns where a query begins on a connection. With anyCommit, the
// commits of other statements count too.
func (g *OwnGroup) starts(key QueryKey, held positions, anyCommit bool) map[kafka.TP]kafka.Commit {
	g.mu.Lock()
	defer g.mu.Unlock()
	applying := []positions{g.given, held}
	if anyCommit {
		applying = []positions{g.latest}
	} else if q := g.queries[key]; q != nil {
		applying = append(applying, q.positions)
	}
	starts, orders := map[kafka.TP]kafka.Commit{}, map[kafka.TP]int64{}
	for _, list := range applying {
		for tp, p := range list {
			if p.order > orders[tp] {
				starts[tp], orders[tp] = p.Commit, p.order
			}
		}
	}
	return starts
}
