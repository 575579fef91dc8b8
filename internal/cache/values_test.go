package cache_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

// oddValues has, for each field, the usual value in each of twelve partitions.
var oddValues = map[string][]string{
	"d": strings.Fields(`0.0 -0.0 "NaN" "Infinity" "-Infinity" 1.5 null 1e300 0.1 9007199254740993 2 -3`),
	"m": strings.Fields(`1.0 1.00 1 null 0.1 -0.0 123456789012345678901234567890.123456789 2.50 0.10000000000000000001 7 8 9`),
	"s": {`"İ"`, `"ß"`, `"ǅ"`, `""`, `null`, `"a "`, `"A"`, `"ΑΣ"`, `"K"`, `"ı"`, `"a\u0000b"`, `"a"`},
	"at": strings.Fields(`"2018-02-18T01:30:00.123456789Z" "2018-02-18T02:30:00Z" "infinity" "-infinity" null "2018-02-18T03:00:00Z"
		"2018-11-04T02:59:59.9999996Z" "2018-11-04T03:00:00Z" "0001-01-01T00:00:00Z" "1969-12-31T23:59:59.9999995Z"
		"2020-01-01T00:00:00.0000004Z" "9999-12-31T23:59:59Z"`),
}

var oddConditions = []string{
	"d = 0", "d = '-0'", "d = 'NaN'", "d > 1e308", "d < 'NaN'", "d IN (0, 'NaN')", "d >= 'Infinity'", "d = 0.1", "d = 9007199254740993",
	"m = 1", "m = 1.000", "m = 0", "m IN (1, 2.5)", "m = 0.1::float8", "m = 0.1", "m > 0.1", "m::float8 <= 0.1",
	"m = 123456789012345678901234567890.123456789", "at = '2018-02-18T01:30:00.123456Z'", "at = '2018-02-18T01:30:00.123457Z'",
	"at = '2018-02-18T01:30:00.123456789Z'", "at <= '2020-01-01T00:00:00Z'", "at = '2020-01-01T00:00:00Z'", "at >= '2018-11-04T03:00:00Z'",
	"at = 'infinity'", "at::date = '2018-02-17'", "at::date = '2018-11-04'", "ts = '2018-02-18 01:30:00.123456'",
	"ts > '2018-02-18 01:30:00Z'::timestamptz", "ts = '2018-11-04'::date", "ts::date = '2018-11-04'",
	"date_trunc('week', at) = '2018-02-12'", "date_trunc('day', at) < '2018-02-18'", "at AT TIME ZONE 'Asia/Tokyo' > '2018-02-18 11:00'",
	"date_bin('1 hour', at, '2000-01-01') = '2018-02-18T02:00:00Z'", "lower(s) = 'i'", "lower(s) = 'i̇'", "upper(s) = 'SS'",
	"upper(s) = 'ẞ'", "upper(s) = 'ß'", "s ILIKE 'k'", "s ILIKE 'i'", "lower(s) = 'ας'", "lower(s) = 'ασ'", "s = ''", "length(s) = 3",
	"s = 'a'::char(2)", "s > 'a'", "s IS NOT NULL", "s <> 'a'", "s NOT IN ('a', NULL)", "s IN ('a', NULL)", "b", "NOT b", "b = false",
	"b IS NOT TRUE", "j->>'a' = '1.0'", "j->'a' = '1'", "j = '{\"a\":1}'", "big = 9007199254740993", "big = 9007199254740992::float8",
	"big::float8 = 9007199254740996", "id = 2.0", "id = 2.5", "id IN (1, 2.0)", "5 > id", "id BETWEEN SYMMETRIC 9 AND 3",
	"id = ANY (ARRAY[1,2])", "false AND at > '2018-01-01'", "_key = 'k3'", "_timestamp > now() - interval '1 day'",
	"date_trunc('fortnight', at) > '2018-01-01' AND id = -1", "at AT TIME ZONE 'Mars/Olympus' > '2018-01-01' AND id = -1",
	`s LIKE 'a\' AND id = -1`, "1 / (id - 5) > 0 AND id = -1",
}

// Most partitions have one value in a column, so that its summary decides.
func TestSummariesAndFiltersJudgeOddValues(t *testing.T) {
	t.Parallel()
	kit, rng := testkit.New(t), rand.New(rand.NewPCG(3, 4))
	topic := kit.Topic(12)
	var records []*kgo.Record
	for id := range 600 {
		partition := id % 12
		value := func(field string) string {
			if partition%2 == 0 && rng.IntN(100) == 0 {
				return pick(rng, oddValues[field]...)
			}
			return oddValues[field][partition]
		}
		message := fmt.Appendf(nil, `{"id":%d,"d":%s,"m":%s,"at":%s,"ts":%s,"s":%s,"b":%v,"j":{"a":%s},"big":%d}`,
			id, value("d"), value("m"), value("at"), strings.Replace(value("at"), "Z", "", 1), value("s"), partition%3 == 0, value("m"), 1<<53+partition)
		records = append(records, &kgo.Record{Topic: topic, Partition: int32(partition), Key: fmt.Append(nil, "k", id%40), Value: message})
	}
	kit.SendRecords(records...)
	c := connect(t, open(t, kit, true), nil)
	zone, err := time.LoadLocation("America/Sao_Paulo")
	must(t, err)
	c.SetZone(zone)
	const columns = "Columns = 'd DOUBLE, m DECIMAL, at TIMESTAMPTZ, ts TIMESTAMP, j JSON, s TEXT'"
	c.run("SELECT * FROM " + topic + " WITH (" + columns + ")")
	for _, condition := range oddConditions {
		c.agree("SELECT id FROM "+topic+" WHERE "+condition, columns)
		// _value is not cached, so the condition picks the messages to fetch.
		c.agree("SELECT id, _value FROM "+topic+" WHERE id < 24 AND "+condition, columns)
	}
	for _, column := range []string{"d", "m", "at", "b", "big"} {
		for _, order := range []string{"", "DESC", "NULLS FIRST", "DESC NULLS LAST"} {
			c.agree(fmt.Sprintf("SELECT id FROM %s ORDER BY %s %s, id LIMIT %s", topic, column, order, pick(rng, "1", "70 OFFSET 60")), columns)
		}
	}
}
