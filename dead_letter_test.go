package kafkasql_test

import (
	"regexp"
	"slices"
	"testing"

	"github.com/kafkasql/kafkasql"
)

var (
	advisedWith = regexp.MustCompile(`to see it add (WITH \(SerializationFormat = String.*?\))`)
	advisedRaw  = regexp.MustCompile(`read (raw\.[\w.-]+)`)
)

// advice returns the part of a bad message's hint that a pattern finds.
func (r *rig) advice(e kafkasql.Error, pattern *regexp.Regexp) string {
	r.t.Helper()
	found := pattern.FindStringSubmatch(e.Hint)
	if found == nil {
		r.t.Fatalf("no %s in %v", pattern, &e)
	}
	return found[1]
}

func TestTheAdviceForAMalformedMessageShowsIt(t *testing.T) {
	const prose, rubbish = `<html>502, "Bad Gateway`, "\x00\xff\xfe\x80,\"rubbish"
	for format, good := range map[string]string{
		"JSON": `{"a": 1}`, "XML": "<r><a>1</a></r>", "CSV": "a,b\n1,2\n", "Long": "\x00\x00\x00\x00\x00\x00\x00\x01", "Avro": "",
	} {
		t.Run(format, func(t *testing.T) {
			r := newRig(t)
			topic, db := r.Topic(1), r.open("RegistryUrl="+r.Registry())
			if format == "Avro" {
				good = r.avro(topic+"-value", orderV1)(map[string]any{"id": 1})
			}
			r.Send(topic, 0, append(slices.Repeat([]string{good}, 20), prose, rubbish, good)...)

			with := r.advice(r.fails(db, "SELECT * FROM "+topic, kafkasql.ErrBadMessage, "offset 20"), advisedWith)
			r.want(db, "SELECT message, _error IS NULL FROM "+topic+" WHERE _offset IN (20, 21) "+with, prose+"|true NULL|false")

			notText := r.fails(db, "SELECT * FROM "+topic+" WITH (StartFrom = 21)", kafkasql.ErrBadMessage, "SerializationFormat = String shows only text")
			r.want(db, "SELECT _offset FROM "+r.advice(notText, advisedRaw)+" WHERE _value LIKE '%rubbish'", "21")
		})
	}
}

func TestTheAdviceForATableWithASchemaFileIsRaw(t *testing.T) {
	r := newRig(t)
	db, _ := r.openWithLocation()
	topic := r.topicOf(`{"a": 1}`, `{"a": 2}`, "oops")
	r.exec(db, "CALL CreateSchema(TableName => ?)", topic)
	e := r.fails(db, "SELECT * FROM "+topic, kafkasql.ErrBadMessage, "schema file overrules SerializationFormat = String")
	r.want(db, "SELECT _offset FROM "+r.advice(e, advisedRaw)+" WHERE _value LIKE 'oo_s'", "2")
}
