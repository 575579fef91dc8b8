package kafkasql

import (
	"context"
	"database/sql"
	"database/sql/driver"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func (c *conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

func (c *conn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	level := sql.IsolationLevel(opts.Isolation)
	repeatable := level == sql.LevelRepeatableRead || level == sql.LevelSnapshot
	if !repeatable && level != sql.LevelDefault && level != sql.LevelReadCommitted {
		return nil, public(sqlerr.Unsupported.New("a transaction cannot have the isolation level %v", level).
			WithHint("leave it out, or take Repeatable Read, in which all reads of a topic see the same messages"))
	}
	if err := c.session.Begin(opts.ReadOnly); err != nil {
		return nil, public(err)
	}
	c.session.ShareWindow(repeatable)
	c.txContext = ctx
	return tx{c}, nil
}

// tx ends without its context: once a commit is under way, only the broker's
// answer tells whether it took effect.
type tx struct{ conn *conn }

func (t tx) Commit() error {
	t.conn.txContext = nil
	return public(t.conn.session.Commit(context.Background()))
}

func (t tx) Rollback() error {
	t.conn.txContext = nil
	return public(t.conn.session.Rollback(context.Background()))
}
