package gateway

import (
	"context"
	"time"

	"github.com/kafkasql/kafkasql/internal/config"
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
	if !p.started {
		p.unbounded = c.isUnbounded(p)
	}
	if source.unbounded {
		return context.AfterFunc(c.in.hungUp, func() { c.end(errGone) })
	}
	if !runsQuery(p.command) && !usesCursor(p.command) {
		return func() bool { return true }
	}
	needed := p.simple && !p.last || c.tx.writes > 0
	running, finished := context.WithCancel(context.Background())
	stopWatching := context.AfterFunc(c.in.hungUp, func() {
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
		return stopWatching()
	}
}

// isUnbounded reports a read that has no end, or takes messages from a share group.
func (c *conn) isUnbounded(p *portal) bool {
	insert, inserts := p.command.Body.(*sqlparse.Insert)
	if !runsQuery(p.command) && (!inserts || insert.Source == nil) {
		return false
	}
	cfg := c.session.ConfigFor(p.command.Statement, p.args)
	return cfg.ReadDuration == config.Forever || cfg.Share
}

// runsQuery reports a query, or the EXPLAIN ANALYZE that runs one.
func runsQuery(cmd *command) bool {
	explain, explains := cmd.Body.(*sqlparse.Explain)
	return isQuery(cmd) || explains && explain.Analyze
}
