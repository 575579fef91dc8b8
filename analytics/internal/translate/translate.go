// Package translate turns a query in PostgreSQL's dialect into one for DuckDB.
//
// It resolves every name and type itself, and leaves DuckDB the joining,
// grouping and sorting. Scalar work goes back to the pure-Go executor, so both
// give the same answers. The SQL that comes out holds no text of the user's but
// the names of allowed functions: tables are t1, t2, columns are c0, c1, and
// strings are parameters. It can name no file, setting or other table.
package translate

import (
	"context"
	"fmt"
	"strings"

	"github.com/kafkasql/kafkasql/analytics/internal/catalog"
	"github.com/kafkasql/kafkasql/analytics/internal/sqltype"
	"github.com/kafkasql/kafkasql/analytics/internal/syntax"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/pgoid"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Some forms repeat an operand, so nesting them multiplies the work. These
// limits end that early.
const (
	maxHeight = 400
	maxSteps  = 2 << 20
	maxBytes  = 256 << 20 // of all the SQL written, a nested part once for each level
	// DuckDB cannot be interrupted while it plans, so an expression may not outgrow its source.
	freeBytes, bytesPerToken = 512 << 10, 500
)

// What the parts of a statement hold while it is translated, at most.
const (
	tokenBytes     = 128 // in the tree
	valueBytes     = 512
	functionBytes  = 2 << 10
	constantBytes  = 512 // in a function
	constantCopies = 3
	// groupingSetBytes is in DuckDB's plan, and does not show in the length of the SQL.
	groupingSetBytes = 16 << 10
	// uncountedBytes spares a catalog query the wait for the budget of the process.
	uncountedBytes = 4 << 20
)

var translating = &memory.Use{For: "to plan it", Hint: "make the statement or its constants shorter, or raise MaxMemory"}

// Engine answers questions about DuckDB's own functions.
type Engine interface {
	// Functions gives those that a query may call, and whether each aggregates.
	Functions(ctx context.Context) (map[string]bool, error)
	// Text runs a query that gives one text.
	Text(ctx context.Context, sql string, constants []string) (string, error)
}

// Program is a translated query.
type Program struct {
	SQL        string
	Constants  []string
	Scans      []*Scan
	Functions  []sqltype.Function
	Columns    []batch.Column
	ParamTypes []batch.Type
	// UsesZone is set when DuckDB itself works on a TIMESTAMPTZ.
	UsesZone bool
	// Size is the memory that the caller must charge for it.
	Size int64
}

type translator struct {
	Program
	ctx     context.Context
	query   *bridge.Query
	engine  Engine
	catalog *catalog.Catalog // nil outside the gateway

	constants map[string]int    // indexes in Constants
	functions map[string]int    // indexes in Functions: DuckDB must see equal calls as equal
	probed    map[string]string // the type that each probe found, or ""
	names     int               // tables named so far

	height, steps, bytes int
	held, kept           int64
	meter                memory.Meter
	lambdas              int  // how many are open
	unreachable          bool // in a branch of CASE that constants rule out

	sampling
}

// Translate checks a query and writes it for DuckDB. q has a Zone and a MaxMemory.
func Translate(ctx context.Context, q *bridge.Query, engine Engine) (_ *Program, err error) {
	t := &translator{ctx: ctx, query: q, engine: engine, constants: map[string]int{}, functions: map[string]int{}}
	t.probed = map[string]string{}
	t.meter = q.Memory.Working(translating)
	defer t.meter.Note(0)
	t.ParamTypes = make([]batch.Type, len(q.Args))
	t.resolved = map[*syntax.Expr]*column{}
	if q.Client != nil {
		t.catalog = catalog.New(q)
	}
	defer syntax.Recover(&err)
	t.hold(tokenBytes * len(q.Tokens))
	parsed, err := syntax.Parse(q.Tokens)
	if err != nil {
		return nil, err
	}
	t.finish(t.relation(parsed, nil), parsed.Pos)
	t.planSampling()
	for i, arg := range q.Args {
		if t.ParamTypes[i] == batch.Unknown {
			t.ParamTypes[i] = sqltype.Type{Base: arg.Type}.Held()
		}
	}
	// A copy lets go of the translator, and with it of the tree.
	program := t.Program
	// What is garbage now stays resident for a while.
	garbage := max(t.held-t.kept, 0)
	program.Size = max(t.kept+garbage/2-uncountedBytes, 0)
	return &program, nil
}

// hold counts memory that is needed until the translation ends.
func (t *translator) hold(bytes int) {
	const step = 256 << 10
	t.held += int64(bytes)
	if size := t.held - uncountedBytes; size > t.meter.Size() {
		if err := t.meter.Set(size + step); err != nil {
			fail(err)
		}
	}
}

// keep is hold for memory that the Program needs too.
func (t *translator) keep(bytes int) {
	t.kept += int64(bytes)
	t.hold(bytes)
}

// finish describes the result, after turning into text what only text can carry.
func (t *translator) finish(r relation, pos int) {
	if len(r.columns) == 0 {
		fail(sqlerr.Syntax.New("the query selects no column").At(pos))
	}
	r.useAll()
	for _, c := range r.columns {
		column := batch.Column{Name: c.name, Type: c.typ.Held(), OID: c.typ.OID}
		switch {
		case c.typ.Numbered:
			fail(sqlerr.Unsupported.New("column %q is a record", c.name).WithHint("select its fields").At(pos))
		case catalog.IsReference(c.typ.OID):
			column.Type, column.OID = batch.Text, 0
		case t.catalog == nil:
			column.OID = 0
		case c.typ.Array:
			element, _ := pgoid.Lookup(pgoid.Of(batch.Column{Type: c.typ.Element().Held(), OID: c.typ.OID}))
			column.OID = element.Array
		}
		if c.declared {
			column.Precision, column.Scale = c.typ.Precision, c.typ.Scale
		}
		t.Columns = append(t.Columns, column)
	}
	t.SQL = t.reshape(r, func(_ int, v value) value {
		if v.typ.Array || catalog.IsReference(v.typ.OID) {
			return t.toText(v, pos)
		}
		return v
	}).sql
}

func fail(err error) { syntax.Fail(err) }

// failAt gives an error a position, unless it has one or is not about the SQL.
func failAt(err error, pos int) {
	if e, ours := err.(*sqlerr.Error); ours && e.Position == 0 { //nolint:errorlint // a wrapped one is left as it is
		err = sqlerr.From(e, sqlerr.Internal).At(pos)
	}
	fail(err)
}

// descend counts a step of the translation, and a level until the returned
// function is called.
func (t *translator) descend(pos int) func() {
	t.height++
	t.steps++
	t.hold(valueBytes)
	if t.height > maxHeight || t.steps > maxSteps || t.bytes > maxBytes {
		fail(tooComplex(pos))
	}
	if t.steps%1024 == 0 && t.ctx.Err() != nil {
		fail(t.ctx.Err())
	}
	return func() { t.height-- }
}

// wrote counts the SQL of an expression.
func (t *translator) wrote(v value, pos int) {
	t.bytes += len(v.sql)
	t.hold(len(v.sql))
	if len(v.sql) > freeBytes+bytesPerToken*len(t.query.Tokens) {
		fail(tooComplex(pos))
	}
}

func tooComplex(pos int) error {
	return sqlerr.Limit.New("the statement is too complex").WithCode("54001").At(pos).
		WithHint("shorten its longest chain of operators or nested calls")
}

// newName returns a name for a table.
func (t *translator) newName() string {
	t.names++
	return fmt.Sprint("t", t.names)
}

func mapped[T, U any](list []T, f func(T) U) []U {
	out := make([]U, len(list))
	for i, x := range list {
		out[i] = f(x)
	}
	return out
}

func joined(values []value, separator string) string {
	return strings.Join(mapped(values, func(v value) string { return v.sql }), separator)
}
