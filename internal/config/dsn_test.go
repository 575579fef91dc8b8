package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func mustParse(t *testing.T, dsn string) Config {
	t.Helper()
	c, err := Parse(dsn)
	if err != nil {
		t.Fatalf("%s: %v", dsn, err)
	}
	return c
}

// wantRefusal also checks that the secret used throughout these tests stays hidden.
func wantRefusal(t *testing.T, dsn, want string) {
	t.Helper()
	_, err := Parse(dsn)
	if _, ours := errors.AsType[*sqlerr.Error](err); !ours || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cr") {
		t.Errorf("%s\n got %v\nwant %s", dsn, err, want)
	}
}

func TestBothForms(t *testing.T) {
	want := []Setting{{"User", "a b"}, {"Password", `p@;s"s/`}, {"BootstrapServers", "one:1,two"}, {"UseSSL", "true"}}
	for _, dsn := range []string{
		`User=a b;Password="p@;s""s/";BootstrapServers=one:1,two;UseSSL=true`,
		" user = a b ;; PASSWORD = 'p@;s\"s/' ;\n bootstrapservers=one:1,two;usessl=true;",
		`kafka://a%20b:p@;s"s%2F@one:1,two?usessl=true`,
		`KAFKA://a%20b:p%40%3Bs%22s/@one:1,two/?UseSSL=true&`,
	} {
		if got, err := ParseSettings(dsn); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s gave %q, %v", dsn, got, err)
		}
	}
}

func TestServers(t *testing.T) {
	got := mustParse(t, "BootstrapServers=a, SASL_SSL://b:9093,[::1]:1,::1,").BootstrapServers
	if want := []string{"a:9092", "b:9093", "[::1]:1", "[::1]:9092"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestLaterSettingWins(t *testing.T) {
	if c := mustParse(t, "Acks=0;Acks=1"); c.Acks != 1 || !c.IsSet("acks") || c.IsSet("Timeout") {
		t.Errorf("got %v", c)
	}
}

func TestMistakesAreNamedWithoutSecrets(t *testing.T) {
	for dsn, want := range map[string]string{
		"localhost:9092":                        "BootstrapServers=host:9092",
		"BootstrapServer=a":                     `did you mean "BootstrapServers"?`,
		"username=a":                            `did you mean "User"?`,
		"group.id=a":                            "ConsumerProperties",
		"Pasword=s3cret":                        `did you mean "Password"?`,
		"User=a;Password=x;s3cret":              "setting 3 of the DSN is not Name=Value",
		"User=a;Password=x;s3cret=y":            "quote a value",
		`User=a;Password="s3cret`:               "quotes of setting 2",
		`User=a;Password="s3"s3cret`:            "quotes of setting 2",
		"Timeout=5 Password=s3cret":             "Timeout must be seconds",
		"BootstrapServers=a:s3cret@b":           "must be host:port",
		"kafka://a:s3cret?x@host":               "list of hosts",
		"kafka://a:12?s3cret@host?UseSSL=true":  "unknown property",
		"kafka://a:s3cret%zz@host":              "user or password",
		"kafka://host?s3cret":                   "query",
		"postgres://a:s3cret@host?sslmode=none": "unknown property",
		"RegistryUrl=ftp://a:s3cret@host":       "http://",
		"BootstrapServers=a:99999":              `not "a:99999"`,
		"SerializationFormat=YAML":              "Auto, JSON, CSV",
		"SSLServerCert=*":                       "cannot be turned off",
	} {
		wantRefusal(t, dsn, want)
	}
}

func TestSecretsAreNeverPrinted(t *testing.T) {
	c := mustParse(t, `User=u;Password=s3cret;SSLClientCert=c;SSLClientKey=s3cret;RegistryUrl=https://r:s3cret@host/x;`+
		`ConsumerProperties="ssl.key.password=s3cret"`)
	if c.RegistryURL != "https://host/x" || c.RegistryUser != "r" || c.RegistryPassword != "s3cret" {
		t.Errorf("the registry's login was not taken from its address: %q", c.RegistryURL)
	}
	shown := fmt.Sprintf("%v %+v %#v %s", c, &c, c, &c)
	for _, p := range Properties() {
		value, _ := c.Get(p.Name)
		shown += value
	}
	if strings.Contains(shown, "s3cret") || !strings.Contains(shown, "User=u;Password=*****") {
		t.Error(shown)
	}
}

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		`User=a;password = "x;""y";Timeout=1`:             `User=a;password = *****;Timeout=1`,
		`OAuthClientSecret=a b;RegistryToken='c`:          `OAuthClientSecret=*****;RegistryToken=*****`,
		`kafka://a:b;@c@host:1?UseSSL=true`:               `kafka://a:*****@host:1?UseSSL=true`,
		`kafka://host?Password=a&b`:                       `kafka://host?Password=*****`,
		`RegistryClientKey=a;RegistryOAuthClientSecret=b`: `RegistryClientKey=*****;RegistryOAuthClientSecret=*****`,
		`SET Password TO 'it''s';`:                        `SET Password TO *****;`,
		`SELECT 1 WITH (Password = 'a', Acks = 1)`:        `SELECT 1 WITH (Password = *****, Acks = 1)`,
		`ProducerProperties="sasl.jaas.config=x;"`:        `ProducerProperties=*****`,
		"a -----BEGIN PRIVATE KEY-----\nb":                "a *****",
		`SELECT token FROM t WHERE u = 'http://a/'`:       `SELECT token FROM t WHERE u = 'http://a/'`,
	} {
		if got := Redact(text); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

// FuzzDSN checks that what is accepted means the same when written out again,
// and that any password survives quoting and is masked.
func FuzzDSN(f *testing.F) {
	for _, seed := range []string{
		`BootstrapServers=a:1,[::1];User=u;Password="p;""";ReadDuration=forever;Partitions=0,2-4;MaxMemory=1.5GB`,
		`kafka://u:p%40@a:1,b/?StartFrom=2026-01-02T03:04:05.0061Z&EndAt=7&CsvDelimiter=tab&Timeout=1m0.0005s`,
		`ConsumerProperties='sasl.jaas.config=x.PlainLoginModule required username="u" password="p";,group.id=g'`,
		`GroupType=share;StartFrom=-5;Acks=-1;Tables=a|b;RegistryUrl=http://a:b@c`,
		"\f", ">",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quoted := "Password=" + quote(text)
		if got, err := ParseSettings(quoted); err != nil || got[0].Value != text {
			t.Fatalf("%s gave %q, %v", quoted, got, err)
		}
		if got := Redact(quoted + ";User=u"); !strings.HasPrefix(got, "Password="+Mask) || len(got) > len("Password=*****;User=u") {
			t.Fatalf("%s was redacted to %s", quoted, got)
		}

		settings, err := ParseSettings(text)
		if _, ours := errors.AsType[*sqlerr.Error](err); err != nil && !ours {
			t.Fatalf("a foreign error: %v", err)
		}
		for _, s := range settings {
			p, _ := Lookup(s.Name)
			first, second := Default(), Default()
			if err := errors.Join(first.Set(s.Name, s.Value, DSN), second.Set(s.Name, p.get(&first), DSN)); err != nil || !reflect.DeepEqual(first, second) {
				t.Fatalf("%s=%q changed when set as %q: %v", s.Name, s.Value, p.get(&first), err)
			}
		}
		// The fuzzer must not pick files to open.
		_, _ = Build(slices.DeleteFunc(settings, func(s Setting) bool { return s.Name == "ConfigFile" }))
	})
}
