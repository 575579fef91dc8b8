package kafka

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasql/kafkasql/internal/kafka/link"
)

// Probe is a fetch that is made only to see whether it is refused.
type Probe struct {
	Leader
	Offset int64
}

// ProbeLogs has an entry for each partition that is answered. It is nil if the user may Read
// there, and the log still has that leader, epoch and offset. Listing offsets takes only Describe.
func (c *Client) ProbeLogs(ctx context.Context, probes map[TP]Probe) map[TP]error {
	leaders := Leaders{}
	for tp, probe := range probes {
		if probe.Node >= 0 {
			leaders[tp] = probe.Leader
		}
	}
	// A broker that fails gives no entries, and no error.
	answers, _ := askEachLeader(ctx, leaders, SortedTPs(leaders), func(ctx context.Context, node int32, _ Leaders, tps []TP) (map[TP]error, error) {
		return c.probeOn(ctx, node, tps, probes), nil
	})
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
