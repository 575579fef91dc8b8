package kafka

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// PartitionInfo describes one partition.
type PartitionInfo struct {
	TP
	Start, End int64
	Leader     int32
}

// PartitionInfo describes the partitions of the topics, in order. Topics that
// are gone or forbidden, and partitions without a leader, are left out.
func (c *Client) PartitionInfo(ctx context.Context, topics []string) ([]PartitionInfo, error) {
	var leaders Leaders
	err := c.Retry(ctx, func(ctx context.Context) (err error) {
		leaders, _, err = c.LookUpLeaders(ctx, topics)
		return err
	})
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(leaders, func(_ TP, l Leader) bool { return l.Node < 0 })
	tps := SortedTPs(leaders)
	extents, err := c.Extents(ctx, leaders, tps, false)
	if errors.Is(err, sqlerr.UnknownTable) {
		// A topic has been deleted meanwhile: start again without it.
		if _, gone, _ := c.LookUpLeaders(ctx, topics); len(gone) > 0 {
			return c.PartitionInfo(ctx, slices.DeleteFunc(slices.Clone(topics), func(t string) bool { return gone[t] != nil }))
		}
	}
	if err != nil {
		return nil, err
	}
	infos := make([]PartitionInfo, len(tps))
	for i, tp := range tps {
		infos[i] = PartitionInfo{tp, extents[tp].Start, extents[tp].End, leaders[tp].Node}
	}
	return infos, nil
}

// CreateTopic creates a topic and returns once it can be read and written. A
// count below 1 stands for the broker's default.
func (c *Client) CreateTopic(ctx context.Context, topic string, partitions int32, replication int16, settings map[string]string) error {
	if !LegalTopic(topic) {
		return sqlerr.InvalidArgument.New("%.300q is not a topic name", topic).WithHint("use up to 249 letters, digits, dots, hyphens and underscores")
	}
	t := kmsg.NewCreateTopicsRequestTopic()
	t.Topic, t.NumPartitions, t.ReplicationFactor = topic, cmp.Or(max(partitions, 0), -1), cmp.Or(max(replication, 0), -1)
	for name, value := range settings {
		t.Configs = append(t.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics = append(req.Topics, t)
	err := c.changeTopic(ctx, topic, kerr.TopicAlreadyExists, func(ctx context.Context) error {
		resp, err := req.RequestWith(ctx, c.Raw)
		if err != nil || len(resp.Topics) == 0 {
			return err
		}
		return BrokerError(resp.Topics[0].ErrorCode, resp.Topics[0].ErrorMessage)
	})
	if errors.Is(err, kerr.TopicAlreadyExists) {
		return sqlerr.Broker.New("topic %q already exists", topic).WithCode("42P07")
	} else if err != nil {
		return c.ExplainOn(topic, err)
	}
	if err := c.Retry(ctx, func(ctx context.Context) error { return c.askEveryBroker(ctx, topic, true) }); err != nil {
		return err
	}
	// A leader answers for its log a little later than the metadata names it.
	_, err = c.PartitionInfo(ctx, []string{topic})
	return err
}

// DeleteTopic deletes a topic and returns once no broker lists it.
func (c *Client) DeleteTopic(ctx context.Context, topic string) error {
	if !LegalTopic(topic) {
		return noSuchTopic(topic).WithHint("")
	}
	req := kmsg.NewPtrDeleteTopicsRequest()
	req.TopicNames, req.Topics = []string{topic}, []kmsg.DeleteTopicsRequestTopic{{Topic: &topic}}
	err := c.changeTopic(ctx, topic, kerr.UnknownTopicOrPartition, func(ctx context.Context) error {
		resp, err := req.RequestWith(ctx, c.Raw)
		if err != nil || len(resp.Topics) == 0 {
			return err
		}
		return BrokerError(resp.Topics[0].ErrorCode, resp.Topics[0].ErrorMessage)
	})
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return noSuchTopic(topic).WithHint("")
	} else if err != nil {
		return c.ExplainOn(topic, err)
	}
	return c.Retry(ctx, func(ctx context.Context) error { return c.askEveryBroker(ctx, topic, false) })
}

// changeTopic retries a request. done is the broker's error for a change that is
// already made. It counts as success after an attempt whose reply was lost.
func (c *Client) changeTopic(ctx context.Context, topic string, done *kerr.Error, send func(context.Context) error) error {
	c.topics.forget(topic)
	defer c.topics.forget(topic)
	_, err := c.ShapeOf(ctx, topic)
	missing := errors.Is(err, sqlerr.UnknownTable)
	switch {
	case err != nil && !missing && !errors.Is(err, sqlerr.Permission):
		return err
	case err == nil && done == kerr.TopicAlreadyExists, missing && done == kerr.UnknownTopicOrPartition:
		return done
	}
	started, unsure := time.Now(), false
	return c.Retry(ctx, func(ctx context.Context) error {
		err := send(ctx)
		// franz-go repeats a request by itself, so only health knows of every loss.
		unsure = unsure || errors.Is(err, kerr.RequestTimedOut) || c.FailureSince(started) != nil
		if !errors.Is(err, done) {
			return err
		}
		if unsure {
			return nil
		}
		return sqlerr.Broker.New("%w", err) // not to be retried
	})
}

// askEveryBroker gives a retriable error until each broker that answers agrees
// that the topic exists with all its leaders, or that it does not.
func (c *Client) askEveryBroker(ctx context.Context, topic string, exists bool) error {
	cluster, err := c.askMetadata(ctx, []string{})
	if err != nil {
		return err
	}
	for _, b := range cluster.Brokers {
		req := kmsg.NewPtrMetadataRequest()
		req.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
		resp, err := req.RequestWith(ctx, c.Raw.Broker(int(b.NodeID)))
		if err != nil {
			continue
		}
		shape, err := readShape(resp)
		switch {
		case errors.Is(err, kerr.TopicAuthorizationFailed):
			return nil
		case exists && err != nil:
			return err
		case exists && len(shape.WithLeader) < shape.Partitions, !exists && err == nil:
			return kerr.LeaderNotAvailable
		}
	}
	return ctx.Err()
}

// FindCoordinator returns a group's coordinator, for requests that franz-go would send elsewhere.
func FindCoordinator(ctx context.Context, kc *kgo.Client, group string) (*kgo.Broker, error) {
	req := kmsg.NewPtrFindCoordinatorRequest()
	req.CoordinatorKey = group
	resp, err := req.RequestWith(ctx, kc)
	if err == nil {
		err = BrokerError(resp.ErrorCode, resp.ErrorMessage)
	}
	if err != nil {
		return nil, err
	}
	return kc.Broker(int(resp.NodeID)), nil
}
