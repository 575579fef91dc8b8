package translate

import (
	"fmt"
	"strings"

	"github.com/kafkasql/kafkasql/analytics/internal/syntax"
)

// DuckDB cannot look into a call of ours. It would join two whole tables before a call
// that tests both, and work out the 10 / n in a call that also holds n <> 0. So of a long
// AND or OR, only the terms that differ in nothing but their constants share a call.

const (
	// manyAlike terms are worth a call.
	manyAlike = 16
	// maxSeenTerms is the most that DuckDB gets of a long condition. One call takes the rest.
	maxSeenTerms = 4 * longList
)

// part is a term of an AND or an OR, or several of them that become one call.
type part struct {
	expr      *syntax.Expr
	condensed bool
}

// partsOf splits an AND or an OR.
func partsOf(e *syntax.Expr) []part {
	if !isLong(e) {
		return mapped(e.Args, func(arg *syntax.Expr) part { return part{expr: arg} })
	}
	var parts []part
	var rest []*syntax.Expr
	room := maxSeenTerms
	for _, alike := range byShape(appendTerms(nil, e, e.Text)) {
		group := &syntax.Expr{Kind: syntax.Logic, Pos: alike[0].Pos, Text: e.Text, Args: alike}
		condensed, cost := len(alike) >= manyAlike || isLong(group), 1
		if !condensed {
			cost = countTerms(group, longList)
		}
		if cost > room && !canJoin(alike[0]) {
			rest = append(rest, alike...)
			continue
		}
		room -= cost
		if len(alike) == 1 {
			group = alike[0]
		}
		parts = append(parts, part{group, condensed})
	}
	if rest != nil {
		parts = append(parts, part{&syntax.Expr{Kind: syntax.Logic, Pos: e.Pos, Text: e.Text, Args: rest}, true})
	}
	return parts
}

func (t *translator) part(p part, s *scope, what string) value {
	if p.condensed {
		return t.longCondition(p.expr, s)
	}
	return t.condition(p.expr, s, what)
}

// canJoin reports whether DuckDB may make a join of a term.
func canJoin(e *syntax.Expr) bool {
	return e.Query != nil || e.Kind == syntax.Operator && e.Text == "=" && !isLiteral(e.Args[0]) && !isLiteral(e.Args[1])
}

// appendTerms adds the terms that op joins in e, however they are parenthesized.
func appendTerms(terms []*syntax.Expr, e *syntax.Expr, op string) []*syntax.Expr {
	if e.Kind != syntax.Logic || e.Text != op {
		return append(terms, e)
	}
	for _, arg := range e.Args {
		terms = appendTerms(terms, arg, op)
	}
	return terms
}

// byShape groups terms, in the order of each group's first.
func byShape(terms []*syntax.Expr) (groups [][]*syntax.Expr) {
	places := map[string]int{}
	for _, e := range terms {
		var shape strings.Builder
		writeShape(&shape, e)
		i, known := places[shape.String()]
		if !known {
			i = len(groups)
			places[shape.String()] = i
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], e)
	}
	return groups
}

// writeShape writes the start of an expression without its constants.
func writeShape(shape *strings.Builder, e *syntax.Expr) {
	const enough = 256
	if isLiteral(e) || shape.Len() > enough {
		return
	}
	fmt.Fprint(shape, "(", e.Kind, e.Text, e.Type.Name)
	for _, name := range e.Names {
		fmt.Fprint(shape, ".", name.Text)
	}
	if e.Query != nil {
		fmt.Fprint(shape, e.Pos) // no two subqueries are alike
	}
	for _, arg := range e.Args {
		writeShape(shape, arg)
	}
	shape.WriteString(")")
}
