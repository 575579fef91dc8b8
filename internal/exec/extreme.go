package exec

import (
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/decimal"
	"github.com/kafkasql/kafkasql/internal/function"
)

// keeper keeps each group's least or greatest value, and of equal ones the last. One of
// Unknown type is none yet. A DECIMAL is text, and if it came scaled also has that form
// in Int and Nanos, and a Float of 1.
type keeper struct {
	states[batch.Value]
	sign int
	text []byte
}

func keeping(sign int) func(batch.Type) accumulator {
	return func(batch.Type) accumulator { return &keeper{sign: sign} }
}

func (a *keeper) include(id int32, v batch.Value) {
	if best := &a.of[id]; best.Type == batch.Unknown || batch.Compare(v, *best) != -a.sign {
		v.Bytes = append(best.Bytes[:0], v.Bytes...)
		a.bytes += cap(v.Bytes) - cap(best.Bytes)
		*best = v
	}
}

// add passes over most rows without making a Value of them.
func (a *keeper) add(x operand, rows, ids []int32) error {
	worse := byte(1 - a.sign) // as order gives it
	switch storage := x.Type.Storage(); {
	case x.Type == scaled:
		a.addScaled(x, rows, ids, worse)
	case storage == batch.InInt, storage == batch.InIntAndNanos:
		a.addInts(x, rows, ids)
	case storage == batch.InFloat:
		sign := float64(a.sign)
		for _, i := range rows {
			if best := &a.of[ids[i]]; best.Type != batch.Unknown && sign*x.Floats[int(i)&x.mask] < sign*best.Float {
				continue
			}
			a.include(ids[i], x.at(int(i)))
		}
	default:
		for _, i := range rows {
			a.include(ids[i], x.at(int(i)))
		}
	}
	return nil
}

// addInts also takes timestamps, of which each may well be later than the last.
func (a *keeper) addInts(x operand, rows, ids []int32) {
	// With its bits flipped, the least is the greatest.
	flip, hasNanos := int64(a.sign>>1), x.Type.Storage() == batch.InIntAndNanos
	for _, i := range rows {
		best, n := &a.of[ids[i]], x.Ints[int(i)&x.mask]
		if best.Type != batch.Unknown && n^flip < best.Int^flip {
			continue
		}
		var nanos int32
		if hasNanos {
			nanos = x.Nanos[int(i)&x.mask]
		}
		if best.Type == batch.Unknown || n != best.Int || int64(nanos)^flip > int64(best.Nanos)^flip {
			best.Type, best.Int, best.Nanos = x.Type, n, nanos
		}
	}
}

func (a *keeper) addScaled(x operand, rows, ids []int32, worse byte) {
	for _, i := range rows {
		best, digits, scale := &a.of[ids[i]], x.Ints[int(i)&x.mask], x.Nanos[int(i)&x.mask]
		both := max(scale, best.Nanos)
		n, okN := decimal.ScaleUp(digits, both-scale)
		m, okM := decimal.ScaleUp(best.Int, both-best.Nanos)
		if best.Float == 1 && okN && okM && (order(n, m) == worse || n == m && scale == best.Nanos) {
			continue
		}
		a.text = x.number(int(i)).Append(a.text[:0])
		a.include(ids[i], batch.Value{Type: batch.Decimal, Bytes: a.text, Int: digits, Nanos: scale, Float: 1})
	}
}

func (a *keeper) merge(state any, ids []int32) error {
	for g, v := range state.([]batch.Value) {
		if v.Type != batch.Unknown {
			a.include(ids[g], v)
		}
	}
	return nil
}

func (a *keeper) result(_ *function.Call, group int) (batch.Value, error) {
	v := a.of[group]
	v.Null = v.Type == batch.Unknown
	return v, nil
}
