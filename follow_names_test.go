package kafkasql_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestOneOddSpellingTakesNoColumnOver(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct{ usual, odd, name string }{
		{`{"amount":10}`, `{"Amount":1}`, "amount"},
		{`{"log.level":10}`, `{"log.level":0,"log":{"level":8}}`, "log.level"},
		{`<o><amount>10</amount></o>`, `<o><Amount>1</Amount></o>`, "amount"},
	} {
		topic := r.around(manyBatches/2, c.usual, c.odd)
		for _, sample := range []string{smallSample, "RowScanDepth=0"} {
			target, db := r.Topic(1), r.open(sample)
			r.exec(db, "INSERT INTO "+target+" SELECT * FROM "+topic+" WHERE "+c.name+" = 10")
			r.want(db, "SELECT count(*) FROM raw."+target, fmt.Sprint(manyBatches))
			r.want(db, "SELECT sum("+c.name+") FROM "+topic, fmt.Sprint(10*manyBatches))
		}
	}
	r.wantNotice("Amount_2")
}

func TestRowsStopWhereANameWouldMeanAnotherField(t *testing.T) {
	r := newRig(t)
	messages := slices.Repeat([]string{`{"n":1}`}, manyBatches)
	messages[0], messages[manyBatches-10] = `{"n":1,"rare":1}`, `{"n":1,"Rare":2}`
	insert := "INSERT INTO " + r.Topic(1) + " SELECT * FROM " + r.topicOf(messages...)
	r.fails(r.open(smallSample), insert, sqlerr.TypeMismatch, `taken the name "rare"`, "schema file")
}

func TestRowsThatWhereDroppedAreLookedAtAgain(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct{ usual, odd, condition string }{
		{`{"v":"2026-01-02T23:30:00-05:00"}`, `{"v":""}`, "try_cast(v AS date) = '2026-01-02'"},
		{`{"v":0.1}`, `{"v":9007199254740993}`, "v * 3 = 0.3"},
	} {
		query := "SELECT _offset FROM " + r.around(manyBatches, c.usual, c.odd) + " WHERE "
		r.want(r.open(smallSample), query+c.condition+" LIMIT 2", "0 1")
		// Once rows have gone, those before the message would be of another meaning.
		_, err := testkit.TryRows(t.Context(), r.open(smallSample), query+"NOT "+c.condition)
		r.is(err, sqlerr.TypeMismatch, "meaning")
	}
}

func TestAnInsertThatHasWrittenNothingStartsAgain(t *testing.T) {
	r := newRig(t)
	topic, target, db := r.Topic(3), r.Topic(1), r.open(smallSample)
	for partition := range int32(3) {
		r.Send(topic, partition, slices.Repeat([]string{`{"price":10}`}, 10)...)
	}
	r.Send(topic, 2, `{"price":13.0}`, `{"price":10}`, `{"price":10}`)
	group, inGroup := r.group()
	r.exec(r.open(smallSample, inGroup, "AutoCommit=true"), "INSERT INTO "+target+" SELECT price / 4 AS part FROM "+topic)
	r.want(db, "SELECT part, count(*) FROM "+target+" GROUP BY 1 ORDER BY 1", "2.5|32 3.25|1")
	r.committed(group, topic, 10, 10, 13)
}

func TestAHiddenColumnIsNotLookedFor(t *testing.T) {
	r := newRig(t)
	r.fails(r.open(), "SELECT after IS NULL FROM (SELECT * FROM "+r.topicOf(`{"after":{"id":1}}`)+") s", kafkasql.ErrUnknownColumn, "hidden")
}

func TestColumnsKeepsThePathOfASchemaFile(t *testing.T) {
	r := newRig(t)
	dir := t.TempDir()
	file := `{"version":1,"topic":"@","value":{"inferOthers":true,"columns":[{"name":"cost","type":"DOUBLE","path":"price"}]}}`
	r.ok(os.WriteFile(filepath.Join(dir, "costs.json"), []byte(strings.Replace(file, "@", r.topicOf(`{"price":12.50}`), 1)), 0o600))
	r.want(r.open("Location="+dir), "SELECT cost FROM costs WITH (Columns = 'cost DECIMAL')", "12.50")
}

func TestACopyKeepsABareNaN(t *testing.T) {
	r := newRig(t)
	target, db := r.topicOf(`{"p":1.5}`), r.open()
	r.exec(db, "INSERT INTO "+target+" SELECT * FROM "+r.topicOf(`{"p":NaN}`))
	r.want(db, "SELECT convert_from(_value, 'UTF8') FROM raw."+target, `{"p":1.5} {"p":NaN}`)
}
