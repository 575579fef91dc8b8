package format

import (
	"slices"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const (
	day = 24 * time.Hour
	// maxDays keeps dates within what time.Time and PostgreSQL can show.
	maxDays = 1 << 31
)

// Unit is how a field counts time.
type Unit struct {
	// Step is at most a second. A DATE counts days and has none.
	Step time.Duration
	// Long lets a TIME be negative or pass 24:00:00, up to batch.LongestTime.
	Long bool
	// Infinities is nil for a field that has none.
	Infinities *Infinities
}

// Infinities are the counts that stand for infinity and -infinity. The first of each is written.
type Infinities struct{ Positive, Negative []int64 }

// FromEpoch returns the DATE, TIME, TIMESTAMP or TIMESTAMPTZ that lies n units after
// the epoch or midnight. It reports false when there is no such value.
func FromEpoch(t batch.Type, n int64, unit Unit) (batch.Value, bool) {
	switch marks := unit.Infinities; {
	case marks == nil:
	case slices.Contains(marks.Positive, n):
		return batch.Infinity(t, 1), true
	case slices.Contains(marks.Negative, n):
		return batch.Infinity(t, -1), true
	}
	switch t {
	case batch.Date:
		return batch.Value{Type: t, Int: n}, n >= -maxDays && n < maxDays
	case batch.Time:
		first, last := time.Duration(0), day
		if unit.Long {
			first, last = -batch.LongestTime, batch.LongestTime
		}
		return batch.Value{Type: t, Int: n * int64(unit.Step)}, n >= int64(first/unit.Step) && n <= int64(last/unit.Step)
	default:
		perSecond := int64(time.Second / unit.Step)
		seconds, rest := n/perSecond, n%perSecond
		if rest < 0 {
			seconds, rest = seconds-1, rest+perSecond
		}
		return batch.Value{Type: t, Int: seconds, Nanos: int32(rest * int64(unit.Step))}, true
	}
}

// ToEpoch is the inverse of FromEpoch. It refuses to round.
func ToEpoch(v batch.Value, unit Unit) (int64, error) {
	switch sign := v.Infinite(); {
	case sign != 0 && unit.Infinities == nil:
		return 0, sqlerr.OutOfRange.New("the field has no value for %s", v.AppendText(nil)).
			WithHint("test it with isfinite, and write NULL or a finite value")
	case sign > 0:
		return unit.Infinities.Positive[0], nil
	case sign < 0:
		return unit.Infinities.Negative[0], nil
	}
	seconds, nanos := v.Int, int64(v.Nanos)
	switch v.Type {
	case batch.Date:
		return v.Int, nil
	case batch.Time:
		seconds, nanos = 0, v.Int
	}
	if nanos%int64(unit.Step) != 0 {
		return 0, sqlerr.OutOfRange.New("the field counts in steps of %v, too coarse for this time", unit.Step).
			WithHint("round it first, with date_trunc")
	}
	// The sum may wrap and wrap back, so only the way back can tell an overflow.
	n := seconds*int64(time.Second/unit.Step) + nanos/int64(unit.Step)
	back, ok := FromEpoch(v.Type, n, unit)
	if !ok {
		return 0, sqlerr.OutOfRange.New("the field holds a time of day, which %s is not", v.AppendText(nil))
	}
	if back.Int != v.Int {
		return 0, sqlerr.OutOfRange.New("the field counts in steps of %v, and cannot reach this time", unit.Step)
	}
	return n, nil
}
