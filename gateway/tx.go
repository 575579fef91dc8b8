package gateway

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/gateway/internal/settings"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

const maxSavepoints = 1000

// transaction is what PostgreSQL's rules add to the engine's transaction. Every
// statement runs in one: until BEGIN it is implicit.
type transaction struct {
	explicit bool
	before   *settings.Values
	// atEngineBegin is nil until the engine's transaction has begun.
	atEngineBegin *settings.Values
	failed        bool
	read          bool // a query or a FETCH has succeeded
	statements    int  // those tried
	writes        int  // INSERTs and CALLs tried
	savepoints    []savepoint
	serial        int // savepoints ever made
}

func (tx *transaction) inEngine() bool { return tx.atEngineBegin != nil }

// inBlock reports that the connection is between BEGIN and its end.
func (c *conn) inBlock() bool { return c.tx != nil && c.tx.explicit }

// Kafka cannot undo a part of a transaction. But drivers wrap each statement in
// a savepoint, and one that only read is easy to undo.
type savepoint struct {
	name           string
	settings       settings.Values
	writes, serial int
}

func outsideTransaction(what string) *sqlerr.Error {
	return sqlerr.TxState.New("%s can only be used in transaction blocks", what).WithCode("25P01")
}

func (c *conn) checkNotAborted(cmd *command) error {
	if c.tx == nil || !c.tx.failed || cmd.own.Kind == sqlparse.RollbackTo {
		return nil
	}
	switch cmd.Body.(type) {
	case *sqlparse.Commit, *sqlparse.Rollback, *sqlparse.Empty:
		return nil
	}
	return errAborted
}

// begin makes the transaction explicit, together with its statements so far.
func (c *conn) begin(modes *sqlparse.Begin) error {
	if c.tx.explicit {
		c.warn("25001", "there is already a transaction in progress")
		return nil
	}
	if err := c.beginInEngine(); err != nil {
		return err
	}
	c.session.MakeExplicit()
	c.tx.explicit = true
	// The transaction keeps its modes if their defaults change.
	for _, mode := range modesOf(modes) {
		if mode.value == "" {
			mode.value, _ = c.settings.Load().Get(mode.name)
		}
		if err := c.set(&sqlparse.Set{Name: mode.name, Value: mode.value, Local: true}); err != nil {
			return err
		}
	}
	return nil
}

// shareWindow has the statements of a transaction see the same messages. One that is known to stand
// alone needs none.
func (c *conn) shareWindow(p *portal) {
	if c.tx.explicit || !p.last || c.tx.statements > 1 {
		level, _ := c.settings.Load().Get(settings.Isolation)
		c.session.ShareWindow(sqlparse.IsRepeatable(level))
	}
}

func (c *conn) beginInEngine() error {
	if c.tx.inEngine() {
		return nil
	}
	if err := c.session.BeginImplicit(); err != nil {
		return err
	}
	c.tx.atEngineBegin = c.settings.Load()
	return nil
}

// finish runs COMMIT or ROLLBACK.
func (c *conn) finish(ctx context.Context, p *portal, commit bool) error {
	commit = commit && !c.tx.failed
	p.tag = "ROLLBACK"
	if commit {
		p.tag = "COMMIT"
	}
	if !c.tx.explicit {
		c.warn("25P01", "there is no transaction in progress")
	}
	return c.endTransaction(ctx, p, commit)
}

// endTransaction commits or rolls back. Either way the transaction is over, and
// so are its portals, except the running one, which may be nil.
func (c *conn) endTransaction(ctx context.Context, running *portal, commit bool) (err error) {
	tx := c.tx
	// Clients drop the results that came before an error. The engine's rollback
	// keeps a later commit from passing their rows.
	if !commit && tx.read {
		err = c.beginInEngine()
	}
	if tx.inEngine() && commit {
		err = c.session.Commit(ctx)
	} else if tx.inEngine() {
		err = c.session.Rollback(ctx)
	}
	c.tx = nil
	c.session.EndWindow()
	committed := commit && err == nil
	c.closePortals(func(other *portal) bool {
		survives := other.hold && (committed || other.born < 0)
		return other != running && !survives
	})
	for _, held := range c.portals {
		held.born = -1
	}
	if restoring := c.settleSettings(tx, committed); restoring != nil {
		c.end(errors.Join(err, restoring))
	}
	return err
}

func (c *conn) settleSettings(tx *transaction, committed bool) error {
	values := c.settings.Load()
	if values == tx.before {
		return nil
	}
	if !committed {
		values = tx.before
		if tx.inEngine() {
			c.settings.Store(tx.atEngineBegin) // which the engine has gone back to
		}
	}
	return c.adopt(values.EndTransaction())
}

func (c *conn) savepoint(name string) error {
	if !c.inBlock() {
		return outsideTransaction("SAVEPOINT")
	}
	if len(c.tx.savepoints) >= maxSavepoints || len(name) > entryCost {
		return sqlerr.Limit.New("a transaction keeps at most %d savepoints, with names of %d bytes", maxSavepoints, entryCost)
	}
	c.tx.serial++
	c.tx.savepoints = append(c.tx.savepoints, savepoint{strings.Clone(name), *c.settings.Load(), c.tx.writes, c.tx.serial})
	return nil
}

func (c *conn) findSavepoint(statement, name string) (int, error) {
	if !c.inBlock() {
		return 0, outsideTransaction(statement)
	}
	for i, s := range slices.Backward(c.tx.savepoints) {
		if s.name == name {
			return i, nil
		}
	}
	return 0, sqlerr.TxState.New("savepoint %.80q does not exist", name).WithCode("3B001")
}

func (c *conn) release(name string) error {
	i, err := c.findSavepoint("RELEASE SAVEPOINT", name)
	if err == nil {
		c.tx.savepoints = c.tx.savepoints[:i]
	}
	return err
}

func (c *conn) rollbackTo(p *portal) error {
	i, err := c.findSavepoint("ROLLBACK TO SAVEPOINT", p.command.own.Name)
	if err != nil {
		return err
	}
	s := c.tx.savepoints[i]
	if c.tx.writes != s.writes || c.session.TxStatus() == engine.Failed {
		return sqlerr.Unsupported.New("cannot roll back to savepoint %.80q, because an INSERT, COPY FROM, CREATE, DROP or CALL came after it", s.name).
			WithHint("Kafka can only undo a whole transaction: use ROLLBACK")
	}
	c.tx.savepoints, c.tx.failed = c.tx.savepoints[:i+1], false
	c.closePortals(func(other *portal) bool { return other != p && other.born >= s.serial })
	return c.adopt(s.settings)
}
