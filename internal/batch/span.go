package batch

import (
	"math"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const microsPerDay = secondsPerDay * 1e6

// Span is an INTERVAL taken apart. Months and days have no fixed length, so
// they are counted apart from the time.
type Span struct {
	Months, Days int32
	Micros       int64
}

// Value returns the INTERVAL.
func (s Span) Value() Value { return Value{Type: Interval, Bytes: s.AppendText(nil)} }

// AppendText appends PostgreSQL's form, such as "1 year 2 mons -3 days +04:05:06".
func (s Span) AppendText(dst []byte) []byte {
	start, afterNegative := len(dst), false
	open := func(n int64) {
		if len(dst) > start {
			dst = append(dst, ' ')
		}
		if afterNegative && n > 0 {
			dst = append(dst, '+')
		}
		afterNegative = n < 0
	}
	count := func(n int32, unit string) {
		if n == 0 {
			return
		}
		open(int64(n))
		dst = append(strconv.AppendInt(dst, int64(n), 10), unit...)
		if n != 1 {
			dst = append(dst, 's')
		}
	}
	count(s.Months/12, " year")
	count(s.Months%12, " mon")
	count(s.Days, " day")
	if s.Micros == 0 && len(dst) > start {
		return dst
	}
	open(s.Micros)
	seconds, micros := s.Micros/1e6, s.Micros%1e6
	if s.Micros < 0 {
		dst, seconds, micros = append(dst, '-'), -seconds, -micros
	}
	return appendClock(dst, seconds, micros*1000)
}

// spanUnits gives each unit's length, by its names.
var spanUnits = func() map[string]Span {
	units := map[string]Span{}
	for names, length := range map[string]Span{
		"us usec usecs microsecond microseconds": {Micros: 1},
		"ms msec msecs millisecond milliseconds": {Micros: 1e3},
		"s sec secs second seconds":              {Micros: 1e6},
		"m min mins minute minutes":              {Micros: 60e6},
		"h hr hrs hour hours":                    {Micros: 3600e6},
		"d day days":                             {Days: 1},
		"w week weeks":                           {Days: 7},
		"mon mons month months":                  {Months: 1},
		"y yr yrs year years":                    {Months: 12},
		"decade decades":                         {Months: 120},
		"century centuries":                      {Months: 1200},
		"millennium millennia":                   {Months: 12000},
	} {
		for name := range strings.FieldsSeq(names) {
			units[name] = length
		}
	}
	return units
}()

// spanText adds up the parts of an interval as written.
type spanText struct {
	rest                 string
	months, days, micros int64
	overflow             bool
}

// ParseSpan reads an interval: "1 day 2 hours ago", "1 day 02:00:00", "1-2" or "P1DT2H".
func ParseSpan(text []byte) (Span, error) {
	p := spanText{rest: strings.TrimLeft(strings.ToLower(string(text)), "@ ")}
	var ago, iso, isoTime bool
	p.rest, ago = strings.CutSuffix(p.rest, " ago")
	p.rest, iso = strings.CutPrefix(p.rest, "p")
	for ok := p.rest != ""; ok; p.rest = strings.TrimLeft(p.rest, " ,") {
		if p.rest == "" {
			return p.span(text, ago)
		}
		if iso && p.rest[0] == 't' {
			p.rest, isoTime = p.rest[1:], true
		}
		ok = p.part(iso, iso && !isoTime)
	}
	return Span{}, invalid(Interval, string(text)).WithCode("22007").WithHint("write it as in '1 day 2 hours'")
}

func (p *spanText) span(text []byte, negate bool) (Span, error) {
	if negate {
		p.months, p.days, p.micros = -p.months, -p.days, -p.micros
	}
	s := Span{Months: int32(p.months), Days: int32(p.days), Micros: p.micros}
	if p.overflow || int64(s.Months) != p.months || int64(s.Days) != p.days {
		return Span{}, sqlerr.OutOfRange.New("interval %.80q is out of range", string(text)).WithCode("22015")
	}
	return s, nil
}

// number takes a number without its sign.
func (p *spanText) number() (whole int64, fraction float64, ok bool) {
	digits, rest := cutDigits(p.rest)
	whole, err := strconv.ParseInt("0"+digits, 10, 64)
	p.overflow = p.overflow || err != nil
	var decimals string
	if strings.HasPrefix(rest, ".") {
		decimals, rest = cutDigits(rest[1:])
		fraction, _ = strconv.ParseFloat("0."+decimals, 64)
	}
	p.rest = rest
	return whole, fraction, digits != "" || decimals != ""
}

// part takes a number with its unit, or a clock. In the date of the ISO form, m is months.
func (p *spanText) part(iso, isoDate bool) bool {
	sign := int64(1)
	if strings.HasPrefix(p.rest, "-") {
		sign, p.rest = -1, p.rest[1:]
	} else {
		p.rest = strings.TrimPrefix(p.rest, "+")
	}
	whole, fraction, ok := p.number()
	if ok && strings.HasPrefix(p.rest, ":") {
		p.add(sign, whole, fraction, Span{Micros: 3600e6})
		for unit := int64(60e6); ok && unit >= 1e6 && strings.HasPrefix(p.rest, ":"); unit /= 60 {
			p.rest = p.rest[1:]
			whole, fraction, ok = p.number()
			p.add(sign, whole, fraction, Span{Micros: unit})
			ok = ok && whole < 60
		}
		return ok
	}
	if ok && fraction == 0 && iso == isoDate && strings.HasPrefix(p.rest, "-") {
		p.add(sign, whole, 0, Span{Months: 12})
		return p.afterYears(sign, iso)
	}
	p.rest = strings.TrimLeft(p.rest, " ")
	end := len(p.rest) - len(strings.TrimLeft(p.rest, "abcdefghijklmnopqrstuvwxyz"))
	if iso {
		end = min(end, 1)
	}
	name := p.rest[:end]
	p.rest = p.rest[end:]
	switch {
	case name == "m" && isoDate:
		name = "mon"
	case name == "" && p.rest == "":
		name = "s"
	case name == "" && strings.Contains(p.rest, ":") && isDigit(p.rest[0]):
		name = "d"
	}
	unit, known := spanUnits[name]
	p.add(sign, whole, fraction, unit)
	return ok && known
}

// afterYears takes the months of "1-2", or the months and days of "P0001-02-03".
func (p *spanText) afterYears(sign int64, iso bool) bool {
	p.rest = p.rest[1:]
	months, fraction, ok := p.number()
	if !ok || fraction != 0 {
		return false
	}
	if !iso {
		p.add(sign, months, 0, Span{Months: 1})
		return months < 12 && (p.rest == "" || p.rest[0] == ' ')
	}
	// In the ISO form a sign belongs to the years alone.
	p.add(1, months, 0, Span{Months: 1})
	if rest, found := strings.CutPrefix(p.rest, "-"); found {
		var days int64
		p.rest = rest
		days, fraction, ok = p.number()
		p.add(1, days, fraction, Span{Days: 1})
	}
	return ok && (p.rest == "" || p.rest[0] == 't')
}

// add carries a fraction down to the smaller fields, at 30 days a month.
func (p *spanText) add(sign, whole int64, fraction float64, unit Span) {
	n := float64(whole)
	if n*float64(unit.Months+unit.Days) > 1<<40 || math.Abs(float64(p.micros))+(n+1)*float64(unit.Micros) > 9.2e18 {
		p.overflow = true
		return
	}
	months, days, micros := whole*int64(unit.Months), whole*int64(unit.Days), whole*unit.Micros
	partDays := fraction * float64(unit.Days)
	if unit.Months == 1 {
		partDays = fraction * 30
	} else {
		months += int64(math.RoundToEven(fraction * float64(unit.Months)))
	}
	wholeDays, partDays := math.Modf(partDays)
	micros += int64(math.RoundToEven(partDays*microsPerDay + fraction*float64(unit.Micros)))
	p.months += sign * months
	p.days += sign * (days + int64(wholeDays))
	p.micros += sign * micros
}
