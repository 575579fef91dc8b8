package sqlparse

import (
	"strings"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// parser reads a statement from left to right, and keeps no token that it has passed.
// It gives up with fail, which attempt turns into an error.
type parser struct {
	scanner // its token is the next to be read
	gauge   gauge
	params  *params

	steps      []step // of all the expressions that are open
	spelling   []byte
	height     int    // of the tallest tree so far within the innermost open one
	subqueries int    // how many have been read
	plainPlace string // names the open clause, if that takes no subquery
	mended     Token  // stands in for the token at its position
}

func fail(err error) { panic(sqlerr.Failure{Err: err}) }

// attempt moves to the first token, calls read and returns what that failed with.
func (p *parser) attempt(read func()) (err error) {
	defer sqlerr.Recover(&err)
	p.advance()
	read()
	return nil
}

// advance scans a token. A semicolon ends the statement as the end of the text does.
func (p *parser) advance() {
	pos, text := max(p.token.Pos, 1), p.sql[p.token.Start:p.token.End]
	if !p.scan() || p.token.key == ";" {
		p.token.Kind, p.token.Pos = endToken, pos+utf8.RuneCountInString(text)
	}
	if p.err != nil {
		fail(p.err)
	}
	if p.token.Pos == p.mended.Pos {
		p.token.key = p.mended.key
	}
}

// skip passes the next token.
func (p *parser) skip() {
	if p.token.Kind == endToken {
		fail(p.unexpected())
	}
	if err := p.gauge.add(&p.token); err != nil {
		fail(err)
	}
	p.advance()
}

func (p *parser) next() Token {
	t := p.token
	p.skip()
	return t
}

// peek returns the token that lies n past the next one.
func (p *parser) peek(n int) Token {
	ahead := p.scanner
	for range n {
		ahead.scan()
	}
	if ahead.token.key == ";" {
		ahead.token.Kind = endToken
	}
	return ahead.token
}

// sees reports whether these words or symbols come next.
func (s *scanner) sees(keys ...string) bool {
	if s.token.key != keys[0] {
		return false
	}
	ahead := *s
	for _, key := range keys[1:] {
		if !ahead.scan() || ahead.token.key != key {
			return false
		}
	}
	return true
}

// accept passes these words or symbols if they all come next.
func (p *parser) accept(keys ...string) bool {
	if !p.sees(keys...) {
		return false
	}
	for range keys {
		p.skip()
	}
	return true
}

// oneOf passes the first of the phrases that comes next, and returns it, or else "".
func (p *parser) oneOf(phrases ...string) string {
	for _, phrase := range phrases {
		first, _, _ := strings.Cut(phrase, " ")
		if first == p.token.key && p.accept(strings.Fields(phrase)...) {
			return phrase
		}
	}
	return ""
}

func (p *parser) expect(keys ...string) {
	for _, key := range keys {
		switch {
		case p.accept(key):
		case startsName(key):
			fail(p.unexpected().WithHint("expected %s", strings.ToUpper(key)))
		default:
			fail(p.unexpected())
		}
	}
}

// label reads a name where even a reserved word is one.
func (p *parser) label() Name {
	if !p.token.isName() {
		fail(p.unexpected())
	}
	return p.next().name()
}

func (p *parser) name() Name {
	if reserved[p.token.key] {
		fail(p.unexpected())
	}
	return p.label()
}

// joinedName reads a dotted name as one.
func (p *parser) joinedName() Name {
	name := p.label()
	if !p.sees(".") {
		return name
	}
	texts := []string{name.Text}
	for p.accept(".") {
		part := p.label()
		texts, name.Quoted = push(texts, part.Text), name.Quoted && part.Quoted
	}
	name.Text = strings.Join(texts, ".")
	return name
}

// commaList reads one or more entries.
func commaList[T any](p *parser, entry func() T) []T {
	entries := []T{entry()}
	for p.accept(",") {
		entries = push(entries, entry())
	}
	return entries
}

// enclose reads something in parentheses.
func enclose[T any](p *parser, read func() T) T {
	p.expect("(")
	inside := read()
	p.expect(")")
	return inside
}

func parenthesized[T any](p *parser, entry func() T) []T {
	return enclose(p, func() []T { return commaList(p, entry) })
}

// push doubles a full list. The small steps of append would leave four times a long one as garbage.
func push[T any](list []T, entry T) []T {
	if len(list) == cap(list) {
		list = append(make([]T, 0, max(2*len(list), 1)), list...)
	}
	return append(list, entry)
}

// unexpected blames the next token.
func (p *parser) unexpected() *sqlerr.Error { return syntaxError(p.token) }

// unsupported blames the next token too.
func (p *parser) unsupported(what string) *sqlerr.Error {
	return sqlerr.Unsupported.New("%s is not supported", what).At(p.token.Pos)
}

func syntaxError(t Token) *sqlerr.Error {
	switch t.Kind {
	case endToken:
		return sqlerr.Syntax.New("syntax error at end of input").At(t.Pos)
	case StringToken: // not shown, as it may be a secret
		return sqlerr.Syntax.New("syntax error at or near a string").At(t.Pos)
	default:
		return sqlerr.Syntax.New("syntax error at or near %q", clip(t.Text)).At(t.Pos)
	}
}

// clip keeps a huge token out of an error message.
func clip(text string) string {
	const limit = 60
	if utf8.RuneCountInString(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}
