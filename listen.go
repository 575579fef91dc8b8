package kafkasql

import (
	"context"
	"database/sql"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// ListenOptions shape the batches and retries of [Listen]. The zero value is ready.
type ListenOptions struct {
	// Args are the query's arguments.
	Args []any
	// A batch is handed over when it has BatchSize rows (500), or when
	// BatchDuration (a second) has passed since its first row.
	BatchSize     int
	BatchDuration time.Duration
	// CommitOnRead commits each batch before the handler gets it. A batch that
	// fails is then not delivered again.
	CommitOnRead bool
	// MaxAttempts makes Listen return the handler's error once a batch has
	// failed so many times. With 0 it keeps trying.
	MaxAttempts int
	// The pause after a failure starts at Backoff (100 ms) and doubles up to
	// MaxBackoff (30 s).
	Backoff, MaxBackoff time.Duration
}

// Listen reads a plain SELECT without end, as a member of ConsumerGroupId, and
// calls handler with one batch at a time.
//
// A batch is committed when handler returns nil, and delivered again after a
// pause when it does not, so each row is handled at least once. Rebalances wait
// for a handler that is running. In a share group, success accepts the batch's
// messages; they stay locked between attempts, and are released if Listen ends first.
//
// When ctx ends, Listen lets the handler finish, commits, leaves the group and
// returns nil; the handler's own context has the values of ctx and does not
// end. Listen holds one of db's connections meanwhile. The driver may be wrapped,
// as by otelsql.
//
// If handler returns an [ErrScan], as from [Batch.Scan], Listen ends with it.
// Another attempt would fail in the same way.
func Listen(ctx context.Context, db *sql.DB, query string, opts ListenOptions, handler func(context.Context, *Batch) error) error {
	asIs := func(b *Batch) (*Batch, int, error) { return b, -1, nil }
	return listen(ctx, db, query, opts, asIs, handler)
}

// ListenAs is [Listen] with each row scanned into a T.
//
// Each exported field of a struct takes the column that its db tag names, or
// without a tag the column of its own name. A name matches exactly, or else in any
// case. The tag "-" leaves a field out. The column customer.city fills a field with
// that tag, or the field city of a nested struct customer. An embedded struct, such
// as [Meta], adds its fields. Any other T, such as string or [JSON], takes a query's
// only column. A pointer to a nested struct is never nil. [sql.RawBytes] is refused.
//
// A column that has no field is ignored, so a producer may add fields. A field that
// has no column is an error, and so is a value that does not fit its field, as NULL
// does not fit an int. ListenAs then returns [ErrScan]. That batch is neither handed
// over nor committed, even with CommitOnRead.
func ListenAs[T any](ctx context.Context, db *sql.DB, query string, opts ListenOptions, handler func(context.Context, []T) error) error {
	return listen(ctx, db, query, opts, scanAll[T], handler)
}

// listen converts each batch before anything of it is committed, and anew for
// each attempt, since a handler may change what it gets.
func listen[B any](ctx context.Context, db *sql.DB, query string, opts ListenOptions,
	convert func(*Batch) (converted B, badRow int, err error), handler func(context.Context, B) error,
) error {
	var converted B
	options := engine.ListenOptions{
		BatchSize: opts.BatchSize, BatchDuration: opts.BatchDuration, CommitOnRead: opts.CommitOnRead,
		MaxAttempts: opts.MaxAttempts, Backoff: opts.Backoff, MaxBackoff: opts.MaxBackoff,
		Prepare: func(columns []batch.Column, rows *batch.Batch) (badRow int, err error) {
			converted, badRow, err = convert(newBatch(columns, rows))
			return badRow, err
		},
	}
	handle := func(ctx context.Context, _ []batch.Column, _ *batch.Batch) error {
		var none B
		rows := converted
		converted = none // or it would stay in memory beside the next batch
		return handler(ctx, rows)
	}
	return public(withConn(ctx, db, func(c *conn) error {
		parsed, err := c.parse(query)
		if err != nil {
			return err
		}
		values, err := c.bindAny(parsed, opts.Args)
		if err != nil {
			return err
		}
		return c.session.Listen(ctx, parsed, values, options, handle)
	}))
}

// connKey is the key of a context's **conn, in which the connection is asked to put itself.
type connKey struct{}

func (c *conn) reveal(ctx context.Context) {
	if found, asked := ctx.Value(connKey{}).(**conn); asked {
		*found = c
	}
}

// withConn calls use with one of db's connections. Wrappers have no common way to
// give what they wrap, but they pass on the context of a Prepare. That runs nothing,
// so it does no harm to the database of another driver.
func withConn(ctx context.Context, db *sql.DB, use func(*conn) error) error {
	pooled, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer pooled.Close()
	var c *conn
	probe, err := pooled.PrepareContext(context.WithValue(ctx, connKey{}, &c), "SELECT 1")
	if err == nil {
		err = probe.Close()
	}
	if c == nil && ctx.Err() != nil {
		return ctx.Err()
	}
	if c == nil {
		return sqlerr.InvalidArgument.New("Listen needs a sql.DB of the kafka driver, and this one has a %T", db.Driver()).
			WithHint("open it with the driver \"kafka\"; a wrapper around that must pass on PrepareContext")
	}
	if err != nil {
		return err
	}
	// Raw holds the connection's lock, and discards the connection after a panic.
	return pooled.Raw(func(any) error { return use(c) })
}
