package serialization

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/digest"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/framed"
)

// Identity tells whether two codecs read messages alike, though other samples gave them.
type Identity struct {
	// Rows stands for the way that a message becomes rows.
	Rows digest.ID
	// Columns has, by name, what stands for a column's values and for the messages that it refuses.
	Columns map[string]digest.ID
	// All stands for all the columns together.
	All digest.ID
}

// Identity takes a look at every column, so its result is worth keeping.
func (c *Codec) Identity() Identity {
	found, columns := c.found, c.found.Columns
	found.Columns, found.Options.Registry = nil, nil
	bare := slices.ContainsFunc(columns, func(c schema.Column) bool { return len(c.Path) == 0 })
	id := Identity{
		Rows:    digest.IDOf(found, c.layers, c.mapping.Basis(), bare, c.refusal != nil),
		Columns: make(map[string]digest.ID, len(columns)),
		All:     digest.IDOf(describeAll(columns)),
	}
	if c.beforeWindow != nil {
		id.Rows = id.Rows.With(c.beforeWindow.Identity().Rows)
	}
	if !found.Independent {
		id.Rows = id.Rows.With(id.All)
	}
	atPath := make(map[string]string, len(columns))
	for _, column := range columns {
		atPath[strings.Join(column.Path, ".")] += describe(column)
	}
	for _, column := range columns {
		path := strings.Join(column.Path, ".")
		basis := column.Name + atPath[""] + atPath[path]
		for i := range path {
			if path[i] == '.' {
				basis += atPath[path[:i]]
			}
		}
		id.Columns[column.Name] = id.Rows.With(digest.IDOfBytes([]byte(basis)))
	}
	id.All = id.Rows.With(id.All)
	return id
}

// describe leaves out what differs from sample to sample and shapes no value.
func describe(c schema.Column) string {
	c.Count, c.Notice, c.Remedy = 0, "", ""
	doubted := c.Doubt != ""
	c.Doubt = ""
	return fmt.Sprintf("%#v %t", c, doubted)
}

// describeAll does not depend on the order in which a sample had the fields.
func describeAll(columns []schema.Column) string {
	described := make([]string, len(columns))
	for i, c := range columns {
		described[i] = describe(c)
	}
	slices.Sort(described)
	return strings.Join(described, "\n")
}

// MayReconsider reports that a message with this error may be read later, once the registry
// has its schema.
func (c *Codec) MayReconsider(err error) bool {
	if c.beforeWindow != nil {
		return c.beforeWindow.MayReconsider(err)
	}
	return c.found.Registered && !errors.Is(err, framed.ErrNoID)
}
