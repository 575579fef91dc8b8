package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// leader says where to ask for a partition. Its node is -1 while there is none.
type leader struct {
	node, epoch int32
	topicID     TopicID
}

// layout is the partitions of some topics at one moment. It is never edited.
type layout map[TP]leader

// lookUp asks once for the layout. refused has the error of each topic left out.
func (c *Client) lookUp(ctx context.Context, topics []string) (found layout, refused map[string]error, err error) {
	found, refused = layout{}, map[string]error{}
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
			refused[*t.Topic] = c.explainOn(*t.Topic, err)
		}
		for _, p := range t.Partitions {
			found[TP{*t.Topic, p.Partition}] = leader{p.Leader, p.LeaderEpoch, t.TopicID}
		}
	}
	return found, refused, nil
}

// layoutOf returns a fresh layout: a cached one could lack a new partition. A
// topic that does not exist is an error unless it is optional.
func (c *Client) layoutOf(ctx context.Context, topics []string, optional bool) (found layout, err error) {
	var refused map[string]error
	err = c.retry(ctx, func(ctx context.Context) (err error) {
		found, refused, err = c.lookUp(ctx, topics)
		return err
	})
	for _, topic := range topics {
		missing := errors.Is(refused[topic], sqlerr.UnknownTable)
		switch {
		case err != nil, missing && optional:
		case missing:
			found, err = c.layoutWith(ctx, found, topic)
		default:
			err = refused[topic]
		}
	}
	return found, err
}

// layoutWith adds a topic that one broker does not know, as it may only lag
// behind the others.
func (c *Client) layoutWith(ctx context.Context, found layout, topic string) (layout, error) {
	c.topics.forget(topic)
	shape, err := c.shapeOf(ctx, topic)
	if err != nil {
		return nil, err
	}
	for p := range int32(shape.partitions) {
		found[TP{topic, p}] = leader{-1, -1, shape.id}
	}
	return found, nil
}

func compareTPs(a, b TP) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
}

func sortedTPs[M ~map[TP]V, V any](m M) []TP { return slices.SortedFunc(maps.Keys(m), compareTPs) }

func topicsOf(tps []TP) []string {
	topics := make([]string, len(tps))
	for i, tp := range tps {
		topics[i] = tp.Topic
	}
	return union(topics, nil)
}

// union returns the names of both lists, sorted and each once.
func union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

// nameAll names partitions for a message, and only the first few of many.
func nameAll(tps []TP) string {
	const most = 8
	var names []string
	for _, tp := range slices.SortedFunc(slices.Values(tps), compareTPs)[:min(len(tps), most)] {
		names = append(names, fmt.Sprintf("partition %d of %q", tp.Partition, tp.Topic))
	}
	if len(tps) > most {
		names = append(names, fmt.Sprint("and ", len(tps)-most, " more"))
	}
	return strings.Join(names, ", ")
}
