package gateway

import (
	"strings"

	"github.com/kafkasql/kafkasql/gateway/internal/pgcopy"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/procedures"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// maxStatements bounds the syntax trees of a script, which is parsed whole before it runs.
const maxStatements = 50_000

// command is one statement of a client.
type command struct {
	*sqlparse.Statement
	// own is the body of a statement such as FETCH, which the engine never sees. Otherwise it is zero.
	own sqlparse.Command
	// offset is added to a position in the statement to get one in the client's text.
	offset int
	// asSelect marks a CALL that was written as a SELECT.
	asSelect bool
	// copy is set for COPY. The body of a COPY TO is its query, and copiedSQL the text of that.
	copy      *pgcopy.Options
	copiedSQL string
}

// parseCommands parses every statement of a message.
func parseCommands(script string) ([]*command, error) {
	pieces, _ := sqlparse.Split(script)
	if len(pieces) > maxStatements {
		return nil, sqlerr.Limit.New("a message can hold %d statements, and this one has %d", maxStatements, len(pieces))
	}
	commands := make([]*command, len(pieces))
	for i, piece := range pieces {
		// A cursor or sys_queries may keep the text, which must not keep a long script alive.
		if len(piece.Text) < len(script)/2 {
			piece.Text = strings.Clone(piece.Text)
		}
		cmd := &command{offset: piece.Pos}
		var err error
		if cmd.Statement, err = sqlparse.Parse(piece.Text); err != nil {
			return nil, cmd.locate(err)
		}
		switch body := cmd.Body.(type) {
		case *sqlparse.Command:
			if err := cmd.setOwn(body); err != nil {
				return nil, cmd.locate(err)
			}
		case *sqlparse.Query:
			// JDBC sends {call f(...)} as "select * from f(...) as result".
			if call := body.AsCall(); call != nil && isProcedure(call.Name) {
				cmd.Statement, cmd.asSelect = cmd.withBody(call), true
			}
		}
		commands[i] = cmd
	}
	return commands, nil
}

func (c *command) setOwn(body *sqlparse.Command) (err error) {
	if body.Kind == sqlparse.CopyTo {
		c.Statement, c.copiedSQL = c.withBody(body.Query), body.Copy.QuerySQL
	} else {
		c.own = *body
	}
	if body.Copy != nil {
		c.copy, err = pgcopy.NewOptions(body)
	}
	return err
}

func isProcedure(name sqlparse.Name) bool {
	_, err := procedures.Find(name)
	return err == nil
}

func (c *command) withBody(body sqlparse.Body) *sqlparse.Statement {
	statement := *c.Statement
	statement.Body = body
	return &statement
}

// forEngine returns what the engine runs for the command, or nil.
func (c *command) forEngine() *sqlparse.Statement {
	switch c.own.Kind {
	case "":
		return c.Statement
	case sqlparse.Declare:
		return c.withBody(c.own.Query)
	}
	return nil
}

// locate makes the position of an error count from the start of the client's text.
func (c *command) locate(err error) error {
	e := sqlerr.From(err, sqlerr.Internal)
	if e.Position == 0 {
		return err
	}
	return e.At(e.Position + c.offset)
}
