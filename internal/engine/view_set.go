package engine

import (
	"context"
	"sync"

	"github.com/kafkasql/kafkasql/sqlparse"
)

// storedView is a view of Location or of a connection.
type storedView struct {
	name      string
	temporary bool
	// file is the text of a lasting view, and size the memory of a temporary one.
	file string
	size int64
	// definition is nil if err says what is wrong with the file.
	definition *sqlparse.CreateView
	err        error
}

// viewSet is the views as one statement sees them. A file is read when it is first needed
// and then kept, so that planning the statement again gives the same query.
type viewSet struct {
	mu sync.Mutex
	// temporary is the session's, which is replaced and never changed.
	temporary map[string]*storedView
	// lasting has nil for a file not yet read. It is nil until Location has been listed.
	lasting map[string]*storedView
	// lowerTemporary and lowerLasting give a view's name for its lower case.
	lowerTemporary, lowerLasting map[string]string
	seen                         map[*storedView]bool
	// checked is the one that the statement is about to create.
	checked *storedView
	// inlined has those that the statement's query reads.
	inlined []*storedView
}

func (s *viewSet) decision(v *storedView) (seen, decided bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen, decided = s.seen[v]
	return seen, decided
}

// decide notes whether the user can see a view.
func (s *viewSet) decide(v *storedView, seen bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seen == nil {
		s.seen = map[*storedView]bool{}
	}
	s.seen[v] = seen
}

// DropTemporaryViews is DISCARD TEMP.
func (s *Session) DropTemporaryViews() { s.setTemporaryViews(nil) }

func (s *Session) setTemporaryViews(views map[string]*storedView) {
	before := s.temporaryViews
	s.temporaryViews = views
	s.onRollback(func(context.Context) error {
		s.temporaryViews = before
		return nil
	})
}

func (s *Session) onRollback(undo func(context.Context) error) {
	if s.tx != nil {
		s.tx.undo = append(s.tx.undo, undo)
	}
}

// inlinedWords returns what tells the views of the statement's query from others of their names.
func (st *statement) inlinedWords() (words []any) {
	for _, v := range st.views.inlined {
		words = append(words, v.definition.Query, v.definition.Columns, v.definition.With)
	}
	return words
}
