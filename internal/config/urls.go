package config

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
)

// nextURL matches where one address of a list ends. A bare comma may be a password's.
var nextURL = regexp.MustCompile(`,\s*((?i:https?)://)`)

func splitURLs(list string) []string {
	addresses := strings.Split(nextURL.ReplaceAllString(list, "\x00$1"), "\x00")
	for i := range addresses {
		addresses[i] = strings.TrimSpace(addresses[i])
	}
	return addresses
}

// ParseURLs reads the addresses of RegistryUrl. It assumes no scheme: only an http://
// that the user wrote allows a login in the clear. Its error continues a sentence
// that starts with the property's name, and never quotes a text that may hold a password.
func ParseURLs(list string) ([]*url.URL, error) {
	var urls []*url.URL
	for _, address := range splitURLs(list) {
		u, err := url.Parse(address)
		if err != nil || !isHTTP(u) || isAmbiguous(u) {
			return nil, errors.New("must be an http:// or https:// address, or several such with commas between them")
		}
		urls = append(urls, u)
	}
	return urls, nil
}

func isHTTP(u *url.URL) bool {
	return u.Hostname() != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// isAmbiguous finds a second address without a scheme, and a password that was
// taken for a path.
func isAmbiguous(u *url.URL) bool {
	return strings.ContainsAny(u.Host+u.EscapedPath()+u.RawQuery+u.Fragment, ",@")
}

func httpURL(s string) error {
	if s == "" {
		return nil
	}
	if u, err := url.Parse(s); err != nil || !isHTTP(u) {
		return errors.New("must be an http:// or https:// address")
	}
	return nil
}

func httpURLs(s string) error {
	if strings.TrimSpace(s) == "" {
		return nil
	}
	_, err := ParseURLs(s)
	return err
}
