//go:build interop

package security_test

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/gateway"
)

func testGatewayWithoutTransactions(t *testing.T, b *broker) {
	ctx := t.Context()
	topic := b.Topic(1)
	b.Send(topic, 0, `{"n":0}`)
	b.allow(t, "worker", kadm.NewACLs().Topics(topic).ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpRead, kadm.OpWrite))
	cluster, err := kafkasql.ParseDSN(b.as("worker"))
	if err != nil {
		t.Fatal(err)
	}
	server, err := gateway.New(cluster, gateway.Options{Password: "local"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Shutdown(ctx) })
	listener, err := server.Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }()
	conn, err := pgx.Connect(ctx, "postgres://alice:local@"+listener.Addr().String()+"/kafka")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(ctx)
	exec := func(sql string, args ...any) {
		t.Helper()
		if _, err := conn.Exec(ctx, sql, args...); err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
	}

	insert := "INSERT INTO " + topic + " (n) VALUES "
	exec(insert + "(1)")
	exec(insert+"($1)", 2)
	both := insert + "(4); " + insert + "(8)"
	if _, err := conn.Exec(ctx, both); err == nil || !strings.Contains(err.Error(), "ACL") || !strings.Contains(err.Error(), "ProducerMode=Synchronous") {
		t.Errorf("two INSERTs: %v", err)
	}
	exec("SET ProducerMode = Synchronous")
	exec(both)
	var sum int
	if err := conn.QueryRow(ctx, "SELECT sum(n) FROM "+topic).Scan(&sum); err != nil || sum != 15 {
		t.Errorf("got %d, %v", sum, err)
	}
}
