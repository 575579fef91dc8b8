package exec

import (
	"errors"
	"sync"
	"unsafe"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/plan"
)

// errTooManyRows stops a step whose values are too large. It is tried again with fewer rows.
var errTooManyRows = errors.New("too many rows for one step")

var evaluating = &memory.Use{For: "for the values of its expressions", Hint: "make them shorter, or raise MaxMemory"}

// scratch is the memory of one step. Frames borrow it, so that a statement with
// thousands of plans, or an idle one, holds none.
type scratch struct {
	// slots is a stack. A node's result stays on it until its parent is done with it.
	slots        []*slot
	top, highest int
	none, skip   []bool
	text         []byte // for function.Call
	// These are for one use at a time.
	list       rowList
	classifier *classifier
	classes    []int32
	codes      []int32
	// vectorBytes is what the slots' vectors take, and so would be less with fewer rows.
	vectorBytes int64
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// slot is the memory of the node that is being evaluated at one height of the stack.
type slot struct {
	out          batch.Vector
	constant     oneRow
	args         []operand
	values       []batch.Value
	done, branch []bool
	rows         []int32
	ends         []int
	size         int64 // its part of vectorBytes
}

// oneRow is the vector of a constant. It points to the constant's text, which may be long.
type oneRow struct {
	vector batch.Vector
	null   [1]bool
	ints   [1]int64
	nanos  [1]int32
	floats [1]float64
	ends   [1]int
}

func (r *oneRow) of(v *batch.Value) operand {
	r.null[0], r.ints[0], r.nanos[0], r.floats[0], r.ends[0] = v.Null, v.Int, v.Nanos, v.Float, len(v.Bytes)
	r.vector = batch.Vector{Type: v.Type, Nulls: r.null[:], Ints: r.ints[:], Nanos: r.nanos[:], Floats: r.floats[:], Ends: r.ends[:], Data: v.Bytes}
	return operand{&r.vector, 0}
}

const slotBytes = int64(unsafe.Sizeof(slot{}))

func newFrame(env *plan.Env) *frame {
	f := &frame{meter: env.Memory.Working(evaluating), stepBytes: 4 * int64(env.Memory.BatchBytes())}
	f.tight = env.Memory.Tight()
	f.call = function.Call{Now: env.Now, Zone: env.Zone, Ask: f.need}
	return f
}

// start begins a step over the first n rows of cols, of which f.skip skips none.
func (f *frame) start(cols []batch.Vector, n int) {
	if f.scratch == nil {
		f.scratch = scratches.Get().(*scratch)
		if f.oversized() || f.tooCostly() {
			f.discard()
		}
		f.call.Lend(f.text)
	}
	f.cols, f.top, f.failedAt, f.peak = cols, 0, 0, 0
	f.none = resize(f.none, n)
	f.skip = append(f.skip[:0], f.none...)
}

// stop ends a step, and with it the results of its nodes.
func (f *frame) stop() {
	f.text = f.call.Lend(nil)
	f.lastBytes = f.vectorBytes
	for _, s := range f.slots[:f.highest] {
		s.constant.vector.Data = nil
	}
	f.highest = 0
	if !f.oversized() {
		scratches.Put(f.scratch)
	}
	f.scratch, f.cols, f.sourceRows = nil, nil, operand{}
	f.meter.Note(f.call.Held())
}

func (f *frame) oversized() bool { return f.vectorBytes+int64(cap(f.text)) > f.stepBytes }

// tooCostly reports that memory is scarce and the scratch has the vectors of a larger
// statement. A small one, such as a catalog query, would have to wait to pay for them.
func (f *frame) tooCostly() bool {
	const slack = 256 << 10
	return f.tight && f.vectorBytes > 2*f.lastBytes+slack
}

// discard lets go of vectors that were made for more rows.
func (f *frame) discard() { *f.scratch = scratch{} }

func (f *frame) push(t batch.Type) *slot {
	if f.top == len(f.slots) {
		f.slots = append(f.slots, &slot{})
	}
	s := f.slots[f.top]
	f.top++
	f.highest = max(f.highest, f.top)
	s.out.Reset(t)
	return s
}

// measure counts the memory that a slot has come to hold.
func (f *frame) measure(s *slot) error {
	size := s.out.Capacity() + int64(cap(s.done)+cap(s.branch)) + memory.SizeOf(s.rows) + memory.SizeOf(s.ends)
	f.vectorBytes, s.size = f.vectorBytes+size-s.size, size
	return f.need(0)
}

// need asks for room for so many bytes on top of what the step holds. One row may
// take all that the statement has, and several only stepBytes.
func (f *frame) need(more int64) error {
	// Less than this is not worth a word with the account.
	const small = 64 << 10
	size := f.vectorBytes + more
	f.peak = max(f.peak, size)
	if size > f.stepBytes && len(f.none) > 1 {
		return errTooManyRows
	}
	size += f.call.Held() + int64(len(f.slots))*slotBytes + int64(len(f.notes))*noteBytes
	if f.classifier != nil && len(f.none) >= minClassified {
		size += int64(unsafe.Sizeof(classifier{}))
	}
	if size <= f.meter.Size()+small {
		return nil
	}
	return f.meter.Set(size)
}

// makeRoom has a slot's result ready for so many more bytes of text.
func (f *frame) makeRoom(s *slot, more int) error {
	if len(s.out.Data)+more <= cap(s.out.Data) {
		return nil
	}
	return f.growText(s, more)
}

func (f *frame) growText(s *slot, more int) error {
	room := max(len(s.out.Data)+more, 2*len(s.out.Data))
	if err := f.need(int64(room)); err != nil {
		return err
	}
	s.out.Data = append(make([]byte, 0, room), s.out.Data...)
	return nil
}

// needCopies asks for room to copy the results for all of the step's rows. A
// constant or a column may be selected a thousand times, and so far cost nothing.
func (f *frame) needCopies(results ...[]operand) error {
	var size int64
	for _, operands := range results {
		for _, x := range operands {
			size += x.size(len(f.none))
		}
	}
	return f.need(size)
}
