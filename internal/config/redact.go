package config

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// secretName matches a setting of ours or of Kafka's that holds a secret, up to its value.
	secretName = regexp.MustCompile(`(?i)(?:password|secret|registrytoken|auth\.token|clientkey|keystore\.key|jaas\.config|user\.info|(?:consumer|producer)properties)["\x60\]]?(?:\s*=|\s+to\s)[ \t\r\n]*`)
	urlSecret  = regexp.MustCompile(`(?i)(kafka://[^\s:/@]*:)[^\s?]*@|(://[^\s:/@]*:)[^\s?;]*@`)
	// ownSecret matches the password in a text that is one address and nothing else.
	ownSecret  = regexp.MustCompile(`(?is)^(https?://[^:/@]*:).*@`)
	privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*-----|$)`)
)

// Redact masks the secrets in a DSN, a URL or a statement. Where the end of one
// is unclear it masks too much.
func Redact(text string) string {
	if mayNameSecret(text) {
		var out strings.Builder
		for at := secretName.FindStringIndex(text); at != nil; at = secretName.FindStringIndex(text) {
			out.WriteString(text[:at[1]])
			out.WriteString(Mask)
			_, text, _ = cutValue(text[at[1]:])
		}
		text = out.String() + text
	}
	if strings.Contains(text, "PRIVATE KEY") {
		text = privateKey.ReplaceAllString(text, Mask)
	}
	if strings.Contains(text, "://") {
		text = urlSecret.ReplaceAllString(text, "${1}${2}"+Mask+"@")
	}
	return text
}

// RedactValue is Redact for the value of one property. There a semicolon does not
// end a password, and each address of a list may have its own.
func RedactValue(value string) string {
	if !ownSecret.MatchString(value) && !nextURL.MatchString(value) {
		return Redact(value)
	}
	urls := splitURLs(value)
	for i := range urls {
		urls[i] = ownSecret.ReplaceAllString(urls[i], "${1}"+Mask+"@")
	}
	return Redact(strings.Join(urls, ", "))
}

// mayNameSecret spares nearly every statement the regular expression, which
// takes longer than a small INSERT.
func mayNameSecret(text string) bool {
	text = strings.ToLower(text)
	words := []string{"password", "secret", "token", "clientkey", "keystore", "jaas", "user.info", "rproperties"}
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(text, word) })
}
