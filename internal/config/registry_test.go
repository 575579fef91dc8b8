package config

import (
	"strings"
	"testing"
)

func TestEveryRegistryAddressIsKept(t *testing.T) {
	c := mustParse(t, `ConsumerProperties="schema.registry.url=https://a:8081, https://u:s3cret@b:8081"`)
	if c.RegistryURL != "https://a:8081, https://u:s3cret@b:8081" || strings.Contains(c.String(), "s3cret") {
		t.Errorf("RegistryUrl is %q, and shows as %s", c.RegistryURL, c)
	}
	if c := mustParse(t, "RegistryUrl=https://u:a,b@host"); c.RegistryPassword != "a,b" {
		t.Errorf("the password is %q", c.RegistryPassword)
	}
	for _, urls := range []string{"https://a,b", "https://a:1,b:2", "https://a,ftp://b"} {
		wantRefusal(t, "RegistryUrl="+urls, "https://")
	}
}

func TestEachRegistryAddressShowsWithoutItsPassword(t *testing.T) {
	for urls, want := range map[string]string{
		"https://u:s3;cret@a,https://b":     "https://u:*****@a, https://b",
		"https://a:8081,https://u:s3cret@b": "https://a:8081, https://u:*****@b",
		"https://u:s3@cret@a,https://v:x@b": "https://u:*****@a, https://v:*****@b",
	} {
		c := mustParse(t, `RegistryUrl="`+urls+`"`)
		if got, _ := c.Get("RegistryUrl"); got != want {
			t.Errorf("%s shows as %s, want %s", urls, got, want)
		}
	}
}
