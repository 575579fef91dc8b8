package kafkasql_test

import (
	"database/sql"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// debeziumJSON returns a message with an id and a field v of a named type.
func debeziumJSON(name string, id int, v any) string {
	wire := "int64"
	if text, ok := v.(string); ok {
		wire, v = "string", `"`+text+`"`
	}
	return fmt.Sprintf(`{"schema":{"type":"struct","fields":[{"field":"id","type":"int32"},{"field":"v","type":%q,"name":%q}]},"payload":{"id":%d,"v":%v}}`,
		wire, name, id, v)
}

// debeziumTopics returns a JSON topic and an Avro one with the same values.
func (r *rig) debeziumTopics(name string, values []any) []string {
	inJSON, inAvro, wire := r.Topic(1), r.Topic(1), "long"
	if _, ok := values[0].(string); ok {
		wire = "string"
	}
	frame := r.avro(inAvro+"-value", fmt.Sprintf(
		`{"type":"record","name":"Row","fields":[{"name":"id","type":"int"},{"name":"v","type":{"type":%q,"connect.name":%q}}]}`, wire, name))
	for id, v := range values {
		r.Send(inJSON, 0, debeziumJSON(name, id, v))
		r.Send(inAvro, 0, frame(map[string]any{"id": id, "v": v}))
	}
	return []string{inJSON, inAvro}
}

func TestDebeziumInfinities(t *testing.T) {
	r := newRig(t)
	db := r.open("RegistryUrl=" + r.Registry())
	const documented, minusDocumented = 9223372036825200000, -9223372036832400000
	// Each has infinity and -infinity as they are written, a finite value, and both as others send them.
	for name, values := range map[string][]any{
		"io.debezium.time.Date":                   {-2147472692, -2147472691, 2932896, 2146033979, -625821272},
		"org.apache.kafka.connect.data.Date":      {-2147472692, -2147472691, -1, -622191234, -625821271},
		"io.debezium.time.Timestamp":              {documented, minusDocumented, 0, documented / 1000, minusDocumented / 1000},
		"org.apache.kafka.connect.data.Timestamp": {documented, minusDocumented, 0, documented / 1000, minusDocumented / 1000},
		"io.debezium.time.MicroTimestamp":         {documented, minusDocumented, 253402300799000000, math.MaxInt64, math.MinInt64},
		"io.debezium.time.NanoTimestamp":          {math.MaxInt64, math.MinInt64, documented, math.MaxInt64, math.MinInt64},
		"io.debezium.time.ZonedTimestamp":         {"infinity", "-infinity", "9999-12-31T23:59:59.000000Z", "infinity", "-infinity"},
	} {
		t.Log(name)
		for _, topic := range r.debeziumTopics(name, values) {
			r.want(db, "SELECT id FROM "+topic+" ORDER BY v, id", "1 4 2 0 3")
			r.want(db, "SELECT min(v), max(v), count(DISTINCT v) FROM "+topic, "-infinity|infinity|3")
			r.want(db, "SELECT id FROM "+topic+" WHERE v = ?", "0 3", "infinity")
			r.exec(db, "INSERT INTO "+topic+" (id, v) VALUES (0, 'infinity'), (1, ?)", "-infinity")
			r.exec(db, "INSERT INTO "+topic+" (id, v) SELECT id, v FROM "+topic+" WHERE _offset < 2")
			r.want(db, "SELECT id, count(*), count(DISTINCT _value) FROM "+topic+" WHERE id < 2 GROUP BY id ORDER BY id", "0|3|1 1|3|1")
		}
	}
}

func TestInfinitiesInOtherSpellings(t *testing.T) {
	r := newRig(t)
	db := r.open("RegistryUrl=" + r.Registry())
	for name, values := range map[string][]any{
		"io.debezium.time.IsoDate":      {"-5877611-06-21Z", "-5877611-06-22Z"},
		"io.debezium.time.IsoTimestamp": {"+294247-01-10T04:00:25.2Z", "-290308-12-21T19:59:27.6Z"},
	} {
		for _, topic := range r.debeziumTopics(name, values) {
			r.want(db, "SELECT v FROM "+topic, "infinity -infinity")
		}
	}
	r.want(db, "SELECT upper(v) FROM "+r.topicOf(`{"v":"infinity"}`), "INFINITY")

	// Connect's converter gives a logical type beside the name. One without the name has no infinity.
	topic := r.Topic(1)
	r.avro(topic+"-value", `{"type":"record","name":"Row","fields":[
		{"name":"named","type":{"type":"int","logicalType":"date","connect.name":"org.apache.kafka.connect.data.Date"}},
		{"name":"plain","type":{"type":"int","logicalType":"date"}}]}`)
	r.fails(db, "INSERT INTO "+topic+" (named, plain) VALUES ('infinity', 'infinity')", sqlerr.OutOfRange, "plain", "no value for infinity")
	r.exec(db, "INSERT INTO "+topic+" (named, plain) VALUES ('infinity', '2026-01-31')")
	r.want(db, "SELECT named, plain FROM "+topic, "infinity|2026-01-31T00:00:00Z")
	if err := db.QueryRow("SELECT named FROM " + topic).Scan(new(sql.NullTime)); err == nil {
		t.Error("infinity was scanned as a time")
	}
}

func TestInfiniteBoundsOnTheTimestamp(t *testing.T) {
	r := newRig(t)
	db, topic := r.open(), r.Topic(1)
	r.exec(db, "INSERT INTO "+topic+" (n, _timestamp) VALUES (1, ?), (2, ?)", time.UnixMilli(1), time.Now())
	for condition, count := range map[string]string{
		"> '-infinity'": "2", "< 'infinity'": "2", "BETWEEN '-infinity' AND 'infinity'": "2", ">= 'infinity'": "0", "= '-infinity'": "0",
	} {
		r.want(db, "SELECT count(*) FROM "+topic+" WHERE _timestamp "+condition, count)
	}
	for _, stamp := range []string{"infinity", "-infinity"} {
		if _, err := db.Exec("INSERT INTO "+topic+" (n, _timestamp) VALUES (3, ?)", stamp); err == nil {
			t.Errorf("a message was stamped %s", stamp)
		}
	}
}

func TestMySQLTimes(t *testing.T) {
	r := newRig(t)
	db := r.open("RegistryUrl=" + r.Registry())
	for _, topic := range r.debeziumTopics("io.debezium.time.MicroTime", []any{3600000000, 86400000000, 108000000000, -1000000}) {
		r.want(db, "SELECT v FROM "+topic+" ORDER BY v", "-00:00:01 1970-01-01T01:00:00Z 24:00:00 30:00:00")
		r.want(db, "SELECT id FROM "+topic+" WHERE v IN (?, ?)", "2 3", "30:00:00", "-00:00:01")
		r.exec(db, "INSERT INTO "+topic+" (id, v) SELECT id, v FROM "+topic)
		r.want(db, "SELECT count(*), count(DISTINCT _value) FROM "+topic, "8|4")
	}
	topic := r.Topic(1)
	r.avro(topic+"-value", `{"type":"record","name":"Row","fields":[{"name":"v","type":{"type":"long","logicalType":"time-micros"}}]}`)
	r.fails(db, "INSERT INTO "+topic+" (v) VALUES ('30:00:00')", sqlerr.OutOfRange, "time of day")
	topic = r.Topic(1)
	client, err := sr.NewClient(sr.URLs(r.Registry()))
	r.ok(err)
	_, err = client.CreateSchema(t.Context(), topic+"-value", sr.Schema{
		Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; import "google/type/timeofday.proto"; message Row { google.type.TimeOfDay v = 1; }`,
	})
	r.ok(err)
	r.fails(db, "INSERT INTO "+topic+" (v) VALUES ('30:00:00')", sqlerr.OutOfRange, "beyond")
}
