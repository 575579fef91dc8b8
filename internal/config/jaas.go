package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

var (
	// jaasOption also matches a comment, so that nothing in one counts.
	jaasOption = regexp.MustCompile(`(?s:/\*.*?\*/)|([\w.]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;]+))`)
	jaasEscape = regexp.MustCompile(`\\(.)`)
)

// jaasOptions are the options of a login module, by name.
type jaasOptions map[string]string

func (o jaasOptions) isTrue(name string) bool { return strings.EqualFold(o[name], "true") }

// jaas translates sasl.jaas.config. Its errors quote nothing of it, as a mistake
// in quoting can make any part of it a password.
func (j *javaClient) jaas(value string) error {
	options := jaasOptions{}
	for _, m := range jaasOption.FindAllStringSubmatch(value, -1) {
		if m[1] != "" {
			options[m[1]] = jaasEscape.ReplaceAllString(m[2]+m[3], "$1") + m[4]
		}
	}
	module, _, _ := strings.Cut(strings.Join(strings.Fields(value), " "), " ")
	switch module = className(module); {
	case module == "Krb5LoginModule":
		return j.kerberosModule(options)
	case module == "IAMLoginModule", module == "OAuthBearerLoginModule" && j.hasIAMTokenHandler():
		return j.iamModule(options)
	case module == "ScramLoginModule" && j.mechanism() == "" && j.c.AuthScheme == AuthNone:
		j.c.AuthScheme, j.c.given[byName["authscheme"].index] = AuthSCRAM256, true
		return j.secretModule(options)
	case module == "PlainLoginModule", module == "ScramLoginModule", module == "OAuthBearerLoginModule":
		return j.secretModule(options)
	}
	return errors.New("the login module must be PlainLoginModule, ScramLoginModule, OAuthBearerLoginModule, Krb5LoginModule or IAMLoginModule")
}

// applyOptions refuses any option that known lacks, since it may change who logs in.
func (j *javaClient) applyOptions(options jaasOptions, known map[string]translation) error {
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if known[name] == nil {
			return fmt.Errorf("only the options %s are supported", strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		}
		if err := known[name](j, options[name]); errors.Is(err, errUnused) {
			j.unused = append(j.unused, name)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// accepted is for an option that is read elsewhere, or that means nothing outside Java.
func accepted(*javaClient, string) error { return nil }

var secretOptions = map[string]translation{
	"username": as("User"), "password": as("Password"),
	"clientId": as("OAuthClientId"), "clientSecret": as("OAuthClientSecret"), "scope": as("Scope"),
	"oauth.client.id": as("OAuthClientId"), "oauth.client.secret": as("OAuthClientSecret"), "oauth.scope": as("Scope"),
	"oauth.token.endpoint.uri": as("OAuthAccessTokenURL"),
	"serviceName":              noEffect, // which some hosted services' files have, though only Kerberos reads it
}

// secretModule is for the modules that take a password or an OAuth client's secret.
func (j *javaClient) secretModule(options jaasOptions) error {
	if j.mechanism() == "GSSAPI" || j.mechanism() == "AWS_MSK_IAM" {
		return fmt.Errorf("its login module is not that of sasl.mechanism=%s", j.mechanism())
	}
	j.c.OAuth.Extensions = map[string]string{}
	for option, value := range options {
		if name, ok := strings.CutPrefix(option, "extension_"); ok {
			j.c.OAuth.Extensions[name] = value
			delete(options, option)
		}
	}
	return j.applyOptions(options, secretOptions)
}

var kerberosOptions = map[string]translation{
	"principal": as("User"),
	"serviceName": func(j *javaClient, value string) error {
		if other := j.values["sasl.kerberos.service.name"]; other != "" && other != value {
			return errors.New("serviceName contradicts sasl.kerberos.service.name")
		}
		return j.set("KerberosServiceName", value)
	},
	"useKeyTab": accepted, "keyTab": accepted, "useTicketCache": accepted, "ticketCache": accepted,
	"storeKey": accepted, "doNotPrompt": accepted, "refreshKrb5Config": accepted, "debug": accepted, "client": accepted,
	"renewTGT": only("false", errUnused), "renewTicket": only("false", errUnused),
	"isInitiator": only("true", errors.New("isInitiator=false is for a broker, not for a client")),
}

func (j *javaClient) kerberosModule(options jaasOptions) error {
	if err := cmp.Or(j.requireMechanism("GSSAPI"), j.applyOptions(options, kerberosOptions)); err != nil {
		return err
	}
	keytab, cache := options.isTrue("useKeyTab"), options.isTrue("useTicketCache")
	switch {
	case keytab && options["keyTab"] == "":
		return errors.New("useKeyTab=true needs the path of the file in keyTab")
	case keytab && cache && options["principal"] == "":
		return errors.New("with both a keytab and the ticket cache, principal must say who logs in")
	case keytab: // Java would try the cache first, but only for the same principal
		return j.set("KerberosKeytabFile", options["keyTab"])
	case !cache:
		return errors.New("it needs useKeyTab=true or useTicketCache=true")
	case options["ticketCache"] != "":
		return j.set("KerberosTicketCache", options["ticketCache"])
	}
	return nil
}

var iamOptions = map[string]translation{
	"awsProfileName":         as("AwsProfile"),
	"awsRoleArn":             as("AwsRoleArn"),
	"awsRoleSessionName":     as("AwsRoleSessionName"),
	"awsRoleExternalId":      as("AwsExternalId"),
	"awsStsRegion":           into(func(c *Config) *string { return &c.AWS.STSRegion }),
	"awsRoleAccessKeyId":     into(func(c *Config) *string { return &c.AWS.AccessKeyID }),
	"awsRoleSecretAccessKey": into(func(c *Config) *string { return &c.AWS.SecretAccessKey }),
	"awsRoleSessionToken":    into(func(c *Config) *string { return &c.AWS.SessionToken }),
	// Other credentials never stand in for a profile or a role that fails.
	"awsAddDefaultProviders": only("false", errUnused),
	"awsDebugCreds":          noEffect, "awsMaxRetries": noEffect, "awsMaxBackOffTimeMs": noEffect,
}

func (j *javaClient) iamModule(options jaasOptions) error {
	if err := cmp.Or(j.requireMechanism("AWS_MSK_IAM"), j.applyOptions(options, iamOptions)); err != nil {
		return err
	}
	switch aws := j.c.AWS; {
	case options["awsProfileName"] != "" && options["awsRoleArn"] != "":
		return errors.New("given awsProfileName and awsRoleArn, Java logs in as whichever works; keep one, or put role_arn in the profile")
	case (aws.AccessKeyID == "") != (aws.SecretAccessKey == ""), aws.SessionToken != "" && aws.AccessKeyID == "":
		return errors.New("an access key needs both awsRoleAccessKeyId and awsRoleSecretAccessKey")
	case options["awsRoleArn"] != "" && !j.c.IsSet("AwsRoleSessionName"):
		j.c.AWS.SessionName = "aws-msk-iam-auth" // Java's default, which a policy may name
	}
	return nil
}
