package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// loginNames are Kafka's names for the login at the brokers.
var loginNames = map[string]translation{
	"security.protocol": func(j *javaClient, value string) error {
		if !slices.Contains([]string{"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}, strings.ToUpper(value)) {
			return errors.New("it must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")
		}
		j.c.needsLogin = !j.without("SASL")
		return j.set("UseSSL", strconv.FormatBool(!j.without("SSL")))
	},
	"sasl.mechanism":   under("SASL", mechanism),
	"sasl.mechanisms":  under("SASL", mechanism),
	"sasl.jaas.config": under("SASL", (*javaClient).jaas),
	"sasl.username":    under("SASL", as("User")),
	"sasl.password":    under("SASL", as("Password")),

	"sasl.oauthbearer.token.endpoint.url":               under("SASL", as("OAuthAccessTokenURL")),
	"sasl.oauthbearer.client.credentials.client.id":     under("SASL", as("OAuthClientId")),
	"sasl.oauthbearer.client.credentials.client.secret": under("SASL", as("OAuthClientSecret")),
	"sasl.oauthbearer.client.id":                        under("SASL", as("OAuthClientId")),
	"sasl.oauthbearer.client.secret":                    under("SASL", as("OAuthClientSecret")),
	"sasl.oauthbearer.scope":                            under("SASL", as("Scope")),
	"sasl.oauthbearer.method":                           only("oidc", errors.New("only oidc is supported")),

	"sasl.login.callback.handler.class":  handler("OAuthBearerLoginCallbackHandler", "JaasClientOauthLoginCallbackHandler", iamTokenHandler),
	"sasl.client.callback.handler.class": handler("IAMClientCallbackHandler", iamTokenHandler),

	"sasl.kerberos.service.name": underKerberos(as("KerberosServiceName")),
	"sasl.kerberos.keytab":       underKerberos(as("KerberosKeytabFile")),
	"sasl.kerberos.kinit.cmd":    underKerberos(kinitCommand),
	"sasl.kerberos.principal": underKerberos(func(j *javaClient, value string) error {
		return cmp.Or(j.set("AuthScheme", AuthKerberos), j.set("User", value))
	}),
}

// iamTokenHandler marks OAUTHBEARER as another spelling of MSK's IAM login. The
// brokers offer both mechanisms on one port, for the same identities.
const iamTokenHandler = "IAMOAuthBearerLoginCallbackHandler"

func under(layer string, apply translation) translation {
	return func(j *javaClient, value string) error {
		if j.without(layer) {
			return errUnused
		}
		return apply(j, value)
	}
}

// underKerberos is for the settings that Kafka's clients read only for GSSAPI.
func underKerberos(apply translation) translation {
	return under("SASL", func(j *javaClient, value string) error {
		if value == "" || j.mechanism() != "" && j.mechanism() != "GSSAPI" {
			return errUnused
		}
		return apply(j, value)
	})
}

// mechanism returns the SASL mechanism that the source names, or "".
func (j *javaClient) mechanism() string {
	name := strings.ToUpper(cmp.Or(j.values["sasl.mechanism"], j.values["sasl.mechanisms"]))
	if name == "OAUTHBEARER" && j.hasIAMTokenHandler() {
		return "AWS_MSK_IAM"
	}
	return name
}

func (j *javaClient) hasIAMTokenHandler() bool {
	return className(j.values["sasl.login.callback.handler.class"]) == iamTokenHandler ||
		className(j.values["sasl.client.callback.handler.class"]) == iamTokenHandler
}

func mechanism(j *javaClient, value string) error {
	known := []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "GSSAPI", "AWS_MSK_IAM"}
	if !slices.Contains(known, strings.ToUpper(value)) {
		return fmt.Errorf("%.40q is not one of %s; a program can pass any other in Config.SASL", value, strings.Join(known, ", "))
	}
	return j.set("AuthScheme", j.mechanism())
}

// className leaves out the package, which differs between releases and shaded jars.
func className(full string) string { return full[strings.LastIndexByte(full, '.')+1:] }

// handler accepts the callback handlers whose work is built in.
func handler(known ...string) translation {
	return func(j *javaClient, value string) error {
		switch name := className(value); {
		case value == "":
			return nil
		case !slices.Contains(known, name):
			return errors.New(noClasses)
		case strings.HasPrefix(name, "IAM") && !j.without("SASL"):
			return j.requireMechanism("AWS_MSK_IAM")
		}
		return nil
	}
}

// requireMechanism is for a class that works with one mechanism only.
func (j *javaClient) requireMechanism(name string) error {
	if given := j.mechanism(); given != "" && given != name {
		return fmt.Errorf("it is for sasl.mechanism=%s, and the mechanism is %.40s", name, given)
	}
	return j.set("AuthScheme", name)
}

// plainKinit matches the path of kinit, as Java takes it, and librdkafka's commands
// that only pass the configured keytab and principal to it.
var plainKinit = regexp.MustCompile(`^\S*kinit$|^(?:\S*kinit(?: +(?:-[RSVkt]+|"?%\{[\w.]+\}(?:/%\{[\w.]+\})?"?))* +"?%\{sasl\.kerberos\.principal\}"?(?: *\|\| *|$))+$`)

func kinitCommand(_ *javaClient, value string) error {
	if plainKinit.MatchString(value) {
		return errUnused
	}
	return errors.New("no command is run; set sasl.kerberos.keytab and sasl.kerberos.principal, or run kinit yourself")
}
