// Package function is the registry of operators, functions, aggregates and casts,
// with PostgreSQL's meaning. To add a function, add a row to the table at the top
// of the file of its kind.
package function

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

type value = batch.Value

// Scalar computes one row, and leaves the arguments as they were. Its result may
// point into them, or into the Call until the next row.
type Scalar func(c *Call, a []batch.Value) (batch.Value, error)

// Function is a scalar function or an operator, for arguments of known types.
type Function struct {
	// Name is shared by aliases, and with the types identifies the function. It has
	// a space if only the binder can call it.
	Name string
	// Args may end in a type that repeats. sqltype.Any takes any single value as it is.
	Args   []sqltype.Type
	Result sqltype.Type
	Run    Scalar
	// SeesNulls is set if Run is called with NULLs. Otherwise any NULL gives NULL.
	SeesNulls bool
	// Volatile is set if each row has a result of its own.
	Volatile bool
	// OfCatalog is set if the result depends on the catalog, or on who asks.
	OfCatalog bool
	// Sets is set if it changes the connection.
	Sets bool
}

// Arg returns the type that argument i must have.
func (f *Function) Arg(i int) sqltype.Type { return f.Args[min(i, len(f.Args)-1)] }

var (
	scalars = sync.OnceValue(func() registry {
		return newRegistry(numberTable, textTable, encodeTable, quoteTable, likeTable, patternTable,
			timeTable, fieldTable, formatTable, jsonTable, arrayTable)
	})
	sets       = sync.OnceValue(func() registry { return newRegistry(setTable) })
	aggregates = sync.OnceValue(func() registry { return newRegistry(aggregateTable) })
)

// Names lists all that a user can call by name, sorted.
func Names() []string {
	var names []string
	for _, r := range []registry{scalars(), sets(), aggregates()} {
		names = slices.AppendSeq(names, maps.Keys(r))
	}
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return IsOperator(name) || strings.Contains(name, " ") })
}

// IsOperator reports whether a name stands between its arguments.
func IsOperator(name string) bool {
	return name == "like" || name == "ilike" || strings.IndexAny(name, "+-*/<>=~!@#%^&|?") == 0
}

// Exists reports whether there is a scalar function or an operator of that name.
func Exists(name string) bool { return scalars()[name] != nil }

// Takes reports whether it takes that many arguments.
func Takes(name string, args int) bool {
	return slices.ContainsFunc(scalars()[name], func(s *signature) bool { return s.takes(args) })
}

// Resolve picks the function that fits best, or nil. sqltype.Any is an untyped literal.
func Resolve(name string, args []sqltype.Type) *Function {
	best := scalars().best(name, args)
	if best == nil {
		return nil
	}
	return best.instance(args)
}
