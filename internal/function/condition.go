package function

import (
	"errors"
	"slices"
	"sync"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

// The functions of this file take any type, so the binder unifies their arguments and asks for them by type.

// Outcomes has each comparison's result for less, equal and greater.
var Outcomes = map[string][3]int64{
	"=": {0, 1, 0}, "<>": {1, 0, 1}, "<": {1, 0, 0}, "<=": {1, 1, 0}, ">": {0, 0, 1}, ">=": {0, 1, 1},
}

var comparisons = sync.OnceValue(func() map[string][]Function {
	byName := map[string][]Function{}
	add := func(name string, seesNulls bool, run Scalar) {
		for t := range batch.Interval + 1 {
			args := []sqltype.Type{{Base: t}, {Base: t}}
			byName[name] = append(byName[name], Function{Name: name, Args: args, Result: sqltype.Boolean, SeesNulls: seesNulls, Run: run})
		}
	}
	for op, outcomes := range Outcomes {
		add(op, false, func(_ *Call, a []value) (value, error) { return truth(outcomes[1+batch.Compare(a[0], a[1])] != 0) })
	}
	add("is not distinct from", true, func(_ *Call, a []value) (value, error) {
		return truth(a[0].Null == a[1].Null && (a[0].Null || batch.Compare(a[0], a[1]) == 0))
	})
	return byName
})

// Comparison returns one of the Outcomes, or "is not distinct from", for two values of a type.
func Comparison(op string, t batch.Type) *Function { return &comparisons()[op][t] }

// Not is NOT.
var Not = &Function{Name: "not", Args: []sqltype.Type{sqltype.Boolean}, Result: sqltype.Boolean, Run: func(_ *Call, a []value) (value, error) {
	return truth(a[0].Int == 0)
}}

var tests = map[string]*Function{
	"null":  test("is null", func(v value) bool { return v.Null }),
	"true":  test("is true", func(v value) bool { return !v.Null && v.Int != 0 }),
	"false": test("is false", func(v value) bool { return !v.Null && v.Int == 0 }),
}

func test(name string, holds func(value) bool) *Function {
	run := func(_ *Call, a []value) (value, error) { return truth(holds(a[0])) }
	return &Function{Name: name, Args: []sqltype.Type{sqltype.Any}, Result: sqltype.Boolean, SeesNulls: true, Run: run}
}

// Is returns the test for "null", "true" or "false".
func Is(what string) *Function { return tests[what] }

// NullIf returns nullif for single values of a type.
func NullIf(t sqltype.Type) *Function {
	return &Function{Name: "nullif", Args: []sqltype.Type{t}, Result: t, SeesNulls: true, Run: func(_ *Call, a []value) (value, error) {
		if !a[0].Null && !a[1].Null && batch.Compare(a[0], a[1]) == 0 {
			return batch.NullOf(a[0].Type), nil
		}
		return a[0], nil
	}}
}

// Extreme returns "greatest" or "least" for values of a type.
func Extreme(name string, t sqltype.Type) *Function {
	sign := 1
	if name == "least" {
		sign = -1
	}
	key := same
	if t.Array {
		name, key = "array "+name, Resolve("array key", []sqltype.Type{t}).Run
	}
	return &Function{Name: name, Args: []sqltype.Type{t}, Result: t, SeesNulls: true, Run: func(c *Call, a []value) (value, error) {
		best, bestKey := a[0], value{Null: true}
		for i, v := range a {
			if v.Null {
				continue
			}
			k, err := key(c, a[i:i+1])
			if err != nil {
				return value{}, err
			}
			if bestKey.Null || batch.Compare(k, bestKey) == sign {
				best, bestKey = v, k
				if t.Array {
					bestKey.Bytes = slices.Clone(k.Bytes)
				}
			}
		}
		return best, nil
	}}
}

// Quantify makes "x op ANY (array)" or ALL of an operator, whose further arguments are more.
func Quantify(op *Function, all bool, more ...batch.Value) *Function {
	name, element := op.Name+" any", op.Arg(1)
	if all {
		name = op.Name + " all"
	}
	run := func(c *Call, a []value) (value, error) {
		if a[1].Null {
			return batch.NullOf(batch.Boolean), nil
		}
		elements, err := c.rememberElements(1, a[1], element.Base)
		result, args := batch.OfBool(all), append([]value{a[0], {}}, more...)
		for i := 0; i < len(elements) && err == nil; i++ {
			args[1] = elements[i]
			answer := batch.NullOf(batch.Boolean)
			if !args[0].Null && !args[1].Null {
				answer, err = op.Run(c, args)
			}
			if !answer.Null && (answer.Int != 0) != all {
				return answer, err
			}
			result.Null = result.Null || answer.Null
		}
		return result, err
	}
	return &Function{Name: name, Args: []sqltype.Type{op.Arg(0), element.ArrayOf()}, Result: sqltype.Boolean, SeesNulls: true, Run: run}
}

// Try makes a cast give NULL for a value that does not fit. A lack of memory is still an error.
func Try(cast *Function) *Function {
	tried := *cast
	tried.Name = "try " + cast.Name
	tried.Run = func(c *Call, a []value) (value, error) {
		v, err := cast.Run(c, a)
		if errors.Is(err, sqlerr.InvalidValue) || errors.Is(err, sqlerr.OutOfRange) || errors.Is(err, sqlerr.InvalidArgument) || errors.Is(err, sqlerr.UnknownTable) {
			return batch.NullOf(cast.Result.Held()), nil
		}
		return v, err
	}
	return &tried
}
