//go:build interop

package security_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kafkasql/kafkasql/internal/testkit"
)

const (
	realm           = "KAFKASQL.TEST"
	usersRealm      = "USERS.TEST" // which realm trusts
	brokerPrincipal = "kafka/127.0.0.1"
)

// kdc is MIT's KDC on loopback, for both realms. It knows nothing of the machine's own.
type kdc struct {
	conf, log string
	env       []string
}

const krb5Conf = `[libdefaults]
	default_realm = ` + realm + `
	dns_lookup_kdc = false
	dns_lookup_realm = false
	dns_canonicalize_hostname = false
	rdns = false
[domain_realm]
	127.0.0.1 = ` + realm + `
[logging]
	default = FILE:%[2]s/log
[kdcdefaults]
	kdc_listen = %[1]s
	kdc_tcp_listen = %[1]s
[realms]
`

const realmConf = `	%[3]s = {
		kdc = %[1]s
		database_name = %[2]s/%[3]s
		key_stash_file = %[2]s/%[3]s.stash
		default_principal_flags = +preauth
		max_renewable_life = 1d
	}
`

func startKDC(t *testing.T) *kdc {
	dir, address := t.TempDir(), fmt.Sprint("127.0.0.1:", testkit.FreePort(t))
	conf := testkit.File(t, fmt.Sprintf(krb5Conf, address, dir)+fmt.Sprintf(realmConf, address, dir, realm)+fmt.Sprintf(realmConf, address, dir, usersRealm))
	k := &kdc{conf, filepath.Join(dir, "log"), []string{"KRB5_CONFIG=" + conf, "KRB5_KDC_PROFILE=" + testkit.File(t, ""), "KRB5RCACHEDIR=" + dir}}
	t.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin")
	for _, name := range []string{realm, usersRealm} {
		run(t, k.env, "kdb5_util", "-r", name, "-P", password, "create", "-s")
		k.admin(t, name, "addprinc", "-pw", password, "krbtgt/"+realm+"@"+usersRealm)
	}
	server := exec.Command("krb5kdc", "-n", "-r", realm, "-r", usersRealm)
	server.Env = append(os.Environ(), k.env...)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	testkit.Eventually(t, "the KDC listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return k
}

func (k *kdc) admin(t *testing.T, realm string, args ...string) {
	t.Helper()
	run(t, k.env, "kadmin.local", append([]string{"-r", realm, "-p", "tests"}, args...)...)
}

// keytab adds a principal, with addprinc's options, and returns its keytab.
func (k *kdc) keytab(t *testing.T, principal string, options ...string) string {
	t.Helper()
	path, in := filepath.Join(t.TempDir(), "keytab"), realm
	if _, other, ok := strings.Cut(principal, "@"); ok {
		in = other
	}
	k.admin(t, in, append(append([]string{"addprinc", "-randkey"}, options...), principal)...)
	k.admin(t, in, "ktadd", "-k", path, "-norandkey", principal)
	return path
}

// kinit fills a ticket cache from a keytab.
func (k *kdc) kinit(t *testing.T, cache, keytab, principal string) {
	t.Helper()
	run(t, k.env, "kinit", "-c", "FILE:"+cache, "-k", "-t", keytab, principal)
}

// logged counts the requests of a principal for a service that had this outcome.
func (k *kdc) logged(t *testing.T, outcome, principal, service string) int {
	t.Helper()
	log, err := os.ReadFile(k.log)
	if err != nil {
		t.Fatal(err)
	}
	count := 0
	for line := range strings.Lines(string(log)) {
		if strings.Contains(line, outcome) && strings.Contains(line, " "+principal+"@"+realm+" for "+service) {
			count++
		}
	}
	return count
}
