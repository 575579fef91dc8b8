package translate

import (
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/analytics/internal/pgfunc"
	"github.com/kafkasql/kafkasql/analytics/internal/sqltype"
	"github.com/kafkasql/kafkasql/analytics/internal/syntax"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

const distinctFrom = "IS DISTINCT FROM"

// comparisons gives each the one that means the same with the sides swapped.
var comparisons = map[string]string{"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

var (
	execOperators = strings.Fields("+ - * / % ^ || -> ->> ~ ~* !~ !~*")
	bitOperators  = map[string]string{"&": "(%s & %s)", "|": "(%s | %s)", "#": "xor(%s, %s)"}
)

func isConstant(v value) bool { return v.constant != nil }

func allConstant(values []value) bool { return all(values, isConstant) }

func all(values []value, test func(value) bool) bool {
	return !slices.ContainsFunc(values, func(v value) bool { return !test(v) })
}

func hasArray(values []value) bool {
	return slices.ContainsFunc(values, func(v value) bool { return v.typ.Array })
}

// operator applies any operator to single values.
func (t *translator) operator(op string, args []value, pos int) value {
	switch {
	case comparisons[op] != "":
		return t.compare(op, args[0], args[1], pos)
	case len(args) == 1 && op == "~":
		return typed(sqltype.Bigint, "(~ %s)", t.need(args[0], sqltype.Bigint, op, pos).sql)
	case hasArray(args) && arrayOperators[op] != "":
		return t.arrayOperator(op, args, pos)
	case bitOperators[op] != "":
		return typed(sqltype.Bigint, bitOperators[op],
			t.need(args[0], sqltype.Bigint, op, pos).sql, t.need(args[1], sqltype.Bigint, op, pos).sql)
	case pgfunc.Lookup(op) != nil:
		return t.call(pgfunc.Lookup(op), op, pos, args)
	}
	if v, ok := t.exactArithmetic(op, args, pos); ok {
		return v
	}
	var err error
	if isLike(op) || slices.Contains(execOperators, op) {
		var v value
		v, err = t.delegate(pos, op, args, func(x []sqlparse.Expr) sqlparse.Expr { return operatorOf(op, sqlparse.At{Pos: pos}, x) })
		if err == nil {
			return v
		}
	}
	if err == nil || isLacking(err) {
		err = sqlerr.UnknownProcedure.New("operator %s does not exist for %s and %s", op, args[0].typ, args[len(args)-1].typ)
	}
	failAt(err, pos)
	return value{}
}

func isLike(op string) bool { return strings.Contains(op, "~~") }

// operatorOf applies an operator of the pure-Go executor.
func operatorOf(op string, at sqlparse.At, x []sqlparse.Expr) sqlparse.Expr {
	switch {
	case isLike(op):
		like := &sqlparse.Like{At: at, X: x[0], Pattern: x[1], Not: op[0] == '!', Fold: op[len(op)-1] == '*'}
		if len(x) == 3 {
			like.Escape = x[2]
		}
		return like
	case len(x) == 1:
		return &sqlparse.Unary{At: at, Op: op, X: x[0]}
	}
	return &sqlparse.Binary{At: at, Op: op, L: x[0], R: x[1]}
}

// exactArithmetic leaves to DuckDB the sums and products that it gets right.
func (t *translator) exactArithmetic(op string, args []value, pos int) (value, bool) {
	if len(args) != 2 || allConstant(args) || op != "+" && op != "-" && op != "*" ||
		!args[0].typ.IsExact() || !args[1].typ.IsExact() {
		return value{}, false
	}
	a, b := args[0], args[1]
	if a.typ.Base == batch.Bigint && b.typ.Base == batch.Bigint {
		return typed(sqltype.Bigint, "(%s %s %s)", a.sql, op, b.sql), true
	}
	wholeA, scaleA, okA := a.digits()
	wholeB, scaleB, okB := b.digits()
	whole, scale := wholeA+wholeB, scaleA+scaleB
	if op != "*" {
		whole, scale = max(wholeA, wholeB)+1, max(scaleA, scaleB)
		scaleA, scaleB = scale, scale
	}
	result := sqltype.Fixed(whole+scale, scale)
	if !okA || !okB || result.Loose() {
		return value{}, false
	}
	a = t.coerce(a, sqltype.Fixed(result.Precision, scaleA), pos)
	b = t.coerce(b, sqltype.Fixed(result.Precision, scaleB), pos)
	return stored(result, a.sql+" "+op+" "+b.sql), true
}

// fields returns those of a row, or else the one value.
func (t *translator) fields(e *syntax.Expr, s *scope) []value {
	if e.Kind == syntax.Row {
		return t.exprs(e.Args, s)
	}
	return []value{t.expr(e, s)}
}

func (t *translator) compare(op string, a, b value, pos int) value {
	pair := t.unify([]value{a, b}, toCompare, op, pos)
	a, b = pair[0], pair[1]
	if allConstant(pair) && a.typ.Scalar() {
		if v, err := t.delegate(pos, op, pair, func(x []sqlparse.Expr) sqlparse.Expr {
			return &sqlparse.Binary{Op: strings.ToLower(op), L: x[0], R: x[1]}
		}); err == nil {
			return v
		}
	}
	v := boolean("(%s %s %s)", t.key(a).sql, op, t.key(b).sql)
	v.bounds = limitsOf(a, op, b).and(limitsOf(b, comparisons[op], a))
	return v
}

func (t *translator) compareRows(op string, a, b []value, pos int) value {
	if len(a) != len(b) {
		fail(sqlerr.Syntax.New("a row of %d cannot be compared with one of %d", len(a), len(b)).At(pos))
	}
	if len(a) == 1 {
		return t.compare(op, a[0], b[0], pos)
	}
	rest := t.compareRows(op, a[1:], b[1:], pos)
	switch op {
	case "=":
		return logic("AND", []value{t.compare(op, a[0], b[0], pos), rest})
	case "<>", distinctFrom:
		return logic("OR", []value{t.compare(op, a[0], b[0], pos), rest})
	}
	tie := logic("AND", []value{t.compare("=", a[0], b[0], pos), rest})
	return logic("OR", []value{t.compare(op[:1], a[0], b[0], pos), tie})
}

func (t *translator) in(e *syntax.Expr, s *scope) value {
	if isLong(e) {
		return t.longCondition(e, s)
	}
	operand, list := t.fields(e.Args[0], s), e.Args[1:]
	if len(operand) == 1 && len(list) > longList {
		return t.longIn(operand[0], len(list), func(i int) value { return t.entry(list[i], s) }, e.Pos)
	}
	if len(operand) == 1 {
		return t.inList(operand[0], t.exprs(list, s), e.Pos)
	}
	return logic("OR", mapped(list, func(row *syntax.Expr) value {
		return t.compareRows("=", operand, t.fields(row, s), e.Pos)
	}))
}

func (t *translator) inList(operand value, list []value, pos int) value {
	unified := t.unify(append([]value{operand}, list...), toCompare, "IN", pos)
	keys := mapped(unified, t.key)
	v := boolean("(%s IN (%s))", keys[0].sql, joined(keys[1:], ", "))
	v.bounds = limitsOf(unified[0], "=", unified[1:]...)
	return v
}

// quantified translates op ANY and op ALL.
func (t *translator) quantified(e *syntax.Expr, s *scope) value {
	if e.Query == nil {
		return t.overArray(e, t.expr(e.Args[0], s), t.expr(e.Args[1], s))
	}
	operand := t.fields(e.Args[0], s)
	r := t.subquery(e, s, len(operand))
	if comparisons[e.Text] == "" && len(operand) == 1 {
		return t.overArray(e, operand[0], t.arrayOfRows(r, e.Pos))
	}
	if len(operand) > 1 && (e.Text != "=" || e.All) {
		fail(sqlerr.Unsupported.New("a row can be compared with a subquery only by IN").At(e.Pos))
	}
	r = t.reshape(r, func(i int, column value) value {
		pair := t.unify([]value{operand[i], column}, toCompare, e.Text, e.Pos)
		operand[i] = t.key(pair[0])
		return t.key(pair[1])
	})
	quantifier := "ANY"
	if e.All {
		quantifier = "ALL"
	}
	return boolean("((%s) %s %s (%s))", joined(operand, ", "), e.Text, quantifier, r.sql)
}

// overLongArray translates = ANY and <> ALL of a long array, as the IN that they are.
func (t *translator) overLongArray(e *syntax.Expr, operand, array value) (v value, ok bool) {
	isIn, isNotIn := e.Text == "=" && !e.All, e.Text == "<>" && e.All
	if !isIn && !isNotIn || isConstant(operand) {
		return v, false
	}
	count, entry := len(array.elements), func(i int) value { return array.elements[i] }
	if isConstant(array) && !array.isNull() && (array.untyped || array.typ.Is(batch.JSON)) {
		texts := t.arrayTexts(*array.constant, e.Pos)
		count, entry = len(texts), func(i int) value { return unwritten(texts[i]) }
	}
	if count <= longList {
		return v, false
	}
	if v = t.longIn(operand, count, entry, e.Pos); isNotIn {
		v = boolean("(NOT %s)", v.sql)
	}
	return v, true
}

func (t *translator) overArray(e *syntax.Expr, operand, array value) value {
	if v, ok := t.overLongArray(e, operand, array); ok {
		return v
	}
	if array.typ.Is(batch.JSON) && array.constant != nil || array.untyped {
		element := t.coerce(operand, sqltype.Any, e.Pos).typ
		if element.Base == batch.Decimal {
			element = sqltype.Decimal
		}
		array = t.coerce(array, element.ArrayOf(), e.Pos)
	}
	t.needArray(array, "ANY or ALL", e.Pos)
	each := func(element value) value { return t.operator(e.Text, []value{operand, element}, e.Pos) }
	switch {
	case len(array.elements) > 0 && e.All:
		return logic("AND", mapped(array.elements, each))
	case len(array.elements) > 0 && e.Text == "=":
		return t.inList(operand, array.elements, e.Pos)
	}
	// A lambda may hold no subquery, so both operands come in as its argument.
	both := typed(sqltype.Any, "[struct_pack(x := %s, a := %s)]", operand.sql, array.sql)
	answer := t.eachElement(both, func(pair value) value {
		if operand.constant == nil {
			operand = typed(operand.typ, "struct_extract(%s, 'x')", pair.sql)
		}
		// With false < NULL < true, ANY is the greatest and ALL the least.
		ranks := t.eachElement(typed(array.typ, "struct_extract(%s, 'a')", pair.sql), func(element value) value {
			return typed(sqltype.Bigint, "coalesce(1 + 2 * CAST(%s AS INTEGER), 2)", t.need(each(element), sqltype.Boolean, e.Text, e.Pos).sql)
		})
		if e.All {
			return boolean("[false, NULL, true][list_min(%s || [3])]", ranks.sql)
		}
		return boolean("[false, NULL, true][list_max(%s || [1])]", ranks.sql)
	})
	return boolean("list_extract(%s, 1)", answer.sql)
}
