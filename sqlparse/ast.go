package sqlparse

// Every Pos counts characters of the SQL from 1.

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
	// ParamOIDs is not parsed. The gateway keeps there the type of each parameter, or 0 until it is known.
	ParamOIDs []uint32
	// Size is about the bytes of memory that the statement holds.
	Size int64
}

// Body is a *Query or one of the statement types below.
type Body interface{ body() }

type (
	// Insert has Rows for a bare VALUES that holds no subquery, and else a Source.
	Insert struct {
		Table     Table
		Alias     Name
		Columns   []Name
		Rows      *Values
		Source    *Query
		Returning []Item
	}

	// Call is CALL or EXEC.
	Call struct {
		Name Name
		Args []Argument
	}

	// Explain holds a *Query or an *Insert.
	Explain struct {
		Body             Body
		Analyze, Verbose bool
		// Format is "text", "json", "xml" or "yaml".
		Format string
		// These are nil unless the statement gives them.
		Costs, Timing, Summary *bool
	}

	// ShowTables is SHOW TABLES.
	ShowTables struct{}

	// Describe is DESCRIBE t.
	Describe struct{ Table Table }

	// Set is SET [SESSION | LOCAL] name = value, or with Reset, RESET name or
	// SET name TO DEFAULT. The name is "all" for RESET ALL and "timezone" for TIME ZONE.
	Set struct {
		Name, Value  string
		Reset, Local bool
		// Interval marks TIME ZONE INTERVAL 'Value', whose sign counts the other way.
		Interval bool
		// Modes is set for SET TRANSACTION and SET SESSION CHARACTERISTICS.
		Modes *Begin
	}

	// Show is SHOW name. The words of a longer name are joined by spaces.
	Show struct{ Name string }

	// Begin is BEGIN or START TRANSACTION, which may say READ ONLY or READ WRITE.
	Begin struct {
		ReadOnly, ReadWrite bool
		// Isolation is the level that it names, in lower case, or "".
		Isolation string
	}

	// Commit is COMMIT or END.
	Commit struct{}

	// Rollback is ROLLBACK or ABORT.
	Rollback struct{}

	// Empty is text with nothing but comments and white space.
	Empty struct{}
)

// Name is an identifier. The parts of a dotted column name in a list of columns are joined.
type Name struct {
	Text   string
	Quoted bool
	Pos    int
}

// Folded returns the name as PostgreSQL keeps it: in lower case unless quoted.
func (n Name) Folded() string {
	if n.Quoted {
		return n.Text
	}
	return lower(n.Text)
}

// Table is what follows FROM or INTO: a name, or a call of topics.
type Table struct {
	// Parts are split at unquoted dots, and keep their hyphens.
	Parts  []Name
	IsCall bool
	Args   []Argument
}

// Argument is a value with an optional name.
type Argument struct {
	Name  Name
	Value Expr
}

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
func (*Command) body()    {}
