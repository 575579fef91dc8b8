package engine

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/inspect"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
	"github.com/kafkasql/kafkasql/sys"
)

// Tables lists the tables that the user can see. It samples nothing.
func (s *Session) Tables(ctx context.Context) ([]bridge.TableInfo, error) {
	return s.newStatement(&record{}).List(ctx)
}

// Columns returns the columns of a table, named as it would be in SQL.
func (s *Session) Columns(ctx context.Context, name string) ([]schema.Column, error) {
	return s.newStatement(&record{}).columnsOf(ctx, tableNamed(name))
}

func tableNamed(name string) *sqlparse.Table {
	ref := &sqlparse.Table{}
	for part := range strings.SplitSeq(name, ".") {
		ref.Parts = append(ref.Parts, sqlparse.Name{Text: part})
	}
	return ref
}

func (st *statement) columnsOf(ctx context.Context, ref *sqlparse.Table) ([]schema.Column, error) {
	if system := systemTable(ref); system != nil {
		return system.Columns, nil
	}
	if v, err := st.findView(ctx, ref, nil); v != nil || err != nil {
		return st.viewColumns(ctx, ref)
	}
	t, err := st.topicTable(ctx, ref)
	if err != nil {
		return nil, err
	}
	return t.Columns, nil
}

// systemTable returns the system table that ref names, or nil.
func systemTable(ref *sqlparse.Table) *sys.Table {
	n := len(ref.Parts)
	if ref.IsCall || n > 1 && !strings.EqualFold(ref.Parts[n-2].Text, sys.Schema) {
		return nil
	}
	return sys.Find(ref.Parts[n-1].Text)
}

// topicTable resolves a name or a call of topics().
func (st *statement) topicTable(ctx context.Context, ref *sqlparse.Table) (*table.Table, error) {
	if err := st.refuseView(ctx, ref, "name the table that it reads"); err != nil {
		return nil, err
	}
	in, err := st.scopeOf(ref, nil)
	if err != nil {
		return nil, err
	}
	return st.topicTableIn(ctx, in.view, ref)
}

func (st *statement) topicTableIn(ctx context.Context, view *table.View, ref *sqlparse.Table) (*table.Table, error) {
	if ref.IsCall {
		t, err := st.callTopics(ctx, view, ref)
		return t, at(err, ref.Parts[0].Pos)
	}
	t, err := view.Resolve(ctx, ref.Parts, st.catalogs())
	if err == nil && t.Kind == table.Decoded && st.session.shadowedBy != "" && !slices.ContainsFunc(ref.Parts[:len(ref.Parts)-1], isPublic) {
		return nil, sqlerr.UnknownTable.New("search_path starts with %s, so a table needs its schema", st.session.shadowedBy).
			WithHint("write %s.%s or public.%[2]s", st.session.shadowedBy, sqlparse.QuoteName(t.Name)).At(ref.Parts[0].Pos)
	}
	if name := ref.Parts[len(ref.Parts)-1].Text; errors.Is(err, sqlerr.UnknownTable) && strings.HasPrefix(strings.ToLower(name), "sys_") {
		var names []string
		for _, system := range sys.Tables() {
			names = append(names, system.Name)
		}
		err = sqlerr.From(err, sqlerr.UnknownTable).Suggest(name, names)
	} else if errors.Is(err, sqlerr.UnknownTable) {
		err = st.hintAtViews(ctx, ref, sqlerr.From(err, sqlerr.UnknownTable))
	}
	return t, err
}

func isPublic(part sqlparse.Name) bool { return strings.EqualFold(part.Text, "public") }

func (st *statement) callTopics(ctx context.Context, view *table.View, ref *sqlparse.Table) (*table.Table, error) {
	const usage = "write topics('a', 'b') or topics(pattern => 'orders-.*')"
	kind, known := table.Decoded, len(ref.Parts) == 1
	if len(ref.Parts) == 2 {
		kind, known = table.KindOf(ref.Parts[0].Text)
	}
	if !known {
		return nil, errNotTopics(ref)
	}
	var names []string
	choosing, _ := splitArguments(ref)
	for _, arg := range choosing {
		v, err := st.eval(arg.Value, batch.Text)
		if err != nil {
			return nil, err
		}
		isPattern := arg.Name.Text != ""
		switch {
		case v.Null && st.env.Describing:
			return st.unnamedTopics(ctx, view, ref, kind)
		case v.Null || isPattern && len(choosing) > 1:
			return nil, sqlerr.InvalidArgument.New("topics() takes names, or one pattern").WithHint(usage)
		case isPattern:
			return view.Matching(ctx, string(v.AppendText(nil)), kind)
		}
		names = append(names, topicNames(v)...)
	}
	if len(names) == 0 {
		return nil, sqlerr.InvalidArgument.New("topics() names no topic").WithHint(usage)
	}
	return view.Union(ctx, names, kind)
}

// List names the tables and samples nothing.
func (st *statement) List(ctx context.Context) ([]bridge.TableInfo, error) {
	names, err := st.view.Names(ctx)
	if err != nil {
		return nil, err
	}
	topics, err := st.view.Topics(ctx)
	if err != nil {
		return nil, err
	}
	files, err := st.view.Files()
	if err != nil {
		return nil, err
	}
	writable := st.session.level >= Write && !st.cfg.ReadOnly
	list := make([]bridge.TableInfo, len(names))
	for i, name := range names {
		list[i] = bridge.TableInfo{Schema: "public", Name: name, Writable: writable}
	}
	for _, f := range files {
		i, _ := slices.BinarySearch(names, f.Table)
		list[i].Description, list[i].Writable = f.Description, writable && f.Pattern == "" && len(f.Topics) <= 1
	}
	if list, err = st.withViews(ctx, list); err != nil {
		return nil, err
	}
	compacted := st.db.client.Compacted(ctx, topics)
	for _, topic := range topics {
		if compacted[topic] {
			list = append(list, bridge.TableInfo{Schema: "latest", Name: topic, Description: "The last message of each key."})
		}
	}
	for _, system := range sys.Tables() {
		list = append(list, bridge.TableInfo{Schema: sys.Schema, Name: system.Name, Description: system.Description})
	}
	return list, nil
}

// Columns describes tables that List named. One that cannot be read gets a
// notice and no columns.
func (st *statement) Columns(ctx context.Context, tables []bridge.TableInfo) ([][]schema.Column, error) {
	columns := make([][]schema.Column, len(tables))
	return columns, table.InParallel(ctx, len(tables), func(ctx context.Context, i int) error {
		info := tables[i]
		if system := sys.Find(info.Name); system != nil && info.Schema == sys.Schema {
			columns[i] = system.Columns
			return nil
		}
		var err error
		columns[i], err = st.listedColumns(ctx, info, len(tables) > 1)
		switch {
		case err == nil:
		case ctx.Err() != nil, errors.Is(err, sqlerr.Connection), errors.Is(err, sqlerr.Authentication):
			return err
		default:
			st.notify("the columns of %q are left out: %s", info.Name, sqlerr.From(err, sqlerr.Internal).Message)
		}
		return nil
	})
}

// listedColumns may go by an old sample if stale is set.
func (st *statement) listedColumns(ctx context.Context, info bridge.TableInfo, stale bool) ([]schema.Column, error) {
	if info.IsView {
		return st.viewColumns(ctx, exactly(info.Name))
	}
	kind, _ := table.KindOf(info.Schema)
	t, err := st.view.Named(ctx, info.Name, kind, stale)
	if err != nil {
		return nil, err
	}
	return t.Columns, nil
}

func (st *statement) planShowTables(ctx context.Context) *prepared {
	return st.planRows("SHOW", textColumns("TableName"), func(out *batch.Batch) error {
		names, err := st.view.Names(ctx)
		if err != nil {
			return err
		}
		views, err := st.withViews(ctx, nil)
		for _, v := range views {
			names = append(names, v.Name)
		}
		for _, name := range kafka.Union(names) {
			out.AppendRow(batch.OfText(name))
		}
		return err
	})
}

func (st *statement) planDescribe(ctx context.Context, d *sqlparse.Describe) (*prepared, error) {
	described, err := st.columnsOf(ctx, &d.Table)
	if err != nil {
		return nil, err
	}
	columns := append(textColumns("ColumnName", "DataTypeName"), batch.Column{Name: "IsHidden", Type: batch.Boolean})
	return st.planRows("SHOW", columns, func(out *batch.Batch) error {
		for _, c := range described {
			out.AppendRow(batch.OfText(c.Name), batch.OfText(c.Type.String()), batch.OfBool(c.Hidden))
		}
		return st.checkCurrent(ctx)
	}), nil
}

// Cluster is the cluster as the user may see it.
func (st *statement) Cluster() inspect.Cluster {
	return inspect.Cluster{
		Client: st.db.client, SeesTopic: st.session.seesTopic, SeesGroup: st.session.seesGroup, Staged: st.staged, Notice: st.notify,
	}
}

// SeesHosts reports whether the user may learn the brokers' addresses, as of BootstrapServers.
func (st *statement) SeesHosts() bool { return st.session.level == Admin }
