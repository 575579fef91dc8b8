package registry

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kafkasql/kafkasql/internal/config"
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
		transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, IdleConnTimeout: 30 * time.Second,
			TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12},
		},
	}
	client := &http.Client{Transport: c.transport, CheckRedirect: checkRedirect}
	var addresses []string
	for _, u := range urls {
		if cfg.ServerCert != "" && u.Scheme != "https" {
			return nil, sqlerr.InvalidArgument.New("RegistryServerCert is set, but RegistryUrl does not start with https://")
		}
		login, err := c.login(cfg, u, urls)
		if err != nil {
			return nil, err
		}
		address := (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
		opts := append(login, sr.UserAgent("kafkasql"), sr.HTTPClient(client))
		api, err := sr.NewClient(append(opts, sr.URLs(address))...)
		if err != nil {
			return nil, err
		}
		addresses, c.apis = append(addresses, address), append(c.apis, api)
		if own := compatiblePath.ReplaceAllString(address, ownPath); own != address {
			if api, err = sr.NewClient(append(opts, sr.URLs(own), sr.PreReq(forApicurio))...); err != nil {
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
	c.loadRoots = sync.OnceValue(func() (err error) {
		c.transport.TLSClientConfig.RootCAs, err = authorities(cfg.ServerCert)
		return err
	})
	return c, nil
}

// login returns the credentials for one of the addresses, and notes their secrets.
// Those of cfg come first, then the address's own, then any other's.
func (c *Client) login(cfg Config, own *url.URL, all []*url.URL) ([]sr.ClientOpt, error) {
	for _, u := range append([]*url.URL{own}, all...) {
		if u.User != nil && cfg.User == "" {
			cfg.User = u.User.Username()
			cfg.Password, _ = u.User.Password()
		}
	}
	switch basic := cfg.User != "" || cfg.Password != ""; {
	case basic && cfg.Token != "":
		return nil, sqlerr.InvalidArgument.New("both RegistryToken and a registry user are set").WithHint("keep one")
	case basic:
		c.secrets = append(c.secrets, base64.StdEncoding.EncodeToString([]byte(cfg.User+":"+cfg.Password)), cfg.Password)
		return []sr.ClientOpt{sr.BasicAuth(cfg.User, cfg.Password)}, nil
	case cfg.Token != "":
		c.secrets = append(c.secrets, cfg.Token)
		return []sr.ClientOpt{sr.BearerToken(cfg.Token)}, nil
	}
	return nil, nil
}

// checkRedirect is stricter than net/http, which carries a login on to other
// ports, to subdomains and out of TLS.
func checkRedirect(next *http.Request, via []*http.Request) error {
	from, to := via[0].URL, next.URL
	sameServer := to.Scheme == from.Scheme && to.Host == from.Host
	intoTLS := from.Scheme == "http" && to.Scheme == "https" && to.Hostname() == from.Hostname()
	switch {
	case len(via) >= maxRedirects:
		return errors.New("it redirects without end")
	case via[len(via)-1].URL.Scheme == "https" && to.Scheme != "https":
		return fmt.Errorf("it redirects out of TLS, to %s://%s", to.Scheme, to.Host)
	case via[0].Header.Get("Authorization") != "" && !sameServer && !intoTLS:
		return fmt.Errorf("it redirects to %s://%s, and the login goes only to the addresses in RegistryUrl", to.Scheme, to.Host)
	}
	return nil
}

// authorities reads PEM text, or the file that holds it. nil means the system's.
func authorities(source string) (*x509.CertPool, error) {
	if source == "" {
		return nil, nil
	}
	pem := []byte(source)
	if !strings.Contains(source, "-----BEGIN") {
		var err error
		if pem, err = os.ReadFile(source); err != nil {
			return nil, sqlerr.File.New("cannot read RegistryServerCert: %w", err)
		}
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, sqlerr.InvalidArgument.New("RegistryServerCert holds no PEM certificate")
	}
	return pool, nil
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
	if e, ok := errors.AsType[*sr.ResponseError](err); ok {
		cause = strings.TrimSuffix(http.StatusText(e.StatusCode)+": "+e.Message, ": ")
		switch {
		case e.StatusCode == http.StatusUnauthorized:
			hint = "check RegistryUser and RegistryPassword, or RegistryToken"
		case e.StatusCode == http.StatusForbidden:
			hint = "the registry user needs the right to read the subject"
		case notFound(err):
			hint = "register it again"
		}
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
