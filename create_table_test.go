package kafkasql_test

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// openWithLocation returns a database and its Location.
func (r *rig) openWithLocation(properties ...string) (*sql.DB, string) {
	location := r.t.TempDir()
	return r.open(append(properties, "Location="+location)...), location
}

// newTable returns a fresh name, as it is written in SQL too.
func (r *rig) newTable() string {
	return strings.ToLower(strings.ReplaceAll(r.Name("table"), "-", "_"))
}

// wantNeither checks that there is no topic of that name, and no file at all.
func (r *rig) wantNeither(location, table string) {
	r.t.Helper()
	r.fails(r.open(), "SELECT * FROM raw."+table, sqlerr.UnknownTable)
	if files, err := os.ReadDir(location); err != nil || len(files) > 0 {
		r.t.Errorf("Location has %v, %v", files, err)
	}
}

func TestCreatedTableGivesBackWhatWasInserted(t *testing.T) {
	const columns = `(id INTEGER NOT NULL, "Small" SMALLINT, r FLOAT4, d DOUBLE PRECISION, n NUMERIC(9,2), big NUMERIC, v VARCHAR(5), ok BOOL,
		b BYTEA, day DATE, t TIME, ts TIMESTAMP WITHOUT TIME ZONE, tz TIMESTAMP WITH TIME ZONE, u UUID, j JSONB, "a.b" TEXT, _key BIGINT)`
	const list = `id, "Small", r, d, n, big, v, ok, b, day, t, ts, tz, u, j, "a.b", _key`
	const types = "BIGINT BIGINT DOUBLE DOUBLE DECIMAL DECIMAL TEXT BOOLEAN BYTEA DATE TIME TIMESTAMP TIMESTAMPTZ UUID JSON TEXT BIGINT"
	rows := [][]string{
		{
			"1", "-2", "1.5", "'NaN'", "12.30", "123456789012345678901234567890.123", "'007'", "true", `'\x00ff'`, "'2026-01-02'", "'03:04:05.5'",
			"'2026-01-02 03:04:05.123456'", "'2026-01-02 03:04:05+02'", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", `'{"x":[1,"2"]}'`, `E' a,"b"\n<é> '`, "7",
		},
		strings.Fields("2" + strings.Repeat(" NULL", 16)),
		strings.Fields(`3 0 0 1e300 0.00 0 '' false '' '0001-01-01' '00:00' '9999-12-31' '1900-01-01' NULL '"id"' 'null' 0`),
	}
	for _, format := range []string{"JSON", "CSV", "XML", "Avro"} {
		t.Run(format, func(t *testing.T) {
			columns, types := columns, types
			if format == "XML" {
				columns, types = strings.Replace(columns, "JSONB", "TEXT", 1), strings.Replace(types, "JSON", "TEXT", 1)
			}
			var described []string
			for i, name := range strings.Split(list, ", ") {
				described = append(described, strings.Trim(name, `"`)+":"+strings.Fields(types)[i])
			}
			r := newRig(t)
			db, location := r.openWithLocation()
			table := r.newTable()
			r.exec(db, fmt.Sprintf(`CREATE TABLE "public" . "%s" %s WITH (Partitions = 1, SerializationFormat = %s)`, table, columns, format))
			var want []string
			for _, row := range rows {
				r.exec(db, fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", table, list, strings.Join(row, ", ")))
				var casts []string
				for i, value := range row {
					casts = append(casts, fmt.Sprintf("(%s)::%s", value, strings.Fields(types)[i]))
				}
				want = append(want, testkit.Rows(t, db, "SELECT "+strings.Join(casts, ", "))...)
			}
			other := r.open("Location=" + location)
			r.want(other, "SELECT "+list+" FROM "+table, strings.Join(want, " "))
			r.columns(other, "SELECT "+list+" FROM "+table, strings.Join(described, " "))
			r.fails(db, "INSERT INTO "+table+" (id) VALUES (NULL)", nil, `"id"`)
			r.fails(db, "INSERT INTO "+table+" (v) VALUES ('x')", nil, `"id"`)
			r.fails(db, "INSERT INTO "+table+" (id, n) VALUES (4, 12345678)", nil, `"n"`)
			r.exec(db, "INSERT INTO "+table+" (id, n) VALUES (5, -2.5), (5, 3)")
			r.want(db, "SELECT n FROM "+table+" WHERE id = 5", "-2.50 3.00")
			r.wantNotice("is plain TEXT")
			r.exec(db, "CALL DeleteTopic(?)", table)
			r.wantNeither(location, table)
		})
	}
}

// A sample of such rows could pass for a header, a schema's id, compression or quoting.
func TestCreatedTableIsNotMisledByItsRows(t *testing.T) {
	r := newFakeRig(t)
	db, location := r.openWithLocation()
	for _, c := range []struct{ formats, columns, row string }{
		{"JSON CSV XML Avro", "a TEXT, b TEXT", "'a', 'b'"},
		{"JSON CSV XML Avro", "a TEXT, b TEXT, c TEXT, d TEXT, e TEXT, f BIGINT", "NULL, NULL, NULL, NULL, NULL, 1"},
		{"JSON CSV XML Avro", "schema TEXT, payload TEXT", `'{"type":"struct"}', '1;2'`},
		{"JSON CSV XML Avro", "schema TEXT, payload TEXT", "NULL, 'x'"},
		{"JSON Avro", "schema JSON, payload JSON", `'{"type":"struct","fields":[]}', '{"a":1}'`},
		{"JSON CSV XML Avro String", "a TEXT", "NULL"},
		{"JSON CSV XML Avro String", "a TEXT", "''"},
		{"JSON CSV XML Avro String", "a TEXT", `'"{}"'`},
		{"JSON CSV XML Avro Binary", "a BYTEA", `'\x1f8b0800'::bytea`},
		{"JSON CSV XML Avro Long", "a BIGINT", "7"},
		{"JSON", "a JSON", `'[{"b":1},{"b":2}]'`},
	} {
		for format := range strings.FieldsSeq(c.formats) {
			table := r.newTable()
			r.exec(db, fmt.Sprintf("CREATE TABLE %s (%s) WITH (SerializationFormat = %s, Partitions = 1)", table, c.columns, format))
			r.exec(db, fmt.Sprintf("INSERT INTO %s VALUES (%s)", table, c.row))
			query := fmt.Sprintf("SELECT * EXCLUDE (_partition, _offset, _timestamp, _key) FROM %s -- %s", table, format)
			other := r.open("Location=" + location)
			r.want(other, query, testkit.Rows(t, db, "SELECT "+c.row)[0])
			r.ok(other.Close())
		}
	}
}

func TestCreateTableRefusals(t *testing.T) {
	r := newRig(t)
	db, location := r.openWithLocation()
	table, topic := r.newTable(), r.topicOf(`{"n":1}`)
	for rest, part := range map[string]string{
		"(id INT PRIMARY KEY)":                                      "PRIMARY KEY",
		"(id INT, CONSTRAINT one UNIQUE (id))":                      "UNIQUE",
		"(id INT DEFAULT 1)":                                        "DEFAULT",
		"(id SERIAL)":                                               "nothing would number it",
		"(tags TEXT[])":                                             "JSON",
		"(a INT, A TEXT)":                                           "twice",
		"(_offset BIGINT, a INT)":                                   "_offset",
		"(a MONEY)":                                                 "no type money",
		"(a INT) WITH (Partition = 2)":                              `did you mean "Partitions"`,
		"(a INT) WITH (Partitions = 0)":                             "at least 1",
		"(a INT) WITH (ReplicationFactor = 99)":                     "REPLICATION_FACTOR",
		"(a INT) WITH (SerializationFormat = Protobuf)":             "use JSON",
		`("a b" INT) WITH (SerializationFormat = XML)`:              "a b",
		"(j JSON) WITH (SerializationFormat = XML)":                 "make it TEXT",
		"AS SELECT 1":                                               "no name",
		"AS SELECT n, _offset FROM " + topic:                        "_offset",
		"AS SELECT n FROM " + topic + " WITH (Partitions = 2)":      "new table or for the SELECT",
		"AS TABLE " + topic + " WITH (ReadDuration = forever)":      "endless",
		"AS SELECT 1 / (n - 1) AS q FROM " + topic + " WHERE n > 0": "division by zero",
	} {
		r.fails(db, "CREATE TABLE "+table+" "+rest, nil, part)
	}
	r.fails(db, `CREATE TABLE "../up" (a INT)`, sqlerr.InvalidArgument, "cannot be the name")
	r.fails(db, "CREATE TABLE raw."+table+" (a INT)", sqlerr.InvalidArgument, "public")
	r.fails(db, "CREATE TABLE sys_tables (a INT)", sqlerr.InvalidArgument, "system")
	r.fails(db, "CREATE TABLE "+topic+" (a INT)", nil, "already exists")
	r.exec(db, "CREATE TABLE IF NOT EXISTS "+topic+" AS SELECT 5 AS n")
	r.fails(r.open(), "CREATE TABLE "+table+" (a INT)", sqlerr.InvalidArgument, "Location")
	r.fails(r.open("ReadOnly=true", "Location="+location), "CREATE TABLE "+table+" (a INT)", sqlerr.ReadOnly)
	r.fails(r.open("Tables=other", "Location="+location), "CREATE TABLE "+table+" (a INT)", sqlerr.Permission)
	r.fails(db, "DROP TABLE IF EXISTS "+topic, sqlerr.Unsupported, "DeleteTopic")
	r.fails(db, "DROP TABLE "+table, sqlerr.UnknownTable, "DeleteTopic")
	r.exec(db, "DROP TABLE IF EXISTS "+table+" CASCADE")
	r.wantNeither(location, table)
	r.want(db, "SELECT n FROM "+topic, "1")

	foreign := filepath.Join(location, table+".json")
	r.ok(os.WriteFile(foreign, []byte(`{"version":1}`), 0o600))
	r.fails(db, "CREATE TABLE "+table+" (a INT)", sqlerr.File, "its topic does not exist")
	r.exec(db, "CALL CreateTopic(?)", table)
	r.exec(db, "CALL DeleteTopic(?)", table)
	_, err := os.Stat(foreign)
	r.ok(err)
}

func TestCreateTableAs(t *testing.T) {
	r := newRig(t)
	db, location := r.openWithLocation("RowScanDepth=2")
	source := r.topicOf(`{"n":1,"who":{"city":"Oslo"}}`, `{"n":2}`, `{"n":3}`, `{"n":"007","late":true}`, `{"n":5}`, `{"n":6}`, `{"n":7}`)
	table := r.newTable()
	result, err := db.Exec("CREATE TABLE " + table + " WITH (Partitions = 1) AS SELECT * FROM " + source)
	r.ok(err)
	if n, _ := result.RowsAffected(); n != 7 {
		t.Errorf("%d rows were written", n)
	}
	r.want(db, "SELECT n, who.city, late FROM "+table, "1|Oslo|NULL 2|NULL|NULL 3|NULL|NULL 007|NULL|true 5|NULL|NULL 6|NULL|NULL 7|NULL|NULL")
	r.exec(db, "CALL DeleteTopic(?)", table)
	r.wantNeither(location, table)

	r.exec(db, "CREATE TABLE "+table+" (total) AS SELECT count(*), ?::date AS day FROM "+source, "2026-03-04")
	r.want(db, "SELECT total, day::text FROM "+table, "7|2026-03-04")
	empty := r.newTable()
	r.exec(db, "CREATE TABLE "+empty+" AS TABLE "+table+" WITH NO DATA")
	r.columns(db, "SELECT total, day FROM "+empty, "total:BIGINT day:DATE")
	r.want(db, "SELECT count(*) FROM "+empty, "0")
}

func TestCreateTableAsThatFailsLeavesNothing(t *testing.T) {
	r := newRig(t)
	group, inGroup := r.group()
	db, location := r.openWithLocation()
	table, source := r.newTable(), r.topicOf(numbered(0, 25_000)...)
	failing := "CREATE TABLE " + table + " AS SELECT 1 / (n - 24000) AS q FROM " + source
	for _, property := range []string{"ProducerMode=Synchronous", "ProducerMode=Transactional", inGroup + ";AutoCommit=true"} {
		r.fails(r.open(property, "Location="+location), failing, sqlerr.DivisionByZero)
		r.wantNeither(location, table)
	}
	r.committed(group, source)

	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := db.ExecContext(ctx, "CREATE TABLE "+table+" AS TABLE "+source+" WITH (ReadDuration = 60)"); err == nil {
		t.Error("it was not cancelled")
	}
	r.wantNeither(location, table)
}

func TestCreateTableAsWithUnconfirmedRowsLeavesNothing(t *testing.T) {
	r := newRig(t)
	location, table := t.TempDir(), r.newTable()
	r.fails(r.openLosing(kmsg.Produce, 1, "Acks=1", "Location="+location), "CREATE TABLE "+table+" AS SELECT 1 AS n", sqlerr.Write)
	r.wantNeither(location, table)
}

func TestRefusedRowsDoNotHideAnotherWritersMessage(t *testing.T) {
	r := newRig(t)
	db, _ := r.openWithLocation()
	table, source := r.newTable(), r.topicOf(`{"n":1}`)
	failed := make(chan error, 1)
	go func() {
		_, err := db.ExecContext(t.Context(), "CREATE TABLE "+table+" WITH (Partitions = 1, Config = 'max.message.bytes=200') AS SELECT n, "+
			"md5('a') || md5('b') || md5('c') || md5('d') || md5('e') || md5('f') || md5('g') || md5('h') AS long FROM "+source+
			" WHERE n = 2 WITH (ReadDuration = 60)")
		failed <- err
	}()
	testkit.Eventually(t, "the new table takes a row", func() bool {
		_, err := db.Exec("INSERT INTO " + table + " (n) VALUES (7)")
		return err == nil
	})
	r.Send(source, 0, `{"n":2}`)
	if err := <-failed; err == nil || !strings.Contains(err.Error(), "another writer") {
		t.Errorf("the error is %v", err)
	}
	r.want(db, "SELECT n FROM "+table, "7")
}

func TestCreateTableLeavesAHiddenTablesNameAlone(t *testing.T) {
	r := newRig(t)
	db, location := r.openWithLocation()
	table, secret := r.newTable(), r.topicOf(`{"n":1}`)
	file := fmt.Sprintf(`{"version": 1, "table": %q, "topic": %q}`, table, secret)
	r.ok(os.WriteFile(filepath.Join(location, "other.json"), []byte(file), 0o600))
	r.fails(r.open("Location="+location, "Tables="+table), "CREATE TABLE "+table+" (n INT)", sqlerr.File, "declares the table")
	r.want(db, "SELECT n FROM "+table, "1")
}

func TestCopyDoesNotStartAgainWhileRowsAreOnTheirWay(t *testing.T) {
	r := newRig(t)
	db := r.open("RowScanDepth=2")
	// They are long, so that many batches come before the one that changes the column.
	messages := slices.Repeat([]string{`{"n":1,"text":"` + strings.Repeat("x", 400) + `"}`}, 25_000)
	messages[18_000] = `{"n":0.5}`
	source, target := r.topicOf(messages...), r.Topic(1)
	r.fails(db, "INSERT INTO "+target+" SELECT n / 2 AS half FROM "+source, sqlerr.TypeMismatch, "the first 10000 rows were written")
	r.want(db, "SELECT count(*) FROM raw."+target, "10000")
}

func TestRollbackRemovesANewTableUnlessOthersHaveWrittenIt(t *testing.T) {
	r := newRig(t)
	db, location := r.openWithLocation()
	table := r.newTable()
	create := func() *sql.Tx {
		tx := r.begin(db)
		r.exec(tx, "CREATE TABLE "+table+" (n INT) WITH (Partitions = 1)")
		r.exec(tx, "CREATE INDEX ix ON "+table+" (n)")
		r.exec(tx, "INSERT INTO "+table+" VALUES (1)")
		return tx
	}
	r.ok(create().Rollback())
	r.wantNeither(location, table)

	r.ok(create().Commit())
	r.want(db, "SELECT n FROM "+table, "1")

	table = r.newTable()
	tx := create()
	r.Send(table, 0, `{"n":2}`)
	r.exec(tx, "INSERT INTO "+table+" VALUES (3)")
	r.ok(tx.Rollback())
	r.wantNotice("another writer")
	r.want(db, "SELECT n FROM "+table, "2")
}

func TestOneOfSeveralProcessesCreatesATable(t *testing.T) {
	r := newRig(t)
	location, table := t.TempDir(), r.newTable()
	var created atomic.Int64
	var wg sync.WaitGroup
	for i := range 4 {
		db := r.open("Location=" + location)
		wg.Go(func() {
			result, err := db.Exec("CREATE TABLE IF NOT EXISTS " + table + " WITH (SerializationFormat = CSV) AS SELECT 100 AS n")
			if err == nil {
				n, _ := result.RowsAffected()
				created.Add(n)
				_, err = db.Exec("INSERT INTO "+table+" VALUES (?)", i+1)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if created.Load() != 1 {
		t.Errorf("%d of them wrote the row", created.Load())
	}
	r.want(r.open("Location="+location), "SELECT sum(n) FROM "+table, "110")
}
