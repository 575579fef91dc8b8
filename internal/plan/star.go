package plan

import (
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// star returns the fields of * or t.*.
func (s *scope) star(e *sqlparse.Star) []*field {
	fields := &s.from.fields
	if e.Table != nil {
		name := dotted(e.Table)
		table, owner := s.findTable(name)
		if owner != s {
			fail(sqlerr.UnknownTable.New("there is no table or alias %q in FROM", name.Text).Suggest(name.Text, s.from.tables.all()).At(e.Pos))
		}
		fields = &table.fields
	} else if s.from.table == nil {
		fail(sqlerr.Syntax.New("SELECT * needs a FROM").At(e.Pos))
	}
	excluded := s.excluded(e.Exclude, fields)
	var shown []*field
	for _, f := range fields.list {
		if excluded[f.value] {
			unstar(f.value.column)
		} else if !f.value.hidden {
			shown = append(shown, f.value)
		}
	}
	return shown
}

// unstar keeps a subquery's * a wish for every column, when EXCLUDE around it leaves one out.
func unstar(c *Column) {
	switch {
	case c == nil:
	case c.Table.inner() != nil:
		unstar(c.Table.inner().Outputs[c.Index].Expr.Column)
	case c.Table.Scan != nil:
		c.Table.Scan.starred = slices.DeleteFunc(c.Table.Scan.starred, func(other *Column) bool { return other == c })
	}
}

// excluded returns the fields that EXCLUDE names: by a column's name, which takes it
// from every table, by that of an object with fields, or by a table's and a column's.
func (s *scope) excluded(list []sqlparse.Name, fields *names[*field]) map[*field]bool {
	excluded, seen := map[*field]bool{}, map[string]bool{}
	for _, name := range list {
		if seen[name.Text] {
			continue
		}
		seen[name.Text] = true
		found := fields.find(name)
		for _, f := range fields.list {
			if object := f.name[:min(len(name.Text)+1, len(f.name))]; object == name.Text+"." || !name.Quoted && strings.EqualFold(object, name.Text+".") {
				found = append(found, f.value)
			}
		}
		parts := mapped(strings.Split(name.Text, "."), func(text string) sqlparse.Name { return sqlparse.Name{Text: text, Quoted: name.Quoted, Pos: name.Pos} })
		if found == nil {
			f, _ := s.findColumn(parts)
			if !slices.ContainsFunc(fields.list, func(shown named[*field]) bool { return shown.value == f }) {
				fail(s.unknownColumn(parts))
			}
			found = []*field{f}
		}
		for _, f := range found {
			excluded[f] = true
		}
	}
	return excluded
}
