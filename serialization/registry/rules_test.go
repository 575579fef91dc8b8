package registry

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestWhichRulesBindAWriter(t *testing.T) {
	t.Parallel()
	const encrypt = `{"name":"hide","type":"ENCRYPT","mode":"WRITEREAD"}`
	for rules, binds := range map[string]bool{
		`null`:                              false,
		`{"domainRules":[` + encrypt + `]}`: true,
		`{"domainRules":[` + encrypt + `],"enableAt":"CLIENT"}`:                                          true,
		`{"domainRules":[` + encrypt + `],"enableAt":"NONE"}`:                                            false,
		`{"encodingRules":[{"name":"hide","type":"ENCRYPT_PAYLOAD","mode":"WRITEREAD"}]}`:                true,
		`{"domainRules":[{"name":"r","mode":"READ"},{"name":"hide","kind":"CONDITION","mode":"WRITE"}]}`: true,
		`{"domainRules":[{"name":"hide","kind":"NEW","mode":"NEW"}]}`:                                    true,
		`{"domainRules":[{"name":"hide","mode":"WRITE","disabled":true}]}`:                               false,
		`{"domainRules":[{"name":"hide","mode":"READ"}]}`:                                                false,
		`{"migrationRules":[{"name":"hide","mode":"UPGRADE"}]}`:                                          false,
	} {
		url, _ := counted(t, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"id":1,"schema":"\"int\"","ruleSet":%s}`, rules)
		})
		s, err := connect(t, Config{URL: url}).Latest(t.Context(), "t-value")
		if err != nil {
			t.Fatal(err)
		}
		if err := s.CheckRules(); binds != (err != nil) || binds && !strings.Contains(err.Error(), `"hide"`) {
			t.Errorf("%s: %v", rules, err)
		}
	}
}
