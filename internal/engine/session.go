package engine

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/memory"
)

// SessionOptions say whose connection a session is.
type SessionOptions struct {
	// Access limits the user. Nil allows everything.
	Access *Access
	// Client is set for a gateway connection. It has a group of its own, and its
	// rows count as handed over only at Result.Deliver.
	Client *bridge.Client
	// Notice receives notices, from any goroutine.
	Notice func(string)
	// Admit, if set, makes an analytic statement wait for its turn.
	Admit func(context.Context) (release func(), err error)
	// Budget, if set, is the memory that the statements share with those of other sessions.
	Budget *memory.Budget
}

// Session is one connection. One goroutine at a time uses it and its results.
type Session struct {
	db     *DB
	client *bridge.Client
	notice func(string)
	admit  func(context.Context) (release func(), err error)
	budget *memory.Budget

	user           string
	level          Level
	topics, groups patterns

	cfg      config.Config
	settings []config.Setting // what SET has changed
	zone     *time.Location
	group    *ownGroup
	held     positions // what this connection has committed in that group
	tx       *transaction
	// shadowedBy is the schema that a client's search path puts before public.
	shadowedBy string

	results []*Result // those not yet closed
	// current is the latest read of a topic. It stays after the read has ended.
	current *Result
	members map[memberKey]*consumergroup.Member
	queue   *queue // the share group, if one is being read
	writer  cachedWriter
	latest  atomic.Pointer[record]
}

type memberKey struct {
	group     string
	singleton bool
}

// NewSession returns a connection. It contacts no broker.
func (db *DB) NewSession(o SessionOptions) *Session {
	s := &Session{
		db: db, client: o.Client, notice: o.Notice, admit: o.Admit, budget: o.Budget,
		level: Admin, cfg: db.cfg, group: db.group, held: positions{},
	}
	if o.Client != nil {
		s.group = newOwnGroup()
	}
	if a := o.Access; a != nil {
		s.user, s.level, s.topics, s.groups = a.User, a.Level, compilePatterns(a.Topics), compilePatterns(a.Groups)
	}
	return s
}

// Config returns the properties in force.
func (s *Session) Config() config.Config { return s.cfg }

// Progress says how far the latest statement has read. Any goroutine may call it.
func (s *Session) Progress() fetch.Stats {
	if r := s.latest.Load(); r != nil {
		return r.progress()
	}
	return fetch.Stats{}
}

// SetZone sets the time zone in which expressions work.
func (s *Session) SetZone(zone *time.Location) { s.zone = zone }

// ShadowPublic says that the client expects a bare name to be looked up in another
// schema first. Such names are then refused. The schema "" undoes it.
func (s *Session) ShadowPublic(schema string) { s.shadowedBy = schema }

// Release closes the session's results, forgets its uncommitted positions and
// leaves its groups, as a connection does when it goes back to the pool. A gateway
// connection also gets a new group of its own, or its next user would miss the
// rows that the last one committed.
func (s *Session) Release() {
	for len(s.results) > 0 {
		if err := s.results[0].Close(); err != nil {
			s.warn(err.Error())
		}
	}
	s.current = nil
	for key, member := range s.members {
		member.Close()
		delete(s.members, key)
	}
	s.closeQueue()
	s.held = positions{}
	if s.client != nil {
		s.group = newOwnGroup()
	}
}

// Close rolls back a transaction in progress and releases the session.
func (s *Session) Close() {
	if s.tx != nil {
		if err := s.Rollback(context.Background()); err != nil {
			s.warn(err.Error())
		}
	}
	s.Release()
}
