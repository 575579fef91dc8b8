package engine

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/function"
	"github.com/kafkasql/kafkasql/internal/sqltype"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// While topics($1) is described, it is a table of no topic, in which any name stands for
// NULL. That gives the types of the parameters, and of the columns that no topic can change.

// isUnnamed reports such a table. A raw one has its columns all the same.
func isUnnamed(t *table.Table) bool {
	return t.Topics == nil && t.Matches == nil && t.Kind != table.Raw
}

// unnamedTopics stands in for a call of topics() whose arguments have no values yet.
func (st *statement) unnamedTopics(ctx context.Context, view *table.View, ref *sqlparse.Table, kind table.Kind) (*table.Table, error) {
	choosing, _ := splitArguments(ref)
	for _, arg := range choosing {
		if _, err := st.eval(arg.Value, batch.Text); err != nil {
			return nil, err
		}
	}
	return view.Union(ctx, nil, kind)
}

// knowsColumns is false if a topic that is yet to be named could change the result's columns.
func (q *boundQuery) knowsColumns() bool {
	if !slices.ContainsFunc(q.tables.topics, isUnnamed) {
		return true
	}
	return q.query.Select != nil && !slices.ContainsFunc(q.query.Select.Items, func(item sqlparse.Item) bool { return !hasFixedType(item.Expr) })
}

func hasFixedType(e sqlparse.Expr) bool {
	switch e := e.(type) {
	case *sqlparse.Cast, *sqlparse.Literal:
		return true
	case *sqlparse.Func:
		return e.Name == "count" || (e.Name == "min" || e.Name == "max") && len(e.Args) == 1 && hasFixedType(e.Args[0])
	case *sqlparse.Column:
		name := e.Parts[len(e.Parts)-1].Folded()
		return name != schema.Key && slices.Contains(schema.MetaNames, name)
	}
	return false
}

// topicNames reads an argument of topics(). No topic's name looks like a JSON array or
// like PostgreSQL's, so a list needs no other mark.
func topicNames(arg batch.Value) (names []string) {
	text := batch.Value{Type: batch.Text, Bytes: arg.AppendText(nil)}
	list := text
	if array, err := function.Cast(sqltype.Text, sqltype.Texts).Run(new(function.Call), []batch.Value{text}); err == nil {
		list = array
	}
	if json.Unmarshal(list.Bytes, &names) != nil || names == nil {
		return []string{string(text.Bytes)}
	}
	return names
}
