//go:build cgo

package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const password = "correct horse"

// fixture is a gateway on loopback, and the cluster behind it.
type fixture struct {
	*testkit.Kit
	t      testing.TB
	server *Server
	addr   string
}

func start(t testing.TB, opts Options) *fixture {
	t.Helper()
	return startOn(t, testkit.New(t), opts, nil)
}

func startOn(t testing.TB, kit *testkit.Kit, opts Options, wrap func(net.Listener) net.Listener, properties ...string) *fixture {
	t.Helper()
	cluster, err := kafkasql.ParseDSN(kit.DSN(properties...))
	if err != nil {
		t.Fatal(err)
	}
	server, err := New(cluster, opts)
	if err != nil {
		t.Fatal(err)
	}
	l, err := server.Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{Kit: kit, t: t, server: server, addr: l.Addr().String()}
	if wrap != nil {
		l = wrap(l)
	}
	served := make(chan error, 1)
	go func() { served <- server.Serve(l) }()
	t.Cleanup(func() {
		_ = server.Shutdown(t.Context()) // which has ended, so nobody is waited for
		if err := <-served; err != nil {
			t.Error(err)
		}
		if used, prepared := server.budget.Used(), server.prepared.Load(); used != 0 || prepared != 0 {
			t.Errorf("with no client left, %d bytes are held and %d are prepared", used, prepared)
		}
		if spooled := server.copyDisk.Used(); spooled != 0 {
			t.Errorf("with no client left, %d bytes wait on disk", spooled)
		}
	})
	return f
}

func newUser(t testing.TB, name string, rights Rights, topics, groups []string) User {
	t.Helper()
	verifier, err := NewVerifier(password)
	if err != nil {
		t.Fatal(err)
	}
	return User{Name: name, Verifier: verifier, Rights: rights, Topics: topics, Groups: groups}
}

// numbers returns a topic of one partition with the messages {"n":0} and up.
func (f *fixture) numbers(count int) string {
	topic, values := f.Topic(1), make([]string, count)
	for n := range values {
		values[n] = fmt.Sprintf(`{"n":%d}`, n)
	}
	f.Send(topic, 0, values...)
	return topic
}

// context ends long after anything that a test waits for should have happened.
func (f *fixture) context() context.Context {
	ctx, cancel := context.WithTimeout(f.t.Context(), 2*testkit.Patience)
	f.t.Cleanup(cancel)
	return ctx
}

func (f *fixture) dsn(extra []string) string {
	host, port, _ := net.SplitHostPort(f.addr)
	return fmt.Sprintf("host=%s port=%s user=alice password='%s' sslmode=disable %s", host, port, password, strings.Join(extra, " "))
}

func (f *fixture) dial(extra ...string) (*pgx.Conn, error) {
	conn, err := pgx.Connect(f.context(), f.dsn(extra))
	if err == nil {
		f.t.Cleanup(func() { conn.Close(context.Background()) })
	}
	return conn, err
}

func (f *fixture) connect(extra ...string) *pgx.Conn {
	f.t.Helper()
	conn, err := f.dial(extra...)
	if err != nil {
		f.t.Fatal(err)
	}
	return conn
}

func (f *fixture) clients() int {
	f.server.mu.Lock()
	defer f.server.mu.Unlock()
	return len(f.server.clients)
}

func sqlState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return fmt.Sprint(err)
}

// client speaks the protocol message by message.
type client struct {
	t        testing.TB
	socket   net.Conn
	frontend *pgproto3.Frontend
	cancel   pgproto3.CancelRequest
	addr     string
	last     pgproto3.ErrorResponse
}

func (f *fixture) client(extra ...string) *client {
	f.t.Helper()
	loggedIn, err := pgconn.Connect(f.context(), f.dsn(extra))
	if err == nil {
		err = loggedIn.SyncConn(f.context()) // stops a background read, which would steal a reply
	}
	if err != nil {
		f.t.Fatal(err)
	}
	conn, err := loggedIn.Hijack()
	if err != nil {
		f.t.Fatal(err)
	}
	socket := conn.Conn
	f.t.Cleanup(func() { socket.Close() })
	_ = socket.SetDeadline(time.Now().Add(2 * testkit.Patience))
	return &client{
		t: f.t, socket: socket, frontend: pgproto3.NewFrontend(socket, socket), addr: f.addr,
		cancel: pgproto3.CancelRequest{ProcessID: conn.PID, SecretKey: conn.SecretKey},
	}
}

func (c *client) send(messages ...pgproto3.FrontendMessage) {
	for _, m := range messages {
		c.frontend.Send(m)
	}
	if err := c.frontend.Flush(); err != nil {
		c.t.Errorf("send: %v", err)
	}
}

// next gives a short form of the next reply.
func (c *client) next() string {
	message, err := c.frontend.Receive()
	if err != nil {
		return "closed"
	}
	var parts []string
	switch m := message.(type) {
	case *pgproto3.RowDescription:
		for _, field := range m.Fields {
			parts = append(parts, string(field.Name))
		}
		return "(" + strings.Join(parts, "|") + ")"
	case *pgproto3.DataRow:
		for _, value := range m.Values {
			parts = append(parts, string(value))
		}
		return strings.Join(parts, "|")
	case *pgproto3.CommandComplete:
		return string(m.CommandTag)
	case *pgproto3.ErrorResponse:
		c.last = *m
		return m.Severity + " " + m.Code
	case *pgproto3.NoticeResponse:
		return m.Severity
	case *pgproto3.ParameterStatus:
		return m.Name + "=" + m.Value
	case *pgproto3.ParameterDescription:
		return fmt.Sprint(m.ParameterOIDs)
	case *pgproto3.ReadyForQuery:
		return "<" + string(m.TxStatus) + ">"
	}
	return strings.TrimPrefix(fmt.Sprintf("%T", message), "*pgproto3.")
}

// replies reads up to ReadyForQuery, or to the end of the connection.
func (c *client) replies() string {
	var all []string
	for {
		reply := c.next()
		all = append(all, reply)
		if reply == "closed" || strings.HasPrefix(reply, "<") {
			return strings.Join(all, ", ")
		}
	}
}

func (c *client) query(sql string) string {
	c.send(&pgproto3.Query{String: sql})
	return c.replies()
}

func (c *client) expect(what any, got, want string) {
	c.t.Helper()
	if got != want {
		c.t.Errorf("%v\n got %s\nwant %s\nlast error: %s", what, got, want, c.last.Message)
	}
}

func (c *client) want(sql, want string) {
	c.t.Helper()
	c.expect(sql, c.query(sql), want)
}

// exchange sends the messages and a Sync.
func (c *client) exchange(want string, messages ...pgproto3.FrontendMessage) {
	c.t.Helper()
	c.send(append(messages, &pgproto3.Sync{})...)
	c.expect("extended protocol", c.replies(), want)
}

// follow starts an endless read of a topic with one row, and waits for that row.
func (c *client) follow(topic, with string) {
	c.t.Helper()
	c.send(&pgproto3.Query{String: "SELECT n FROM " + topic + " WITH (ReadDuration = forever" + with + ")"})
	c.expect("endless read", c.next()+", "+c.next(), "(n), 0")
}

// interrupt returns once the gateway has acted on a cancel request.
func (c *client) interrupt(request pgproto3.CancelRequest) {
	socket, err := net.Dial("tcp", c.addr)
	if err != nil {
		c.t.Error(err)
		return
	}
	defer socket.Close()
	canceller := client{t: c.t, frontend: pgproto3.NewFrontend(socket, socket)}
	canceller.send(&request)
	c.expect("cancel request", canceller.next(), "closed")
}
