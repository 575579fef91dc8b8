package kafkasql

import (
	"context"
	"database/sql/driver"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// conn never returns driver.ErrBadConn or driver.ErrSkip from a statement:
// database/sql would run it again, and an INSERT could be written twice.
type conn struct {
	db      *engine.DB
	session *engine.Session
	ownsDB  bool
	// txContext is the context of the transaction in progress, or nil.
	txContext context.Context
	values    []batch.Value
}

var (
	_ driver.ConnBeginTx        = (*conn)(nil)
	_ driver.ConnPrepareContext = (*conn)(nil)
	_ driver.ExecerContext      = (*conn)(nil)
	_ driver.QueryerContext     = (*conn)(nil)
	_ driver.Pinger             = (*conn)(nil)
	_ driver.NamedValueChecker  = (*conn)(nil)
	_ driver.SessionResetter    = (*conn)(nil)
	_ driver.Validator          = (*conn)(nil)
)

func (c *conn) Ping(ctx context.Context) error { return public(c.db.Ping(ctx)) }

// IsValid is database/sql's only word that a connection is back in the pool,
// where it must hold no partition, message or position.
func (c *conn) IsValid() bool {
	c.session.Release()
	return true
}

func (c *conn) ResetSession(context.Context) error {
	c.session.Release()
	return nil
}

func (c *conn) Close() error {
	c.session.Close()
	if c.ownsDB {
		return public(c.db.Close())
	}
	return nil
}

func (c *conn) Prepare(query string) (driver.Stmt, error) {
	return c.PrepareContext(context.Background(), query)
}

func (c *conn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	c.reveal(ctx)
	parsed, err := c.parse(query)
	if err != nil {
		return nil, err
	}
	return &stmt{c, parsed}, nil
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	parsed, err := c.parse(query)
	if err != nil {
		return nil, err
	}
	return c.query(ctx, parsed, args)
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	parsed, err := c.parse(query)
	if err != nil {
		return nil, err
	}
	return c.exec(ctx, parsed, args)
}

// parse refuses the statements whose effect a pool would undo unseen.
func (c *conn) parse(query string) (*sqlparse.Statement, error) {
	parsed, err := c.db.Parse(query)
	if err != nil {
		return nil, c.refuse(err)
	}
	switch parsed.Body.(type) {
	case *sqlparse.Set:
		return nil, public(sqlerr.Unsupported.New("SET and RESET would hold for one connection of the pool only").
			WithHint("end the statement with WITH (Name = value), or put the property in the DSN"))
	case *sqlparse.Begin, *sqlparse.Commit, *sqlparse.Rollback:
		return nil, c.refuse(sqlerr.Unsupported.New("BEGIN, COMMIT and ROLLBACK would hold for one connection of the pool only").
			WithHint("use db.Begin, and the Commit and Rollback of its Tx"))
	}
	return parsed, nil
}

// refuse dooms the transaction for a statement that never reached the engine,
// since it may have been one of its INSERTs, or meant to take them back.
func (c *conn) refuse(err error) error {
	c.session.Fail()
	return public(err)
}

func (c *conn) query(ctx context.Context, parsed *sqlparse.Statement, args []driver.NamedValue) (driver.Rows, error) {
	values, err := bind(nil, parsed, args)
	if err != nil {
		return nil, c.refuse(err)
	}
	r, err := c.run(ctx, parsed, values)
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (c *conn) run(ctx context.Context, parsed *sqlparse.Statement, values []batch.Value) (*rows, error) {
	r := &rows{ctx: ctx, release: func() {}}
	// A waiting Next holds the lock that the end of a cancelled Tx needs.
	if c.txContext != nil {
		var cancel context.CancelFunc
		r.ctx, cancel = context.WithCancel(ctx)
		stop := context.AfterFunc(c.txContext, cancel)
		r.release = func() {
			stop()
			cancel()
		}
	}
	var err error
	if r.result, err = c.session.Run(r.ctx, parsed, values); err != nil {
		r.release()
		return nil, public(err)
	}
	return r, nil
}

func (c *conn) exec(ctx context.Context, parsed *sqlparse.Statement, args []driver.NamedValue) (_ driver.Result, err error) {
	if c.values, err = bind(c.values, parsed, args); err != nil {
		return nil, c.refuse(err)
	}
	defer clear(c.values)
	r, err := c.run(ctx, parsed, c.values)
	if err != nil {
		return nil, err
	}
	defer r.release()
	if _, err := r.result.Drain(r.ctx); err != nil {
		return nil, public(err)
	}
	return execResult{r.result.Affected(), r.result.LastOffset()}, nil
}

type execResult struct{ affected, lastOffset int64 }

func (r execResult) RowsAffected() (int64, error) { return r.affected, nil }

func (r execResult) LastInsertId() (int64, error) {
	if r.lastOffset < 0 {
		return 0, public(sqlerr.Unsupported.New("the statement has no last offset: it wrote no row, or Acks is 0"))
	}
	return r.lastOffset, nil
}
