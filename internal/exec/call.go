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
	for i, arg := range args {
		if s.args[i], err = f.evalAs(arg, skip, k.loose); err != nil {
			return false, err
		}
		if n.Kind == plan.In || !n.Func.SeesNulls {
			skipNulls(s.done, s.args[i])
		}
	}
	if k.run == nil || k.loose && slices.ContainsFunc(s.args, isLongDecimal) {
		return false, nil
	}
	s.out.Reset(looseForm(n.Type.Held()))
	s.out.Nulls = append(s.out.Nulls, s.done...)
	setLen(&s.out, len(skip))
	return k.run(&s.out, s.args, &f.list), nil
}

// isLongDecimal reports of a loosened operand that it could not be.
func isLongDecimal(x operand) bool { return x.Type == batch.Decimal }

// callEachRow runs a function's scalar on the rows of s.args that are not s.done.
func (f *frame) callEachRow(n *plan.Expr, s *slot) error {
	f.call.TurnTo(n)
	s.values = resize(s.values, len(s.args))
	values, out := s.values, &s.out
	varying := make([]int, 0, 4)
	for j, arg := range s.args {
		values[j] = batch.Value{Type: arg.Type}
		if arg.mask == 0 {
			values[j] = arg.at(0)
		} else {
			varying = append(varying, j)
		}
	}
	out.Reset(n.Type.Held())
	out.Nulls = append(out.Nulls, s.done...)
	setLen(out, len(s.done))
	run, storage := n.Func.Run, out.Type.Storage()
	rows := f.list.unskipped(s.done)
	for _, i := range rows {
		for _, j := range varying {
			x, v := s.args[j].Vector, &values[j]
			v.Null = x.Nulls[i]
			switch x.Type.Storage() {
			case batch.InBytes:
				v.Bytes = x.Bytes(int(i))
			case batch.InInt:
				v.Int = x.Ints[i]
			case batch.InFloat:
				v.Float = x.Floats[i]
			default:
				v.Int, v.Nanos = x.Ints[i], x.Nanos[i]
			}
		}
		v, err := run(&f.call, values)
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
		default:
			out.Ints[i], out.Nanos[i] = v.Int, v.Nanos
		}
	}
	if len(rows) < len(s.done) {
		end := 0
		for i := range out.Ends {
			end = max(end, out.Ends[i])
			out.Ends[i] = end
		}
	}
	return nil
}
