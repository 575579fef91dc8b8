package plan

import (
	"hash/maphash"
	"math"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

// Kind tells expressions apart.
type Kind uint8

// The kinds of expression, each with the fields that it uses. Operands have the
// plain types that their place needs: every conversion is a Call in the tree.
const (
	Constant  Kind = iota // Value
	ColumnRef             // Column, which may be of a query further out
	Call                  // Func of Args. Every operator and cast is one
	And                   // Args, from left to right
	Or                    // Args, from left to right
	Case                  // Args: WHEN and THEN in turn, and then ELSE
	Coalesce              // Args
	In                    // Args[0] among More.Constants, which are sorted, distinct and never NULL
	Let                   // Args[1], in which a LetValue of the same Index is the volatile Args[0]
	LetValue              // Index
	GroupKey              // the Index in Select.GroupBy. More.Key is that entry
	Aggregate             // More.Name of Args, and its Index in the Aggregates of its query

	// Only analytics runs the rest.

	Windowed    // More.Name of Args, with More.Over
	Native      // DuckDB's own scalar function More.Name of Args
	Unnest      // a row for each element of the array Args[0]; only in outputs and ORDER BY
	Subquery    // the one value of More.Query
	Exists      // More.Query
	ArrayOfRows // More.Query
	Quantified  // the row Args, by the comparison More.Name, with ANY or ALL of More.Query
)

// Expr is a typed expression. It does not change once it is made, and one may stand
// in several places.
type Expr struct {
	Kind Kind
	// Untyped marks a Constant that was a string or NULL, or a value that has only been
	// null, and that nothing has given a type. Only a Constant that is an argument of a
	// function of DuckDB's stays so.
	Untyped  bool
	volatile bool
	// onlyNull marks what is NULL for as long as an inferred column has no value.
	onlyNull bool
	// isCast marks what a cast has given its type, even if it had that type before.
	isCast bool
	// small marks a number, as written, that every type of integer holds.
	small bool
	Type  sqltype.Type
	Pos   int32
	Index int32
	// weight counts the nodes that one evaluation visits, and height the levels.
	weight, height int32
	hash           uint64

	Args   []*Expr
	Value  *batch.Value
	Column *Column
	Func   *function.Function
	More   *More
}

// More holds the fields that few expressions have.
type More struct {
	Name      string
	Constants *batch.Vector
	Key       *Expr
	Query     *Select
	All       bool

	// Native is set for an aggregate or window function of DuckDB's own.
	Native   bool
	Distinct bool
	Filter   *Expr
	// OrderBy with WithinGroup has one key, which is also the last of the Args.
	OrderBy     []Order
	WithinGroup bool
	Over        *Window
	// Owner is the query whose groups an Aggregate sums up, which may be one further out.
	Owner *Select
}

// Window is what follows OVER, with the named windows spelled out. The words are
// those of sqlparse.Window.
type Window struct {
	PartitionBy []*Expr
	OrderBy     []Order
	Unit        string
	Start, End  Bound
	Exclude     string
}

// Bound is an end of a frame. A RANGE has an INTERVAL as the Offset for a time, a
// DOUBLE for a DOUBLE, and a BIGINT or a DECIMAL for an exact number.
type Bound struct {
	Offset *Expr
	Words  string
}

// Order is a key to sort by.
type Order struct {
	Expr             *Expr
	Desc, NullsFirst bool
}

// NewConstant returns a constant. v is of the type's Held.
func NewConstant(v batch.Value, t sqltype.Type) *Expr {
	return sealed(&Expr{Kind: Constant, Type: t, Value: &v})
}

// NewColumnRef returns a reference to a column.
func NewColumnRef(c *Column) *Expr { return sealed(&Expr{Kind: ColumnRef, Type: c.Type, Column: c}) }

// NewCall returns a call whose arguments have the types that f takes.
func NewCall(f *function.Function, args ...*Expr) *Expr {
	return sealed(&Expr{Kind: Call, Type: f.Result, Func: f, Args: args})
}

// AllOf returns the condition that some conditions all hold, or nil for none.
func AllOf(terms []*Expr) *Expr {
	switch len(terms) {
	case 0:
		return nil
	case 1:
		return terms[0]
	}
	return sealed(&Expr{Kind: And, Type: sqltype.Boolean, Args: terms})
}

// WithArgs returns a copy of e that has other arguments.
func (e *Expr) WithArgs(args ...*Expr) *Expr {
	changed := *e
	changed.Args = args
	return sealed(&changed)
}

// Volatile reports that e gives another value each time. Such a one equals only itself.
func (e *Expr) Volatile() bool { return e.volatile }

// Hash is the same for expressions that are Equal.
func (e *Expr) Hash() uint64 { return e.hash }

// Weight counts the nodes of e, a shared one at each of its places, and none within a query.
func (e *Expr) Weight() int { return int(e.weight) }

// Height counts the levels of e.
func (e *Expr) Height() int { return int(e.height) }

// IsNull reports that e is the constant NULL.
func (e *Expr) IsNull() bool { return e.Kind == Constant && e.Value.Null }

// IsCall reports that e calls the function or operator of a name.
func (e *Expr) IsCall(name string) bool { return e.Kind == Call && e.Func.Name == name }

// Operands returns Args, followed by the expressions in the clauses of an aggregate
// or window function. It looks neither into a query nor into a GroupKey.
func (e *Expr) Operands() []*Expr {
	if e.Kind != Aggregate && e.Kind != Windowed {
		return e.Args
	}
	operands := slices.Clone(e.Args)
	for _, place := range e.More.places() {
		operands = append(operands, *place)
	}
	return operands
}

// places points to each expression in the clauses.
func (m *More) places() []**Expr {
	places := append([]**Expr{&m.Filter}, orderPlaces(m.OrderBy)...)
	if w := m.Over; w != nil {
		places = slices.Concat(places, listPlaces(w.PartitionBy), orderPlaces(w.OrderBy), []**Expr{&w.Start.Offset, &w.End.Offset})
	}
	return filled(places)
}

func listPlaces(list []*Expr) []**Expr {
	places := make([]**Expr, len(list))
	for i := range list {
		places[i] = &list[i]
	}
	return places
}

func orderPlaces(order []Order) []**Expr {
	places := make([]**Expr, len(order))
	for i := range order {
		places[i] = &order[i].Expr
	}
	return places
}

// Query returns the query that e holds, or nil.
func (e *Expr) Query() *Select {
	if e.More == nil {
		return nil
	}
	return e.More.Query
}

// Find returns the first of e and all its operands that matches, or nil. e may be nil.
func (e *Expr) Find(match func(*Expr) bool) *Expr {
	if e == nil || match(e) {
		return e
	}
	for _, operand := range e.Operands() {
		if found := operand.Find(match); found != nil {
			return found
		}
	}
	return nil
}

// Has reports whether e or any of its operands is of one of the kinds.
func (e *Expr) Has(kinds ...Kind) bool {
	return e.Find(func(e *Expr) bool { return slices.Contains(kinds, e.Kind) }) != nil
}

const mixer = 0x9e3779b97f4a7c15

var hashSeed = maphash.MakeSeed()

func hashOf(v batch.Value) uint64 {
	return maphash.Bytes(hashSeed, v.Bytes) + uint64(v.Int)*mixer + math.Float64bits(v.Float)
}

// sealed fills in what follows from a node's other fields.
func sealed(e *Expr) *Expr {
	hash := uint64(e.Kind)<<8 | uint64(e.Type.Base)
	switch {
	case e.Value != nil:
		hash ^= hashOf(*e.Value)
	case e.Kind == In:
		hash ^= hashOf(e.More.Constants.Value(0)) + 3*hashOf(e.More.Constants.Value(e.More.Constants.Len()-1))
	case e.Column != nil:
		hash ^= maphash.Comparable(hashSeed, e.Column)
	case e.Func != nil:
		hash ^= maphash.String(hashSeed, e.Func.Name)
		e.volatile = e.volatile || e.Func.Volatile
	case e.Kind == GroupKey:
		hash ^= e.More.Key.hash
	case e.More != nil:
		hash ^= maphash.String(hashSeed, e.More.Name)
	}
	e.weight, e.height = 1, 1
	for _, operand := range e.Operands() {
		hash = (hash^hash>>29)*mixer + operand.hash
		e.weight, e.height = min(e.weight+operand.weight, math.MaxInt32/2), max(e.height, operand.height+1)
		e.volatile = e.volatile || operand.volatile
		e.onlyNull = e.onlyNull || operand.onlyNull && e.Kind == Call && !e.Func.SeesNulls
	}
	e.hash = hash
	return e
}
