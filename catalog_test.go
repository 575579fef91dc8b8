package kafkasql_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestSystemTables(t *testing.T) {
	r := newRig(t)
	prefix := r.Name("shown")
	plain, compacted, hidden := r.NamedTopic(prefix+"_a", 2), r.NamedTopic(prefix+"_b", 1, "cleanup.policy=compact"), r.topicOf("{}")
	r.Send(plain, 1, `{"c":{"id":1}}`)
	db := r.open("Tables="+prefix+".*", "RegistryPassword=hunter2", "RegistryUser=u", "RegistryUrl="+r.Registry())
	r.want(db, "SHOW TABLES", plain+" "+compacted)
	r.want(db, "SELECT SchemaName, TableName, TableType, IsUpdateable FROM sys_tables",
		fmt.Sprintf("public|%s|TABLE|true public|%s|TABLE|true latest|%[2]s|VIEW|false", plain, compacted))
	r.want(db, "SELECT ColumnName, DataTypeName, Ordinal, Path FROM sys_tablecolumns WHERE TableName = ? AND NOT IsHidden LIMIT 2",
		"c.id|BIGINT|1|c/id _partition|BIGINT|2|NULL", plain)
	r.want(db, `SELECT "Partition", StartOffset, EndOffset FROM sys.sys_partitions WHERE Topic = ?`, "0|0|0 1|0|1", plain)
	r.want(db, "SELECT count(*) FROM sys_partitions", "3")
	r.want(db, "SELECT count(*) FROM sys_procedures", "9")
	r.want(db, "SELECT ColumnName FROM sys_procedureparameters WHERE ProcedureName = 'SeekOffset' AND IsRequired", "Topic To")
	r.want(db, "SELECT CatalogName FROM sys_catalogs", "kafka")
	r.want(db, "SELECT SchemaName FROM sys_schemas ORDER BY 1", "latest public raw sys")
	r.want(db, "SELECT Value FROM sys_connection_props WHERE Name = 'RowScanDepth' WITH (RowScanDepth = 7)", "7")
	r.want(db, "SHOW RowScanDepth", "1000")
	r.fails(db, "SELECT * FROM "+hidden, kafkasql.ErrUnknownTable)
	r.fails(db, "SELECT 1 WITH (Password = 'hunter2')", nil)
	for _, table := range []string{"sys_connection_props", "sys_queries"} {
		if all := strings.Join(testkit.Rows(t, db, "SELECT * FROM "+table), "\n"); strings.Contains(all, "hunter2") {
			t.Errorf("%s shows a secret:\n%s", table, all)
		}
	}
}

func TestListingSamplesNothing(t *testing.T) {
	r := newFakeRig(t)
	r.topicOf(`{"n":1}`)
	r.OnFetch(func(*kmsg.FetchRequest) kmsg.Response {
		t.Error("a listing fetched messages")
		return nil
	})
	db := r.open()
	r.want(db, "SELECT count(*) FROM sys_tables", "1")
	r.want(db, "SELECT count(*) FROM sys_tablecolumns WHERE TableName = 'other'", "0")
}

func TestOneUnreadableTopicDoesNotBreakAListing(t *testing.T) {
	r := newRig(t)
	good, framed := r.topicOf(`{"n":1}`), r.topicOf("\x00\x00\x00\x00\x01\x02\x06abc")
	db := r.open("Tables=" + good + "|" + framed)
	r.fails(db, "SELECT * FROM "+framed, nil, "RegistryUrl")
	r.want(db, "SELECT DISTINCT TableName FROM sys_tablecolumns", good)
	r.wantNotice(framed)
}

func TestTopicProcedures(t *testing.T) {
	r := newRig(t)
	topic, db := r.Name("made"), r.open()
	r.fails(db, "CALL CreateTopic('"+topic+"', 0)", kafkasql.ErrInvalidArgument, "at least 1")
	r.fails(db, "CALL CreateTopic('"+topic+"', -1)", kafkasql.ErrInvalidArgument, "Partitions is -1")
	r.fails(db, "CALL CreateTopic('"+topic+"', 1, 32768)", kafkasql.ErrInvalidArgument, "from 0 to 32767")
	r.want(db, "CALL CreateTopic(?, Partitions => 2, Config => 'cleanup.policy=compact')", topic, topic)
	r.want(db, "SELECT count(*) FROM sys_tables WHERE TableName = ?", "2", topic)
	r.exec(db, `CALL ProduceMessage(?, '{"n":1}', 'k', 1, '{"h":"v"}')`, topic)
	r.exec(db, "EXEC ProduceMessage Topic = ?, KeyBytes = ?, Partition = 1", topic, []byte("k"))
	r.want(db, "SELECT n, _key, _partition, header(_headers, 'h') FROM "+topic, "1|k|1|v NULL|k|1|NULL")
	r.fails(db, "CALL ProduceMessage('"+topic+"')", kafkasql.ErrInvalidArgument, "MessageText")
	r.fails(r.open("Topic="+topic), "CALL DeleteTopic()", kafkasql.ErrInvalidArgument, "Topic")
	r.fails(r.open("ReadOnly=true"), "CALL DeleteTopic('"+topic+"')", kafkasql.ErrReadOnly)
	r.want(db, "CALL DeleteTopic(?)", topic, topic)
	r.fails(db, "SELECT * FROM "+topic, kafkasql.ErrUnknownTable)
}

func TestSchemaFiles(t *testing.T) {
	r := newRig(t)
	topic, folder := r.topicOf(`{"id":1,"c":{"zip":"120"},"extra":true}`), t.TempDir()
	db := r.open("Location=" + folder)
	r.fails(r.open(), "CALL CreateSchema('"+topic+"')", kafkasql.ErrInvalidArgument, "Location")
	r.fails(db, "CALL CreateSchema('"+topic+"', '../outside.json')", nil, "Location")
	path := testkit.Rows(t, db, "CALL CreateSchema(?)", topic)[0]
	text, err := os.ReadFile(path)
	r.ok(err)
	r.ok(os.WriteFile(path, []byte(strings.NewReplacer(`"c.zip"`, `"zip"`, "BIGINT", "DOUBLE").Replace(string(text))), 0o600))

	r.columns(db, "SELECT id, zip FROM "+topic, "id:DOUBLE zip:TEXT")
	r.exec(db, "INSERT INTO "+topic+" (id, zip) VALUES (0.1, '007')")
	r.want(db, "SELECT _json FROM "+topic+" WHERE _offset = 1", `{"id":0.1,"c":{"zip":"007"}}`)
	r.fails(db, "INSERT INTO "+topic+" (other) VALUES (1)", kafkasql.ErrUnknownColumn)

	r.ok(os.WriteFile(filepath.Join(folder, "view.json"), fmt.Appendf(nil,
		`{"version":1,"table":"everything","pattern":%q,"value":{"columns":[{"name":"key","type":"TEXT","path":["id"]}]}}`, topic), 0o600))
	r.want(db, "SELECT key FROM everything", "1 0.1")
	r.fails(db, "INSERT INTO everything VALUES ('x')", kafkasql.ErrUnsupported)
}

func TestConfigPrintsNoSecret(t *testing.T) {
	cfg, err := kafkasql.ParseDSN("kafka://user:hunter2@localhost:9092?ConsumerProperties=sasl.jaas.config%3Dx+required+password%3D%22hunter2%22")
	if err != nil {
		t.Fatal(err)
	}
	if text := fmt.Sprintf("%v %+v %#v", cfg, &cfg, cfg); strings.Contains(text, "hunter2") || !strings.Contains(text, "localhost:9092") {
		t.Errorf("the config prints as %s", text)
	}
}
