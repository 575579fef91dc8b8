//go:build unix

package main

import (
	"fmt"
	"testing"

	"github.com/creack/pty"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/kafkasqltest"
)

const leavesSpareScreen = `\x1b\[\?1049l`

// numbered returns the messages {"n":1} to {"n":count}.
func numbered(count int) (messages []string) {
	for n := 1; n <= count; n++ {
		messages = append(messages, fmt.Sprintf(`{"n":%d}`, n))
	}
	return messages
}

// openShell returns a shell on a terminal, at its first prompt. settings are for its environment.
func openShell(t *testing.T, cluster *kafkasqltest.Cluster, settings ...string) *terminal {
	t.Helper()
	cmd := command(t, cluster, "shell")
	cmd.Env = append(append(cmd.Env, "KAFKASQL_HISTORY=", "NO_COLOR=1"), settings...)
	term := openTerminal(t, cmd)
	t.Cleanup(func() { _ = cmd.Wait() })
	term.see(`kafkasql> `)
	return term
}

// enter types a line, and waits for output that matches and then the prompt.
func (term *terminal) enter(line, pattern string) {
	term.t.Helper()
	term.press(line + "\r")
	term.see(`(?s)` + pattern + `.*kafkasql> `)
}

func TestAWatchedCountCostsOnlyTheNewMessages(t *testing.T) {
	t.Parallel()
	cluster := clusterWith(t, "t", numbered(20_000)...)
	term := openShell(t, cluster)
	term.enter(`SELECT date_trunc('minute', _timestamp), count(*) FROM t GROUP BY 1 ORDER BY 1 \watch 0.01 c=2`, leavesSpareScreen)
	if err := cluster.Produce("t", numbered(7)...); err != nil {
		t.Fatal(err)
	}
	term.enter(`\watch 0.01 c=2`, leavesSpareScreen)
	term.press(`\watch 1h` + "\r")
	term.see(`every 1h`)
	term.press("\x03")
	term.see(`(?s)` + leavesSpareScreen + `.*kafkasql> `)
	term.enter(`\format csv`, `is csv`)
	term.enter("SELECT Messages, Cached FROM sys_queries WHERE Statement LIKE 'SELECT date%';",
		`\n20000,0\s+0,20000\s+7,20000\s+0,20007\s+0,20007\r`)
}

func TestAWatchFitsTheTerminalAndJoinsNoGroup(t *testing.T) {
	t.Parallel()
	cluster := clusterWith(t, "t", numbered(100)...)
	cluster.Fake().ControlKey(int16(kmsg.JoinGroup), func(kmsg.Request) (kmsg.Response, error, bool) {
		t.Error("the watch joins the group")
		return nil, nil, false
	})
	cmd := command(t, cluster, "query", "-g", "job", "-XAutoCommit=true", "--watch=1h", "SELECT n FROM t")
	term := openTerminal(t, cmd)
	term.see(`(?s)\x1b\[H.*notice: AutoCommit leaves.* 14 .*… 68 more lines ….* 100 .*100 rows`)
	if err := pty.Setsize(term.file, &pty.Winsize{Rows: 10, Cols: 200}); err != nil {
		t.Fatal(err)
	}
	term.see(`(?s)\x1b\[H.*… 98 more lines …`)
	term.press("\x03")
	term.see(`(?s)` + leavesSpareScreen + `.*100 rows`)
	if err := cmd.Wait(); err != nil {
		t.Error(err)
	}
}
