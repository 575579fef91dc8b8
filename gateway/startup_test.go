//go:build cgo

package gateway

import (
	"net"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// stranger is a client that has sent nothing yet.
func (f *fixture) stranger() *client {
	socket, err := net.Dial("tcp", f.addr)
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { socket.Close() })
	_ = socket.SetDeadline(time.Now().Add(2 * testkit.Patience))
	return &client{t: f.t, socket: socket, frontend: pgproto3.NewFrontend(socket, socket), addr: f.addr}
}

func startup(version uint32, options ...string) *pgproto3.StartupMessage {
	m := &pgproto3.StartupMessage{ProtocolVersion: version, Parameters: map[string]string{"user": "alice"}}
	for _, name := range options {
		m.Parameters[name] = "on"
	}
	return m
}

func TestOtherProtocolVersionsAreNegotiated(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	const v3 = 3 << 16
	for _, test := range []struct {
		asked, agreed uint32
		options       []string
	}{
		{v3 + 1, v3, []string{}},
		{v3 + 9999, v3 + 2, []string{}},
		{v3 + 9999, v3 + 2, []string{"_pq_.test_protocol_negotiation"}},
		{v3, v3, []string{"_pq_.a", "_pq_.b"}},
	} {
		c := f.stranger()
		c.send(startup(test.asked, test.options...))
		got, err := c.frontend.Receive()
		if want := (&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: test.agreed, UnrecognizedOptions: test.options}); !reflect.DeepEqual(got, want) {
			t.Fatalf("%v: got %v, %v", test, got, err)
		}
		if got := c.replies(); !strings.HasPrefix(got, "AuthenticationOk, BackendKeyData") {
			t.Errorf("%v: got %s", test, got)
		}
		c.want("SELECT 1 AS a", "(a), 1, SELECT 1, <I>")
	}
	for version, want := range map[uint32]string{v3: "AuthenticationOk", v3 + 2: "AuthenticationOk", 2 << 16: "FATAL 0A000", 4 << 16: "FATAL 0A000"} {
		c := f.stranger()
		c.send(startup(version))
		c.expect(version, c.next(), want)
	}
}

func TestStrayMessagesLeaveTheConnectionUsable(t *testing.T) {
	t.Parallel()
	c := start(t, Options{}).client()
	stray := messages{&pgproto3.CopyData{Data: []byte("1\n")}, &pgproto3.CopyDone{}, &pgproto3.CopyFail{Message: "no"}}
	c.send(stray...)
	c.want("SELECT 1 AS a", "(a), 1, SELECT 1, <I>")
	c.exchange(bound+"1, SELECT 1, <I>", append(extended("SELECT 1"), stray...)...)
	c.send(&pgproto3.FunctionCall{Function: 1})
	c.expect("a function call", c.replies(), "ERROR 0A000, <I>")
	c.want("SELECT 1 AS a", "(a), 1, SELECT 1, <I>")
}

func TestOnePasswordForEveryone(t *testing.T) {
	t.Parallel()
	f := start(t, Options{Password: password})
	for _, wrong := range []string{"password=wrong", "password=''"} {
		if _, err := f.dial(wrong); sqlState(err) != "28P01" {
			t.Errorf("%s: %v", wrong, err)
		}
	}
	f.client("user=anyone").want(insert(f.numbers(1), "1"), "INSERT 0 1, <I>")
	if _, err := New(kafkasql.Config{}, Options{Password: password, Users: []User{}}); err == nil || !strings.Contains(err.Error(), "both") {
		t.Errorf("with users too: %v", err)
	}
}
