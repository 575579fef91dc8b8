package console

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/cmd/kafkasql/internal/render"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// Statement is a statement of a script, ready to run.
type Statement struct {
	*sqlparse.Statement
	Args []batch.Value

	script string
	start  int // characters of script before it
}

// Locate ties an error of this statement to its place in the script.
func (s Statement) Locate(err error) error { return render.InScript(err, s.script, s.start) }

// Parse parses a whole script, so that none of it runs if some is malformed.
func Parse(script string) ([]Statement, error) {
	pieces, _ := sqlparse.Split(script)
	statements := make([]Statement, len(pieces))
	for i, piece := range pieces {
		s := Statement{script: script, start: piece.Pos}
		var err error
		if s.Statement, err = sqlparse.Parse(piece.Text); err != nil {
			return nil, s.Locate(err)
		}
		statements[i] = s
	}
	return statements, nil
}

// Bind gives the statements their arguments, as text that takes the type of its
// place. Each ? takes the next value and $n the nth. A value of the form
// name=value is for @name, if the script has that parameter.
func Bind(statements []Statement, values []string) error {
	named := map[string]*string{}
	for _, s := range statements {
		for _, name := range s.Params {
			named[name] = nil
		}
	}
	var positional []string
	for _, text := range values {
		name, value, ok := strings.Cut(text, "=")
		name = strings.TrimPrefix(name, "@")
		if _, wanted := named[name]; ok && wanted && name != "" {
			named[name] = &value
		} else {
			positional = append(positional, text)
		}
	}
	questions, wanted := 0, 0
	for i := range statements {
		s := &statements[i]
		first := 0
		if usesQuestionMarks(s.Statement) {
			first, questions = questions, questions+len(s.Params)
		}
		for n, name := range s.Params {
			value := named[name]
			if name == "" {
				wanted = max(wanted, first+n+1)
				if first+n >= len(positional) {
					continue
				}
				value = &positional[first+n]
			}
			if value == nil {
				return fmt.Errorf("@%s has no value: give --param %[1]s=VALUE", name)
			}
			v, err := batch.Parse(batch.Text, []byte(*value))
			if err != nil {
				return err
			}
			s.Args = append(s.Args, v)
		}
	}
	if wanted != len(positional) {
		return fmt.Errorf("the SQL takes %s by position, and --param gave %d", render.Count(int64(wanted), "value"), len(positional))
	}
	return nil
}

func usesQuestionMarks(s *sqlparse.Statement) bool {
	if len(s.Params) == 0 {
		return false
	}
	tokens, _ := sqlparse.Lex(s.SQL)
	return slices.ContainsFunc(tokens, func(t sqlparse.Token) bool { return t.Kind == sqlparse.ParamToken && t.Text == "?" })
}

// CheckSettled refuses a read of a share group that the rest of a script will
// not settle. Its messages would go back to the group, which gives them up after
// a few such looks.
func (c *Console) CheckSettled(s Statement, rest []Statement) error {
	if slices.ContainsFunc(rest, Statement.acknowledges) || !c.Session.NeedsAcknowledge(s.Statement, s.Args) {
		return nil
	}
	return sqlerr.InvalidArgument.New("no CALL Acknowledge() follows this read of a share group, so it would only use up a delivery attempt of each message").
		WithHint("to look at the topic, leave the group and GroupType out; to take the messages, add CALL Acknowledge() or set AcknowledgementMode=Implicit")
}

// IsCall reports whether the statement calls a procedure.
func (s Statement) IsCall() bool {
	_, ok := s.Body.(*sqlparse.Call)
	return ok
}

func (s Statement) acknowledges() bool {
	call, ok := s.Body.(*sqlparse.Call)
	return ok && strings.EqualFold(call.Name.Text, "Acknowledge")
}
