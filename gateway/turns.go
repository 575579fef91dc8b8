package gateway

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const (
	// turnPatience bounds the wait for a turn, even when statements are not bounded.
	turnPatience = time.Minute
	// ownPatience is for a cursor that waits for those of its own connection,
	// which cannot be read or closed while the client waits for this one.
	ownPatience = 3 * time.Second
)

// pagedKey holds, in a statement's context, whether it is a cursor.
type pagedKey struct{}

// turns shares out the right to run an analytic statement.
//
// A cursor with rows to go keeps its turn for as long as its client likes. So a
// user may take three quarters of the turns, that user's cursors three quarters
// of those, and one connection's cursors three quarters again. Without a users
// file everyone is the same user, who may take them all.
type turns struct {
	total, perUser, perUserCursors, perConnCursors int
	gauge                                          prometheus.Gauge

	mu      sync.Mutex
	running []*turn
	waiting []*turn // oldest first
}

type turn struct {
	user    string
	conn    *conn
	cursor  bool
	granted chan struct{}
}

func newTurns(total int, hasUsers bool, gauge prometheus.Gauge) *turns {
	threeQuarters := func(n int) int { return max(1, n-max(1, n/4)) }
	ts := &turns{total: total, perUser: total, gauge: gauge}
	if hasUsers {
		ts.perUser = threeQuarters(total)
	}
	ts.perUserCursors = threeQuarters(ts.perUser)
	ts.perConnCursors = threeQuarters(ts.perUserCursors)
	return ts
}

// admit waits for a turn to run an analytic statement. Any goroutine may call it.
func (c *conn) admit(ctx context.Context) (release func(), err error) {
	t := &turn{conn: c, granted: make(chan struct{})}
	t.cursor, _ = ctx.Value(pagedKey{}).(bool)
	if c.server.opts.Users != nil {
		t.user = c.user.Name
	}
	ts := c.server.turns
	ts.enter(t)
	if err := ts.await(ctx, t); err != nil {
		ts.leave(t)
		return nil, err
	}
	return func() { ts.leave(t) }, nil
}

func (ts *turns) await(ctx context.Context, t *turn) error {
	const hint = "close the cursors that you no longer need, or raise --max-analytics"
	own, all := time.After(ownPatience), time.After(turnPatience)
	for {
		select {
		case <-t.granted:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-own:
			if ts.waitsForItself(t) {
				return sqlerr.Limit.New("this connection has %d analytic cursors running, which is the most that one may have", ts.perConnCursors).
					WithCode("53000").WithHint(hint)
			}
		case <-all:
			return sqlerr.Limit.New("waited %v for a turn: the gateway runs %d analytic statements at once, and of one user's %d, or %d cursors",
				turnPatience, ts.total, ts.perUser, ts.perUserCursors).WithCode("53000").WithHint(hint)
		}
	}
}

func (ts *turns) enter(t *turn) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.waiting = append(ts.waiting, t)
	ts.grant()
}

func (ts *turns) leave(t *turn) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	same := func(other *turn) bool { return other == t }
	ts.running = slices.DeleteFunc(ts.running, same)
	ts.waiting = slices.DeleteFunc(ts.waiting, same)
	ts.grant()
}

func (ts *turns) waitsForItself(t *turn) bool {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	_, _, connCursors := ts.taken(t)
	return t.cursor && connCursors >= ts.perConnCursors && slices.Contains(ts.waiting, t)
}

// grant starts every waiting turn that fits. It needs ts.mu.
func (ts *turns) grant() {
	var still []*turn
	for _, t := range ts.waiting {
		if ts.fits(t) {
			ts.running = append(ts.running, t)
			close(t.granted)
		} else {
			still = append(still, t)
		}
	}
	ts.waiting = still
	ts.gauge.Set(float64(len(ts.running)))
}

func (ts *turns) fits(t *turn) bool {
	user, userCursors, connCursors := ts.taken(t)
	if t.cursor && (userCursors >= ts.perUserCursors || connCursors >= ts.perConnCursors) {
		return false
	}
	return len(ts.running) < ts.total && user < ts.perUser
}

// taken counts the running turns of t's user and connection.
func (ts *turns) taken(t *turn) (user, userCursors, connCursors int) {
	for _, other := range ts.running {
		if other.user != t.user {
			continue
		}
		user++
		if other.cursor {
			userCursors++
		}
		if other.cursor && other.conn == t.conn {
			connCursors++
		}
	}
	return user, userCursors, connCursors
}
