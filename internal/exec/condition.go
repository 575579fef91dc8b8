package exec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// comparisons has each operator's result for less, equal and greater.
var comparisons = map[string][3]int64{
	"=": {0, 1, 0}, "<>": {1, 0, 1}, "<": {1, 0, 0}, "<=": {1, 1, 0}, ">": {0, 0, 1}, ">=": {0, 1, 1},
}

func (b *binder) condition(e sqlparse.Expr, of string) (*node, error) {
	n, err := b.bind(e)
	if err != nil {
		return nil, err
	}
	if !n.untyped && n.typ != batch.Boolean {
		return nil, sqlerr.TypeMismatch.New("%s takes a BOOLEAN, not %s", of, n.typ).At(e.Position())
	}
	return b.convert(n, batch.Boolean)
}

func (b *binder) notIf(not bool, n *node, err error) (*node, error) {
	if !not || err != nil {
		return n, err
	}
	return b.call("not", batch.Boolean, nil, n.pos, n), nil
}

func (b *binder) logic(op string, args ...*node) *node {
	return b.add(&node{kind: logicNode, typ: batch.Boolean, name: op, args: args, pos: args[0].pos})
}

func (b *binder) binary(e *sqlparse.Binary) (n *node, err error) {
	_, compares := comparisons[e.Op]
	switch {
	case e.Op == "and" || e.Op == "or":
		return b.chain(e)
	case !compares && !strings.HasSuffix(e.Op, "distinct from"):
		return b.bindCall(e.Op, e.Pos, e.L, e.R)
	}
	args, err := b.bindAll(e.L, e.R)
	if err != nil {
		return nil, err
	}
	if compares {
		return b.compare(e.Op, args[0], args[1])
	}
	if _, err := b.unify(args, "IS DISTINCT FROM"); err != nil {
		return nil, err
	}
	n = b.add(&node{kind: callNode, typ: batch.Boolean, name: "same", args: args, pos: e.Pos, seesNulls: true, scalar: notDistinct})
	return b.notIf(e.Op == "is distinct from", n, nil)
}

func notDistinct(_ *function.Call, a []batch.Value) (batch.Value, error) {
	return batch.OfBool(a[0].Null == a[1].Null && (a[0].Null || batch.Compare(a[0], a[1]) == 0)), nil
}

// chain makes one node of a AND b AND c, which generated SQL can make very long.
func (b *binder) chain(e *sqlparse.Binary) (n *node, err error) {
	terms := []sqlparse.Expr{e}
	for last, ok := e, true; ok && last.Op == e.Op; last, ok = last.L.(*sqlparse.Binary) {
		terms = append(terms[:len(terms)-1], last.R, last.L)
	}
	slices.Reverse(terms)
	args := make([]*node, len(terms))
	for i, term := range terms {
		if args[i], err = b.condition(term, strings.ToUpper(e.Op)); err != nil {
			return nil, err
		}
	}
	return b.logic(e.Op, args...), nil
}

func (b *binder) compare(op string, l, r *node) (*node, error) {
	if !l.untyped && !r.untyped && l.typ != r.typ && !function.Promotes(l.typ, r.typ) && !function.Promotes(r.typ, l.typ) {
		return nil, noSignature(op, []*node{l, r})
	}
	args := []*node{l, r}
	if _, err := b.unify(args, op); err != nil {
		return nil, err
	}
	return b.call(op, batch.Boolean, nil, l.pos, args...), nil
}

func (b *binder) is(e *sqlparse.Is) (x *node, err error) {
	if e.What == "null" {
		x, err = b.bind(e.X)
	} else {
		x, err = b.condition(e.X, "IS "+strings.ToUpper(e.What))
	}
	if err != nil {
		return nil, err
	}
	n := b.add(&node{kind: callNode, typ: batch.Boolean, name: "is " + e.What, args: []*node{x}, pos: e.Pos, seesNulls: true, kernel: isKernel(e.What)})
	return b.notIf(e.Not, n, nil)
}

func (b *binder) between(e *sqlparse.Between) (*node, error) {
	args, err := b.bindAll(e.X, e.Low, e.High)
	if err != nil {
		return nil, err
	}
	low, err := b.compare(">=", args[0], args[1])
	if err != nil {
		return nil, err
	}
	high, err := b.compare("<=", args[0], args[2])
	if err != nil {
		return nil, err
	}
	return b.logic("and", low, high), nil
}

// inList searches the constants of the list, and compares with the rest one by one.
func (b *binder) inList(e *sqlparse.In) (*node, error) {
	args, err := b.bindAll(append([]sqlparse.Expr{e.X}, e.List...)...)
	if err != nil {
		return nil, err
	}
	x, searched := args[0], []*node{args[0]}
	var terms []*node
	for _, item := range args[1:] {
		if item.kind == constantNode && !x.untyped && !item.value.Nulls[0] {
			searched = append(searched, item)
			continue
		}
		term, err := b.compare("=", x, item)
		if err != nil {
			return nil, err
		}
		terms = append(terms, term)
	}
	if len(searched) > 1 {
		if _, err := b.unify(searched, "IN"); err != nil {
			return nil, err
		}
		terms = slices.Insert(terms, 0, b.search(searched[0], searched[1:]))
	}
	if len(terms) == 1 {
		return terms[0], nil
	}
	return b.logic("or", terms...), nil
}

func (b *binder) search(x *node, constants []*node) *node {
	name, list := []byte("in"), make([]batch.Value, len(constants))
	for i, c := range constants {
		name, list[i] = fmt.Append(name, ",", c.id), c.value.Value(0)
	}
	slices.SortFunc(list, batch.Compare)
	return b.add(&node{
		kind: callNode, typ: batch.Boolean, name: string(name), args: []*node{x}, list: list, pos: x.pos,
		scalar: func(_ *function.Call, a []batch.Value) (batch.Value, error) {
			_, found := slices.BinarySearchFunc(list, a[0], batch.Compare)
			return batch.OfBool(found), nil
		},
	})
}

func (b *binder) caseOf(e *sqlparse.Case) (n *node, err error) {
	var operand *node
	if e.Operand != nil {
		if operand, err = b.bindTyped(e.Operand); err != nil {
			return nil, err
		}
	}
	otherwise := e.Else
	if otherwise == nil {
		otherwise = &sqlparse.Literal{Kind: sqlparse.NullLiteral}
	}
	results, err := b.bindAll(append(slices.Clip(e.Then), otherwise)...)
	if err != nil {
		return nil, err
	}
	n = &node{kind: caseNode, pos: e.Pos}
	if n.typ, err = b.unify(results, "CASE"); err != nil {
		return nil, err
	}
	for i, when := range e.When {
		var test *node
		if operand == nil {
			test, err = b.condition(when, "WHEN")
		} else if test, err = b.bind(when); err == nil {
			test, err = b.compare("=", operand, test)
		}
		if err != nil {
			return nil, err
		}
		n.args = append(n.args, test, results[i])
	}
	n.args = append(n.args, results[len(e.When)])
	return b.add(n), nil
}

// choice binds the functions whose result is one of their arguments.
func (b *binder) choice(name string, e *sqlparse.Func) (*node, error) {
	args, err := b.bindAll(e.Args...)
	if err != nil {
		return nil, err
	}
	if first := args[0]; name == "nullif" && first.typ.HasDate() && function.Promotes(first.typ, args[1].typ) {
		// PostgreSQL compares these without a cast, so the first keeps its type.
		equal, err := b.compare("=", first, args[1])
		null := b.constant(batch.NullOf(first.typ), e.Pos)
		return b.add(&node{kind: caseNode, typ: first.typ, args: []*node{equal, null, first}, pos: e.Pos}), err
	}
	n := &node{kind: callNode, name: name, args: args, pos: e.Pos, seesNulls: true}
	if n.typ, err = b.unify(args, strings.ToUpper(name)); err != nil {
		return nil, err
	}
	switch name {
	case "coalesce":
		n.kind = coalesceNode
	case "nullif":
		n.scalar = nullIf
	case "greatest":
		n.scalar = extreme(1)
	case "least":
		n.scalar = extreme(-1)
	}
	return b.add(n), nil
}

func nullIf(_ *function.Call, a []batch.Value) (batch.Value, error) {
	if !a[0].Null && !a[1].Null && batch.Compare(a[0], a[1]) == 0 {
		return batch.NullOf(a[0].Type), nil
	}
	return a[0], nil
}

func extreme(sign int) function.Scalar {
	return func(_ *function.Call, a []batch.Value) (batch.Value, error) {
		best := a[0]
		for _, v := range a[1:] {
			if best.Null || !v.Null && batch.Compare(v, best) == sign {
				best = v
			}
		}
		return best, nil
	}
}
