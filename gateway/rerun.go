package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/kafkasql/kafkasql/internal/memory"
)

// answer starts a portal if need be, and sends up to limit of its rows.
//
// Large queries that start together can fill the budget with none of them done,
// and then all but the oldest give way. Those that have sent no row run again, one
// at a time, for up to Timeout.
func (c *conn) answer(ctx context.Context, p *portal, describe bool, limit int64) (sent int64, err error) {
	if p.command.copy != nil && describe && !p.simple {
		c.send(&pgproto3.NoData{}) // it must come before the copy begins
		describe = false
	}
	fresh := !p.started
	sent, err = c.answerOnce(ctx, p, describe, limit)
	gaveWay := func() bool { return sent == 0 && errors.Is(err, memory.ErrGaveWay) }
	if !gaveWay() || !fresh || !isQuery(p.command) {
		return sent, err
	}
	if p.live { // a second run would not get the same messages
		return sent, err
	}
	cfg := c.session.Config()
	p.closeRows()
	giveUp := time.Now().Add(cfg.Timeout)
	select {
	case c.server.rerunning <- struct{}{}:
		defer func() { <-c.server.rerunning }()
	case <-time.After(cfg.Timeout):
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	for gaveWay() && time.Now().Before(giveUp) {
		p.closeRows()
		p.started = false
		described := p.columns != nil
		sent, err = c.answerOnce(ctx, p, describe && !described, limit)
	}
	return sent, err
}

func (c *conn) answerOnce(ctx context.Context, p *portal, describe bool, limit int64) (sent int64, err error) {
	if p.command.copy != nil && isQuery(p.command) {
		return c.copyOut(ctx, p)
	}
	if err := c.start(ctx, p); err != nil {
		return 0, err
	}
	if err := c.announce(ctx, p, describe); err != nil {
		return 0, err
	}
	return c.sendRows(ctx, p, limit)
}
