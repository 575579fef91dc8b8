package sqlparse

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// QuoteName returns name as SQL: in double quotes, unless it reads the same without.
func QuoteName(name string) string {
	word := lower(name)
	isKeyword := reserved[word] || contextual[word] || reservedElsewhere[word] || bareFunctions[word]
	if startsName(name) && nameLength(name, true) == len(name) && !isKeyword {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// quoted reads up to the closing quote, which stands for itself when doubled.
func (s *scanner) quoted(kind TokenKind, quote string) {
	body := s.sql[s.at+1:]
	end := 0
	for {
		n := strings.IndexByte(body[end:], quote[0])
		if n < 0 {
			what := "string"
			if kind == QuotedToken {
				what = "quoted name"
			}
			s.unterminated(what, quote)
			return
		}
		end += n
		if !strings.HasPrefix(body[end+1:], quote) {
			break
		}
		end += 2
	}
	s.token.Kind, s.token.Text = kind, strings.ReplaceAll(body[:end], quote+quote, quote)
	s.at += end + 2
	if kind == QuotedToken && end == 0 {
		s.err = sqlerr.Syntax.New("a quoted name cannot be empty").At(s.token.Pos).WithHint("the empty string is ''")
	}
}

// dollar reads $1, $$text$$ or $tag$text$tag$.
func (s *scanner) dollar() {
	rest := s.sql[s.at:]
	if n := digits(rest[1:]); n > 0 {
		s.take(ParamToken, 1+n)
		return
	}
	n := 1 + nameLength(rest[1:], false)
	if !strings.HasPrefix(rest[n:], "$") {
		s.take(SymbolToken, 1)
		return
	}
	tag := rest[:n+1]
	body, _, closed := strings.Cut(rest[len(tag):], tag)
	if !closed {
		s.unterminated("string", tag)
		return
	}
	s.token.Kind, s.token.Text = StringToken, body
	s.at += len(body) + 2*len(tag)
}

// escapeString reads E'text'.
func (s *scanner) escapeString() {
	var text []byte
	valid := true
	for rest := s.sql[s.at+2:]; rest != ""; {
		switch {
		case strings.HasPrefix(rest, "''"):
			text, rest = append(text, '\''), rest[2:]
		case rest[0] == '\'':
			s.token.Kind, s.token.Text = StringToken, string(text)
			s.at = len(s.sql) - len(rest) + 1
			if !valid || invalidCharacter(s.token.Text) > 0 {
				s.err = sqlerr.Syntax.New("the string's escapes do not make UTF-8 text").WithCode("22025").At(s.token.Pos).
					WithHint(`write \uXXXX for a character, and '\x00ff'::bytea for bytes`)
			}
			return
		case rest[0] == '\\' && len(rest) > 1:
			var ok bool
			text, rest, ok = unescape(text, rest[1:])
			valid = valid && ok
		default:
			text, rest = append(text, rest[0]), rest[1:]
		}
	}
	s.unterminated("string", "'")
}

// unescape appends what the text after a backslash stands for, and returns the rest.
func unescape(dst []byte, text string) (_ []byte, rest string, ok bool) {
	if i := strings.IndexByte("bfnrt", text[0]); i >= 0 {
		return append(dst, "\b\f\n\r\t"[i]), text[1:], true
	}
	if value, n := leadingNumber(text, 8, 3); n > 0 {
		return append(dst, byte(value&0xff)), text[n:], true
	}
	if value, n := leadingNumber(text[1:], 16, 2); text[0] == 'x' && n > 0 {
		return append(dst, byte(value&0xff)), text[1+n:], true
	}
	if text[0]|0x20 != 'u' {
		return append(dst, text[0]), text[1:], true
	}
	width := 4
	if text[0] == 'U' {
		width = 8
	}
	r, n := leadingNumber(text[1:], 16, width)
	rest = text[1+n:]
	if after, paired := strings.CutPrefix(rest, `\u`); paired && utf16.IsSurrogate(r) {
		low, m := leadingNumber(after, 16, 4)
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			r, rest = pair, after[m:]
		}
	}
	return utf8.AppendRune(dst, r), rest, n == width && utf8.ValidRune(r)
}

// leadingNumber reads at most width digits.
func leadingNumber(text string, base, width int) (value rune, n int) {
	for ; n < min(width, len(text)); n++ {
		digit, err := strconv.ParseUint(text[n:n+1], base, 8)
		if err != nil {
			break
		}
		value = value*rune(base) + rune(digit)
	}
	return value, n
}
