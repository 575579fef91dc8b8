package config

import (
	"cmp"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Build returns the configuration that settings describe. Of two with one name
// the later counts, and any of them overrides the ConfigFile.
func Build(settings []Setting) (Config, error) {
	named := Default()
	for _, s := range settings {
		if err := named.Set(s.Name, s.Value, DSN); err != nil {
			return Config{}, err
		}
	}
	c := Default()
	if err := c.applyFile(named.ConfigFile); err != nil {
		return Config{}, err
	}
	for _, name := range []string{"ConsumerProperties", "ProducerProperties"} {
		if err := c.applyList(name, &named); err != nil {
			return Config{}, err
		}
	}
	for _, s := range settings {
		if err := c.Set(s.Name, s.Value, DSN); err != nil {
			return Config{}, err
		}
	}
	c.implyLogin()
	c.implyRegistryLogin()
	// security.protocol=PLAINTEXT turns TLS off too, but it expects no login.
	c.LoginWithoutTLS = !c.UseSSL && (named.IsSet("UseSSL") || c.needsLogin)
	if err := c.Validate(); err != nil {
		return Config{}, err
	}
	return c, nil
}

// Validate reports settings that contradict each other.
func (c *Config) Validate() error {
	bad := sqlerr.InvalidArgument.New
	if err := cmp.Or(c.validateLogin(), c.validateRegistryLogin()); err != nil {
		return err
	}
	switch {
	case c.Transactional && c.Acks != -1:
		return bad("ProducerMode=Transactional needs Acks=All").WithHint("remove Acks")
	case c.CsvDelimiter != 0 && (c.CsvDelimiter == c.CsvQuote || c.CsvDelimiter == '"' && c.CsvQuote == 0):
		return bad("CsvDelimiter and CsvQuote are the same character").WithHint("change one of them")
	case c.StartFrom.Kind == c.EndAt.Kind && c.EndAt.Kind != Unset && c.EndAt.N < c.StartFrom.N:
		return bad("EndAt (%v) is before StartFrom (%v)", c.EndAt, c.StartFrom).WithHint("swap them")
	case c.HeartbeatInterval > 0 && c.SessionTimeout > 0 && c.HeartbeatInterval >= c.SessionTimeout:
		return bad("heartbeat.interval.ms is not below session.timeout.ms").WithHint("make it a third of the session timeout or less")
	case c.Singleton && c.Partitions != nil:
		return bad("Singleton needs to join the group, and a read with Partitions does not").WithHint("remove one of them")
	case c.Share:
		return c.validateShare()
	}
	return nil
}

// ValidateRead is Validate for a statement that reads a topic, by which time
// WITH has had its chance to name the group.
func (c *Config) ValidateRead() error {
	switch {
	case c.ConsumerGroupID == "" && c.Share:
		return sqlerr.InvalidArgument.New("GroupType=Share needs the name of a group").WithHint("set ConsumerGroupId")
	case c.ConsumerGroupID == "" && c.Singleton:
		return sqlerr.InvalidArgument.New("Singleton needs the name of a group").WithHint("set ConsumerGroupId")
	}
	return c.Validate()
}

func (c *Config) validateShare() error {
	const seek = "move the group with CALL SeekOffset"
	for _, r := range []struct {
		name  string
		given bool
		hint  string
	}{
		{"StartFrom", c.StartFrom.Kind != Unset, seek},
		{"OffsetResetStrategy", c.IsSet("OffsetResetStrategy"), seek},
		{"EndAt", c.EndAt.Kind != Unset, "end the read with LIMIT, ReadDuration or IdleTimeout"},
		{"Partitions", c.Partitions != nil, "remove it: the broker chooses the partitions"},
		{"AutoCommit", c.AutoCommit, "use AcknowledgementMode=Implicit"},
		{"Singleton", c.Singleton, "use GroupType=Consumer"},
	} {
		if r.given {
			return sqlerr.InvalidArgument.New("%s has no meaning with GroupType=Share", r.name).WithHint("%s", r.hint)
		}
	}
	return nil
}
