package awsmskiam_test

import (
	"context"
	"database/sql"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	franzaws "github.com/twmb/franz-go/pkg/sasl/aws"

	"github.com/kafkasql/kafkasql"
	_ "github.com/kafkasql/kafkasql/awsmskiam"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/login"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// mskHost is never looked up: connect dials the mock whatever the name.
const mskHost = "b-1.shop.abc123.c2.kafka." + region + ".amazonaws.com"

// TestMain names a proxy that nothing can listen on, so that a request which
// misses the mock fails on this machine. Loopback addresses pass no proxy.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"HTTP_PROXY": "127.0.0.1:0", "HTTPS_PROXY": "127.0.0.1:0", "NO_PROXY": "localhost"} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	testkit.Main(m)
}

func (m *mock) connect(t *testing.T, dsn string) (*sql.DB, error) {
	t.Helper()
	cfg, err := kafkasql.ParseDSN("Timeout=120;" + dsn)
	kafkatest.WantNoError(t, err)
	cfg.Dialer = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, m.broker)
	}
	connector, err := kafkasql.NewConnector(cfg)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	t.Cleanup(func() { _ = db.Close() })
	return db, db.PingContext(t.Context())
}

func (m *mock) open(t *testing.T, dsn string) *sql.DB {
	t.Helper()
	db, err := m.connect(t, dsn)
	kafkatest.WantNoError(t, err)
	return db
}

// wantWriter writes a row, which takes new connections, and checks who logged in and what STS was asked.
func (m *mock) wantWriter(t *testing.T, db *sql.DB, id string, assumed ...string) {
	t.Helper()
	testkit.Rows(t, db, "INSERT INTO t (n) VALUES (1)")
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.last != id || !slices.Equal(m.assumed, assumed) {
		t.Errorf("%s logged in after %q, want %s after %q", m.last, m.assumed, id, assumed)
	}
}

func setKeys(t *testing.T, id string) {
	t.Setenv("AWS_ACCESS_KEY_ID", id)
	t.Setenv("AWS_SECRET_ACCESS_KEY", keysOf(id).SecretAccessKey)
}

func profile(name, id string) string {
	return "[" + name + "]\naws_access_key_id=" + id + "\naws_secret_access_key=" + keysOf(id).SecretAccessKey + "\n"
}

func TestKeysOfTheEnvironment(t *testing.T) {
	m := startMock(t)
	setKeys(t, "ENV")
	db := m.open(t, m.dsn)
	m.wantWriter(t, db, "ENV")
	if rows := testkit.Rows(t, db, "SELECT n FROM t"); !slices.Equal(rows, []string{"1"}) {
		t.Errorf("got %q", rows)
	}
}

func TestTheBrokersNameGivesTheRegion(t *testing.T) {
	m := startMock(t)
	setKeys(t, "ENV")
	t.Setenv("AWS_REGION", "us-east-2")
	m.open(t, m.dsn+"BootstrapServers="+mskHost+":9098")
	_, err := m.connect(t, m.dsn)
	kafkatest.WantKind(t, err, sqlerr.Authentication, "rejected the AWS credentials")
}

func TestTheProfileGivesTheRegion(t *testing.T) {
	m := startMock(t)
	t.Setenv("AWS_REGION", "")
	testkit.Rewrite(t, m.credentials, profile("reports", "MINE"))
	testkit.Rewrite(t, m.config, "[default]\nregion=us-east-2\n[profile reports]\nregion="+region)
	m.wantWriter(t, m.open(t, m.dsn+"AwsProfile=reports"), "MINE")
}

// franz-go's mechanism is in use with MSK, and shares no code with ours.
func TestTheLoginIsThatOfFranzGo(t *testing.T) {
	startMock(t)
	setKeys(t, "ROLE1")
	keys := keysOf("ROLE1")
	t.Setenv("AWS_SESSION_TOKEN", keys.SessionToken)
	theirs := franzaws.Auth{AccessKey: keys.AccessKeyID, SecretKey: keys.SecretAccessKey, SessionToken: keys.SessionToken, UserAgent: "kafkasql"}
	synctest.Test(t, func(t *testing.T) { // in which the clock stands still
		ours, err := login.Mechanism(t.Context(), &config.Config{Security: config.Security{AuthScheme: config.AuthMSKIAM}}, nil)
		kafkatest.WantNoError(t, err)
		for _, host := range []string{ // which are only signed
			"b-1.us-east-1.abc123.c2.kafka.ap-south-2.amazonaws.com",
			"boot-abc123.c1.kafka-serverless.us-gov-west-1.amazonaws.com",
			"b-1.iam.shop.abc123.c2.kafka.cn-north-1.amazonaws.com.cn",
			"vpce-abc123.kafka.us-east-1.vpce.amazonaws.com",
			"b-1.shop.abc123.c2.kafka.us-west-2.api.aws",
			"b1.kafka.eu-dc-1.corp.example",
		} {
			_, got, err := ours.Authenticate(t.Context(), host+":9098")
			kafkatest.WantNoError(t, err)
			_, want, err := theirs.AsManagedStreamingIAMMechanism().Authenticate(t.Context(), host+":9098")
			if err != nil || string(got) != string(want) {
				t.Errorf("got %s\nwant %s, %v", got, want, err)
			}
		}
	})
}

func TestAProfileGoesBeforeTheEnvironmentAndMayBeRotated(t *testing.T) {
	m := startMock(t)
	setKeys(t, "ENV")
	testkit.Rewrite(t, m.credentials, profile("default", "DEFAULT")+profile("reports", "OLD"))
	db := m.open(t, m.dsn+"AwsProfile=reports")
	testkit.Rewrite(t, m.credentials, profile("reports", "NEW"))
	m.wantWriter(t, db, "NEW")
}

func TestARoleIsAssumedOnceForAllConnections(t *testing.T) {
	m := startMock(t)
	testkit.Rewrite(t, m.credentials, profile("reports", "MINE"))
	m.wantWriter(t, m.open(t, m.dsn+"AwsProfile=reports;AwsRoleArn=arn:reader;AwsExternalId=x"), "ROLE1", "MINE arn:reader kafkasql x")
}

func TestExpiredCredentialsAreReplacedUnderTheSameSessionName(t *testing.T) {
	m := startMock(t)
	m.roleLife = 0
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", testkit.File(t, "POD"))
	t.Setenv("AWS_ROLE_ARN", "arn:pod")
	db := m.open(t, m.dsn)
	testkit.Rows(t, db, "INSERT INTO t (n) VALUES (1)")
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.last == "ROLE1" || !slices.Equal(slices.Compact(slices.Clone(m.assumed)), []string{"POD arn:pod kafkasql"}) {
		t.Errorf("%s logged in after %q", m.last, m.assumed)
	}
}

func TestClientProperties(t *testing.T) {
	const role = ` required awsRoleArn="arn:reader" awsRoleAccessKeyId="FILE" awsRoleSecretAccessKey="s3cret/FILE" awsStsRegion="us-west-2";`
	for name, text := range map[string]string{
		"AWS_MSK_IAM": `sasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMClientCallbackHandler
			sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule`,
		"OAUTHBEARER": `sasl.login.callback.handler.class=software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler
			sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule`,
	} {
		t.Run(name, func(t *testing.T) {
			m := startMock(t)
			setKeys(t, "ENV")
			file := testkit.File(t, "security.protocol=SASL_SSL\nsasl.mechanism="+name+"\n"+text+role)
			db := m.open(t, strings.Replace(m.dsn, "AuthScheme=AwsMskIam", "ConfigFile="+file, 1))
			m.wantWriter(t, db, "ROLE1", "FILE arn:reader aws-msk-iam-auth")
			if shown := strings.Join(testkit.Rows(t, db, "SELECT * FROM sys_connection_props"), "\n"); strings.Contains(shown, "s3cret") {
				t.Errorf("sys_connection_props shows:\n%s", shown)
			}
		})
	}
}

func TestMistakes(t *testing.T) {
	for name, test := range map[string]struct {
		variable, value, dsn string
		kind                 error
		want                 string
	}{
		"no credentials": {"AWS_ACCESS_KEY_ID", "", "", sqlerr.Authentication, "no AWS credentials were found"},
		"wrong secret":   {"AWS_SECRET_ACCESS_KEY", "s3cret-not", "", sqlerr.Authentication, "kafka-cluster:Connect"},
		"no region":      {"AWS_REGION", "", "", sqlerr.InvalidArgument, "set AWS_REGION"},
		"no profile":     {dsn: "AwsProfile=other", kind: sqlerr.Authentication, want: `no AWS profile "other"`},
		"broken process": {dsn: "AwsProfile=broken", kind: sqlerr.Authentication, want: "credential_process gave no credentials"},
		"forbidden role": {dsn: "AwsRoleArn=forbidden", kind: sqlerr.Authentication, want: "assume forbidden; check the role's ARN, its trust policy"},
		"no TLS":         {dsn: "SSLServerCert=;UseSSL=false;BootstrapServers=" + mskHost, kind: sqlerr.InvalidArgument, want: "only over TLS, so set UseSSL=true"},
	} {
		t.Run(name, func(t *testing.T) {
			m := startMock(t)
			setKeys(t, "ENV")
			testkit.Rewrite(t, m.config, "[profile broken]\ncredential_process=echo s3cret\n")
			if test.variable != "" {
				t.Setenv(test.variable, test.value)
			}
			_, err := m.connect(t, m.dsn+test.dsn)
			kafkatest.WantKind(t, err, test.kind, test.want)
			if strings.Contains(err.Error(), "s3cret") {
				t.Errorf("a secret shows in %q", err)
			}
		})
	}
}
