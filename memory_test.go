package kafkasql_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// With this limit, a batch of a sparse table has some 200 rows.
const (
	smallBatches  = "MaxMemory=1MiB"
	sparseColumns = 300
)

// sparse returns rows from to to-1, each with n and one of the other columns.
func sparse(from, to int) []string {
	var rows []string
	for n := from; n < to; n++ {
		rows = append(rows, fmt.Sprintf(`{"n":%d,"f%d":"v%d"}`, n, n%sparseColumns, n))
	}
	return rows
}

func bulkOf(rows []string) string { return "[" + strings.Join(rows, ",") + "]" }

// wantSparse checks rows of SELECT n, * for the numbers from one on.
func (r *rig) wantSparse(rows []string, from, count int) {
	r.t.Helper()
	if len(rows) != count {
		r.t.Fatalf("got %d rows, want %d", len(rows), count)
	}
	for i, row := range rows {
		n := strconv.Itoa(from + i)
		if !strings.HasPrefix(row, n+"|") || !strings.Contains(row, "|v"+n+"|") || strings.Count(row, "|v") != 1 {
			r.t.Fatalf("row %s is %s", n, strings.ReplaceAll(row, "|NULL", ""))
		}
	}
}

func TestWideRowsAndBulkMessagesComeInSeveralBatches(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(append(sparse(0, 700), bulkOf(sparse(700, 2000)), "[]", bulkOf(sparse(2000, 2010)))...)
	db := r.open(smallBatches)
	r.wantSparse(testkit.Rows(t, db, "SELECT n, * FROM "+topic), 0, 2010)
	r.wantSparse(testkit.Rows(t, db, "SELECT n, * FROM "+topic+" WHERE n >= 650 LIMIT 400 OFFSET 300"), 950, 400)
	r.wantSparse(testkit.Rows(t, db, "SELECT n, * FROM "+topic+" WHERE n >= 690 ORDER BY 1 LIMIT 20"), 690, 20)
	r.want(db, "SELECT count(*), sum(_row), sum(length(_value)) FROM "+topic+" WHERE _offset = 700",
		fmt.Sprintf("1300|%d|%d", 1299*650, 1300*len(bulkOf(sparse(700, 2000)))))
}

func TestACommitResumesWithinAnyBatchOfAMessage(t *testing.T) {
	for name, list := range map[string]string{"wide": "*", "long": "repeat('x', 20000) || n"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			_, inGroup := r.group()
			topic := r.topicOf(append(sparse(0, 300), bulkOf(sparse(300, 1200)), bulkOf(sparse(1200, 1210)))...)
			c := r.conn(r.open(smallBatches, inGroup))
			for next := 0; next < 1210; {
				rows := testkit.Rows(t, c, "SELECT n, "+list+" FROM "+topic+" WHERE n % 7 <> 3 LIMIT 233")
				for _, row := range rows {
					if next%7 == 3 {
						next++
					}
					if !strings.HasPrefix(row, strconv.Itoa(next)+"|") {
						t.Fatalf("got %.20s, want row %d", row, next)
					}
					next++
				}
				if len(rows) == 0 {
					t.Fatalf("the rows end before %d", next)
				}
				r.exec(c, commit)
			}
			r.want(c, "SELECT n FROM "+topic, "")
		})
	}
}

func TestALargeBulkMessageIsBadAsAWhole(t *testing.T) {
	r := newRig(t)
	topic := r.Topic(1)
	torn := strings.TrimSuffix(bulkOf(sparse(1000, 2000)), "}]")
	for _, value := range []string{bulkOf(sparse(0, 1000)), torn, bulkOf(sparse(1000, 1010))} {
		r.SendRecords(&kgo.Record{Topic: topic, Key: []byte("k"), Value: []byte(value)})
	}
	db := r.open(smallBatches, "SerializationFormat=JSON")
	rows, err := testkit.TryRows(t.Context(), db, "SELECT n, * FROM "+topic)
	r.is(err, kafkasql.ErrBadMessage)
	r.wantSparse(rows, 0, 1000)
	rows = testkit.Rows(t, db, "SELECT n, * FROM "+topic+" WHERE _key = 'k' WITH (OnBadMessage = Skip)")
	r.wantSparse(rows, 0, 1010)
}

func TestListenBoundsItsBatchesInBytes(t *testing.T) {
	r := newRig(t)
	_, inGroup := r.group()
	topic := r.topicOf(sparse(0, 900)...)
	ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
	defer cancel()
	handled, opts := 0, kafkasql.ListenOptions{BatchSize: 1 << 20}
	r.ok(kafkasql.Listen(ctx, r.open(smallBatches, inGroup), "SELECT * FROM "+topic, opts, func(_ context.Context, b *kafkasql.Batch) error {
		if len(b.Rows) > 300 {
			t.Errorf("a batch has %d rows", len(b.Rows))
		}
		if handled += len(b.Rows); handled == 900 {
			cancel()
		}
		return nil
	}))
	if handled != 900 {
		t.Errorf("%d rows were handled", handled)
	}
}

func TestLongValuesAreComputedAFewRowsAtATime(t *testing.T) {
	r := newRig(t)
	topic, db := r.topicOf(numbered(0, 1000)...), r.open(smallBatches)
	// All the rows at once would take 200 MB.
	r.want(db, "SELECT count(*), max(length(repeat(n::text, 30000) || n)) FROM "+topic, "1000|90003")
	r.fails(db, "SELECT repeat(n::text, 100000000) FROM "+topic, kafkasql.ErrLimit, "MaxMemory")
}

func TestAHugeStatementIsRefusedBeforeItIsParsed(t *testing.T) {
	r := newRig(t)
	db := r.open(smallBatches)
	r.fails(db, "SELECT coalesce("+strings.Repeat("n,", 500_000)+"1)", kafkasql.ErrLimit, "MaxMemory", "parse")
	r.want(db, "SELECT 1 IN ("+strings.Repeat("2,", 200_000)+"1)", "true")
	r.want(db, "SELECT length('"+strings.Repeat("1,", 200_000)+"')", "400000")
}

func TestAChunkThatExpandsGreatlyIsReadInParts(t *testing.T) {
	r := newRig(t)
	_, inGroup := r.group()
	topic, producer := r.Topic(1), r.NewClient(kgo.ProducerBatchCompression(kgo.GzipCompression()))
	for n := range 10 {
		value := fmt.Appendf(nil, `{"n":%d,"pad":"%s"}`, n, strings.Repeat("x", 300_000))
		r.ok(producer.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: value}).FirstErr())
	}
	c := r.conn(r.open(smallBatches, inGroup))
	r.want(c, "SELECT count(*), sum(length(pad)) FROM "+topic, "10|3000000")
	r.want(c, "SELECT n FROM "+topic+" WHERE n > 2 LIMIT 3", "3 4 5")
	r.exec(c, commit)
	r.want(c, "SELECT n FROM "+topic, "6 7 8 9")
}

func TestAnInsertsRowsCountAgainstMaxMemory(t *testing.T) {
	r := newRig(t)
	topic := r.Topic(1)
	r.fails(r.open(smallBatches), "INSERT INTO "+topic+" (a) VALUES "+strings.Repeat("(repeat('x', 500000)), ", 100)+"('')", kafkasql.ErrLimit, "MaxMemory")
	r.stored(topic, "")
}
