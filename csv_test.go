package kafkasql_test

import (
	"testing"
)

const germanSheet = "id;qty;price;day\n1;1.250;4,50;31.01.2026\n2;87;19,95;01.02.2026\n3;12.000;7,25;03.04.2026\n"

func TestCSVFromASpreadsheet(t *testing.T) {
	r := newRig(t)
	db, topic := r.open(), r.topicOf(germanSheet)
	r.want(db, "SELECT sum(qty), max(price), max(day)::text FROM "+topic, "13337|19.95|2026-04-03")
	r.wantNoNotice()

	r.exec(db, "INSERT INTO "+topic+" (id, qty, price, day) VALUES (4, 1250, 1.234, '2026-03-04')")
	r.want(r.open(), "SELECT qty, price, day::text FROM "+topic+" WHERE id = 4", "1250|1.234|2026-03-04")
}

func TestCSVThatIsNoNumberOrNoText(t *testing.T) {
	r := newRig(t)
	db := r.open()
	r.want(db, "SELECT id FROM "+r.topicOf("id,name\n1,Ann\x00\n2,Bo\n"), "1 2")
	r.want(db, "SELECT id FROM "+r.topicOf("id,v\n1,nan\n2,inf\n3,9\n4,-inf\n5,10\n")+" ORDER BY v", "4 3 5 2 1")
}

func TestSchemaFileKeepsTheConventionsOfCSV(t *testing.T) {
	r := newRig(t)
	location := "Location=" + t.TempDir()
	topic := r.topicOf(germanSheet)
	r.exec(r.open(location), "CALL CreateSchema('"+topic+"')")
	r.want(r.open(location), "SELECT sum(qty), max(price), max(day)::text FROM "+topic, "13337|19.95|2026-04-03")

	// A sample of the first and the last message could no longer tell.
	const unclear = "id;qty;price;day\n4;1.250;1,250;03.04.2026"
	other := r.topicOf(unclear, germanSheet, unclear)
	r.exec(r.open(location), "CALL CreateSchema('"+other+"')")
	r.want(r.open(location, "RowScanDepth=1"), "SELECT DISTINCT qty, price, day::text FROM "+other+" WHERE id = 4", "1250|1.25|2026-04-03")
}
