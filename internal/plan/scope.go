package plan

import (
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// The clauses in which aggregates may stand, besides the select list and ORDER BY.
const (
	inHaving  = "HAVING"
	inQualify = "QUALIFY"
	inWindow  = "a window function"
)

const inAggregate = "another aggregate function"

// scope is what the names in a part of a query can mean.
type scope struct {
	parent  *scope
	ctes    names[*cte]
	from    source
	windows names[*sqlparse.Window]
	// outputs is set once the select list is bound.
	outputs names[int]
	query   *Select

	// clause is where the binder is, and "" in the select list and ORDER BY.
	clause     string
	aggregated bool
	// bracketAlias is the name that the "[i]" of an entry has turned out to be.
	bracketAlias sqlparse.Name
	// ownRefs counts the references to the columns of from. Those from within
	// the latest subquery are in outerRefs, and then under that subquery in refsOf.
	ownRefs   int
	outerRefs []*Expr
	refsOf    map[*Select][]*Expr
	// subqueryNames has the name of each subquery's first column.
	subqueryNames map[*sqlparse.Subquery]string
}

// source is a bound part of FROM.
type source struct {
	table  *Table
	tables names[*entry]
	fields names[*field] // what bare names and * see
}

// entry is a table as names see it.
type entry struct {
	fields names[*field]
	scan   *Scan // nil unless * stands for the columns of one
}

// field is a column as names see it.
type field struct {
	name   string
	hidden bool
	entry  *entry
	column *Column
	// merged stands in place of a column that USING makes of two.
	merged *Expr
}

// names finds values by name, in a short list by looking, and in a long one by an index.
type names[T any] struct {
	list    []named[T]
	byLower map[string][]int32
	indexed int
	// searched counts the entries that have been looked at.
	searched int
}

type named[T any] struct {
	name  string
	value T
}

func (n *names[T]) add(name string, value T) { n.list = append(n.list, named[T]{name, value}) }

// and returns a list of its own with the names of both.
func (n *names[T]) and(more names[T]) names[T] {
	return names[T]{list: slices.Concat(n.list, more.list)}
}

// find returns the values that a name means: those that it matches exactly, or else,
// unless it is quoted, in any case.
func (n *names[T]) find(name sqlparse.Name) []T {
	var exact, inAnyCase []T
	match := func(entry named[T]) {
		if entry.name == name.Text {
			exact = append(exact, entry.value)
		} else if !name.Quoted && strings.EqualFold(entry.name, name.Text) {
			inAnyCase = append(inAnyCase, entry.value)
		}
	}
	const worthAnIndex = 10_000
	if n.searched < worthAnIndex {
		n.searched += len(n.list)
		for _, entry := range n.list {
			match(entry)
		}
	} else {
		for _, i := range n.index()[strings.ToLower(name.Text)] {
			match(n.list[i])
		}
	}
	if exact != nil {
		return exact
	}
	return inAnyCase
}

func (n *names[T]) index() map[string][]int32 {
	if n.byLower == nil {
		n.byLower, n.indexed = map[string][]int32{}, 0
	}
	for ; n.indexed < len(n.list); n.indexed++ {
		lower := strings.ToLower(n.list[n.indexed].name)
		n.byLower[lower] = append(n.byLower[lower], int32(n.indexed))
	}
	return n.byLower
}

func (n *names[T]) all() []string {
	return mapped(n.list, func(entry named[T]) string { return entry.name })
}

// dotted returns the parts of a name as one.
func dotted(parts []sqlparse.Name) sqlparse.Name {
	name := parts[0]
	if len(parts) > 1 {
		name.Text = strings.Join(mapped(parts, func(part sqlparse.Name) string { return part.Text }), ".")
		name.Quoted = slices.ContainsFunc(parts, func(part sqlparse.Name) bool { return part.Quoted })
	}
	return name
}

func findField(fields *names[*field], name sqlparse.Name) *field {
	found := fields.find(name)
	if len(found) == 0 {
		return nil
	}
	if len(found) == 1 {
		return found[0]
	}
	err := sqlerr.Syntax.New("column %q is ambiguous", name.Text).WithCode("42702").At(name.Pos)
	if found[0].name != found[1].name {
		fail(err.WithHint("write it in its exact case, such as %q", found[0].name))
	}
	fail(err.WithHint("put its table's name or alias before it"))
	return nil
}

// findTable returns the nearest table of a name, and the scope that has it.
func (s *scope) findTable(name sqlparse.Name) (*entry, *scope) {
	for ; s != nil; s = s.parent {
		found := slices.Compact(s.from.tables.find(name))
		if len(found) > 1 {
			fail(sqlerr.Syntax.New("table %q is in FROM more than once", name.Text).WithCode("42712").At(name.Pos).
				WithHint("give each an alias"))
		}
		if found != nil {
			return found[0], s
		}
	}
	return nil, nil
}

// maxTableParts is the most parts of a dotted name that are tried as a table's.
const maxTableParts = 16

// findColumn resolves a name, whose first parts are a table's if they can be, and
// else part of the column's own. It returns nil if there is none.
func (s *scope) findColumn(parts []sqlparse.Name) (*field, *scope) {
	for n := min(len(parts)-1, maxTableParts); n > 0; n-- {
		if table, owner := s.findTable(dotted(parts[:n])); table != nil {
			if f := findField(&table.fields, dotted(parts[n:])); f != nil {
				return f, owner
			}
		}
	}
	for name := dotted(parts); s != nil; s = s.parent {
		if f := findField(&s.from.fields, name); f != nil {
			return f, s
		}
	}
	return nil, nil
}

func (s *scope) unknownColumn(parts []sqlparse.Name) error {
	name := dotted(parts)
	err := sqlerr.UnknownColumn.New("column %q does not exist", name.Text).At(name.Pos)
	if s.outputs.find(name) != nil {
		return err.WithHint("an alias cannot be used here: repeat its expression")
	}
	bare, known := s.nearColumns(parts)
	if i := slices.IndexFunc(known, func(c string) bool { return strings.HasPrefix(c, bare+".") }); i >= 0 {
		return err.WithHint("its fields are columns of their own, such as %q", known[i])
	}
	if meta := "_" + strings.ToLower(bare); slices.Contains(known, meta) {
		return err.WithHint("did you mean %q?", meta)
	}
	err = err.Suggest(bare, known)
	if name.Quoted {
		err.Hint = strings.TrimSuffix("if you meant text, put it in single quotes; "+err.Hint, "; ")
	}
	return err
}

// nearColumns returns a name without its table, and the columns that it may have meant.
func (s *scope) nearColumns(parts []sqlparse.Name) (bare string, known []string) {
	for n := min(len(parts)-1, maxTableParts); n > 0; n-- {
		if table, _ := s.findTable(dotted(parts[:n])); table != nil {
			return dotted(parts[n:]).Text, table.fields.all()
		}
	}
	for ; s != nil; s = s.parent {
		known = append(known, s.from.fields.all()...)
	}
	return dotted(parts).Text, known
}

func (b *binder) column(e *sqlparse.Column, s *scope) *Expr {
	f, owner := s.findColumn(e.Parts)
	if f == nil {
		return b.otherName(e, s)
	}
	ref := b.refer(f, e.Pos)
	if b.env.Refers != nil {
		b.env.Refers(f.column)
	}
	owner.ownRefs++
	if owner != s {
		owner.outerRefs = append(owner.outerRefs, ref)
	}
	return ref
}

// otherName binds a name that is no column's.
func (b *binder) otherName(e *sqlparse.Column, s *scope) *Expr {
	name := dotted(e.Parts)
	if s.clause == inQualify {
		if i := s.outputNamed(name, inQualify); i >= 0 {
			output := b.settleOutput(s.query, i)
			if output.volatile {
				fail(sqlerr.Unsupported.New("QUALIFY cannot use %q, which is volatile", name.Text).At(e.Pos).WithHint("select it in a subquery first"))
			}
			return b.another(output, e.Pos)
		}
	}
	if name.Folded() == "user" && !name.Quoted && b.env.Catalog != nil {
		return b.expr(&sqlparse.Func{At: e.At, Name: "current_user"}, s)
	}
	if b.mayLack(s, e.Parts) {
		return b.assume(name)
	}
	fail(s.unknownColumn(e.Parts))
	return nil
}

// refer returns a new node for a field.
func (b *binder) refer(f *field, pos int) *Expr {
	if f.merged != nil {
		return b.another(f.merged, pos)
	}
	return b.columnRef(f.column, pos)
}

func (b *binder) columnRef(c *Column, pos int) *Expr {
	return b.add(&Expr{Kind: ColumnRef, Type: c.Type, Column: c, Untyped: c.onlyNull, onlyNull: c.onlyNull}, pos)
}

// another returns a copy of a node, which a cast may then give another type.
func (b *binder) another(e *Expr, pos int) *Expr { return b.add(new(*e), pos) }
