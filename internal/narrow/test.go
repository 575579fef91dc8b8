package narrow

import (
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/digest"
)

// Test is a condition on one column, which never holds for NULL. Any goroutine may use it.
type Test interface {
	// Column indexes the table's columns.
	Column() int
	// Judge tells how the values from least to greatest fare.
	Judge(least, greatest batch.Value) Verdict
	// Equals returns the only values that pass, or nil if they cannot be listed.
	Equals() *batch.Vector
	// Matcher returns, for one goroutine, what reports false for a value that does not pass.
	Matcher() func(batch.Value) bool
}

// Verdict says which of some values pass a Test.
type Verdict uint8

// The verdicts. The least of two is that of their AND, and the greatest that of their OR.
const (
	Never Verdict = iota
	Maybe
	Always
)

// Question is what an aggregate or a sort asks of the rows of one table.
type Question struct {
	// ID is equal for questions that make the same of any rows which pass their Sliding
	// tests. It is zero for one that may never do so again.
	ID digest.ID
	// Sliding are its conditions on times, whose constants tend to move.
	Sliding []Sliding
	// Top is set if only the first rows by a column count, of those that pass all Tests.
	Top *Top
}

// Sliding is a Test that tells whether another statement has it too.
type Sliding struct {
	Test
	ID digest.ID
}

// Top is an ORDER BY that starts with a column, and its LIMIT plus OFFSET.
type Top struct {
	Column           int
	Desc, NullsFirst bool
	Rows             int64
}
