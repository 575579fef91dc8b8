package kafkasql_test

import (
	"encoding/base64"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kafkasql/kafkasql"
)

const (
	unavailable       = "__debezium_unavailable_value"
	unavailableQuoted = `"` + unavailable + `"`
	avroUnavailable   = "\x38" + unavailable
	avroDebeziumJSON  = `{"type":"string","connect.name":"io.debezium.data.Json"}`
)

func TestDebeziumsPlaceholderIsAJSONString(t *testing.T) {
	const (
		avroDecimal = `{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}`
		avroScaled  = `{"type":"record","name":"io.debezium.data.VariableScaleDecimal","fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}]}`
		jsonDecimal = `{"type":"string","title":"org.apache.kafka.connect.data.Decimal","connect.parameters":{"scale":"2"}}`
		list        = "[" + unavailableQuoted + "]"
	)
	avroList := func(items string) string { return avroRecord("V", "doc", `{"type":"array","items":`+items+`}`) }
	jsonObject := func(doc string) string { return `{"type":"object","properties":{"doc":` + doc + `}}` }
	inBase64 := base64.StdEncoding.EncodeToString([]byte(unavailable))
	r := newRig(t)
	db := r.open("RegistryUrl=" + r.Registry())
	for _, c := range []struct {
		language              sr.SchemaType
		schema, payload, want string
	}{
		{sr.TypeAvro, avroRecord("V", "doc", `["null",`+avroDebeziumJSON+`]`), "\x02" + avroUnavailable, unavailableQuoted},
		{sr.TypeAvro, avroList(avroDebeziumJSON), "\x02" + avroUnavailable + "\x00", list},
		{sr.TypeAvro, avroList(`["null",{"type":"string","connect.name":"io.debezium.data.Uuid"}]`), "\x02\x02" + avroUnavailable + "\x00", list},
		{sr.TypeAvro, avroList(`{"type":"string","connect.name":"io.debezium.time.ZonedTimestamp"}`), "\x02" + avroUnavailable + "\x00", list},
		{sr.TypeAvro, avroList(avroDecimal), "\x02" + avroUnavailable + "\x00", list},
		{sr.TypeAvro, avroList(avroScaled), "\x02\x00" + avroUnavailable + "\x00", list},
		{sr.TypeAvro, avroList(`"bytes"`), "\x02" + avroUnavailable + "\x00", `["` + inBase64 + `"]`},
		{sr.TypeJSON, jsonObject(`{"type":"string","title":"io.debezium.data.Json"}`), `{"doc":` + unavailableQuoted + `}`, unavailableQuoted},
		{sr.TypeJSON, jsonObject(`{"type":"array","items":{"type":"string","title":"io.debezium.data.Uuid"}}`), `{"doc":` + list + `}`, list},
		{sr.TypeJSON, jsonObject(`{"type":"array","items":` + jsonDecimal + `}`), `{"doc":["` + inBase64 + `"]}`, list},
		{sr.TypeProtobuf, `syntax = "proto3"; message V { repeated string doc = 1; }`, "\x00\x0a\x1c" + unavailable, list},
		{
			sr.TypeProtobuf, `syntax = "proto3"; import "confluent/type/decimal.proto"; message V { repeated confluent.type.Decimal doc = 1; }`,
			"\x00\x0a\x1e\x0a\x1c" + unavailable, list,
		},
	} {
		topic := r.topicWithSchema(c.language, c.schema, c.payload)
		r.want(db, "SELECT doc FROM "+topic, c.want)
		r.wantFaithfulCopy(db, topic, c.language, c.schema)
	}

	topic := r.topicWithSchema(sr.TypeAvro, avroRecord("V", "doc", avroDebeziumJSON), "\x0e"+`{"a":1}`, "\x0e(toast)")
	r.want(db, "SELECT doc, doc->>'a' FROM "+topic, `{"a":1}|1 "(toast)"|NULL`)
}

func TestDebeziumsPlaceholderIsNoUUIDAndNoNumber(t *testing.T) {
	r := newRig(t)
	db := r.open("RegistryUrl=" + r.Registry())
	for _, topic := range []string{
		r.topicWithSchema(sr.TypeAvro, avroRecord("V", "v", `{"type":"string","logicalType":"uuid"}`), avroUnavailable),
		r.topicWithSchema(sr.TypeAvro, avroRecord("V", "v", `{"type":"bytes","logicalType":"decimal","precision":9}`), avroUnavailable),
		r.topicWithSchema(sr.TypeJSON, `{"properties":{"v":{"type":"string","format":"uuid"}}}`, `{"v":`+unavailableQuoted+`}`),
	} {
		r.fails(db, "SELECT v FROM "+topic, kafkasql.ErrBadMessage, unavailable, "REPLICA IDENTITY FULL")
		r.want(db, "SELECT _json->>'v' FROM "+topic, unavailable)
	}
}
