package gateway

import (
	"context"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// The columns of SELECT * FROM topics($1) are unknown until it is bound. Its description
// is NoData, after which pgx and JDBC ask the portal. A client that does not ask gets an
// error in place of rows that it could not read.

var errUndescribed = sqlerr.Unsupported.New("the columns of topics() depend on a parameter, and this client asks for them before it gives one").
	WithHint("cast each column, as in SELECT id::bigint FROM topics($1), or write the names into the SQL")

func isUndescribed(columns []batch.Column) bool { return columns != nil && len(columns) == 0 }

func (c *conn) inspectBound(p *portal) (columns []batch.Column, err error) {
	err = c.interruptible(func(ctx context.Context) (err error) {
		if columns, err = c.session.DescribeBound(ctx, p.command.Statement, p.args); err != nil {
			return p.command.locate(err)
		}
		return nil
	})
	return columns, err
}
