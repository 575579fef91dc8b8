package cache

import (
	"bytes"
	"slices"
	"time"
	"unsafe"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/table"
)

// summary is the least and the greatest of some values. The zero value is that of no rows.
type summary struct {
	least, greatest batch.Value
	some, nulls     bool // there are values, and NULLs
}

func hasSummary(t batch.Type) bool {
	return t.IsNumber() || t.HasDate() || t == batch.Time || t == batch.Boolean
}

func (s *summary) add(v *batch.Vector) {
	s.nulls = s.nulls || slices.Contains(v.Nulls, true)
	first := slices.Index(v.Nulls, false)
	if first < 0 {
		return
	}
	find := extremes
	if len(v.Ints) > 0 {
		find = wholeExtremes
	}
	least, greatest := find(v, first)
	s.widen(v.Value(least), v.Value(greatest))
}

// wholeExtremes is extremes for integers and times.
func wholeExtremes(v *batch.Vector, first int) (least, greatest int) {
	least, greatest = first, first
	low, high, timed := v.Ints[first], v.Ints[first], len(v.Nanos) > 0
	for i, n := range v.Ints {
		if v.Nulls[i] {
			continue
		}
		if n < low || n == low && timed && v.Nanos[i] < v.Nanos[least] {
			least, low = i, n
		}
		if n > high || n == high && timed && v.Nanos[i] > v.Nanos[greatest] {
			greatest, high = i, n
		}
	}
	return least, greatest
}

// extremes returns the rows of the least and the greatest value, given the first that is not NULL.
func extremes(v *batch.Vector, first int) (least, greatest int) {
	compare := func(i, j int) int { return batch.CompareFloats(v.Floats[i], v.Floats[j]) }
	if v.Type == batch.Decimal {
		compare = func(i, j int) int { return batch.CompareDecimals(v.Bytes(i), v.Bytes(j)) }
	}
	least, greatest = first, first
	for i, null := range v.Nulls {
		switch {
		case null:
		case compare(i, greatest) > 0:
			greatest = i
		case compare(i, least) < 0:
			least = i
		}
	}
	return least, greatest
}

func (s *summary) widen(least, greatest batch.Value) {
	if !s.some || batch.Compare(least, s.least) < 0 {
		s.least = least
		s.least.Bytes = bytes.Clone(least.Bytes)
	}
	if !s.some || batch.Compare(greatest, s.greatest) > 0 {
		s.greatest = greatest
		s.greatest.Bytes = bytes.Clone(greatest.Bytes)
	}
	s.some = true
}

func (s *summary) merge(other *summary) {
	s.nulls = s.nulls || other.nulls
	if other.some {
		s.widen(other.least, other.greatest)
	}
}

func (s *summary) addTimes(t table.Times) {
	s.merge(&summary{batch.OfTime(time.UnixMilli(t.Earliest)), batch.OfTime(time.UnixMilli(t.Latest)), t.Some, t.Lacking})
}

func (s *summary) size() int64 {
	if s == nil {
		return 0
	}
	return int64(unsafe.Sizeof(*s)) + int64(len(s.least.Bytes)+len(s.greatest.Bytes))
}

// judge tells which of the rows pass a test. A nil summary cannot.
func (s *summary) judge(test test) narrow.Verdict {
	switch {
	case s == nil, s.nulls && test.takesNulls:
		return narrow.Maybe
	case !s.some:
		return narrow.Never
	case s.nulls:
		return min(test.Judge(s.least, s.greatest), narrow.Maybe)
	}
	return test.Judge(s.least, s.greatest)
}
