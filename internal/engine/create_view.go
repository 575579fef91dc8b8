package engine

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/viewfile"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// maxTemporaryBytes bounds the syntax trees that a connection keeps.
const maxTemporaryBytes = 16 << 20

const viewsFile = "the view's file"

func (st *statement) createView(ctx context.Context, create *sqlparse.CreateView) error {
	if !create.Temporary {
		if err := st.allowLasting(create.Command(), viewsFile); err != nil {
			return err
		}
	}
	name, err := st.newName(&create.Table)
	if err != nil {
		return err
	}
	if err := viewfile.CheckName(name); err != nil {
		return at(err, create.Table.Parts[0].Pos)
	}
	old, err := st.replacedView(ctx, create, name)
	if err == nil {
		v := &storedView{name: name, temporary: create.Temporary, file: viewfile.Format(name, create), size: st.env.SyntaxBytes, definition: create}
		if err = st.checkView(ctx, v); st.mayHaveOldColumns(ctx, err) {
			err = st.checkView(ctx, v)
		}
		if err == nil {
			err = st.changeView(old, v)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		err = errDuplicate("view", name, &create.Table)
	}
	if isDuplicate(err) && create.IfNotExists {
		st.notify("%q exists already, so nothing was created", name)
		return nil
	}
	return err
}

// replacedView returns the view that a new one replaces, or nil. It refuses a name that is
// taken in any case of letters, since the view would hide what has it.
func (st *statement) replacedView(ctx context.Context, create *sqlparse.CreateView, name string) (*storedView, error) {
	inAnyCase := &sqlparse.Table{Parts: []sqlparse.Name{{Text: name, Pos: create.Table.Parts[0].Pos}}}
	old, err := st.anyView(inAnyCase, nil)
	if err != nil {
		return nil, err
	}
	if old == nil {
		return nil, st.checkHidesNothing(ctx, create, inAnyCase)
	}
	if !create.Replaces || old.name != name || old.temporary != create.Temporary {
		return nil, errDuplicate("view", old.name, &create.Table)
	}
	seen, err := st.seesView(ctx, old)
	if !seen && err == nil && st.session.restricted() {
		err = sqlerr.Permission.New("view %q reads topics outside those that this connection may use", name)
	}
	return old, err
}

// checkHidesNothing refuses a new view that has a table's name. A lasting one would hide the
// table from everybody, so the tables count that its maker does not see, and those to come.
func (st *statement) checkHidesNothing(ctx context.Context, create *sqlparse.CreateView, ref *sqlparse.Table) error {
	name, tables := ref.Parts[0].Text, st.view
	if !create.Temporary {
		if !st.session.topics.allow(name) {
			return sqlerr.Permission.New("the name %q is outside the topics that this connection may use", name).At(ref.Parts[0].Pos).
				WithHint("a lasting view is named as the user's topics are; CREATE TEMP VIEW takes any name")
		}
		tables = st.db.catalog.View(&st.cfg, func(string) bool { return true })
	}
	taken, err := st.existingTable(ctx, tables, ref)
	if taken != "" {
		return errDuplicate("table", name, &create.Table)
	}
	return err
}

// checkView binds a view as if it were in place.
func (st *statement) checkView(ctx context.Context, v *storedView) error {
	if _, err := st.scopeWith(v.definition.With); err != nil {
		return err
	}
	st.views.seen = map[*storedView]bool{v: true}
	if v.temporary {
		st.views.temporary = withView(st.views.temporary, v.name, v)
	} else {
		st.views.lasting[v.name] = v
	}
	star := []sqlparse.Item{{Expr: &sqlparse.Star{}}}
	from := &sqlparse.From{Table: exactly(v.name)}
	st.views.checked = v
	bound, err := st.bindQuery(ctx, &sqlparse.Query{Select: &sqlparse.Select{Items: star, From: []*sqlparse.From{from}}}, nil)
	if err != nil {
		return err
	}
	defer bound.free()
	named := map[string]bool{}
	for _, c := range bound.tree.Columns {
		if named[c.Name] {
			return sqlerr.Syntax.New("the view would have two columns named %q", c.Name).WithCode("42701").At(v.definition.Query.Pos).
				WithHint("list the columns, or rename one with AS")
		}
		named[c.Name] = true
	}
	return nil
}

// withView returns a copy of views with v, or for nil without the name.
func withView(views map[string]*storedView, name string, v *storedView) map[string]*storedView {
	changed := map[string]*storedView{}
	maps.Copy(changed, views)
	changed[name] = v
	if v == nil {
		delete(changed, name)
	}
	return changed
}

// changeView puts v in place of old. One of them may be nil.
func (st *statement) changeView(old, v *storedView) error {
	s, either := st.session, v
	if v == nil {
		either = old
	}
	if either.temporary {
		after, size := withView(s.temporaryViews, either.name, v), int64(0)
		for _, kept := range after {
			size += kept.size
		}
		if size > maxTemporaryBytes {
			return sqlerr.Limit.New("the temporary views of a connection may take at most %d MiB", maxTemporaryBytes>>20).WithHint("drop some")
		}
		s.setTemporaryViews(after)
		return nil
	}
	location := st.cfg.Location
	if err := putFile(location, either.name, v, old != nil || v.definition.Replaces); err != nil {
		return err
	}
	s.onRollback(func(context.Context) error { return restoreFile(location, either.name, old, v) })
	return nil
}

// putFile removes the file for a view that is nil.
func putFile(location, name string, v *storedView, replaces bool) error {
	if v == nil {
		return viewfile.Remove(location, name)
	}
	return viewfile.Write(location, name, v.file, replaces)
}

// restoreFile takes back a change, unless another has come since.
func restoreFile(location, name string, old, v *storedView) error {
	now, err := viewfile.Read(location, name)
	if v == nil && !errors.Is(err, fs.ErrNotExist) || v != nil && now != v.file {
		return sqlerr.TxState.New("view %q has been changed since, so the rollback leaves it alone", name)
	}
	return putFile(location, name, old, v != nil)
}

func (st *statement) dropViews(ctx context.Context, drop *sqlparse.DropView) error {
	var doomed []*storedView
	for _, ref := range drop.Tables {
		v, err := st.findView(ctx, &ref, nil)
		if v == nil && err == nil {
			err = st.missingView(ctx, &ref, drop.IfExists)
		}
		if err != nil {
			return err
		}
		if v != nil && !slices.Contains(doomed, v) {
			doomed = append(doomed, v)
		}
	}
	doomed, err := st.withReaders(ctx, doomed, drop.Cascade)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(doomed, func(v *storedView) bool { return !v.temporary }) {
		if err := st.allowLasting(drop.Command(), viewsFile); err != nil {
			return err
		}
	}
	for _, v := range slices.Backward(doomed) {
		if err := st.changeView(v, nil); err != nil {
			return err
		}
	}
	return nil
}

func (st *statement) missingView(ctx context.Context, ref *sqlparse.Table, mayLack bool) error {
	name, err := st.existingTable(ctx, st.view, ref)
	switch {
	case name != "":
		return sqlerr.Unsupported.New("%q is a table, and not a view", name).WithCode(wrongKindCode).At(ref.Parts[0].Pos).
			WithHint("only CALL DeleteTopic deletes a topic")
	case err != nil || mayLack:
		return err
	}
	return sqlerr.UnknownTable.New("there is no view %q", ref.Parts[len(ref.Parts)-1].Text).At(ref.Parts[0].Pos).WithHint("sys_tables lists them")
}

// withReaders adds the views that read the doomed ones, or without cascade refuses if there are any.
func (st *statement) withReaders(ctx context.Context, doomed []*storedView, cascade bool) ([]*storedView, error) {
	if doomed == nil {
		return nil, nil
	}
	all, err := st.visibleViews(ctx)
	if err != nil {
		return nil, err
	}
	readers := map[*storedView][]*storedView{}
	for _, v := range all {
		if v.err != nil {
			continue
		}
		for _, ref := range v.definition.Query.Tables() {
			read, _ := st.anyView(ref, v) // Location has been listed
			readers[read] = append(readers[read], v)
		}
	}
	named := len(doomed)
	var others []string
	for i := 0; i < len(doomed); i++ {
		for _, v := range readers[doomed[i]] {
			if !slices.Contains(doomed, v) {
				doomed, others = append(doomed, v), append(others, sqlparse.QuoteName(v.name))
			}
		}
	}
	switch {
	case len(doomed) == named:
	case cascade:
		st.notify("the views that read it are dropped too: %s", strings.Join(others, ", "))
	default:
		return nil, sqlerr.InvalidArgument.New("other views read it: %s", strings.Join(others, ", ")).WithCode("2BP01").
			WithHint("drop them first, or add CASCADE")
	}
	return doomed, nil
}
