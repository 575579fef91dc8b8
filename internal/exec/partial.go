package exec

import (
	"unsafe"

	"github.com/kafkasql/kafkasql/internal/batch"
)

// Partial is what a blocking plan has made of some rows. It never changes, and
// belongs to no statement, so any number of workers may add it at once.
type Partial struct {
	// A grouped plan has count groups, with their keys and a state for each aggregate.
	count  int
	keys   []batch.Vector
	states []any
	// Any other has the rows that may be in the result.
	rows pile
	size int64
}

// Size returns the bytes that the partial keeps from the collector.
func (p *Partial) Size() int64 { return int64(unsafe.Sizeof(*p)) + p.size }

// Entries counts what TakePartial would return: groups or rows, and the values
// of DISTINCT aggregates.
func (w *Worker) Entries() int {
	if w.groups == nil {
		return min(w.rows.set.len(), w.rows.want)
	}
	entries := w.groups.table.count
	for _, state := range w.groups.states {
		if distinct, ok := state.(*distinctValues); ok {
			entries += distinct.seen.count
		}
	}
	return entries
}

// TakePartial returns the state of all that a blocking plan's worker has consumed or
// added, none of which may have failed, and leaves the worker empty. Groups are as
// before HAVING. The partial is on no account.
func (w *Worker) TakePartial() *Partial {
	if w.groups == nil {
		return w.rows.take()
	}
	return w.groups.take()
}

// AddPartial is Consume for the rows that p was made of. p's plan must have the same
// GroupBy and Aggregates or, without groups, the same outputs, OrderBy, Distinct and
// sum of Limit and Offset.
func (w *Worker) AddPartial(p *Partial) error {
	defer w.plan.env.Memory.Tidy()
	if w.groups == nil {
		return w.rows.merge(p.rows.len(), p.rows.get)
	}
	return w.groups.merge(p)
}
