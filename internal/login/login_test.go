package login_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/login"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func TestAMissingPackageIsNamedByItsImport(t *testing.T) {
	for dsn, want := range map[string]string{
		"AuthScheme=Kerberos":                           `add import _ "github.com/kafkasql/kafkasql/kerberos"`,
		"AuthScheme=AwsMskIam":                          `add import _ "github.com/kafkasql/kafkasql/awsmskiam"`,
		"ConsumerProperties=security.protocol=SASL_SSL": "no login is set",
	} {
		cfg, err := config.Parse(dsn)
		kafkatest.WantNoError(t, err)
		_, err = login.Mechanism(t.Context(), &cfg, nil)
		kafkatest.WantKind(t, err, sqlerr.Unsupported, want)
	}
}

func TestCredentialsAreKeptForFourFifthsOfTheirLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fetched := 0
		kept := login.Keep(func(context.Context) (int, time.Time, error) {
			fetched++
			return fetched, time.Now().Add(100 * time.Minute), nil
		})
		for _, step := range []struct{ minutes, want int }{{0, 1}, {79, 1}, {1, 2}, {79, 2}} {
			time.Sleep(time.Duration(step.minutes) * time.Minute)
			if got, err := kept.Get(t.Context()); got != step.want || err != nil {
				t.Errorf("at %v got %d, %v; want %d", time.Now(), got, err, step.want)
			}
		}
	})
}

func tokens(endpoint, secret string) *login.Kept[string] {
	client := config.OAuthClient{ID: "app", Secret: secret, TokenURL: endpoint, Scope: "a b"}
	return login.Brokers.Tokens(client, config.Certificates{}, nil, time.Minute)
}

func wantRefusal(t *testing.T, tokens *login.Kept[string], words ...string) {
	t.Helper()
	_, err := tokens.Get(t.Context())
	failure, ok := errors.AsType[*login.Failure](err)
	if !ok || failure.MayPass || strings.Contains(failure.Explained.Error(), "s3cret") {
		t.Fatalf("got %#v", err)
	}
	kafkatest.WantKind(t, failure.Explained, sqlerr.Authentication, words...)
}

func TestTheTokenEndpointCannotRedirectTheSecret(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer elsewhere.Close()
	endpoint := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer endpoint.Close()
	wantRefusal(t, tokens(endpoint.URL, "s3cret"), "307")
}

func TestOAuthTokens(t *testing.T) {
	var issued atomic.Int32
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if id, secret, _ := r.BasicAuth(); id != "app" || secret != "s3cret" || r.FormValue("grant_type") != "client_credentials" || r.FormValue("scope") != "a b" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":"invalid_client","error_description":"bad secret %s"}`, r.FormValue("client_secret"))
			return
		}
		n := issued.Add(1)
		fmt.Fprintf(w, `{"access_token":"token%d","expires_in":%d}`, n, []int{-1, 3600}[min(n-1, 1)])
	}))
	defer endpoint.Close()
	good := tokens(endpoint.URL, "s3cret")
	for _, want := range []string{"token1", "token2", "token2"} { // the first has expired at once
		if token, err := good.Get(t.Context()); err != nil || token != want {
			t.Errorf("got %q, %v; want %q", token, err, want)
		}
	}
	wantRefusal(t, tokens(endpoint.URL, "s3cret-not"), "401", "invalid_client", "OAuthClientSecret")
}
