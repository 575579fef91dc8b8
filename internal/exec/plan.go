// Package exec is the pure-Go executor. It runs the tree of a query that filters,
// projects, aggregates and sorts the batches of one table.
package exec

import (
	"bytes"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// Plan is a query that is ready to run, also more than once.
type Plan struct {
	Columns []batch.Column
	// Used indexes the table's columns. Input batches have these vectors, in this order.
	Used []int
	// Passes has, for each result column, the table's column that it is unchanged, or -1.
	Passes         []int
	Star, HasWhere bool
	// Blocking says that the plan aggregates, sorts or drops duplicates.
	Blocking bool
	// Finish applies Limit (-1 is none) and Offset. For a streaming plan the caller does.
	Limit, Offset int64
	Bounds        narrow.Bounds
	// Tail says that the result is among the last Offset+Limit matching rows of each partition.
	Tail bool

	env     plan.Env
	query   *plan.Select
	outputs []*plan.Expr
}

// New takes a query in which Lacks finds nothing.
func New(q *plan.Query, env plan.Env) *Plan {
	s := q.Root
	p := &Plan{
		Columns: q.Columns, HasWhere: s.Where != nil, Blocking: s.Grouped || s.Distinct || s.OrderBy != nil,
		Limit: rowCount(s.Limit, -1), Offset: rowCount(s.Offset, 0), Bounds: narrow.All(),
		env: env, query: s, Passes: make([]int, len(s.Outputs)), outputs: make([]*plan.Expr, len(s.Outputs)),
	}
	if s.From != nil && s.From.Scan != nil {
		p.Used, p.Star, p.Bounds = s.From.Scan.Used, s.From.Scan.Star, s.From.Scan.Bounds
	}
	for i, output := range s.Outputs {
		p.outputs[i], p.Passes[i] = output.Expr, -1
		if output.Expr.Kind == plan.ColumnRef {
			p.Passes[i] = output.Expr.Column.Index
		}
	}
	p.Tail = !s.Distinct && p.Limit >= 0 && s.OrderBy != nil && s.OrderBy[0].Desc && s.OrderBy[0].Expr.IsScanned(schema.Offset)
	return p
}

func rowCount(e *plan.Expr, absent int64) int64 {
	if e == nil {
		return absent
	}
	return e.Value.Int
}

// NewFormula returns the plan of one expression, whose columns are the vectors at their Slot.
func NewFormula(e *plan.Expr, env plan.Env) *Plan {
	root := &plan.Select{Outputs: []plan.Output{{Expr: e}}}
	return New(&plan.Query{Root: root, Columns: []batch.Column{{Type: e.Type.Held()}}}, env)
}

// Eval computes an expression that names no column. The NULL of a bare literal or
// parameter may be of the type Unknown. paramTypes is only set when describing.
func Eval(e sqlparse.Expr, env plan.Env) (_ batch.Value, paramTypes []sqltype.Type, err error) {
	var v batch.Value
	switch e := e.(type) {
	case *sqlparse.Literal:
		v, err = plan.LiteralValue(e)
		return v, nil, err
	case *sqlparse.Param:
		v, err = plan.ParamValue(e, env.Args)
		return v, nil, err
	}
	q, err := plan.BindValue(e, env)
	if err != nil {
		return v, nil, err
	}
	value := q.Root.Outputs[0].Expr
	if value.Kind == plan.Constant {
		return *value.Value, q.ParamTypes, nil
	}
	if lacking := Lacks(q); lacking != "" {
		return v, nil, sqlerr.Unsupported.New("%s cannot be used here", lacking).At(e.Position())
	}
	out, _, err := New(q, env).NewWorker().Apply(&batch.Batch{Len: 1})
	if err != nil {
		return v, nil, err
	}
	v = out.Cols[0].Value(0)
	v.Bytes = bytes.Clone(v.Bytes)
	return v, q.ParamTypes, nil
}
