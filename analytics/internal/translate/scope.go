package translate

import (
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/analytics/internal/syntax"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// The clauses in which aggregates may stand.
const (
	having     = "HAVING"
	windowCall = "a window function"
)

// scope is what the names in a part of a query can mean.
type scope struct {
	parent  *scope
	ctes    []*cte
	tables  []*table
	columns []*column // what bare names and * see
	windows map[string]*syntax.Window

	// clause is where the translation is, and "" in the select list and ORDER BY.
	clause               string
	aggregated, windowed bool
	inAggregate          bool
	// groups gives, by its SQL, what stands for each key after GROUP BY.
	groups map[string]value
	// groupedExprs does so for the entries of the select list that GROUP BY names.
	groupedExprs map[*syntax.Expr]value
	// ungrouped has the columns met outside any aggregate or key.
	ungrouped []*syntax.Expr

	conjuncts []conjunct
}

// table is an entry of FROM.
type table struct {
	names   []string // what may qualify its columns
	columns []*column
	scan    *Scan // nil unless it is read directly
	sampled
}

type column struct {
	value
	table  *table // nil for one that USING makes of two
	hidden bool
}

// grouped replaces a key of GROUP BY, and forgives the columns met since mark.
func (s *scope) grouped(v value, mark int) value {
	key, ok := s.groups[v.sql]
	if !ok || s.inAggregate {
		return v
	}
	s.ungrouped = s.ungrouped[:mark]
	v.sql, v.made = key.sql, nil
	return v
}

func dotted(parts []syntax.Name) syntax.Name {
	name := syntax.Name{Pos: parts[0].Pos}
	for i, part := range parts {
		if i > 0 {
			name.Text += "."
		}
		name.Text += part.Text
		name.Quoted = name.Quoted || part.Quoted
	}
	return name
}

// matching returns the entries that a name means: those that it matches exactly,
// or else, unless quoted, in any case.
func matching[T any](entries []T, name syntax.Name, namesOf func(T) []string) []T {
	var exact, folded []T
	for _, entry := range entries {
		names := namesOf(entry)
		if slices.Contains(names, name.Text) {
			exact = append(exact, entry)
		} else if !name.Quoted && slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name.Text) }) {
			folded = append(folded, entry)
		}
	}
	if exact != nil {
		return exact
	}
	return folded
}

func findColumn(columns []*column, name syntax.Name) *column {
	found := matching(columns, name, func(c *column) []string { return []string{c.name} })
	if len(found) > 1 {
		fail(sqlerr.Syntax.New("column %q is ambiguous", name.Text).WithCode("42702").At(name.Pos).
			WithHint("put its table's name or alias before it, or quote it in its exact case"))
	}
	return append(found, nil)[0]
}

// findTable returns the nearest table of a name, and the scope that has it.
func (s *scope) findTable(name syntax.Name) (*table, *scope) {
	for ; s != nil; s = s.parent {
		switch found := matching(s.tables, name, func(t *table) []string { return t.names }); len(found) {
		case 0:
		case 1:
			return found[0], s
		default:
			fail(sqlerr.Syntax.New("table %q is in FROM more than once", name.Text).WithCode("42712").At(name.Pos).
				WithHint("give each an alias"))
		}
	}
	return nil, nil
}

// find resolves a name, whose first parts are a table's if they can be.
func (s *scope) find(parts []syntax.Name) (*column, *scope) {
	wanted := dotted(parts)
	var near []*column
	for n := len(parts) - 1; n > 0; n-- {
		if table, owner := s.findTable(dotted(parts[:n])); table != nil {
			wanted, near = dotted(parts[n:]), table.columns
			if c := findColumn(near, wanted); c != nil {
				return c, owner
			}
		}
	}
	qualified := near != nil
	for owner := s; owner != nil; owner = owner.parent {
		if c := findColumn(owner.columns, dotted(parts)); c != nil {
			return c, owner
		}
		if !qualified {
			near = append(near, owner.columns...)
		}
	}
	fail(unknownColumn(dotted(parts), wanted.Text, mapped(near, func(c *column) string { return c.name })))
	return nil, nil
}

// unknownColumn takes the name as written, and without its table.
func unknownColumn(name syntax.Name, bare string, known []string) error {
	err := sqlerr.UnknownColumn.New("column %q does not exist", name.Text).At(name.Pos)
	if i := slices.IndexFunc(known, func(c string) bool { return strings.HasPrefix(c, bare+".") }); i >= 0 {
		return err.WithHint("its fields are columns of their own, such as %q", known[i])
	}
	if meta := "_" + strings.ToLower(bare); slices.Contains(known, meta) {
		bare = meta
	}
	return err.Suggest(bare, known)
}

func (t *translator) column(e *syntax.Expr, s *scope) value {
	if name := e.Names[0]; len(e.Names) == 1 && !name.Quoted && strings.EqualFold(name.Text, "user") &&
		t.catalog != nil && findColumn(s.columns, name) == nil {
		return t.expr(&syntax.Expr{Kind: syntax.Func, Pos: e.Pos, Text: "current_user"}, s)
	}
	c, owner := s.find(e.Names)
	t.resolved[e], t.met = c, append(t.met, c)
	v := c.value
	if v.use != nil {
		v.use()
	}
	owner.ungrouped = append(owner.ungrouped, e)
	if owner == s {
		return v
	}
	// A condition in a subquery says nothing of the rows outside it.
	v.origins = nil
	return owner.grouped(v, len(owner.ungrouped)-1)
}

// star returns the columns of * or t.*.
func (s *scope) star(e *syntax.Expr) []*column {
	columns := s.columns
	if e.Names != nil {
		name := dotted(e.Names)
		table, owner := s.findTable(name)
		if owner != s {
			fail(sqlerr.UnknownTable.New("table %q is not in FROM", name.Text).At(e.Pos))
		}
		columns = table.columns
	} else if s.tables == nil {
		fail(sqlerr.Syntax.New("SELECT * needs a FROM").At(e.Pos))
	}
	return slices.DeleteFunc(slices.Clone(columns), func(c *column) bool { return c.hidden })
}
