package exec

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// operand is a vector, or a constant that stands for every row.
type operand struct {
	*batch.Vector
	mask int // row i is at i&mask
}

func (o operand) at(i int) batch.Value { return o.Value(i & o.mask) }
func (o operand) null(i int) bool      { return o.Nulls[i&o.mask] }
func (o operand) holds(i int) bool     { return !o.null(i) && o.Ints[i&o.mask] != 0 }

// size returns the bytes of the first n rows.
func (o operand) size(n int) int64 {
	size := int64(n) * batch.CellBytes
	switch {
	case n == 0 || o.Type.Storage() != batch.InBytes:
		return size
	case o.mask == 0:
		return size + int64(n)*int64(len(o.Data))
	}
	return size + int64(o.Ends[n-1])
}

// load puts row i into a Value of the right type, which is quicker than making one.
func (o *operand) load(i int, v *batch.Value) {
	switch o.Type.Storage() {
	case batch.InInt:
		v.Int = o.Ints[i]
	case batch.InFloat:
		v.Float = o.Floats[i]
	case batch.InIntAndNanos:
		v.Int, v.Nanos = o.Ints[i], o.Nanos[i]
	case batch.InBytes:
		v.Bytes = o.Bytes(i)
	}
}

// frame evaluates nodes over one batch at a time, on one goroutine.
//
// Every evaluation has a skip list with an entry for each row. A skipped row is not
// computed, so it raises no error, and its result means nothing. That is how WHERE,
// CASE, AND and OR shield rows without copying the rest.
type frame struct {
	*scratch // nil between steps
	cols     []batch.Vector
	call     function.Call
	// groupKeys counts the vectors before those of the aggregates, when cols are groups.
	groupKeys int
	lets      map[int32]operand
	// failedAt is the row of the latest error.
	failedAt int

	meter memory.Meter
	// stepBytes bounds the vectors of a step of several rows, and peak is the most
	// that this one has asked for.
	stepBytes, peak int64
	// tight is set if memory was scarce at the start. lastBytes is the last step's vectorBytes.
	tight     bool
	lastBytes int64
}

func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// eval leaves a computed result on top of the stack.
func (f *frame) eval(n *plan.Expr, skip []bool) (_ operand, err error) {
	switch n.Kind {
	case plan.ColumnRef:
		return operand{&f.cols[n.Column.Slot], -1}, nil
	case plan.GroupKey:
		return operand{&f.cols[n.Index], -1}, nil
	case plan.Aggregate:
		return operand{&f.cols[f.groupKeys+int(n.Index)], -1}, nil
	case plan.Constant:
		return f.push(n).constant.of(n.Value), nil
	case plan.Let:
		return f.evalLet(n, skip)
	case plan.LetValue:
		return f.lets[n.Index], nil
	}
	s := f.push(n)
	top := f.top
	switch n.Kind {
	case plan.Call, plan.In:
		err = f.evalCall(n, s, skip)
	case plan.And, plan.Or:
		err = f.evalLogic(n, s, skip)
	default:
		err = f.evalChoice(n, s, skip)
	}
	f.top = top
	clear(s.args)
	clear(s.values)
	if err == nil {
		err = f.measure(s)
	}
	return operand{&s.out, -1}, err
}

// evalLet leaves the value on the stack, under the result.
func (f *frame) evalLet(n *plan.Expr, skip []bool) (operand, error) {
	value, err := f.eval(n.Args[0], skip)
	if err != nil {
		return value, err
	}
	if f.lets == nil {
		f.lets = map[int32]operand{}
	}
	f.lets[n.Index] = value
	defer delete(f.lets, n.Index)
	return f.eval(n.Args[1], skip)
}

// evalAll evaluates nodes into results, which has their length.
func (f *frame) evalAll(nodes []*plan.Expr, skip []bool, results []operand) (err error) {
	for i, n := range nodes {
		if results[i], err = f.eval(n, skip); err != nil {
			return err
		}
	}
	return nil
}

// skipNulls also skips the rows in which x is NULL.
func skipNulls(skip []bool, x operand) {
	if !slices.Contains(x.Nulls, true) {
		return
	}
	for i := range skip {
		skip[i] = skip[i] || x.null(i)
	}
}

func (f *frame) evalCall(n *plan.Expr, s *slot, skip []bool) error {
	s.args = resize(s.args, len(n.Args))
	if err := f.evalAll(n.Args, skip, s.args); err != nil {
		return err
	}
	s.done = append(s.done[:0], skip...)
	if n.Kind == plan.In || !n.Func.SeesNulls {
		for _, arg := range s.args {
			skipNulls(s.done, arg)
		}
	}
	if whole := kernelFor(n); whole != nil {
		s.out.Nulls = append(s.out.Nulls, s.done...)
		if whole(&s.out, s.args) {
			return nil
		}
		s.out.Reset(n.Type.Held())
	}
	f.call.TurnTo(n)
	s.values = resize(s.values, len(n.Args))
	for j, arg := range s.args {
		s.values[j] = batch.Value{Type: arg.Type}
		if arg.mask == 0 {
			s.values[j] = arg.at(0)
		}
	}
	for i, skipped := range s.done {
		if skipped {
			s.out.AppendNull()
			continue
		}
		for j := range s.args {
			if arg := &s.args[j]; arg.mask != 0 {
				s.values[j].Null = arg.Nulls[i]
				arg.load(i, &s.values[j])
			}
		}
		v, err := n.Func.Run(&f.call, s.values)
		if err == nil && len(v.Bytes) > 0 {
			err = f.makeRoom(s, len(v.Bytes))
		}
		if err != nil {
			f.failedAt = i
			return placed(err, int(n.Pos))
		}
		s.out.Append(v)
	}
	return nil
}

// evalLogic evaluates each term only for the rows that those before left open.
func (f *frame) evalLogic(n *plan.Expr, s *slot, skip []bool) error {
	var deciding int64
	if n.Kind == plan.Or {
		deciding = 1
	}
	s.done = append(s.done[:0], skip...)
	s.out.Nulls, s.out.Ints = append(s.out.Nulls, skip...), resize(s.out.Ints, len(skip))
	for i := range s.out.Ints {
		s.out.Ints[i] = 1 - deciding
	}
	top := f.top
	for _, arg := range n.Args {
		f.top = top
		term, err := f.eval(arg, s.done)
		if err != nil {
			return err
		}
		for i, done := range s.done {
			switch {
			case done:
			case term.null(i):
				s.out.Nulls[i] = true
			case term.Ints[i&term.mask] == deciding:
				s.out.Nulls[i], s.out.Ints[i], s.done[i] = false, deciding, true
			}
		}
	}
	return nil
}

// evalChoice takes each row of a CASE or COALESCE from one of the arguments.
func (f *frame) evalChoice(n *plan.Expr, s *slot, skip []bool) (err error) {
	s.done = append(s.done[:0], skip...)
	s.args, s.chosen = resize(s.args, len(n.Args)), resize(s.chosen, len(skip))
	for k := 0; k < len(n.Args); k++ {
		last := k == len(n.Args)-1
		s.branch = append(s.branch[:0], s.done...)
		if n.Kind == plan.Case && !last {
			if err = f.filter(n.Args[k], s.branch); err != nil {
				return err
			}
			k++
		}
		top := f.top
		if s.args[k], err = f.eval(n.Args[k], s.branch); err != nil {
			return err
		}
		if n.Kind == plan.Coalesce && !last {
			skipNulls(s.branch, s.args[k])
		}
		if !slices.Contains(s.branch, false) {
			f.top = top
			continue
		}
		for i, skipped := range s.branch {
			if !skipped {
				s.chosen[i], s.done[i] = int32(k), true
			}
		}
	}
	for i, skipped := range skip {
		if skipped {
			s.out.AppendNull()
			continue
		}
		v := s.args[s.chosen[i]].at(i)
		if err := f.makeRoom(s, len(v.Bytes)); err != nil {
			f.failedAt = i
			return err
		}
		s.out.Append(v)
	}
	return nil
}

// filter adds to skip the rows for which a condition is not true. Nil keeps all.
func (f *frame) filter(condition *plan.Expr, skip []bool) error {
	if condition == nil {
		return nil
	}
	top := f.top
	result, err := f.eval(condition, skip)
	f.top = top
	if err != nil {
		return err
	}
	skipNulls(skip, result)
	for i, skipped := range skip {
		fails := result.Ints[i&result.mask] == 0
		skip[i] = skipped || fails
	}
	return nil
}

// placed gives an error a position in the SQL, if it has none.
func placed(err error, pos int) error {
	e := sqlerr.From(err, sqlerr.Internal)
	if e.Position == 0 {
		e.Position = pos
	}
	return e
}
