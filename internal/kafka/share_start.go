package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/config"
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
func (c *Client) rememberShareTopics(group string, where layout) {
	for tp, l := range where {
		if tp.Partition == 0 {
			c.shareTopics.Store(shareTopic{group, tp.Topic}, l.topicID)
		}
	}
}

// anchorShare stores the starts that a group lacks. Kafka stores one only once a
// message is settled there. Until then the group starts at the end anew whenever
// it has been empty, as between two pooled reads. It returns the added
// partitions that are still without a start.
func (c *Client) anchorShare(ctx context.Context, group string, where layout) (added []TP, err error) {
	starts, added, err := c.missingStarts(ctx, group, where)
	if len(starts) == 0 {
		return added, err
	}
	switch storeErr := c.storeStarts(ctx, group, starts); {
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
func (c *Client) missingStarts(ctx context.Context, group string, where layout) (starts map[TP]int64, added []TP, err error) {
	starts = map[TP]int64{}
	known, err := c.sharePartitions(ctx, group)
	if err != nil {
		return starts, nil, err
	}
	added, unread := c.unstarted(group, where, known)
	if err := c.resolveInto(ctx, starts, added, config.Earliest); err != nil {
		return map[TP]int64{}, added, err
	}
	if len(unread) == 0 {
		return starts, added, nil
	}
	var reset groupSetting
	err = c.retry(ctx, func(ctx context.Context) (err error) {
		reset, err = describeSetting(ctx, c.kc, group, resetSetting)
		return err
	})
	if err == nil && reset.startsAtEnd() {
		err = c.resolveInto(ctx, starts, unread, config.Latest)
	}
	return starts, added, err
}

// unstarted sorts the partitions without a stored start into added ones and the rest.
func (c *Client) unstarted(group string, where layout, known []GroupOffset) (added, unread []TP) {
	stored, counts := map[TP]bool{}, map[string]int32{}
	for _, o := range known {
		stored[o.TP] = o.Offset >= 0
		counts[o.Topic] = max(counts[o.Topic], o.Partition+1)
	}
	for _, tp := range sortedTPs(where) {
		lastID, read := c.shareTopics.Load(shareTopic{group, tp.Topic})
		recreated := read && lastID != where[tp].topicID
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

func (c *Client) resolveInto(ctx context.Context, starts map[TP]int64, tps []TP, at config.PointKind) error {
	for _, topic := range topicsOf(tps) {
		var partitions []int32
		for _, tp := range tps {
			if tp.Topic == topic {
				partitions = append(partitions, tp.Partition)
			}
		}
		offsets, err := c.Resolve(ctx, topic, partitions, config.Point{Kind: at})
		if err != nil {
			return err
		}
		maps.Copy(starts, offsets)
	}
	return nil
}

// checkStarts returns nil if a fetch from this broker would skip nothing in an
// added partition. A group with members cannot be given a start, so it is made to
// start at the beginning wherever it has none.
func (s *Share) checkStarts(ctx context.Context, broker kmsg.Requestor, tps []TP) error {
	unsure := slices.DeleteFunc(slices.Clone(tps), func(tp TP) bool { return s.started[tp] })
	if len(unsure) == 0 {
		return nil
	}
	known, err := s.c.sharePartitions(ctx, s.spec.Group)
	if err != nil {
		return err
	}
	for _, o := range known {
		s.started[o.TP] = s.started[o.TP] || o.Offset >= 0
	}
	unsure = slices.DeleteFunc(unsure, func(tp TP) bool { return s.started[tp] })
	if len(unsure) == 0 {
		return nil
	}
	err = s.startAtBeginning(ctx, broker)
	if settingRefused(err) || errors.Is(err, errOwnReset) {
		s.outdated = true
		return sqlerr.DataLoss.New("share group %q would skip the first messages of the new %s, as it has members and its %s cannot be changed: %w",
			s.spec.Group, nameAll(unsure), resetSetting, err).
			WithHint("read again while the group has no other members, or run %s", setWithTool(s.spec.Group, resetSetting, "earliest"))
	}
	for _, tp := range unsure {
		s.started[tp] = err == nil
	}
	return err
}

var errOwnReset = errors.New("it was set to latest for this group")

// startAtBeginning returns nil once this broker would not start the group at the end.
func (s *Share) startAtBeginning(ctx context.Context, broker kmsg.Requestor) error {
	reset, err := describeSetting(ctx, broker, s.spec.Group, resetSetting)
	switch {
	case err != nil, !reset.startsAtEnd():
		return err
	case reset.own:
		return errOwnReset
	}
	if err := s.c.alterSetting(ctx, s.spec.Group, resetSetting, "earliest"); err != nil {
		return err
	}
	s.notice("share group %q now has %s=earliest, so that it skips nothing in partitions that are new", s.spec.Group, resetSetting)
	return errSettingOnItsWay(resetSetting)
}

// checkTopics fails if a topic is no longer the one that the Share was opened on.
// So a message is never acknowledged in its namesake, nor read with the old columns.
func (s *Share) checkTopics(ctx context.Context, where layout, refused map[string]error) error {
	for _, topic := range s.spec.Topics {
		err := refused[topic]
		if l, exists := where[TP{topic, 0}]; exists && l.topicID.Differs(s.origins[topic].TopicID) {
			err = sqlerr.DataLoss.New("topic %q was deleted and created again while share group %q was reading it", topic, s.spec.Group).
				WithHint("read again; if that starts at the new topic's end, CALL SeekOffset(topic, 'Earliest')")
		}
		if errors.Is(err, sqlerr.DataLoss) || errors.Is(err, sqlerr.UnknownTable) {
			s.outdated = true
			// For a program that starts again, and cannot know that the topic is a new one.
			_ = s.startAtBeginning(ctx, s.c.kc)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
