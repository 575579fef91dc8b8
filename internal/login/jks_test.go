package login_test

import (
	"crypto/x509"
	"strings"
	"testing"

	"github.com/pavlo-v-chernykh/keystore-go/v4"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/login"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// jks returns a store with the password "s3cret" that trusts ca and has the users' keys.
// The stores of Java's own keytool are tested in interop/security.
func jks(t *testing.T, ca *testkit.Cert, keyPassword string, users ...*testkit.Cert) string {
	store := keystore.New()
	authority := keystore.Certificate{Type: "X509", Content: ca.Leaf.Raw}
	kafkatest.WantNoError(t, store.SetTrustedCertificateEntry("ca", keystore.TrustedCertificateEntry{Certificate: authority}))
	for _, user := range users {
		key, err := x509.MarshalPKCS8PrivateKey(user.PrivateKey)
		kafkatest.WantNoError(t, err)
		entry := keystore.PrivateKeyEntry{PrivateKey: key, CertificateChain: []keystore.Certificate{{Type: "X509", Content: user.Leaf.Raw}, authority}}
		kafkatest.WantNoError(t, store.SetPrivateKeyEntry(user.Leaf.Subject.CommonName, entry, []byte(keyPassword)))
	}
	var content strings.Builder
	kafkatest.WantNoError(t, store.Store(&content, []byte("s3cret")))
	return content.String()
}

func TestJKSTrustStore(t *testing.T) {
	ca := testkit.NewAuthority(t)
	file := testkit.File(t, jks(t, ca, ""))
	for _, password := range []string{"s3cret", ""} {
		got, err := login.Brokers.TLS(config.Certificates{ServerCert: file, TrustStorePassword: password}, nil)
		if err != nil || !got.RootCAs.Equal(ca.Pool()) {
			t.Errorf("with the password %q: %v", password, err)
		}
	}
}

func TestJKSKeyStore(t *testing.T) {
	ca := testkit.NewAuthority(t)
	a, b := ca.Issue(t, "a"), ca.Issue(t, "b")
	for keyPassword, given := range map[string]string{"s3cret": "", "other": "other", "caf\xe9": "café"} {
		got, err := login.Brokers.TLS(config.Certificates{ClientCert: testkit.File(t, jks(t, ca, keyPassword, b, a)), KeyStorePassword: "s3cret", KeyPassword: given}, nil)
		kafkatest.WantNoError(t, err)
		if keys := got.Certificates; len(keys) != 2 || len(keys[0].Certificate) != 2 || string(keys[0].Certificate[0]) != string(a.Leaf.Raw) {
			t.Errorf("got %d keys, or not a's chain first", len(keys))
		}
	}
}

func TestJKSMistakes(t *testing.T) {
	ca := testkit.NewAuthority(t)
	content := jks(t, ca, "other", ca.Issue(t, "a"))
	keys, trust := testkit.File(t, content), testkit.File(t, jks(t, ca, ""))
	for certs, want := range map[config.Certificates]string{
		{ServerCert: trust, TrustStorePassword: "wrong"}:         "set schema.registry.ssl.truststore.password",
		{ServerCert: testkit.File(t, content[:len(content)-30])}: "RegistryServerCert holds no certificate",
		{ClientCert: keys}: "set schema.registry.ssl.keystore.password",
		{ClientCert: keys, KeyStorePassword: "wrong"}:   "set schema.registry.ssl.keystore.password",
		{ClientCert: keys, KeyStorePassword: "s3cret"}:  "set schema.registry.ssl.key.password",
		{ClientCert: trust, KeyStorePassword: "s3cret"}: "RegistryClientCert holds no private key",
	} {
		_, err := login.Registry.TLS(certs, nil)
		kafkatest.WantKind(t, err, sqlerr.File, want)
	}
}
