package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka/link"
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

func newMechanism(cfg *config.Config, tlsConfig *tls.Config) sasl.Mechanism {
	switch cfg.AuthScheme {
	case config.AuthPlain:
		return plain.Auth{User: cfg.User, Pass: cfg.Password}.AsMechanism()
	case config.AuthSCRAM256:
		return scram.Auth{User: cfg.User, Pass: cfg.Password}.AsSha256Mechanism()
	case config.AuthSCRAM512:
		return scram.Auth{User: cfg.User, Pass: cfg.Password}.AsSha512Mechanism()
	case config.AuthOAuth:
		return oauth.Oauth(newTokenSource(cfg, tlsConfig).auth)
	}
	return nil
}

// tokenSource gets OAuth tokens by the client credentials grant, and keeps one
// for all connections while it lasts.
type tokenSource struct {
	grant      clientcredentials.Config
	http       *http.Client
	extensions map[string]string

	mu    sync.Mutex
	token string
	renew time.Time
}

func newTokenSource(cfg *config.Config, tlsConfig *tls.Config) *tokenSource {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if tlsConfig != nil {
		transport.TLSClientConfig = &tls.Config{RootCAs: systemRootsAnd(cfg), Certificates: tlsConfig.Certificates}
	}
	return &tokenSource{
		grant: clientcredentials.Config{
			ClientID: cfg.OAuthClientID, ClientSecret: cfg.OAuthClientSecret,
			TokenURL: cfg.OAuthAccessTokenURL, Scopes: strings.Fields(cfg.Scope),
		},
		http: &http.Client{
			Transport: transport, Timeout: cfg.Timeout,
			// A redirect would carry the secret to a host that the user did not name.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		extensions: cfg.OAuthExtensions,
	}
}

func (s *tokenSource) auth(ctx context.Context) (oauth.Auth, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := time.Now(); !now.Before(s.renew) {
		token, err := s.grant.Token(context.WithValue(ctx, oauth2.HTTPClient, s.http))
		if err != nil {
			return oauth.Auth{}, newTokenError(s.grant.TokenURL, err)
		}
		// A broker ends the session when its token expires, so none is used late in life.
		life := time.Minute
		if !token.Expiry.IsZero() {
			life = token.Expiry.Sub(now)
		}
		s.token, s.renew = token.AccessToken, now.Add(life/5*4)
	}
	return oauth.Auth{Token: s.token, Extensions: s.extensions}, nil
}

// tokenError holds nothing of the endpoint's reply but its status and error
// code, as the rest may repeat the secret.
type tokenError struct {
	endpoint, reason string
	refused          bool
}

var oauthErrorCodes = map[string]bool{
	"invalid_request": true, "invalid_client": true, "invalid_grant": true, "invalid_scope": true,
	"unauthorized_client": true, "unsupported_grant_type": true, "access_denied": true,
}

func newTokenError(endpoint string, err error) *tokenError {
	e := &tokenError{endpoint: config.Redact(endpoint), reason: "its reply holds no token", refused: true}
	if reply, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		status := reply.Response.StatusCode
		e.reason, e.refused = fmt.Sprint("HTTP status ", status), status < 500 && status != http.StatusTooManyRequests
		if oauthErrorCodes[reply.ErrorCode] {
			e.reason += ", " + reply.ErrorCode
		}
	} else if request, ok := errors.AsType[*url.Error](err); ok {
		e.reason, e.refused = request.Err.Error(), false
	}
	return e
}

func (e *tokenError) Error() string {
	return fmt.Sprintf("no OAuth token from %s: %s", e.endpoint, e.reason)
}

func (e *tokenError) explain() error {
	if e.refused {
		return sqlerr.Authentication.New("%v", e).WithHint("check OAuthClientId, OAuthClientSecret, Scope and OAuthAccessTokenURL")
	}
	return sqlerr.Connection.New("%v", e).WithHint("check OAuthAccessTokenURL")
}

// guardLogin returns a dialer that keeps a login without TLS on this machine,
// unless the user has allowed more. It checks the bootstrap servers at once, and
// the addresses that the cluster gives as they are dialled.
func guardLogin(dial link.DialFunc, cfg *config.Config, mechanism sasl.Mechanism, useTLS bool) (link.DialFunc, error) {
	// Kerberos is made for open networks. SCRAM is not: its exchange lets a
	// listener test guesses at the password.
	if mechanism == nil || useTLS || cfg.LoginWithoutTLS || mechanism.Name() == "GSSAPI" {
		return dial, nil
	}
	for _, address := range cfg.BootstrapServers {
		if !isLoopback(address) {
			return nil, errClearLogin(address)
		}
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if !isLoopback(address) {
			refusal := errClearLogin(address + ", an address that the cluster gave for itself")
			return nil, &dialError{address: address, err: refusal}
		}
		return dial(ctx, network, address)
	}, nil
}

func errClearLogin(broker string) error {
	return sqlerr.InvalidArgument.New("TLS is off, so the login would cross the network in the clear to broker %s", broker).
		WithHint("set UseSSL=true; or allow it with UseSSL=false or security.protocol=SASL_PLAINTEXT")
}

// isLoopback resolves no name: the answer could differ by the time of the dial.
func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback()
	}
	return strings.EqualFold(strings.TrimSuffix(host, "."), "localhost")
}
