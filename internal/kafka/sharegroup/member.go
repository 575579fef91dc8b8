// Package sharegroup reads topics as queues, in share groups, and moves those groups.
package sharegroup

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/link"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Spec says which share group to join.
type Spec struct {
	Group, ClientID string
	Topics          []string
	TopicIDs        map[string]kafka.TopicID // of the topics that the statement was planned for
	Isolation       Isolation
	Notice          func(string) // optional
}

// Member is a member of a share group, for one goroutine at a time.
//
// It speaks the protocol itself. franz-go's share consumer accepts whatever a
// poll left unsettled, and acquires a fixed number from every broker at once,
// while a Member accepts only what Settle names and acquires only what Poll asks.
type Member struct {
	c      *kafka.Client
	kc     *kgo.Client // its own: a broker ties the locks to the connection
	spec   Spec
	member string
	// origins has the topics' ids, which are the same for a Member's whole life.
	origins map[string]kafka.Origin

	traffic *link.Traffic // of kc

	life    context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	closed  sync.Once

	group       membership
	coordinator *kgo.Broker // the heartbeats' own; nil until found

	// Only the caller's goroutine uses these.
	pending chan roundResult // a fetch that outlived its Poll
	asked   time.Time        // when pending began
	failure error            // of the last round, if no broker answered in it

	// mu is held across each request of a session, as the broker numbers them.
	mu       sync.Mutex
	leaders  kafka.Leaders
	stale    bool // leaders needs looking up again
	sessions map[int32]*brokerSession
	turn     int
	held     map[MessageID]*brokerSession // nil once the lock is lost
	acquired chan time.Duration           // tells the renewer how long locks last

	anyIsolation bool              // the group's level needs no more checking
	started      map[kafka.TP]bool // a fetch there is known to skip nothing
	unreadable   error             // of a fetch whose other messages went out first
	outdated     bool              // only a new Member can go on
}

// Groups opens and moves the share groups of one cluster. It is safe for concurrent use.
type Groups struct {
	c *kafka.Client
	// topicIDs has the id that each shareTopic had when it was last read.
	topicIDs sync.Map
}

// NewGroups returns the share groups of a client's cluster. It contacts no broker.
func NewGroups(c *kafka.Client) *Groups { return &Groups{c: c} }

// Open joins a share group and waits for its assignment.
func (g *Groups) Open(ctx context.Context, spec Spec) (*Member, error) {
	if err := needShareGroups(ctx, g.c, spec.Group); err != nil {
		return nil, err
	}
	leaders, err := g.c.LeadersOf(ctx, spec.Topics, false)
	if err != nil {
		return nil, err
	}
	id := uuid.New()
	s := &Member{
		c: g.c, traffic: new(link.Traffic), spec: spec, member: base64.RawURLEncoding.EncodeToString(id[:]),
		leaders: leaders, origins: leaders.Origins(), started: map[kafka.TP]bool{},
		sessions: map[int32]*brokerSession{}, held: map[MessageID]*brokerSession{}, acquired: make(chan time.Duration, 1),
	}
	if topic := s.otherTopic(spec.TopicIDs); topic != "" {
		return nil, kafka.StalePlan(topic)
	}
	if err := g.c.Retry(ctx, func(ctx context.Context) error { return s.checkIsolation(ctx, g.c.Raw) }); err != nil {
		return nil, err
	}
	added, unanchored := g.anchorShare(ctx, spec.Group, leaders)
	for tp := range leaders {
		s.started[tp] = !slices.Contains(added, tp)
	}
	if len(added) == 0 && unanchored == nil {
		g.rememberShareTopics(spec.Group, leaders)
	}
	s.kc, err = g.c.Connect(
		kgo.Dialer(g.c.Dialer(s.traffic)),
		kgo.ClientID(cmp.Or(spec.ClientID, g.c.Config.ClientID)),
		kgo.ConnIdleTimeout(10*time.Minute),
	)
	if err != nil {
		return nil, g.c.Explain(err)
	}
	s.group.ready = make(chan struct{})
	s.life, s.stop = context.WithCancel(context.Background())
	s.workers.Go(s.heartbeats)
	s.workers.Go(s.renewLocks)

	select {
	case <-s.group.ready:
		_, err = s.group.current()
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(g.c.Config.Timeout):
		err = sqlerr.Timeout.New("share group %q gave no partition within %v", spec.Group, g.c.Config.Timeout).
			WithHint("check that the brokers can create __share_group_state, which by default needs three of them")
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	if unanchored != nil {
		s.notice("share group %q may have no stored start, and would then miss what arrives while it has no member; "+
			"CALL SeekOffset stores one: %s", spec.Group, sqlerr.From(unanchored, sqlerr.Broker).Message)
	}
	return s, nil
}

func (s *Member) notice(format string, args ...any) {
	if s.spec.Notice != nil {
		s.spec.Notice(fmt.Sprintf(format, args...))
	}
}

// Serves reports whether a statement can go on with this Member. One leaves its
// group when its topic is gone, or has partitions that it cannot start as a member.
func (s *Member) Serves(spec Spec) bool {
	return s.life.Err() == nil && spec.Group == s.spec.Group && slices.Equal(spec.Topics, s.spec.Topics) &&
		spec.Isolation == s.spec.Isolation && s.otherTopic(spec.TopicIDs) == ""
}

// otherTopic returns a topic whose id is not the one given, or "".
func (s *Member) otherTopic(ids map[string]kafka.TopicID) string {
	for topic, origin := range s.origins {
		if origin.TopicID.Differs(ids[topic]) {
			return topic
		}
	}
	return ""
}

// Origin tells which topic of this name the messages come from.
func (s *Member) Origin(topic string) kafka.Origin { return s.origins[topic] }

// maxLeaveWait is how long Close tries to say goodbye. A broker that does not
// hear it releases the messages when it sees the connection end.
const maxLeaveWait = 10 * time.Second

// Close releases the messages that are not settled and leaves the group.
func (s *Member) Close() {
	s.closed.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), min(s.c.Config.Timeout, maxLeaveWait))
		defer cancel()
		// A request under way is given the time to finish.
		defer context.AfterFunc(ctx, s.stop)()
		if s.pending != nil {
			<-s.pending
		}
		s.mu.Lock()
		for _, session := range s.sessions {
			if session.epoch > 0 {
				session.epoch = -1
				_, _ = s.acknowledge(ctx, session, Release, s.heldOn(session))
			}
		}
		clear(s.held)
		if s.unreadable != nil {
			s.notice("share group %q gives a message up after a few deliveries, and one could not be read: %v", s.spec.Group, s.unreadable)
		}
		s.mu.Unlock()
		s.stop()
		s.workers.Wait()

		req := kmsg.NewPtrShareGroupHeartbeatRequest()
		req.GroupID, req.MemberID, req.MemberEpoch = s.spec.Group, s.member, -1
		_, _ = req.RequestWith(ctx, s.kc)
		s.kc.Close()
	})
}

func errNoShareGroups() error {
	return sqlerr.Unsupported.New("this cluster has no share groups: GroupType=Share needs Kafka 4.2.1 or later, with the feature share.version on").
		WithHint("upgrade the brokers, or use GroupType=Consumer")
}

// needShareGroups checks for the protocol version that brought lock renewal and
// exact record limits.
func needShareGroups(ctx context.Context, c *kafka.Client, group string) error {
	if group == "" {
		return sqlerr.InvalidArgument.New("GroupType=Share needs the name of a group").WithHint("set ConsumerGroupId")
	}
	return c.Retry(ctx, func(ctx context.Context) error {
		req := kmsg.NewPtrApiVersionsRequest()
		req.ClientSoftwareName, req.ClientSoftwareVersion = "kafkasql", "1"
		resp, err := req.RequestWith(ctx, c.Raw)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(resp.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool {
			return k.ApiKey == kmsg.ShareFetch.Int16() && k.MaxVersion >= 2
		}) {
			return errNoShareGroups()
		}
		return nil
	})
}

func shareError(group string, err error) error {
	switch {
	case errors.Is(err, kerr.UnsupportedVersion):
		return errNoShareGroups()
	case errors.Is(err, kerr.GroupIDNotFound):
		return sqlerr.InvalidArgument.New("group %q exists and is not a share group", group).WithHint("choose another ConsumerGroupId")
	case errors.Is(err, kerr.NonEmptyGroup):
		return sqlerr.CannotCommit.New("share group %q has active members, and can be moved only while it is empty", group).
			WithHint("stop its readers first")
	}
	return err
}
