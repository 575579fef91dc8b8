package kafka

import (
	"cmp"
	"context"
	"maps"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka/link"
)

// Policy is a topic's cleanup.policy, or "" if that could not be read.
type Policy struct {
	Cleanup string
	// Denied says that asking again would give no more.
	Denied bool
}

// Policies asks once, and afresh.
func (c *Client) Policies(ctx context.Context, topics []string) map[string]Policy {
	const name = "cleanup.policy"
	policies := map[string]Policy{}
	if len(topics) == 0 {
		return policies
	}
	req := kmsg.NewPtrDescribeConfigsRequest()
	for _, topic := range topics {
		req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, ConfigNames: []string{name},
		})
	}
	resp, err := req.RequestWith(ctx, c.Raw)
	if err != nil {
		return policies
	}
	for _, r := range resp.Resources {
		refusal := kerr.ErrorForCode(r.ErrorCode)
		policy := Policy{Denied: refusal != nil && !kerr.IsRetriable(refusal)}
		for _, setting := range r.Configs {
			if refusal == nil && setting.Name == name && setting.Value != nil {
				policy.Cleanup = *setting.Value
			}
		}
		policies[r.ResourceName] = policy
	}
	return policies
}

// Probe is a fetch that is made only to see whether it is refused.
type Probe struct {
	Leader
	Offset int64
}

// ProbeLogs has an entry for each partition that is answered. It is nil if the user may Read
// there, and the log still has that leader, epoch and offset. Listing offsets takes only Describe.
func (c *Client) ProbeLogs(ctx context.Context, probes map[TP]Probe) map[TP]error {
	byNode := map[int32][]TP{}
	for _, tp := range SortedTPs(probes) {
		byNode[probes[tp].Node] = append(byNode[probes[tp].Node], tp)
	}
	var (
		asking  sync.WaitGroup
		mu      sync.Mutex
		answers = map[TP]error{}
	)
	for node, tps := range byNode {
		asking.Go(func() {
			got := c.probeOn(ctx, node, tps, probes)
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(answers, got)
		})
	}
	asking.Wait()
	return answers
}

func (c *Client) probeOn(ctx context.Context, node int32, tps []TP, probes map[TP]Probe) map[TP]error {
	req, names := kmsg.NewPtrFetchRequest(), map[TopicID]string{}
	req.MaxBytes, req.SessionEpoch = 1, -1
	for _, tp := range tps {
		probe := probes[tp]
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != tp.Topic {
			req.Topics, names[probe.TopicID] = append(req.Topics, kmsg.FetchRequestTopic{Topic: tp.Topic, TopicID: probe.TopicID}), tp.Topic
		}
		part := kmsg.NewFetchRequestTopicPartition()
		part.Partition, part.CurrentLeaderEpoch, part.FetchOffset, part.PartitionMaxBytes = tp.Partition, probe.Epoch, probe.Offset, 1
		t := &req.Topics[len(req.Topics)-1]
		t.Partitions = append(t.Partitions, part)
	}
	order := &link.FetchOrder{Request: req, Need: 1, Timeout: c.Config.Timeout}
	lane, err := c.LaneFor(node, order)
	if err != nil {
		return nil
	}
	resp, _, err := lane.Fetch(ctx, order)
	if err != nil {
		return nil
	}
	answers := map[TP]error{}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			// A response names its topics by id since version 13.
			answers[TP{cmp.Or(t.Topic, names[t.TopicID]), p.Partition}] = kerr.ErrorForCode(p.ErrorCode)
		}
	}
	return answers
}
