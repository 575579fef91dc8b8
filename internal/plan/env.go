package plan

import (
	"context"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/sqltype"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// Env is what a query depends on besides its text.
type Env struct {
	// Args are the parameters. A TEXT one acts like a string literal, and takes
	// the type that its place needs.
	Args []batch.Value
	// ArgOIDs has the PostgreSQL types that a client of the gateway has agreed on for Args, or 0.
	ArgOIDs []uint32
	// Describing says that Args are NULLs of the declared type, or of Unknown.
	Describing bool
	Now        time.Time
	Zone       *time.Location // nil is UTC
	// Memory is the statement's account, or nil.
	Memory *memory.Account
	// SyntaxBytes is the statement's Size.
	SyntaxBytes int64

	Tables Tables
	// Catalog is nil outside the gateway, and Natives without analytics.
	Catalog Catalog
	Natives Natives

	// MayLack, if set, reports a table in which a name that is no column stands for NULL.
	MayLack func(Source) bool
	// Refers, if set, hears of each column that a name means, which may be nil.
	Refers func(*Column)
	// Spells, if set, reports whether an output that copies a source column is wanted as
	// the messages spell it.
	Spells func(output int, name, source string) bool
	// SpellsObjects adds outputs for the objects around those.
	SpellsObjects bool
}

// cutsTimes reports a query of the gateway, in which every time has whole microseconds. Its
// tables give them so, and the binder cuts those that come from text and from parameters.
func (env *Env) cutsTimes() bool { return env.Catalog != nil }

// Tables resolves the names of tables.
type Tables interface {
	// Open takes a name or a call of topics.
	Open(ctx context.Context, table *sqlparse.Table) (Source, error)
}

// Source is a table as the binder sees it.
type Source interface {
	Name() string
	Columns() []schema.Column
	// Latest reports that the back end must keep only the last message of each
	// key. The columns then include the metadata that it needs for this, a message
	// with no row has one whose _row is -1, and a scan has the key and no bounds.
	Latest() bool
	// KeyColumns returns the indexes of the columns that hold the decoded key.
	KeyColumns() []int
}

// Catalog is PostgreSQL's catalog, with the functions that tell of it and of the connection.
type Catalog interface {
	// Table returns nil if the folded name means a topic. A function that stands for a
	// table has the name "pg_get_keywords()".
	Table(parts []string) (CatalogSource, error)
	// Function returns nil if it has none of that name for so many arguments.
	Function(ctx context.Context, name string, args int) (*function.Function, error)
	// Finder returns the cast from TEXT to a kind of reference, and Namer the cast back.
	Finder(ctx context.Context, kind uint32) (*function.Function, error)
	Namer(ctx context.Context, kind uint32) (*function.Function, error)
}

// CatalogSource is a table of the Catalog.
type CatalogSource interface {
	Source
	Types() []sqltype.Type
	// Samples reports that it lists columns, and so must sample topics.
	Samples() bool
}

// Natives tells of DuckDB's own functions.
type Natives interface {
	// Functions gives those that a query may call.
	Functions(ctx context.Context) (map[string]NativeFunction, error)
	// ResultType gives the type of a Native, Aggregate or Windowed that has all but
	// its Type. ok is false if DuckDB takes no such arguments.
	ResultType(ctx context.Context, call *Expr) (t sqltype.Type, ok bool, err error)
}

// NativeFunction describes one of DuckDB's functions. A window function Aggregates.
type NativeFunction struct{ Aggregates, Volatile bool }
