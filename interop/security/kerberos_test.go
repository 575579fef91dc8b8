//go:build interop

package security_test

import (
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
	_ "github.com/kafkasql/kafkasql/kerberos"
)

// kerberized is the broker's Kerberos listener, with the superuser's keytab and ticket cache.
type kerberized struct {
	*broker
	dsn, keytab, cache string
}

func testKerberos(t *testing.T, b *broker) {
	k := &kerberized{b, "BootstrapServers=" + b.kerberos + ";AuthScheme=Kerberos;", b.kdc.keytab(t, "admin"), filepath.Join(t.TempDir(), "cache")}
	t.Setenv("KRB5_CONFIG", b.kdc.conf)
	t.Setenv("KRB5CCNAME", "FILE:"+k.cache)
	b.kdc.kinit(t, k.cache, k.keytab, "admin")
	t.Run("logins", k.testLogins)
	t.Run("command", k.testCommand)
	t.Run("mistakes", k.testMistakes)
	t.Run("other realm", k.testOtherRealm)
	t.Run("keytab in a long run", k.testKeytabInALongRun)
	t.Run("ticket cache in a long run", k.testCacheInALongRun)
}

func (k *kerberized) properties(t *testing.T, login string) string {
	return "ConfigFile=" + testkit.File(t, "bootstrap.servers="+k.kerberos+"\nsecurity.protocol=SASL_PLAINTEXT\nsasl.kerberos.service.name=kafka\n"+login)
}

func (k *kerberized) javaKeytab(t *testing.T) string {
	return k.properties(t, fmt.Sprintf(`sasl.mechanism=GSSAPI
sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required \
    useKeyTab=true \
    storeKey=true \
    keyTab=%q \
    principal="admin@%s";`, k.keytab, realm))
}

func (k *kerberized) testLogins(t *testing.T) {
	before := k.kdc.logged(t, "ISSUE", "admin", brokerPrincipal)
	wantFullUse(t, k.broker, open(t, k.dsn+"KerberosKeytabFile="+k.keytab))
	if n := k.kdc.logged(t, "ISSUE", "admin", brokerPrincipal) - before; n != 1 {
		t.Errorf("one database's connections took %d tickets for one broker", n)
	}
	for name, dsn := range map[string]string{
		"KRB5CCNAME":        k.dsn,
		"Java's keytab":     k.javaKeytab(t),
		"Java's cache":      k.properties(t, "sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required useTicketCache=true;"),
		"librdkafka's":      k.properties(t, "sasl.mechanisms=GSSAPI\nsasl.kerberos.principal=admin\nsasl.kerberos.keytab="+k.keytab),
		"AES-128 key alone": k.dsn + "KerberosKeytabFile=" + k.kdc.keytab(t, "short", "-e", "aes128-cts-hmac-sha1-96"),
		"SHA-2 key alone":   k.dsn + "KerberosKeytabFile=" + k.kdc.keytab(t, "modern", "-e", "aes256-cts-hmac-sha384-192"),
	} {
		if err := open(t, dsn).PingContext(t.Context()); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func (k *kerberized) testCommand(t *testing.T) {
	program, topic := filepath.Join(t.TempDir(), "kafkasql"), k.Topic(1)
	run(t, []string{"CGO_ENABLED=0"}, "go", "build", "-o", program, "../../cmd/kafkasql")
	k.Send(topic, 0, `{"n":7}`)
	for _, dsn := range []string{k.dsn, k.javaKeytab(t)} {
		if got := run(t, nil, program, "query", "--dsn", "Timeout=120;"+dsn, "-o", "csv", "SELECT n FROM "+topic); got != "n\n7\n" {
			t.Errorf("%s gave %q", dsn, got)
		}
	}
}

func (k *kerberized) testMistakes(t *testing.T) {
	gone, stale, locked := k.kdc.keytab(t, "gone"), k.kdc.keytab(t, "stale"), k.kdc.keytab(t, "locked", "-allow_tix")
	k.kdc.admin(t, realm, "delprinc", "gone")
	k.kdc.admin(t, realm, "cpw", "-randkey", "stale")
	k.kdc.keytab(t, "web/127.0.0.1")
	insisting := open(t, k.dsn+"KerberosKeytabFile="+stale)
	for range 3 {
		wantError(t, insisting, "SELECT * FROM any_topic", sqlerr.Authentication, "get a new keytab")
	}
	if n := k.kdc.logged(t, "PREAUTH_FAILED", "stale", "krbtgt"); n != 1 {
		t.Errorf("the KDC saw the wrong keys %d times", n)
	}
	for name, test := range map[string][]string{
		"unknown principal": {"KerberosKeytabFile=" + gone, "does not know the principal gone@" + realm},
		"locked principal":  {"KerberosKeytabFile=" + locked, "locked"},
		"unknown service":   {"KerberosServiceName=kfk", "does not know the broker's principal kfk/127.0.0.1", "KerberosServiceName"},
		"another service":   {"KerberosServiceName=web", "rejected the Kerberos ticket", "KerberosServiceName"},
		"another's cache":   {"User=reader", "is for admin@" + realm + ", not for reader@" + realm},
		"no ticket":         {"KerberosTicketCache=" + k.cache + ".missing", "run kinit"},
		"not offered":       {k.over(k.sasl), "does not offer the SASL mechanism of AuthScheme=Kerberos"},
	} {
		t.Run(name, func(t *testing.T) {
			wantError(t, open(t, k.dsn+test[0]), "SELECT * FROM any_topic", sqlerr.Authentication, test[1:]...)
		})
	}
}

// testOtherRealm makes gokrb5 start a goroutine, which TestMain would find if it outlived the database.
func (k *kerberized) testOtherRealm(t *testing.T) {
	topic := k.Topic(1)
	k.Send(topic, 0, `{"n":1}`)
	db := open(t, k.dsn+"KerberosKeytabFile="+k.kdc.keytab(t, "guest@"+usersRealm))
	wantError(t, db, "SELECT n FROM "+topic, sqlerr.Permission, "ACL")
	k.allow(t, "guest", kadm.NewACLs().Topics(topic).ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpRead))
	wantRows(t, db, "SELECT n FROM "+topic, "1")
}

// logIn makes new connections, as a member of a new group needs them.
func (k *kerberized) logIn(t *testing.T, db *sql.DB, topic string) error {
	_, err := testkit.TryRows(t.Context(), db, "SELECT * FROM "+topic+" WITH (ConsumerGroupId = '"+k.Name("g")+"')")
	return err
}

func (k *kerberized) testKeytabInALongRun(t *testing.T) {
	keytab, topic := k.kdc.keytab(t, "admin/worker", "-maxlife", "2s"), k.Topic(1)
	db := open(t, k.dsn+"KerberosKeytabFile="+keytab)
	logsInAfter := func(tickets int) func() bool {
		return func() bool {
			return k.logIn(t, db, topic) == nil && k.kdc.logged(t, "ISSUE", "admin/worker", "krbtgt") > tickets
		}
	}
	testkit.Eventually(t, "a second ticket has followed the first", logsInAfter(1))
	// This changes the keys, and adds the new ones after the old.
	k.kdc.admin(t, realm, "ktadd", "-k", keytab, "admin/worker")
	testkit.Eventually(t, "the new keys have got a ticket", logsInAfter(k.kdc.logged(t, "ISSUE", "admin/worker", "krbtgt")))
}

func (k *kerberized) testCacheInALongRun(t *testing.T) {
	keytab, cache, topic := k.kdc.keytab(t, "admin/shell"), filepath.Join(t.TempDir(), "cache"), k.Topic(1)
	kinit := func(life string) {
		k.kdc.admin(t, realm, "modprinc", "-maxlife", life, "admin/shell")
		k.kdc.kinit(t, cache, keytab, "admin/shell")
	}
	kinit("1h")
	db := open(t, k.dsn+"KerberosTicketCache="+cache)
	wantRows(t, db, "SELECT * FROM "+topic)

	run(t, k.kdc.env, "kdestroy", "-c", "FILE:"+cache)
	wantError(t, db, "SELECT * FROM "+topic+" WITH (ConsumerGroupId = 'late')", sqlerr.Authentication, "run kinit")
	wantError(t, db, "INSERT INTO "+topic+" (n) VALUES (1)", sqlerr.Authentication, "run kinit")

	kinit("1s")
	testkit.Eventually(t, "the ticket has expired", func() bool { return errors.Is(k.logIn(t, db, topic), sqlerr.Authentication) })
	wantError(t, open(t, k.dsn+"KerberosTicketCache="+cache), "SELECT * FROM "+topic, sqlerr.Authentication, "expired", "run kinit")

	k.kdc.kinit(t, cache, k.kdc.keytab(t, "someone"), "someone")
	wantError(t, db, "SELECT * FROM "+topic+" WITH (ConsumerGroupId = 'late')", sqlerr.Authentication, "is for someone@"+realm, "logged in as admin/shell@"+realm)

	kinit("1h")
	wantFullUse(t, k.broker, db)
}
