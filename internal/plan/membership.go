package plan

import (
	"iter"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/jsonwalk"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// terms binds an AND or an OR. A run of x = 1 OR x = 2, or of x <> 1 AND x <> 2, becomes
// one search, since programs write them by the million.
func (b *binder) terms(e *sqlparse.Logic, s *scope) *Expr {
	kind, op := And, "<>"
	if e.Op == "or" {
		kind, op = Or, "="
	}
	what := strings.ToUpper(e.Op)
	const long = 100
	if s.clause != "WHERE" && s.clause != "ON" && len(e.Terms) < long {
		// Each term stays as it is written, since it may be a key of GROUP BY.
		return b.logic(kind, mapped(e.Terms, func(term sqlparse.Expr) *Expr { return b.condition(term, s, what) }), e.Pos)
	}
	var terms []*Expr
	// run has the constants of the last term and of those that have joined it.
	var run constants
	endRun := func() {
		if len(run.order) > 1 {
			x := terms[len(terms)-1].Args[0]
			terms[len(terms)-1] = b.not(kind == And, b.search(x, &run, x.Type))
		}
		run = constants{}
	}
	for _, written := range e.Terms {
		before := b.cost.held
		term := b.condition(written, s, what)
		searchable := term.IsCall(op) && term.Args[1].Kind == Constant && !term.Args[1].IsNull()
		if last := len(terms) - 1; searchable && last >= 0 && joinsRun(terms[last], term) {
			b.cost.held = before
			if run.order == nil {
				b.collect(&run, terms[last].Args[1])
			}
			b.collect(&run, term.Args[1])
			continue
		}
		endRun()
		terms = append(terms, term)
	}
	endRun()
	return b.logic(kind, spliced(kind, terms), e.Pos)
}

func joinsRun(first, term *Expr) bool {
	return first.Kind == Call && first.Func == term.Func && first.Args[1].Kind == Constant && !first.Args[1].IsNull() &&
		first.Args[0].Equal(term.Args[0])
}

// search tests whether x is among some constants, none NULL, when all are of the type.
func (b *binder) search(x *Expr, among *constants, t sqltype.Type) *Expr {
	all, pos := b.gathered(among, t), int(x.Pos)
	sorted := all.Distinct()
	if sorted.Len() == 1 {
		return b.compare("=", x, b.constant(sorted.Value(0), t, pos), pos)
	}
	return b.add(&Expr{Kind: In, Type: sqltype.Boolean, Args: []*Expr{b.convert(x, t)}, More: &More{Constants: &sorted}}, pos)
}

func (b *binder) in(e *sqlparse.In, s *scope) *Expr {
	x := b.fields(e.X, s)
	if e.Query != nil {
		return b.overRows("=", false, x, e.Query, s, e.Pos)
	}
	if len(x) == 1 {
		return b.among(x[0], b.bound(e.List, s), e.Pos)
	}
	var terms []*Expr
	for _, row := range e.List.All() {
		terms = append(terms, b.compareRows("=", x, b.fields(row, s), e.Pos))
	}
	return b.logic(Or, terms, e.Pos)
}

// bound binds each entry when it is asked for.
func (b *binder) bound(list sqlparse.List, s *scope) iter.Seq[*Expr] {
	return func(yield func(*Expr) bool) {
		for _, e := range list.All() {
			if !yield(b.expr(e, s)) {
				return
			}
		}
	}
}

// among searches the constants of a list, and compares with the rest one by one.
func (b *binder) among(x *Expr, entries iter.Seq[*Expr], pos int) *Expr {
	var searched constants
	var others []*Expr
	hasNull := false
	for e := range entries {
		switch {
		case !b.isData(e):
			others = append(others, e)
		case !e.IsNull():
			b.release(e)
			b.collect(&searched, e)
		case e.Untyped && hasNull:
			b.release(e)
		default:
			others, hasNull = append(others, e), true
		}
	}
	typed := slices.Concat([]*Expr{x}, searched.examples, slices.DeleteFunc(slices.Clone(others), func(e *Expr) bool { return e.Kind != Constant }))
	t := comparedAs("=", pos, typed...)
	if t.Array && searched.order != nil {
		strings := b.gathered(&searched, t)
		for i := range strings.Len() {
			others = append(others, b.constant(strings.Value(i), t, pos))
		}
		searched = constants{}
	}
	test := func(x *Expr) *Expr {
		var terms []*Expr
		if searched.order != nil {
			terms = append(terms, b.search(x, &searched, t))
		}
		for _, e := range others {
			if e.Untyped {
				e = b.convert(e, t)
			}
			terms = append(terms, b.compare("=", x, e, pos))
		}
		return b.logic(Or, terms, pos)
	}
	if others == nil {
		return test(x)
	}
	return b.once(x, test)
}

// quantified binds op ANY and op ALL.
func (b *binder) quantified(e *sqlparse.Quantified, s *scope) *Expr {
	if e.Query != nil {
		return b.overRows(e.Op, e.All, b.fields(e.X, s), e.Query, s, e.Pos)
	}
	x, searches := b.expr(e.X, s), e.Op == "=" && !e.All || e.Op == "<>" && e.All
	// A long ARRAY[...] is spared a node for each element.
	const long = 1000
	if written, ok := e.Array.(*sqlparse.Array); ok && searches && written.Elements.Len() > long {
		return b.not(e.All, b.among(x, b.bound(written.Elements, s), e.Pos))
	}
	array := b.expr(e.Array, s)
	// A Go slice is bound as JSON. Its elements, like those of '{1,2}', are as untyped as strings.
	// So are those of a parameter that a client calls text[], as one that it calls text is.
	_, isParam := e.Array.(*sqlparse.Param)
	untyped := array.Untyped || array.Kind == Constant && array.Type.Is(batch.JSON) || isParam && array.Type.Plain() == sqltype.Texts
	if isComparison(e.Op) && x.Type.Scalar() {
		b.inferParam(array, x.Type.ArrayOf())
	}
	if untyped {
		array = b.convert(array, sqltype.Texts)
		b.failEarly(array)
	}
	if !array.Type.Array {
		fail(notAnArray(array, "ANY or ALL").WithCode("42809"))
	}
	if searches && array.Kind == Constant && !array.IsNull() && jsonwalk.Length(array.Value.Bytes) > 0 {
		if !untyped {
			comparedAs(e.Op, e.Pos, x, &Expr{Type: array.Type.Element()})
		}
		return b.not(e.All, b.among(x, b.elements(array, untyped), e.Pos))
	}
	return b.overArray(e.Op, e.All, x, array, untyped, e.Pos)
}

func (b *binder) elements(array *Expr, untyped bool) iter.Seq[*Expr] {
	pos, t := int(array.Pos), array.Type.Element()
	return func(yield func(*Expr) bool) {
		for v, err := range function.EachElement(*array.Value, t.Base) {
			e := b.constant(checked(v, err), t, pos)
			e.Untyped = untyped
			if !yield(e) {
				return
			}
		}
	}
}

// overArray applies an operator to x and each element.
func (b *binder) overArray(op string, all bool, x, array *Expr, untyped bool, pos int) *Expr {
	operands := []*Expr{refuseNested(x), {Type: array.Type.Element(), Untyped: untyped}}
	var f *function.Function
	var more []batch.Value
	name, negated := likeOperator(op)
	switch {
	case isComparison(op):
		f = function.Comparison(op, comparedAs(op, pos, operands...).Base)
	case name != "":
		escape := b.likeEscape(operands[0], operands[1], pos)
		f, more = function.Resolve(name, append(typesOf(operands), escape.Type)), []batch.Value{*escape.Value}
	default:
		f = function.Resolve(op, typesOf(operands))
	}
	if f == nil || f.Result != sqltype.Boolean || !f.Arg(1).Scalar() {
		fail(noSignature(op, operands, pos))
	}
	// x NOT LIKE ANY is NOT (x LIKE ALL).
	return b.not(negated, b.callResolved(function.Quantify(f, all != negated, more...), pos, x, array))
}

// overRows compares x with each row of a subquery.
func (b *binder) overRows(op string, all bool, x []*Expr, q *sqlparse.Query, s *scope, pos int) *Expr {
	query := b.subquery(q, s, len(x))
	if len(x) > 1 && (op != "=" || all) {
		fail(sqlerr.Unsupported.New("a row can be compared with a subquery only by IN").At(pos))
	}
	if !isComparison(op) {
		return b.overArray(op, all, x[0], b.arrayOfRows(query, s, pos), false, pos)
	}
	types := make([]sqltype.Type, len(x))
	for i, output := range query.Outputs {
		types[i] = comparedAs(op, pos, x[i], output.Expr)
		x[i] = b.convert(x[i], types[i])
	}
	more := &More{Name: op, All: all, Query: b.convertOutputs(query, types)}
	more.Query.volatile, more.Query.words = query.volatile, query.words
	return b.holding(&Expr{Kind: Quantified, Type: sqltype.Boolean, Args: x, More: more}, s, pos)
}
