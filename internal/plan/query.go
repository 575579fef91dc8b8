package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// query binds any query. Its outputs may still be Untyped, for a set operation to decide.
func (b *binder) query(q *sqlparse.Query, outer *scope) *Select {
	var with []*CTE
	if q.With != nil {
		outer = &scope{parent: outer}
		with = b.with(q, outer)
	}
	var bound *Select
	if q.Select != nil {
		bound = b.selection(q, outer)
	} else {
		bound = b.selectAll(b.queryTable(q, outer), q.Pos)
		s := &scope{parent: outer, from: sourceOf(bound.From, &entry{}, nil), query: bound, clause: "this ORDER BY"}
		s.nameOutputs()
		bound.OrderBy = b.sortResult(q.OrderBy, s)
	}
	bound.With = with
	bound.Limit = b.rowCount(q.Limit, "LIMIT", "2201W", outer)
	bound.Offset = b.rowCount(q.Offset, "OFFSET", "2201X", outer)
	b.hold(selectBytes, q.Pos)
	return bound
}

// queryTable makes a table of a query that is no SELECT.
func (b *binder) queryTable(q *sqlparse.Query, outer *scope) *Table {
	switch {
	case q.Values != nil:
		return b.values(q.Values, outer)
	case q.Inner != nil:
		return b.derived(b.query(q.Inner, outer), q.Pos)
	}
	return b.setOperation(q, b.query(q.SetOp.Left, outer), b.query(q.SetOp.Right, outer))
}

func (b *binder) rowCount(e sqlparse.Expr, clause, code string, outer *scope) *Expr {
	if e == nil {
		return nil
	}
	if _, isName := e.(*sqlparse.Column); isName && outer == nil {
		fail(sqlerr.Syntax.New("%s cannot use a column", clause).WithCode("42P10").At(e.Position()))
	}
	n := b.expr(e, &scope{parent: outer, clause: clause})
	if !n.Untyped && (!n.Type.Scalar() || !n.Type.Base.IsNumber()) {
		fail(sqlerr.TypeMismatch.New("%s takes a number, not %s", clause, n.Type).At(e.Position()))
	}
	n = b.convert(n, sqltype.Bigint)
	b.failEarly(n)
	switch {
	case n.IsNull():
		return nil
	case n.Kind == Constant && n.Value.Int < 0:
		fail(sqlerr.InvalidArgument.New("%s must not be negative", clause).WithCode(code).At(e.Position()))
	}
	return n
}

// failEarly reports the error of a part that was left unfolded, where it is sure to be reached.
func (b *binder) failEarly(e *Expr) {
	for e.Kind == Call && len(e.Args) > 0 && !allConstant(e.Args) {
		e = e.Args[slices.IndexFunc(e.Args, func(arg *Expr) bool { return arg.Kind != Constant })]
	}
	if _, err := b.fold(e); err != nil {
		failAt(err, int(e.Pos))
	}
}

// settleOutput makes TEXT of an output that is still untyped.
func (b *binder) settleOutput(s *Select, i int) *Expr {
	s.Outputs[i].Expr = b.typed(s.Outputs[i].Expr)
	return s.Outputs[i].Expr
}

func (b *binder) settled(s *Select) *Select {
	for i := range s.Outputs {
		b.settleOutput(s, i)
	}
	return s
}

// convertOutputs gives a query's outputs other types. That takes a query around it if
// the old values decide which rows are kept, or would be computed twice.
func (b *binder) convertOutputs(s *Select, types []sqltype.Type) *Select {
	for i := range s.Outputs {
		if e := s.Outputs[i].Expr; e.Untyped {
			s.Outputs[i].Expr = b.convert(e, types[i])
		}
	}
	for i := range s.Outputs {
		e := s.Outputs[i].Expr
		if e.Type.Plain() == types[i].Plain() {
			continue
		}
		sorted := s.OrderBy != nil || s.DistinctOn != nil
		if s.Distinct || sorted && (e.volatile || e.Has(Unnest)) {
			s = b.selectAll(b.derived(s, int(e.Pos)), int(e.Pos))
		}
		s.Outputs[i].Expr = b.convert(s.Outputs[i].Expr, types[i])
	}
	return s
}

func checkSides(q *sqlparse.Query, left, right *Select) {
	if len(left.Outputs) != len(right.Outputs) {
		fail(sqlerr.Syntax.New("the sides of %s have %d and %d columns", q.SetOp.Op, len(left.Outputs), len(right.Outputs)).At(q.Pos))
	}
}

func (b *binder) setOperation(q *sqlparse.Query, left, right *Select) *Table {
	checkSides(q, left, right)
	types := make([]sqltype.Type, len(left.Outputs))
	for i := range types {
		types[i] = common([]*Expr{left.Outputs[i].Expr, right.Outputs[i].Expr}, q.SetOp.Op, q.Pos)
	}
	op := &SetOp{Op: q.SetOp.Op, All: q.SetOp.All, Left: b.convertOutputs(left, types), Right: b.convertOutputs(right, types)}
	table := b.tableOf(&Table{SetOp: op, open: left.open && right.open}, op.Left.Outputs, q.Pos)
	for i, c := range table.Columns {
		other := op.Right.Outputs[i].Expr
		c.Type, c.onlyNull, c.doubted = types[i], c.onlyNull && other.takesAnyType(), cmp.Or(c.doubted, other.doubted())
	}
	return table
}

// cte is an entry of WITH as names see it.
type cte struct {
	*CTE
	columns []Output
	read    bool
}

func (s *scope) findCTE(name sqlparse.Name) *cte {
	for ; s != nil; s = s.parent {
		if found := s.ctes.find(name); found != nil {
			return found[0]
		}
	}
	return nil
}

// with binds the entries of WITH, and puts them in s.
func (b *binder) with(q *sqlparse.Query, s *scope) []*CTE {
	return mapped(q.With, func(entry sqlparse.CTE) *CTE {
		c, body := &cte{CTE: &CTE{Name: entry.Alias.Name.Folded()}}, entry.Query
		if s.ctes.find(sqlparse.Name{Text: c.Name, Quoted: true}) != nil {
			fail(sqlerr.Syntax.New("WITH names %q twice", c.Name).WithCode("42712").At(entry.Alias.Name.Pos))
		}
		if q.Recursive && entry.MayRecur() {
			b.recursion(c, entry, s)
		} else {
			b.define(c, entry.Alias, b.query(body, s))
		}
		s.ctes.add(c.Name, c)
		return c.CTE
	})
}

func (b *binder) define(c *cte, alias sqlparse.Alias, query *Select) {
	checkAlias(alias, len(query.Outputs))
	c.Query, c.columns = query, slices.Clone(b.settled(query).Outputs)
	for i, name := range alias.Columns {
		c.columns[i].Name = name.Folded()
	}
}

// recursion binds a UNION whose right side may read the CTE itself, which then has
// the types of the left side.
func (b *binder) recursion(c *cte, entry sqlparse.CTE, s *scope) {
	q := entry.Query
	left := b.query(q.SetOp.Left, s)
	unsettled := slices.Clone(left.Outputs)
	b.define(c, entry.Alias, left)
	for i, column := range c.columns {
		// Each round may add digits.
		c.columns[i].Expr = b.null(column.Expr.Type.Unsized(), q.Pos)
	}
	inner := &scope{parent: s}
	inner.ctes.add(c.Name, c)
	right := b.query(q.SetOp.Right, inner)
	if !c.read {
		left.Outputs = unsettled
		b.define(c, entry.Alias, b.selectAll(b.setOperation(q, left, right), q.Pos))
		return
	}
	checkSides(q, left, right)
	types := mapped(c.columns, func(column Output) sqltype.Type { return column.Expr.Type })
	for i, output := range right.Outputs {
		checkPromotes(output.Expr, types[i], fmt.Sprintf("column %d of the recursive part of %q", i+1, c.Name))
	}
	for i, output := range right.Outputs {
		// The rounds may outgrow a narrow type, such as the int4 of the first.
		types[i].OID = commonOID([]*Expr{c.columns[i].Expr, output.Expr}, types[i].Base)
		c.columns[i].Expr = b.null(types[i], q.Pos)
	}
	c.Step, c.All = b.convertOutputs(right, types), q.SetOp.All
}
