package registry

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func fake(t *testing.T, opts ...srfake.Option) *srfake.Registry {
	r := srfake.New(opts...)
	t.Cleanup(r.Close)
	r.SeedSchema("t-value", 1, 7, sr.Schema{Schema: `"int"`})
	return r
}

func connect(t *testing.T, cfg Config) *Client {
	t.Helper()
	c, err := New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func TestCache(t *testing.T) {
	r := fake(t)
	var requests atomic.Int32
	r.Intercept(func(http.ResponseWriter, *http.Request) bool { requests.Add(1); return false })
	c := connect(t, Config{URL: r.URL(), TTL: time.Hour})
	latestID := func(c *Client) int {
		s, err := c.Latest(t.Context(), "t-value")
		if err != nil {
			t.Fatal(err)
		}
		return s.ID
	}
	for range 3 {
		latestID(c)
		if s, err := c.ByID(t.Context(), "t-value", 7); err != nil || s.Text != `"int"` || s.Type != sr.TypeAvro {
			t.Fatal(s, err)
		}
		if s, err := c.Latest(t.Context(), "none-value"); s != nil || err != nil {
			t.Fatal(s, err)
		}
	}
	if n := requests.Load(); n != 2 {
		t.Errorf("%d requests, want one a subject", n)
	}
	uncached := connect(t, Config{URL: r.URL()})
	latestID(uncached)
	r.SeedSchema("t-value", 2, 8, sr.Schema{Schema: `"long"`})
	before := latestID(c)
	c.Forget("t-value")
	if after, fresh := latestID(c), latestID(uncached); before != 7 || after != 8 || fresh != 8 {
		t.Errorf("ids %d, %d, %d, want 7, 8, 8", before, after, fresh)
	}
	if _, err := c.ByID(t.Context(), "t-value", 99); !errors.Is(err, sqlerr.BadMessage) {
		t.Errorf("an unknown id: %v", err)
	}
}

func TestAFailureIsNeverABadMessage(t *testing.T) {
	for name, answer := range map[string]http.HandlerFunc{
		"outage":     func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"wrong path": http.NotFound,
		"web page":   func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
		"other JSON": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") },
		"hang-up":    func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"silence":    func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"echo": func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"message":"hunter2 in %s is wrong"}`, r.Header.Get("Authorization"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewServer(answer)
			defer server.Close()
			c := connect(t, Config{URL: strings.Replace(server.URL, "//", "//u:hunter2@", 1), Timeout: 500 * time.Millisecond})
			_, byID := c.ByID(t.Context(), "t-value", 1)
			_, latest := c.Latest(t.Context(), "t-value")
			for _, err := range []error{byID, latest} {
				if !errors.Is(err, sqlerr.Registry) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, io.EOF) {
					t.Fatalf("got %v", err)
				}
				if text := err.Error(); strings.Contains(text, "hunter2") || strings.Contains(text, "dTpodW50ZXIy") || !strings.Contains(text, server.URL) {
					t.Errorf("want the address and no secret: %v", err)
				}
			}
		})
	}
}

func TestABriefFailureIsRetried(t *testing.T) {
	r := fake(t)
	var failed atomic.Bool
	r.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		first := !failed.Swap(true)
		if first {
			w.WriteHeader(http.StatusBadGateway)
		}
		return first
	})
	c := connect(t, Config{URL: r.URL()})
	if _, err := c.ByID(t.Context(), "t-value", 7); err != nil {
		t.Error(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := c.ByID(ctx, "t-value", 8); !errors.Is(err, context.Canceled) {
		t.Errorf("after a cancel: %v", err)
	}
}

func TestLogins(t *testing.T) {
	for header, cfg := range map[string]Config{"Basic dTpw": {User: "u", Password: "p"}, "Bearer tok": {Token: "tok"}} {
		cfg.URL = fake(t, srfake.WithAuth(header)).URL()
		if _, err := connect(t, cfg).ByID(t.Context(), "t-value", 7); err != nil {
			t.Error(err)
		}
		if _, err := connect(t, Config{URL: cfg.URL}).ByID(t.Context(), "t-value", 7); !errors.Is(err, sqlerr.Registry) {
			t.Errorf("without credentials: %v", err)
		}
	}
}

func TestTLS(t *testing.T) {
	server := httptest.NewUnstartedServer(fake(t).Handler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	file := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(file, text, 0o600); err != nil {
		t.Fatal(err)
	}
	for cert, trusted := range map[string]bool{file: true, string(text): true, "": false, file + ".missing": false} {
		_, err := connect(t, Config{URL: server.URL, Certificates: config.Certificates{ServerCert: cert}}).ByID(t.Context(), "t-value", 7)
		if trusted != (err == nil) || err != nil && !strings.Contains(err.Error(), "RegistryServerCert") {
			t.Errorf("%.30q: %v", cert, err)
		}
	}
}

func TestBadSettings(t *testing.T) {
	for _, cfg := range []Config{
		{}, {URL: "ftp://u:hunter2@h"}, {URL: "http://u:hunter2%@h"}, {URL: "http://u:1/hunter2@h"},
		{URL: "http://h", User: "u", Token: "hunter2"}, {URL: "http://h", Certificates: config.Certificates{ServerCert: "ca.pem"}},
	} {
		if _, err := New(cfg); !errors.Is(err, sqlerr.InvalidArgument) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: %v", cfg, err)
		}
	}
}
