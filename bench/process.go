package main

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
)

const startTimeout = 3 * time.Minute

// binary builds the command as a user would, with analytics in it.
func (b *bench) binary(ctx context.Context) (string, error) {
	if b.binaryPath == "" {
		path := filepath.Join(b.folder, "kafkasql")
		build := exec.CommandContext(ctx, "go", "build", "-o", path, "github.com/kafkasql/kafkasql/cmd/kafkasql")
		if output, err := build.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%w: %s", err, output)
		}
		b.binaryPath = path
	}
	return b.binaryPath, nil
}

type lineCounter int

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte("\n")))
	return len(p), nil
}

// peakOf returns a process's peak resident memory. It works on Linux only.
func peakOf(pid int) (mebibytes float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if _, rest, ok := strings.Cut(string(status), "VmHWM:"); ok {
		_, _ = fmt.Sscan(rest, &mebibytes)
	}
	return mebibytes / 1024
}

// countOutput runs a program, and answers with the number of lines it wrote.
func countOutput(ctx context.Context, program string, args ...string) (outcome, error) {
	var lines lineCounter
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, program, args...)
	command.Stdout, command.Stderr = &lines, &stderr
	if err := command.Start(); err != nil {
		return outcome{}, err
	}
	ended := make(chan error)
	go func() { ended <- command.Wait() }()
	// The peak that wait reports would not do: it starts from this process's own.
	for peak, look := 0.0, time.Tick(5*time.Millisecond); ; {
		select {
		case <-look:
			peak = max(peak, peakOf(command.Process.Pid))
		case err := <-ended:
			if err != nil {
				return outcome{}, fmt.Errorf("%s: %w: %s", program, err, &stderr)
			}
			return outcome{answer: strconv.Itoa(int(lines)), figure: peak}, nil
		}
	}
}

// countLines runs a query in a new process, with some properties.
func (b *bench) countLines(properties, query string) side {
	return func(ctx context.Context) (outcome, error) {
		binary, err := b.binary(ctx)
		if err != nil {
			return outcome{}, err
		}
		return countOutput(ctx, binary, "query", "--dsn", b.dsn(properties), "-o", "jsonl", query)
	}
}

func (b *bench) kcat(d *dataset, messages int) side {
	return func(ctx context.Context) (outcome, error) {
		return countOutput(ctx, "kcat", "-C", "-q", "-b", b.brokers, "-t", d.topic, "-c", strconv.Itoa(messages))
	}
}

// serve starts a server that ends with the run, and waits until it is ready.
func (b *bench) serve(ctx context.Context, command *exec.Cmd, ready func() error) error {
	var output bytes.Buffer
	command.Stdout, command.Stderr = &output, &output
	if err := command.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	go func() { _ = command.Wait(); close(ended) }()
	b.atClose(func() { _ = command.Process.Signal(syscall.SIGTERM); <-ended })
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for err := ready(); err != nil; err = ready() {
		select {
		case <-ended:
			return fmt.Errorf("%s ended: %s", command.Path, &output)
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready: %w", command.Path, err)
		case <-time.After(200 * time.Millisecond):
		}
	}
	return nil
}

// gateway returns the URL of a gateway process with some properties.
func (b *bench) gateway(ctx context.Context, properties string) (string, error) {
	if b.gateways[properties] == "" {
		address, err := b.startGateway(ctx, properties)
		if err != nil {
			return "", err
		}
		b.gateways[properties] = address
	}
	return "postgres://bench@" + b.gateways[properties] + "/kafka?sslmode=disable", nil
}

func (b *bench) startGateway(ctx context.Context, properties string) (address string, err error) {
	binary, err := b.binary(ctx)
	if err != nil {
		return "", err
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	address = free.Addr().String()
	_ = free.Close()
	return address, b.serve(ctx, exec.Command(binary, "serve", "--dsn", b.dsn(properties), "--listen", address), func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// cachingGateway connects pgx to a gateway with default settings.
func (b *bench) cachingGateway(ctx context.Context) (*sql.DB, error) {
	if b.gatewayDB != nil {
		return b.gatewayDB, nil
	}
	url, err := b.gateway(ctx, "")
	if err == nil {
		b.gatewayDB, err = b.open("pgx", url)
	}
	return b.gatewayDB, err
}
