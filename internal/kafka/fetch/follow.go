package fetch

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
)

// surveyInterval is how often a live read looks for new topics and partitions.
const surveyInterval = 2 * time.Second

// follower is the part of a pump that keeps its cursors in step with the group,
// the topics and the clock.
type follower struct {
	live     bool // the read has no fixed ends yet
	topics   []string
	leaders  kafka.Leaders
	assigned consumergroup.Assignment
	// topicGone is set once a topic has been deleted. A live read waits for it to come back.
	topicGone bool

	surveyed  time.Time
	surveying bool
	unopened  bool // there may be partitions without a cursor
	opening   bool // a survey is due or under way that may add to the backlog
}

func (p *pump) joined() bool { return p.Member == nil || p.assigned.Generation >= 0 }

// follow takes in the Member's latest assignment, and starts a survey when one
// is due.
func (p *pump) follow(now time.Time, wake *alarm) {
	select {
	case <-p.assigned.Changed:
		p.reassign(p.Member.Assignment())
	default:
	}
	limit := p.Window.ReadDuration
	last := p.live && limit != config.Forever && wake.due(now, p.began.Add(limit))
	p.opening = p.opening || last || p.unopened
	if p.surveying || p.failure != nil {
		return
	}
	if p.opening || p.live && wake.due(now, p.surveyed.Add(surveyInterval)) {
		p.survey(last)
	}
}

func (p *pump) reassign(a consumergroup.Assignment) {
	p.assigned = a
	if a.Err != nil {
		p.fail(a.Err)
	}
	lost := p.drop(func(c *cursor) bool { return a.Leases[c.TP] != c.lease })
	if len(lost) > 0 {
		p.notice("a rebalance of group %q took away %s", p.Member.Group(), kafka.NamePartitions(lost...))
	}
	for tp := range a.Leases {
		if _, ok := p.leaders[tp]; !ok && slices.Contains(p.topics, tp.Topic) {
			p.unopened = true
		}
	}
	p.unopened = p.unopened || len(p.pick(p.leaders, a.Leases)) > len(p.cursors)
}

// drop removes cursors, and with them their queued chunks.
func (p *pump) drop(gone func(*cursor) bool) []kafka.TP {
	dropped := map[kafka.TP]bool{}
	p.cursors = slices.DeleteFunc(p.cursors, func(c *cursor) bool {
		if gone(c) {
			dropped[c.TP] = true
			p.passed += c.pos - c.began
			c.stop = 0 // for a fetch that is under way
		}
		return dropped[c.TP]
	})
	p.queue = slices.DeleteFunc(p.queue, func(c queuedChunk) bool {
		if dropped[c.TP] {
			p.queued, p.noted = p.queued-c.weight, p.noted-c.noted
			p.passed -= c.Next - c.From
		}
		return dropped[c.TP]
	})
	p.publish()
	return kafka.SortedTPs(dropped)
}

// survey looks for partitions that have no cursor, and opens them. The last
// one, at the end of ReadDuration, also fixes the ends of those that have.
func (p *pump) survey(last bool) {
	s := &survey{planner: p.planner, topics: p.topics, leases: p.assigned.Leases, have: map[kafka.TP]cursor{}, live: p.live, last: last}
	for _, cur := range p.cursors {
		s.have[cur.TP] = *cur
	}
	p.surveying, p.unopened = true, false
	p.spawn(func() func() {
		err := s.run(p.ctx)
		return func() {
			p.surveying, p.opening, p.surveyed = false, false, time.Now()
			if err != nil {
				p.fail(err)
				return
			}
			for _, cur := range p.cursors {
				// A cursor that has moved to another leader since has been checked.
				if log, ok := s.cuts[cur.TP]; ok && cur.leader == s.have[cur.TP].leader {
					p.rewind(cur, log)
				}
				if e, ok := s.ends[cur.TP]; ok {
					cur.end, cur.known, cur.knownEpoch = e.End, e.End, e.Epoch
				}
			}
			p.topics, p.leaders, p.live = s.topics, s.leaders, p.live && !last
			p.add(slices.DeleteFunc(s.opened, func(c *cursor) bool { return p.assigned.Leases[c.TP] != c.lease }))
		}
	})
}

// survey is the part of pump.survey that waits for brokers.
type survey struct {
	*planner
	topics     []string
	leases     map[kafka.TP]kafka.Lease
	have       map[kafka.TP]cursor // copies
	live, last bool

	leaders kafka.Leaders
	opened  []*cursor
	ends    map[kafka.TP]kafka.Extent
	cuts    map[kafka.TP]cutLog
}

func (s *survey) run(ctx context.Context) (err error) {
	if s.MoreTopics != nil && s.live {
		more, err := s.MoreTopics(ctx)
		if err != nil {
			return err
		}
		s.topics = kafka.Union(s.topics, more)
		if s.Member != nil {
			s.Member.AddTopics(more)
		}
	}
	if s.leaders, err = s.c.LeadersOf(ctx, s.topics, true); err != nil {
		return err
	}
	var old, fresh []kafka.TP
	for _, tp := range s.pick(s.leaders, s.leases) {
		if cur, ok := s.have[tp]; !ok {
			fresh = append(fresh, tp)
		} else if cur.leader.TopicID == s.leaders[tp].TopicID {
			old = append(old, tp)
		}
	}
	if s.last {
		if s.ends, err = s.c.Extents(ctx, s.leaders, old, s.stable()); err != nil {
			return err
		}
		s.noteOpen(s.ends)
		// A cursor at or past its new end fetches no more, so nothing else would find a cut.
		// The leaders are looked up again, as listing the ends may have waited for an election.
		elected, err := s.c.LeadersOf(ctx, s.topics, true)
		if err != nil {
			return err
		}
		if s.cuts, err = findCuts(ctx, s.c, elected, slices.Collect(maps.Values(s.have)), s.stable()); err != nil {
			return err
		}
		// A cursor of a deleted topic must not pass for one that is at its end.
		for tp, cur := range s.have {
			if l, ok := s.leaders[tp]; (!ok || l.TopicID != cur.leader.TopicID) && s.MoreTopics == nil {
				if err := s.lose(deletedTopic(tp)); err != nil {
					return err
				}
			}
		}
	}
	s.opened, err = s.open(ctx, s.leaders, fresh, s.leases, true)
	return err
}
