package config

import (
	"errors"
	"strings"
)

const registryPrefix = "schema.registry."

// registryNames are the names of Confluent's clients for the schema registry. They
// take those of the login with and without the prefix.
func registryNames() map[string]translation {
	login := map[string]translation{
		"basic.auth.credentials.source": basicSource,
		"basic.auth.user.info":          registryUser,

		"bearer.auth.credentials.source":  bearerSource,
		"bearer.auth.token":               as("RegistryToken"),
		"bearer.auth.client.id":           as("RegistryOAuthClientId"),
		"bearer.auth.client.secret":       as("RegistryOAuthClientSecret"),
		"bearer.auth.issuer.endpoint.url": as("RegistryOAuthAccessTokenURL"),
		"bearer.auth.scope":               as("RegistryScope"),
		"bearer.auth.logical.cluster":     into(func(c *Config) *string { return &c.RegistryCluster }),
		"bearer.auth.identity.pool.id":    into(func(c *Config) *string { return &c.RegistryIdentityPool }),

		"bearer.auth.cache.expiry.buffer.seconds": noEffect,
		"bearer.auth.scope.claim.name":            noEffect,
		"bearer.auth.sub.claim.name":              noEffect,
	}
	tls := tlsNames(registryPrefix, "Registry", "the registry", func(c *Config) *Certificates { return &c.RegistryCertificates })
	return merged(login, prefixed(registryPrefix, login), tls, map[string]translation{registryPrefix + "url": registryURL})
}

// isPlaceholder finds what a hosted service's template leaves in when there is no registry.
func isPlaceholder(value string) bool { return strings.Contains(value, "{{") }

func registryURL(j *javaClient, value string) error {
	if isPlaceholder(value) {
		return errUnused
	}
	return j.set("RegistryUrl", strings.Trim(value, spaces+","))
}

func registryUser(j *javaClient, value string) error {
	if isPlaceholder(value) {
		return errUnused
	}
	user, password, ok := strings.Cut(value, ":")
	if !ok {
		return errors.New("it must be user:password")
	}
	if err := j.set("RegistryUser", user); err != nil {
		return err
	}
	return j.set("RegistryPassword", password)
}

// registryValue returns a setting of the registry's login, under either of its names.
func (j *javaClient) registryValue(name string) string {
	return j.values[name] + j.values[registryPrefix+name]
}

func basicSource(j *javaClient, value string) error {
	switch value {
	case "USER_INFO", "URL":
	case inheritPassword:
		if j.registryValue("basic.auth.user.info") != "" {
			return errors.New("it contradicts basic.auth.user.info; remove one of them")
		}
		j.c.registryInherits = value
	default:
		return errors.New("it must be USER_INFO, URL or " + inheritPassword)
	}
	return nil
}

func bearerSource(j *javaClient, value string) error {
	switch value {
	case "STATIC_TOKEN":
		if j.registryValue("bearer.auth.client.id") != "" {
			return errors.New("it contradicts bearer.auth.client.id; remove one of them")
		}
	case "OAUTHBEARER":
		if j.registryValue("bearer.auth.client.id") == "" {
			return errors.New("OAUTHBEARER needs bearer.auth.client.id")
		}
	case inheritOAuth:
		j.c.registryInherits = value
	default:
		return errors.New("it must be STATIC_TOKEN, OAUTHBEARER or " + inheritOAuth)
	}
	return nil
}
