// Package settings keeps what SET has changed on a connection: PostgreSQL's
// run-time parameters, and our own properties beside them.
package settings

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Limits on what one connection can make us remember.
const (
	maxAssignments = 200
	maxLength      = 4096
)

// Scope says how long an assignment lasts. A later scope hides an earlier one.
type Scope uint8

// The scopes.
const (
	Startup Scope = iota // given at login, and what RESET goes back to
	Session
	Local // until the transaction ends
)

// Assignment gives a value to a name in lower case.
type Assignment struct {
	Name, Value string
}

// Values never changes: each method returns a new one, so a transaction can
// keep the old one to roll back to. The zero value has every default.
type Values struct{ scopes [Local + 1][]Assignment }

// For returns the values with which a user starts.
func For(user string) Values { return Values{}.with(Startup, User, user) }

// Set checks a new value of one of PostgreSQL's settings. A property's value is
// left for the engine to check.
func (v Values) Set(scope Scope, name, value string) (Values, error) {
	s, err := find(name)
	if err != nil {
		return v, err
	}
	if len(name)+len(value) > maxLength || len(v.scopes[scope]) >= maxAssignments {
		return v, sqlerr.Limit.New("a connection keeps at most %d settings of %d bytes", maxAssignments, maxLength)
	}
	if s.check == nil {
		return v, sqlerr.InvalidArgument.New("parameter %q cannot be changed", s.name).WithCode("55P02")
	}
	checked, err := s.check(value)
	if err != nil {
		return v, sqlerr.From(err, sqlerr.InvalidArgument).Prefix("invalid value for %s: ", s.name)
	}
	name = strings.ToLower(name)
	if scope == Session {
		v = v.without(Local, name)
	}
	return v.with(scope, name, checked), nil
}

// Reset takes a setting back to its value at login. The name may be "all".
func (v Values) Reset(name string) (Values, error) {
	if name == "all" {
		v.scopes[Session] = nil
		v.scopes[Local] = slices.DeleteFunc(slices.Clone(v.scopes[Local]), func(a Assignment) bool { return !OfTransaction(a.Name) })
		return v, nil
	}
	_, err := find(name)
	name = strings.ToLower(name)
	return v.without(Session, name).without(Local, name), err
}

// EndTransaction drops what SET LOCAL has set.
func (v Values) EndTransaction() Values {
	v.scopes[Local] = nil
	return v.without(Session, ReadOnly).without(Session, Isolation)
}

func (v Values) with(scope Scope, name, value string) Values {
	name, value = strings.Clone(name), strings.Clone(value) // they may be parts of a long statement
	list := slices.Clone(v.scopes[scope])
	if i := slices.IndexFunc(list, func(a Assignment) bool { return a.Name == name }); i >= 0 {
		list[i].Value = value
	} else {
		list = append(list, Assignment{name, value})
	}
	v.scopes[scope] = list
	return v
}

func (v Values) without(scope Scope, name string) Values {
	v.scopes[scope] = slices.DeleteFunc(slices.Clone(v.scopes[scope]), func(a Assignment) bool { return a.Name == name })
	return v
}

func find(name string) (setting, error) {
	if s, ok := lookup(name); ok {
		return s, nil
	}
	_, err := config.Lookup(name)
	if err == nil {
		return setting{name: name, check: anything}, nil
	}
	// PostgreSQL takes any dotted name. Here that would hide a mistake such as SET group.id.
	names := make([]string, len(table))
	for i, s := range table {
		names[i] = s.name
	}
	return setting{}, sqlerr.From(err, sqlerr.UnknownProperty).Suggest(name, names)
}

// Get returns the value of one of PostgreSQL's settings, by its name in lower case.
func (v Values) Get(name string) (string, error) {
	for _, list := range slices.Backward(v.scopes[:]) {
		for _, a := range list {
			if a.Name == name {
				return a.Value, nil
			}
		}
	}
	if OfTransaction(name) {
		return v.Get(DefaultOf(name))
	}
	s, err := find(name)
	return s.initial, err
}

// Spelling returns a setting's name as PostgreSQL writes it.
func Spelling(name string) string {
	if s, ok := lookup(name); ok {
		return s.name
	}
	return name
}

// All yields PostgreSQL's settings, as it spells them.
func (v Values) All() iter.Seq2[string, string] { return v.each(false) }

// Reported yields the settings whose changes the client must be told of.
func (v Values) Reported() iter.Seq2[string, string] { return v.each(true) }

func (v Values) each(onlyReported bool) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, s := range table {
			if s.reported || !onlyReported {
				if value, _ := v.Get(strings.ToLower(s.name)); !yield(s.name, value) {
					return
				}
			}
		}
	}
}

// Properties returns the assignments to our own properties, in the order in
// which to apply them.
func (v Values) Properties() []Assignment {
	return slices.DeleteFunc(slices.Concat(v.scopes[:]...), func(a Assignment) bool {
		_, isSetting := lookup(a.Name)
		return isSetting
	})
}

// Zone returns the connection's time zone.
func (v Values) Zone() (*time.Location, error) {
	name, _ := v.Get(TimeZone)
	return parseZone(name)
}

// BeforePublic returns the schema of topics that search_path puts before public, or "".
func (v Values) BeforePublic() string {
	path, _ := v.Get("search_path")
	for _, schema := range list(path) {
		switch schema {
		case "public":
			return ""
		case "latest", "raw":
			return schema
		}
	}
	return ""
}

// Duration returns a timeout, which is 0 for none.
func (v Values) Duration(name string) time.Duration {
	value, _ := v.Get(name)
	d, _ := parseDuration(value) // checked by Set
	return d
}

// ParseOptions reads the options parameter of a login: -c name=value and
// --name=value, where a backslash escapes the next character.
func ParseOptions(options string) ([]Assignment, error) {
	var words []string
	var word []byte
	options += " "
	for i := 0; i < len(options); i++ {
		switch c := options[i]; {
		case c == '\\' && i+2 < len(options):
			i++
			word = append(word, options[i])
		case c != ' ' && c != '\t':
			word = append(word, c)
		case len(word) > 0:
			words, word = append(words, string(word)), nil
		}
	}
	var list []Assignment
	for i := 0; i < len(words); i++ {
		word := words[i]
		if word == "-c" && i+1 < len(words) {
			i++
			word += words[i]
		}
		name, value, ok := strings.Cut(word, "=")
		if !ok || !strings.HasPrefix(name, "-c") && !strings.HasPrefix(name, "--") {
			return nil, sqlerr.Syntax.New("cannot read the connection option %.40q", name).WithHint("write -c name=value")
		}
		list = append(list, Assignment{strings.ReplaceAll(name[2:], "-", "_"), value})
	}
	return list, nil
}
