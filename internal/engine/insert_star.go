package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// planSource adds to a bare SELECT * what a faithful copy needs besides: which
// rows are tombstones and the names of record types, or between raw tables the headers.
func (in *insert) planSource(ctx context.Context) (*prepared, error) {
	if in.parsed.Columns != nil {
		return in.st.planQuery(ctx, in.parsed.Source)
	}
	return in.st.planQuery(ctx, withItems(in.parsed.Source, nil, func(from *sqlparse.From, star *sqlparse.Star) []sqlparse.Item {
		if in.table.Kind == table.Raw {
			return []sqlparse.Item{{Expr: columnNamed(schema.Headers)}}
		}
		tombstone := sqlparse.Item{Expr: &sqlparse.Is{X: columnNamed(schema.Value), What: "null"}, Alias: sqlparse.Name{Text: tombstoneColumn, Quoted: true}}
		return append(in.recordNames(ctx, from, star), tombstone)
	}))
}

func columnNamed(name string) sqlparse.Expr {
	return &sqlparse.Column{Parts: []sqlparse.Name{{Text: name, Quoted: true}}}
}

// recordNames returns an item for each of the source's columns of record names that
// the target takes.
func (in *insert) recordNames(ctx context.Context, from *sqlparse.From, star *sqlparse.Star) (items []sqlparse.Item) {
	targets := map[string]*schema.Column{}
	for i, c := range in.table.Fields() {
		if c.Records != nil {
			targets[c.Name] = &in.table.Fields()[i]
		}
	}
	if len(targets) == 0 {
		return nil
	}
	source, err := in.st.topicTable(ctx, from.Table)
	if err != nil {
		return nil // planning will tell what is wrong
	}
	room := schema.MaxColumns + len(schema.MetaNames) - 1 // for the tombstone
	var choices, others []sqlparse.Item
	for i := range source.Columns {
		switch c := &source.Columns[i]; {
		case !c.Hidden:
			room--
		case targets[c.Name] == nil || !targets[c.Name].TakesRecordsOf(c) || excludes(star, c.Name):
		case len(c.Records) > 1 || len(c.Path) == 1:
			choices = append(choices, sqlparse.Item{Expr: columnNamed(c.Name)})
		default:
			others = append(others, sqlparse.Item{Expr: columnNamed(c.Name)})
		}
	}
	// The others only tell a record of NULLs from a NULL, and must not make a result too wide.
	return append(choices, others[:min(len(others), max(room-len(choices), 0))]...)
}

// excludes reports whether a star leaves out a column, or an object that holds it.
func excludes(star *sqlparse.Star, column string) bool {
	return slices.ContainsFunc(star.Exclude, func(name sqlparse.Name) bool {
		return strings.HasPrefix(strings.ToLower(column)+".", strings.ToLower(name.Text)+".")
	})
}

// withItems adds items to a SELECT * from a table of topics, which may lie under more
// of those in subqueries and CTEs. Any other query stays as it is. ctes are those in
// reach, and the one that is read is changed in place.
func withItems(q *sqlparse.Query, ctes []*sqlparse.CTE, items func(*sqlparse.From, *sqlparse.Star) []sqlparse.Item) *sqlparse.Query {
	sel := q.Select
	if sel == nil || q.Recursive || len(sel.Items) != 1 || len(sel.From) != 1 {
		return q
	}
	star, ok := sel.Items[0].Expr.(*sqlparse.Star)
	if !ok {
		return q
	}
	fuller, from := *q, *sel.From[0]
	fuller.With, fuller.Select = slices.Clone(q.With), new(*sel)
	fuller.Select.From = []*sqlparse.From{&from}
	for i := range fuller.With {
		ctes = append(ctes, &fuller.With[i])
	}
	if from.Query != nil {
		from.Query = withItems(from.Query, ctes, items)
	}
	if from.Table == nil || systemTable(from.Table) != nil {
		return &fuller
	}
	for i, cte := range slices.Backward(ctes) {
		if name := from.Table.Parts; len(name) == 1 && strings.EqualFold(name[0].Text, cte.Alias.Name.Text) {
			cte.Query = withItems(cte.Query, ctes[:i:i], items)
			return &fuller
		}
	}
	fuller.Select.Items = append([]sqlparse.Item{sel.Items[0]}, items(&from, star)...)
	return &fuller
}
