package framed_test

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/serialization"
	"github.com/kafkasql/kafkasql/serialization/internal/typed/typedtest"
	"github.com/kafkasql/kafkasql/serialization/registry"
)

// world is a registry that refuses every write, and options for the topic t.
type world struct {
	*srfake.Registry
	opts     serialization.Options
	versions map[string]int
	requests atomic.Int32
	down     atomic.Bool
}

func newWorld(t testing.TB) *world {
	w := &world{Registry: srfake.New(), versions: map[string]int{}}
	t.Cleanup(w.Close)
	w.Intercept(func(reply http.ResponseWriter, r *http.Request) bool {
		w.requests.Add(1)
		if r.Method != http.MethodGet {
			t.Errorf("%s %s", r.Method, r.URL)
		} else if !w.down.Load() {
			return false
		}
		reply.WriteHeader(http.StatusForbidden)
		return true
	})
	client, err := registry.New(registry.Config{URL: w.URL(), TTL: time.Hour})
	typedtest.Check(t, err)
	t.Cleanup(client.Close)
	w.opts = serialization.Options{Registry: client, Subject: "t-value"}
	return w
}

func (w *world) add(subject string, id int, language sr.SchemaType, text string, references ...sr.SchemaReference) {
	w.versions[subject]++
	w.SeedSchema(subject, w.versions[subject], id, sr.Schema{Schema: text, Type: language, References: references})
}

func (w *world) avro(subject string, id int, name, fields string, references ...sr.SchemaReference) {
	w.add(subject, id, sr.TypeAvro, fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, fields), references...)
}

func first(name string) sr.SchemaReference {
	return sr.SchemaReference{Name: name, Subject: name, Version: 1}
}

func frame(id uint32, payload string) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, id), payload...)
}

func wantBytes(t *testing.T, got, want []byte) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("wrote %q, want %q", got, want)
	}
}

const intN = `{"name":"n","type":"int"}`

func TestEachMessageIsReadByItsOwnSchema(t *testing.T) {
	w := newWorld(t)
	w.avro("t-value", 1, "R", `{"name":"id","type":"int"},{"name":"old","type":"string"},{"name":"cost","type":"int"},{"name":"gone","type":"boolean"},
		{"name":"l","type":{"type":"array","items":{"type":"record","name":"I","fields":[`+intN+`]}}}`)
	w.avro("t-value", 2, "R", `{"name":"name","type":"string","aliases":["old"]},{"name":"id","type":"long"},{"name":"cost","type":"double"},
		{"name":"tier","type":"string","default":"free"},
		{"name":"l","type":{"type":"array","items":{"type":"record","name":"I","fields":[`+intN+`,{"name":"m","type":"int","default":9}]}}}`)
	v1, v2 := frame(1, "\x02\x02a\x06\x01\x02\x02\x00"), frame(2, "\x02b\x04\x00\x00\x00\x00\x00\x00\xf8\x3f\x06pro\x00")
	table := typedtest.Open(t, w.opts, v1, v2, v1)
	table.WantColumns("name TEXT, id BIGINT, cost DOUBLE, tier TEXT, l JSON, gone BOOLEAN")
	const old = `a|1|3|free|[{"n":1,"m":9}]|true`
	table.WantRows(old+"\nb|2|1.5|pro|[]|NULL\n"+old, v1, v2, v1)
	if !table.Declared() || table.Format() != "Avro" {
		t.Errorf("format %s, declared %t", table.Format(), table.Declared())
	}

	for range 2 {
		wantBytes(t, table.MustEncode("id", 2, "name", "b", "cost", 1.5, "tier", "pro", "l", "[]", "gone", nil), v2)
	}
	_, err := table.Encode("gone", true)
	typedtest.Refused(t, err, sqlerr.UnknownColumn, `no field "gone"`)
	if n := w.requests.Load(); n != 2 {
		t.Errorf("%d requests for two schemas", n)
	}
}

func TestAVersionRegisteredAfterTheSample(t *testing.T) {
	w := newWorld(t)
	w.avro("t-value", 1, "R", intN)
	table := typedtest.Open(t, w.opts)
	w.avro("t-value", 2, "R", `{"name":"added","type":"int","default":5},`+intN)
	var told []string
	want := table.All()
	want.OnUnknown = func(name string) { told = append(told, name) }
	rows, err := table.Decode(want, frame(1, "\x02"), frame(2, "\x02\x04"), frame(2, "\x02\x04"))
	if err != nil || typedtest.Text(rows[1]) != "2" || !slices.Equal(told, []string{"added"}) {
		t.Errorf("%v, told %v, %v", rows, told, err)
	}
	fresh := typedtest.Open(t, w.opts, frame(2, "\x02\x04"))
	fresh.WantRows("5|1", frame(1, "\x02"))
	wantBytes(t, fresh.MustEncode("n", 1), frame(2, "\x0a\x02"))
}

func TestReferencesKeepTheirVersion(t *testing.T) {
	w := newWorld(t)
	w.avro("Money", 1, "Money", `{"name":"cents","type":"long"}`)
	w.avro("Money", 2, "Money", `{"name":"currency","type":"string"},{"name":"cents","type":"long"}`)
	w.avro("Price", 3, "Price", `{"name":"net","type":"Money"}`, first("Money"))
	w.avro("Tax", 4, "Tax", `{"name":"due","type":"Money"}`, first("Money"))
	w.avro("t-value", 5, "Order", `{"name":"price","type":"Price"},{"name":"tax","type":"Tax"}`, first("Price"), first("Tax"))
	table := typedtest.Open(t, w.opts)
	table.WantColumns("price.net.cents BIGINT, tax.due.cents BIGINT")
	table.WantRows("10|2", frame(5, "\x14\x04"))
	wantBytes(t, table.MustEncode("price.net.cents", 10, "tax.due.cents", 2), frame(5, "\x14\x04"))
}

func TestSeveralRecordTypesWithoutASubject(t *testing.T) {
	w := newWorld(t)
	w.avro("Placed", 1, "Placed", intN+`,{"name":"x","type":"string"}`)
	w.avro("Paid", 2, "Paid", `{"name":"x","type":{"type":"record","name":"X","fields":[`+intN+`]}},{"name":"n","type":"double"},{"name":"d","type":"int","default":1}`)
	placed, paid := frame(1, "\x02\x02a"), frame(2, "\x06\x00\x00\x00\x00\x00\x00\xf8\x3f\x04")
	table := typedtest.Open(t, w.opts, placed, paid)
	table.WantColumns("n DECIMAL, x TEXT, x.n BIGINT, d BIGINT")
	table.WantRows("1|a|NULL|NULL\n1.5|NULL|3|2", placed, paid)
	wantBytes(t, table.MustEncode("n", 1, "x", "a"), placed)
	wantBytes(t, table.MustEncode("n", 1.5, "x.n", 3, "d", 2), paid)

	w.avro("elsewhere", 3, "Lost", intN)
	_, err := typedtest.Open(t, w.opts, placed, frame(3, "\x02")).Encode("n", 1)
	typedtest.Refused(t, err, sqlerr.Registry, `no subject "t-value"`)
}

func TestMessageIndexes(t *testing.T) {
	w := newWorld(t)
	w.add("money.proto", 1, sr.TypeProtobuf, `syntax = "proto3"; message Money { int64 cents = 1; }`)
	w.add("t-value", 2, sr.TypeProtobuf, `syntax = "proto3"; import "money.proto"; message First { string a = 1; }
		message Second { int32 n = 1; Money total = 2; map<string, int32> m = 3; message Inner { bool deep = 1; } }`, first("money.proto"))
	one, two, inner := frame(2, "\x00\x0a\x01x"), frame(2, "\x02\x02\x08\x07\x12\x02\x08\x09"), frame(2, "\x04\x02\x00\x08\x01")
	typedtest.Open(t, w.opts).WantColumns("a TEXT")
	typedtest.Open(t, w.opts, two).WantColumns("n BIGINT, total.cents BIGINT, m JSON")

	table := typedtest.Open(t, w.opts, one, two, inner)
	table.WantRows("x|NULL|NULL|NULL|NULL\nNULL|7|9|{}|NULL\nNULL|NULL|NULL|NULL|true\nNULL|NULL|NULL|NULL|true",
		one, two, inner, frame(2, "\x04\x02\x02\x08\x01"))
	for _, message := range [][]byte{one, two, inner} {
		rows, _ := table.Decode(table.All(), message)
		wantBytes(t, table.RoundTrip(rows[0]), message)
	}
	for _, indexes := range []string{"", "\x02\x08", "\x01", "\x04\x00\x00", "\xfe\xff\xff\xff\x0f"} {
		_, err := table.Whole(frame(2, indexes))
		typedtest.Refused(t, err, sqlerr.BadMessage, "index")
	}
}

func TestADescriptorAsPythonRegistersIt(t *testing.T) {
	var file descriptorpb.FileDescriptorProto
	typedtest.Check(t, prototext.Unmarshal([]byte(`name: "a.proto" syntax: "proto3" message_type { name: "M"
		field { name: "user_id" number: 1 type: TYPE_INT32 label: LABEL_OPTIONAL }
		field { name: "by_name" number: 2 type: TYPE_MESSAGE type_name: ".M.ByNameEntry" label: LABEL_REPEATED }
		field { name: "note" number: 3 type: TYPE_STRING label: LABEL_OPTIONAL oneof_index: 0 proto3_optional: true }
		oneof_decl { name: "_note" }
		nested_type { name: "ByNameEntry" options { map_entry: true }
			field { name: "key" number: 1 type: TYPE_STRING label: LABEL_OPTIONAL }
			field { name: "value" number: 2 type: TYPE_BOOL label: LABEL_OPTIONAL } } }`), &file))
	raw, err := proto.Marshal(&file)
	typedtest.Check(t, err)
	w := newWorld(t)
	w.add("t-value", 1, sr.TypeProtobuf, base64.StdEncoding.EncodeToString(raw))
	typedtest.Open(t, w.opts).WantRows(`7|{"a":false}|NULL`, frame(1, "\x00\x08\x07\x12\x03\x0a\x01a"))
}

func TestBadMessagesAndOutages(t *testing.T) {
	w := newWorld(t)
	w.avro("t-value", 1, "R", `{"name":"s","type":"string"}`)
	w.avro("other", 2, "R", intN)
	w.add("broken", 3, sr.TypeProtobuf, "message {")
	good := frame(1, "\x04ok")
	messages := [][]byte{good, good[:7], frame(99, "\x04ok"), []byte("text"), good}
	table := typedtest.Open(t, w.opts, messages...)
	decoder, out := table.NewDecoder(table.All()), table.Vectors(table.All())
	for i, message := range messages {
		if _, err := decoder.Decode(t.Context(), message, out); errors.Is(err, sqlerr.BadMessage) != (i > 0 && i < 4) {
			t.Errorf("message %d: %v", i, err)
		}
	}
	if out[0].Len() != 2 || string(out[0].Data) != "okok" {
		t.Errorf("got %+v", out[0])
	}
	_, err := decoder.Decode(t.Context(), frame(3, "\x00"), out)
	typedtest.Refused(t, err, sqlerr.Registry, "not valid Protobuf")

	w.down.Store(true)
	if _, err = decoder.Decode(t.Context(), frame(2, "\x02"), out); !errors.Is(err, sqlerr.Registry) || errors.Is(err, sqlerr.BadMessage) {
		t.Errorf("during an outage: %v", err)
	}
	_, err = serialization.Infer(t.Context(), w.opts, [][]byte{frame(2, "\x02")})
	typedtest.Refused(t, err, sqlerr.Registry, "Forbidden")
	typedtest.Open(t, w.opts, []byte(`{"a":1}`)).WantColumns("a BIGINT")
}

func TestWhatIsNotFraming(t *testing.T) {
	w := newWorld(t)
	w.add("other", 1, sr.TypeAvro, `"string"`)
	long := func(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }
	var times [][]byte
	for i := range uint64(500) {
		times = append(times, long(1.7e12+i<<24))
	}
	keys := w.opts
	keys.Key, keys.Subject = true, "t-key"
	for _, opts := range []serialization.Options{keys, {Key: true}} {
		typedtest.Open(t, opts, long(42)).WantRows("42", long(42))
		typedtest.Open(t, opts, long(1<<24)).WantRows("16777216", long(1<<24))
		typedtest.Open(t, opts, times...).WantColumns("message BIGINT")
		typedtest.Open(t, opts, []byte("alice")).WantColumns("message TEXT")
		typedtest.Open(t, opts, []byte("\x00\xff\xfe\x01\x02\x03")).WantColumns("message BYTEA")
		if !typedtest.Open(t, opts).Provisional() {
			t.Error("an empty topic with no subject has a schema")
		}
	}
	if n := w.requests.Load(); n > 60 {
		t.Errorf("%d requests", n)
	}
	w.add("t-key", 1, sr.TypeAvro, `"string"`)
	keys.Registry.Forget("t-key")
	key := typedtest.Open(t, keys, frame(1, "\x04ab"))
	key.WantRows("ab", key.MustEncode("message", "ab"))
}

func TestAdvice(t *testing.T) {
	w := newWorld(t)
	w.avro("t-value", 1, "R", intN)
	with := func(format, subject string) serialization.Options {
		return serialization.Options{Registry: w.opts.Registry, Subject: subject, Format: format}
	}
	file := serialization.Options{SchemaPath: typedtest.File(t, "r.avsc", `"int"`)}
	for _, c := range []struct {
		opts    serialization.Options
		message []byte
		want    string
	}{
		{serialization.Options{}, frame(1, "\x02"), "set RegistryUrl"},
		{serialization.Options{Key: true}, frame(1, "\x02"), "MessageKeyType"},
		{serialization.Options{Format: "Avro"}, frame(1, "\x02"), "set RegistryUrl"},
		{serialization.Options{Format: "Protobuf"}, []byte("\x08\x01"), ".proto in a schema file"},
		{file, frame(1, "\x02"), "set RegistryUrl"},
		{with("", "none"), frame(7, "\x02"), "registry does not have"},
		{with("JSON", "t-value"), frame(1, "\x02"), "are Avro, not JSON"},
		{with("Protobuf", "t-value"), frame(1, "\x02"), "are Avro, not Protobuf"},
	} {
		if _, err := serialization.Infer(t.Context(), c.opts, [][]byte{c.message}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want %q", c.opts, err, c.want)
		}
	}
	typedtest.Open(t, with("Avro", "none")).WantColumns("")
	typedtest.Open(t, with("Binary", "t-value"), frame(1, "\x02")).WantColumns("message BYTEA")
	w.opts.MessageOnly = true
	typedtest.Open(t, w.opts).WantRows(`{"n":1}`, frame(1, "\x02"))
}

func FuzzFraming(f *testing.F) {
	w := newWorld(f)
	w.avro("t-value", 1, "R", intN)
	w.add("p", 2, sr.TypeProtobuf, `syntax = "proto3"; message A { string n = 1; message B { A a = 1; } } message C { map<int32, A> m = 1; }`)
	w.add("j", 3, sr.TypeJSON, `{"properties":{"n":{"type":"integer"}}}`)
	sample := [][]byte{frame(1, "\x02"), frame(2, "\x00\x0a\x01x"), frame(2, "\x04\x00\x00\x0a\x00"), frame(2, "\x02\x02"), frame(3, `{"n":1}`)}
	table := typedtest.Open(f, w.opts, sample...)
	for _, message := range sample {
		f.Add(message[4]-1, message[5:])
	}
	f.Fuzz(func(_ *testing.T, id byte, payload []byte) {
		_, _ = table.Whole(frame(uint32(id%3)+1, string(payload))) // it panics on an unclean outcome
	})
}
