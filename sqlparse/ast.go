package sqlparse

// Every Pos in this file counts characters of the SQL from 1.

// Statement is one parsed statement.
type Statement struct {
	SQL  string
	Body Body
	// With holds the trailing WITH (Name = value, ...). A bare word such as
	// Earliest is a string Literal.
	With []Argument
	// Params has one entry for each distinct parameter, in the order of their
	// indexes: the name for @name, and "" for ? and $1.
	Params []string
	// Size is about the bytes of memory that the statement holds.
	Size int64
}

// Body is one of the statement types below.
type Body interface{ body() }

type (
	// Select is a SELECT from at most one table.
	Select struct {
		Distinct      bool
		Items         []Item
		From          *Table // nil without FROM
		Where, Having Expr
		GroupBy       []Expr
		OrderBy       []Order
		Limit, Offset Expr
		// Full is the same query as text, for what only analytics can evaluate.
		Full *Query
	}

	// Query is a query that only analytics can run.
	Query struct {
		// Tokens leave out the trailing WITH, and an INSERT or EXPLAIN around the query.
		Tokens []Token
		// Reason says what a Select cannot hold: "a join", say. It is "" in Select.Full.
		Reason string
		// Err is set when the query may well be malformed: it is the syntax error
		// to report if analytics is not there to judge.
		Err error
	}

	// Insert has either Rows or Source, which is a *Select or a *Query.
	Insert struct {
		Table     Table
		Columns   []Name
		Rows      [][]Expr
		Source    Body
		Returning []Item
	}

	// Call is CALL or EXEC.
	Call struct {
		Name Name
		Args []Argument
	}

	// Explain holds a *Select, a *Query or an *Insert.
	Explain struct{ Body Body }

	// ShowTables is SHOW TABLES.
	ShowTables struct{}

	// Describe is DESCRIBE t.
	Describe struct{ Table Table }

	// Set is SET [SESSION | LOCAL] name = value, or with Reset, RESET name or
	// SET name TO DEFAULT. The name is "all" for RESET ALL and "timezone" for TIME ZONE.
	Set struct {
		Name, Value  string
		Reset, Local bool
	}

	// Show is SHOW name. The words of a longer name are joined by spaces.
	Show struct{ Name string }

	// Begin is BEGIN or START TRANSACTION.
	Begin struct{ ReadOnly bool }

	// Commit is COMMIT or END.
	Commit struct{}

	// Rollback is ROLLBACK or ABORT.
	Rollback struct{}

	// Empty is text with nothing but comments and white space.
	Empty struct{}
)

// Name is an identifier. The parts of a dotted column name in an INSERT's list
// are joined.
type Name struct {
	Text   string
	Quoted bool
	Pos    int
}

// Table is what follows FROM or INTO: a name, or a call such as topics('a').
type Table struct {
	// Parts are split at unquoted dots, and keep their hyphens.
	Parts  []Name
	IsCall bool
	Args   []Argument
	Alias  Name
}

// Argument is a value with an optional name.
type Argument struct {
	Name  Name
	Value Expr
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

	// Star is * or t.* in a select list.
	Star struct {
		At
		Table []Name
	}

	// Unary has the Op "-", "+" or "not".
	Unary struct {
		At
		Op string
		X  Expr
	}

	// Binary has one of these as Op: and or = <> < <= > >= + - * / % ^ || -> ->>
	// ~ ~* !~ !~* "is distinct from" "is not distinct from".
	Binary struct {
		At
		Op   string
		L, R Expr
	}

	// Is tests for the What "null", "true" or "false".
	Is struct {
		At
		X    Expr
		What string
		Not  bool
	}

	// In is X [NOT] IN (List).
	In struct {
		At
		X    Expr
		List []Expr
		Not  bool
	}

	// Between is X [NOT] BETWEEN Low AND High.
	Between struct {
		At
		X, Low, High Expr
		Not          bool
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

	// Cast names its Type in lower case with single spaces, as written:
	// "double precision". Mods are the numbers of numeric(10,2).
	Cast struct {
		At
		X    Expr
		Type string
		Mods []int
	}

	// Func is a call, with its Name in lower case. Special forms become plain
	// calls: extract('year', x), substring(x, from, for), position(needle, x),
	// btrim/ltrim/rtrim(x, chars), timezone(zone, x), current_date().
	Func struct {
		At
		Name           string
		Args           []Expr
		Distinct, Star bool
	}
)

func (*Select) body()     {}
func (*Query) body()      {}
func (*Insert) body()     {}
func (*Call) body()       {}
func (*Explain) body()    {}
func (*ShowTables) body() {}
func (*Describe) body()   {}
func (*Set) body()        {}
func (*Show) body()       {}
func (*Begin) body()      {}
func (*Commit) body()     {}
func (*Rollback) body()   {}
func (*Empty) body()      {}
