package sqlparse

import (
	"fmt"
	"strings"
	"sync"

	"github.com/xwb1989/sqlparser"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// The grammar of xwb1989/sqlparser, which is MySQL's, gives an expression its shape. No
// text of the user's reaches it. The expression is first read as a flat run of steps and
// respelled: each value is the placeholder :v, and each operator is one of MySQL's that has
// the same rank as ours has in PostgreSQL. The grammar's tree is then walked from left
// to right, and takes one step for each node.

// rank is an operator's place in PostgreSQL's order, loosest first.
type rank uint8

const (
	rankOr rank = iota + 1
	rankAnd
	rankNot
	rankIs
	rankComparison
	rankLike // and IN and BETWEEN
	rankOther
	rankSum
	rankProduct
	rankPower
	rankTimeZone
	rankSign
	rankValue
)

var infixSpellings = [...]string{
	rankOr: "or", rankAnd: "and", rankComparison: "=", rankLike: "|", rankOther: "&",
	rankSum: "<<", rankProduct: "+", rankPower: "*", rankTimeZone: "^",
}

// step is a value, or an operator whose node still lacks its operands. AND, OR and ESCAPE have no node.
type step struct {
	node   Expr
	pos    int
	rank   rank
	prefix bool
}

// respell appends one word for each step. MySQL's prefix operators have other ranks than
// PostgreSQL's, so each is a sign with its operand in parentheses.
func respell(text []byte, steps []step) []byte {
	open := make([]rank, 0, 16)
	for _, s := range steps {
		switch {
		case s.rank == rankValue:
			text = append(text, ":v"...)
		case s.prefix:
			text, open = append(text, "-("...), append(open, s.rank)
		default:
			for len(open) > 0 && open[len(open)-1] >= s.rank {
				text, open = append(text, ')'), open[:len(open)-1]
			}
			text = append(text, infixSpellings[s.rank]...)
		}
		text = append(text, ' ')
	}
	for range open {
		text = append(text, ')')
	}
	return text
}

// takeOperand removes the steps past start that follow the last operator looser than r,
// and returns their tree.
func (p *parser) takeOperand(start int, r rank) Expr {
	first := len(p.steps)
	for first > start && p.steps[first-1].rank >= r {
		first--
	}
	steps := p.steps[first:]
	p.steps = p.steps[:first]
	if len(steps) == 1 {
		return steps[0].node
	}
	b := builder{steps}
	return b.build(p.shapeOf(steps))
}

// shapes keeps the grammar's trees of short spellings, since each run of it leaves much garbage.
var shapes = struct {
	sync.RWMutex
	trees map[string]sqlparser.Expr
}{trees: map[string]sqlparser.Expr{}}

const maxShapes, maxShapeSteps = 512, 64

func (p *parser) shapeOf(steps []step) sqlparser.Expr {
	p.spelling = respell(p.spelling[:0], steps)
	shapes.RLock()
	tree := shapes.trees[string(p.spelling)]
	shapes.RUnlock()
	if tree != nil {
		return tree
	}
	p.gauge.garbage += grammarBytes + grammarStepBytes*int64(len(steps))
	tree = runGrammar(string(p.spelling), steps)
	if len(steps) <= maxShapeSteps {
		shapes.Lock()
		defer shapes.Unlock()
		if len(shapes.trees) == maxShapes {
			clear(shapes.trees)
		}
		shapes.trees[string(p.spelling)] = tree
	}
	return tree
}

// runGrammar puts a complaint at the step that caused it.
func runGrammar(spelling string, steps []step) sqlparser.Expr {
	text := "select 1 from t where " + spelling
	statement, err := sqlparser.ParseStrictDDL(text)
	if sel, ok := statement.(*sqlparser.Select); ok {
		return sel.Where.Expr
	}
	complaint, place, _ := strings.Cut(err.Error(), " at position ")
	var offset int
	if _, scanErr := fmt.Sscan(place, &offset); scanErr != nil {
		fail(sqlerr.Internal.New("the SQL grammar failed: %w", err))
	}
	culprit := steps[strings.Count(text[len(text)-len(spelling):offset-1], " ")]
	comparison, ok := culprit.node.(*Binary)
	if !ok || strings.Contains(complaint, "nesting") {
		fail(tooDeep(culprit.pos))
	}
	fail(syntaxError(Token{Text: comparison.Op, Pos: culprit.pos}).WithHint("join two comparisons with AND, or put one in parentheses"))
	return nil
}

// builder gives the steps their operands, as the grammar's tree says.
type builder struct{ steps []step }

func (b *builder) take() step {
	s := b.steps[0]
	b.steps = b.steps[1:]
	return s
}

func (b *builder) build(tree sqlparser.Expr) Expr {
	switch tree := tree.(type) {
	case *sqlparser.ParenExpr:
		return b.build(tree.Expr)
	case *sqlparser.UnaryExpr:
		return b.prefix(tree.Expr)
	case *sqlparser.OrExpr:
		return b.logic("or", tree.Left, tree.Right)
	case *sqlparser.AndExpr:
		return b.logic("and", tree.Left, tree.Right)
	case *sqlparser.ComparisonExpr:
		return b.infix(tree.Left, tree.Right)
	case *sqlparser.BinaryExpr:
		return b.infix(tree.Left, tree.Right)
	}
	return b.take().node
}

func (b *builder) prefix(operand sqlparser.Expr) Expr {
	node := b.take().node
	x := b.build(operand)
	switch node := node.(type) {
	case *Binary: // IS DISTINCT FROM, which has its left side already
		node.R = x
	case *Unary:
		if number, ok := x.(*Literal); ok && number.Kind == NumberLiteral && node.Op == "-" {
			text, wasNegative := strings.CutPrefix(number.Text, "-")
			if !wasNegative {
				text = "-" + text
			}
			number.At, number.Text = node.At, text
			return number
		}
		node.X = x
	}
	return node
}

func (b *builder) logic(op string, left, right sqlparser.Expr) Expr {
	x := b.build(left)
	at := At{b.take().pos}
	if chain, ok := x.(*Logic); ok && chain.Op == op {
		chain.Terms = push(chain.Terms, b.build(right))
		return chain
	}
	return &Logic{at, op, []Expr{x, b.build(right)}}
}

func (b *builder) infix(left, right sqlparser.Expr) Expr {
	x := b.build(left)
	operator := b.take()
	y := b.build(right)
	switch node := operator.node.(type) {
	case *Binary:
		if operator.rank == rankLike { // SIMILAR TO
			y = &Func{At: node.At, Name: "similar_to_escape", Args: []Expr{y}}
		}
		node.L, node.R = x, y
	case *Like:
		node.X, node.Pattern = x, y
	case *Between:
		node.X, node.High = x, y
	case *Func: // AT TIME ZONE
		node.Args = []Expr{y, x}
	case nil:
		addEscape(x, y)
		return x
	}
	return operator.node
}

func addEscape(match, escape Expr) {
	switch match := match.(type) {
	case *Like:
		match.Escape = escape
	case *Binary:
		if pattern, ok := match.R.(*Func); ok {
			pattern.Args = append(pattern.Args, escape)
		}
	}
}
