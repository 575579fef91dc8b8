package offsets

import (
	"context"
	"math"
	"slices"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
)

// noLease is one that no member ever has.
const noLease = kafka.Lease(math.MaxUint64)

// Regain takes back the partitions of an ended read, if the connection has let its topic go
// for a later statement. One that another member now has, or has read further, stays lost.
func (c *Committer) Regain(ctx context.Context, cfg *config.Config, l *Ledger, topic string) error {
	if l.Member == nil || l.Member == c.members[memberKey{l.Group, cfg.Singleton}] && l.Member.HasTopic(topic) {
		return nil
	}
	member, err := c.Join(ctx, cfg, []string{topic}, true)
	if err != nil {
		return err
	}
	assigned, err := member.Subscribe(ctx, []string{topic}, nil)
	if err != nil {
		return err
	}
	var tps []kafka.TP
	for _, p := range l.Positions() {
		tps = append(tps, p.TP)
	}
	stored := map[kafka.TP]kafka.Commit{}
	unsure, err := consumergroup.FetchCommits(ctx, c.client, l.Group, tps, true, stored)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for tp, p := range l.places {
		if l.Member == member && tp.Topic != topic {
			continue
		}
		furthest := p.handed
		if c.tx != nil {
			furthest = p.committed // a transaction handles no row that another has handled
		}
		lease := assigned.Leases[tp]
		if lease == 0 || stored[tp].Offset > furthest.Offset || slices.Contains(unsure, tp) {
			lease = noLease
		}
		p.committed.Lease, p.handed.Lease, p.taken.Lease = lease, lease, lease
	}
	l.Member = member
	return nil
}

// unite has the member take the topics that the transaction commits from outside its group,
// since Kafka takes no such commit from a group that has a member.
func (c *Committer) unite(ctx context.Context, group string, member *consumergroup.Member, marks []mark) error {
	g := c.tx.groups[group]
	if g == nil || (g.member == nil) == (member == nil) {
		return nil
	}
	if member == nil {
		member = g.member
	} else {
		marks = g.all()
	}
	var topics []string
	for _, m := range marks {
		topics = append(topics, m.Topic)
	}
	_, err := member.Subscribe(ctx, topics, nil)
	return err
}
