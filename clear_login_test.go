package kafkasql_test

import (
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/kafkasql/kafkasql"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

const (
	farBroker = "broker.invalid:9092"
	login     = ";User=me;Password=hunter2"
)

// disguisedBroker is on loopback and advertises farBroker. Its dial takes every
// address there, so no name is resolved.
type disguisedBroker struct {
	net.Listener

	mu      sync.Mutex
	dialled []string
}

type madeUpAddress string

func (madeUpAddress) Network() string  { return "tcp" }
func (a madeUpAddress) String() string { return string(a) }

func newDisguisedBroker(t *testing.T, serve *tls.Config) *disguisedBroker {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	if serve != nil {
		listener = tls.NewListener(listener, serve)
	}
	b := &disguisedBroker{Listener: listener}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t"),
		kfake.EnableSASL(), kfake.Superuser("PLAIN", "me", "hunter2"),
		kfake.ListenFn(func(string, string) (net.Listener, error) { return b, nil }))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	return b
}

func (b *disguisedBroker) Addr() net.Addr { return madeUpAddress(farBroker) }

func (b *disguisedBroker) dial(ctx context.Context, network, address string) (net.Conn, error) {
	b.mu.Lock()
	b.dialled = append(b.dialled, address)
	b.mu.Unlock()
	return new(net.Dialer).DialContext(ctx, network, b.Listener.Addr().String())
}

func (b *disguisedBroker) addresses() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.dialled)
}

// run opens a database through the broker's dialer, and runs one statement.
func (b *disguisedBroker) run(t *testing.T, dsn string, extras kafkasql.Config, query string) error {
	cfg, err := kafkasql.ParseDSN(dsn)
	if err != nil {
		t.Fatal(err)
	}
	cfg.Dialer, cfg.SASL, cfg.TLS = b.dial, extras.SASL, extras.TLS
	connector, err := kafkasql.NewConnector(cfg)
	if err != nil {
		return err
	}
	db := sql.OpenDB(connector)
	defer db.Close()
	_, err = testkit.TryRows(t.Context(), db, query)
	return err
}

func propertiesFile(t *testing.T, lines ...string) string {
	path := filepath.Join(t.TempDir(), "client.properties")
	if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	return "ConfigFile=" + path
}

func wantClearLoginRefused(t *testing.T, what string, err error) {
	t.Helper()
	if !errors.Is(err, kafkasql.ErrInvalidArgument) || errors.Is(err, kafkasql.ErrOutcomeUnknown) ||
		!strings.Contains(err.Error(), "in the clear") || !strings.Contains(err.Error(), "UseSSL=false") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("%s: %v", what, err)
	}
}

var ownMechanism = kafkasql.Config{SASL: plain.Auth{User: "me", Pass: "hunter2"}.AsMechanism()}

func TestALoginInTheClearIsRefusedBeforeConnecting(t *testing.T) {
	t.Parallel()
	b := newDisguisedBroker(t, nil)
	const far = "BootstrapServers=" + farBroker
	for _, dsn := range []string{
		far + login,
		far + login + ";AuthScheme=SCRAM-SHA-512",
		far + ";OAuthClientId=me;OAuthClientSecret=hunter2;OAuthAccessTokenURL=http://" + b.Listener.Addr().String(),
		far + login + ";" + propertiesFile(t, "security.protocol=PLAINTEXT"),
		far + ";" + propertiesFile(t, "sasl.username=me", "sasl.password=hunter2"),
		"kafka://me:hunter2@" + farBroker,
		"BootstrapServers=localhost:9092," + farBroker + login,
		"BootstrapServers=localhost.invalid" + login,
		"BootstrapServers=127.0.0.1.invalid" + login,
	} {
		wantClearLoginRefused(t, dsn, b.run(t, dsn, kafkasql.Config{}, "SELECT * FROM t"))
	}
	wantClearLoginRefused(t, "Config.SASL", b.run(t, far, ownMechanism, "SELECT * FROM t"))
	if dialled := b.addresses(); dialled != nil {
		t.Errorf("dialled %v", dialled)
	}
}

func TestALoginInTheClearDoesNotFollowAnAdvertisedAddress(t *testing.T) {
	t.Parallel()
	b := newDisguisedBroker(t, nil)
	for query, seed := range map[string]string{
		"SELECT * FROM t": "LocalHost",
		"SELECT * FROM raw.t WITH (ConsumerGroupId = g)":                     "127.0.0.2",
		"INSERT INTO raw.t (_value) VALUES ('a')":                            "[::1]",
		"INSERT INTO raw.t (_value) VALUES ('a') WITH (Acks = 1)":            "localhost",
		"INSERT INTO raw.t VALUES ('a') WITH (ProducerMode = Transactional)": "localhost",
	} {
		wantClearLoginRefused(t, query, b.run(t, "Timeout=10;DeliveryTimeout=10;BootstrapServers="+seed+login, kafkasql.Config{}, query))
	}
	if dialled := b.addresses(); dialled == nil || slices.Contains(dialled, farBroker) {
		t.Errorf("dialled %v", dialled)
	}
}

// kerberos has nothing of Kerberos but its name.
type kerberos struct{ sasl.Mechanism }

func (kerberos) Name() string { return "GSSAPI" }

func TestAProgramsOwnMechanismIsNotTakenForKerberos(t *testing.T) {
	t.Parallel()
	wrong := kafkasql.Config{SASL: plain.Auth{User: "me", Pass: "wrong"}.AsMechanism()}
	dsn := "BootstrapServers=" + farBroker + ";" + propertiesFile(t, "security.protocol=SASL_PLAINTEXT")
	if err := newDisguisedBroker(t, nil).run(t, dsn, wrong, "SELECT * FROM t"); !errors.Is(err, kafkasql.ErrAuthentication) || strings.Contains(err.Error(), "Kerberos") {
		t.Errorf("got %v", err)
	}
}

func TestALoginThatIsAllowed(t *testing.T) {
	t.Parallel()
	const far, query = "BootstrapServers=" + farBroker, "SELECT * FROM t"
	b := newDisguisedBroker(t, nil)
	for _, dsn := range []string{
		far + login + ";UseSSL=false",
		far + login + ";" + propertiesFile(t, "security.protocol=SASL_PLAINTEXT"),
		far + login + ";ProducerProperties=security.protocol=sasl_plaintext",
	} {
		if err := b.run(t, dsn, kafkasql.Config{}, query); err != nil {
			t.Errorf("%s: %v", dsn, err)
		}
	}
	if err := b.run(t, far+";UseSSL=false", ownMechanism, query); err != nil {
		t.Errorf("Config.SASL: %v", err)
	}
	if err := b.run(t, far, kafkasql.Config{SASL: kerberos{ownMechanism.SASL}}, query); !errors.Is(err, kafkasql.ErrAuthentication) {
		t.Errorf("Kerberos did not get as far as the broker's refusal: %v", err)
	}

	ca := testkit.NewAuthority(t)
	secured := newDisguisedBroker(t, &tls.Config{Certificates: []tls.Certificate{ca.Issue(t, "broker", "broker.invalid").Certificate}})
	if err := secured.run(t, far+login, kafkasql.Config{TLS: &tls.Config{RootCAs: ca.Pool()}}, query); err != nil {
		t.Errorf("Config.TLS: %v", err)
	}
}
