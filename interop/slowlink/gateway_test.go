//go:build interop && cgo

package slowlink

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/kafkasql/kafkasql"
	_ "github.com/kafkasql/kafkasql/analytics"
	"github.com/kafkasql/kafkasql/gateway"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func serve(t *testing.T, dsn string) (url string) {
	t.Helper()
	cfg, err := kafkasql.ParseDSN(dsn)
	if err != nil {
		t.Fatal(err)
	}
	server, err := gateway.New(cfg, gateway.Options{Limits: gateway.Limits{Connections: 200}})
	if err != nil {
		t.Fatal(err)
	}
	listener, err := server.Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	t.Cleanup(func() {
		_ = server.Shutdown(context.Background())
		serving.Wait()
	})
	return fmt.Sprintf("postgres://test@%s/kafka?sslmode=disable", listener.Addr())
}

// ask runs a query on a connection of its own, and checks the one value that it gives.
func ask(t *testing.T, url, query, want string) {
	ctx, cancel := context.WithTimeout(t.Context(), 4*testkit.Patience)
	defer cancel()
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		t.Error(err)
		return
	}
	defer conn.Close(ctx)
	result := conn.ExecParams(ctx, query, nil, nil, nil, nil).Read()
	if result.Err != nil || len(result.Rows) != 1 || string(result.Rows[0][0]) != want {
		t.Errorf("%s gave %q, %v; want %s", query, result.Rows, result.Err, want)
	}
}

func TestManyGatewayClientsShareALink(t *testing.T) {
	const clients, rate, size = 100, 10_000_000, 1000
	messages, timeout := 1500, "Timeout=5"
	if *full {
		messages, timeout = 7000, ""
	}
	kit, link := testkit.Real(t), testkit.NewLink(t, rate)
	topic := fill(t, kit, 3, messages, size)
	// With a cache the scans would share one fetch, and leave the link idle.
	url := serve(t, dsnOver(link, kit, timeout, "CacheSize=0"))
	lookUp := "SELECT n FROM " + topic + " WHERE _partition = 1 AND _offset = 100"
	ask(t, url, lookUp, "301")

	total, began := int64(clients*messages*size), time.Now()
	var scans sync.WaitGroup
	defer scans.Wait()
	for range clients {
		scans.Go(func() { ask(t, url, "SELECT sum(n) FROM "+topic, sumBelow(messages)) })
	}
	testkit.Eventually(t, "the scans are under way", func() bool { return link.Received() > total/8 || t.Failed() })
	before, asked := link.Received(), time.Now()
	ask(t, url, lookUp, "301")
	passed := link.Received() - before
	t.Logf("the look-up took %v", time.Since(asked))
	if passed > total/3 {
		t.Errorf("the look-up waited for %d of the scans' %d bytes", passed, total)
	}

	scans.Wait()
	t.Logf("the scans took %v and %d bytes, over %d connections", time.Since(began), link.Received(), link.MostConnections())
	if n := link.MostConnections(); n > 2+4*len(kit.Brokers) {
		t.Errorf("%d connections were open at once", n)
	}
	if n := link.Received(); n > total*3/2 {
		t.Errorf("%d bytes crossed the link for %d of messages", n, total)
	}
}
