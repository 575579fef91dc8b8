package serialization_test

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/schema"
)

func manyKeys(n int) string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprintf(`"k%d":%d`, i, i)
	}
	return "{" + strings.Join(keys, ",") + "}"
}

func TestJSONTypes(t *testing.T) {
	run(t, []example{
		{
			name:   "each type",
			sample: list(`{"b":true,"i":-7,"f":0.1,"s":"a\u00e9\n\ud83d\ude00","d":"2026-01-02","t":"03:04:05.5","ts":"2026-01-02T03:04:05","tz":"2026-01-02T03:04:05+01:00","a":[1, "x y"],"n":null,"o":{}}`),
			want: list("JSON: b=BOOLEAN i=BIGINT f=DOUBLE s=TEXT d=DATE t=TIME ts=TIMESTAMP tz=TIMESTAMPTZ a=JSON n=TEXT o=JSON",
				"true|-7|0.1|aé\n😀|2026-01-02|03:04:05.5|2026-01-02 03:04:05|2026-01-02 02:04:05+00|[1,\"x y\"]|NULL|{}"),
		},
		{
			name:   "every digit survives",
			sample: list(`{"id":9007199254740993,"amount":1234567890123456.78,"huge":18446744073709551615,"least":-9223372036854775808}`),
			want:   list("JSON: id=BIGINT amount=DECIMAL huge=DECIMAL least=BIGINT", "9007199254740993|1234567890123456.78|18446744073709551615|-9223372036854775808"),
		},
		{
			name:   "mixes",
			sample: list(`{"a":1,"b":9007199254740993,"c":1,"d":"2026-01-02","e":{"x":1},"f":[1],"g":1.5}`, `{"a":2.5,"b":0.5,"c":"00120","d":"03/04/2026","e":"none","f":{"x":1},"g":"NaN"}`),
			want: list("JSON: a=DOUBLE b=DECIMAL c=TEXT d=TEXT e=TEXT e.x=BIGINT f=JSON f.x=BIGINT g=DOUBLE",
				`1|9007199254740993|1|2026-01-02|{"x":1}|1|[1]|NULL|1.5`, `2.5|0.5|00120|03/04/2026|none|NULL|{"x":1}|1|NaN`),
		},
		{
			name:   "a later value is never changed to fit",
			sample: list(`{"i":1,"f":0.5,"d":"2026-01-02","o":{"x":1}}`),
			later:  list(`{"i":2.5}`, `{"i":"00120"}`, `{"i":1e3,"f":2}`, `{"f":9007199254740993}`, `{"f":1e999}`, `{"d":"2026-01-02T03:04:05"}`, `{"o":3}`, `{"i":[1]}`, `{"o":null}`),
			want: list("JSON: i=BIGINT f=DOUBLE d=DATE o.x=BIGINT", "1|0.5|2026-01-02|1", `bad: column "i": "2.5" does not fit`, `bad: "00120"`, "1000|2|NULL|NULL",
				`bad: column "f"`, `bad: column "f"`, `bad: column "d"`, `bad: column "o.x"`, `bad: column "i"`, "NULL|NULL|NULL|NULL"),
		},
		{
			name: "declared columns take other spellings",
			declared: []schema.Column{
				column("zip", batch.Bigint), column("f", batch.Double), column("id", batch.UUID), column("raw", batch.Bytea),
				{Name: "price", Type: batch.Decimal, Precision: 4, Scale: 2, Path: list("a", "b")},
			},
			later: list(`{"zip":"00120","f":0.10000000000000001,"id":"6BA7B810-9DAD-11D1-80B4-00C04FD430C8","raw":"AQI=","a":{"b":"12.50"}}`, `{"a":{"b":1.234}}`),
			want:  list("JSON: zip=BIGINT f=DOUBLE id=UUID raw=BYTEA price=DECIMAL", `120|0.1|6ba7b810-9dad-11d1-80b4-00c04fd430c8|\x0102|12.50`, `bad: column "price"`),
		},
	})
}

func TestJSONShapes(t *testing.T) {
	const table = "JSON: n=BIGINT"
	run(t, []example{
		{name: "no fields, no bytes and null", sample: list(`{"n":1}`, ``, `{}`, `null`, " \r\n"), want: list(table, "1", "NULL", "NULL", "NULL", "NULL")},
		{name: "bulk", sample: list(`[{"n":1},{"n":2}]`, "{\"n\":3}\r\n\r\n{\"n\":4}{\"n\":5}\n", `[]`, "\x1e{\"n\":6}\n"), want: list(table, "1", "2", "3", "4", "5", "6")},
		{name: "bare values", sample: list(`[1,2]`, `[3]`), want: list("JSON: message=BIGINT", "1", "2", "3")},
		{name: "the last of repeated keys", sample: list(`{"a":{"x":1},"n":1,"n":2,"a":{"y":2}}`), want: list("JSON: a.x=BIGINT a.y=BIGINT n=BIGINT", "NULL|2|2")},
		{
			name:   "keys in any order and spelling",
			sample: list(`{"a":1,"a_rather_long_key_1":2}`, `{"a_rather_long_key_2":3,"\u0061" : 4,"a_rather_long_key_1":5}`),
			want:   list("JSON: a=BIGINT a_rather_long_key_1=BIGINT a_rather_long_key_2=BIGINT", "1|2|NULL", "4|5|3"),
		},
		{
			name:   "collisions",
			sample: list(`{"id":1,"ID":2,"id_2":3,"a":{"b":4},"a.b":5,"_offset":6,"":7}`),
			want:   list("JSON: id_3=BIGINT ID=BIGINT id_2=BIGINT a.b=BIGINT a.b_2=BIGINT _offset_2=BIGINT _=BIGINT", "1|2|3|4|5|6|7"),
		},
		{name: "a map", sample: list(`{"m":` + manyKeys(201) + `}`), want: list("JSON: m=JSON", manyKeys(201))},
		{
			name:   "a few bad messages",
			sample: list(`{"n":1}`, `{"n":`, `{"n":2}`, `oops`, `{"n":3}`, `42`, `[{"n":4},{"other":"x"`, `{"n":5} x`, "{\"n\":6,\"s\":\"\x01\"}"),
			want:   list(table, "1", "bad: ends too early", "2", `bad: malformed at "oops"`, "3", "bad: not a JSON object", "bad: ends too early", "bad: malformed", "bad: malformed"),
		},
		{
			name: "RowPath", opts: options{RowPath: "body/Records"},
			sample: list(`{"n":0,"body":[{"Records":[{"n":1},{"n":2}]},{"Records":{"n":3}}]}`, `{"body":{"Records":[]}}`, `{"test":true}`),
			want:   list(table, "1", "2", "3", `bad: nothing at RowPath "body/Records"`),
		},
		{
			name:   "as people write it",
			sample: list("\uFEFF{\"s\":\"é\"}", inUTF16("\uFEFF{\"s\":\"é\"}", false), inUTF16(`{"s":"é"}`, true), "{\r\n\t\"s\" : \"é\"\r\n}\r\n", "{\"s\":\"\xe9\"}"),
			want:   list("JSON: s=TEXT", "é", "é", "é", "é", "bad: Charset="),
		},
		{name: "Charset", opts: options{Charset: "latin-1"}, sample: list("{\"s\":\"\xe9\"}"), want: list("JSON: s=TEXT", "é")},
		{
			name:   "depth",
			sample: list(`{"n":1}`),
			later:  list(`{"x":`+strings.Repeat("[", 127)+strings.Repeat("]", 127)+`}`, `{"x":`+strings.Repeat("[", 1<<20)),
			want:   list(table, "1", "NULL", "bad: more than 128 levels"),
		},
	})
}

func TestJSONProjection(t *testing.T) {
	codec := infer(t, options{}, `{"a":1,"b":{"c":"x","d":2}}`)
	expect(t, project(t, codec, list("b.d", "_json"), `{"a":"unused", "b": {"d": 3, "new": "x y"}}`, `{"b":{"d":1},"a":01}`),
		list(`3|{"a":"unused","b":{"d":3,"new":"x y"}}`, "bad: malformed"))
	expect(t, project(t, codec, []string{}, `[{},{}]`, `{"a":tru}`), list("", "", "bad: malformed"))
	expect(t, unknowns(t, codec, `{"z":1,"b":{"e":[]}}`, `{"z":2}`), list("z", "b.e"))

	crowded := manyKeys(1500)
	expect(t, project(t, codec, list("a"), crowded, `{"k1499":1,"a":5}`, crowded), list("NULL", "5", "NULL"))
}

func TestJSONWriting(t *testing.T) {
	codec := infer(t, options{}, `{"id":1,"customer":{"city":"x"},"tags":[]}`)
	writes(t, `{"customer":{"city":"a\"b","zip":"00120"},"id":2,"tags":["x"]}`, codec,
		"customer.city", `a"b`, "id", 2, "customer.zip", "00120", "tags", json.RawMessage(`[ "x" ]`))
	writes(t, `{"id":null}`, codec, "customer.city", nil, "id", nil)
	writes(t, `{"id":1,"id.x":2,"No. of items":3}`, codec, "id", 1, "id.x", 2, "No. of items", 3)
	writes(t, `{"f":2.0,"nan":"NaN","at":"2026-01-02T03:04:05Z","raw":"AQ=="}`, infer(t, options{}),
		"f", 2.0, "nan", math.NaN(), "at", time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), "raw", []byte{1})
	writes(t, `{"Records":[{"n":2}]}`, infer(t, options{RowPath: "Records"}, `{"Records":[{"n":1}]}`), "n", 2)
	writes(t, `[[3]]`, infer(t, options{}, `[[1],[2]]`), "message", json.RawMessage(`[3]`))
	writes(t, "bad: takes no new one", infer(t, options{}, `[1]`), "n", 2)
	writes(t, "bad: lacks", infer(t, options{Charset: "ISO-8859-1"}), "s", "€")
}

const changeSchema = `{"type":"struct","fields":[
	{"type":"struct","optional":true,"field":"before","fields":[{"type":"int16","field":"id"}]},
	{"type":"struct","optional":true,"field":"after","fields":[
		{"type":"int16","field":"id"},
		{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"price"},
		{"type":"int32","optional":true,"name":"io.debezium.time.Date","field":"day"},
		{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"at"},
		{"type":"struct","optional":true,"name":"io.debezium.data.VariableScaleDecimal","field":"rate","fields":[{"type":"int32","field":"scale"},{"type":"bytes","field":"value"}]},
		{"type":"string","optional":true,"name":"io.debezium.data.Json","field":"doc"},
		{"type":"array","optional":true,"field":"days","items":{"type":"int32","name":"org.apache.kafka.connect.data.Date"}}]},
	{"type":"string","field":"op"}]}`

func envelope(schema, payload string) string {
	return `{"schema":` + strings.Join(strings.Fields(schema), "") + `,"payload":` + payload + `}`
}

func TestConnectEnvelopes(t *testing.T) {
	const payload = `{"after":{"id":1,"price":"z8c=","day":-1,"at":1000001,"rate":{"scale":3,"value":"BNI="},"doc":"{\"a\":1}","days":[0]},"op":"2026-01-02","before":null}`
	change := envelope(changeSchema, payload)
	rescaled := envelope(strings.Replace(changeSchema, `"scale":"2"`, `"scale":"4"`, 1), `{"after":{"price":"z8c="}}`)
	run(t, []example{
		{
			name: "a change event", sample: list(change), later: list(rescaled, envelope(changeSchema, `{"after":{"price":"?"}}`)),
			want: list("JSON: before.id=BIGINT after.id=BIGINT after.price=DECIMAL after.day=DATE after.at=TIMESTAMP after.rate=DECIMAL after.doc=JSON after.days=JSON op=TEXT",
				`NULL|1|-123.45|1969-12-31|1970-01-01 00:00:01.000001|1.234|{"a":1}|["1970-01-01"]|2026-01-02`,
				"NULL|NULL|-1.2345|NULL|NULL|NULL|NULL|NULL|NULL", `bad: column "after.price"`),
		},
		{name: "a key", opts: options{Key: true}, sample: list(`{"payload": 7, "schema": {"type": "int32"}}`), want: list("JSON: message=BIGINT", "7")},
		{name: "no schema", sample: list(envelope("null", `{"n":1}`), `{"n":2}`), want: list("JSON: n=BIGINT", "1", "2")},
		{name: "only the same names", sample: list(`{"schema":"v1","payload":{"n":1}}`), want: list("JSON: schema=TEXT payload.n=BIGINT", "v1|1")},
	})

	codec := infer(t, options{}, change)
	if codec.HoldsJSON() || !infer(t, options{}, payload).HoldsJSON() {
		t.Error("an envelope is not plain JSON, and its payload is")
	}
	writes(t, change, codec, "after.id", 1, "after.price", "-123.45", "after.day", "1969-12-31", "after.at", "1970-01-01 00:00:01.000001",
		"after.rate", "1.234", "after.doc", `{"a":1}`, "after.days", `["1970-01-01"]`, "op", "2026-01-02")
	writes(t, `bad: column "op": the schema`, codec, "after.id", 1)
	writes(t, "bad: int16", codec, "after.id", 70000, "op", "c")
	writes(t, "bad: round it", codec, "after.id", 1, "after.price", "1.234", "op", "c")
	writes(t, "bad: takes no new one", codec, "extra", 1)
}
