package sqlparse

// Expr is one of the expression types below.
type Expr interface{ Position() int }

// At is the position of an expression.
type At struct{ Pos int }

// Position returns where the expression stands in the SQL.
func (a At) Position() int { return a.Pos }

// LiteralKind tells literals apart.
type LiteralKind uint8

// The kinds of literal.
const (
	NullLiteral   LiteralKind = iota
	BoolLiteral               // "true" or "false"
	NumberLiteral             // as written, with a leading minus folded in
	StringLiteral             // unescaped
)

// TypeName is a type in lower case with single spaces and no schema: "double
// precision". Only "char" keeps its quotes. Mods are the numbers of numeric(10,2).
type TypeName struct {
	Name  string
	Mods  []int
	Array bool
}

type (
	// Literal is a constant. DATE '2026-01-01' is a Cast of a string.
	Literal struct {
		At
		Kind LiteralKind
		Text string
	}

	// Param is a parameter, by its index in Statement.Params.
	Param struct {
		At
		Index int
	}

	// Column is a name of one or more parts.
	Column struct {
		At
		Parts []Name
	}

	// Star is * or t.* in a select list, less the columns of its EXCLUDE.
	Star struct {
		At
		Table   []Name
		Exclude []Name
	}

	// Unary has the Op "not", or a symbol such as "-".
	Unary struct {
		At
		Op string
		X  Expr
	}

	// Binary has as Op "is distinct from", "is not distinct from" or any symbol, with
	// != as "<>". x SIMILAR TO y is x ~ similar_to_escape(y).
	Binary struct {
		At
		Op   string
		L, R Expr
	}

	// Logic joins two or more terms with the Op "and" or "or".
	Logic struct {
		At
		Op    string
		Terms []Expr
	}

	// Is tests for the What "null", "true", "false" or "unknown".
	Is struct {
		At
		X    Expr
		What string
		Not  bool
	}

	// In is X [NOT] IN (List), or with a Query, X [NOT] IN (Query).
	In struct {
		At
		X     Expr
		List  List
		Query *Query
		Not   bool
	}

	// Quantified is X Op ANY or ALL of an Array or a Query. The Op is a symbol:
	// LIKE, ILIKE, NOT LIKE and NOT ILIKE are "~~", "~~*", "!~~" and "!~~*".
	Quantified struct {
		At
		Op       string
		All      bool
		X, Array Expr
		Query    *Query
	}

	// Between is X [NOT] BETWEEN [SYMMETRIC] Low AND High.
	Between struct {
		At
		X, Low, High   Expr
		Not, Symmetric bool
	}

	// Like is LIKE, or ILIKE with Fold. Escape may be nil.
	Like struct {
		At
		X, Pattern, Escape Expr
		Not, Fold          bool
	}

	// Case may lack Operand and Else. When and Then have the same length.
	Case struct {
		At
		Operand, Else Expr
		When, Then    []Expr
	}

	// Cast is CAST or ::, or with Try, try_cast.
	Cast struct {
		At
		X    Expr
		Type TypeName
		Try  bool
	}

	// Func is a call, with its Name in lower case and without a schema. Special forms
	// become plain calls: extract('year', x), substring(x, from, for), position(needle, x),
	// overlay(x, new, from, for), btrim/ltrim/rtrim(x, chars), timezone(zone, x), current_date().
	Func struct {
		At
		Name string
		Args []Expr
		// Clauses is nil unless the call has one of them.
		Clauses *CallClauses
	}

	// Subquery stands for its one value, or with Exists, for whether it has a row.
	Subquery struct {
		At
		Query  *Query
		Exists bool
	}

	// Array is ARRAY[Elements] or ARRAY(Query).
	Array struct {
		At
		Elements List
		Query    *Query
	}

	// Row is (a, b) or ROW(a).
	Row struct {
		At
		Fields []Expr
	}

	// Subscript is X[Index], or with Slice, X[Index:End], of which either may be nil.
	Subscript struct {
		At
		X, Index, End Expr
		Slice         bool
		// Alias is set for the "a [i]" that ends an entry of a select list, which names
		// the entry unless a is an array. The Item then has no Alias of its own.
		Alias Name
	}

	// Field is (X).Name.
	Field struct {
		At
		X    Expr
		Name Name
	}

	// Grouping has the Kind "ROLLUP", "CUBE" or "GROUPING SETS".
	Grouping struct {
		At
		Kind    string
		Entries []Expr
	}
)

// CallClauses holds what an aggregate or window function may add to its arguments.
type CallClauses struct {
	Star, Distinct bool
	// OrderBy stands within the parentheses, or with WithinGroup, after them.
	OrderBy     []Order
	WithinGroup bool
	Filter      Expr
	Over        *Window
}
