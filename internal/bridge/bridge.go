// Package bridge is what the engine and the optional analytics package know of
// each other. Neither imports the other, so the engine stays free of cgo.
package bridge

import (
	"context"
	"errors"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// NewExecutor is set when the analytics package is imported. It must be cheap:
// the engine calls it once for each DB.
var NewExecutor func() Executor

// Executor runs the queries that the pure-Go executor cannot. It is safe for
// concurrent use.
type Executor interface {
	// Natives returns what answers the binder's questions for one statement.
	Natives(account *memory.Account) plan.Natives
	// Prepare readies a query, and reads no message.
	Prepare(ctx context.Context, q *Query) (Plan, error)
	Close() error
}

// Query is a bound query with all that it may depend on.
type Query struct {
	// Tree has a Source of this package in each scan.
	Tree *plan.Query
	// Env is the one that Tree was bound in. Its Memory is not nil, and its Natives are the executor's.
	Env       plan.Env
	MaxMemory int64
}

// Client is what PostgreSQL's session functions tell of a connection.
type Client struct {
	User, Database, Version string
	PID                     int32
	// Settings returns the run-time parameters, by lower-case name.
	Settings func() map[string]string
	// Set is for set_config, and any goroutine may call it. It checks a setting, and returns
	// the value that it will have once the statement has succeeded.
	Set func(change *sqlparse.Set) (string, error)
}

// Plan is a prepared query. Run is called at most once, and Close always.
type Plan interface {
	// Run passes the result to yield, which may keep each batch, until that fails or
	// ctx ends. It returns once every scan is closed.
	Run(ctx context.Context, yield func(*batch.Batch) error) error
	// RunSmall runs the query to its end if that takes little time and memory, and
	// then holds nothing but the rows. It waits for no other statement. If it returns
	// ErrNotSmall, Run starts afresh, so the sources must bear being read twice.
	RunSmall(ctx context.Context) ([]*batch.Batch, error)
	Close()
}

// ErrNotSmall says that a query outgrew RunSmall.
var ErrNotSmall = errors.New("the query is not a small one")

// Tables is the catalog as one statement's user may see it. It is safe for
// concurrent use.
type Tables interface {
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
	// IsView marks what CREATE VIEW has made. Its Query is "" if its file has a mistake.
	IsView bool
	Query  string
}

// Source is a table of one statement. All its scans end at the same offsets.
type Source interface {
	plan.Source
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

// Checker is a Source whose rows and errors depend on the columns that are read.
type Checker interface {
	// Checked returns the columns that a scan must read even if the executor has no use for them.
	Checked(used []int) []int
}

// Scanner yields batches.
type Scanner interface {
	// Next fills b, whose vectors it resets and may reuse, and returns io.EOF at
	// the end. On a Source's scanner several goroutines may call it at once,
	// and each decodes its own batch.
	Next(ctx context.Context, b *batch.Batch) error
	Close()
}
