package inspect

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/consumergroup"
	"github.com/kafkasql/kafkasql/internal/kafka/sharegroup"
)

// Progress is how far a group has read.
type Progress struct {
	GroupID string
	// Offsets has, in order, every partition of each topic that the group has a commit in or
	// a member for. One without a commit has the offset -1, and lags from its first offset.
	Offsets []kafka.GroupOffset

	stored map[kafka.TP]kafka.GroupOffset
	topics []string
	// whyPartial is the cause if a partition or its lag is missing.
	whyPartial string
	// hidesTopics says that the user's own rights keep a topic out.
	hidesTopics bool
	shares      bool
}

// Offsets returns the progress of the chosen groups, in order, in those of the chosen topics that the user may see.
func (c Cluster) Offsets(ctx context.Context, chosen, topics Choice) ([]*Progress, error) {
	groups, err := c.findGroups(ctx, chosen, true)
	if err != nil {
		return nil, err
	}
	for id := range c.Staged {
		if chosen.seenBy(c.SeesGroup).keeps(id) && !slices.ContainsFunc(groups, func(g Group) bool { return g.ID == id }) {
			groups = append(groups, Group{ID: id})
		}
	}
	slices.SortFunc(groups, func(a, b Group) int { return cmp.Compare(a.ID, b.ID) })
	all, err := c.progressOf(ctx, groups, topics)
	unknown := gaps{}
	for _, p := range all {
		if p.whyPartial != "" {
			unknown.add(p.whyPartial, p.GroupID)
		}
	}
	c.tell("offsets of %s may be missing", "group", unknown)
	return all, err
}

// Lags returns the lag of each of the groups that GroupsWithMembers gave: the whole of it, or -1.
func (c Cluster) Lags(ctx context.Context, groups []Group) (map[string]int64, error) {
	all, err := c.progressOf(ctx, groups, Choice{})
	lags, unknown := make(map[string]int64, len(all)), gaps{}
	for _, p := range all {
		if p.hidesTopics {
			p.whyPartial = "it reads a topic that this connection may not use"
		}
		if p.whyPartial != "" {
			unknown.add(p.whyPartial, p.GroupID)
			lags[p.GroupID] = -1
			continue
		}
		for _, o := range p.Offsets {
			lags[p.GroupID] += o.Lag
		}
	}
	c.tell("the lag of %s is NULL", "group", unknown)
	return lags, err
}

// progressOf lists the logs' ends after it has the commits, so that a lag is never too small.
func (c Cluster) progressOf(ctx context.Context, groups []Group, chosen Choice) ([]*Progress, error) {
	stored, err := c.storedOffsets(ctx, groups)
	if err != nil {
		return nil, err
	}
	all, topics := make([]*Progress, len(groups)), map[string]bool{}
	for i, g := range groups {
		all[i] = c.newProgress(g, stored[g.ID], chosen)
		for _, topic := range all[i].topics {
			topics[topic] = true
		}
	}
	infos, refused, err := c.Client.Partitions(ctx, slices.AppendSeq([]string{}, maps.Keys(topics)), c.Client.WithExtents)
	if err != nil {
		return nil, err
	}
	logs := make(map[string][]kafka.PartitionInfo, len(topics))
	for _, partitions := range ByTopic(infos) {
		logs[partitions[0].Topic] = partitions
	}
	for _, p := range all {
		for _, topic := range p.topics {
			if logs[topic] == nil && slices.Contains(refused, topic) {
				p.whyPartial = deniedTopicOfGroup
			}
			for _, log := range logs[topic] {
				p.add(log)
			}
		}
	}
	return all, nil
}

func (c Cluster) storedOffsets(ctx context.Context, groups []Group) (map[string]kafka.GroupOffsets, error) {
	var sharing, committing []string
	for _, g := range groups {
		if g.Type == shareType {
			sharing = append(sharing, g.ID)
		} else {
			committing = append(committing, g.ID)
		}
	}
	stored, err := consumergroup.Offsets(ctx, c.Client, committing)
	if err != nil {
		return nil, err
	}
	starts, err := sharegroup.Offsets(ctx, c.Client, sharing)
	maps.Copy(stored, starts)
	return stored, err
}

func (c Cluster) newProgress(g Group, stored kafka.GroupOffsets, chosen Choice) *Progress {
	p := &Progress{GroupID: g.ID, stored: map[kafka.TP]kafka.GroupOffset{}, whyPartial: g.whyNoMembers, shares: g.Type == shareType}
	if stored.Refusal != nil {
		p.whyPartial = whyRefused(stored.Refusal)
		return p
	}
	topics := slices.Clone(g.topics)
	for _, o := range stored.Value {
		p.stored[o.TP] = o
		topics = append(topics, o.Topic)
	}
	for tp, commit := range c.Staged[g.ID] {
		p.stored[tp] = kafka.GroupOffset{TP: tp, Offset: commit.Offset, Metadata: commit.Metadata}
		topics = append(topics, tp.Topic)
	}
	for _, topic := range kafka.Union(topics) {
		if !c.SeesTopic(topic) {
			p.hidesTopics = true
		} else if chosen.keeps(topic) {
			p.topics = append(p.topics, topic)
		}
	}
	if g.unsettled && len(topics) == 0 {
		p.whyPartial = "it has no commit, and a rebalance hides its topics"
	}
	return p
}

func (p *Progress) add(log kafka.PartitionInfo) {
	o, stored := p.stored[log.TP]
	if !stored {
		o = kafka.GroupOffset{TP: log.TP, Offset: -1}
	}
	switch {
	case log.End < 0:
		o.Lag, p.whyPartial = -1, noLeader
	case !p.shares || o.Offset < 0:
		o.Lag = max(0, log.End-max(o.Offset, log.Start))
	case o.Lag < 0:
		// Messages after a share group's start may be settled too, so only the broker can count.
		p.whyPartial = "the broker does not tell the lag of a share group"
	default:
		o.Lag = min(o.Lag, log.End-log.Start)
	}
	p.Offsets = append(p.Offsets, o)
}
