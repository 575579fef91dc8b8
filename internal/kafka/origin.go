package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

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
	ctx, cancel := c.traffic.patiently(ctx, c.cfg.Timeout)
	defer cancel()
	where, _, _ := c.lookUp(ctx, slices.Collect(maps.Keys(ids)))
	for tp, l := range where {
		if l.topicID.Differs(ids[tp.Topic]) {
			return StalePlan(tp.Topic)
		}
	}
	return nil
}

// origins returns each topic's id and its number of partitions.
func (l layout) origins() map[string]Origin {
	origins := map[string]Origin{}
	for tp, leader := range l {
		origins[tp.Topic] = Origin{leader.topicID, origins[tp.Topic].Partitions + 1}
	}
	return origins
}

// accountFor lowers each origin's partitions to what the commits have recorded,
// so that an added partition counts as new until it has a commit of its own.
func accountFor(origins map[string]Origin, commits map[TP]Commit) {
	for tp, c := range commits {
		origin, ok := origins[tp.Topic]
		if !ok || c.Origin == (Origin{}) {
			continue
		}
		accounted := c.Origin.Partitions
		if c.Origin.TopicID.Differs(origin.TopicID) {
			accounted = 0 // the whole topic came after the commit
		}
		for accounted < origin.Partitions && commits[TP{tp.Topic, accounted}].Topic != "" {
			accounted++
		}
		origins[tp.Topic] = Origin{origin.TopicID, min(origin.Partitions, accounted)}
	}
}

// OriginIn returns the origin of a commit that no read has led to.
func (c *Client) OriginIn(ctx context.Context, group, topic string) (Origin, error) {
	where, err := c.layoutOf(ctx, []string{topic}, false)
	if err != nil {
		return Origin{}, err
	}
	origins, commits := where.origins(), map[TP]Commit{}
	_, err = c.fetchCommits(ctx, group, sortedTPs(where), false, commits)
	accountFor(origins, commits)
	return origins[topic], err
}

// currentOnly returns the commits whose topics are still those that were read.
// With any others comes the error that refuses them. Most brokers would store
// them by name, and the new topic's first messages would be skipped.
func (c *Client) currentOnly(ctx context.Context, commits []Commit) (current []Commit, refusal, err error) {
	byTopic := map[string][]Commit{}
	for _, commit := range commits {
		byTopic[commit.Topic] = append(byTopic[commit.Topic], commit)
	}
	// This brings the shapes up to date.
	if _, err := c.layoutOf(ctx, slices.Collect(maps.Keys(byTopic)), true); err != nil {
		return nil, nil, err
	}
	for topic, commits := range byTopic {
		shape, err := c.shapeOf(ctx, topic)
		if errors.Is(err, sqlerr.UnknownTable) {
			refusal = err
			continue
		}
		if err != nil {
			return nil, nil, err
		}
		for _, commit := range commits {
			if commit.Origin.TopicID.Differs(shape.id) {
				refusal = errRecreated(topic)
			} else {
				current = append(current, commit)
			}
		}
	}
	return current, refusal, nil
}

// allCurrent refuses a transaction's commits if currentOnly would refuse any.
func (c *Client) allCurrent(ctx context.Context, commits []Commit) error {
	_, refusal, err := c.currentOnly(ctx, commits)
	if refusal != nil {
		return sqlerr.From(refusal, sqlerr.CannotCommit).WithHint("the transaction was rolled back; read again")
	}
	return err
}

// ErrRecreated is in the chain of a commit's error when its topic is no longer
// the one that was read.
var ErrRecreated = errors.New("was deleted and created again since it was read")

func errRecreated(topic string) error {
	return sqlerr.CannotCommit.New("topic %q %w, so a commit would pass messages of the new one", topic, ErrRecreated).WithHint("read it again")
}
