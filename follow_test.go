package kafkasql_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// smallSample leaves the middle of a topic to the reading.
const smallSample = "RowScanDepth=4"

// around returns a topic with odd messages among usual ones, whose %d is their offset.
// The first odd one is at the offset side.
func (r *rig) around(side int, usual string, odd ...string) string {
	r.t.Helper()
	messages := make([]string, 2*side+len(odd))
	for i := range messages {
		messages[i] = strings.ReplaceAll(usual, "%d", fmt.Sprint(i))
	}
	copy(messages[side:], odd)
	return r.topicOf(messages...)
}

// manyBatches is more messages than are decoded at once.
const manyBatches = 100_000

func (r *rig) fetched(q testkit.Querier, statement string) (messages int) {
	r.t.Helper()
	rows := testkit.Rows(r.t, q, "SELECT Messages FROM sys_queries WHERE Statement = ?", statement)
	_, err := fmt.Sscan(rows[len(rows)-1], &messages)
	r.ok(err)
	return messages
}

func TestAnAggregateWidensAndTheProcessRemembers(t *testing.T) {
	r := newRig(t)
	topic, db := r.around(10, `{"price":10}`, `{"price":12.5}`), r.open(smallSample, "SchemaCacheTTL=0")
	r.want(db, "SELECT sum(price), sum(price / 4) FROM "+topic, "212.5|53.125")
	r.want(db, "SELECT pg_typeof(price) FROM "+topic+" LIMIT 1", "double precision")
	r.wantNoNotice()
}

func TestWiderTypes(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct{ usual, odd, want string }{
		{"1", "2.0", "double precision"},
		{"1", "1 NaN", "double precision"},
		{"1", "12345678901234567890", "numeric"},
		{"1", "9007199254740993 0.5", "numeric"},
		{"0.5", "1234567890123456.78", "numeric"},
		{"null", "true", "boolean"},
		{"null", `"2026-01-02"`, "date"},
		{"null", "1 1.5", "double precision"},
		{"1", `"12"`, "text"},
		{`"2026-01-02T03:04:05Z"`, `"2026-01-02"`, "text"},
		{"[1]", "true", "text"},
	} {
		var odd []string
		for value := range strings.FieldsSeq(c.odd) {
			odd = append(odd, `{"v":`+value+`}`)
		}
		query := "SELECT pg_typeof(v), count(v) FROM " + r.around(10, `{"v":`+c.usual+`}`, odd...) + " GROUP BY 1"
		db := r.open(smallSample)
		got := testkit.Rows(t, db, query)
		if !strings.HasPrefix(got[0], c.want+"|") || r.fetched(db, query) > 2*(20+len(odd)) {
			t.Errorf("%s among %s gives %v after %d messages, want %s", c.odd, c.usual, got, r.fetched(db, query), c.want)
		}
	}
}

func TestTenLateChangesCostOneMorePass(t *testing.T) {
	r := newRig(t)
	var messages, sums, lateSums []string
	for i := range 10 {
		sums, lateSums = append(sums, fmt.Sprintf("sum(v%d)", i)), append(lateSums, fmt.Sprintf("sum(late%d)", i))
		messages = append(messages, slices.Repeat([]string{`{"v0":1,"v1":1,"v2":1,"v3":1,"v4":1,"v5":1,"v6":1,"v7":1,"v8":1,"v9":1}`}, 2000)...)
		messages = append(messages, fmt.Sprintf(`{"v%d":0.5,"late%[1]d":2}`, i))
	}
	topic := r.topicOf(append(messages, "{}", "{}", "{}")...)
	for items, want := range map[string]string{
		strings.Join(sums, " + "): "200005", strings.Join(lateSums, " + "): "20", "sum(late0) + sum(v9)": "20002.5",
	} {
		db, query := r.open(smallSample), "SELECT "+items+" FROM "+topic
		r.want(db, query, want)
		if n := r.fetched(db, query); n > 2*(len(messages)+3) {
			t.Errorf("%s fetched %d messages", query, n)
		}
	}
}

func TestASecondPassReadsTheSameWindowAndCommitsIt(t *testing.T) {
	r := newRig(t)
	group, inGroup := r.group()
	topic := r.around(10, `{"n":%d}`, `{"n":0.5}`)
	c := r.conn(r.open(smallSample, inGroup))
	r.want(c, "SELECT sum(n), count(*) FROM "+topic+" WITH (StartFrom = 5, MaxMessages = 8)", "58.5|8")
	r.exec(c, "CALL CommitOffset()")
	r.committed(group, topic, 13)
	r.want(r.open(smallSample), "SELECT n FROM "+topic+" ORDER BY _offset DESC LIMIT 11", "20 19 18 17 16 15 14 13 12 11 0.5")
}

func TestAFallTouchesOnlyTheWindowsThatHoldIt(t *testing.T) {
	r := newRig(t)
	topic, db := r.around(10, `{"price":%d}`, `{"price":"n/a"}`), r.open(smallSample)
	for range 2 {
		r.fails(db, "SELECT sum(price) FROM "+topic, sqlerr.TypeMismatch, `"n/a"`, "try_cast")
		r.want(db, "SELECT sum(price) FROM "+topic+" WHERE _offset < 10", "45")
		r.want(db, "SELECT max(price) FROM "+topic+" WITH (StartFrom = 11)", "20")
		r.want(db, "SELECT max(price) FROM "+topic+" WITH (OnBadMessage = Skip)", "20")
		r.want(db, "SELECT count(_error), count(price) FROM "+topic+" WITH (OnBadMessage = Null)", "1|20")
		r.want(db, "SELECT max(try_cast(price AS numeric)), max(price::text) FROM "+topic, "20|n/a")
	}
	r.want(r.open(smallSample), "SELECT _offset FROM "+topic+" WHERE price = 'n/a'", "10")
	r.want(r.open(smallSample), "SELECT price * 2 FROM "+topic+" LIMIT 3", "0 2 4")
}

func TestMixedNumbersAskForACast(t *testing.T) {
	r := newRig(t)
	for _, topic := range []string{r.topicOf(`{"v":9}`, `{"v":"n/a"}`, `{"v":100}`), r.around(10, `{"v":"n/a"}`, `{"v":9}`, `{"v":100}`)} {
		for _, query := range []string{
			"SELECT min(v) FROM %s", "SELECT max(v) FROM (SELECT v FROM %s) s", "SELECT count(*) FROM %s WHERE v < '50'",
			"SELECT count(*) FROM %s WHERE v BETWEEN '1' AND '50'", "SELECT max(coalesce(v, '0')) FROM %s",
			"SELECT max(nullif(v, 'n/a')) FROM %s", "SELECT max(CASE WHEN v <> 'n/a' THEN v END) FROM %s",
		} {
			r.fails(r.open(smallSample), fmt.Sprintf(query, topic), sqlerr.TypeMismatch, `"n/a"`, "try_cast")
		}
		r.fails(r.open(), "SELECT count(*) FROM "+topic+" WHERE v > 50", sqlerr.TypeMismatch, `"n/a"`, "try_cast")
		r.want(r.open(smallSample), "SELECT count(*) FROM "+topic+" WHERE v = '9'", "1")
	}
}

func TestAColumnOfNullsTakesTheTypeOfItsUse(t *testing.T) {
	r := newRig(t)
	const query = "SELECT coalesce(max(d), 0), coalesce(sum(d), 0), count(*) FILTER (WHERE d > 5), count(d / 2) FROM "
	r.want(r.open(), query+r.topicOf(`{"d":null}`), "0|0|0|0")
	r.want(r.open(smallSample), query+r.around(10, `{"d":null}`, `{"d":9}`, `{"d":100}`), "100|109|2|2")
	nulls := r.topicOf(`{"d":null}`)
	r.want(r.open(), "SELECT d + 1, count(*) FROM (SELECT d FROM "+nulls+") s GROUP BY d HAVING d IS NULL OR d > now()", "NULL|1")
	r.want(r.open(), "SELECT DISTINCT d, NOT d, d IN (1, 2), date_trunc('day', d) FROM "+nulls+" t ORDER BY t.d", "NULL|NULL|NULL|NULL")
}

func TestAnUnknownNameIsLookedForInTheWindow(t *testing.T) {
	r := newRig(t)
	topic := r.around(10, `{"n":%d,"before":null}`, `{"rare":true,"before":{"id":7}}`)
	r.want(r.open(smallSample), "SELECT rare, before.id FROM "+topic+" WHERE _offset = 10", "true|7")
	r.want(r.open(smallSample), "SELECT before.* FROM "+topic+" WHERE before IS NOT NULL", "7")
	changing := r.around(10, `{"n":%d}`, `{"late":true}`, `{"late":{"x":1}}`, `{"late":{"x":1.5}}`)
	r.want(r.open(smallSample), "SELECT _offset, late.x FROM "+changing+" WHERE late > '3' AND _offset > 10", "11|1 12|1.5")
	r.want(r.open(smallSample), "SELECT _offset FROM (SELECT * FROM "+topic+") t WHERE t.rare OR _offset = 0", "0 10")
	r.fails(r.open(smallSample), "SELECT rare FROM "+topic+" WHERE _offset > 10", kafkasql.ErrUnknownColumn, "window's 10 messages", "Columns")
	r.fails(r.open(smallSample), "SELECT x.* FROM "+topic, kafkasql.ErrUnknownTable, `"x"`)
	r.want(r.open(smallSample), "SELECT count(rare) FROM "+topic+" WHERE _offset > 10 WITH (Columns = 'rare BOOLEAN')", "0")

	group, inGroup := r.group()
	r.fails(r.open(inGroup), "SELECT absent FROM "+topic, kafkasql.ErrUnknownColumn)
	if groups, err := r.Admin.ListGroups(t.Context()); err != nil || slices.Contains(groups.Groups(), group) {
		t.Errorf("the search has joined its group: %v, %v", groups, err)
	}
}

func TestAnEmptyTopicHasAnyColumn(t *testing.T) {
	r := newRig(t)
	empty, db := r.Topic(1), r.open()
	r.want(db, "SELECT count(*), count(id), coalesce(sum(price * qty), 0), coalesce(max(o.total), 0) FROM "+empty+" o WHERE at > now() - interval '1 day'", "0|0|0|0")
	r.want(db, "SELECT customer.city, round(avg(total), 2) FROM (SELECT * FROM "+empty+") s GROUP BY customer.city ORDER BY 2", "")
	r.want(db, "SELECT after.* FROM "+empty, "")
	r.want(db, "INSERT INTO "+r.Topic(1)+" SELECT id, total FROM "+empty, "")
	r.fails(db, "SELECT id FROM (SELECT _offset FROM "+empty+") s", kafkasql.ErrUnknownColumn)
}

func TestRowsGoOnWithTheWiderType(t *testing.T) {
	r := newRig(t)
	group, inGroup := r.group()
	topic := r.around(manyBatches, `{"price":%d,"d":null}`, `{"price":0.5}`, `{"d":7}`, `{"price":"n/a"}`)
	c := r.conn(r.open(smallSample, inGroup))
	rows := r.query(c, "SELECT price, d / 2 FROM "+topic, 0)
	var types []string
	for offset := 0; offset < manyBatches+5 && rows.Next(); offset++ {
		var price, half any
		r.ok(rows.Scan(&price, &half))
		types = append(types, fmt.Sprintf("%T,%v", price, half))
	}
	r.ok(rows.Err())
	if got := fmt.Sprint(slices.Compact(types)); got != "[int64,<nil> float64,<nil> <nil>,3 string,<nil>]" {
		t.Errorf("the rows are %s", got)
	}
	r.exec(c, "CALL CommitOffset()")
	r.committed(group, topic, manyBatches+5)
	r.wantNotice(`Columns = 'price DOUBLE'`)
}

func TestRowsStopWhereTheirMeaningWouldChange(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct{ odd, query, clause string }{
		{`{"price":0.5}`, "SELECT price / 2 FROM %s", "Columns = 'price DOUBLE'"},
		{`{"price":"n/a"}`, "SELECT 1 FROM %s WHERE price <> '-1'", "Columns = 'price TEXT'"},
		{`{"price":"n/a"}`, "SELECT price + 1 FROM %s", "try_cast"},
	} {
		topic := r.around(manyBatches, `{"price":%d}`, c.odd)
		rows, err := testkit.TryRows(t.Context(), r.open(smallSample), fmt.Sprintf(c.query, topic))
		if e := r.is(err, sqlerr.TypeMismatch, c.clause); len(rows) != manyBatches || e.Offset != manyBatches {
			t.Errorf("%v after %d rows", err, len(rows))
		}
	}
	// Before the first row, the answer is simply the right one.
	topic := r.around(manyBatches, `{"price":5}`, `{"price":5.0}`)
	if rows := testkit.Rows(t, r.open(smallSample), "SELECT 1 FROM "+topic+" WHERE price / 2 > 2"); len(rows) != 2*manyBatches+1 {
		t.Errorf("got %d rows", len(rows))
	}
}

func TestAStarTakesNewFieldsUntilItsColumnsAreGiven(t *testing.T) {
	r := newRig(t)
	const meta = " EXCLUDE (_partition, _offset, _timestamp, _key) FROM "
	topic := r.around(manyBatches, `{"n":1}`, `{"n":0,"rare":true}`)
	r.want(r.open(smallSample), "SELECT *"+meta+topic+" ORDER BY n LIMIT 1", "0|true")
	r.want(r.open(smallSample), "SELECT *"+meta+topic+" WHERE n = 0", "0|true")
	r.wantNoNotice()
	db := r.open(smallSample)
	r.exec(db, "SELECT * FROM "+topic)
	r.wantNotice("rare")
	r.want(db, "SELECT *"+meta+topic+" LIMIT 1", "1|NULL")
}

func TestListenGoesOnInItsGroupAndInAShareGroup(t *testing.T) {
	for _, mode := range []string{"", ", GroupType = Share"} {
		t.Run(mode, func(t *testing.T) {
			r := newRig(t)
			group, inGroup := r.group()
			topic, db := r.topicOf(`{"n":0}`), r.open(inGroup)
			if mode != "" {
				r.exec(db, "CALL SeekOffset(?, 'Earliest') WITH (GroupType = Share)", topic)
			}
			ctx, cancel := context.WithTimeout(t.Context(), testkit.Patience)
			defer cancel()
			var got []string
			query := "SELECT * EXCLUDE (_partition, _offset, _timestamp, _key) FROM " + topic + " WITH (RowScanDepth = 1" + mode + ")"
			r.ok(kafkasql.Listen(ctx, db, query, kafkasql.ListenOptions{BatchDuration: time.Millisecond}, func(_ context.Context, b *kafkasql.Batch) error {
				for _, row := range b.Rows {
					got = append(got, fmt.Sprintf("%v%#v", b.Columns, row[0]))
				}
				if len(got) == 1 {
					r.Send(topic, 0, `{"n":1}`, `{"n":2.5}`, `{"n":3,"x":1}`, `{"n":"four"}`)
				} else if len(got) >= 5 {
					cancel()
				}
				return nil
			}))
			if want := `[n]0 [n]1 [n]2.5 [n x]3 [n x]"four"`; strings.Join(got, " ") != want {
				t.Errorf("got %s, want %s", got, want)
			}
			if mode == "" {
				r.committed(group, topic, 5)
			}
		})
	}
}

func TestColumnsDeclaresSomeAndInfersTheRest(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(`{"price":10,"zip":"00120","at":1767225600,"n":1}`, `{"price":3,"at":1767225600500,"n":2}`, `{"at":"2026-01-01 00:00:01Z"}`)
	const declared = `price DOUBLE, Zip bigint, at TIMESTAMPTZ, "gift card" DECIMAL(5, 2)`
	const query = `SELECT price / 4, zip, at::text, "gift card", n FROM `
	const want = "2.5|120|2026-01-01 00:00:00+00|NULL|1 0.75|NULL|2026-01-01 00:00:00.5+00|NULL|2 NULL|NULL|2026-01-01 00:00:01+00|NULL|NULL"
	db := r.open()
	r.want(db, query+topic+" WITH (Columns = ?)", want, declared)
	r.want(db, "SELECT price / 4 FROM "+topic+" LIMIT 1", "2")
	r.fails(db, "SELECT zip FROM "+topic+" WITH (Columns = 'zip BOOLEAN')", kafkasql.ErrBadMessage, "00120")
	for text, part := range map[string]string{"price": "names with types", "price DUBLE": "DOUBLE", "_offset BIGINT": "metadata", "a INT, A INT": "twice"} {
		r.fails(db, "SELECT 1 FROM "+topic+" WITH (Columns = '"+text+"')", kafkasql.ErrInvalidArgument, part)
	}

	sample, err := os.ReadFile(filepath.Join(testkit.Root(), "testdata", "formats", "schema-file-v1-infer-others.json"))
	r.ok(err)
	dir := t.TempDir()
	r.ok(os.WriteFile(filepath.Join(dir, "orders.json"), []byte(strings.Replace(string(sample), `"topic": "orders"`, `"topic": "`+topic+`"`, 1)), 0o600))
	r.want(r.open("Location="+dir), query+"orders", want)
}

func TestACopyChangesNothing(t *testing.T) {
	r := newRig(t)
	messages := []string{
		`{"v":5,"at":"2026-01-02T03:04:05+02:00","price":1.10,"o":{"a":1,"b":null}}`,
		`{"v":"five","price":2,"o":null}`,
		`{"v":{"x":1e3},"at":null,"o":{}}`,
		`{"v":"\u00e9","price":NaN,"o":{"a":{"deep":[1.0]}},"log.level":1,"_offset":2}`,
		`{"v":true,"o":7}`,
		`{"v":5,"price":3}`,
	}
	for _, source := range []string{"SELECT * FROM %s", "WITH c AS (SELECT * FROM %s WHERE _offset >= 0) SELECT * FROM c ORDER BY _offset"} {
		for _, sample := range []string{"RowScanDepth=1", "RowScanDepth=0"} {
			topic, target, db := r.topicOf(messages...), r.Topic(1), r.open(sample)
			r.exec(db, "INSERT INTO "+target+" "+fmt.Sprintf(source, topic))
			const sorted = "SELECT convert_from(_value, 'UTF8') FROM raw."
			for i, got := range testkit.Rows(t, db, sorted+target) {
				if !slices.Equal(slices.Sorted(strings.FieldsFuncSeq(got, isPunctuation)), slices.Sorted(strings.FieldsFuncSeq(messages[i], isPunctuation))) || len(got) != len(messages[i]) {
					t.Errorf("%s with %s\n got %s\nwant %s", source, sample, got, messages[i])
				}
			}
		}
	}

	topic, target, db := r.Topic(1), r.Topic(1), r.open()
	r.SendRecords(&kgo.Record{Topic: topic, Key: []byte(`{"id": 1}`), Value: []byte(`{"price":1.10,"o":{"a":1,"secret":2}}`)})
	r.exec(db, "INSERT INTO "+target+" SELECT * EXCLUDE (o.secret) FROM "+topic)
	r.exec(db, "INSERT INTO "+target+" (_key, a, b, c) SELECT _key, price, price::double precision, o FROM "+topic)
	r.want(db, "SELECT convert_from(_key, 'UTF8'), convert_from(_value, 'UTF8') FROM raw."+target,
		`{"id": 1}|{"price":1.10,"o":{"a":1}} {"id": 1}|{"a":1.10,"b":1.1,"c":{"a":1,"secret":2}}`)
}

func isPunctuation(c rune) bool { return c == '{' || c == '}' || c == ',' }

func TestObjectsAreValues(t *testing.T) {
	r := newRig(t)
	topic, db := r.topicOf(`{"after":{"id":1,"at":{"x":2}},"attributes":{"http.method":"GET"}}`, `{"after":null}`, `{"after":{"id":null}}`), r.open()
	r.want(db, "SELECT after, after IS NULL, attributes->>'http.method' FROM "+topic, `{"id":1,"at":{"x":2}}|false|GET NULL|true|NULL {"id":null}|false|NULL`)
	r.columns(db, "SELECT t.after.*, after.at.* FROM "+topic+" t", "id:BIGINT at.x:BIGINT x:BIGINT")
	r.want(db, "SELECT after.* EXCLUDE (at) FROM "+topic+" LIMIT 1", "1")
	r.exec(db, "INSERT INTO "+topic+` (after) VALUES ('{"id":4}')`)
	r.want(db, "SELECT max(after.id) FROM "+topic, "4")

	mixed := r.around(10, `{"user":{"id":%d}}`, `{"user":"anonymous"}`)
	r.want(r.open(smallSample), `SELECT count("user"), count("user.id") FROM `+mixed, "21|20")
}

func TestADottedKeyAndANestedOneAreOneColumn(t *testing.T) {
	r := newRig(t)
	const flat, nested, both = `{"log.level":1}`, `{"log":{"level":2}}`, `{"log.level":4,"log":{"level":8}}`
	for _, sample := range []string{smallSample, "RowScanDepth=0"} {
		r.want(r.open(sample), "SELECT sum(log.level) FROM "+r.around(10, flat, nested), "22")
		r.want(r.open(sample), "SELECT sum(log.level) FROM "+r.around(10, nested, flat), "41")
		r.want(r.open(sample), "SELECT sum(log.level), sum(log.level_2) FROM "+r.around(10, nested, flat, both), "48|5")
		r.want(r.open(sample), "SELECT sum(log.level) FROM "+r.around(10, nested, flat, both), "48")
	}
}

func TestKeysFollowTheirDataToo(t *testing.T) {
	r := newRig(t)
	topic := r.Topic(1)
	for _, key := range []string{`{"id":1}`, `{"id":2}`, `{"id":2.5,"shop":"a"}`, `{"id":3}`, `{"id":4}`} {
		r.SendRecords(&kgo.Record{Topic: topic, Key: []byte(key), Value: []byte("{}")})
	}
	r.want(r.open("RowScanDepth=2"), "SELECT sum(_key.id), max(_key.shop) FROM "+topic, "12.5|a")
}

func TestJSONAsPeopleSendIt(t *testing.T) {
	r := newRig(t)
	db := r.open()
	topic := r.topicOf(`{"id": 0, "v": NaN, "list": [Infinity]}`, `{"id": 1, "v": -Infinity}`)
	r.want(db, "SELECT id, v, pg_typeof(v), list FROM "+topic, `0|NaN|double precision|["Infinity"] 1|-Inf|double precision|NULL`)
	for _, broken := range []string{`[{"id":1},{"id":2},]`, `{"id":1,}`} {
		topic := r.topicOf(broken)
		r.fails(db, "SELECT * FROM "+topic, kafkasql.ErrBadMessage, "malformed")
		r.fails(db, "SELECT id FROM "+topic, kafkasql.ErrBadMessage, "malformed")
	}
}

func TestCSVAndXMLFollowTheirData(t *testing.T) {
	r := newRig(t)
	for _, topic := range []string{
		r.around(10, "id,price,d\n%d,10,", "id,price,d,late\n10,12.5,100,3"),
		r.around(10, `<o><id>%d</id><price>10</price><d/></o>`, `<o late="3"><price>12.5</price><d>100</d></o>`),
	} {
		r.want(r.open(smallSample), "SELECT sum(price) FROM "+topic, "212.5")
		r.want(r.open(smallSample), "SELECT sum(d), sum(late) FROM "+topic, "100|3")
	}
}
