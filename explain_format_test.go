package kafkasql_test

import (
	"encoding/json"
	"encoding/xml"
	"slices"
	"strings"
	"testing"
)

func (r *rig) hundredRows() string {
	topic := r.Topic(2)
	r.Send(topic, 0, slices.Repeat([]string{`{"n":1,"s":"<a> & \"b\""}`}, 90)...)
	r.Send(topic, 1, slices.Repeat([]string{`{"n":2}`}, 10)...)
	return topic
}

func TestExplainEstimatesFromTheWindow(t *testing.T) {
	r := newRig(t)
	db, topic := r.open(), r.hundredRows()
	firstLine := func(sql string) (line string) {
		r.ok(db.QueryRow(strings.ReplaceAll(sql, "$t", topic)).Scan(&line))
		return line
	}
	if got := firstLine("EXPLAIN SELECT n FROM $t"); got != "Executor: pure Go, streaming" {
		t.Errorf("without COSTS: %s", got)
	}
	for query, want := range map[string]string{
		"SELECT n, s FROM $t":                                      "(cost=100.00..101.51 rows=100 width=40)",
		"SELECT n FROM $t WHERE _partition = 1":                    "rows=10 ",
		"SELECT n FROM $t WHERE _offset >= 30":                     "rows=60 ",
		"SELECT n FROM $t WHERE _offset >= 30 AND n > 0":           "rows=20 ",
		"SELECT n FROM $t WITH (StartFrom = -2)":                   "rows=4 ",
		"SELECT n FROM $t LIMIT 20 OFFSET 95":                      "rows=5 ",
		"SELECT sum(n) FROM $t":                                    "(cost=101.50..101.51 rows=1 ",
		"SELECT 1":                                                 "(cost=0.00..0.01 rows=1 width=8)",
		"INSERT INTO $t (n) SELECT n FROM $t WHERE _partition = 0": "rows=90 ",
	} {
		if got := firstLine("EXPLAIN (COSTS) " + query); !strings.Contains(got, want) {
			t.Errorf("%s: %s, want %s", query, got, want)
		}
	}
}

func TestExplainInFormatsForPrograms(t *testing.T) {
	r := newRig(t)
	db, topic := r.open(), r.hundredRows()
	explain := func(options string) (document []byte) {
		r.ok(db.QueryRow("EXPLAIN (" + options + ") SELECT n FROM " + topic + ` WHERE s <> '<"&'`).Scan(&document))
		return document
	}
	type query struct {
		Plan struct {
			Type     string   `json:"Node Type"     xml:"Node-Type"`
			Relation string   `json:"Relation Name" xml:"Relation-Name"`
			Rows     int      `json:"Actual Rows"   xml:"Actual-Rows"`
			Details  []string `json:"Details"       xml:"Details>Item"`
		}
		Took float64 `json:"Execution Time" xml:"Execution-Time"`
	}
	var inJSON []query
	r.ok(json.Unmarshal(explain("ANALYZE, VERBOSE, FORMAT JSON"), &inJSON))
	var inXML struct {
		XMLName xml.Name `xml:"http://www.postgresql.org/2009/explain explain"`
		Query   query
	}
	r.ok(xml.Unmarshal(explain("FORMAT XML, ANALYSE true, VERBOSE, BUFFERS, WAL off"), &inXML))
	for _, q := range []query{inJSON[0], inXML.Query} {
		details := strings.Join(q.Plan.Details, "\n")
		if q.Plan.Type != "Seq Scan" || q.Plan.Relation != topic || q.Plan.Rows != 90 || q.Took <= 0 || !strings.Contains(details, `<"&`) {
			t.Errorf("got %+v", q)
		}
	}
	want := "- Plan:\n    Node Type: \"Seq Scan\"\n    Relation Name: \"" + topic + "\"\n    Schema: \"public\"\n" +
		"    Details:\n      - \"Executor: pure Go, streaming\"\n"
	if got := string(explain("FORMAT YAML, COSTS off")); !strings.HasPrefix(got, want) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
