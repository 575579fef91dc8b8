package kafkasql_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/kafkasql/kafkasql"
)

func TestJSONKeepsNumbersAndNothingOfTheRowBefore(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(`{"o":{"a":9007199254740993,"b":1234567890123456789012.5}}`, `{"o":{"c":true}}`, `{"o":null}`)
	rows := r.query(r.open(), "SELECT o FROM "+topic, 0)
	var got kafkasql.JSON[map[string]any]
	for _, want := range []map[string]any{{"a": json.Number("9007199254740993"), "b": json.Number("1234567890123456789012.5")}, {"c": true}, nil} {
		rows.Next()
		if r.ok(rows.Scan(&got)); !reflect.DeepEqual(got.V, want) || got.Valid != (want != nil) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestJSONTellsNullAndRefusesWhatDoesNotFit(t *testing.T) {
	r := newRig(t)
	db := r.open()
	for value, want := range map[string]kafkasql.JSON[int64]{
		"'0'::json": {Valid: true}, "9007199254740993": {V: 9007199254740993, Valid: true}, "'null'::json": {}, "NULL": {},
	} {
		got := kafkasql.JSON[int64]{V: 1, Valid: true}
		if r.ok(db.QueryRow("SELECT " + value).Scan(&got)); got != want {
			t.Errorf("%s gave %v, want %v", value, got, want)
		}
	}
	for _, text := range []string{"", "1.5", "[1]", "1 2", "1]", "9223372036854775808"} {
		r.is(db.QueryRow("SELECT ?::text", text).Scan(new(kafkasql.JSON[int64])), kafkasql.ErrScan, "JSON")
	}
}

func TestJSONAsAnArgumentIsNested(t *testing.T) {
	r := newRig(t)
	topic, db := r.Topic(1), r.open()
	type item struct {
		ID   uint64 `json:"id"`
		Name string `json:"name"`
	}
	items := kafkasql.JSON[[]item]{V: []item{{1<<64 - 1, "<a>"}}, Valid: true}
	r.exec(db, "INSERT INTO "+topic+" (a, b) VALUES (?, ?)", items, &items)
	const text = `[{"id":18446744073709551615,"name":"<a>"}]`
	r.stored(topic, `{"a":`+text+`,"b":`+text+`}`)
	r.want(db, "SELECT ? IS NULL, ? IS NULL", "true|true", kafkasql.JSON[int]{V: 1}, (*kafkasql.JSON[int])(nil))
	_, err := db.Exec("SELECT ?", kafkasql.JSON[chan int]{Valid: true})
	r.is(err, kafkasql.ErrInvalidArgument, "chan int")
}
