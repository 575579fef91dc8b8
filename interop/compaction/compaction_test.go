//go:build interop

// Package compaction_test reads logs that Kafka's own cleaner has been through.
package compaction_test

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	_ "github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func hour(n int) time.Time { return time.Date(2026, 1, 1, n, 0, 0, 0, time.UTC) }

// The cleaner keeps a producer's last batch even when it has emptied it. Here
// that batch, b at 03:00, has the greatest time of the first segment.
func TestALowerBoundPassesAnEmptiedBatch(t *testing.T) {
	kit, ctx := testkit.Real(t), context.Background()
	topic := kit.Topic(1, "cleanup.policy=compact", "segment.bytes=1048576", "min.cleanable.dirty.ratio=0.01")
	for i, key := range []string{"a", "b", "c", "b", "d", "e"} {
		record := &kgo.Record{Topic: topic, Key: []byte(key), Value: []byte("small"), Timestamp: hour(1 + 2*i)}
		if key == "a" || key == "c" || key == "d" {
			record.Value = []byte(strings.Repeat("x", 600_000))
		}
		producer := kit.NewClient(kgo.ProducerBatchCompression(kgo.NoCompression()))
		if err := producer.ProduceSync(ctx, record).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	db, err := sql.Open("kafka", kit.DSN())
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	query := "SELECT _offset FROM raw." + topic
	testkit.Eventually(t, "the cleaner has taken the first b", func() bool { return len(testkit.Rows(t, db, query)) == 5 })

	for _, c := range []struct{ query, want string }{
		{query + " WHERE _timestamp >= '2026-01-01 02:00Z'", "2 3 4 5"},
		{query + " WITH (StartFrom = '2026-01-01 02:00Z')", "2 3 4 5"},
		{query + " WITH (EndAt = '2026-01-01 02:00Z')", "0"},
		{query + " WHERE _timestamp >= '2026-01-02'", ""},
		{fmt.Sprintf("CALL SeekOffset('%s', '2026-01-01 02:00Z')", topic), topic + "|0|2"},
	} {
		if got := strings.Join(testkit.Rows(t, db, c.query), " "); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.query, got, c.want)
		}
	}
}
