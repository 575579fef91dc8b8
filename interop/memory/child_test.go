//go:build interop && linux

package memory_test

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/kafkasql/kafkasql"
	_ "github.com/kafkasql/kafkasql/analytics"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

const (
	childVariable = "KAFKASQL_TEST_MEMORY_CHILD"
	// hardCap ends a child that runs away. It bounds the addresses in use, which are
	// more than what is resident: the stacks of threads, and memory handed back.
	hardCap = 2 << 30
)

// trial is what a child does, and outcome what came of it.
type (
	trial struct {
		DSN, SQL string
		// ListenFor, if not 0, is the rows to take with Listen.
		ListenFor int
	}
	outcome struct {
		Rows    int
		First   string // value
		Err     string
		IsLimit bool
		PeakMiB int
	}
)

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		testkit.Main(m)
	} else if err := serveAsChild(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// inChild runs a trial in a new process, with as many workers as any machine would have.
func inChild(t *testing.T, what trial) (o outcome) {
	t.Helper()
	input, err := json.Marshal(what)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*testkit.Patience)
	defer cancel()
	child := exec.CommandContext(ctx, os.Args[0])
	child.Env = append(os.Environ(), childVariable+"=1", "GOMAXPROCS=8", "GOGC=100", "GOMEMLIMIT=off")
	var complaints bytes.Buffer
	child.Stdin, child.Stderr = bytes.NewReader(input), &complaints
	output, err := child.Output()
	if err == nil {
		err = json.Unmarshal(output, &o)
	}
	if err != nil {
		t.Fatalf("the child failed: %v\n%.1000s", err, &complaints)
	}
	return o
}

func serveAsChild() (err error) {
	if err := syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: hardCap, Max: hardCap}); err != nil {
		return err
	}
	var what trial
	if err := json.NewDecoder(os.Stdin).Decode(&what); err != nil {
		return err
	}
	db, err := sql.Open("kafka", what.DSN)
	if err != nil {
		return err
	}
	defer db.Close()
	var o outcome
	run := o.query
	if what.ListenFor > 0 {
		run = o.listen
	}
	if err := run(db, what); err != nil {
		o.Err, o.IsLimit = err.Error(), errors.Is(err, kafkasql.ErrLimit)
	}
	o.PeakMiB, err = peakMiB()
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(o)
}

func (o *outcome) query(db *sql.DB, what trial) error {
	rows, err := db.Query(what.SQL)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	targets := make([]any, len(columns))
	for i := range targets {
		targets[i] = new(any)
	}
	for ; rows.Next(); o.Rows++ {
		if o.Rows > 0 {
			continue
		}
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		o.First = fmt.Sprintf("%.20v", fmt.Sprint(*targets[0].(*any)))
	}
	return rows.Err()
}

func (o *outcome) listen(db *sql.DB, what trial) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	return kafkasql.Listen(ctx, db, what.SQL, kafkasql.ListenOptions{BatchSize: what.ListenFor}, func(_ context.Context, b *kafkasql.Batch) error {
		o.Rows += len(b.Rows)
		if o.Rows >= what.ListenFor {
			cancel()
		}
		return nil
	})
}

// peakMiB asks the kernel. The figure of getrusage would count the parent's too.
func peakMiB() (int, error) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	_, err = fmt.Sscan(rest, &kib)
	return kib >> 10, err
}
