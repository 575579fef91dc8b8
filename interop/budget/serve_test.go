//go:build interop && linux

// Package budget loads a real "kafkasql serve" with more than its --max-memory
// can hold, and kills it, as a container would, if it passes a cap.
package budget

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

const (
	budget      = 256 << 20
	residentCap = budget + 200<<20
)

// server is a gateway's process.
type server struct {
	t             *testing.T
	pid           int
	address, http string
}

func startServer(t *testing.T, program, dsn string) *server {
	cmd := exec.Command(program, "serve", "--dsn", dsn, "--max-memory", fmt.Sprint(budget),
		"--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--log-format", "json")
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	s := &server{t: t, pid: cmd.Process.Pid}
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		for t.Context().Err() == nil && s.peak() <= residentCap {
			time.Sleep(20 * time.Millisecond)
		}
		peak := s.peak()
		t.Logf("at most %d MiB were resident", peak>>20)
		if peak == 0 || peak > residentCap {
			t.Errorf("the process died, or passed the cap of %d MiB", residentCap>>20)
		}
		_ = cmd.Process.Kill()
	}()
	t.Cleanup(func() {
		<-watched
		_ = cmd.Wait() // it was killed
	})
	for log := json.NewDecoder(stderr); s.address == ""; {
		var line struct{ Msg, Address string }
		if err := log.Decode(&line); err != nil {
			t.Fatalf("the gateway did not start: %v", err)
		}
		if line.Msg == "listening" {
			s.address = line.Address
		} else if line.Address != "" {
			s.http = line.Address
		}
	}
	go func() { _, _ = io.Copy(io.Discard, stderr) }()
	return s
}

// peak returns the most memory that was ever resident, or 0 if the process has ended.
func (s *server) peak() (bytes int64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(rest, &bytes)
	return bytes << 10
}

func (s *server) connect() *pgconn.PgConn {
	conn, err := pgconn.Connect(s.t.Context(), "postgres://alice@"+s.address+"/kafka?sslmode=disable")
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

// try returns the first value of a script's last result, or false if it was refused for lack of room.
func (s *server) try(conn *pgconn.PgConn, script string) (value string, ok bool) {
	ctx, cancel := context.WithTimeout(s.t.Context(), 4*testkit.Patience)
	defer cancel()
	results, err := conn.Exec(ctx, script).ReadAll()
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && strings.HasPrefix(refusal.Code, "53") {
		return refusal.Message, false
	}
	if err != nil {
		if !s.t.Failed() { // a hundred clients may have the same to say
			s.t.Errorf("%.80s: %v", script, err)
		}
		return "", false
	}
	if rows := results[len(results)-1].Rows; len(rows) > 0 {
		value = string(rows[0][0])
	}
	return value, true
}

func (s *server) awaitNothingHeld() {
	testkit.Eventually(s.t, "the gateway holds no memory", func() bool {
		response, err := http.Get("http://" + s.http + "/metrics")
		if err != nil {
			s.t.Fatal(err)
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return strings.Contains(string(body), "kafkasql_gateway_memory_bytes 0\n")
	})
}
