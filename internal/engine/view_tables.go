package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// viewTables opens the tables that a view names, or without one those of a statement.
type viewTables struct {
	st     *statement
	within *storedView
	// properties are the view's, after those of the views around it.
	properties []sqlparse.Argument
	// query is nil when only the columns are wanted.
	query *queryTables
}

// View resolves a view of the query.
func (q *queryTables) View(ctx context.Context, ref *sqlparse.Table) (*plan.View, error) {
	return (&viewTables{st: q.st, query: q}).View(ctx, ref)
}

func (t *viewTables) View(ctx context.Context, ref *sqlparse.Table) (*plan.View, error) {
	v, err := t.st.findView(ctx, ref, t.within)
	if v == nil {
		return nil, err
	}
	if v.err != nil {
		return nil, v.err
	}
	inner := &viewTables{st: t.st, within: v, properties: slices.Concat(t.properties, v.definition.With), query: t.query}
	in, err := t.st.scopeWith(inner.properties)
	if err != nil {
		return nil, plan.InView(err, v.name, ref.Parts[0].Pos)
	}
	if t.query != nil {
		t.st.noteInlined(v)
	}
	return &plan.View{Name: v.name, Definition: v.definition, Tables: inner, KeyColumn: in.cfg.MessageKeyColumn, InStatement: v == t.st.views.checked}, nil
}

func (t *viewTables) Open(ctx context.Context, ref *sqlparse.Table) (plan.Source, error) {
	// A view means the same whatever the connection's search path.
	if name := ref.Parts[0]; t.st.session.shadowedBy != "" && !ref.IsCall && systemTable(ref) == nil && len(ref.Parts) == 1 {
		ref = &sqlparse.Table{Parts: []sqlparse.Name{{Text: "public", Pos: name.Pos}, name}}
	}
	if t.query != nil {
		return t.query.OpenWith(ctx, ref, t.properties)
	}
	if system := systemTable(ref); system != nil {
		return &systemSource{table: system}, nil
	}
	in, err := t.st.scopeOf(ref, t.properties)
	if err != nil {
		return nil, err
	}
	opened, err := t.st.topicTableIn(ctx, in.view, ref)
	return &topicSource{table: opened}, err
}

func (st *statement) noteInlined(v *storedView) {
	if slices.Contains(st.views.inlined, v) {
		return
	}
	st.views.inlined = append(st.views.inlined, v)
	for _, own := range v.definition.With {
		if slices.ContainsFunc(st.with, func(given sqlparse.Argument) bool { return strings.EqualFold(given.Name.Text, own.Name.Text) }) {
			st.notify("view %q has its own %s, so the statement's does not apply to its tables", v.name, own.Name.Text)
		}
	}
}

// viewColumns describes a view by the samples of its tables. It searches no window, and
// may run beside the session.
func (st *statement) viewColumns(ctx context.Context, ref *sqlparse.Table) ([]schema.Column, error) {
	env := st.env
	st.equip(&env, &viewTables{st: st})
	env.MayLack = func(source plan.Source) bool {
		topics, ok := source.(*topicSource)
		return ok && (topics.table.Learns() || topics.table.Blank())
	}
	columns, assumed, err := plan.DescribeView(ctx, ref, env)
	if assumed != nil {
		st.notify("view %q reads %q, which the sample of its table lacks, so its types may turn out otherwise", ref.Parts[len(ref.Parts)-1].Text, assumed[0])
	}
	return columns, err
}

// mayHave is false for a view that lacks a column of metadata.
func (st *statement) mayHave(ctx context.Context, ref *sqlparse.Table, column string) bool {
	if v, _ := st.findView(ctx, ref, nil); v == nil {
		return true
	}
	columns, err := st.viewColumns(ctx, ref)
	return err != nil || slices.ContainsFunc(columns, func(c schema.Column) bool { return c.Name == column })
}

// exactly returns the reference to a table or view of that very name.
func exactly(name string) *sqlparse.Table {
	return &sqlparse.Table{Parts: []sqlparse.Name{{Text: name, Quoted: true}}}
}
