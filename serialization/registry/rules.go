package registry

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// ruleSet holds the rules of a data contract. The registry copies those of a
// subject's or the global configuration into a schema as it is registered, and
// serializers run only what the schema has, so no configuration needs reading.
//
// sr's own type lacks the encoding rules, of which ENCRYPT_PAYLOAD is one.
type ruleSet struct {
	DomainRules   []rule `json:"domainRules"`
	EncodingRules []rule `json:"encodingRules"`
	EnableAt      string `json:"enableAt"`
}

type rule struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Mode     string `json:"mode"`
	Disabled bool   `json:"disabled"`
}

// firstOnWrite returns a rule that a serializer must run, or nil. A value that
// is new to us counts as one that asks for it.
func (s ruleSet) firstOnWrite() *rule {
	if slices.Contains([]string{"NONE", "SERVER", "GATEWAY"}, strings.ToUpper(s.EnableAt)) {
		return nil
	}
	for _, r := range slices.Concat(s.DomainRules, s.EncodingRules) {
		if !r.Disabled && !strings.EqualFold(r.Mode, "READ") {
			return &r
		}
	}
	return nil
}

// CheckRules refuses to write under a schema whose rules would encrypt, change or
// check the message, since none of them can be run here.
func (s *Schema) CheckRules() error {
	if s.writeRule == nil {
		return nil
	}
	return sqlerr.Unsupported.New("schema %d of subject %q has the rule %.100q (%.40s), which must run on every write and cannot be run here",
		s.ID, s.subject, s.writeRule.Name, cmp.Or(s.writeRule.Type, "no type")).
		WithHint("write with a serializer that runs the rule; messages that one has written can be copied between raw tables")
}
