//go:build interop

// Package security_test tries every way to log in, and to fail to, against a
// real broker of its own.
package security_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

// password is every user's, and no output may show it.
const password = "s3cret-pw"

// broker is one node with ACLs and four listeners.
type broker struct {
	*testkit.Kit // connects in plain text, as a superuser
	ca           *testkit.Cert
	kdc          *kdc

	plain, sasl, mutual, kerberos string // addresses
}

const brokerProperties = `
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS;User:admin;User:CN=admin
auto.create.topics.enable=true
ssl.keystore.type=PEM
ssl.keystore.location=%[1]s
ssl.truststore.type=PEM
ssl.truststore.location=%[2]s
listener.name.mutual.ssl.client.auth=required
listener.name.login.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
listener.name.login.plain.sasl.jaas.config=%[3]s.plain.PlainLoginModule required user_admin="%[4]s" user_reader="%[4]s" user_worker="%[4]s";
listener.name.login.scram-sha-256.sasl.jaas.config=%[3]s.scram.ScramLoginModule required;
listener.name.login.scram-sha-512.sasl.jaas.config=%[3]s.scram.ScramLoginModule required;
listener.name.login.oauthbearer.sasl.jaas.config=%[3]s.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";
listener.name.kerberos.sasl.enabled.mechanisms=GSSAPI
listener.name.kerberos.gssapi.sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required isInitiator=false useKeyTab=true storeKey=true keyTab="%[5]s" principal="%[6]s";
sasl.kerberos.service.name=kafka
sasl.kerberos.principal.to.local.rules=RULE:[1:$1],RULE:[2:$1]
`

func startBroker(t *testing.T) *broker {
	port, dir, ca := testkit.FreePorts(t, 5), t.TempDir(), testkit.NewAuthority(t)
	kdc := startKDC(t)
	properties := testkit.File(t, fmt.Sprintf(brokerProperties, ca.Issue(t, "broker", "127.0.0.1").BothFile, ca.CertFile, "org.apache.kafka.common.security", password,
		kdc.keytab(t, brokerPrincipal), brokerPrincipal+"@"+realm))
	script := func(args ...string) {
		args = append([]string{"--port", strconv.Itoa(port), "--nodes", "1", "--dir", filepath.Join(dir, "kafka")}, args...)
		run(t, []string{"JDK_JAVA_OPTIONS=-Djava.security.krb5.conf=" + kdc.conf}, filepath.Join(testkit.Root(), "scripts", "kafka"), args...)
	}
	t.Cleanup(func() { script("stop") })
	script("--properties", properties,
		"--listener", fmt.Sprint("LOGIN:SASL_SSL:", port+2), "--listener", fmt.Sprint("MUTUAL:SSL:", port+3),
		"--listener", fmt.Sprint("KERBEROS:SASL_PLAINTEXT:", port+4),
		"--format-arg", "--add-scram", "--format-arg", "SCRAM-SHA-256=[name=admin,password="+password+"]",
		"--format-arg", "--add-scram", "--format-arg", "SCRAM-SHA-512=[name=admin,password="+password+"]",
		"start")
	address := func(offset int) string { return fmt.Sprint("127.0.0.1:", port+offset) }
	return &broker{testkit.On(t, address(0)), ca, kdc, address(0), address(2), address(3), address(4)}
}

// run runs a program with more variables in its environment, and returns what it printed.
func run(t *testing.T, env []string, program string, args ...string) string {
	t.Helper()
	command := exec.Command(program, args...)
	command.Env = append(os.Environ(), env...)
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
	return string(output)
}

// allow adds ACLs, and waits until the broker's authorizer has them.
func (b *broker) allow(t *testing.T, user string, acls *kadm.ACLBuilder) {
	t.Helper()
	created, err := b.Admin.CreateACLs(t.Context(), acls.Allow("User:"+user).AllowHosts("*"))
	if err != nil {
		t.Fatal(err)
	}
	for _, acl := range created {
		if acl.Err != nil {
			t.Fatal(acl.Err)
		}
	}
	testkit.Eventually(t, "the ACLs of "+user+" are in force", func() bool {
		found, err := b.Admin.DescribeACLs(t.Context(), acls)
		in := 0
		for _, result := range found {
			in += len(result.Described)
		}
		return err == nil && in >= len(created)
	})
}

// startTokenEndpoint issues the unsigned tokens that Kafka accepts out of the
// box. The scope "expired" gets one that it rejects.
func startTokenEndpoint(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		id, secret, _ := r.BasicAuth()
		if secret != password {
			http.Error(w, `{"error":"invalid_client"}`, http.StatusUnauthorized)
			return
		}
		issued := time.Now().Add(-time.Minute)
		if r.FormValue("scope") == "expired" {
			issued = issued.Add(-24 * time.Hour)
		}
		encode := base64.RawURLEncoding.EncodeToString
		claims := fmt.Appendf(nil, `{"sub":%q,"iat":%d,"exp":%d}`, id, issued.Unix(), issued.Add(time.Hour).Unix())
		fmt.Fprintf(w, `{"access_token":"%s.%s.","expires_in":3000}`, encode([]byte(`{"alg":"none"}`)), encode(claims))
	}))
	t.Cleanup(server.Close)
	return server.URL
}
