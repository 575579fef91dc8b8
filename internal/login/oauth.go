package login

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Tokens gets the peer's OAuth tokens by the client credentials grant. The endpoint sees
// the client certificate of tlsConfig, which is nil if the peer is reached without TLS.
func (p Peer) Tokens(client config.OAuthClient, certs config.Certificates, tlsConfig *tls.Config, timeout time.Duration) *Kept[string] {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if tlsConfig != nil {
		transport.TLSClientConfig = &tls.Config{RootCAs: p.systemRootsAnd(certs), Certificates: tlsConfig.Certificates}
	}
	httpClient := &http.Client{
		Transport: transport, Timeout: timeout,
		// A redirect would carry the secret to a host that the user did not name.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	grant := clientcredentials.Config{ClientID: client.ID, ClientSecret: client.Secret, TokenURL: client.TokenURL, Scopes: strings.Fields(client.Scope)}
	return Keep(func(ctx context.Context) (string, time.Time, error) {
		token, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, httpClient))
		if err != nil {
			return "", time.Time{}, p.noToken(client.TokenURL, err)
		}
		if token.Expiry.IsZero() {
			token.Expiry = time.Now().Add(time.Minute)
		}
		return token.AccessToken, token.Expiry, nil
	})
}

var oauthErrorCodes = map[string]bool{
	"invalid_request": true, "invalid_client": true, "invalid_grant": true, "invalid_scope": true,
	"unauthorized_client": true, "unsupported_grant_type": true, "access_denied": true,
}

// noToken keeps nothing of the endpoint's reply but its status and error code, as
// the rest may repeat the secret.
func (p Peer) noToken(endpoint string, err error) *Failure {
	reason, mayPass := "its reply holds no token", false
	kind, hint := sqlerr.Authentication, fmt.Sprintf("check %[1]sOAuthClientId, %[1]sOAuthClientSecret, %[1]sScope and %[1]sOAuthAccessTokenURL", p.oauthPrefix)
	if reply, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		status := reply.Response.StatusCode
		reason, mayPass = fmt.Sprint("HTTP status ", status), status >= 500 || status == http.StatusTooManyRequests
		if oauthErrorCodes[reply.ErrorCode] {
			reason += ", " + reply.ErrorCode
		}
	} else if request, ok := errors.AsType[*url.Error](err); ok {
		reason, mayPass = request.Err.Error(), true
	}
	if mayPass {
		kind, hint = sqlerr.Connection, "check "+p.oauthPrefix+"OAuthAccessTokenURL"
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		mayPass, hint = false, "add the authority that signed its certificate to "+p.tlsPrefix+"ServerCert"
	}
	return &Failure{kind.New("no OAuth token from %s: %s", config.Redact(endpoint), reason).WithHint("%s", hint), mayPass}
}
