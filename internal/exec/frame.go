package exec

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/memory"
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
func (f *frame) eval(n *node, skip []bool) (_ operand, err error) {
	switch n.kind {
	case constantNode:
		return operand{n.value, 0}, nil
	case columnNode:
		return operand{&f.cols[n.index], -1}, nil
	}
	s := f.push(n)
	top := f.top
	switch n.kind {
	case callNode:
		err = f.evalCall(n, s, skip)
	case logicNode:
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

// evalAll evaluates nodes into results, which has their length.
func (f *frame) evalAll(nodes []*node, skip []bool, results []operand) (err error) {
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

func (f *frame) evalCall(n *node, s *slot, skip []bool) error {
	s.args = resize(s.args, len(n.args))
	if err := f.evalAll(n.args, skip, s.args); err != nil {
		return err
	}
	s.done = append(s.done[:0], skip...)
	if !n.seesNulls {
		for _, arg := range s.args {
			skipNulls(s.done, arg)
		}
	}
	if n.kernel != nil {
		if s.out.Nulls = append(s.out.Nulls, s.done...); n.kernel(&s.out, s.args) {
			return nil
		}
		s.out.Reset(n.typ)
	}
	f.call.TurnTo(n.use)
	s.values = resize(s.values, len(n.args))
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
		v, err := n.scalar(&f.call, s.values)
		if err == nil && len(v.Bytes) > 0 {
			err = f.makeRoom(s, len(v.Bytes))
		}
		if err != nil {
			f.failedAt = i
			return placed(err, n.pos)
		}
		s.out.Append(v)
	}
	return nil
}

// evalLogic evaluates each term only for the rows that those before left open.
func (f *frame) evalLogic(n *node, s *slot, skip []bool) error {
	var deciding int64
	if n.name == "or" {
		deciding = 1
	}
	s.done = append(s.done[:0], skip...)
	s.out.Nulls, s.out.Ints = append(s.out.Nulls, skip...), resize(s.out.Ints, len(skip))
	for i := range s.out.Ints {
		s.out.Ints[i] = 1 - deciding
	}
	top := f.top
	for _, arg := range n.args {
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
func (f *frame) evalChoice(n *node, s *slot, skip []bool) (err error) {
	s.done = append(s.done[:0], skip...)
	s.args, s.chosen = resize(s.args, len(n.args)), resize(s.chosen, len(skip))
	for k := 0; k < len(n.args); k++ {
		last := k == len(n.args)-1
		s.branch = append(s.branch[:0], s.done...)
		if n.kind == caseNode && !last {
			if err = f.filter(n.args[k], s.branch); err != nil {
				return err
			}
			k++
		}
		top := f.top
		if s.args[k], err = f.eval(n.args[k], s.branch); err != nil {
			return err
		}
		if n.kind == coalesceNode && !last {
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
func (f *frame) filter(condition *node, skip []bool) error {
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
