package function

import (
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// scanWidths gives the most digits of each pattern that to_date can read.
var scanWidths = map[string]int{
	"YYYY": 4, "YY": 2, "MM": 2, "DD": 2, "DDD": 3, "HH24": 2, "HH12": 2, "HH": 2, "MI": 2, "SS": 2, "MS": 3, "US": 6,
	"FF1": 1, "FF2": 2, "FF3": 3, "FF4": 4, "FF5": 5, "FF6": 6, "TZH": 2, "TZM": 2,
}

// timeScanner reads a text by a format of to_date or to_timestamp.
type timeScanner struct {
	rest   string
	fields map[string]int
}

func isSeparator(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

func scanDate(c *Call, a []value) (value, error) {
	t, _, err := scanTime(c, string(a[0].Bytes), a[1].Bytes)
	return value{Type: batch.Date, Int: unixDay(t)}, err
}

func scanTimestamp(c *Call, a []value) (value, error) {
	t, zoned, err := scanTime(c, string(a[0].Bytes), a[1].Bytes)
	if zoned || err != nil {
		return batch.OfTime(t), err
	}
	return batch.InZone(batch.OfTime(t), c.Zone), nil
}

// scanTime returns a time in UTC, which is the clock's reading unless the text names its zone.
func scanTime(c *Call, input string, format []byte) (t time.Time, zoned bool, err error) {
	pieces, err := rememberFormat(c, format, parseTimeFormat)
	if err != nil {
		return t, false, err
	}
	s := timeScanner{rest: input, fields: map[string]int{"YYYY": 1, "MM": 1, "DD": 1}}
	ok := true
	for _, p := range pieces {
		switch upper := p.upper; {
		case s.rest == "" || upper == "FX":
		case upper == "":
			s.skip(p.text)
		case scanWidths[upper] > 0:
			ok = ok && s.number(upper)
			s.skip(p.suffix)
		case upper == "MONTH" || upper == "MON":
			ok = ok && s.name("MM", 12, upper == "MON", func(i int) string { return time.Month(i).String() })
		case upper == "DAY" || upper == "DY":
			ok = ok && s.name("weekday", 7, upper == "DY", func(i int) string { return time.Weekday(i - 1).String() })
		case meridiem(upper):
			ok = ok && s.name("half", 2, false, func(i int) string { return "AP"[i-1:i] + upper[1:] })
		default:
			return t, false, sqlerr.Unsupported.New("a date cannot be read by the pattern %s", p.pattern)
		}
	}
	if t, valid := s.time(); ok && valid {
		_, zoned = s.fields["TZH"]
		return t, zoned, nil
	}
	code := "22007"
	if ok {
		code = "22008" // read, but out of range
	}
	return t, false, sqlerr.InvalidValue.New("%.60q is not a valid date in the format %.60q", input, format).WithCode(code)
}

// skip passes what stands for a text of the format: any separator for a separator.
func (s *timeScanner) skip(literal string) {
	for _, want := range literal {
		r, size := utf8.DecodeRuneInString(s.rest)
		if isSeparator(r) == isSeparator(want) && !unicode.IsDigit(r) && (want != ' ' || r != '+' && r != '-') {
			s.rest = s.rest[size:]
		}
	}
}

func (s *timeScanner) number(pattern string) bool {
	s.rest = strings.TrimLeft(s.rest, " ")
	if pattern == "TZH" {
		s.fields["sign"] = 1
		if strings.HasPrefix(s.rest, "-") {
			s.fields["sign"] = -1
		}
	}
	s.rest = strings.TrimLeftFunc(s.rest, isSeparator)
	length := min(len(s.rest)-len(strings.TrimLeft(s.rest, "0123456789")), scanWidths[pattern])
	n, err := strconv.Atoi(s.rest[:length])
	s.rest = s.rest[length:]
	switch {
	case isFraction(pattern):
		s.fields["nanos"] += n * powerOfTen(9-length)
	case pattern == "YY":
		// The nearest to 2020, as in PostgreSQL.
		s.fields["YYYY"] = 1970 + (n+30)%100
	case pattern == "HH" || pattern == "HH12":
		s.fields["HH24"] = n % 12
		return n >= 1 && n <= 12
	default:
		s.fields[pattern] = n
	}
	return err == nil
}

func (s *timeScanner) name(field string, count int, short bool, nameOf func(int) string) bool {
	s.rest = strings.TrimLeftFunc(s.rest, isSeparator)
	for i := 1; i <= count; i++ {
		name := nameOf(i)
		if short {
			name = name[:3]
		}
		if len(s.rest) >= len(name) && strings.EqualFold(s.rest[:len(name)], name) {
			s.rest, s.fields[field] = s.rest[len(name):], i
			return true
		}
	}
	return false
}

func (s *timeScanner) time() (t time.Time, valid bool) {
	f := s.fields
	if f["half"] == 2 && f["HH24"] < 12 {
		f["HH24"] += 12
	}
	t = time.Date(f["YYYY"], time.Month(f["MM"]), f["DD"], f["HH24"], f["MI"], f["SS"], f["nanos"], time.UTC)
	valid = int(t.Month()) == f["MM"] && t.Day() == f["DD"] && t.Hour() == f["HH24"] && t.Minute() == f["MI"] && t.Second() == f["SS"]
	if day, ok := f["DDD"]; ok {
		t = t.AddDate(0, 0, day-t.YearDay())
		valid = valid && t.YearDay() == day
	}
	return t.Add(-time.Duration(f["sign"]*(f["TZH"]*60+f["TZM"])) * time.Minute), valid
}
