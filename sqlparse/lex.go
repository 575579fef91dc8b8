package sqlparse

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// maxOperatorLength keeps a long run of signs from being scanned again and again.
const maxOperatorLength = 8

const operatorCharacters = "+-*/<>=~!@#%^&|"

// Lex cuts SQL into tokens. The Text of a parameter is as written: ?, $1 or @name.
func Lex(sql string) ([]Token, error) {
	if err := checkText(sql); err != nil {
		return nil, err
	}
	var tokens []Token
	for s := (scanner{sql: sql}); s.scan(); {
		if s.err != nil {
			return nil, s.err
		}
		tokens = append(tokens, s.token)
	}
	return tokens, nil
}

func checkText(sql string) error {
	if len(sql) > maxSQLBytes {
		return sqlerr.Limit.New("the SQL is %d bytes long, and the limit is 16 MiB", len(sql)).
			WithHint("split it into several statements, or pass large values as parameters")
	}
	if at := invalidCharacter(sql); at > 0 {
		return sqlerr.Syntax.New("the SQL holds a zero byte or is not UTF-8").WithCode("22021").At(at).
			WithHint("pass binary data as a parameter")
	}
	return nil
}

// invalidCharacter returns the position of the first one, or 0.
func invalidCharacter(text string) int {
	if utf8.ValidString(text) && strings.IndexByte(text, 0) < 0 {
		return 0
	}
	for pos := 1; ; pos++ {
		r, size := utf8.DecodeRuneInString(text)
		if r == 0 || r == utf8.RuneError && size <= 1 {
			return pos
		}
		text = text[size:]
	}
}

// scanner moves on even past a faulty token, since Split must never fail. A copy
// of it reads ahead.
type scanner struct {
	sql   string
	at    int
	token Token
	err   error // of this token

	counted, characters int // sql[:counted] has that many characters
	brackets            int // open subscripts and arrays
	questionMarks       int
	noClosingBracket    bool
}

// scan reads the next token, and returns false at the end.
func (s *scanner) scan() bool {
	previous := s.token
	closed := s.skipSpace()
	if s.at == len(s.sql) {
		s.token, s.err = Token{Kind: endToken, Start: s.at, End: s.at}, nil
		return false
	}
	s.characters += utf8.RuneCountInString(s.sql[s.counted:s.at])
	s.counted = s.at
	s.token, s.err = Token{Pos: s.characters + 1, Start: s.at}, nil

	rest := s.sql[s.at:]
	switch c := rest[0]; {
	case !closed:
		s.unterminated("comment", "*/")
	case c == ',' || c == '(' || c == ')' || c == ';':
		s.take(SymbolToken, 1)
	case c == '?':
		s.questionMarks++
		s.take(ParamToken, 1)
	case c == '\'':
		s.quoted(StringToken, rest[:1])
	case c == '"' || c == '`':
		s.quoted(QuotedToken, rest[:1])
	case c == '[':
		s.bracket(previous)
	case c == ']':
		s.brackets = max(s.brackets-1, 0)
		s.take(SymbolToken, 1)
	case c == '$':
		s.dollar()
	case isDigit(c) || c == '.' && digits(rest[1:]) > 0:
		s.take(NumberToken, numberLength(rest))
	case (c == 'e' || c == 'E') && strings.HasPrefix(rest[1:], "'"):
		s.escapeString()
	case (c == 'n' || c == 'N') && strings.HasPrefix(rest[1:], "'"):
		s.at++
		s.quoted(StringToken, "'")
	case startsName(rest):
		s.word()
	case c == '@' && startsName(rest[1:]):
		s.take(ParamToken, 1+nameLength(rest[1:], false))
	default:
		s.take(SymbolToken, operatorLength(rest))
	}
	s.token.End = s.at
	return true
}

func (s *scanner) take(kind TokenKind, length int) {
	s.token.Kind, s.token.Text = kind, s.sql[s.at:s.at+length]
	s.at += length
	if kind == SymbolToken {
		s.token.key = s.token.Text
	}
}

// word gives no key to the first part of a dotted name, which is never a keyword.
func (s *scanner) word() {
	s.take(WordToken, nameLength(s.sql[s.at:], true))
	if rest := s.sql[s.at:]; !strings.HasPrefix(rest, ".") || digits(rest[1:]) > 0 {
		s.token.key = lower(s.token.Text)
	}
}

func (s *scanner) unterminated(what, closing string) {
	s.err = sqlerr.Syntax.New("unterminated %s", what).At(s.token.Pos).WithHint("close it with %s", clip(closing))
	s.take(StringToken, len(s.sql)-s.at)
}

// skipSpace passes comments too. It stops at one that is not closed, with false.
func (s *scanner) skipSpace() bool {
	for s.at < len(s.sql) {
		rest := s.sql[s.at:]
		switch r, size := utf8.DecodeRuneInString(rest); {
		case isSpace(r):
			s.at += size
		case strings.HasPrefix(rest, "--"):
			end := strings.IndexAny(rest, "\r\n")
			if end < 0 {
				end = len(rest)
			}
			s.at += end
		case strings.HasPrefix(rest, "/*"):
			length := commentLength(rest)
			if length < 0 {
				return false
			}
			s.at += length
		default:
			return true
		}
	}
	return true
}

func commentLength(text string) int {
	depth := 0
	for i := 0; i+1 < len(text); i++ {
		switch text[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			i++
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

// bracket tells the name [a b] from the subscript in a[1] and from ARRAY[1]. It takes
// the [i] of "a [i]" for a name, which the parser may open again.
func (s *scanner) bracket(previous Token) {
	rest := s.sql[s.at+1:]
	afterValue := previous.End > 0 && (previous.Kind == QuotedToken || previous.Kind == ParamToken ||
		previous.key == ")" || previous.key == "]" || previous.Kind == WordToken && !reserved[previous.key])
	switch {
	case s.noClosingBracket, previous.key == "array", rest == "", rest[0] == ']':
	case afterValue && (previous.End == s.at || s.brackets > 0 || holdsSubscript(rest)):
	case s.brackets > 0 && !startsName(rest):
	case !strings.Contains(rest, "]"):
		s.noClosingBracket = true
	case s.brackets > 0: // here ]] closes two brackets
		name, _, _ := strings.Cut(rest, "]")
		s.token.Kind, s.token.Text = QuotedToken, name
		s.at += len(name) + 2
		return
	default:
		s.quoted(QuotedToken, "]")
		return
	}
	s.openBracket()
}

// openBracket makes a symbol of the [ at which the current token starts.
func (s *scanner) openBracket() {
	s.at = s.token.Start
	s.brackets++
	s.take(SymbolToken, 1)
	s.token.End = s.at
}

// holdsSubscript tells what follows the first bracket of [b[1]] from that of the name [size [cm]]].
func holdsSubscript(text string) bool {
	const reach = 256
	inside, after, _ := strings.Cut(text[:min(len(text), reach)], "]")
	opened := strings.Count(inside, "[")
	return opened > 0 && len(after)-len(strings.TrimLeft(after, "]")) <= opened
}

// isSpace includes the no-break spaces and byte order marks of pasted text.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(r rune) bool {
	return r == '_' || 'a' <= r|0x20 && r|0x20 <= 'z' || r >= utf8.RuneSelf && !isSpace(r)
}

func digits(text string) int {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

func startsName(text string) bool {
	r, size := utf8.DecodeRuneInString(text)
	return size > 0 && isLetter(r)
}

func nameLength(text string, dollars bool) int {
	for i, r := range text {
		if !isLetter(r) && !isDigit(text[i]) && (r != '$' || !dollars) {
			return i
		}
	}
	return len(text)
}

func numberLength(text string) int {
	n := digits(text)
	if strings.HasPrefix(text[n:], ".") {
		n += 1 + digits(text[n+1:])
	}
	if n+1 < len(text) && text[n]|0x20 == 'e' {
		exponent := n + 1
		if text[exponent] == '+' || text[exponent] == '-' {
			exponent++
		}
		if d := digits(text[exponent:]); d > 0 {
			return exponent + d
		}
	}
	return n
}

func operatorLength(text string) int {
	if strings.HasPrefix(text, "::") || strings.HasPrefix(text, ":=") || strings.HasPrefix(text, "#-") && !strings.HasPrefix(text, "#--") {
		return 2
	}
	n := 0
	for n < min(len(text), maxOperatorLength) && strings.IndexByte(operatorCharacters, text[n]) >= 0 {
		rest := text[n:]
		if strings.HasPrefix(rest, "--") || strings.HasPrefix(rest, "/*") || rest[0] == '@' && startsName(rest[1:]) {
			break
		}
		n++
	}
	// A sign at the end belongs to the operand, as in a<-1.
	return max(len(strings.TrimRight(text[:n], "+-")), 1)
}
