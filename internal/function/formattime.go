package function

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

var formatTable = []row{
	{"to_char(timestamptz, text) text", formatTime},
	{"to_char(timestamp, text) text", formatTime},
	{"to_char(date, text) text", formatTime},
	{"to_char(time, text) text", formatTime},
	{"to_char(interval, text) text", formatTime},
	{"to_char(bigint, text) text", formatNumber},
	{"to_char(decimal, text) text", formatNumber},
	{"to_char(double, text) text", formatNumber},
	{"to_date(text, text) date", copying(scanDate)},
	{"to_timestamp(text, text) timestamptz", copying(scanTimestamp)},
}

// rememberFormat parses a format, unless it is that of the row before.
func rememberFormat[T any](c *Call, format []byte, parse func(string) (T, error)) (T, error) {
	// This covers the text that a character of the format becomes, too.
	const bytesPerChar = 256
	return remember(c, 0, format, func([]byte) (parsed T, err error) {
		if err := c.weigh(0, bytesPerChar*int64(len(format))); err != nil {
			return parsed, err
		}
		return parse(string(format))
	})
}

// timePattern splits a format into FM, a pattern and TH, or a quoted text, or a character.
var timePattern = regexp.MustCompile(`(?s)(FM|fm)?(?:(MONTH|Month|month|MON|Mon|mon|DAY|Day|day|DY|Dy|dy|` + eitherCase(
	`HH24|HH12|HH|MI|SSSSS|SSSS|SS|MS|US|FF[1-6]|A\.M\.|P\.M\.|AM|PM|Y,YYY|YYYY|YYY|YY|Y|IYYY|IYY|IY|IDDD|ID|IW|I|`+
		`B\.C\.|A\.D\.|BC|AD|MM|DDD|DD|D|WW|W|CC|J|Q|RM|TZH|TZM|TZ|OF|TM|FX`) + `)(TH|th)?)|"((?:[^"\\]|\\.)*)"?|\\(")|(.)`)

func eitherCase(patterns string) string { return patterns + "|" + strings.ToLower(patterns) }

var backslashed = regexp.MustCompile(`(?s)\\(.)`)

// piece is a pattern, or else a text to copy.
type piece struct {
	pattern, upper, suffix, text string
	fill                         bool
}

func parseTimeFormat(format string) (all []piece, _ error) {
	for _, m := range timePattern.FindAllStringSubmatch(format, -1) {
		all = append(all, piece{
			fill: m[1] != "", pattern: m[2], upper: strings.ToUpper(m[2]), suffix: m[3],
			text: backslashed.ReplaceAllString(m[4], "$1") + m[5] + m[6],
		})
	}
	return all, nil
}

func unixDay(t time.Time) int64 {
	return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
}

var noZone = time.FixedZone("", 0)

func formatTime(c *Call, a []value) (value, error) {
	pieces, err := rememberFormat(c, a[1].Bytes, parseTimeFormat)
	if err != nil {
		return value{}, err
	}
	v := a[0]
	if v.Infinite() != 0 {
		return batch.NullOf(batch.Text), nil
	}
	var number func(pattern string) (n, width int)
	var t time.Time
	if !v.Type.HasDate() {
		span := batch.Span{Micros: v.Int / 1000}
		if v.Type == batch.Interval {
			span, _ = batch.ParseSpan(v.Bytes)
		}
		number = func(pattern string) (int, int) { return spanNumber(span, pattern) }
		t = time.UnixMicro(span.Micros).UTC()
	} else {
		t = v.Time().In(noZone)
		switch v.Type {
		case batch.TimestampTZ:
			t = t.In(c.zone())
		case batch.Date:
			t = time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, c.zone())
		}
		number = func(pattern string) (int, int) { return timeNumber(t, pattern) }
	}
	out := c.buf[:0]
	for _, p := range pieces {
		if p.pattern == "" {
			out = append(out, p.text...)
		} else if n, width := number(p.upper); width > 0 {
			out = p.appendNumber(out, n, width)
		} else if word, ok := p.word(t); ok && (v.Type.HasDate() || meridiem(p.upper)) {
			out = append(out, word...)
		} else {
			return value{}, sqlerr.Unsupported.New("to_char has no pattern %s for %s", p.pattern, v.Type)
		}
	}
	return c.keep(batch.Text, out)
}

var firstSuffixes = [...]string{"st", "nd", "rd"}

func (p piece) appendNumber(out []byte, n, width int) []byte {
	if n < 0 {
		out, n = append(out, '-'), -n
	}
	for ; width > 1 && n < powerOfTen(width-1) && (!p.fill || isFraction(p.upper)); width-- {
		out = append(out, '0')
	}
	out = strconv.AppendInt(out, int64(n), 10)
	if p.suffix == "" {
		return out
	}
	suffix := "th"
	if last := n % 10; last >= 1 && last <= 3 && n%100/10 != 1 {
		suffix = firstSuffixes[last-1]
	}
	return append(out, inCaseOf(p.suffix, suffix)...)
}

func isFraction(pattern string) bool {
	return pattern == "MS" || pattern == "US" || strings.HasPrefix(pattern, "FF")
}

func meridiem(pattern string) bool {
	return pattern == "AM" || pattern == "PM" || pattern == "A.M." || pattern == "P.M."
}

func inCaseOf(pattern, word string) string {
	switch pattern {
	case strings.ToUpper(pattern):
		return strings.ToUpper(word)
	case strings.ToLower(pattern):
		return strings.ToLower(word)
	}
	return word
}

func (p piece) word(t time.Time) (word string, ok bool) {
	width := 0
	switch p.upper {
	case "FX", "TM":
	case "MONTH":
		word, width = t.Month().String(), 9
	case "MON":
		word = t.Month().String()[:3]
	case "DAY":
		word, width = t.Weekday().String(), 9
	case "DY":
		word = t.Weekday().String()[:3]
	case "AM", "PM":
		word = t.Format("PM")
	case "A.M.", "P.M.":
		word = t.Format("PM")[:1] + ".M."
	case "AD", "BC":
		word = "AD"
	case "A.D.", "B.C.":
		word = "A.D."
	case "RM":
		word, width = strings.Fields("I II III IV V VI VII VIII IX X XI XII")[t.Month()-1], 4
	case "TZ":
		word, _ = t.Zone()
	case "OF":
		word = strings.TrimSuffix(t.Format("-07:00"), ":00")
	case "TZH":
		word = t.Format("-07")
	case "TZM":
		word = t.Format("-0700")[3:]
	case "Y,YYY":
		word = fmt.Sprintf("%d,%03d", t.Year()/1000, t.Year()%1000)
	default:
		return "", false
	}
	if p.fill {
		width = 0
	}
	return fmt.Sprintf("%-*s", width, inCaseOf(p.pattern, word)), true
}

func powerOfTen(n int) int { return int(math.Pow10(n)) }

// clockNumber returns a part of a time of day and its width, which is 0 for any other pattern.
func clockNumber(micros int64, pattern string) (n, width int) {
	seconds := int(micros / 1e6)
	switch pattern {
	case "HH24":
		return seconds / 3600, 2
	case "HH", "HH12":
		return (seconds/3600+11)%12 + 1, 2
	case "MI":
		return seconds / 60 % 60, 2
	case "SS":
		return seconds % 60, 2
	case "SSSS", "SSSSS":
		return seconds, 1
	case "MS":
		width = 3
	case "US":
		width = 6
	default:
		if strings.HasPrefix(pattern, "FF") {
			width = int(pattern[2] - '0')
		}
	}
	return int(micros%1e6) / powerOfTen(6-width), width
}

func spanNumber(span batch.Span, pattern string) (n, width int) {
	switch pattern {
	case "YYYY":
		return int(span.Months / 12), 4
	case "YYY", "YY", "Y":
		return int(span.Months/12) % powerOfTen(len(pattern)), len(pattern)
	case "MM":
		return int(span.Months % 12), 2
	case "DD":
		return int(span.Days), 2
	}
	return clockNumber(span.Micros, pattern)
}

func timeNumber(t time.Time, pattern string) (n, width int) {
	const julianEpoch = 2440588
	var isoYear, isoWeek, isoDay int
	if pattern[0] == 'I' {
		isoYear, isoWeek = t.ISOWeek()
		isoDay = int(isoWeekday(t))
	}
	switch pattern {
	case "YYYY":
		return t.Year(), 4
	case "YYY", "YY", "Y":
		return t.Year() % powerOfTen(len(pattern)), len(pattern)
	case "IYYY":
		return isoYear, 4
	case "IYY", "IY", "I":
		return isoYear % powerOfTen(len(pattern)), len(pattern)
	case "MM":
		return int(t.Month()), 2
	case "DD":
		return t.Day(), 2
	case "DDD":
		return t.YearDay(), 3
	case "IDDD":
		return (isoWeek-1)*7 + isoDay, 3
	case "D":
		return int(t.Weekday()) + 1, 1
	case "ID":
		return isoDay, 1
	case "W":
		return (t.Day()-1)/7 + 1, 1
	case "WW":
		return (t.YearDay()-1)/7 + 1, 2
	case "IW":
		return isoWeek, 2
	case "Q":
		return (int(t.Month())-1)/3 + 1, 1
	case "CC":
		return (t.Year()-1)/100 + 1, 2
	case "J":
		return int(unixDay(t)) + julianEpoch, 1
	}
	hour, minute, second := t.Clock()
	return clockNumber(int64((hour*60+minute)*60+second)*1e6+int64(t.Nanosecond()/1000), pattern)
}
