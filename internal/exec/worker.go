package exec

import (
	"errors"
	"math"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/plan"
)

// Worker runs a plan on one goroutine. It takes a batch in steps, of as many rows
// as keep the values of the plan's expressions small.
type Worker struct {
	plan    *Plan
	frame   *frame
	results []operand
	// stepRows is the most rows to try at once.
	stepRows int
	// A blocking plan fills groups, or without them rows.
	groups *groups
	rows   *collector
}

// NewWorker returns a worker for one goroutine.
func (p *Plan) NewWorker() *Worker {
	w := &Worker{plan: p, frame: newFrame(&p.env), results: make([]operand, len(p.outputs)), stepRows: math.MaxInt32}
	if p.query.Grouped {
		w.groups, w.frame.groupKeys = newGroups(p), len(p.query.GroupBy)
	}
	if p.Blocking {
		w.rows = newCollector(p)
	}
	return w
}

// Close gives the worker's memory back before its statement ends.
func (w *Worker) Close() {
	w.frame.meter.Note(0)
	if w.groups != nil {
		w.groups.meter.Note(0)
	}
	if w.rows != nil {
		w.rows.meter.Note(0)
	}
}

// step calls try for some of the rows from a row on, and returns how many. try
// must have changed nothing when it gives errTooManyRows.
func (w *Worker) step(in *batch.Batch, from int, try func(cols []batch.Vector, n int) error) (n int, err error) {
	for {
		n = min(w.stepRows, in.Len-from)
		cols := in.Cols
		if from > 0 {
			cols = make([]batch.Vector, len(in.Cols))
			for k := range cols {
				cols[k] = in.Cols[k].Slice(from, from+n)
			}
		}
		err = try(cols, n)
		if errors.Is(err, errTooManyRows) {
			w.stepRows = max(n/4, 1)
			w.frame.discard()
			continue
		}
		if n == w.stepRows && w.frame.peak < w.frame.stepBytes/4 {
			w.stepRows *= 2
		}
		w.frame.stop()
		return n, err
	}
}

// filter turns to n rows of cols, and has the frame skip those that fail the condition.
func (w *Worker) filter(condition *plan.Expr, cols []batch.Vector, n int) (passed int, err error) {
	f := w.frame
	f.start(cols, n)
	if condition == nil {
		return n, nil
	}
	err = f.filter(condition, f.skip)
	return countUnset(f.skip), err
}

// Step runs a streaming plan on the rows of a batch from one on, up to next. That is
// the batch's end, unless the result would be large.
//
// out is the caller's to keep, and may share vectors with in. rows has the input row
// of each row of out, or is nil if all of in passed. After an error in one row, out
// has the result of the rows before it.
func (w *Worker) Step(in *batch.Batch, from int) (out *batch.Batch, rows []int32, next int, err error) {
	n, err := w.step(in, from, func(cols []batch.Vector, n int) (err error) {
		out, rows, err = w.project(cols, n, in.Len)
		return err
	})
	for i := range rows {
		rows[i] += int32(from)
	}
	return out, rows, from + n, err
}

func (w *Worker) project(cols []batch.Vector, n, whole int) (out *batch.Batch, rows []int32, err error) {
	passed, failed := w.evalOutputs(cols, n)
	for failed != nil {
		// An earlier row may still fail, in an expression that was not reached.
		n, err = w.frame.failedAt, failed
		if n == 0 || errors.Is(err, errTooManyRows) {
			return batch.New(w.plan.Columns), []int32{}, err
		}
		passed, failed = w.evalOutputs(cols, n)
	}
	if passed < whole {
		rows = make([]int32, 0, passed)
		for i, skipped := range w.frame.skip {
			if !skipped {
				rows = append(rows, int32(i))
			}
		}
	}
	out = &batch.Batch{Len: passed, Cols: make([]batch.Vector, len(w.results))}
	for k, x := range w.results {
		switch {
		case rows != nil:
			out.Cols[k] = gather(x, rows)
		case w.plan.Passes[k] >= 0:
			out.Cols[k] = *x.Vector
		case x.mask == 0:
			out.Cols[k] = gather(x, make([]int32, passed))
		default:
			out.Cols[k] = gather(x, sequence(passed))
		}
	}
	clear(w.results)
	return out, rows, err
}

func (w *Worker) evalOutputs(cols []batch.Vector, n int) (passed int, err error) {
	if passed, err = w.filter(w.plan.query.Where, cols, n); err != nil {
		return 0, err
	}
	if err := w.frame.evalAll(w.plan.outputs, w.frame.skip, w.results); err != nil {
		return 0, err
	}
	return passed, w.frame.needCopies(w.results)
}

// Apply is Step for a whole batch at once. It fails if MaxMemory has no room for the result.
func (w *Worker) Apply(in *batch.Batch) (out *batch.Batch, rows []int32, err error) {
	out, rows, next, err := w.Step(in, 0)
	if next == in.Len || err != nil {
		return out, rows, err
	}
	meter := w.plan.env.Memory.Working(evaluating)
	defer meter.Note(0)
	parts, size := []*batch.Batch{out}, batch.Capacity(out.Cols)
	for next < in.Len && err == nil {
		// Joining the parts will take as much again.
		if err = meter.Set(2 * size); err != nil {
			return batch.New(w.plan.Columns), []int32{}, err
		}
		var picked []int32
		out, picked, next, err = w.Step(in, next)
		parts, rows, size = append(parts, out), append(rows, picked...), size+batch.Capacity(out.Cols)
	}
	return join(w.plan.Columns, parts), rows, err
}

func join(columns []batch.Column, parts []*batch.Batch) *batch.Batch {
	out := batch.New(columns)
	for k := range out.Cols {
		size := 0
		for _, part := range parts {
			size += len(part.Cols[k].Data)
		}
		out.Cols[k].Data = make([]byte, 0, size)
	}
	for _, part := range parts {
		out.AppendBatch(part)
	}
	return out
}

// Consume adds a batch to a blocking plan's state, and keeps no reference to it.
// passed counts the rows that survived WHERE.
func (w *Worker) Consume(in *batch.Batch) (passed int, err error) {
	if w.groups != nil {
		return w.addRows(in, w.plan.query.Where, w.groups.add)
	}
	return w.addRows(in, w.plan.query.Where, w.rows.add)
}

// addRows has add take the rows of a batch that meet a condition.
func (w *Worker) addRows(in *batch.Batch, condition *plan.Expr, add func(*frame) error) (passed int, err error) {
	try := func(cols []batch.Vector, n int) error {
		count, err := w.filter(condition, cols, n)
		if err == nil && count > 0 {
			err = add(w.frame)
		}
		if err == nil {
			passed += count
		}
		return err
	}
	for from, n := 0, 0; from < in.Len && err == nil; from += n {
		n, err = w.step(in, from, try)
		w.plan.env.Memory.Tidy()
	}
	return passed, err
}

var grouping = &memory.Use{
	For:  "to group or sort its rows",
	Hint: "raise MaxMemory, or add WITH (Executor = Analytics), which spills to disk",
}
