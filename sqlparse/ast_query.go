package sqlparse

import "iter"

// Query has one of Select, Values, SetOp and Inner. TABLE t is SELECT * FROM t.
type Query struct {
	At
	With      []CTE
	Recursive bool

	Select *Select
	Values *Values
	SetOp  *SetOp
	// Inner is a query in parentheses that has clauses around it.
	Inner *Query

	OrderBy []Order
	// Limit also holds TOP and FETCH FIRST. It is nil for LIMIT ALL.
	Limit, Offset Expr
}

// CTE is an entry of WITH.
type CTE struct {
	Alias Alias
	Query *Query
}

// Alias names a table and, optionally, its first columns.
type Alias struct {
	Name    Name
	Columns []Name
	// Types has one for each column in the list of a function such as jsonb_to_recordset.
	Types []TypeName
}

// Select is one SELECT, from its first word up to ORDER BY.
type Select struct {
	Distinct   bool
	DistinctOn []Expr
	Items      []Item // none in EXISTS (SELECT FROM t)
	From       []*From
	Where      Expr
	// GroupBy may hold a Grouping or a Row, which may be empty.
	GroupBy         []Expr
	GroupByAll      bool
	Having, Qualify Expr
	Windows         []NamedWindow
}

// Values has its cells row after row.
type Values struct {
	At
	Width int
	Cells List
}

// Len returns the number of rows.
func (v *Values) Len() int { return v.Cells.Len() / v.Width }

// Rows yields each row, in a slice that the next one overwrites.
func (v *Values) Rows() iter.Seq2[int, []Expr] {
	return func(yield func(int, []Expr) bool) {
		row := make([]Expr, v.Width)
		for i, cell := range v.Cells.All() {
			row[i%v.Width] = cell
			if i%v.Width == v.Width-1 && !yield(i/v.Width, row) {
				return
			}
		}
	}
}

// SetOp has the Op "UNION", "INTERSECT" or "EXCEPT".
type SetOp struct {
	Op          string
	All         bool
	Left, Right *Query
}

// Item is an entry of a select list.
type Item struct {
	Expr  Expr
	Alias Name
}

// Order is an entry of ORDER BY, with the default for NULLs filled in.
type Order struct {
	Expr             Expr
	Desc, NullsFirst bool
}

// From has one of Table, Query, Func and Join.
type From struct {
	At
	Table *Table
	Query *Query
	Func  *Func
	Join  *Join

	Alias               Alias
	Lateral, Ordinality bool
	Sample              *Sample
}

// Sample is TABLESAMPLE Method (Percent) [REPEATABLE (Seed)].
type Sample struct {
	Method        Name
	Percent, Seed Expr
}

// Join has the Kind "INNER", "LEFT", "RIGHT" or "FULL". A cross join is an inner
// join without a condition.
type Join struct {
	Kind        string
	Left, Right *From
	On          Expr
	Using       []Name
	Natural     bool
}

// NamedWindow is an entry of the WINDOW clause.
type NamedWindow struct {
	Name   Name
	Window *Window
}

// Window is what follows OVER.
type Window struct {
	Base        Name
	PartitionBy []Expr
	OrderBy     []Order
	Unit        string // "", "ROWS", "RANGE" or "GROUPS"
	Start, End  Bound
	Exclude     string // "", "CURRENT ROW", "GROUP", "TIES" or "NO OTHERS"
}

// Bound is an end of a window's frame. With an Offset its Words are "PRECEDING" or
// "FOLLOWING", and else "UNBOUNDED PRECEDING", "UNBOUNDED FOLLOWING" or "CURRENT ROW".
type Bound struct {
	Offset Expr
	Words  string
}
