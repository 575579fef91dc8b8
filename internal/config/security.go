package config

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Security is how to connect to the brokers.
type Security struct {
	UseSSL         bool
	Certificates   Certificates
	AuthScheme     string
	User, Password string
	OAuth          OAuthClient
	Kerberos       Kerberos
	AWS            AWS

	// LoginWithoutTLS is the user's consent to a login in the clear: UseSSL=false
	// or security.protocol=SASL_PLAINTEXT.
	LoginWithoutTLS bool
	// KerberosByDefault says that security.protocol asks for SASL, and nothing says which.
	KerberosByDefault bool
}

// The values of AuthScheme.
const (
	AuthNone        = "None"
	AuthPlain       = "Plain"
	AuthSCRAM256    = "SCRAM"
	AuthSCRAM512    = "SCRAM-SHA-512"
	AuthCertificate = "SSLCertificate"
	AuthOAuth       = "OAuth"
	AuthKerberos    = "Kerberos"
	AuthMSKIAM      = "AwsMskIam"
)

// DefaultLogin explains KerberosByDefault to someone who has only forgotten the login.
const DefaultLogin = "security.protocol asks for SASL and no login is set, so the login is Kafka's default, Kerberos"

// Certificates are the TLS settings for the brokers, or for the registry.
type Certificates struct {
	ServerCert, ClientCert, ClientKey string

	// The rest has only Kafka's own names.
	TrustStorePassword, KeyStorePassword, KeyPassword string
	SkipHostnameCheck                                 bool
}

// OAuthClient is the client credentials grant for the brokers, or for the registry.
type OAuthClient struct {
	ID, Secret, TokenURL, Scope string
	Extensions                  map[string]string // from sasl.jaas.config
}

func (o OAuthClient) isGiven() bool    { return o.ID+o.Secret+o.TokenURL != "" }
func (o OAuthClient) isComplete() bool { return o.ID != "" && o.Secret != "" && o.TokenURL != "" }

// Kerberos has the settings of AuthScheme=Kerberos. The principal is User.
type Kerberos struct{ Keytab, TicketCache, Service, ConfigFile string }

func (k Kerberos) isGiven() bool { return k.Keytab+k.TicketCache != "" }

// AWS has the settings of AuthScheme=AwsMskIam.
type AWS struct {
	Profile, RoleARN, SessionName, ExternalID string

	// The rest has only the names of sasl.jaas.config. The keys are those that assume the role.
	STSRegion                                  string
	AccessKeyID, SecretAccessKey, SessionToken string
}

func (a AWS) isGiven() bool { return a.Profile+a.RoleARN != "" }

// HasCredentials reports that the brokers or the registry are told who we are,
// by a password, a token or a certificate.
func (c *Config) HasCredentials() bool {
	return c.AuthScheme != AuthNone || c.Certificates.ClientCert != "" || c.RegistryCertificates.ClientCert != "" ||
		c.RegistryUser != "" || c.RegistryToken != "" || c.RegistryOAuth.isGiven() || strings.Contains(c.RegistryURL, "@")
}

// implyLogin fills in what other settings leave no doubt about.
func (c *Config) implyLogin() {
	if !c.IsSet("AuthScheme") {
		switch {
		case c.Kerberos.isGiven():
			c.AuthScheme = AuthKerberos
		case c.AWS.isGiven():
			c.AuthScheme = AuthMSKIAM
		case (c.IsSet("KerberosServiceName") || c.Kerberos.ConfigFile != "") && c.Password == "" && !c.OAuth.isGiven():
			c.AuthScheme = AuthKerberos
		case c.User != "":
			c.AuthScheme = AuthPlain
		case c.OAuth.ID != "":
			c.AuthScheme = AuthOAuth
		case c.needsLogin && c.Password == "" && !c.OAuth.isGiven():
			c.AuthScheme, c.KerberosByDefault = AuthKerberos, true
		}
	}
	if !c.IsSet("UseSSL") {
		c.UseSSL = c.needsTLS()
	}
}

// DropDefaultLogin is for a program that brings its own SASL mechanism.
func (c *Config) DropDefaultLogin() {
	if c.KerberosByDefault {
		c.AuthScheme, c.KerberosByDefault = AuthNone, false
	}
}

func (c *Config) needsTLS() bool {
	return c.Certificates.ServerCert != "" || c.Certificates.ClientCert != "" || c.AuthScheme == AuthCertificate
}

func (c *Config) byPassword() bool {
	return slices.Contains([]string{AuthPlain, AuthSCRAM256, AuthSCRAM512}, c.AuthScheme)
}

func (c *Config) validateLogin() error {
	bad := sqlerr.InvalidArgument.New
	unused := func(scheme string) error {
		return bad("AuthScheme=%s does not use the %s settings", c.AuthScheme, scheme).WithHint("set AuthScheme=%s, or remove them", scheme)
	}
	switch {
	case !c.UseSSL && c.needsTLS():
		return bad("UseSSL is false, but a certificate is in use").WithHint("set UseSSL=true, or remove the certificate settings")
	case c.Certificates.ClientKey != "" && c.Certificates.ClientCert == "":
		return bad("SSLClientKey is set without its certificate").WithHint("set SSLClientCert")
	case c.byPassword() && (c.User == "" || c.Password == ""):
		return bad("AuthScheme=%s needs both User and Password", c.AuthScheme).WithHint("set them")
	case c.AuthScheme == AuthKerberos && c.Password != "":
		return bad("AuthScheme=Kerberos takes no Password").WithHint("remove it, and run kinit or set KerberosKeytabFile")
	case !c.byPassword() && c.AuthScheme != AuthKerberos && c.User+c.Password != "":
		return bad("AuthScheme=%s uses neither User nor Password", c.AuthScheme).
			WithHint("set User, Password and an AuthScheme of Plain, SCRAM or SCRAM-SHA-512")
	case c.AuthScheme == AuthOAuth && !c.OAuth.isComplete():
		return bad("AuthScheme=OAuth needs OAuthClientId, OAuthClientSecret and OAuthAccessTokenURL").WithHint("set all three")
	case c.AuthScheme != AuthOAuth && c.OAuth.isGiven():
		return unused(AuthOAuth)
	case c.AuthScheme != AuthKerberos && c.Kerberos.isGiven():
		return unused(AuthKerberos)
	case c.AuthScheme != AuthMSKIAM && c.AWS.isGiven():
		return unused(AuthMSKIAM)
	case c.Kerberos.Keytab != "" && c.Kerberos.TicketCache != "":
		return bad("KerberosKeytabFile and KerberosTicketCache are both set").WithHint("keep the one to log in with")
	case c.AWS.Profile != "" && c.AWS.AccessKeyID != "":
		return bad("AwsProfile and awsRoleAccessKeyId in sasl.jaas.config are both set").WithHint("keep the one that assumes the role")
	case c.AWS.RoleARN == "" && c.AWS.ExternalID+c.AWS.AccessKeyID != "":
		return bad("an external id or an access key is set for a role, and no role is").WithHint("set AwsRoleArn, or awsRoleArn in sasl.jaas.config")
	}
	return nil
}

// The credentials sources by which Confluent's clients give the registry the brokers' login.
const (
	inheritPassword = "SASL_INHERIT"
	inheritOAuth    = "SASL_OAUTHBEARER_INHERIT"
)

func (c *Config) implyRegistryLogin() {
	// The addresses of a list keep their logins, which may differ.
	if u, err := url.Parse(c.RegistryURL); err == nil && u.User != nil && len(splitURLs(c.RegistryURL)) == 1 {
		if c.RegistryUser == "" {
			c.RegistryUser = u.User.Username()
			c.RegistryPassword, _ = u.User.Password()
		}
		u.User = nil
		c.RegistryURL = u.String()
	}
	switch {
	case c.registryInherits == inheritPassword && c.byPassword() && c.RegistryUser == "":
		c.RegistryUser, c.RegistryPassword = c.User, c.Password
	case c.registryInherits == inheritOAuth:
		own := c.RegistryOAuth
		c.RegistryOAuth = OAuthClient{
			ID: cmp.Or(own.ID, c.OAuth.ID), Secret: cmp.Or(own.Secret, c.OAuth.Secret),
			TokenURL: cmp.Or(own.TokenURL, c.OAuth.TokenURL), Scope: cmp.Or(own.Scope, c.OAuth.Scope),
		}
		c.RegistryIdentityPool = cmp.Or(c.RegistryIdentityPool, c.OAuth.Extensions["identityPoolId"])
	}
}

func (c *Config) validateRegistryLogin() error {
	bad := sqlerr.InvalidArgument.New
	switch {
	case c.registryInherits == inheritPassword && c.RegistryUser == "", c.registryInherits == inheritOAuth && !c.RegistryOAuth.isGiven():
		return bad("the registry's credentials source is %s, and AuthScheme=%s has no such login", c.registryInherits, c.AuthScheme).
			WithHint("give the registry a login of its own")
	case c.RegistryToken != "" && c.RegistryUser != "":
		return bad("RegistryToken and RegistryUser are both set").WithHint("keep the one that the registry expects")
	case c.RegistryOAuth.isGiven() && c.RegistryToken+c.RegistryUser != "":
		return bad("the registry has OAuth settings beside RegistryUser or RegistryToken").WithHint("keep the login that the registry expects")
	case c.RegistryOAuth.isGiven() && !c.RegistryOAuth.isComplete():
		return bad("OAuth for the registry needs RegistryOAuthClientId, RegistryOAuthClientSecret and RegistryOAuthAccessTokenURL").WithHint("set all three")
	case c.RegistryPassword != "" && c.RegistryUser == "":
		return bad("RegistryPassword is set without its user").WithHint("set RegistryUser")
	case c.RegistryCertificates.ClientKey != "" && c.RegistryCertificates.ClientCert == "":
		return bad("RegistryClientKey is set without its certificate").WithHint("set RegistryClientCert")
	}
	return nil
}
