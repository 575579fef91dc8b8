package sqlparse

// The bytes that a token takes, as measured and rounded up. INSERT with nothing but
// constants does not go through the grammar, and keeps no tokens.
const (
	parsingBytes, keptBytes                 = 450, 140
	constantParsingBytes, constantKeptBytes = 130, 30
)

// Cost returns about the most memory that parsing a script takes. It takes next to
// none itself, so a caller can refuse a script first.
func Cost(script string) int64 {
	// Not worth a scan: a short script is taken to be as dense as can be.
	const short = 2 << 10
	if len(script) <= short {
		return int64(len(script)) * parsingBytes
	}
	cost := int64(len(script))
	var statement tally
	for s := (scanner{sql: script}); s.scan(); {
		statement.add(s.token)
		if s.token.isSymbol(";") {
			cost, statement = cost+statement.cost(), tally{}
		}
	}
	return cost + statement.cost()
}

// tally counts the tokens of one statement.
type tally struct {
	tokens                   int64
	inserts, inValues, mixed bool
}

func (t *tally) add(token Token) {
	t.tokens++
	switch {
	case t.tokens == 1:
		t.inserts = token.isWord("insert")
	case !t.inserts || t.mixed:
	case !t.inValues:
		t.inValues, t.mixed = token.isWord("values"), token.isWord("select")
	case token.Kind == WordToken:
		t.mixed = !token.isWord("null") && !token.isWord("true") && !token.isWord("false")
	case token.Kind == SymbolToken:
		t.mixed = token.nesting() == 0 && !token.isSymbol(",") && !token.isSymbol("-") && !token.isSymbol(";")
	}
}

func (t *tally) cost() int64 {
	if t.inValues && !t.mixed {
		return t.tokens * constantParsingBytes
	}
	return t.tokens * parsingBytes
}

// sizeOf returns about what a parsed statement of so many tokens holds.
func sizeOf(s *Statement, tokens int) int64 {
	each := int64(keptBytes)
	if insert, ok := s.Body.(*Insert); ok && insert.Source == nil && insert.Returning == nil {
		each = constantKeptBytes
	}
	return int64(len(s.SQL)) + int64(tokens)*each
}
