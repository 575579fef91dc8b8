package sqlparse

import (
	"errors"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Parse parses one statement, which may end with a semicolon.
func Parse(sql string) (*Statement, error) {
	if err := checkText(sql); err != nil {
		return nil, err
	}
	statement, err := newParser(sql).statement()
	if err == nil || errors.Is(err, sqlerr.Limit) {
		return statement, err
	}
	if cause := checkShape(sql); cause != nil {
		return nil, cause
	}
	if typo := findTypo(sql, err); typo != nil {
		return nil, typo
	}
	return nil, err
}

func newParser(sql string) *parser { return &parser{scanner: scanner{sql: sql}, params: &params{}} }

func (p *parser) statement() (*Statement, error) {
	s := &Statement{SQL: p.sql}
	err := p.attempt(func() {
		p.skipSemicolons()
		s.Body = p.body()
		s.With = p.trailingProperties()
		if command, ok := s.Body.(*Command); ok && command.Kind == Declare {
			p.accept("for", "read", "only")
		}
		if command, ok := s.Body.(*Command); ok && command.Copy != nil {
			s.With = append(command.Copy.properties, s.With...)
		}
		if p.token.Kind == endToken {
			p.skipSemicolons()
		}
		if p.token.Kind != endToken {
			fail(p.unexpected())
		}
	})
	if err != nil {
		return nil, err
	}
	const nameBytes = 16
	s.Params = p.params.names()
	s.Size = int64(len(s.SQL)+nameBytes*len(s.Params)) + p.gauge.bytes
	return s, nil
}

func (p *parser) skipSemicolons() {
	for p.sees(";") {
		p.scan()
	}
	if p.err != nil {
		fail(p.err)
	}
}

// atEnd reports whether nothing is left but the statement's properties.
func (p *parser) atEnd() bool { return p.token.Kind == endToken || p.sees("with", "(") }

// checkShape finds the faults that explain a failure best, wherever they are: a faulty
// token, a second statement and unmatched brackets.
func checkShape(sql string) error {
	var open []Token
	var semicolon Token
	started := false
	for s := (scanner{sql: sql}); s.scan() && len(open) <= maxLevels; {
		switch t := s.token; {
		case s.err != nil:
			return s.err
		case t.key == ";":
			if started {
				semicolon = t
			}
			continue
		case semicolon.Pos > 0 && len(open) > 0:
			return syntaxError(semicolon)
		case semicolon.Pos > 0:
			return sqlerr.Syntax.New("there is more than one statement").At(t.Pos).WithHint("run them one at a time")
		case t.nesting() > 0:
			open = append(open, t)
		case t.nesting() < 0:
			if len(open) == 0 || (open[len(open)-1].key == "(") != (t.key == ")") {
				return syntaxError(t)
			}
			open = open[:len(open)-1]
		}
		started = true
	}
	if n := len(open); n > 0 && n <= maxLevels {
		return sqlerr.Syntax.New("syntax error: this %q is never closed", open[n-1].Text).At(open[n-1].Pos)
	}
	return nil
}

func (p *parser) seesQueryStatement() bool {
	return p.sees("select") || p.sees("with") || p.sees("values") || p.sees("table") || p.sees("(")
}

func (p *parser) body() Body {
	switch {
	case p.token.Kind == endToken:
		return &Empty{}
	case p.seesQueryStatement():
		return p.query()
	}
	first := p.next()
	switch first.key {
	case "insert":
		return p.insert()
	case "create":
		return p.create()
	case "drop":
		return p.drop()
	case "call", "exec", "execute":
		return p.procedureCall()
	case "explain":
		return p.explain()
	case "describe", "desc":
		return p.describe()
	case "show":
		return p.show()
	case "set":
		return p.set()
	case "reset":
		return &Set{Name: p.settingWords(), Reset: true}
	case "begin":
		p.oneOf("work", "transaction")
		return p.transactionModes()
	case "start":
		p.expect("transaction")
		return p.transactionModes()
	case "commit", "end", "rollback", "abort":
		return p.transactionEnd(first)
	}
	return p.command(first)
}

// alternatives has the way out for each statement that we do not run.
var alternatives = map[string]string{
	"update":   "messages cannot be changed: INSERT a new one with the same _key",
	"merge":    "messages cannot be changed: INSERT a new one with the same _key",
	"delete":   "messages cannot be removed: INSERT INTO t (_key, _value) VALUES (key, NULL) writes a tombstone",
	"truncate": "use CALL DeleteTopic(...) and then CALL CreateTopic(...)",
	"alter":    "use CALL CreateSchema(...) and edit the file that it writes",
	"grant":    "rights come from Kafka's ACLs and the gateway's users file",
	"revoke":   "rights come from Kafka's ACLs and the gateway's users file",
	"prepare":  "use your driver's prepared statements",
	"listen":   followATopic,
	"notify":   followATopic,
}

const followATopic = "follow a topic with SELECT ... WITH (ReadDuration = forever)"

func unknownStatement(first Token) error {
	word := strings.ToUpper(first.key)
	if hint, ok := alternatives[first.key]; ok {
		return sqlerr.Unsupported.New("%s is not supported", word).At(first.Pos).WithHint("%s", hint)
	}
	known := []string{"SELECT", "INSERT", "CALL", "CREATE", "DROP", "SHOW", "DESCRIBE", "EXPLAIN", "SET", "RESET", "BEGIN", "COMMIT", "ROLLBACK"}
	return syntaxError(first).WithHint("a statement starts with SELECT, INSERT, CALL, SHOW, DESCRIBE or EXPLAIN").
		Suggest(word, known)
}

func (p *parser) describe() Body {
	if after := p.peek(1); after.Kind != endToken && after.Start > p.token.End {
		p.accept("table")
	}
	return &Describe{Table: *p.tableFrom(p.tableName())}
}
