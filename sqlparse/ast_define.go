package sqlparse

// Definition is a CREATE or a DROP.
type Definition interface {
	Body
	// Command returns PostgreSQL's name for the statement, such as CREATE TABLE.
	Command() string
}

type (
	// CreateTable has Columns, or else a Query, whose first columns Names may rename.
	CreateTable struct {
		Table       Table
		IfNotExists bool
		Columns     []ColumnDefinition
		Names       []Name
		Query       *Query
		NoData      bool
		// With has the new table's properties. Those of the Statement are for the Query.
		With []Argument
	}

	// CreateIndex is an index that is not unique.
	CreateIndex struct{ Table Table }

	// CreateView has in With the properties from before AS and from after the query.
	CreateView struct {
		Table                            Table
		Replaces, Temporary, IfNotExists bool
		Columns                          []Name
		With                             []Argument
		Query                            *Query
		// Text is all the SQL after the view's name, and QueryText that of the query.
		Text, QueryText string
	}

	// DropView is DROP VIEW.
	DropView struct {
		Tables            []Table
		IfExists, Cascade bool
	}

	// DropTable is DROP TABLE.
	DropTable struct {
		Tables   []Table
		IfExists bool
	}
)

// ColumnDefinition is a column of CREATE TABLE.
type ColumnDefinition struct {
	Name    Name
	Type    TypeName
	NotNull bool
}

// Command is part of Definition.
func (c *CreateTable) Command() string {
	if c.Query != nil {
		return "CREATE TABLE AS"
	}
	return "CREATE TABLE"
}

// Command is part of Definition.
func (*CreateIndex) Command() string { return "CREATE INDEX" }

// Command is part of Definition.
func (*DropTable) Command() string { return "DROP TABLE" }

// Command is part of Definition.
func (*CreateView) Command() string { return "CREATE VIEW" }

// Command is part of Definition.
func (*DropView) Command() string { return "DROP VIEW" }

func (*CreateView) body()  {}
func (*DropView) body()    {}
func (*CreateTable) body() {}
func (*CreateIndex) body() {}
func (*DropTable) body()   {}
