package batch

import (
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // zone names work on machines without a zone database

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const nanosPerDay = secondsPerDay * int64(time.Second)

// civilDays counts the days from 1970-01-01 to a date, if there is such a date.
func civilDays(year, month, day int) (int64, bool) {
	if month < 1 || month > 12 || day < 1 {
		return 0, false
	}
	last := 30 + (month+month/8)%2
	if month == 2 {
		last = 28
		if year%4 == 0 && (year%100 != 0 || year%400 == 0) {
			last = 29
		}
	}
	// Years start in March, so that the leap day comes last, and are shifted by
	// whole 400-year cycles to be positive.
	const cycles, daysPerCycle, daysToEpoch = 1000, 146097, 719468
	y := int64(year) + 400*cycles
	if month < 3 {
		y, month = y-1, month+12
	}
	days := 365*y + y/4 - y/100 + y/400 + int64((153*(month-3)+2)/5+day-1)
	return days - cycles*daysPerCycle - daysToEpoch, day <= last
}

// twoDigits reads text[i:i+2], or gives a number too large for any field.
func twoDigits(text []byte, i int) int {
	if i+2 > len(text) || !isDigit(text[i]) || !isDigit(text[i+1]) {
		return 10000
	}
	return int(text[i]-'0')*10 + int(text[i+1]-'0')
}

// fractionNanos reads the digits after a point, of which nine count.
func fractionNanos[T string | []byte](digits T) (nanos int64) {
	for i := range 9 {
		nanos *= 10
		if i < len(digits) {
			nanos += int64(digits[i] - '0')
		}
	}
	return nanos
}

// ISOTime is a Value of a time, small enough to be passed in registers.
type ISOTime struct {
	Type  Type
	Nanos int32
	Int   int64
}

// Value returns it as any other value.
func (t ISOTime) Value() Value { return Value{Type: t.Type, Int: t.Int, Nanos: t.Nanos} }

// ParseISOTime reads strict ISO 8601 without allocating, and gives a DATE, TIME,
// TIMESTAMP or TIMESTAMPTZ by the text's shape. A space may stand for the T.
// A TIME needs its seconds, since 10:30 may be a score or a duration.
func ParseISOTime(text []byte) (ISOTime, bool) {
	if len(text) >= 8 && text[2] == ':' && text[5] == ':' {
		nanos, rest, ok := isoClock(text)
		return ISOTime{Type: Time, Int: nanos}, ok && len(rest) == 0
	}
	if len(text) < 10 || text[4] != '-' || text[7] != '-' {
		return ISOTime{}, false
	}
	year := twoDigits(text, 0)*100 + twoDigits(text, 2)
	days, ok := civilDays(year, twoDigits(text, 5), twoDigits(text, 8))
	if !ok || year < 1 || year > 9999 {
		return ISOTime{}, false
	}
	if len(text) == 10 {
		return ISOTime{Type: Date, Int: days}, true
	}
	nanos, zone, ok := isoClock(text[11:])
	if !ok || text[10] != 'T' && text[10] != ' ' && text[10] != 't' {
		return ISOTime{}, false
	}
	v := ISOTime{Type: Timestamp, Int: days*secondsPerDay + nanos/1e9, Nanos: int32(nanos % 1e9)}
	if len(zone) > 0 {
		var offset int
		offset, ok = isoOffset(zone)
		v.Type, v.Int = TimestampTZ, v.Int-int64(offset)
	}
	return v, ok
}

func isoClock(text []byte) (nanos int64, rest []byte, ok bool) {
	hour, minute, second := twoDigits(text, 0), twoDigits(text, 3), 0
	if hour > 23 || minute > 59 || text[2] != ':' {
		return 0, nil, false
	}
	rest = text[5:]
	if len(rest) > 0 && rest[0] == ':' {
		second = twoDigits(rest, 1)
		if second > 59 {
			return 0, nil, false
		}
		rest = rest[3:]
		if len(rest) > 0 && rest[0] == '.' {
			var digits []byte
			digits, rest = cutDigits(rest[1:])
			if len(digits) == 0 || len(digits) > 9 {
				return 0, nil, false
			}
			nanos = fractionNanos(digits)
		}
	}
	return int64(hour*3600+minute*60+second)*1e9 + nanos, rest, true
}

// isoOffset reads Z, +01, +0130 or +01:30, as seconds east of UTC.
func isoOffset(text []byte) (int, bool) {
	if len(text) == 1 {
		return 0, text[0]|0x20 == 'z'
	}
	hour, minute := twoDigits(text, 1), 0
	switch {
	case len(text) == 5 || len(text) == 6 && text[3] == ':':
		minute = twoDigits(text, len(text)-2)
	case len(text) != 3:
		return 0, false
	}
	seconds := hour*3600 + minute*60
	if text[0] == '-' {
		seconds = -seconds
	}
	return seconds, hour <= 23 && minute <= 59 && (text[0] == '+' || text[0] == '-')
}

// LoadZone finds a time zone by its name, such as UTC or Europe/Paris.
func LoadZone(name string) (*time.Location, error) {
	switch strings.ToUpper(name) {
	case "UTC", "GMT", "Z", "ZULU", "ETC/UTC":
		return time.UTC, nil
	case "", "LOCAL":
	default:
		if zone, err := time.LoadLocation(name); err == nil {
			return zone, nil
		}
	}
	return nil, sqlerr.InvalidArgument.New("time zone %.80q is not known", name).
		WithHint("use a name such as UTC or Europe/Paris")
}

// InZone returns the TIMESTAMPTZ at which a zone's clocks show a TIMESTAMP. As in
// PostgreSQL, a time that they skip or show twice gets the later instant.
func InZone(wall Value, zone *time.Location) Value {
	wall.Type = TimestampTZ
	if zone == nil || zone == time.UTC || wall.Infinite() != 0 {
		return wall
	}
	offsetAt := func(seconds int64) int64 {
		_, offset := time.Unix(seconds, 0).In(zone).Zone()
		return int64(offset)
	}
	offset := offsetAt(wall.Int + secondsPerDay)
	if offsetAt(wall.Int-offset) != offset {
		offset = offsetAt(wall.Int - secondsPerDay)
	}
	wall.Int -= offset
	return wall
}

// WallClock returns the TIMESTAMP that a zone's clocks show at a TIMESTAMPTZ.
func WallClock(instant Value, zone *time.Location) Value {
	instant.Type = Timestamp
	if zone != nil && zone != time.UTC && instant.Infinite() == 0 {
		_, offset := time.Unix(instant.Int, 0).In(zone).Zone()
		instant.Int += int64(offset)
	}
	return instant
}

// timeText is a date and time as written.
type timeText struct {
	rest              string
	days, nanos       int64
	hasDate, hasClock bool
	zone              *time.Location
}

func parseTime(t Type, text string, zone *time.Location) (Value, error) {
	if t == Time {
		if v, ok := parseLongTime(text); ok {
			return v, nil
		}
	} else if sign := infinityNamed(text); sign != 0 {
		return Infinity(t, sign), nil
	}
	p := timeText{rest: text, zone: zone}
	if strings.EqualFold(text, "epoch") {
		p.rest = "1970-01-01Z"
	}
	if !p.parse() || t == Time && !p.hasClock || t != Time && !p.hasDate {
		return Value{}, invalid(t, text).WithCode("22007").
			WithHint("write dates and times in ISO order, such as 2026-01-31 14:30:00")
	}
	switch t {
	case Date:
		return Value{Type: Date, Int: p.days}, nil
	case Time:
		return Value{Type: Time, Int: p.nanos}, nil
	}
	v := Value{Type: Timestamp, Int: p.days*secondsPerDay + p.nanos/1e9, Nanos: int32(p.nanos % 1e9)}
	if t == TimestampTZ {
		v = InZone(v, p.zone)
	}
	return v, nil
}

// number takes up to six digits. Without them it gives -1.
func (p *timeText) number() int {
	digits, rest := cutDigits(p.rest)
	if digits == "" || len(digits) > 6 {
		return -1
	}
	p.rest = rest
	n, _ := strconv.Atoi(digits)
	return n
}

// take skips a word, in any case.
func (p *timeText) take(word string) bool {
	found := len(p.rest) >= len(word) && strings.EqualFold(p.rest[:len(word)], word)
	if found {
		p.rest = p.rest[len(word):]
	}
	return found
}

func (p *timeText) parse() bool {
	if digits, rest := cutDigits(p.rest); len(digits) > 2 || !strings.HasPrefix(rest, ":") {
		p.hasDate = p.date()
		if !p.hasDate {
			return false
		}
		p.take("T")
	}
	p.rest = strings.TrimLeft(p.rest, " ")
	if p.rest != "" && isDigit(p.rest[0]) {
		p.hasClock = p.clock()
		if !p.hasClock {
			return false
		}
	}
	p.rest = strings.TrimSpace(p.rest)
	return p.rest == "" || p.parseZone()
}

func (p *timeText) date() bool {
	var bc bool
	p.rest, bc = strings.CutSuffix(p.rest, " BC")
	var year, month, day int
	switch digits, rest := cutDigits(p.rest); {
	case !bc && (strings.HasPrefix(p.rest, "0000-") || strings.HasPrefix(p.rest, "-")):
		// As AppendISO writes them, the year 0 is 1 BC and -1 is 2 BC.
		p.take("-")
		if digits, _ := cutDigits(p.rest); len(digits) != 4 {
			return false
		}
		year, month, day = p.separatedDate("-")
		year, bc = year+1, true
	case len(digits) == 8:
		n, _ := strconv.Atoi(digits)
		year, month, day, p.rest = n/10000, n/100%100, n%100, rest
	case len(digits) >= 4 && rest != "" && strings.Contains("-/.", rest[:1]):
		year, month, day = p.separatedDate(rest[:1])
	default:
		year, month, day = p.spelledDate()
	}
	if year < 1 || year > 294276 || bc && year > 4713 {
		return false
	}
	if bc {
		year = 1 - year
	}
	days, ok := civilDays(year, month, day)
	p.days = days
	return ok
}

func (p *timeText) separatedDate(separator string) (year, month, day int) {
	year = p.number()
	p.take(separator)
	month = p.number()
	p.take(separator)
	return year, month, p.number()
}

// spelledDate takes a date with the month's name in it.
func (p *timeText) spelledDate() (year, month, day int) {
	words := strings.Fields(strings.ReplaceAll(p.rest, ",", " "))
	if len(words) < 3 {
		return 0, 0, 0
	}
	for _, layout := range []string{"January 2 2006", "Jan 2 2006", "2 January 2006", "2 Jan 2006"} {
		if t, err := time.Parse(layout, strings.Join(words[:3], " ")); err == nil {
			p.rest = strings.Join(words[3:], " ")
			return t.Year(), int(t.Month()), t.Day()
		}
	}
	return 0, 0, 0
}

func (p *timeText) clock() bool {
	hour, second := p.number(), 0
	if !p.take(":") {
		return false
	}
	minute := p.number()
	if p.take(":") {
		second = p.number()
		if p.take(".") {
			var digits string
			digits, p.rest = cutDigits(p.rest)
			p.nanos = fractionNanos(digits)
		}
	}
	p.rest = strings.TrimLeft(p.rest, " ")
	if word, _, _ := strings.Cut(p.rest, " "); len(word) == 2 && hour <= 12 {
		if p.take("am") {
			hour %= 12
		} else if p.take("pm") {
			hour = hour%12 + 12
		}
	}
	p.nanos += int64(hour*3600+minute*60+second) * 1e9
	return min(hour, minute, second) >= 0 && hour <= 24 && minute <= 59 && second <= 60 && p.nanos <= nanosPerDay
}

func (p *timeText) parseZone() bool {
	sign := 1
	if p.take("-") {
		sign = -1
	} else if !p.take("+") {
		var err error
		p.zone, err = LoadZone(p.rest)
		return err == nil
	}
	digits, _ := cutDigits(p.rest)
	hour, minute, second := p.number(), 0, 0
	if len(digits) > 2 {
		hour, minute = hour/100, hour%100
	} else if p.take(":") {
		minute = p.number()
		if p.take(":") {
			second = p.number()
		}
	}
	p.zone = time.FixedZone("", sign*(hour*3600+minute*60+second))
	return p.rest == "" && min(hour, minute, second) >= 0 && hour <= 15 && minute <= 59 && second <= 59
}
