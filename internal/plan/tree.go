// Package plan is the one binder. It makes a typed tree of a query and its tables, and
// decides names, conversions, grouping and bounds. The back ends only run that tree.
package plan

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/digest"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/sqltype"
	"github.com/kafkasql/kafkasql/schema"
)

// Query is a bound query.
type Query struct {
	// Root gives no array, record or reference: those have become text.
	Root    *Select
	Columns []batch.Column
	// ParamTypes has, when describing, the type that each parameter's place calls for, or Any.
	ParamTypes []sqltype.Type
	// Scans has each mention of a table.
	Scans []*Scan
	// Flattened says that a subquery or CTE has become part of Root.
	Flattened bool
	// OfViews has, for each of Columns, the column of a view that it is, or nil. It is nil without views.
	OfViews []*Column
	// Assumed has the names that Env.MayLack has let stand for NULL.
	Assumed []string
	// Spelled has the outputs that Env.Spells has made so.
	Spelled []Spelled

	meter memory.Meter
}

// Free gives the tree's memory back before its statement ends.
func (q *Query) Free() { q.meter.Note(0) }

// Select is a query. VALUES and set operations stand in the From of one.
type Select struct {
	With  []*CTE
	From  *Table // nil without FROM
	Where *Expr

	// Grouped says that the clauses below Aggregates read groups. They then reach the
	// columns of From only through a GroupKey or an Aggregate, also from a subquery.
	// Without GroupBy and GroupingSets there is one group, even of no rows.
	Grouped bool
	GroupBy []*Expr
	// GroupingSets index GroupBy. It is nil for a plain GROUP BY.
	GroupingSets [][]int
	Aggregates   []*Expr

	Having, Qualify *Expr
	Outputs         []Output
	Distinct        bool
	// An entry of DistinctOn or OrderBy that is an output is the very same Expr, and
	// is evaluated once.
	DistinctOn []*Expr
	OrderBy    []Order
	// Limit and Offset are BIGINT, or nil. A Constant is neither NULL nor negative.
	Limit, Offset *Expr

	// These are set for a query within an expression. words sums up its SQL.
	words    func() digest.Sum
	volatile bool
	// open is as in Table.
	open bool
}

// Output is an entry of a select list.
type Output struct {
	Name string
	Expr *Expr
}

// CTE is an entry of WITH. A recursive one is Query UNION [ALL] Step, where Step
// reads the CTE itself and has its types.
type CTE struct {
	Name        string
	Query, Step *Select
	All         bool
}

// Table is a part of FROM. It has one of the fields from Scan to Join.
type Table struct {
	// Number is the table's own within a Query, and rises in the order of the text.
	Number int
	// Columns has one for each of the Source, the outputs or a row. A Join has none.
	Columns []*Column

	Scan *Scan
	// Query may refer to the tables on its left.
	Query *Select
	CTE   *CTE
	// Rows is a VALUES of constants, and Values any other.
	Rows   *batch.Batch
	Values [][]*Expr
	SetOp  *SetOp
	// Series has the start, end and step of a generate_series of BIGINTs, which may
	// refer to the tables on its left.
	Series []*Expr
	Join   *Join
	// View is the name of the view that Query stands for, or "".
	View string

	// open is set for a query whose * stands for a table that may lack columns.
	open bool
}

// Column is a column of a Table.
type Column struct {
	Table *Table
	Name  string
	Type  sqltype.Type
	// Index is its place in Table.Columns.
	Index int
	// Slot is its place among the vectors that a back end is given: in Scan.Used, or in Rows.
	Slot int
	// hidden columns are left out of *, and headers marks a copy of _headers.
	hidden, headers, used bool
	// onlyNull and doubted are set for a copy of an inferred column that is Untyped, or has a Doubt.
	onlyNull bool
	doubted  *schema.Column
}

// Scan is one mention of a table.
type Scan struct {
	Source Source
	Table  *Table
	// Used lists the columns that the result depends on, in ascending order.
	Used []int
	// Star is set if * stands for its columns, and the result shows all that it stands for.
	Star bool
	// starred are those columns.
	starred []*Column
	// Bounds hold every message that the query needs.
	Bounds narrow.Bounds
}

// SetOp has the Op "UNION", "INTERSECT" or "EXCEPT". The outputs of both sides have
// the same plain types.
type SetOp struct {
	Op          string
	All         bool
	Left, Right *Select
}

// Join has the Kind "INNER", "LEFT", "RIGHT" or "FULL". On is nil for a cross join,
// which a comma is too. USING has become On.
type Join struct {
	Kind        string
	Left, Right *Table
	On          *Expr
}

// Leaves returns the tables that t joins, or else t. Nil has none.
func (t *Table) Leaves() []*Table { return t.appendLeaves(nil) }

func (t *Table) appendLeaves(leaves []*Table) []*Table {
	switch {
	case t == nil:
		return leaves
	case t.Join == nil:
		return append(leaves, t)
	}
	return t.Join.Right.appendLeaves(t.Join.Left.appendLeaves(leaves))
}

// Exprs returns the expressions of every clause but FROM, Aggregates aside.
func (s *Select) Exprs() []*Expr {
	var exprs []*Expr
	for _, place := range slices.Concat(s.placesBeforeGrouping(), s.placesAfterGrouping()) {
		exprs = append(exprs, *place)
	}
	return exprs
}

func (s *Select) placesBeforeGrouping() []**Expr {
	return filled(append([]**Expr{&s.Where, &s.Limit, &s.Offset}, listPlaces(s.GroupBy)...))
}

func (s *Select) placesAfterGrouping() []**Expr {
	places := make([]**Expr, len(s.Outputs))
	for i := range s.Outputs {
		places[i] = &s.Outputs[i].Expr
	}
	return filled(slices.Concat(places, []**Expr{&s.Having, &s.Qualify}, listPlaces(s.DistinctOn), orderPlaces(s.OrderBy)))
}

func filled(places []**Expr) []**Expr {
	return slices.DeleteFunc(places, func(place **Expr) bool { return *place == nil })
}
