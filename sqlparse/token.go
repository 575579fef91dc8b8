// Package sqlparse turns SQL text in PostgreSQL's dialect into statements.
package sqlparse

// TokenKind tells tokens apart.
type TokenKind uint8

// The kinds of token.
const (
	WordToken   TokenKind = iota // a keyword or unquoted name, in the case written
	QuotedToken                  // a name in "", [] or ``, unescaped
	StringToken                  // a string in any quoting, unescaped
	NumberToken
	ParamToken
	SymbolToken // an operator or punctuation
)

// Token is a unit of SQL text. Comments and white space make none.
type Token struct {
	Kind TokenKind
	Text string
	// Pos counts characters from 1, for errors.
	Pos int
	// Start and End are byte offsets in the SQL.
	Start, End int

	// key is a symbol, or in lower case a word that may be a keyword.
	key string
}

// endToken is the kind of what follows a statement's last token.
const endToken TokenKind = 255

func (t Token) isName() bool { return t.Kind == WordToken || t.Kind == QuotedToken }

// isBareName reports whether the token can be an alias without AS.
func (t Token) isBareName() bool { return t.isName() && !reserved[t.key] && !contextual[t.key] }

func (t Token) name() Name { return Name{Text: t.Text, Quoted: t.Kind == QuotedToken, Pos: t.Pos} }

func (t Token) isAssignment() bool { return t.key == "=" || t.key == "=>" || t.key == ":=" }

// isConstant is true for a literal and for a parameter.
func (t Token) isConstant() bool {
	return t.Kind == StringToken || t.Kind == NumberToken || t.Kind == ParamToken ||
		t.key == "null" || t.key == "true" || t.key == "false"
}

// nesting is 1 for an opening bracket of either kind and -1 for a closing one.
func (t Token) nesting() int {
	switch t.key {
	case "(", "[":
		return 1
	case ")", "]":
		return -1
	}
	return 0
}
