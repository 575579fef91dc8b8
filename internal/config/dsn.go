package config

import (
	"net/url"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const (
	urlScheme = "kafka://"
	spaces    = " \t\r\n"
)

// Setting is a property's name and its value as text.
type Setting struct{ Name, Value string }

// Parse returns the configuration that a DSN describes.
func Parse(dsn string) (Config, error) {
	settings, err := ParseSettings(dsn)
	if err != nil {
		return Config{}, err
	}
	return Build(settings)
}

// ParseSettings splits a DSN of either form and checks each name and value. It
// reads no file. A mistyped password can end up in any part of a DSN, so errors
// quote as little as will do.
func ParseSettings(dsn string) ([]Setting, error) {
	dsn = strings.Trim(dsn, spaces)
	split := splitPairs
	if len(dsn) >= len(urlScheme) && strings.EqualFold(dsn[:len(urlScheme)], urlScheme) {
		split, dsn = splitURL, dsn[len(urlScheme):]
	}
	settings, err := split(dsn)
	if err != nil {
		return nil, err
	}
	scratch := Default()
	var previous *Property
	for i, s := range settings {
		p, err := Lookup(s.Name)
		if err != nil {
			inList := previous != nil && strings.HasSuffix(previous.Name, "Properties") && dottedName.MatchString(s.Name)
			if previous != nil && previous.Secret && !inList || strings.ContainsAny(s.Name, "@:") {
				return nil, sqlerr.UnknownProperty.New("setting %d of the DSN is an unknown property (not shown, as it may be part of a secret)", i+1).
					WithHint(`quote a value that holds a semicolon, as in Password="a;b"`).Suggest(s.Name, names)
			}
			return nil, err
		}
		if err := scratch.Set(p.Name, s.Value, DSN); err != nil {
			return nil, err
		}
		settings[i].Name, previous = p.Name, p
	}
	return settings, nil
}

func splitPairs(dsn string) ([]Setting, error) {
	var settings []Setting
	for {
		dsn = strings.TrimLeft(dsn, spaces+";")
		if dsn == "" {
			return settings, nil
		}
		end := strings.IndexAny(dsn, "=;")
		if end <= 0 || dsn[end] != '=' {
			err := sqlerr.InvalidArgument.New("setting %d of the DSN is not Name=Value", len(settings)+1)
			if settings == nil {
				return nil, err.WithHint("write BootstrapServers=host:9092 or kafka://host:9092")
			}
			return nil, err.WithHint(`quote a value that holds a semicolon, as in Password="a;b"`)
		}
		value, rest, ok := cutValue(strings.TrimLeft(dsn[end+1:], spaces))
		rest = strings.TrimLeft(rest, spaces)
		if !ok || rest != "" && rest[0] != ';' {
			return nil, sqlerr.InvalidArgument.New("the quotes of setting %d of the DSN do not enclose its value", len(settings)+1).
				WithHint(`double a quote within a quoted value, as in 'it''s'`)
		}
		settings = append(settings, Setting{strings.Trim(dsn[:end], spaces), value})
		dsn = rest
	}
}

// cutValue takes a value off the front of s: up to a semicolon, or in single or
// double quotes, which are doubled within it.
func cutValue(s string) (value, rest string, closed bool) {
	if s == "" || s[0] != '"' && s[0] != '\'' {
		end := strings.IndexByte(s, ';')
		if end < 0 {
			end = len(s)
		}
		return strings.TrimRight(s[:end], spaces), s[end:], true
	}
	q := s[:1]
	for i := 1; i < len(s); i++ {
		if s[i] != q[0] {
			continue
		}
		if !strings.HasPrefix(s[i+1:], q) {
			return strings.ReplaceAll(s[1:i], q+q, q), s[i+1:], true
		}
		i++
	}
	return "", "", false
}

// quote is the inverse of cutValue.
func quote(value string) string {
	if !strings.ContainsAny(value, `;"'`) && strings.Trim(value, spaces) == value {
		return value
	}
	return `"` + strings.ReplaceAll(value, `"`, `""`) + `"`
}

// splitURL does without net/url's Parse, which takes one host and quotes the
// whole URL in its errors.
func splitURL(rest string) ([]Setting, error) {
	malformed := func(what string) error {
		return sqlerr.InvalidArgument.New("the %s of the kafka:// address cannot be read", what).
			WithHint("write kafka://user:password@host:9092,host:9092?Name=Value&Name=Value, with %%, ?, & and spaces in a value percent-encoded")
	}
	var settings []Setting
	hosts, query, _ := strings.Cut(rest, "?")
	if at := strings.LastIndexByte(hosts, '@'); at >= 0 {
		user, password, hasPassword := strings.Cut(hosts[:at], ":")
		user, err1 := url.PathUnescape(user)
		password, err2 := url.PathUnescape(password)
		if err1 != nil || err2 != nil {
			return nil, malformed("user or password")
		}
		settings = append(settings, Setting{"User", user})
		if hasPassword {
			settings = append(settings, Setting{"Password", password})
		}
		hosts = hosts[at+1:]
	}
	hosts = strings.TrimSuffix(hosts, "/")
	if hosts != "" {
		if _, err := parseServers(hosts); err != nil {
			return nil, malformed("list of hosts")
		}
		settings = append(settings, Setting{"BootstrapServers", hosts})
	}
	for pair := range strings.SplitSeq(query, "&") {
		if pair == "" {
			continue
		}
		name, value, ok := strings.Cut(pair, "=")
		name, err1 := url.QueryUnescape(name)
		value, err2 := url.QueryUnescape(value)
		if !ok || err1 != nil || err2 != nil {
			return nil, malformed("query")
		}
		settings = append(settings, Setting{name, value})
	}
	return settings, nil
}
