// Package schema describes tables: their columns and types, and the schema
// files that declare them.
//
// It is not for users: its names are exported for the other packages of kafkasql,
// and may change in any release. The format of schema files is stable.
package schema

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// MaxColumns is the most columns that a table may have.
const MaxColumns = 2000

// The columns that come from a message's envelope and not from its fields.
const (
	Partition     = "_partition"
	Offset        = "_offset"
	Timestamp     = "_timestamp"
	Key           = "_key"
	Topic         = "_topic"
	Headers       = "_headers"
	Value         = "_value"
	JSON          = "_json"
	Row           = "_row"
	Error         = "_error"
	DeliveryCount = "_delivery_count"
)

// MetaNames lists the names above. A field may not take one of them.
var MetaNames = []string{Partition, Offset, Timestamp, Key, Topic, Headers, Value, JSON, Row, Error, DeliveryCount}

// Column is a column of a table.
type Column struct {
	Name string
	Type batch.Type
	// Precision and Scale are those of a declared DECIMAL. For an inferred one
	// Precision is 0 and Scale is the largest seen.
	Precision, Scale int
	// Path leads to the field within a row. It is empty for the whole row and
	// for a metadata column.
	Path []string
	// Hidden columns are left out of SELECT *.
	Hidden  bool
	NotNull bool
	// Whole marks the hidden JSON column of an object whose fields are columns. Such
	// ones follow all other fields, and do not count against MaxColumns.
	Whole bool
	// Records is set for a column that names the record type of an object, and lists
	// the types known there. OtherRecords are those that only INSERT knows.
	Records, OtherRecords []string
	// Spelled marks a JSON column that has each value as its message spelled it, and
	// NULL where the message lacks the field.
	Spelled bool
	// ExactOf is set for a hidden copy of the column of this name, which keeps the nanoseconds
	// that a gateway cuts from that one.
	ExactOf string
	// Untyped is set for an inferred column that is TEXT only because the sample
	// had nothing but null there.
	Untyped bool
	// Seen has the kinds of value that an inferred column's type was chosen for.
	Seen Kinds
	// Count is how many values an inferred column had in the sample.
	Count int
	// Watched makes a decoder refuse a value that would change the column, so that
	// its message can be learned from.
	Watched bool
	// Declared is set for a column whose type the user gave, among inferred ones.
	Declared bool

	// Doubt says why the order of a TEXT column is not the one that its values suggest,
	// and is worded to follow its name. min, max, < and > then ask for a cast, and so
	// does ORDER BY if Unsorted is set.
	Doubt    string
	Unsorted bool
	// Remedy is the way out of a Doubt, if that is not a plain cast to a number.
	Remedy string
	// Notice is given to a statement that uses the column.
	Notice string
}

// Widen makes c hold the values of another column too.
func (c *Column) Widen(other Column) {
	switch {
	case other.Untyped:
		return
	case c.Untyped:
		*c = other
		return
	}
	wholeDigits := max(c.Precision-c.Scale, other.Precision-other.Scale)
	bounded := c.Precision > 0 && other.Precision > 0
	if c.Whole != other.Whole {
		c.Whole, c.Hidden = false, false
	}
	c.Doubt, c.Unsorted = cmp.Or(c.Doubt, other.Doubt), c.Unsorted || other.Unsorted
	c.Remedy = cmp.Or(c.Remedy, other.Remedy)
	if c.Type.IsNumber() != other.Type.IsNumber() {
		c.Doubt = "has numbers in one topic, and other values in another"
	}
	c.Seen |= other.Seen
	c.Records = joinRecords(c.Records, other.Records)
	c.Type, c.Precision, c.Scale = batch.Widen(c.Type, other.Type), 0, max(c.Scale, other.Scale)
	if c.Type != batch.Decimal {
		c.Scale = 0
	} else if bounded {
		c.Precision = wholeDigits + c.Scale
	}
}

// WithoutWholes returns the columns but those that are Whole.
func WithoutWholes(columns []Column) []Column {
	return slices.DeleteFunc(slices.Clone(columns), func(c Column) bool { return c.Whole })
}

// Width counts the columns that are not Whole.
func Width(columns []Column) (n int) {
	for i := range columns {
		if !columns[i].Whole {
			n++
		}
	}
	return n
}

// Find returns the index of the column that a name means: the exact match, or
// for an unquoted name the only match in any case.
func Find(cols []Column, name string, quoted bool) (int, error) {
	found, matches := -1, 0
	for i := range cols {
		if cols[i].Name == name {
			return i, nil
		}
		if !quoted && strings.EqualFold(cols[i].Name, name) {
			found, matches = i, matches+1
		}
	}
	if matches == 1 {
		return found, nil
	}
	if matches > 1 {
		return -1, sqlerr.Syntax.New("column %q is ambiguous", name).WithCode("42702").
			WithHint("write it in its exact case, such as %q", cols[found].Name)
	}
	names := make([]string, len(cols))
	for i := range cols {
		names[i] = cols[i].Name
	}
	err := sqlerr.UnknownColumn.New("column %q does not exist", name).Suggest(name, names)
	if quoted {
		err.Hint = strings.TrimSuffix("if you meant text, put it in single quotes; "+err.Hint, "; ")
	}
	return -1, err
}
