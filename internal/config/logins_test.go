package config

import (
	"reflect"
	"strings"
	"testing"
)

const (
	saslSSL    = "security.protocol=SASL_SSL\n"
	krb5       = "\nsasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required "
	iam        = "\nsasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required "
	iamPrefix  = ".callback.handler.class=software.amazon.msk.auth.iam."
	iamAsJava  = saslSSL + "sasl.mechanism=AWS_MSK_IAM\nsasl.client" + iamPrefix + "IAMClientCallbackHandler" + iam
	iamByToken = saslSSL + "sasl.mechanism=OAUTHBEARER\nsasl.login" + iamPrefix + iamTokenHandler + "\nsasl.client" + iamPrefix + iamTokenHandler +
		"\nsasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
)

func TestKerberosFromAFile(t *testing.T) {
	for text, want := range map[string][4]string{ // the principal, keytab, ticket cache and service
		"sasl.mechanism=GSSAPI\nsasl.kerberos.service.name=kfk" + krb5 + "\\\n useKeyTab=true \\\n storeKey=true \\\n" +
			` keyTab="/etc/r.keytab" principal="r@CORP";`: {"r@CORP", "/etc/r.keytab", "", "kfk"},
		krb5 + `useTicketCache=true renewTicket=true serviceName="kfk";`:           {"", "", "", "kfk"},
		krb5 + `useTicketCache=TRUE ticketCache="/tmp/cc" principal=r;`:            {"r", "", "/tmp/cc", "kafka"},
		krb5 + `useKeyTab=false keyTab="k" useTicketCache=true;`:                   {"", "", "", "kafka"},
		krb5 + `useKeyTab=true keyTab="k" useTicketCache=true principal="r";`:      {"r", "k", "", "kafka"},
		krb5 + `useKeyTab=true keyTab="k" principal="r" /* principal="old" */;`:    {"r", "k", "", "kafka"},
		"sasl.kerberos.service.name=kafka\nsasl.kerberos.kinit.cmd=/usr/bin/kinit": {"", "", "", "kafka"},
		"sasl.mechanisms=GSSAPI\nsasl.kerberos.principal=r\nsasl.kerberos.keytab=k\n" +
			`sasl.kerberos.kinit.cmd=kinit -R -t "%{sasl.kerberos.keytab}" -k %{sasl.kerberos.principal} || kinit -t "%{sasl.kerberos.keytab}" -k %{sasl.kerberos.principal}`: {"r", "k", "", "kafka"},
		"sasl.kerberos.principal=r": {"r", "", "", "kafka"},
	} {
		c := mustParse(t, configFile(t, saslSSL+text))
		got := [4]string{c.User, c.Kerberos.Keytab, c.Kerberos.TicketCache, c.Kerberos.Service}
		if got != want || c.AuthScheme != AuthKerberos || c.KerberosByDefault {
			t.Errorf("%s\ngave %s with %q", text, c.AuthScheme, got)
		}
	}
}

func TestKerberosIsTheDefaultOfSASLOnly(t *testing.T) {
	if c := mustParse(t, configFile(t, saslSSL)); c.AuthScheme != AuthKerberos || !reflect.DeepEqual(c.Notices(), []string{DefaultLogin}) {
		t.Errorf("got %s, %q", c.AuthScheme, c.Notices())
	}
	for dsn, want := range map[string]string{
		configFile(t, saslSSL) + "User=a;Password=b":                                                                   AuthPlain,
		configFile(t, saslSSL+"sasl.kerberos.service.name=kafka") + "User=a":                                           AuthKerberos,
		configFile(t, saslSSL+"sasl.kerberos.service.name=kafka") + "User=a;Password=b":                                AuthPlain,
		configFile(t, saslSSL+"sasl.jaas.config=x.PlainLoginModule required serviceName=kafka username=a password=b;"): AuthPlain,
		"KerberosServiceName=kafka":                                        AuthKerberos,
		"KerberosConfigFile=krb5.conf":                                     AuthKerberos,
		configFile(t, saslSSL) + "AuthScheme=None":                         AuthNone,
		configFile(t, "security.protocol=SSL"+krb5+"useTicketCache=true;"): AuthNone,
		configFile(t, saslSSL+"sasl.mechanism=PLAIN\nsasl.kerberos.keytab=k\nsasl.kerberos.principal=r\nsasl.username=a\nsasl.password=b"): AuthPlain,
	} {
		wantValues(t, mustParse(t, dsn), map[string]string{"AuthScheme": want, "KerberosKeytabFile": ""})
	}
}

func TestIAMFromAFile(t *testing.T) {
	for text, want := range map[string]AWS{
		iamAsJava + ";":                                      {SessionName: "kafkasql"},
		saslSSL + iam + ";":                                  {SessionName: "kafkasql"},
		iamByToken + `awsProfileName="p";`:                   {Profile: "p", SessionName: "kafkasql"},
		iamAsJava + `awsRoleArn="arn:r" awsDebugCreds=true;`: {RoleARN: "arn:r", SessionName: "aws-msk-iam-auth"},
		iamAsJava + `awsRoleArn="arn:r" awsRoleSessionName="s" awsRoleExternalId="e" awsStsRegion="eu-west-1" ` +
			`awsRoleAccessKeyId="id" awsRoleSecretAccessKey="s3cret" awsRoleSessionToken="s3cret2";`: {
			RoleARN: "arn:r", SessionName: "s", ExternalID: "e", STSRegion: "eu-west-1", AccessKeyID: "id", SecretAccessKey: "s3cret", SessionToken: "s3cret2",
		},
	} {
		if c := mustParse(t, configFile(t, text)); c.AuthScheme != AuthMSKIAM || c.AWS != want || !c.UseSSL || strings.Contains(c.String(), "s3cret") {
			t.Errorf("%s\ngave %v with %+v", text, c, c.AWS)
		}
	}
}

func TestWhatChangesWhoLogsInIsNeverIgnored(t *testing.T) {
	for text, want := range map[string]string{
		krb5 + `keyTab="k" principal="r";`:                                                       "needs useKeyTab=true",
		krb5 + `useKeyTab=true principal="r";`:                                                   "path of the file in keyTab",
		krb5 + `useKeyTab=true keyTab="k" useTicketCache=true;`:                                  "principal must say",
		krb5 + `useTicketCache=true useFirstPass=true;`:                                          "only the options",
		krb5 + `useTicketCache=true isInitiator=false;`:                                          "for a broker",
		"sasl.kerberos.service.name=a" + krb5 + "serviceName=b useTicketCache=true;":             "contradicts",
		"sasl.mechanism=PLAIN" + krb5 + "useTicketCache=true;":                                   "it is for sasl.mechanism=GSSAPI",
		"sasl.mechanism=GSSAPI" + iam + ";":                                                      "it is for sasl.mechanism=AWS_MSK_IAM",
		"sasl.mechanism=GSSAPI\nsasl.jaas.config=x.PlainLoginModule required username=a;":        "not that of",
		"sasl.kerberos.kinit.cmd=kinit -k -t other.keytab other":                                 "no command is run",
		"sasl.kerberos.kinit.cmd=kinit -k":                                                       "no command is run",
		"sasl.mechanism=PLAIN\nsasl.client" + iamPrefix + "IAMClientCallbackHandler":             "it is for sasl.mechanism=AWS_MSK_IAM",
		"sasl.client.callback.handler.class=com.corp.OwnHandler":                                 "Java classes",
		iam + `awsProfileName="p" awsRoleArn="r";`:                                               "keep one",
		iam + `awsRoleAccessKeyId="a" awsRoleSecretAccessKey="s3cret";`:                          "no role is",
		iam + `awsRoleArn="r" awsRoleSecretAccessKey="s3cret";`:                                  "needs both",
		iam + `awsRolesAnywhereProfileArn="s3cret";`:                                             "only the options",
		iamByToken + `clientId="a";`:                                                             "only the options",
		"bearer.auth.credentials.source=CUSTOM":                                                  "it must be STATIC_TOKEN",
		"bearer.auth.credentials.source=OAUTHBEARER":                                             "needs bearer.auth.client.id",
		"bearer.auth.credentials.source=SASL_OAUTHBEARER_INHERIT":                                "has no such login",
		"basic.auth.credentials.source=SASL_INHERIT" + krb5 + "useTicketCache=true principal=r;": "has no such login",
	} {
		wantRefusal(t, configFile(t, saslSSL+text), want)
	}
	wantRefusal(t, configFile(t, iamAsJava+`awsRoleArn="r" awsRoleAccessKeyId="a" awsRoleSecretAccessKey="s3cret";`)+"AwsProfile=p", "both set")
}

const brokerOAuth = saslSSL + `sasl.mechanism=OAUTHBEARER
	sasl.oauthbearer.token.endpoint.url=https://login.example
	sasl.jaas.config=x.OAuthBearerLoginModule required clientId=app clientSecret=s3cret scope=kafka extension_identityPoolId=pool;
	ssl.keystore.location=broker.jks
	ssl.keystore.password=s3cret
	schema.registry.url=https://registry.example
`

func TestTheRegistryGetsTheBrokersLoginOnlyOnRequest(t *testing.T) {
	alone := Default().Schemas
	alone.RegistryURL = "https://registry.example"
	byPassword := saslSSL + "sasl.username=a\nsasl.password=b\nschema.registry.url=https://registry.example\n"
	for _, text := range []string{brokerOAuth, byPassword} {
		if c := mustParse(t, configFile(t, text)); !reflect.DeepEqual(c.Schemas, alone) {
			t.Errorf("the registry got %+v", c.Schemas)
		}
	}
	c := mustParse(t, configFile(t, brokerOAuth+"bearer.auth.credentials.source=SASL_OAUTHBEARER_INHERIT\nbearer.auth.scope=registry"))
	want := OAuthClient{ID: "app", Secret: "s3cret", TokenURL: "https://login.example", Scope: "registry"}
	if !reflect.DeepEqual(c.RegistryOAuth, want) || c.RegistryIdentityPool != "pool" || c.RegistryCertificates != (Certificates{}) {
		t.Errorf("the registry got %+v", c.Schemas)
	}
	wantValues(t, mustParse(t, configFile(t, byPassword+"basic.auth.credentials.source=SASL_INHERIT")), map[string]string{"RegistryUser": "a", "RegistryPassword": "b"})
}

func TestTheRegistrysOwnLoginFromAFile(t *testing.T) {
	c := mustParse(t, configFile(t, `security.protocol=PLAINTEXT
		schema.registry.ssl.truststore.location=trust.jks
		schema.registry.ssl.truststore.password=a
		schema.registry.ssl.keystore.type=JKS
		schema.registry.ssl.keystore.location=keys.jks
		schema.registry.ssl.keystore.password=b
		schema.registry.ssl.key.password=c
		bearer.auth.credentials.source=OAUTHBEARER
		bearer.auth.issuer.endpoint.url=https://login.example
		schema.registry.bearer.auth.client.id=app
		bearer.auth.client.secret=s3cret
		bearer.auth.scope=read
		bearer.auth.logical.cluster=lsrc-1
		bearer.auth.identity.pool.id=pool-1`))
	want := Default().Schemas
	want.RegistryCertificates = Certificates{ServerCert: "trust.jks", ClientCert: "keys.jks", TrustStorePassword: "a", KeyStorePassword: "b", KeyPassword: "c"}
	want.RegistryOAuth = OAuthClient{ID: "app", Secret: "s3cret", TokenURL: "https://login.example", Scope: "read"}
	want.RegistryCluster, want.RegistryIdentityPool = "lsrc-1", "pool-1"
	if !reflect.DeepEqual(c.Schemas, want) || !reflect.DeepEqual(c.Security, Default().Security) || strings.Contains(c.String(), "s3cret") {
		t.Errorf("got %+v and %+v", c.Schemas, c.Security)
	}
}
