package gateway

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/kafkasql/kafkasql/gateway/internal/pgvalue"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/pgoid"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// maxOpenResults bounds a connection's readers, each of which holds prefetched messages.
const maxOpenResults = 32

// allRows is no limit on the rows to send.
const allRows = math.MaxInt64

// rows is a result: the engine's, or a part of a cursor's.
type rows interface {
	Columns() []batch.Column
	// Settle fixes the columns, which the messages may correct until then.
	Settle(ctx context.Context) ([]batch.Column, error)
	// StaleError is the error for columns that are not those described.
	StaleError() error
	Next(ctx context.Context) (b *batch.Batch, row int, err error)
	// Ready reports that Next would not wait.
	Ready() bool
	// Deliver counts the rows taken so far as handed over, for CommitOffset.
	Deliver()
	Close() error
}

// portal is a command with its arguments, and once started, its result. A cursor
// is a portal that DECLARE has made.
//
// Rows are delivered only when the message that asked for them succeeds. After
// an error clients drop the rows that they got, so the portal is closed: going
// on would let a commit pass those rows.
type portal struct {
	name      string
	command   *command
	statement *statement // nil unless made by Bind
	args      []batch.Value
	formats   []int16
	expected  []batch.Column // as the client believes them to be, or nil
	cost      cost
	simple    bool // it is a statement of a simple query
	last      bool // it is known that no statement follows in its query, or before Sync
	paged     bool // the client asks for its rows a few at a time
	hold      bool // it outlives its transaction
	born      int  // the number of savepoints so far in its transaction, or -1 outside one

	started   bool
	unbounded bool           // its read has no end, or takes messages from a share group
	live      bool           // its read waits for messages
	columns   []batch.Column // nil when the command gives no rows
	tag       string
	counted   bool // the number of rows follows the tag
	rows      rows // nil once they have ended
	ended     bool // rows has returned io.EOF
	toldZero  bool
}

func (c *conn) portal(name string) (*portal, error) {
	if p := c.portals[name]; p != nil {
		return p, nil
	}
	return nil, sqlerr.InvalidArgument.New("cursor %.80q does not exist", name).WithCode("34000")
}

func (c *conn) addPortal(name string, p *portal) error {
	if c.portals[name] != nil {
		return sqlerr.InvalidArgument.New("cursor %.80q already exists", name).WithCode("42P03")
	}
	if err := c.keep(p.cost); err != nil {
		return err
	}
	p.name, p.born = name, -1
	if c.tx != nil {
		p.born = c.tx.serial
	}
	c.portals[name] = p
	return nil
}

func (c *conn) closePortal(name string) {
	if p := c.portals[name]; p != nil {
		delete(c.portals, name)
		c.drop(p.cost)
		p.closeRows()
	}
}

func (c *conn) closePortals(which func(*portal) bool) {
	for name, p := range c.portals {
		if which(p) {
			c.closePortal(name)
		}
	}
}

// abandon closes a portal after an error, and the cursor that it fetches from.
func (c *conn) abandon(p *portal) {
	if f, ok := p.rows.(*fetch); ok {
		c.abandon(f.cursor)
	}
	if c.portals[p.name] == p {
		c.closePortal(p.name)
	}
	p.closeRows()
}

func (p *portal) closeRows() {
	if p.rows != nil {
		// Without AutoCommit, closing has nothing left to fail at.
		_ = p.rows.Close()
		p.rows = nil
	}
}

func (p *portal) next(ctx context.Context) (*batch.Batch, int, error) {
	if p.rows == nil || p.ended {
		return nil, 0, io.EOF
	}
	b, row, err := p.rows.Next(ctx)
	p.ended = err == io.EOF //nolint:errorlint // a wrapped EOF is a failure, not the end
	return b, row, err
}

func (p *portal) settle(ctx context.Context) (err error) {
	if p.rows != nil {
		p.columns, err = p.rows.Settle(ctx)
	}
	return err
}

func (p *portal) ready() bool { return p.rows == nil || p.ended || p.rows.Ready() }

func (p *portal) deliver() {
	if p.rows != nil {
		p.rows.Deliver()
		if p.ended {
			p.closeRows()
		}
	}
}

// run answers a statement of a query, or an Execute, within its transaction.
func (c *conn) run(p *portal, describe bool, limit int64) error {
	if err := c.checkNotAborted(p.command); err != nil {
		return err
	}
	if c.tx == nil {
		c.tx = &transaction{before: c.settings.Load()}
	}
	tx := c.tx
	tx.statements++
	c.shareWindow(p)
	defer c.watchHangUp(p)()
	defer c.stopWatching()
	began := time.Now()
	var sent int64
	err := c.interruptible(func(ctx context.Context) (err error) {
		sent, err = c.answer(ctx, p, describe, limit)
		return err
	})
	err = c.settleSets(err)
	c.record(p, time.Since(began), sent)
	if err != nil {
		c.abandon(p)
		return p.command.locate(err)
	}
	p.deliver()
	if givesTopicRows(p.command) {
		tx.read = true
		c.unsentRows = c.unsentRows || sent > 0
	}
	// A client takes the last statement's answer to mean that all have taken effect.
	if p.simple && p.last {
		if err := c.commitImplicit(); err != nil {
			return err
		}
	}
	c.sendNotices()
	switch {
	case p.rows != nil:
		c.send(&pgproto3.PortalSuspended{})
	case p.tag == "":
		c.send(&pgproto3.EmptyQueryResponse{})
	case p.counted:
		c.send(&pgproto3.CommandComplete{CommandTag: strconv.AppendInt([]byte(p.tag+" "), sent, 10)})
	default:
		c.send(&pgproto3.CommandComplete{CommandTag: []byte(p.tag)})
	}
	return nil
}

func (c *conn) record(p *portal, took time.Duration, sent int64) {
	c.server.metrics.duration.Observe(took.Seconds())
	c.server.metrics.rows.Add(float64(sent))
	if c.log.Enabled(c.ctx, slog.LevelDebug) {
		c.log.Debug("statement", "sql", config.Redact(p.command.SQL), "rows", sent, "duration", took)
	}
}

// announce describes the rows to come, or checks that the client knows them: a
// topic's columns can change between one run of a statement and the next.
func (c *conn) announce(ctx context.Context, p *portal, describe bool) error {
	if !p.ready() && p.columns != nil {
		// Settling may wait, and the answers before must not.
		if err := c.flush(); err != nil {
			return err
		}
	}
	if err := p.settle(ctx); err != nil {
		return err
	}
	if p.columns == nil {
		if describe && !p.simple {
			c.send(&pgproto3.NoData{})
		}
		return nil
	}
	if isUndescribed(p.expected) && !describe {
		return errUndescribed
	}
	stale := p.expected != nil && !slices.EqualFunc(p.expected, p.columns, func(a, b batch.Column) bool {
		return a.Name == b.Name && pgoid.Of(a) == pgoid.Of(b)
	})
	// A format for each column was chosen by the old description.
	if stale && p.rows != nil && (!describe || len(p.formats) > 1) {
		return p.rows.StaleError()
	}
	if !describe {
		return nil
	}
	p.expected = p.columns
	if p.statement != nil {
		p.statement.columns = p.columns
	}
	return c.sendColumns(p.columns, p.formats)
}

func (c *conn) sendRows(ctx context.Context, p *portal, limit int64) (sent int64, err error) {
	if p.columns == nil {
		_, err := skipRows(ctx, p, allRows)
		return 0, err
	}
	formats, err := spreadFormats(p.formats, len(p.columns), "columns")
	if err != nil {
		return 0, err
	}
	encoder := pgvalue.NewEncoder(p.columns, formats, c.zone)
	if sent, err = c.streamRows(ctx, p, limit, encoder.AppendRow); err == nil {
		c.tellOfLosses(p, encoder)
	}
	return sent, err
}

// rowAppender appends a row as a message.
type rowAppender func(dst []byte, b *batch.Batch, row int) ([]byte, error)

// streamRows never looks past the last row that it sends, since a row that has
// been taken will count as handed over.
func (c *conn) streamRows(ctx context.Context, p *portal, limit int64, appendRow rowAppender) (sent int64, err error) {
	for ; sent < limit; sent++ {
		if len(c.out) >= flushSize || !p.ready() {
			if err := errors.Join(c.flush(), ctx.Err()); err != nil {
				return sent, context.Cause(ctx)
			}
		}
		b, row, err := p.next(ctx)
		if p.ended || p.rows == nil {
			break
		}
		if err != nil {
			return sent, err
		}
		if c.out, err = appendRow(c.out, b, row); err != nil {
			return sent, err
		}
	}
	return sent, nil
}

func (c *conn) tellOfLosses(p *portal, encoder *pgvalue.Encoder) {
	if encoder.SentZero && !p.toldZero {
		p.toldZero = true
		c.notices.add("some text has a zero byte, and psql and other clients show it only up to there; cast it to bytea to see it all")
	}
}

func skipRows(ctx context.Context, p *portal, limit int64) (skipped int64, err error) {
	for ; skipped < limit && p.rows != nil; skipped++ {
		_, _, err := p.next(ctx)
		if p.ended {
			break
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return skipped, err
		}
	}
	return skipped, nil
}

// engineRows ends the context of a result when the result is closed.
type engineRows struct {
	rows
	cancel context.CancelFunc
}

func (r engineRows) Close() error {
	defer r.cancel()
	return r.rows.Close()
}

// startInEngine gives the result a context of its own, as it may outlive the
// message that starts it.
func (c *conn) startInEngine(ctx context.Context, p *portal) error {
	if p.command.own.Kind == sqlparse.CopyFrom {
		return c.copyIn(ctx, p)
	}
	open := 0
	for _, other := range c.portals {
		if other.rows != nil {
			open++
		}
	}
	if open >= maxOpenResults && p.name != "" {
		return sqlerr.Limit.New("a connection can have at most %d cursors open", maxOpenResults).WithHint("CLOSE some")
	}
	life, cancel := context.WithCancel(context.WithValue(c.ctx, pagedKey{}, p.paged))
	defer context.AfterFunc(ctx, cancel)()
	c.starting = p
	result, err := c.session.Run(life, p.command.Statement, p.args)
	c.starting = nil
	if err != nil {
		cancel()
		return err
	}
	p.setRows(engineRows{result, cancel})
	p.tag = result.Command()
	switch {
	case p.tag == "INSERT":
		p.tag += " 0 " + strconv.FormatInt(result.Affected(), 10)
	case p.tag == engine.FilledTable:
		p.tag = "SELECT " + strconv.FormatInt(result.Affected(), 10)
	case p.tag == "SELECT", p.command.asSelect:
		p.tag, p.counted = "SELECT", true
	}
	return nil
}

func (p *portal) setRows(r rows) { p.rows, p.columns = r, r.Columns() }
