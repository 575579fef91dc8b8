package render

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// isControl reports whether a terminal would obey r rather than show it. That
// takes in line separators and the marks that reorder text.
func isControl(r rune) bool {
	return unicode.IsControl(r) || r >= 0x61c && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

func isPlainASCII(text string) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

// isText reports bytes that read better as text than in hex: UTF-8 with no control bytes but
// those of lines and logs. What starts as hex does would be mistaken for it.
func isText(data []byte) bool {
	isBinary := func(r rune) bool { return r < ' ' && !strings.ContainsRune("\a\b\t\n\v\f\r\x1b", r) }
	return utf8.Valid(data) && !bytes.ContainsFunc(data, isBinary) && !bytes.HasPrefix(data, []byte(`\x`))
}

// Escape spells out control characters and stray bytes, so that text from a
// message cannot drive the terminal.
func Escape(text string) string {
	if isPlainASCII(text) {
		return text
	}
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if isControl(r) || r == utf8.RuneError && size == 1 {
			out.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// width is the number of terminal cells that escaped text takes.
func width(text string) int {
	if isPlainASCII(text) {
		return len(text)
	}
	return uniseg.StringWidth(text)
}

// cut splits text after as many whole characters as fit, and at least one.
func cut(text string, cells int) (head, rest string) {
	rest = text
	for used, state := 0, -1; rest != ""; {
		_, after, w, next := uniseg.FirstGraphemeClusterInString(rest, state)
		used += w
		if used > cells && len(rest) < len(text) {
			break
		}
		rest, state = after, next
	}
	return text[:len(text)-len(rest)], rest
}

// wrap breaks text into lines, after a space or comma where one is near.
func wrap(text string, cells int) []string {
	if len(text) <= cells {
		return []string{text}
	}
	var lines []string
	for text != "" {
		line, rest := cut(text, cells)
		if i := strings.LastIndexAny(line, " ,"); rest != "" && i >= len(line)/2 {
			line = line[:i+1]
		}
		lines = append(lines, line)
		text = text[len(line):]
	}
	return lines
}

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

// Count writes a number with its noun: "1 row", "12,345 rows".
func Count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return grouped(n) + " " + noun
}

func grouped(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}
