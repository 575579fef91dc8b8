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
	notes     map[*plan.Expr]*note
	// While a node is evaluated by class, sourceRows stands for source.
	source     *plan.Expr
	sourceRows operand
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

// eval leaves a computed result on the stack.
func (f *frame) eval(n *plan.Expr, skip []bool) (operand, error) { return f.evalAs(n, skip, false) }

// evalAs is eval with a choice of the result's form.
func (f *frame) evalAs(n *plan.Expr, skip []bool, loose bool) (operand, error) {
	byClass, err := f.evalByClass(n, skip, loose)
	if err != nil {
		return operand{}, err
	}
	if byClass.classes != nil {
		return f.expand(byClass)
	}
	x, err := f.evalNode(n, skip, loose)
	switch {
	case err != nil:
		return x, err
	case loose:
		return f.loosen(x, skip)
	}
	return f.plain(x)
}

// evalNode gives either form, and the loose one where that is wanted and easy.
func (f *frame) evalNode(n *plan.Expr, skip []bool, loose bool) (_ operand, err error) {
	if f.source != nil && n.Equal(f.source) {
		return f.sourceRows, nil
	}
	switch n.Kind {
	case plan.ColumnRef:
		return operand{&f.cols[n.Column.Slot], -1}, nil
	case plan.GroupKey:
		return operand{&f.cols[n.Index], -1}, nil
	case plan.Aggregate:
		return operand{&f.cols[f.groupKeys+int(n.Index)], -1}, nil
	case plan.Constant:
		return f.push(batch.Unknown).constant.of(n.Value), nil
	case plan.Let:
		return f.evalLet(n, skip)
	case plan.LetValue:
		return f.lets[n.Index], nil
	}
	s := f.push(n.Type.Held())
	top := f.top
	switch n.Kind {
	case plan.Call, plan.In:
		err = f.evalCall(n, s, skip)
	case plan.And, plan.Or:
		err = f.evalLogic(n, s, skip)
	default:
		err = f.evalChoice(n, s, skip, loose)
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

// placed gives an error a position in the SQL, if it has none.
func placed(err error, pos int) error {
	e := sqlerr.From(err, sqlerr.Internal)
	if e.Position == 0 {
		return e.At(pos)
	}
	return e
}
