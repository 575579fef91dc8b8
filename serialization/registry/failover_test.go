package registry

import (
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// counted serves an answer, and counts the requests.
func counted(t *testing.T, answer http.HandlerFunc) (url string, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

func replyWith(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}

func TestFailOver(t *testing.T) {
	t.Parallel()
	for name, answer := range map[string]http.HandlerFunc{
		"outage":     replyWith(http.StatusServiceUnavailable),
		"throttled":  replyWith(http.StatusTooManyRequests),
		"wrong path": http.NotFound,
		"hang-up":    func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"silence":    func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			first, requests := counted(t, answer)
			c := connect(t, Config{URL: first + "," + fake(t).URL(), Timeout: 6 * time.Second})
			for range 3 {
				if s, err := c.Latest(t.Context(), "t-value"); err != nil || s.ID != 7 {
					t.Fatal(s, err)
				}
			}
			if n := requests.Load(); n != 1 {
				t.Errorf("the failed address got %d requests", n)
			}
		})
	}
}

func TestAnOutageIsWaitedOut(t *testing.T) {
	t.Parallel()
	r := fake(t)
	var requests atomic.Int32
	r.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		down := requests.Add(1) <= 4
		if down {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return down
	})
	if _, err := connect(t, Config{URL: r.URL()}).ByID(t.Context(), "t-value", 7); err != nil {
		t.Error(err)
	}
}

func TestRetriesBackOffUntilTimeout(t *testing.T) {
	t.Parallel()
	url, requests := counted(t, replyWith(http.StatusServiceUnavailable))
	_, err := connect(t, Config{URL: url, Timeout: time.Second}).ByID(t.Context(), "t-value", 7)
	if !errors.Is(err, sqlerr.Registry) || requests.Load() > 5 {
		t.Errorf("after %d requests: %v", requests.Load(), err)
	}
}

func TestWhatDoesNotWaitForTimeout(t *testing.T) {
	t.Parallel()
	absent := httptest.NewServer(http.NotFoundHandler())
	absent.Close()
	denied, _ := counted(t, replyWith(http.StatusUnauthorized))
	for url, want := range map[string]string{absent.URL: "refused", denied: "Unauthorized"} {
		_, err := connect(t, Config{URL: url, Timeout: time.Hour}).ByID(t.Context(), "t-value", 7)
		if !errors.Is(err, sqlerr.Registry) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEachAddressKeepsItsLogin(t *testing.T) {
	t.Parallel()
	first, _ := counted(t, replyWith(http.StatusServiceUnavailable))
	second := fake(t, srfake.WithAuth("Basic dTpw")).URL()
	urls := strings.Replace(first, "//", "//other:x@", 1) + "," + strings.Replace(second, "//", "//u:p@", 1)
	if _, err := connect(t, Config{URL: urls}).ByID(t.Context(), "t-value", 7); err != nil {
		t.Error(err)
	}
}

func TestAPasswordInAListMayHaveAComma(t *testing.T) {
	address := strings.Replace(fake(t, srfake.WithAuth("Basic dTphLGI=")).URL(), "//", "//u:a,b@", 1)
	if _, err := connect(t, Config{URL: address + ", " + address}).ByID(t.Context(), "t-value", 7); err != nil {
		t.Error(err)
	}
}

func TestAFailOverCannotLeaveTLSWithALogin(t *testing.T) {
	for _, cfg := range []Config{
		{URL: "https://a.invalid,http://b.invalid", Token: "hunter2"},
		{URL: "https://u:hunter2@a.invalid,http://b.invalid"},
		{URL: "https://a.invalid,b.invalid", User: "u", Password: "hunter2"},
	} {
		if _, err := New(cfg); !errors.Is(err, sqlerr.InvalidArgument) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", cfg.URL, err)
		}
	}
}

func TestARedirectDoesNotTakeTheLoginAlong(t *testing.T) {
	t.Parallel()
	target, reached := counted(t, fake(t).Handler().ServeHTTP)
	redirect := func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, target+r.URL.RequestURI(), http.StatusTemporaryRedirect)
	}
	plain, _ := counted(t, redirect)
	secured := httptest.NewTLSServer(http.HandlerFunc(redirect))
	defer secured.Close()
	cert := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secured.Certificate().Raw}))
	for _, cfg := range []Config{{URL: plain, Token: "hunter2"}, {URL: secured.URL, Certificates: config.Certificates{ServerCert: cert}, Token: "hunter2"}, {URL: secured.URL, Certificates: config.Certificates{ServerCert: cert}}} {
		_, err := connect(t, cfg).ByID(t.Context(), "t-value", 7)
		if !errors.Is(err, sqlerr.Registry) || !strings.Contains(err.Error(), "redirects") || reached.Load() > 0 {
			t.Errorf("%s: %d requests got through: %v", cfg.URL, reached.Load(), err)
		}
	}
	if _, err := connect(t, Config{URL: plain}).ByID(t.Context(), "t-value", 7); err != nil {
		t.Errorf("without a login: %v", err)
	}
}
