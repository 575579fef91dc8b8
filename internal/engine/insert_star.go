package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// starred is a SELECT * from a table of topics.
type starred struct {
	from *sqlparse.From
	star *sqlparse.Star
	// beside has the other items of its select list, and of those around it.
	beside []sqlparse.Item
}

// planSource adds to a SELECT * what a faithful copy needs besides.
func (in *insert) planSource(ctx context.Context) (*prepared, error) {
	if in.parsed.Columns != nil {
		return in.st.planQuery(ctx, in.parsed.Source)
	}
	extras := func(s starred) []sqlparse.Item { return append(in.recordNames(ctx, s), in.envelopeItems(ctx, s)...) }
	return in.st.planQuery(ctx, withItems(in.parsed.Source, nil, nil, extras))
}

// envelopeItems gives a bare star which rows are tombstones, or between raw tables the headers.
func (in *insert) envelopeItems(ctx context.Context, s starred) []sqlparse.Item {
	isRaw := in.table.Kind == table.Raw
	switch {
	case len(s.beside) > 0:
		return nil
	case isRaw && in.st.mayHave(ctx, s.from.Table, schema.Headers):
		return []sqlparse.Item{{Expr: columnNamed(schema.Headers)}}
	case isRaw || !in.st.mayHave(ctx, s.from.Table, schema.Value):
		return nil
	}
	isTombstone := &sqlparse.Is{X: columnNamed(schema.Value), What: "null"}
	return []sqlparse.Item{{Expr: isTombstone, Alias: sqlparse.Name{Text: tombstoneColumn, Quoted: true}}}
}

func columnNamed(name string) sqlparse.Expr {
	return &sqlparse.Column{Parts: []sqlparse.Name{{Text: name, Quoted: true}}}
}

// recordNames returns an item for each of the source's columns of record names that
// the target takes.
func (in *insert) recordNames(ctx context.Context, s starred) []sqlparse.Item {
	targets := map[string]*schema.Column{}
	for i, c := range in.table.Fields() {
		if c.Records != nil {
			targets[c.Name] = &in.table.Fields()[i]
		}
	}
	if len(targets) == 0 || !s.ofTable() {
		return nil
	}
	source, err := in.st.columnsOf(ctx, s.from.Table)
	if err != nil {
		return nil // planning will tell what is wrong
	}
	room := schema.MaxColumns + len(schema.MetaNames) - max(len(s.beside), 1) // or the tombstone
	var choices, others []sqlparse.Item
	for i := range source {
		switch c := &source[i]; {
		case !c.Hidden:
			room--
		case targets[c.Name] == nil || !targets[c.Name].TakesRecordsOf(c) || s.settles(c.Name):
		case len(c.Records) > 1 || len(c.Path) == 1:
			choices = append(choices, sqlparse.Item{Expr: columnNamed(c.Name)})
		default:
			others = append(others, sqlparse.Item{Expr: columnNamed(c.Name)})
		}
	}
	// The others only tell a record of NULLs from a NULL, and must not make a result too wide.
	return append(choices, others[:min(len(others), max(room-len(choices), 0))]...)
}

// ofTable reports that the star is the table's, and not an object's as in after.*.
func (s starred) ofTable() bool {
	if s.star.Table == nil {
		return true
	}
	last := func(parts []sqlparse.Name) string { return parts[len(parts)-1].Text }
	return strings.EqualFold(last(s.star.Table), cmp.Or(s.from.Alias.Name.Text, last(s.from.Table.Parts)))
}

// settles reports whether the query has its own word on a column, or on an object
// that holds it: it leaves that out, or gives it in another item.
func (s starred) settles(column string) bool {
	holds := func(name string) bool {
		return strings.HasPrefix(strings.ToLower(column)+".", strings.ToLower(name)+".")
	}
	gives := func(item sqlparse.Item) bool {
		c, isColumn := item.Expr.(*sqlparse.Column)
		if item.Alias.Text != "" || !isColumn {
			return holds(item.Alias.Text)
		}
		var parts []string
		for _, part := range c.Parts {
			parts = append(parts, part.Text)
		}
		return holds(strings.Join(parts, ".")) || holds(strings.Join(parts[1:], "."))
	}
	return slices.ContainsFunc(s.star.Exclude, func(name sqlparse.Name) bool { return holds(name.Text) }) || slices.ContainsFunc(s.beside, gives)
}

// withItems adds items to a SELECT * from a table of topics, which may lie under more
// of those in subqueries and CTEs. Any other query stays as it is. ctes are those in
// reach, and the one that is read is changed in place.
func withItems(q *sqlparse.Query, ctes []*sqlparse.CTE, beside []sqlparse.Item, extras func(starred) []sqlparse.Item) *sqlparse.Query {
	sel := q.Select
	if sel == nil || q.Recursive || len(sel.From) != 1 {
		return q
	}
	var stars []*sqlparse.Star
	for _, item := range sel.Items {
		if star, ok := item.Expr.(*sqlparse.Star); ok {
			stars = append(stars, star)
		} else {
			beside = append(slices.Clip(beside), item)
		}
	}
	if len(stars) != 1 || len(beside) > 0 && (sel.GroupBy != nil || sel.GroupByAll) {
		return q
	}
	fuller, from := *q, *sel.From[0]
	fuller.With, fuller.Select = slices.Clone(q.With), new(*sel)
	fuller.Select.From = []*sqlparse.From{&from}
	for i := range fuller.With {
		ctes = append(ctes, &fuller.With[i])
	}
	if from.Query != nil {
		from.Query = withItems(from.Query, ctes, beside, extras)
	}
	if from.Table == nil || systemTable(from.Table) != nil {
		return &fuller
	}
	for i, cte := range slices.Backward(ctes) {
		if name := from.Table.Parts; len(name) == 1 && strings.EqualFold(name[0].Text, cte.Alias.Name.Text) {
			cte.Query = withItems(cte.Query, ctes[:i:i], beside, extras)
			return &fuller
		}
	}
	fuller.Select.Items = slices.Concat(sel.Items, extras(starred{&from, stars[0], beside}))
	return &fuller
}
