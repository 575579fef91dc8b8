package awsmskiam_test

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

const region = "eu-west-1"

// keysOf returns the only keys that the mock accepts for an access key's id.
func keysOf(id string) aws.Credentials {
	keys := aws.Credentials{AccessKeyID: id, SecretAccessKey: "s3cret/" + id}
	if strings.HasPrefix(id, "ROLE") {
		keys.SessionToken = "s3cret+token/="
	}
	return keys
}

// mock stands in for MSK and STS, on loopback.
type mock struct {
	broker, dsn         string
	credentials, config string // the paths of the SDK's two files

	mu       sync.Mutex
	last     string   // the access key of the last good login
	assumed  []string // the requests to STS
	roleLife time.Duration
}

// startMock also keeps the SDK from this machine's credentials, and from every other address.
func startMock(t *testing.T) *mock {
	m := &mock{credentials: testkit.File(t, ""), config: testkit.File(t, ""), roleLife: time.Hour}
	sts := httptest.NewServer(http.HandlerFunc(m.assumeRole))
	t.Cleanup(sts.Close)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_ENDPOINT_URL", sts.URL)
	t.Setenv("AWS_ENDPOINT_URL_STS", sts.URL) // the only one that counts for a web identity
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", m.credentials)
	t.Setenv("AWS_CONFIG_FILE", m.config)
	t.Setenv("AWS_REGION", region)

	ca := testkit.NewAuthority(t)
	certificate := ca.Issue(t, "broker", "127.0.0.1", mskHost).Certificate
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t"), kfake.TLS(&tls.Config{Certificates: []tls.Certificate{certificate}}))
	kafkatest.WantNoError(t, err)
	t.Cleanup(cluster.Close)
	cluster.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLHandshakeResponse)
		if request.(*kmsg.SASLHandshakeRequest).Mechanism != "AWS_MSK_IAM" {
			response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		}
		return response, nil, true
	})
	cluster.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		response.SASLAuthBytes = []byte(`{"version":"2020_10_22","request-id":"1"}`)
		if !m.accepts(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes) {
			response.ErrorCode = kerr.SaslAuthenticationFailed.Code
		}
		return response, nil, true
	})
	m.broker = cluster.ListenAddrs()[0]
	m.dsn = "AuthScheme=AwsMskIam;BootstrapServers=" + m.broker + ";SSLServerCert=" + ca.CertFile + ";"
	return m
}

// accepts signs the login again with the keys that it knows.
func (m *mock) accepts(payload []byte) bool {
	var got map[string]string
	if json.Unmarshal(payload, &got) != nil || got["version"] != "2020_10_22" || got["host"] != "127.0.0.1" && got["host"] != mskHost {
		return false
	}
	id, _, _ := strings.Cut(got["x-amz-credential"], "/")
	signedAt, _ := time.Parse("20060102T150405Z", got["x-amz-date"])
	request, _ := http.NewRequest(http.MethodGet, "kafka://"+got["host"]+"/?Action=kafka-cluster:Connect&X-Amz-Expires="+got["x-amz-expires"], nil)
	address, _, err := signer.NewSigner().PresignHTTP(context.Background(), keysOf(id), request, fmt.Sprintf("%x", sha256.Sum256(nil)), "kafka-cluster", region, signedAt)
	if err != nil || time.Since(signedAt).Abs() > 15*time.Minute {
		return false
	}
	_, query, _ := strings.Cut(address, "?")
	want, _ := url.ParseQuery(query)
	for name := range want {
		if got[strings.ToLower(name)] != want.Get(name) {
			return false
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.last = id
	return want.Has("X-Amz-Signature")
}

// assumeRole gives the keys ROLE1, ROLE2 and so on, for any role but "forbidden".
func (m *mock) assumeRole(w http.ResponseWriter, r *http.Request) {
	if r.FormValue("RoleArn") == "forbidden" {
		http.Error(w, `<ErrorResponse><Error><Code>AccessDenied</Code><Message>s3cret</Message></Error></ErrorResponse>`, http.StatusForbidden)
		return
	}
	_, caller, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	caller, _, _ = strings.Cut(caller, "/")
	m.mu.Lock()
	defer m.mu.Unlock()
	request := []string{caller + r.FormValue("WebIdentityToken"), r.FormValue("RoleArn"), r.FormValue("RoleSessionName"), r.FormValue("ExternalId")}
	m.assumed = append(m.assumed, strings.TrimSpace(strings.Join(request, " ")))
	keys := keysOf(fmt.Sprint("ROLE", len(m.assumed)))
	fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>`+
		`<SessionToken>%s</SessionToken><Expiration>%s</Expiration></Credentials></%[1]sResult></%[1]sResponse>`,
		r.FormValue("Action"), keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken, time.Now().Add(m.roleLife).UTC().Format(time.RFC3339))
}
