package kafkasql_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

// TestMessagesThatPeopleHave reads each folder of testdata/messages with the default settings.
func TestMessagesThatPeopleHave(t *testing.T) {
	const teas = "1|tea0|2 2|tea1|3 3|tea2|4"
	for _, c := range []struct{ name, query, want, failure string }{
		{name: "avro-union-of-records", query: "SELECT id, p._schema, p.amount FROM %s", want: "1|Paid|5 2|Refunded|5"},
		{name: "json-in-a-json-string", query: "SELECT id FROM %s", want: "0 1 2"},
		{name: "bare-nan", query: "SELECT id, v FROM %s", want: "0|NaN 1|NaN 2|NaN 3|NaN"},
		{name: "debezium-unavailable-value", query: "SELECT doc FROM %s", want: `{"a":1} "__debezium_unavailable_value"`},
		{name: "debezium-long-time", query: "SELECT t::text FROM %s", want: "01:00:00 24:00:00 30:00:00 -00:00:01"},
		{name: "debezium-infinity", query: "SELECT ts::date::text FROM %s ORDER BY ts", want: "-infinity 9999-12-31 infinity"},
		{name: "windowed-key", query: "SELECT _key.shop, to_char(_key.window_start, 'HH24:MI'), n FROM %s", want: "a|00:00|0 a|00:01|1 a|00:02|2"},
		{name: "eight-byte-schema-id", query: "SELECT id, name, qty FROM %s", want: teas},
		{name: "schema-guid-in-header", query: "SELECT id, name, qty FROM %s", want: teas},
		{name: "glue-framing", query: "SELECT id FROM %s", failure: "AWS Glue"},
		{name: "gzipped-value", query: "SELECT id FROM %s", want: "0 1"},
		{name: "messagepack", query: "SELECT id FROM %s", failure: "MessagePack"},
		{name: "decimal-commas", query: "SELECT sum(qty), max(price) FROM %s", want: "13337|19.95"},
		{name: "trailing-comma", query: "SELECT id FROM %s", failure: "malformed"},
		{name: "zero-byte-in-csv", query: "SELECT id FROM %s", want: "1 2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t)
			topic, dir := r.Topic(1), filepath.Join(testkit.Root(), "testdata", "messages", c.name)
			r.sendFile(topic, filepath.Join(dir, "messages.jsonl"))
			db, everything := r.open(r.serveSchemas(topic, filepath.Join(dir, "registry.json"))...), "SELECT * FROM "+topic
			if c.failure != "" {
				r.fails(db, fmt.Sprintf(c.query, topic), nil, c.failure)
				r.fails(db, everything, nil, c.failure)
				return
			}
			r.want(db, fmt.Sprintf(c.query, topic), c.want)
			r.exec(db, everything)
		})
	}
}

func (r *rig) sendFile(topic, path string) {
	text, err := os.ReadFile(path)
	r.ok(err)
	decoded := func(digits string) []byte {
		b, err := hex.AppendDecode(nil, []byte(digits))
		r.ok(err)
		return b
	}
	for line := range bytes.Lines(text) {
		var m struct {
			Value    string
			KeyHex   string            `json:"key_hex"`
			ValueHex string            `json:"value_hex"`
			Headers  map[string]string `json:"headers_hex"`
		}
		r.ok(json.Unmarshal(line, &m))
		record := &kgo.Record{Topic: topic, Key: decoded(m.KeyHex), Value: append(decoded(m.ValueHex), m.Value...)}
		for name, digits := range m.Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: decoded(digits)})
		}
		r.SendRecords(record)
	}
}

// serveSchemas returns the property that names a registry with just what a file has, if there is one.
func (r *rig) serveSchemas(topic, path string) []string {
	text, err := os.ReadFile(path)
	if os.IsNotExist(err) {
		return nil
	}
	var schemas []map[string]any
	r.ok(json.Unmarshal(bytes.ReplaceAll(text, []byte(`"t-`), []byte(`"`+topic+"-")), &schemas))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		for _, s := range schemas {
			if path := request.URL.Path; path == fmt.Sprint("/schemas/ids/", s["id"]) || strings.HasPrefix(path, fmt.Sprint("/subjects/", s["subject"], "/versions/")) {
				_ = json.NewEncoder(w).Encode(s)
				return
			}
		}
		http.Error(w, `{"error_code":40403,"message":"not found"}`, http.StatusNotFound)
	}))
	r.t.Cleanup(server.Close)
	return []string{"RegistryUrl=" + server.URL}
}
