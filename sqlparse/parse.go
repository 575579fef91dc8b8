package sqlparse

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Parse parses one statement, which may end with a semicolon.
func Parse(sql string) (*Statement, error) {
	tokens, err := scanAll(sql)
	if err != nil {
		return nil, err
	}
	c := cursor{tokens: tokens}
	for c.sees(";") {
		c.skip(1)
	}
	for !c.done() && c.tokens[len(c.tokens)-1].isSymbol(";") {
		c.tokens = c.tokens[:len(c.tokens)-1]
	}
	if c.done() {
		return &Statement{SQL: sql, Body: &Empty{}}, nil
	}
	last := c.tokens[len(c.tokens)-1]
	c.after = Token{Kind: endToken, Pos: last.Pos + utf8.RuneCountInString(sql[last.Start:last.End])}
	if err := checkShape(c); err != nil {
		return nil, err
	}
	if c.sees("exec") || c.sees("execute") || c.sees("call") {
		unmarkArgumentNames(c.tokens)
	}

	statement := &Statement{SQL: sql}
	if statement.Params, err = numberParams(c.tokens); err != nil {
		return nil, err
	}
	if statement.With, err = cutProperties(&c); err != nil {
		return nil, refuse(err, "WITH (...)")
	}
	if statement.Body, err = parseBody(c); err != nil {
		return nil, refuse(err, "this statement")
	}
	statement.Size = sizeOf(statement, len(tokens))
	return statement, nil
}

// checkShape finds a second statement and unmatched brackets.
func checkShape(c cursor) error {
	var open []Token
	for i, t := range c.tokens {
		switch {
		case t.isSymbol(";") && len(open) == 0:
			return sqlerr.Syntax.New("there is more than one statement").At(c.peek(i + 1).Pos).
				WithHint("run them one at a time")
		case t.isSymbol(";"):
			return syntaxError(t)
		case t.nesting() > 0:
			open = append(open, t)
		case t.nesting() < 0:
			if len(open) == 0 || open[len(open)-1].isSymbol("(") != t.isSymbol(")") {
				return syntaxError(t)
			}
			open = open[:len(open)-1]
		}
	}
	if len(open) > 0 {
		t := open[len(open)-1]
		return sqlerr.Syntax.New("syntax error: this %q is never closed", t.Text).At(t.Pos)
	}
	return nil
}

func parseBody(c cursor) (Body, error) {
	if startsQuery(c) {
		return parseQuery(c)
	}
	first := c.next()
	switch first.word() {
	case "insert":
		return parseInsert(c)
	case "call", "exec", "execute":
		return parseCall(c)
	case "explain":
		return parseExplain(c)
	case "describe", "desc":
		return parseDescribe(c)
	case "show":
		return parseShow(c)
	case "set":
		return parseSet(c)
	case "reset":
		return parseReset(c)
	case "begin":
		c.acceptAny("work", "transaction")
		return parseBegin(c)
	case "start":
		if !c.accept("transaction") {
			return nil, c.unexpected()
		}
		return parseBegin(c)
	case "commit", "end":
		return &Commit{}, parseTransactionEnd(c)
	case "rollback", "abort":
		return &Rollback{}, parseTransactionEnd(c)
	}
	return nil, unknownStatement(first)
}

// alternatives has the way out for each statement that we do not run.
var alternatives = map[string]string{
	"update":    "messages cannot be changed: INSERT a new one with the same _key",
	"merge":     "messages cannot be changed: INSERT a new one with the same _key",
	"delete":    "messages cannot be removed: INSERT INTO t (_key, _value) VALUES (key, NULL) writes a tombstone",
	"truncate":  "use CALL DeleteTopic(...) and then CALL CreateTopic(...)",
	"create":    "use CALL CreateTopic(...) for a topic, or CALL CreateSchema(...) to declare its columns",
	"drop":      "use CALL DeleteTopic(...)",
	"alter":     "use CALL CreateSchema(...) and edit the file that it writes",
	"copy":      "use INSERT or kafkasql import to write, and SELECT or kafkasql query to read",
	"grant":     "rights come from Kafka's ACLs and the gateway's users file",
	"revoke":    "rights come from Kafka's ACLs and the gateway's users file",
	"savepoint": noSavepoints,
	"release":   noSavepoints,
}

const noSavepoints = "Kafka's transactions have no savepoints: use COMMIT or ROLLBACK"

func unknownStatement(first Token) error {
	word := strings.ToUpper(first.word())
	if hint, ok := alternatives[first.word()]; ok {
		return sqlerr.Unsupported.New("%s is not supported", word).At(first.Pos).WithHint("%s", hint)
	}
	known := []string{"SELECT", "INSERT", "CALL", "SHOW", "DESCRIBE", "EXPLAIN", "SET", "RESET", "BEGIN", "COMMIT", "ROLLBACK"}
	return syntaxError(first).WithHint("a statement starts with SELECT, INSERT, CALL, SHOW, DESCRIBE or EXPLAIN").
		Suggest(word, known)
}

func parseExplain(c cursor) (Body, error) {
	if t := c.peek(0); slices.Contains([]string{"analyze", "analyse", "verbose"}, t.word()) {
		return nil, sqlerr.Unsupported.New("EXPLAIN takes no options").At(t.Pos).
			WithHint("run the statement, then see what it did in sys_queries")
	}
	if !startsQuery(c) && !c.sees("insert") {
		return nil, c.unexpected().WithHint("EXPLAIN takes a SELECT or an INSERT")
	}
	body, err := parseBody(c)
	return &Explain{Body: body}, err
}

func parseDescribe(c cursor) (Body, error) {
	if len(c.tokens) > 1 && c.peek(1).Start > c.peek(0).End {
		c.accept("table")
	}
	table, err := parseTable(&c)
	if err != nil {
		return nil, err
	}
	return &Describe{Table: *table}, c.finish()
}
