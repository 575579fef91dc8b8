package gateway

import (
	"context"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/procedures"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// start runs a portal's command, unless it has been run.
func (c *conn) start(ctx context.Context, p *portal) error {
	if p.started {
		if p.columns == nil && p.tag != "" {
			return alreadyRun(p)
		}
		return nil
	}
	p.started, p.tag = true, string(p.command.own.Kind)
	switch name := p.command.own.Name; p.command.own.Kind {
	case "":
		return c.startSQL(ctx, p)
	case sqlparse.CopyFrom:
		return c.write(ctx, p)
	case sqlparse.Declare:
		return c.declare(ctx, p)
	case sqlparse.Fetch:
		return c.fetch(ctx, p)
	case sqlparse.Move:
		return c.move(ctx, p)
	case sqlparse.Close:
		return c.closeCursor(p)
	case sqlparse.Deallocate:
		return c.deallocate(p)
	case sqlparse.DiscardAll:
		return c.discardAll(ctx, p)
	case sqlparse.DiscardTemp:
		c.session.DropTemporaryViews()
	case sqlparse.Savepoint:
		return c.savepoint(name)
	case sqlparse.Release:
		return c.release(name)
	case sqlparse.RollbackTo:
		p.tag = "ROLLBACK"
		return c.rollbackTo(p)
	}
	return nil
}

func alreadyRun(p *portal) error {
	return sqlerr.InvalidArgument.New("portal %.80q has already been run", p.name).WithCode("55000")
}

func (c *conn) startSQL(ctx context.Context, p *portal) error {
	switch body := p.command.Body.(type) {
	case *sqlparse.Empty:
		return nil
	case *sqlparse.Begin:
		p.tag = "BEGIN"
		return c.begin(body)
	case *sqlparse.Commit:
		return c.finish(ctx, p, true)
	case *sqlparse.Rollback:
		return c.finish(ctx, p, false)
	case *sqlparse.Set:
		p.tag = "SET"
		if body.Reset {
			p.tag = "RESET"
		}
		return c.set(body)
	case *sqlparse.Show:
		shown, err := c.show(body.Name)
		if err == nil {
			p.tag = "SHOW"
			p.setRows(shown)
		}
		return err
	case *sqlparse.Insert, sqlparse.Definition, *sqlparse.Call:
		return c.write(ctx, p)
	}
	return c.startInEngine(ctx, p)
}

func isQuery(cmd *command) bool {
	_, ok := cmd.Body.(*sqlparse.Query)
	return ok
}

func usesCursor(cmd *command) bool {
	return cmd.own.Kind == sqlparse.Fetch || cmd.own.Kind == sqlparse.Move
}

// givesTopicRows reports a command whose rows a commit may come to cover.
func givesTopicRows(cmd *command) bool { return isQuery(cmd) || usesCursor(cmd) }

// isWrite reports an INSERT, CREATE, DROP or CALL, every one of which changes something.
// It leaves out COPY FROM, since the Sync that may follow that ends nothing.
func isWrite(cmd *command) bool {
	switch cmd.Body.(type) {
	case *sqlparse.Insert, sqlparse.Definition, *sqlparse.Call:
		return true
	}
	return false
}

// procedureOf returns nil unless the command calls a procedure that exists.
func procedureOf(cmd *command) *procedures.Procedure {
	call, ok := cmd.Body.(*sqlparse.Call)
	if !ok {
		return nil
	}
	procedure, _ := procedures.Find(call.Name)
	return procedure
}

func (c *conn) write(ctx context.Context, p *portal) error {
	if isReadOnly(c.settings.Load()) {
		return sqlerr.ReadOnly.New("cannot run INSERT, COPY FROM, CREATE, DROP or CALL in a read-only transaction")
	}
	procedure := procedureOf(p.command)
	if procedure != nil && procedure.Effect == procedures.MovesOffsets {
		// It may commit rows, and those that wait in our buffer have not been sent.
		if err := c.flush(); err != nil {
			return err
		}
		if c.unsentRows {
			c.end(errGone)
			return errGone
		}
	}
	c.tx.writes++
	if !c.tx.explicit {
		return c.writeImplicitly(ctx, p, procedure)
	}
	return c.startInEngine(ctx, p)
}

func (c *conn) deallocate(p *portal) error {
	if name := p.command.own.Name; name != "" {
		_, err := c.statement(name)
		c.dropStatement(name)
		return err
	}
	p.tag += " ALL"
	c.dropStatements()
	return nil
}

func (c *conn) dropStatements() {
	for name := range c.statements {
		if name != "" {
			c.dropStatement(name)
		}
	}
}

// discardAll is how a pool takes a connection back.
func (c *conn) discardAll(ctx context.Context, p *portal) error {
	if c.tx.inEngine() {
		return sqlerr.TxState.New("DISCARD ALL cannot run inside a transaction block").WithCode("25001")
	}
	c.closePortals(func(other *portal) bool { return other != p })
	c.dropStatements()
	c.session.Release()
	if err := c.set(&sqlparse.Set{Name: "all", Reset: true}); err != nil {
		return err
	}
	// A later failure must not bring the last user's settings back.
	return c.endTransaction(ctx, p, true)
}
