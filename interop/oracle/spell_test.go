//go:build interop && cgo

package oracle

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/kafkasql/kafkasql/internal/exec/exectest"
)

// keyword is a word that some dialect gives a meaning, with what PostgreSQL says of it.
type keyword struct {
	word string
	// A reserved word needs quotes to be read as a column, and a bareLabel is an alias without AS.
	reserved, bareLabel bool
}

// keywords lists PostgreSQL's and the foreignWords, less those that name a column already.
func (pg *postgres) keywords() (list []keyword) {
	// After some expressions, PostgreSQL takes these four bare labels for the start of an operator.
	const sql = `SELECT word, catcode IN ('R', 'T'), barelabel AND word NOT IN ('at', 'between', 'escape', 'operator')
		FROM pg_get_keywords()`
	r := pg.run(exectest.Case{SQL: sql, Zone: time.UTC})
	if r.Err != nil {
		pg.t.Fatal(r.Err)
	}
	for _, row := range r.Rows {
		list = append(list, keyword{row[0], row[1] == "true", row[2] == "true"})
	}
	for word := range strings.FieldsSeq(foreignWords) {
		if !slices.ContainsFunc(list, func(k keyword) bool { return k.word == word }) {
			list = append(list, keyword{word: word, bareLabel: true})
		}
	}
	return slices.DeleteFunc(list, func(k keyword) bool { return slices.Contains(columnNames, k.word) })
}

var innerPair = regexp.MustCompile(`«([^«¦»]*)¦([^«¦»]*)»`)

// sides returns our text and PostgreSQL's.
func sides(text string) (ours, theirs string) {
	ours, theirs = text, text
	for innerPair.MatchString(ours) || innerPair.MatchString(theirs) {
		ours, theirs = innerPair.ReplaceAllString(ours, "$1"), innerPair.ReplaceAllString(theirs, "$2")
	}
	return ours, theirs
}

// respell varies the case, the quoting and the spacing of a statement, and keeps its meaning.
func (g *generator) respell(text string) string {
	tokens := token.FindAllString(text, -1)
	var out strings.Builder
	previous, brackets := "", 0
	for i, t := range tokens {
		switch {
		case t == " ":
			out.WriteString(g.space(previous, tokens[i+1]))
			continue
		case t[0] == '\'':
			out.WriteString(g.respellString(t))
		case t[0] == '"' && t != `"int8"`, slices.Contains(columnNames, t), slices.Contains(aliases, t):
			// After a value, or within an array, [a] is not a name.
			out.WriteString(g.respellName(strings.Trim(t, `"`), brackets == 0 && slices.Contains(beforeValues, previous)))
		case isWord(t):
			out.WriteString(g.anyCase(t))
		default:
			brackets += strings.Count(t, "[") - strings.Count(t, "]")
			out.WriteString(t)
		}
		previous = t
	}
	return out.String()
}

var (
	aliases      = strings.Fields("t a c q v g0 g1")
	beforeValues = strings.Fields(", ( . = < > <> + - * || SELECT DISTINCT AS FROM WHERE BY AND OR NOT CASE WHEN THEN ELSE LIKE BETWEEN")
)

func isWord(t string) bool {
	return t[0] == '_' || t[0] < unicode.MaxASCII && unicode.IsLetter(rune(t[0]))
}

func isOperator(t string) bool { return strings.Trim(t, "-+*/<>=~!@#%^&|") == "" }

func (g *generator) anyCase(word string) string {
	switch g.IntN(8) {
	case 0, 1:
		return strings.ToLower(word)
	case 2:
		return strings.ToUpper(word)
	case 3:
		return strings.ToUpper(word[:1]) + strings.ToLower(word[1:])
	}
	return word
}

var plainName = regexp.MustCompile(`^[a-z_][a-z_0-9]*$`)

func (g *generator) respellName(name string, mayBracket bool) string {
	reserved := name == "order" || slices.ContainsFunc(g.keywords, func(k keyword) bool { return k.reserved && k.word == name })
	switch kind := g.IntN(12); {
	case kind == 0:
		return pair("`"+name+"`", quoted(name))
	case kind == 1 && mayBracket:
		return pair("["+name+"]", quoted(name))
	case kind == 2 || reserved || !plainName.MatchString(name):
		return quoted(name)
	}
	return g.anyCase(name)
}

func (g *generator) respellString(literal string) string {
	value := strings.ReplaceAll(literal[1:len(literal)-1], "''", "'")
	switch kind := g.IntN(12); {
	case kind == 0 && !strings.HasSuffix(value, "$"):
		return "$$" + value + "$$"
	case kind == 1:
		return "$x$" + value + "$x$"
	case kind == 2 || kind == 3:
		return g.pick("E; e") + "'" + g.escaped(value) + "'"
	}
	return literal
}

func (g *generator) escaped(value string) string {
	var out strings.Builder
	for _, r := range value {
		switch {
		case r == '\\':
			out.WriteString(`\\`)
		case r == '\'':
			out.WriteString(g.pick(`\'; ''`))
		case !g.oneIn(4):
			out.WriteRune(r)
		case r < unicode.MaxASCII:
			fmt.Fprintf(&out, g.pick(`\x%02x; \%03o; \u%04x`), r)
		default:
			fmt.Fprintf(&out, g.pick(`\u%04X; \U%08x`), r)
		}
	}
	return out.String()
}

var gaps = []string{"  ", "\n", "\t", "\r\n", "/**/", ` /* it's /* "nested" */ ; */ `, " -- it's ? [a\n"}

// space returns what stands between two tokens.
func (g *generator) space(before, after string) string {
	switch {
	case g.oneIn(24):
		return gaps[g.IntN(len(gaps))]
	case g.oneIn(4) && mayTouch(before, after):
		return ""
	}
	return " "
}

// mayTouch reports whether two tokens stay two without a space between them.
func mayTouch(before, after string) bool {
	if isOperator(before) && isOperator(after) {
		return strings.Trim(before, "+*/<>=") == "" && (after == "-" || after == "+")
	}
	// In our dialect, <@a compares with the parameter @a.
	if strings.ContainsAny(before+after, "«¦»") || before == "<@" {
		return false
	}
	return isOperator(before) || isOperator(after) || before == "," || before == ")" || after == "("
}
