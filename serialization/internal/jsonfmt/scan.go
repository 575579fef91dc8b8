package jsonfmt

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/charset"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

// failed is the position that a scanning function returns after an error.
const failed = -1

// scanner checks JSON while it passes over it. Each method takes the position
// of something in b, and returns the position after it or failed.
type scanner struct {
	// at is where the text went wrong, and err why, if that is not its syntax.
	at  int
	err error
	// escaped is set on passing an escape, and spaced on passing what compact would change.
	escaped, spaced bool
}

func (s *scanner) fail(at int, err error) int {
	s.at, s.err = at, err
	return failed
}

// failure is the error of the last scan, which was of b.
func (s *scanner) failure(b []byte) error {
	switch {
	case s.err != nil:
		return s.err
	case s.at >= len(b):
		return sqlerr.BadMessage.New("the JSON ends too early")
	default:
		return sqlerr.BadMessage.New("the JSON is malformed at %.20q", b[s.at:min(s.at+80, len(b))])
	}
}

// peek returns b[i], or 0 at the end.
func peek(b []byte, i int) byte {
	if uint(i) < uint(len(b)) {
		return b[i]
	}
	return 0
}

func (s *scanner) space(b []byte, i int) int {
	for uint(i) < uint(len(b)) && b[i] <= ' ' && (b[i] == ' ' || b[i] == '\n' || b[i] == '\t' || b[i] == '\r') {
		s.spaced = true
		i++
	}
	return i
}

// between passes what may stand between the values of a message: white space,
// the record separator of RFC 7464, and the end of a C string.
func (s *scanner) between(b []byte, i int) int {
	for i = s.space(b, i); i < len(b) && (b[i] == 0x1E || b[i] == 0 && i == len(b)-1 && i > 0); {
		i = s.space(b, i+1)
	}
	return i
}

const (
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// plainWords passes text eight bytes at a time, up to a quote, a backslash, a control
// character, a byte past ASCII or the last few bytes. It must stay small enough to inline.
func plainWords(b []byte, i int) int {
	for ; i+8 <= len(b); i += 8 {
		w := binary.LittleEndian.Uint64(b[i : i+8])
		// Flipping one bit puts the quote just above the control characters.
		// Only the lowest bit of the result is sure to be right.
		if m := ((w ^ 2*ones - '!'*ones) | (w ^ '\\'*ones - ones) | w) & highs; m != 0 {
			return i + bits.TrailingZeros64(m)>>3
		}
	}
	return i
}

// text passes a string, from its opening quote.
func (s *scanner) text(b []byte, i int) int { return s.textFrom(b, i+1) }

func (s *scanner) textFrom(b []byte, i int) int {
	for {
		i = plainWords(b, i)
		switch c := peek(b, i); {
		case c == '"':
			return i + 1
		case c == '\\':
			if i = s.escape(b, i); i == failed {
				return failed
			}
		case c < ' ':
			return s.fail(i, nil)
		case c < utf8.RuneSelf:
			i++
		default:
			_, size := utf8.DecodeRune(b[i:])
			if size == 1 && !utf8.FullRune(b[i:]) {
				return s.fail(len(b), nil)
			} else if size == 1 {
				return s.fail(i, charset.NotUTF8())
			}
			i += size
		}
	}
}

func (s *scanner) escape(b []byte, i int) int {
	s.escaped = true
	switch peek(b, i+1) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 2
	case 'u':
		for j := i + 2; j < i+6; j++ {
			if c := peek(b, j); c-'0' > 9 && c|0x20-'a' > 5 {
				return s.fail(j, nil)
			}
		}
		return i + 6
	}
	return s.fail(i+1, nil)
}

func digits(b []byte, i int) int {
	for uint(i) < uint(len(b)) && b[i]-'0' <= 9 {
		i++
	}
	return i
}

func (s *scanner) number(b []byte, i int) int {
	if peek(b, i) == '-' {
		i++
	}
	end := digits(b, i)
	if end == i {
		return s.notFinite(b, i)
	}
	if b[i] == '0' && end > i+1 {
		return s.fail(i, nil)
	}
	return s.fraction(b, end)
}

// fraction passes what may follow the whole digits of a number.
func (s *scanner) fraction(b []byte, end int) int {
	if peek(b, end) == '.' {
		i := end + 1
		end = digits(b, i)
		if end == i {
			return s.fail(i, nil)
		}
	}
	if peek(b, end)|0x20 == 'e' {
		i := end + 1
		if peek(b, i) == '+' || peek(b, i) == '-' {
			i++
		}
		end = digits(b, i)
		if end == i {
			return s.fail(i, nil)
		}
	}
	return end
}

// notFinite passes NaN or Infinity, which JSON lacks and Python and Jackson write.
func (s *scanner) notFinite(b []byte, i int) int {
	rest := b[min(i, len(b)):]
	for _, word := range []string{"NaN", "Infinity"} {
		switch {
		case word == "NaN" && peek(b, i-1) == '-':
		case bytes.HasPrefix(rest, []byte(word)):
			s.spaced = true
			return i + len(word)
		case len(rest) < len(word) && strings.HasPrefix(word, string(rest)):
			return s.fail(len(b), nil)
		}
	}
	return s.fail(i, nil)
}

// word passes true, false or null.
func (s *scanner) word(b []byte, i int) int {
	switch rest := b[i:]; {
	case len(rest) >= 4 && (string(rest[:4]) == "true" || string(rest[:4]) == "null"):
		return i + 4
	case len(rest) >= 5 && string(rest[:5]) == "false":
		return i + 5
	case len(rest) < 5 && bytes.Contains([]byte("true false null"), rest):
		return s.fail(len(b), nil)
	}
	return s.fail(i, nil)
}

// value passes any value that has depth arrays and objects around it.
func (s *scanner) value(b []byte, i, depth int) int {
	switch peek(b, i) {
	case '"':
		return s.text(b, i)
	case '{':
		more := false
		for i, more = s.open(b, i, depth, '}'); more; i, more = s.next(b, i, '}') {
			if i = s.colon(b, s.key(b, i)); i == failed {
				break
			}
			i = s.value(b, i, depth+1)
		}
		return i
	case '[':
		more := false
		for i, more = s.open(b, i, depth, ']'); more; i, more = s.next(b, i, ']') {
			i = s.value(b, i, depth+1)
		}
		return i
	case 't', 'f', 'n':
		return s.word(b, i)
	}
	return s.number(b, i)
}

// open enters an array or object, and reports whether it has an item.
func (s *scanner) open(b []byte, i, depth int, closer byte) (int, bool) {
	if depth >= format.MaxDepth {
		return s.fail(i, format.TooDeep()), false
	}
	i = s.space(b, i+1)
	if peek(b, i) == closer {
		return i + 1, false
	}
	return i, true
}

// next moves on from the end of an item, and reports whether there is another.
func (s *scanner) next(b []byte, i int, closer byte) (int, bool) {
	if i == failed {
		return failed, false
	}
	i = s.space(b, i)
	switch peek(b, i) {
	case ',':
		return s.space(b, i+1), true
	case closer:
		return i + 1, false
	}
	return s.fail(i, nil), false
}

func (s *scanner) key(b []byte, i int) int {
	if peek(b, i) != '"' {
		return s.fail(i, nil)
	}
	return s.text(b, i)
}

func (s *scanner) colon(b []byte, i int) int {
	if i == failed {
		return failed
	}
	i = s.space(b, i)
	if peek(b, i) != ':' {
		return s.fail(i, nil)
	}
	return s.space(b, i+1)
}

// member passes a key and its colon, and returns the key's text too.
func (s *scanner) member(b []byte, i int) (name []byte, value int) {
	s.escaped = false
	end := s.key(b, i)
	if end == failed {
		return nil, failed
	}
	name = b[i+1 : end-1]
	if s.escaped {
		name = unescape(nil, name)
	}
	return name, s.colon(b, end)
}

// members calls visit with each key of an object and the position of its value.
// visit returns the position after the value.
func (s *scanner) members(b []byte, i, depth int, visit func(name []byte, i int) int) int {
	more := false
	for i, more = s.open(b, i, depth, '}'); more; i, more = s.next(b, i, '}') {
		var name []byte
		if name, i = s.member(b, i); i == failed {
			break
		}
		i = visit(name, i)
	}
	return i
}

// items is members for an array.
func (s *scanner) items(b []byte, i, depth int, visit func(i int) int) int {
	more := false
	for i, more = s.open(b, i, depth, ']'); more; i, more = s.next(b, i, ']') {
		i = visit(i)
	}
	return i
}

// The letters that may follow a backslash, and what each stands for.
const escapeLetters, escapedBytes = `"\/bfnrt`, "\"\\/\b\f\n\r\t"

// unescape appends the text of a checked string, given without its quotes. Half
// a surrogate pair becomes U+FFFD.
func unescape(dst, b []byte) []byte {
	for {
		i := bytes.IndexByte(b, '\\')
		if i < 0 {
			return append(dst, b...)
		}
		dst = append(dst, b[:i]...)
		if c := b[i+1]; c != 'u' {
			dst, b = append(dst, escapedBytes[strings.IndexByte(escapeLetters, c)]), b[i+2:]
			continue
		}
		r := hex4(b[i+2:])
		b = b[i+6:]
		if utf16.IsSurrogate(r) && bytes.HasPrefix(b, []byte(`\u`)) {
			r = utf16.DecodeRune(r, hex4(b[2:]))
			if r != utf8.RuneError {
				b = b[6:]
			}
		}
		dst = utf8.AppendRune(dst, r)
	}
}

func hex4(b []byte) rune {
	var raw [2]byte
	_, _ = hex.Decode(raw[:], b[:4]) // the scanner has checked the digits
	return rune(binary.BigEndian.Uint16(raw[:]))
}

// compact appends checked JSON without the white space between its values, and with
// NaN and Infinity as strings, so that any reader of JSON takes it.
func compact(dst, b []byte) []byte { return appendTokens(dst, b, `"`) }

// squeeze only drops the white space.
func squeeze(dst, b []byte) []byte {
	if b[0] != '{' && b[0] != '[' {
		return append(dst, b...)
	}
	return appendTokens(dst, b, "")
}

func appendTokens(dst, b []byte, aroundNotFinite string) []byte {
	var s scanner
	for i := 0; i < len(b); i = s.space(b, i) {
		end, around := i+1, ""
		switch c := b[i]; {
		case c == '"':
			end = s.text(b, i)
		case c == 'N' || c == 'I' || c == '-' && peek(b, i+1) == 'I':
			end, around = s.number(b, i), aroundNotFinite
		}
		dst, i = append(append(append(dst, around...), b[i:end]...), around...), end
	}
	return dst
}
