package kafkasql_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// withID frames an Avro payload.
func withID(id byte, payload string) string { return "\x00\x00\x00\x00" + string(id) + payload }

// oneField is the schema of a record with one field.
func oneField(record, name, kind string, references ...sr.SchemaReference) sr.Schema {
	text := fmt.Sprintf(`{"type":"record","name":%q,"fields":[{"name":%q,"type":%q}]}`, record, name, kind)
	return sr.Schema{Schema: text, References: references}
}

// forbid makes the registry answer 403 to the requests whose URL has the part.
func (r *rig) forbid(part string) {
	r.FakeRegistry().Intercept(func(w http.ResponseWriter, request *http.Request) bool {
		forbidden := strings.Contains(request.URL.String(), part)
		if forbidden {
			http.Error(w, `{"error_code":40301,"message":"denied"}`, http.StatusForbidden)
		}
		return forbidden
	})
}

func TestIDsCollideBetweenContexts(t *testing.T) {
	r := newRig(t)
	people, goods := r.topicOf(withID(1, "\x54")), r.Topic(1)
	r.SendRecords(&kgo.Record{Topic: goods, Key: []byte(withID(1, "\x06")), Value: []byte(withID(1, "\x12"))},
		&kgo.Record{Topic: goods, Key: []byte(withID(1, "\x08")), Value: []byte(withID(3, "\x14"))})
	seed, money := r.FakeRegistry().SeedSchema, sr.SchemaReference{Name: "Money", Subject: "money", Version: 1}
	seed(people+"-value", 1, 1, oneField("Person", "age", "int"))
	seed("money", 1, 2, oneField("Money", "dollars", "int"))
	seed(":.shop:money", 1, 2, oneField("Money", "cents", "int"))
	seed(":.shop:"+goods+"-value", 1, 1, oneField("Good", "price", "int"))
	seed(":.shop:"+goods+"-value", 2, 3, oneField("Good", "cost", "Money", money))
	seed(":.stock:"+goods+"-key", 1, 1, oneField("Key", "sku", "int"))

	db := r.open("RegistryUrl=" + r.Registry())
	for range 2 {
		r.want(db, "SELECT age FROM "+people, "42")
		r.want(db, `SELECT _key.sku, price, "cost.cents" FROM `+goods, "3|9|NULL 4|NULL|10")
	}
}

func TestSubjectsNamedAfterRecords(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(withID(1, "\x12"))
	r.FakeRegistry().SeedSchema("Person", 1, 1, oneField("Person", "age", "int"))
	r.FakeRegistry().SeedSchema(":.shop:Good", 1, 1, oneField("Good", "price", "int"))
	r.want(r.open("RegistryUrl="+r.Registry()), "SELECT age FROM "+topic, "9")
	r.want(r.open("RegistryUrl="+r.Registry()+"/contexts/.shop"), "SELECT price FROM "+topic, "9")
}

func TestAForbiddenSubjectIsReadByID(t *testing.T) {
	r := newRig(t)
	topic, empty := r.topicOf(withID(1, "\x12")), r.Topic(1)
	r.FakeRegistry().SeedSchema(topic+"-value", 1, 1, oneField("Good", "price", "int"))
	r.forbid("/subjects/")
	db := r.open("RegistryUrl=" + r.Registry())
	r.want(db, "SELECT price, _key FROM "+topic, "9|NULL")
	r.want(db, "SELECT count(*) FROM "+empty, "0")

	// Writing needs the subject, unless the user knows the format.
	r.fails(db, "INSERT INTO "+topic+" (price) VALUES (1)", kafkasql.ErrRegistry, "Forbidden", topic+"-value")
	r.fails(db, "INSERT INTO "+empty+" (price) VALUES (1)", kafkasql.ErrRegistry, "Forbidden", empty+"-value")
	insert := "INSERT INTO " + empty + " (_key, price) VALUES ('k', 1) WITH (SerializationFormat = JSON"
	r.fails(db, insert+")", kafkasql.ErrRegistry, "Forbidden", empty+"-key")
	r.exec(db, insert+", MessageKeyType = String)")

	// The bare id is the last resort, and only while it has one meaning.
	r.forbid("subject=")
	r.want(r.open("RegistryUrl="+r.Registry()), "SELECT price FROM "+topic, "9")
	r.FakeRegistry().SeedSchema(":.other:x", 1, 1, oneField("Person", "age", "int"))
	r.fails(r.open("RegistryUrl="+r.Registry()), "SELECT price FROM "+topic, kafkasql.ErrRegistry, "Forbidden")
}

func TestTheSecondRegistryOfAPropertiesFile(t *testing.T) {
	r := newRig(t)
	topic := r.topicOf(withID(1, "\x12"))
	r.FakeRegistry().SeedSchema(topic+"-value", 1, 1, oneField("Good", "price", "int"))
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	defer down.Close()
	urls := down.URL + ", " + r.Registry()
	r.want(r.open("RegistryUrl="+urls), "SELECT price FROM "+topic, "9")
	r.want(r.open(propertiesFile(t, "schema.registry.url="+urls+",")), "SELECT price FROM "+topic, "9")
}

func TestASchemaOfJustBytes(t *testing.T) {
	r := newRig(t)
	topic, copied, db := r.Topic(1), r.Topic(1), r.open("RegistryUrl="+r.Registry())
	for _, subject := range []string{topic + "-key", topic + "-value", copied + "-key", copied + "-value"} {
		r.FakeRegistry().SeedSchema(subject, 1, 1, sr.Schema{Schema: `"bytes"`})
	}
	r.SendRecords(&kgo.Record{Topic: topic, Key: []byte(withID(1, "\x02k")), Value: []byte(withID(1, "\x04ab"))})
	r.exec(db, "INSERT INTO "+topic+` (_key, message) VALUES ('\xff', '')`)
	r.want(db, "SELECT _key::text, message::text FROM "+topic, `\x026b|\x046162 \xff|\x`)
	r.exec(db, "INSERT INTO "+copied+" SELECT * FROM "+topic)
	r.want(db, "SELECT _key::text, _value::text FROM raw."+copied, `\x0000000001026b|\x0000000001046162 \x0000000001ff|\x0000000001`)

	prices := r.topicOf(withID(2, "\x04\xd2"))
	r.FakeRegistry().SeedSchema(prices+"-value", 1, 2, sr.Schema{Schema: `{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}`})
	r.exec(db, "INSERT INTO "+prices+" (message) VALUES (12.34)")
	r.want(db, "SELECT message, _value::text FROM "+prices, `12.34|\x000000000204d2 12.34|\x000000000204d2`)
}

func TestAWriteRuleRefusesINSERT(t *testing.T) {
	r := newRig(t)
	secret := oneField("Person", "ssn", "string")
	secret.SchemaRuleSet = &sr.SchemaRuleSet{DomainRules: []sr.SchemaRule{
		{Name: "hidePII", Kind: sr.SchemaRuleKindTransform, Mode: sr.SchemaRuleModeWriteRead, Type: "ENCRYPT", Tags: []string{"PII"}},
	}}
	filled, empty, keyed := r.topicOf(withID(1, "\x02x")), r.Topic(1), r.topicOf(`{"n":1}`)
	for _, subject := range []string{filled + "-value", empty + "-value", keyed + "-key"} {
		r.FakeRegistry().SeedSchema(subject, 1, 1, secret)
	}
	location := t.TempDir()
	r.ok(os.WriteFile(filepath.Join(location, "p.avsc"), []byte(secret.Schema), 0o600))
	r.ok(os.WriteFile(filepath.Join(location, "declared.json"), fmt.Appendf(nil, `{"version":1,"topic":%q,"value":{"schema":"p.avsc"}}`, empty), 0o600))
	db := r.open("RegistryUrl="+r.Registry(), "Location="+location)

	for _, insert := range []string{
		filled + " (ssn) VALUES ('1')",
		filled + " SELECT * FROM " + filled,
		empty + " (ssn) VALUES ('1') WITH (ProducerMode = Transactional)",
		empty + " (ssn) VALUES ('1') WITH (SerializationFormat = JSON)",
		empty + " (message) VALUES ('1') WITH (SerializationFormat = String)",
		"declared (ssn) VALUES ('1')",
		keyed + " (n, _key.ssn) VALUES (2, '1')",
		keyed + ` (n, _key) VALUES (2, '{"ssn":"1"}')`,
		keyed + " (n, _key) VALUES (2, '1') WITH (MessageKeyType = String)",
	} {
		r.fails(db, "INSERT INTO "+insert, kafkasql.ErrUnsupported, `"hidePII"`, "ENCRYPT")
	}
	r.want(db, "SELECT count(*) FROM raw."+empty, "0")
	r.want(db, "SELECT ssn FROM "+filled, "x")

	// Neither a row without a key nor a message as it was written meets the rule.
	r.exec(db, "INSERT INTO "+keyed+" (n) VALUES (2)")
	r.exec(db, "INSERT INTO raw."+empty+" SELECT * FROM raw."+filled)
	r.want(db, "SELECT count(*) FROM raw."+empty, "1")
}

func TestNoRegistryPasswordOfAListIsShown(t *testing.T) {
	r := newRig(t)
	property := `RegistryUrl="https://u:s3;cret@a.test,https://b.test"`
	cfg, err := kafkasql.ParseDSN(r.DSN(property))
	r.ok(err)
	shown := fmt.Sprint(cfg, testkit.Rows(t, r.open(property), "SELECT * FROM sys_connection_props"))
	if strings.Contains(shown, "s3;cret") {
		t.Errorf("the password is shown: %.200s", shown)
	}
}
