// Package bridge is what the engine and the optional analytics package know of
// each other. Neither imports the other, so the engine stays free of cgo.
package bridge

import (
	"context"
	"errors"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// NewExecutor is set when the analytics package is imported. It must be cheap:
// the engine calls it once for each DB.
var NewExecutor func() Executor

// Executor runs the queries that the pure-Go executor cannot. It is safe for
// concurrent use.
type Executor interface {
	// Prepare checks and plans a query, and reads no message.
	Prepare(ctx context.Context, q *Query) (Plan, error)
	Close() error
}

// Query is a query with all that it may depend on.
type Query struct {
	Tokens []sqlparse.Token
	// Args has an entry for each parameter. When only describing, each is a NULL
	// of the type that the client declared, or of Unknown.
	Args      []batch.Value
	Tables    Tables
	MaxMemory int64
	// Memory is the statement's account. Without one it gets its own.
	Memory *memory.Account
	Now    time.Time
	Zone   *time.Location
	// Client is set for a gateway connection, which also sees pg_catalog.
	Client *Client
}

// Client is what PostgreSQL's session functions tell of a connection.
type Client struct {
	User, Database, Version string
	PID                     int32
	// Settings returns the run-time parameters, by lower-case name.
	Settings func() map[string]string
}

// Plan is a prepared query. Run is called at most once, and Close always.
type Plan interface {
	Columns() []batch.Column
	ParamTypes() []batch.Type
	// Scans lists what Run will read.
	Scans() []Scan
	// Run starts the query, which ends when ctx does.
	Run(ctx context.Context) (Scanner, error)
	// RunSmall runs the query to its end if that takes little time and memory, and
	// then holds nothing but the rows. It waits for no other statement. If it returns
	// ErrNotSmall, Run starts afresh, so the sources must bear being read twice.
	RunSmall(ctx context.Context) ([]*batch.Batch, error)
	Close()
}

// ErrNotSmall says that a query outgrew RunSmall.
var ErrNotSmall = errors.New("the query is not a small one")

// Scan is one table's part in a query.
type Scan struct {
	Source  Source
	Columns []int
	Bounds  narrow.Bounds
}

// Tables is the catalog as one statement's user may see it. It is safe for
// concurrent use.
type Tables interface {
	// Open resolves a name or a topics(...) call. The same table gives the same
	// Source throughout a statement.
	Open(ctx context.Context, table *sqlparse.Table) (Source, error)
	// Resample samples the opened tables again, after a column was not found.
	// It reports whether it is worth preparing the query once more.
	Resample(ctx context.Context) bool
	// List names the tables and samples nothing.
	List(ctx context.Context) ([]TableInfo, error)
	// Columns describes the tables in bounded parallel, from the cache where it
	// can. The entry of an unreadable table is nil.
	Columns(ctx context.Context, tables []TableInfo) ([][]schema.Column, error)
}

// TableInfo is an entry of the catalog.
type TableInfo struct {
	Schema      string // "public", "latest" or "sys"
	Name        string
	Description string
	Writable    bool
}

// Source is a table of one statement. All its scans end at the same offsets.
type Source interface {
	Name() string
	Columns() []schema.Column
	// Latest reports that the caller must keep only the last message of each
	// key. The columns then include the metadata that it needs for this, a message
	// with no row has one whose _row is -1, and a scan has the key and no bounds.
	Latest() bool
	// KeyColumns returns the indexes of the columns that hold the decoded key.
	KeyColumns() []int
	// Scan starts a read of the given columns. star says that the query asked
	// for all of them, so that a field missing from the table needs a notice.
	Scan(ctx context.Context, columns []int, bounds narrow.Bounds, star bool) (Scanner, error)
}

// Sizer is a Source that knows its size. The executor asks when a query starts,
// which lets it put the smaller side of a join in memory, and lets the Source
// fix its end offsets then.
type Sizer interface {
	// Size estimates the rows within the bounds, and fetches no message.
	Size(ctx context.Context, bounds narrow.Bounds) (int64, error)
}

// Scanner yields batches.
type Scanner interface {
	// Next fills b, whose vectors it resets and may reuse, and returns io.EOF at
	// the end. On a Source's scanner several goroutines may call it at once,
	// and each decodes its own batch.
	Next(ctx context.Context, b *batch.Batch) error
	Close()
}
