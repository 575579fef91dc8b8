package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka/link"
	"github.com/kafkasql/kafkasql/internal/login"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// dialError says how far a connection got.
type dialError struct {
	address     string
	inHandshake bool
	err         error
}

func (e *dialError) Error() string { return e.err.Error() }
func (e *dialError) Unwrap() error { return e.err }

// cause is the error without the address that net puts in front of it.
func (e *dialError) cause() error {
	if op, ok := errors.AsType[*net.OpError](e.err); ok && !op.Timeout() {
		return op.Err
	}
	return errors.New(e.err.Error()) // a timeout here must not pass for the caller's own
}

func newDialer(dial link.DialFunc, tlsConfig *tls.Config, timeout time.Duration) link.DialFunc {
	return func(outer context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(outer, timeout)
		defer cancel()
		failed := func(err error, inHandshake bool) error {
			if outer.Err() != nil {
				return outer.Err()
			}
			// franz-go tries the next broker only after a net.OpError.
			if _, ok := errors.AsType[*net.OpError](err); !ok {
				err = &net.OpError{Op: "dial", Net: network, Err: err}
			}
			return &dialError{address, inHandshake, err}
		}
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, failed(err, false)
		}
		if tlsConfig == nil {
			return conn, nil
		}
		host, _, _ := net.SplitHostPort(address)
		named := tlsConfig.Clone()
		if named.ServerName == "" {
			named.ServerName = host
		}
		secured := tls.Client(conn, named)
		if err := secured.HandshakeContext(ctx); err != nil {
			_ = conn.Close()
			return nil, failed(err, true)
		}
		return secured, nil
	}
}

// newTLSConfig adds the configured certificates to a copy of given. It returns
// nil when TLS is off.
func newTLSConfig(cfg *config.Config, given *tls.Config) (*tls.Config, error) {
	if given == nil && !cfg.UseSSL {
		return nil, nil
	}
	if cfg.IsSet("UseSSL") && !cfg.UseSSL {
		return nil, sqlerr.InvalidArgument.New("UseSSL is false, but Config.TLS is set").WithHint("remove one of them")
	}
	t, err := login.Brokers.TLS(cfg.Certificates, given)
	if err == nil && cfg.AuthScheme == config.AuthCertificate && t.Certificates == nil && t.GetClientCertificate == nil {
		return nil, sqlerr.InvalidArgument.New("AuthScheme=SSLCertificate needs a client certificate").WithHint("set SSLClientCert and SSLClientKey")
	}
	return t, err
}

// guardLogin returns a dialer that keeps a login without TLS on this machine,
// unless the user has allowed more. It checks the bootstrap servers at once, and
// the addresses that the cluster gives as they are dialled.
func guardLogin(dial link.DialFunc, cfg *config.Config, mechanism sasl.Mechanism, useTLS bool) (link.DialFunc, error) {
	// Kerberos is made for open networks. SCRAM is not: its exchange lets a
	// listener test guesses at the password.
	if mechanism == nil || useTLS || mechanism.Name() == "GSSAPI" {
		return dial, nil
	}
	hint := "set UseSSL=true; or allow it with UseSSL=false or security.protocol=SASL_PLAINTEXT"
	if cfg.AuthScheme == config.AuthMSKIAM {
		hint = "MSK takes IAM logins only over TLS, so set UseSSL=true or security.protocol=SASL_SSL"
	} else if cfg.LoginWithoutTLS {
		return dial, nil
	}
	for _, address := range cfg.BootstrapServers {
		if !isLoopback(address) {
			return nil, errClearLogin(address, hint)
		}
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if !isLoopback(address) {
			refusal := errClearLogin(address+", an address that the cluster gave for itself", hint)
			return nil, &dialError{address: address, err: refusal}
		}
		return dial(ctx, network, address)
	}, nil
}

func errClearLogin(broker, hint string) error {
	return sqlerr.InvalidArgument.New("TLS is off, so the login would cross the network in the clear to broker %s", broker).WithHint("%s", hint)
}

// credentialSources names whom a login asks before it turns to the broker.
var credentialSources = map[string]string{
	config.AuthKerberos: "the Kerberos KDC",
	config.AuthMSKIAM:   "the source of the AWS credentials",
	config.AuthOAuth:    "the OAuth token endpoint",
}

// watchedLogin counts the logins that wait for credentials, so that a timeout does not blame the brokers.
type watchedLogin struct {
	sasl.Mechanism
	waiting atomic.Int32
}

func (w *watchedLogin) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	w.waiting.Add(1)
	defer w.waiting.Add(-1)
	return w.Mechanism.Authenticate(ctx, address)
}

// loginRefused leaves out the broker's words, which may repeat what was sent.
func (c *Client) loginRefused() error {
	refused := sqlerr.Authentication.New
	switch cfg := c.Config; {
	case cfg.AuthScheme == config.AuthKerberos:
		return refused("SASL authentication failed: the broker rejected the Kerberos ticket for the service %q", cfg.Kerberos.Service).
			WithHint("check KerberosServiceName and the host name against the broker's principal, and this machine's clock")
	case cfg.AuthScheme == config.AuthMSKIAM:
		return refused("SASL authentication failed: the broker rejected the AWS credentials").
			WithHint("check that they are current, that their IAM policy allows kafka-cluster:Connect, and this machine's clock")
	case cfg.User == "":
		return refused("SASL authentication failed: the broker rejected the token or credentials").
			WithHint("check the OAuth client and Scope against what the broker expects")
	}
	return refused("SASL authentication failed for user %q: wrong user or password", c.Config.User).
		WithHint("check User and Password, and that the user has credentials for AuthScheme=%s", c.Config.AuthScheme)
}

// isLoopback resolves no name: the answer could differ by the time of the dial.
func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback()
	}
	return strings.EqualFold(strings.TrimSuffix(host, "."), "localhost")
}
