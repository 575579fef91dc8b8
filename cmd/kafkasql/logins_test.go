package main

import (
	"testing"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/login"
)

func TestTheCommandHasEveryLogin(t *testing.T) {
	for _, scheme := range []string{config.AuthKerberos, config.AuthMSKIAM} {
		if login.Imported[scheme] == nil {
			t.Errorf("the command lacks AuthScheme=%s", scheme)
		}
	}
}
