//go:build interop

package clients

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// compare runs a script that asks the gateway and PostgreSQL the same. Besides the shop's
// orders, both have $EVENTS, whose times in Kafka have nanoseconds.
func (s *shop) compare(program, script string, env ...string) {
	events := s.NamedTopic(strings.Replace(s.orders, "orders", "events", 1), 1)
	s.Send(events, 0, `{"id":1,"at":"2026-03-01T10:00:00.123456789Z"}`, `{"id":2,"at":"2026-03-01T10:00:00.123456001Z"}`,
		`{"id":3,"at":"2026-03-01T23:59:59.999999999Z"}`)
	inPostgres(s.t, events, `(id, at) AS VALUES (1::bigint, timestamptz '2026-03-01T10:00:00.123456Z'),
		(2, '2026-03-01T10:00:00.123456Z'), (3, '2026-03-01T23:59:59.999999Z')`)
	cmd := s.command(program, script)
	cmd.Env = append(append(cmd.Env, env...), "EVENTS="+events, "POSTGRES="+s.twin())
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	s.expect(string(out), "all passed")
}

func TestAsyncpg(t *testing.T) {
	python := os.Getenv("KAFKASQL_TEST_PYTHON")
	if python == "" {
		t.Fatal("set KAFKASQL_TEST_PYTHON to a Python that has interop/clients/requirements.txt installed")
	}
	s := newShop(t)
	s.compare(python, "asyncpg_check.py")
	s.expectCommitted(2)
}

func TestNodePostgres(t *testing.T) {
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	modules := filepath.Join(cache, "kafkasql", "node", "node_modules")
	if _, err := os.Stat(modules); err != nil {
		t.Fatalf("run scripts/node-modules first: %v", err)
	}
	s := newShop(t)
	s.compare("node", "node_check.js", "NODE_PATH="+modules)
	s.expectCommitted(2)
}
