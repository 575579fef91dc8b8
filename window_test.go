package kafkasql_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// bulky returns a topic too large for a read to hold in its buffers.
func (r *rig) bulky() (topic string, messages int64) {
	const size = 500_000
	topic, messages = r.Topic(1), 120
	noise := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for range messages {
		r.SendRecords(&kgo.Record{Topic: topic, Value: noise})
	}
	return topic, messages
}

func TestTransactionsInTheLog(t *testing.T) {
	r := newRig(t)
	topic, db := r.Topic(1), r.open()
	r.Transact(topic, "a", "b")(kgo.TryCommit)
	r.Transact(topic, "c")(kgo.TryAbort)
	defer r.Transact(topic, "d")(kgo.TryAbort)
	r.want(db, "SELECT message FROM "+topic, "a b")
	r.wantNotice("open transaction")
	r.want(db, "SELECT message FROM "+topic+" WITH (IsolationLevel = ReadUncommitted)", "a b c d")
}

func TestReadUncommittedOfATopicWithNothingCommitted(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct{ value, column, want string }{
		{"hello", "message", "hello"},
		{"n,s\n1,x\n2,y\n", "n", "1 2"},
		{`{"n":1}`, "n", "1"},
	} {
		topic, db := r.Topic(1), r.open()
		end := r.Transact(topic, c.value)
		query := "SELECT " + c.column + " FROM " + topic
		r.want(db, query+" WITH (IsolationLevel = ReadUncommitted)", c.want)
		end(kgo.TryAbort)
		r.want(r.open("IsolationLevel=ReadUncommitted"), query, c.want)

		// What the aborted message taught stays out of a read of committed ones.
		r.SendRecords(&kgo.Record{Topic: topic, Value: []byte(`{"later":7}`)})
		r.want(db, "SELECT later FROM "+topic, "7")
		r.fails(db, query, nil, "does not exist")
	}
}

func TestCompactionGaps(t *testing.T) {
	r := newFakeRig(t)
	topic := r.Topic(1, "cleanup.policy=compact")
	for i, key := range "aaabbbcccc" {
		r.SendRecords(&kgo.Record{Topic: topic, Key: []byte{byte(key)}, Value: []byte(numbered(i, i+1)[0])})
	}
	// The log's last batch is never compacted, so let that be no message.
	r.Transact(topic, "aborted")(kgo.TryAbort)
	r.Cluster.Fake().Compact()
	db := r.open()
	r.want(db, "SELECT count(*) FROM "+topic, "3")
	r.want(db, "SELECT n FROM "+topic+" WHERE _offset BETWEEN 3 AND 7", "5")
}

func TestEmptiedTopicEndsAtOnce(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(numbered(0, 5)...)
	r.DeleteBefore(topic, 5)
	r.want(r.open(), "SELECT * FROM "+topic, "")
}

func TestMessagesDeletedAheadOfARead(t *testing.T) {
	r := newRig(t)
	topic, messages := r.bulky()
	rows := r.query(r.open(), "SELECT _offset FROM raw."+topic, 10)
	r.DeleteBefore(topic, messages-1)
	for rows.Next() {
		continue
	}
	r.is(rows.Err(), kafkasql.ErrDataLoss, "partition 0", fmt.Sprint("to ", messages-2))
}

func TestBrokerThatGoesAwayIsAnError(t *testing.T) {
	r := newFakeRig(t)
	topic, _ := r.bulky()
	rows := r.query(r.open("Timeout=10"), "SELECT _offset FROM raw."+topic, 1)
	r.Cluster.Close()
	for rows.Next() {
		continue
	}
	if e := r.is(rows.Err(), nil); e.Code != "08006" {
		t.Errorf("the error is %v", e)
	}
}

func TestTimesOutOfOrder(t *testing.T) {
	r := newRig(t)
	topic, db := r.Topic(1), r.open()
	ten := time.Date(2026, 1, 1, 10, 0, 0, 0, time.UTC)
	for _, minute := range []time.Duration{0, 9, 1, 10} {
		r.SendRecords(&kgo.Record{Topic: topic, Value: []byte("{}"), Timestamp: ten.Add(minute * time.Minute)})
	}
	r.want(db, "SELECT _offset FROM "+topic+" WHERE _timestamp < '2026-01-01 10:05'", "0 2")
	r.want(db, "SELECT _offset FROM "+topic+" WHERE _timestamp >= ?", "1 3", ten.Add(5*time.Minute))
	r.want(db, "SELECT _offset FROM "+topic+" WITH (EndAt = '2026-01-01 10:05')", "0")
	r.want(db, "SELECT _offset FROM "+topic+" WITH (StartFrom = ?)", "1 2 3", ten.Add(5*time.Minute))
}

func TestWindowProperties(t *testing.T) {
	r := newRig(t)
	topic, db := r.Topic(2), r.open()
	r.Send(topic, 0, numbered(0, 5)...)
	r.Send(topic, 1, numbered(10, 15)...)
	for with, want := range map[string]string{
		"StartFrom = -2":                                          "3 4 13 14",
		"StartFrom = 1, EndAt = 3":                                "1 2 11 12",
		"StartFrom = Latest":                                      "",
		"Partitions = '1', MaxMessages = 2":                       "10 11",
		"Partitions = '0', ReadDuration = 600, IdleTimeout = 0.1": "0 1 2 3 4",
	} {
		r.want(db, "SELECT n FROM "+topic+" ORDER BY n WITH ("+with+")", want)
	}
	r.wantNotice("MaxMessages")
	r.want(db, "EXPLAIN SELECT n FROM "+topic+" WHERE _partition = 1 AND _offset BETWEEN 2 AND 3", fmt.Sprintf(
		"Executor: pure Go, streaming Table %s, columns decoded: n, _partition, _offset   %[1]s partition 1: offsets 2 to 3", topic))
}

func TestSnapshotLeavesOutLaterMessages(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(numbered(0, 2)...)
	rows := r.query(r.open(), "SELECT n FROM "+topic, 0)
	r.Send(topic, 0, numbered(2, 4)...)
	if r.take(rows, 2); rows.Next() || rows.Err() != nil {
		t.Errorf("the result went on, or failed: %v", rows.Err())
	}
}

func TestReadDurationDeliversWhatArrives(t *testing.T) {
	r := newRig(t)
	topic, db := r.topicOf(`{"n":0}`), r.open()
	// A machine too busy to post within the window gets a longer one.
	for window := 2 * time.Second; ; window *= 2 {
		began := time.Now()
		rows := r.query(db, fmt.Sprintf("SELECT n FROM %s WITH (StartFrom = -1, ReadDuration = %v)", topic, window.Seconds()), 1)
		time.Sleep(time.Until(began.Add(time.Second)))
		if r.Send(topic, 0, `{"n":1}`); time.Since(began) >= window {
			r.ok(rows.Close())
			continue
		}
		if got := r.take(rows, 1); got != "1" || rows.Next() || rows.Err() != nil {
			t.Errorf("got %s, and then %v", got, rows.Err())
		}
		if took := time.Since(began); took < window {
			t.Errorf("the read ended after %v", took)
		}
		return
	}
}

func TestLiveReadOfAnEmptyTopicLosesNoField(t *testing.T) {
	r := newRig(t)
	topic := r.Topic(1)
	rows := r.query(r.open(), "SELECT * FROM "+topic+" WITH (ReadDuration = forever)", 0)
	r.Send(topic, 0, `{"n":1}`)
	var meta any
	var whole string
	if !rows.Next() {
		t.Fatal(rows.Err())
	}
	if r.ok(rows.Scan(&meta, &meta, &meta, &meta, &whole)); whole != `{"n":1}` {
		t.Errorf("got %s", whole)
	}
}

func TestAWaitingReadEnds(t *testing.T) {
	r := newRig(t)
	query := "SELECT n FROM " + r.topicOf(`{"n":0}`) + " WITH (ReadDuration = forever)"
	for _, how := range []string{"query", "transaction", "database"} {
		ctx, cancel := context.WithCancel(context.Background())
		db, want := r.open(), context.Canceled
		q, queryContext, stop := testkit.Querier(db), context.Background(), cancel
		switch how {
		case "query":
			queryContext = ctx
		case "transaction":
			tx, err := db.BeginTx(ctx, nil)
			r.ok(err)
			q = tx
		case "database":
			stop, want = func() { _ = db.Close() }, kafkasql.ErrConnection
		}
		rows, err := q.QueryContext(queryContext, query)
		r.ok(err)
		r.take(rows, 1)
		time.AfterFunc(20*time.Millisecond, stop)
		if rows.Next() || !errors.Is(rows.Err(), want) {
			t.Errorf("the end of the %s gave %v", how, rows.Err())
		}
		cancel()
	}
}

func TestLastRowsComeFromTheTail(t *testing.T) {
	r := newRig(t)
	const messages = 100_000
	topic, db := r.topicOf(numbered(0, messages)...), r.open()
	r.Transact(topic, numbered(messages, messages+1)...)(kgo.TryCommit)
	r.want(db, "SELECT n FROM "+topic+" ORDER BY _offset DESC LIMIT 3", "100000 99999 99998")
	r.want(db, "SELECT n FROM "+topic+" WHERE n % 100 = 1 ORDER BY _offset DESC LIMIT 2 OFFSET 1", "99801 99701")
	r.want(db, "SELECT max(Messages) < 1000 FROM sys_queries WHERE Statement LIKE 'SELECT n%'", "true")
	r.want(db, "SELECT n FROM "+topic+" WHERE n < 2 ORDER BY _offset DESC LIMIT 3", "1 0")
}
