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
// rows are tombstones, and between raw tables the headers.
func (in *insert) planSource(ctx context.Context) (*prepared, error) {
	column := func(name string) sqlparse.Expr { return &sqlparse.Column{Parts: []sqlparse.Name{{Text: name}}} }
	extra := sqlparse.Item{Expr: &sqlparse.Is{X: column(schema.Value), What: "null"}, Alias: sqlparse.Name{Text: tombstoneColumn, Quoted: true}}
	if in.table.Kind == table.Raw {
		extra = sqlparse.Item{Expr: column(schema.Headers)}
	}
	if in.parsed.Columns != nil {
		return in.st.planQuery(ctx, in.parsed.Source)
	}
	return in.st.planQuery(ctx, withItem(in.parsed.Source, nil, extra))
}

// withItem adds an item to a SELECT * from a table of topics, which may lie under more
// of those in subqueries and CTEs. Any other query stays as it is. ctes are those in
// reach, and the one that is read is changed in place.
func withItem(q *sqlparse.Query, ctes []*sqlparse.CTE, item sqlparse.Item) *sqlparse.Query {
	sel := q.Select
	if sel == nil || q.Recursive || len(sel.Items) != 1 || len(sel.From) != 1 {
		return q
	}
	if _, star := sel.Items[0].Expr.(*sqlparse.Star); !star {
		return q
	}
	fuller, from := *q, *sel.From[0]
	fuller.With, fuller.Select = slices.Clone(q.With), new(*sel)
	fuller.Select.From = []*sqlparse.From{&from}
	for i := range fuller.With {
		ctes = append(ctes, &fuller.With[i])
	}
	if from.Query != nil {
		from.Query = withItem(from.Query, ctes, item)
	}
	if from.Table == nil || systemTable(from.Table) != nil {
		return &fuller
	}
	for i, cte := range slices.Backward(ctes) {
		if name := from.Table.Parts; len(name) == 1 && strings.EqualFold(name[0].Text, cte.Alias.Name.Text) {
			cte.Query = withItem(cte.Query, ctes[:i:i], item)
			return &fuller
		}
	}
	fuller.Select.Items = []sqlparse.Item{sel.Items[0], item}
	return &fuller
}
