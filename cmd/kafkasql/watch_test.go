//go:build unix

package main

import (
	"fmt"
	"testing"

	"github.com/creack/pty"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/kafkasqltest"
)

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
	term.press(`SELECT date_trunc('minute', _timestamp), count(*) FROM t GROUP BY 1 ORDER BY 1 \watch 0.05` + "\r")
	term.see(`20,000 messages read`)
	if err := cluster.Produce("t", numbered(7)...); err != nil {
		t.Fatal(err)
	}
	// However the runs divide the new messages, one that reads none comes after them.
	term.see(`(?s)[ (][1-7] messages? read.*rows?, [\d.]+ m?s\)`)
	term.press("\x03")
	term.see(`(?s)\x1b\[\?1049l.*kafkasql> `)
	term.enter(`\watch c=1`, `\x1b\[\?1049l`)
	term.enter(`\format csv`, `is csv`)
	term.enter("SELECT sum(Messages), max(Messages + Cached) FROM sys_queries WHERE Statement LIKE 'SELECT date%';", `\n20007,20007\r`)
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
	term.see(`(?s)\x1b\[\?1049l.*100 rows`)
	if err := cmd.Wait(); err != nil {
		t.Error(err)
	}
}
