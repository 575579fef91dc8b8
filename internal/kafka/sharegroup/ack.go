package sharegroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// AckType is what to do with a message of a share group.
type AckType int8

// The ways to settle a message, numbered as in the protocol.
const (
	ackGap   AckType = iota // there is no message at this offset
	Accept                  // it is done
	Release                 // deliver it again
	Reject                  // never deliver it again
	ackRenew                // it is still being worked on
)

// MessageID names a message.
type MessageID struct {
	kafka.TP
	Offset int64
}

func compareMessageIDs(a, b MessageID) int {
	return cmp.Or(kafka.CompareTPs(a.TP, b.TP), cmp.Compare(a.Offset, b.Offset))
}

// Settle accepts, releases or rejects messages that Poll gave, and waits for the
// broker's word. Unless ctx had already ended or an id is wrong, the Member holds
// none of them afterwards. A message whose lock was lost will be delivered
// again: accepting or rejecting it gives sqlerr.PartitionLost.
func (s *Member) Settle(ctx context.Context, how AckType, ids []MessageID) error {
	if err := ctx.Err(); err != nil || len(ids) == 0 {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	bySession := map[*brokerSession][]MessageID{}
	for _, id := range ids {
		session, held := s.held[id]
		if !held {
			return sqlerr.InvalidArgument.New("this connection does not hold the message, or has settled it").In(id.Topic, id.Partition, id.Offset)
		}
		bySession[session] = append(bySession[session], id)
	}
	for _, id := range ids {
		delete(s.held, id)
	}
	// To cancel the request would end the connection, and with it every lock.
	ctx, cancel := context.WithTimeout(s.life, s.c.Config.Timeout)
	defer cancel()
	var failed error
	for session, ids := range bySession {
		refused, err := ids, error(kerr.ShareSessionNotFound)
		if session != nil {
			refused, err = s.acknowledge(ctx, session, how, ids)
		}
		if err != nil {
			failed = cmp.Or(failed, s.explainAck(how, refused, err))
		}
	}
	return failed
}

// lockLost reports whether a broker's answer means that it has taken the
// messages back.
func lockLost(err error) bool {
	return kafka.RefusedWith(err, kerr.InvalidRecordState, kerr.ShareSessionNotFound, kerr.InvalidShareSessionEpoch,
		kerr.NotLeaderForPartition, kerr.FencedLeaderEpoch, kerr.FencedStateEpoch, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID)
}

func (s *Member) explainAck(how AckType, refused []MessageID, err error) error {
	if lockLost(err) && how == Release {
		return nil
	}
	first, which := refused[0], "the message"
	if len(refused) > 1 {
		which = fmt.Sprintf("this and %d more messages", len(refused)-1)
	}
	var e *sqlerr.Error
	switch {
	case lockLost(err):
		e = sqlerr.PartitionLost.New("the lock on %s was lost before the acknowledgement: %w", which, err).
			WithHint("the group delivers such messages again, as when a lock runs out or a broker restarts")
	case kafka.ContextEnded(err), kafka.LinkFailed(err), kerr.IsRetriable(err):
		e = sqlerr.OutcomeUnknown.New("the broker did not confirm the acknowledgement of %s: %v", which, err).
			WithHint("if it did not arrive, the group delivers them again")
	default:
		e = sqlerr.From(s.c.Explain(err), sqlerr.Broker)
	}
	return e.In(first.Topic, first.Partition, first.Offset)
}

// acknowledge sends one request. With an error come the messages that it is about.
func (s *Member) acknowledge(ctx context.Context, session *brokerSession, how AckType, ids []MessageID) (refused []MessageID, err error) {
	slices.SortFunc(ids, compareMessageIDs)
	ids = slices.Compact(ids)
	if session.epoch == 0 {
		return ids, kerr.ShareSessionNotFound
	}
	req := kmsg.NewPtrShareAcknowledgeRequest()
	req.GroupID, req.MemberID, req.ShareSessionEpoch, req.IsRenewAck = &s.spec.Group, &s.member, session.epoch, how == ackRenew
	req.Topics = s.ackTopics(how, ids)
	resp, err := req.RequestWith(ctx, s.kc.Broker(int(session.node)))
	if err == nil {
		err = kafka.BrokerError(resp.ErrorCode, resp.ErrorMessage)
	}
	if err != nil {
		s.loseSession(session)
		return ids, err
	}
	session.advance()
	confirmed := map[kafka.TP]bool{}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			confirmed[kafka.TP{Topic: s.topicOf(t.TopicID), Partition: p.Partition}] = p.ErrorCode == 0
			err = cmp.Or(err, kafka.BrokerError(p.ErrorCode, p.ErrorMessage))
		}
	}
	refused = slices.DeleteFunc(ids, func(id MessageID) bool { return confirmed[id.TP] })
	if len(refused) == 0 {
		return nil, nil
	}
	return refused, cmp.Or(err, errors.New("the broker's answer leaves out a partition"))
}

// ackTopics turns sorted ids into runs of offsets.
func (s *Member) ackTopics(how AckType, ids []MessageID) (topics []kmsg.ShareAcknowledgeRequestTopic) {
	for i, id := range ids {
		if i == 0 || ids[i-1].Topic != id.Topic {
			topics = append(topics, kmsg.ShareAcknowledgeRequestTopic{TopicID: s.origins[id.Topic].TopicID})
		}
		t := &topics[len(topics)-1]
		if i == 0 || ids[i-1].TP != id.TP {
			t.Partitions = append(t.Partitions, kmsg.ShareAcknowledgeRequestTopicPartition{Partition: id.Partition})
		}
		p := &t.Partitions[len(t.Partitions)-1]
		if n := len(p.AcknowledgementBatches); n > 0 && p.AcknowledgementBatches[n-1].LastOffset == id.Offset-1 {
			p.AcknowledgementBatches[n-1].LastOffset++
			continue
		}
		p.AcknowledgementBatches = append(p.AcknowledgementBatches, kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch{
			FirstOffset: id.Offset, LastOffset: id.Offset, AcknowledgeTypes: []int8{int8(how)},
		})
	}
	return topics
}

func (s *Member) heldOn(session *brokerSession) (ids []MessageID) {
	for id, on := range s.held {
		if on == session {
			ids = append(ids, id)
		}
	}
	return ids
}

// loseSession starts afresh after a request whose effect is unknown. The broker
// releases a session's messages when it ends.
func (s *Member) loseSession(session *brokerSession) {
	session.epoch, session.partitions = 0, nil
	for _, id := range s.heldOn(session) {
		s.held[id] = nil
	}
}

// renewLocks renews what is held three times in a lock's life. A renewal that
// fails is not reported here: Settle finds out whether the lock lasted.
func (s *Member) renewLocks() {
	var due <-chan time.Time
	var period time.Duration
	for {
		select {
		case <-s.life.Done():
			return
		case lock := <-s.acquired:
			period = max(cmp.Or(lock, 30*time.Second)/3, 10*time.Millisecond)
			if due == nil {
				due = time.After(period)
			}
		case <-due:
			due = time.After(period)
			if !s.renew() {
				due = nil
			}
		}
	}
}

// renew reports whether anything is held.
func (s *Member) renew() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, cancel := context.WithTimeout(s.life, s.c.Config.Timeout)
	defer cancel()
	for _, session := range s.sessions {
		if ids := s.heldOn(session); ids != nil {
			_, _ = s.acknowledge(ctx, session, ackRenew, ids)
		}
	}
	return len(s.held) > 0
}
