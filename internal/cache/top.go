package cache

import (
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/narrow"
)

// threshold passes the values that sort no later than one which enough rows are known to reach.
type threshold struct {
	column int
	value  batch.Value
	sign   int // -1 for DESC
}

func (t threshold) Column() int           { return t.column }
func (t threshold) Equals() *batch.Vector { return nil }

func (t threshold) passes(v batch.Value) bool { return t.sign*batch.Compare(v, t.value) <= 0 }

func (t threshold) Matcher() func(batch.Value) bool { return t.passes }

func (t threshold) Judge(least, greatest batch.Value) narrow.Verdict {
	if t.passes(least) || t.passes(greatest) {
		return narrow.Maybe
	}
	return narrow.Never
}

// addThreshold adds the test that the summaries give a sort with a LIMIT, if they give one.
// It needs the cache's mutex.
func (r *Read) addThreshold(top *narrow.Top, slot int) {
	// A witness is a value, and so many more rows that sort no later.
	type witness struct {
		value batch.Value
		rows  int64
	}
	sign := 1
	if top.Desc {
		sign = -1
	}
	var witnesses []witness
	for _, t := range r.tracks {
		for _, rg := range t.log.ranges[t.log.search(t.From):] {
			if rg.From < t.From || rg.To > t.To || rg.From == t.From && t.halfRead {
				continue
			}
			f := r.find(rg, t.identity)
			s := f.columns[slot].summary
			if !f.sound || s == nil || !s.some || f.judge(r.tests) != narrow.Always {
				continue
			}
			first, last := s.least, s.greatest
			if top.Desc {
				first, last = last, first
			}
			witnesses = append(witnesses, witness{first, 1})
			if !s.nulls {
				witnesses = append(witnesses, witness{last, int64(f.rows) - 1})
			}
		}
	}
	slices.SortFunc(witnesses, func(a, b witness) int { return sign * batch.Compare(a.value, b.value) })
	var rows int64
	for _, w := range witnesses {
		rows += w.rows
		if rows >= top.Rows {
			r.tests = append(r.tests, test{Test: threshold{top.Column, w.value, sign}, slot: slot, takesNulls: top.NullsFirst})
			return
		}
	}
}
