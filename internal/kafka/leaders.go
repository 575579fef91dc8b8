package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// Leader says where to ask for a partition. Its node is -1 while there is none.
type Leader struct {
	Node, Epoch int32
	TopicID     TopicID
}

// Leaders has the leader of each partition of some topics, at one moment. It is never edited.
type Leaders map[TP]Leader

// LookUpLeaders asks once for the leaders. refused has the error of each topic left out.
func (c *Client) LookUpLeaders(ctx context.Context, topics []string) (found Leaders, refused map[string]error, err error) {
	found, refused = Leaders{}, map[string]error{}
	if len(topics) == 0 {
		return found, refused, nil
	}
	resp, err := c.askMetadata(ctx, topics)
	if err != nil {
		return nil, nil, err
	}
	for _, t := range resp.Topics {
		if t.Topic == nil {
			continue
		}
		switch err := kerr.ErrorForCode(t.ErrorCode); {
		case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.InvalidTopicException):
			refused[*t.Topic] = noSuchTopic(*t.Topic)
		case kerr.IsRetriable(err):
			return nil, nil, err
		case err != nil:
			refused[*t.Topic] = c.ExplainOn(*t.Topic, err)
		}
		for _, p := range t.Partitions {
			found[TP{*t.Topic, p.Partition}] = Leader{p.Leader, p.LeaderEpoch, t.TopicID}
		}
	}
	return found, refused, nil
}

// LeadersOf asks afresh, with retries: a cached answer could lack a new partition. A
// topic that does not exist is an error unless it is optional.
func (c *Client) LeadersOf(ctx context.Context, topics []string, optional bool) (found Leaders, err error) {
	var refused map[string]error
	err = c.Retry(ctx, func(ctx context.Context) (err error) {
		found, refused, err = c.LookUpLeaders(ctx, topics)
		return err
	})
	for _, topic := range topics {
		missing := errors.Is(refused[topic], sqlerr.UnknownTable)
		switch {
		case err != nil, missing && optional:
		case missing:
			found, err = c.leadersWith(ctx, found, topic)
		default:
			err = refused[topic]
		}
	}
	return found, err
}

// leadersWith adds a topic that one broker does not know, as it may only lag
// behind the others.
func (c *Client) leadersWith(ctx context.Context, found Leaders, topic string) (Leaders, error) {
	c.topics.forget(topic)
	shape, err := c.ShapeOf(ctx, topic)
	if err != nil {
		return nil, err
	}
	for p := range int32(shape.Partitions) {
		found[TP{topic, p}] = Leader{-1, -1, shape.ID}
	}
	return found, nil
}

// ErrStalePlan is in the chain of an error that a statement met before it had
// read or written anything, and that planning it again would avoid.
var ErrStalePlan = errors.New("was deleted and created again as the statement began")

// StalePlan returns the error of a statement that was planned for an earlier
// topic of this name.
func StalePlan(topic string) error {
	return sqlerr.DataLoss.New("topic %q %w", topic, ErrStalePlan).WithHint("run the statement again")
}

// CheckIDs returns StalePlan if a topic no longer has the given id. It asks
// once, and takes no answer for no change.
func (c *Client) CheckIDs(ctx context.Context, ids map[string]TopicID) error {
	ctx, cancel := c.Patiently(ctx, c.Config.Timeout)
	defer cancel()
	leaders, _, _ := c.LookUpLeaders(ctx, slices.Collect(maps.Keys(ids)))
	for tp, l := range leaders {
		if l.TopicID.Differs(ids[tp.Topic]) {
			return StalePlan(tp.Topic)
		}
	}
	return nil
}

// Origins returns each topic's id and its number of partitions.
func (l Leaders) Origins() map[string]Origin {
	origins := map[string]Origin{}
	for tp, leader := range l {
		origins[tp.Topic] = Origin{leader.TopicID, origins[tp.Topic].Partitions + 1}
	}
	return origins
}
