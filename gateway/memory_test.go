//go:build cgo

package gateway

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

// padded is a query of so many bytes.
func padded(size int) string { return "SELECT 1 AS a /*" + strings.Repeat("x", size) + "*/" }

func TestAMessageThatCannotFitIsRefusedAndTheConnectionLives(t *testing.T) {
	t.Parallel()
	f := start(t, Options{Limits: Limits{Memory: leastMemory}})
	c, huge := f.client(), padded(15<<20)
	c.want(huge, "ERROR 53200, <I>")
	c.exchange("ERROR 53200, <I>", extended(huge, huge)...)
	c.want(padded(1<<20), "(a), 1, SELECT 1, <I>")
	c.want("SELECT 1"+strings.Repeat(",1", 400_000), "ERROR 53200, <I>")
}

func TestPreparedStatementsLeaveMemoryForOthers(t *testing.T) {
	t.Parallel()
	f := start(t, Options{Limits: Limits{Memory: leastMemory}})
	first, second, large := f.client(), f.client(), padded(5<<20)
	first.exchange("ParseComplete, <I>", &parse{Name: "a", Query: large})
	if _, body := f.get("/metrics"); strings.Contains(body, "gateway_memory_bytes 0\n") || !strings.Contains(body, "gateway_memory_limit_bytes 3.3554432e+07") {
		t.Errorf("/metrics: %s", body)
	}
	second.exchange("ERROR 53200, <I>", &parse{Name: "a", Query: large})
	second.exchange("ParseComplete, <I>", &parse{Name: "small", Query: "SELECT 1"})
	first.want("DEALLOCATE a", "DEALLOCATE, <I>")
	second.exchange("ParseComplete, <I>", &parse{Name: "a", Query: large})
}

func TestAStatementWaitsForMemoryAndCursorsCanStillBeClosed(t *testing.T) {
	t.Parallel()
	f := start(t, Options{Limits: Limits{Memory: leastMemory}})
	topic, holder, waiter := f.numbers(10), f.client(), f.client()
	holder.want("BEGIN; DECLARE c CURSOR FOR SELECT n FROM "+topic, "BEGIN, DECLARE CURSOR, <T>")
	others := f.server.budget.Open(t.Context(), 0, 0)
	defer others.Close()
	meter := others.Keeping(forConnection)
	meter.Note(leastMemory)

	waiter.want("SET statement_timeout = 100", "SET, <I>")
	waiter.want("SELECT max(n) FROM "+topic, "ERROR 57014, <I>")
	waiter.want("RESET statement_timeout", "RESET, <I>")
	waiter.send(&pgproto3.Query{String: "SELECT max(n) FROM " + topic})
	holder.want("CLOSE c; COMMIT", "CLOSE CURSOR, COMMIT, <I>")
	others.Close()
	waiter.expect("once there is memory", waiter.replies(), "(max), 9, SELECT 1, <I>")
}

func TestAnIdleConnectionHoldsNoMemory(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic, c := f.numbers(10), f.client()
	for _, sql := range []string{
		"SELECT repeat('x', 1000000)",
		"SELECT n FROM " + topic + " LIMIT 1; CALL CommitOffset(); SHOW ALL; DESCRIBE " + topic,
		fmt.Sprintf("SELECT 1 FROM %s a, %[1]s b; SELECT 1/0", topic),
		insert(topic, "1") + " RETURNING n",
		"DECLARE c CURSOR FOR SELECT n FROM " + topic + "; FETCH c",
		padded(1<<20) + ";" + padded(1<<20),
	} {
		c.query(sql)
		testkit.Eventually(t, fmt.Sprintf("nothing is held after %.60s", sql), func() bool { return f.server.budget.Used() == 0 })
	}
}

func TestTheDefaultMemoryKnowsOfContainers(t *testing.T) {
	t.Parallel()
	const machine = "MemTotal:        1000 kB\nMemFree: 5 kB\n"
	for want, files := range map[int64]map[string]string{
		0:       {},
		1024000: {"proc/meminfo": machine, "proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"},
		2000: {
			"proc/meminfo": machine, "proc/self/cgroup": "0::/a/b\n",
			"sys/fs/cgroup/a/memory.max": "2000\n", "sys/fs/cgroup/a/b/memory.max": "3000\n",
		},
		4000: {"proc/meminfo": machine, "proc/self/cgroup": "5:cpu:/x\n4:memory:/docker/1\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "4000\n"},
	} {
		root := fstest.MapFS{}
		for name, text := range files {
			root[name] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := machineMemory(root); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}
