package sharegroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/link"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const (
	defaultBatch = 100
	fetchBytes   = 8 << 20
	// roundWait is how long a round may wait for messages. It is short because a
	// fetch is never cancelled: that would end the connection and its locks.
	roundWait = 200 * time.Millisecond
	// pollGrace is how long Poll waits past its deadline for a fetch under way,
	// whose messages would otherwise lose a delivery attempt for nothing.
	pollGrace = 500 * time.Millisecond
)

// brokerSession is what a Member and one broker both keep between fetches.
type brokerSession struct {
	node       int32
	epoch      int32 // of the next request: 0 opens the session and -1 closes it
	partitions []kafka.TP
	failing    time.Time // since when, or zero
	checked    time.Time // when the broker last confirmed the isolation level
}

func (session *brokerSession) advance() { session.epoch = session.epoch%math.MaxInt32 + 1 }

// roundResult is the result of asking each broker in turn, until one has messages.
type roundResult struct {
	chunks  []*records.Chunk
	trouble error // worth trying again; set if no broker answered
	err     error
	last    bool // the Member is outdated
}

// Poll acquires at most limit messages, or a default number for 0, and waits for
// the first until ctx ends. If by its deadline no broker is answering, the error
// says so, as the queue is then not known to be empty. What a fetch brings after
// its Poll has ended goes to the next, whatever that one's limit.
func (s *Member) Poll(ctx context.Context, limit int) ([]*records.Chunk, error) {
	if limit <= 0 {
		limit = defaultBatch
	}
	// The first round waits nowhere, or an idle broker would hold up a busy one.
	for wait := time.Duration(0); ; wait = roundWait {
		if s.pending == nil {
			if ctx.Err() != nil {
				return nil, s.pollEnded(ctx)
			}
			if deadline, ok := ctx.Deadline(); ok {
				wait = max(0, min(wait, time.Until(deadline)+time.Millisecond))
			}
			s.pending, s.asked = make(chan roundResult, 1), time.Now()
			go func(result chan<- roundResult) { result <- s.round(int32(min(limit, math.MaxInt32)), wait) }(s.pending)
		}
		round, ok := s.awaitRound(ctx)
		if !ok {
			return nil, s.pollEnded(ctx)
		}
		s.pending, s.failure = nil, round.trouble
		if round.last {
			s.Close()
		}
		if round.chunks != nil || round.err != nil {
			return round.chunks, round.err
		}
	}
}

// Receiving reports whether a fetch that outlived its Poll is still arriving.
func (s *Member) Receiving() bool { return s.pending != nil && s.traffic.LastMoved().After(s.asked) }

func (s *Member) awaitRound(ctx context.Context) (roundResult, bool) {
	select {
	case round := <-s.pending:
		return round, true
	case <-ctx.Done():
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		select {
		case round := <-s.pending:
			return round, true
		case <-time.After(pollGrace):
		}
	}
	return roundResult{}, false
}

func (s *Member) pollEnded(ctx context.Context) error {
	if s.failure != nil && kafka.LinkFailed(s.failure) && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return s.c.Explain(s.failure)
	}
	return ctx.Err()
}

// round fetches from one broker at a time, so that the limit holds for them all.
func (s *Member) round(limit int32, wait time.Duration) (result roundResult) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unreadable != nil {
		return s.reportUnreadable()
	}
	started := time.Now()
	byNode, err := s.route()
	if err != nil {
		return roundResult{err: err, last: s.outdated}
	}
	for node, session := range s.sessions {
		if byNode[node] == nil {
			session.failing = time.Time{}
		}
	}
	nodes := slices.Sorted(maps.Keys(byNode))
	answered := false
	for range nodes {
		s.turn++
		node := nodes[s.turn%len(nodes)]
		session := s.sessions[node]
		if session == nil {
			session = &brokerSession{node: node}
			s.sessions[node] = session
		}
		asked := time.Now()
		chunks, err := s.fetch(session, byNode[node], limit, wait/time.Duration(len(nodes)))
		// Messages that came with an error are locked, so they go out and the error waits.
		if err == nil {
			session.failing, answered = time.Time{}, true
		} else if fatal := s.fetchFailed(session, link.Later(asked, s.traffic.LastMoved()), err); fatal != nil && chunks == nil {
			return roundResult{err: fatal, last: s.outdated}
		}
		if chunks != nil {
			return roundResult{chunks: chunks}
		}
		if s.unreadable != nil {
			return s.reportUnreadable()
		}
		result.trouble = cmp.Or(err, result.trouble)
	}
	if answered {
		result.trouble = nil
	}
	// A broker that fails, or is still loading the group's state, answers at once.
	_ = kafka.Sleep(s.life, wait/4-time.Since(started))
	return result
}

func (s *Member) reportUnreadable() roundResult {
	round := roundResult{err: s.unreadable}
	s.unreadable = nil
	return round
}

// route groups the assigned partitions by their leader.
func (s *Member) route() (map[int32][]kafka.TP, error) {
	if s.life.Err() != nil {
		return nil, sqlerr.Connection.New("the share group's reader is closed")
	}
	assigned, err := s.group.current()
	if err != nil {
		return nil, err
	}
	if s.stale || len(assigned) == 0 {
		if err := s.relocate(); err != nil {
			return nil, err
		}
	}
	byNode := map[int32][]kafka.TP{}
	for _, t := range assigned {
		for _, partition := range t.Partitions {
			tp, node := kafka.TP{Topic: s.topicOf(t.TopicID), Partition: partition}, int32(-1)
			if l, known := s.leaders[tp]; known {
				node = l.Node
			}
			byNode[node] = append(byNode[node], tp)
		}
	}
	return byNode, nil
}

// relocate looks the leaders up again. If the cluster does not answer, the old
// ones stay, and their fetches count the time.
func (s *Member) relocate() error {
	ctx, cancel := s.c.Patiently(s.life, s.c.Config.Timeout)
	defer cancel()
	leaders, refused, err := s.c.LookUpLeaders(ctx, s.spec.Topics)
	if err != nil {
		return nil //nolint:nilerr // the fetches report it
	}
	if err := s.checkTopics(ctx, leaders, refused); err != nil {
		return err
	}
	s.leaders, s.stale = leaders, false
	return nil
}

// fetchFailed returns nil while a broker's failure is worth waiting out.
func (s *Member) fetchFailed(session *brokerSession, asked time.Time, err error) error {
	s.stale = true
	if session.failing.IsZero() {
		session.failing = asked
		if kafka.LinkFailed(err) {
			s.notice("share group %q is waiting for a broker: %s", s.spec.Group, sqlerr.From(s.c.Explain(err), sqlerr.Broker).Message)
		}
	}
	if kafka.ContextEnded(err) {
		return s.c.TimedOut(asked, nil)
	}
	if !kafka.WorthRetrying(err) && !lockLost(err) && !errors.Is(err, kerr.UnknownMemberID) {
		// For a deleted topic, a broker may answer with an error that does not say so.
		return cmp.Or(s.relocate(), shareError(s.spec.Group, s.c.Explain(err)))
	}
	if time.Since(session.failing) > s.c.Config.Timeout {
		return s.c.TimedOut(session.failing, err)
	}
	return nil
}

// checkBroker makes sure that a fetch would neither give a rolled-back message
// nor skip a good one.
func (s *Member) checkBroker(session *brokerSession, tps []kafka.TP) error {
	ctx, cancel := s.c.Patiently(s.life, s.c.Config.Timeout)
	defer cancel()
	broker := s.c.Raw.Broker(int(session.node))
	if time.Since(session.checked) > isolationRecheck {
		if err := s.checkIsolation(ctx, broker); err != nil {
			return err
		}
		session.checked = time.Now()
	}
	return s.checkStarts(ctx, broker, tps)
}

// fetch may return messages of some partitions with the error of another.
func (s *Member) fetch(session *brokerSession, tps []kafka.TP, limit int32, wait time.Duration) ([]*records.Chunk, error) {
	if session.node < 0 {
		return nil, kerr.LeaderNotAvailable
	}
	if err := s.checkBroker(session, tps); err != nil {
		return nil, err
	}
	req := kmsg.NewPtrShareFetchRequest()
	req.GroupID, req.MemberID, req.ShareSessionEpoch = &s.spec.Group, &s.member, session.epoch
	req.MaxWaitMillis, req.MinBytes = int32(wait.Milliseconds()), 1
	// Locks run, and cannot be renewed, for as long as the response takes.
	req.MaxBytes = int32(min(fetchBytes, s.traffic.FetchLimit()))
	req.MaxRecords, req.BatchSize, req.ShareAcquireMode = limit, limit, 1 // 1: the limit is exact
	for _, tp := range session.partitions {
		if session.epoch > 0 && !slices.Contains(tps, tp) {
			req.ForgottenTopicsData = append(req.ForgottenTopicsData,
				kmsg.ShareFetchRequestForgottenTopicsData{TopicID: s.origins[tp.Topic].TopicID, Partitions: []int32{tp.Partition}})
		}
	}
	for i, tp := range tps {
		if i == 0 || tps[i-1].Topic != tp.Topic {
			req.Topics = append(req.Topics, kmsg.ShareFetchRequestTopic{TopicID: s.origins[tp.Topic].TopicID})
		}
		t := &req.Topics[len(req.Topics)-1]
		t.Partitions = append(t.Partitions, kmsg.ShareFetchRequestTopicPartition{Partition: tp.Partition, PartitionMaxBytes: fetchBytes})
	}
	session.partitions = tps

	ctx, cancel := s.traffic.Patiently(s.life, s.c.Config.Timeout+wait)
	defer cancel()
	resp, err := req.RequestWith(ctx, s.kc.Broker(int(session.node)))
	if err == nil {
		err = kafka.BrokerError(resp.ErrorCode, resp.ErrorMessage)
	}
	if err != nil {
		s.loseSession(session)
		return nil, err
	}
	session.advance()
	return s.receive(ctx, session, resp)
}

func (s *Member) topicOf(id kafka.TopicID) string {
	for topic, origin := range s.origins {
		if origin.TopicID == id {
			return topic
		}
	}
	return ""
}

func (s *Member) receive(ctx context.Context, session *brokerSession, resp *kmsg.ShareFetchResponse) (chunks []*records.Chunk, failed error) {
	var gaps, unsent []MessageID
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			tp := kafka.TP{Topic: s.topicOf(t.TopicID), Partition: p.Partition}
			if err := kafka.BrokerError(p.ErrorCode, p.ErrorMessage); err != nil {
				failed = cmp.Or(failed, fmt.Errorf("%s: %w", kafka.NamePartitions(tp), err))
			}
			if len(p.AcquiredRecords) == 0 {
				continue
			}
			got, err := splitAcquired(tp, p, s.c.Config.MaxMessageBytes)
			s.unreadable = cmp.Or(s.unreadable, err)
			gaps, unsent = append(gaps, got.gaps...), append(unsent, got.unsent...)
			if got.messages != nil {
				chunks = append(chunks, records.NewChunk(tp, got.messages))
			}
			for _, m := range got.messages {
				s.held[MessageID{tp, m.Offset}] = session
			}
		}
	}
	// If these fail the locks run out, and the offsets come round again.
	if gaps != nil {
		_, _ = s.acknowledge(ctx, session, ackGap, gaps)
	}
	if unsent != nil {
		_, _ = s.acknowledge(ctx, session, Release, unsent)
	}
	if chunks != nil {
		select {
		case s.acquired <- time.Duration(resp.AcquisitionLockTimeoutMillis) * time.Millisecond:
		default:
		}
	}
	return chunks, failed
}
