package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/internal/viewfile"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// listViews fills in the names of the lasting views. The caller holds the lock.
func (st *statement) listViews() error {
	if st.views.lasting != nil || st.cfg.Location == "" {
		return nil
	}
	names, err := viewfile.Names(st.cfg.Location)
	if err != nil {
		return err
	}
	st.views.lasting = make(map[string]*storedView, len(names))
	for _, name := range names {
		st.views.lasting[name] = nil
	}
	st.views.lowerLasting = byLowerCase(st.views.lasting)
	return nil
}

// lastingView returns a view that listViews has named. The caller holds the lock.
func (st *statement) lastingView(name string) *storedView {
	if v := st.views.lasting[name]; v != nil {
		return v
	}
	v := &storedView{name: name}
	st.views.lasting[name] = v
	if v.file, v.err = viewfile.Read(st.cfg.Location, name); v.err != nil {
		return v
	}
	parsed, err := viewfile.Parse(name, v.file, st.db.Parse)
	if v.err = err; err == nil {
		v.definition = parsed.Body.(*sqlparse.CreateView)
	}
	return v
}

// anyView returns the view that a name means, or nil, whoever may see it. within is the
// view that has the name, or nil. A lasting one knows no temporary ones.
func (st *statement) anyView(ref *sqlparse.Table, within *storedView) (*storedView, error) {
	if ref.IsCall || st.cfg.Location == "" && st.views.temporary == nil || systemTable(ref) != nil {
		return nil, nil
	}
	name, kind := table.Unqualified(ref.Parts, st.catalogs())
	if kind != table.Decoded {
		return nil, nil
	}
	st.views.mu.Lock()
	defer st.views.mu.Unlock()
	if st.views.lowerTemporary == nil {
		st.views.lowerTemporary = byLowerCase(st.views.temporary)
	}
	if found := meantBy(name, st.views.temporary, st.views.lowerTemporary); found != "" && (within == nil || within.temporary) {
		return st.views.temporary[found], nil
	}
	if err := st.listViews(); err != nil {
		return nil, err
	}
	if found := meantBy(name, st.views.lasting, st.views.lowerLasting); found != "" {
		return st.lastingView(found), nil
	}
	return nil, nil
}

// meantBy returns the key that a name means, or "".
func meantBy(name sqlparse.Name, views map[string]*storedView, lower map[string]string) string {
	if _, exact := views[name.Text]; exact {
		return name.Text
	}
	if name.Quoted {
		return ""
	}
	return lower[strings.ToLower(name.Text)]
}

func byLowerCase(views map[string]*storedView) map[string]string {
	names := make(map[string]string, len(views))
	for name := range views {
		lower := strings.ToLower(name)
		names[lower] = max(names[lower], name)
	}
	return names
}

// findView is anyView for the user. To one who may not see all its topics, a view does not exist.
func (st *statement) findView(ctx context.Context, ref *sqlparse.Table, within *storedView) (*storedView, error) {
	v, err := st.anyView(ref, within)
	switch {
	case v == nil || !st.session.restricted():
		return v, err
	case v.err != nil:
		return nil, sqlerr.File.New("the file of view %q has a mistake", v.name).WithHint("a user who may see every topic is told which")
	}
	if seen, err := st.seesView(ctx, v); !seen {
		return nil, err
	}
	return v, nil
}

func (s *Session) restricted() bool { return s.topics != nil || s.db.shown != nil }

// seesView reports that no table is hidden, in the view or in those within it. It asks the
// cluster about each table that is not among the known ones, which are sorted.
func (st *statement) seesView(ctx context.Context, v *storedView, known ...string) (bool, error) {
	// Each view is met once, so a cycle needs no care. reader has the one through which it was met.
	met, reader := []*storedView{v}, map[*storedView]*storedView{v: nil}
	for i := 0; i < len(met); i++ {
		within, seen, err := st.lookInto(ctx, met[i], known)
		if err != nil {
			return false, err
		}
		if !seen {
			for hidden := met[i]; hidden != nil; hidden = reader[hidden] {
				st.views.decide(hidden, false)
			}
			return false, nil
		}
		for _, inner := range within {
			if _, again := reader[inner]; !again {
				met, reader[inner] = append(met, inner), met[i]
			}
		}
	}
	for _, shown := range met {
		st.views.decide(shown, true)
	}
	return true, nil
}

// lookInto reports that a view's own tables are not hidden, and returns the views that
// remain to be looked into. There are none once the view is decided.
func (st *statement) lookInto(ctx context.Context, v *storedView, known []string) (within []*storedView, seen bool, err error) {
	if seen, decided := st.views.decision(v); decided {
		return nil, seen, nil
	}
	if v.err != nil {
		return nil, !st.session.restricted(), nil
	}
	for _, ref := range v.definition.Query.Tables() {
		inner, err := st.anyView(ref, v)
		if err != nil {
			return nil, false, err
		}
		if inner != nil {
			within = append(within, inner)
		} else if seen, err := st.seesTable(ctx, ref, known); !seen {
			return nil, false, err
		}
	}
	return within, true, nil
}

// seesTable reports that a view's table is not hidden from the user. It samples nothing.
func (st *statement) seesTable(ctx context.Context, ref *sqlparse.Table, known []string) (bool, error) {
	if ref.IsCall {
		return st.seesArguments(ctx, ref)
	}
	if systemTable(ref) != nil || inPostgresCatalog(ref) {
		return true, nil
	}
	name, _ := table.Unqualified(ref.Parts, st.catalogs())
	if _, listed := slices.BinarySearch(known, name.Text); listed {
		return true, nil
	}
	_, err := st.view.Find(ctx, ref.Parts, st.catalogs())
	switch {
	case errors.Is(err, sqlerr.Permission):
		return false, nil
	case errors.Is(err, sqlerr.UnknownTable):
		return !st.session.restricted(), nil
	}
	return err == nil, err
}

// seesArguments reports that a call of topics() names no hidden topic. A pattern gives each
// user their own topics, so it must match one.
func (st *statement) seesArguments(ctx context.Context, ref *sqlparse.Table) (bool, error) {
	if !st.session.restricted() {
		return true, nil
	}
	choosing, _ := splitArguments(ref)
	for _, arg := range choosing {
		v, err := st.eval(arg.Value, batch.Text)
		if err != nil {
			return false, nil //nolint:nilerr // like any view with a mistake, it is hidden
		}
		if arg.Name.Text != "" {
			return st.seesMatch(ctx, string(v.AppendText(nil)))
		}
		if slices.ContainsFunc(topicNames(v), func(name string) bool { return !st.session.seesTopic(name) }) {
			return false, nil
		}
	}
	return true, nil
}

func (st *statement) seesMatch(ctx context.Context, pattern string) (bool, error) {
	re, malformed := table.WholeName(pattern)
	topics, err := st.view.Topics(ctx)
	return malformed == nil && slices.ContainsFunc(topics, re.MatchString), err
}

// visibleViews returns the views that the user can see, the temporary ones first.
func (st *statement) visibleViews(ctx context.Context) (visible []*storedView, err error) {
	st.views.mu.Lock()
	all := slices.Collect(maps.Values(st.views.temporary))
	err = st.listViews()
	for _, name := range slices.Sorted(maps.Keys(st.views.lasting)) {
		all = append(all, st.lastingView(name))
	}
	st.views.mu.Unlock()
	if err != nil || all == nil {
		return nil, err
	}
	tables, err := st.view.Names(ctx)
	if err != nil {
		return nil, err
	}
	for _, v := range all {
		seen, err := st.seesView(ctx, v, tables...)
		if err != nil {
			return nil, err
		}
		if seen {
			visible = append(visible, v)
		}
	}
	return visible, nil
}

// withViews adds the views to the tables of public, in order of name. A view hides a table of its name.
func (st *statement) withViews(ctx context.Context, tables []bridge.TableInfo) ([]bridge.TableInfo, error) {
	views, err := st.visibleViews(ctx)
	if err != nil || views == nil {
		return tables, err
	}
	var all []bridge.TableInfo
	for _, v := range views {
		info := bridge.TableInfo{Schema: "public", Name: v.name, IsView: true}
		if v.err == nil {
			info.Query = v.definition.QueryText
		}
		all = append(all, info)
	}
	all = append(all, tables...)
	slices.SortStableFunc(all, func(a, b bridge.TableInfo) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(all, func(a, b bridge.TableInfo) bool { return a.Name == b.Name }), nil
}

// hintAtViews adds to the error for an unknown table the view that may have been meant.
func (st *statement) hintAtViews(ctx context.Context, ref *sqlparse.Table, unknown *sqlerr.Error) error {
	views, _ := st.visibleViews(ctx) // without them the error is as good
	name, kind := table.Unqualified(ref.Parts, st.catalogs())
	var names []string
	for _, v := range views {
		switch {
		case v.name != name.Folded():
			names = append(names, v.name)
		case kind != table.Decoded:
			return unknown.WithHint("%q is a view, and raw and latest have only topics", v.name)
		case v.temporary:
			return unknown.WithHint("%q is a temporary view, which a lasting one cannot read", v.name)
		}
	}
	if strings.HasSuffix(unknown.Hint, "?") {
		return unknown
	}
	return unknown.Suggest(name.Text, names)
}

const wrongKindCode = "42809"

// refuseView is for a statement that takes only a table.
func (st *statement) refuseView(ctx context.Context, ref *sqlparse.Table, hint string) error {
	v, err := st.findView(ctx, ref, nil)
	if v == nil {
		return err
	}
	return sqlerr.Unsupported.New("%q is a view, and not a table", v.name).WithCode(wrongKindCode).At(ref.Parts[0].Pos).WithHint("%s", hint)
}
