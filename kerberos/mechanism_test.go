package kerberos

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/login"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func keytabOf(t *testing.T, realm string, names ...string) string {
	keys := keytab.New()
	for _, name := range names {
		kafkatest.WantNoError(t, keys.AddEntry(name, realm, "s3cret", time.Now(), 1, etypeID.AES256_CTS_HMAC_SHA1_96))
	}
	data, err := keys.Marshal()
	kafkatest.WantNoError(t, err)
	return string(data)
}

// The logins that need a KDC are tested in interop/security.
func TestMistakesThatNeedNoKDC(t *testing.T) {
	kdc := fmt.Sprint("127.0.0.1:", testkit.FreePort(t))
	conf := testkit.File(t, "[libdefaults]\ndefault_realm=CORP\ndns_lookup_kdc=false\nudp_preference_limit=1\n[realms]\nCORP = {\nkdc="+kdc+"\n}")
	keys := keytabOf(t, "CORP", "a", "b/host")
	both := "KerberosKeytabFile=" + testkit.File(t, keys)
	for _, test := range []struct {
		dsn     string
		kind    error
		mayPass bool
		words   []string
	}{
		{both, sqlerr.Authentication, false, []string{"is for a@CORP, b/host@CORP", "set User"}},
		{both + ";User=b", sqlerr.Authentication, false, []string{"not for b@CORP"}},
		{both + ";User=b/host", sqlerr.Connection, true, []string{"no KDC answers", "b/host@CORP", kdc, conf}},
		{both + ".missing", sqlerr.Authentication, true, []string{"cannot read KerberosKeytabFile"}},
		{"KerberosKeytabFile=" + testkit.File(t, keytabOf(t, "OTHER", "a")), sqlerr.Connection, false, []string{"no KDC is known", "a@OTHER", "[realms]"}},
		{"KerberosKeytabFile=" + testkit.File(t, keys[:len(keys)-5]), sqlerr.File, true, []string{"is not a keytab"}},
		{"KerberosTicketCache=" + conf + ".missing", sqlerr.Authentication, true, []string{"cannot read the Kerberos ticket cache", "run kinit"}},
		{"KerberosTicketCache=" + testkit.File(t, keys), sqlerr.Authentication, true, []string{"not a Kerberos ticket cache"}},
		{"KerberosTicketCache=" + testkit.File(t, "\x05\x04\x00\x0c\x00"), sqlerr.Authentication, true, []string{"not a Kerberos ticket cache"}},
		{"KerberosTicketCache=" + testkit.File(t, ""), sqlerr.Authentication, true, []string{"run kinit"}},
	} {
		cfg, err := config.Parse("KerberosConfigFile=" + conf + ";" + test.dsn)
		kafkatest.WantNoError(t, err)
		m, err := login.Mechanism(t.Context(), &cfg, nil)
		kafkatest.WantNoError(t, err)
		_, _, err = m.Authenticate(t.Context(), "127.0.0.1:9092")
		failure, ok := errors.AsType[*login.Failure](err)
		if !ok || failure.MayPass != test.mayPass || strings.Contains(failure.Explained.Error(), "\x00") {
			t.Fatalf("%s gave %#v: %q", test.dsn, err, err)
		}
		kafkatest.WantKind(t, failure.Explained, test.kind, test.words...)
	}
}

func TestAMissingFileIsWaitedForOnlyAMoment(t *testing.T) {
	empty := testkit.File(t, "")
	for _, dsn := range []string{"KerberosTicketCache=" + empty + ".missing", "KerberosTicketCache=" + empty, "KerberosKeytabFile=" + empty} {
		synctest.Test(t, func(t *testing.T) {
			cfg, err := config.Parse("KerberosConfigFile=" + testkit.File(t, "[libdefaults]\ndns_lookup_kdc=false") + ";" + dsn)
			kafkatest.WantNoError(t, err)
			m, err := login.Mechanism(t.Context(), &cfg, nil)
			kafkatest.WantNoError(t, err)
			for _, mayPass := range []bool{true, false} {
				_, _, err = m.Authenticate(t.Context(), "127.0.0.1:9092")
				if failure, ok := errors.AsType[*login.Failure](err); !ok || failure.MayPass != mayPass {
					t.Errorf("%s gave %#v", dsn, err)
				}
				time.Sleep(timeToReplace)
			}
		})
	}
}
