package config

import (
	"net/url"
	"slices"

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
	c.imply()
	// security.protocol=PLAINTEXT turns TLS off too, but it expects no login.
	c.LoginWithoutTLS = !c.UseSSL && (named.IsSet("UseSSL") || c.needsLogin)
	if err := c.Validate(); err != nil {
		return Config{}, err
	}
	return c, nil
}

// imply fills in what other settings leave no doubt about.
func (c *Config) imply() {
	if !c.IsSet("AuthScheme") {
		switch {
		case c.User != "":
			c.AuthScheme = AuthPlain
		case c.OAuthClientID != "":
			c.AuthScheme = AuthOAuth
		}
	}
	if !c.IsSet("UseSSL") {
		c.UseSSL = c.needsTLS()
	}
	// The addresses of a list keep their logins, which may differ.
	if u, err := url.Parse(c.RegistryURL); err == nil && u.User != nil && len(splitURLs(c.RegistryURL)) == 1 {
		if c.RegistryUser == "" {
			c.RegistryUser = u.User.Username()
			c.RegistryPassword, _ = u.User.Password()
		}
		u.User = nil
		c.RegistryURL = u.String()
	}
}

func (c *Config) needsTLS() bool {
	return c.SSLServerCert != "" || c.SSLClientCert != "" || c.AuthScheme == AuthCertificate
}

// Validate reports settings that contradict each other.
func (c *Config) Validate() error {
	bad := sqlerr.InvalidArgument.New
	if err := c.validateSecurity(); err != nil {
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

func (c *Config) validateSecurity() error {
	bad := sqlerr.InvalidArgument.New
	byPassword := slices.Contains([]string{AuthPlain, AuthSCRAM256, AuthSCRAM512}, c.AuthScheme)
	switch {
	case !c.UseSSL && c.needsTLS():
		return bad("UseSSL is false, but a certificate is in use").WithHint("set UseSSL=true, or remove the certificate settings")
	case c.SSLClientKey != "" && c.SSLClientCert == "":
		return bad("SSLClientKey is set without its certificate").WithHint("set SSLClientCert")
	case byPassword && (c.User == "" || c.Password == ""):
		return bad("AuthScheme=%s needs both User and Password", c.AuthScheme).WithHint("set them")
	case !byPassword && (c.User != "" || c.Password != ""):
		return bad("AuthScheme=%s uses neither User nor Password", c.AuthScheme).
			WithHint("set User, Password and an AuthScheme of Plain, SCRAM or SCRAM-SHA-512")
	case c.needsLogin && !c.IsSet("AuthScheme") && c.AuthScheme == AuthNone:
		return bad("security.protocol asks for SASL, and there is no login").
			WithHint("add sasl.jaas.config, or User and Password; a program that passes Config.SASL sets AuthScheme=None")
	case c.AuthScheme == AuthOAuth && (c.OAuthClientID == "" || c.OAuthClientSecret == "" || c.OAuthAccessTokenURL == ""):
		return bad("AuthScheme=OAuth needs OAuthClientId, OAuthClientSecret and OAuthAccessTokenURL").WithHint("set all three")
	case c.AuthScheme != AuthOAuth && c.OAuthClientID+c.OAuthClientSecret+c.OAuthAccessTokenURL != "":
		return bad("AuthScheme=%s does not use the OAuth settings", c.AuthScheme).WithHint("set AuthScheme=OAuth, or remove them")
	case c.RegistryToken != "" && c.RegistryUser != "":
		return bad("RegistryToken and RegistryUser are both set").WithHint("keep the one that the registry expects")
	case c.RegistryPassword != "" && c.RegistryUser == "":
		return bad("RegistryPassword is set without its user").WithHint("set RegistryUser")
	}
	return nil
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
