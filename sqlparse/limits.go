package sqlparse

import "github.com/kafkasql/kafkasql/internal/sqlerr"

const (
	maxSQLBytes = 16 << 20
	// maxLevels counts the statement itself as the first.
	maxLevels = 200
	// maxHeight bounds the recursion of all that walks a tree. Only a chain such as
	// a+b+c+..., or one of joins or set operations, can reach it: AND and OR make a flat list.
	maxHeight = 10000
	// maxTerms bounds the tree. A term is a name or an operator, or what takes as much memory.
	maxTerms = 3_700_000
	// maxKeptConstants is how many constants in a statement's lists become nodes. See List.
	maxKeptConstants = 1 << 15
)

// The bytes that parsing takes for a token, as measured.
const (
	termBytes     = 64
	constantBytes = 32
	logicBytes    = 32  // AND, OR
	entryBytes    = 96  // a comma
	cellBytes     = 32  // a place in a List
	tableBytes    = 256 // FROM, JOIN, and a comma among tables
	clauseBytes   = 320 // SELECT, OVER and their kin

	// What a run of the grammar leaves as garbage.
	grammarBytes, grammarStepBytes = 15 << 10, 64
)

// gauge tells from the tokens alone how deep and how large their tree is.
type gauge struct {
	bytes     int64
	garbage   int64 // that the grammar has left, which the parser adds
	constants int   // in lists
	depth     int   // of brackets, to which the parser adds what nests without them
	previous  string
	places    [maxLevels + 1]place // by depth
}

// place is what the commas at one depth separate.
type place uint8

const (
	amongEntries place = iota
	amongTables
	amongRows
	amongCells
)

var commaBytes = [...]int64{amongEntries: entryBytes, amongTables: tableBytes, amongRows: 0}

func (g *gauge) add(t *Token) error {
	g.bytes += g.weigh(t)
	g.previous = t.key
	switch {
	case g.depth >= maxLevels:
		return tooDeep(t.Pos)
	case g.bytes+min(g.garbage, g.bytes) > maxTerms*termBytes: // the collector lets garbage double the heap
		return sqlerr.Limit.New("the statement has more than %d terms", maxTerms).WithCode("54001").At(t.Pos).
			WithHint("split it, or list values with IN, ARRAY or VALUES, whose constants do not count")
	}
	return nil
}

func (g *gauge) weigh(t *Token) int64 {
	here := &g.places[g.depth]
	if *here == amongCells {
		switch {
		case t.key == ",":
			return 0
		case t.key == "-" && g.constants >= maxKeptConstants && (g.previous == "," || g.previous == "(" || g.previous == "["):
			return 0
		case t.isConstant():
			g.constants++
			if g.constants > maxKeptConstants {
				return 0
			}
			return constantBytes + cellBytes
		}
	}
	bytes := int64(termBytes)
	switch t.key {
	case "(", "[":
		g.depth++
		g.places[g.depth] = amongEntries
		if *here == amongRows || g.previous == "in" || g.previous == "array" {
			g.places[g.depth] = amongCells
			return 0
		}
	case ")", "]":
		g.depth = max(g.depth-1, 0)
		return 0
	case ",":
		return commaBytes[*here]
	case "and", "or":
		bytes = logicBytes
	case "from", "join":
		*here, bytes = amongTables, tableBytes
	case "values":
		*here, bytes = amongRows, clauseBytes
	case "select", "table", "union", "intersect", "except", "over", "window", "with":
		*here, bytes = amongEntries, clauseBytes
	case "by", "returning":
		*here = amongEntries
	case "in", "array", "between", "like", "ilike", "similar", "case", "::":
		bytes = 2 * termBytes
	default:
		if t.isConstant() {
			bytes = constantBytes
		}
	}
	if *here == amongCells { // it breaks a stretch of constants
		bytes += termBytes + cellBytes
	}
	return bytes
}

// Cost returns about the most memory that parsing a script takes. It takes next to
// none itself, so a caller can refuse a script first.
func Cost(script string) int64 {
	// Not worth a scan: a short script is taken to be as dense as can be.
	const short, densest = 2 << 10, tableBytes
	if len(script) <= short {
		return int64(len(script)) * densest
	}
	cost := int64(len(script))
	var statement gauge
	afterValue := false
	for s := (scanner{sql: script}); s.scan(); {
		if afterValue && s.token.Kind == QuotedToken && script[s.token.Start] == '[' { // it may hold a subscript
			cost += int64(s.token.End-s.token.Start) * termBytes
		}
		afterValue = s.token.isBareName() || s.token.nesting() < 0
		if statement.add(&s.token) != nil {
			break // and so will parsing
		}
		if s.token.key == ";" {
			cost, statement, s.brackets = cost+statement.bytes+clauseBytes, gauge{}, 0
		}
	}
	return cost + statement.bytes
}

// descend counts a level that has no brackets, until ascend.
func (p *parser) descend() {
	g := &p.gauge
	g.depth++
	if g.depth >= maxLevels {
		fail(tooDeep(p.token.Pos))
	}
	g.places[g.depth] = g.places[g.depth-1]
}

func (p *parser) ascend() { p.gauge.depth-- }

// chain measures a tree that grows by a level with each link, on top of the tallest tree within it.
type chain struct{ outerHeight, links, longest int }

func (p *parser) startChain() chain {
	c := chain{outerHeight: p.height}
	p.height = 0
	return c
}

func (p *parser) link(c *chain) {
	c.links++
	c.longest = max(c.longest, c.links)
	if p.height+c.longest > maxHeight {
		fail(sqlerr.Limit.New("the SQL chains more than %d operators, joins or set operations", maxHeight).
			WithCode("54001").At(p.token.Pos).WithHint("group them with parentheses"))
	}
}

func (p *parser) endChain(c chain) { p.height = max(c.outerHeight, p.height+c.longest) }

func tooDeep(pos int) error {
	return sqlerr.Limit.New("the SQL is nested more than %d levels deep", maxLevels).WithCode("54001").At(pos).
		WithHint("use fewer parentheses, or IN (...) for a list of values")
}
