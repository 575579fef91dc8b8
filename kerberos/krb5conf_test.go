package kerberos

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kafkasql/kafkasql/internal/kafka/kafkatest"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/testkit"
)

// likeRedHat has the settings that Red Hat ships, with the realm left to an included file.
const likeRedHat = `# A comment.
includedir %s/

[logging]
    default = FILE:/var/log/krb5libs.log

[libdefaults]
    dns_lookup_realm = false
    ticket_lifetime = 24h
    rdns = false
    pkinit_anchors = FILE:/etc/pki/tls/certs/ca-bundle.crt
    spake_preauth_groups = edwards25519
    dns_canonicalize_hostname = fallback
    qualify_shortname = ""
    default_realm = LATER.EXAMPLE
    default_ccache_name = KEYRING:persistent:%%{uid}

[realms]
# EXAMPLE.COM = {
#     kdc = kerberos.example.com
# }

[domain_realm]
`

// likeDebian has the forms that Debian ships, and those that administrators add.
const likeDebian = `[libdefaults]
	default_realm = CORP.EXAMPLE
	kdc_timesync = 1
	fcc-mit-ticketflags = true
	v4_name_convert = {
		host = {
			rcmd = host
		}
	}
	udp_preference_limit = 0
	dns_lookup_kdc = no

[realms]
	CORP.EXAMPLE = {
		kdc = kdc1.corp.example
		auth_to_local_names = {
			kdc = someone
		}
		auth_to_local = RULE:[2:$1@$0](.*@CORP\.EXAMPLE){1}s/@.*//
		kdc = [::1]
	}
	DATA.EXAMPLE =
	{
		kdc = kdc.data.example:750 # the old port
	}

[domain_realm]
	Data.Example = DATA.EXAMPLE
`

func TestTheFilesThatSystemsShip(t *testing.T) {
	dir := t.TempDir()
	testkit.Rewrite(t, filepath.Join(dir, "corp.conf"), likeDebian)
	testkit.Rewrite(t, filepath.Join(dir, "a.conf.bak"), "[libdefaults]\ndefault_realm = OLD.EXAMPLE")
	testkit.Rewrite(t, filepath.Join(dir, "kcm_default_ccache"), "[libdefaults]\r\ndefault_ccache_name = KCM:\r\n")
	t.Setenv("KRB5_CONFIG", filepath.Join(dir, "missing")+string(os.PathListSeparator)+testkit.File(t, fmt.Sprintf(likeRedHat, dir)))
	conf, err := loadKrb5Conf("")
	kafkatest.WantNoError(t, err)

	got := conf.forLibrary()
	if d := got.LibDefaults; d.DefaultRealm != "CORP.EXAMPLE" || d.DNSLookupKDC || d.UDPPreferenceLimit != 1 || conf.defaults["default_ccache_name"] != "KCM:" {
		t.Errorf("got %v", conf.defaults)
	}
	if !slices.Equal(conf.kdcs["CORP.EXAMPLE"], []string{"kdc1.corp.example:88", "[::1]:88"}) || !slices.Equal(conf.kdcs["DATA.EXAMPLE"], []string{"kdc.data.example:750"}) {
		t.Errorf("got %v", conf.kdcs)
	}
	if realm := got.ResolveRealm("kafka1.data.example"); realm != "DATA.EXAMPLE" {
		t.Errorf("the broker is in the realm %q", realm)
	}
}

func TestUnreadableConfiguration(t *testing.T) {
	loop := testkit.File(t, "")
	testkit.Rewrite(t, loop, "include "+loop)
	for path, want := range map[string]string{
		loop: "includes itself", loop + ".missing": "cannot read the Kerberos configuration", testkit.File(t, "includedir "+loop+".d"): "cannot read an includedir",
	} {
		_, err := loadKrb5Conf(path)
		kafkatest.WantKind(t, err, sqlerr.File, want)
	}
}

func TestWhereTheTicketCacheIs(t *testing.T) {
	for _, test := range []struct{ given, variable, configured, want, wantError string }{
		{given: "FILE:/a", variable: "KCM:", want: "/a"},
		{given: `C:\a`, want: `C:\a`},
		{variable: "/b", configured: "KCM:", want: "/b"},
		{configured: "FILE:/run/%{euid}/c", want: fmt.Sprintf("/run/%d/c", os.Geteuid())},
		{want: fmt.Sprint("/tmp/krb5cc_", os.Getuid())},
		{variable: "KCM:1000", wantError: "KRB5CCNAME names a ticket cache of the type KCM:"},
		{configured: "KEYRING:persistent:%{uid}", wantError: "default_ccache_name in krb5.conf names a ticket cache of the type KEYRING:"},
	} {
		t.Setenv("KRB5CCNAME", test.variable)
		got, err := cachePath(test.given, &krb5Conf{name: "krb5.conf", defaults: map[string]string{"default_ccache_name": test.configured}})
		if test.wantError != "" {
			kafkatest.WantKind(t, err, sqlerr.Unsupported, test.wantError, "export KRB5CCNAME=FILE:")
		} else if got != test.want || err != nil {
			t.Errorf("%+v gave %q, %v", test, got, err)
		}
	}
}
