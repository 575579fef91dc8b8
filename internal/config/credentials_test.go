package config

import (
	"os"
	"path/filepath"
	"testing"
)

func TestEveryKindOfCredentialIsNoticed(t *testing.T) {
	file := filepath.Join(t.TempDir(), "client.properties")
	login := "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\n" +
		`sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username="a" password="b";`
	if err := os.WriteFile(file, []byte(login), 0o600); err != nil {
		t.Fatal(err)
	}
	for dsn, want := range map[string]bool{
		"BootstrapServers=localhost":                    false,
		"SSLServerCert=ca.pem;RegistryUrl=https://host": false,
		"ConsumerProperties='session.timeout.ms=10000'": false,
		"User=a;Password=b":                             true,
		"kafka://a:b@localhost?AuthScheme=SCRAM":        true,
		"AuthScheme=Kerberos":                           true,
		"AwsProfile=a":                                  true,
		"RegistryClientCert=me.pem":                     true,
		"RegistryOAuthClientId=a;RegistryOAuthClientSecret=b;RegistryOAuthAccessTokenURL=https://host": true,
		"SSLClientCert=me.pem":                                                 true,
		"RegistryUrl=https://a:b@host":                                         true,
		"RegistryUrl=https://host;RegistryUser=a":                              true,
		"RegistryUrl=https://host;RegistryToken=a":                             true,
		"ConfigFile='" + file + "'":                                            true,
		"OAuthClientId=a;OAuthClientSecret=b;OAuthAccessTokenURL=https://host": true,
	} {
		settings, err := ParseSettings(dsn)
		if err != nil {
			t.Fatal(err)
		}
		cfg, err := Build(settings)
		if err != nil || cfg.HasCredentials() != want {
			t.Errorf("%s: got %v, %v", dsn, cfg.HasCredentials(), err)
		}
	}
}
