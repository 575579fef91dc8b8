package plan

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
	"github.com/kafkasql/kafkasql/sqlparse"
)

const notDistinct = "is not distinct from"

func isComparison(op string) bool { return op == "<>" || swapped[op] != "" }

func (b *binder) condition(e sqlparse.Expr, s *scope, what string) *Expr {
	return b.need(b.expr(e, s), sqltype.Boolean, what)
}

func (b *binder) not(negate bool, e *Expr) *Expr {
	if !negate {
		return e
	}
	return b.callExactly(function.Not, int(e.Pos), e)
}

// logic joins any number of terms by And or Or.
func (b *binder) logic(kind Kind, terms []*Expr, pos int) *Expr {
	switch len(terms) {
	case 0:
		return b.constant(batch.OfBool(kind == And), sqltype.Boolean, pos)
	case 1:
		return terms[0]
	}
	return b.add(&Expr{Kind: kind, Type: sqltype.Boolean, Args: terms}, pos)
}

// spliced puts its own terms in the place of each term that is of the kind.
func spliced(kind Kind, terms []*Expr) []*Expr {
	flat := make([]*Expr, 0, len(terms))
	for _, term := range terms {
		if term.Kind == kind {
			flat = append(flat, term.Args...)
		} else {
			flat = append(flat, term)
		}
	}
	return flat
}

func (b *binder) binary(e *sqlparse.Binary, s *scope) *Expr {
	switch {
	case isComparison(e.Op):
		return b.compareRows(e.Op, b.fields(e.L, s), b.fields(e.R, s), e.Pos)
	case strings.HasSuffix(e.Op, "distinct from"):
		return b.not(e.Op != notDistinct, b.compareRows(notDistinct, b.fields(e.L, s), b.fields(e.R, s), e.Pos))
	}
	left, right := b.expr(e.L, s), b.expr(e.R, s)
	if name, negated := likeOperator(e.Op); name != "" {
		return b.not(negated, b.call(name, e.Pos, left, right, b.likeEscape(left, right, e.Pos)))
	}
	call := b.call(e.Op, e.Pos, left, right)
	if left.Kind != ColumnRef || !left.Column.headers || !picksByName(call) {
		return call
	}
	// The headers are an array of entries, in which no name would ever be found.
	if e.Op != "->>" {
		fail(sqlerr.TypeMismatch.New("_headers is an array, so %s finds no name in it", e.Op).At(e.Pos).WithHint("write header(_headers, 'name')"))
	}
	return b.call("header", e.Pos, call.Args...)
}

// picksByName reports that a call takes a member of JSON by its name, or by a path that starts with one.
func picksByName(call *Expr) bool {
	key := call.Args[1]
	if key.Kind == Constant && (call.IsCall("#>") || call.IsCall("#>>")) {
		for step, err := range function.EachElement(*key.Value, batch.Text) {
			_, err = strconv.Atoi(string(checked(step, err).Bytes))
			return err != nil
		}
	}
	return key.Type.Is(batch.Text) && (call.IsCall("->") || call.IsCall("->>"))
}

// likeOperator returns the function of ~~, ~~*, !~~ and !~~*, and "" for any other.
func likeOperator(op string) (name string, negated bool) {
	op, negated = strings.CutPrefix(op, "!")
	switch op {
	case "~~":
		return "like", negated
	case "~~*":
		return "ilike", negated
	}
	return "", false
}

// likeEscape returns the escape character of a LIKE that names none.
func (b *binder) likeEscape(x, pattern *Expr, pos int) *Expr {
	t := sqltype.Text
	if x.Type.Is(batch.Bytea) || pattern.Type.Is(batch.Bytea) {
		t = sqltype.Type{Base: batch.Bytea}
	}
	return b.constant(batch.OfText(`\`), t, pos)
}

func (b *binder) like(e *sqlparse.Like, s *scope) *Expr {
	name, args := "like", []*Expr{b.expr(e.X, s), b.expr(e.Pattern, s), nil}
	if e.Fold {
		name = "ilike"
	}
	if e.Escape == nil {
		args[2] = b.likeEscape(args[0], args[1], e.Pos)
	} else {
		args[2] = b.expr(e.Escape, s)
	}
	return b.not(e.Not, b.call(name, e.Pos, args...))
}

// fields returns those of a row, or else the one value.
func (b *binder) fields(e sqlparse.Expr, s *scope) []*Expr {
	if row, ok := e.(*sqlparse.Row); ok && len(row.Fields) > 0 {
		checkWidth(len(row.Fields), row.Pos)
		return b.exprs(row.Fields, s)
	}
	return []*Expr{b.expr(e, s)}
}

// comparedAs returns the type at which values are compared.
func comparedAs(op string, pos int, values ...*Expr) sqltype.Type {
	t, clash := widest(values)
	if clash != nil || t.Numbered {
		fail(withDoubt(noSignature(op, []*Expr{{Type: t}, {Type: cmp.Or(clash, values[0]).Type}}, pos), values))
	}
	return t
}

// comparable converts a value to t, and an array on to its key.
func (b *binder) comparable(e *Expr, t sqltype.Type) *Expr {
	e = b.convert(e, t)
	if t.Array {
		return b.call("array key", int(e.Pos), e)
	}
	return e
}

func (b *binder) compare(op string, left, right *Expr, pos int) *Expr {
	t := comparedAs(op, pos, left, right)
	if swapped[op] != "" && op != "=" {
		refuseDoubted(op, pos, left, right)
	}
	left, right = b.comparable(left, t), b.comparable(right, t)
	return b.callExactly(function.Comparison(op, left.Type.Base), pos, left, right)
}

func (b *binder) compareRows(op string, left, right []*Expr, pos int) *Expr {
	if len(left) != len(right) {
		fail(sqlerr.Syntax.New("a row of %d cannot be compared with one of %d", len(left), len(right)).At(pos))
	}
	if len(left) == 1 {
		return b.compare(op, left[0], right[0], pos)
	}
	if op == "=" || op == "<>" || op == notDistinct {
		kind, terms := And, make([]*Expr, len(left))
		if op == "<>" {
			kind = Or
		}
		for i := range terms {
			terms[i] = b.compare(op, left[i], right[i], pos)
		}
		return b.logic(kind, terms, pos)
	}
	tie := b.logic(And, []*Expr{b.compare("=", left[0], right[0], pos), b.compareRows(op, left[1:], right[1:], pos)}, pos)
	return b.logic(Or, []*Expr{b.compare(op[:1], left[0], right[0], pos), tie}, pos)
}

func (b *binder) is(e *sqlparse.Is, s *scope) *Expr {
	if e.What != "null" {
		x := b.condition(e.X, s, "IS "+strings.ToUpper(e.What))
		return b.callExactly(function.Is(strings.Replace(e.What, "unknown", "null", 1)), e.Pos, x)
	}
	x := b.expr(e.X, s)
	if x.Untyped && x.Kind == Constant {
		// This tells a parameter nothing of its type.
		x = b.constant(*x.Value, sqltype.Text, e.Pos)
	}
	return b.callExactly(function.Is(e.What), e.Pos, b.typed(x))
}

func (b *binder) between(e *sqlparse.Between, s *scope) *Expr {
	x, low, high := b.fields(e.X, s), b.fields(e.Low, s), b.fields(e.High, s)
	test := func(x []*Expr) *Expr {
		within := func(low, high []*Expr) *Expr {
			return b.logic(And, []*Expr{b.compareRows(">=", x, low, e.Pos), b.compareRows("<=", x, high, e.Pos)}, e.Pos)
		}
		if e.Symmetric {
			return b.logic(Or, []*Expr{within(low, high), within(high, low)}, e.Pos)
		}
		return within(low, high)
	}
	if len(x) > 1 {
		return test(x)
	}
	return b.once(x[0], func(x *Expr) *Expr { return test([]*Expr{x}) })
}
