package kafkasql_test

import (
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/kafkasql/kafkasql"
)

const (
	twoTypes    = `syntax = "proto3"; package shop; message First { string note = 1; } message Order { int32 id = 1; message First { int32 other = 1; } }`
	orderInJSON = `{"type":"object","properties":{"id":{"type":"integer"}}}`
)

// sendWith writes one message. The headers are names and values in turn.
func (r *rig) sendWith(topic, key, value string, headers ...string) {
	record := &kgo.Record{Topic: topic, Value: append([]byte{}, value...)}
	if key != "" {
		record.Key = []byte(key)
	}
	for i := 0; i < len(headers); i += 2 {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: headers[i], Value: []byte(headers[i+1])})
	}
	r.SendRecords(record)
}

// registerIDs returns a schema's id and its GUID, each as Confluent's header starts.
func (r *rig) registerIDs(subject string, language sr.SchemaType, text string) (id, guid string) {
	number, version, err := r.FakeRegistry().RegisterSchema(subject, sr.Schema{Schema: text, Type: language})
	r.ok(err)
	registered, _ := r.FakeRegistry().GetSchema(subject, version)
	bytes, err := hex.DecodeString(strings.ReplaceAll(registered.GUID, "-", ""))
	r.ok(err)
	return "\x00" + fourBytes(number), "\x01" + string(bytes)
}

func fourBytes(n int) string  { return string(binary.BigEndian.AppendUint32(nil, uint32(n))) }
func eightBytes(n int) string { return fourBytes(0) + fourBytes(n) }

func TestAvroWithIDsInConfluentsHeaders(t *testing.T) {
	r := newRig(t)
	topic, db := r.Topic(1), r.open("RegistryUrl="+r.Registry())
	_, key := r.registerIDs(topic+"-key", sr.TypeAvro, `"string"`)
	id1, guid1 := r.registerIDs(topic+"-value", sr.TypeAvro, orderV1)
	id2, guid2 := r.registerIDs(topic+"-value", sr.TypeAvro, orderV2)
	r.sendWith(topic, "\x04k1", "\x02", "__value_schema_id", guid1, "__key_schema_id", key)
	r.sendWith(topic, "\x04k2", "\x02t\x04", "__value_schema_id", guid2, "__key_schema_id", key)
	r.sendWith(topic, "", "\x06", "__value_schema_id", id1)
	r.sendWith(topic, "", id1+"\x08")
	// A program has passed the header on to a message that it wrote anew.
	r.sendWith(topic, "", id2+"\x02g\x0a", "__value_schema_id", guid1)
	r.exec(db, "INSERT INTO "+topic+" (_key, id) VALUES ('k3', 6)")
	r.want(db, "SELECT _key, id, unit FROM "+topic, "k1|1|kg k2|2|t NULL|3|kg NULL|4|kg NULL|5|g k3|6|kg")
	r.want(db, "SELECT message::json->>'id' FROM "+topic+" LIMIT 1 WITH (TypeDetectionScheme = MessageOnly)", "1")
	r.fails(r.open(), "SELECT * FROM "+topic, kafkasql.ErrRegistry, "header", "RegistryUrl")

	r.sendWith(topic, "", "\x02", "__value_schema_id", "\x01"+strings.Repeat("\x07", 16))
	r.sendWith(topic, "", "\x02", "__value_schema_id", "\x01short")
	r.sendWith(topic, "", "\x02")
	r.fails(db, "SELECT id FROM "+topic, kafkasql.ErrBadMessage, "offset 6", "GUID 07070707-0707-0707-0707-070707070707")
	r.want(db, "SELECT count(id), count(_error) FROM "+topic+" WITH (OnBadMessage = Null)", "6|3")
}

func TestProtobufAndJSONWithIDsInConfluentsHeaders(t *testing.T) {
	r := newRig(t)
	topic, db := r.Topic(1), r.open("RegistryUrl="+r.Registry())
	id, guid := r.registerIDs(topic+"-value", sr.TypeProtobuf, twoTypes)
	r.sendWith(topic, "", "\x08\x07", "__value_schema_id", guid+"\x02\x02")
	r.sendWith(topic, "", "", "__value_schema_id", id+"\x02\x02")
	r.sendWith(topic, "", "\x0a\x02hi", "__value_schema_id", guid+"\x00")
	r.sendWith(topic, "", "")
	r.exec(db, "INSERT INTO "+topic+" (id) VALUES (8)")
	r.want(db, "SELECT id, note FROM "+topic, "7|NULL 0|NULL NULL|hi NULL|NULL 8|NULL")

	topic = r.Topic(1)
	_, guid = r.registerIDs(topic+"-value", sr.TypeJSON, `{"type":"object","properties":{"id":{"type":"integer"},"unit":{"type":"string"}}}`)
	r.sendWith(topic, "", `{"id":1}`, "__value_schema_id", guid)
	r.want(r.open(), "SELECT id FROM "+topic, "1")
	r.exec(db, "INSERT INTO "+topic+" (id) VALUES (2)")
	r.want(db, "SELECT id, unit FROM "+topic, "1|NULL 2|NULL")
	r.want(r.open(), "SELECT count(id), count(DISTINCT _headers::text) FROM "+topic, "2|1")

	// JSON that a program made of Avro, whose headers it kept.
	topic = r.Topic(1)
	_, guid = r.registerIDs(topic+"-source", sr.TypeAvro, orderV2)
	r.sendWith(topic, "", `{"n":1}`, "__value_schema_id", guid)
	r.want(db, "SELECT n FROM "+topic, "1")
}

func TestACopyTakesNoIDOfAnotherSchemaAlong(t *testing.T) {
	r := newRig(t)
	from, to, db := r.Topic(1), r.Topic(1), r.open("RegistryUrl="+r.Registry())
	_, key := r.registerIDs(from+"-key", sr.TypeAvro, `"string"`)
	_, guid := r.registerIDs(from+"-value", sr.TypeAvro, orderV1)
	r.registerIDs(to+"-value", sr.TypeAvro, orderV2)
	r.sendWith(from, "\x04k1", "\x02", "trace", "t1", "__key_schema_id", key, "__value_schema_id", guid)
	r.exec(db, "INSERT INTO "+from+" (_key, id, _headers) SELECT _key, id, _headers FROM "+from)
	r.want(db, "SELECT count(*), count(DISTINCT _key), count(DISTINCT _value), count(DISTINCT _headers::text) FROM raw."+from, "2|1|1|1")
	r.exec(db, "INSERT INTO "+to+" (id, _headers) SELECT id, _headers FROM "+from+" LIMIT 1")
	r.want(db, "SELECT id, header(_headers, 'trace'), _headers::text LIKE '%value_schema_id%' FROM "+to, "1|t1|false")
}

func TestLongIDsInARegistryWithOneNumbering(t *testing.T) {
	r := newRig(t)
	topic, db := r.Topic(1), r.open("RegistryUrl="+r.Registry())
	id, _ := r.registerIDs(topic+"-value", sr.TypeAvro, orderV1)
	foreign, _ := r.registerIDs("other", sr.TypeAvro, `{"type":"record","name":"Other","fields":[{"name":"id","type":"long"}]}`)
	r.Send(topic, 0, fourBytes(0)+id+"\x02")
	r.exec(db, "INSERT INTO "+topic+" (id) VALUES (2)")
	r.want(db, "SELECT id, _value = ? FROM "+topic, "1|false 2|true", []byte(fourBytes(0)+id+"\x04"))
	r.fails(r.open(), "SELECT * FROM "+topic, kafkasql.ErrRegistry, "RegistryUrl")

	r.sendWith(topic, "", "\x02", "apicurio.value.globalId", "\x00\x00\x00"+foreign)
	r.fails(db, "SELECT id FROM "+topic, kafkasql.ErrBadMessage, "/apis/ccompat/v7")

	pair := eightBytes(1) + eightBytes(2)
	r.want(db, "SELECT message = ? FROM "+r.topicOf(pair), "true", []byte(pair))
}

// apicurio is a registry with Apicurio's own API, and its compatible one that goes by content ids.
type apicurio struct {
	*http.ServeMux
	compatible *srfake.Registry
	url        string
	versions   map[string][]map[string]int
}

func newApicurio(t *testing.T) *apicurio {
	a := &apicurio{ServeMux: http.NewServeMux(), compatible: srfake.New(), versions: map[string][]map[string]int{}}
	t.Cleanup(a.compatible.Close)
	a.Handle("/apis/ccompat/v7/", http.StripPrefix("/apis/ccompat/v7", a.compatible.Handler()))
	a.HandleFunc("/apis/registry/v2/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error_code":404,"name":"ArtifactNotFoundException"}`, http.StatusNotFound)
	})
	a.HandleFunc("/apis/registry/v2/groups/default/artifacts/{id}/versions", func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]any{"versions": a.versions[r.PathValue("id")]})
	})
	server := httptest.NewServer(a)
	t.Cleanup(server.Close)
	a.url = "RegistryUrl=" + server.URL + "/apis/ccompat/v7"
	return a
}

func (a *apicurio) serve(path, text string) {
	a.HandleFunc("GET /apis/registry/v2"+path, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Accept") != "*/*" {
			w.WriteHeader(http.StatusNotAcceptable)
		}
		fmt.Fprint(w, text)
	})
}

func (a *apicurio) add(subject string, global, content int, language sr.SchemaType, text string) {
	a.versions[subject] = append(a.versions[subject], map[string]int{"globalId": global, "contentId": content})
	a.compatible.SeedSchema(subject, len(a.versions[subject]), content, sr.Schema{Schema: text, Type: language})
	a.serve(fmt.Sprint("/ids/globalIds/", global), text)
	a.serve(fmt.Sprint("/ids/contentIds/", content), text)
}

// intRecord returns an Avro schema that reads the same bytes as any other of these.
func intRecord(name string) string {
	return fmt.Sprintf(`{"type":"record","name":"Order","fields":[{"name":%q,"type":"int"}]}`, name)
}

func TestApicuriosTwoNumberingsAreToldApart(t *testing.T) {
	prefix := func(id string) func(string) []string {
		return func(payload string) []string { return []string{"\x00" + id + payload} }
	}
	header := func(name string, id int) func(string) []string {
		return func(payload string) []string { return []string{payload, name, eightBytes(id)} }
	}
	for name, frame := range map[string]func(payload string) []string{
		"global header":  header("apicurio.value.globalId", 3),
		"content header": header("apicurio.value.contentId", 2),
		"long global":    prefix(eightBytes(3)),
		"long content":   prefix(eightBytes(2)),
		"short global":   prefix(fourBytes(3)),
		"short content":  prefix(fourBytes(2)),
	} {
		t.Run(name, func(t *testing.T) {
			r, a := newRig(t), newApicurio(t)
			topic := r.Topic(1)
			a.add("before", 2, 1, sr.TypeAvro, intRecord("wrong"))
			a.add(topic+"-value", 3, 2, sr.TypeAvro, intRecord("id"))
			a.add("after", 4, 3, sr.TypeAvro, intRecord("worse"))
			db, framed := r.open(a.url), frame("\x02")
			r.sendWith(topic, "", framed[0], framed[1:]...)
			r.exec(db, "INSERT INTO "+topic+" (id) VALUES (1)")
			r.want(r.open(a.url), "SELECT _json FROM "+topic, `{"id":1} {"id":1}`)
			r.want(db, "SELECT count(DISTINCT _value), count(DISTINCT _headers::text) FROM raw."+topic, "1|1")
		})
	}
}

func TestAnIDOfEitherNumberingIsNotGuessed(t *testing.T) {
	r, a := newRig(t), newApicurio(t)
	topic := r.Topic(1)
	a.add(topic+"-value", 2, 1, sr.TypeAvro, intRecord("old"))
	a.add(topic+"-value", 3, 2, sr.TypeAvro, intRecord("new"))
	r.Send(topic, 0, "\x00"+eightBytes(2)+"\x02")
	r.fails(r.open(a.url), "SELECT * FROM "+topic+" WITH (OnBadMessage = Skip)", kafkasql.ErrRegistry, "global id", "content id")

	r.Send(topic, 0, "\x00"+eightBytes(3)+"\x04")
	r.want(r.open(a.url), "SELECT old, new FROM "+topic, "1|NULL NULL|2")
}

func TestApicuriosProtobufJSONAndReferences(t *testing.T) {
	r, a := newRig(t), newApicurio(t)
	proto, plain, referring := r.Topic(1), r.Topic(1), r.Topic(1)
	a.add(proto+"-value", 11, 1, sr.TypeProtobuf, twoTypes)
	a.add(plain+"-key", 12, 2, sr.TypeAvro, `"string"`)
	a.add(plain+"-value", 13, 3, sr.TypeJSON, orderInJSON)
	a.serve("/ids/globalIds/14", `{"type":"record","name":"Outer","fields":[{"name":"o","type":"Order"}]}`)
	a.serve("/ids/globalIds/14/references", `[{"groupId":"g","artifactId":"order","version":"1","name":"Order"}]`)
	a.serve("/groups/g/artifacts/order/versions/1", orderV1)
	db := r.open(a.url)

	const order, first = "\x07\x0a\x05Order", "\x07\x0a\x05First"
	r.Send(proto, 0, "\x00"+eightBytes(11)+order+"\x08\x01", "\x00"+eightBytes(11)+first+"\x0a\x02hi", "\x00"+eightBytes(11)+order)
	r.Send(proto, 0, "\x00"+fourBytes(1)+order+"\x08\x02")
	r.sendWith(proto, "", "\x08\x03", "apicurio.value.globalId", eightBytes(11), "apicurio.protobuf.type", "Order")
	r.sendWith(proto, "", order+"\x08\x04", "apicurio.value.globalId", eightBytes(11), "apicurio.protobuf.type", "Order")
	r.exec(db, "INSERT INTO "+proto+" (id) VALUES (5)")
	r.want(db, "SELECT id, note FROM "+proto, "1|NULL NULL|hi 0|NULL 2|NULL 3|NULL 4|NULL 5|NULL")
	r.want(db, "SELECT id FROM "+proto+" WHERE _value = ?", "5", []byte("\x00"+eightBytes(11)+order+"\x08\x05"))

	r.sendWith(plain, "\x04k1", `{"id":1}`, "apicurio.value.contentId", eightBytes(3), "apicurio.key.globalId", eightBytes(12))
	r.sendWith(plain, "\x00"+eightBytes(12)+"\x04k2", "\x00"+eightBytes(3)+`{"id":2}`)
	r.want(db, "SELECT _key, id FROM "+plain, "k1|1 k2|2")

	r.sendWith(referring, "", "\x02", "apicurio.value.globalId", eightBytes(14))
	r.want(db, "SELECT o.id FROM "+referring, "1")
}
