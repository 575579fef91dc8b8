package engine

import (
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
	seen    map[*storedView]bool
	// checked is the one that the statement is about to create.
	checked *storedView
	// inlined has those that the statement's query reads.
	inlined []*storedView
}

// DropTemporaryViews is DISCARD TEMP.
func (s *Session) DropTemporaryViews() { s.temporaryViews = nil }

// inlinedWords returns what tells the views of the statement's query from others of their names.
func (st *statement) inlinedWords() (words []any) {
	for _, v := range st.views.inlined {
		words = append(words, v.definition.Query, v.definition.Columns, v.definition.With)
	}
	return words
}
