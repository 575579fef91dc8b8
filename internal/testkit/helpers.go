package testkit

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// Patience is how long a test waits for something that should happen at once.
const Patience = 90 * time.Second

// Main runs a package's tests and fails if they leave a goroutine behind.
func Main(m *testing.M, opts ...goleak.Option) {
	code := m.Run()
	if code == 0 {
		// goleak waits half a second, too little on a busy machine.
		err := goleak.Find(opts...)
		for deadline := time.Now().Add(20 * time.Second); err != nil && time.Now().Before(deadline); {
			err = goleak.Find(opts...)
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// Eventually waits until done returns true, and fails the test if it never does.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up after %v of waiting for this: %s", Patience, what)
		}
		time.Sleep(pause)
	}
}

// Conformance returns the folder of a set of public test files.
func Conformance(t testing.TB, set string) string {
	t.Helper()
	root := os.Getenv("KAFKASQL_CONFORMANCE")
	if root == "" {
		t.Skip("set KAFKASQL_CONFORMANCE to the folder of public test files")
	}
	dir := filepath.Join(root, set)
	if _, err := os.Stat(dir); err != nil {
		t.Fatal(err)
	}
	return dir
}

// FreePort reserves a loopback port for another process to listen on.
func FreePort(t testing.TB) int {
	t.Helper()
	return FreePorts(t, 1)
}

// FreePorts reserves n ports in a row, up to 15, and returns the first. They
// lie below the range that outgoing connections take theirs from. The test
// holds the port before them, which keeps other test processes off the block.
func FreePorts(t testing.TB, n int) int {
	t.Helper()
	const lowest, blocks, blockSize = 20000, 750, 16
	if n >= blockSize {
		t.Fatalf("cannot reserve %d ports in a row", n)
	}
	listen := func(port int) (net.Listener, error) {
		return net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
	}
search:
	for _, block := range rand.Perm(blocks) {
		base := lowest + block*blockSize
		guard, err := listen(base)
		if err != nil {
			continue
		}
		for port := base + 1; port <= base+n; port++ {
			probe, err := listen(port)
			if err != nil {
				guard.Close()
				continue search
			}
			probe.Close()
		}
		t.Cleanup(func() { guard.Close() })
		return base + 1
	}
	t.Fatal("no free port")
	return 0
}

var startDir, _ = os.Getwd()

// Root returns the top folder of the checkout.
func Root() string {
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	panic("testkit: no go.mod above " + startDir)
}

// Pages returns the README and the docs, by their paths in the checkout.
func Pages(t testing.TB) map[string]string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(Root(), "docs", "*.md"))
	if err != nil {
		t.Fatal(err)
	}
	texts := map[string]string{}
	for _, path := range append(paths, filepath.Join(Root(), "README.md")) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		name, _ := filepath.Rel(Root(), path)
		texts[filepath.ToSlash(name)] = string(text)
	}
	return texts
}

// Querier is a *sql.DB, a *sql.Conn or a *sql.Tx.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Rows runs a query to its end. It returns each row's values joined by "|",
// with NULL as NULL and times in RFC 3339.
func Rows(t testing.TB, q Querier, query string, args ...any) []string {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	lines, err := TryRows(ctx, q, query, args...)
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return lines
}

// TryRows is Rows for a query that may fail. It also returns the rows before the error.
func TryRows(ctx context.Context, q Querier, query string, args ...any) ([]string, error) {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells := make([]sql.NullString, len(columns))
	targets := make([]any, len(columns))
	for i := range cells {
		targets[i] = &cells[i]
	}
	var lines []string
	texts := make([]string, len(columns))
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return lines, err
		}
		for i, cell := range cells {
			texts[i] = cell.String
			if !cell.Valid {
				texts[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	return lines, rows.Err()
}
