package plan

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

const unnamed = "?column?"

func (b *binder) selection(q *sqlparse.Query, outer *scope) *Select {
	sel := q.Select
	bound := &Select{Distinct: sel.Distinct}
	s := &scope{parent: outer, from: b.fromList(sel.From, outer), query: bound}
	bound.From = s.from.table
	for _, w := range sel.Windows {
		s.windows.add(w.Name.Folded(), w.Window)
	}
	b.selectList(sel.Items, s)
	bound.Where = b.clause(sel.Where, s, "WHERE")
	b.groupBy(sel, s)
	bound.Having = b.clause(sel.Having, s, inHaving)
	bound.Qualify = b.clause(sel.Qualify, s, inQualify)
	for _, e := range sel.DistinctOn {
		bound.DistinctOn = append(bound.DistinctOn, b.sortKey(e, s, "DISTINCT ON"))
		checkWidth(len(bound.DistinctOn), e.Position())
	}
	bound.OrderBy = b.sortResult(q.OrderBy, s)
	b.weigh(bound, q.Pos)
	bound.Grouped = s.aggregated || bound.GroupBy != nil || bound.GroupingSets != nil || bound.Having != nil
	if bound.Grouped {
		b.readGroups(s)
	}
	if sel.Qualify != nil && !slices.ContainsFunc(bound.Exprs(), func(e *Expr) bool { return e.Has(Windowed) }) {
		fail(sqlerr.Syntax.New("QUALIFY needs a window function").At(sel.Qualify.Position()).WithHint("use WHERE or HAVING"))
	}
	return bound
}

// clause binds the condition of a clause, which may be absent.
func (b *binder) clause(e sqlparse.Expr, s *scope, name string) *Expr {
	if e == nil {
		return nil
	}
	defer s.enter(name)()
	return b.condition(e, s, name)
}

// enter puts the scope in a clause until the returned function is called.
func (s *scope) enter(clause string) func() {
	before := s.clause
	s.clause = clause
	return func() { s.clause = before }
}

func checkWidth(columns, pos int) {
	if columns > schema.MaxColumns+len(schema.MetaNames) {
		fail(sqlerr.Limit.New("a result may have at most %d columns", schema.MaxColumns).WithCode("54011").At(pos))
	}
}

func (b *binder) selectList(items []sqlparse.Item, s *scope) {
	var outputs []Output
	for _, item := range items {
		if star, ok := item.Expr.(*sqlparse.Star); ok {
			outputs = append(outputs, b.starOutputs(star, s)...)
		} else {
			s.bracketAlias = sqlparse.Name{}
			e := b.expr(item.Expr, s)
			name := cmp.Or(item.Alias.Folded(), s.bracketAlias.Folded())
			if name == "" {
				name, _ = b.defaultName(item.Expr, s)
			}
			outputs = append(outputs, Output{name, e})
		}
		checkWidth(len(outputs), item.Expr.Position())
	}
	s.query.Outputs = outputs
	s.nameOutputs()
}

func (b *binder) starOutputs(star *sqlparse.Star, s *scope) []Output {
	if b.mayLackObject(s, star) {
		return []Output{{dotted(star.Table[len(star.Table)-1:]).Folded(), b.assume(dotted(star.Table))}}
	}
	fields := b.star(star, s)
	s.query.open = s.query.open || b.env.MayLack != nil && b.lacksFields(s.from.table)
	if fields == nil && star.Exclude != nil {
		fail(sqlerr.Syntax.New("EXCLUDE leaves no column").At(star.Pos))
	}
	return mapped(fields, func(f *field) Output {
		if f.entry != nil && f.entry.scan != nil {
			f.entry.scan.starred = append(f.entry.scan.starred, f.column)
		}
		return Output{f.name, b.refer(f, star.Pos)}
	})
}

func (s *scope) nameOutputs() {
	s.outputs.list = make([]named[int], len(s.query.Outputs))
	for i, output := range s.query.Outputs {
		s.outputs.list[i] = named[int]{output.Name, i}
	}
}

// defaultName names a result column as PostgreSQL does. A strong name outlasts a cast.
func (b *binder) defaultName(e sqlparse.Expr, s *scope) (name string, strong bool) {
	switch e := e.(type) {
	case *sqlparse.Column:
		if f, _ := s.findColumn(e.Parts); f != nil {
			return f.name, true
		}
		return dotted(e.Parts).Folded(), true
	case *sqlparse.Func:
		return e.Name, true
	case *sqlparse.Field:
		return e.Name.Folded(), true
	case *sqlparse.Array:
		return "array", true
	case *sqlparse.Subscript:
		return b.defaultName(e.X, s)
	case *sqlparse.Subquery:
		return s.subqueryNames[e], true
	case *sqlparse.Cast:
		name, strong = b.defaultName(e.X, s)
		if !strong {
			name = b.target(e.Type, e.Pos).Name
		}
		return name, strong
	case *sqlparse.Case:
		name, strong = b.defaultName(e.Else, s)
		if !strong {
			name = "case"
		}
		return name, strong
	}
	return unnamed, false
}

// outputAt returns the index of the output that a number names, or -1 if e is no number or string.
func (s *scope) outputAt(e sqlparse.Expr, clause string) int {
	literal, ok := e.(*sqlparse.Literal)
	if !ok || literal.Kind == sqlparse.NullLiteral || literal.Kind == sqlparse.BoolLiteral {
		return -1
	}
	n, err := strconv.Atoi(literal.Text)
	if err != nil || literal.Kind != sqlparse.NumberLiteral || n < 1 || n > len(s.query.Outputs) {
		err := sqlerr.Syntax.New("a constant in %s must be a position in the select list, from 1 to %d", clause, len(s.query.Outputs))
		fail(err.WithCode("42P10").At(literal.Pos))
	}
	return n - 1
}

// outputNamed returns the index of the output of a name, or -1.
func (s *scope) outputNamed(name sqlparse.Name, clause string) int {
	found := s.outputs.find(name)
	if found == nil {
		return -1
	}
	for _, i := range found[1:] {
		if !s.query.Outputs[i].Expr.Equal(s.query.Outputs[found[0]].Expr) {
			fail(sqlerr.Syntax.New("%s %q is ambiguous", clause, name.Text).WithCode("42702").At(name.Pos))
		}
	}
	return found[0]
}

// outputRepeatedBy returns the index of the output that is written as a key is, or -1. As in
// PostgreSQL, the random() or the subquery of an ORDER BY or a GROUP BY is that of the select list.
func (s *scope) outputRepeatedBy(key *Expr) int {
	return slices.IndexFunc(s.query.Outputs, func(o Output) bool { return (!o.Expr.Untyped || o.Expr.Kind != Constant) && o.Expr.alike(key, true) })
}

// sortKey binds an entry of ORDER BY or DISTINCT ON: a position, the name of an output, else itself.
func (b *binder) sortKey(e sqlparse.Expr, s *scope, clause string) *Expr {
	i := s.outputAt(e, clause)
	if column, ok := e.(*sqlparse.Column); ok && !s.isQualified(column.Parts) {
		i = s.outputNamed(dotted(column.Parts), clause)
	}
	if i >= 0 {
		return b.settleOutput(s.query, i)
	}
	key := b.typed(b.expr(e, s))
	if i := s.outputRepeatedBy(key); i >= 0 {
		return b.settleOutput(s.query, i)
	}
	if s.query.Distinct {
		fail(sqlerr.Syntax.New("with SELECT DISTINCT, ORDER BY may use only what is in the select list").WithCode("42P10").At(e.Position()))
	}
	return key
}

// isQualified reports that a name is a table's and a column's, which no output's can hide.
func (s *scope) isQualified(parts []sqlparse.Name) bool {
	if len(parts) == 1 {
		return false
	}
	f, _ := s.findColumn(parts)
	return f != nil && !strings.EqualFold(f.name, dotted(parts).Text)
}

func (b *binder) sortResult(order []sqlparse.Order, s *scope) (keys []Order) {
	var seen Set
	for _, o := range order {
		// A key that has been sorted by decides nothing more.
		if key := refuseUnsorted(b.sortKey(o.Expr, s, "ORDER BY")); seen.Add(key) == len(keys) {
			keys = append(keys, Order{key, o.Desc, o.NullsFirst})
			checkWidth(len(keys), o.Expr.Position())
		}
	}
	return keys
}
