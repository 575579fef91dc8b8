package kafka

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

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const (
	defaultShareBatch = 100
	shareFetchBytes   = 8 << 20
	// shareWait is how long a round may wait for messages. It is short because a
	// fetch is never cancelled: that would end the connection and its locks.
	shareWait = 200 * time.Millisecond
	// shareGrace is how long Poll waits past its deadline for a fetch under way,
	// whose messages would otherwise lose a delivery attempt for nothing.
	shareGrace = 500 * time.Millisecond
)

// shareSession is a Share's standing with one broker.
type shareSession struct {
	node       int32
	epoch      int32 // of the next request: 0 opens the session and -1 closes it
	partitions []TP
	topicIDs   map[string][16]byte
	failing    time.Time // since when, or zero
	checked    time.Time // when the broker last confirmed the isolation level
}

func (session *shareSession) advance() { session.epoch = session.epoch%math.MaxInt32 + 1 }

// shareRound is the result of asking each broker in turn, until one has messages.
type shareRound struct {
	chunks  []*Chunk
	trouble error // worth trying again; set if no broker answered
	err     error
	last    bool // the Share is outdated
}

// Poll acquires at most limit messages, or a default number for 0, and waits for
// the first until ctx ends. If by its deadline no broker is answering, the error
// says so, as the queue is then not known to be empty. What a fetch brings after
// its Poll has ended goes to the next, whatever that one's limit.
func (s *Share) Poll(ctx context.Context, limit int) ([]*Chunk, error) {
	if limit <= 0 {
		limit = defaultShareBatch
	}
	// The first round waits nowhere, or an idle broker would hold up a busy one.
	for wait := time.Duration(0); ; wait = shareWait {
		if s.pending == nil {
			if ctx.Err() != nil {
				return nil, s.pollEnded(ctx)
			}
			if deadline, ok := ctx.Deadline(); ok {
				wait = max(0, min(wait, time.Until(deadline)+time.Millisecond))
			}
			s.pending, s.asked = make(chan shareRound, 1), time.Now()
			go func(result chan<- shareRound) { result <- s.round(int32(min(limit, math.MaxInt32)), wait) }(s.pending)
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
func (s *Share) Receiving() bool { return s.pending != nil && s.traffic.lastMoved().After(s.asked) }

func (s *Share) awaitRound(ctx context.Context) (shareRound, bool) {
	select {
	case round := <-s.pending:
		return round, true
	case <-ctx.Done():
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		select {
		case round := <-s.pending:
			return round, true
		case <-time.After(shareGrace):
		}
	}
	return shareRound{}, false
}

func (s *Share) pollEnded(ctx context.Context) error {
	if s.failure != nil && linkFailed(s.failure) && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return s.c.explain(s.failure)
	}
	return ctx.Err()
}

// round fetches from one broker at a time, so that the limit holds for them all.
func (s *Share) round(limit int32, wait time.Duration) (result shareRound) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unreadable != nil {
		return s.reportUnreadable()
	}
	started := time.Now()
	byNode, err := s.route()
	if err != nil {
		return shareRound{err: err, last: s.outdated}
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
			session = &shareSession{node: node, topicIDs: map[string][16]byte{}}
			s.sessions[node] = session
		}
		asked := time.Now()
		chunks, err := s.fetch(session, byNode[node], limit, wait/time.Duration(len(nodes)))
		// Messages that came with an error are locked, so they go out and the error waits.
		if err == nil {
			session.failing, answered = time.Time{}, true
		} else if fatal := s.fetchFailed(session, later(asked, s.traffic.lastMoved()), err); fatal != nil && chunks == nil {
			return shareRound{err: fatal, last: s.outdated}
		}
		if chunks != nil {
			return shareRound{chunks: chunks}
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
	select {
	case <-time.After(wait/4 - time.Since(started)):
	case <-s.life.Done():
	}
	return result
}

func (s *Share) reportUnreadable() shareRound {
	round := shareRound{err: s.unreadable}
	s.unreadable = nil
	return round
}

// route groups the assigned partitions by their leader.
func (s *Share) route() (map[int32][]TP, error) {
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
	names := map[[16]byte]string{}
	for tp, l := range s.where {
		names[l.topicID] = tp.Topic
	}
	byNode := map[int32][]TP{}
	for _, t := range assigned {
		for _, partition := range t.Partitions {
			tp, node := TP{names[t.TopicID], partition}, int32(-1)
			if l, known := s.where[tp]; known {
				node = l.node
			}
			byNode[node] = append(byNode[node], tp)
		}
	}
	return byNode, nil
}

// relocate looks the leaders up again. If the cluster does not answer, the old
// ones stay, and their fetches count the time.
func (s *Share) relocate() error {
	ctx, cancel := s.c.traffic.patiently(s.life, s.c.cfg.Timeout)
	defer cancel()
	where, refused, err := s.c.lookUp(ctx, s.spec.Topics)
	if err != nil {
		return nil //nolint:nilerr // the fetches report it
	}
	if err := s.checkTopics(ctx, where, refused); err != nil {
		return err
	}
	s.where, s.stale = where, false
	return nil
}

// fetchFailed returns nil while a broker's failure is worth waiting out.
func (s *Share) fetchFailed(session *shareSession, asked time.Time, err error) error {
	s.stale = true
	if session.failing.IsZero() {
		session.failing = asked
		if linkFailed(err) {
			s.notice("share group %q is waiting for a broker: %s", s.spec.Group, sqlerr.From(s.c.explain(err), sqlerr.Broker).Message)
		}
	}
	if contextEnded(err) {
		return s.c.timedOut(asked, nil)
	}
	if !worthRetrying(err) && !lockLost(err) && !errors.Is(err, kerr.UnknownMemberID) {
		// For a deleted topic, a broker may answer with an error that does not say so.
		return cmp.Or(s.relocate(), shareError(s.spec.Group, s.c.explain(err)))
	}
	if time.Since(session.failing) > s.c.cfg.Timeout {
		return s.c.timedOut(session.failing, err)
	}
	return nil
}

// checkBroker makes sure that a fetch would neither give a rolled-back message
// nor skip a good one.
func (s *Share) checkBroker(session *shareSession, tps []TP) error {
	ctx, cancel := s.c.traffic.patiently(s.life, s.c.cfg.Timeout)
	defer cancel()
	broker := s.c.kc.Broker(int(session.node))
	if time.Since(session.checked) > isolationRecheck {
		if err := s.checkIsolation(ctx, broker); err != nil {
			return err
		}
		session.checked = time.Now()
	}
	return s.checkStarts(ctx, broker, tps)
}

// fetch may return messages of some partitions with the error of another.
func (s *Share) fetch(session *shareSession, tps []TP, limit int32, wait time.Duration) ([]*Chunk, error) {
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
	req.MaxBytes = int32(min(shareFetchBytes, max(minShare, s.traffic.bytesIn(roundTime))))
	req.MaxRecords, req.BatchSize, req.ShareAcquireMode = limit, limit, 1 // 1: the limit is exact
	for _, tp := range session.partitions {
		if session.epoch > 0 && !slices.Contains(tps, tp) {
			req.ForgottenTopicsData = append(req.ForgottenTopicsData,
				kmsg.ShareFetchRequestForgottenTopicsData{TopicID: session.topicIDs[tp.Topic], Partitions: []int32{tp.Partition}})
		}
	}
	for i, tp := range tps {
		if i == 0 || tps[i-1].Topic != tp.Topic {
			session.topicIDs[tp.Topic] = s.where[tp].topicID
			req.Topics = append(req.Topics, kmsg.ShareFetchRequestTopic{TopicID: session.topicIDs[tp.Topic]})
		}
		t := &req.Topics[len(req.Topics)-1]
		t.Partitions = append(t.Partitions, kmsg.ShareFetchRequestTopicPartition{Partition: tp.Partition, PartitionMaxBytes: shareFetchBytes})
	}
	session.partitions = tps

	ctx, cancel := s.traffic.patiently(s.life, s.c.cfg.Timeout+wait)
	defer cancel()
	resp, err := req.RequestWith(ctx, s.kc.Broker(int(session.node)))
	if err == nil {
		err = withDetail(resp.ErrorCode, resp.ErrorMessage)
	}
	if err != nil {
		s.loseSession(session)
		return nil, err
	}
	session.advance()
	return s.receive(ctx, session, resp)
}

func (session *shareSession) topicOf(id [16]byte) string {
	for topic, known := range session.topicIDs {
		if known == id {
			return topic
		}
	}
	return ""
}

func (s *Share) receive(ctx context.Context, session *shareSession, resp *kmsg.ShareFetchResponse) (chunks []*Chunk, failed error) {
	var gaps, unsent []MessageID
	for _, t := range resp.Topics {
		for i := range t.Partitions {
			p := &t.Partitions[i]
			tp := TP{session.topicOf(t.TopicID), p.Partition}
			if err := withDetail(p.ErrorCode, p.ErrorMessage); err != nil {
				failed = cmp.Or(failed, fmt.Errorf("%s: %w", nameAll([]TP{tp}), err))
			}
			if len(p.AcquiredRecords) == 0 {
				continue
			}
			got, err := splitAcquired(tp, p, s.c.cfg.MaxMessageBytes)
			s.unreadable = cmp.Or(s.unreadable, err)
			gaps, unsent = append(gaps, got.gaps...), append(unsent, got.unsent...)
			if got.messages != nil {
				chunks = append(chunks, NewChunk(tp, got.messages))
			}
		}
	}
	for _, chunk := range chunks {
		for _, m := range chunk.messages {
			s.held[MessageID{chunk.TP, m.Offset}] = session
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
