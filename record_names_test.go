package kafkasql_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// register returns the start of a message that has the schema.
func (r *rig) register(subject string, language sr.SchemaType, schema string) string {
	r.t.Helper()
	client, err := sr.NewClient(sr.URLs(r.Registry()))
	r.ok(err)
	registered, err := client.CreateSchema(context.Background(), subject, sr.Schema{Schema: schema, Type: language})
	r.ok(err)
	return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(registered.ID)))
}

// topicWithSchema returns a topic with a subject, and these payloads behind its id.
func (r *rig) topicWithSchema(language sr.SchemaType, schema string, payloads ...string) string {
	r.t.Helper()
	topic := r.Topic(1)
	prefix := r.register(topic+"-value", language, schema)
	for _, payload := range payloads {
		r.Send(topic, 0, prefix+payload)
	}
	return topic
}

// wantSamePayloads compares the values of two topics, past their schema ids.
func (r *rig) wantSamePayloads(q testkit.Querier, got, want string) {
	r.t.Helper()
	const payloads = "SELECT substr(encode(_value, 'hex'), 11) FROM raw."
	r.want(q, payloads+got, strings.Join(testkit.Rows(r.t, q, payloads+want), " "))
}

// wantFaithfulCopy copies a topic to a new one with the same schema.
func (r *rig) wantFaithfulCopy(q testkit.Querier, topic string, language sr.SchemaType, schema string) {
	r.t.Helper()
	target := r.topicWithSchema(language, schema)
	r.exec(q, "INSERT INTO "+target+" SELECT * FROM "+topic)
	r.wantSamePayloads(q, target, topic)
}

func avroRecord(name string, fields ...string) string {
	var list []string
	for i := 0; i < len(fields); i += 2 {
		list = append(list, fmt.Sprintf(`{"name":%q,"type":%s}`, fields[i], fields[i+1]))
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(list, ","))
}

var (
	avroPaid       = avroRecord("Paid", "amount", `"int"`)
	avroRefunded   = avroRecord("Refunded", "amount", `"int"`)
	paidOrRefunded = "[" + avroPaid + "," + avroRefunded + "]"
	avroEvent      = avroRecord("E", "id", `"int"`, "p", paidOrRefunded)
)

func TestAUnionOfRecordsSaysItsBranch(t *testing.T) {
	r := newRig(t)
	topic, db := r.topicWithSchema(sr.TypeAvro, avroEvent, "\x02\x00\x0a", "\x04\x02\x0a"), r.open("RegistryUrl="+r.Registry())
	r.want(db, "SELECT _schema, p._schema, p.amount FROM "+topic, "E|Paid|5 E|Refunded|5")
	r.want(db, "SELECT p FROM "+topic+" WHERE p._schema = 'Refunded'", `{"_schema":"Refunded","amount":5}`)
	r.columns(db, "SELECT * EXCLUDE (_partition, _offset, _timestamp, _key) FROM "+topic, "id:BIGINT p.amount:BIGINT")
	r.want(db, "SELECT p._schema FROM topics('"+topic+"', '"+r.topicOf(`{"id":3}`)+"') WHERE id = 3", "NULL")

	for _, source := range []string{
		"SELECT * FROM %s", "SELECT * FROM (SELECT * FROM %s) p", "WITH c AS (SELECT * FROM %s) SELECT * FROM c",
		"SELECT * FROM topics('%s')", "SELECT id, p FROM %s", "SELECT id, p.amount, p._schema FROM %s",
		"SELECT * EXCLUDE (id), id + 0 AS id FROM %s", "SELECT s.*, s.p._schema FROM %s s", "SELECT *, 'E' AS _schema FROM (SELECT * FROM %s) s",
	} {
		target := r.topicWithSchema(sr.TypeAvro, avroEvent)
		r.exec(db, "INSERT INTO "+target+" "+fmt.Sprintf(source, topic))
		r.wantSamePayloads(db, target, topic)
	}

	insert := "INSERT INTO " + topic
	r.fails(db, insert+" VALUES (3, 7)", sqlerr.InvalidValue, "Paid, Refunded", "p._schema")
	r.fails(db, insert+` (id, p) VALUES (3, '{"amount":7}')`, sqlerr.InvalidValue, `"_schema": "Paid"`)
	r.fails(db, insert+" (id, p.amount, p._schema) VALUES (3, 7, 'Lost')", sqlerr.InvalidValue, `"Lost"`, "Paid, Refunded")
	r.fails(db, insert+" (id, p.amount, p._schema, _schema) VALUES (3, 7, 'Paid', 'F')", sqlerr.InvalidValue, `"F"`)
	r.fails(db, insert+` (id, p, p._schema) VALUES (3, '{"_schema":"Paid","amount":7}', 'Refunded')`, sqlerr.InvalidValue, `"Paid"`)
	r.want(db, insert+` (id, p, p._schema) VALUES (3, '{"amount":7}', 'Refunded') RETURNING p._schema, p.amount`, "Refunded|7")
}

func TestACopyCarriesNamesOnlyWhereTheTargetKnowsThem(t *testing.T) {
	r := newRig(t)
	topic, db := r.topicWithSchema(sr.TypeAvro, avroEvent, "\x02\x00\x0a", "\x04\x02\x0a"), r.open("RegistryUrl="+r.Registry())
	plain := r.Topic(1)
	r.exec(db, "INSERT INTO "+plain+" SELECT * FROM "+topic)
	r.want(db, "SELECT _json FROM "+plain, `{"id":1,"p":{"amount":5}} {"id":2,"p":{"amount":5}}`)

	converted := r.topicWithSchema(sr.TypeAvro, avroRecord("Row", "id", `"int"`, "p", avroRecord("Money", "amount", `"int"`)))
	r.exec(db, "INSERT INTO "+converted+" SELECT * FROM "+topic)
	r.want(db, "SELECT _schema, p._schema FROM "+converted, "Row|Money Row|Money")
	r.fails(db, "INSERT INTO "+topic+" SELECT * FROM "+converted, sqlerr.InvalidValue, `"Money"`)

	onlyPaid := r.topicWithSchema(sr.TypeAvro, avroRecord("other.E", "id", `"int"`, "p", `["null",`+avroPaid+`]`))
	r.fails(db, "INSERT INTO "+onlyPaid+" SELECT * FROM "+topic, sqlerr.InvalidValue, `"Refunded"`)
	r.exec(db, "INSERT INTO "+onlyPaid+" SELECT * FROM "+topic+" WHERE p._schema = 'Paid'")
	r.exec(db, "INSERT INTO "+onlyPaid+" SELECT * EXCLUDE (p) FROM "+topic+" WHERE id = 2")
	r.want(db, "SELECT id, p._schema FROM "+onlyPaid, "1|other.Paid 2|NULL")
}

func TestUnionsInEveryPlaceSurviveACopy(t *testing.T) {
	r := newRig(t)
	db := r.open("RegistryUrl=" + r.Registry())
	for _, c := range []struct {
		schema, columns, want string
		payloads              []string
	}{
		{paidOrRefunded, "_schema", "Refunded Paid", []string{"\x02\x0a", "\x00\x0a"}},
		{"[" + avroRecord("Tick") + "," + avroPaid + "," + avroRefunded + "]", "_schema, amount", "Tick|NULL Refunded|5", []string{"\x00", "\x04\x0a"}},
		{`["string",` + avroPaid + "," + avroRefunded + "]", "_schema, message", "NULL|a Refunded|NULL", []string{"\x00\x02a", "\x04\x0a"}},
		{
			avroRecord("E", "all", `{"type":"array","items":`+paidOrRefunded+`}`), `"all"`,
			`[{"_schema":"Refunded","amount":5},{"_schema":"Paid","amount":1}]`, []string{"\x04\x02\x0a\x00\x02\x00"},
		},
		{
			avroRecord("E", "p", "["+avroRecord("On")+","+avroRecord("Off")+"]"), "p",
			`{"_schema":"Off"} {"_schema":"On"}`, []string{"\x02", "\x00"},
		},
		{
			avroRecord("E", "p", "["+avroPaid+`,{"type":"map","values":"int"}]`), "p",
			`{"_schema":"Paid","amount":5} {"amount":5}`, []string{"\x00\x0a", "\x02\x02\x0camount\x0a\x00"},
		},
		{
			avroRecord("E", "p", "["+avroRecord("v1.Paid", "n", `"int"`)+","+avroRecord("v2.Paid", "n", `"int"`)+"]"), "p._schema",
			"v2.Paid v1.Paid", []string{"\x02\x02", "\x00\x02"},
		},
		{
			avroRecord("E", "_schema", `"string"`, "p", "["+avroRecord("A", "_schema", `"int"`)+","+avroRecord("B", "_schema", `"int"`)+"]"),
			"_schema, _schema_2, p._schema, p._schema_2, p", `x|E|3|B|{"_schema":3}`, []string{"\x02x\x02\x06"},
		},
	} {
		topic := r.topicWithSchema(sr.TypeAvro, c.schema, c.payloads...)
		r.want(db, "SELECT "+c.columns+" FROM "+topic, c.want)
		r.wantFaithfulCopy(db, topic, sr.TypeAvro, c.schema)
	}
}

func TestARecordThatHasSinceBecomeABranchSaysItsName(t *testing.T) {
	r := newRig(t)
	list := func(items string) string { return avroRecord("E", "list", `{"type":"array","items":`+items+`}`) }
	topic, db := r.topicWithSchema(sr.TypeAvro, list(avroRefunded), "\x02\x0a\x00"), r.open("RegistryUrl="+r.Registry())
	r.register(topic+"-value", sr.TypeAvro, list(paidOrRefunded))
	r.want(db, "INSERT INTO "+topic+" SELECT * FROM "+topic+" RETURNING list", `[{"_schema":"Refunded","amount":5}]`)
}

func TestLookAlikesWithinEachOtherAreNotTriedForEver(t *testing.T) {
	r := newRig(t)
	const next = `["null","A",{"type":"record","name":"B","fields":[{"name":"next","type":["null","A","B"]},{"name":"v","type":"boolean"}]}]`
	topic, db := r.topicWithSchema(sr.TypeAvro, avroRecord("A", "next", next, "v", `"int"`)), r.open("RegistryUrl="+r.Registry())
	chain := func(member string, depth int) string {
		return "INSERT INTO " + topic + " (v, next) VALUES (1, '" + strings.Repeat(`{`+member+`"v":2,"next":`, depth) + "null" + strings.Repeat("}", depth) + "')"
	}
	r.exec(db, chain("", 5))
	r.fails(db, chain("", 60), sqlerr.InvalidValue, "_schema")
	r.exec(db, chain(`"_schema":"A",`, 60))
}

func TestInsertFindsSubjectsNamedAfterRecords(t *testing.T) {
	r := newRig(t)
	topic, db := r.Topic(1), r.open("RegistryUrl="+r.Registry())
	paid, refunded := r.register(topic+"-Paid", sr.TypeAvro, avroPaid), r.register("Refunded", sr.TypeAvro, avroRefunded)
	r.Send(topic, 0, paid+"\x0a", refunded+"\x0a")
	r.exec(db, "INSERT INTO "+topic+" SELECT * FROM "+topic)
	r.want(db, "SELECT _schema FROM "+topic, "Paid Refunded Paid Refunded")
	r.fails(db, "INSERT INTO "+topic+" VALUES (1)", sqlerr.InvalidValue, "Paid, Refunded")
}

func TestProtobufMessagesSayTheirNames(t *testing.T) {
	const proto = `syntax = "proto3"; package shop; message Paid { int32 amount = 1; } message Refunded { int32 amount = 1; }`
	r := newRig(t)
	db := r.open("RegistryUrl=" + r.Registry())
	both := r.topicWithSchema(sr.TypeProtobuf, proto, "\x00\x08\x05", "\x02\x02\x08\x05")
	r.want(db, "SELECT _schema FROM "+both, "shop.Paid shop.Refunded")
	r.wantFaithfulCopy(db, both, sr.TypeProtobuf, proto)
	r.wantFaithfulCopy(db, r.topicWithSchema(sr.TypeProtobuf, proto, "\x02\x02\x08\x05"), sr.TypeProtobuf, proto)
	r.fails(db, "INSERT INTO "+both+" VALUES (1)", sqlerr.InvalidValue, "shop.Paid, shop.Refunded", "_schema")
	r.want(db, "INSERT INTO "+both+" (amount, _schema) VALUES (1, 'Refunded') RETURNING _schema", "shop.Refunded")

	const withTick = proto + " message Tick {}"
	ticks := r.topicWithSchema(sr.TypeProtobuf, withTick, "\x02\x04", "\x02\x02\x08\x05")
	r.want(db, "INSERT INTO "+ticks+" SELECT * FROM "+ticks+" RETURNING _schema, amount", "shop.Tick|NULL shop.Refunded|5")

	const oneof = `syntax = "proto3"; message E { oneof what { Note paid = 1; Note refunded = 2; } } message Note { optional string text = 1; }`
	topic := r.topicWithSchema(sr.TypeProtobuf, oneof, "\x00\x0a\x00", "\x00\x12\x00")
	r.want(db, "SELECT paid IS NULL, refunded, refunded._schema FROM "+topic, `false|NULL|NULL true|{"text":null}|Note`)
	r.wantFaithfulCopy(db, topic, sr.TypeProtobuf, oneof)
}

func TestJSONSchemaBranchesAreKnownByValidating(t *testing.T) {
	const schema = `{"title":"Event","type":"object","properties":{"id":{"type":"integer"},
		"p":{"oneOf":[{"type":"null"},{"$ref":"#/definitions/Paid"},{"$ref":"#/definitions/other"}]}},
		"definitions":{
		"Paid":{"type":"object","properties":{"amount":{"type":"integer"}},"required":["amount"],"additionalProperties":false},
		"other":{"title":"Refunded","type":"object","properties":{"why":{"type":"string"}},"required":["why"],"additionalProperties":false}}}`
	r := newRig(t)
	db := r.open("RegistryUrl=" + r.Registry())
	topic := r.topicWithSchema(sr.TypeJSON, schema, `{"id":1,"p":{"amount":5}}`, `{"id":2,"p":{"why":"late"}}`, `{"id":3}`)
	r.want(db, "SELECT _schema, p._schema, p->>'why' FROM "+topic, "Event|Paid|NULL Event|Refunded|late Event|NULL|NULL")
	r.wantFaithfulCopy(db, topic, sr.TypeJSON, schema)
	r.fails(db, "INSERT INTO "+topic+" (p.amount, p._schema) VALUES (1, 'Refunded')", sqlerr.InvalidValue, "not a Refunded")
	r.fails(db, "INSERT INTO "+topic+" (id, _schema) VALUES (1, 'Lost')", sqlerr.InvalidValue, `"Lost"`)

	// So many rows leave the decoder in several batches.
	rows := strings.Repeat(`{"p":{"amount":5}},{"p":{"why":"x"}},{},`, 20_000)
	bulk := r.topicWithSchema(sr.TypeJSON, schema, "["+rows+"{}]")
	r.want(db, "SELECT p._schema, count(*), count(p.why) FROM "+bulk+" GROUP BY 1 ORDER BY 1", "Paid|20000|0 Refunded|20000|20000 NULL|20001|0")
}

func TestObjectsOfASchemaAreValues(t *testing.T) {
	row := avroRecord("Value", "id", `["null","int"]`)
	r := newRig(t)
	db := r.open("RegistryUrl=" + r.Registry())
	for _, c := range []struct {
		language sr.SchemaType
		schema   string
		payloads []string // with an id, without one, and with no row
	}{
		{sr.TypeAvro, avroRecord("Envelope", "after", `["null",`+row+`]`, "op", `"string"`), []string{"\x02\x02\x0e\x02c", "\x02\x00\x02u", "\x00\x02d"}},
		{
			sr.TypeProtobuf, `syntax = "proto3"; message Envelope { Value after = 1; string op = 2; } message Value { optional int32 id = 1; }`,
			[]string{"\x00\x0a\x02\x08\x07\x12\x01c", "\x00\x0a\x00\x12\x01u", "\x00\x12\x01d"},
		},
		{
			sr.TypeJSON, `{"type":"object","properties":{"after":{"oneOf":[{"type":"null"},{"title":"Value","type":"object",
			"properties":{"id":{"type":["integer","null"]}},"required":["id"]}]},"op":{"type":"string"}}}`,
			[]string{`{"after":{"id":7},"op":"c"}`, `{"after":{"id":null},"op":"u"}`, `{"op":"d"}`},
		},
	} {
		topic := r.topicWithSchema(c.language, c.schema, c.payloads...)
		r.want(db, "SELECT after, after IS NULL, after->>'id', after.id FROM "+topic, `{"id":7}|false|7|7 {"id":null}|false|NULL|NULL NULL|true|NULL|NULL`)
		r.wantFaithfulCopy(db, topic, c.language, c.schema)
		target := r.topicWithSchema(c.language, c.schema)
		r.exec(db, "INSERT INTO "+target+" SELECT after, op FROM "+topic)
		r.wantSamePayloads(db, target, topic)
		r.want(db, "INSERT INTO "+target+" VALUES (8, 'c') RETURNING after", `{"id":8}`)
		r.fails(db, "INSERT INTO "+target+` (after, after.id, op) VALUES ('{"id":1}', 2, 'c')`, nil, "both")
		r.want(db, "SELECT count(*) FROM sys_tablecolumns WHERE TableName = '"+topic+"' AND ColumnName = 'after' AND IsHidden", "1")
	}
}

func TestTheWidestTableHasItsHiddenColumns(t *testing.T) {
	var fields []string
	for i := range 2000 {
		fields = append(fields, fmt.Sprint("f", i), avroRecord(fmt.Sprint("R", i), "n", `"int"`))
	}
	r := newRig(t)
	schema := avroRecord("Wide", fields...)
	topic, db := r.topicWithSchema(sr.TypeAvro, schema, strings.Repeat("\x02", 2000)), r.open("RegistryUrl="+r.Registry())
	r.want(db, "SELECT f1999, f1999._schema FROM "+topic, `{"n":1}|R1999`)
	r.wantFaithfulCopy(db, topic, sr.TypeAvro, schema)
}

func TestKeysKeepTheirBranch(t *testing.T) {
	r := newRig(t)
	topic, db := r.Topic(1), r.open("RegistryUrl="+r.Registry())
	key := r.register(topic+"-key", sr.TypeAvro, avroEvent)
	r.SendRecords(
		&kgo.Record{Topic: topic, Key: []byte(key + "\x02\x00\x0a"), Value: []byte(`{"n":1}`)},
		&kgo.Record{Topic: topic, Key: []byte(key + "\x02\x02\x0a"), Value: []byte(`{"n":2}`)},
	)
	r.exec(db, "INSERT INTO "+topic+" SELECT * FROM "+topic)
	r.exec(db, "INSERT INTO "+topic+" (n, _key.id, _key.p.amount, _key.p._schema) VALUES (3, 1, 5, 'Refunded')")
	r.want(db, "SELECT _key.p._schema FROM "+topic, "Paid Refunded Paid Refunded Refunded")
	r.want(db, "SELECT count(DISTINCT _key) FROM raw."+topic, "2")
}

func TestKeysOfSeveralTypesStayApart(t *testing.T) {
	r := newRig(t)
	db := r.open("RegistryUrl="+r.Registry(), "Location="+t.TempDir())
	for _, c := range []struct {
		language               sr.SchemaType
		schema, paid, refunded string
	}{
		{sr.TypeAvro, paidOrRefunded, "\x00\x0a", "\x02\x0a"},
		{sr.TypeProtobuf, `syntax = "proto3"; message Paid { int32 amount = 1; } message Refunded { int32 amount = 1; }`, "\x00\x08\x05", "\x02\x02\x08\x05"},
	} {
		topic := r.Topic(1)
		prefix := r.register(topic+"-key", c.language, c.schema)
		for _, key := range []string{c.paid, c.refunded} {
			r.SendRecords(&kgo.Record{Topic: topic, Key: []byte(prefix + key), Value: []byte(`{"n":1}`)})
		}
		r.want(db, "SELECT _key FROM "+topic, `{"_schema":"Paid","amount":5} {"_schema":"Refunded","amount":5}`)
		r.exec(db, "INSERT INTO "+topic+" SELECT * FROM "+topic)
		r.exec(db, "CALL CreateSchema(TableName => '"+topic+"')")
		r.exec(db, "INSERT INTO "+topic+" SELECT * FROM "+topic)
		r.want(db, "SELECT count(*) FROM raw."+topic+" GROUP BY _key", "4 4")
	}
}

func TestSchemaFilesAndContainersKeepTheBranch(t *testing.T) {
	r := newRig(t)
	dir := t.TempDir()
	write := func(name, text string) { r.ok(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)) }
	registered := r.topicWithSchema(sr.TypeAvro, avroEvent, "\x04\x02\x0a")
	bare := r.topicOf("\x04\x02\x0a")
	sync := strings.Repeat("s", 16)
	container := r.topicOf("Obj\x01\x02\x16avro.schema" + string(binary.AppendVarint(nil, int64(len(avroEvent)))) + avroEvent + "\x00" +
		sync + "\x02\x06\x04\x02\x0a" + sync)
	write("e.avsc", avroEvent)
	write(bare+".json", `{"version":1,"value":{"schema":"e.avsc"}}`)
	write("renamed.json", `{"version":1,"topic":"`+bare+`","value":{"schema":"e.avsc","columns":[
		{"name":"id","type":"BIGINT"},{"name":"amount","type":"BIGINT","path":"p.amount"},{"name":"kind","type":"TEXT","path":"p._schema"}]}}`)
	db := r.open("RegistryUrl="+r.Registry(), "Location="+dir)
	r.exec(db, "CALL CreateSchema(TableName => '"+registered+"')")
	for _, topic := range []string{registered, bare, container} {
		r.exec(db, "INSERT INTO "+topic+" SELECT * FROM "+topic)
		r.want(db, "SELECT _schema, p._schema, p->>'amount' FROM "+topic, "E|Refunded|5 E|Refunded|5")
	}
	r.want(db, "INSERT INTO renamed VALUES (3, 1, 'Paid') RETURNING kind", "Paid")
}
