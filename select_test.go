package kafkasql_test

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestSelect(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(
		`{"id":1,"total":10.5,"customer":{"city":"Oslo"},"tags":["a"]}`,
		`{"id":2,"total":20,"customer":{"city":"Lima"}}`,
		`{"id":3,"customer":{"city":"Oslo"}}`)
	db := r.open()
	r.columns(db, "SELECT * FROM "+topic,
		"id:BIGINT total:DOUBLE customer.city:TEXT tags:JSON _partition:BIGINT _offset:BIGINT _timestamp:TIMESTAMPTZ _key:TEXT")
	for query, want := range map[string]string{
		"SELECT id, total * 2 AS twice FROM %s WHERE total > 10":                     "1|21 2|40",
		"SELECT id FROM %s WHERE NOT (total > 15)":                                   "1",
		"SELECT o.ID FROM %s o WHERE [customer.city] LIKE 'O%%' AND total IS NULL":   "3",
		"SELECT TOP 2 id FROM public.%s":                                             "1 2",
		"SELECT id FROM kafka.public.%s LIMIT 1 OFFSET 1":                            "2",
		"SELECT id FROM %s OFFSET 5":                                                 "",
		"SELECT customer.city, count(*), sum(total) FROM %s GROUP BY 1 ORDER BY 2":   "Lima|1|20 Oslo|2|10.5",
		"SELECT DISTINCT customer.city FROM %s ORDER BY 1 DESC LIMIT 1":              "Oslo",
		"SELECT _offset, _row, _error, _delivery_count FROM %s WHERE id IN (2, 9)":   "1|0|NULL|NULL",
		"SELECT _json FROM %s WHERE id BETWEEN 3 AND 4":                              `{"id":3,"customer":{"city":"Oslo"}}`,
		"SELECT count(*) FROM %s WHERE id > 9":                                       "0",
		"SELECT 6 / (3 - id) FROM %s LIMIT 2":                                        "3 6",
		"SELECT length(message) FROM %s LIMIT 1 WITH (SerializationFormat = String)": "61",
	} {
		r.want(db, fmt.Sprintf(query, topic), want)
	}
	r.want(db, "SELECT id FROM "+strings.ToUpper(topic)+" WHERE id = ?", "2", 2)
	r.want(db, "SELECT id FROM "+topic+" WHERE id > $2 LIMIT $1", "2", 1, 1)
	r.want(db, "SELECT id FROM "+topic+" WHERE customer.city = @city AND id > @id", "3", sql.Named("id", 1), sql.Named("city", "Oslo"))
	r.want(db, "SELECT id FROM "+topic+" WITH (StartFrom = ?, MaxReadTime = ?)", "3", 2, time.Minute)
	r.want(db, "SELECT 1 + 1, 'a' || ?", "2|ab", "b")
	r.want(db, "DESCRIBE raw."+topic, "_value|BYTEA|false _partition|BIGINT|false _offset|BIGINT|false _timestamp|TIMESTAMPTZ|false "+
		"_key|BYTEA|false _topic|TEXT|true _headers|JSON|true _delivery_count|BIGINT|true")
}

func TestMistakesNameTheFix(t *testing.T) {
	r := newRig(t)
	topic, empty, db := r.topicOf(`{"amount":1}`), r.Topic(1), r.open()
	r.fails(db, "SELECT * FROM "+topic+"x", kafkasql.ErrUnknownTable, `did you mean "`+topic+`"`)
	r.fails(db, "SELECT * FROM sys_tabels", kafkasql.ErrUnknownTable, `"sys_tables"`)
	r.fails(db, "SELECT amonut FROM "+topic, kafkasql.ErrUnknownColumn, `"amount"`, "position 8")
	r.fails(db, `SELECT 1 FROM `+topic+` WHERE amount = "paid"`, kafkasql.ErrUnknownColumn, "single quotes")
	r.fails(db, "SELECT Partition FROM "+topic, kafkasql.ErrUnknownColumn, "_partition")
	r.fails(db, "SELECT amount FROM "+empty+" WITH (ReadDuration = 1)", kafkasql.ErrUnknownColumn, "no message")
	r.fails(db, "SELECT 1 WITH (ReadDuraton = 1)", kafkasql.ErrUnknownProperty, "ReadDuration")
	r.fails(db, "SELECT 1 WITH (Password = 'x')", nil, "DSN")
	r.fails(db, "CALL ComitOffset()", kafkasql.ErrUnknownProcedure, "CommitOffset")
	r.fails(db, "SET ReadDuration = 1", kafkasql.ErrUnsupported, "WITH")
	r.fails(db, "BEGIN", kafkasql.ErrUnsupported, "db.Begin")
	r.fails(db, "DELETE FROM "+topic, kafkasql.ErrUnsupported)
	r.fails(db, "SELECT ?", kafkasql.ErrInvalidArgument, "1 parameters")
	r.fails(db, "SELECT count(*) FROM "+topic+" WITH (ReadDuration = forever)", kafkasql.ErrUnsupported, "endless")
	r.fails(db, "SELECT * FROM "+topic+" a JOIN "+topic+" b USING (amount)", kafkasql.ErrNeedsAnalytics, `import _ "`)
	r.fails(db, "SELECT * FROM latest."+topic, kafkasql.ErrNeedsAnalytics, `import _ "`)
	if e := r.fails(db, "SELECT amount FROM "+topic+" WHERE", kafkasql.ErrSyntax); e.Position == 0 || e.Code != "42601" {
		t.Errorf("position %d, code %s", e.Position, e.Code)
	}
	_, err := sql.Open("kafka", "BootstrapServer=localhost:1")
	r.is(err, kafkasql.ErrUnknownProperty, "BootstrapServers")
}

func TestRefusedConnectionNamesTheAddress(t *testing.T) {
	r := &rig{t: t}
	address := fmt.Sprint("127.0.0.1:", testkit.FreePort(t))
	db, err := sql.Open("kafka", "BootstrapServers="+address+";Timeout=600")
	r.ok(err)
	defer db.Close()
	r.is(db.Ping(), kafkasql.ErrConnection, address)
	r.fails(db, "SELECT * FROM orders", kafkasql.ErrConnection, address)
}

func TestPlainSelectChangesNothing(t *testing.T) {
	r := newFakeRig(t)
	topic, db := r.topicOf(numbered(0, 3)...), r.open()
	r.Cluster.Fake().Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		r.Cluster.Fake().KeepControl()
		switch req := req.(type) {
		case *kmsg.ApiVersionsRequest, *kmsg.FetchRequest, *kmsg.ListOffsetsRequest, *kmsg.DescribeConfigsRequest, *kmsg.DeleteTopicsRequest:
		case *kmsg.MetadataRequest:
			if req.AllowAutoTopicCreation {
				t.Error("a metadata request may create topics")
			}
		default:
			if name := kmsg.NameForKey(req.Key()); !strings.Contains(name, "Telemetry") {
				t.Errorf("a plain SELECT sent %s", name)
			}
		}
		return nil, nil, false
	})
	r.want(db, "SELECT n FROM "+topic, "0 1 2")
	r.want(db, "SELECT sum(n) FROM "+topic, "3")
	r.fails(db, "SELECT n FROM missing", kafkasql.ErrUnknownTable)
}

func TestOrderWithinAPartitionSurvivesParallelDecoding(t *testing.T) {
	r := newRig(t)
	const each = 30_000
	topic := r.Topic(3)
	for p := range int32(3) {
		r.Send(topic, p, numbered(0, each)...)
	}
	rows := r.query(r.open(), "SELECT _partition, n FROM "+topic, 0)
	var next [3]int
	for rows.Next() {
		var p, n int
		if r.ok(rows.Scan(&p, &n)); n != next[p] {
			t.Fatalf("partition %d gave %d, want %d", p, n, next[p])
		}
		next[p]++
	}
	if r.ok(rows.Err()); next != [3]int{each, each, each} {
		t.Errorf("read %v", next)
	}
}

func TestTombstonesAndEmptyValuesCanBeToldApart(t *testing.T) {
	r := newRig(t)
	topic := r.Topic(1)
	for _, value := range [][]byte{[]byte(`{"n":1}`), nil, {}, []byte("{}")} {
		r.SendRecords(&kgo.Record{Topic: topic, Key: []byte("k"), Value: value})
	}
	r.want(r.open(), "SELECT n, _value IS NULL, length(_value), _key FROM "+topic, "1|false|7|k NULL|true|NULL|k NULL|false|0|k NULL|false|2|k")
}

func TestBulkMessagesShareKeyAndMetadata(t *testing.T) {
	r := newRig(t)
	db := r.open()
	for _, value := range []string{
		`[{"a":1},{"a":2}]`, "{\"a\":1}\n{\"a\":2}", "a,b\n1,x\n2,y\n", "<rows><row><a>1</a></row><row><a>2</a></row></rows>",
	} {
		topic := r.Topic(1)
		r.SendRecords(&kgo.Record{Topic: topic, Key: []byte(`[{"id":7},{"id":8}]`), Value: []byte(value)})
		r.want(db, "SELECT a, _offset, _row, _key.id FROM "+topic+" WITH (MessageKeyType = JSON)", "1|0|0|7 2|0|1|7")
	}
	deep := r.topicOf(`{"Records":[{"a":1},{"a":2}],"count":2}`)
	r.want(db, "SELECT a FROM "+deep+" WITH (RowPath = 'Records')", "1 2")
}

func TestHeaders(t *testing.T) {
	r := newRig(t)
	topic := r.Topic(1)
	r.SendRecords(&kgo.Record{Topic: topic, Value: []byte("{}"), Headers: []kgo.RecordHeader{
		{Key: "a", Value: []byte("1")}, {Key: "b", Value: []byte{0xff}}, {Key: "c"}, {Key: "a", Value: []byte("2")},
	}})
	r.want(r.open(), "SELECT _headers, header(_headers, 'a') FROM "+topic,
		`[{"key":"a","value":"1"},{"key":"b","base64":"/w=="},{"key":"c","value":null},{"key":"a","value":"2"}]|2`)
}

func TestSeveralTopicsAsOneTable(t *testing.T) {
	r := newRig(t)
	prefix, db := r.Name("shop"), r.open()
	a, b := r.NamedTopic(prefix+".eu-orders", 1), r.NamedTopic(prefix+".us-orders", 1)
	r.Send(a, 0, `{"id":1,"v":5}`)
	r.Send(b, 0, "id,v,extra\n2,five,x\n3,six,y\n")
	r.want(db, "SELECT id FROM "+a, "1")
	const all = "1|5|NULL 2|five|x 3|six|y"
	r.want(db, fmt.Sprintf("SELECT id, v, extra FROM topics('%s', '%s', '%[1]s') ORDER BY id", a, b), all)
	r.want(db, "SELECT id, v, extra FROM topics(?) ORDER BY id", all, []string{a, b})
	r.want(db, "SELECT id, v, extra FROM topics(pattern => ?) ORDER BY id", all, prefix+`\..*`)
	r.want(db, "SELECT count(*) FROM topics(pattern => ?) WHERE _topic = ?", "1", prefix+`\..*`, a)
	r.fails(db, "SELECT * FROM topics(pattern => '"+prefix+"')", kafkasql.ErrUnknownTable, "whole name")
	r.fails(db, "SELECT * FROM topics(pattern => '(')", kafkasql.ErrInvalidArgument, "regular expression")
}

func TestBadMessages(t *testing.T) {
	r := newRig(t)
	topic, db := r.topicOf(`{"n":0}`, `{"n":`, `{"n":2}`, `{"n":3}`, `{"n":4}`), r.open()
	rows, err := testkit.TryRows(context.Background(), db, "SELECT n FROM "+topic)
	if e := r.is(err, kafkasql.ErrBadMessage, "OnBadMessage"); e.Topic != topic || e.Offset != 1 || len(rows) != 1 {
		t.Errorf("%v after the rows %v", err, rows)
	}
	r.fails(db, "SELECT count(*) FROM "+topic, kafkasql.ErrBadMessage, "offset 1")
	r.want(db, "SELECT n FROM "+topic+" LIMIT 1", "0")
	r.want(db, "SELECT n, _error IS NULL FROM "+topic+" LIMIT 3 WITH (OnBadMessage = Null)", "0|true NULL|false 2|true")
	r.want(db, "SELECT n FROM "+topic+" WITH (OnBadMessage = Skip)", "0 2 3 4")
	r.wantNotice("skipped")
	r.want(db, "SELECT Messages, Rows, Skipped, Ended FROM sys_queries WHERE Statement LIKE '%Skip)'", "5|4|1|end of window")
}

func TestEveryDigitSurvives(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(`{"i":9007199254740993,"d":1234567890123456.78,"zip":"00120"}`)
	r.want(r.open(), "SELECT i, d, zip FROM "+topic, "9007199254740993|1234567890123456.78|00120")
}

func TestMemoryLimitNamesTheWayOut(t *testing.T) {
	r := newRig(t)
	topic, db := r.topicOf(numbered(0, 50_000)...), r.open("MaxMemory=256KiB")
	r.fails(db, "SELECT n FROM "+topic+" ORDER BY n", kafkasql.ErrLimit, "MaxMemory", "Executor = Analytics")
	r.want(db, "SELECT n FROM "+topic+" ORDER BY n DESC LIMIT 2", "49999 49998")
}

func TestSqlxScansIntoStructs(t *testing.T) {
	r := newRig(t)
	topic := r.Topic(1)
	r.SendRecords(&kgo.Record{Topic: topic, Key: []byte("k"), Value: []byte(`{"id":7}`), Timestamp: time.UnixMilli(1500)})
	var got struct {
		ID int
		kafkasql.Meta
	}
	r.ok(sqlx.NewDb(r.open(), "kafka").Get(&got, "SELECT * FROM "+topic))
	if want := (kafkasql.Meta{Timestamp: time.UnixMilli(1500).UTC(), Key: "k"}); got.ID != 7 || got.Meta != want {
		t.Errorf("got %+v", got)
	}
}

func TestAMissingDottedTopicIsNotTakenForAnother(t *testing.T) {
	r := newRig(t)
	topic, db := r.topicOf(`{"n":1}`), r.open()
	r.fails(db, "SELECT n FROM shop.public."+topic, kafkasql.ErrUnknownTable, "shop.public."+topic)
	r.fails(db, "INSERT INTO shop.public."+topic+" (n) VALUES (2)", kafkasql.ErrUnknownTable)
	r.want(db, "SELECT n FROM kafka.public."+topic, "1")
}

func TestAFieldKnownFromOneTopicIsFoundInTheOthers(t *testing.T) {
	r := newRig(t)
	a, b := r.topicOf(`{"n":-1,"tip":1,"c":{"zip":"a"}}`), r.topicOf(numbered(0, 50)...)
	r.Send(b, 0, `{"n":50,"tip":2}`, `{"n":51,"c":{"city":"x"}}`, `{"n":52,"c":{"zip":"b"}}`)
	r.Send(b, 0, numbered(53, 100)...)
	both := fmt.Sprintf(" FROM topics('%s', '%s')", a, b)
	r.want(r.open("RowScanDepth=10"), "SELECT count(*), sum(tip), max(c.zip)"+both, "101|3|b")
	r.want(r.open("RowScanDepth=10"), "SELECT n, tip"+both+" WHERE n BETWEEN 49 AND 51", "49|NULL 50|2 51|NULL")

	r.want(r.open(), "SELECT sum(tip) FROM topics(?, ?)", "1", r.topicOf(`{"tip":null}`), a)
}
