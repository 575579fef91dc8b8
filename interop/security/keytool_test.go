//go:build interop

package security_test

import (
	"crypto/x509"
	"fmt"
	"path/filepath"
	"testing"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

// testKeytoolStores logs in with stores that Java's keytool wrote. As in Kafka's manual,
// the key store holds the authority too, here before the key.
func testKeytoolStores(t *testing.T, b *broker) {
	user := b.ca.Issue(t, "admin")
	source, err := pkcs12.Modern.Encode(user.PrivateKey, user.Leaf, []*x509.Certificate{b.ca.Leaf}, password)
	if err != nil {
		t.Fatal(err)
	}
	keytool := func(t *testing.T, args ...string) {
		run(t, nil, "keytool", append(args, "-noprompt", "-J-XX:TieredStopAtLevel=1")...)
	}
	for kind, keyPassword := range map[string]string{"JKS": "clé-" + password, "PKCS12": password} {
		t.Run(kind, func(t *testing.T) {
			t.Setenv("LC_ALL", "C.UTF-8")
			store, topic := filepath.Join(t.TempDir(), "client.jks"), b.Topic(1)
			keytool(t, "-importcert", "-alias", "CARoot", "-file", b.ca.CertFile, "-keystore", store, "-storetype", kind, "-storepass", password)
			wantRows(t, open(t, b.as("admin")+"SSLServerCert="+store+";ConsumerProperties=ssl.truststore.password="+password), "SELECT * FROM "+topic)

			keytool(t, "-importkeystore", "-srckeystore", testkit.File(t, string(source)), "-srcstorepass", password, "-srcalias", "1",
				"-destkeystore", store, "-deststoretype", kind, "-deststorepass", password, "-destkeypass", keyPassword)
			wantRows(t, open(t, "ConfigFile="+testkit.File(t, fmt.Sprintf(`bootstrap.servers=%s
				security.protocol=SSL
				ssl.truststore.location=%[2]s
				ssl.truststore.password=%[3]s
				ssl.keystore.location=%[2]s
				ssl.keystore.password=%[3]s
				ssl.key.password=%[4]s`, b.mutual, store, password, keyPassword))), "SELECT * FROM "+topic)
		})
	}
}
