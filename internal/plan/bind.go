package plan

import (
	"context"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/digest"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// binder makes the tree of one query. Its recursion is deep and wide, so it gives up
// by a panic with a Failure, which Bind turns into an error.
type binder struct {
	ctx context.Context
	env *Env
	// When describing, params has the type of each parameter so far, and waiting has
	// those that were met without one. metTwice says that one of those was met again.
	params   []sqltype.Type
	waiting  map[int]bool
	metTwice bool
	scans    []*Scan
	assumed  []string
	// tables, lets and volatiles count those that have been made.
	tables, lets, volatiles int
	// setter is a call that changes the connection, if there is one.
	setter *sqlparse.Func
	// calls is the state of the functions that are run on constants.
	calls function.Call
	cost  cost
	words *digest.Summer
	views inlining
}

func fail(err error) { panic(sqlerr.Failure{Err: err}) }

// failAt gives an error a position, unless it has one or is not about the SQL.
func failAt(err error, pos int) {
	if e, ours := err.(*sqlerr.Error); ours && e.Position == 0 { //nolint:errorlint // a wrapped one is left as it is
		err = sqlerr.From(e, sqlerr.Internal).At(pos)
	}
	fail(err)
}

// Bind checks a query and makes its tree, whose memory stays on the statement's account.
func Bind(ctx context.Context, q *sqlparse.Query, env Env) (*Query, error) {
	b := newBinder(ctx, &env)
	bound, err := b.bind(q)
	if err != nil || !b.metTwice {
		return bound, err
	}
	// A parameter may have got its type after its first use, and at run time has it from the start.
	b.cost.meter.Note(0)
	b = newBinder(ctx, &env)
	b.params = bound.ParamTypes
	return b.bind(q)
}

// BindValue binds an expression that stands on its own, as a query of one row and column.
func BindValue(e sqlparse.Expr, env Env) (*Query, error) {
	b := newBinder(context.Background(), &env)
	defer b.cost.meter.Note(0)
	return b.run(e.Position(), func() *Select {
		return &Select{Outputs: []Output{{Name: unnamed, Expr: b.expr(e, &scope{clause: "a value"})}}}
	})
}

func newBinder(ctx context.Context, env *Env) *binder {
	b := &binder{ctx: ctx, env: env, words: &digest.Summer{Args: env.Args}}
	if env.Describing {
		b.waiting = map[int]bool{}
		for i := range env.Args {
			b.params = append(b.params, env.argType(i))
		}
	}
	b.cost.meter = env.Memory.Working(Planning)
	b.calls = function.Call{Now: env.Now, Zone: env.Zone, Ask: b.askToFold}
	return b
}

func (b *binder) bind(q *sqlparse.Query) (*Query, error) {
	return b.run(q.Pos, func() *Select { return b.query(q, nil) })
}

// run takes the root through the passes that need the whole tree.
func (b *binder) run(pos int, root func() *Select) (_ *Query, err error) {
	defer func() {
		if err != nil {
			b.cost.meter.Note(0)
		}
	}()
	defer sqlerr.Recover(&err)
	q := &Query{Root: b.settled(root())}
	b.spellOrders(q.Root)
	b.refuseSetterAmongRows()
	q.OfViews = b.viewColumnsOf(q.Root)
	readsView := q.Root.From.isView()
	q.Root = b.lifted(q.Root)
	q.Flattened = b.flatten(q.Root) && !readsView
	b.describe(q, pos)
	q.Scans, q.ParamTypes, q.Assumed = b.scans, b.params, b.assumed
	if q.Scans != nil {
		b.spell(q)
		b.keepDigits(q)
		findUsed(q)
		findBounds(q, b.env.Zone)
	}
	b.cost.settle()
	q.meter = b.cost.meter
	return q, nil
}

// refuseSetterAmongRows keeps a setting from depending on how far a read has got ahead of its client.
func (b *binder) refuseSetterAmongRows() {
	for _, scan := range b.scans {
		if _, ofCatalog := scan.Source.(CatalogSource); b.setter != nil && !ofCatalog {
			fail(sqlerr.Unsupported.New("%s cannot stand in a query that reads %s", b.setter.Name, scan.Source.Name()).
				WithHint("call it in a statement of its own").At(b.setter.Pos))
		}
	}
}

// describe lists the result's columns, and turns into text what only text can carry.
func (b *binder) describe(q *Query, pos int) {
	if len(q.Root.Outputs) == 0 {
		fail(sqlerr.Syntax.New("the query selects no column").At(pos))
	}
	shown := make([]sqltype.Type, len(q.Root.Outputs))
	for i, output := range q.Root.Outputs {
		t := output.Expr.Type
		column := batch.Column{Name: output.Name, Type: t.Held(), Size: t.Size}
		shown[i] = t
		switch {
		case t.Numbered:
			fail(sqlerr.Unsupported.New("column %q is a record", output.Name).WithHint("select its fields").At(pos))
		case t.IsReference():
			shown[i], column.Type = sqltype.Text, batch.Text
		case t.Array:
			shown[i], column.OID = sqltype.Text, t.PostgresOID()
		default:
			column.OID, column.Precision, column.Scale = t.OID, int(t.Precision), int(t.Scale)
		}
		if b.env.Catalog == nil {
			column.OID, column.Size = 0, 0
		}
		q.Columns = append(q.Columns, column)
	}
	q.Root = b.convertOutputs(q.Root, shown)
}

func mapped[T, U any](list []T, f func(T) U) []U {
	out := make([]U, len(list))
	for i, x := range list {
		out[i] = f(x)
	}
	return out
}
