//go:build unix

package main

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestOnlyWhatDoesNotFitIsPaged(t *testing.T) {
	t.Parallel()
	term := openShell(t, clusterWith(t, "t", numbered(100)...), `PAGER=sed -e 's/^/paged:/'`)
	term.enter("SET ConsumerGroupId = job;", `SET\r`)
	term.enter("SELECT n FROM t LIMIT 36;", `\n 36\r`)
	term.enter("SELECT n FROM t;", `paged:   n\r.*paged: 100\r\n\(100 rows`)
	term.enter("CALL CommitOffset();", `error: the result went to a pager`)

	// These must be seen as they come, or are about to be committed.
	term.enter("SELECT n FROM t LIMIT 50 WITH (ReadDuration = forever);", `\n 50\r`)
	term.enter("SELECT n FROM t LIMIT 40 WITH (AutoCommit = true);", `\n 40\r`)
	term.enter("INSERT INTO t SELECT n FROM t RETURNING n;", `\n 100\r\n\(60 rows written`)
	term.enter("SELECT n FROM t LIMIT 45; CALL CommitOffset();", `\n 85\r.*│ +85\b`)
	term.enter(`\pager off`, `Paging is off`)
	term.enter("SELECT n FROM t;", `\n 100\r\n\(75 rows`)
}

func TestQuittingThePagerStopsTheRead(t *testing.T) {
	t.Parallel()
	term := openShell(t, clusterWith(t, "t", numbered(20_000)...), "PAGER=head -n 3")
	term.enter("SELECT n, repeat('x', 50) FROM t WITH (ConsumerGroupId = job);", `\(stopped after`)
	term.enter("CALL CommitOffset();", `error: .*no result to commit`)
	term.enter("SELECT 'was ' || Ended FROM sys_queries WHERE Statement LIKE 'SELECT n,%';", `was (cancelled|error)`)
	term.enter("SELECT count(*) FROM sys_offsets WHERE \"Offset\" > 0;", `\n +0\r`)
}

func TestCtrlCLeavesTheTerminalToThePager(t *testing.T) {
	t.Parallel()
	// Like less, this pager outlives Ctrl-C. It reads on once it is given a line.
	const pager = `PAGER=(trap '' INT; echo started; read line </dev/tty; tail -n 1)`
	term := openShell(t, clusterWith(t, "t", numbered(20_000)...), pager)
	term.press("SELECT n, repeat('x', 50) FROM t;\r")
	term.see(`started`)
	for range 2 {
		term.press("\x03")
		term.see(`\^C`)
	}
	term.enter("", `error: interrupted.*error: interrupted`)
	term.enter("SELECT 6 * 7;", ` 42\r`)
}

func TestAPagerThatIsNotThere(t *testing.T) {
	t.Parallel()
	cluster := clusterWith(t, "t", numbered(100)...)
	for pager, want := range map[string]string{
		"":                 `\n 100\r\n\(100 rows`,
		"no-such-pager -S": `\n 100\r\nnotice: the pager "no-such-pager" is not found`,
		"false":            `error: the pager "false" failed`,
	} {
		openShell(t, cluster, "PAGER="+pager).enter("SELECT n FROM t;", want)
	}
}

func TestAFileThatFailsLeavesTheShellAndCommitsNothing(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has /dev/full")
	}
	t.Parallel()
	term := openShell(t, clusterWith(t, "t", numbered(100)...), "PAGER=false")
	term.enter(`\o /dev/full`, `Results go to`)
	term.enter("SELECT n FROM t WITH (ConsumerGroupId = job);", `no space left.*standard output again`)
	term.enter("CALL CommitOffset();", `error: the result's rows were not all written`)

	term.enter("SET ConsumerGroupId = q; SET GroupType = Share; CALL SeekOffset('t', 'Earliest');", `\(1 row`)
	term.enter(`\o /dev/full`, `Results go to`)
	term.enter("SELECT n FROM t LIMIT 1;", `no space left`)
	term.enter("CALL Acknowledge();", `\n +0\r`)

	path := filepath.Join(t.TempDir(), "rows")
	term.enter(`\o `+path, `Results go to`)
	term.enter("SELECT _value FROM raw.t WITH (GroupType = Consumer, ConsumerGroupId = job);", `\(100 rows`)
	if rows, _ := os.ReadFile(path); !strings.Contains(string(rows), `\x7b226e223a3130307d`) {
		t.Errorf("the file has %s", rows)
	}
}
