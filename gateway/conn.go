package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/kafkasql/kafkasql/gateway/internal/pgvalue"
	"github.com/kafkasql/kafkasql/gateway/internal/settings"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// conn is one client. It belongs to the goroutine of serve, except for end,
// notices, the atomic fields, and what is fixed before it is registered.
type conn struct {
	server *Server
	log    *slog.Logger
	ctx    context.Context
	end    context.CancelCauseFunc
	user   User
	pid    uint32
	key    []byte

	certificate *tls.Certificate // ours, if it is known which one TLS showed

	socket  net.Conn
	in      *input
	out     []byte // whole messages only
	broken  bool   // a write failed, perhaps in the middle of a message
	notices noticeQueue
	decoder pgvalue.Decoder
	// unsentRows is set while some rows of a query cannot have reached the client.
	unsentRows bool

	session       *engine.Session
	settings      atomic.Pointer[settings.Values]
	zone          *time.Location
	reported      map[string]string // the settings as the client knows them
	unreported    bool
	deferred      deferredSets
	cancelRunning atomic.Pointer[context.CancelCauseFunc]

	tx         *transaction // nil before the first statement of one, implicit or not
	statements map[string]*statement
	portals    map[string]*portal
	// starting is the portal that the engine is starting, and unwatch is set by noteLive.
	starting  *portal
	unwatch   func() bool
	held      holdings
	described describedQuery

	// Until the next ReadyForQuery:
	skipping   bool    // an error has voided the messages before Sync
	describing *portal // its Describe is yet to be answered
	script     bool    // the query has several statements
	writes     int     // the writes that have taken effect, and that no rollback undoes
}

func newConn(s *Server, socket net.Conn) *conn {
	c := &conn{
		server: s, socket: socket, log: s.log.With("client", socket.RemoteAddr().String()),
		reported: map[string]string{}, statements: map[string]*statement{}, portals: map[string]*portal{},
	}
	c.ctx, c.end = context.WithCancelCause(s.alive)
	c.in = newInput(c.ctx)
	c.openHoldings()
	return c
}

func (c *conn) serve(needTLS bool) {
	socket := c.socket
	defer context.AfterFunc(c.ctx, func() { _ = socket.SetWriteDeadline(deadline(farewellTimeout)) })()

	err := c.recovering(func() error { return c.login(needTLS) })
	if err != nil {
		c.end(err) // so that pump keeps nothing of what a stranger sends
	}
	go c.in.pump(c.socket, c.server.opts.Limits.MessageBytes, c.readBody)
	if err == nil {
		err = c.recovering(c.converse)
	} else if !errors.Is(err, errGone) {
		c.server.metrics.logins.WithLabelValues("refused").Inc()
	}
	c.end(err)
	err = context.Cause(c.ctx)
	if c.session != nil {
		// Each on its own, so that a panic in one does not keep the other's resources.
		_ = c.recovering(func() error { c.closePortals(func(*portal) bool { return true }); return nil })
		_ = c.recovering(func() error { c.session.Close(); return nil })
	}
	c.server.unregister(c)
	c.hangUp(err)
	c.closeHoldings()
}

// recovering runs work, and turns a panic into the end of this one connection.
func (c *conn) recovering(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			c.log.Error("panic", "cause", cause, "stack", string(debug.Stack()))
			c.out = nil
			err = sqlerr.Internal.New("internal error").WithHint("the gateway's log has the details")
		}
	}()
	return work()
}

func (c *conn) hangUp(cause error) {
	if !errors.Is(cause, errGone) && !c.broken {
		response := errorResponse("FATAL", cause)
		c.server.metrics.errors.WithLabelValues(response.Code).Inc()
		c.log.Warn("connection ended", "sqlstate", response.Code, "error", response.Message)
		c.send(response)
		_ = c.flush()
		// Closing on unread input resets the connection, and the client may lose the reason.
		if response.Code == protocolViolation {
			if half, ok := c.socket.(interface{ CloseWrite() error }); ok {
				_ = half.CloseWrite()
			}
			_ = c.socket.SetReadDeadline(deadline(farewellTimeout))
			<-c.in.done
		}
	} else if c.session != nil {
		c.log.Info("logged out")
	}
	c.socket.Close()
	c.in.close()
}

// converse handles messages until the connection must end.
func (c *conn) converse() error {
	c.ready()
	for c.ctx.Err() == nil {
		if err := c.handleNext(); err != nil {
			return err
		}
		if len(c.out) >= flushSize {
			_ = c.flush()
		}
	}
	return context.Cause(c.ctx)
}

func (c *conn) handleNext() error {
	stop := c.watchIdle()
	f := c.in.next()
	stop()
	defer f.account.Close()
	switch {
	case f.err != nil:
		return f.err
	case f.refusal != nil:
		c.refuse(f)
		return nil
	}
	message, err := f.decode()
	f.body = nil // a query has been copied, and may run for long
	if err == nil {
		c.handle(message)
	}
	return err
}

// refuse answers a message that there was no memory for.
func (c *conn) refuse(f frame) {
	if err := c.answerDescribe(nil); err != nil {
		c.fail(err)
	}
	if c.skipping {
		return
	}
	c.fail(f.refusal)
	if f.kind == queryMessage {
		c.ready()
	}
}

// watchIdle bounds the wait for a client that holds a transaction or a cursor.
func (c *conn) watchIdle() (stop func() bool) {
	if c.holdsResources() {
		if limit := shorter(c.server.opts.Limits.Idle, c.settings.Load().Duration(settings.IdleTimeout)); limit > 0 {
			return time.AfterFunc(limit, func() { c.end(errIdle) }).Stop
		}
	}
	return func() bool { return true }
}

func (c *conn) holdsResources() bool { return c.tx != nil || len(c.portals) > 0 }

func (c *conn) handle(message pgproto3.FrontendMessage) {
	if err := c.answerDescribe(message); err != nil {
		c.fail(err)
	}
	switch message.(type) {
	case *pgproto3.Terminate:
		c.end(errGone)
		return
	case *pgproto3.Sync:
		c.ready()
		return
	}
	if c.skipping {
		return
	}
	var err error
	switch m := message.(type) {
	case *pgproto3.Query:
		if err := c.query(m.String); err != nil {
			c.fail(err)
		}
		c.ready()
	case *pgproto3.Parse:
		err = c.parse(m)
	case *pgproto3.Bind:
		err = c.bind(m)
	case *pgproto3.Describe:
		err = c.describe(m)
	case *pgproto3.Execute:
		err = c.execute(m)
	case *pgproto3.Close:
		err = c.close(m)
	case *pgproto3.Flush:
		err = c.flush()
	case *pgproto3.FunctionCall:
		c.fail(sqlerr.Unsupported.New("the protocol's function calls are not supported").WithHint("use SELECT or CALL"))
		c.ready()
	}
	if err != nil {
		c.fail(err)
	}
}

// fail reports an error that the connection survives.
func (c *conn) fail(err error) {
	if c.ctx.Err() != nil {
		return
	}
	c.skipping = true
	if c.inBlock() {
		c.tx.failed = true
	} else if c.tx != nil {
		err = c.abortImplicit(err)
	}
	if c.writes > 0 {
		c.warn("01000", "some statements before the failed one have taken effect: "+
			"no rollback undoes a write with ProducerMode=Synchronous, Acknowledge, or a change to topics or schema files")
	}
	response := errorResponse("ERROR", err)
	c.server.metrics.errors.WithLabelValues(response.Code).Inc()
	c.log.Info("statement failed", "sqlstate", response.Code, "error", response.Message)
	c.sendNotices()
	c.send(response)
	_ = c.flush()
}

// ready ends a query, or a run of extended messages.
func (c *conn) ready() {
	if c.ctx.Err() != nil {
		return
	}
	if err := c.commitImplicit(); err != nil {
		c.fail(err)
	}
	c.skipping, c.script, c.writes = false, false, 0
	status := byte('T')
	switch {
	case c.tx == nil:
		status = 'I'
		c.closePortals(func(p *portal) bool { return !p.hold })
	case c.tx.failed:
		status = 'E'
	}
	c.sendNotices()
	c.reportSettings()
	c.send(&pgproto3.ReadyForQuery{TxStatus: status})
	_ = c.flush()
	if cap(c.out) > readSize {
		c.out = nil
		c.countOutput()
	}
	if !c.holdsResources() {
		c.in.quit = c.server.draining.Done()
	}
}

// interruptible runs work that a cancel request or the time limit can end.
func (c *conn) interruptible(work func(ctx context.Context) error) error {
	ctx, cancel := context.WithCancelCause(c.ctx)
	defer cancel(nil)
	c.cancelRunning.Store(&cancel)
	defer c.cancelRunning.Store(nil)
	if limit := shorter(c.server.opts.Limits.Statement, c.settings.Load().Duration(settings.StatementTimeout)); limit > 0 {
		defer time.AfterFunc(limit, func() { cancel(errStatementTime) }).Stop()
	}
	return withCause(ctx, work(ctx))
}
