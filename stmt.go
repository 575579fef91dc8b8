package kafkasql

import (
	"context"
	"database/sql/driver"

	"github.com/kafkasql/kafkasql/sqlparse"
)

// stmt is parsed once and planned at each use, so it follows its table's schema.
type stmt struct {
	conn   *conn
	parsed *sqlparse.Statement
}

var (
	_ driver.StmtExecContext   = (*stmt)(nil)
	_ driver.StmtQueryContext  = (*stmt)(nil)
	_ driver.NamedValueChecker = (*stmt)(nil)
)

// NumInput leaves the count to us, so that a wrong one is an *Error and dooms a Tx.
func (s *stmt) NumInput() int { return -1 }

// CheckNamedValue is for wrappers that ask only the statement, such as sqldb-logger.
func (s *stmt) CheckNamedValue(arg *driver.NamedValue) error { return s.conn.CheckNamedValue(arg) }

func (s *stmt) Close() error { return nil }

func (s *stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.conn.exec(ctx, s.parsed, args)
}

func (s *stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.query(ctx, s.parsed, args)
}

func (s *stmt) Exec(args []driver.Value) (driver.Result, error) {
	return s.ExecContext(context.Background(), byPosition(args))
}

func (s *stmt) Query(args []driver.Value) (driver.Rows, error) {
	return s.QueryContext(context.Background(), byPosition(args))
}

func byPosition(args []driver.Value) []driver.NamedValue {
	named := make([]driver.NamedValue, len(args))
	for i, v := range args {
		named[i] = driver.NamedValue{Ordinal: i + 1, Value: v}
	}
	return named
}
