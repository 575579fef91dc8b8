package registry

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/login"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const (
	defaultTimeout = 30 * time.Second
	maxRedirects   = 10
	codeForbidden  = "42501"
)

var errNotARegistry = errors.New("the answer is not that of a schema registry")

// New checks the settings. It neither connects nor reads a file.
func New(cfg Config) (*Client, error) {
	urls, err := config.ParseURLs(cfg.URL)
	if err != nil {
		return nil, sqlerr.InvalidArgument.New("RegistryUrl %w", err)
	}
	c := &Client{
		timeout: cmp.Or(cfg.Timeout, defaultTimeout), ttl: cfg.TTL,
		transport: &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: 30 * time.Second},
	}
	hasCertificate := cfg.Certificates.ClientCert != ""
	client := &http.Client{Transport: c.transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		return checkRedirect(next, via, hasCertificate || via[0].Header.Get("Authorization") != "")
	}}
	authorize := func(r *http.Request) error { return c.authorize(r, cfg) }
	authorizeForApicurio := func(r *http.Request) error {
		forApicurio(r)
		return authorize(r)
	}
	var addresses []string
	for _, u := range urls {
		if cfg.Certificates.ServerCert+cfg.Certificates.ClientCert != "" && u.Scheme != "https" {
			return nil, sqlerr.InvalidArgument.New("RegistryServerCert or RegistryClientCert is set, but RegistryUrl does not start with https://")
		}
		credentials, err := c.credentials(cfg, u, urls)
		if err != nil {
			return nil, err
		}
		address := (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
		opts := append(credentials, sr.UserAgent("kafkasql"), sr.HTTPClient(client))
		api, err := sr.NewClient(append(opts, sr.URLs(address), sr.PreReq(authorize))...)
		if err != nil {
			return nil, err
		}
		addresses, c.apis = append(addresses, address), append(c.apis, api)
		if own := compatiblePath.ReplaceAllString(address, ownPath); own != address {
			if api, err = sr.NewClient(append(opts, sr.URLs(own), sr.PreReq(authorizeForApicurio))...); err != nil {
				return nil, err
			}
			c.apicurio = append(c.apicurio, api)
		}
	}
	if c.secrets != nil && slices.ContainsFunc(urls, func(u *url.URL) bool { return u.Scheme != urls[0].Scheme }) {
		return nil, sqlerr.InvalidArgument.New("RegistryUrl mixes https:// and http://, so a fail-over would send the login in the clear").
			WithHint("use https:// for every address")
	}
	c.address = strings.Join(addresses, ",")
	c.prepare = sync.OnceValue(func() (err error) {
		c.transport.TLSClientConfig, err = login.Registry.TLS(cfg.Certificates, nil)
		if err == nil && cfg.OAuth.ID != "" {
			c.tokens = login.Registry.Tokens(cfg.OAuth, cfg.Certificates, c.transport.TLSClientConfig, c.timeout)
		}
		return err
	})
	return c, nil
}

// credentials returns the fixed login for one of the addresses, and notes their secrets.
// Those of cfg come first, then the address's own, then any other's.
func (c *Client) credentials(cfg Config, own *url.URL, all []*url.URL) ([]sr.ClientOpt, error) {
	for _, u := range append([]*url.URL{own}, all...) {
		if u.User != nil && cfg.User == "" {
			cfg.User = u.User.Username()
			cfg.Password, _ = u.User.Password()
		}
	}
	switch basic := cfg.User != "" || cfg.Password != ""; {
	case basic && cfg.Token+cfg.OAuth.ID != "":
		return nil, sqlerr.InvalidArgument.New("a registry user is set beside RegistryToken or OAuth").WithHint("keep one")
	case cfg.OAuth.ID != "":
		c.secrets = append(c.secrets, cfg.OAuth.Secret)
	case basic:
		c.secrets = append(c.secrets, base64.StdEncoding.EncodeToString([]byte(cfg.User+":"+cfg.Password)), cfg.Password)
		return []sr.ClientOpt{sr.BasicAuth(cfg.User, cfg.Password)}, nil
	case cfg.Token != "":
		c.secrets = append(c.secrets, cfg.Token)
		return []sr.ClientOpt{sr.BearerToken(cfg.Token)}, nil
	}
	return nil, nil
}

// authorize gives a request the current OAuth token, and the headers that go with any token.
func (c *Client) authorize(r *http.Request, cfg Config) error {
	if c.tokens != nil {
		token, err := c.tokens.Get(r.Context())
		if err != nil {
			return err
		}
		c.lastToken.Store(&token)
		r.Header.Set("Authorization", "Bearer "+token)
	}
	if cfg.Cluster != "" {
		r.Header.Set("Target-Sr-Cluster", cfg.Cluster)
	}
	if cfg.IdentityPool != "" {
		r.Header.Set("Confluent-Identity-Pool-Id", cfg.IdentityPool)
	}
	return nil
}

// checkRedirect is stricter than net/http, which carries a login on to other
// ports, to subdomains and out of TLS.
func checkRedirect(next *http.Request, via []*http.Request, hasLogin bool) error {
	from, to := via[0].URL, next.URL
	sameServer := to.Scheme == from.Scheme && to.Host == from.Host
	intoTLS := from.Scheme == "http" && to.Scheme == "https" && to.Hostname() == from.Hostname()
	switch {
	case len(via) >= maxRedirects:
		return errors.New("it redirects without end")
	case via[len(via)-1].URL.Scheme == "https" && to.Scheme != "https":
		return fmt.Errorf("it redirects out of TLS, to %s://%s", to.Scheme, to.Host)
	case hasLogin && !sameServer && !intoTLS:
		return fmt.Errorf("it redirects to %s://%s, and the login goes only to the addresses in RegistryUrl", to.Scheme, to.Host)
	}
	return nil
}

// explain words a failed request for what. The cause is not wrapped: a server
// may echo credentials, and a request's deadline is not the caller's.
func (c *Client) explain(ctx context.Context, what string, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if e, ok := errors.AsType[*sqlerr.Error](err); ok {
		return sqlerr.From(e, sqlerr.Registry)
	}
	cause, hint := err.Error(), "check RegistryUrl, and that the registry is running"
	if e, ok := errors.AsType[*url.Error](err); ok {
		cause = e.Err.Error()
	}
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		cause = errNotARegistry.Error()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		cause = fmt.Sprintf("no answer within Timeout (%v)", c.timeout)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		hint = "set RegistryServerCert to the certificate of the authority that signed the registry's"
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		hint = "if the registry wants a client certificate, set RegistryClientCert to one that it trusts"
	}
	if noToken, ok := errors.AsType[*login.Failure](err); ok {
		cause, hint = noToken.Explained.Message, noToken.Explained.Hint
	}
	if e, ok := errors.AsType[*sr.ResponseError](err); ok {
		cause = strings.TrimSuffix(http.StatusText(e.StatusCode)+": "+e.Message, ": ")
		switch {
		case e.StatusCode == http.StatusUnauthorized && c.tokens != nil:
			hint = "check RegistryOAuthClientId and RegistryScope against what the registry expects"
		case e.StatusCode == http.StatusUnauthorized:
			hint = "check RegistryUser and RegistryPassword, RegistryToken, or whether the registry wants OAuth"
		case e.StatusCode == http.StatusForbidden:
			hint = "the registry user needs the right to read the subject"
		case notFound(err):
			hint = "register it again"
		}
	}
	if token := c.lastToken.Load(); token != nil {
		cause = strings.ReplaceAll(cause, *token, "***")
	}
	for _, secret := range c.secrets {
		if secret != "" {
			cause = strings.ReplaceAll(cause, secret, "***")
		}
	}
	e := sqlerr.Registry.New("cannot get %s from the schema registry at %s: %.300s", what, c.address, cause).WithHint("%s", hint)
	if status(err) == http.StatusForbidden {
		return e.WithCode(codeForbidden)
	}
	return e
}

// Forbidden reports whether err is the registry's refusal to show something to
// this user.
func Forbidden(err error) bool {
	e, ok := errors.AsType[*sqlerr.Error](err)
	return ok && errors.Is(e, sqlerr.Registry) && e.Code == codeForbidden
}
