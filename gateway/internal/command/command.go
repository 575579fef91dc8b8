// Package command parses the statements that belong to a PostgreSQL connection
// and not to the engine, such as those for cursors. It hands the rest to sqlparse.
package command

import (
	"math"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// Kind says what a Command does. It is also the tag that the client gets.
type Kind string

// The kinds of Command.
const (
	SQL        Kind = "" // see Statement.Body
	Declare    Kind = "DECLARE CURSOR"
	Fetch      Kind = "FETCH"
	Move       Kind = "MOVE"
	Close      Kind = "CLOSE CURSOR"
	Deallocate Kind = "DEALLOCATE"
	DiscardAll Kind = "DISCARD ALL"
	Discard    Kind = "DISCARD" // of things that we never have
	Unlisten   Kind = "UNLISTEN"
	Savepoint  Kind = "SAVEPOINT"
	Release    Kind = "RELEASE"
	RollbackTo Kind = "ROLLBACK"
)

// All is the Count of FETCH ALL.
const All = math.MaxInt64

// maxStatements bounds the syntax trees of a script, which is parsed whole before it runs.
const maxStatements = 50_000

// Command is one statement of a client.
type Command struct {
	Kind Kind
	// Statement is set for SQL, and holds the query of a Declare.
	Statement *sqlparse.Statement
	// Offset is added to a position in Statement to get one in the client's text.
	Offset int
	// Name is that of a cursor, a prepared statement or a savepoint, and "" for ALL.
	Name         string
	Count        int64
	Hold, Binary bool
	// AsSelect marks a CALL that was written as a SELECT.
	AsSelect bool
	// ReadWrite marks a BEGIN that says so.
	ReadWrite bool
}

// Body returns the body of an SQL command, and nil for the other kinds.
func (c *Command) Body() sqlparse.Body {
	if c.Kind != SQL {
		return nil
	}
	return c.Statement.Body
}

// Parse parses every statement of a message. isProcedure knows the names that
// CALL takes.
func Parse(script string, isProcedure func(name string) bool) ([]*Command, error) {
	pieces, _ := sqlparse.Split(script)
	if len(pieces) > maxStatements {
		return nil, sqlerr.Limit.New("a message can hold %d statements, and this one has %d", maxStatements, len(pieces))
	}
	commands := make([]*Command, len(pieces))
	for i, piece := range pieces {
		p := parser{sql: piece.Text}
		// A cursor or sys_queries may keep the text, which must not keep a long script alive.
		if len(p.sql) < len(script)/2 {
			p.sql = strings.Clone(p.sql)
		}
		err := p.parse(isProcedure)
		if p.Offset += piece.Pos; err != nil {
			return nil, p.Locate(err)
		}
		commands[i] = &p.Command
		p.tokens = nil
	}
	return commands, nil
}

// Locate makes the position of an error count from the start of the client's text.
func (c *Command) Locate(err error) error {
	e := sqlerr.From(err, sqlerr.Internal)
	if e.Position == 0 {
		return err
	}
	return e.At(max(e.Position+c.Offset, 1))
}

type parser struct {
	Command
	sql    string
	tokens []sqlparse.Token // those not yet read
}

func (p *parser) parse(isProcedure func(string) bool) (err error) {
	// An INSERT may be large, and is never ours.
	if !strings.EqualFold(p.sql[:min(len(p.sql), len("insert"))], "insert") {
		if p.tokens, err = sqlparse.Lex(p.sql); err != nil {
			return err
		}
	}
	switch {
	case p.accept("declare"):
		return p.declare()
	case p.accept("fetch"):
		return p.fetch(Fetch)
	case p.accept("move"):
		return p.fetch(Move)
	case p.accept("close"):
		return p.namedOrAll(Close)
	case p.accept("deallocate", "prepare"), p.accept("deallocate"):
		return p.namedOrAll(Deallocate)
	case p.accept("discard", "all"):
		return p.end(DiscardAll)
	case p.accept("discard"):
		if !p.acceptAny("plans", "sequences", "temp", "temporary") {
			return p.unexpected()
		}
		return p.end(Discard)
	case p.accept("unlisten", "*"):
		return p.end(Unlisten)
	case p.sees("prepare"):
		return sqlerr.Unsupported.New("PREPARE is not supported").At(1).WithHint("use your driver's prepared statements")
	case p.sees("listen"), p.sees("notify"):
		return sqlerr.Unsupported.New("LISTEN and NOTIFY are not supported").At(1).
			WithHint("follow a topic with SELECT ... WITH (ReadDuration = forever)")
	case p.accept("savepoint"):
		return p.named(Savepoint)
	case p.accept("release", "savepoint"), p.accept("release"):
		return p.named(Release)
	case p.accept("rollback", "to"), p.accept("rollback", "work", "to"), p.accept("rollback", "transaction", "to"):
		p.accept("savepoint")
		return p.named(RollbackTo)
	case p.acceptAny("begin", "start"):
		for ; len(p.tokens) > 0 && !p.ReadWrite; p.tokens = p.tokens[1:] {
			p.ReadWrite = p.sees("read", "write")
		}
	case p.accept("select", "*", "from"):
		p.asCall(isProcedure)
	case p.accept("set"):
		if p.acceptAny("session", "local"); p.accept("time", "zone", "interval") {
			return p.zoneInterval()
		}
	}
	p.Statement, err = sqlparse.Parse(p.sql)
	return err
}

// zoneInterval turns INTERVAL '+02:00' into hours, since the same text without
// the keyword counts in the other direction.
func (p *parser) zoneInterval() (err error) {
	if p.Statement, err = sqlparse.Parse(p.sql); err != nil {
		return err
	}
	set := p.Statement.Body.(*sqlparse.Set)
	span, err := batch.ParseSpan([]byte(set.Value))
	if err != nil || span.Months != 0 || span.Days != 0 {
		return sqlerr.InvalidArgument.New("%.40q is not an offset in hours and minutes", set.Value)
	}
	set.Value = strconv.FormatFloat(float64(span.Micros)/3600e6, 'f', -1, 64)
	return nil
}

// asCall rewrites "select * from f(...) as result", which is how JDBC sends {call f(...)}.
func (p *parser) asCall(isProcedure func(string) bool) {
	call := p.tokens
	if n := len(call); n > 2 && (&parser{tokens: call[n-2:]}).sees("as", "result") {
		call = call[:n-2]
	}
	if len(call) < 3 || !is(call[1], "(") || !isProcedure(call[0].Text) {
		return
	}
	depth := 0
	for i, t := range call[1:] {
		if is(t, "(") {
			depth++
		} else if is(t, ")") {
			depth--
		}
		if last := i == len(call)-2; (depth == 0) != last {
			return
		}
	}
	const keyword = "CALL "
	p.sql = keyword + p.sql[call[0].Start:call[len(call)-1].End]
	p.Offset, p.AsSelect = call[0].Pos-1-len(keyword), true
}

func (p *parser) declare() (err error) {
	p.Kind = Declare
	if err := p.name(); err != nil {
		return err
	}
	for !p.accept("cursor") {
		if p.accept("binary") {
			p.Binary = true
		} else if !p.acceptAny("asensitive", "insensitive", "scroll") && !p.accept("no", "scroll") {
			return p.unexpected()
		}
	}
	if p.Hold = p.accept("with", "hold"); !p.Hold {
		p.accept("without", "hold")
	}
	if !p.accept("for") || len(p.tokens) == 0 {
		return p.unexpected()
	}
	query := p.tokens
	if n := len(query); n > 3 && (&parser{tokens: query[n-3:]}).sees("for", "read", "only") {
		query = query[:n-3]
	}
	p.Offset = query[0].Pos - 1
	if p.Statement, err = sqlparse.Parse(p.sql[query[0].Start:query[len(query)-1].End]); err != nil {
		return err
	}
	switch p.Statement.Body.(type) {
	case *sqlparse.Select, *sqlparse.Query:
		return nil
	}
	return sqlerr.Syntax.New("a cursor needs a SELECT").At(1)
}

func (p *parser) fetch(kind Kind) error {
	p.Count = 1
	if len(p.tokens) > 1 {
		backward := sqlerr.Unsupported.New("a cursor can only move forward").WithCode("55000").
			At(p.tokens[0].Pos).WithHint("declare it again WITH (StartFrom = ...)")
		if p.acceptAny("prior", "backward", "first", "last", "absolute", "relative", "-") {
			return backward
		}
		if p.acceptAny("next", "forward"); p.accept("all") {
			p.Count = All
		} else if p.tokens[0].Kind == sqlparse.NumberToken {
			var err error
			if p.Count, err = strconv.ParseInt(p.tokens[0].Text, 10, 64); err != nil {
				return p.unexpected()
			}
			p.tokens = p.tokens[1:]
		}
		if p.sees("-") || p.Count == 0 && kind == Fetch { // FETCH 0 gives the last row again
			return backward
		}
		p.acceptAny("from", "in")
	}
	return p.named(kind)
}

func (p *parser) namedOrAll(kind Kind) error {
	if p.accept("all") {
		return p.end(kind)
	}
	return p.named(kind)
}

func (p *parser) named(kind Kind) error {
	if err := p.name(); err != nil {
		return err
	}
	return p.end(kind)
}

func (p *parser) name() error {
	if len(p.tokens) == 0 || p.tokens[0].Text == "" {
		return p.unexpected()
	}
	switch t := p.tokens[0]; t.Kind {
	case sqlparse.WordToken:
		p.Name = strings.ToLower(t.Text)
	case sqlparse.QuotedToken:
		p.Name = t.Text
	default:
		return p.unexpected()
	}
	p.tokens = p.tokens[1:]
	return nil
}

func (p *parser) end(kind Kind) error {
	if p.Kind = kind; len(p.tokens) > 0 {
		return p.unexpected()
	}
	return nil
}

func is(t sqlparse.Token, text string) bool {
	return (t.Kind == sqlparse.WordToken || t.Kind == sqlparse.SymbolToken) && strings.EqualFold(t.Text, text)
}

func (p *parser) sees(texts ...string) bool {
	for i, text := range texts {
		if i >= len(p.tokens) || !is(p.tokens[i], text) {
			return false
		}
	}
	return true
}

func (p *parser) accept(texts ...string) bool {
	if !p.sees(texts...) {
		return false
	}
	p.tokens = p.tokens[len(texts):]
	return true
}

func (p *parser) acceptAny(texts ...string) bool {
	for _, text := range texts {
		if p.accept(text) {
			return true
		}
	}
	return false
}

func (p *parser) unexpected() error {
	if len(p.tokens) == 0 {
		return sqlerr.Syntax.New("syntax error at end of input").At(len([]rune(p.sql)) + 1)
	}
	return sqlerr.Syntax.New("syntax error at or near %.60q", p.tokens[0].Text).At(p.tokens[0].Pos)
}
