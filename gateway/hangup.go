package gateway

import (
	"context"
	"time"

	"github.com/kafkasql/kafkasql/sqlparse"
)

// lingering is how long a read goes on for a client that may have closed only
// its own half of the connection.
const lingering = time.Second

// watchHangUp decides what becomes of a statement whose client has left, or
// leaves while it runs. What a client has sent is run, as in PostgreSQL, except
// for reads that nothing depends on and those that would never end.
func (c *conn) watchHangUp(p *portal) (stop func() bool) {
	source := p
	if cursor := c.portals[p.command.own.Name]; cursor != nil && usesCursor(p.command) {
		source = cursor
	}
	if source.unbounded {
		return c.endOnHangUp()
	}
	if !runsQuery(p.command) && !usesCursor(p.command) {
		return func() bool { return true }
	}
	needed := p.simple && !p.last || c.tx.writes > 0
	running, finished := context.WithCancel(context.Background())
	stopLingering := context.AfterFunc(c.in.hungUp, func() {
		select {
		case <-running.Done():
			return
		case <-time.After(lingering):
		}
		followed := needed || c.in.holds(queryMessage) || c.in.holds(executeMessage)
		// A full queue may hide the Terminate.
		if !c.in.full() && (!followed || !c.in.holds(terminateMessage)) {
			c.end(errGone)
		}
	})
	return func() bool {
		finished()
		return stopLingering()
	}
}

// noteLive hears that the portal which is starting waits for messages. One that is unbounded
// ends with its client from now on.
func (c *conn) noteLive(unbounded bool) {
	p := c.starting
	p.live, p.unbounded = true, unbounded
	if unbounded {
		c.unwatch = c.endOnHangUp()
	}
}

func (c *conn) endOnHangUp() (stop func() bool) {
	return context.AfterFunc(c.in.hungUp, func() { c.end(errGone) })
}

// stopWatching undoes noteLive once the statement has been answered.
func (c *conn) stopWatching() {
	if c.unwatch != nil {
		c.unwatch()
		c.unwatch = nil
	}
}

// runsQuery reports a query, or the EXPLAIN ANALYZE that runs one.
func runsQuery(cmd *command) bool {
	explain, explains := cmd.Body.(*sqlparse.Explain)
	return isQuery(cmd) || explains && explain.Analyze
}
