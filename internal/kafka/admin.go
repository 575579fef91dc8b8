package kafka

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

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

// changeTopic is retryChange for a topic. It looks first whether the change is already made.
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
	return c.retryChange(ctx, done, send)
}

// retryChange retries a request. done is the broker's error for a change that is
// already made. It counts as success after an attempt whose reply was lost.
func (c *Client) retryChange(ctx context.Context, done *kerr.Error, send func(context.Context) error) error {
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

// DeleteGroup deletes a group of any type with its offsets. The broker refuses one that has members.
func (c *Client) DeleteGroup(ctx context.Context, group string) error {
	req := kmsg.NewPtrDeleteGroupsRequest()
	req.Groups = []string{group}
	err := c.retryChange(ctx, kerr.GroupIDNotFound, func(ctx context.Context) error {
		resp, err := req.RequestWith(ctx, c.Raw)
		if err != nil {
			return err
		}
		if len(resp.Groups) != 1 {
			return kerr.CoordinatorNotAvailable
		}
		return kerr.ErrorForCode(resp.Groups[0].ErrorCode)
	})
	switch {
	case errors.Is(err, kerr.GroupIDNotFound), errors.Is(err, kerr.InvalidGroupID):
		return sqlerr.InvalidArgument.New("group %.300q does not exist", group).WithCode("42704").WithHint("sys_groups lists the groups")
	case errors.Is(err, kerr.NonEmptyGroup):
		return sqlerr.Broker.New("group %q has members, so it cannot be deleted", group).WithCode("55006").
			WithHint("stop those that sys_members lists; a connection that has read in the group is one until it is closed")
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		return sqlerr.From(err, sqlerr.Permission).WithHint("grant this user Delete on the group")
	}
	return err
}
