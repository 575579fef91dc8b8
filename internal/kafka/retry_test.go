package kafka

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func TestRetryWaitsForBytesButNotForRefusals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &Client{Config: new(config.Config)}
		c.Config.Timeout = 5 * time.Second
		near, far := net.Pipe()
		defer near.Close()
		conn, _ := c.traffic.Watch(func(context.Context, string, string) (net.Conn, error) { return near, nil })(t.Context(), "", "")
		go func() { _, _ = io.Copy(far, rand.Reader) }()
		receiveByte := func() { _, _ = conn.Read(make([]byte, 1)) }
		receiveByte()
		transfer := func(ctx context.Context, seconds int) error {
			for range seconds {
				time.Sleep(time.Second)
				receiveByte()
			}
			return ctx.Err()
		}
		if err := c.Retry(t.Context(), func(ctx context.Context) error { return transfer(ctx, 20) }); err != nil {
			t.Fatal(err)
		}

		tries := 0
		err := c.Retry(t.Context(), func(ctx context.Context) error {
			tries++
			return errors.Join(transfer(ctx, 2), kerr.NotLeaderForPartition)
		})
		if !errors.Is(err, sqlerr.Timeout) || !strings.Contains(err.Error(), "NOT_LEADER") || tries != 4 {
			t.Errorf("got %v after %d tries", err, tries)
		}
	})
}
