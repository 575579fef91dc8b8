package inspect

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka"
)

const shareType = "Share"

type (
	description  = kafka.GroupAnswer[Group]
	descriptions = map[string]description
)

// describer asks about groups of one type. To it, those of other types do not exist.
type describer struct {
	groupType string
	describe  func(ctx context.Context, c *kafka.Client, ids []string) (descriptions, error)
}

// Consumer comes first, as some brokers also describe such a group as a classic one without members.
var describers = []describer{
	{"Consumer", describeConsumer}, {"Classic", describeClassic}, {shareType, describeShare}, {"Streams", describeStreams},
}

func newMember(id string, instanceID *string, clientID, host string) Member {
	// Java prints an address with a slash before it.
	return Member{ID: id, InstanceID: *cmp.Or(instanceID, new("")), ClientID: clientID, Host: strings.TrimPrefix(host, "/")}
}

func (m *Member) assign(topic string, partitions []int32) {
	for _, p := range partitions {
		m.Assigned = append(m.Assigned, kafka.TP{Topic: topic, Partition: p})
	}
}

func describeClassic(ctx context.Context, c *kafka.Client, ids []string) (descriptions, error) {
	req := kmsg.NewPtrDescribeGroupsRequest()
	req.Groups = ids
	return kafka.AskGroups(ctx, c, ids, req, func(resp *kmsg.DescribeGroupsResponse) (all []description) {
		for _, told := range resp.Groups {
			all = append(all, description{Group: told.Group, Value: classicGroup(&told), Refusal: kerr.ErrorForCode(told.ErrorCode)})
		}
		return all
	})
}

func classicGroup(told *kmsg.DescribeGroupsResponseGroup) Group {
	// Kafka Connect and the schema registry have groups too, which read no partitions.
	consumes := told.ProtocolType == "consumer"
	g := Group{State: told.State, unsettled: consumes && len(told.Members) > 0 && told.State != "Stable"}
	for _, m := range told.Members {
		member := newMember(m.MemberID, m.InstanceID, m.ClientID, m.ClientHost)
		if consumes {
			// Both are empty during a rebalance.
			var subscription kmsg.ConsumerMemberMetadata
			_ = subscription.ReadFrom(m.ProtocolMetadata)
			g.topics = append(g.topics, subscription.Topics...)
			assigned, _ := kgo.ParseConsumerSyncAssignment(m.MemberAssignment)
			for topic, partitions := range assigned {
				member.assign(topic, partitions)
			}
		}
		g.Members = append(g.Members, member)
	}
	return g
}

func describeConsumer(ctx context.Context, c *kafka.Client, ids []string) (descriptions, error) {
	req := kmsg.NewPtrConsumerGroupDescribeRequest()
	req.Groups = ids
	names := sync.OnceValues(func() (map[kafka.TopicID]string, error) { return topicNames(ctx, c) })
	return kafka.AskGroups(ctx, c, ids, req, func(resp *kmsg.ConsumerGroupDescribeResponse) (all []description) {
		for _, told := range resp.Groups {
			refusal := cmp.Or(kerr.ErrorForCode(told.ErrorCode), nameTopics(&told, names))
			all = append(all, description{Group: told.Group, Value: consumerGroup(&told), Refusal: refusal})
		}
		return all
	})
}

// nameTopics is for the embedded cluster, which gives only the ids of assigned topics.
func nameTopics(told *kmsg.ConsumerGroupDescribeResponseGroup, names func() (map[kafka.TopicID]string, error)) error {
	for _, m := range told.Members {
		for i, t := range m.Assignment.TopicPartitions {
			if t.Topic != "" {
				continue
			}
			byID, err := names()
			if err != nil {
				return err
			}
			m.Assignment.TopicPartitions[i].Topic = byID[t.TopicID]
		}
	}
	return nil
}

func topicNames(ctx context.Context, c *kafka.Client) (map[kafka.TopicID]string, error) {
	infos, _, err := c.Partitions(ctx, nil)
	names := map[kafka.TopicID]string{}
	for _, p := range infos {
		names[p.Leader.TopicID] = p.Topic
	}
	return names, err
}

func consumerGroup(told *kmsg.ConsumerGroupDescribeResponseGroup) Group {
	g := Group{State: told.State}
	for _, m := range told.Members {
		member := newMember(m.MemberID, m.InstanceID, m.ClientID, m.ClientHost)
		g.topics = append(g.topics, m.SubscribedTopics...)
		for _, t := range m.Assignment.TopicPartitions {
			member.assign(t.Topic, t.Partitions)
		}
		// The topics that a pattern has matched show only here until they are handed over.
		for _, t := range m.TargetAssignment.TopicPartitions {
			g.topics = append(g.topics, t.Topic)
		}
		g.Members = append(g.Members, member)
	}
	return g
}

func describeShare(ctx context.Context, c *kafka.Client, ids []string) (descriptions, error) {
	req := kmsg.NewPtrShareGroupDescribeRequest()
	req.GroupIDs = ids
	return kafka.AskGroups(ctx, c, ids, req, func(resp *kmsg.ShareGroupDescribeResponse) (all []description) {
		for _, told := range resp.Groups {
			all = append(all, description{Group: told.GroupID, Value: shareGroup(&told), Refusal: kerr.ErrorForCode(told.ErrorCode)})
		}
		return all
	})
}

func shareGroup(told *kmsg.ShareGroupDescribeResponseGroup) Group {
	g := Group{State: told.GroupState}
	for _, m := range told.Members {
		member := newMember(m.MemberID, nil, m.ClientID, m.ClientHost)
		g.topics = append(g.topics, m.SubscribedTopicNames...)
		for _, t := range m.Assignment.TopicPartitions {
			member.assign(t.Topic, t.Partitions)
		}
		g.Members = append(g.Members, member)
	}
	return g
}

func describeStreams(ctx context.Context, c *kafka.Client, ids []string) (descriptions, error) {
	req := kmsg.NewPtrStreamsGroupDescribeRequest()
	req.Groups = ids
	return kafka.AskGroups(ctx, c, ids, req, func(resp *kmsg.StreamsGroupDescribeResponse) (all []description) {
		for _, told := range resp.Groups {
			all = append(all, description{Group: told.Group, Value: streamsGroup(&told), Refusal: kerr.ErrorForCode(told.ErrorCode)})
		}
		return all
	})
}

// streamsGroup turns tasks into partitions: a task reads one partition of each input of its subtopology.
func streamsGroup(told *kmsg.StreamsGroupDescribeResponseGroup) Group {
	g := Group{State: told.State}
	if told.Topology == nil || len(told.Members) == 0 {
		told.Topology = &kmsg.StreamsGroupDescribeResponseGroupTopology{}
	}
	inputs := map[string][]string{}
	for _, s := range told.Topology.Subtopologies {
		inputs[s.SubtopologyID] = s.SourceTopics
		for _, t := range s.RepartitionSourceTopics {
			inputs[s.SubtopologyID] = append(inputs[s.SubtopologyID], t.Topic)
		}
		g.topics = append(g.topics, inputs[s.SubtopologyID]...)
	}
	for _, m := range told.Members {
		member := newMember(m.MemberID, m.InstanceID, m.ClientID, m.ClientHost)
		for _, task := range m.Assignment.ActiveTasks {
			for _, topic := range inputs[task.SubtopologyID] {
				member.assign(topic, task.Partitions)
			}
		}
		g.Members = append(g.Members, member)
	}
	return g
}
