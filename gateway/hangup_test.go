//go:build cgo

package gateway

import (
	"net"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

func queries(statements ...string) (all messages) {
	for _, sql := range statements {
		all = append(all, &pgproto3.Query{String: sql})
	}
	return all
}

// leave sends the messages and Terminate, and closes without reading.
func (c *client) leave(last ...pgproto3.FrontendMessage) {
	c.send(append(last, &pgproto3.Terminate{})...)
	c.socket.Close()
}

func TestWhatComesBeforeTerminateRuns(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	source, reader := f.numbers(2), f.client()
	for name, sent := range map[string]func(topic string) messages{
		"a query":  func(topic string) messages { return queries(insert(topic, "1")) },
		"extended": func(topic string) messages { return append(extended(insert(topic, "1")), &pgproto3.Sync{}) },
		"a copy": func(topic string) messages {
			return queries("INSERT INTO " + topic + " (n) SELECT max(n) FROM " + source)
		},
		"a script with a slow read": func(topic string) messages {
			return queries(insert(topic, "1") + "; SELECT n FROM " + source + " WITH (ReadDuration = 1.5)")
		},
		"queries whose answers cannot be sent": func(topic string) messages {
			return queries("SELECT 1", "BEGIN", "SELECT n FROM "+source, insert(topic, "1"), "COMMIT")
		},
	} {
		t.Log(name)
		topic := f.numbers(1)
		f.client().leave(sent(topic)...)
		f.awaitClients(1)
		reader.want("SELECT n FROM "+topic, "(n), 0, 1, SELECT 2, <I>")
	}
}

func TestAQueryMayFollowTheStartupMessageAtOnce(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic := f.numbers(1)
	f.stranger().leave(startup(pgproto3.ProtocolVersion30), &pgproto3.Query{String: insert(topic, "1")})
	f.client().awaitNumbers(topic, "0, 1")
}

func TestTerminateCommitsNothingByItself(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic := f.numbers(1)
	f.client().leave(extended(insert(topic, "1"))...)
	f.client().leave(queries("BEGIN", insert(topic, "2"))...)
	f.awaitClients(0)
	f.Send(topic, 0, `{"n":3}`)
	f.client().awaitNumbers(topic, "0, 3")
}

func TestAClientThatLeavesCommitsOnlyTheRowsItWasSent(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic, group := f.numbers(5), f.Name("g")
	c := f.client("ConsumerGroupId=" + group)
	c.want("SELECT n FROM "+topic+" LIMIT 2", "(n), 0, 1, SELECT 2, <I>")
	c.leave(queries("CALL CommitOffset()")...)
	f.awaitClients(0)

	// The row comes only once the client has gone.
	c = f.client("ConsumerGroupId=" + group)
	c.leave(queries("SELECT n FROM "+topic+" WHERE n = 5 LIMIT 1 WITH (ReadDuration = 60)", "CALL CommitOffset()")...)
	testkit.Eventually(t, "the gateway has seen the client leave", f.allHungUp)
	f.Send(topic, 0, `{"n":5}`)
	f.awaitClients(0)
	if got := f.Committed(group, topic)[0]; got != 2 {
		t.Errorf("the group is at offset %d, want 2", got)
	}
}

func (f *fixture) allHungUp() bool {
	f.server.mu.Lock()
	defer f.server.mu.Unlock()
	for _, c := range f.server.clients {
		if c.in.hungUp.Err() == nil {
			return false
		}
	}
	return true
}

func TestReadsForNobodyEnd(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic, target := f.numbers(1), f.numbers(1)
	hour := "SELECT n FROM " + topic + " WITH (ReadDuration = 3600)"
	forever := "SELECT n FROM topics('" + topic + "', ReadDuration => forever)"
	f.client().leave(queries(hour)...)
	f.client().leave(queries(forever, "SELECT 1")...)
	f.client().leave(queries("EXPLAIN ANALYZE " + hour)...)
	f.client().leave(queries("EXPLAIN ANALYZE SELECT n FROM "+topic+" LIMIT 2 WITH (ReadDuration = forever)", "SELECT 1")...)
	f.client().leave(queries("INSERT INTO " + target + " " + forever)...)
	f.client().leave(queries("BEGIN; DECLARE c CURSOR FOR "+forever, "FETCH ALL c", "COMMIT")...)
	killed := f.client()
	killed.send(queries(hour, hour)...)
	killed.socket.Close()
	f.awaitClients(0)
}

func TestAClientThatClosesOnlyItsHalfIsAnswered(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic, c := f.numbers(1), f.client()
	c.send(queries(insert(topic, "1"))...)
	if err := c.socket.(*net.TCPConn).CloseWrite(); err != nil {
		t.Fatal(err)
	}
	c.expect("after the close", c.replies()+", "+c.next(), "INSERT 0 1, <I>, closed")
}
