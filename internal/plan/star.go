package plan

import (
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// star returns the fields of *, t.* or an object's .*.
func (b *binder) star(e *sqlparse.Star, s *scope) []*field {
	fields := &s.from.fields
	if e.Table != nil {
		table, owner := s.findTable(dotted(e.Table))
		if owner == s {
			fields = &table.fields
		} else if fields = s.within(e.Table); fields == nil {
			fail(s.unknownStar(e))
		}
	} else if s.from.table == nil {
		fail(sqlerr.Syntax.New("SELECT * needs a FROM").At(e.Pos))
	}
	excluded := s.excluded(e.Exclude, fields, func(parts []sqlparse.Name) { b.otherName(&sqlparse.Column{At: e.At, Parts: parts}, s) })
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

// within returns the fields of an object by their own names, or nil. The object may have
// its table's name before it.
func (s *scope) within(parts []sqlparse.Name) *names[*field] {
	fields, object := &s.from.fields, dotted(parts)
	for n := min(len(parts)-1, maxTableParts); n > 0; n-- {
		if table, owner := s.findTable(dotted(parts[:n])); owner == s {
			fields, object = &table.fields, dotted(parts[n:])
			break
		}
	}
	var inner []*field
	for _, f := range fields.list {
		if isWithin(f.name, object) {
			own := *f.value
			own.name = f.name[len(object.Text)+1:]
			inner = append(inner, &own)
		}
	}
	if inner == nil {
		return nil
	}
	// A key's fields are all hidden.
	allHidden := !slices.ContainsFunc(inner, func(f *field) bool { return !f.hidden })
	found := &names[*field]{}
	for _, f := range inner {
		if allHidden {
			f.entry, f.hidden = nil, slices.ContainsFunc(inner, func(other *field) bool { return strings.HasPrefix(other.name, f.name+".") })
		}
		found.add(f.name, f)
	}
	return found
}

func isWithin(name string, object sqlparse.Name) bool {
	start := name[:min(len(object.Text)+1, len(name))]
	return start == object.Text+"." || !object.Quoted && strings.EqualFold(start, object.Text+".")
}

func (s *scope) unknownStar(e *sqlparse.Star) error {
	name := dotted(e.Table).Text
	if f, _ := s.findColumn(e.Table); f != nil {
		return sqlerr.UnknownColumn.New("column %q has no fields", name).At(e.Pos)
	}
	return sqlerr.UnknownTable.New("there is no table, alias or object %q in FROM", name).Suggest(name, s.from.tables.all()).At(e.Pos)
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
func (s *scope) excluded(list []sqlparse.Name, fields *names[*field], missing func([]sqlparse.Name)) map[*field]bool {
	excluded, seen := map[*field]bool{}, map[string]bool{}
	for _, name := range list {
		if seen[name.Text] {
			continue
		}
		seen[name.Text] = true
		found := fields.find(name)
		for _, f := range fields.list {
			if isWithin(f.name, name) {
				found = append(found, f.value)
			}
		}
		parts := mapped(strings.Split(name.Text, "."), func(text string) sqlparse.Name { return sqlparse.Name{Text: text, Quoted: name.Quoted, Pos: name.Pos} })
		if found == nil {
			f, _ := s.findColumn(parts)
			i := slices.IndexFunc(fields.list, func(shown named[*field]) bool {
				return f != nil && shown.value.column == f.column && shown.value.merged == f.merged
			})
			if i < 0 {
				missing(parts)
				continue
			}
			found = []*field{fields.list[i].value}
		}
		for _, f := range found {
			excluded[f] = true
		}
	}
	return excluded
}
