//go:build cgo && unix

package main

import (
	"bufio"
	"context"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestServeMakesUpAPasswordWhenItHoldsCredentials(t *testing.T) {
	t.Parallel()
	kit := testkit.New(t)
	topic := kit.Topic(1)
	kit.Send(topic, 0, `{"n":7}`)
	ctx, cancel := context.WithTimeout(t.Context(), 2*testkit.Patience)
	defer cancel()

	serve := exec.CommandContext(ctx, "kafkasql", "serve", "--listen", "127.0.0.1:0")
	serve.Env = append(os.Environ(), raceOptions, dsnVariable+"="+kit.DSN("RegistryUrl="+kit.Registry(), "RegistryToken=token"))
	var log strings.Builder
	serve.Stderr = &log
	stdout, err := serve.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := serve.Start(); err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	link, err := url.Parse(strings.TrimSpace(line))
	if err != nil || link.User == nil {
		t.Fatalf("it printed %q: %v", line, err)
	}

	if _, err := pgx.Connect(ctx, "postgres://kafkasql@"+link.Host+"/kafka"); err == nil || !strings.Contains(err.Error(), "28P01") {
		t.Errorf("without the password: %v", err)
	}
	conn, err := pgx.Connect(ctx, link.String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(ctx)
	var n int
	if err := conn.QueryRow(ctx, "SELECT n FROM "+topic).Scan(&n); err != nil || n != 7 {
		t.Errorf("got %d, %v", n, err)
	}

	_ = serve.Process.Signal(syscall.SIGTERM)
	password, _ := link.User.Password()
	if err := serve.Wait(); err != nil || strings.Contains(log.String(), password) {
		t.Errorf("%v, after the log:\n%s", err, &log)
	}
}
