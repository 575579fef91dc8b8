package kafka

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

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// ShareSpec says which share group to join.
type ShareSpec struct {
	Group, ClientID string
	Topics          []string
	TopicIDs        map[string]TopicID // of the topics that the statement was planned for
	Isolation       ShareIsolation
	Notice          func(string) // optional
}

// Share is a member of a share group, for one goroutine at a time.
//
// It speaks the protocol itself. franz-go's share consumer accepts whatever a
// poll left unsettled, and acquires a fixed number from every broker at once,
// while a Share accepts only what Settle names and acquires only what Poll asks.
type Share struct {
	c      *Client
	kc     *kgo.Client // its own: a broker ties the locks to the connection
	spec   ShareSpec
	member string
	// origins has the topics' ids, which are the same for a Share's whole life.
	origins map[string]Origin

	traffic *traffic // of kc

	life    context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	closed  sync.Once

	group       shareMembership
	coordinator *kgo.Broker // the heartbeats' own; nil until found

	// Only the caller's goroutine uses these.
	pending chan shareRound // a fetch that outlived its Poll
	asked   time.Time       // when pending began
	failure error           // of the last round, if no broker answered in it

	// mu is held across each request of a session, as the broker numbers them.
	mu       sync.Mutex
	where    layout
	stale    bool // where needs looking up again
	sessions map[int32]*shareSession
	turn     int
	held     map[MessageID]*shareSession // nil once the lock is lost
	acquired chan time.Duration          // tells the renewer how long locks last

	anyIsolation bool        // the group's level needs no more checking
	started      map[TP]bool // a fetch there is known to skip nothing
	unreadable   error       // of a fetch whose other messages went out first
	outdated     bool        // only a new Share can go on
}

// shareMembership is what the heartbeats have brought.
type shareMembership struct {
	mu       sync.Mutex
	assigned []kmsg.ShareGroupHeartbeatResponseAssignmentTopicPartition
	err      error
	ready    chan struct{} // closed at the first assignment of every topic, or error
}

// OpenShare joins a share group and waits for its assignment.
func (c *Client) OpenShare(ctx context.Context, spec ShareSpec) (*Share, error) {
	if err := c.needShareGroups(ctx, spec.Group); err != nil {
		return nil, err
	}
	where, err := c.layoutOf(ctx, spec.Topics, false)
	if err != nil {
		return nil, err
	}
	id := uuid.New()
	s := &Share{
		c: c, traffic: new(traffic), spec: spec, member: base64.RawURLEncoding.EncodeToString(id[:]), where: where, origins: where.origins(), started: map[TP]bool{},
		sessions: map[int32]*shareSession{}, held: map[MessageID]*shareSession{}, acquired: make(chan time.Duration, 1),
	}
	if topic := s.otherTopic(spec.TopicIDs); topic != "" {
		return nil, StalePlan(topic)
	}
	if err := c.retry(ctx, func(ctx context.Context) error { return s.checkIsolation(ctx, c.kc) }); err != nil {
		return nil, err
	}
	added, unanchored := c.anchorShare(ctx, spec.Group, where)
	for tp := range where {
		s.started[tp] = !slices.Contains(added, tp)
	}
	if len(added) == 0 && unanchored == nil {
		c.rememberShareTopics(spec.Group, where)
	}
	s.kc, err = kgo.NewClient(append(c.options(),
		kgo.Dialer(s.traffic.claimAll(c.dial)),
		kgo.ClientID(cmp.Or(spec.ClientID, c.cfg.ClientID)),
		kgo.RetryTimeout(ownRetries),
		kgo.ConnIdleTimeout(10*time.Minute),
	)...)
	if err != nil {
		return nil, c.explain(err)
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
	case <-time.After(c.cfg.Timeout):
		err = sqlerr.Timeout.New("share group %q gave no partition within %v", spec.Group, c.cfg.Timeout).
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

func (s *Share) notice(format string, args ...any) {
	if s.spec.Notice != nil {
		s.spec.Notice(fmt.Sprintf(format, args...))
	}
}

// Serves reports whether a statement can go on with this Share. One leaves its
// group when its topic is gone, or has partitions that it cannot start as a member.
func (s *Share) Serves(spec ShareSpec) bool {
	return s.life.Err() == nil && spec.Group == s.spec.Group && slices.Equal(spec.Topics, s.spec.Topics) &&
		spec.Isolation == s.spec.Isolation && s.otherTopic(spec.TopicIDs) == ""
}

// otherTopic returns a topic whose id is not the one given, or "".
func (s *Share) otherTopic(ids map[string]TopicID) string {
	for topic, origin := range s.origins {
		if origin.TopicID.Differs(ids[topic]) {
			return topic
		}
	}
	return ""
}

// Origin tells which topic of this name the messages come from.
func (s *Share) Origin(topic string) Origin { return s.origins[topic] }

func (g *shareMembership) current() ([]kmsg.ShareGroupHeartbeatResponseAssignmentTopicPartition, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.assigned, g.err
}

// heartbeats keeps the membership until Close. Poll reports the last one's error.
func (s *Share) heartbeats() {
	const (
		eager      = 50 * time.Millisecond
		afterError = 500 * time.Millisecond
		// In a large group a member may never get a part of every topic.
		settling = 2 * time.Second
	)
	g := &s.group
	ready := sync.OnceFunc(func() { close(g.ready) })
	var firstAssigned time.Time
	for epoch := int32(0); ; {
		resp, err := s.heartbeat(epoch)
		if errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.FencedMemberEpoch) {
			resp, err = s.heartbeat(0)
		}
		g.mu.Lock()
		if g.err = err; err == nil && resp.Assignment != nil {
			g.assigned = resp.Assignment.TopicPartitions
		}
		topics := len(g.assigned)
		g.mu.Unlock()
		if topics > 0 && firstAssigned.IsZero() {
			firstAssigned = time.Now()
		}
		// An assignment comes only with a heartbeat, which is not due for seconds.
		pause := eager
		switch {
		case err != nil:
			ready()
			pause = afterError
		case topics >= len(s.spec.Topics), topics > 0 && time.Since(firstAssigned) > settling:
			ready()
			pause = max(eager, time.Duration(resp.HeartbeatIntervalMillis)*time.Millisecond)
		}
		if err == nil {
			epoch = resp.MemberEpoch
		}
		select {
		case <-time.After(pause):
		case <-s.life.Done():
			return
		}
	}
}

func (s *Share) heartbeat(epoch int32) (resp *kmsg.ShareGroupHeartbeatResponse, err error) {
	req := kmsg.NewPtrShareGroupHeartbeatRequest()
	// With the topics comes the whole assignment, so a lost reply costs nothing.
	req.GroupID, req.MemberID, req.MemberEpoch, req.SubscribedTopicNames = s.spec.Group, s.member, epoch, s.spec.Topics
	err = s.c.retry(s.life, func(ctx context.Context) (err error) {
		if s.coordinator == nil {
			// franz-go would send this kind of heartbeat to the first coordinator for ever.
			if s.coordinator, err = findCoordinator(ctx, s.kc, s.spec.Group); err != nil {
				return err
			}
		}
		if resp, err = req.RequestWith(ctx, s.coordinator); err == nil {
			err = withDetail(resp.ErrorCode, resp.ErrorMessage)
		}
		if err != nil {
			s.coordinator = nil
		}
		return err
	})
	return resp, shareError(s.spec.Group, err)
}

// maxLeaveWait is how long Close tries to say goodbye. A broker that does not
// hear it releases the messages when it sees the connection end.
const maxLeaveWait = 10 * time.Second

// Close releases the messages that are not settled and leaves the group.
func (s *Share) Close() {
	s.closed.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), min(s.c.cfg.Timeout, maxLeaveWait))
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
func (c *Client) needShareGroups(ctx context.Context, group string) error {
	if group == "" {
		return sqlerr.InvalidArgument.New("GroupType=Share needs the name of a group").WithHint("set ConsumerGroupId")
	}
	return c.retry(ctx, func(ctx context.Context) error {
		req := kmsg.NewPtrApiVersionsRequest()
		req.ClientSoftwareName, req.ClientSoftwareVersion = "kafkasql", "1"
		resp, err := req.RequestWith(ctx, c.kc)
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
