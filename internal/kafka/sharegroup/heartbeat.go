package sharegroup

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka"
)

// membership is what the heartbeats have brought.
type membership struct {
	mu       sync.Mutex
	assigned []kmsg.ShareGroupHeartbeatResponseAssignmentTopicPartition
	err      error
	ready    chan struct{} // closed at the first assignment of every topic, or error
}

func (g *membership) current() ([]kmsg.ShareGroupHeartbeatResponseAssignmentTopicPartition, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.assigned, g.err
}

// heartbeats keeps the membership until Close. Poll reports the last one's error.
func (s *Member) heartbeats() {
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
		g.err = err
		if err == nil && resp.Assignment != nil {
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
		if err := kafka.Sleep(s.life, pause); err != nil {
			return
		}
	}
}

func (s *Member) heartbeat(epoch int32) (resp *kmsg.ShareGroupHeartbeatResponse, err error) {
	req := kmsg.NewPtrShareGroupHeartbeatRequest()
	// With the topics comes the whole assignment, so a lost reply costs nothing.
	req.GroupID, req.MemberID, req.MemberEpoch, req.SubscribedTopicNames = s.spec.Group, s.member, epoch, s.spec.Topics
	err = s.c.Retry(s.life, func(ctx context.Context) (err error) {
		if s.coordinator == nil {
			// franz-go would send this kind of heartbeat to the first coordinator for ever.
			if s.coordinator, err = kafka.FindCoordinator(ctx, s.kc, s.spec.Group); err != nil {
				return err
			}
		}
		if resp, err = req.RequestWith(ctx, s.coordinator); err == nil {
			err = kafka.BrokerError(resp.ErrorCode, resp.ErrorMessage)
		}
		if err != nil {
			s.coordinator = nil
		}
		return err
	})
	return resp, shareError(s.spec.Group, err)
}
