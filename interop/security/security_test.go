//go:build interop

package security_test

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	_ "github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// open makes the connection patient. An error that waited for Timeout instead
// of failing at once shows by its kind, whatever the machine's speed.
func open(t *testing.T, dsn string) *sql.DB {
	t.Helper()
	db, err := sql.Open("kafka", "Timeout=120;DeliveryTimeout=120;"+dsn)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func wantRows(t *testing.T, db *sql.DB, query string, want ...string) {
	t.Helper()
	if got := testkit.Rows(t, db, query); !slices.Equal(got, want) {
		t.Errorf("%s gave %q, want %q", query, got, want)
	}
}

func wantError(t *testing.T, db *sql.DB, statement string, kind error, words ...string) {
	t.Helper()
	_, err := testkit.TryRows(t.Context(), db, statement)
	if err == nil || kind != nil && !errors.Is(err, kind) || errors.Is(err, sqlerr.Timeout) || strings.Contains(err.Error(), password) {
		t.Fatalf("%s gave %v, want an error of the kind %v", statement, err, kind)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q lacks %q", err, word)
		}
	}
}

func (b *broker) over(address string) string {
	return "BootstrapServers=" + address + ";SSLServerCert=" + b.ca.CertFile + ";"
}

func (b *broker) as(user string) string {
	return b.over(b.sasl) + "User=" + user + ";Password=" + password + ";"
}

func (b *broker) withCertificate(cert *testkit.Cert) string {
	return b.over(b.mutual) + "AuthScheme=SSLCertificate;SSLClientCert=" + cert.CertFile + ";SSLClientKey=" + cert.KeyFile
}

func TestMain(m *testing.M) { testkit.Main(m) }

func TestSecuredCluster(t *testing.T) {
	b := startBroker(t)
	oauth := b.over(b.sasl) + "OAuthAccessTokenURL=" + startTokenEndpoint(t) + ";OAuthClientId=admin;OAuthClientSecret=" + password
	t.Run("logins", func(t *testing.T) { testLogins(t, b, oauth) })
	t.Run("mistakes", func(t *testing.T) { testMistakes(t, b, oauth) })
	t.Run("Kerberos", func(t *testing.T) { testKerberos(t, b) })
	t.Run("keytool", func(t *testing.T) { testKeytoolStores(t, b) })
	t.Run("reader", func(t *testing.T) { testReader(t, b) })
	t.Run("worker", func(t *testing.T) { testWorker(t, b) })
	t.Run("cache", func(t *testing.T) { testCacheRights(t, b) })
	t.Run("gateway", func(t *testing.T) { testGatewayWithoutTransactions(t, b) })
	t.Run("share group", func(t *testing.T) { testShareRights(t, b) })
	t.Run("system tables", func(t *testing.T) { testDeniedFactsAreNull(t, b) })
	t.Run("hidden topic in a group", func(t *testing.T) { testHiddenTopicInGroup(t, b) })
}

func testLogins(t *testing.T, b *broker, oauth string) {
	file := testkit.File(t, fmt.Sprintf(`bootstrap.servers=%s
security.protocol=SASL_SSL
sasl.mechanism=SCRAM-SHA-512
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username='admin' password='%s';
ssl.truststore.type=PEM
ssl.truststore.location=%s
client.dns.lookup=use_all_dns_ips
session.timeout.ms=45000
acks=all
`, b.sasl, password, b.ca.CertFile))
	for name, dsn := range map[string]string{
		"PLAIN":         b.as("admin"),
		"SCRAM-SHA-256": b.as("admin") + "AuthScheme=SCRAM",
		"SCRAM-SHA-512": b.as("admin") + "AuthScheme=SCRAM-SHA-512",
		"mutual TLS":    b.withCertificate(b.ca.Issue(t, "admin")),
		"OAuth":         oauth,
		"ConfigFile":    "ConfigFile=" + file,
	} {
		t.Run(name, func(t *testing.T) {
			db := open(t, dsn)
			testkit.Eventually(t, "the broker knows the user", func() bool { return db.PingContext(t.Context()) == nil })
			wantFullUse(t, b, db)
		})
	}
}

// wantFullUse makes each kind of connection: for metadata, fetches, writes, a transaction and a group.
func wantFullUse(t *testing.T, b *broker, db *sql.DB) {
	topic := b.Topic(1)
	wantRows(t, db, "INSERT INTO "+topic+" (n) VALUES (1)")
	wantRows(t, db, "INSERT INTO "+topic+" (n) VALUES (2) WITH (ProducerMode = 'Transactional')")
	testkit.Eventually(t, "both rows are visible", func() bool {
		return slices.Equal(testkit.Rows(t, db, "SELECT n FROM "+topic), []string{"1", "2"})
	})
	wantRows(t, db, "SELECT n FROM "+topic+" WITH (ConsumerGroupId = '"+b.Name("g")+"')", "1", "2")
	shown := testkit.Rows(t, db, "SELECT * FROM sys_connection_props")
	if text := strings.Join(shown, "\n"); len(shown) == 0 || strings.Contains(text, password) {
		t.Errorf("sys_connection_props shows:\n%s", text)
	}
}

func testMistakes(t *testing.T, b *broker, oauth string) {
	wrong := b.as("admin") + "Password=" + password + "-not;"
	for _, test := range []struct {
		name, dsn string
		kind      error
		words     []string
	}{
		{"wrong PLAIN password", wrong, sqlerr.Authentication, []string{`"admin"`, "wrong user or password"}},
		{"wrong SCRAM password", wrong + "AuthScheme=SCRAM", sqlerr.Authentication, []string{"wrong user or password"}},
		{"wrong OAuth secret", oauth + "-not", sqlerr.Authentication, []string{"401", "OAuthClientSecret"}},
		{"rejected OAuth token", oauth + ";Scope=expired", sqlerr.Authentication, []string{"token"}},
		{"no login", b.over(b.sasl), sqlerr.Authentication, []string{"SASL login is required"}},
		{"login not expected", "BootstrapServers=" + b.plain + ";User=admin;Password=" + password, sqlerr.Authentication, []string{"does not expect a SASL login"}},
		{"TLS on the broker only", "BootstrapServers=" + b.sasl, sqlerr.Connection, []string{b.sasl, "UseSSL=true"}},
		{"TLS on the client only", b.over(b.plain), sqlerr.Connection, []string{b.plain, "does not speak TLS"}},
		{"unknown authority", "UseSSL=true;BootstrapServers=" + b.sasl, sqlerr.Connection, []string{"not trusted", "SSLServerCert"}},
		// The broker's alert races with its hang-up, so these two may be of either kind.
		{"no client certificate", b.over(b.mutual), nil, []string{"SSLClientCert"}},
		{"foreign client certificate", b.withCertificate(testkit.NewAuthority(t).Issue(t, "admin")), nil, []string{"SSLClientCert"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			wantError(t, open(t, test.dsn), "SELECT * FROM any_topic", test.kind, test.words...)
		})
	}
	t.Run("missing topic", func(t *testing.T) {
		db := open(t, b.as("admin"))
		wantError(t, db, "SELECT * FROM not_there", sqlerr.UnknownTable)
		wantError(t, db, "INSERT INTO not_there (n) VALUES (1)", sqlerr.UnknownTable)
		// Topics are created in order, so this one comes after any made by accident.
		b.Topic(1)
		if topics, err := b.Admin.ListTopics(t.Context()); err != nil || topics.Has("not_there") {
			t.Errorf("the broker has %v, %v", topics.Names(), err)
		}
	})
}

// testReader has a user with Read and Describe on one topic, and nothing else.
func testReader(t *testing.T, b *broker) {
	topic, described, hidden := b.Topic(2), b.Topic(1), b.Topic(1)
	b.Send(topic, 0, `{"n":1}`, `{"n":2}`)
	b.Send(described, 0, `{"n":3}`)
	b.allow(t, "reader", kadm.NewACLs().Topics(topic).ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpRead, kadm.OpDescribe))
	db := open(t, b.as("reader"))
	wantRows(t, db, "SELECT n FROM "+topic, "1", "2")
	wantRows(t, db, "SELECT sum(n) FROM "+topic, "3")
	wantRows(t, db, "SELECT n FROM "+topic+" ORDER BY _offset DESC LIMIT 1", "2")
	wantRows(t, db, "SELECT DISTINCT Topic FROM sys_partitions", topic)
	wantRows(t, db, "SELECT count(*) FROM sys_tables WHERE TableName IN ('"+topic+"', '"+hidden+"')", "1")

	wantError(t, db, "SELECT * FROM "+hidden, sqlerr.Permission, hidden, "ACL")
	wantError(t, db, "INSERT INTO "+topic+" (n) VALUES (9)", sqlerr.Permission, topic, "ACL")
	wantError(t, db, "SELECT n FROM "+topic+" WITH (ConsumerGroupId = 'theirs')", sqlerr.Permission, "group", "ACL")
	wantError(t, db, "SELECT n FROM "+topic+" WITH (ConsumerGroupId = 'theirs', GroupType = 'Share')", sqlerr.Permission, "group", "ACL")
	wantError(t, db, "CALL CreateTopic('mine')", sqlerr.Permission, "ACL")
	wantError(t, db, "CALL DeleteTopic('"+topic+"')", sqlerr.Permission, "ACL")

	b.allow(t, "reader", kadm.NewACLs().Topics(described).ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpDescribe))
	wantError(t, db, "SELECT * FROM "+described, sqlerr.Permission, described, "ACL")
	wantRows(t, db, "SELECT count(*) FROM sys_tablecolumns WHERE ColumnName = 'n'", "1")
}

// testWorker has a user with the least rights that reading, writing and
// committing in one transaction need.
func testWorker(t *testing.T, b *broker) {
	in, out := b.Topic(1), b.Topic(1)
	b.Send(in, 0, `{"n":1}`, `{"n":2}`)
	literal, prefixed := kadm.ACLPatternLiteral, kadm.ACLPatternPrefixed
	b.allow(t, "worker", kadm.NewACLs().Topics(in, out).Groups("workers").ResourcePatternType(literal).Operations(kadm.OpRead))
	b.allow(t, "worker", kadm.NewACLs().Topics(out).ResourcePatternType(literal).Operations(kadm.OpWrite))
	b.allow(t, "worker", kadm.NewACLs().TransactionalIDs("billing").ResourcePatternType(prefixed).Operations(kadm.OpWrite))

	wantError(t, open(t, b.as("worker")+"ProducerMode=Transactional"), "INSERT INTO "+out+" (n) VALUES (9)", sqlerr.Permission, "TransactionalId")

	db := open(t, b.as("worker")+"ConsumerGroupId=workers;TransactionalId=billing")
	tx, err := db.BeginTx(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	testkit.Rows(t, tx, "INSERT INTO "+out+" SELECT n FROM "+in)
	testkit.Rows(t, tx, "CALL CommitOffset()")
	if err := tx.Commit(); err != nil {
		t.Fatal(err)
	}
	if got := b.Committed("workers", in); got[0] != 2 {
		t.Errorf("committed %v", got)
	}
	testkit.Eventually(t, "the output is visible", func() bool {
		got, _ := testkit.TryRows(t.Context(), db, "SELECT sum(n) FROM "+out) // until then n is unknown
		return slices.Equal(got, []string{"3"})
	})
}
