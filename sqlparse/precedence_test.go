package sqlparse

import (
	"math/rand/v2"
	"strings"
	"testing"
)

// form is an operator as PostgreSQL's manual ranks it, loosest first. In sql,
// < stands for an operand that may be of the same rank and > for one that must bind tighter.
type form struct {
	rank      int
	sql, tree string
}

var forms = []form{
	{1, "< OR >", "or"}, {2, "< AND >", "and"}, {3, "NOT <", "not"},
	{4, "> IS NULL", "is-null"}, {4, "> IS NOT TRUE", "is-not-true"}, {4, "> IS DISTINCT FROM >", "is distinct from"},
	{5, "> = >", "="}, {5, "> != >", "<>"},
	{6, "> NOT ILIKE >", "not-ilike"}, {6, "> LIKE > ESCAPE >", "like"}, {6, "> BETWEEN > AND >", "between"}, {6, "< IN ( > )", "in"},
	{7, "< || >", "||"}, {7, "< ->> >", "->>"}, {7, "< !~ >", "!~"}, {7, "~ >", "~"},
	{8, "< + >", "+"}, {8, "< - >", "-"}, {9, "< * >", "*"}, {9, "< / >", "/"}, {9, "< % >", "%"},
	{10, "< ^ >", "^"}, {11, "< AT TIME ZONE >", "timezone()"}, {12, "- <", "-"}, {13, "< ::int", "::int"},
}

// randomExpr writes an expression with no parentheses but those that the ranks call for.
func randomExpr(r *rand.Rand, depth, minRank int) (sql, tree string) {
	if depth == 0 || r.IntN(6) == 0 {
		name := string(rune('a' + r.IntN(26)))
		return name, name
	}
	f := forms[r.IntN(len(forms))]
	words := strings.Fields(f.sql)
	var operands []string
	for i, word := range words {
		if tighter := strings.Index("<>", word); tighter >= 0 {
			var operand string
			words[i], operand = randomExpr(r, depth-1, f.rank+tighter)
			operands = append(operands, operand)
		}
	}
	if f.tree == "timezone()" {
		operands[0], operands[1] = operands[1], operands[0]
	}
	if first, isChain := strings.CutPrefix(operands[0], "("+f.tree+" "); isChain && f.rank <= 2 { // AND and OR are flat
		operands[0] = strings.TrimSuffix(first, ")")
	}
	sql = strings.Join(words, " ")
	if f.rank < minRank {
		sql = "(" + sql + ")"
	}
	return sql, list(f.tree, operands...)
}

func TestPrecedenceIsPostgreSQLs(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		sql, want := randomExpr(r, 4, 0)
		if got := (printer{}).parse("SELECT " + sql); got != list("select", want) {
			t.Fatalf("%s\ngot  %s\nwant %s", sql, got, want)
		}
	}
}
