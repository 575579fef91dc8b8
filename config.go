package kafkasql

import (
	"context"
	"crypto/tls"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/kafkasql/kafkasql/internal/config"
)

// Config is a DSN, together with what a DSN cannot hold. Printing it shows no secret.
type Config struct {
	// Properties has the DSN's values by name, in any case.
	Properties map[string]string

	// Logger receives notices, at the warning level. Without one they go to
	// slog.Default, and a notice that repeats is held back for a minute.
	Logger *slog.Logger
	// TLS turns TLS on. The SSL properties add the certificates that it lacks.
	TLS *tls.Config
	// Dialer opens the connections to brokers. TLS, if on, goes on top.
	Dialer func(ctx context.Context, network, address string) (net.Conn, error)
	// SASL replaces AuthScheme and its credentials.
	SASL sasl.Mechanism
	// Hooks are given to every franz-go client, for metrics or tracing.
	Hooks []kgo.Hook
}

// ParseDSN parses "Name=Value;Name=Value" or
// "kafka://user:password@host1:9092,host2:9092?Name=Value".
func ParseDSN(dsn string) (Config, error) {
	settings, err := config.ParseSettings(dsn)
	if err != nil {
		return Config{}, public(err)
	}
	cfg := Config{Properties: make(map[string]string, len(settings))}
	for _, s := range settings {
		cfg.Properties[s.Name] = s.Value
	}
	return cfg, nil
}

func (c Config) settings() []config.Setting {
	var settings []config.Setting
	for _, name := range slices.Sorted(maps.Keys(c.Properties)) {
		settings = append(settings, config.Setting{Name: name, Value: c.Properties[name]})
	}
	return settings
}

// String lists the properties, with secrets masked.
func (c Config) String() string {
	var pairs []string
	for _, s := range c.settings() {
		if p, err := config.Lookup(s.Name); err != nil || p.Secret {
			s.Value = "***"
		}
		pairs = append(pairs, config.Redact(s.Name+"="+config.RedactValue(s.Value)))
	}
	return strings.Join(pairs, ";")
}

// GoString keeps secrets out of %#v.
func (c Config) GoString() string { return c.String() }

// LogValue keeps secrets out of structured logs.
func (c Config) LogValue() slog.Value { return slog.StringValue(c.String()) }
