package sharegroup

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Where a share group has no stored start, the first fetch begins at what this
// setting says, by default the end. That is right for a topic that is new to the
// group. It loses messages in an added partition: one that the topic gained, or
// one of a topic created again, since the group began to read it. Kafka 4.4 sees
// to the first kind itself.
const resetSetting = "share.auto.offset.reset"

func (s groupSetting) startsAtEnd() bool { return s.value == "" || s.value == "latest" }

type shareTopic struct{ group, topic string }

// rememberShareTopics notes the topics' ids, as the brokers forget all that a
// group did in a topic when it is deleted.
func (g *Groups) rememberShareTopics(group string, leaders kafka.Leaders) {
	for topic, origin := range leaders.Origins() {
		g.topicIDs.Store(shareTopic{group, topic}, origin.TopicID)
	}
}

// anchorShare stores the starts that a group lacks. Kafka stores one only once a
// message is settled there. Until then the group starts at the end anew whenever
// it has been empty, as between two pooled reads. It returns the added
// partitions that are still without a start.
func (g *Groups) anchorShare(ctx context.Context, group string, leaders kafka.Leaders) (added []kafka.TP, err error) {
	starts, added, err := g.missingStarts(ctx, group, leaders)
	if len(starts) == 0 {
		return added, err
	}
	switch storeErr := storeStarts(ctx, g.c, group, starts); {
	case storeErr == nil && len(starts) >= len(added):
		return nil, err
	case errors.Is(storeErr, sqlerr.CannotCommit):
		return added, err // a group with members cannot be moved, and keeps its start meanwhile
	default:
		return added, storeErr
	}
}

// missingStarts works out a start for each partition that needs one, and tells
// which of them were added. With an error, starts has none or all of the added ones.
func (g *Groups) missingStarts(ctx context.Context, group string, leaders kafka.Leaders) (starts map[kafka.TP]int64, added []kafka.TP, err error) {
	starts = map[kafka.TP]int64{}
	known, err := sharePartitions(ctx, g.c, group)
	if err != nil {
		return starts, nil, err
	}
	added, unread := g.unstarted(group, leaders, known)
	if err := startAt(ctx, g.c, starts, leaders, added, config.Earliest); err != nil {
		return map[kafka.TP]int64{}, added, err
	}
	if len(unread) == 0 {
		return starts, added, nil
	}
	var reset groupSetting
	err = g.c.Retry(ctx, func(ctx context.Context) (err error) {
		reset, err = describeSetting(ctx, g.c.Raw, group, resetSetting)
		return err
	})
	if err == nil && reset.startsAtEnd() {
		err = startAt(ctx, g.c, starts, leaders, unread, config.Latest)
	}
	return starts, added, err
}

// unstarted sorts the partitions without a stored start into added ones and the rest.
func (g *Groups) unstarted(group string, leaders kafka.Leaders, known []kafka.GroupOffset) (added, unread []kafka.TP) {
	stored, counts := map[kafka.TP]bool{}, map[string]int32{}
	for _, o := range known {
		stored[o.TP] = o.Offset >= 0
		counts[o.Topic] = max(counts[o.Topic], o.Partition+1)
	}
	for _, tp := range kafka.SortedTPs(leaders) {
		lastID, read := g.topicIDs.Load(shareTopic{group, tp.Topic})
		recreated := read && lastID != leaders[tp].TopicID
		switch count := counts[tp.Topic]; {
		case stored[tp]:
		case recreated, count > 0 && tp.Partition >= count:
			added = append(added, tp)
		default:
			unread = append(unread, tp)
		}
	}
	return added, unread
}

// startAt gives the partitions a start at one end of their logs.
func startAt(ctx context.Context, c *kafka.Client, starts map[kafka.TP]int64, leaders kafka.Leaders, tps []kafka.TP, at config.PointKind) error {
	extents, err := c.Extents(ctx, leaders, tps, !c.Config.ReadUncommitted)
	if err != nil {
		return err
	}
	for tp, e := range extents {
		starts[tp] = e.Start
		if at == config.Latest {
			starts[tp] = e.End
		}
	}
	return nil
}

// checkStarts returns nil if a fetch from this broker would skip nothing in an
// added partition. A group with members cannot be given a start, so it is made to
// start at the beginning wherever it has none.
func (s *Member) checkStarts(ctx context.Context, broker kmsg.Requestor, tps []kafka.TP) error {
	unsure := slices.DeleteFunc(slices.Clone(tps), func(tp kafka.TP) bool { return s.started[tp] })
	if len(unsure) == 0 {
		return nil
	}
	known, err := sharePartitions(ctx, s.c, s.spec.Group)
	if err != nil {
		return err
	}
	for _, o := range known {
		s.started[o.TP] = s.started[o.TP] || o.Offset >= 0
	}
	unsure = slices.DeleteFunc(unsure, func(tp kafka.TP) bool { return s.started[tp] })
	if len(unsure) == 0 {
		return nil
	}
	err = s.startAtBeginning(ctx, broker)
	if settingRefused(err) || errors.Is(err, errOwnReset) {
		s.outdated = true
		return sqlerr.DataLoss.New("share group %q would skip the first messages of the new %s, as it has members and its %s cannot be changed: %w",
			s.spec.Group, kafka.NamePartitions(unsure...), resetSetting, err).
			WithHint("read again while the group has no other members, or run %s", setWithTool(s.spec.Group, resetSetting, "earliest"))
	}
	for _, tp := range unsure {
		s.started[tp] = err == nil
	}
	return err
}

var errOwnReset = errors.New("it was set to latest for this group")

// startAtBeginning returns nil once this broker would not start the group at the end.
func (s *Member) startAtBeginning(ctx context.Context, broker kmsg.Requestor) error {
	reset, err := describeSetting(ctx, broker, s.spec.Group, resetSetting)
	switch {
	case err != nil, !reset.startsAtEnd():
		return err
	case reset.own:
		return errOwnReset
	}
	if err := alterSetting(ctx, s.c, s.spec.Group, resetSetting, "earliest"); err != nil {
		return err
	}
	s.notice("share group %q now has %s=earliest, so that it skips nothing in partitions that are new", s.spec.Group, resetSetting)
	return errSettingOnItsWay(resetSetting)
}

// checkTopics fails if a topic is no longer the one that the Member was opened on.
// So a message is never acknowledged in its namesake, nor read with the old columns.
func (s *Member) checkTopics(ctx context.Context, leaders kafka.Leaders, refused map[string]error) error {
	for _, topic := range s.spec.Topics {
		err := refused[topic]
		if l, exists := leaders[kafka.TP{Topic: topic, Partition: 0}]; exists && l.TopicID.Differs(s.origins[topic].TopicID) {
			err = sqlerr.DataLoss.New("topic %q was deleted and created again while share group %q was reading it", topic, s.spec.Group).
				WithHint("read again; if that starts at the new topic's end, CALL SeekOffset(topic, 'Earliest')")
		}
		if errors.Is(err, sqlerr.DataLoss) || errors.Is(err, sqlerr.UnknownTable) {
			s.outdated = true
			// For a program that starts again, and cannot know that the topic is a new one.
			_ = s.startAtBeginning(ctx, s.c.Raw)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
