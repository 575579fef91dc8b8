package kafkasql_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql"
)

// keyedTopic returns a topic whose message i has the key keys[i] and the value {"n":i}.
func (r *rig) keyedTopic(keys ...string) string {
	topic := r.Topic(1)
	for i, key := range keys {
		r.SendRecords(&kgo.Record{Topic: topic, Key: []byte(key), Value: fmt.Appendf(nil, `{"n":%d}`, i)})
	}
	return topic
}

func inString(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func zstandard(text string) string {
	var out bytes.Buffer
	w, _ := zstd.NewWriter(&out, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<16))
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return out.String()
}

func TestValuesInJSONStrings(t *testing.T) {
	r := newRig(t)
	db := r.open()
	topic := r.topicOf(inString(`{"id": 0, "name": "n0"}`), inString(`{"id": 1, "name": "n1"}`), `{"id":2}`)
	r.want(db, "SELECT id, name FROM "+topic, "0|n0 1|n1 2|NULL")
	r.want(db, "SELECT id FROM "+topic+" WITH (SerializationFormat = JSON)", "0 1 2")
	r.want(db, "SELECT message FROM "+topic+" LIMIT 1 WITH (SerializationFormat = String)", inString(`{"id": 0, "name": "n0"}`))
	r.exec(db, "INSERT INTO "+topic+" (id) VALUES (3)")
	r.want(db, "SELECT id FROM "+topic+" WHERE _value = ?", "3", []byte(inString(`{"id":3}`)))

	r.want(db, "SELECT id FROM "+r.topicOf(inString("<o><id>7</id></o>")), "7")

	texts := r.topicOf(`"Smith, John"`, `"[INFO] a\tb"`, `""`)
	r.exec(db, "INSERT INTO "+texts+` (message) VALUES ('say "hi"')`)
	r.want(db, "SELECT message FROM "+texts, "Smith, John [INFO] a\tb  say \"hi\"")
	r.want(db, "SELECT _offset FROM "+texts+" WHERE _value = ?", "3", []byte(`"say \"hi\""`))

	r.want(db, "SELECT col1, col2 FROM "+r.topicOf(`"a","x"`, `"b","y"`), "a|x b|y")
	r.want(db, "SELECT col1 FROM "+r.topicOf(`"a\n"`)+" WITH (SerializationFormat = CSV, CsvHeader = False)", `a\n`)
}

func TestKeysInJSONStrings(t *testing.T) {
	r := newRig(t)
	db := r.open("Location=" + t.TempDir())
	topic := r.keyedTopic(`"k1"`, `"k2"`, `k1`, `"\u00e5"`)
	r.want(db, "SELECT n FROM "+topic+" WHERE _key = 'k1'", "0 2")
	r.want(db, "SELECT _key FROM "+topic+" LIMIT 1 WITH (MessageKeyType = String)", `"k1"`)
	r.exec(db, "INSERT INTO "+topic+" (_key, n) VALUES ('k2', 4), ('å', 5)")
	r.want(db, "SELECT count(DISTINCT _key) FROM raw."+topic, "4")

	described := r.keyedTopic(`"k1"`)
	r.exec(db, "CALL CreateSchema(TableName => '"+described+"')")
	r.exec(db, "INSERT INTO "+described+" (_key, n) VALUES ('k1', 1)")
	r.want(db, "SELECT _key FROM "+described, "k1 k1")
	r.want(db, "SELECT count(DISTINCT _key) FROM raw."+described, "1")

	objects := r.keyedTopic(inString(`{"id": 1}`))
	r.exec(db, "INSERT INTO "+objects+` (_key, n) VALUES ('{"id": 1}', 1)`)
	r.want(db, "SELECT _key.id FROM "+objects, "1 1")
	r.want(db, "SELECT count(DISTINCT _key) FROM raw."+objects, "1")
}

func TestCompressedValues(t *testing.T) {
	r := newRig(t)
	db := r.open("RegistryUrl=" + r.Registry())
	for magic, pack := range map[string]func(string) string{"1f8b08": gzipped, "28b52f": zstandard} {
		topic := r.topicOf(pack(`{"id":0}`), `{"id":1}`, pack(inString(`{"id":2}`)))
		r.exec(db, "INSERT INTO "+topic+" (id) VALUES (3)")
		r.want(db, "SELECT id FROM "+topic, "0 1 2 3")
		r.want(db, "SELECT left(encode(_value, 'hex'), 6) FROM raw."+topic+" WHERE _offset = 3", magic)
		r.want(db, "SELECT message = _value FROM "+topic+" LIMIT 1 WITH (SerializationFormat = Binary)", "true")

		r.want(db, "SELECT id, name FROM "+r.topicOf(pack("id,name\n1,a\n2,b\n")), "1|a 2|b")
		r.want(db, "SELECT message FROM "+r.topicOf(pack("hello")), "hello")
		r.want(db, "SELECT message = _value FROM "+r.topicOf(pack("\x01\x02\x03")), "true")

		avro := r.Topic(1)
		r.Send(avro, 0, pack(r.avro(avro+"-value", orderV1)(map[string]any{"id": 5})))
		r.exec(db, "INSERT INTO "+avro+" (id) VALUES (6)")
		r.want(db, "SELECT id, left(encode(_value, 'hex'), 6) FROM "+avro, "5|"+magic+" 6|"+magic)

		whole := pack(`{"id":1}`)
		mostlyPlain := r.topicOf(`{"id":0}`, `{"id":0}`, whole[:len(whole)-3], whole)
		r.fails(db, "SELECT id FROM "+mostlyPlain, kafkasql.ErrBadMessage, "offset 2", "compressed with")
		r.exec(db, "INSERT INTO "+mostlyPlain+" (id) VALUES (2)")
		r.want(db, "SELECT id, _value = ? FROM "+mostlyPlain+" WITH (OnBadMessage = Skip)", "0|false 0|false 1|false 2|true", []byte(`{"id":2}`))
	}
}

func TestCompressedValuesStayWithinMaxMessageBytes(t *testing.T) {
	r := newRig(t)
	db := r.open("MaxMessageBytes=1048576")
	for _, pack := range []func(string) string{gzipped, zstandard} {
		bomb := pack(`{"id":1}` + strings.Repeat(" ", 20<<20))
		r.fails(db, "SELECT id FROM "+r.topicOf(bomb), kafkasql.ErrLimit, "MaxMessageBytes")
		topic := r.topicOf(pack(`{"id":0}`), bomb)
		r.fails(db, "SELECT id FROM "+topic+" WITH (OnBadMessage = Skip)", kafkasql.ErrLimit, "offset 1", "MaxMessageBytes")
		r.want(db, "SELECT count(*) FROM raw."+topic, "2")
	}
}

func TestABatchEndsByWhatItsCompressedValuesHold(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(slices.Repeat([]string{gzipped(`{"text":"` + strings.Repeat("x", 1<<20) + `"}`)}, 150)...)
	r.want(r.open("MaxMemory=64MiB", "RowScanDepth=2"), "SELECT count(*), min(length(text)) FROM "+topic, "150|1048576")
}

func TestUnreadableFramingsAreNamed(t *testing.T) {
	r := newRig(t)
	db := r.open()
	const glue = "\x03\x00\xb7\xb4\xa7\xf0\x9c\x96\x4e\x4a\xa6\x87\xfb\x5d\xe9\xef\x0c\x63"
	const packed = "\x82\xa2id\x01\xa4name\xa1x"
	for message, name := range map[string]string{
		glue + "\x02\x08tea0\x04":              "AWS Glue",
		glue + `{"id":1,"name":"a long text"}`: "AWS Glue",
		packed:                                 "MessagePack",
		"\xac\xed\x00\x05t\x00\x02hi":          "Java",
	} {
		topic := r.topicOf(message)
		r.fails(db, "SELECT id FROM "+topic, kafkasql.ErrUnsupported, name, "SerializationFormat=Binary", "raw")
		r.want(db, "SELECT _value = ? FROM raw."+topic, "true", []byte(message))
		r.want(db, "SELECT message = ? FROM "+topic+" WITH (SerializationFormat = Binary)", "true", []byte(message))
		r.want(db, "SELECT count(*) FROM sys_tables WHERE TableName = '"+topic+"'", "1")
	}
	readable := r.topicOf(`{"id":1}`, `{"id":2}`, packed)
	r.fails(db, "SELECT id FROM "+readable, kafkasql.ErrBadMessage, "MessagePack")
	r.exec(db, "SHOW TABLES")
	r.want(db, "SELECT count(*) FROM sys_tablecolumns WHERE ColumnName = 'id' AND TableName = '"+readable+"'", "1")

	keyed := r.keyedTopic(glue + "\x02")
	r.want(db, "SELECT n FROM "+keyed, "0")
	r.fails(db, "SELECT * FROM "+keyed+" WITH (OnBadMessage = Skip)", kafkasql.ErrUnsupported, "AWS Glue", "MessageKeyType=Binary")
	r.want(db, "SELECT length(_key) FROM "+keyed+" WITH (MessageKeyType = Binary)", "19")
}

// inWindow ends a key with times, each so long after the start of 2026.
func inWindow(key string, times ...time.Duration) string {
	b := []byte(key)
	for _, d := range times {
		b = binary.BigEndian.AppendUint64(b, uint64(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).Add(d).UnixMilli()))
	}
	return string(b)
}

func TestWindowedKeysWithASchema(t *testing.T) {
	r := newRig(t)
	topic, db := r.Topic(1), r.open("RegistryUrl="+r.Registry())
	key := r.avro(topic+"-key", `{"type":"record","name":"K","fields":[{"name":"shop","type":"string"}]}`)(map[string]any{"shop": "a"})
	for i, start := range []time.Duration{0, time.Minute, time.Minute + time.Millisecond} {
		r.SendRecords(&kgo.Record{Topic: topic, Key: []byte(inWindow(key, start)), Value: fmt.Appendf(nil, `{"n":%d}`, i)})
	}
	r.want(db, "SELECT _key.shop, _key.window_start FROM "+topic+" LIMIT 2", "a|2026-01-01T00:00:00Z a|2026-01-01T00:01:00Z")
	r.want(db, "SELECT _key->>'shop', (_key->>'window_start')::timestamptz FROM "+topic+" LIMIT 1", "a|2026-01-01T00:00:00Z")
	r.fails(db, "SELECT * FROM "+topic+" WITH (KeyWindow = None)", kafkasql.ErrBadMessage, "KeyWindow")

	r.exec(db, "INSERT INTO "+topic+" SELECT * FROM "+topic)
	r.exec(db, "INSERT INTO "+topic+" (_key.window_start, _key.shop, n) VALUES ('2026-01-01 00:01Z', 'a', 9)")
	r.want(db, "SELECT count(*), count(DISTINCT _key) FROM raw."+topic, "7|3")
	r.fails(db, "INSERT INTO "+topic+" (_key.shop, n) VALUES ('a', 9)", nil, "window_start")
}

func TestWindowedKeysWithoutASchema(t *testing.T) {
	r := newRig(t)
	db := r.open("Location=" + t.TempDir())
	const first = "|2026-01-01T00:00:00Z"
	for key, want := range map[string]string{"eu": "eu", `"eu"`: "eu", "\x00\x00\x00\x00\x00\x00\x00*": "42"} {
		topic := r.keyedTopic(inWindow(key, 0))
		r.want(db, "SELECT _key.key, _key.window_start FROM "+topic, want+first)
		r.exec(db, "CALL CreateSchema(TableName => '"+topic+"')")
		r.exec(db, "INSERT INTO "+topic+" SELECT * FROM "+topic)
		r.want(db, "SELECT _key.key, _key.window_start FROM "+topic, want+first+" "+want+first)
		r.want(db, "SELECT count(DISTINCT _key) FROM raw."+topic, "1")
	}
	r.want(db, "SELECT _key.a.b, _key.window_start, _key._window_start FROM "+r.keyedTopic(inWindow(`{"a":{"b":1},"window_start":2}`, 0)), "1|2"+first)

	sessions := r.keyedTopic(inWindow("eu", time.Hour, 0))
	r.exec(db, "INSERT INTO "+sessions+" SELECT * FROM "+sessions)
	r.want(db, "SELECT _key.key, _key.window_end, _key.window_start FROM "+sessions+" WHERE _offset = 1", "eu|2026-01-01T01:00:00Z"+first)

	// A key and the time of an event, or a hash and a time, need not be a window.
	for _, key := range []string{inWindow("eu", time.Millisecond), inWindow("\x01\xfe\x03", 0)} {
		topic := r.keyedTopic(key)
		r.want(db, "SELECT _key = ? FROM "+topic, "true", []byte(key))
		r.want(db, "SELECT date_trunc('second', _key.window_start) FROM "+topic+" WITH (KeyWindow = Time)", first[1:])
	}
	r.fails(db, "SELECT * FROM "+r.keyedTopic("eu")+" WITH (KeyWindow = Time)", kafkasql.ErrBadMessage, "KeyWindow")

	empty := r.Topic(1)
	r.exec(r.open("KeyWindow=Time"), "INSERT INTO "+empty+" (_key.key, _key.window_start, n) VALUES ('eu', '2026-01-01 00:00Z', 1)")
	r.want(db, "SELECT _key = ? FROM raw."+empty, "true", []byte(inWindow("eu", 0)))
}
