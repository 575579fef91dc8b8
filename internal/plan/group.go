package plan

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// maxGroupingSets is PostgreSQL's limit.
const maxGroupingSets = 4096

// grouper gathers the keys of a GROUP BY.
type grouper struct {
	b    *binder
	s    *scope
	keys Set
}

func (b *binder) groupBy(sel *sqlparse.Select, s *scope) {
	defer s.enter("GROUP BY")()
	g := &grouper{b: b, s: s, keys: Set{byWords: true}}
	if sel.GroupByAll {
		g.all()
	} else if sel.GroupBy != nil {
		sets := g.product(sel.GroupBy)
		if len(sets) > 1 || g.keys.List == nil {
			s.query.GroupingSets = sets
		}
	}
	s.query.GroupBy = g.keys.List
}

// all groups by each output that holds no aggregate or window function. Beside an
// aggregate a constant is no key, so that no rows still give one.
func (g *grouper) all() {
	for i, output := range g.s.query.Outputs {
		if g.unfit(output.Expr) == nil && (output.Expr.Kind != Constant || !g.s.aggregated) {
			g.keys.Add(g.b.settleOutput(g.s.query, i))
		}
	}
}

// unfit returns the part of an output that keeps it from being a key, or nil.
func (g *grouper) unfit(output *Expr) (found *Expr) {
	output.Find(func(e *Expr) bool {
		// An aggregate of this query may stand within a subquery.
		parts := append([]*Expr{e}, g.s.refsOf[e.Query()]...)
		if i := slices.IndexFunc(parts, func(e *Expr) bool { return e.Kind == Aggregate || e.Kind == Windowed || e.Kind == Unnest }); i >= 0 {
			found = parts[i]
		}
		return found != nil
	})
	return found
}

// product returns the sets of a list of entries: each way to take one set from every entry.
func (g *grouper) product(entries []sqlparse.Expr) [][]int {
	sets := [][]int{{}}
	for _, entry := range entries {
		more := g.sets(entry)
		g.checkCount(len(sets)*len(more), entry)
		var next [][]int
		for _, set := range sets {
			for _, added := range more {
				next = append(next, g.union(set, added, entry))
			}
		}
		sets = next
	}
	return sets
}

func (g *grouper) union(a, b []int, entry sqlparse.Expr) []int {
	both := slices.Concat(a, b)
	slices.Sort(both)
	g.b.hold(int64(len(both)), entry.Position())
	return slices.Compact(both)
}

func (g *grouper) checkCount(sets int, entry sqlparse.Expr) {
	if sets > maxGroupingSets {
		fail(sqlerr.Limit.New("GROUP BY has more than %d grouping sets", maxGroupingSets).WithCode("54001").At(entry.Position()).
			WithHint("put fewer columns in CUBE, or list the sets that you need"))
	}
}

// sets returns the grouping sets of one entry.
func (g *grouper) sets(entry sqlparse.Expr) (sets [][]int) {
	switch e := entry.(type) {
	case *sqlparse.Row:
		return g.product(e.Fields)
	case *sqlparse.Grouping:
		if e.Kind != "GROUPING SETS" {
			sets = [][]int{{}}
		}
		for _, part := range e.Entries {
			sets = append(sets, g.setsWith(e.Kind, sets, part)...)
			g.checkCount(len(sets), e)
		}
		return sets
	}
	index := g.keys.Add(g.key(entry))
	checkWidth(index, entry.Position())
	return [][]int{{index}}
}

// setsWith returns the sets that one more part adds to a ROLLUP, a CUBE or a list of sets.
func (g *grouper) setsWith(kind string, before [][]int, part sqlparse.Expr) [][]int {
	own := g.sets(part)
	switch {
	case kind == "GROUPING SETS":
		return own
	case len(own) > 1:
		fail(sqlerr.Syntax.New("%s takes expressions, or lists of them in parentheses", kind).At(part.Position()))
	case kind == "ROLLUP":
		before = before[len(before)-1:]
	}
	return mapped(before, func(set []int) []int { return g.union(set, own[0], part) })
}

// key binds a position, a column, else the name of an output, else itself.
func (g *grouper) key(e sqlparse.Expr) *Expr {
	s := g.s
	i := s.outputAt(e, s.clause)
	if column, ok := e.(*sqlparse.Column); ok {
		if _, owner := s.findColumn(column.Parts); owner != s {
			i = s.outputNamed(dotted(column.Parts), s.clause)
		}
	}
	if i < 0 {
		key := g.b.typed(g.b.expr(e, s))
		i = s.outputRepeatedBy(key)
		if i < 0 {
			return key
		}
	}
	key := g.b.settleOutput(s.query, i)
	if g.keys.Index(key) < 0 {
		if found := g.unfit(key); found != nil {
			fail(misplaced(found.Kind, s.clause, e.Position()))
		}
	}
	return key
}

// readGroups makes the clauses that follow GROUP BY read groups and not rows.
func (b *binder) readGroups(s *scope) {
	keys, aggregates := Set{byWords: true}, Set{}
	for _, key := range s.query.GroupBy {
		keys.Add(key)
	}
	own := map[*Table]bool{}
	for _, table := range s.query.From.Leaves() {
		own[table] = true
	}
	r := &rewriter{b: b}
	r.replace = func(e *Expr) *Expr {
		// A constant is its own value, unless it is the very output that a grouping set may leave out.
		if i := keys.Index(e); i >= 0 && (e.Kind != Constant || s.query.GroupingSets != nil && e == keys.List[i]) {
			return b.groupKey(&keys, e)
		}
		switch {
		case e.Kind == Aggregate && e.More.Owner != s.query:
			return e
		case e.Kind == Aggregate:
			numbered := b.another(e, int(e.Pos))
			if e.More.Name == "grouping" {
				numbered = numbered.WithArgs(mapped(e.Args, func(arg *Expr) *Expr { return b.groupKey(&keys, arg) })...)
			}
			numbered.Index = int32(aggregates.Add(numbered))
			return numbered
		case e.Kind == ColumnRef && own[e.Column.Table]:
			fail(sqlerr.Syntax.New("column %q must appear in GROUP BY or be used in an aggregate function", e.Column.Name).
				WithCode("42803").At(int(e.Pos)))
		}
		// The references of a subquery are changed where they stand, which spares it a copy.
		for _, ref := range s.refsOf[e.Query()] {
			*ref = *r.rewrite(new(*ref))
		}
		delete(s.refsOf, e.Query())
		return nil
	}
	for _, place := range s.query.placesAfterGrouping() {
		*place = r.rewrite(*place)
	}
	s.query.Aggregates = aggregates.List
}

func (b *binder) groupKey(keys *Set, e *Expr) *Expr {
	i := keys.Index(e)
	if i < 0 {
		fail(sqlerr.Syntax.New("grouping takes only what is in GROUP BY").WithCode("42803").At(int(e.Pos)))
	}
	return b.add(&Expr{Kind: GroupKey, Untyped: e.Untyped && e.Kind != Constant, onlyNull: e.onlyNull, Type: e.Type, Index: int32(i), More: &More{Key: keys.List[i]}}, int(e.Pos))
}
