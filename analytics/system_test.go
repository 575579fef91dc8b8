//go:build cgo

package analytics

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

// A system table is filled once for all its mentions, with the rows and columns that any of them needs.
func TestMentionsOfASystemTable(t *testing.T) {
	t.Parallel()
	kit := testkit.New(t)
	short, long := kit.Topic(1, "retention.ms=3600000"), kit.Topic(2, "retention.ms=172800000")
	db := open(t, "kafka", kit.DSN("Executor=Analytics"))
	names := strings.NewReplacer("SHORT", short, "LONG", long)
	for _, c := range []struct{ query, want string }{
		{"SELECT a.Retention, b.Partitions FROM sys_topics a, sys_topics b WHERE a.Topic = 'SHORT' AND b.Topic = 'LONG'", "[01:00:00|2]"},
		{"SELECT Retention FROM sys_topics WHERE Topic = 'LONG' AND Retention > (SELECT Retention FROM sys_topics WHERE Topic = 'SHORT')", "[2 days]"},
		{"SELECT Partitions FROM sys_topics WHERE Topic = 'SHORT' UNION ALL SELECT Partitions FROM sys_topics WHERE Topic LIKE 'LONG' ORDER BY 1", "[1 2]"},
		{"SELECT count(*), count(t.Topic) FROM (VALUES ('SHORT'), ('LONG')) v(n) LEFT JOIN sys_topics t ON t.Topic = n AND t.Topic = 'LONG'", "[2|1]"},
		{"SELECT count(b.Host) FROM sys_partitions p JOIN sys_brokers b ON b.Id = p.Leader WHERE Topic IN ('SHORT', 'LONG')", "[3]"},
	} {
		if got := fmt.Sprint(testkit.Rows(t, db, names.Replace(c.query))); got != c.want {
			t.Errorf("%s: %s, want %s", c.query, got, c.want)
		}
	}
}
