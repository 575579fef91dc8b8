//go:build unix

package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/kafkasql/kafkasql/internal/testkit"
	"github.com/kafkasql/kafkasql/kafkasqltest"
)

// command runs the kafkasql that testscript.Main has put on the PATH.
func command(t *testing.T, cluster *kafkasqltest.Cluster, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "kafkasql", args...)
	cmd.Env = append(os.Environ(), dsnVariable+"="+cluster.DSN(), "TERM=xterm", "INPUTRC="+os.DevNull, raceOptions)
	return cmd
}

func clusterWith(t *testing.T, topic string, messages ...string) *kafkasqltest.Cluster {
	t.Helper()
	cluster := kafkasqltest.New(t)
	if err := cluster.CreateTopic(topic, 1); err != nil {
		t.Fatal(err)
	}
	if err := cluster.Produce(topic, messages...); err != nil {
		t.Fatal(err)
	}
	return cluster
}

// terminal is the other end of a command's pseudo-terminal.
type terminal struct {
	t    *testing.T
	file *os.File

	mu     sync.Mutex
	unread []byte
}

func openTerminal(t *testing.T, cmd *exec.Cmd) *terminal {
	t.Helper()
	file, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 100})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	term := &terminal{t: t, file: file}
	go func() {
		for buf := make([]byte, 4096); ; {
			n, err := file.Read(buf)
			if err != nil {
				return
			}
			term.mu.Lock()
			term.unread = append(term.unread, buf[:n]...)
			term.mu.Unlock()
		}
	}()
	return term
}

// see waits for output that matches, and passes it.
func (term *terminal) see(pattern string) {
	term.t.Helper()
	wanted := regexp.MustCompile(pattern)
	for deadline := time.Now().Add(testkit.Patience); ; time.Sleep(5 * time.Millisecond) {
		term.mu.Lock()
		unread, at := term.unread, wanted.FindIndex(term.unread)
		if at != nil {
			term.unread = unread[at[1]:]
		}
		term.mu.Unlock()
		if at != nil {
			return
		}
		if time.Now().After(deadline) {
			term.t.Fatalf("no %s in %q", pattern, unread)
		}
	}
}

func (term *terminal) press(keys string) {
	term.t.Helper()
	if _, err := term.file.WriteString(keys); err != nil {
		term.t.Fatal(err)
	}
}

func TestShellOnATerminal(t *testing.T) {
	t.Parallel()
	cluster := clusterWith(t, "events", `{"colour": "red\u001b[2J"}`)
	history := filepath.Join(t.TempDir(), "history")
	cmd := command(t, cluster, "shell")
	cmd.Env = append(cmd.Env, "KAFKASQL_HISTORY="+history)
	term := openTerminal(t, cmd)

	term.see(`kafkasql> `)
	// Ctrl-C drops a line, and Ctrl-B and Ctrl-E move back and to the end.
	term.press("nonsense\x03")
	term.see(`(?s)\r\n.*kafkasql> `)
	// Tab gets a keyword, as completion gives up on a cluster that is slow to list its topics.
	term.press("SELECT 'é' AS x\x02\x02\x02\x02\x02\x02\x02東京\x05\rFRO\t")
	term.see(`FROM`)
	term.press(" events;\r")
	term.see(`(?s) 東京é\r\n.*\(1 row, 1 message read, .*kafkasql> `)

	term.press("SELECT colour FROM events WITH (ReadDuration = forever);\r")
	term.see(`red\\x1b\[2J`)
	term.see(`waiting for more`)
	if err := cluster.Produce("events", `{"colour": "blue"}`); err != nil {
		t.Fatal(err)
	}
	term.see(`blue`)
	term.press("\x03")
	term.see(`(?s)interrupted.*kafkasql> `)

	term.press("SET Password = 'hunter2';\r")
	term.see(`(?s)error: .*kafkasql> `)
	term.press("BEGIN;\r")
	term.see(`kafkasql\*> `)
	term.press("\x04")
	term.see(`rolled back`)
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	if saved, _ := os.ReadFile(history); !strings.Contains(string(saved), `AS x\nFROM events;`) || strings.Contains(string(saved), "hunter2") {
		t.Errorf("the history is %s", saved)
	}
}

func TestClosedPipeIsQuietAndCommitsNothing(t *testing.T) {
	t.Parallel()
	cluster := clusterWith(t, "t", `{"n": 1}`, `{"n": 2}`)
	for flag, status := range map[string]int{"--commit": exitFailure, "-XAutoCommit=true": 0} {
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		// A process that another test is starting may hold the reader for a moment.
		reader.Close()
		testkit.Eventually(t, "a closed pipe", func() bool { _, err := writer.WriteString("x"); return err != nil })
		var stderr bytes.Buffer
		cmd := command(t, cluster, "query", "-g", "job", flag, "SELECT n FROM t")
		cmd.Stdout, cmd.Stderr = writer, &stderr
		err = cmd.Run()
		if cmd.ProcessState.ExitCode() != status || stderr.Len() > 0 {
			t.Errorf("%s: %v, %s", flag, err, &stderr)
		}
		writer.Close()
	}
	if out, err := command(t, cluster, "query", "-g", "job", "-o", "csv", "SELECT n FROM t").Output(); string(out) != "n\n1\n2\n" {
		t.Errorf("the group goes on with %q, %v", out, err)
	}
}

func TestParquetIsNotWrittenToATerminal(t *testing.T) {
	t.Parallel()
	cmd := command(t, kafkasqltest.New(t), "query", "-o", "parquet", "SELECT 1")
	openTerminal(t, cmd).see(`not for a terminal`)
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != exitWrongUse {
		t.Errorf("it ends with %v", err)
	}
}
