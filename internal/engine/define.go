package engine

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/pgcatalog"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/sqlparse"
	"github.com/kafkasql/kafkasql/sys"
)

func (st *statement) planDefinition(ctx context.Context, d sqlparse.Definition) (*prepared, error) {
	switch d := d.(type) {
	case *sqlparse.CreateTable:
		return st.planCreateTable(ctx, d)
	case *sqlparse.CreateView:
		return st.planAction(d.Command(), func(ctx context.Context) error { return st.createView(ctx, d) }), nil
	case *sqlparse.DropView:
		return st.planAction(d.Command(), func(ctx context.Context) error { return st.dropViews(ctx, d) }), nil
	case *sqlparse.CreateIndex:
		return st.planAction(d.Command(), func(ctx context.Context) error { return st.createIndex(ctx, d) }), nil
	case *sqlparse.DropTable:
		return st.planAction(d.Command(), func(ctx context.Context) error { return st.dropTables(ctx, d) }), nil
	}
	return nil, sqlerr.Internal.New("no plan for %s", d.Command())
}

// allowLasting refuses a statement that may not, or cannot, keep its file in Location.
func (st *statement) allowLasting(command, file string) error {
	if err := st.session.allow(Admin, command); err != nil {
		return err
	}
	if st.cfg.Location == "" {
		return sqlerr.InvalidArgument.New("%s needs Location, the folder for %s", command, file).WithHint("set Location in the DSN")
	}
	return nil
}

// catalogs returns the names that may stand before a schema.
func (st *statement) catalogs() []string {
	if client := st.session.client; client != nil {
		return []string{sys.Catalog, client.Database}
	}
	return []string{sys.Catalog}
}

// newName returns the name that a new table or view gets.
func (st *statement) newName(ref *sqlparse.Table) (string, error) {
	name, kind := table.Unqualified(ref.Parts, st.catalogs())
	first := strings.ToLower(ref.Parts[0].Text)
	inOtherSchema := len(ref.Parts) > 1 && slices.Contains([]string{sys.Schema, "pg_temp"}, first)
	switch {
	case kind != table.Decoded || inOtherSchema || len(ref.Parts) > 1 && inPostgresCatalog(ref):
		return "", sqlerr.InvalidArgument.New("only the schema public takes new tables and views").WithCode("3F000").At(name.Pos).
			WithHint("leave the schema out")
	case sys.Find(name.Text) != nil || pgcatalog.Has(name.Folded()):
		return "", sqlerr.InvalidArgument.New("the name %q is kept for system tables", name.Text).WithCode("42939").At(name.Pos)
	}
	return name.Folded(), nil
}

func inPostgresCatalog(ref *sqlparse.Table) bool {
	first := ref.Parts[0].Folded()
	if len(ref.Parts) == 1 {
		return pgcatalog.Has(first)
	}
	return len(ref.Parts) == 2 && (first == "pg_catalog" || first == "information_schema")
}

// existingTable returns the name of the table that ref means, or "".
func (st *statement) existingTable(ctx context.Context, view *table.View, ref *sqlparse.Table) (string, error) {
	name, err := view.Find(ctx, ref.Parts, st.catalogs())
	// A broker with ACLs denies also the names that do not exist.
	if errors.Is(err, sqlerr.UnknownTable) || errors.Is(err, sqlerr.Permission) {
		return "", nil
	}
	return name, err
}

const duplicateCode = "42P07"

func errDuplicate(what, name string, ref *sqlparse.Table) *sqlerr.Error {
	return sqlerr.InvalidArgument.New("%s %q already exists", what, name).WithCode(duplicateCode).At(ref.Parts[0].Pos)
}

func isDuplicate(err error) bool {
	e, ours := errors.AsType[*sqlerr.Error](err)
	return ours && e.Code == duplicateCode
}

// createIndex accepts what pandas sends after CREATE TABLE. An index changes no answer.
func (st *statement) createIndex(ctx context.Context, index *sqlparse.CreateIndex) error {
	if _, err := st.view.Find(ctx, index.Table.Parts, st.catalogs()); err != nil {
		return err
	}
	st.notify("a topic has no indexes, so none was made")
	return nil
}

// dropTables succeeds only where there is nothing to drop.
func (st *statement) dropTables(ctx context.Context, drop *sqlparse.DropTable) error {
	for _, ref := range drop.Tables {
		if systemTable(&ref) != nil {
			return sqlerr.Unsupported.New("a system table cannot be dropped").At(ref.Parts[0].Pos)
		}
		if err := st.refuseView(ctx, &ref, "use DROP VIEW"); err != nil {
			return err
		}
		name, err := st.view.Find(ctx, ref.Parts, st.catalogs())
		switch {
		case err == nil:
			// In the message, since many drivers show no hint.
			return sqlerr.Unsupported.New("DROP TABLE is refused, since the messages of %q would be lost: only CALL DeleteTopic deletes a topic", name).
				At(ref.Parts[0].Pos).WithHint("append to the table, write to a new one, or CALL DeleteTopic('%s')", name)
		case !errors.Is(err, sqlerr.UnknownTable):
			return err
		case !drop.IfExists:
			return sqlerr.From(err, sqlerr.UnknownTable).WithHint("and DROP TABLE is refused for one that exists: only CALL DeleteTopic deletes a topic")
		}
	}
	return nil
}

// deleteTable deletes a topic, and the schema file that CREATE TABLE wrote for it.
func (st *statement) deleteTable(ctx context.Context, topic string) error {
	defer st.db.catalog.Forget(topic)
	defer st.db.cache.Clear(func(name string) bool { return name == topic })
	if err := st.db.client.DeleteTopic(ctx, topic); err != nil {
		return err
	}
	return schema.RemoveWithTopic(st.cfg.Location, topic)
}

// undoDefinitions takes back what a transaction has created and dropped, the latest first.
func (s *Session) undoDefinitions(ctx context.Context, tx *transaction) {
	for _, undo := range slices.Backward(tx.undo) {
		if err := undo(context.WithoutCancel(ctx)); err != nil {
			s.warn(err.Error())
		}
	}
}
