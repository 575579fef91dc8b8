package config

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func TestDefaults(t *testing.T) {
	c := Default()
	want := Writing{Acks: -1, CompressionType: "Snappy", DeliveryTimeout: 30 * time.Second, TransactionTimeout: time.Minute}
	if c.Writing != want || c.Timeout != 30*time.Second || c.MaxMemory != 1<<30 || c.MaxMessageBytes != 64<<20 || c.RowScanDepth != 1000 {
		t.Errorf("got %+v, %v, %v", c.Writing, c.Timeout, c.MaxMemory)
	}
	// By default a read joins nothing, commits nothing and does not wait.
	if !reflect.DeepEqual(c.Window, Window{}) || c.Group != (Group{AutoCommitInterval: 5 * time.Second}) || c.ValidateRead() != nil {
		t.Errorf("got %+v, %+v", c.Window, c.Group)
	}
	for _, p := range Properties() {
		if got, _ := c.Get(p.Name); got != p.Default || c.IsSet(p.Name) || p.Area == "" || p.Type == "" || !strings.HasSuffix(p.Description, ".") {
			t.Errorf("%+v starts as %q", p, got)
		}
	}
}

func TestEachPropertyHasAFieldOfItsOwn(t *testing.T) {
	samples := map[string]string{"boolean": "true", "integer": "7", "duration": "7", "size": "7", "list": "7", "position": "7", "text": "7"}
	for _, p := range Properties() {
		value := samples[p.Type]
		if p.choices != nil {
			value = p.choices[1]
		} else if p.Default == "true" {
			value = "false"
		} else if p.Name == "Columns" {
			value = "a TEXT"
		} else if strings.HasSuffix(strings.ToLower(p.Name), "url") {
			value = "http://host"
		}
		c := Default()
		if err := c.Set(p.Name, value, DSN); err != nil {
			t.Fatal(err)
		}
		for _, other := range Properties() {
			if changed := other.get(&c) != other.Default; changed != (other == p) {
				t.Errorf("after setting %s, %s is %q", p.Name, other.Name, other.get(&c))
			}
		}
	}
}

func TestValues(t *testing.T) {
	const refused = "refused"
	for _, test := range [][3]string{
		{"Timeout", "0.5", "0.5"}, {"Timeout", "500ms", "0.5"}, {"Timeout", " 2m ", "120"}, {"Timeout", "00:01:02.5", "62.5"},
		{"Timeout", "0", refused}, {"Timeout", "-1", refused}, {"Timeout", "1e3", refused}, {"Timeout", "forever", refused}, {"Timeout", "99999999999", refused},
		{"ReadDuration", "Forever", "forever"}, {"ReadDuration", "", refused},
		{"Partitions", "7, 2-4,0,3", "0,2-4,7"}, {"Partitions", "", ""},
		{"Partitions", "4-2", refused}, {"Partitions", "-1", refused}, {"Partitions", "0-2000000000", refused},
		{"StartFrom", "earliest", "Earliest"}, {"StartFrom", "42", "42"}, {"StartFrom", "-10", "-10"}, {"StartFrom", "soon", refused},
		{"StartFrom", "2026-01-02", "2026-01-02T00:00:00Z"}, {"StartFrom", "1960-01-01", "1970-01-01T00:00:00Z"},
		{"StartFrom", "2026-01-02 03:04:05.0001+02", "2026-01-02T01:04:05.001Z"},
		{"EndAt", "0", "0"}, {"EndAt", "", ""}, {"EndAt", "-1", refused}, {"EndAt", "Latest", refused},
		{"MaxMemory", "1024KiB", "1MiB"}, {"MaxMemory", "1.5 gb", "1500MB"}, {"MaxMemory", "17", "17"}, {"MaxMemory", "0", refused}, {"MaxMemory", "NaN", refused},
		{"MaxMessages", "-1", refused}, {"MaxMessages", "1.5", refused},
		{"IsolationLevel", "read_uncommitted", "ReadUncommitted"}, {"AuthScheme", "scram-sha-256", "SCRAM"},
		{"Acks", "-1", "All"}, {"Acks", "1", "1"}, {"Acks", "2", refused}, {"Acks", "-0", refused},
		{"CsvDelimiter", `\t`, "tab"}, {"CsvDelimiter", " ", " "}, {"CsvDelimiter", "§", "§"}, {"CsvDelimiter", "ab", refused}, {"CsvQuote", "\n", refused},
		{"AutoCommit", "ON", "true"}, {"AutoCommit", "maybe", refused}, {"Tables", "(", refused}, {"MessageKeyColumn", "", refused},
	} {
		c := Default()
		err := c.Set(test[0], test[1], DSN)
		got, _ := c.Get(test[0])
		if errors.Is(err, sqlerr.InvalidArgument) && reflect.DeepEqual(c, Default()) {
			got = refused
		}
		if got != test[2] {
			t.Errorf("%s=%q gave %q, %v; want %q", test[0], test[1], got, err, test[2])
		}
	}
}

func TestAStatementCannotNameAHostFileOrCredential(t *testing.T) {
	base := Default()
	c := base
	for _, p := range Properties() {
		fixed := p.Area == "Security" || p.Area == "Schemas" || p.Area == "Limits" && p.Name != "Executor" && p.Name != "Cache" ||
			p.Area == "Cluster" && p.Name != "ClientId" || p.Name == "TransactionTimeout"
		if err := c.Set(p.Name, p.Default, Statement); (err != nil) != fixed {
			t.Errorf("%s gave %v", p.Name, err)
		}
	}
	if base.IsSet("ClientId") || !c.IsSet("ClientId") {
		t.Error("a copy shares what was set")
	}
}

func TestImpliedSettings(t *testing.T) {
	for dsn, want := range map[string]string{
		"kafka://u:p@host": "Plain false",
		"OAuthClientId=a;OAuthClientSecret=b;OAuthAccessTokenURL=https://host": "OAuth false",
		"KerberosKeytabFile=a;User=b":                                          "Kerberos false",
		"AwsRoleArn=a":                                                         "AwsMskIam false",
		"SSLServerCert=ca.pem":                                                 "None true",
		"AuthScheme=SSLCertificate":                                            "SSLCertificate true",
	} {
		c := mustParse(t, dsn)
		if ssl, _ := c.Get("UseSSL"); c.AuthScheme+" "+ssl != want {
			t.Errorf("%s gave %s %s", dsn, c.AuthScheme, ssl)
		}
	}
}

func TestContradictions(t *testing.T) {
	for dsn, want := range map[string]string{
		"UseSSL=false;SSLServerCert=a":                 "UseSSL is false",
		"SSLClientKey=s3cret":                          "set SSLClientCert",
		"AuthScheme=SCRAM;User=a":                      "needs both User and Password",
		"AuthScheme=None;User=a;Password=s3cret":       "uses neither",
		"Password=s3cret":                              "set User",
		"OAuthClientId=a":                              "OAuthAccessTokenURL",
		"User=a;Password=b;OAuthClientSecret=s3cret":   "does not use the OAuth settings",
		"RegistryUser=a;RegistryToken=s3cret":          "both set",
		"AuthScheme=Kerberos;User=a;Password=s3cret":   "takes no Password",
		"KerberosKeytabFile=a;KerberosTicketCache=b":   "both set",
		"AuthScheme=None;KerberosKeytabFile=a":         "does not use the Kerberos settings",
		"KerberosKeytabFile=a;AwsProfile=b":            "does not use the AwsMskIam settings",
		"AuthScheme=AwsMskIam;AwsExternalId=a":         "set AwsRoleArn",
		"RegistryOAuthClientSecret=s3cret":             "RegistryOAuthAccessTokenURL",
		"RegistryOAuthClientId=a;RegistryUser=b":       "beside RegistryUser",
		"RegistryClientKey=s3cret":                     "set RegistryClientCert",
		"Acks=1;ProducerMode=Transactional":            "needs Acks=All",
		`CsvDelimiter='"'`:                             "same character",
		"StartFrom=10;EndAt=5":                         "EndAt (5) is before StartFrom (10)",
		"Singleton=true;Partitions=0":                  "Singleton",
		"GroupType=Share;StartFrom=Earliest":           "SeekOffset",
		"GroupType=Share;OffsetResetStrategy=Earliest": "OffsetResetStrategy has no meaning",
		"GroupType=Share;EndAt=5":                      "EndAt has no meaning",
		"GroupType=Share;Partitions=1":                 "Partitions has no meaning",
		"GroupType=Share;AutoCommit=true":              "Implicit",
	} {
		wantRefusal(t, dsn, want)
	}
	for _, dsn := range []string{"GroupType=Share", "Singleton=true"} {
		c := mustParse(t, dsn)
		if err := c.ValidateRead(); err == nil || !strings.Contains(err.Error(), "ConsumerGroupId") {
			t.Errorf("%s gave %v", dsn, err)
		}
	}
}
