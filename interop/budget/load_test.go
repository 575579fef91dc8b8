//go:build interop && linux

package budget

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

const messages = 600_000

// fill returns a topic of about 80 MB, in which every n and every u is different.
func fill(kit *testkit.Kit) string {
	const partitions = 4
	topic, values := kit.Topic(partitions), make([]string, 10_000)
	for n := 0; n < messages; n += len(values) {
		for i := range values {
			values[i] = fmt.Sprintf(`{"n":%d,"u":"%016x%016x%016x%016x","note":"leave it at the front desk of the second building"}`,
				n+i, rand.Uint64(), rand.Uint64(), rand.Uint64(), rand.Uint64())
		}
		kit.Send(topic, int32(n/len(values)%partitions), values...)
	}
	return topic
}

// crowd has so many clients run a script at once, and returns them. Each must get
// the right answer, unless want is "", or be refused. Some must be served.
func (s *server) crowd(clients int, want string, script func(client int) string) []*pgconn.PgConn {
	var conns []*pgconn.PgConn
	for range clients {
		conns = append(conns, s.connect())
	}
	var done sync.WaitGroup
	var served atomic.Int32
	for i, conn := range conns {
		done.Go(func() {
			got, ok := s.try(conn, script(i))
			if !ok {
				return
			}
			served.Add(1)
			if want != "" && got != want {
				s.t.Errorf("got %s, want %s", got, want)
			}
		})
	}
	done.Wait()
	s.t.Logf("%d of %d clients were served", served.Load(), clients)
	if served.Load() == 0 {
		s.t.Error("every client was refused")
	}
	return conns
}

func TestTheGatewayStaysWithinItsMemory(t *testing.T) {
	kit, program := testkit.Real(t), filepath.Join(t.TempDir(), "kafkasql")
	if out, err := exec.Command("go", "build", "-o", program, "../../cmd/kafkasql").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	topic := fill(kit)
	last := fmt.Sprint(messages - 1)
	groupBy := "SELECT max(n) AS m, u, count(*) FROM " + topic + " GROUP BY u ORDER BY m DESC LIMIT 1"
	analytic := "SELECT max(m) FROM (SELECT u, max(n) AS m FROM " + topic + " GROUP BY u) groups"
	cursor := "BEGIN; DECLARE c CURSOR FOR SELECT * FROM " + topic + "; FETCH 10 c"
	large := "SELECT 7 /*" + strings.Repeat("x", 12<<20) + "*/"

	for _, load := range []struct {
		name    string
		clients int
		want    string
		scripts []string
	}{
		{"large GROUP BYs", 10, last, []string{groupBy}},
		{"large GROUP BYs in both executors", 10, last, []string{groupBy, analytic}},
		{"idle cursors", 100, "", []string{cursor}},
		{"large messages", 40, "7", []string{large}},
	} {
		t.Run(load.name, func(t *testing.T) {
			// Timeout also bounds the wait for memory.
			s := startServer(t, program, kit.DSN("Timeout=10"))
			conns := s.crowd(load.clients, load.want, func(client int) string { return load.scripts[client%len(load.scripts)] })
			bystander := s.connect()
			if got, _ := s.try(bystander, "SELECT relname FROM pg_catalog.pg_class WHERE relname = '"+topic+"'"); got != topic {
				t.Errorf("the catalog, under load: %s", got)
			}
			for _, conn := range conns {
				if got, ok := s.try(conn, "ROLLBACK"); !ok {
					t.Errorf("ROLLBACK: %s", got)
				}
			}
			s.awaitNothingHeld()
			if got, _ := s.try(bystander, groupBy); got != last {
				t.Errorf("afterwards: %s", got)
			}
		})
	}
}
