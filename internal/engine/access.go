package engine

import (
	"regexp"
	"slices"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/table"
)

// Level is how much a user may change. Each level includes those before it.
type Level uint8

// The levels.
const (
	Read  Level = iota // SELECT, and moving the offsets of the user's groups
	Write              // INSERT and ProduceMessage
	Admin              // CreateTopic, DeleteTopic, DeleteGroup, CreateSchema, CREATE TABLE and lasting views
)

var levelNames = [...]string{"read", "write", "admin"}

// Access is what a user may reach. Patterns are regular expressions that must
// match a whole name, and nil allows every name.
type Access struct {
	User           string
	Topics, Groups []string
	Level          Level
}

// patterns is nil when it allows everything.
type patterns []*regexp.Regexp

// compilePatterns lets a malformed pattern match nothing.
func compilePatterns(texts []string) patterns {
	if texts == nil {
		return nil
	}
	compiled := patterns{}
	for _, text := range texts {
		if re, err := table.WholeName(text); err == nil {
			compiled = append(compiled, re)
		}
	}
	return compiled
}

func (p patterns) allow(name string) bool {
	return p == nil || slices.ContainsFunc(p, func(re *regexp.Regexp) bool { return re.MatchString(name) })
}

func (s *Session) seesTopic(topic string) bool {
	return (s.db.shown == nil || s.db.shown.MatchString(topic)) && s.topics.allow(topic)
}

func (s *Session) seesGroup(group string) bool {
	return group == s.committer.OwnID() || s.groups.allow(group)
}

func (s *Session) allowGroup(group string) error {
	if !s.seesGroup(group) {
		return sqlerr.Permission.New("user %q may not use group %q", s.user, group)
	}
	return nil
}

// allow returns an error unless the session may do something that changes the
// cluster and needs that level.
func (s *Session) allow(level Level, what string) error {
	switch {
	case s.db.cfg.ReadOnly:
		return sqlerr.ReadOnly.New("%s is refused, because ReadOnly is set", what).WithHint("connect without ReadOnly")
	case level > s.level:
		return sqlerr.Permission.New("%s needs %s rights, and user %q has %s rights", what, levelNames[level], s.user, levelNames[s.level]).
			WithHint("rights are given in the gateway's users file")
	case level > Read && s.tx != nil && s.tx.readOnly:
		return sqlerr.ReadOnly.New("%s is refused in a read-only transaction", what)
	}
	return nil
}
