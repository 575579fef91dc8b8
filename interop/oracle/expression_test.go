//go:build interop && cgo

package oracle

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

// rank says how tightly an operator binds, in PostgreSQL's grammar.
type rank int

const (
	rankOr rank = iota + 1
	rankAnd
	rankNot
	rankIs
	rankComparison
	rankLike
	rankOther
	rankSum
	rankProduct
	rankPower
	rankZone
	rankSign
	rankCast
	rankOperand
)

var operators = map[rank]string{
	rankOr:         "OR",
	rankAnd:        "AND",
	rankIs:         "IS ISNULL NOTNULL",
	rankComparison: "= <> < > <op.>",
	rankLike:       "LIKE ILIKE SIMILAR IN BETWEEN",
	rankOther:      "|| -> ->> #> #>> @> <@ && ~ ~* !~ & | #",
	rankSum:        "+ -",
	rankProduct:    "* / %",
	rankPower:      "^",
	rankZone:       "AT",
	rankCast:       "::",
}

var prefixes = map[string]rank{"NOT": rankNot, "~": rankOther, "-": rankSign, "+": rankSign}

// chains reports whether a op b op c is allowed, and means (a op b) op c.
func (r rank) chains() bool { return r < rankIs || r > rankLike }

// expression is text with the ranks of the weakest operators that an operator on its
// left, or on its right, would contend with.
type expression struct {
	text        string
	left, right rank
}

func operand(text string) expression { return expression{text, rankOperand, rankOperand} }

var (
	hole = regexp.MustCompile(`<[a-z]+\.?>`)
	// token matches a hole, a string, a quoted name, a number, a word, an operator or any one character.
	token = regexp.MustCompile(hole.String() + `|'(?:[^']|'')*'|"[^"]*"|\d*\.?\d+(?:e-?\d+)?|\w+|::|[-+*/<>=~!@#%^&|]+|.`)
)

// shape describes the tokens of a form that are outside all brackets.
type shape struct {
	// rank is that of the weakest operator.
	rank rank
	// A prefix operator takes nothing from its left, and a postfix one nothing from its right.
	prefix, postfix bool
	outside         []bool
}

func shapeOf(tokens []string) shape {
	s := shape{rank: rankOperand, outside: make([]bool, len(tokens))}
	var outer []string
	depth := 0
	for i, t := range tokens {
		switch {
		case t == "(" || t == "[":
			depth++
		case t == ")" || t == "]":
			depth--
		case depth == 0:
			s.outside[i] = true
			outer = append(outer, t)
		}
	}
	has := func(list string) bool {
		return slices.ContainsFunc(strings.Fields(list), func(word string) bool { return slices.Contains(outer, word) })
	}
	if r, ok := prefixes[tokens[0]]; ok && len(tokens) > 1 {
		s.rank, s.prefix = r, true
		return s
	}
	for r, list := range operators {
		if has(list) {
			s.rank = min(s.rank, r)
		}
	}
	if has("BETWEEN") {
		s.rank = rankLike
	}
	s.postfix = s.rank == rankCast || s.rank == rankIs && !has("DISTINCT") || has("IN ANY SOME ALL")
	return s
}

// generator writes statements in one plain spelling, with few parentheses.
type generator struct {
	*rand.Rand
	keywords []keyword
	// names has the text of each column that the statement does not call by its own name.
	names map[string]string
	// parts collects the expressions written so far, to find the smallest that goes wrong.
	parts []string
	// arrayKey says that the statement may sort, group or count by an array, which only analytics does.
	arrayKey bool
}

func (g *generator) pick(list string) string {
	options := strings.Split(list, ";")
	return strings.TrimSpace(options[g.IntN(len(options))])
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) expression(kind string, depth int) expression {
	if kinds, ok := unions[kind]; ok {
		isKey := kind == "key"
		kind = g.pick(kinds)
		g.arrayKey = g.arrayKey || isKey && (kind == "ints" || kind == "texts")
	}
	var e expression
	switch rule := grammar[kind]; {
	case rule.leaves == "":
		e = g.build(g.pick(rule.forms), depth)
	case rule.forms == "":
		return g.build(g.pick(rule.leaves), 0)
	case depth == 0 || g.oneIn(6):
		e = g.build(g.pick(rule.leaves), 0)
	case g.oneIn(6) && slices.Contains(strings.Split(sortable, "; "), kind):
		e = g.build(strings.ReplaceAll(g.pick(anyType), "<T", "<"+kind), depth-1)
	default:
		e = g.build(g.pick(rule.forms), depth-1)
	}
	g.parts = append(g.parts, e.text)
	if g.oneIn(12) {
		return operand("(" + e.text + ")")
	}
	return e
}

// inHole writes an expression for a hole such as <int> or <int.>.
func (g *generator) inHole(name string, depth int) expression {
	kind, leaf := strings.CutSuffix(strings.Trim(name, "<>"), ".")
	if leaf {
		depth = 0
	}
	return g.expression(kind, depth)
}

func wordsFor(hole string) string { return words[strings.Trim(hole, "<.>")] }

func (g *generator) word(hole string) string { return g.pick(wordsFor(hole)) }

// fill fills the holes of a clause, which need no parentheses.
func (g *generator) fill(clause string, depth int) string {
	return g.join(token.FindAllString(clause, -1), shape{rank: rankOperand}, depth).text
}

// build fills the holes of a form.
func (g *generator) build(form string, depth int) expression {
	tokens := token.FindAllString(form, -1)
	s := shapeOf(tokens)
	if s.rank != rankCast {
		return g.join(tokens, s, depth)
	}
	at := strings.LastIndex(form, "::")
	return g.cast(g.build(form[:at], depth), form[at+len("::"):])
}

func (g *generator) join(tokens []string, s shape, depth int) expression {
	e := operand("")
	if !s.prefix {
		e.left = s.rank
	}
	if !s.postfix {
		e.right = s.rank
	}
	for i, t := range tokens {
		switch {
		case t[0] == '\'':
			e.text += hole.ReplaceAllStringFunc(t, g.word)
		case g.names[t] != "":
			e.text += g.names[t]
		case !hole.MatchString(t):
			e.text += t
		case wordsFor(t) != "":
			e.text += g.word(t)
		case len(tokens) == 1:
			return g.inHole(t, depth)
		case s.rank == rankOperand || !s.outside[i]:
			e.text += g.inHole(t, depth).text
		default:
			first, last := i == 0, i == len(tokens)-1
			x := g.inHole(t, depth).beside(s.rank, first, last)
			if first {
				e.left = min(e.left, x.left)
			}
			if last {
				e.right = min(e.right, x.right)
			}
			e.text += x.text
		}
	}
	return e
}

// beside gives an operand the parentheses that it needs, if any.
func (e expression) beside(operator rank, first, last bool) expression {
	tornOnLeft := !first && e.left <= operator
	tornOnRight := !last && (e.right < operator || e.right == operator && !operator.chains())
	if tornOnLeft || tornOnRight {
		return operand("(" + e.text + ")")
	}
	return e
}

// cast writes CAST(x AS type), x::type or, for a string, type 'x'.
func (g *generator) cast(x expression, typeName string) expression {
	isString := x.text[0] == '\'' && token.FindString(x.text) == x.text
	isArray := strings.HasSuffix(typeName, "[]")
	if names, ok := typeNames[typeName]; ok {
		typeName = g.pick(names)
	}
	switch {
	case isString && !isArray && g.oneIn(2):
		return operand(typeName + " " + x.text)
	case g.oneIn(3):
		return operand("CAST(" + x.text + " AS " + typeName + ")")
	}
	x = x.beside(rankCast, true, false)
	return expression{x.text + "::" + typeName, min(x.left, rankCast), rankOperand}
}
