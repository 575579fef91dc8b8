package registry

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// lookUp connects as a DSN says, and asks for the fake's schema and its subject.
func lookUp(t *testing.T, dsn string) error {
	t.Helper()
	cfg, err := config.Parse(dsn)
	if err != nil {
		t.Fatal(err)
	}
	c := connect(t, ConfigOf(&cfg))
	if _, err = c.ByID(t.Context(), "t-value", 7); err == nil {
		_, err = c.Latest(t.Context(), "t-value")
	}
	return err
}

func wantFailure(t *testing.T, dsn, want string) {
	t.Helper()
	err := lookUp(t, dsn)
	if !errors.Is(err, sqlerr.Registry) || Forbidden(err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("got %v, want %q", err, want)
	}
}

func serveMutualTLS(t *testing.T, ca *testkit.Cert, handler http.Handler) string {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{
		Certificates: []tls.Certificate{ca.Issue(t, "registry", "127.0.0.1").Certificate},
		ClientAuth:   tls.RequireAndVerifyClientCert, ClientCAs: ca.Pool(),
		MaxVersion: tls.VersionTLS12, // whose refusal does not race with the hang-up
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

func TestClientCertificate(t *testing.T) {
	ca := testkit.NewAuthority(t)
	user, registry := ca.Issue(t, "reports"), serveMutualTLS(t, ca, fake(t).Handler())
	dsn := "RegistryServerCert=" + ca.CertFile + ";RegistryUrl=" + registry + ";"
	if err := lookUp(t, dsn+"RegistryClientCert="+user.CertFile+";RegistryClientKey="+user.KeyFile); err != nil {
		t.Error(err)
	}
	wantFailure(t, dsn+"SSLClientCert="+user.BothFile, "set RegistryClientCert")
	redirecting := serveMutualTLS(t, ca, http.RedirectHandler(registry, http.StatusFound))
	wantFailure(t, dsn+"RegistryClientCert="+user.BothFile+";RegistryUrl="+redirecting, "the login goes only to")
}

func TestOAuth(t *testing.T) {
	var issued atomic.Int32
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if id, secret, _ := r.BasicAuth(); id != "app" || secret != "s3cret" {
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprint(w, `{"error":"access_denied"}`)
			return
		}
		issued.Add(1)
		fmt.Fprintf(w, `{"access_token":"s3cret-for-%s","expires_in":3600}`, r.FormValue("scope"))
	}))
	defer endpoint.Close()
	registry := fake(t, srfake.WithAuth("Bearer s3cret-for-read"))
	registry.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("target-sr-cluster") == "lsrc-1" && r.Header.Get("Confluent-Identity-Pool-Id") == "pool-1" {
			return false
		}
		http.Error(w, `{"message":"not for `+r.Header.Get("Authorization")+`"}`, http.StatusUnauthorized)
		return true
	})
	dsn := "RegistryUrl=" + registry.URL() + ";RegistryOAuthClientId=app;RegistryOAuthClientSecret=s3cret;RegistryScope=read;RegistryOAuthAccessTokenURL=" + endpoint.URL
	const pool = ";ConsumerProperties='bearer.auth.logical.cluster=lsrc-1;bearer.auth.identity.pool.id=pool-1'"
	if err := lookUp(t, dsn+pool); err != nil || issued.Load() != 1 {
		t.Errorf("got %v with %d tokens", err, issued.Load())
	}
	wantFailure(t, dsn, "not for Bearer ***; check RegistryOAuthClientId and RegistryScope")
	wantFailure(t, dsn+pool+";RegistryOAuthClientSecret=s3cret-not", "access_denied; check RegistryOAuthClientId, RegistryOAuthClientSecret")
	wantFailure(t, "RegistryUrl="+registry.URL()+";OAuthClientId=app;OAuthClientSecret=s3cret;Scope=read;OAuthAccessTokenURL="+endpoint.URL+pool, "Unauthorized")
}
