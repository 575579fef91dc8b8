// Package exec is the pure-Go executor. It filters, projects, aggregates and sorts
// the batches of one table, with PostgreSQL's meaning.
package exec

import (
	"cmp"
	"slices"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// Env is what a statement depends on besides its table.
type Env struct {
	// Args are the parameters. A TEXT one acts like a string literal, and takes
	// the type that its place needs.
	Args []batch.Value
	// Describing says that Args are NULLs of the declared type, or of Unknown.
	Describing bool
	Now        time.Time
	Zone       *time.Location // nil is UTC
	// Memory is the statement's account. Without one, each plan has its own, which
	// MaxMemory bounds unless it is 0.
	Memory    *memory.Account
	MaxMemory int64
}

func (env Env) withAccount() Env {
	if env.Memory == nil {
		env.Memory = memory.Alone(env.MaxMemory)
	}
	return env
}

// Input is the table in FROM.
type Input struct {
	// Names are what may qualify a column: the alias, or else the table's name.
	Names   []string
	Columns []schema.Column
}

// Plan is a compiled SELECT. It may be run more than once.
type Plan struct {
	Columns    []batch.Column
	ParamTypes []batch.Type
	// Used indexes the Input's columns. Input batches have these vectors, in this order.
	Used []int
	// Passes has, for each result column, the Input column that it is unchanged, or -1.
	Passes         []int
	Star, HasWhere bool
	// Blocking says that the plan aggregates, sorts or drops duplicates.
	Blocking bool
	// Finish applies Limit (-1 is none) and Offset. For a streaming plan the caller does.
	Limit, Offset int64
	Bounds        narrow.Bounds
	// UpperBound says that WHERE may drop rows for being too late in _offset or _timestamp.
	UpperBound bool
	// Tail says that the result is among the last Offset+Limit matching rows of each partition.
	Tail bool

	env   Env
	where *node
	// With grouped set, having, outputs and order read the keys and then the
	// aggregates of the groups, in place of the input.
	grouped, distinct bool
	keys, aggregates  []*node
	having            *node
	outputs           []*node
	order             []sortKey
}

type sortKey struct {
	*node
	desc, nullsFirst bool
}

// Compile plans a SELECT. What this executor lacks is sqlerr.NeedsAnalytics.
func Compile(sel *sqlparse.Select, in Input, env Env) (*Plan, error) {
	p := &Plan{env: env.withAccount(), distinct: sel.Distinct, HasWhere: sel.Where != nil, Bounds: narrow.All()}
	q := &query{binder: newBinder(in, &p.env), sel: sel, plan: p}
	for _, step := range []func() error{q.selectList, q.conditions, q.groupBy, q.orderBy, q.limits, q.group} {
		if err := cmp.Or(step(), q.refused); err != nil {
			q.meter.Note(0)
			return nil, err
		}
	}
	p.Used, p.ParamTypes = q.used, q.paramTypes
	for i, t := range p.ParamTypes {
		if t == batch.Unknown {
			p.ParamTypes[i] = batch.Text
		}
	}
	p.Blocking = p.grouped || p.distinct || len(p.order) > 0
	p.Tail = !p.grouped && !p.distinct && p.Limit >= 0 && len(p.order) > 0 && p.order[0].desc && p.order[0].isColumn(schema.Offset)
	if p.where != nil {
		p.Bounds, p.UpperBound = boundsOf(p.where), dropsLateRows(p.where)
	}
	return p, nil
}

// Eval computes an expression that names no column.
func Eval(e sqlparse.Expr, env Env) (batch.Value, error) {
	switch e := e.(type) {
	case *sqlparse.Literal:
		return literalValue(e)
	case *sqlparse.Param:
		return paramValue(e, env.Args)
	}
	return evalTree(e, env)
}

func evalTree(e sqlparse.Expr, env Env) (batch.Value, error) {
	env = env.withAccount()
	b := newBinder(Input{}, &env)
	defer b.meter.Note(0)
	b.clause = "a value"
	n, err := b.bind(e)
	if err != nil {
		return batch.Value{}, err
	}
	return b.compute(n)
}

// query binds the clauses of a SELECT into a plan.
type query struct {
	*binder
	sel  *sqlparse.Select
	plan *Plan
}

func (q *query) selectList() error {
	most := schema.MaxColumns + len(schema.MetaNames)
	for _, item := range q.sel.Items {
		if len(q.plan.outputs) > most {
			break
		}
		if star, ok := item.Expr.(*sqlparse.Star); ok {
			if err := q.star(star); err != nil {
				return err
			}
			continue
		}
		n, err := q.bindTyped(item.Expr)
		if err != nil {
			return err
		}
		q.output(q.itemName(item), n)
	}
	if len(q.plan.outputs) > most {
		return sqlerr.Limit.New("a result may have at most %d columns", schema.MaxColumns).WithCode("54011")
	}
	return nil
}

func (q *query) star(star *sqlparse.Star) error {
	if q.sel.From == nil && len(q.in.Columns) == 0 {
		return sqlerr.Syntax.New("SELECT * needs a FROM").At(star.Pos)
	}
	if len(star.Table) > 0 && !q.isTable(star.Table) {
		name := joinNames(star.Table).Text
		return sqlerr.UnknownTable.New("there is no table or alias %q in FROM", name).Suggest(name, q.in.Names).At(star.Pos)
	}
	q.plan.Star = true
	for i, c := range q.in.Columns {
		if !c.Hidden {
			q.output(c.Name, q.column(i, star.Pos))
		}
	}
	return nil
}

func (q *query) output(name string, n *node) {
	p, passes := q.plan, -1
	if n.kind == columnNode {
		passes = q.used[n.index]
	}
	p.outputs, p.Passes = append(p.outputs, n), append(p.Passes, passes)
	p.Columns = append(p.Columns, batch.Column{Name: name, Type: n.typ, Precision: n.precision, Scale: n.scale})
}

func (q *query) conditions() (err error) {
	if q.sel.Having != nil {
		if q.plan.having, err = q.condition(q.sel.Having, "HAVING"); err != nil {
			return q.explainAlias(err, q.sel.Having)
		}
	}
	if q.sel.Where != nil {
		q.clause = "WHERE"
		q.plan.where, err = q.condition(q.sel.Where, "WHERE")
	}
	return q.explainAlias(err, q.sel.Where)
}

func (q *query) groupBy() error {
	q.clause = "GROUP BY"
	for _, e := range q.sel.GroupBy {
		var key *node
		var err error
		// Unlike in ORDER BY, a column of the table comes before an alias.
		if _, err = q.findColumn(e); err != nil {
			key, err = q.outputNamed(e, q.clause)
		}
		if key == nil && err == nil {
			key, err = q.bindTyped(e)
		}
		if err != nil {
			return err
		}
		if key.contains(func(n *node) bool { return n.kind == aggregateNode }) {
			return misplacedAggregate(q.clause, e.Position())
		}
		q.plan.keys = append(q.plan.keys, key)
	}
	return nil
}

func (q *query) orderBy() error {
	q.clause = ""
	for _, o := range q.sel.OrderBy {
		key, err := q.outputNamed(o.Expr, "ORDER BY")
		if key == nil && err == nil {
			key, err = q.bindTyped(o.Expr)
		}
		if err != nil {
			return q.explainAlias(err, o.Expr)
		}
		if q.sel.Distinct && !slices.ContainsFunc(q.plan.outputs, key.equals) {
			return sqlerr.Syntax.New("with SELECT DISTINCT, ORDER BY may use only what is in the select list").
				WithCode("42P10").At(o.Expr.Position())
		}
		q.plan.order = append(q.plan.order, sortKey{key, o.Desc, o.NullsFirst})
	}
	return nil
}

func (q *query) limits() (err error) {
	if q.plan.Limit, err = q.rowCount(q.sel.Limit, "LIMIT", "2201W", -1); err == nil {
		q.plan.Offset, err = q.rowCount(q.sel.Offset, "OFFSET", "2201X", 0)
	}
	return err
}

func (q *query) rowCount(e sqlparse.Expr, clause, code string, absent int64) (int64, error) {
	if e == nil {
		return absent, nil
	}
	q.clause = clause
	n, err := q.bind(e)
	switch {
	case err != nil:
		return 0, err
	case n.contains(func(n *node) bool { return n.kind == columnNode }):
		return 0, sqlerr.Syntax.New("%s cannot use a column", clause).WithCode("42P10").At(e.Position())
	case !n.untyped && !n.typ.IsNumber():
		return 0, sqlerr.TypeMismatch.New("%s takes a number, not %s", clause, n.typ).At(e.Position())
	}
	if n, err = q.convert(n, batch.Bigint); err != nil {
		return 0, err
	}
	v, err := q.compute(n)
	if err != nil || v.Null {
		return absent, err
	}
	if v.Int < 0 {
		return 0, sqlerr.InvalidArgument.New("%s must not be negative", clause).WithCode(code).At(e.Position())
	}
	return v.Int, nil
}

// group makes the clauses that follow GROUP BY read groups and not rows.
func (q *query) group() (err error) {
	p := q.plan
	if p.grouped = q.hasAggregate || len(p.keys) > 0 || p.having != nil; !p.grouped {
		return nil
	}
	var after []**node
	for i := range p.outputs {
		after = append(after, &p.outputs[i])
	}
	for i := range p.order {
		after = append(after, &p.order[i].node)
	}
	if p.having != nil {
		after = append(after, &p.having)
	}
	for _, n := range after {
		if *n, err = q.overGroups(*n); err != nil {
			return err
		}
	}
	return nil
}

func (q *query) overGroups(n *node) (*node, error) {
	p := q.plan
	index := slices.IndexFunc(p.keys, n.equals)
	switch {
	case n.kind == constantNode:
		return n, nil
	case n.kind == aggregateNode:
		if !slices.ContainsFunc(p.aggregates, n.equals) {
			p.aggregates = append(p.aggregates, n)
		}
		index = len(p.keys) + slices.IndexFunc(p.aggregates, n.equals)
	case n.kind == columnNode && index < 0:
		return nil, sqlerr.Syntax.New("column %q must appear in GROUP BY or be used in an aggregate function", n.name).
			WithCode("42803").At(n.pos)
	}
	if index >= 0 {
		return &node{kind: columnNode, typ: n.typ, index: index}, nil
	}
	over := *n
	over.args, over.use = make([]*node, len(n.args)), q.newUse()
	for i, arg := range n.args {
		var err error
		if over.args[i], err = q.overGroups(arg); err != nil {
			return nil, err
		}
	}
	return &over, nil
}
