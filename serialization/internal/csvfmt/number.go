package csvfmt

import (
	"bytes"
	"strconv"
)

// minusSign is U+2212, which the Nordic locales write for a hyphen.
const minusSign = "\u2212"

// neutralSeparators group digits whichever the decimal mark is.
var neutralSeparators = []string{" ", "\u00a0", "\u202f", "\u2009", "'", "\u2019"}

// cutDigits returns the digits that text starts with, and the rest.
func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return text[:n], text[n:]
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

func hasPrefix(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
}

// otherMark turns a point into a comma, and a comma into a point.
func otherMark(mark byte) byte { return '.' + ',' - mark }

// appendNumber appends in JSON's spelling a number that has the decimal mark, or
// none. It reports false for any other text, such as 00120.
func appendNumber(dst, text []byte, mark byte) ([]byte, bool) {
	text, negative := cutSign(text)
	if negative {
		dst = append(dst, '-')
	}
	dst, text, ok := appendWhole(dst, text, otherMark(mark))
	if !ok || len(text) == 0 {
		return dst, ok
	}
	fraction, exponent := cutDigits(text[1:])
	if text[0] != mark || len(fraction) == 0 || len(exponent) > 0 && !isExponent(exponent) {
		return dst, false
	}
	return append(append(dst, '.'), text[1:]...), true
}

// cutSign takes off a minus, also as accountants write it: (7.25) or 7.25-. Around
// bare digits those more often make a label, such as (1).
func cutSign(text []byte) (_ []byte, negative bool) {
	var inner []byte
	switch last := len(text) - 1; {
	case hasPrefix(text, "-"):
		return text[1:], true
	case hasPrefix(text, minusSign):
		return text[len(minusSign):], true
	case text[0] == '(' && text[last] == ')':
		inner = text[1:last]
	case text[last] == '-':
		inner = text[:last]
	}
	if _, rest := cutDigits(inner); len(rest) > 0 {
		return inner, true
	}
	return text, false
}

// appendWhole appends the digits before the decimal mark. They may be grouped in
// threes, or as in India, where commas stand between twos before the last three.
func appendWhole(dst, text []byte, thousands byte) (_, rest []byte, ok bool) {
	first, rest := cutDigits(text)
	if len(first) == 0 || first[0] == '0' && len(first) > 1 {
		return dst, rest, false
	}
	dst = append(dst, first...)
	separator := separatorAt(rest, thousands)
	if separator == "" {
		return dst, rest, true
	}
	var group []byte
	twos, threes := 0, 0
	for hasPrefix(rest, separator) {
		group, rest = cutDigits(rest[len(separator):])
		switch {
		case len(group) == 3:
			threes++
		case len(group) == 2 && threes == 0:
			twos++
		default:
			return dst, rest, false
		}
		dst = append(dst, group...)
	}
	western := twos == 0 && len(first) <= 3
	indian := threes == 1 && len(first) <= 2 && separator == ","
	return dst, rest, first[0] != '0' && (western || indian)
}

// separatorAt returns the thousands separator that text starts with, or "".
func separatorAt(text []byte, thousands byte) string {
	switch {
	case len(text) == 0 || text[0] == otherMark(thousands):
		return ""
	case text[0] == ',':
		return ","
	case text[0] == '.':
		return "."
	}
	for _, separator := range neutralSeparators {
		if hasPrefix(text, separator) {
			return separator
		}
	}
	return ""
}

func isExponent(text []byte) bool {
	if text[0] != 'e' && text[0] != 'E' {
		return false
	}
	text = text[1:]
	if hasPrefix(text, "-") || hasPrefix(text, "+") {
		text = text[1:]
	}
	digits, rest := cutDigits(text)
	return len(digits) > 0 && len(rest) == 0
}

// isAmount reports a number with a currency or percent sign.
func isAmount(text []byte) bool {
	const symbols = "$€£¥₹%"
	return !isLetter(text[0]) && bytes.ContainsAny(text, symbols) && bytes.ContainsAny(text, "0123456789") &&
		len(bytes.Trim(text, symbols+"0123456789.,-() \u00a0\u202f")) == 0
}

// isAddress reports text such as 192.168.100.200, which is seldom a number.
func isAddress(text []byte) bool {
	if bytes.Count(text, []byte(".")) != 3 {
		return false
	}
	for part := range bytes.SplitSeq(text, []byte(".")) {
		if _, err := strconv.ParseUint(string(part), 10, 8); err != nil || len(part) > 1 && part[0] == '0' {
			return false
		}
	}
	return true
}
