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
	if !ok || sel.From == nil || systemTable(sel.From) != nil {
		return false
	}
	cfg, valid := s.configFor(parsed, args)
	return valid && cfg.Share && !cfg.ImplicitAcks && cfg.ConsumerGroupID != ""
}
