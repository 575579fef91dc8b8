package batch

import (
	"strings"
	"time"
)

// LongestTime bounds a TIME on both sides of zero. MySQL's TIME is also a duration of
// up to 838 hours, and Debezium sends it under the name of a time of day.
const LongestTime = 839*time.Hour - 1

// OffClock reports a TIME that no clock shows: a negative one, or one from 24:00:00 on.
func (v Value) OffClock() bool { return v.Type == Time && (v.Int < 0 || v.Int >= nanosPerDay) }

// parseLongTime reads a TIME only as AppendText writes it, so that 25:00 stays a mistake.
func parseLongTime(text string) (Value, bool) {
	unsigned, negative := strings.CutPrefix(text, "-")
	p := timeText{rest: unsigned}
	hours := p.number()
	if hours < 0 || hours > int(LongestTime/time.Hour) {
		return Value{}, false
	}
	v, ok := ParseISOTime([]byte("00" + p.rest))
	v.Int += int64(hours) * int64(time.Hour)
	if negative {
		v.Int = -v.Int
	}
	return v.Value(), ok && v.Type == Time
}
