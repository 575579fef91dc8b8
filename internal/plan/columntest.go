package plan

import (
	"bytes"
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/narrow"
)

// maxTests of a condition are tried on what is known of a range of messages.
const maxTests = 16

// columnTest is a term of WHERE that reads one column.
type columnTest struct {
	term   *Expr
	column *Column // the scan's own
	zone   *time.Location
}

func termsOf(condition *Expr) []*Expr {
	switch {
	case condition == nil:
		return nil
	case condition.Kind != And:
		return []*Expr{condition}
	}
	var terms []*Expr
	for _, arg := range condition.Args {
		terms = append(terms, termsOf(arg)...)
	}
	return terms
}

// everyTestTaker is a Source that always applies its tests. A topic does so only where the
// cache has it, and must give the same errors either way.
type everyTestTaker interface{ TakesEveryTest() }

// testsOf leaves out the terms after one that can fail, since they would hide its error, unless
// all are wanted. scanned gives the scan's column that one of the condition's is a copy of, or nil.
func testsOf(condition *Expr, zone *time.Location, scanned func(*Column) *Column, all bool) (tests []narrow.Test) {
	for _, term := range termsOf(condition) {
		fails := mayFail(term)
		if fails && !all || len(tests) == maxTests {
			break
		}
		if fails {
			continue
		}
		if test := newColumnTest(term, zone, scanned); test != nil {
			tests = append(tests, test)
		}
	}
	return tests
}

// newColumnTest takes a term that cannot fail, and returns nil if it makes no test.
func newColumnTest(term *Expr, zone *time.Location, scanned func(*Column) *Column) *columnTest {
	first := term.Find(func(e *Expr) bool { return e.Kind == ColumnRef })
	if first == nil || term.Find(func(e *Expr) bool { return e.Kind == ColumnRef && e.Column != first.Column }) != nil {
		return nil
	}
	test := &columnTest{term: term, column: scanned(first.Column), zone: zone}
	if test.column == nil || test.Matcher()(batch.NullOf(first.Type.Held())) {
		return nil
	}
	return test
}

var neverFail = []string{"<>", "not", "is null", "is true", "is false", "lower", "upper", "length", "->", "->>"}

func mayFail(e *Expr) bool {
	return e.Find(func(e *Expr) bool {
		switch e.Kind {
		case Constant, ColumnRef, And, Or, In:
			return false
		case Call:
			name := e.Func.Name
			if name == "like" || name == "ilike" {
				return !allConstant(e.Args[1:]) || failsAlways(e)
			}
			return swapped[name] == "" && !slices.Contains(neverFail, name) && (risingArg(e) < 0 || failsAlways(e))
		}
		return true
	}) != nil
}

// failsAlways tries the constants of a call, such as a unit or a pattern, on an ordinary value.
func failsAlways(call *Expr) bool {
	args := mapped(call.Args, func(arg *Expr) batch.Value {
		return *cmp.Or(arg.Value, &batch.Value{Type: arg.Type.Held(), Bytes: []byte("0")})
	})
	if slices.ContainsFunc(args, isNull) {
		return false
	}
	_, err := call.Func.Run(new(function.Call), args)
	return err != nil
}

// risingArg returns the argument of a call with which its result never falls, unless clocks
// are set back, or -1. Its other arguments are constants.
func risingArg(e *Expr) int {
	if e.Kind != Call || len(e.Args) == 0 {
		return -1
	}
	at, from := -1, e.Args[0].Type
	switch e.Func.Name {
	case "::":
		widens := from.Is(batch.Bigint) && e.Type.Held().IsNumber() || from.Is(batch.Decimal) && e.Type.Is(batch.Double)
		if widens || from.Held().HasDate() && e.Type.Held().HasDate() {
			at = 0
		}
	case "date_trunc", "date_bin", "timezone":
		at = 1
	}
	if at < 0 || !e.Type.Held().HasDate() && !e.Type.Held().IsNumber() || !allConstant(e.Args[:at]) || !allConstant(e.Args[at+1:]) {
		return -1
	}
	return at
}

func (t *columnTest) Column() int { return t.column.Index }

func (t *columnTest) Equals() *batch.Vector { return equalsOf(t.term) }

func equalsOf(e *Expr) *batch.Vector {
	x, op, v := compared(e)
	switch {
	case e.Kind == In && e.Args[0].Kind == ColumnRef:
		return e.More.Constants
	case op != "=" || x.Kind != ColumnRef || v.Null:
		return nil
	}
	one := &batch.Vector{Type: v.Type}
	one.Append(v)
	return one
}

func (t *columnTest) Matcher() func(batch.Value) bool {
	e := &evaluator{call: function.Call{Zone: t.zone}}
	return func(v batch.Value) bool {
		e.stack = e.stack[:0]
		result, err := e.valueOf(t.term, v)
		return err != nil || isTrue(result)
	}
}

// evaluator computes expressions that cannot fail, for one value of their column.
type evaluator struct {
	call  function.Call
	stack []batch.Value
}

func (x *evaluator) valueOf(e *Expr, column batch.Value) (batch.Value, error) {
	switch e.Kind {
	case Constant:
		return *e.Value, nil
	case ColumnRef:
		return column, nil
	}
	first := len(x.stack)
	for _, arg := range e.Args {
		v, err := x.valueOf(arg, column)
		if err != nil {
			return v, err
		}
		x.stack = append(x.stack, v)
	}
	args := x.stack[first:]
	x.stack = x.stack[:first]
	switch {
	case e.Kind != Call:
		return combine(e, args), nil
	case !e.Func.SeesNulls && slices.ContainsFunc(args, isNull):
		return batch.NullOf(e.Type.Held()), nil
	}
	x.call.TurnTo(e)
	v, err := e.Func.Run(&x.call, args)
	v.Type, v.Bytes = e.Type.Held(), bytes.Clone(v.Bytes)
	return v, err
}

func (t *columnTest) Judge(least, greatest batch.Value) narrow.Verdict {
	return t.judge(t.term, least, greatest)
}

func (t *columnTest) judge(e *Expr, least, greatest batch.Value) narrow.Verdict {
	if e.Kind == And || e.Kind == Or {
		verdicts := mapped(e.Args, func(term *Expr) narrow.Verdict { return t.judge(term, least, greatest) })
		if e.Kind == And {
			return slices.Min(verdicts)
		}
		return slices.Max(verdicts)
	}
	x, op, v := compared(e)
	if e.Kind == In {
		x = e.Args[0]
	}
	if x == nil || v.Null {
		return narrow.Maybe
	}
	least, greatest, ok := t.through(x, least, greatest)
	switch {
	case !ok:
		return narrow.Maybe
	case e.Kind == In:
		return judgeList(e.More.Constants, least, greatest)
	}
	// These are the outcomes for less, equal and greater that the values may have.
	outcomes := function.Outcomes[op]
	possible := outcomes[1+batch.Compare(least, v) : 2+batch.Compare(greatest, v)]
	return narrow.Verdict(slices.Min(possible) + slices.Max(possible))
}

func judgeList(sorted *batch.Vector, least, greatest batch.Value) narrow.Verdict {
	i := sort.Search(sorted.Len(), func(i int) bool { return batch.Compare(sorted.Value(i), least) >= 0 })
	if i == sorted.Len() || batch.Compare(sorted.Value(i), greatest) > 0 {
		return narrow.Never
	}
	return narrow.Maybe
}

// through returns bounds on an expression, given those of its column.
func (t *columnTest) through(e *Expr, least, greatest batch.Value) (_, _ batch.Value, ok bool) {
	if e.Kind == ColumnRef {
		return least, greatest, true
	}
	at := risingArg(e)
	if at < 0 {
		return least, greatest, false
	}
	if least, greatest, ok = t.through(e.Args[at], least, greatest); !ok {
		return least, greatest, false
	}
	call := &function.Call{Zone: t.zone}
	apply := func(v batch.Value, outwards int64) batch.Value {
		args := mapped(e.Args, func(arg *Expr) batch.Value { return *cmp.Or(arg.Value, &v) })
		args[at] = t.pastClockChange(e, v, outwards)
		result, err := e.Func.Run(call, args)
		result.Type, result.Bytes = e.Type.Held(), bytes.Clone(result.Bytes)
		ok = ok && err == nil && !result.Null
		return result
	}
	least, greatest = apply(least, -1), apply(greatest, 1)
	return least, greatest, ok && batch.Compare(least, greatest) <= 0
}

// pastClockChange moves a bound outwards if clocks may have been set near it, since times
// are then out of order on the wall. No zone has set them by more than a day.
func (t *columnTest) pastClockChange(call *Expr, bound batch.Value, outwards int64) batch.Value {
	const reach = 26 * time.Hour
	if bound.Type.Storage() != batch.InIntAndNanos || bound.Infinite() != 0 {
		return bound
	}
	namesZone := call.IsCall("timezone") || call.IsCall("date_trunc") && len(call.Args) > 2
	_, change := bound.Time().Add(-2 * reach).In(cmp.Or(t.zone, time.UTC)).ZoneBounds()
	if namesZone || !change.IsZero() && change.Before(bound.Time().Add(2*reach)) {
		bound.Int += outwards * int64(reach/time.Second)
	}
	return bound
}
