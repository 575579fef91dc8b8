// Package consumergroup takes part in consumer groups, and stores and finds their commits.
package consumergroup

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Heartbeats go out from their own goroutine whatever the caller does, so the
// session can be short and a dead worker's partitions move soon.
const (
	defaultSession   = 15 * time.Second
	defaultHeartbeat = 500 * time.Millisecond
	defaultRebalance = 5 * time.Minute
)

// Assignment is a Member's state at one moment. Its map is never edited.
type Assignment struct {
	memberID   string
	Generation int32 // -1 while the Member is out of the group
	Leases     map[kafka.TP]kafka.Lease
	Settled    bool          // no rebalance is under way, and the topics are as asked
	Err        error         // why the Member cannot take part just now
	Changed    chan struct{} // closed when there is a newer one
}

// Member is a member of a consumer group. It fetches nothing: Readers follow
// its assignment. It is safe for concurrent use.
//
// A partition keeps its Lease from one generation to another only if nobody
// else can have owned it in between. A commit is sent only for a current Lease,
// under the generation that was read together with it, and the broker refuses a
// generation from before the partition moved. So a commit never lands on a
// partition that another member has begun to read.
type Member struct {
	c         *kafka.Client
	kc        *kgo.Client // its own, as a join holds up its connection
	group     string
	singleton bool
	balancers []kgo.GroupBalancer

	timeout, session, heartbeat, rebalance time.Duration

	stop context.CancelFunc
	done chan struct{}
	// heard is when the last heartbeat that renewed the session was sent. Only
	// run uses it.
	heard time.Time

	mu        sync.Mutex
	now       Assignment
	topics    []string
	holds     int
	pending   bool // a rebalance waits for the holds
	lastLease kafka.Lease
	// shared is the partitions of each topic that the assignment was made from.
	shared map[string]int32
}

// Join starts to join a group. A Read waits for the assignment, and reports
// what went wrong. The Member outlives ctx and must be closed.
func Join(ctx context.Context, c *kafka.Client, group string, topics []string, cfg *config.Config) (*Member, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	kc, err := c.Connect(kgo.ClientID(cfg.ClientID))
	if err != nil {
		return nil, c.Explain(err)
	}
	m := &Member{
		c: c, kc: kc, group: group, singleton: cfg.Singleton, balancers: balancers(cfg.Singleton),
		timeout:   cfg.Timeout,
		session:   cmp.Or(cfg.SessionTimeout, defaultSession),
		heartbeat: cmp.Or(cfg.HeartbeatInterval, defaultHeartbeat),
		rebalance: cmp.Or(cfg.RebalanceTimeout, defaultRebalance),
		done:      make(chan struct{}),
		now:       Assignment{Generation: -1, Changed: make(chan struct{})},
		topics:    kafka.Union(topics),
	}
	life, stop := context.WithCancel(c.Raw.Context())
	m.stop = stop
	go m.run(life)
	return m, nil
}

// Close leaves the group. It may be called more than once.
func (m *Member) Close() {
	m.stop()
	<-m.done
}

// Group returns the name of the Member's group.
func (m *Member) Group() string { return m.group }

// SetTopics replaces the Member's topics. A change makes it join again at
// once, holds or not.
func (m *Member) SetTopics(topics []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.setTopics(kafka.Union(topics))
}

// AddTopics is SetTopics for more topics beside the present ones.
func (m *Member) AddTopics(topics []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.setTopics(kafka.Union(m.topics, topics))
}

// HasTopic reports that the Member asks for partitions of the topic.
func (m *Member) HasTopic(topic string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Contains(m.topics, topic)
}

func (m *Member) setTopics(topics []string) {
	if !slices.Equal(topics, m.topics) {
		m.topics, m.now.Settled = topics, false
		m.announce()
	}
}

// announce wakes all who wait for a change. m.mu is held.
func (m *Member) announce() {
	close(m.now.Changed)
	m.now.Changed = make(chan struct{})
}

func (m *Member) change(edit func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	edit()
	m.announce()
}

// Assignment returns the present one, and waits for nothing.
func (m *Member) Assignment() Assignment {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.now
}

// await returns once ready, which runs under m.mu, says so.
func (m *Member) await(ctx context.Context, ready func() bool) (Assignment, error) {
	for {
		m.mu.Lock()
		now := m.now
		ok := now.Err != nil || ready()
		m.mu.Unlock()
		if ok {
			return now, now.Err
		}
		select {
		case <-now.Changed:
		case <-ctx.Done():
			return Assignment{}, ctx.Err()
		}
	}
}

// current reports that no rebalance is under way or about to begin. One that
// waits for a hold does not count, as the hold may be the caller's own. m.mu is held.
func (m *Member) current() bool { return m.now.Settled && (!m.pending || m.holds > 0) }

// Subscribe adds the topics of a read, and waits for an assignment that takes
// them into account. If the group has shared out fewer partitions than leaders
// has, it shares them out again.
func (m *Member) Subscribe(ctx context.Context, topics []string, leaders kafka.Leaders) (Assignment, error) {
	// The brokers learn of new partitions one by one, so a try may miss them.
	const tries = 4
	for try := 1; ; try++ {
		m.AddTopics(topics)
		now, err := m.await(ctx, m.current)
		if err != nil || try == tries || !m.rejoinFor(leaders) {
			return now, err
		}
	}
}

// rejoinFor asks for a rebalance if the last one left some of the partitions out.
func (m *Member) rejoinFor(leaders kafka.Leaders) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for tp := range leaders {
		if count, known := m.shared[tp.Topic]; known && tp.Partition >= count {
			m.pending = true
			m.announce()
			return true
		}
	}
	return false
}

// Hold makes rebalances wait until release is called, for at most the group's
// rebalance timeout. It first waits out one that is due or under way.
func (m *Member) Hold(ctx context.Context) (release func(), err error) {
	_, err = m.await(ctx, func() bool {
		if !m.current() {
			return false
		}
		m.holds++
		return true
	})
	if err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.holds--
		if m.pending {
			m.announce()
		}
	}), nil
}

// Owns reports whether the Member still has the partition under that lease.
// Lease 0 asks whether it has it at all.
func (m *Member) Owns(tp kafka.TP, lease kafka.Lease) bool { return m.Assignment().owns(tp, lease) }

func (a Assignment) owns(tp kafka.TP, lease kafka.Lease) bool {
	return a.Leases[tp] != 0 && (lease == 0 || lease == a.Leases[tp])
}

// owned tells the commits that the Member may still make from the others.
func (a Assignment) owned(commits []kafka.Commit) (kept []kafka.Commit, lost []kafka.TP) {
	for _, c := range commits {
		if a.owns(c.TP, c.Lease) {
			kept = append(kept, c)
		} else {
			lost = append(lost, c.TP)
		}
	}
	return kept, lost
}

type sendCommits func(kept []kafka.Commit, memberID string, generation int32) error

// commit calls send with the commits that the Member still owns, and the
// identity under which it does. When the group has moved on meanwhile, it finds
// out again what is owned and repeats. A nil Member commits from outside.
func (m *Member) commit(ctx context.Context, commits []kafka.Commit, send sendCommits) (lost []kafka.TP, err error) {
	if m == nil {
		return nil, send(commits, "", -1)
	}
	for began := time.Now(); ; {
		now := m.Assignment()
		kept, lost := now.owned(commits)
		if len(kept) == 0 {
			return lost, nil
		}
		err = send(kept, now.memberID, now.Generation)
		if !groupMovedOn(err) {
			return lost, err
		}
		if time.Since(began) > m.timeout {
			return lost, sqlerr.PartitionLost.New("group %q was rebalancing for %v, so nothing was committed", m.group, m.timeout).
				WithHint("read again: the rows since the last commit will be delivered once more")
		}
		select {
		case <-now.Changed:
		case <-time.After(m.heartbeat):
		case <-ctx.Done():
			return lost, ctx.Err()
		}
	}
}

// groupMovedOn reports whether a commit was refused for the identity that it came with.
func groupMovedOn(err error) bool {
	return kafka.RefusedWith(err, kerr.RebalanceInProgress, kerr.IllegalGeneration, kerr.UnknownMemberID, kerr.StaleMemberEpoch)
}
