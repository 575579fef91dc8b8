package console

import (
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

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

func (s Statement) acknowledges() bool {
	call, ok := s.Body.(*sqlparse.Call)
	return ok && strings.EqualFold(call.Name.Text, "Acknowledge")
}
