//go:build cgo

package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/kafkasql/kafkasql/internal/pgoid"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func (f *fixture) get(path string) (int, string) {
	response := httptest.NewRecorder()
	f.server.Handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	return response.Code, response.Body.String()
}

func (f *fixture) awaitClients(n int) {
	f.t.Helper()
	testkit.Eventually(f.t, fmt.Sprint(n, " clients are left"), func() bool { return f.clients() == n })
}

func TestAFullServerStillTakesCancelRequests(t *testing.T) {
	t.Parallel()
	f := start(t, Options{Limits: Limits{Connections: 1}})
	c := f.client()
	if _, err := f.dial(); sqlState(err) != "53300" {
		t.Errorf("a second client: %v", err)
	}
	c.follow(f.numbers(1), "")
	c.interrupt(c.cancel)
	c.expect("cancel", c.replies(), "ERROR 57014, <I>")
	c.socket.Close()
	f.awaitClients(0)
	f.connect()
}

func TestMalformedInputEndsOnlyItsConnection(t *testing.T) {
	t.Parallel()
	f := start(t, Options{Limits: Limits{MessageBytes: 1000}})
	bystander := f.client()
	for _, packet := range []string{
		"?\x00\x00\x00\x04",
		"Q\x00\x00\x00\x01",
		"Q\x00\x00\x00\x05x",
		"Q\x7f\xff\xff\xff",
		"B\x00\x00\x00\x08\x00\x00\xff\xff",
		"p\x00\x00\x00\x05\x00",
	} {
		c := f.client()
		if _, err := io.WriteString(c.socket, packet); err != nil {
			t.Fatal(err)
		}
		c.expect(fmt.Sprintf("%q", packet), c.next(), "FATAL 08P01")
		c.socket.Close()
	}
	f.awaitClients(1)
	bystander.want("SELECT 1 AS a", "(a), 1, SELECT 1, <I>")
}

func TestLoginIsBounded(t *testing.T) {
	t.Parallel()
	for greeting, c := range map[string]struct {
		limit time.Duration
		code  string
	}{"": {50 * time.Millisecond, "57014"}, "GET / HTTP/1.1\r\n\r\n": {0, "08P01"}} {
		socket, err := net.Dial("tcp", start(t, Options{Limits: Limits{Login: c.limit}}).addr)
		if err != nil {
			t.Fatal(err)
		}
		defer socket.Close()
		_, _ = io.WriteString(socket, greeting)
		if reply, _ := io.ReadAll(socket); !bytes.Contains(reply, []byte(c.code)) {
			t.Errorf("%q: got %q", greeting, reply)
		}
	}
}

// panicky is a log handler that panics at a statement with the word in it.
type panicky struct{ slog.Handler }

func (p panicky) WithAttrs([]slog.Attr) slog.Handler       { return p }
func (p panicky) Enabled(context.Context, slog.Level) bool { return true }

func (p panicky) Handle(_ context.Context, r slog.Record) error {
	for a := range r.Attrs {
		if a.Key == "sql" && strings.Contains(a.Value.String(), "panic") {
			panic("on purpose")
		}
	}
	return nil
}

func TestAPanicEndsOnlyItsConnection(t *testing.T) {
	t.Parallel()
	f := start(t, Options{Logger: slog.New(panicky{slog.DiscardHandler})})
	c, bystander := f.client(), f.client()
	c.want("SET application_name = 'panic'", "FATAL XX000, closed")
	bystander.want("SELECT 1 AS a", "(a), 1, SELECT 1, <I>")
	f.awaitClients(1)
}

func TestStatementTimeout(t *testing.T) {
	t.Parallel()
	for limit, setting := range map[time.Duration]string{50 * time.Millisecond: "1h", time.Hour: "50ms"} {
		f := start(t, Options{Limits: Limits{Statement: limit}})
		c := f.client("statement_timeout=" + setting)
		got := c.query("SELECT n FROM " + f.numbers(1) + " WITH (ReadDuration = forever)")
		if !strings.HasSuffix(got, "ERROR 57014, <I>") || !strings.Contains(c.last.Message, "timeout") {
			t.Errorf("got %s: %s", got, c.last.Message)
		}
	}
}

func TestIdleTransactionIsEndedAndRolledBack(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic, c, resting := f.numbers(1), f.client(), f.client("idle_in_transaction_session_timeout=1")
	c.want("BEGIN; INSERT INTO "+topic+" (n) VALUES (1); SET idle_in_transaction_session_timeout = 20", "BEGIN, INSERT 0 1, SET, <T>")
	c.expect("idle", c.replies(), "FATAL 25P03, closed")
	f.Send(topic, 0, `{"n":2}`)
	testkit.Eventually(t, "the transaction no longer hides what follows it", func() bool {
		return resting.query("SELECT n FROM "+topic) == "(n), 0, 2, SELECT 2, <I>"
	})
}

func TestAClientThatStopsReadingStallsItsReadAndIsDropped(t *testing.T) {
	t.Parallel()
	f := start(t, Options{Limits: Limits{Idle: time.Second}})
	topic, c := f.numbers(1000), f.client()
	// 100 MB, far more than the sockets hold.
	c.send(&pgproto3.Query{String: "SELECT n, repeat('x', 100000) FROM " + topic})
	f.awaitClients(0)
	if n, _ := io.Copy(io.Discard, c.socket); n > 50e6 {
		t.Errorf("%d bytes were sent to a client that read nothing", n)
	}
}

func TestAnalyticStatementsTakeTurns(t *testing.T) {
	t.Parallel()
	f := start(t, Options{Limits: Limits{Analytics: 1}})
	topic, holder, waiter := f.numbers(1000), f.client(), f.client()
	join := fmt.Sprintf("SELECT count(*) FROM %s a JOIN %[1]s b USING (n)", topic)
	holder.want(fmt.Sprintf("BEGIN; DECLARE c CURSOR FOR SELECT a.n, b.n FROM %s a, %[1]s b; MOVE c", topic),
		"BEGIN, DECLARE CURSOR, MOVE 1, <T>")
	waiter.want("SELECT max(n) FROM "+topic, "(max), 999, SELECT 1, <I>")
	if got := waiter.query("SET statement_timeout = 300; " + join); !strings.HasSuffix(got, "ERROR 57014, <I>") {
		t.Errorf("while it is not its turn: %s", got)
	}
	waiter.send(&pgproto3.Query{String: "RESET statement_timeout; " + join})
	holder.want("CLOSE c", "CLOSE CURSOR, <T>")
	waiter.expect("once it is its turn", waiter.replies(), "RESET, (count), 1000, SELECT 1, <I>")
}

func TestWhatAConnectionKeepsIsBounded(t *testing.T) {
	t.Parallel()
	f := start(t, Options{Limits: Limits{MessageBytes: 1 << 20}})
	c := f.client()
	large := "SELECT '" + strings.Repeat("x", 900_000) + "'"
	for i := range keptMessages {
		c.exchange("ParseComplete, <I>", &parse{Name: fmt.Sprint("s", i), Query: large})
	}
	c.exchange("ERROR 54000, <I>", &parse{Query: large})
	c.want("DEALLOCATE ALL", "DEALLOCATE ALL, <I>")
	c.exchange("ParseComplete, <I>", &parse{Query: large})
	huge := slices.Repeat([][]byte{{0, 1, 0x03, 0xe8, 0, 0, 0, 0, 0, 1}}, 2000) // 1e4000 each
	c.exchange("ParseComplete, ERROR 54000, <I>", &parse{Query: "SELECT 1", ParameterOIDs: slices.Repeat([]uint32{pgoid.Numeric}, len(huge))},
		&bind{ParameterFormatCodes: []int16{1}, Parameters: huge})
	for i := range maxOpenResults {
		c.want(fmt.Sprintf("DECLARE c%d CURSOR WITH HOLD FOR SELECT 1", i), "DECLARE CURSOR, <I>")
	}
	c.want("DECLARE more CURSOR WITH HOLD FOR SELECT 1", "ERROR 54000, <I>")
}

func TestShutdown(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic := f.numbers(1)
	idle, writer, follower := f.client(), f.client(), f.client()
	follower.follow(topic, "")
	writer.want("BEGIN; INSERT INTO "+topic+" (n) VALUES (1)", "BEGIN, INSERT 0 1, <T>")
	testkit.Eventually(t, "/readyz answers 200", func() bool {
		code, _ := f.get("/readyz")
		return code == http.StatusOK
	})
	if _, body := f.get("/metrics"); !strings.Contains(body, "kafkasql_gateway_connections 3\n") {
		t.Errorf("/metrics: %s", body)
	}

	ctx, giveUp := context.WithCancel(f.context())
	done := make(chan error, 1)
	go func() { done <- f.server.Shutdown(ctx) }()
	idle.expect("an idle client", idle.replies(), "FATAL 57P01, closed")
	if code, _ := f.get("/readyz"); code != http.StatusServiceUnavailable {
		t.Errorf("/readyz during shutdown: %d", code)
	}
	writer.want("COMMIT", "COMMIT, <I>")
	writer.expect("after its transaction", writer.replies(), "FATAL 57P01, closed")
	follower.expect("a running statement", follower.next(), "1")
	giveUp()
	follower.expect("when time is up", follower.replies(), "FATAL 57P01, closed")
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("Shutdown: %v", err)
	}
}

// It is not parallel, since it counts the goroutines and memory of the process.
func TestHundredClientsLeaveNothingBehind(t *testing.T) {
	const clients = 100
	f := start(t, Options{})
	topic := f.numbers(1)
	groups := make([]string, clients)
	for i := range groups {
		groups[i] = f.Name("g")
	}
	crowd := func() {
		var ready, done sync.WaitGroup
		ready.Add(clients)
		for i, group := range groups {
			c := f.client()
			done.Go(func() {
				defer c.socket.Close()
				switch i % 5 {
				case 0, 1:
					c.follow(topic, ", ConsumerGroupId = "+group)
				case 2:
					c.follow(topic, "")
				case 3:
					c.want("BEGIN; DECLARE c CURSOR FOR SELECT n FROM "+topic+" WITH (ConsumerGroupId = "+group+"); FETCH c",
						"BEGIN, DECLARE CURSOR, (n), 0, FETCH 1, <T>")
				case 4:
					c.want(fmt.Sprintf("SELECT a.n FROM %s a JOIN %[1]s b USING (n)", topic), "(n), 0, SELECT 1, <I>")
				}
				ready.Done()
				ready.Wait()
				if i%5 == 0 {
					c.interrupt(c.cancel)
					c.expect("cancel", c.replies(), "ERROR 57014, <I>")
					c.send(&pgproto3.Terminate{})
				}
			})
		}
		done.Wait()
		f.awaitClients(0)
	}
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // for what was in pools
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}

	crowd() // opens what is shared and stays
	memory, goroutines := heap(), runtime.NumGoroutine()
	crowd()
	t.Logf("before: %d goroutines, %d bytes; after: %d, %d", goroutines, memory, runtime.NumGoroutine(), heap())
	// A leak in any one kind of client would be 20 goroutines, or 20 clients' buffers.
	testkit.Eventually(t, "goroutines and memory are back where they were", func() bool {
		return runtime.NumGoroutine() < goroutines+clients/5 && heap() < memory+4<<20
	})
	testkit.Eventually(t, "no group has a member", func() bool {
		described, err := f.Admin.DescribeGroups(t.Context(), groups...)
		members := 0
		for _, group := range described {
			members += len(group.Members)
		}
		return err == nil && len(described) == clients && members == 0
	})
}
