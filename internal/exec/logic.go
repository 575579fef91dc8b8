package exec

import (
	"cmp"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/plan"
)

// filter adds to skip the rows for which a condition is not true. Nil keeps all.
func (f *frame) filter(condition *plan.Expr, skip []bool) error {
	if condition == nil {
		return nil
	}
	top := f.top
	result, err := f.evalAs(condition, skip, true)
	f.top = top
	if err != nil {
		return err
	}
	skipNulls(skip, result)
	orFlags(asBytes(skip), result.Data, 1)
	return nil
}

// evalLogic evaluates each term only for the rows that those before left open.
func (f *frame) evalLogic(n *plan.Expr, s *slot, skip []bool) error {
	// A term decides a row unless it is NULL or neutral.
	neutral := asByte(n.Kind == plan.And)
	s.out.Reset(flagged)
	s.done, s.out.Nulls = append(s.done[:0], skip...), append(s.out.Nulls, f.none[:len(skip)]...)
	done, top := asBytes(s.done), f.top
	for _, arg := range n.Args {
		f.top = top
		term, err := f.evalAs(arg, s.done, true)
		if err != nil {
			return err
		}
		skipNulls(s.out.Nulls, term)
		s.branch = append(s.branch[:0], term.Nulls...)
		orFlags(asBytes(s.branch), term.Data, neutral^1)
		orFlags(done, asBytes(s.branch), 1)
	}
	setLen(&s.out, len(skip))
	orFlags(s.out.Data, done, neutral)
	// What is decided is not NULL.
	orFlags(done, asBytes(s.out.Nulls), 1)
	clear(s.out.Nulls)
	orFlags(asBytes(s.out.Nulls), done, 1)
	return nil
}

// evalBranches evaluates the arguments of a CASE or COALESCE, each for its own rows.
// s.args gets those that some row takes, s.rows their rows, and s.ends where in
// s.rows those of each end.
func (f *frame) evalBranches(n *plan.Expr, s *slot, skip []bool, loose bool) error {
	s.done = append(s.done[:0], skip...)
	s.args, s.rows, s.ends = s.args[:0], s.rows[:0], s.ends[:0]
	for k := 0; k < len(n.Args); k++ {
		last := k == len(n.Args)-1
		s.branch = append(s.branch[:0], s.done...)
		if n.Kind == plan.Case && !last {
			if err := f.filter(n.Args[k], s.branch); err != nil {
				return err
			}
			k++
		}
		top := f.top
		x, err := f.evalAs(n.Args[k], s.branch, loose)
		if err != nil {
			return err
		}
		if n.Kind == plan.Coalesce && !last {
			skipNulls(s.branch, x)
		}
		if countUnset(s.branch) == 0 {
			f.top = top
			continue
		}
		s.rows = append(s.rows, f.list.unskipped(s.branch)...)
		s.args, s.ends = append(s.args, x), append(s.ends, len(s.rows))
		orFlags(asBytes(s.done), asBytes(s.branch), 1)
	}
	return nil
}

func (s *slot) rowsOfBranch(k int) []int32 {
	start, size := span(s.ends, k)
	return s.rows[start : start+size]
}

// evalChoice takes each row of a CASE or COALESCE from one of the arguments.
func (f *frame) evalChoice(n *plan.Expr, s *slot, skip []bool, loose bool) error {
	loose = loose && n.Type.Is(batch.Decimal)
	if err := f.evalBranches(n, s, skip, loose); err != nil {
		return err
	}
	out := &s.out
	if loose && !slices.ContainsFunc(s.args, isLongDecimal) {
		out.Type = scaled
	} else if err := f.plainAll(s.args); err != nil {
		return err
	}
	out.Nulls = append(out.Nulls, skip...)
	setLen(out, len(skip))
	for k, x := range s.args {
		rows := s.rowsOfBranch(k)
		if anySet(x.Nulls) {
			scatter(out.Nulls, x.Nulls, x.mask, rows)
		}
		switch storageOf(out.Type) {
		case batch.InInt:
			scatter(out.Ints, x.Ints, x.mask, rows)
		case batch.InFloat:
			scatter(out.Floats, x.Floats, x.mask, rows)
		case batch.InIntAndNanos:
			scatter(out.Ints, x.Ints, x.mask, rows)
			scatter(out.Nanos, x.Nanos, x.mask, rows)
		case batch.InBytes:
			for _, i := range rows {
				_, out.Ends[i] = span(x.Ends, int(i)&x.mask)
			}
		}
	}
	if storageOf(out.Type) == batch.InBytes {
		return f.chooseText(s)
	}
	return nil
}

// chooseText copies the text of the branches. s.out.Ends has the length of each row.
func (f *frame) chooseText(s *slot) error {
	size, ends := 0, s.out.Ends
	for i := range ends {
		size += ends[i]
		ends[i] = size
	}
	if err := f.makeRoom(s, size); err != nil {
		f.failedAt = 0
		return err
	}
	s.out.Data = s.out.Data[:size]
	for k, x := range s.args {
		for _, i := range s.rowsOfBranch(k) {
			copy(s.out.Bytes(int(i)), x.Bytes(int(i)&x.mask))
		}
	}
	return nil
}

func scatter[T any](dst, from []T, mask int, rows []int32) {
	for _, i := range rows {
		dst[i] = from[int(i)&mask]
	}
}

// choosesConstant reports a CASE that labels rows.
func choosesConstant(n *plan.Expr) bool {
	for k, arg := range n.Args {
		if (k%2 == 1 || k == len(n.Args)-1) && (arg.Kind != plan.Constant || !isShortText(arg)) {
			return false
		}
	}
	return n.Kind == plan.Case
}

// evalBranchTaken evaluates such a CASE with a class for each label.
func (f *frame) evalBranchTaken(n *plan.Expr) (coded, error) {
	labels, s := f.push(n.Type.Held()), f.push(batch.Unknown)
	defer func() { clear(s.args) }()
	if err := f.evalBranches(n, s, f.skip, false); err != nil {
		return coded{}, err
	}
	labels.rows = resize(labels.rows, len(f.skip))
	clear(labels.rows)
	for k, label := range s.args {
		labels.out.Append(label.at(0))
		for _, i := range s.rowsOfBranch(k) {
			labels.rows[i] = int32(k)
		}
	}
	return coded{operand: operand{&labels.out, -1}, classes: labels.rows, count: len(s.args)}, cmp.Or(f.measure(s), f.measure(labels))
}
