package plan

import (
	"slices"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/narrow"
)

// A condition is carried down to each scan whose rows it filters, and narrows it by the
// metadata columns that reach it unchanged. A scan reads what any way to it needs.
//
// Across an outer join only a test that rejects NULL narrows: the rows that narrowing
// turns into NULLs are then dropped by the same condition.

// filter is a condition on its way down. follow gives the column, at the present
// depth, that one of the condition's is a copy of, or nil.
type filter struct {
	condition *Expr
	follow    func(*Column) *Column
	// padded is set once it has passed to a side that an outer join may fill with NULLs.
	padded bool
}

type narrower struct {
	// assumes says that a condition may be false only for want of a column.
	assumes bool
	zone    *time.Location
	reached map[*Scan]bool
	// open has the recursive CTEs that are being visited.
	open map[*CTE]bool
	// work is what is left. A CTE is visited for each use, which may double at each level.
	work int
}

func findBounds(q *Query, zone *time.Location) {
	n := &narrower{assumes: q.Assumed != nil, zone: zone, reached: map[*Scan]bool{}, open: map[*CTE]bool{}, work: 4 * maxWeight}
	n.query(q.Root, nil)
	if n.work < 0 {
		for _, scan := range q.Scans {
			scan.Bounds = narrow.All()
		}
	}
}

// query takes the filters on the columns of its From.
func (n *narrower) query(s *Select, filters []filter) {
	const queryWork = 64
	n.work -= queryWork + len(filters)
	if n.work < 0 {
		return
	}
	n.table(s.From, with(filters, s.Where))
	n.subqueries(s.Exprs()...)
}

func with(filters []filter, condition *Expr) []filter {
	if condition == nil {
		return filters
	}
	return append(slices.Clip(filters), filter{condition: condition, follow: func(c *Column) *Column { return c }})
}

func padded(filters []filter) []filter {
	return mapped(filters, func(f filter) filter {
		f.padded = true
		return f
	})
}

func (n *narrower) subqueries(exprs ...*Expr) {
	for _, e := range exprs {
		e.Find(func(e *Expr) bool {
			n.work--
			if e.Query() != nil {
				n.query(e.Query(), nil)
			}
			return n.work < 0
		})
	}
}

func (n *narrower) table(t *Table, filters []filter) {
	switch {
	case t == nil:
	case t.Scan != nil:
		n.scan(t.Scan, filters)
	case t.Join != nil:
		j, left, right := t.Join, filters, filters
		if j.Kind == "RIGHT" || j.Kind == "FULL" {
			left = padded(left)
		}
		if j.Kind == "LEFT" || j.Kind == "FULL" {
			right = padded(right)
		}
		// ON removes rows only from a side that the join does not keep whole.
		if j.Kind == "INNER" || j.Kind == "RIGHT" {
			left = with(left, j.On)
		}
		if j.Kind == "INNER" || j.Kind == "LEFT" {
			right = with(right, j.On)
		}
		n.table(j.Left, left)
		n.table(j.Right, right)
		n.subqueries(j.On)
	case t.inner() != nil:
		n.query(t.inner(), into(t, t.inner(), filters))
	case t.SetOp != nil:
		for _, side := range t.sides() {
			n.query(side, into(t, side, filters))
		}
	case t.CTE != nil && !n.open[t.CTE]:
		n.open[t.CTE] = true
		for _, side := range t.sides() {
			n.query(side, nil)
		}
	default:
		n.subqueries(t.exprs()...)
	}
}

// into carries filters from the columns of a table to those under its query, unless one
// row can affect another there.
func into(t *Table, s *Select, filters []filter) []filter {
	hasWindow := slices.ContainsFunc(s.Exprs(), func(e *Expr) bool { return e.Has(Windowed) })
	if s.Grouped || hasWindow || s.DistinctOn != nil || s.Limit != nil || s.Offset != nil {
		return nil
	}
	return mapped(filters, func(f filter) filter {
		return filter{condition: f.condition, padded: f.padded, follow: func(c *Column) *Column {
			if outer := f.follow(c); outer != nil && outer.Table == t {
				return s.Outputs[outer.Index].Expr.Column
			}
			return nil
		}}
	})
}

func (n *narrower) scan(scan *Scan, filters []filter) {
	if scan.Source.Latest() {
		return
	}
	bounds, columns := narrow.All(), scan.Source.Columns()
	_, takesAll := scan.Source.(everyTestTaker)
	for _, f := range filters {
		n.work -= f.condition.Weight()
		if n.work < 0 {
			return
		}
		scanned := func(c *Column) *Column {
			if c = f.follow(c); c != nil && c.Table == scan.Table {
				return c
			}
			return nil
		}
		finder := boundsFinder{assumes: n.assumes, padded: f.padded, nameOf: func(e *Expr) string {
			if e.Kind == ColumnRef && scanned(e.Column) != nil {
				return columns[scanned(e.Column).Index].Name
			}
			return ""
		}}
		more := finder.when(f.condition, true)
		more.PartitionTests = finder.partitionTests(f.condition)
		more.Tests = testsOf(f.condition, n.zone, scanned, takesAll)
		bounds = bounds.And(more)
	}
	if n.reached[scan] {
		bounds = bounds.Or(scan.Bounds)
	}
	scan.Bounds, n.reached[scan] = bounds, true
}

// swapped gives each comparison that can narrow the one that means the same from the other side.
var swapped = map[string]string{"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

// compared takes apart a comparison with a constant, in either order. Its op is as if
// the constant stood on the right, and "" for any other expression.
func compared(e *Expr) (x *Expr, op string, v batch.Value) {
	switch {
	case e.Kind != Call || swapped[e.Func.Name] == "":
	case e.Args[1].Kind == Constant:
		return e.Args[0], e.Func.Name, *e.Args[1].Value
	case e.Args[0].Kind == Constant:
		return e.Args[1], swapped[e.Func.Name], *e.Args[0].Value
	}
	return nil, "", v
}

// IsScanned reports that e is the column of a table that the table itself calls name.
func (e *Expr) IsScanned(name string) bool {
	if e.Kind != ColumnRef || e.Column.Table == nil || e.Column.Table.Scan == nil {
		return false
	}
	return e.Column.Table.Scan.Source.Columns()[e.Column.Index].Name == name
}
