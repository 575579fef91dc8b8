package sqlparse

import (
	"slices"
	"strings"
)

// maxLogicSteps is the length past which a chain of AND or OR goes to the grammar in parts.
const maxLogicSteps = 8

var symbolRanks = map[string]rank{
	"=": rankComparison, "<>": rankComparison, "!=": rankComparison, "<": rankComparison, "<=": rankComparison,
	">": rankComparison, ">=": rankComparison,
	"+": rankSum, "-": rankSum, "*": rankProduct, "/": rankProduct, "%": rankProduct, "^": rankPower,
}

// setting is what around an expression bears on where it ends.
type setting uint8

const (
	anywhere setting = iota
	beforeAlias
	// beforeKeyword is for what the AND of BETWEEN, or the IN of position(), follows.
	beforeKeyword
)

// run lists the steps of one expression.
type run struct {
	*parser
	setting setting
	start   int // in steps
	chain   chain
}

func (p *parser) expr() Expr { return p.exprIn(anywhere) }

func (p *parser) exprIn(s setting) Expr {
	r := run{p, s, len(p.steps), p.startChain()}
	r.operand()
	for r.operator() {
	}
	p.endChain(r.chain)
	return p.takeOperand(r.start, rankOr)
}

func (r *run) addValue(e Expr) { r.steps = append(r.steps, step{node: e, rank: rankValue}) }

// addInfix reads the right operand too.
func (r *run) addInfix(node Expr, at At, rank rank) {
	r.steps = append(r.steps, step{node: node, pos: at.Pos, rank: rank})
	r.operand()
}

func (r *run) addPrefix(node Expr, rank rank) {
	r.steps = append(r.steps, step{node: node, pos: node.Position(), rank: rank, prefix: true})
}

// left takes the left operand of an operator for which the grammar has no rank. The
// operator and its operands then go back as one value, as if in parentheses.
func (r *run) left(rank rank) Expr { return r.takeOperand(r.start, rank) }

// operand reads a value and the operators before it.
func (r *run) operand() {
	for {
		var rank rank
		switch r.token.key {
		case "not":
			rank = rankNot
		case "-", "+":
			rank = rankSign
		case "~", "@", "|/", "||/":
			rank = rankOther
		default:
			r.addValue(r.suffixes(r.value()))
			return
		}
		r.link(&r.chain)
		t := r.next()
		r.addPrefix(&Unary{At: At{t.Pos}, Op: t.key}, rank)
	}
}

// operator reads an operator and all that it takes on its right. It returns false if none is next.
func (r *run) operator() bool {
	at, key := At{r.token.Pos}, r.token.key
	switch {
	case key == "==":
		fail(r.unexpected().WithHint("compare with a single ="))
	case r.seesOperatorSymbol():
		r.skip()
		r.symbol(at, key, symbolRanks[key])
	case key == "", key == ",", key == ")":
		return false
	case r.accept("operator", "("):
		r.skipSchema()
		if !r.seesOperatorSymbol() {
			fail(r.unexpected())
		}
		op := r.next().key
		r.expect(")")
		r.symbol(at, op, rankOther)
	case r.accept("at", "time"):
		r.expect("zone")
		r.addInfix(&Func{At: at, Name: "timezone"}, at, rankTimeZone)
	case r.accept("collate"):
		r.collation()
	case r.accept("is"):
		r.is(at)
	case key == "isnull", key == "notnull":
		r.skip()
		r.addTest(&Is{At: at, X: r.left(rankIs), What: "null", Not: key == "notnull"})
	case r.setting == beforeKeyword:
		return false
	case key == "and":
		r.logic(at, rankAnd)
		return true
	case key == "or":
		r.logic(at, rankOr)
		return true
	case key == "escape" && r.inPattern():
		r.skip()
		r.addInfix(nil, at, rankLike)
	case !r.match(at):
		return false
	}
	r.link(&r.chain)
	return true
}

func (p *parser) seesOperatorSymbol() bool {
	t := &p.token
	return t.Kind == SymbolToken && t.key != "=>" && strings.IndexByte(operatorCharacters, t.key[0]) >= 0
}

// addTest adds a value that ends in a postfix operator, which :: may follow.
func (r *run) addTest(e Expr) { r.addValue(r.suffixes(e)) }

func (r *run) logic(at At, rank rank) {
	r.skip()
	if len(r.steps)-r.start > maxLogicSteps {
		r.addValue(r.left(rank))
	}
	r.chain.links = 0
	r.addInfix(nil, at, rank)
}

func (r *run) symbol(at At, op string, rank rank) {
	if op == "!=" {
		op = "<>"
	}
	if rank == 0 {
		rank = rankOther
	}
	if !r.quantified(at, op, rank) {
		r.addInfix(&Binary{At: at, Op: op}, at, rank)
	}
}

// quantified reads ANY (...) or ALL (...) after an operator, if that is next.
func (r *run) quantified(at At, op string, rank rank) bool {
	if !r.sees("any", "(") && !r.sees("some", "(") && !r.sees("all", "(") {
		return false
	}
	e := &Quantified{At: at, Op: op, X: r.left(rank), All: r.next().key == "all"}
	r.expect("(")
	e.Array, e.Query = r.exprOrQuery()
	r.expect(")")
	r.addTest(e)
	return true
}

// collation accepts the names of the one order that text has: that of its bytes.
func (r *run) collation() {
	r.skipSchema()
	if r.token.isName() && !slices.Contains([]string{"default", "c", "posix", "ucs_basic"}, lower(r.token.Text)) {
		fail(r.unsupported("a collation other than C"))
	}
	r.label()
	r.addTest(r.left(rankSign))
}

func (r *run) is(at At) {
	not := r.accept("not")
	if r.accept("distinct", "from") {
		e := &Binary{At: at, Op: "is distinct from", L: r.left(rankIs)}
		if not {
			e.Op = "is not distinct from"
		}
		r.addPrefix(e, rankIs)
		r.operand()
		return
	}
	what := r.oneOf("null", "true", "false", "unknown")
	if what == "" {
		fail(r.unexpected().WithHint("IS takes NULL, TRUE, FALSE or DISTINCT FROM; compare values with ="))
	}
	r.addTest(&Is{At: at, X: r.left(rankIs), What: what, Not: not})
}

// match reads IN, BETWEEN, LIKE and their kin, if one is next.
func (r *run) match(at At) bool {
	not, sign := r.accept("not"), ""
	if not {
		sign = "!"
	}
	switch form := r.oneOf("in", "between", "like", "ilike", "similar"); form {
	case "in":
		e := &In{At: at, X: r.left(rankLike), Not: not}
		r.inList(e)
		r.addTest(e)
	case "between":
		e := &Between{At: at, Not: not, Symmetric: r.oneOf("symmetric", "asymmetric") == "symmetric"}
		e.Low = r.exprIn(beforeKeyword)
		r.expect("and")
		r.addInfix(e, at, rankLike)
	case "like", "ilike":
		op := sign + "~~"
		if form == "ilike" {
			op += "*"
		}
		if !r.quantified(at, op, rankLike) {
			r.addInfix(&Like{At: at, Not: not, Fold: form == "ilike"}, at, rankLike)
		}
	case "similar":
		r.expect("to")
		r.addInfix(&Binary{At: at, Op: sign + "~"}, at, rankLike)
	default:
		if not {
			fail(r.unexpected())
		}
		return false
	}
	return true
}

// inPattern reports whether the steps end in the pattern of LIKE or SIMILAR TO.
func (r *run) inPattern() bool {
	for _, s := range slices.Backward(r.steps[r.start:]) {
		if s.rank <= rankLike {
			_, isBetween := s.node.(*Between)
			return s.rank == rankLike && s.node != nil && !isBetween
		}
	}
	return false
}

func (p *parser) inList(e *In) {
	p.expect("(")
	if p.startsQuery() || p.sees("(") {
		var first Expr
		first, e.Query = p.exprOrQuery()
		if first != nil {
			e.List = List{entries: []Expr{first}, length: 1}
		}
	} else {
		p.cell(&e.List)
	}
	for e.Query == nil && p.accept(",") {
		p.cell(&e.List)
	}
	p.expect(")")
}

// suffixes reads the casts, subscripts and fields that follow a value.
func (r *run) suffixes(e Expr) Expr {
	for {
		at := At{r.token.Pos}
		switch {
		case r.accept("::"):
			e = &Cast{At: at, X: e, Type: r.typeName()}
		case r.accept("."):
			e = &Field{at, e, r.label()}
		case r.sees("["):
			e = r.subscript(e)
		case !r.seesBracketedName():
			return e
		case r.setting == beforeAlias && endsItem(r.peek(1)):
			return r.subscriptOrAlias(e)
		default:
			r.openBracket()
			continue
		}
		r.link(&r.chain)
	}
}

func (p *parser) seesBracketedName() bool {
	return p.token.Kind == QuotedToken && p.sql[p.token.Start] == '['
}

func (p *parser) subscript(x Expr) *Subscript {
	e := &Subscript{At: At{p.next().Pos}, X: x}
	if !p.sees(":") {
		e.Index = p.expr()
	}
	e.Slice = p.accept(":")
	if e.Slice && !p.sees("]") {
		e.End = p.expr()
	}
	p.expect("]")
	return e
}

// subscriptOrAlias reads the [i] of an "a [i]" that ends an entry of a select list. It
// leaves what can only be an alias.
func (p *parser) subscriptOrAlias(x Expr) Expr {
	switch x := x.(type) {
	case *Literal, *Star, *Is, *In, *Quantified:
		return x
	case *Cast:
		if !x.Type.Array {
			return x
		}
	}
	trial := parser{scanner: p.scanner, gauge: p.gauge, params: &params{}}
	trial.sql, trial.at, trial.token = p.sql[:p.token.End], p.token.Start, Token{}
	var e *Subscript
	err := trial.attempt(func() {
		trial.openBracket()
		e = trial.subscript(x)
	})
	switch {
	case err != nil || trial.token.Kind != endToken:
		return x
	case trial.params.count > 0:
		p.openBracket()
		return p.subscript(x)
	}
	p.gauge, p.height = trial.gauge, max(p.height, trial.height)
	e.Alias = p.label()
	return e
}
