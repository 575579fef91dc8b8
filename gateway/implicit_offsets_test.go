//go:build cgo

package gateway

import (
	"fmt"
	"strings"
	"testing"
)

// wantCommitted runs a script that must succeed, and checks where it leaves the group.
func (f *fixture) wantCommitted(c *client, script, group, topic string, want int64) {
	f.t.Helper()
	if got := c.query(script); strings.Contains(got, "ERROR") {
		f.t.Errorf("%s\n%s: %s", script, got, c.last.Message)
	}
	if got := f.Committed(group, topic)[0]; got != want {
		f.t.Errorf("%s\nthe group is at offset %d, want %d", script, got, want)
	}
}

func TestAScriptMaySeekAndThenJoinTheGroup(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic, other, out, group := f.numbers(9), f.numbers(1), f.numbers(1), f.Name("g")
	seek := func(offset int) string { return fmt.Sprintf("CALL CommitOffset('%s', 0, %d); ", topic, offset) }
	read := "SELECT n FROM " + topic + " LIMIT 1; "

	c := f.client("ConsumerGroupId=" + group)
	f.wantCommitted(c, "CALL SeekOffset('"+topic+"', 'Earliest'); "+read+"CALL CommitOffset()", group, topic, 1)
	c.want("DISCARD ALL", "DISCARD ALL, <I>")
	f.wantCommitted(c, seek(3)+read, group, topic, 3)
	f.wantCommitted(c, "CALL CommitOffset()", group, topic, 4)
	c.want("DISCARD ALL", "DISCARD ALL, <I>")
	f.wantCommitted(c, seek(5)+"INSERT INTO "+out+" "+read+"CALL CommitOffset()", group, topic, 6)
	c.want("DISCARD ALL", "DISCARD ALL, <I>")
	f.wantCommitted(c, seek(7)+"SELECT n FROM "+other, group, topic, 7)

	// As a member for one topic it takes the other too, unless another member has that.
	f.wantCommitted(c, seek(8)+"SELECT n FROM "+other+"; CALL CommitOffset()", group, topic, 8)
	c.want("DISCARD ALL", "DISCARD ALL, <I>")
	f.client("ConsumerGroupId=" + group).query(read)
	c.query(seek(2) + "SELECT n FROM " + other + "; CALL CommitOffset()")
	if !strings.Contains(c.last.Message, "ProducerMode=Synchronous") || f.Committed(group, topic)[0] != 8 {
		t.Errorf("offsets from inside and outside the group: %q", c.last.Message)
	}
}

func TestALaterCommitDoesNotMoveAnAnalyticCursor(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic := f.numbers(5)
	// With ReadDuration, its scans start after the CALL.
	declare := fmt.Sprintf("DECLARE c CURSOR FOR SELECT count(*) FROM %s a JOIN %[1]s b USING (n) WITH (ReadDuration = 0.5); ", topic)
	call := "CALL CommitOffset('" + topic + "', 0, 3); "
	committed := strings.Replace(declare, "FOR", "WITH HOLD FOR", 1) + call + "COMMIT; FETCH c"
	for group, script := range map[string]string{
		f.Name("g"): "BEGIN; " + declare + call + "FETCH c",
		f.Name("h"): committed,
		"":          committed,
	} {
		c := f.client()
		if got := c.query("SET ConsumerGroupId = '" + group + "'; " + script); !strings.Contains(got, "(count), 5, FETCH 1") {
			t.Errorf("%s\n%s: %s", script, got, c.last.Message)
		}
	}
}

func TestAScriptSeesItsOwnCommits(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic, group := f.numbers(5), f.Name("g")
	c := f.client("ConsumerGroupId=" + group)
	for _, where := range []string{"GroupId = '" + group + "'", "Topic = '" + topic + "'"} {
		got := c.query("SELECT n FROM " + topic + " LIMIT 2; CALL CommitOffset(Metadata => 'a run'); " +
			`SELECT "Offset", Lag, Metadata FROM sys_offsets WHERE ` + where + "; ROLLBACK")
		if !strings.Contains(got, "(Offset|Lag|Metadata), 2|3|a run, SELECT 1") {
			t.Errorf("WHERE %s: %s", where, got)
		}
	}
}
