package sys

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/kafka/inspect"
	"github.com/kafkasql/kafkasql/internal/narrow"
)

// Use is what one mention of a table in a query needs: these columns, of the rows that pass these tests.
type Use struct {
	Columns []int
	Tests   []narrow.Test
}

// needs lets a table ask the cluster for less. The executor applies the conditions in any case.
type needs struct {
	table *Table
	uses  []Use
}

// any reports whether the query reads one of the columns.
func (n needs) any(columns ...string) bool {
	return slices.ContainsFunc(n.uses, func(use Use) bool {
		return slices.ContainsFunc(use.Columns, func(i int) bool { return slices.Contains(columns, n.table.Columns[i].Name) })
	})
}

// choice returns the values of a text column that the query can match.
func (n needs) choice(column string) inspect.Choice {
	var filters []filter
	names, named := []string{}, true
	for _, use := range n.uses {
		f := n.filterOn(column, use)
		filters = append(filters, f)
		names, named = append(names, f.names...), named && f.names != nil
	}
	c := inspect.Choice{Keeps: func(name string) bool {
		return slices.ContainsFunc(filters, func(f filter) bool { return f.keeps(name) })
	}}
	if named {
		slices.Sort(names)
		c.Names = slices.Compact(names)
	}
	return c
}

// filter is what one use asks of one column. names, unless nil, holds all that can match.
type filter struct {
	matchers []func(batch.Value) bool
	names    []string
}

func (n needs) filterOn(column string, use Use) (f filter) {
	for _, test := range use.Tests {
		if n.table.Columns[test.Column()].Name != column {
			continue
		}
		f.matchers = append(f.matchers, test.Matcher())
		if equals := test.Equals(); equals != nil && f.names == nil {
			f.names = make([]string, equals.Len())
			for i := range f.names {
				f.names[i] = string(equals.Bytes(i))
			}
		}
	}
	return f
}

func (f filter) keeps(name string) bool {
	return !slices.ContainsFunc(f.matchers, func(matches func(batch.Value) bool) bool { return !matches(exact(name)) })
}
