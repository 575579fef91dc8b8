package kerberos

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/login"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// lastCause matches the layers that gokrb5 puts before what went wrong.
var lastCause = regexp.MustCompile(`^.*(?:_Error\]?:? |KRB Error: |via (?:TCP|UDP): |and then (?:TCP|UDP) \(|error sending to a KDC: |error sneding to |error setting dial timeout on connection to \S+ )`)

// explain words a failure to get principal a ticket for service, or its first ticket
// if service is "". gokrb5 keeps the KDC's codes only in its text.
func (m *mechanism) explain(err error, principal, service string) *login.Failure {
	text := err.Error()
	says := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
	}
	refused := func(problem *sqlerr.Error, hint string) *login.Failure {
		return &login.Failure{Explained: problem.WithHint("%s", hint)}
	}
	bad, cause := sqlerr.Authentication.New, lastCause.ReplaceAllString(text, "")
	if !strings.Contains(cause, "(") {
		cause = strings.TrimSuffix(cause, ")")
	}
	switch {
	case says("KDC_ERR_C_PRINCIPAL_UNKNOWN"):
		return refused(bad("the KDC does not know the principal %s", principal), "check User and its realm")
	case says("KDC_ERR_S_PRINCIPAL_UNKNOWN") && service != "":
		return refused(bad("the KDC does not know the broker's principal %s", service),
			"check KerberosServiceName, name the broker as its principal does, and check [domain_realm] in "+m.conf.name)
	case says("KDC_ERR_CLIENT_REVOKED", "KDC_ERR_NAME_EXP", "KDC_ERR_KEY_EXPIRED"):
		return refused(bad("the principal %s is locked or has expired: %s", principal, cause), "ask the realm's administrator")
	case says("KRB_AP_ERR_SKEW", "clock skew"):
		return refused(bad("this machine's clock is too far from the KDC's"), "set the clock")
	case says("KDC_ERR_PREAUTH_FAILED", "Decrypting_Error", "not found in keytab") && service == "":
		return refused(bad("the keys of %s in %s are not those that the KDC has", principal, m.path), "get a new keytab")
	case says("KRB_AP_ERR_TKT_EXPIRED", "no valid existing session"):
		if m.isKeytab { // the next attempt gets a new one
			return &login.Failure{Explained: bad("the Kerberos ticket of %s expired before its use", principal).WithHint("check this machine's clock"), MayPass: true}
		}
		return refused(bad("the Kerberos ticket of %s in %s has expired", principal, m.path), m.howToLogIn())
	case says("no KDCs defined", "any defined KDCs", "no KDC SRV records", "lookup _kerberos."):
		problem := sqlerr.Connection.New("no KDC is known for the Kerberos login of %s: %s", principal, cause)
		problem.Hint = "list the realm's kdc under [realms] in " + m.conf.name + ", or set KerberosConfigFile"
		return &login.Failure{Explained: problem, MayPass: m.client != nil} // DNS may fail for a moment
	case says("Networking_Error", "KDC_ERR_SVC_UNAVAILABLE"):
		problem := sqlerr.Connection.New("no KDC answers for the Kerberos login of %s: %s", principal, cause)
		return &login.Failure{Explained: problem.WithHint("check the realm's kdc in %s, and that it is running", m.conf.name), MayPass: true}
	}
	return refused(bad("the Kerberos login of %s failed: %s", principal, cause), "see whether kinit and kvno work with the same files")
}
