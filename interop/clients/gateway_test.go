//go:build interop

// Package clients runs real PostgreSQL clients against the gateway, on real
// Kafka, over TLS and with SCRAM. It needs psql, isql with psqlODBC, Java with
// Maven, Node.js with what scripts/node-modules installs,
// in KAFKASQL_TEST_PYTHON a Python with requirements.txt installed, and
// in KAFKASQL_TEST_POSTGRES a PostgreSQL to compare with.
package clients

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/gateway"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

const user, password = "reports", "pässword 1"

// shop is a gateway whose user sees two topics. Their names, and that of a
// group, end in a suffix that no other test has.
type shop struct {
	*testkit.Kit
	t                              *testing.T
	port, orders, customers, group string
}

func newShop(t *testing.T) *shop { return newShopWith(t, gateway.Write) }

// newShopWith gives the user other rights, and the gateway more properties.
func newShopWith(t *testing.T, rights gateway.Rights, properties ...string) *shop {
	t.Parallel()
	kit := testkit.Real(t)
	suffix := kit.Name("")
	s := &shop{
		Kit: kit, t: t, group: "group" + suffix,
		orders: kit.NamedTopic("orders"+suffix, 1), customers: kit.NamedTopic("customers"+suffix, 1),
	}
	for id := 1; id <= 5; id++ {
		kit.Send(s.orders, 0, fmt.Sprintf(`{"id":%d,"customer":{"id":%d},"total":1234567890123456.7%[1]d,"weight":%[1]d.5,`+
			`"paid":true,"placed":"2026-03-0%[1]dT10:00:00Z","due":"2026-04-0%[1]d","note":"café %[1]d","items":[%[1]d]}`, id, 1+id%2))
	}
	kit.Send(s.customers, 0, `{"id":1,"name":"North Roasters"}`, `{"id":2,"name":"South Beans"}`)

	verifier, err := gateway.NewVerifier(password)
	if err != nil {
		t.Fatal(err)
	}
	certificate := testkit.NewAuthority(t).Issue(t, "gateway", "127.0.0.1").Certificate
	own := []string{".*" + suffix}
	cluster, err := kafkasql.ParseDSN(kit.DSN(properties...))
	if err != nil {
		t.Fatal(err)
	}
	server, err := gateway.New(cluster, gateway.Options{
		Users: []gateway.User{{Name: user, Verifier: verifier, Rights: rights, Topics: own, Groups: own}},
		TLS:   &tls.Config{Certificates: []tls.Certificate{certificate}},
	})
	if err != nil {
		t.Fatal(err)
	}
	listener, err := server.Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Shutdown(t.Context()) })
	_, s.port, _ = net.SplitHostPort(listener.Addr().String())
	return s
}

// command prepares a client, which finds the gateway and the names in its environment.
func (s *shop) command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(s.t.Context(), 3*testkit.Patience)
	s.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), "LC_ALL=C.UTF-8", "PGHOST=127.0.0.1", "PGPORT="+s.port, "PGDATABASE=kafka",
		"PGUSER="+user, "PGPASSWORD="+password, "PGSSLMODE=require", "PGCHANNELBINDING=require",
		"ORDERS="+s.orders, "CUSTOMERS="+s.customers, "GROUP="+s.group)
	return cmd
}

// run gives a script to a client, and returns what it printed. In both, $orders,
// $customers and $group stand for the real names.
func (s *shop) run(script, program string, args ...string) string {
	s.t.Helper()
	cmd := s.command(program, args...)
	cmd.Stdin = strings.NewReader(strings.NewReplacer("$orders", s.orders, "$customers", s.customers, "$group", s.group).Replace(script))
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", program, err, out)
	}
	return strings.NewReplacer(s.orders, "$orders", s.customers, "$customers").Replace(string(out))
}

// expect checks that the output has these parts, in this order.
func (s *shop) expect(output string, parts ...string) {
	s.t.Helper()
	rest := output
	for _, part := range parts {
		var found bool
		_, rest, found = strings.Cut(rest, part)
		if !found {
			s.t.Fatalf("%q is missing from:\n%s", part, output)
		}
	}
}

func (s *shop) expectCommitted(offset int64) {
	s.t.Helper()
	if got := s.Committed(s.group, s.orders); got[0] != offset {
		s.t.Errorf("the group is at %v, want offset %d", got, offset)
	}
}
