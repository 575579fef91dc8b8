package plan

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
)

const (
	maxViewDepth = 32
	// maxViewUses stops views that each name the one before twice.
	maxViewUses = 1000
)

// Viewer is Tables among which there may be views.
type Viewer interface {
	// View returns nil unless the name is a view's.
	View(ctx context.Context, table *sqlparse.Table) (*View, error)
}

// View is a query that has a name.
type View struct {
	Name       string
	Definition *sqlparse.CreateView
	// Tables opens the tables that it names.
	Tables Tables
	// KeyColumn is the name of the key in those.
	KeyColumn string
	// InStatement says that the statement has its text, so that errors can point there.
	InStatement bool
}

// inlining is what the binder knows of the views that it has met.
type inlining struct {
	// open has those being bound, the outermost first.
	open []*View
	uses int
	// Each use of a view has a range of negative positions for its nodes, since they
	// have no place in the statement. base starts the open view's, and next the next one's.
	base, next int
}

// place returns the position of a node that stands at pos in the text being bound.
func (v *inlining) place(pos int) int32 {
	if v.open == nil || pos <= 0 {
		return int32(pos)
	}
	return int32(-v.base - pos)
}

// viewTable returns nil unless ref names a view.
func (b *binder) viewTable(ref *sqlparse.Table, pos int) (*Table, string) {
	viewer, ok := b.env.Tables.(Viewer)
	if !ok || ref.IsCall {
		return nil, ""
	}
	view, err := viewer.View(b.ctx, ref)
	if err != nil {
		failAt(err, pos)
	}
	if view == nil {
		return nil, ""
	}
	switch v := &b.views; {
	case slices.ContainsFunc(v.open, func(open *View) bool { return open.Definition == view.Definition }):
		fail(sqlerr.Syntax.New("view %q reads itself", view.Name).WithCode("42P17").At(pos).WithHint("a recursive query needs WITH RECURSIVE"))
	case len(v.open) == maxViewDepth:
		fail(sqlerr.Limit.New("views may be nested at most %d deep", maxViewDepth).WithCode("54001").At(pos))
	case v.uses >= maxViewUses:
		fail(sqlerr.Limit.New("a statement may use views at most %d times, counting those within others", maxViewUses).WithCode("54001").At(pos))
	}
	table, err := b.inline(view, pos)
	switch {
	case err != nil && view.InStatement:
		fail(err)
	case err != nil:
		fail(InView(err, view.Name, pos))
	}
	return table, view.Name
}

// InView moves an error from a view's text to where the view is named.
func InView(err error, name string, pos int) error {
	if _, ours := errors.AsType[*sqlerr.Error](err); !ours {
		return err
	}
	e := sqlerr.From(err, sqlerr.Internal).At(pos)
	if errors.Is(e, sqlerr.Limit) { // which may have passed through many
		return e
	}
	return e.Prefix("in view %q: ", name)
}

// inline binds a view as a subquery that sees no name of the statement.
func (b *binder) inline(view *View, pos int) (table *Table, err error) {
	defer sqlerr.Recover(&err)
	v, d := &b.views, view.Definition
	span := d.Query.Pos + 2*len(d.Text)
	b.hold(int64(span), pos)
	open, base, tables := v.open, v.base, b.env.Tables
	defer func() { v.open, v.base, b.env.Tables = open, base, tables }()
	v.open, v.base, v.next, b.env.Tables = append(open, view), v.next, v.next+span, view.Tables

	query := b.query(d.Query, nil)
	shown := len(query.Outputs)
	checkAlias(sqlparse.Alias{Name: sqlparse.Name{Text: view.Name}, Columns: d.Columns}, shown)
	for i, name := range d.Columns {
		query.Outputs[i].Name = name.Folded()
	}
	b.passMetadata(query, view)
	table = b.derived(query, d.Query.Pos)
	for _, c := range table.Columns[shown:] {
		c.hidden = true
	}
	table.View = view.Name
	v.uses++
	return table, nil
}

func (t *Table) isView() bool { return t != nil && t.View != "" }

// viewColumnsOf comes before the passes that make the views part of the root.
func (b *binder) viewColumnsOf(root *Select) []*Column {
	if b.views.uses == 0 {
		return nil
	}
	columns := make([]*Column, len(root.Outputs))
	for i, output := range root.Outputs {
		if c := output.Expr.Origin(); c != nil && c.Table.isView() {
			columns[i] = c
		}
	}
	return columns
}

// passMetadata adds outputs for the metadata of a view whose rows are each one row of a
// table. With a * it adds the table's other hidden columns too.
func (b *binder) passMetadata(query *Select, view *View) {
	from, written := query.From, view.Definition.Query
	if from == nil || from.Scan == nil && !from.isView() || query.Grouped || query.Distinct || written.Select == nil {
		return
	}
	taken := map[string]bool{}
	for _, output := range query.Outputs {
		taken[strings.ToLower(output.Name)] = true
	}
	starred := written.Select.HasStar()
	for _, c := range from.Columns {
		isKey := c.Name == view.KeyColumn || strings.HasPrefix(c.Name, view.KeyColumn+".")
		isPayload := c.Name == schema.Value || c.Name == schema.JSON
		passes := isKey || slices.Contains(schema.MetaNames, c.Name) && !isPayload || starred && c.hidden
		if origin := c.Origin(); passes && !taken[strings.ToLower(c.Name)] && (origin == nil || !origin.Spelled) {
			query.Outputs = append(query.Outputs, Output{c.Name, b.columnRef(c, written.Pos)})
		}
	}
}

// lifted returns, for a query that is just all of a view, the view's own query. An aggregate
// or a sort then runs, and can be committed, as if it had been written out.
func (b *binder) lifted(root *Select) *Select {
	for root.From.isView() {
		inner := root.From.Query
		limited := root.Limit != nil || root.Offset != nil
		if !onlyLists(root) || limited && (inner.Limit != nil || inner.Offset != nil) {
			break
		}
		inner.Outputs = inner.Outputs[:len(root.Outputs)]
		for i, output := range root.Outputs {
			inner.Outputs[i].Name = output.Name
		}
		if limited {
			inner.Limit, inner.Offset = root.Limit, root.Offset
		}
		root = inner
	}
	return root
}

// onlyLists reports a query that gives the shown columns of its table, in order, and no more.
func onlyLists(s *Select) bool {
	if s.With != nil || s.Where != nil || s.Grouped || s.Qualify != nil || s.Distinct || s.DistinctOn != nil || s.OrderBy != nil {
		return false
	}
	shown := slices.DeleteFunc(slices.Clone(s.From.Columns), func(c *Column) bool { return c.hidden })
	return slices.EqualFunc(s.Outputs, shown, func(o Output, c *Column) bool {
		return o.Expr.Kind == ColumnRef && o.Expr.Column == c && o.Expr.Type == c.Type && !o.Expr.isCast
	})
}

// DescribeView returns the columns of the view that ref names, and the names in it that
// Env.MayLack has let stand for NULL.
func DescribeView(ctx context.Context, ref *sqlparse.Table, env Env) (columns []schema.Column, assumed []string, err error) {
	b := newBinder(ctx, &env)
	defer b.cost.meter.Note(0)
	defer sqlerr.Recover(&err)
	table, _ := b.namedTable(ref, nil, ref.Parts[0].Pos)
	for _, c := range table.Columns {
		var column schema.Column
		if origin := c.Origin(); origin != nil {
			column = schema.Column{Path: origin.Path, Whole: origin.Whole && c.hidden, Records: origin.Records}
		}
		column.Name, column.Type, column.Hidden = c.Name, c.Type.Held(), c.hidden
		column.Precision, column.Scale = int(c.Type.Precision), int(c.Type.Scale)
		columns = append(columns, column)
	}
	return columns, b.assumed, nil
}
