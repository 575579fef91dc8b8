package consumergroup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// leavePatience is short: a member that fails to leave times out anyway.
const leavePatience = 3 * time.Second

// recountInterval is how often the group's leader looks for new partitions.
const recountInterval = 2 * time.Second

// term is one generation of a Member's membership.
type term struct {
	began  time.Time
	topics []string
	// counts is the partitions of each topic that were to be shared out. A
	// leader also has those of the other members' topics.
	counts map[string]int32
	leads  bool
	// brokerLed is set where the broker assigns the partitions, as it does while
	// any member has group.protocol=consumer. A generation is then the Member's own.
	brokerLed bool
	whole     bool // no more partitions are on their way to the Member
	again     bool // the Member must join again to let partitions go
}

// run speaks Kafka's classic group protocol, which every client and broker
// has. franz-go's own consumer is no use here: it does not tell an assignment
// and its generation in one step, which leases rest on.
func (m *Member) run(ctx context.Context) {
	defer close(m.done)
	defer m.leave()
	var failingSince time.Time
	for ctx.Err() == nil {
		t, err := m.join(ctx)
		if err == nil {
			failingSince = time.Time{}
			err = m.stay(ctx, t)
		}
		switch {
		case err == nil, ctx.Err() != nil, errors.Is(err, kerr.RebalanceInProgress):
			continue
		case errors.Is(err, kerr.UnknownMemberID):
			m.change(func() { m.dropOut(); m.now.memberID = "" })
			continue
		case errors.Is(err, kerr.IllegalGeneration):
			m.change(m.dropOut)
			continue
		case failingSince.IsZero():
			failingSince = time.Now()
		}
		if !kafka.WorthRetrying(err) || time.Since(failingSince) >= m.timeout {
			m.change(func() { m.now.Err = m.explain(err) })
		}
		_ = kafka.Sleep(ctx, kafka.MaxBackoff)
	}
}

// dropOut ends every lease. m.mu is held.
func (m *Member) dropOut() { m.now.Generation, m.now.Leases, m.now.Settled = -1, nil, false }

func (m *Member) explain(err error) error {
	switch {
	case errors.Is(err, errBrokerLed):
		return sqlerr.Unsupported.New("Singleton cannot work in group %q: the broker shares out its partitions, as a member has group.protocol=consumer", m.group).
			WithHint("use another ConsumerGroupId, or remove Singleton")
	case errors.Is(err, kerr.InconsistentGroupProtocol):
		return sqlerr.Broker.New("group %q has members that share partitions in another way: %w", m.group, err).
			WithHint("set Singleton and GroupType alike for all its members, or use another ConsumerGroupId")
	case errors.Is(err, kerr.InvalidSessionTimeout):
		return sqlerr.Broker.New("the broker does not allow a session timeout of %v: %w", m.session, err).
			WithHint("set session.timeout.ms in ConsumerProperties")
	case kafka.WorthRetrying(err) || kafka.ContextEnded(err):
		return m.c.TimedOut(time.Now().Add(-m.timeout), fmt.Errorf("group %q: %w", m.group, err))
	}
	return m.c.Explain(fmt.Errorf("group %q: %w", m.group, err))
}

// errBrokerLed keeps a Singleton out of a group that would not obey it.
var errBrokerLed = errors.New("the broker assigns the group's partitions")

func (m *Member) join(ctx context.Context) (*term, error) {
	t, before, err := m.prepareTerm(ctx)
	if err != nil {
		return nil, err
	}
	joined, err := m.askToJoin(ctx, t, before)
	if err != nil {
		return nil, err
	}
	t.began, t.leads, t.brokerLed = time.Now(), joined.LeaderID == joined.MemberID, joined.LeaderID == ""
	if m.singleton && t.brokerLed {
		m.change(func() { m.dropOut(); m.now.memberID = "" })
		m.sendLeave(joined.MemberID)
		return nil, errBrokerLed
	}
	i := slices.IndexFunc(m.balancers, func(b kgo.GroupBalancer) bool {
		return joined.Protocol != nil && b.ProtocolName() == *joined.Protocol
	})
	if i < 0 {
		return nil, kerr.InconsistentGroupProtocol
	}
	unbroken := m.unbroken(t, before, joined)
	assigned, err := m.sync(ctx, t, joined, m.balancers[i])
	m.change(func() {
		// A broker that leads takes no partition before the Member has let it go.
		if !unbroken || err != nil && !t.brokerLed {
			m.dropOut()
		}
		m.now.memberID = joined.MemberID
		if err == nil {
			m.adopt(t, joined.Generation, assigned, t.brokerLed || m.balancers[i].IsCooperative())
		} else if m.now.Generation >= 0 {
			m.now.Generation = joined.Generation
		}
	})
	return t, err
}

// prepareTerm finds out what the next generation is to be about.
func (m *Member) prepareTerm(ctx context.Context) (t *term, before Assignment, err error) {
	t = &term{}
	m.change(func() { m.now.Settled, m.pending, t.topics, before = false, false, m.topics, m.now })
	// No heartbeat goes out meanwhile, and the Member can join without the answers.
	ctx, cancel := context.WithTimeout(ctx, m.session/4)
	defer cancel()
	if m.singleton && before.memberID == "" {
		// To find out by joining would take partitions from the group's members.
		state, err := brokerLedState(ctx, m.kc, m.group)
		if err == nil && inUse(state) {
			return nil, before, errBrokerLed
		}
	}
	if counts, err := m.countPartitions(ctx, t.topics); err == nil {
		t.counts = counts
	}
	return t, before, nil
}

func (m *Member) askToJoin(ctx context.Context, t *term, before Assignment) (*kmsg.JoinGroupResponse, error) {
	owned := map[string][]int32{}
	for _, tp := range kafka.SortedTPs(before.Leases) {
		owned[tp.Topic] = append(owned[tp.Topic], tp.Partition)
	}
	req := kmsg.NewPtrJoinGroupRequest()
	req.Group, req.MemberID, req.ProtocolType = m.group, before.memberID, "consumer"
	req.SessionTimeoutMillis, req.RebalanceTimeoutMillis = int32(m.session.Milliseconds()), int32(m.rebalance.Milliseconds())
	for _, b := range m.balancers {
		req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{
			Name: b.ProtocolName(), Metadata: b.JoinGroupMetadata(t.topics, owned, before.Generation),
		})
	}
	joined, err := req.RequestWith(ctx, m.kc)
	if err == nil && joined.ErrorCode == kerr.MemberIDRequired.Code {
		req.MemberID = joined.MemberID
		m.change(func() { m.now.memberID = req.MemberID })
		joined, err = req.RequestWith(ctx, m.kc)
	}
	if err != nil {
		return nil, err
	}
	return joined, kerr.ErrorForCode(joined.ErrorCode)
}

// unbroken reports whether nobody else can have had the Member's partitions
// between its last generation and the one that it has joined.
func (m *Member) unbroken(t *term, before Assignment, joined *kmsg.JoinGroupResponse) bool {
	if joined.MemberID != before.memberID || joined.Generation < before.Generation {
		return false
	}
	// A broker that leads skips generations. It also takes back a member that has
	// timed out, under the same id, so only the clock tells that this one has not.
	return joined.Generation <= before.Generation+1 || t.brokerLed && time.Since(m.heard) < m.session
}

func (m *Member) sync(ctx context.Context, t *term, joined *kmsg.JoinGroupResponse, b kgo.GroupBalancer) (_ map[string][]int32, err error) {
	req := kmsg.NewPtrSyncGroupRequest()
	req.Group, req.MemberID, req.Generation = m.group, joined.MemberID, joined.Generation
	req.ProtocolType, req.Protocol = new("consumer"), joined.Protocol
	if t.leads {
		if req.GroupAssignment, t.counts, err = m.balance(ctx, b, joined.Members); err != nil {
			return nil, err
		}
	}
	resp, err := req.RequestWith(ctx, m.kc)
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if err != nil || len(resp.MemberAssignment) == 0 {
		return nil, err
	}
	return b.ParseSyncAssignment(resp.MemberAssignment)
}

// adopt takes on a generation's assignment. oneByOne says that a partition gets
// its next owner only when the last has let it go. m.mu is held.
func (m *Member) adopt(t *term, generation int32, assigned map[string][]int32, oneByOne bool) {
	leases := map[kafka.TP]kafka.Lease{}
	for topic, partitions := range assigned {
		for _, p := range partitions {
			tp := kafka.TP{Topic: topic, Partition: p}
			leases[tp] = m.now.Leases[tp]
			if leases[tp] == 0 {
				m.lastLease++
				leases[tp] = m.lastLease
			}
		}
	}
	t.whole = !oneByOne
	t.again = oneByOne && slices.ContainsFunc(kafka.SortedTPs(m.now.Leases), func(tp kafka.TP) bool { return leases[tp] == 0 })
	m.now.Generation, m.now.Leases, m.now.Err = generation, leases, nil
	m.shared = t.counts
}

// stay sends heartbeats until it is time to join again.
func (m *Member) stay(ctx context.Context, t *term) error {
	beat := time.NewTimer(m.heartbeat)
	defer beat.Stop()
	if !t.whole {
		beat.Reset(0)
	}
	answered, counted := time.Now(), time.Now()
	for {
		now, over := m.check(t)
		if over {
			return nil
		}
		select {
		case <-now.Changed:
			continue
		case <-ctx.Done():
			return ctx.Err()
		case <-beat.C:
			beat.Reset(m.heartbeat)
		}
		err := m.beat(ctx, now)
		if err == nil && !t.whole {
			t.whole, err = m.hasWholeShare(ctx, t, now)
		}
		rejoin := errors.Is(err, kerr.RebalanceInProgress)
		switch {
		case err == nil || rejoin:
			answered = time.Now()
			if now.Err != nil {
				m.change(func() { m.now.Err = nil })
			}
		case !kafka.WorthRetrying(err) && !kafka.ContextEnded(err):
			return err
		case time.Since(answered) >= m.timeout:
			m.change(func() { m.now.Err = m.explain(err) })
		}
		// Between reads, the leader is the one to notice new partitions.
		if err == nil && t.leads && time.Since(counted) >= recountInterval {
			rejoin, counted = m.countsChanged(ctx, t), time.Now()
		}
		if rejoin {
			m.change(func() { m.pending = true })
		}
	}
}

func (m *Member) countsChanged(ctx context.Context, t *term) bool {
	ctx, cancel := context.WithTimeout(ctx, m.session/4)
	defer cancel()
	counts, err := m.countPartitions(ctx, slices.Collect(maps.Keys(t.counts)))
	return err == nil && !maps.Equal(counts, t.counts)
}

// check settles a term, or says that it is over.
func (m *Member) check(t *term) (now Assignment, over bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if t.again || m.pending && m.holds == 0 || !slices.Equal(t.topics, m.topics) {
		return m.now, true
	}
	if !m.now.Settled && t.whole {
		m.now.Settled = true
		m.announce()
	}
	return m.now, false
}

// patience is how long a request may take without putting the session at risk.
func (m *Member) patience() time.Duration { return min(m.timeout, m.session/2) }

func (m *Member) beat(ctx context.Context, now Assignment) error {
	ctx, cancel := context.WithTimeout(ctx, m.patience())
	defer cancel()
	req := kmsg.NewPtrHeartbeatRequest()
	req.Group, req.MemberID, req.Generation = m.group, now.memberID, now.Generation
	sent := time.Now()
	resp, err := req.RequestWith(ctx, m.kc)
	if err != nil {
		return err
	}
	if resp.ErrorCode == 0 || resp.ErrorCode == kerr.RebalanceInProgress.Code {
		m.heard = sent
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}

func (m *Member) leave() {
	defer m.kc.Close()
	var id string
	m.change(func() {
		id, m.now.Err = m.now.memberID, sqlerr.Canceled.New("the connection has left group %q", m.group)
		m.dropOut()
	})
	if id != "" {
		m.sendLeave(id)
	}
}

func (m *Member) sendLeave(id string) {
	ctx, cancel := context.WithTimeout(context.Background(), leavePatience)
	defer cancel()
	req := kmsg.NewPtrLeaveGroupRequest()
	req.Group, req.MemberID, req.Members = m.group, id, []kmsg.LeaveGroupRequestMember{{MemberID: id}}
	_, _ = req.RequestWith(ctx, m.kc)
}
