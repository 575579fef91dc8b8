package kerberos

import (
	"cmp"
	"os"
	"os/user"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/kafkasql/kafkasql/internal/login"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// storeType matches the start of a name such as KCM:1000, but not a drive's letter.
var storeType = regexp.MustCompile(`^[A-Z]{2,}:`)

// cachePath finds the file that kinit writes, unless given names one.
func cachePath(given string, conf *krb5Conf) (string, error) {
	name, source := given, "KerberosTicketCache"
	if name == "" {
		name, source = os.Getenv("KRB5CCNAME"), "KRB5CCNAME"
	}
	if name == "" {
		name, source = expand(cmp.Or(conf.defaults["default_ccache_name"], "/tmp/krb5cc_%{uid}")), "default_ccache_name in "+conf.name
	}
	if kind := storeType.FindString(name); kind != "" && kind != "FILE:" {
		return "", sqlerr.Unsupported.New("%s names a ticket cache of the type %s, and only a file can be read", source, kind).
			WithHint("run export KRB5CCNAME=FILE:/tmp/krb5cc_$(id -u) and then kinit, or set KerberosKeytabFile")
	}
	return strings.TrimPrefix(name, "FILE:"), nil
}

func expand(name string) string {
	username := ""
	if u, err := user.Current(); err == nil {
		username = u.Username
	}
	uid, euid := strconv.Itoa(os.Getuid()), strconv.Itoa(os.Geteuid())
	return strings.NewReplacer("%{uid}", uid, "%{USERID}", uid, "%{euid}", euid, "%{username}", username, "%{TEMP}", os.TempDir()).Replace(name)
}

// fromCache reads the tickets that kinit wrote, and tells when they end.
func (m *mechanism) fromCache(data []byte) (*credentials.CCache, time.Time, error) {
	cache := new(credentials.CCache)
	// kinit writes format 3 or 4. A keytab starts as the older ones do.
	isCache := len(data) > 1 && data[1] >= 3 && parseSafely(cache.Unmarshal, data) == nil
	realm := cache.GetClientRealm()
	ticket, found := cache.GetEntry(types.NewPrincipalName(nametype.KRB_NT_SRV_INST, "krbtgt/"+realm))
	if !isCache || !found {
		problem := sqlerr.Authentication.New("%s is not a Kerberos ticket cache, or has no ticket-granting ticket", m.path).WithHint("%s", m.howToLogIn())
		return nil, time.Time{}, m.unusable(problem)
	}
	principal, err := m.choose([]string{principalOf(cache)})
	if err != nil {
		return nil, time.Time{}, err
	}
	if !time.Now().Before(ticket.EndTime) {
		problem := sqlerr.Authentication.New("the Kerberos ticket of %s in %s expired at %s", principal, m.path, ticket.EndTime.Format("2006-01-02 15:04:05 MST"))
		return nil, time.Time{}, &login.Failure{Explained: problem.WithHint("%s", m.howToLogIn())}
	}
	ticket.RenewTill = time.Time{} // renewing is kinit's job, and the library gives up a good ticket if it fails
	return cache, ticket.EndTime, nil
}

func principalOf(cache *credentials.CCache) string {
	return cache.GetClientPrincipalName().PrincipalNameString() + "@" + cache.GetClientRealm()
}

func (m *mechanism) howToLogIn() string {
	return "run kinit -c FILE:" + m.path + ", or set KerberosKeytabFile"
}
