// Package login makes what proves who we are, to the brokers and to the schema
// registry: TLS certificates, OAuth tokens and SASL mechanisms.
package login

import (
	"context"
	"crypto/tls"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// A Peer is whom we log in to. It has the starts of its settings' names, for errors.
type Peer struct{ tlsPrefix, oauthPrefix, kafkaPrefix string }

// The peers.
var (
	Brokers  = Peer{"SSL", "", "ssl."}
	Registry = Peer{"Registry", "Registry", "schema.registry.ssl."}
)

// Failure is a failure to get credentials. It does not unwrap, because an error
// that is explained already is never tried again.
type Failure struct {
	Explained *sqlerr.Error
	MayPass   bool // another attempt may succeed
}

func (f *Failure) Error() string { return f.Explained.Message }

// Imported has the schemes that come in packages of their own, which add
// themselves. A mechanism lets go of what it holds when alive ends. It must have
// no Close method, which each of a database's franz-go clients would call.
var Imported = map[string]func(alive context.Context, cfg *config.Config) (sasl.Mechanism, error){}

// Mechanism returns the SASL mechanism of cfg's AuthScheme, or nil if that has none.
func Mechanism(alive context.Context, cfg *config.Config, tlsConfig *tls.Config) (sasl.Mechanism, error) {
	switch cfg.AuthScheme {
	case config.AuthPlain:
		return plain.Auth{User: cfg.User, Pass: cfg.Password}.AsMechanism(), nil
	case config.AuthSCRAM256:
		return scram.Auth{User: cfg.User, Pass: cfg.Password}.AsSha256Mechanism(), nil
	case config.AuthSCRAM512:
		return scram.Auth{User: cfg.User, Pass: cfg.Password}.AsSha512Mechanism(), nil
	case config.AuthOAuth:
		tokens, extensions := Brokers.Tokens(cfg.OAuth, cfg.Certificates, tlsConfig, cfg.Timeout), cfg.OAuth.Extensions
		return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
			token, err := tokens.Get(ctx)
			return oauth.Auth{Token: token, Extensions: extensions}, err
		}), nil
	case config.AuthKerberos, config.AuthMSKIAM:
		mechanism, err := imported(alive, cfg)
		if err != nil && cfg.KerberosByDefault {
			return nil, sqlerr.From(err, sqlerr.InvalidArgument).Prefix("%s: ", config.DefaultLogin)
		}
		return mechanism, err
	}
	return nil, nil
}

func imported(alive context.Context, cfg *config.Config) (sasl.Mechanism, error) {
	if newMechanism := Imported[cfg.AuthScheme]; newMechanism != nil {
		return newMechanism(alive, cfg)
	}
	name := strings.ToLower(cfg.AuthScheme)
	return nil, sqlerr.Unsupported.New("AuthScheme=%s needs the %s package", cfg.AuthScheme, name).
		WithHint(`add import _ "github.com/kafkasql/kafkasql/%s"`, name)
}
