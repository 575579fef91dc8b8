package exec

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/plan"
)

func (f *frame) evalCall(n *plan.Expr, s *slot, skip []bool) error {
	if k, args := fusedKernelFor(n); k.run != nil && f.noteOn(n).fusing.due() {
		top := f.top
		if ok, err := f.tryKernel(k, n, args, s, skip); ok || err != nil {
			return err
		}
		f.top = top
		f.noteOn(n).fusing.failed()
	}
	if ok, err := f.tryKernel(kernelFor(n), n, n.Args, s, skip); ok || err != nil {
		return err
	}
	if err := f.plainAll(s.args); err != nil {
		return err
	}
	return f.callEachRow(n, s)
}

// tryKernel evaluates args into s.args and the rows to leave out into s.done. It
// reports whether there is a kernel, and that has made the result of them.
func (f *frame) tryKernel(k kernel, n *plan.Expr, args []*plan.Expr, s *slot, skip []bool) (ok bool, err error) {
	clear(s.args)
	s.args, s.done = resize(s.args, len(args)), append(s.done[:0], skip...)
	strict := n.Kind == plan.In || !n.Func.SeesNulls
	for i, arg := range args {
		if s.args[i], err = f.evalAs(arg, skip, k.loose); err != nil {
			return false, err
		}
		if strict {
			skipNulls(s.done, s.args[i])
		}
	}
	if k.run == nil || k.loose && slices.ContainsFunc(s.args, isLongDecimal) {
		return false, nil
	}
	s.out.Reset(looseForm(n.Type.Held()))
	s.out.Nulls = append(s.out.Nulls, s.done...)
	setLen(&s.out, len(skip))
	if d := dictionaryToTest(s); d != nil && strict {
		return f.testDictionary(k, d, s)
	}
	return k.run(&s.out, s.args, &f.list), nil
}

// isLongDecimal reports of a loosened operand that it could not be.
func isLongDecimal(x operand) bool { return x.Type == batch.Decimal }

// callEachRow runs a function's scalar on the rows of s.args that are not s.done.
func (f *frame) callEachRow(n *plan.Expr, s *slot) error {
	// The arguments of several rows are loaded at once, a column at a time. Besides, a
	// Value that has only just been written field by field is slow to copy.
	const valuesAtOnce = 48
	f.call.TurnTo(n)
	rows, width := f.list.unskipped(s.done), len(s.args)
	atOnce := max(min(valuesAtOnce/max(width, 1), len(rows)), 1)
	s.values = resize(s.values, atOnce*width)
	for k, arg := range s.args {
		v := batch.Value{Type: arg.Type}
		if arg.mask == 0 {
			v = arg.at(0)
		}
		for j := range atOnce {
			s.values[j*width+k] = v
		}
	}
	s.out.Reset(n.Type.Held())
	s.out.Nulls = append(s.out.Nulls, s.done...)
	setLen(&s.out, len(s.done))
	for some := range slices.Chunk(rows, atOnce) {
		for k, arg := range s.args {
			if arg.mask != 0 {
				loadValues(s.values[k:], width, arg.Vector, some)
			}
		}
		if err := f.callRows(n, s, some); err != nil {
			return err
		}
	}
	if len(rows) < len(s.done) {
		end, ends := 0, s.out.Ends
		for i := range ends {
			end = max(end, ends[i])
			ends[i] = end
		}
	}
	return nil
}

// loadValues puts some rows into Values of the right type, which lie a stride apart.
func loadValues(values []batch.Value, stride int, x *batch.Vector, rows []int32) {
	storage := x.Type.Storage()
	for j, i := range rows {
		v := &values[j*stride]
		v.Null = x.Nulls[i]
		switch storage {
		case batch.InBytes:
			v.Bytes = x.Bytes(int(i))
		case batch.InInt:
			v.Int = x.Ints[i]
		case batch.InFloat:
			v.Float = x.Floats[i]
		case batch.InIntAndNanos:
			v.Int, v.Nanos = x.Ints[i], x.Nanos[i]
		}
	}
}

// callRows runs the scalar on the rows whose arguments are in s.values.
func (f *frame) callRows(n *plan.Expr, s *slot, rows []int32) error {
	out, width := &s.out, len(s.args)
	run, storage := n.Func.Run, out.Type.Storage()
	for j, i := range rows {
		v, err := run(&f.call, s.values[j*width:(j+1)*width:(j+1)*width])
		if err == nil && len(v.Bytes) > cap(out.Data)-len(out.Data) {
			err = f.growText(s, len(v.Bytes))
		}
		if err != nil {
			f.failedAt = int(i)
			return placed(err, int(n.Pos))
		}
		out.Nulls[i] = v.Null
		switch storage {
		case batch.InBytes:
			out.Data = append(out.Data, v.Bytes...)
			out.Ends[i] = len(out.Data)
		case batch.InInt:
			out.Ints[i] = v.Int
		case batch.InFloat:
			out.Floats[i] = v.Float
		case batch.InIntAndNanos:
			out.Ints[i], out.Nanos[i] = v.Int, v.Nanos
		}
	}
	return nil
}
