package kafka_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// securedFake starts a cluster with the topic t, and returns the start of its DSN.
func securedFake(t *testing.T, opts ...kfake.Opt) string {
	fake, err := kfake.NewCluster(append(opts, kfake.NumBrokers(1), kfake.SeedTopics(1, "t"))...)
	kafkatest.WantNoError(t, err)
	t.Cleanup(fake.Close)
	return "BootstrapServers=" + fake.ListenAddrs()[0] + ";"
}

func fileWith(t *testing.T, data []byte, err error) string {
	kafkatest.WantNoError(t, err)
	return testkit.File(t, string(data))
}

func TestLoginByPassword(t *testing.T) {
	t.Parallel()
	for scheme, method := range map[string]string{"Plain": "PLAIN", "SCRAM": "SCRAM-SHA-256", "SCRAM-SHA-512": "SCRAM-SHA-512"} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			cluster := securedFake(t, kfake.EnableSASL(), kfake.Superuser(method, "reports", "s3cret"))
			dsn := cluster + "User=reports;AuthScheme=" + scheme
			log, err := os.Create(filepath.Join(t.TempDir(), "log"))
			kafkatest.WantNoError(t, err)
			defer log.Close()
			logged := kafka.Extras{Logger: slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))}
			kafkatest.WantNoError(t, kafkatest.ProduceWith(kafkatest.ClientFor(t, dsn+";Password=s3cret", logged), kafkatest.RecordsFor("t", "a")...))

			refusal := kafkatest.ClientFor(t, dsn+";Password=s3cret-not", logged).Ping(t.Context())
			kafkatest.WantKind(t, refusal, sqlerr.Authentication, "reports", "wrong user or password")
			if text, _ := os.ReadFile(log.Name()); len(text) == 0 || strings.Contains(refusal.Error()+string(text), "s3cret") {
				t.Errorf("the log is empty or the password shows: %v\n%s", refusal, text)
			}
			kafkatest.WantKind(t, kafkatest.ClientFor(t, cluster, kafka.Extras{}).Ping(t.Context()), sqlerr.Authentication, "SASL login is required")
		})
	}
}

func TestATimeoutNamesASilentTokenEndpoint(t *testing.T) {
	t.Parallel()
	asked, done := make(chan struct{}), make(chan struct{})
	arrive := sync.OnceFunc(func() { close(asked) })
	endpoint := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		arrive()
		<-done
	}))
	defer endpoint.Close()
	defer close(done)
	fake, err := kfake.NewCluster(kfake.NumBrokers(1))
	kafkatest.WantNoError(t, err)
	defer fake.Close()
	fake.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		return request.ResponseKind(), nil, true
	})
	c := kafkatest.ClientFor(t, "BootstrapServers="+fake.ListenAddrs()[0]+";OAuthClientId=a;OAuthClientSecret=b;OAuthAccessTokenURL="+endpoint.URL, kafka.Extras{})
	c.Raw.ForceMetadataRefresh()
	<-asked
	kafkatest.WantKind(t, c.TimedOut(time.Now(), nil), sqlerr.Timeout, "no answer from the OAuth token endpoint")
}

func TestMissingACL(t *testing.T) {
	t.Parallel()
	dsn := securedFake(t, kfake.EnableSASL(), kfake.EnableACLs(), kfake.User("PLAIN", "guest", "pw"))
	c := kafkatest.ClientFor(t, dsn+"User=guest;Password=pw", kafka.Extras{})
	_, err := c.ShapeOf(t.Context(), "t")
	kafkatest.WantKind(t, err, sqlerr.Permission, `topic "t"`, "ACL", "Describe")
	kafkatest.WantKind(t, c.CreateTopic(t.Context(), "new", 1, 1, nil), sqlerr.Permission)
	if infos, err := c.PartitionInfo(t.Context(), []string{"t"}); len(infos) > 0 || err != nil {
		t.Errorf("got %v, %v", infos, err)
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	ca := testkit.NewAuthority(t)
	serve := func(host string) string {
		return securedFake(t, kfake.TLS(&tls.Config{Certificates: []tls.Certificate{ca.Issue(t, "broker", host).Certificate}}))
	}
	ping := func(dsn string) error { return kafkatest.ClientFor(t, dsn, kafka.Extras{}).Ping(t.Context()) }
	dsn, trust := serve("127.0.0.1"), "SSLServerCert="+ca.CertFile+";"
	kafkatest.WantNoError(t, ping(dsn+trust))
	kafkatest.WantNoError(t, kafkatest.ClientFor(t, dsn, kafka.Extras{TLS: &tls.Config{RootCAs: ca.Pool()}}).Ping(t.Context()))
	text, err := os.ReadFile(ca.CertFile)
	kafkatest.WantNoError(t, err)
	kafkatest.WantNoError(t, ping(dsn+"SSLServerCert="+strings.ReplaceAll(string(text), "\n", " ")))
	kafkatest.WantKind(t, ping(dsn+"UseSSL=true"), sqlerr.Connection, "not trusted", "SSLServerCert")
	kafkatest.WantKind(t, ping(dsn), sqlerr.Connection, "need TLS", "UseSSL=true")

	misnamed, anyName := serve("other.example"), "ConsumerProperties=ssl.endpoint.identification.algorithm=;"
	kafkatest.WantKind(t, ping(misnamed+trust), sqlerr.Connection, "a name that the certificate has")
	kafkatest.WantNoError(t, ping(misnamed+anyName+trust))
	kafkatest.WantKind(t, ping(misnamed+anyName+"SSLServerCert="+testkit.NewAuthority(t).CertFile), sqlerr.Connection, "not trusted")
}

func TestTLSToAPlaintextPort(t *testing.T) {
	t.Parallel()
	// Kafka takes the hello for an oversized request, and hangs up.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	kafkatest.WantNoError(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	c := kafkatest.ClientFor(t, fmt.Sprint("UseSSL=true;BootstrapServers=", listener.Addr()), kafka.Extras{})
	kafkatest.WantKind(t, c.Ping(t.Context()), sqlerr.Connection, listener.Addr().String(), "does not speak TLS")
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	ca := testkit.NewAuthority(t)
	user := ca.Issue(t, "reports")
	cluster := securedFake(t, kfake.TLS(&tls.Config{
		Certificates: []tls.Certificate{ca.Issue(t, "broker", "127.0.0.1").Certificate},
		ClientAuth:   tls.RequireAndVerifyClientCert, ClientCAs: ca.Pool(),
	}))
	dsn := cluster + "SSLServerCert=" + ca.CertFile + ";"
	data, err := pkcs12.Modern.Encode(user.PrivateKey, user.Leaf, nil, "s3cret")
	keyStore := fileWith(t, data, err)
	data, err = pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{ca.Leaf}, "s3cret")
	trustStore := fileWith(t, data, err)
	data, err = pkcs8.MarshalPrivateKey(user.PrivateKey, []byte("s3cret"), nil)
	lockedKey := "SSLClientCert=" + user.CertFile + ";SSLClientKey=" + fileWith(t, pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: data}), err)

	for _, dsn := range []string{
		dsn + "AuthScheme=SSLCertificate;SSLClientCert=" + user.CertFile + ";SSLClientKey=" + user.KeyFile,
		dsn + "SSLClientCert=" + user.BothFile,
		dsn + lockedKey + ";ConsumerProperties=ssl.key.password=s3cret",
		cluster + "ConfigFile=" + fileWith(t, fmt.Appendf(nil, `security.protocol=SSL
			ssl.keystore.type=PKCS12
			ssl.keystore.location=%s
			ssl.keystore.password=s3cret
			ssl.truststore.location=%s
			ssl.truststore.password=s3cret`, keyStore, trustStore), nil),
	} {
		kafkatest.WantNoError(t, kafkatest.ClientFor(t, dsn, kafka.Extras{}).Ping(t.Context()))
	}
	// The broker's alert and its hang-up race, and both errors name the setting.
	if err := kafkatest.ClientFor(t, dsn, kafka.Extras{}).Ping(t.Context()); err == nil || !strings.Contains(err.Error(), "SSLClientCert") {
		t.Errorf("without a certificate: %v", err)
	}

	for settings, want := range map[string]string{
		"AuthScheme=SSLCertificate":                                      "needs a client certificate",
		"SSLClientCert=" + keyStore:                                      "ssl.keystore.password",
		"SSLServerCert=" + user.KeyFile:                                  "holds no certificate",
		"SSLServerCert=" + keyStore + ".missing":                         "cannot read SSLServerCert",
		"SSLClientCert=" + user.CertFile + ";SSLClientKey=" + ca.KeyFile: "not a certificate and its key",
		"SSLServerCert=" + fileWith(t, []byte("\xfe\xed\xfe\xed"), nil):  "holds no certificate",
		lockedKey: "ssl.key.password",
	} {
		cfg, err := config.Parse(cluster + settings)
		kafkatest.WantNoError(t, err)
		if _, err := kafka.NewClient(&cfg, kafka.Extras{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", settings, err, want)
		}
	}
}
