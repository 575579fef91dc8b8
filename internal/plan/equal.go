package plan

import (
	"bytes"
	"hash/maphash"
	"math"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
)

// Equal reports whether two expressions always have the same value. Either may be nil.
func (e *Expr) Equal(o *Expr) bool { return e == o || e.alike(o, false) && !e.volatile }

// alike is Equal for expressions that may be volatile. With byWords they are of one
// scope, and so their subqueries are alike if they have the same words.
func (e *Expr) alike(o *Expr, byWords bool) bool {
	switch {
	case e == o:
		return true
	case e == nil || o == nil || e.hash != o.hash || e.Kind != o.Kind || e.Type.Plain() != o.Type.Plain():
		return false
	}
	switch e.Kind {
	case Constant:
		return sameValue(*e.Value, *o.Value)
	case ColumnRef:
		return e.Column == o.Column
	case LetValue:
		return e.Index == o.Index
	case GroupKey:
		return e.More.Key == o.More.Key
	case Call:
		if e.Func.Name != o.Func.Name {
			return false
		}
	}
	if a, b := e.Query(), o.Query(); a != b && (!byWords || a.words() != b.words()) {
		return false
	}
	return slices.EqualFunc(e.Args, o.Args, func(a, b *Expr) bool { return a.alike(b, byWords) }) && e.More.equal(o.More)
}

// sameValue tells 1.0 from 1.00, and takes NaN for itself.
func sameValue(a, b batch.Value) bool {
	return a.Null == b.Null && a.Int == b.Int && a.Nanos == b.Nanos && bytes.Equal(a.Bytes, b.Bytes) &&
		math.Float64bits(a.Float) == math.Float64bits(b.Float)
}

func sameValues(a, b *batch.Vector) bool {
	if a == nil || b == nil {
		return a == b
	}
	same := a.Len() == b.Len()
	for i := 0; same && i < a.Len(); i++ {
		same = sameValue(a.Value(i), b.Value(i))
	}
	return same
}

func (m *More) equal(o *More) bool {
	if m == nil || o == nil {
		return m == o
	}
	return m.Name == o.Name && m.All == o.All && m.Distinct == o.Distinct && m.WithinGroup == o.WithinGroup &&
		sameValues(m.Constants, o.Constants) && m.Filter.Equal(o.Filter) && sameOrder(m.OrderBy, o.OrderBy) && m.Over.equal(o.Over)
}

func (w *Window) equal(o *Window) bool {
	if w == nil || o == nil {
		return w == o
	}
	return slices.EqualFunc(w.PartitionBy, o.PartitionBy, (*Expr).Equal) && sameOrder(w.OrderBy, o.OrderBy) &&
		w.Unit == o.Unit && w.Exclude == o.Exclude && w.Start.equal(o.Start) && w.End.equal(o.End)
}

func (b Bound) equal(o Bound) bool { return b.Words == o.Words && b.Offset.Equal(o.Offset) }

func sameOrder(a, b []Order) bool {
	return slices.EqualFunc(a, b, func(a, b Order) bool {
		return a.Desc == b.Desc && a.NullsFirst == b.NullsFirst && a.Expr.Equal(b.Expr)
	})
}

// Set numbers distinct expressions in the order of their arrival. The zero value is empty.
type Set struct {
	List    []*Expr
	byHash  map[uint64][]int32
	byWords bool // see alike
}

// bucket keeps apart volatile expressions that are written alike, which are not Equal.
func bucket(e *Expr) uint64 {
	if e.volatile {
		return maphash.Comparable(hashSeed, e)
	}
	return e.hash
}

// Index returns the number of the entry that equals e, or -1.
func (s *Set) Index(e *Expr) int {
	for _, i := range s.byHash[bucket(e)] {
		if s.List[i] == e || !e.volatile && s.List[i].alike(e, s.byWords) {
			return int(i)
		}
	}
	return -1
}

// Add returns the number of e, which it adds unless it is there.
func (s *Set) Add(e *Expr) int {
	if i := s.Index(e); i >= 0 {
		return i
	}
	if s.byHash == nil {
		s.byHash = map[uint64][]int32{}
	}
	s.byHash[bucket(e)] = append(s.byHash[bucket(e)], int32(len(s.List)))
	s.List = append(s.List, e)
	return len(s.List) - 1
}
