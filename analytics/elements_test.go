//go:build cgo

package analytics

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/exec/exectest"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// jsonArrays has odd spacing, escapes, repeated names, and an array of many vectors.
func jsonArrays(t *testing.T) *runner {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	gap := func() string { return pick("", "", " ", "\t\r\n") }
	list := func(entry func() string) string {
		entries := make([]string, random.IntN(5))
		for i := range entries {
			entries[i] = gap() + entry() + gap()
		}
		return strings.Join(entries, ",") + gap()
	}
	var value func(depth int) string
	value = func(depth int) string {
		switch kind := random.IntN(4); {
		case depth > 0 && kind == 0:
			return "[" + list(func() string { return value(depth - 1) }) + "]"
		case depth > 0 && kind < 3:
			return "{" + list(func() string {
				return pick(`"a"`, `"b"`, `"\u0061"`, `""`, `"a\""`, `"h"`) + gap() + ":" + gap() + value(depth-1)
			}) + "}"
		}
		return pick("null", "true", "7", "-1.50e3", `""`, `"null"`, `"]},:"`, `"\\"`, `"é\"\n\ud83d\ude00"`, `"a text that is long"`)
	}
	table := exectest.Table(t, "t", "id BIGINT | j JSON", "0 | NULL", "1 | ["+strings.Repeat(`{"a":"a text that is long"},7,`, 4500)+"{}]")
	for id := range int64(500) {
		doc := gap() + "[" + list(func() string { return value(2) }) + "]" + gap()
		table.Rows.AppendRow(batch.OfInt(id+2), batch.Value{Type: batch.JSON, Bytes: []byte(doc)})
	}
	return newRunner(t, table)
}

func TestElementsAreWhatSubscriptsGive(t *testing.T) {
	t.Parallel()
	r := jsonArrays(t)
	// In the long array every other element is the same.
	const bySubscript = `(SELECT id, n, %s AS e FROM (SELECT id, CASE WHEN id > 1 THEN j ELSE '[{"a":"a text that is long"},7,{}]' END AS j,
		generate_series(1, json_array_length(j)) AS n FROM t) s, LATERAL (SELECT CASE WHEN id > 1 THEN n - 1 WHEN n > 9000 THEN 2 ELSE (n - 1) %% 2 END AS k) x) q`
	const many = "e->>'a', e->'a', e->>'', e->>'c', e->>'d', e->>'e', e->>'a\"', e->'b', e->>'h', e->>0, e"
	for _, c := range []struct{ items, from, element string }{
		{"id, n, e", "t, json_array_elements_text(j) WITH ORDINALITY x(e, n)", "j->>k"},
		{"id, n, " + many, "t, json_array_elements(j) WITH ORDINALITY x(e, n)", "j->k"},
		{"id, e->>'b', e->'a'->>'a'", "(SELECT id, jsonb_array_elements(j) AS e FROM t) q", "j->k"},
		{"id, e->>'a'", "(SELECT id, json_array_elements(j) AS e FROM t ORDER BY id) q", "j->k"},
		{"count(*)", "t, json_array_elements(j)", "j->k"},
	} {
		got, want := r.run("SELECT "+c.items+" FROM "+c.from), r.run("SELECT "+c.items+" FROM "+fmt.Sprintf(bySubscript, c.element))
		if got.Err != nil || want.Err != nil || got.Text("") != want.Text("") {
			t.Errorf("%s FROM %s\ngot %v\n%.500s\nwant %v\n%.500s", c.items, c.from, got.Err, got.Text(""), want.Err, want.Text(""))
		}
	}
}

func TestElementsInOtherPlaces(t *testing.T) {
	t.Parallel()
	r := newRunner(t, exectest.Table(t, "t", "id BIGINT | j JSON", `1 | [{"a":1,"b":[{"c":5},{"c":6}]},{"a":2}]`, "2 | []", "3 | NULL"))
	r.expect("SELECT id, e->>'a' FROM t LEFT JOIN json_array_elements(j) e ON true", "1 | 1\n1 | 2\n2 | NULL\n3 | NULL")
	r.expect("SELECT e->>'a', f->>'c' FROM t, json_array_elements(j) e, json_array_elements(e->'b') f", "1 | 5\n1 | 6")
	r.expect("SELECT id FROM t WHERE EXISTS (SELECT FROM json_array_elements(j) e WHERE (SELECT e->>'a') = '2')", "1")
	r.expect("SELECT json_array_elements(j)->>'a', json_array_elements_text('[7]') FROM t WHERE id = 1", "1 | 7\n2 | NULL")
	r.expect("SELECT x->>'a', y->>'a' FROM t, json_array_elements(j) x, json_array_elements(j) y WHERE x->'b' IS NULL", "2 | 1\n2 | 2")
	r.expect("SELECT a FROM t, json_to_recordset(j) AS x(a int)", "1\n2")
	const ofAnObject = "SELECT e->>'a' FROM t, json_array_elements(j->0) e"
	r.refuses(ofAnObject, sqlerr.InvalidArgument)
	if got, want := sqlerr.From(r.run(ofAnObject).Err, sqlerr.Internal).Position, strings.Index(ofAnObject, "json")+1; got != want {
		t.Errorf("the error is at %d, want %d", got, want)
	}
	if got := r.crossings("SELECT e->>'a', e->'b' FROM t, json_array_elements(j) e"); got != 1 {
		t.Errorf("it crosses %d times, want 1", got)
	}
}
