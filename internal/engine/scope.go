package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// scope is the properties under which some of a statement's tables are opened and read:
// the statement's, with those of a view or of a call of topics() on top.
type scope struct {
	cfg  *config.Config
	view *table.View
	// key is "" for the statement's own, and the same for scopes that read alike.
	key string
	// ownStart says that its tables start where their properties say, whatever the statement's.
	ownStart bool
	// properties are those on top of the statement's.
	properties []sqlparse.Argument
}

// giver returns what gives the scope a property, or nil if it has the statement's.
func (s scope) giver(name string) *sqlparse.Argument {
	for _, p := range slices.Backward(s.properties) {
		if strings.EqualFold(p.Name.Text, name) {
			return &p
		}
	}
	return nil
}

// scopeWith returns the scope of some window and format properties. Of two with one
// name, the later counts.
func (st *statement) scopeWith(properties []sqlparse.Argument) (scope, error) {
	if len(properties) == 0 {
		return scope{cfg: &st.cfg, view: st.view}, nil
	}
	for _, p := range properties {
		if err := config.CheckForTable(p.Name.Text); err != nil {
			return scope{}, at(err, p.Name.Pos)
		}
	}
	cfg := st.cfg
	if err := st.apply(&cfg, properties); err != nil {
		return scope{}, err
	}
	if st.listening() {
		if err := st.consumer.adjust(&cfg); err != nil {
			return scope{}, err
		}
	}
	s := scope{cfg: &cfg, view: st.view.With(&cfg), properties: properties}
	s.ownStart = s.giver("StartFrom") != nil && cfg.StartFrom.Kind != config.Unset
	s.key = fmt.Sprintf("%#v %#v %t", cfg.Window, cfg.Format, s.ownStart)
	return s, cfg.Validate()
}

// splitArguments parts the arguments of topics() that choose topics from its properties.
func splitArguments(ref *sqlparse.Table) (choosing, properties []sqlparse.Argument) {
	for _, arg := range ref.Args {
		if arg.Name.Text == "" || strings.EqualFold(arg.Name.Text, "pattern") {
			choosing = append(choosing, arg)
		} else {
			properties = append(properties, arg)
		}
	}
	return choosing, properties
}

// scopeOf returns the scope of a table that stands in views with the given properties,
// the outermost view's first.
func (st *statement) scopeOf(ref *sqlparse.Table, inherited []sqlparse.Argument) (scope, error) {
	if name := ref.Parts[len(ref.Parts)-1]; ref.IsCall && !strings.EqualFold(name.Text, "topics") {
		return scope{}, errNotTopics(ref)
	}
	_, own := splitArguments(ref)
	return st.scopeWith(slices.Concat(inherited, own))
}

func errNotTopics(ref *sqlparse.Table) error {
	return sqlerr.Unsupported.New("function %s takes no named arguments", ref.Parts[len(ref.Parts)-1].Text).At(ref.Parts[0].Pos)
}

func isLive(cfg *config.Config) bool { return cfg.ReadDuration > 0 || cfg.Share }
