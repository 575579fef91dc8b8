package config

import (
	"errors"
	"slices"
	"strings"
)

// tlsNames are Kafka's ssl.* names, after kafkaPrefix. The brokers' and the
// registry's differ only in that, and in how their properties start.
func tlsNames(kafkaPrefix, propertyPrefix, server string, at func(*Config) *Certificates) map[string]translation {
	serverCert, clientCert, clientKey := as(propertyPrefix+"ServerCert"), as(propertyPrefix+"ClientCert"), as(propertyPrefix+"ClientKey")
	// We speak TLS 1.2 and 1.3, and accept what allows both.
	versions := func(j *javaClient, _ string) error {
		if enabled := j.values[kafkaPrefix+"ssl.enabled.protocols"]; enabled != "" && !strings.Contains(enabled, "TLSv1.2") {
			return errors.New("TLS 1.2 cannot be ruled out here; for the brokers a program can do so in Config.TLS")
		}
		return errUnused
	}
	return prefixed(kafkaPrefix+"ssl.", map[string]translation{
		"truststore.location": serverCert, "truststore.certificates": serverCert, "ca.location": serverCert,
		"keystore.location": clientCert, "keystore.certificate.chain": clientCert, "certificate.location": clientCert,
		"keystore.key": clientKey, "key.location": clientKey,

		"truststore.password": into(func(c *Config) *string { return &at(c).TrustStorePassword }),
		"keystore.password":   into(func(c *Config) *string { return &at(c).KeyStorePassword }),
		"key.password":        into(func(c *Config) *string { return &at(c).KeyPassword }),

		"truststore.type": storeType, "keystore.type": storeType,
		"protocol": versions, "enabled.protocols": versions,
		"keymanager.algorithm": noEffect, "trustmanager.algorithm": noEffect, "secure.random.implementation": noEffect,

		"endpoint.identification.algorithm": func(j *javaClient, value string) error {
			skip := value == "" || strings.EqualFold(value, "none")
			at(j.c).SkipHostnameCheck = skip
			if skip {
				j.c.notices = append(j.c.notices, j.source+" turns off the check that "+server+"'s certificate is for its host name")
				return nil
			}
			return only("https", errors.New("it must be https, or empty"))(j, value)
		},
	})
}

func brokerTLSNames() map[string]translation {
	names := tlsNames("", "SSL", "a broker", func(c *Config) *Certificates { return &c.Certificates })
	for name, apply := range names {
		names[name] = under("SSL", apply)
	}
	names["enable.ssl.certificate.verification"] = only("true", errors.New("verification cannot be turned off: give the certificate to trust in SSLServerCert"))
	return names
}

func prefixed(prefix string, names map[string]translation) map[string]translation {
	longer := map[string]translation{}
	for name, apply := range names {
		longer[prefix+name] = apply
	}
	return longer
}

// storeType has nothing to set, as a store is recognised by its contents.
func storeType(_ *javaClient, value string) error {
	if !slices.Contains([]string{"PEM", "PKCS12", "JKS"}, strings.ToUpper(value)) {
		return errors.New("it must be PEM, PKCS12 or JKS")
	}
	return nil
}
