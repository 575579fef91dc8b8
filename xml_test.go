package kafkasql_test

import (
	"testing"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func TestXMLElementsAreValues(t *testing.T) {
	r := newRig(t)
	db := r.open()
	topic := r.topicOf(
		`<o><n>1</n><to zip="0150"><city>Oslo</city><floor>3</floor></to></o>`,
		`<o><n>2</n></o>`,
		`<o xmlns:i="http://www.w3.org/2001/XMLSchema-instance"><n>3</n><to i:nil="true"/></o>`,
	)
	r.want(db, "SELECT * EXCLUDE (_partition, _offset, _timestamp, _key) FROM "+topic+" WHERE n = 1", "1|0150|Oslo|3")
	r.want(db, `SELECT "to", "to"->>'city' FROM `+topic+" WHERE n = 1", `{"zip":"0150","city":"Oslo","floor":3}|Oslo`)
	r.want(db, "SELECT n FROM "+topic+` WHERE "to" IS NULL`, "2 3")

	r.exec(db, "INSERT INTO "+topic+` (n, "to") SELECT n, "to" FROM `+topic+" WHERE n = 1")
	r.want(db, "SELECT count(*), count(DISTINCT _json) FROM "+topic+" WHERE n = 1", "2|1")
	r.fails(db, "INSERT INTO "+topic+` ("to", "to.city") VALUES ('{"floor":1}', 'Bergen')`, sqlerr.InvalidValue, "both")
}
