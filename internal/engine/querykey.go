package engine

import (
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/digest"
	"github.com/kafkasql/kafkasql/internal/offsets"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// keyOf names a query in the own group. It leaves out LIMIT, the spacing, the window's
// properties, and the values of parameters that choose no rows.
func (st *statement) keyOf(q *sqlparse.Query) offsets.QueryKey {
	shape, sel := *q, sqlparse.Select{}
	if q.Select != nil {
		sel = *q.Select
	}
	// What a subquery selects may be what the query around it filters on.
	choosing := []any{q.With, q.Inner, sel.From, sel.Where, sel.Having}
	shape.With, shape.Inner, shape.Limit, shape.Select = nil, nil, nil, &sel
	sel.From, sel.Where, sel.Having = nil, nil, nil
	bare, withArgs := digest.Summer{Ignores: config.IsOfWindow}, digest.Summer{Ignores: config.IsOfWindow, Args: st.env.Args}
	words := bare.Of(shape, st.into, st.cfg.RowPath, st.inlinedWords())
	return offsets.QueryKey(withArgs.Of(words, choosing, bare.Filters))
}
