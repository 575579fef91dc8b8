package kafkasqltest_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql/internal/testkit"
	"github.com/kafkasql/kafkasql/kafkasqltest"
)

func ExampleCluster_Send() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	cluster, err := kafkasqltest.Start()
	check(err)
	defer cluster.Close()
	check(cluster.CreateTopic("customers", 3))
	check(cluster.Send("customers",
		kafkasqltest.Message{Key: []byte("ann"), Value: []byte(`{"city": "Oslo"}`), Partition: new(2)},
		kafkasqltest.Message{Key: []byte("ann"), Partition: new(2)}, // a tombstone
	))

	db, err := sql.Open("kafka", cluster.DSN()+";ConsumerGroupId=crm;AutoCommit=true")
	check(err)
	defer db.Close()
	_, err = db.ExecContext(context.Background(), "SELECT city FROM customers")
	check(err)
	fmt.Println(cluster.Committed("crm", "customers"))
	// Output: map[0:0 1:0 2:2]
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dsn string) *sql.DB {
	t.Helper()
	db, err := sql.Open("kafka", dsn)
	ok(t, err)
	t.Cleanup(func() { ok(t, db.Close()) })
	return db
}

func wantRows(t *testing.T, db *sql.DB, query, want string) {
	t.Helper()
	if got := strings.Join(testkit.Rows(t, db, query), " "); got != want {
		t.Errorf("%s\n got %s\nwant %s", query, got, want)
	}
}

func TestSendKeepsEveryPartOfAMessage(t *testing.T) {
	cluster := kafkasqltest.New(t)
	ok(t, cluster.CreateTopic("t", 1))
	headers := []kafkasqltest.Header{{Key: "a", Value: []byte("1")}, {Key: "a"}}
	ok(t, cluster.Send("t",
		kafkasqltest.Message{Key: []byte("k"), Value: []byte("v"), Headers: headers, Timestamp: time.UnixMilli(1_700_000_000_123)},
		kafkasqltest.Message{Key: []byte{}, Value: []byte{}},
		kafkasqltest.Message{}))
	ok(t, cluster.Produce("t", ""))
	db := open(t, cluster.DSN())
	wantRows(t, db, "SELECT _key, _value, _timestamp > '2025-01-01' FROM raw.t", "k|v|false ||true NULL|NULL|true NULL||true")
	wantRows(t, db, "SELECT _headers, _timestamp FROM raw.t LIMIT 1", `[{"key":"a","value":"1"},{"key":"a","value":null}]|2023-11-14T22:13:20.123Z`)
}

func TestSendChoosesPartitions(t *testing.T) {
	cluster := kafkasqltest.New(t)
	ok(t, cluster.CreateTopic("t", 1))
	ok(t, cluster.Produce("t", "first"))
	testkit.On(t, cluster.Brokers()...).AddPartitions("t", 7)
	// Java's murmur2 of "abc" is 479470107, which leaves 4 when divided by 7.
	abc := []byte("abc")
	ok(t, cluster.Send("t",
		kafkasqltest.Message{Key: abc, Value: []byte("hashed")},
		kafkasqltest.Message{Key: abc, Value: []byte("zero"), Partition: new(0)},
		kafkasqltest.Message{Value: []byte("last"), Partition: new(6)},
		kafkasqltest.Message{Value: []byte("unkeyed")}))
	for _, partition := range []int{-1, 7} {
		err := cluster.Send("t", kafkasqltest.Message{}, kafkasqltest.Message{Partition: &partition})
		if err == nil || !strings.Contains(err.Error(), "only 0 to 6") {
			t.Errorf("partition %d gave %v", partition, err)
		}
	}
	wantRows(t, open(t, cluster.DSN()), "SELECT _partition, _value FROM raw.t ORDER BY 1, _offset", "0|first 0|zero 0|unkeyed 4|hashed 6|last")
}

func TestCommittedLeavesOutWhatIsNotCommitted(t *testing.T) {
	cluster := kafkasqltest.New(t)
	ok(t, cluster.CreateTopic("t", 2))
	ok(t, cluster.Produce("t", "a", "b"))
	want := func(offsets map[int]int64) {
		t.Helper()
		if got := cluster.Committed("g", "t"); !maps.Equal(got, offsets) {
			t.Errorf("got %v, want %v", got, offsets)
		}
	}
	want(nil)
	tx, err := open(t, cluster.DSN()+";ConsumerGroupId=g").Begin()
	ok(t, err)
	testkit.Rows(t, tx, "CALL CommitOffset('t', 0, 1)")
	want(nil)
	ok(t, tx.Commit())
	want(map[int]int64{0: 1})
}
