// Package function holds the operators, scalar functions and casts of the pure-Go
// executor, with PostgreSQL's meaning. To add a function, add a row to the table
// at the top of the file of its kind.
package function

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kafkasql/kafkasql/internal/batch"
)

type value = batch.Value

// Scalar computes one row, and leaves the arguments as they were. Its result may
// point into them, or into the Call until the next row.
type Scalar func(c *Call, a []batch.Value) (batch.Value, error)

// Any in a signature takes every type as it is.
const Any = batch.Type(255)

// Overload is one signature of a function.
type Overload struct {
	Args   []batch.Type
	Result batch.Type
	Run    Scalar
	// SeesNulls is set if Run is called with NULLs. Otherwise any NULL gives NULL.
	SeesNulls bool
	// Volatile is set if each row has a result of its own.
	Volatile bool
	variadic bool
}

// Arg returns the type that argument i must have.
func (o *Overload) Arg(i int) batch.Type { return o.Args[min(i, len(o.Args)-1)] }

// row is an entry of a table. Its signature is "names(types) result [nulls] [volatile]",
// where "..." repeats the last type. Of overloads that fit equally, the first wins.
type row struct {
	signature string
	run       Scalar
}

var overloads = sync.OnceValue(func() map[string][]*Overload {
	byName := map[string][]*Overload{}
	for _, r := range slices.Concat(numberTable, textTable, patternTable, timeTable, fieldTable, jsonTable) {
		names, rest, _ := strings.Cut(r.signature, "(")
		args, rest, _ := strings.Cut(rest, ")")
		after := strings.Fields(rest)
		o := &Overload{
			Result: typeOf(after[0]), Run: r.run,
			SeesNulls: slices.Contains(after, "nulls"), Volatile: slices.Contains(after, "volatile"),
		}
		args, o.variadic = strings.CutSuffix(args, "...")
		for arg := range strings.FieldsSeq(args) {
			o.Args = append(o.Args, typeOf(strings.TrimSuffix(arg, ",")))
		}
		for name := range strings.FieldsSeq(names) {
			byName[name] = append(byName[name], o)
		}
	}
	return byName
})

func typeOf(name string) batch.Type {
	if t, ok := batch.TypeNamed(name); ok {
		return t
	}
	return Any
}

// Names lists the functions and operators, sorted.
func Names() []string { return slices.Sorted(maps.Keys(overloads())) }

// IsOperator reports whether a name stands between its arguments.
func IsOperator(name string) bool {
	return name == "like" || name == "ilike" || name[0] < 'a' || name[0] > 'z'
}

// Exists reports whether a function takes that many arguments.
func Exists(name string, args int) bool {
	return slices.ContainsFunc(overloads()[name], func(o *Overload) bool { return o.takes(args) })
}

func (o *Overload) takes(args int) bool {
	return args == len(o.Args) || o.variadic && args > len(o.Args)
}

// Promotes reports whether a value is converted to another type without a cast.
func Promotes(from, to batch.Type) bool {
	switch from {
	case batch.Bigint:
		return to == batch.Decimal || to == batch.Double
	case batch.Decimal:
		return to == batch.Double
	case batch.Date, batch.Timestamp:
		return to.HasDate() && to > from
	}
	return false
}

// Resolve picks the overload that fits best, or nil. Unknown is an untyped literal.
func Resolve(name string, args []batch.Type) (best *Overload) {
	bestFit := -1
	for _, o := range overloads()[name] {
		if fit := o.fit(args, IsOperator(name)); fit > bestFit {
			best, bestFit = o, fit
		}
	}
	return best
}

// fit ranks as PostgreSQL does: by exact matches, and then by the preferred type
// of each kind. It is -1 for no fit.
func (o *Overload) fit(args []batch.Type, operator bool) (fit int) {
	const exact, likeOtherSide, preferred = 100, 10, 1
	if !o.takes(len(args)) {
		return -1
	}
	for i, have := range args {
		switch want := o.Arg(i); {
		case want == Any:
		case have == want:
			fit += exact
		case have != batch.Unknown && !Promotes(have, want):
			return -1
		case have == batch.Unknown && operator && want == args[len(args)-1-i]:
			fit += likeOtherSide
		case want == batch.Text:
			fit += 2 * preferred
		case want == batch.Double || want == batch.TimestampTZ:
			fit += preferred
		}
	}
	return fit
}
