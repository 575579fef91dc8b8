package engine

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kafkasql/kafkasql/internal/bridge"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
	"github.com/kafkasql/kafkasql/internal/kafka/fetch"
	"github.com/kafkasql/kafkasql/internal/memory"
	"github.com/kafkasql/kafkasql/internal/offsets"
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
	// OnLive, if set, hears from Run of a read that waits for messages, and whether it is
	// endless or takes them from a share group.
	OnLive func(unbounded bool)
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
	onLive func(unbounded bool)
	admit  func(context.Context) (release func(), err error)
	budget *memory.Budget

	user           string
	level          Level
	topics, groups patterns

	cfg       config.Config
	settings  []config.Setting // what SET has changed
	zone      *time.Location
	committer *offsets.Committer
	tx        *transaction
	// shadowedBy is the schema that a client's search path puts before public.
	shadowedBy string
	// temporaryViews is replaced and never changed, since statements keep it.
	temporaryViews map[string]*storedView

	results []*Result // those not yet closed
	// current is the latest read of a topic. It stays after the read has ended.
	current *Result
	// readings has the latest read of each topic.
	readings map[string]*reading
	// window is set in a transaction.
	window *sharedWindow
	report *Report     // nil outside one
	queue  *shareQueue // the share group, if one is being read
	writer cachedWriter
	stale  staleStatements
	latest atomic.Pointer[record]
}

// NewSession returns a connection. It contacts no broker.
func (db *DB) NewSession(o SessionOptions) *Session {
	s := &Session{
		db: db, client: o.Client, notice: o.Notice, onLive: o.OnLive, admit: o.Admit, budget: o.Budget,
		level: Admin, cfg: db.cfg, readings: map[string]*reading{},
	}
	s.committer = offsets.NewCommitter(db.client, s.ownGroup(), s.readsAs)
	if a := o.Access; a != nil {
		s.user, s.level = a.User, a.Level
		s.topics, s.groups = compilePatterns(a.Topics), compilePatterns(a.Groups)
	}
	return s
}

// ownGroup returns the group that stands in for a ConsumerGroupId. Each user of a
// gateway connection gets a new one, or would miss the rows that the last committed.
func (s *Session) ownGroup() *offsets.OwnGroup {
	if s.client != nil {
		return offsets.NewOwnGroup()
	}
	return s.db.group
}

// readsAs reports that an open read depends on the membership.
func (s *Session) readsAs(member *consumergroup.Member) bool {
	return slices.ContainsFunc(s.results, func(r *Result) bool { return r.open() && r.ledger != nil && r.ledger.Member == member })
}

// Config returns the properties in force.
func (s *Session) Config() config.Config { return s.cfg }

// Progress says how far the latest statement has read. Any goroutine may call it.
func (s *Session) Progress() fetch.Stats {
	if r := s.latest.Load(); r != nil {
		return r.progress.Stats()
	}
	return fetch.Stats{}
}

// SetZone sets the time zone in which expressions work.
func (s *Session) SetZone(zone *time.Location) { s.zone = zone }

// ShadowPublic says that the client expects a bare name to be looked up in another
// schema first. Such names are then refused. The schema "" undoes it.
func (s *Session) ShadowPublic(schema string) { s.shadowedBy = schema }

// Release closes the session's results, forgets its uncommitted positions and temporary
// views, and leaves its groups, as a connection does when it goes back to the pool.
func (s *Session) Release() {
	for len(s.results) > 0 {
		if err := s.results[0].Close(); err != nil {
			s.warn(err.Error())
		}
	}
	s.forgetReads()
	s.committer.Reset(s.ownGroup())
	s.closeQueue()
	s.DropTemporaryViews()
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
