package engine

import (
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// NeedsAcknowledge reports whether a statement, if it ran now, would take
// messages of a share group that only CALL Acknowledge settles. It contacts no
// broker, and leaves it to Run to say what is wrong with the statement.
func (s *Session) NeedsAcknowledge(parsed *sqlparse.Statement, args []batch.Value) bool {
	body := parsed.Body
	if insert, ok := body.(*sqlparse.Insert); ok {
		body = insert.Source
	}
	sel, ok := body.(*sqlparse.Select)
	if !ok || sel.From == nil || systemTable(sel.From) != nil || len(args) != len(parsed.Params) {
		return false
	}
	st := s.newStatement(&record{})
	st.env.Args = args
	return st.applyWith(parsed.With) == nil && st.cfg.Share && !st.cfg.ImplicitAcks && st.cfg.ConsumerGroupID != ""
}
