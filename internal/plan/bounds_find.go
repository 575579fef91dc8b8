package plan

import (
	"math"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/schema"
)

// boundsFinder tells which of one scan's messages can give a condition a certain value.
type boundsFinder struct {
	// assumes is as in narrower, and padded as in filter.
	assumes, padded bool
	// nameOf gives the name of an expression that is a column of the message, or "".
	nameOf func(*Expr) string
}

// negated gives each comparison the one that is true where it is false.
var negated = map[string]string{"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}

// when returns bounds that hold every message for which a condition has the value.
func (f boundsFinder) when(e *Expr, value bool) narrow.Bounds {
	switch {
	case e.Kind == Constant && !f.assumes && (e.IsNull() || e.IsTrue() != value):
		return narrow.Nothing()
	case e.Kind == And || e.Kind == Or:
		return f.whenTerms(e.Args, value, (e.Kind == And) == value)
	case e.Kind == In && value:
		return boundsOfList(f.nameOf(e.Args[0]), e.More.Constants)
	case e.Kind == Case:
		return f.whenCase(e.Args, value)
	case e.IsCall("not"):
		return f.when(e.Args[0], !value)
	case e.IsCall("is null") && value:
		return f.whenNull(e.Args[0])
	case e.IsCall("is true"), e.IsCall("is false"):
		tested := e.IsCall("is true")
		if value {
			return f.when(e.Args[0], tested)
		}
		return f.when(e.Args[0], !tested).Or(f.whenNull(e.Args[0]))
	case e.IsCall(notDistinct) && value:
		return f.whenCompared("=", e.Args[0], e.Args[1]).Or(f.whenNull(e.Args[0]).And(f.whenNull(e.Args[1])))
	case e.Kind == Call && isComparison(e.Func.Name):
		op := e.Func.Name
		if !value {
			op = negated[op]
		}
		return f.whenCompared(op, e.Args[0], e.Args[1])
	}
	return narrow.All()
}

// whenTerms is for all of the terms having the value, or else any. It halves them, so
// that lists of partitions are not copied for each.
func (f boundsFinder) whenTerms(terms []*Expr, value, all bool) narrow.Bounds {
	if len(terms) == 1 {
		return f.when(terms[0], value)
	}
	left, right := f.whenTerms(terms[:len(terms)/2], value, all), f.whenTerms(terms[len(terms)/2:], value, all)
	if all {
		return left.And(right)
	}
	return left.Or(right)
}

func (f boundsFinder) whenCase(args []*Expr, value bool) narrow.Bounds {
	bounds := f.when(args[len(args)-1], value)
	for ; len(args) > 1; args = args[2:] {
		bounds = bounds.Or(f.when(args[0], true).And(f.when(args[1], value)))
	}
	return bounds
}

func (f boundsFinder) whenCompared(op string, x, constant *Expr) narrow.Bounds {
	if constant.Kind != Constant {
		op, x, constant = swapped[op], constant, x
	}
	name := f.nameOf(x)
	switch {
	case constant.IsNull() && !f.assumes:
		return narrow.Nothing()
	case constant.Kind != Constant || constant.IsNull() || swapped[op] == "" || !slices.Contains(schema.MetaNames, name):
		return narrow.All()
	case op == "=":
		one := batch.Vector{Type: constant.Value.Type}
		one.Append(*constant.Value)
		return boundsOfList(name, &one)
	}
	return boundsOfRange(name, op, *constant.Value)
}

// everyMessageHas lists the metadata that is never NULL.
var everyMessageHas = []string{schema.Topic, schema.Partition, schema.Offset, schema.Row, schema.Headers}

func (f boundsFinder) whenNull(e *Expr) narrow.Bounds {
	if f.mayBeNull(e) {
		return narrow.All()
	}
	return narrow.Nothing()
}

func (f boundsFinder) mayBeNull(e *Expr) bool {
	switch {
	case e.Kind == Constant:
		return e.IsNull() || f.assumes
	case e.Kind == And, e.Kind == Or, e.Kind == In, e.IsCall("not"), e.Kind == Call && isComparison(e.Func.Name):
		return slices.ContainsFunc(e.Args, f.mayBeNull)
	}
	return f.padded || !slices.Contains(everyMessageHas, f.nameOf(e))
}

// partitionTests makes a test of each term that only calculates with _partition. They
// cover what no range or list can say, such as <> 3 or % 4 = 1.
func (f boundsFinder) partitionTests(condition *Expr) (tests []func(int32) bool) {
	const heaviest = 1000
	if f.assumes || f.padded {
		return nil
	}
	for _, term := range termsOf(condition) {
		if len(tests) == maxTests || term.Weight() > heaviest || !term.Has(ColumnRef) || term.Find(f.needsMoreThanPartition) != nil {
			continue
		}
		tests = append(tests, func(partition int32) bool {
			result, err := new(evaluator).valueOf(term, batch.OfInt(int64(partition)))
			return err != nil || isTrue(result) // the executor reports the error, if it meets it
		})
	}
	return tests
}

func (f boundsFinder) needsMoreThanPartition(e *Expr) bool {
	switch e.Kind {
	case Constant, And, Or, In, Case, Coalesce:
		return false
	case Call:
		return e.Func.Volatile || e.Func.OfCatalog || !e.Type.Held().IsNumber() && !e.Type.Is(batch.Boolean)
	}
	return f.nameOf(e) != schema.Partition
}

// boundsOfList takes the values in ascending order.
func boundsOfList(column string, list *batch.Vector) narrow.Bounds {
	b := boundsOfRange(column, ">=", list.Value(0)).And(boundsOfRange(column, "<=", list.Value(list.Len()-1)))
	for i := 0; i < list.Len() && list.Len() <= narrow.MaxListed; i++ {
		switch v := list.Value(i); {
		case column == schema.Topic && v.Type == batch.Text:
			b.Topics = append(b.Topics, string(v.Bytes))
		case column == schema.Partition && v.Type == batch.Bigint && v.Int == int64(int32(v.Int)):
			b.Partitions = append(b.Partitions, int32(v.Int))
		}
	}
	return b
}

func boundsOfRange(column, op string, v batch.Value) narrow.Bounds {
	b := narrow.All()
	var low, high *int64
	switch {
	case column == schema.Offset && v.Type == batch.Bigint:
		low, high = &b.MinOffset, &b.MaxOffset
	case column == schema.Partition && v.Type == batch.Bigint:
		low, high = &b.MinPartition, &b.MaxPartition
	case column == schema.Timestamp && v.Type == batch.TimestampTZ && op[0] == '>':
		b.MinTime = v.Time().UnixMilli()
		return b
	default:
		return b
	}
	switch n := max(v.Int, -1); op {
	case ">":
		*low = min(n, math.MaxInt64-1) + 1
	case ">=":
		*low = max(n, 0)
	case "<":
		*high = max(n-1, -1)
	default:
		*high = n
	}
	return b
}
