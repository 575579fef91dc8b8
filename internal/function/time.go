package function

import (
	"fmt"
	"math"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/decimal"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

var timeTable = []row{
	{"now current_timestamp transaction_timestamp statement_timestamp() timestamptz", nowAs(batch.TimestampTZ)},
	{"localtimestamp(bigint?) timestamp", nowAs(batch.Timestamp)},
	{"localtime current_time() time", nowAs(batch.Time)},
	{"current_timestamp(bigint) timestamptz", nowAs(batch.TimestampTZ)},
	{"current_date() date", nowAs(batch.Date)},
	{"to_timestamp(double) timestamptz", toTimestamp},
	{"make_date(bigint, bigint, bigint) date", makeDate},
	{"isfinite(timestamptz) boolean", isFinite},
	{"isfinite(timestamp) boolean", isFinite},
	{"isfinite(date) boolean", isFinite},
	{"isfinite(interval) boolean", isFinite},
	{"timezone(text, timestamptz) timestamp", atZone},
	{"timezone(text, timestamp) timestamptz", atZone},
	{"date_bin(interval, timestamptz, timestamptz) timestamptz", dateBin},
	{"date_bin(interval, timestamp, timestamp) timestamp", dateBin},
	{"+(timestamptz, interval) timestamptz", shift(1)},
	{"+(timestamp, interval) timestamp", shift(1)},
	{"+(date, interval) timestamp", shift(1)},
	{"+(time, interval) time", shift(1)},
	{"+(interval, timestamptz) timestamptz", swapped(shift(1))},
	{"+(interval, timestamp) timestamp", swapped(shift(1))},
	{"+(interval, date) timestamp", swapped(shift(1))},
	{"+(interval, time) time", swapped(shift(1))},
	{"-(timestamptz, interval) timestamptz", shift(-1)},
	{"-(timestamp, interval) timestamp", shift(-1)},
	{"-(date, interval) timestamp", shift(-1)},
	{"-(time, interval) time", shift(-1)},
	{"+(date, bigint) date", addDays(decimal.Add64)},
	{"+(bigint, date) date", swapped(addDays(decimal.Add64))},
	{"-(date, bigint) date", addDays(decimal.Sub64)},
	{"+(date, time) timestamp", dateAndTime},
	{"+(time, date) timestamp", swapped(dateAndTime)},
	{"-(date, date) bigint", daysBetween},
	{"-(timestamptz, timestamptz) interval", elapsed},
	{"-(timestamp, timestamp) interval", elapsed},
	{"-(time, time) interval", func(c *Call, a []value) (value, error) { return c.interval(0, 0, (a[0].Int-a[1].Int)/1000) }},
	{"+(interval, interval) interval", addSpans(1)},
	{"-(interval, interval) interval", addSpans(-1)},
	{"-(interval) interval", func(c *Call, a []value) (value, error) { return addSpans(-1)(c, []value{batch.Span{}.Value(), a[0]}) }},
	{"*(interval, double) interval", scaleSpan(multiply)},
	{"*(double, interval) interval", swapped(scaleSpan(multiply))},
	{"/(interval, double) interval", dividing(scaleSpan(func(x, by float64) float64 { return x / by }))},
}

const (
	secondsPerDay = 24 * 60 * 60
	microsPerDay  = secondsPerDay * 1_000_000
	nanosPerDay   = microsPerDay * 1000
	daysPerMonth  = 30

	// PostgreSQL's timestamps run from 4714 BC to AD 294276.
	firstDay, lastDay = -2440588, 106762939
)

// floorDiv divides by a positive number, with a remainder that is never negative.
func floorDiv(n, by int64) (quotient, remainder int64) {
	quotient, remainder = n/by, n%by
	if remainder < 0 {
		return quotient - 1, remainder + by
	}
	return quotient, remainder
}

// timestamp carries whole seconds out of nanos, and checks the range.
func timestamp(t batch.Type, seconds, nanos int64) (value, error) {
	carry, nanos := floorDiv(nanos, 1e9)
	seconds += carry
	if seconds < firstDay*secondsPerDay || seconds >= (lastDay+1)*secondsPerDay {
		return value{}, Overflow(t)
	}
	return value{Type: t, Int: seconds, Nanos: int32(nanos)}, nil
}

// wall returns a DATE, TIMESTAMP or TIMESTAMPTZ as the TIMESTAMP that clocks show.
func (c *Call) wall(v value) value {
	switch v.Type {
	case batch.Date:
		if sign := v.Infinite(); sign != 0 {
			return batch.Infinity(batch.Timestamp, sign)
		}
		return value{Type: batch.Timestamp, Int: v.Int * secondsPerDay}
	case batch.TimestampTZ:
		return batch.WallClock(v, c.Zone)
	}
	return v
}

// fromWall is the inverse of wall, and also takes the TIME.
func (c *Call) fromWall(wall value, to batch.Type) value {
	if sign := wall.Infinite(); sign != 0 {
		if to == batch.Time {
			return batch.NullOf(to)
		}
		return batch.Infinity(to, sign)
	}
	days, seconds := floorDiv(wall.Int, secondsPerDay)
	switch to {
	case batch.Date:
		return value{Type: to, Int: days}
	case batch.Time:
		return value{Type: to, Int: seconds*1e9 + int64(wall.Nanos)}
	case batch.TimestampTZ:
		return batch.InZone(wall, c.Zone)
	}
	return wall
}

// span reads argument i, which is 0 or 1.
func (c *Call) span(a []value, i int) (batch.Span, error) {
	return remember(c, i, a[i].Bytes, batch.ParseSpan)
}

func (c *Call) interval(months, days, micros int64) (value, error) {
	if int64(int32(months)) != months || int64(int32(days)) != days {
		return value{}, Overflow(batch.Interval)
	}
	return c.keep(batch.Interval, batch.Span{Months: int32(months), Days: int32(days), Micros: micros}.AppendText(c.buf[:0]))
}

func swapped(run Scalar) Scalar {
	return func(c *Call, a []value) (value, error) {
		c.pair = [2]value{a[1], a[0]}
		return run(c, c.pair[:])
	}
}

// nowAs takes an optional number of digits for the fraction of a second.
func nowAs(t batch.Type) Scalar {
	return func(c *Call, a []value) (value, error) {
		now := batch.OfTime(c.Now.Truncate(time.Microsecond))
		if len(a) > 0 {
			now = batch.OfTime(now.Time().Round(time.Duration(math.Pow10(9 - int(max(0, min(a[0].Int, 6)))))))
		}
		if t == batch.TimestampTZ {
			return now, nil
		}
		return c.fromWall(c.wall(now), t), nil
	}
}

func toTimestamp(_ *Call, a []value) (value, error) {
	if math.IsInf(a[0].Float, 0) {
		return batch.Infinity(batch.TimestampTZ, sign(a[0])), nil
	}
	// PostgreSQL counts from the year 2000, which shows in how it rounds.
	const year2000 = 946684800
	micros := math.RoundToEven((a[0].Float - year2000) * 1e6)
	if math.IsNaN(micros) || math.Abs(micros) >= math.MaxInt64 {
		return value{}, sqlerr.From(Overflow(batch.TimestampTZ), sqlerr.OutOfRange).WithHint("to_timestamp takes seconds")
	}
	return timestamp(batch.TimestampTZ, year2000+int64(micros)/1e6, int64(micros)%1e6*1000)
}

func makeDate(c *Call, a []value) (value, error) {
	year, era := a[0].Int, ""
	if year < 0 {
		year, era = -year, " BC"
	}
	c.buf = fmt.Appendf(c.buf[:0], "%04d-%02d-%02d%s", year, a[1].Int, a[2].Int, era)
	return batch.Parse(batch.Date, c.buf)
}

func loadZone(name []byte) (*time.Location, error) { return batch.LoadZone(string(name)) }

func atZone(c *Call, a []value) (value, error) {
	zone, err := remember(c, 0, a[0].Bytes, loadZone)
	if a[1].Type == batch.TimestampTZ {
		return batch.WallClock(a[1], zone), err
	}
	return batch.InZone(a[1], zone), err
}

func dateBin(c *Call, a []value) (value, error) {
	span, err := c.span(a, 0)
	if err != nil {
		return value{}, err
	}
	if a[1].Infinite() != 0 {
		return a[1], nil
	}
	if err := refuseInfinite("count bins from", a[2]); err != nil {
		return value{}, err
	}
	stride := float64(span.Days)*microsPerDay + float64(span.Micros)
	if span.Months != 0 || stride <= 0 || stride > 1<<53 {
		return value{}, sqlerr.InvalidArgument.New("date_bin takes a positive interval without months or years").
			WithHint("use date_trunc for those")
	}
	carry, nanos := floorDiv(int64(a[1].Nanos-a[2].Nanos), 1e9)
	since, ok := decimal.Mul64(a[1].Int-a[2].Int+carry, 1e6)
	if !ok {
		return value{}, Overflow(batch.Interval)
	}
	bins, _ := floorDiv(since+nanos/1000, int64(stride))
	micros := bins * int64(stride)
	return timestamp(a[1].Type, a[2].Int+micros/1e6, int64(a[2].Nanos)+micros%1e6*1000)
}

// shift adds months and then days by the calendar, and then the time that passes.
func shift(sign int64) Scalar {
	return func(c *Call, a []value) (value, error) {
		span, err := c.span(a, 1)
		if err != nil {
			return value{}, err
		}
		v := a[0]
		switch v.Type {
		case batch.Time:
			return shiftTime(v, sign, span)
		case batch.Date:
			v = c.wall(v)
		}
		if v.Infinite() != 0 {
			return v, nil
		}
		if span.Months != 0 {
			v = c.fromWall(addMonths(c.wall(v), int(sign)*int(span.Months)), v.Type)
		}
		if span.Days != 0 {
			wall := c.wall(v)
			wall.Int += sign * int64(span.Days) * secondsPerDay
			v = c.fromWall(wall, v.Type)
		}
		return timestamp(v.Type, v.Int+sign*(span.Micros/1e6), int64(v.Nanos)+sign*(span.Micros%1e6)*1000)
	}
}

// shiftTime goes round the clock, which would hide the days of a TIME that is a duration.
func shiftTime(v value, sign int64, span batch.Span) (value, error) {
	if v.Int < 0 || v.Int > nanosPerDay {
		return value{}, sqlerr.OutOfRange.New("%s is not a time of day", v.AppendText(nil)).WithCode("22008").
			WithHint("cast it to interval first")
	}
	_, v.Int = floorDiv(v.Int+sign*(span.Micros%microsPerDay)*1000, nanosPerDay)
	return v, nil
}

// addMonths stops at the end of a shorter month.
func addMonths(wall value, months int) value {
	from := wall.Time()
	to := from.AddDate(0, months, 0)
	if to.Day() != from.Day() {
		to = to.AddDate(0, 0, -to.Day())
	}
	wall.Int = to.Unix()
	return wall
}

func addDays(op func(x, y int64) (int64, bool)) Scalar {
	return func(_ *Call, a []value) (value, error) {
		if a[0].Infinite() != 0 {
			return a[0], nil
		}
		days, ok := op(a[0].Int, a[1].Int)
		if !ok || days < firstDay || days > lastDay {
			return value{}, Overflow(batch.Date)
		}
		return value{Type: batch.Date, Int: days}, nil
	}
}

func daysBetween(_ *Call, a []value) (value, error) {
	if err := refuseInfinite("subtract with", a...); err != nil {
		return value{}, err
	}
	return batch.OfInt(a[0].Int - a[1].Int), nil
}

func dateAndTime(c *Call, a []value) (value, error) {
	if a[0].Infinite() != 0 {
		return c.wall(a[0]), nil
	}
	return timestamp(batch.Timestamp, a[0].Int*secondsPerDay, a[1].Int)
}

func elapsed(c *Call, a []value) (value, error) {
	if err := refuseInfinite("subtract with", a...); err != nil {
		return value{}, err
	}
	micros, ok := decimal.Mul64(a[0].Int-a[1].Int, 1e6)
	if !ok {
		return value{}, Overflow(batch.Interval)
	}
	micros += int64(a[0].Nanos/1000 - a[1].Nanos/1000)
	return c.interval(0, micros/microsPerDay, micros%microsPerDay)
}

func addSpans(sign int64) Scalar {
	return func(c *Call, a []value) (value, error) {
		x, err := c.span(a, 0)
		if err != nil {
			return value{}, err
		}
		y, err := c.span(a, 1)
		if err != nil {
			return value{}, err
		}
		micros, ok := decimal.Add64(x.Micros, sign*y.Micros)
		if !ok {
			return value{}, Overflow(batch.Interval)
		}
		return c.interval(int64(x.Months)+sign*int64(y.Months), int64(x.Days)+sign*int64(y.Days), micros)
	}
}

func multiply(x, by float64) float64 { return x * by }

// scaleSpan carries fractions of months and days down to the smaller fields.
func scaleSpan(op func(x, by float64) float64) Scalar {
	tidy := func(x float64) float64 { return math.RoundToEven(x*1e6) / 1e6 }
	return func(c *Call, a []value) (value, error) {
		span, err := c.span(a, 0)
		if err != nil {
			return value{}, err
		}
		by := a[1].Float
		months, partMonth := math.Modf(op(float64(span.Months), by))
		days, partDay := math.Modf(op(float64(span.Days), by))
		monthDays, partMonthDay := math.Modf(tidy(partMonth * daysPerMonth))
		seconds := tidy((partDay + partMonthDay) * secondsPerDay)
		carry := math.Trunc(seconds / secondsPerDay)
		micros := math.RoundToEven(op(float64(span.Micros), by) + (seconds-carry*secondsPerDay)*1e6)
		if size := max(math.Abs(months), math.Abs(days), math.Abs(micros)); math.IsNaN(size) || size > 9e18 {
			return value{}, Overflow(batch.Interval)
		}
		return c.interval(int64(months), int64(days+monthDays+carry), int64(micros))
	}
}
