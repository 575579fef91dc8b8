package csvfmt

import (
	"bytes"
	"strings"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
)

// date is a date as a spreadsheet writes it, taken apart.
type date struct {
	year       []byte
	month, day int
	// swappable says that the day and the month are numbers before the year, and may
	// be each other.
	swappable bool
	// rest is what follows the date.
	rest []byte
}

// scanDate reads 31.01.2026, 1/31/2026, 2026/01/31, 31 Jan 2026, 31-Jan-2026,
// Jan 31, 2026 and their like. It does not check that there is such a day.
func scanDate(text []byte) (d date, ok bool) {
	d.rest = text
	first := d.digits()
	switch {
	case len(first) == 0:
		ok = d.monthName() && d.skip(". ", " ") && d.number(&d.day) && d.skip(", ", " ")
	case len(first) == 4:
		d.year = first
		separator := d.separator()
		ok = separator != "" && d.number(&d.month) && d.skip(separator) && d.number(&d.day)
		// 2026.1.3 is more often a version.
		return d, ok && (separator != "." || len(text)-len(d.rest) == len("2026.01.03"))
	case len(first) <= 2:
		d.day = numberOf(first)
		separator := d.separator()
		if d.number(&d.month) {
			d.swappable, ok = true, separator != "" && d.skip(separator)
		} else {
			ok = (separator != "" || d.skip(" ")) && d.monthName() && d.skip(". ", ", ", " ", "-", "/")
		}
	}
	d.year = d.digits()
	return d, ok && (len(d.year) == 4 || len(d.year) == 2)
}

func (d *date) digits() (digits []byte) {
	digits, d.rest = cutDigits(d.rest)
	return digits
}

// number takes one digit or two.
func (d *date) number(n *int) bool {
	digits, rest := cutDigits(d.rest)
	if len(digits) == 0 || len(digits) > 2 {
		return false
	}
	*n, d.rest = numberOf(digits), rest
	return true
}

func numberOf(digits []byte) (n int) {
	for _, c := range digits {
		n = n*10 + int(c-'0')
	}
	return n
}

// take passes and returns the first of the words that comes next, or returns "".
func (d *date) take(words ...string) string {
	for _, word := range words {
		if hasPrefix(d.rest, word) {
			d.rest = d.rest[len(word):]
			return word
		}
	}
	return ""
}

func (d *date) skip(words ...string) bool { return d.take(words...) != "" }

func (d *date) separator() string { return d.take("/", "-", ". ", ".") }

// monthName takes the English name of a month, or its first three letters or more.
func (d *date) monthName() bool {
	n := 0
	for n < len(d.rest) && isLetter(d.rest[n]) {
		n++
	}
	for month := time.January; n >= 3 && month <= time.December; month++ {
		if name := month.String(); n <= len(name) && name[0] == d.rest[0]&^0x20 && strings.EqualFold(name[:n], string(d.rest[:n])) {
			d.month, d.rest = int(month), d.rest[n:]
			return true
		}
	}
	return false
}

// appendISO appends the date and any time of day, and reports whether they exist.
func (d date) appendISO(dst []byte) ([]byte, bool) {
	start := len(dst)
	dst = append(dst, d.year...)
	dst = appendTwoDigits(append(dst, '-'), d.month)
	dst = appendTwoDigits(append(dst, '-'), d.day)
	if len(d.rest) > 0 {
		ok := d.skip(", ", "  ", " ", "T")
		if ok {
			dst, ok = d.appendClock(append(dst, 'T'))
		}
		if !ok {
			return dst, false
		}
	}
	_, ok := batch.ParseISOTime(dst[start:])
	return dst, ok
}

// appendClock appends a time such as 9:05, 14:30:00,5 or 2:30:00 PM, and any zone.
func (d *date) appendClock(dst []byte) ([]byte, bool) {
	var hour int
	if !d.number(&hour) || !hasPrefix(d.rest, ":") {
		return dst, false
	}
	rest := bytes.TrimLeft(d.rest, "0123456789:.,")
	minutes := d.rest[:len(d.rest)-len(rest)]
	d.rest = rest
	d.skip(" ", "\u202f", "\u00a0")
	if half := d.take("AM", "am", "PM", "pm"); half != "" {
		if hour > 12 {
			return dst, false
		}
		hour %= 12
		if strings.EqualFold(half, "PM") {
			hour += 12
		}
		d.skip(" ")
	}
	dst = append(appendTwoDigits(dst, hour), minutes...)
	if len(minutes) == len(":05") {
		dst = append(dst, ":00"...)
	}
	replaceByte(dst[len(dst)-len(minutes):], ',', '.')
	return append(dst, d.rest...), true
}

// replaceByte replaces the first of a byte in text.
func replaceByte(text []byte, old, replacement byte) {
	if i := bytes.IndexByte(text, old); i >= 0 {
		text[i] = replacement
	}
}

func appendTwoDigits(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }
