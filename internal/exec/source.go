package exec

import (
	"time"
	"unsafe"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/plan"
)

// note is what a frame knows of a node.
type note struct {
	// source is the one input that the node's value follows from, or nil. If it is a
	// time, of which the node tells apart only whole grains of seconds on the clocks of
	// a zone, grain is set.
	source *plan.Expr
	grain  int64
	zone   *time.Location
	// costly says that a row takes longer to compute than to classify.
	costly bool

	classifying, fusing backoff
}

// noteBytes includes the entry in the map.
const noteBytes = int64(unsafe.Sizeof(note{})) + 40

func (f *frame) noteOn(n *plan.Expr) *note {
	if known := f.notes[n]; known != nil {
		return known
	}
	made := f.findSource(n)
	if f.notes == nil {
		f.notes = map[*plan.Expr]*note{}
	}
	f.notes[n] = &made
	return &made
}

func (f *frame) findSource(n *plan.Expr) (found note) {
	isCall := n.Kind == plan.Call || n.Kind == plan.In
	switch {
	case n.Kind == plan.ColumnRef:
		return note{source: n}
	case n.Volatile(), !isCall && n.Kind != plan.And && n.Kind != plan.Or && n.Kind != plan.Case && n.Kind != plan.Coalesce:
		return note{}
	}
	if timed := f.findTime(n); timed.source != nil {
		return timed
	}
	for _, arg := range n.Args {
		if arg.Kind == plan.Constant {
			continue
		}
		of := f.noteOn(arg)
		switch {
		case of.source == nil:
			return note{}
		case !isCall && of.source.Kind != plan.ColumnRef:
			return note{} // the node may shield rows from it
		case found.source == nil:
			found = note{source: of.source, grain: of.grain, zone: of.zone}
		case !found.source.Equal(of.source):
			return note{}
		case found.zone != of.zone || found.grain == 0 || of.grain == 0:
			found.grain = 0
		default:
			found.grain = function.CommonGrain(found.grain, of.grain)
		}
		found.costly = found.costly || of.costly
	}
	found.costly = found.costly || isCostly(n)
	return found
}

func isCostly(n *plan.Expr) bool {
	switch n.Kind {
	case plan.Call:
		switch n.Func.Name {
		case "ilike", "lower", "upper":
			return true
		case "/":
			return false // a fused kernel mostly takes that of DECIMALs
		}
		return kernelFor(n).run == nil
	case plan.In:
		return n.Args[0].Type.Held().Storage() != batch.InInt
	}
	return comparesAsBytes(n.Type.Held())
}

// findTime returns the note of a call that looks at a time coarsely.
func (f *frame) findTime(n *plan.Expr) note {
	if n.Kind != plan.Call {
		return note{}
	}
	var source *plan.Expr
	constants := make([]batch.Value, len(n.Args))
	for i, arg := range n.Args {
		switch {
		case arg.Kind == plan.Constant && !arg.IsNull() && isShortText(arg):
			constants[i] = *arg.Value
		case source == nil && arg.Type.Held().Storage() == batch.InIntAndNanos:
			source, constants[i] = arg, batch.NullOf(arg.Type.Base)
		default:
			return note{}
		}
	}
	if source == nil {
		return note{}
	}
	grain, zone := function.Grain(n.Func, constants, f.call.Zone)
	if grain == 0 {
		return note{}
	}
	if source.IsCall("timezone") && source.Type.Is(batch.Timestamp) && source.Args[0].Kind == plan.Constant {
		if named, err := batch.LoadZone(string(source.Args[0].Value.Bytes)); err == nil {
			source, zone = source.Args[1], named
		}
	}
	return note{source: source, grain: grain, zone: zone, costly: true}
}

// evalByClass evaluates a node once for each class of its source, if there are few.
// Otherwise the result has no classes, and means nothing.
func (f *frame) evalByClass(n *plan.Expr, skip []bool, loose bool) (result coded, err error) {
	if f.source != nil || len(skip) < minClassified || len(n.Args) == 0 || n.Kind == plan.Aggregate {
		return result, nil
	}
	note := f.noteOn(n)
	if note.source == nil || !note.costly || countUnset(skip) < minClassified || !note.classifying.due() {
		return result, nil
	}
	top := f.top
	s := f.push(batch.Unknown)
	x, err := f.eval(note.source, skip)
	if err != nil {
		return result, err
	}
	s.rows = resize(s.rows, len(skip))
	firsts := f.classifySource(note, x, f.list.unskipped(skip), s.rows)
	if err := f.measure(s); err != nil || firsts == nil {
		f.top = top
		note.classifying.failed()
		return result, err
	}
	if f.sourceRows, err = f.pick(coded{operand: x}, firsts); err != nil {
		return result, err
	}
	f.source = note.source
	result.operand, err = f.evalAs(n, f.none[:len(firsts)], loose)
	f.source = nil
	if err != nil {
		f.failedAt = int(firsts[min(f.failedAt, len(firsts)-1)])
	}
	result.classes, result.count = s.rows, len(firsts)
	return result, err
}

func (f *frame) classifySource(note *note, x operand, rows, classes []int32) (firsts []int32) {
	grain, zoned := note.grain, note.zone != nil && note.zone != time.UTC
	if grain > 0 && zoned {
		const hour = 3600
		_, offset := time.Unix(x.Ints[int(rows[0])&x.mask], 0).In(note.zone).Zone()
		grain = function.CommonGrain(function.CommonGrain(grain, hour), int64(offset))
	}
	firsts = f.classify([]coded{{operand: x, grain: grain}}, rows, classes, len(rows)/2)
	for j := 0; grain > 0 && j < len(firsts); j++ {
		i := int(firsts[j]) & x.mask
		if !x.Nulls[i] && (!function.IsOrdinaryTime(x.Ints[i]) || zoned && !keepsGrain(note.zone, x.Ints[i], grain)) {
			return nil
		}
	}
	return firsts
}

// keepsGrain reports whether the grain that a time is in is also one on a zone's clocks.
func keepsGrain(zone *time.Location, t, grain int64) bool {
	start := startOfGrain(t, grain)
	name, offset := time.Unix(start, 0).In(zone).Zone()
	lastName, lastOffset := time.Unix(start+grain-1, 0).In(zone).Zone()
	return name == lastName && offset == lastOffset && int64(offset)%grain == 0
}
