//go:build interop

// Package slowlink uses real Kafka over a slow link.
package slowlink

import (
	"crypto/rand"
	"database/sql"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	_ "github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

var (
	full       = flag.Bool("full", false, "move far more data, under the default Timeout")
	batchBytes = flag.Int("batch", 16<<10, "the size of the producer's batches")
)

func TestMain(m *testing.M) { testkit.Main(m) }

// fill makes a topic of messages numbered from 0, each of about size bytes.
func fill(t *testing.T, kit *testkit.Kit, partitions, messages, size int) string {
	t.Helper()
	topic := kit.Topic(partitions)
	producer := kit.NewClient(kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(int32(max(*batchBytes, size+1000))), kgo.MaxBufferedRecords(messages))
	word := rand.Text()
	padding := strings.Repeat(word, size/len(word))
	records := make([]*kgo.Record, messages)
	for n := range records {
		records[n] = &kgo.Record{Topic: topic, Partition: int32(n % partitions), Value: fmt.Appendf(nil, `{"n":%d,"text":%q}`, n, padding)}
	}
	if err := producer.ProduceSync(t.Context(), records...).FirstErr(); err != nil {
		t.Fatal(err)
	}
	return topic
}

func dsnOver(link *testkit.Link, kit *testkit.Kit, properties ...string) string {
	brokers := "BootstrapServers=" + strings.Join(link.Front(kit.Brokers...), ",")
	return strings.Join(append(properties, brokers), ";")
}

func open(t *testing.T, dsn string) *sql.DB {
	t.Helper()
	db, err := sql.Open("kafka", dsn)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func wantRow(t *testing.T, db *sql.DB, query, want string) {
	t.Helper()
	if got := testkit.Rows(t, db, query); !slices.Equal(got, []string{want}) {
		t.Errorf("%s gave %q, want %q", query, got, want)
	}
}

func sumBelow(n int) string { return fmt.Sprint(n * (n - 1) / 2) }

func TestScanWithItsSample(t *testing.T) {
	t.Parallel()
	messages, timeout := 1500, "Timeout=3"
	if *full {
		messages, timeout = 7000, ""
	}
	kit, link := testkit.Real(t), testkit.NewLink(t, 300_000)
	topic := fill(t, kit, 3, messages, 1000)
	began := time.Now()
	wantRow(t, open(t, dsnOver(link, kit, timeout)), "SELECT sum(n) FROM "+topic, sumBelow(messages))
	t.Logf("%d messages took %v and %d bytes", messages, time.Since(began), link.Received())
}

// franz-go by itself would give the response ten seconds.
func TestBatchThatTakesTwelveSeconds(t *testing.T) {
	t.Parallel()
	const size = 900_000
	kit, link := testkit.Real(t), testkit.NewLink(t, 0)
	topic := fill(t, kit, 1, 1, size)
	db := open(t, dsnOver(link, kit, "Timeout=5"))
	wantRow(t, db, "SELECT n FROM "+topic, "0")
	link.SetRate(size / 12)
	wantRow(t, db, "SELECT n FROM "+topic, "0")
}

// The link's front is on loopback, as a tunnel's is, where the kernel by itself
// would take most of the rows at once.
func TestInsertThatTakesLongerThanDeliveryTimeout(t *testing.T) {
	t.Parallel()
	const rows = 300
	kit, link := testkit.Real(t), testkit.NewLink(t, 400_000)
	topic := fill(t, kit, 1, 1, 100)
	var values []any
	for n := range rows {
		values = append(values, n, strings.Repeat("x", 10_000))
	}
	db := open(t, dsnOver(link, kit, "DeliveryTimeout=4", "CompressionType=None"))
	if _, err := db.Exec("INSERT INTO "+topic+" (n, text) VALUES (?, ?)"+strings.Repeat(", (?, ?)", rows-1), values...); err != nil {
		t.Fatal(err)
	}
	wantRow(t, open(t, kit.DSN()), "SELECT sum(n) FROM "+topic, sumBelow(rows))
}
