package gateway

import (
	"context"
	"io"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// declare starts the query at once, which fixes its window.
func (c *conn) declare(ctx context.Context, p *portal) error {
	cmd := p.command
	if !c.inBlock() && !cmd.own.Hold && !c.script {
		return outsideTransaction("DECLARE CURSOR").WithHint("run BEGIN first, or declare it WITH HOLD")
	}
	cursor := &portal{
		command: &command{Statement: cmd.forEngine()}, args: p.args, hold: cmd.own.Hold, paged: true, started: true,
		cost: cost{text: max(p.cost.text, entryCost+len(cmd.own.Name)+len(cmd.SQL)), tree: treeSize(cmd)},
	}
	if cmd.own.Binary {
		cursor.formats = []int16{pgtype.BinaryFormatCode}
	}
	if err := c.addPortal(cmd.own.Name, cursor); err != nil {
		return err
	}
	err := c.startInEngine(ctx, cursor)
	if err != nil {
		c.abandon(cursor)
	}
	return err
}

// cursor finds a portal to FETCH from, which Bind may have made.
func (c *conn) cursor(ctx context.Context, name string) (*portal, error) {
	cursor, err := c.portal(name)
	if err != nil {
		return nil, err
	}
	if !isQuery(cursor.command) || cursor.command.copy != nil {
		return nil, sqlerr.InvalidArgument.New("portal %.80q does not hold a SELECT", name).WithCode("55000")
	}
	if err := c.start(ctx, cursor); err != nil {
		c.abandon(cursor)
		return nil, err
	}
	return cursor, nil
}

func (c *conn) fetch(ctx context.Context, p *portal) error {
	cursor, err := c.cursor(ctx, p.command.own.Name)
	if err != nil {
		return err
	}
	p.setRows(&fetch{cursor: cursor, left: p.command.own.Count})
	p.counted = true
	if p.simple {
		p.formats = cursor.formats
	}
	return nil
}

// move counts the rows as handed over, since the client chose to pass them.
func (c *conn) move(ctx context.Context, p *portal) error {
	cursor, err := c.cursor(ctx, p.command.own.Name)
	if err != nil {
		return err
	}
	n, err := skipRows(ctx, cursor, p.command.own.Count)
	if err != nil {
		c.abandon(cursor)
		return err
	}
	cursor.deliver()
	p.tag += " " + strconv.FormatInt(n, 10)
	return nil
}

func (c *conn) closeCursor(p *portal) error {
	if p.command.own.Name == "" {
		p.tag += " ALL"
		c.closePortals(func(other *portal) bool { return other != p })
		return nil
	}
	_, err := c.portal(p.command.own.Name)
	c.closePortal(p.command.own.Name)
	return err
}

// fetch is the next rows of a cursor.
type fetch struct {
	cursor *portal
	left   int64
}

func (f *fetch) Columns() []batch.Column { return f.cursor.columns }
func (f *fetch) Ready() bool             { return f.left == 0 || f.cursor.ready() }
func (f *fetch) Deliver()                { f.cursor.deliver() }
func (f *fetch) Close() error            { return nil }

func (f *fetch) Settle(ctx context.Context) ([]batch.Column, error) {
	err := f.cursor.settle(ctx)
	return f.cursor.columns, err
}

func (f *fetch) StaleError() error {
	if f.cursor.rows == nil {
		return sqlerr.Unsupported.New(engine.StaleStatement)
	}
	return f.cursor.rows.StaleError()
}

func (f *fetch) Next(ctx context.Context) (*batch.Batch, int, error) {
	if f.left == 0 {
		return nil, 0, io.EOF
	}
	if f.cursor.rows == nil && !f.cursor.ended {
		return nil, 0, sqlerr.InvalidArgument.New("cursor %.80q was closed", f.cursor.name).WithCode("34000")
	}
	f.left--
	return f.cursor.next(ctx)
}
