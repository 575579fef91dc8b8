package gateway

import (
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/kafkasql/kafkasql/gateway/internal/settings"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/engine"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// longNames are the names that SHOW and RESET take in several words.
var longNames = map[string]string{
	"transaction isolation level": settings.Isolation,
	"session authorization":       settings.User,
}

func canonical(name string) string {
	if short, ok := longNames[name]; ok {
		return short
	}
	return name
}

func (c *conn) set(s *sqlparse.Set) (err error) {
	name, value, scope := canonical(s.Name), s.Value, settings.Session
	switch {
	case s.Interval:
		if value, err = hoursOf(value); err != nil {
			return err
		}
	case s.Modes != nil:
		return c.setModes(s)
	}
	if s.Local || settings.OfTransaction(name) {
		scope = settings.Local
		if !c.inBlock() && !c.script {
			c.warn("25P01", "SET LOCAL and SET TRANSACTION can only be used in transaction blocks")
		}
	}
	values := *c.settings.Load()
	switch {
	case s.Reset && scope == settings.Local:
		return sqlerr.Unsupported.New("a setting cannot be reset for one transaction").WithHint("give it a value")
	case s.Reset:
		values, err = values.Reset(name)
	default:
		values, err = values.Set(scope, name, value)
	}
	if err != nil {
		return err
	}
	if name == settings.ReadOnly && c.tx != nil && c.tx.read && isReadOnly(c.settings.Load()) && !isReadOnly(&values) {
		return sqlerr.TxState.New("transaction read-write mode must be set before any query").WithCode(activeTransaction).
			WithHint("end this transaction, and write in another")
	}
	return c.adopt(values)
}

func isReadOnly(values *settings.Values) bool {
	mode, _ := values.Get(settings.ReadOnly)
	return mode == "on"
}

// mode is the setting behind a mode of a transaction. Its value is "" unless a statement names it.
type mode struct{ name, value string }

func modesOf(modes *sqlparse.Begin) []mode {
	readOnly := ""
	switch {
	case modes.ReadOnly:
		readOnly = "on"
	case modes.ReadWrite:
		readOnly = "off"
	}
	return []mode{{settings.ReadOnly, readOnly}, {settings.Isolation, modes.Isolation}}
}

// setModes runs SET TRANSACTION or SET SESSION CHARACTERISTICS.
func (c *conn) setModes(s *sqlparse.Set) error {
	for _, mode := range modesOf(s.Modes) {
		if s.Name != "transaction" {
			mode.name = settings.DefaultOf(mode.name)
		}
		if mode.value == "" {
			continue
		}
		if err := c.set(&sqlparse.Set{Name: mode.name, Value: mode.value, Local: s.Local}); err != nil {
			return err
		}
	}
	return nil
}

// hoursOf turns the zone INTERVAL '+02:00' into hours, since the same text without
// the keyword counts in the other direction.
func hoursOf(interval string) (string, error) {
	span, err := batch.ParseSpan([]byte(interval))
	if err != nil || span.Months != 0 || span.Days != 0 {
		return "", sqlerr.InvalidArgument.New("%.40q is not an offset in hours and minutes", interval)
	}
	return strconv.FormatFloat(float64(span.Micros)/3600e6, 'f', -1, 64), nil
}

// adopt makes values the connection's settings, unless the engine refuses them.
func (c *conn) adopt(values settings.Values) error {
	old := c.settings.Load()
	if was, now := old.Properties(), values.Properties(); !slices.Equal(was, now) {
		if err := c.setProperties(now); err != nil {
			if restoring := c.setProperties(was); restoring != nil {
				c.end(restoring)
			}
			return err
		}
	}
	if name, _ := values.Get(settings.TimeZone); c.zone == nil || c.zone.String() != name {
		zone, err := values.Zone()
		if err != nil {
			return err
		}
		c.zone = zone
		c.session.SetZone(zone)
	}
	c.session.ShadowPublic(values.BeforePublic())
	c.settings.Store(&values)
	c.unreported = true
	return nil
}

func (c *conn) setProperties(properties []settings.Assignment) error {
	c.session.Reset()
	for _, p := range properties {
		set := &sqlparse.Statement{SQL: "SET " + p.Name + " = " + p.Value, Body: &sqlparse.Set{Name: p.Name, Value: p.Value}}
		result, err := c.session.Run(c.ctx, set, nil)
		if err != nil {
			return err
		}
		if err := result.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) reportSettings() {
	if !c.unreported {
		return
	}
	c.unreported = false
	for name, value := range c.settings.Load().Reported() {
		if old, ok := c.reported[name]; !ok || old != value {
			c.reported[name] = value
			c.send(&pgproto3.ParameterStatus{Name: name, Value: cString(value)})
		}
	}
}

func (c *conn) show(name string) (*engine.Result, error) {
	values, cfg := c.settings.Load(), c.session.Config()
	if name == "all" {
		var all [][]string
		for name, value := range values.All() {
			all = append(all, []string{name, value, ""})
		}
		for _, p := range config.Properties() {
			if p.PerStatement {
				value, _ := cfg.Get(p.Name)
				all = append(all, []string{p.Name, value, p.Description})
			}
		}
		return c.session.TextResult([]string{"name", "setting", "description"}, all...), nil
	}
	if p, err := config.Lookup(name); err == nil {
		if !p.PerStatement {
			return nil, sqlerr.Permission.New("%s belongs to the gateway and not to this connection", p.Name).
				WithHint("SHOW ALL lists what a connection can see")
		}
		value, err := cfg.Get(name)
		return c.session.TextResult([]string{p.Name}, []string{value}), err
	}
	name = canonical(name)
	value, err := values.Get(name)
	return c.session.TextResult([]string{settings.Spelling(name)}, []string{value}), err
}
