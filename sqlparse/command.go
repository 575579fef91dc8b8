package sqlparse

import (
	"math"
	"strconv"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Command is a statement that belongs to a PostgreSQL connection. Outside the gateway, only SAVEPOINT and RELEASE run.
type Command struct {
	At
	Kind CommandKind
	// Name is that of a cursor, a prepared statement or a savepoint, and "" for ALL.
	Name string
	// Count is math.MaxInt64 for FETCH ALL.
	Count int64
	// Query, Hold and Binary are those of Declare.
	Query        *Query
	Hold, Binary bool
	// Copy is set for CopyTo, which has a Query too, and for CopyFrom.
	Copy *Copy
}

// CommandKind says what a Command does.
type CommandKind string

// The kinds of Command.
const (
	Declare     CommandKind = "DECLARE CURSOR"
	Fetch       CommandKind = "FETCH"
	Move        CommandKind = "MOVE"
	Close       CommandKind = "CLOSE CURSOR"
	Deallocate  CommandKind = "DEALLOCATE"
	DiscardAll  CommandKind = "DISCARD ALL"
	DiscardTemp CommandKind = "DISCARD TEMP"
	Discard     CommandKind = "DISCARD" // of things that we never have
	Unlisten    CommandKind = "UNLISTEN"
	Savepoint   CommandKind = "SAVEPOINT"
	Release     CommandKind = "RELEASE"
	RollbackTo  CommandKind = "ROLLBACK TO"
	CopyTo      CommandKind = "COPY TO"
	CopyFrom    CommandKind = "COPY FROM"
)

// Unsupported returns the error for a command that cannot run outside the gateway.
func (c *Command) Unsupported() error {
	err := sqlerr.Unsupported.New("%s is not supported", c.Kind).At(c.Pos)
	switch c.Kind {
	case RollbackTo:
		return err.WithHint("Kafka cannot undo a part of a transaction: roll back all of it")
	case CopyTo:
		return err.WithHint("only the gateway has it: here, use SELECT, or kafkasql query -o csv for a file")
	case CopyFrom:
		return err.WithHint("only the gateway has it: here, use INSERT, or kafkasql import for a file")
	}
	return err.WithHint("only a PostgreSQL client of the gateway can use it")
}

func (p *parser) command(first Token) *Command {
	c := &Command{At: At{first.Pos}}
	switch first.key {
	case "copy":
		p.copy(c)
	case "declare":
		p.declare(c)
	case "fetch":
		p.fetch(c, Fetch)
	case "move":
		p.fetch(c, Move)
	case "close":
		c.Kind, c.Name = Close, p.nameOrAll()
	case "deallocate":
		p.accept("prepare")
		c.Kind, c.Name = Deallocate, p.nameOrAll()
	case "discard":
		switch p.phrase("all", "plans", "sequences", "temp", "temporary") {
		case "ALL":
			c.Kind = DiscardAll
		case "TEMP", "TEMPORARY":
			c.Kind = DiscardTemp
		default:
			c.Kind = Discard
		}
	case "unlisten":
		c.Kind = Unlisten
		p.expect("*")
	case "savepoint":
		c.Kind, c.Name = Savepoint, p.label().Folded()
	case "release":
		p.accept("savepoint")
		c.Kind, c.Name = Release, p.label().Folded()
	default:
		fail(unknownStatement(first))
	}
	return c
}

func (p *parser) nameOrAll() string {
	if p.accept("all") {
		return ""
	}
	return p.label().Folded()
}

func (p *parser) declare(c *Command) {
	c.Kind, c.Name = Declare, p.label().Folded()
	for !p.accept("cursor") {
		if p.accept("binary") {
			c.Binary = true
		} else if p.oneOf("asensitive", "insensitive", "scroll", "no scroll") == "" {
			fail(p.unexpected())
		}
	}
	c.Hold = p.oneOf("with hold", "without hold") == "with hold"
	p.expect("for")
	if !p.seesQueryStatement() {
		fail(sqlerr.Syntax.New("a cursor needs a SELECT").At(p.token.Pos))
	}
	c.Query = p.query()
}

func (p *parser) fetch(c *Command, kind CommandKind) {
	c.Kind, c.Count = kind, 1
	if p.peek(1).Kind != endToken { // or else it is the cursor's name
		backward := sqlerr.Unsupported.New("a cursor can only move forward").WithCode("55000").
			At(p.token.Pos).WithHint("declare it again WITH (StartFrom = ...)")
		p.oneOf("next", "forward")
		if p.oneOf("prior", "backward", "first", "last", "absolute", "relative", "-") != "" {
			fail(backward)
		}
		if p.accept("all") {
			c.Count = math.MaxInt64
		} else if count, err := strconv.ParseInt(p.token.Text, 10, 64); err == nil && p.token.Kind == NumberToken {
			c.Count = count
			p.skip()
		}
		if c.Count == 0 && kind == Fetch { // FETCH 0 gives the last row again
			fail(backward)
		}
		p.oneOf("from", "in")
	}
	c.Name = p.label().Folded()
}
