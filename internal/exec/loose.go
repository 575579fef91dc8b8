package exec

import (
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/decimal"
)

// Between nodes, two types may be in a loose form, which is quicker to compute with.
// It never leaves the package, and the methods of batch.Vector do not know it.
const (
	// scaled is a DECIMAL with its digits in Ints, and in Nanos how many of them
	// follow the point. That is at most decimal.SmallDigits.
	scaled batch.Type = 128 + iota
	// flagged is a BOOLEAN with a byte in Data for each row. It is never a constant.
	flagged
)

func storageOf(t batch.Type) batch.Storage {
	if t == scaled {
		return batch.InIntAndNanos
	}
	return t.Storage()
}

// setLen gives a vector n rows that mean nothing, with no text and no flag set, and leaves its Nulls alone.
func setLen(v *batch.Vector, n int) {
	switch storage := storageOf(v.Type); {
	case v.Type == flagged:
		v.Data = resize(v.Data, n)
		clear(v.Data)
	case storage == batch.InInt:
		v.Ints = resize(v.Ints, n)
	case storage == batch.InFloat:
		v.Floats = resize(v.Floats, n)
	case storage == batch.InIntAndNanos:
		v.Ints, v.Nanos = resize(v.Ints, n), resize(v.Nanos, n)
	default:
		v.Ends = resize(v.Ends, n)
		clear(v.Ends)
	}
}

// pushLike pushes a slot with a row for each of skip, which is NULL if skipped or if x is.
func (f *frame) pushLike(t batch.Type, x operand, skip []bool) *slot {
	s := f.push(t)
	s.out.Nulls = append(s.out.Nulls, skip...)
	skipNulls(s.out.Nulls, x)
	setLen(&s.out, len(skip))
	return s
}

// loosen returns x in its loose form, or as it is if it has none or a DECIMAL is too long.
func (f *frame) loosen(x operand, skip []bool) (operand, error) {
	var s *slot
	switch x.Type {
	case batch.Boolean:
		s = f.pushLike(flagged, x, skip)
		flags, ints := s.out.Data, x.Ints
		for i := range flags {
			flags[i] = byte(ints[i&x.mask] & 1)
		}
		x.mask = -1
	case batch.Decimal:
		if x.mask == 0 {
			skip = f.none[:1]
		}
		s = f.pushLike(scaled, x, skip)
		if !decimal.ParseRows(x.Data, x.Ends, f.list.unskipped(s.out.Nulls), s.out.Ints, s.out.Nanos) {
			f.top--
			return x, f.measure(s)
		}
	default:
		return x, nil
	}
	return operand{&s.out, x.mask}, f.measure(s)
}

// plain is the inverse of loosen.
func (f *frame) plain(x operand) (operand, error) {
	var s *slot
	switch x.Type {
	case flagged:
		s = f.pushLike(batch.Boolean, x, x.Nulls)
		ints := s.out.Ints[:len(x.Data)]
		for i, flag := range x.Data {
			ints[i] = int64(flag)
		}
	case scaled:
		s = f.pushLike(batch.Decimal, x, x.Nulls)
		for i, null := range x.Nulls {
			if !null {
				s.out.Data = x.number(i).Append(s.out.Data)
			}
			s.out.Ends[i] = len(s.out.Data)
		}
	default:
		return x, nil
	}
	return operand{&s.out, x.mask}, f.measure(s)
}

func (f *frame) plainAll(operands []operand) (err error) {
	for i := 0; i < len(operands) && err == nil; i++ {
		operands[i], err = f.plain(operands[i])
	}
	return err
}

// number returns row i of a BIGINT or of a DECIMAL in either form.
func (o operand) number(i int) decimal.Number {
	i &= o.mask
	switch o.Type {
	case scaled:
		return decimal.New(o.Ints[i], int(o.Nanos[i]))
	case batch.Bigint:
		return decimal.New(o.Ints[i], 0)
	}
	return decimal.Parse(o.Bytes(i))
}

func looseForm(t batch.Type) batch.Type {
	switch t {
	case batch.Decimal:
		return scaled
	case batch.Boolean:
		return flagged
	}
	return t
}
