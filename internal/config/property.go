package config

import (
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// maxProperties sizes the record of what was given, which must copy by value.
const maxProperties = 96

// The areas whose properties a table may have.
const (
	windowArea  = "Window"
	formatsArea = "Formats"
)

// Mask stands in for a secret.
const Mask = "*****"

// Property describes one setting.
type Property struct {
	Name, Area  string
	Type        string // text, boolean, integer, duration, size, choice, list or position
	Default     string
	Values      string // the choices, separated by ", "
	Description string

	PerStatement bool // WITH and SET may change it
	Secret       bool // its value is never shown

	field
	index int
}

// Scope is where a property is being set.
type Scope uint8

// The scopes.
const (
	DSN       Scope = iota
	Statement       // WITH or SET
)

var byName, names, defaults = indexTable()

func indexTable() (map[string]*Property, []string, Config) {
	index := map[string]*Property{}
	var all []string
	var c Config
	for i, p := range table {
		p.index, p.Type, p.Values = i, p.kind, strings.Join(p.choices, ", ")
		if p.choices != nil {
			p.Default = p.choices[0]
		}
		if p.Default != "" {
			if err := p.set(&c, p.Default); err != nil {
				panic("config: the default of " + p.Name + " " + err.Error())
			}
		}
		index[strings.ToLower(p.Name)] = p
		all = append(all, p.Name)
	}
	return index, all, c
}

// Properties lists every property, in the order of the reference.
func Properties() []*Property { return slices.Clone(table) }

// Lookup finds a property by its name in any case.
func Lookup(name string) (*Property, error) {
	lower := strings.ToLower(name)
	if p := byName[lower]; p != nil {
		return p, nil
	}
	err := sqlerr.UnknownProperty.New("unknown property %.80q", name)
	if dottedName.MatchString(lower) {
		return nil, err.WithHint(`Kafka's own names go in a ConfigFile, or in quotes in ConsumerProperties or ProducerProperties: "a.b=1;c.d=2"`)
	}
	if usual := otherNames[lower]; usual != "" {
		return nil, err.WithHint("did you mean %q?", usual)
	}
	return nil, err.WithHint("sys_connection_props lists them").Suggest(name, names)
}

// IsOfWindow reports the name of a window property.
func IsOfWindow(name string) bool {
	p := byName[strings.ToLower(name)]
	return p != nil && p.Area == windowArea
}

// CheckForTable refuses a property that one table of a statement cannot have to itself.
func CheckForTable(name string) error {
	p, err := Lookup(name)
	if err != nil || p.Area == windowArea || p.Area == formatsArea {
		return err
	}
	hint := "set it in the DSN"
	if p.PerStatement {
		hint = "put it in WITH (...) after the statement that reads the table"
	}
	return sqlerr.InvalidArgument.New("%s is no window or format property, so a table or a view cannot have it", p.Name).WithHint("%s", hint)
}

// otherNames are what other drivers call our properties, too far off for a
// spelling suggestion.
var otherNames = map[string]string{
	"host": "BootstrapServers", "server": "BootstrapServers", "broker": "BootstrapServers", "brokers": "BootstrapServers",
	"username": "User", "uid": "User", "pwd": "Password", "tls": "UseSSL", "ssl": "UseSSL", "sslmode": "UseSSL",
	"group": "ConsumerGroupId", "groupid": "ConsumerGroupId", "format": "SerializationFormat",
}

// Default returns the configuration with nothing set.
func Default() Config { return defaults }

// Set changes one property. After an error c is as it was.
func (c *Config) Set(name, value string, scope Scope) error {
	p, err := Lookup(name)
	if err != nil {
		return err
	}
	if scope == Statement && !p.PerStatement {
		return sqlerr.InvalidArgument.New("%s cannot be set for a statement or a connection", p.Name).
			WithCode("55P02").WithHint("set it in the DSN")
	}
	if p.kind != textKind {
		value = strings.TrimSpace(value)
	}
	if err := p.set(c, value); err != nil {
		// A mistake in quoting can put a password into any value of a DSN.
		if p.Secret || scope == DSN && strings.ContainsAny(value, "=@") {
			return sqlerr.InvalidArgument.New("%s %v", p.Name, err)
		}
		return sqlerr.InvalidArgument.New("%s %v, not %.80q", p.Name, err, value)
	}
	c.given[p.index] = true
	return nil
}

// Get returns a property's value in a form that Set accepts, with secrets masked.
func (c *Config) Get(name string) (string, error) {
	p, err := Lookup(name)
	if err != nil {
		return "", err
	}
	value := p.get(c)
	if p.Secret && value != "" {
		return Mask, nil
	}
	return RedactValue(value), nil
}

// IsSet reports whether the user gave the property, under either of its names.
func (c *Config) IsSet(name string) bool {
	p := byName[strings.ToLower(name)]
	return p != nil && c.given[p.index]
}

// Notices tells of the settings that were accepted and have no effect.
func (c *Config) Notices() []string {
	notices := slices.Clone(c.notices)
	if c.KerberosByDefault {
		notices = append(notices, DefaultLogin)
	}
	return notices
}

// String lists what the user set, as a DSN without its secrets.
func (c Config) String() string {
	var parts []string
	for _, p := range table {
		if c.given[p.index] {
			value, _ := c.Get(p.Name)
			parts = append(parts, p.Name+"="+quote(value))
		}
	}
	return strings.Join(parts, ";")
}

// GoString keeps secrets out of %#v.
func (c Config) GoString() string { return c.String() }
