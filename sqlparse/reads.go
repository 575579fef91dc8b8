package sqlparse

import (
	"reflect"
	"slices"
	"strings"
)

// Tables returns each mention of a table in the query, at any depth. A CTE is no table.
func (q *Query) Tables() []*Table {
	var f tableFinder
	f.query(*q, nil)
	return f.found
}

type tableFinder struct{ found []*Table }

// query takes the folded names of the CTEs in reach.
func (f *tableFinder) query(q Query, ctes []string) {
	for _, cte := range q.With {
		withOwn := append(slices.Clip(ctes), cte.Alias.Name.Folded())
		if q.Recursive && cte.MayRecur() {
			f.query(*cte.Query.SetOp.Left, ctes)
			f.query(*cte.Query.SetOp.Right, withOwn)
		} else {
			f.query(*cte.Query, ctes)
		}
		ctes = withOwn
	}
	q.With = nil
	f.fields(reflect.ValueOf(q), ctes)
}

func (f *tableFinder) fields(v reflect.Value, ctes []string) {
	for i := range v.NumField() {
		f.walk(v.Field(i), ctes)
	}
}

func (f *tableFinder) walk(v reflect.Value, ctes []string) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		f.walk(v.Elem(), ctes)
	case reflect.Slice:
		for i := range v.Len() {
			f.walk(v.Index(i), ctes)
		}
	case reflect.Struct:
		switch node := v.Interface().(type) {
		case Query:
			f.query(node, ctes)
		case List:
			for _, entry := range node.All() {
				f.walk(reflect.ValueOf(entry), ctes)
			}
		case Table:
			name := node.Parts[0]
			means := func(cte string) bool { return cte == name.Text || !name.Quoted && strings.EqualFold(cte, name.Text) }
			if node.IsCall || len(node.Parts) > 1 || !slices.ContainsFunc(ctes, means) {
				f.found = append(f.found, &node)
			}
		default:
			f.fields(v, ctes)
		}
	}
}

// MayRecur reports a bare UNION, whose right side may read the CTE itself after WITH RECURSIVE.
func (c *CTE) MayRecur() bool {
	q := c.Query
	return q.With == nil && q.OrderBy == nil && q.Limit == nil && q.Offset == nil && q.SetOp != nil && q.SetOp.Op == "UNION"
}

// HasStar reports that the select list has a *.
func (s *Select) HasStar() bool {
	return slices.ContainsFunc(s.Items, func(item Item) bool {
		_, isStar := item.Expr.(*Star)
		return isStar
	})
}
