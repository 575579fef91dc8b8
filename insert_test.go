package kafkasql_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// stored checks a topic's messages, each as key=value.
func (r *rig) stored(topic, want string) {
	r.t.Helper()
	r.AwaitMarkers(topic)
	db, err := r.open(), error(nil)
	rows := r.query(db, "SELECT _key, _value FROM raw."+topic, 0)
	var got []string
	for rows.Next() && err == nil {
		var key, value []byte
		if err = rows.Scan(&key, &value); value == nil {
			value = []byte("NULL")
		}
		got = append(got, strings.TrimPrefix(string(key)+"="+string(value), "="))
	}
	r.ok(errors.Join(err, rows.Err(), db.Close()))
	if got := strings.Join(got, " "); got != want {
		r.t.Errorf("the topic has %s\nwant %s", got, want)
	}
}

func TestInsertIntoAnEmptyTopicWritesJSON(t *testing.T) {
	r := newRig(t)
	topic, db := r.Topic(1), r.open()
	result, err := db.Exec("INSERT INTO "+topic+" (_key, id, customer.city) VALUES ('a', 1, ?), (NULL, 1 + 1, upper('x'))", "Oslo")
	r.ok(err)
	n, _ := result.RowsAffected()
	if last, _ := result.LastInsertId(); n != 2 || last != 1 {
		t.Errorf("%d rows, the last at %d", n, last)
	}
	r.exec(db, "INSERT INTO "+topic+" VALUES (3, 'Lima')")
	r.exec(db, "INSERT INTO "+topic+" (id, paid) VALUES (4.5, true)")
	r.exec(db, "INSERT INTO "+topic+" (_key, _value) VALUES ('a', NULL)")
	r.stored(topic, `a={"id":1,"customer":{"city":"Oslo"}} {"id":2,"customer":{"city":"X"}} {"id":3,"customer":{"city":"Lima"}} {"id":4.5,"paid":true} a=NULL`)
	r.want(db, "SELECT sum(id), count(paid) FROM "+topic, "10.5|1")
}

func TestArgumentsComeBackUnchanged(t *testing.T) {
	r := newRig(t)
	topic, db := r.Topic(1), r.open()
	id, at := uuid.New(), time.Date(2026, 3, 4, 5, 6, 7, 123456789, time.FixedZone("", 3600))
	r.exec(db, "INSERT INTO "+topic+" (s, big, f, at, id, list, doc) VALUES (?, ?, ?, ?, ?, ?, ?)",
		"it's \"ü\"\n", uint64(1)<<63, 0.1, at, id, []int{1, 2}, json.RawMessage(`{"a":1}`))
	r.want(db, "SELECT s, big, f, at, id, list, doc.a FROM "+topic,
		fmt.Sprintf("it's \"ü\"\n|9223372036854775808|0.1|2026-03-04T04:06:07.123456789Z|%s|[1,2]|1", id))
}

func TestInsertKeepsTheTopicsFormat(t *testing.T) {
	r := newRig(t)
	db := r.open()
	csv := r.topicOf("a,b,c,d\nw,x,y,z\n1,2,3,4\n", "a,b,c,d\nw,x,y,z\n")
	r.exec(db, "INSERT INTO "+csv+" VALUES ('', NULL, 'a,b', ?) WITH (CsvHeader = True)", "two\nlines")
	r.want(db, "SELECT a, b, c, d FROM "+csv+" WHERE _offset = 2 WITH (CsvHeader = True)", "|NULL|a,b|two\nlines")
	r.fails(db, "INSERT INTO "+csv+" (e) VALUES (1)", kafkasql.ErrUnknownColumn)

	xml := r.topicOf(`<order id="1"><zip>00120</zip></order>`)
	r.exec(db, "INSERT INTO "+xml+" (id, zip) VALUES (2, '<&>')")
	r.want(db, "SELECT id, zip FROM "+xml, "1|00120 2|<&>")

	text := r.topicOf("hello")
	r.exec(db, "INSERT INTO "+text+" (_key, message) VALUES (NULL, 'world'), ('k', NULL)")
	r.stored(text, "hello world k=NULL")

	binary := r.Topic(1)
	r.exec(db, "INSERT INTO "+binary+" (_key, message) VALUES (42, ?) WITH (SerializationFormat = Binary, MessageKeyType = Long)", []byte{0xff})
	r.stored(binary, "\x00\x00\x00\x00\x00\x00\x00*=\xff")
}

func TestInsertSetsTheEnvelope(t *testing.T) {
	r := newRig(t)
	topic, db := r.Topic(6), r.open()
	r.SendRecords(&kgo.Record{Topic: topic, Partition: 5, Key: []byte("alice"), Value: []byte(`{"n":0}`)})
	r.want(db, "INSERT INTO "+topic+" (_key, n) VALUES ('alice', 1), ('bob', 2) RETURNING _partition, _offset, n", "3|0|1 0|0|2")
	r.want(db, "SELECT _partition FROM "+topic+" WHERE _key = 'alice' ORDER BY 1", "3 5")

	r.exec(db, "INSERT INTO "+topic+` (n, _partition, _timestamp, _headers) VALUES (3, 4, '2026-01-02 03:04:05', '{"b":"1","a":2}')`)
	r.want(db, "SELECT _timestamp, _headers FROM "+topic+" WHERE _partition = 4",
		`2026-01-02T03:04:05Z|[{"key":"b","value":"1"},{"key":"a","value":"2"}]`)
	r.want(db, "INSERT INTO "+topic+" (n, fresh) VALUES (4, 'x') RETURNING fresh || n", "x4")
}

func TestARefusedInsertWritesNothing(t *testing.T) {
	r := newRig(t)
	topic, db := r.topicOf(`{"n":0}`), r.open()
	into := "INSERT INTO " + topic
	r.fails(db, into+" (n) VALUES (1), ('two')", nil, `column "n"`, "row 2")
	r.fails(db, into+" (n, _partition) VALUES (1, 0), (2, 9)", nil, "9")
	r.fails(db, into+" (n, N) VALUES (1, 2)", kafkasql.ErrSyntax, "twice")
	r.fails(db, into+" (n, _offset) VALUES (1, 2)", kafkasql.ErrUnsupported, "_offset")
	r.fails(db, into+" (n, _value) VALUES (1, 'x')", kafkasql.ErrSyntax, "_value")
	r.fails(db, into+" (n, _headers) VALUES (1, 'x')", nil, "headers")
	r.fails(db, into+" VALUES (1, 2)", kafkasql.ErrSyntax, "2 values")
	r.fails(db, into+" (n) VALUES (1) RETURNING m", kafkasql.ErrUnknownColumn)
	r.fails(db, into+"x (n) VALUES (1)", kafkasql.ErrUnknownTable)
	r.fails(r.open("ReadOnly=true"), into+" (n) VALUES (1)", kafkasql.ErrReadOnly, "ReadOnly")
	r.stored(topic, `{"n":0}`)
}

func TestInsertSelect(t *testing.T) {
	r := newRig(t)
	from, db := r.Topic(1), r.open()
	r.SendRecords(
		&kgo.Record{Topic: from, Key: []byte("a"), Value: []byte(`{ "n": 1, "c": {"x": "y"} }`), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte{0xff}}}},
		&kgo.Record{Topic: from, Key: []byte("b")})

	decoded, raw, listed := r.Topic(1), r.Topic(1), r.Topic(1)
	r.exec(db, "INSERT INTO "+decoded+" SELECT * FROM "+from)
	r.stored(decoded, `a={"n":1,"c":{"x":"y"}} b=NULL`)
	r.exec(db, "INSERT INTO raw."+raw+" SELECT * FROM raw."+from)
	r.stored(raw, `a={ "n": 1, "c": {"x": "y"} } b=NULL`)
	r.want(db, "SELECT _headers FROM "+raw, `[{"key":"h","base64":"/w=="}] []`)
	r.want(db, "INSERT INTO "+listed+" (_key, total) SELECT 'all', count(*) FROM "+from+" RETURNING total", "2")
	r.stored(listed, `all={"total":2}`)
	r.fails(db, "INSERT INTO "+listed+" SELECT n + 1 FROM "+from, kafkasql.ErrSyntax, "AS")
}

func TestInsertSelectCommitsOnlyWhatItWrote(t *testing.T) {
	r := newRig(t)
	from, to := r.topicOf(numbered(0, 3)...), r.Topic(1)
	group, inGroup := r.group()
	c := r.conn(r.open(inGroup))
	r.fails(c, "INSERT INTO "+to+" SELECT 2 / (2 - n) AS n FROM "+from+" WITH (AutoCommit = true)", nil, "division by zero")
	r.fails(c, commit, kafkasql.ErrNoResultSet)
	r.committed(group, from)

	r.exec(c, "INSERT INTO "+to+" SELECT n FROM "+from+" LIMIT 2")
	r.exec(c, commit)
	r.committed(group, from, 2)

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	done := make(chan error)
	go func() {
		_, err := c.ExecContext(ctx, "INSERT INTO "+to+" SELECT n FROM "+from+" WITH (ReadDuration = forever, AutoCommit = true)")
		done <- err
	}()
	testkit.Eventually(t, "the live copy", func() bool { return r.Committed(group, from)[0] == 3 })
	if cancel(); !errors.Is(<-done, context.Canceled) {
		t.Error("the copy was not cancelled")
	}
	r.stored(to, `{"n":0} {"n":1} {"n":2}`)
}

func TestAColumnOfNullsLeavesValuesTheirTypes(t *testing.T) {
	r := newRig(t)
	topic, db := r.topicOf(`{"tip":null,"paid":null,"c":null}`), r.open()
	r.exec(db, "INSERT INTO "+topic+" (tip, paid, c.city) VALUES (?, true, 'Oslo')", json.Number("5"))
	r.stored(topic, `{"tip":null,"paid":null,"c":null} {"tip":5,"paid":true,"c":{"city":"Oslo"}}`)
	r.want(db, "SELECT sum(tip) FROM "+topic, "5")
}

func TestJSONKeysStayReadable(t *testing.T) {
	r := newRig(t)
	objects, bare, db := r.Topic(1), r.Topic(1), r.open()
	r.SendRecords(
		&kgo.Record{Topic: objects, Key: []byte(`{"id":1}`), Value: []byte(`{"n":1}`)},
		&kgo.Record{Topic: bare, Key: []byte(`"a"`), Value: []byte(`{"n":1}`)})
	r.fails(db, "INSERT INTO "+objects+" (_key, n) VALUES ('b', 2)", nil, `column "_key"`, "JSON")
	r.exec(db, "INSERT INTO "+objects+` (_key, n) VALUES ('{"id": 2}', 2)`)
	r.stored(objects, `{"id":1}={"n":1} {"id": 2}={"n":2}`)
	r.exec(db, "INSERT INTO "+bare+" (_key, n) VALUES ('b', 2) WITH (MessageKeyType = JSON)")
	r.stored(bare, `"a"={"n":1} "b"={"n":2}`)
}

func TestAFailedCopyCountsRowsFromItsFirst(t *testing.T) {
	r := newRig(t)
	from, to := r.topicOf(numbered(0, 10_001)...), r.Topic(1, "max.message.bytes=500000")
	_, err := r.open("CompressionType=None").Exec("INSERT INTO raw." + to + " (_value) SELECT repeat('x', n / 10000 * 900000) FROM " + from)
	r.is(err, kafkasql.ErrWrite, "after the first 10000", "the first 10000 rows were written")
	if w, ok := errors.AsType[*kafkasql.WriteError](err); !ok || fmt.Sprint(w.Failed) != "[10000]" {
		t.Errorf("the error is %v", err)
	}
}

func TestALongCopyKeepsItsOrderAndStopsAtAFailure(t *testing.T) {
	r := newRig(t)
	source, whole, cut, db := r.topicOf(numbered(0, 35_000)...), r.Topic(1), r.Topic(1), r.open()
	const check = "SELECT count(*), count(*) FILTER (WHERE n = _offset) FROM "
	r.exec(db, "INSERT INTO raw."+whole+" SELECT * FROM raw."+source)
	r.want(db, check+whole, "35000|35000")
	// The producer refuses the second run while the third is being encoded.
	r.fails(db, "INSERT INTO raw."+cut+" (_value, _partition) SELECT _value, CASE _offset WHEN 19999 THEN 7 ELSE 0 END FROM raw."+source,
		nil, "has no partition 7", "the first 10000 rows were written")
	r.want(db, check+cut, "10000|10000")
}

func TestOnlyALiteralSpellsBytesInHex(t *testing.T) {
	r := newRig(t)
	topic, db := r.Topic(1), r.open()
	r.exec(db, "INSERT INTO raw."+topic+` (_key, _value) VALUES ('\x41', '\x4243'), ('k', ?)`, `\x44`)
	r.stored(topic, `A=BC k=\x44`)
}

func TestReturningSaysWhenOffsetsAreUnknown(t *testing.T) {
	r := newRig(t)
	r.want(r.open("Acks=0"), "INSERT INTO "+r.Topic(1)+" (n) VALUES (1) RETURNING n, _offset, _timestamp", "1|-1|NULL")
	r.wantNotice("Acks = 0")
}

func TestNullMetadataInAnInsertIsNoValue(t *testing.T) {
	r := newRig(t)
	db, topic := r.open(), r.Topic(1)
	into := "INSERT INTO " + topic + " (n, _partition, _offset, _timestamp, _key, _topic, _headers, _json, _row) "
	const nulls = "NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL"
	r.want(db, into+"VALUES (1, "+nulls+") RETURNING _offset", "0")
	r.want(db, into+"SELECT 2, "+nulls+" RETURNING _offset", "1")
	r.fails(db, "INSERT INTO "+topic+" (n, _offset) VALUES (3, NULL), (4, 7)", kafkasql.ErrUnsupported, "_offset cannot be written (row 2)")
	r.stored(topic, `{"n":1} {"n":2}`)
}
