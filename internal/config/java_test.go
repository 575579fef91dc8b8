package config

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func configFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "client.properties")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return "ConfigFile=" + path + ";"
}

func wantValues(t *testing.T, c Config, want map[string]string) {
	t.Helper()
	for name, value := range want {
		if p, _ := Lookup(name); p.get(&c) != value {
			t.Errorf("%s is %q, want %q", name, p.get(&c), value)
		}
	}
}

const hosted = `# Connection
bootstrap.servers=broker.example:9092
security.protocol=SASL_SSL
sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \
    username='KEY' password='s3cret+/=;${x}';
sasl.mechanism = PLAIN
client.dns.lookup=use_all_dns_ips
session.timeout.ms: 45000
acks=all
! Registry
schema.registry.url=https\://registry.example
basic.auth.credentials.source=USER_INFO
basic.auth.user.info=SR:s3:cret
client.id=reports `

func TestFileOfAHostedService(t *testing.T) {
	for _, text := range []string{hosted, "\ufeff" + strings.ReplaceAll(hosted, "\n", "\r\n")} {
		c := mustParse(t, configFile(t, text))
		wantValues(t, c, map[string]string{
			"BootstrapServers": "broker.example:9092", "UseSSL": "true", "AuthScheme": "Plain", "User": "KEY", "Password": "s3cret+/=;${x}",
			"RegistryUrl": "https://registry.example", "RegistryUser": "SR", "RegistryPassword": "s3:cret", "ClientId": "reports",
		})
		if notices := c.Notices(); c.SessionTimeout != 45*time.Second || len(notices) != 1 || !strings.HasSuffix(notices[0], ": client.dns.lookup") {
			t.Errorf("got %v and %q", c.SessionTimeout, notices)
		}
	}
}

func TestDSNOverridesTheFile(t *testing.T) {
	c := mustParse(t, "ClientId=mine;"+configFile(t, hosted)+"ProducerProperties=acks=1")
	wantValues(t, c, map[string]string{"ClientId": "mine", "Acks": "1", "User": "KEY"})
}

func TestOtherLogins(t *testing.T) {
	c := mustParse(t, configFile(t, `security.protocol=SASL_SSL
		sasl.mechanism=OAUTHBEARER
		sasl.oauthbearer.token.endpoint.url=https://login.example/token
		sasl.login.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler
		sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required clientId="app" clientSecret="a\\"b" scope="x y" extension_pool=p1;
		schema.registry.url=https://{{ SR_ENDPOINT }}
		basic.auth.user.info={{ SR_API_KEY }}:{{ SR_API_SECRET }}`))
	wantValues(t, c, map[string]string{"AuthScheme": "OAuth", "OAuthClientId": "app", "OAuthClientSecret": `a"b`, "Scope": "x y", "RegistryUrl": ""})
	if !maps.Equal(c.OAuth.Extensions, map[string]string{"pool": "p1"}) {
		t.Errorf("got extensions %v", c.OAuth.Extensions)
	}
	c = mustParse(t, configFile(t, "security.protocol=sasl_plaintext\nsasl.mechanisms=SCRAM-SHA-512\nsasl.username=u\nsasl.password=p"))
	wantValues(t, c, map[string]string{"AuthScheme": "SCRAM-SHA-512", "User": "u", "UseSSL": "false"})
	// As in Java, the protocol decides which layers are used.
	c = mustParse(t, configFile(t, "security.protocol=PLAINTEXT\nsasl.mechanism=GSSAPI\nssl.truststore.location=a"))
	wantValues(t, c, map[string]string{"AuthScheme": "None", "SSLServerCert": ""})
}

func TestLists(t *testing.T) {
	c := mustParse(t, `ConsumerProperties='bootstrap.servers=a:1,b:2,group.id=g; auto.offset.reset=latest;`+
		`sasl.jaas.config=x.ScramLoginModule required username="u" password="p;q=r";;isolation.level=read_uncommitted;';`+
		`ProducerProperties="compression.type=zstd;linger.ms=5;delivery.timeout.ms=1500"`)
	wantValues(t, c, map[string]string{
		"BootstrapServers": "a:1,b:2", "ConsumerGroupId": "g", "OffsetResetStrategy": "Latest", "IsolationLevel": "ReadUncommitted",
		"AuthScheme": "SCRAM", "Password": "p;q=r", "CompressionType": "Zstd", "DeliveryTimeout": "1.5",
	})
	if notices := c.Notices(); len(notices) != 1 || !strings.Contains(notices[0], "linger.ms") || !c.IsSet("IsolationLevel") {
		t.Errorf("got notices %q", notices)
	}
}

func TestRefusedKafkaSettings(t *testing.T) {
	for text, want := range map[string]string{
		"sesion.timeout.ms=1":                            `did you mean "session.timeout.ms"?`,
		"session.timeout.ms=soon":                        "session.timeout.ms in ConfigFile: it must be a number",
		"sasl.password=\ns3cret":                         "unknown setting after sasl.password",
		"sasl.jaas.config=x.LdapLoginModule s3cret":      "login module",
		`sasl.jaas.config=PlainLoginModule s3cret="a"`:   "only the options",
		"sasl.mechanism=NTLM":                            "Config.SASL",
		"basic.auth.user.info=s3cret":                    "user:password",
		"auto.offset.reset=none":                         "Earliest or Latest",
		"interceptor.classes=a.B":                        "Java classes",
		"partitioner.class=a.B":                          "_partition",
		"group.instance.id=a":                            "static membership",
		"enable.ssl.certificate.verification=false":      "cannot be turned off",
		"ssl.enabled.protocols=TLSv1.3":                  "Config.TLS",
		"enable.idempotence=true\nacks=1":                "needs Acks=All",
		"session.timeout.ms=5\nheartbeat.interval.ms=10": "not below",
		"a=\\uZZZZ s3cret":                               "not a Java properties file",
		strings.Repeat("#", maxFileBytes+1):              "larger than 1 MiB",
	} {
		wantRefusal(t, configFile(t, text), want)
	}
	wantRefusal(t, "ConfigFile="+filepath.Join(t.TempDir(), "none"), "cannot read ConfigFile")
	wantRefusal(t, "ConsumerProperties=s3cret", "not a list")
	wantRefusal(t, "Acks=All;ProducerProperties=acks=0", "contradicts Acks")
	wantRefusal(t, "ProducerProperties=acks=1;linger.ms=5", "ProducerProperties")
}

func TestLatin1MayStandOnlyInAComment(t *testing.T) {
	wantValues(t, mustParse(t, configFile(t, "# caf\xe9\nclient.id=caf\\u00e9")), map[string]string{"ClientId": "café"})
	if _, err := Parse(configFile(t, "client.id=caf\xe9")); err == nil || !strings.Contains(err.Error(), "not UTF-8") {
		t.Errorf("a value in Latin-1 gives %v", err)
	}
}
