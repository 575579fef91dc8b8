package config

import "strings"

// HasCredentials reports that the brokers or the registry are told who we are,
// by a password, a token or a certificate.
func (c *Config) HasCredentials() bool {
	return c.AuthScheme != AuthNone || c.SSLClientCert != "" ||
		c.RegistryUser != "" || c.RegistryToken != "" || strings.Contains(c.RegistryURL, "@")
}
