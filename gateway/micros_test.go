//go:build cgo

package gateway

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/twmb/franz-go/pkg/kgo"
)

// nanos returns a topic of two messages whose times differ only past the microsecond.
func (f *fixture) nanos() string {
	topic := f.Topic(1)
	for _, digits := range []string{"001", "999"} {
		at := `"2026-03-01T23:59:59.999999` + digits + `Z"`
		value := `{"n":` + digits[2:] + `,"at":` + at + `,"clock":"10:00:00.000001` + digits + `"}`
		f.SendRecords(&kgo.Record{Topic: topic, Key: []byte(`{"at":` + at + `}`), Value: []byte(value)})
	}
	return topic
}

// rows gives only the rows of a query that succeeds, and any notices.
func (c *client) rows(sql string) string {
	c.t.Helper()
	replies := strings.Split(c.query(sql), ", ")
	if len(replies) < 3 || !strings.HasPrefix(replies[len(replies)-2], "SELECT") {
		c.t.Fatalf("%s: %v: %s", sql, replies, c.last.Message)
	}
	return strings.Join(replies[1:len(replies)-2], " ")
}

func TestTimesMatchWhatIsSent(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	topic, c := f.nanos(), f.client()
	const sent, whole = "2026-03-01 23:59:59.999999+00", "2026-03-01T23:59:59.999999001Z"
	names := strings.NewReplacer("$t", topic, "$sent", "'"+sent+"'", "$whole", "'"+whole+"'")
	for _, with := range []string{"Cache = false", "Executor = Auto", "Executor = Auto", "Executor = Analytics"} {
		for sql, want := range map[string]string{
			"SELECT at, at::text, clock, to_json(at) FROM $t WHERE n = 9":                  sent + "|" + sent + `|10:00:00.000001|"2026-03-01T23:59:59.999999+00:00"`,
			"SELECT count(*) FROM $t WHERE at = $sent":                                     "2",
			"SELECT count(*) FROM $t WHERE at > $sent":                                     "0",
			"SELECT count(*) FROM $t WHERE at = $whole":                                    "2",
			"SELECT count(*) FROM $t WHERE at IN ($whole, '2020-01-01')":                   "2",
			"SELECT count(*) FROM $t WHERE at = ANY(ARRAY[$whole]::timestamptz[])":         "2",
			"SELECT count(*) FROM $t WHERE at = (_json ->> 'at')::timestamptz":             "2",
			"SELECT count(*) FROM $t WHERE _key.at = $sent":                                "2",
			"SELECT at, clock, count(*) FROM $t GROUP BY 1, 2":                             sent + "|10:00:00.000001|2",
			"SELECT DISTINCT at FROM $t":                                                   sent,
			"SELECT count(*) FROM $t a JOIN $t b USING (at, clock)":                        "4",
			"SELECT count(*), count(DISTINCT _key.at) FROM latest.$t":                      "2|1",
			"SELECT _json ->> 'at' FROM $t WHERE n = 1":                                    whole,
			"SELECT count(*) FROM sys_queries WHERE Started <> Started::text::timestamptz": "0",
		} {
			sql = names.Replace(sql) + " WITH (Columns = 'clock TIME', " + with + ")"
			c.expect(sql, c.rows(sql), want)
		}
	}
	c.exchange("ParseComplete, BindComplete, 2, SELECT 1, <I>",
		&pgproto3.Parse{Query: "SELECT count(*) FROM " + topic + " WHERE at = $1", ParameterOIDs: []uint32{1184}},
		&pgproto3.Bind{Parameters: [][]byte{[]byte(whole)}}, &pgproto3.Execute{})
}

func TestACopyKeepsNanosecondsOrSaysSo(t *testing.T) {
	t.Parallel()
	f := start(t, Options{})
	c := f.client()
	const whole, cut = "59.999999001", "59.999999"
	for query, want := range map[string]string{
		"SELECT n, at FROM $t WHERE at = '2026-03-01 23:59:59.999999Z'":          whole,
		"SELECT DISTINCT ON (at) n, at FROM (SELECT * FROM $t) s ORDER BY at, n": whole,
		"SELECT a.n, a.at FROM $t a JOIN $t b USING (n) WHERE n = 1":             whole,
		"SELECT n, at + interval '1 day' AS at FROM $t WHERE n = 1":              cut,
		"SELECT min(n) AS n, max(at) AS at FROM $t":                              cut,
	} {
		for _, executor := range []string{"Auto", "Analytics"} {
			// A topic of its own, or an earlier query's columns would come from the cache.
			source := "topics('" + f.nanos() + "', SerializationFormat => 'JSON')"
			c.expect("cached", c.rows("SELECT count(at), max(n) FROM "+source), "2|9")
			// The second CSV could be served by the cache.
			for _, format := range []string{"JSON", "CSV", "CSV"} {
				target := f.Topic(1)
				sql := "INSERT INTO " + target + " " + strings.ReplaceAll(query, "$t", source) +
					" WITH (SerializationFormat = " + format + ", Executor = " + executor + ")"
				replies := c.query(sql)
				written := c.rows("SELECT substring(convert_from(_value, 'UTF8') from '59\\.[0-9]+') FROM raw." + target + " LIMIT 1")
				if written != want || strings.Contains(replies, "NOTICE") != (want == cut) {
					t.Errorf("%s: %s, and wrote %s\nlast error: %s", sql, replies, written, c.last.Message)
				}
			}
			c.expect("afterwards", c.rows("SELECT count(DISTINCT at) FROM "+source), "1")
		}
	}
}
