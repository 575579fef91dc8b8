package plan

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
)

// operation is a kind of expression whose meaning depends on the type of its operand.
type operation uint8

const (
	indifferent operation = iota
	division
	comparison
	castToTime
)

// MeansOtherwise returns an operation of a query whose meaning has changed with the types
// of its columns, so that the rows before would have been others. It is nil if there is none.
func MeansOtherwise(before, after *Query) *Expr {
	type place struct {
		pos int32
		operation
	}
	earlier := map[place]*Expr{}
	for _, e := range before.Root.Exprs() {
		e.Find(func(e *Expr) bool {
			if op := operationOf(e); op != indifferent && !e.onlyNull && !e.Args[0].onlyNull {
				earlier[place{e.Pos, op}] = e
			}
			return false
		})
	}
	for _, e := range after.Root.Exprs() {
		found := e.Find(func(e *Expr) bool {
			op := operationOf(e)
			was := earlier[place{e.Pos, op}]
			return was != nil && op.differs(was, e)
		})
		if found != nil {
			return found
		}
	}
	return nil
}

func operationOf(e *Expr) operation {
	switch {
	case e.IsCall("/"):
		return division
	case e.Kind == In, e.Kind == Call && (isComparison(e.Func.Name) || slices.Contains([]string{notDistinct, "nullif", "greatest", "least"}, e.Func.Name)):
		return comparison
	case e.isCast && e.Kind == Call && (e.Type.Is(batch.Date) || e.Type.Is(batch.Timestamp) || e.Type.Is(batch.Time)):
		return castToTime
	}
	return indifferent
}

func (op operation) differs(before, after *Expr) bool {
	was, is := before.Args[0].Type, after.Args[0].Type
	switch op {
	case division:
		return before.Type.Is(batch.Bigint) != after.Type.Is(batch.Bigint)
	case comparison:
		// Arithmetic rounds in a DOUBLE, and not in a DECIMAL.
		return was.Is(batch.Text) != is.Is(batch.Text) || was.Is(batch.Double) && is.Is(batch.Decimal) && after.Find(isArithmetic) != nil
	default:
		// Text keeps its own zone, which an instant has lost.
		return was.Is(batch.TimestampTZ) != is.Is(batch.TimestampTZ)
	}
}

func isArithmetic(e *Expr) bool {
	return e.IsCall("+") || e.IsCall("-") || e.IsCall("*") || e.IsCall("/")
}
