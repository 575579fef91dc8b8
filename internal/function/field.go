package function

import (
	"cmp"
	"strings"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/decimal"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

var fieldTable = []row{
	{"date_trunc(text, timestamptz, text?) timestamptz", dateTrunc},
	{"date_trunc(text, timestamp) timestamp", dateTrunc},
	{"extract(text, timestamptz) decimal", extract},
	{"extract(text, timestamp) decimal", extract},
	{"extract(text, date) decimal", extract},
	{"extract(text, time) decimal", extract},
	{"extract(text, interval) decimal", extract},
	{"date_part(text, timestamptz) double", datePart},
	{"date_part(text, timestamp) double", datePart},
	{"date_part(text, date) double", datePart},
	{"date_part(text, time) double", datePart},
	{"date_part(text, interval) double", datePart},
}

var unitAliases = map[string]string{
	"us": "microsecond", "usec": "microsecond", "ms": "millisecond", "msec": "millisecond",
	"s": "second", "sec": "second", "m": "minute", "min": "minute", "h": "hour", "hr": "hour",
	"d": "day", "w": "week", "mon": "month", "qtr": "quarter", "y": "year", "yr": "year",
	"centurie": "century", "millennia": "millennium",
}

// unitNamed returns the full, singular name of a field.
func unitNamed(name []byte) string {
	unit := strings.ToLower(string(name))
	if len(unit) > 2 {
		unit = strings.TrimSuffix(unit, "s")
	}
	return cmp.Or(unitAliases[unit], unit)
}

func (c *Call) unit(name []byte) string {
	unit, _ := remember(c, 0, name, func(name []byte) (string, error) { return unitNamed(name), nil })
	return unit
}

func badUnit(a []value) error {
	return sqlerr.InvalidArgument.New("the unit %.80q is not supported for type %s", a[0].Bytes, a[1].Type)
}

func dateTrunc(c *Call, a []value) (v value, err error) {
	zone := c.Zone
	if len(a) > 2 {
		zone, err = remember(c, 1, a[2].Bytes, loadZone)
		if err != nil {
			return value{}, err
		}
	}
	v, wall := a[1], a[1]
	if v.Infinite() != 0 {
		// Any finite value shows whether there is such a unit.
		_, err := dateTrunc(c, []value{a[0], {Type: v.Type}})
		return v, err
	}
	if v.Type == batch.TimestampTZ && zone != nil && zone != time.UTC {
		wall = batch.WallClock(v, zone)
	}
	unit := c.unit(a[0].Bytes)
	days, second := floorDiv(wall.Int, secondsPerDay)
	switch unit {
	case "microsecond":
		return timestamp(v.Type, v.Int, int64(v.Nanos-v.Nanos%1e3))
	case "millisecond":
		return timestamp(v.Type, v.Int, int64(v.Nanos-v.Nanos%1e6))
	case "second":
		return timestamp(v.Type, v.Int, 0)
	case "minute":
		return timestamp(v.Type, v.Int-second%60, 0)
	case "hour":
		return timestamp(v.Type, v.Int-second%3600, 0)
	case "day":
	case "week":
		days -= isoWeekday(wall.Time()) - 1
	default:
		first, ok := firstDayOf(unit, wall.Time())
		if !ok {
			return value{}, badUnit(a)
		}
		days = first.Unix() / secondsPerDay
	}
	wall, err = timestamp(batch.Timestamp, days*secondsPerDay, 0)
	if v.Type == batch.TimestampTZ {
		wall = batch.InZone(wall, zone)
	}
	return wall, err
}

func isoWeekday(t time.Time) int64 { return int64(t.Weekday()+6)%7 + 1 }

func firstDayOf(unit string, t time.Time) (time.Time, bool) {
	year, month, _ := t.Date()
	intoPeriod := func(first, length int) int {
		_, into := floorDiv(int64(year-first), int64(length))
		return int(into)
	}
	switch unit {
	case "month":
	case "quarter":
		month -= (month - 1) % 3
	case "year":
		month = 1
	case "decade":
		year, month = year-intoPeriod(0, 10), 1
	case "century":
		year, month = year-intoPeriod(1, 100), 1
	case "millennium":
		year, month = year-intoPeriod(1, 1000), 1
	default:
		return t, false
	}
	return time.Date(year, month, 1, 0, 0, 0, 0, time.UTC), true
}

func extract(c *Call, a []value) (value, error) {
	unit, v := c.unit(a[0].Bytes), a[1]
	var n decimal.Number
	var ok bool
	switch {
	case v.Infinite() != 0:
		field, err := c.infiniteField(a)
		if !field.Null {
			err = sqlerr.OutOfRange.New("the %s of %s is infinite, which a DECIMAL cannot be", unit, v.AppendText(nil)).
				WithHint("use date_part, which gives a DOUBLE, or test it first with isfinite")
		}
		return batch.NullOf(batch.Decimal), err
	case v.Type == batch.Interval:
		span, err := c.span(a, 1)
		if err != nil {
			return value{}, err
		}
		n, ok = spanField(unit, span)
	case v.Type == batch.Time && unit == "epoch":
		n, ok = inSeconds(0, v.Int), true
	case v.Type == batch.Time:
		n, ok = clockField(unit, v.Int/1e9, v.Int%1e9)
	case v.Type == batch.Date && unit == "epoch":
		n, ok = decimal.New(v.Int*secondsPerDay, 0), true
	case unit == "epoch":
		n, ok = inSeconds(v.Int, int64(v.Nanos)), true
	case v.Type == batch.TimestampTZ && unit == "timezone":
		n, ok = decimal.New(c.wall(v).Int-v.Int, 0), true
	default:
		wall := c.wall(v)
		_, second := floorDiv(wall.Int, secondsPerDay)
		n, ok = clockField(unit, second, int64(wall.Nanos))
		if !ok || v.Type == batch.Date {
			var whole int64
			whole, ok = calendarField(unit, wall.Time())
			n = decimal.New(whole, 0)
		}
	}
	if !ok {
		return value{}, badUnit(a)
	}
	return c.Decimal(n)
}

func datePart(c *Call, a []value) (value, error) {
	if a[1].Type == batch.Date {
		c.pair = [2]value{a[0], c.wall(a[1])}
		a = c.pair[:]
	}
	if a[1].Infinite() != 0 {
		return c.infiniteField(a)
	}
	v, err := extract(c, a)
	if err != nil {
		return value{}, err
	}
	return batch.Parse(batch.Double, v.Bytes)
}

// inUnits divides nanoseconds by a power of ten, and shows no more than microseconds
// unless there is more.
func inUnits(nanos int64, scale int) decimal.Number {
	if nanos%1000 == 0 {
		return decimal.New(nanos/1000, scale-3)
	}
	return decimal.New(nanos, scale)
}

func inSeconds(seconds, nanos int64) decimal.Number {
	return decimal.New(seconds, 0).Add(inUnits(nanos, 9))
}

func clockField(unit string, seconds, nanos int64) (decimal.Number, bool) {
	nanos += seconds % 60 * 1e9
	switch unit {
	case "hour":
		return decimal.New(seconds/3600, 0), true
	case "minute":
		return decimal.New(seconds/60%60, 0), true
	case "second":
		return inUnits(nanos, 9), true
	case "millisecond":
		return inUnits(nanos, 6), true
	case "microsecond":
		return inUnits(nanos, 3), true
	}
	return decimal.Number{}, false
}

func calendarField(unit string, t time.Time) (int64, bool) {
	// There is no year, century or millennium 0.
	period := func(year int, length int64) (int64, bool) {
		n, _ := floorDiv(int64(year-1), length)
		if n >= 0 {
			n++
		}
		return n, true
	}
	switch unit {
	case "day":
		return int64(t.Day()), true
	case "dow":
		return int64(t.Weekday()), true
	case "isodow":
		return isoWeekday(t), true
	case "doy":
		return int64(t.YearDay()), true
	case "week":
		_, week := t.ISOWeek()
		return int64(week), true
	case "month":
		return int64(t.Month()), true
	case "quarter":
		return int64(t.Month()+2) / 3, true
	case "year":
		return period(t.Year(), 1)
	case "isoyear":
		year, _ := t.ISOWeek()
		return period(year, 1)
	case "decade":
		decade, _ := floorDiv(int64(t.Year()), 10)
		return decade, true
	case "century":
		return period(t.Year(), 100)
	case "millennium":
		return period(t.Year(), 1000)
	}
	return 0, false
}

func spanField(unit string, s batch.Span) (decimal.Number, bool) {
	const secondsPerYear = 365.25 * secondsPerDay
	years, months, days := int64(s.Months/12), int64(s.Months%12), int64(s.Days)
	var n int64
	switch unit {
	case "epoch":
		return inSeconds(years*secondsPerYear+(months*daysPerMonth+days)*secondsPerDay+s.Micros/1e6, s.Micros%1e6*1000), true
	case "day":
		n = days
	case "month":
		n = months
	case "quarter":
		n = months/3 + 1
	case "year":
		n = years
	case "decade":
		n = years / 10
	case "century":
		n = years / 100
	case "millennium":
		n = years / 1000
	default:
		return clockField(unit, s.Micros/1e6, s.Micros%1e6*1000)
	}
	return decimal.New(n, 0), true
}
