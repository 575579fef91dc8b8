package kafkasql_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func (r *rig) writeView(location, name, text string) {
	r.t.Helper()
	r.ok(os.WriteFile(filepath.Join(location, name+".view.sql"), []byte(text), 0o600))
}

const viewHeader = "-- kafkasql view, version 1\n"

func TestViewIsSharedThroughItsFile(t *testing.T) {
	r := newRig(t)
	db, location := r.openWithLocation()
	other, topic := r.open("Location="+location), r.topicOf(numbered(0, 5)...)
	r.exec(db, "CREATE VIEW Odd (m) AS SELECT n -- as it is\nFROM "+topic+" WHERE n % 2 = 1 -- the end")
	r.want(other, "SELECT * FROM public.ODD", "1 3")
	r.want(other, "SELECT odd.m, _offset FROM odd WHERE _offset > 1 AND _key IS NULL", "3|3")
	r.fails(other, "SELECT n FROM odd", sqlerr.UnknownColumn)
	r.want(other, "SELECT TableType, IsUpdateable FROM sys_tables WHERE TableName = 'odd'", "VIEW|false")
	r.want(other, "SELECT ColumnName, DataTypeName FROM sys_tablecolumns WHERE TableName = 'odd' AND NOT IsHidden", "m|BIGINT")
	if described := testkit.Rows(t, other, "DESCRIBE odd"); described[0] != "m|BIGINT|false" || described[1] != "_partition|BIGINT|true" {
		t.Errorf("DESCRIBE gives %v", described)
	}
	if shown := strings.Join(testkit.Rows(t, other, "SHOW TABLES"), " ") + " "; !strings.Contains(shown, "odd ") {
		t.Errorf("SHOW TABLES gives %v", shown)
	}
	file, err := os.ReadFile(filepath.Join(location, "odd.view.sql"))
	r.ok(err)
	if want := viewHeader + "CREATE VIEW odd (m) AS SELECT n -- as it is\nFROM " + topic + " WHERE n % 2 = 1;\n"; string(file) != want {
		t.Errorf("the file is\n%s", file)
	}

	r.writeView(location, "odd", strings.Replace(string(file), "= 1", "= 0", 1))
	r.want(db, "SELECT m FROM odd", "0 2 4")
	r.fails(db, "CREATE VIEW odd AS SELECT 1 AS one", nil, "already exists")
	r.exec(db, "CREATE OR REPLACE VIEW odd AS SELECT count(*) AS total FROM "+topic)
	r.want(other, "SELECT * FROM odd", "5")
	r.exec(other, "DROP VIEW odd")
	r.fails(db, "SELECT * FROM odd", sqlerr.UnknownTable)
	r.fails(db, "DROP VIEW odd", sqlerr.UnknownTable)
	r.exec(db, "DROP VIEW IF EXISTS odd")
}

func TestViewFiles(t *testing.T) {
	r := newRig(t)
	db, location := r.openWithLocation()
	topic := r.topicOf(`{"id":1,"total":50}`, `{"id":2,"total":150}`, `{"id":`, `{"id":3,"total":200}`)
	sample, err := os.ReadFile("testdata/formats/view-v1.view.sql")
	r.ok(err)
	text := strings.Replace(string(sample), "FROM orders", "FROM "+topic, 1)
	r.writeView(location, "view-v1", "\uFEFF"+strings.ReplaceAll(text, "\n", "\r\n"))
	r.ok(os.WriteFile(filepath.Join(location, "notes.sql"), []byte("no view"), 0o600))
	for name, c := range map[string]struct{ file, says string }{
		"bare":   {"CREATE VIEW bare AS SELECT 1", "no version"},
		"newer":  {"-- kafkasql view, version 2\nMAKE VIEW", "upgrade"},
		"typo":   {viewHeader + "CREATE VIEW typo AS\nSELECT 1 +* FROM", `"typo.view.sql": line 3`},
		"copied": {viewHeader + "CREATE VIEW other AS SELECT 1", "the same name"},
		"call":   {viewHeader + "CALL DeleteTopic('x')", "no CREATE VIEW"},
		"group":  {viewHeader + `CREATE VIEW "group" AS SELECT 1 WITH (ConsumerGroupId = g)`, "no window or format property"},
		"a":      {viewHeader + "CREATE VIEW a AS SELECT * FROM a", "reads itself"},
		"lost":   {viewHeader + "CREATE VIEW lost AS SELECT * FROM no_such_topic", `in view "lost": there is no topic`},
	} {
		r.writeView(location, name, c.file)
		if e := r.fails(db, `SELECT * FROM "`+name+`"`, nil, c.says); e.Position != len("SELECT * FROM x") {
			t.Errorf("%s: the error is at %d", name, e.Position)
		}
	}
	r.want(db, `SELECT id, "Betrag in €" FROM view-v1`, "2|150 3|200")
	r.want(db, "SELECT count(*) FROM sys_tables WHERE TableType = 'VIEW' AND SchemaName = 'public'", "9")
	r.exec(db, "DROP VIEW typo, a")
	r.exec(db, "CREATE OR REPLACE VIEW bare AS SELECT 1 AS one")
	r.want(db, "TABLE bare", "1")
}

func TestViewRefusals(t *testing.T) {
	r := newRig(t)
	db, location := r.openWithLocation()
	topic := r.topicOf(numbered(0, 3)...)
	r.exec(db, "CREATE VIEW v AS SELECT n, 6 / n AS q FROM "+topic)
	r.exec(db, "CREATE VIEW w AS SELECT n FROM v")
	for query, part := range map[string]string{
		`CREATE VIEW "../up" AS SELECT 1`:                        "cannot be the name",
		`CREATE VIEW "a/b" AS SELECT 1`:                          "cannot be the name",
		"CREATE VIEW sys_tables AS SELECT 1":                     "system",
		"CREATE VIEW latest.x AS SELECT 1":                       "public",
		"CREATE OR REPLACE VIEW " + topic + " AS SELECT 1":       "already exists",
		`CREATE VIEW "V" AS SELECT 1`:                            "already exists",
		"CREATE TABLE v (a INT)":                                 "already exists",
		"CREATE VIEW x AS SELECT $1":                             "parameters",
		"CREATE VIEW x AS SELECT 1 AS a, 2 AS a":                 "two columns",
		"CREATE VIEW x (a, b) AS SELECT 1":                       "2 are named",
		"CREATE VIEW x AS SELECT nope":                           `column "nope" does not exist at position 25`,
		"CREATE VIEW x WITH (AutoCommit = true) AS SELECT 1":     "no window or format",
		"CREATE VIEW x AS SELECT 1 WITH (ConsumerGroupId = 'g')": "no window or format",
		"CREATE OR REPLACE VIEW v AS SELECT n FROM w":            "reads itself",
		"INSERT INTO v (n) VALUES (1)":                           "is a view",
		"TABLE latest.v":                                         "is a view",
		"DROP TABLE v":                                           "DROP VIEW",
		"DROP VIEW " + topic:                                     "is a table",
		"DROP VIEW v":                                            "other views read it: w",
	} {
		r.fails(db, query, nil, part)
	}
	if e := r.fails(db, "SELECT q FROM v", sqlerr.DivisionByZero); e.Position != 0 {
		t.Errorf("a place in the view passes for position %d of the statement", e.Position)
	}
	r.want(db, "WITH v AS (SELECT 9 AS n) SELECT n FROM w", "0 1 2")
	r.fails(r.open(), "CREATE VIEW x AS SELECT 1", sqlerr.InvalidArgument, "Location")
	readOnly := r.open("ReadOnly=true", "Location="+location)
	r.fails(readOnly, "CREATE VIEW x AS SELECT 1", sqlerr.ReadOnly)
	r.fails(readOnly, "DROP VIEW w", sqlerr.ReadOnly)
	r.exec(db, "DROP VIEW v CASCADE")
	r.wantNeither(location, "v")
}

func TestViewsAreBounded(t *testing.T) {
	r := newRig(t)
	db, location := r.openWithLocation()
	r.writeView(location, "twice0", viewHeader+"CREATE VIEW twice0 AS SELECT 1 AS n")
	r.writeView(location, "deep0", viewHeader+"CREATE VIEW deep0 AS SELECT 1 AS n")
	for i := 1; i <= 40; i++ {
		r.writeView(location, fmt.Sprint("twice", i), fmt.Sprintf("%sCREATE VIEW twice%d AS TABLE twice%d UNION TABLE twice%[3]d", viewHeader, i, i-1))
		r.writeView(location, fmt.Sprint("deep", i), fmt.Sprintf("%sCREATE VIEW deep%d AS TABLE deep%d", viewHeader, i, i-1))
	}
	r.want(db, "TABLE deep31", "1")
	r.fails(db, "TABLE deep32", sqlerr.Limit, "32 deep")
	r.fails(db, "TABLE twice30", sqlerr.Limit, "1000 times")
}

func TestViewOfOneTableIsReadAsItsTable(t *testing.T) {
	r := newRig(t)
	group, inGroup := r.group()
	db, location := r.openWithLocation()
	topic := r.topicOf(numbered(0, 6)...)
	r.exec(db, "CREATE VIEW inner_v AS SELECT n, n * 2 AS twice FROM "+topic)
	r.exec(db, "CREATE VIEW v AS SELECT twice FROM inner_v WHERE n <> 1")
	r.exec(db, "CREATE VIEW total AS SELECT sum(twice) AS sum FROM v")
	if plan := r.explained(db, "SELECT twice FROM v WHERE _offset >= 4"); !strings.Contains(plan, "offsets 4 to 5") {
		t.Errorf("the condition does not narrow the read:\n%s", plan)
	}
	c := r.conn(r.open(inGroup, "Location="+location))
	if plan := r.explained(c, "SELECT twice FROM v WHERE twice > 0"); !strings.Contains(plan, "Joins") {
		t.Errorf("the read stays outside its group:\n%s", plan)
	}
	if plan := r.explained(c, "SELECT * FROM (TABLE v) q"); strings.Contains(plan, "Joins") {
		t.Errorf("a wrapped read joins its group:\n%s", plan)
	}
	r.exec(db, "CREATE VIEW early AS SELECT n FROM inner_v WHERE _offset < 2")
	r.want(c, "TABLE early", "0 1")
	r.fails(c, "CALL CommitOffset()", sqlerr.CannotCommit, "upper bound")
	r.want(c, "SELECT twice FROM v LIMIT 2", "0 4")
	r.exec(c, "CALL CommitOffset()")
	r.committed(group, topic, 3)
	r.want(c, "SELECT * FROM total", "24")
	r.exec(c, "CALL CommitOffset()")
	r.committed(group, topic, 6)

	r.exec(db, "CREATE VIEW news WITH (StartFrom = 5, ReadDuration = forever) AS SELECT * FROM v")
	live := r.query(db, "SELECT twice FROM news", 1)
	r.Send(topic, 0, `{"n":50}`)
	if got := r.take(live, 1); got != "100" {
		t.Errorf("the live view gave %s", got)
	}
}

func TestOwnGroupTellsTwoDefinitionsOfAViewApart(t *testing.T) {
	r := newRig(t)
	db, _ := r.openWithLocation()
	c, topic := r.conn(db), r.topicOf(numbered(0, 4)...)
	r.exec(c, "CREATE VIEW v AS SELECT n FROM "+topic+" WHERE n >= 2")
	r.want(c, "SELECT n FROM v", "2 3")
	r.exec(c, "CALL CommitOffset()")
	r.ok(c.Close())
	r.want(db, "SELECT n FROM v", "")
	r.exec(db, "CREATE OR REPLACE VIEW v AS SELECT n FROM "+topic+" WHERE n < 2")
	r.want(db, "SELECT n FROM v", "0 1")
}

func TestTemporaryView(t *testing.T) {
	r := newRig(t)
	db, topic := r.open("ReadOnly=true"), r.topicOf("a;b", "c;d")
	db.SetMaxOpenConns(1)
	c := r.conn(db)
	r.exec(c, "CREATE TEMP VIEW v (line) AS SELECT message FROM "+topic+" WITH (SerializationFormat = String, StartFrom = 1)")
	r.want(c, "SELECT line FROM v WITH (StartFrom = 0)", "c;d")
	r.wantNotice("has its own StartFrom")
	r.exec(c, "CREATE TEMP VIEW letters AS TABLE v")
	r.fails(c, "TABLE leters", sqlerr.UnknownTable, `did you mean "letters"`)
	r.ok(c.Close())
	r.fails(db, "SELECT * FROM v", sqlerr.UnknownTable)
}

func TestRollbackTakesBackViews(t *testing.T) {
	r := newRig(t)
	db, _ := r.openWithLocation()
	c := r.conn(db)
	r.exec(c, "CREATE VIEW replaced AS SELECT 1 AS n")
	r.exec(c, "CREATE VIEW dropped AS SELECT 2 AS n")
	tx := r.begin(c)
	for _, query := range []string{"CREATE OR REPLACE VIEW replaced AS SELECT 3 AS n", "DROP VIEW dropped", "CREATE VIEW made AS SELECT 4", "CREATE TEMP VIEW mine AS TABLE replaced"} {
		r.exec(tx, query)
	}
	r.want(tx, "TABLE mine", "3")
	r.ok(tx.Rollback())
	r.want(c, "SELECT TableName FROM sys_tables WHERE TableType = 'VIEW' AND SchemaName = 'public'", "dropped replaced")
	r.want(c, "TABLE replaced", "1")
}

func TestViewOfHiddenTopicsIsHidden(t *testing.T) {
	r := newRig(t)
	db, location := r.openWithLocation()
	open, secret := r.topicOf(`{"n":1}`), r.topicOf(`{"salary":2}`)
	r.exec(db, "CREATE VIEW shown AS WITH c AS (TABLE "+open+") SELECT n FROM c")
	for name, query := range map[string]string{
		"direct": "TABLE " + secret,
		"called": "SELECT * FROM topics('" + secret + "')",
		"fitted": "SELECT salary FROM topics(pattern => '" + secret + "')",
		"within": "SELECT 1 IN (0, (SELECT max(salary) FROM " + secret + ")) AS found",
		"masked": fmt.Sprintf(`WITH "%s" AS (TABLE "%[1]s") TABLE "%[1]s"`, secret),
	} {
		r.exec(db, "CREATE VIEW "+name+" AS "+query)
	}
	r.exec(db, "CREATE VIEW nested AS TABLE direct")
	r.exec(db, "CREATE VIEW mixed AS SELECT n FROM shown, nested")
	r.exec(db, "CREATE VIEW own AS SELECT count(*) FROM topics(pattern => '"+open+"|"+secret+"')")
	limited := r.open("Location="+location, "Tables="+open)
	r.want(limited, "SELECT TableName FROM sys_tables WHERE TableType = 'VIEW'", "own shown")
	r.want(limited, "TABLE own", "1")
	r.fails(limited, `CREATE VIEW "`+secret+`" AS SELECT 0 AS salary`, nil, "already exists")
	r.want(limited, "TABLE shown", "1")
	for _, query := range []string{"TABLE nested", "DESCRIBE direct", "DROP VIEW called"} {
		if e := r.fails(limited, query, sqlerr.UnknownTable); strings.Contains(e.Error(), secret) {
			t.Errorf("%s: %v", query, &e)
		}
	}
	r.fails(limited, "CREATE OR REPLACE VIEW direct AS SELECT 1", sqlerr.Permission)
}

func TestCopyFromAView(t *testing.T) {
	r := newRig(t)
	db, _ := r.openWithLocation()
	source, whole, summed := r.topicOf(`{"n":1}`), r.Topic(1), r.Topic(1)
	r.exec(db, "INSERT INTO "+source+" (_key, _value) VALUES ('k', NULL)")
	r.exec(db, "CREATE VIEW v AS TABLE "+source)
	r.exec(db, "CREATE VIEW total AS SELECT count(*) AS rows FROM v")
	r.exec(db, "INSERT INTO "+whole+" SELECT * FROM v")
	r.want(db, "SELECT _key, _value FROM "+whole, `NULL|{"n":1} k|NULL`)
	r.exec(db, "INSERT INTO "+summed+" SELECT * FROM total")
	r.want(db, "SELECT _value FROM "+summed, `{"rows":2}`)
}

func TestViewHidesALaterTopic(t *testing.T) {
	r := newRig(t)
	db, _ := r.openWithLocation()
	name := r.newTable()
	r.exec(db, "CREATE VIEW "+name+" AS SELECT 1 AS n")
	r.Send(r.NamedTopic(name, 1), 0, `{"n":2}`)
	r.want(db, "SELECT n FROM "+name, "1")
	r.want(db, "SELECT n FROM topics(?)", "2", name)
	r.want(db, "SELECT TableType FROM sys_tables WHERE TableName = ?", "VIEW", name)
}

func TestViewFollowsItsTablesColumns(t *testing.T) {
	r := newRig(t)
	db, _ := r.openWithLocation("RowScanDepth=2")
	topic := r.topicOf(`{"n":1}`, `{"n":2}`)
	r.exec(db, "CREATE VIEW halves AS SELECT n / 2 AS half, * FROM "+topic)
	r.Send(topic, 0, `{"n":3}`, `{"n":4.5,"late":true}`, `{"n":5}`, `{"n":6}`, `{"n":7}`)
	r.want(db, "SELECT half FROM halves WHERE _offset < 4", "0.5 1 1.5 2.25")
	r.want(db, "SELECT n FROM halves WHERE late", "4.5")
}

func TestViewMayNameAFieldNewerThanTheSample(t *testing.T) {
	r := newRig(t)
	db, _ := r.openWithLocation()
	topic := r.topicOf(`{"n":1}`)
	r.want(db, "SELECT n FROM "+topic, "1")
	r.Send(topic, 0, `{"n":2,"late":3}`)
	r.exec(db, "CREATE VIEW v AS SELECT late FROM "+topic)
	r.want(db, "TABLE v", "NULL 3")
}
