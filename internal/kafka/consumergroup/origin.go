package consumergroup

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// AccountFor lowers each origin's partitions to what the commits have recorded,
// so that an added partition counts as new until it has a commit of its own.
func AccountFor(origins map[string]kafka.Origin, commits map[kafka.TP]kafka.Commit) {
	for tp, c := range commits {
		origin, ok := origins[tp.Topic]
		if !ok || c.Origin == (kafka.Origin{}) {
			continue
		}
		accounted := c.Origin.Partitions
		if c.Origin.TopicID.Differs(origin.TopicID) {
			accounted = 0 // the whole topic came after the commit
		}
		for accounted < origin.Partitions && commits[kafka.TP{Topic: tp.Topic, Partition: accounted}].Topic != "" {
			accounted++
		}
		origins[tp.Topic] = kafka.Origin{TopicID: origin.TopicID, Partitions: min(origin.Partitions, accounted)}
	}
}

// OriginIn returns the origin of a commit that no read has led to.
func OriginIn(ctx context.Context, c *kafka.Client, group, topic string) (kafka.Origin, error) {
	leaders, err := c.LeadersOf(ctx, []string{topic}, false)
	if err != nil {
		return kafka.Origin{}, err
	}
	origins, commits := leaders.Origins(), map[kafka.TP]kafka.Commit{}
	_, err = FetchCommits(ctx, c, group, kafka.SortedTPs(leaders), false, commits)
	AccountFor(origins, commits)
	return origins[topic], err
}

// currentOnly returns the commits whose topics are still those that were read.
// With any others comes the error that refuses them. Most brokers would store
// them by name, and the new topic's first messages would be skipped.
func currentOnly(ctx context.Context, c *kafka.Client, commits []kafka.Commit) (current []kafka.Commit, refusal, err error) {
	byTopic := map[string][]kafka.Commit{}
	for _, commit := range commits {
		byTopic[commit.Topic] = append(byTopic[commit.Topic], commit)
	}
	// This brings the shapes up to date.
	if _, err := c.LeadersOf(ctx, slices.Collect(maps.Keys(byTopic)), true); err != nil {
		return nil, nil, err
	}
	for topic, commits := range byTopic {
		shape, err := c.ShapeOf(ctx, topic)
		if errors.Is(err, sqlerr.UnknownTable) {
			refusal = err
			continue
		}
		if err != nil {
			return nil, nil, err
		}
		for _, commit := range commits {
			if commit.Origin.TopicID.Differs(shape.ID) {
				refusal = errRecreated(topic)
			} else {
				current = append(current, commit)
			}
		}
	}
	return current, refusal, nil
}

// CheckTopics refuses a transaction's commits if any is of a topic that has been deleted since.
func CheckTopics(ctx context.Context, c *kafka.Client, commits []kafka.Commit) error {
	_, refusal, err := currentOnly(ctx, c, commits)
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
