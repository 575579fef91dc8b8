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

func (*CreateTable) body() {}
func (*CreateIndex) body() {}
func (*DropTable) body()   {}
