//go:build cgo

package gateway

import (
	"fmt"
	"strings"
	"testing"
)

// hold opens a cursor that keeps its turn, and returns the replies.
func (c *client) hold(name, topic string) string {
	return c.query(fmt.Sprintf("DECLARE %s CURSOR WITH HOLD FOR SELECT a.n, b.n FROM %s a, %[2]s b; MOVE %[1]s", name, topic))
}

const held = "DECLARE CURSOR, MOVE 1, <I>"

func (c *client) wantJoin(topic string) {
	c.t.Helper()
	c.want(fmt.Sprintf("SELECT count(*) FROM %s a JOIN %[1]s b USING (n)", topic), "(count), 1000, SELECT 1, <I>")
}

func (c *client) wantNoTurn(sql string) {
	c.t.Helper()
	if got := c.query("SET statement_timeout = 300; " + sql); !strings.HasSuffix(got, "ERROR 57014, <I>") {
		c.t.Errorf("while it is not its turn: %s", got)
	}
}

func TestCursorsLeaveTurnsForOthersWithoutAUsersFile(t *testing.T) {
	t.Parallel()
	f := start(t, Options{Limits: Limits{Analytics: 3}})
	topic, first, second, third := f.numbers(1000), f.client(), f.client(), f.client()
	first.expect("the first cursor", first.hold("a", topic), held)
	first.expect("a cursor that would wait for its own client", first.hold("b", topic), "DECLARE CURSOR, ERROR 53000, <I>")
	second.expect("another client's cursor", second.hold("a", topic), held)
	third.wantNoTurn(fmt.Sprintf("DECLARE c CURSOR FOR SELECT a.n FROM %s a, %[1]s b; MOVE c", topic))
	third.wantJoin(topic)
	first.wantJoin(topic)
	first.want("CLOSE a", "CLOSE CURSOR, <I>")
	third.expect("once a cursor is closed", third.hold("a", topic), held)
}

func TestOneUserCannotTakeEveryTurn(t *testing.T) {
	t.Parallel()
	f := start(t, Options{Limits: Limits{Analytics: 2}, Users: []User{
		newUser(t, "alice", Read, everything, nil), newUser(t, "bob", Read, everything, nil),
	}})
	topic, alice, bob := f.numbers(1000), f.client(), f.client("user=bob")
	alice.expect("a cursor", alice.hold("a", topic), held)
	f.client().wantNoTurn(fmt.Sprintf("SELECT count(*) FROM %s a, %[1]s b", topic))
	bob.wantJoin(topic)
	bob.expect("the last turn", bob.hold("a", topic), held)
	f.client().want("SELECT relname FROM pg_catalog.pg_class WHERE relname = '"+topic+"'", "(relname), "+topic+", SELECT 1, <I>")
}
