package plan

import (
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
	"github.com/kafkasql/kafkasql/sqlparse"
)

func misplaced(kind Kind, clause string, pos int) error {
	switch kind {
	case Unnest:
		return sqlerr.Unsupported.New("a function that returns rows is not allowed in %s", clause).At(pos)
	case Windowed:
		err := sqlerr.Syntax.New("a window function is not allowed in %s", clause).WithCode("42P20").At(pos)
		if clause == "WHERE" || clause == inHaving {
			return err.WithHint("put the condition in QUALIFY")
		}
		return err
	}
	err := sqlerr.Syntax.New("an aggregate function is not allowed in %s", clause).WithCode("42803").At(pos)
	if clause == "WHERE" {
		return err.WithHint("put the condition in HAVING")
	}
	return err
}

// aggregate binds a call of an aggregate or window function.
func (b *binder) aggregate(e *sqlparse.Func, s *scope) *Expr {
	var clauses sqlparse.CallClauses
	if e.Clauses != nil {
		clauses = *e.Clauses
	}
	call := &Expr{Kind: Aggregate, More: &More{Name: e.Name, Distinct: clauses.Distinct, WithinGroup: clauses.WithinGroup}}
	inside := inAggregate
	if clauses.Over != nil {
		call.Kind, inside = Windowed, inWindow
	}
	call.More.Native = !function.IsAggregate(e.Name)
	switch {
	case call.More.Native && (function.Exists(e.Name) || isSet(e.Name) || slices.Contains(specialForms, e.Name) || !b.native(e.Name, nil, e.Pos).Aggregates):
		fail(sqlerr.Syntax.New("%s is not an aggregate or window function", e.Name).WithCode("42809").At(e.Pos))
	case call.Kind == Windowed && s.clause != "" && s.clause != inQualify:
		fail(misplaced(Windowed, s.clause, e.Pos))
	case clauses.Star != (e.Name == "count" && len(e.Args) == 0):
		fail(sqlerr.Syntax.New("count takes * or an argument, and no other function takes *").WithCode("42809").At(e.Pos))
	}
	marks, leave := s.marks(), s.enter(inside)
	call.Args = b.aggregateArgs(e, clauses.Distinct, s)
	call.More.OrderBy = b.orderBy(clauses.OrderBy, s)
	if clauses.Filter != nil {
		call.More.Filter = b.condition(clauses.Filter, s, "FILTER")
	}
	if clauses.Over != nil {
		call.More.Over = b.window(clauses.Over, s, e.Pos)
	}
	leave()
	if clauses.WithinGroup {
		if len(clauses.OrderBy) != 1 || call.More.Native {
			fail(errWithinGroup(e.Pos))
		}
		call.Args = append(call.Args, call.More.OrderBy[0].Expr)
	}
	resolve := b.ownAggregate
	if call.More.Native {
		resolve = b.nativeCall
	}
	if call.Kind == Windowed {
		return resolve(call, e.Pos)
	}
	owner := aggregatedIn(marks, e.Pos)
	call.More.Owner = owner.query
	bound := resolve(call, e.Pos)
	if owner != s {
		bound.Find(func(part *Expr) bool {
			if part.Kind == Aggregate {
				owner.outerRefs = append(owner.outerRefs, part)
			}
			return false
		})
	}
	return bound
}

// mark notes how many references a scope had.
type mark struct {
	scope      *scope
	own, outer int
}

func (s *scope) marks() (marks []mark) {
	for ; s != nil; s = s.parent {
		marks = append(marks, mark{s, s.ownRefs, len(s.outerRefs)})
	}
	return marks
}

// aggregatedIn returns the query that an aggregate belongs to: the nearest whose
// columns it has used since the marks, and else the one in which it stands.
func aggregatedIn(marks []mark, pos int) *scope {
	m := marks[max(slices.IndexFunc(marks, func(m mark) bool { return m.scope.ownRefs > m.own }), 0)]
	owner := m.scope
	if !slices.Contains([]string{"", inQualify, inHaving, inWindow}, owner.clause) {
		fail(misplaced(Aggregate, owner.clause, pos))
	}
	before := min(m.outer, len(owner.outerRefs))
	if owner != marks[0].scope && slices.ContainsFunc(owner.outerRefs[before:], func(ref *Expr) bool { return ref.Kind == Aggregate }) {
		fail(misplaced(Aggregate, inAggregate, pos))
	}
	owner.aggregated, owner.outerRefs = true, owner.outerRefs[:before]
	return owner
}

func errWithinGroup(pos int) error {
	return sqlerr.Unsupported.New("WITHIN GROUP takes one key, after percentile_cont, percentile_disc or mode()").At(pos)
}

func (b *binder) aggregateArgs(e *sqlparse.Func, distinct bool, s *scope) []*Expr {
	if e.Name != "count" || len(e.Args) == 0 {
		return b.exprs(e.Args, s)
	}
	if len(e.Args) > 1 {
		fail(noSignature(e.Name, b.exprs(e.Args, s), e.Pos))
	}
	if distinct {
		return b.fields(e.Args[0], s)
	}
	return b.exprs(e.Args, s)
}

func (b *binder) ownAggregate(call *Expr, pos int) *Expr {
	more := call.More
	found := function.ResolveAggregate(more.Name, typesOf(call.Args))
	switch {
	case found == nil && !more.WithinGroup && strings.HasPrefix(more.Name, "percentile_"),
		found != nil && found.WithinGroup && !more.WithinGroup && found.Name != "mode":
		fail(sqlerr.Syntax.New("%s needs WITHIN GROUP (ORDER BY ...)", more.Name).WithCode("42883").At(pos))
	case found == nil:
		if len(call.Args) > 0 && (more.Name == "array_agg" || more.Name == "list") {
			refuseNested(call.Args[0])
		}
		fail(noSignature(more.Name, call.Args, pos))
	case more.WithinGroup && !found.WithinGroup && found.Name != "mode":
		fail(errWithinGroup(pos))
	case found.WindowOnly && more.Over == nil:
		fail(sqlerr.Syntax.New("%s needs an OVER clause", more.Name).WithCode("42809").At(pos))
	}
	if found.Name == "min" || found.Name == "max" {
		refuseDoubted(found.Name, pos, call.Args...)
	}
	if givesItsArgument(found.Name, call.Args) && call.Args[0].Untyped && call.Args[0].onlyNull {
		call.Untyped, call.onlyNull = true, true
	}
	for i, arg := range call.Args {
		if want := found.Arg(i); want != sqltype.Any {
			arg = b.convert(arg, want)
		}
		call.Args[i] = b.typed(arg)
	}
	if more.WithinGroup {
		more.OrderBy[0].Expr = call.Args[len(call.Args)-1]
	}
	more.Name, call.Type = found.Name, found.Result
	call.Type = call.Type.Unsized()
	switch found.Name {
	case "json_agg":
		return b.call("json_agg result", pos, b.arrayAgg(call, b.toJSON(call.Args[0]), pos))
	case "json_object_agg":
		keys := b.arrayAgg(call, b.convert(call.Args[0], sqltype.Text), pos)
		return b.call("json_object_agg result", pos, keys, b.arrayAgg(call, b.toJSON(call.Args[1]), pos))
	}
	return b.add(call, pos)
}

func (b *binder) toJSON(e *Expr) *Expr { return b.call("to_json", int(e.Pos), e) }

// arrayAgg gathers x, with the clauses of another call.
func (b *binder) arrayAgg(like, x *Expr, pos int) *Expr {
	more := like.More.clone()
	more.Name = "array_agg"
	return b.add(&Expr{Kind: like.Kind, Type: x.Type.Plain().ArrayOf(), Args: []*Expr{x}, More: more}, pos)
}

func (b *binder) orderBy(order []sqlparse.Order, s *scope) (keys []Order) {
	for _, o := range order {
		keys = append(keys, Order{refuseUnsorted(b.typed(b.expr(o.Expr, s))), o.Desc, o.NullsFirst})
	}
	return keys
}

// inherited returns a window with the clauses of the named ones that it builds on.
func (s *scope) inherited(w sqlparse.Window) sqlparse.Window {
	const maxDepth = 100
	for depth := 0; w.Base.Text != ""; depth++ {
		bases := s.windows.find(w.Base)
		if bases == nil || depth > maxDepth {
			fail(sqlerr.Syntax.New("window %q does not exist", w.Base.Text).WithCode("42704").At(w.Base.Pos))
		}
		own := w
		w = *bases[0]
		if own.PartitionBy != nil {
			w.PartitionBy = own.PartitionBy
		}
		if own.OrderBy != nil {
			w.OrderBy = own.OrderBy
		}
		if own.Unit != "" {
			w.Unit, w.Start, w.End, w.Exclude = own.Unit, own.Start, own.End, own.Exclude
		}
	}
	return w
}

func (b *binder) window(over *sqlparse.Window, s *scope, pos int) *Window {
	w := s.inherited(*over)
	bound := &Window{OrderBy: b.orderBy(w.OrderBy, s), Unit: w.Unit, Exclude: w.Exclude}
	for _, e := range w.PartitionBy {
		bound.PartitionBy = append(bound.PartitionBy, b.typed(b.expr(e, s)))
	}
	end := func(written sqlparse.Bound) Bound {
		if written.Offset == nil {
			return Bound{Words: written.Words}
		}
		return Bound{b.need(b.expr(written.Offset, s), bound.distance(pos), "a window's frame"), written.Words}
	}
	bound.Start, bound.End = end(w.Start), end(w.End)
	return bound
}

// distance returns the type in which a frame is measured.
func (w *Window) distance(pos int) sqltype.Type {
	if w.Unit != "RANGE" {
		return sqltype.Bigint
	}
	if len(w.OrderBy) != 1 {
		fail(sqlerr.Syntax.New("RANGE with an offset needs one key in ORDER BY").WithCode("42P20").At(pos))
	}
	switch key := w.OrderBy[0].Expr.Type; {
	case !key.Scalar():
	case key.Base.HasDate() || key.Base == batch.Time || key.Base == batch.Interval:
		return sqltype.Interval
	case key.Base.IsNumber():
		return key.Plain()
	}
	fail(sqlerr.Unsupported.New("RANGE with an offset needs a number or a time to order by").At(pos))
	return sqltype.Any
}
