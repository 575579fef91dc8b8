package plan

import (
	"slices"

	"github.com/kafkasql/kafkasql/schema"
)

// latestNeeds is the metadata by which a latest table finds the last message of a key.
var latestNeeds = []string{schema.Topic, schema.Partition, schema.Offset, schema.Timestamp, schema.Row}

// usage marks the columns that a result depends on.
type usage struct{ seen map[*Select]bool }

func findUsed(q *Query) {
	u := usage{seen: map[*Select]bool{}}
	u.whole(q.Root)
	for _, scan := range q.Scans {
		for _, c := range scan.Table.Columns {
			if c.used {
				c.Slot, scan.Used = len(scan.Used), append(scan.Used, c.Index)
			}
		}
		// A * in a subquery is no wish for every column if the query picks from it.
		scan.Star = scan.starred != nil && !slices.ContainsFunc(scan.starred, func(c *Column) bool { return !c.used })
	}
}

func (u usage) whole(s *Select) {
	u.rows(s)
	for _, output := range s.Outputs {
		u.expr(output.Expr)
	}
}

// rows marks what decides which rows a query gives.
func (u usage) rows(s *Select) {
	if u.seen[s] {
		return
	}
	u.seen[s] = true
	u.table(s.From)
	clauses := *s
	if !s.Distinct {
		clauses.Outputs = slices.DeleteFunc(slices.Clone(s.Outputs), func(o Output) bool { return !o.Expr.Has(Unnest) })
	}
	for _, e := range clauses.Exprs() {
		u.expr(e)
	}
}

func (u usage) table(t *Table) {
	switch {
	case t == nil:
	case t.Scan != nil && t.Scan.Source.Latest():
		keys := t.Scan.Source.KeyColumns()
		for i, c := range t.Scan.Source.Columns() {
			t.Columns[i].used = t.Columns[i].used || slices.Contains(keys, i) || slices.Contains(latestNeeds, c.Name)
		}
	case t.Join != nil:
		u.table(t.Join.Left)
		u.table(t.Join.Right)
		u.expr(t.Join.On)
	case t.inner() != nil:
		u.rows(t.inner())
	default:
		for _, s := range t.sides() {
			if !u.seen[s] {
				u.whole(s)
			}
		}
		for _, e := range t.exprs() {
			u.expr(e)
		}
	}
}

// sides returns those of a set operation or of a recursive CTE.
func (t *Table) sides() []*Select {
	switch {
	case t.SetOp != nil:
		return []*Select{t.SetOp.Left, t.SetOp.Right}
	case t.CTE != nil && t.CTE.Step != nil:
		return []*Select{t.CTE.Query, t.CTE.Step}
	}
	return nil
}

// exprs returns those of a VALUES or a series.
func (t *Table) exprs() []*Expr { return slices.Concat(t.Series, slices.Concat(t.Values...)) }

func (u usage) expr(e *Expr) {
	e.Find(func(e *Expr) bool {
		switch {
		case e.Kind == ColumnRef && !e.Column.used:
			e.Column.used = true
			if inner := e.Column.Table.inner(); inner != nil {
				u.expr(inner.Outputs[e.Column.Index].Expr)
			}
		case e.Kind == Exists:
			u.rows(e.Query())
		case e.Query() != nil && !u.seen[e.Query()]:
			u.whole(e.Query())
		}
		return false
	})
}
