package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/narrow"
	"github.com/kafkasql/kafkasql/internal/offsets"
	"github.com/kafkasql/kafkasql/internal/pgcatalog"
	"github.com/kafkasql/kafkasql/internal/plan"
	"github.com/kafkasql/kafkasql/internal/scan"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// boundQuery is a query with the tree that its tables' present columns give.
type boundQuery struct {
	query  *sqlparse.Query
	tree   *plan.Query
	env    plan.Env
	tables *queryTables
	// window is the statement's before its plan has taken on the properties of its tables.
	window config.Window
}

// binding is the making of one boundQuery, which takes several attempts if the
// first guess of the columns does not do.
type binding struct {
	st    *statement
	query *sqlparse.Query
	// shapes, if set, has the tables whose * is to stay as it is.
	shapes map[string]*table.Table
	// seen has the names of the fields that the tables have in their own right.
	seen map[string]bool
	// referred has the columns that the latest attempt named last.
	referred [2]*plan.Column
}

// bindQuery binds a query, by the types of the samples and of what is known of its window.
// earlier is set when reading has changed them.
func (st *statement) bindQuery(ctx context.Context, q *sqlparse.Query, earlier *replanning) (*boundQuery, error) {
	b := &binding{st: st, query: q}
	if earlier != nil {
		b.shapes = earlier.shapes
	}
	bound, err := b.attempt(ctx, nil)
	switch {
	case earlier != nil && !earlier.fromStart:
	case err == nil && earlier == nil:
		return b.withFalls(ctx, bound)
	case errors.Is(err, sqlerr.UnknownColumn) && st.view.Fresh(), errors.Is(err, sqlerr.UnknownTable):
		bound, err = b.withUnknownNames(ctx, bound, err)
	case b.mayFitOtherTypes(err):
		bound, err = b.withOtherTypes(ctx, bound, err)
	}
	if err != nil {
		return nil, bound.tables.explain(err)
	}
	return bound, nil
}

// attempt binds once. After an error too it returns the tables that were opened.
func (b *binding) attempt(ctx context.Context, mayLack func(*table.Table) bool) (bound *boundQuery, err error) {
	st := b.st
	bound = &boundQuery{query: b.query, env: st.env, window: st.cfg.Window, tables: &queryTables{st: st, shapes: b.shapes, seen: b.seen}}
	env := &bound.env
	st.equip(env, bound.tables)
	if in := st.copying(); in != nil {
		env.Spells, env.SpellsObjects = in.spells, in.parsed.Columns == nil
	}
	if mayLack != nil || st.env.Describing {
		env.MayLack = func(source plan.Source) bool {
			topics, ok := source.(*topicSource)
			return ok && (isUnnamed(topics.table) || mayLack != nil && mayLack(topics.table))
		}
	}
	b.referred = [2]*plan.Column{}
	env.Refers = func(c *plan.Column) { b.referred = [2]*plan.Column{c, b.referred[0]} }
	bound.tree, err = plan.Bind(ctx, b.query, *env)
	if b.seen == nil && st.cfg.Columns != "" && len(bound.tables.topics) > 1 {
		// Only now is it known which table a declared column belongs to.
		b.seen = map[string]bool{}
		for _, t := range bound.tables.topics {
			for _, name := range t.SeenNames() {
				b.seen[name] = true
			}
		}
		bound.free()
		return b.attempt(ctx, mayLack)
	}
	return bound, err
}

// equip gives the binder its tables and functions.
func (st *statement) equip(env *plan.Env, tables plan.Tables) {
	env.Tables = tables
	if client := st.session.client; client != nil {
		env.Catalog = pgcatalog.New(st, client)
	}
	if st.db.analytics != nil {
		env.Natives = st.db.analytics.Natives(st.memory)
	}
}

func (q *boundQuery) free() {
	if q.tree != nil {
		q.tree.Free()
	}
}

// withFalls binds again if the window holds a message that is known to change a column.
func (b *binding) withFalls(ctx context.Context, bound *boundQuery) (*boundQuery, error) {
	if !slices.ContainsFunc(bound.tables.topics, (*table.Table).HasFalls) {
		return bound, nil
	}
	// A client has a statement described before it gives the parameters. If it had to
	// prepare again, it must now get the types that fit any window.
	if len(b.st.env.Args) > 0 && b.st.session.stale.has(b.st.sql) {
		for _, t := range bound.tables.topics {
			t.RecallFalls(func(kafka.TP, int64) bool { return true })
		}
		if fallen, err := b.attempt(ctx, nil); err == nil {
			bound.free()
			return fallen, nil
		}
		b.st.view.Forget()
		bound.free()
		var err error
		if bound, err = b.attempt(ctx, nil); err != nil {
			return bound, err
		}
	}
	if b.st.env.Describing && len(b.st.env.Args) > 0 {
		return bound, nil // its window is not known yet
	}
	taught, err := b.recallFalls(ctx, b.windows(bound))
	if err != nil || !taught {
		return bound, err
	}
	bound.free()
	return b.attempt(ctx, nil)
}

func (b *binding) recallFalls(ctx context.Context, windows []window) (taught bool, err error) {
	for _, w := range windows {
		if !w.table.HasFalls() || b.st.cfg.Share {
			continue
		}
		ranges, err := fetch.Plan(ctx, b.st.db.client, w.spec)
		if err != nil {
			return false, err
		}
		holds := func(tp kafka.TP, offset int64) bool {
			return slices.ContainsFunc(ranges, func(r fetch.Range) bool { return r.TP == tp && r.From <= offset && offset < r.To })
		}
		taught = w.table.RecallFalls(holds) || taught
	}
	return taught, nil
}

// window is what a query reads of a table, as far as the messages exist now.
type window struct {
	table *table.Table
	spec  fetch.ReadSpec
}

// windows returns those of the tables whose columns follow the data. Without a tree, no
// condition narrows them.
func (b *binding) windows(bound *boundQuery) (windows []window) {
	st := b.st
	for _, t := range bound.tables.topics {
		if !t.Learns() || t.Blank() {
			continue
		}
		bounds, key := narrow.All(), offsets.QueryKey{}
		if bound.tree != nil {
			bounds = boundsOf(bound.tree, t)
			key = st.keyOf(b.query)
		}
		spec := st.readSpec(t, bounds)
		spec.Kept = st.ownCommits(t.Config(), key)
		if st.cfg.Share {
			spec.Group, spec.Staged = "", nil
		}
		spec = new(scan.Snapshot).Confine(spec, t.Kind)
		spec.Complete, spec.Notice, spec.Window.MaxReadTime, spec.Window.IdleTimeout = false, nil, 0, 0
		windows = append(windows, window{t, spec})
	}
	return windows
}

// boundsOf returns bounds that hold all that a tree reads of a table.
func boundsOf(tree *plan.Query, t *table.Table) narrow.Bounds {
	bounds, first := narrow.Nothing(), true
	for _, use := range tree.Scans {
		switch {
		case topicTableOf(use.Table) != t:
		case first:
			bounds, first = use.Bounds, false
		default:
			bounds = bounds.Or(use.Bounds)
		}
	}
	return bounds
}
