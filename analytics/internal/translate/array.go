package translate

import (
	"bytes"
	"fmt"

	"github.com/kafkasql/kafkasql/analytics/internal/pgfunc"
	"github.com/kafkasql/kafkasql/analytics/internal/sqltype"
	"github.com/kafkasql/kafkasql/analytics/internal/syntax"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func (t *translator) needArray(v value, what string, pos int) {
	if !v.typ.Array {
		err := sqlerr.TypeMismatch.New("%s needs an array, not %s", what, v.typ).At(pos)
		if v.typ.Is(batch.JSON) {
			err = err.WithHint("for JSON use ->, json_array_elements or json_array_length")
		}
		fail(err)
	}
}

func refuseNested(element value, pos int) {
	if !element.typ.Scalar() {
		fail(sqlerr.Unsupported.New("an array can have only one dimension").At(pos))
	}
}

// eachElement returns the array of what f makes of each element.
func (t *translator) eachElement(array value, f func(value) value) value {
	// Named by its depth, so that the same expression is always written alike.
	t.lambdas++
	defer func() { t.lambdas-- }()
	element := typed(array.typ.Element(), "e%d", t.lambdas)
	result := f(element)
	if result.sql == element.sql {
		return value{sql: array.sql, typ: result.typ.ArrayOf()}
	}
	return typed(result.typ.ArrayOf(), "list_transform(%s, lambda %s: %s)", array.sql, element.sql, result.sql)
}

func (t *translator) arrayOf(elements []value, typ sqltype.Type, pos int) value {
	if len(elements) > 0 {
		refuseNested(elements[0], pos)
		elements = t.unify(elements, toShow, "ARRAY", pos)
		typ = elements[0].typ.ArrayOf()
	}
	v := stored(typ, t.arraySQL(elements))
	v.elements = elements
	return v
}

func (t *translator) arrayOfRows(r relation, pos int) value {
	refuseNested(r.columns[0], pos)
	return stored(r.columns[0].typ.ArrayOf(), "ARRAY("+r.sql+")")
}

func (t *translator) arrayExpr(e *syntax.Expr, s *scope) value {
	if e.Query != nil {
		return t.arrayOfRows(t.subquery(e, s, 1), e.Pos)
	}
	return t.arrayOf(t.exprs(e.Args, s), sqltype.Texts, e.Pos)
}

// toArray converts an array, or the text of one, by converting each element.
func (t *translator) toArray(v value, to sqltype.Type, pos int, convert func(value) value) value {
	switch {
	case v.isNull():
		return null(to)
	case v.constant != nil:
		return t.arrayOf(mapped(t.parseArray(*v.constant, pos), convert), to, pos)
	case v.elements != nil:
		return t.arrayOf(mapped(v.elements, convert), to, pos)
	case v.typ.Is(batch.Text):
		v = t.apply(pgfunc.ParseArray, pos, v)
	}
	t.needArray(v, "a cast to an array", pos)
	return t.eachElement(v, convert)
}

// arrayTexts reads '{a,b}', or the JSON array that a Go slice is bound as.
func (t *translator) arrayTexts(x batch.Value, pos int) []batch.Value {
	t.hold(pgfunc.ElementBytes * bytes.Count(x.Bytes, []byte(",")))
	if x.Type == batch.JSON && bytes.HasPrefix(x.Bytes, []byte("[")) {
		return pgfunc.JSONElements(x.Bytes)
	}
	elements, err := sqltype.ParseArray(string(x.AppendText(nil)))
	if err != nil {
		failAt(err, pos)
	}
	return elements
}

func (t *translator) parseArray(x batch.Value, pos int) []value {
	texts := t.arrayTexts(x, pos)
	t.hold(valueBytes * len(texts))
	return mapped(texts, func(text batch.Value) value { return t.written(unwritten(text)) })
}

func (t *translator) subscript(e *syntax.Expr, s *scope) value {
	args := t.exprs(e.Args, s)
	array := args[0]
	t.needArray(array, "a subscript", e.Pos)
	// DuckDB counts a negative index from the end.
	index := func(i, least int) string {
		return fmt.Sprintf("(CASE WHEN %[1]s < %[2]d THEN %[2]d ELSE %[1]s END)",
			t.need(args[i], sqltype.Bigint, "a subscript", e.Pos).sql, least)
	}
	v := typed(array.typ.Element(), "list_extract(%s, %s)", array.sql, index(1, 0))
	if len(args) == 3 {
		v = typed(array.typ, "list_slice(%s, %s, %s)", array.sql, index(1, 1), index(2, 0))
	}
	v.name = array.name
	return v
}

func (t *translator) field(e *syntax.Expr, s *scope) value {
	record := t.expr(e.Args[0], s)
	typ := record.typ
	if !typ.Numbered || e.Text != "x" && e.Text != "n" {
		fail(sqlerr.TypeMismatch.New("%s has no field %q", typ, e.Text).At(e.Pos).WithHint("for JSON use -> or ->>"))
	}
	if typ.Numbered = false; e.Text == "n" {
		typ = sqltype.Bigint
	}
	return typed(typ, "struct_extract(%s, '%s')", record.sql, e.Text)
}

var arrayOperators = map[string]string{
	"||": "list_concat(%s, %s)", "&&": "list_has_any(%s, %s)",
	// No array contains a NULL element, which list_has_all passes over.
	"@>": "(CASE list_has_all(%[1]s, %[2]s) WHEN true THEN list_count(%[2]s) = len(%[2]s) WHEN false THEN false END)",
	"<@": "(CASE list_has_all(%[2]s, %[1]s) WHEN true THEN list_count(%[1]s) = len(%[1]s) WHEN false THEN false END)",
}

func (t *translator) arrayOperator(op string, args []value, pos int) value {
	pair := t.unify(mapped(args, func(v value) value {
		if op == "||" && !v.typ.Array && !v.untyped {
			return t.arrayOf([]value{v}, v.typ, pos)
		}
		return v
	}), purpose(op == "||"), op, pos)
	if op == "||" {
		return typed(pair[0].typ, arrayOperators[op], pair[0].sql, pair[1].sql)
	}
	return boolean(arrayOperators[op], t.key(pair[0]).sql, t.key(pair[1]).sql)
}

// arrayFunction translates PostgreSQL's functions on arrays. ok is false for any other call.
func (t *translator) arrayFunction(name string, args []value, pos int) (v value, ok bool) {
	if !hasArray(args) || !args[0].typ.Array && name != "array_prepend" {
		return v, false
	}
	array := args[0]
	withElement := func(why purpose) (array, element value) {
		pair := t.unify([]value{args[0], t.arrayOf(args[1:], args[0].typ, pos)}, why, name, pos)
		return pair[0], t.coerce(args[1], pair[0].typ.Element(), pos)
	}
	dimension := func() string { return t.need(args[1], sqltype.Bigint, name, pos).sql }
	if len(args) == 2 && args[1].untyped && (name == "array_append" || name == "array_position" || name == "array_remove") {
		args[1] = t.coerce(args[1], array.typ.Element(), pos)
	}
	switch fmt.Sprint(name, "/", len(args)) {
	case "cardinality/1":
		return typed(sqltype.Bigint, "len(%s)", array.sql), true
	case "array_length/2", "array_upper/2":
		return typed(sqltype.Bigint, "(CASE WHEN %s = 1 THEN nullif(len(%s), 0) END)", dimension(), array.sql), true
	case "array_lower/2":
		return stored(sqltype.Bigint, fmt.Sprintf("CASE WHEN %s = 1 AND len(%s) > 0 THEN 1 END", dimension(), array.sql)), true
	case "array_cat/2", "array_append/2", "array_prepend/2":
		if !array.typ.Array {
			args[0] = t.coerce(array, sqltype.Any, pos)
		}
		return t.arrayOperator("||", args, pos), true
	case "array_position/2":
		array, element := withElement(toCompare)
		return stored(sqltype.Bigint, "list_position("+t.key(array).sql+", "+t.key(element).sql+")"), true
	case "array_remove/2":
		array, element := withElement(toShow)
		return typed(array.typ, "list_filter(%s, lambda e: %s IS DISTINCT FROM %s)",
			array.sql, t.key(typed(element.typ, "e")).sql, t.key(element).sql), true
	case "array_to_string/2", "array_to_string/3":
		args[0] = t.eachElement(array, func(e value) value { return t.toText(e, pos) })
		return t.call(pgfunc.Lookup(name), name, pos, args), true
	}
	return v, false
}

// toJSON is to_json, but for NULL, which it leaves NULL.
func (t *translator) toJSON(v value, pos int) value {
	if !v.typ.Array {
		return t.apply(pgfunc.ToJSON, pos, t.coerce(v, sqltype.Any, pos))
	}
	return t.apply(pgfunc.JoinJSON, pos, t.eachElement(v, func(e value) value { return t.toJSON(e, pos) }), t.text(","))
}
