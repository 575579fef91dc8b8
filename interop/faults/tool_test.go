//go:build interop && unix

package faults

import (
	"slices"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestKafkasOwnToolsShareOurGroups(t *testing.T) {
	kit := testkit.Real(t)
	topic, group := kit.Topic(2), kit.Name("group")
	kit.Send(topic, 0, `[{"n":1},{"n":2}]`, `[{"n":3},{"n":4}]`, `[{"n":5},{"n":6}]`)
	conn, err := open(t, kit.DSN("ConsumerGroupId="+group, "ClientId=reporter")).Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	tool := func(name string, args ...string) string {
		return kafkaScript(t, append([]string{"tool", name, "--bootstrap-server", kit.Brokers[0], "--group", group}, args...)...)
	}

	// The commit falls inside the second message.
	testkit.Rows(t, conn, "SELECT n FROM "+topic+" LIMIT 3")
	testkit.Rows(t, conn, "CALL CommitOffset()")
	shown := tool("kafka-consumer-groups", "--describe")
	var got []string
	for line := range strings.Lines(shown) {
		// Partition, offset, end and lag, and the client that owns it.
		if f := strings.Fields(line); len(f) == 9 && f[1] == topic {
			got = append(got, strings.Join(append(f[2:6], f[8]), " "))
		}
	}
	slices.Sort(got)
	if !slices.Equal(got, []string{"0 1 3 2 reporter", "1 0 0 0 reporter"}) {
		t.Errorf("kafka-consumer-groups shows\n%s", shown)
	}

	// Java's consumer takes the group over, and reads that message whole.
	if err := conn.Close(); err != nil {
		t.Fatal(err)
	}
	read := tool("kafka-console-consumer", "--topic", topic, "--max-messages", "1", "--timeout-ms", "120000")
	if !strings.Contains(read, `[{"n":3},{"n":4}]`) {
		t.Errorf("kafka-console-consumer read %s", read)
	}
}
